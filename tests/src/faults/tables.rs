//! Three cached tables of the same rows, with less and less lineage.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use charcloth::dataset::CacheError;
use datafusion::error::{DataFusionError, Result};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::{ROWS, Scenario, is_at_limit, y};
use crate::pick;

/// Each partition can be computed again alone.
const PLAIN: &str = "plain";
/// Only the whole can be, so a query that has begun on it begins again.
const GROUPED: &str = "grouped";
/// It has random values, so nothing can be.
const RANDOM: &str = "noisy";

const LEVELS: [&str; 4] = ["DISK_ONLY", "MEMORY_AND_DISK", "MEMORY_AND_DISK_SER", "MEMORY_ONLY"];

impl Scenario<'_> {
    pub(super) fn create_tables(&self) {
        let rows = format!("SELECT value x, value * value * 7919 % 1000003 y FROM range({ROWS})");
        for sql in [
            format!("CREATE TABLE {PLAIN} AS {rows}"),
            format!("CREATE VIEW {GROUPED} AS SELECT x, max(y) y FROM {PLAIN} GROUP BY x"),
            format!("CREATE VIEW {RANDOM} AS SELECT x, y, random() r FROM {PLAIN}"),
        ] {
            self.sql(sql).unwrap();
        }
        for table in [PLAIN, GROUPED, RANDOM] {
            self.sql(format!("CACHE LAZY TABLE {table}")).unwrap();
        }
    }

    pub(super) fn use_a_table(&mut self, rng: &mut TestRng) {
        let (table, from) =
            (pick(rng, &[PLAIN, PLAIN, GROUPED, RANDOM]), rng.random_range(1..ROWS));
        if rng.random_bool(0.2) {
            self.sql(format!("UNCACHE TABLE {table}")).unwrap();
        }
        if rng.random_bool(0.4)
            || !self.ctx.cache_manager().entries().iter().any(|e| e.name == table)
        {
            let (when, level) = (pick(rng, &["", "LAZY"]), pick(rng, &LEVELS));
            let sql = format!("CACHE {when} TABLE {table} OPTIONS ('storageLevel' '{level}')");
            if let Err(error) = self.sql(sql) {
                self.excuse(table, &error, true);
            }
        }
        // Once the faults are over, the first try may still find damage that they have left.
        for _ in 0..3 {
            let Err(error) = self.ask(table, from) else { return };
            self.excuse(table, &error, table == RANDOM);
            self.saboteur.relent();
            if table == RANDOM {
                self.sql(format!("REFRESH TABLE {table}")).unwrap();
            }
        }
        panic!("{table} still fails when the faults are over");
    }

    fn ask(&mut self, table: &str, from: i64) -> Result<()> {
        let answer = self.sql(format!("SELECT count(x), sum(y) FROM {table} WHERE x >= {from}"))?;
        let found = [0, 1].map(|at| answer[0].column(at).as_primitive::<Int64Type>().value(0));
        assert_eq!(found, [ROWS - from, (from..ROWS).map(y).sum()], "{table} from {from}");
        self.counts.answers += 1;
        Ok(())
    }

    fn excuse(&mut self, table: &str, error: &DataFusionError, must_store: bool) {
        let has_cause = !self.saboteur.fired().is_empty() || is_at_limit(error);
        let is_clear = match innermost(error) {
            Some(CacheError::BlockLost { .. } | CacheError::SnapshotLost(_)) => table == RANDOM,
            Some(CacheError::Storage(_)) => table != PLAIN && must_store,
            _ => false,
        };
        assert!(has_cause && is_clear, "{table}: {error}");
        self.counts.errors += 1;
    }

    fn sql(&self, sql: String) -> Result<Vec<RecordBatch>> {
        let ctx = self.ctx.clone();
        self.finish(async move { ctx.sql(&sql).await?.collect().await })
    }
}

fn innermost(error: &DataFusionError) -> Option<&CacheError> {
    match CacheError::of(error)? {
        CacheError::Fill { source, .. } => innermost(source),
        cause => Some(cause),
    }
}
