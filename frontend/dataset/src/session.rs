//! Puts the cache into a DataFusion session.

use std::any::Any;
use std::sync::{Arc, Weak};

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use datafusion::prelude::SessionConfig;

use crate::dataframe::LazyCacheFactory;
use crate::finish::FinishSmall;
use crate::group::{GroupInSlots, GroupRuns};
use crate::guard;
use crate::join::{PlanCachedJoins, PrepareBuildSides};
use crate::manager::CacheManager;
use crate::plan::{DropWideIdentities, ReadNamedColumns, UseCaches};
use crate::planner::CachePlanner;
use crate::scan::AggregateInScan;
use crate::version::disable_listing_cache;

/// The cache that a session uses. Weak, so that a DataFrame does not keep every entry alive.
pub(crate) struct Installed(pub Weak<CacheManager>);

impl CacheManager {
    /// Makes `state` use this cache, in place of any other. It keeps its tables, functions,
    /// rules and query planner.
    ///
    /// DataFusion's cache of file listings is turned off, because it hides new files.
    pub fn install(self: &Arc<Self>, state: SessionState) -> SessionState {
        let manager = Arc::downgrade(self);
        disable_listing_cache(state.runtime_env());

        let planner = state.query_planner();
        let earlier = (planner.as_ref() as &dyn Any).downcast_ref::<CachePlanner>();
        let planner = CachePlanner {
            manager: Weak::clone(&manager),
            inner: Arc::clone(earlier.map_or(planner, |earlier| &earlier.inner)),
        };
        let is_first = state.config().get_extension::<Installed>().is_none();
        let session_id = state.session_id().to_owned();

        let mut builder = SessionStateBuilder::new_from_existing(state);
        if is_first {
            guard::install(&mut builder);
            builder
                .analyzer()
                .get_or_insert_default()
                .rules
                .insert(0, Arc::new(DropWideIdentities));
            builder.optimizer().get_or_insert_default().rules.insert(0, Arc::new(ReadNamedColumns));
            add_physical_rules(&mut builder.physical_optimizers().get_or_insert_default().rules);
        }
        let rules = &mut builder.analyzer().get_or_insert_default().rules;
        rules.retain(|rule| rule.name() != UseCaches::NAME);
        rules.push(Arc::new(UseCaches(Weak::clone(&manager))));
        let config = builder.config().get_or_insert_default();
        config.set_extension(Arc::new(Installed(manager)));
        builder
            .with_session_id(session_id)
            .with_query_planner(Arc::new(planner))
            .with_cache_factory(Some(Arc::new(LazyCacheFactory)))
            .build()
    }
}

fn add_physical_rules(rules: &mut Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>) {
    // These come after what statistics alone can answer, and before exchanges are put in the plan.
    let place =
        rules.iter().position(|rule| rule.name() == "join_selection").map_or(0, |place| place + 1);
    rules.insert(place, Arc::new(PlanCachedJoins));
    rules.insert(place + 1, Arc::new(GroupRuns));
    rules.insert(place + 2, Arc::new(AggregateInScan));
    rules.insert(place + 3, Arc::new(FinishSmall));
    rules.push(Arc::new(GroupInSlots));
    rules.push(Arc::new(PrepareBuildSides));
}

/// A session for planning a part of a query. It has no physical optimizer, because that runs on
/// the whole query afterwards, and fails on joins that it has been through already.
pub(crate) fn for_part(state: &SessionState) -> Box<SessionState> {
    let whole = Purpose::lineage(whole(state).as_deref().unwrap_or(state));
    let builder = SessionStateBuilder::new_from_existing(SessionState::clone(&whole));
    let mut part = Box::new(builder.with_physical_optimizer_rules(Vec::new()).build());
    part.config_mut().set_extension(Arc::<SessionState>::from(whole));
    part
}

/// The session with its optimizer, which fills need, if `state` is [for a part](for_part).
pub(crate) fn whole(state: &SessionState) -> Option<Arc<SessionState>> {
    state.config().get_extension()
}

/// Why a plan is being made. It travels in the session, so that nested planning sees it too.
#[derive(Clone, Copy, Default)]
pub(crate) struct Purpose {
    /// Nothing is checked, filled or counted.
    pub is_explain: bool,
    /// The plan is an entry's own. Every entry that it reads is checked, whatever the settings
    /// say, and none is filled just because it covers the plan: its own entry does.
    pub is_lineage: bool,
    /// Blocks keep being lost, so the query reads no entry that it can do without.
    pub is_last_try: bool,
}

impl Purpose {
    pub fn of(config: &SessionConfig) -> Self {
        config.get_extension::<Self>().map(|purpose| *purpose).unwrap_or_default()
    }

    pub fn explain(state: &SessionState) -> Box<SessionState> {
        Self { is_explain: true, ..Self::of(state.config()) }.apply(state)
    }

    pub fn lineage(state: &SessionState) -> Box<SessionState> {
        Self { is_lineage: true, ..Self::of(state.config()) }.apply(state)
    }

    pub fn last_try(state: &SessionState) -> Box<SessionState> {
        Self { is_last_try: true, ..Self::of(state.config()) }.apply(state)
    }

    /// Boxed, because a state is large and futures hold it.
    fn apply(self, state: &SessionState) -> Box<SessionState> {
        let mut state = Box::new(state.clone());
        state.config_mut().set_extension(Arc::new(self));
        state
    }
}
