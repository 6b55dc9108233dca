//! A driver and real executor processes, on loopback.
//!
//! Each executor is this binary running the same test, up to where it builds its context. So a test
//! builds that first.

mod caches;
mod files;
mod harness;
mod kills;
mod rdds;
mod sql;
mod tls;
mod trap;
mod ui;

use std::fs::{self, File};
use std::path::Path;
use std::process::{self, Command};
use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use charcloth::cluster::network::ExecutorInfo;
use charcloth::{Context, ContextBuilder};
use charcloth_tests::queries::oracle;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use datafusion::prelude::SessionContext;
use tempfile::TempDir;

use crate::support::{rows, rows_of};

/// A killed executor leaves its files, so they are kept apart from the user's.
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// Has `builder` start so many executors of one core each, which run the test of this thread.
fn on_cluster(builder: ContextBuilder, executors: usize) -> ContextBuilder {
    in_test(thread::current().name().unwrap(), builder, executors)
}

fn in_test(test: &str, builder: ContextBuilder, executors: usize) -> ContextBuilder {
    builder
        .master(format!("local-cluster[{executors}]"))
        .executor_arguments([test, "--exact", "--include-ignored"])
        .memory("1g")
        .set("spark.executor.cores", "1")
        .set("spark.local.dir", SCRATCH)
        // A busy machine must not move tasks away from their blocks.
        .set("spark.locality.wait", "10min")
}

/// Three executors that have the functions `die_at` and `die_at_random`.
fn three() -> ContextBuilder {
    on_cluster(Context::builder(), 3).setup(|session| {
        session.register_udf(killer("die_at", Volatility::Immutable));
        session.register_udf(killer("die_at_random", Volatility::Volatile));
    })
}

/// `f(x, at, marker)` gives `x`, and kills the first executor that sees `x = at`.
fn killer(name: &str, volatility: Volatility) -> ScalarUDF {
    let call = |arguments: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(arguments)?;
        let [x, at] = [0, 1].map(|place| arrays[place].as_primitive::<Int64Type>());
        if x.iter().zip(at).any(|(x, at)| x == at) {
            die_once(arrays[2].as_string::<i32>().value(0));
        }
        Ok(arguments[0].clone())
    };
    let types = vec![DataType::Int64, DataType::Int64, DataType::Utf8];
    create_udf(name, types, DataType::Int64, volatility, Arc::new(call))
}

/// Kills this process with SIGKILL, if it is an executor and the first to make `marker`.
fn die_once(marker: &str) {
    if env::var_os("CHARCLOTH_DRIVER").is_some() && File::create_new(marker).is_ok() {
        signal("KILL", process::id());
        loop {
            thread::park();
        }
    }
}

fn signal(name: &str, pid: u32) {
    let kill = format!("kill -{name} {pid}");
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// Signals an executor, and waits until the driver knows that it has gone.
async fn end(ctx: &Context, executor: &ExecutorInfo, signal_name: &str) {
    signal(signal_name, executor.pid);
    let is_gone = |all: &[ExecutorInfo]| all.iter().all(|one| one.id != executor.id);
    ctx.cluster().unwrap().wait_for_executors(is_gone).await;
}

fn executors(ctx: &Context) -> Vec<ExecutorInfo> {
    ctx.cluster().unwrap().executors()
}

/// One of the sums that scans keep, such as `chunks_from_peers`.
fn count(ctx: &Context, name: &str) -> usize {
    ctx.cluster().unwrap().counts().get(name).copied().unwrap_or_default()
}

/// Waits for what happens in the background. The limit only turns a hang into a failure.
pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), wait).await.expect("it comes to hold");
}

const ROWS: i64 = 120_000;

/// The table `t` in six files and the small table `d`, known to a cluster and to the oracle.
struct Tables {
    ctx: Context,
    oracle: SessionContext,
    folder: TempDir,
}

impl Tables {
    async fn new(builder: ContextBuilder) -> Self {
        let ctx = builder.set("datafusion.execution.target_partitions", "6").build().await.unwrap();
        let tables = Self { ctx, oracle: oracle(), folder: TempDir::new().unwrap() };
        for file in 0..6 {
            tables.write(file).await;
        }
        let d = "SELECT value AS k, 'name ' || value AS name FROM range(3, 20)";
        copy(d, &tables.folder.path().join("d/0.parquet")).await;
        for session in [&*tables.ctx, &tables.oracle] {
            for name in ["t", "d"] {
                let path = format!("{}/{name}/", tables.folder.path().display());
                session.register_parquet(name, path, Default::default()).await.unwrap();
            }
        }
        tables
    }

    async fn write(&self, file: i64) {
        let (start, end) = (file * ROWS / 6, (file + 1) * ROWS / 6);
        // The remainders keep the writer from declaring an order.
        let t = format!(
            "SELECT value % 1000000 AS id, nullif(value % 17, 5) AS k, value * 7919 % 50021 AS scattered,
                 value % 1000000 / 8.0 AS f, 'a long enough text, number ' || (value % 1000) AS s
             FROM range({start}, {end})"
        );
        copy(&t, &self.folder.path().join(format!("t/{file}.parquet"))).await;
    }

    /// The path of a file that does not exist yet.
    fn marker(&self) -> String {
        self.folder.path().join("marker").display().to_string()
    }

    async fn run(&self, sql: &str) -> Vec<String> {
        rows(&self.ctx, sql).await
    }

    async fn plan(&self, sql: &str) -> String {
        self.run(&format!("EXPLAIN {sql}")).await.pop().unwrap()
    }

    async fn check(&self, sql: &str) {
        self.check_as(sql, sql).await;
    }

    /// In order if the query ends in one, and otherwise in any.
    async fn check_as(&self, sql: &str, plain: &str) {
        let mut expected = rows_of(self.oracle.sql(plain).await.unwrap()).await;
        let mut actual = self.run(sql).await;
        if !plain.rsplit(')').next().unwrap().contains("ORDER BY") {
            expected.sort();
            actual.sort();
        }
        assert!(
            actual == expected,
            "{sql}: {} rows, not the {} expected",
            actual.len(),
            expected.len()
        );
    }
}

async fn copy(query: &str, path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    rows_of(oracle().sql(&format!("COPY ({query}) TO '{}'", path.display())).await.unwrap()).await;
}
