//! Tables that do not fit in the budget, alone or together.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use charcloth::Context;
use datafusion::parquet::file::properties::WriterProperties;
use tempfile::TempDir;

use crate::dataframe::fixtures::{Tally, entries, row_counts, run};
use crate::scan::plan_text;
use crate::support::{context_with, rows, write_parquet};

const MIB: u64 = 1 << 20;
/// Each takes about 16 bytes, in a file and in the cache.
const ROWS_IN_A_MIB: u64 = MIB / 16;

/// Two columns of random numbers, `x` and `y`.
fn write_rows(path: &Path, mib: u64) {
    let ids = || 0..(mib * ROWS_IN_A_MIB) as i64;
    let column = |factor: i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(ids().map(|id| id.wrapping_mul(factor))))
    };
    let columns = [("x", column(0x2545_F491_4F6C_DD1D)), ("y", column(0x5851_F42D_4C95_7F2D))];
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_max_row_group_row_count(Some(10_000));
    write_parquet(path, &RecordBatch::try_from_iter(columns).unwrap(), Some(properties.build()));
}

/// A budget of 6 MiB, and uncached tables of these names and sizes.
async fn tables(level: &str, sizes: &[(&str, u64)]) -> (Context, TempDir) {
    let settings = [("charcloth.memory", "6m"), ("spark.sql.defaultCacheStorageLevel", level)];
    let (ctx, folder) = (context_with(&settings).await, TempDir::new().unwrap());
    for (name, mib) in sizes {
        let table = folder.path().join(name);
        std::fs::create_dir(&table).unwrap();
        write_rows(&table.join("0.parquet"), *mib);
        let url = format!("{}/", table.display());
        ctx.register_parquet(*name, url, Default::default()).await.unwrap();
    }
    (ctx, folder)
}

fn totals(table: &str) -> String {
    format!("SELECT count(*), bit_xor(x), sum(x % 1000) FROM {table} WHERE x > 0")
}

fn memory_bytes(ctx: &Context) -> Vec<u64> {
    entries(ctx).iter().map(|entry| entry.memory_bytes).collect()
}

#[tokio::test]
async fn one_file_larger_than_memory_keeps_most_of_a_budget_there() {
    for level in ["MEMORY_ONLY", "MEMORY_AND_DISK"] {
        let (ctx, _folder) = tables(level, &[("t", 14)]).await;
        let expected = rows(&ctx, &totals("t")).await;
        rows(&ctx, "CACHE TABLE t").await;
        let held = memory_bytes(&ctx);
        assert!((4 * MIB..=6 * MIB).contains(&held[0]), "{held:?} at {level}");
        for _ in 0..3 {
            assert_eq!(rows(&ctx, &totals("t")).await, expected);
            assert_eq!(memory_bytes(&ctx), held);
        }
    }
}

#[tokio::test]
async fn what_does_not_fit_is_not_encoded_and_is_read_by_column_in_a_few_tasks() {
    let (ctx, _folder) = tables("MEMORY_ONLY", &[("t", 14)]).await;
    let tally = Tally::register(&ctx);
    rows(&ctx, "CACHE TABLE v AS SELECT x, tally(y) AS y FROM t").await;
    let encoded = tally.rows();
    assert!((encoded as u64) < 9 * ROWS_IN_A_MIB, "{encoded}");

    for _ in 0..20 {
        rows(&ctx, &totals("v")).await;
    }
    assert_eq!(tally.rows(), encoded);
    let plan = plan_text(&ctx, "SELECT count(*) FROM v WHERE x > 0").await;
    for part in ["CacheScanExec", "{2 groups", "projection=[x], file_type=parquet, predicate=x@0"] {
        assert!(plan.contains(part), "{plan}");
    }
}

#[tokio::test]
async fn reading_what_does_not_fit_leaves_no_metrics_behind() {
    for format in ["parquet", "csv", "json", "arrow"] {
        let (ctx, folder) = tables("MEMORY_ONLY", &[("t", 8)]).await;
        let copy = format!("'{}/copy/'", folder.path().display());
        // Writing takes more memory than the budget has.
        let writer =
            context_with(&[("datafusion.execution.soft_max_rows_per_output_file", "50000")]).await;
        writer.register_table("t", ctx.table_provider("t").await.unwrap()).unwrap();
        rows(&writer, &format!("COPY t TO {copy} STORED AS {format}")).await;
        let table = format!("CREATE EXTERNAL TABLE copy STORED AS {format} LOCATION {copy}");
        run(&ctx, &[&table, "CACHE TABLE copy"]).await;
        let rows_read = async || {
            let plan = rows(&ctx, &format!("EXPLAIN ANALYZE {}", totals("copy"))).await.concat();
            assert!(plan.contains("CacheScanExec"), "{plan}");
            let (_, scan) = plan.split_once("DataSourceExec").unwrap();
            scan.split(['[', ',']).find(|part| part.contains("output_rows=")).unwrap().to_owned()
        };
        assert_eq!(rows_read().await, rows_read().await, "{format}");
    }
}

#[tokio::test]
async fn a_table_that_is_wholly_evicted_is_planned_as_if_it_were_not_cached() {
    let (ctx, _folder) = tables("MEMORY_ONLY", &[("a", 1), ("b", 2)]).await;
    let join = "SELECT count(*) FROM b JOIN a USING (x) WHERE b.y > 0";
    let scans = async || {
        let plan = plan_text(&ctx, join).await;
        Vec::from_iter(
            plan.lines()
                .filter(|line| line.contains("DataSourceExec"))
                .map(|line| line.trim().to_owned()),
        )
    };
    let uncached = scans().await;
    assert_eq!(uncached.len(), 2);
    run(&ctx, &["CACHE TABLE a", "CACHE TABLE b"]).await;
    let query = ctx.block_manager().execution_memory();
    assert!(query.try_acquire(6 * MIB, 0));
    assert_eq!(scans().await, uncached);
    assert!(!plan_text(&ctx, join).await.contains("CacheScanExec"));
}

#[tokio::test]
async fn a_filter_that_is_wholly_evicted_does_not_serve_its_own_lineage() {
    let (ctx, _folder) = tables("MEMORY_ONLY", &[("t", 1)]).await;
    let expected = rows(&ctx, &totals("t")).await;
    rows(&ctx, "CACHE TABLE v AS SELECT x FROM t WHERE x > -5").await;
    let query = ctx.block_manager().execution_memory();
    assert!(query.try_acquire(6 * MIB, 0));
    let explained = ["v", "t"].map(|table| format!("EXPLAIN {}", totals(table)));
    for sql in explained {
        assert!(rows(&ctx, &sql).await.concat().contains("DataSourceExec"));
    }
    drop(query);
    assert_eq!(rows(&ctx, &totals("v")).await, expected);
}

#[tokio::test]
async fn tables_on_disk_that_are_scanned_in_turn_stop_displacing_each_other() {
    let (ctx, _folder) = tables("MEMORY_AND_DISK", &[("a", 5), ("b", 5)]).await;
    run(&ctx, &["CACHE TABLE a", "CACHE TABLE b", &totals("a"), &totals("b")]).await;
    let held = memory_bytes(&ctx);
    for table in ["a", "b"].repeat(3) {
        rows(&ctx, &totals(table)).await;
        assert_eq!(memory_bytes(&ctx), held, "after {table}");
    }
}

#[tokio::test]
async fn an_evicted_table_displaces_another_once_it_is_in_demand_or_cached_again() {
    let (ctx, _folder) = tables("MEMORY_ONLY", &[("a", 5), ("b", 5)]).await;
    let (expected, all) = (rows(&ctx, &totals("a")).await, 5 * ROWS_IN_A_MIB);
    run(&ctx, &["CACHE TABLE a", "CACHE TABLE b"]).await;
    for _ in 0..15 {
        assert_eq!(rows(&ctx, &totals("a")).await, expected);
        assert_eq!(row_counts(&ctx)[1], all);
    }
    assert_eq!(rows(&ctx, &totals("a")).await, expected);
    assert_eq!(row_counts(&ctx)[0], all);

    rows(&ctx, "CACHE TABLE b").await;
    assert_eq!(row_counts(&ctx)[1], all);
}

#[tokio::test]
async fn a_file_added_to_a_large_table_is_the_only_one_read() {
    let (ctx, folder) = tables("MEMORY_AND_DISK", &[("t", 7)]).await;
    let tally = Tally::register(&ctx);
    rows(&ctx, "CACHE TABLE v AS SELECT tally(x) AS x, y FROM t").await;
    write_rows(&folder.path().join("t/1.parquet"), 3);
    let all = 10 * ROWS_IN_A_MIB;
    assert_eq!(rows(&ctx, "SELECT count(x) FROM v").await, [all.to_string()]);
    assert_eq!(tally.rows() as u64, all);
}

#[tokio::test]
async fn a_large_csv_file_is_not_cut_within_its_quoted_values() {
    let settings = [("charcloth.memory", "6m"), ("datafusion.execution.target_partitions", "1")];
    let (ctx, folder) = (context_with(&settings).await, TempDir::new().unwrap());
    let path = folder.path().join("t.csv");
    std::fs::write(
        &path,
        format!("a,b\n{}", format!("1,\"{}\"\n", "x\n".repeat(500)).repeat(3000)),
    )
    .unwrap();
    let table = format!(
        "CREATE EXTERNAL TABLE t (a INT, b TEXT) STORED AS CSV LOCATION '{}'",
        path.display()
    );
    run(&ctx, &[&table, "CACHE TABLE t"]).await;
    assert_eq!(row_counts(&ctx), [3000]);
}
