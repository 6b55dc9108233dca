//! Spark's catalog calls: caching by name, and refreshing.

use std::sync::Arc;

use charcloth_journal::Cause;
use charcloth_storage_core::StorageLevel;
use datafusion::catalog::TableProvider;
use datafusion::common::{ResolvedTableReference, TableReference};
use datafusion::config::CatalogOptions;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::SessionContext;

use crate::claim::{Claim, Holder};
use crate::entry::Entry;
use crate::error::CacheError;
use crate::manager::CacheManager;
use crate::pending::Pending;
use crate::plan::is_cacheable;
use crate::sort_by::SortBy;
use crate::source::{Source, lies_within};
use crate::version::{forget_file_metadata, local_path};

/// A table or view, and the name that it has or is about to have.
pub(crate) struct Table {
    pub name: TableReference,
    pub provider: Arc<dyn TableProvider>,
}

/// What `CACHE TABLE` asks for. An entry that exists keeps whatever is not given.
#[derive(Default)]
pub(crate) struct Wishes {
    pub is_eager: bool,
    pub level: Option<StorageLevel>,
    pub sort_by: Option<String>,
}

impl CacheManager {
    /// Caches a table or view until it is uncached or dropped. The first query fills it.
    ///
    /// With a `level`, an entry that exists moves to it.
    pub async fn cache_table(
        &self,
        session: &SessionContext,
        name: impl Into<TableReference>,
        level: Option<StorageLevel>,
    ) -> Result<()> {
        let state = session.state();
        let table = Table::require(name.into(), &state).await?;
        self.cache_by_name(&table, Wishes { level, ..Wishes::default() }, &state, || Ok(())).await
    }

    /// Removes the entry of a table or view, if it has one. Entries built on it stay.
    pub async fn uncache_table(
        &self,
        session: &SessionContext,
        name: impl Into<TableReference>,
    ) -> Result<()> {
        let state = session.state();
        self.uncache(&Table::require(name.into(), &state).await?, &state)
    }

    /// Whether a table or view has an entry, filled or not.
    pub async fn is_cached(
        &self,
        session: &SessionContext,
        name: impl Into<TableReference>,
    ) -> Result<bool> {
        let state = session.state();
        let table = Table::require(name.into(), &state).await?;
        Ok(self.find(table.plan()?, &state)?.is_some())
    }

    /// `publish` runs once nothing else can fail. Until then only this call holds a new entry,
    /// so an error or a cancellation leaves all as it was.
    pub(crate) async fn cache_by_name(
        &self,
        table: &Table,
        Wishes { is_eager, level, sort_by }: Wishes,
        state: &SessionState,
        publish: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let plan = table.plan()?;
        if !is_cacheable(&plan)? {
            return Err(CacheError::NotCacheable(table.name.to_string()).into());
        }
        // A view that is not in the catalog yet must not pass for the one that it will replace.
        let is_published = Table::find(table.name.clone(), state)
            .await?
            .is_some_and(|found| Arc::ptr_eq(&found.provider, &table.provider));
        let rows = match table.provider.get_logical_plan() {
            Some(view) if !is_published => view.into_owned(),
            _ => plan.clone(),
        };
        if let Some(entry) = self.find_or_add(rows, level, state)? {
            let parse = |names: String| SortBy::parse(&names, &table.provider.schema(), &entry);
            let pending = Pending::begin(&entry, &table.name, sort_by.map(parse).transpose()?);
            if is_eager {
                self.fill_now(&entry, level.unwrap_or(entry.level()), &table.name, state).await?;
            }
            publish()?;
            let claim = Claim::new(Holder::Name(table.name.clone()), &plan, state)?;
            self.registry.claim(&entry, claim);
            entry.set_level(level.unwrap_or(entry.level()));
            pending.confirm();
        } else {
            publish()?;
        }
        self.registry.sweep();
        Ok(())
    }

    async fn fill_now(
        &self,
        entry: &Entry,
        level: StorageLevel,
        name: &TableReference,
        state: &SessionState,
    ) -> Result<()> {
        let filled = async { self.snapshot(entry, level, state).await?.restore(state).await }.await;
        match filled {
            Ok(()) => Ok(()),
            Err(error) if CacheError::is_fatal(&error) => Err(error),
            Err(source) => {
                let paths = entry.key.sources.iter().flat_map(Source::paths);
                let (name, paths) = (name.to_string(), paths.map(ToString::to_string).collect());
                Err(CacheError::Fill { name, paths, source }.into())
            }
        }
    }

    pub(crate) fn uncache(&self, table: &Table, state: &SessionState) -> Result<()> {
        if let Some(entry) = self.find(table.plan()?, state)? {
            self.registry.remove(&entry);
        }
        Ok(())
    }

    /// Resets the entry of `table`, and every entry that reads it.
    pub(crate) fn refresh_table(&self, table: &Table, state: &SessionState) -> Result<()> {
        forget_file_metadata(state.runtime_env());
        let own = self.find(table.plan()?, state)?.map(|entry| entry.id);
        let source = Source::new(&provider_as_source(Arc::clone(&table.provider)));
        self.registry.reset(Cause::Refreshed, |entry| {
            own == Some(entry.id)
                || entry.key.sources.contains(&source)
                || entry.claims.mention(&table.provider)
        });
        Ok(())
    }

    /// Resets every entry with a source at `path` or beneath it.
    pub(crate) fn refresh_path(&self, path: &str, state: &SessionState) -> Result<()> {
        let root = ListingTableUrl::parse(path)?;
        let store = state.runtime_env().object_store(&root)?;
        forget_file_metadata(state.runtime_env());
        let reset = self.registry.reset(Cause::Refreshed, |entry| {
            let mut paths = entry.key.sources.iter().flat_map(Source::paths);
            paths.any(|path| lies_within(path, &root))
        });
        if reset == 0 && local_path(&root, store.as_ref()).is_some_and(|path| !path.exists()) {
            return Err(CacheError::NothingToRefresh(path.to_owned()).into());
        }
        Ok(())
    }
}

impl Table {
    pub async fn find(name: TableReference, state: &SessionState) -> Result<Option<Self>> {
        let Ok(schema) = state.schema_for_ref(name.clone()) else {
            return Ok(None);
        };
        let provider = schema.table(name.table()).await?;
        Ok(provider.map(|provider| Self { name, provider }))
    }

    pub async fn require(name: TableReference, state: &SessionState) -> Result<Self> {
        Self::find(name.clone(), state).await?.ok_or_else(|| {
            let schema = state.schema_for_ref(name.clone());
            let mut known = schema.map(|schema| schema.table_names()).unwrap_or_default();
            known.sort();
            let name = name.to_string();
            CacheError::UnknownTable { name, known }.into()
        })
    }

    fn plan(&self) -> Result<LogicalPlan> {
        let source = provider_as_source(Arc::clone(&self.provider));
        LogicalPlanBuilder::scan(self.name.clone(), source, None)?.build()
    }
}

pub(crate) fn resolve(name: &TableReference, catalog: &CatalogOptions) -> ResolvedTableReference {
    name.clone().resolve(&catalog.default_catalog, &catalog.default_schema)
}
