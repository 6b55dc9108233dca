//! The two engines that run each file: plain DataFusion, and Charcloth with everything cached.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::{Arc, Weak};

use charcloth::dataset::CacheError;
use charcloth::{Context, ContextBuilder};
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::error::{DataFusionError, Result};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use futures::FutureExt;

use super::answer::{Answer, Outcome};
use super::sandbox::Sandbox;

/// What DataFusion's files take for granted.
const SETTINGS: [(&str, &str); 2] = [
    ("datafusion.execution.target_partitions", "4"),
    ("datafusion.catalog.information_schema", "false"),
];

pub(super) struct Plain {
    pub session: SessionContext,
    sandbox: Sandbox,
}

impl Plain {
    pub fn new(data: &Path) -> Self {
        let set = |config: SessionConfig, (key, value)| config.set_str(key, value);
        let config = SETTINGS.into_iter().fold(SessionConfig::new(), set);
        Self { session: SessionContext::new_with_config(config), sandbox: Sandbox::new(data) }
    }

    /// `None` if it would reach outside the sandbox.
    pub async fn run(&self, sql: &str) -> Option<Outcome> {
        let sql = self.sandbox.confine(sql, &self.session)?;
        Some(outcome(self.session.sql(&sql), &self.sandbox).await)
    }
}

pub(super) struct Cached {
    pub level: &'static str,
    context: Context,
    sandbox: Sandbox,
    /// The tables that need no further try. Weak, so that a dropped table goes.
    settled: Vec<Weak<dyn TableProvider>>,
}

impl Cached {
    pub async fn new(data: &Path, builder: ContextBuilder, level: &'static str) -> Self {
        let builder = SETTINGS.into_iter().fold(builder, |all, (key, value)| all.set(key, value));
        let context = builder.build().await.expect("the context is built");
        Self { level, context, sandbox: Sandbox::new(data), settled: Vec::new() }
    }

    pub async fn run(&self, sql: &str) -> Outcome {
        let sql = self.sandbox.confine(sql, &self.context).ok_or("it leaves the sandbox")?;
        outcome(self.context.sql(&sql), &self.sandbox).await
    }

    pub fn hits(&self) -> u64 {
        self.context.cache_manager().entries().iter().map(|entry| entry.hits).sum()
    }

    /// Caches the tables and views that are new. Gives the errors of those that can be read uncached.
    pub async fn cache_new_tables(&mut self) -> Vec<String> {
        let mut errors = Vec::new();
        for (name, table) in self.tables().await {
            let table = Arc::downgrade(&table);
            if self.settled.iter().any(|settled| settled.ptr_eq(&table)) {
                continue;
            }
            let (name, level) = (name.to_quoted_string(), self.level);
            let cache = format!("CACHE TABLE {name} OPTIONS ('storageLevel' '{level}')");
            if let Err(error) = self.context.sql(&cache).await {
                match cause(&error) {
                    // Its files do not ship, or are yet to be written.
                    Some(CacheError::SourceVanished(_)) => continue,
                    Some(CacheError::Unbounded) => {}
                    _ if self.run(&format!("SELECT * FROM {name}")).await.is_err() => {}
                    _ => errors.push(error.to_string()),
                }
            }
            self.settled.push(table);
        }
        errors
    }

    async fn tables(&self) -> Vec<(TableReference, Arc<dyn TableProvider>)> {
        let mut tables = Vec::new();
        for catalog_name in self.context.catalog_names() {
            let catalog = self.context.catalog(&catalog_name).expect("it is listed");
            for schema_name in catalog.schema_names() {
                let schema = catalog.schema(&schema_name).expect("it is listed");
                let mut names = schema.table_names();
                names.sort();
                for name in names {
                    let table = schema.table(&name).await.ok().flatten().expect("it is listed");
                    tables.push((TableReference::full(&*catalog_name, &*schema_name, name), table));
                }
            }
        }
        tables
    }
}

fn cause(error: &DataFusionError) -> Option<&CacheError> {
    match CacheError::of(error)? {
        CacheError::Fill { source, .. } => CacheError::of(source),
        other => Some(other),
    }
}

async fn outcome(frame: impl Future<Output = Result<DataFrame>>, sandbox: &Sandbox) -> Outcome {
    let answer = AssertUnwindSafe(async { Answer::of(frame.await?).await }).catch_unwind().await;
    let mut answer = answer.map_err(|_| "it panicked")?.map_err(|error| {
        sandbox.disguise(&format!("DataFusion error: {}", error.strip_backtrace()))
    })?;
    answer.rows.iter_mut().flatten().for_each(|cell| *cell = sandbox.disguise(cell));
    Ok(answer)
}
