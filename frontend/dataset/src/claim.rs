//! Who asked for an entry, and which names in the catalog each request depends on.
//!
//! A table can leave the catalog by routes that the cache never sees, such as
//! `deregister_table`. So drops are not intercepted: a claim remembers what its names meant,
//! and lapses when one means something else. No answer depends on how soon that is noticed,
//! because the new table is another source and does not match the old entry.

use std::sync::{Arc, Weak};

use datafusion::catalog::{CatalogProviderList, TableProvider};
use datafusion::common::{ResolvedTableReference, TableReference};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use futures::FutureExt;
use parking_lot::Mutex;

use crate::catalog::resolve;
use crate::plan::for_each_node;
use crate::source::Source;

/// How long a claim holds its entry.
#[derive(Clone, PartialEq)]
pub(crate) enum Holder {
    /// For as long as a DataFrame or plan holds it.
    Plans,
    /// Until it is unpersisted.
    Cache,
    /// Until it is uncached, under this name.
    Name(TableReference),
}

/// One request to cache a plan.
#[derive(Clone, PartialEq)]
pub(crate) struct Claim {
    holder: Holder,
    bindings: Vec<Binding>,
}

/// All requests for one entry. Equal plans share an entry, so there may be several.
#[derive(Default)]
pub(crate) struct Claims(Mutex<Vec<Claim>>);

/// A name in a plan, and the table or view that it meant.
#[derive(Clone)]
struct Binding {
    catalogs: Weak<dyn CatalogProviderList>,
    name: ResolvedTableReference,
    provider: Weak<dyn TableProvider>,
}

/// What a catalog says of a name without being waited for.
enum Meaning {
    Table(Arc<dyn TableProvider>),
    Nothing,
    Unknown,
}

impl Claim {
    pub fn new(holder: Holder, plan: &LogicalPlan, state: &SessionState) -> Result<Self> {
        let mut bindings = Vec::new();
        for_each_node(plan, |node| {
            bindings.extend(Binding::of(node, state).filter(|new| !bindings.contains(new)));
            Ok(())
        })?;
        Ok(Self { holder, bindings })
    }

    fn name(&self) -> Option<&TableReference> {
        match &self.holder {
            Holder::Name(name) => Some(name),
            Holder::Plans | Holder::Cache => None,
        }
    }
}

impl Claims {
    pub fn add(&self, claim: Claim) {
        let mut claims = self.0.lock();
        if !claims.contains(&claim) {
            claims.push(claim);
        }
    }

    /// Forgets the claims whose tables were dropped or replaced. True if that was all of them.
    pub fn lapse(&self) -> bool {
        // Catalogs are the user's code, so they are asked outside the lock.
        let mut lapsed = self.0.lock().clone();
        lapsed.retain(|claim| claim.bindings.iter().any(Binding::is_broken));
        let mut claims = self.0.lock();
        claims.retain(|claim| !lapsed.contains(claim));
        !lapsed.is_empty() && claims.is_empty()
    }

    /// Whether the entry stays when no plan holds it.
    pub fn outlive_plans(&self) -> bool {
        self.0.lock().iter().any(|claim| claim.holder != Holder::Plans)
    }

    /// Whether the plan was written in terms of this table or view.
    pub fn mention(&self, provider: &Arc<dyn TableProvider>) -> bool {
        let claims = self.0.lock();
        claims.iter().flat_map(|claim| &claim.bindings).any(|binding| binding.is_to(provider))
    }

    pub fn any_name(&self, test: impl FnMut(&TableReference) -> bool) -> bool {
        self.0.lock().iter().filter_map(Claim::name).any(test)
    }

    pub fn names(&self) -> Option<String> {
        let claims = self.0.lock();
        let mut names: Vec<_> = claims.iter().filter_map(Claim::name).collect();
        names.dedup_by(|a, b| a.resolved_eq(b));
        names.iter().map(ToString::to_string).reduce(|all, name| format!("{all}, {name}"))
    }
}

impl Binding {
    fn of(node: &LogicalPlan, state: &SessionState) -> Option<Self> {
        let name = match node {
            LogicalPlan::TableScan(scan) => &scan.table_name,
            LogicalPlan::SubqueryAlias(view) => &view.alias,
            _ => return None,
        };
        let name = resolve(name, &state.config_options().catalog);
        let Meaning::Table(provider) = look_up(state.catalog_list().as_ref(), &name) else {
            return None;
        };
        let is_meant = match node {
            LogicalPlan::TableScan(scan) => Source::new(&scan.source).is_provided_by(&provider),
            // Views are inlined, and leave only their name and their columns' names.
            _ => provider.get_logical_plan().is_some_and(|view| {
                let (ours, theirs) = (view.schema().fields(), node.schema().fields());
                ours.iter().map(|f| f.name()).eq(theirs.iter().map(|f| f.name()))
            }),
        };
        is_meant.then(|| Self {
            catalogs: Arc::downgrade(state.catalog_list()),
            name,
            provider: Arc::downgrade(&provider),
        })
    }

    fn is_to(&self, provider: &Arc<dyn TableProvider>) -> bool {
        std::ptr::addr_eq(self.provider.as_ptr(), Arc::as_ptr(provider))
    }

    fn is_broken(&self) -> bool {
        self.catalogs.upgrade().is_none_or(|all| match look_up(all.as_ref(), &self.name) {
            Meaning::Table(provider) => !self.is_to(&provider),
            Meaning::Nothing => true,
            Meaning::Unknown => false,
        })
    }
}

impl PartialEq for Binding {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.provider.ptr_eq(&other.provider)
            && self.catalogs.ptr_eq(&other.catalogs)
    }
}

fn look_up(catalogs: &dyn CatalogProviderList, name: &ResolvedTableReference) -> Meaning {
    let schema = catalogs.catalog(&name.catalog).and_then(|catalog| catalog.schema(&name.schema));
    let Some(schema) = schema.filter(|schema| schema.table_exist(&name.table)) else {
        return Meaning::Nothing;
    };
    match schema.table(&name.table).now_or_never() {
        Some(Ok(Some(provider))) => Meaning::Table(provider),
        Some(Ok(None)) => Meaning::Nothing,
        Some(Err(_)) | None => Meaning::Unknown,
    }
}
