use std::cell::Cell;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::concat_batches;
use arrow::datatypes::DataType::*;
use arrow::datatypes::{Int64Type, TimeUnit};
use charcloth_tests::arrays::{array, flat_types};
use charcloth_tests::encoding::assert_same;
use charcloth_tests::{for_seeds, pick};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::collect;
use datafusion::prelude::DataFrame;
use proptest::prelude::RngExt;

use super::{BATCH_SIZE, block_on, cached_and_plain, numbered, plan, plan_text};
use crate::support::{rows, rows_of};

async fn table(frame: Result<DataFrame>) -> Result<RecordBatch> {
    let frame = frame?;
    let schema = Arc::clone(frame.schema().inner());
    let batches = frame.collect().await?;
    Ok(concat_batches(&batches.first().map_or(schema, RecordBatch::schema), &batches)?)
}

#[test]
fn aggregates_in_the_scan_agree_with_datafusion() {
    let (asked, in_scan) = (Cell::new(0), Cell::new(0));
    for_seeds(100, |rng| {
        let len = pick(rng, &[0, 1, 700, 2500, 2500]);
        let numbers = [
            Int8,
            Int32,
            Int64,
            UInt16,
            UInt64,
            Decimal128(15, 2),
            Decimal128(15, 2),
            Decimal128(38, 0),
        ];
        let keys: Vec<_> = flat_types().into_iter().filter(|key| !key.is_floating()).collect();
        let mut column = |types: &[_]| {
            let data_type = pick(rng, types);
            array(rng, &data_type, len)
        };
        let batch = numbered(vec![
            ("k", column(&keys)),
            ("n", column(&[Int16, Int32])),
            ("a", column(&numbers)),
            ("b", column(&numbers)),
        ]);
        let settings = [
            (BATCH_SIZE, pick(rng, &["300", "10000"])),
            ("spark.sql.defaultCacheStorageLevel", pick(rng, &["MEMORY_ONLY", "DISK_ONLY"])),
        ];
        block_on(async {
            let (ctx, plain) = cached_and_plain(&batch, &settings).await;
            for _ in 0..6 {
                let functions = [
                    "count(*)",
                    "count(k)",
                    "sum(a)",
                    "min(a)",
                    "max(b)",
                    "max(k)",
                    "sum(a * b)",
                    "sum(a * (1 - b))",
                    "min(a + b - 3)",
                    "avg(CAST(n AS DECIMAL(9, 1)))",
                    "avg(n)",
                    "sum(a) FILTER (WHERE n > 0)",
                    "bit_xor(n)",
                    "sum(n % 7)",
                    "sum(2)",
                ];
                let functions: Vec<_> = (0..pick(rng, &[1, 3, 6]))
                    .map(|n| format!("{} AS f{n}", pick(rng, &functions)))
                    .collect();
                let filter = pick(rng, &["true", "true", "id % 3 = 0", "id >= 600", "n > 0"]);
                let keys = pick(
                    rng,
                    &["", "", "k", "k", "n", "k, n", "n % 3", "coalesce(n, 1) > 0, k", "k IS NULL"],
                );
                let sql = match keys {
                    "" => format!("SELECT {} FROM t WHERE {filter}", functions.join(", ")),
                    _ => format!(
                        "SELECT {keys}, {} FROM t WHERE {filter} GROUP BY {keys} ORDER BY {keys}",
                        functions.join(", ")
                    ),
                };
                // Without the cache it may overflow; with it, such rows may never be computed.
                let Ok(expected) = table(plain.sql(&sql).await).await else { continue };
                let label = format!("{sql} on {}", batch.schema());
                let found = table(ctx.sql(&sql).await).await.expect(&label);
                found
                    .columns()
                    .iter()
                    .zip(expected.columns())
                    .for_each(|(found, expected)| assert_same(found, expected, &label));
                asked.set(asked.get() + 1);
                in_scan.set(
                    in_scan.get()
                        + usize::from(plan_text(&ctx, &sql).await.contains("partial_aggregate")),
                );
            }
        });
    });
    assert!(in_scan.get() * 3 > asked.get(), "{in_scan:?} of {asked:?} ran in the scan");
}

#[tokio::test]
async fn overflow_wraps_or_fails_as_it_does_uncached() {
    let small = Int8Array::from_iter_values((0..1000).map(|n| (n % 120) as i8));
    let big = Int64Array::from_iter_values((0..1000).map(|n| i64::MAX - n % 3));
    let (ctx, plain) =
        cached_and_plain(&numbered(vec![("small", Arc::new(small)), ("big", Arc::new(big))]), &[])
            .await;
    for sql in [
        "SELECT sum(small + small) FROM t",
        "SELECT sum(big) FROM t",
        "SELECT max(big + small) FROM t",
    ] {
        assert_eq!(rows(&ctx, sql).await, rows_of(plain.sql(sql).await.unwrap()).await, "{sql}");
    }
    let error =
        crate::support::error(&ctx, "SELECT sum(CAST(small AS DECIMAL(2, 0))) FROM t").await;
    assert!(error.contains("too large"), "{error}");
}

#[tokio::test]
async fn float_keys_and_values_group_as_they_do_uncached() {
    let floats = Float64Array::from_iter(
        (0..6000).map(|n| [Some(0.0), Some(-0.0), Some(f64::NAN), None, Some(1.5)][n % 5]),
    );
    let (ctx, plain) = cached_and_plain(&numbered(vec![("x", Arc::new(floats))]), &[]).await;
    let sql = "SELECT x + 0 AS k, c, s FROM (SELECT x, count(*) AS c, sum(x) AS s FROM t GROUP BY x) ORDER BY k, c";
    assert!(plan_text(&ctx, sql).await.contains("partial_aggregate"));
    assert_eq!(rows(&ctx, sql).await, rows_of(plain.sql(sql).await.unwrap()).await);
}

#[tokio::test]
async fn rows_nearly_in_key_order_are_grouped_in_the_scan() {
    let key = Int64Array::from_iter_values((0..30_000).map(|n| (n / 3) ^ 1));
    let (ctx, _) = cached_and_plain(&numbered(vec![("k", Arc::new(key))]), &[]).await;
    let sql = "SELECT count(*), min(n), max(n) FROM (SELECT count(*) AS n FROM t GROUP BY k)";
    assert!(plan_text(&ctx, sql).await.contains("partial_aggregate"));
    assert_eq!(rows(&ctx, sql).await, ["10000,3,3"]);
}

#[tokio::test]
async fn many_integer_keys_are_grouped_in_the_scan_with_or_without_memory_for_their_span() {
    let key =
        Int32Array::from_iter((0..30_000).map(|n| (n % 101 > 0).then_some(n * 7919 % 5000 - 2500)));
    let value =
        Int64Array::from_iter((0..30_000).map(|n| (n % 5000 > 9 && n % 7 > 0).then_some(n - 9000)));
    let batch = numbered(vec![("k", Arc::new(key)), ("v", Arc::new(value))]);
    let (ctx, plain) =
        cached_and_plain(&batch, &[("spark.sql.defaultCacheStorageLevel", "DISK_ONLY")]).await;
    let sql = "SELECT k, count(*), count(v), sum(v * 2), min(v), max(v), avg(v) FROM t WHERE id > 5 GROUP BY k ORDER BY k";
    let expected = rows_of(plain.sql(sql).await.unwrap()).await;
    assert!(rows(&ctx, sql).await == expected);

    let mut scan = plan(&ctx, sql).await;
    while let Some(&child) = scan.children().first() {
        scan = Arc::clone(child);
    }
    let counted = async || {
        let batches = collect(Arc::clone(&scan), ctx.task_ctx()).await.unwrap();
        let counts =
            batches.iter().flat_map(|batch| batch.column(1).as_primitive::<Int64Type>().values());
        (counts.clone().count(), counts.sum::<i64>())
    };
    assert_eq!(counted().await, (5001, 29_994));
    let query = MemoryConsumer::new("a large query").register(&ctx.runtime_env().memory_pool);
    query.grow(ctx.block_manager().execution_memory().budget() as usize);
    assert!(matches!(counted().await, (5002.., 29_994)));
}

#[test]
fn calendar_functions_of_timestamps_agree_with_datafusion() {
    for_seeds(24, |rng| {
        let (start, gap) =
            (pick(rng, &[-90_000_000, 0, 1_711_500_000_000]), pick(rng, &[700, 60_000, 5_000_000]));
        let millis = (0..1500)
            .map(|n| rng.random_bool(0.9).then(|| start + n * gap + rng.random_range(0..3 * gap)));
        let millis = TimestampMillisecondArray::from_iter(millis);
        let zone = pick(rng, &[None, None, Some("UTC".into()), Some("+05:45".into())]);
        let data_type = Timestamp(
            pick(rng, &[TimeUnit::Second, TimeUnit::Microsecond, TimeUnit::Nanosecond]),
            zone,
        );
        let batch = numbered(vec![("ts", arrow::compute::cast(&millis, &data_type).unwrap())]);
        block_on(async {
            let (ctx, plain) = cached_and_plain(&batch, &[(BATCH_SIZE, "200")]).await;
            let keys = [
                "CAST(ts AS DATE)",
                "date_trunc('week', ts)",
                "date_trunc('hour', ts)",
                "extract(month FROM ts)",
                "extract(dow FROM ts) * 100 + extract(hour FROM ts)",
                "extract(minute FROM ts)",
                "extract(second FROM ts)",
            ];
            for key in keys {
                let sql = format!(
                    "SELECT {key}, count(*) FROM t WHERE extract(hour FROM ts) <> 3 OR id < 9 GROUP BY 1 ORDER BY 1"
                );
                assert!(
                    rows(&ctx, &sql).await == rows_of(plain.sql(&sql).await.unwrap()).await,
                    "{sql} on {data_type}"
                );
            }
        });
    });
}

#[tokio::test]
async fn what_a_projection_computes_once_is_not_computed_for_each_aggregate() {
    let key = Int64Array::from_iter_values((0..1000).map(|n| n % 3));
    let (ctx, _) = cached_and_plain(&numbered(vec![("k", Arc::new(key))]), &[]).await;
    let shared = "SELECT k, sum(r), avg(r) FROM (SELECT k, sqrt(id) AS r FROM t) GROUP BY k";
    assert!(!plan_text(&ctx, shared).await.contains("partial_aggregate"));

    let step = |input, n: usize| {
        format!("(SELECT x{n} + y{n} AS x{m}, x{n} - y{n} AS y{m} FROM {input})", m = n + 1)
    };
    let chain = (0..8).fold("(SELECT k AS x0, k * 0 AS y0 FROM t)".to_owned(), step);
    let sql = format!("SELECT sum(x8), sum(y8) FROM {chain}");
    assert!(!plan_text(&ctx, &sql).await.contains("partial_aggregate"));
    assert_eq!(rows(&ctx, &sql).await, ["15984,0"]);
}

#[test]
fn sums_and_means_of_floats_agree_with_datafusion() {
    for_seeds(12, |rng| {
        let (groups, stretch) = (pick(rng, &[1, 5, 200]), pick(rng, &[1, 900]));
        let (valid, odd) =
            (pick(rng, &[0.02, 0.5, 1.0]), pick(rng, &[0.0, f64::INFINITY, f64::NAN]));
        let keys = Int32Array::from_iter_values((0..2500).map(|row| row / stretch % groups));
        // Quarters add up exactly, in any order.
        let mut value = |row| {
            let quarters = f64::from(rng.random_range(-999..999)) / 4.0;
            rng.random_bool(valid).then_some(if row == 1234 { odd } else { quarters })
        };
        let values = Float64Array::from_iter((0..2500).map(&mut value));
        let batch = numbered(vec![("k", Arc::new(keys)), ("x", Arc::new(values))]);
        block_on(async {
            let (ctx, plain) = cached_and_plain(&batch, &[(BATCH_SIZE, "1100")]).await;
            for filter in ["true", "id % 3 = 0"] {
                let sql = format!(
                    "SELECT k, sum(x), avg(x), count(x), sum(x * id) FROM t WHERE {filter} GROUP BY k ORDER BY k"
                );
                assert!(plan_text(&ctx, &sql).await.contains("partial_aggregate"));
                let expected = rows_of(plain.sql(&sql).await.unwrap()).await;
                assert_eq!(rows(&ctx, &sql).await, expected, "{sql}");
            }
        });
    });
}
