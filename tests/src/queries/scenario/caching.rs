//! The steps that make tables, views and DataFrames, and cache and uncache them.

use charcloth::StorageLevel;
use charcloth_storage_columnar::{ordinal, strings};
use proptest::prelude::RngExt;

use super::{Scenario, View};
use crate::pick;
use crate::queries::query::Query;
use crate::queries::select::Select;
use crate::queries::table::Table;

impl Scenario<'_> {
    pub(super) async fn add_table(&mut self, name: &str) {
        let mut table = Table::random(&mut self.rng, name, self.folder.path());
        table.create(&mut self.rng, &mut self.engines).await;
        self.tables.push(table);
        let relation = self.engines.observe(name).await.expect("a table that the oracle can read");
        self.relations.push(relation);
        // Not always, because a table's own entry hides those of its filters from narrower queries.
        if self.rng.random_bool(0.55) {
            self.cache(name).await;
        }
    }

    pub(super) async fn add_view(&mut self) {
        let query = self.worth_caching(true).await;

        let (name, sql) = (format!("v{}", self.views.len()), query.sql());
        let create = format!("CREATE OR REPLACE VIEW {name} AS {sql}");
        if !self.engines.oracle_runs(&create).await
            || query.can_be_built_on() && !self.observe(&name).await
        {
            return;
        }
        if self.rng.random_bool(0.3) {
            let options = options(self.level(), None);
            self.engines.run(&format!("CACHE LAZY TABLE {name} {options} AS {sql}")).await;
        } else {
            self.engines.run(&create).await;
            if self.rng.random_bool(0.9) {
                self.cache(&name).await;
            }
        }
        self.define(query.clone()).await;
        self.views.push(View { name, query });
    }

    pub(super) async fn add_frame(&mut self) {
        let (query, level) = (self.worth_caching(false).await, self.level());
        let name = format!("frame{}", self.frames.len());
        if !self.engines.persist(&name, &query, level).await {
            return;
        }
        if query.can_be_built_on() {
            self.observe(&name).await;
        }
        self.frames.push(name);
        self.define(query).await;
    }

    /// Asks for nearly the rows of a new view or DataFrame while its entry is sure to be there.
    async fn define(&mut self, query: Query) {
        for _ in 0..if query.select.is_filter() { 4 } else { 1 } {
            let near = query.select.nearby(&mut self.rng);
            self.engines.ask(&Query::plain(near)).await;
        }
        self.defined.push(query);
    }

    /// For a table that is not cached, mostly a filter or projection that can serve narrower queries.
    async fn worth_caching(&mut self, must_be_sql: bool) -> Query {
        let name = &self.tables[self.rng.random_range(0..self.tables.len())].name;
        let is_cached = self.engines.subject.is_cached(name).await.expect("a table");
        if self.rng.random_bool(if is_cached { 0.75 } else { 0.2 }) {
            return self.query(must_be_sql);
        }
        let table = self.relations.iter().find(|known| known.source == *name).expect("observed");
        let select = Select::filtered(&mut self.rng, table.clone(), 0.9);
        Query::plain(match self.rng.random_range(0..10) {
            0..6 => select,
            6..9 => select.project(&mut self.rng),
            _ => select.with_fallible(&mut self.rng),
        })
    }

    pub(super) async fn cache_any(&mut self) {
        let name = self.table_or_view();
        self.cache(&name).await;
    }

    pub(super) async fn cache(&mut self, name: &str) {
        let (lazy, sort_by) = (pick(&mut self.rng, &["", "LAZY "]), self.sort_by(name));
        let options = options(self.level(), sort_by);
        if let Err(error) =
            self.engines.try_run(&format!("CACHE {lazy}TABLE {name} {options}")).await
        {
            let has_rows = self.engines.oracle_runs(&format!("SELECT * FROM {name}")).await;
            assert!(lazy.is_empty() && !has_rows, "{error}");
        }
    }

    pub(super) async fn uncache(&mut self) {
        if !self.frames.is_empty() && self.rng.random_bool(0.3) {
            return self.engines.unpersist(&pick(&mut self.rng, &self.frames));
        }
        if self.rng.random_bool(0.1) {
            self.engines.run("CLEAR CACHE").await;
            return self.cache_any().await;
        }
        let name = self.table_or_view();
        self.engines.run(&format!("UNCACHE TABLE {name}")).await;
    }

    pub(super) fn table_or_view(&mut self) -> String {
        let tables = self.tables.iter().map(|table| &table.name);
        let names: Vec<_> = tables.chain(self.views.iter().map(|view| &view.name)).collect();
        pick(&mut self.rng, &names).clone()
    }

    /// Now and then, two columns of a table.
    fn sort_by(&mut self, name: &str) -> Option<String> {
        self.tables.iter().find(|table| table.name == name)?;
        let mut columns = self.relations.iter().find(|known| known.source == name)?.flat_columns();
        columns.retain(|c| ordinal::supports(&c.data_type) || strings::supports(&c.data_type));
        (!columns.is_empty() && self.rng.random_bool(0.2))
            .then(|| [(); 2].map(|()| pick(&mut self.rng, &columns).name).join(", "))
    }

    fn level(&mut self) -> StorageLevel {
        if self.rng.random_bool(0.3) {
            return StorageLevel::MEMORY_ONLY;
        }
        let mut levels = StorageLevel::NAMED.map(|(_, level)| level).to_vec();
        levels.retain(StorageLevel::is_valid);
        pick(&mut self.rng, &levels)
    }
}

fn options(level: StorageLevel, sort_by: Option<String>) -> String {
    let sort_by = sort_by.map_or(String::new(), |names| format!(", 'sortBy' '{names}'"));
    format!("OPTIONS ('storageLevel' '{level:?}'{sort_by})")
}
