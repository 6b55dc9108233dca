//! One context's life: its tables, and the random steps that are taken in it.

mod caching;
mod changes;

use charcloth::ContextBuilder;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;
use tempfile::TempDir;

use super::compound::compound;
use super::engines::Engines;
use super::query::Query;
use super::relation::Relation;
use super::select::Select;
use super::table::Table;
use super::{Counts, settings};
use crate::pick;

const STEPS: usize = 40;

/// The folder of blocks, beside those of the tables.
const BLOCKS: &str = "blocks";

struct View {
    name: String,
    query: Query,
}

pub(super) struct Scenario<'a> {
    rng: TestRng,
    engines: Engines<'a>,
    tables: Vec<Table>,
    views: Vec<View>,
    /// The names of the cached DataFrames.
    frames: Vec<String>,
    /// The tables, views and cached DataFrames that queries can read.
    relations: Vec<Relation>,
    /// The queries behind the views and cached DataFrames.
    defined: Vec<Query>,
    /// With this off, files that change are not noticed until `REFRESH`.
    checks_files: bool,
    /// Last, so that it outlives the context.
    folder: TempDir,
}

impl<'a> Scenario<'a> {
    /// Panics at the first wrong answer. `steps` tells what was done until then.
    pub async fn run(rng: TestRng, builder: ContextBuilder, steps: &'a mut Vec<String>) -> Counts {
        let mut scenario = Self::start(rng, builder, steps).await;
        for number in 0..pick(&mut scenario.rng, &[1, 1, 2, 2, 3]) {
            scenario.add_table(&format!("t{number}")).await;
        }
        scenario.add_view().await;
        scenario.add_view().await;
        for _ in 0..STEPS {
            scenario.step().await;
        }
        scenario.engines.counts
    }

    async fn start(mut rng: TestRng, builder: ContextBuilder, steps: &'a mut Vec<String>) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let checks_files = rng.random_bool(0.85);
        let mut settings = settings::random(&mut rng);
        settings
            .push(("charcloth.cache.revalidate", if checks_files { "always" } else { "never" }));
        steps.push(format!("start with {settings:?}"));
        let builder =
            builder.set("spark.local.dir", folder.path().join(BLOCKS).display().to_string());
        let builder =
            settings.into_iter().fold(builder, |builder, (key, value)| builder.set(key, value));
        let engines = Engines::new(builder.build().await.expect("a context"), steps);
        let (tables, views, frames, relations, defined) = Default::default();
        Self { rng, engines, tables, views, frames, relations, defined, checks_files, folder }
    }

    async fn step(&mut self) {
        match self.rng.random_range(0..100) {
            0..4 => {
                let (query, parity) = (self.query(false), self.rng.random_range(0..2));
                return self.engines.ask_while_losing(&query, parity).await;
            }
            4..52 => {
                let query = self.query(false);
                return self.engines.ask(&query).await;
            }
            52..55 => self.cancel_a_read().await,
            55..65 => return self.add_view().await,
            65..70 => return self.add_frame().await,
            70..74 => return self.cache_any().await,
            74..76 => self.uncache().await,
            76..77 => self.replace_view().await,
            77..79 => self.recreate_table().await,
            79..80 => self.refresh().await,
            80..92 => self.change_rows().await,
            _ => self.lose_blocks().await,
        }
        // A filter could hide the rows that the change has left stale, doubled or missing.
        if self.rng.random_bool(0.7) {
            self.read_whole().await;
        }
    }

    async fn read_whole(&mut self) {
        if !self.frames.is_empty() && self.rng.random_bool(0.4) {
            return self.engines.collect(&pick(&mut self.rng, &self.frames)).await;
        }
        let query = match !self.defined.is_empty() && self.rng.random_bool(0.2) {
            true => pick(&mut self.rng, &self.defined),
            false => Query::plain(Select::all(pick(&mut self.rng, &self.relations))),
        };
        self.engines.ask(&query).await;
    }

    async fn cancel_a_read(&mut self) {
        let (name, polls) = (self.table_or_view(), pick(&mut self.rng, &[1, 2, 4, 10]));
        self.engines.run(&format!("REFRESH TABLE {name}")).await;
        self.engines.cancel(&format!("SELECT * FROM {name}"), polls).await;
    }

    fn query(&mut self, must_be_sql: bool) -> Query {
        let mut select = self.select(must_be_sql);
        if self.rng.random_bool(0.25) {
            let (left, right) = (self.select(true), self.select(true));
            if let Some(relation) = compound(&mut self.rng, left, right) {
                select = Select::filtered(&mut self.rng, relation, 0.3);
            }
        }
        Query::random(&mut self.rng, select)
    }

    /// Some rows of some relation, and half of the time nearly those of a view or cached DataFrame.
    fn select(&mut self, must_be_sql: bool) -> Select {
        let is_readable = |from: &Relation| !(must_be_sql && self.engines.is_frame(&from.source));
        let models: Vec<_> =
            self.defined.iter().filter(|query| is_readable(&query.select.from)).collect();
        if !models.is_empty() && self.rng.random_bool(0.5) {
            return pick(&mut self.rng, &models).select.nearby(&mut self.rng);
        }
        let relations: Vec<_> = self.relations.iter().filter(|from| is_readable(from)).collect();
        let from = pick(&mut self.rng, &relations).clone();
        Select::filtered(&mut self.rng, from, 0.75)
    }

    /// Lets later queries read `name`, if the oracle can. Most that are empty are turned down,
    /// since every query on them would be empty too.
    async fn observe(&mut self, name: &str) -> bool {
        let Ok(relation) = self.engines.observe(name).await else { return false };
        if relation.rows == 0 && self.rng.random_bool(0.9) {
            return false;
        }
        self.relations.retain(|known| known.source != name);
        self.relations.push(relation);
        true
    }
}
