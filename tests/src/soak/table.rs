//! A table whose rows keep changing, and what may be said of it at any time.

use std::ops::Range;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use charcloth::{Context, DataFrameCacheExt, StorageLevel};
use datafusion::prelude::{col, lit};
use fastrand::Rng;
use itertools::{Itertools, izip};
use parking_lot::Mutex;

/// The batches in a table, and the rows in a batch.
const WINDOW: i64 = 6;
const ROWS: i64 = 1000;

/// Groups of a batch's rows, which the view has a row for.
const KEYS: i64 = 10;

const LEVELS: [StorageLevel; 4] = [
    StorageLevel::MEMORY_ONLY,
    StorageLevel::MEMORY_AND_DISK,
    StorageLevel::MEMORY_AND_DISK_SER,
    StorageLevel::DISK_ONLY,
];

pub(super) struct Table {
    ctx: Context,
    /// The table, and a view of its sums.
    names: [String; 2],
    window: Mutex<Window>,
    /// One client at a time moves the window.
    sliding: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Window {
    /// Inserted, and their deletion not begun.
    certain: Range<i64>,
    /// Their insertion begun, and not deleted.
    possible: Range<i64>,
}

impl Table {
    pub async fn create(ctx: &Context, number: usize) -> Self {
        let names = [format!("t{number}"), format!("v{number}")];
        let window = Mutex::new(Window { certain: 0..WINDOW, possible: 0..WINDOW });
        let table = Self { ctx: ctx.clone(), names, window, sliding: Default::default() };
        let [name, view] = &table.names;
        table.run(&format!("CREATE TABLE {name} (batch BIGINT, k BIGINT, x BIGINT)")).await;
        let sums = format!("SELECT batch, k, sum(x) x FROM {name} GROUP BY batch, k");
        table.run(&format!("CREATE VIEW {view} AS {sums}")).await;
        for batch in 0..WINDOW {
            table.insert(batch).await;
        }
        table
    }

    pub async fn cache(&self, rng: &mut Rng) {
        let (name, when) = (&self.names[rng.usize(..2)], if rng.bool() { "LAZY" } else { "" });
        let level = LEVELS[rng.usize(..LEVELS.len())];
        self.run(&format!("CACHE {when} TABLE {name} OPTIONS ('storageLevel' '{level:?}')")).await;
    }

    pub async fn uncache(&self, rng: &mut Rng) {
        self.run(&format!("UNCACHE TABLE {}", self.names[rng.usize(..2)])).await;
    }

    pub async fn slide(&self) {
        let _turn = self.sliding.lock().await;
        let Range { start: oldest, end: next } = self.window.lock().certain.clone();
        self.window.lock().possible.end += 1;
        self.insert(next).await;
        self.window.lock().certain = oldest + 1..next + 1;
        self.run(&format!("DELETE FROM {} WHERE batch = {oldest}", self.names[0])).await;
        self.window.lock().possible.start += 1;
    }

    /// Sums some rows of each batch: of the table, of the view, or of a frame that it caches.
    pub async fn ask(&self, rng: &mut Rng) {
        let (name, keys) = (&self.names[rng.usize(..2)], rng.i64(1..=KEYS));
        let before = self.window.lock().clone();
        let answer = if rng.u32(..5) == 0 {
            let rows = self.ctx.table(name).await.unwrap().filter(col("k").lt(lit(keys))).unwrap();
            let rows = rows.persist(LEVELS[rng.usize(..LEVELS.len())]).unwrap();
            let sum = datafusion::functions_aggregate::expr_fn::sum(col("x"));
            rows.aggregate(vec![col("batch")], vec![sum]).unwrap().collect().await.unwrap()
        } else {
            self.run(&format!("SELECT batch, sum(x) FROM {name} WHERE k < {keys} GROUP BY 1")).await
        };
        let after = self.window.lock().clone();

        let mut batches = Vec::new();
        for part in &answer {
            let [numbers, sums] = [0, 1].map(|at| part.column(at).as_primitive::<Int64Type>());
            for (&batch, &sum) in izip!(numbers.values(), sums.values()) {
                let rows = (0..ROWS).filter(|row| row % KEYS < keys);
                let expected: i64 = rows.map(|row| (row + batch) * 7919 % 1_000_003).sum();
                assert_eq!(sum, expected, "batch {batch} of {name}, with {keys} keys");
                batches.push(batch);
            }
        }
        let (mut certain, possible) =
            (after.certain.start..before.certain.end, before.possible.start..after.possible.end);
        let is_right = batches.iter().all_unique()
            && batches.iter().all(|batch| possible.contains(batch))
            && certain.all(|batch| batches.contains(&batch));
        assert!(is_right, "{name} has the batches {batches:?}, when {possible:?} were possible");
    }

    async fn insert(&self, batch: i64) {
        let columns = format!("{batch}, value % {KEYS}, (value + {batch}) * 7919 % 1000003");
        self.run(&format!("INSERT INTO {} SELECT {columns} FROM range({ROWS})", self.names[0]))
            .await;
    }

    async fn run(&self, sql: &str) -> Vec<RecordBatch> {
        let outcome = async { self.ctx.sql(sql).await?.collect().await };
        outcome.await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }
}
