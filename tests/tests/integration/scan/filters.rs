use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{concat_batches, filter};
use arrow::datatypes::{DataType, Field, Schema, UInt32Type};
use charcloth_tests::arrays::{WORDS, any_type, array, flat_types};
use charcloth_tests::encoding::assert_same;
use charcloth_tests::{for_seeds, pick};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Operator, binary_expr};
use datafusion::physical_plan::collect;
use datafusion::prelude::{Expr, col, lit};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::{BATCH_SIZE, block_on, cached_and_plain, metric, numbered, register};
use crate::support::{context_with, rows, rows_of};

fn constant(rng: &mut TestRng, values: &ArrayRef) -> Expr {
    if values.data_type().is_floating() && rng.random_bool(0.4) {
        let special = pick(rng, &[0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, 0.1]);
        return lit(ScalarValue::from(special).cast_to(values.data_type()).unwrap());
    }
    let is_known = !values.is_empty() && rng.random_bool(0.8);
    let values = if is_known { Arc::clone(values) } else { array(rng, values.data_type(), 1) };
    lit(ScalarValue::try_from_array(&values, rng.random_range(0..values.len())).unwrap())
}

fn predicate(rng: &mut TestRng, batch: &RecordBatch, depth: usize) -> Expr {
    use Operator::*;
    let name = pick(rng, &["x", "x", "y"]);
    let (column, values) = (col(name), &batch[name]);
    let op = pick(rng, &[Eq, NotEq, Lt, LtEq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom]);
    match rng.random_range(if depth == 0 { 3 } else { 0 }..12) {
        0 | 1 => binary_expr(
            predicate(rng, batch, depth - 1),
            pick(rng, &[And, Or]),
            predicate(rng, batch, depth - 1),
        ),
        2 => !predicate(rng, batch, depth - 1),
        3 => pick(rng, &[column.clone().is_null(), column.is_not_null()]),
        4 | 5 => {
            let list = (0..pick(rng, &[1, 4, 40])).map(|_| constant(rng, values)).collect();
            column.in_list(list, rng.random_bool(0.3))
        }
        6..=8 if values.data_type().is_string() => {
            let pattern: String = (0..rng.random_range(0..6))
                .map(|_| if rng.random_bool(0.45) { "%" } else { pick(rng, &WORDS) })
                .collect();
            let pattern = lit(ScalarValue::from(pattern).cast_to(values.data_type()).unwrap());
            pick(rng, &[column.clone().like(pattern.clone()), column.not_like(pattern)])
        }
        9 => binary_expr(constant(rng, values), op, column),
        10 => binary_expr(column, op, constant(rng, values)).is_not_true(),
        _ => binary_expr(column, op, constant(rng, values)),
    }
}

/// The optimizer is left out, so that each predicate reaches the scan as it was made.
#[test]
fn every_filter_on_encoded_values_agrees_with_datafusions_evaluator() {
    for_seeds(150, |rng| {
        let len = pick(rng, &[0, 1, 130, 3000, 3000]);
        let mut types = flat_types();
        types.extend(
            std::iter::repeat_n([DataType::Float32, DataType::Float64, DataType::Utf8View], 3)
                .flatten(),
        );
        let mut column = || {
            let data_type = pick(rng, &types);
            array(rng, &data_type, len)
        };
        let batch = numbered(vec![("x", column()), ("y", column())]);
        let compressed = pick(rng, &["true", "true", "true", "false"]);
        let level = pick(rng, &["MEMORY_ONLY", "MEMORY_ONLY", "DISK_ONLY"]);
        let settings = [
            (BATCH_SIZE, pick(rng, &["200", "10000"])),
            ("spark.sql.inMemoryColumnarStorage.compressed", compressed),
            ("spark.sql.defaultCacheStorageLevel", level),
        ];
        block_on(async {
            let (ctx, _) = cached_and_plain(&batch, &settings).await;
            let (state, schema) = (ctx.state(), DFSchema::try_from(batch.schema()).unwrap());
            let scan = ctx.table("t").await.unwrap().into_optimized_plan().unwrap();
            for _ in 0..12 {
                let predicate = predicate(rng, &batch, 2);
                let evaluator = datafusion::physical_expr::create_physical_expr(
                    &predicate,
                    &schema,
                    state.execution_props(),
                    &Default::default(),
                );
                let truths = evaluator.unwrap().evaluate(&batch).unwrap().into_array(len).unwrap();
                let expected = filter(&batch["id"], truths.as_boolean()).unwrap();

                let datafusion::logical_expr::LogicalPlan::TableScan(mut scan) = scan.clone()
                else {
                    panic!("{scan}")
                };
                scan.filters = vec![predicate.clone()];
                let scan = datafusion::logical_expr::LogicalPlan::TableScan(scan);
                let plan = state.query_planner().create_physical_plan(&scan, &state).await.unwrap();
                assert_eq!(plan.name(), "CacheScanExec");
                let found =
                    concat_batches(&batch.schema(), &collect(plan, ctx.task_ctx()).await.unwrap())
                        .unwrap();
                let ids = |ids: &ArrayRef| ids.as_primitive::<UInt32Type>().values().to_vec();
                assert_eq!(ids(&found["id"]), ids(&expected), "{predicate} on {}", batch.schema());
                assert_same(&found["x"], &filter(&batch["x"], truths.as_boolean()).unwrap(), "x");
            }
        });
    });
}

#[test]
fn a_cached_table_of_any_types_keeps_its_rows_schema_and_metadata() {
    for_seeds(40, |rng| {
        let len = pick(rng, &[0, 1, 500]);
        let note = || [("note".to_owned(), "kept".to_owned())].into();
        let fields: Vec<_> = (0..4)
            .map(|n| Field::new(format!("C.{n}"), any_type(rng, 2), true).with_metadata(note()))
            .collect();
        let columns = fields.iter().map(|field| array(rng, field.data_type(), len)).collect();
        let batch =
            RecordBatch::try_new(Arc::new(Schema::new_with_metadata(fields, note())), columns)
                .unwrap();
        let level = pick(rng, &["MEMORY_ONLY", "MEMORY_ONLY_SER", "DISK_ONLY"]);
        block_on(async {
            let (ctx, _) = cached_and_plain(
                &batch,
                &[(BATCH_SIZE, "200"), ("spark.sql.defaultCacheStorageLevel", level)],
            )
            .await;
            let mut start = 0;
            for found in ctx.table("t").await.unwrap().collect().await.unwrap() {
                assert_eq!(found.schema(), batch.schema());
                for (found, expected) in
                    found.columns().iter().zip(batch.slice(start, found.num_rows()).columns())
                {
                    assert_same(found, expected, level);
                }
                start += found.num_rows();
            }
            assert_eq!(start, len);
        });
    });
}

#[tokio::test]
async fn a_table_of_thousands_of_columns_is_cached() {
    let column = |n: i32| (format!("c{n}"), Arc::new(Int32Array::from(vec![n, n + 1])) as ArrayRef);
    let batch = RecordBatch::try_from_iter((0..2000).map(column)).unwrap();
    let (ctx, _) =
        cached_and_plain(&batch, &[("spark.sql.defaultCacheStorageLevel", "DISK_ONLY")]).await;
    assert_eq!(rows(&ctx, "SELECT c1999 FROM t WHERE c7 = 8").await, ["2000"]);
}

#[tokio::test]
async fn only_chunks_that_can_match_are_read() {
    let key = Int32Array::from_iter_values(1..=100);
    let text = StringArray::from_iter_values((1..=100).map(|n| format!("k{:03}", n - 1)));
    let maybe = Int32Array::from_iter((1..=100).map(|n| (n > 10).then_some(n)));
    let batch = numbered(vec![
        ("key", Arc::new(key)),
        ("text", Arc::new(text)),
        ("maybe", Arc::new(maybe)),
    ]);
    let ctx = context_with(&[(BATCH_SIZE, "10")]).await;
    register(&ctx, "t", &batch, 5);
    rows(&ctx, "CACHE TABLE t").await;
    let cases = [
        ("key = 1", 1, 1),
        ("key < 12", 2, 11),
        ("12 > key", 2, 11),
        ("key < 2 OR key > 99", 2, 2),
        ("key <=> 50", 1, 1),
        ("key IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 95)", 3, 12),
        ("text LIKE 'k02%'", 1, 10),
        ("maybe IS NULL", 1, 10),
        ("maybe IS NOT NULL", 9, 90),
        ("key <= 20 AND key % 2 = 0", 2, 10),
        ("key <= 20 OR key % 50 = 0", 10, 22),
    ];
    for (pruning, all) in [("true", None), ("false", Some(10))] {
        ctx.set("spark.sql.inMemoryColumnarStorage.partitionPruning", pruning).await.unwrap();
        for (filter, chunks, count) in cases {
            let sql = format!("SELECT key FROM t WHERE {filter}");
            assert_eq!(
                metric(&ctx, &sql, "chunks_from_memory").await,
                all.unwrap_or(chunks),
                "{filter}"
            );
            assert_eq!(rows(&ctx, &sql).await.len(), count, "{filter}");
        }
    }
}

#[tokio::test]
async fn a_function_meets_only_the_rows_that_passed_the_filters_before_it() {
    let x = Int32Array::from_iter_values((0..4000).map(|n| n % 5 * 2 - 4));
    let text =
        StringArray::from_iter_values((0..4000).map(|n| if n % 5 == 2 { "no" } else { "12" }));
    let (ctx, _) =
        cached_and_plain(&numbered(vec![("x", Arc::new(x)), ("text", Arc::new(text))]), &[]).await;
    for filter in [
        "x <> 0 AND 8 / x = 2",
        "x > 0 AND 8 / (x - 1) = 2",
        "x = 4 AND CAST(text AS INT) = 12",
        "x * x > 0 AND 8 / x = 2",
    ] {
        assert_eq!(
            rows(&ctx, &format!("SELECT count(*) FROM t WHERE {filter}")).await,
            ["800"],
            "{filter}"
        );
    }
    let error = crate::support::error(&ctx, "SELECT * FROM t WHERE 8 / x = 2").await;
    assert_eq!(error, "Arrow error: Divide by zero error");
}

#[test]
fn dynamic_filters_of_joins_and_top_k_change_no_answer() {
    for_seeds(40, |rng| {
        let key = pick(
            rng,
            &[
                DataType::Int64,
                DataType::Float64,
                DataType::Float64,
                DataType::Utf8View,
                DataType::Decimal128(15, 2),
            ],
        );
        let batch = numbered(vec![
            ("x", array(rng, &key, 1500)),
            ("y", array(rng, &DataType::Int16, 1500)),
        ]);
        let (order, nulls) = (pick(rng, &["ASC", "DESC"]), pick(rng, &["FIRST", "LAST"]));
        let (join, few) = (
            pick(rng, &["JOIN", "LEFT JOIN", "LEFT SEMI JOIN", "LEFT ANTI JOIN"]),
            pick(rng, &[1, 3, 200]),
        );
        let equals = pick(rng, &["=", "=", "IS NOT DISTINCT FROM"]);
        let threshold = pick(rng, &["0", "1000000"]);
        let queries = [
            format!("SELECT id FROM t ORDER BY x {order} NULLS {nulls}, y, id DESC LIMIT 5"),
            format!(
                "SELECT count(*), sum(a.id) FROM (SELECT * FROM t WHERE id < {few}) a {join} t b ON a.x {equals} b.x"
            ),
            format!("SELECT count(*) FROM t WHERE x NOT IN (SELECT x FROM t WHERE id < {few})"),
            format!(
                "SELECT count(*) FROM (SELECT * FROM t WHERE id < {few}) a JOIN t b ON a.x = b.x AND a.y = b.y"
            ),
            "SELECT min(y), max(id / 2), max(CAST(id AS DOUBLE)) FROM t WHERE id > 0".to_owned(),
        ];
        let settings = [
            (BATCH_SIZE, "100"),
            ("datafusion.optimizer.hash_join_single_partition_threshold", threshold),
            ("datafusion.optimizer.hash_join_single_partition_threshold_rows", threshold),
        ];
        block_on(async {
            let (ctx, plain) = cached_and_plain(&batch, &settings).await;
            for sql in queries {
                assert_eq!(
                    rows(&ctx, &sql).await,
                    rows_of(plain.sql(&sql).await.unwrap()).await,
                    "{sql} on {key}"
                );
            }
        });
    });
}

#[tokio::test]
async fn dynamic_filters_skip_chunks() {
    let batch = numbered(vec![("x", Arc::new(Int32Array::from_iter_values(0..10_000)))]);
    let (ctx, _) = cached_and_plain(&batch, &[(BATCH_SIZE, "100")]).await;
    for sql in [
        "SELECT * FROM t ORDER BY x LIMIT 3",
        "SELECT * FROM (VALUES (5), (9000)) v JOIN t ON CAST(column1 AS INT) = x",
    ] {
        assert!(metric(&ctx, sql, "chunks_skipped").await >= 95, "{sql}");
    }
}

#[tokio::test]
async fn a_recursive_query_does_not_keep_the_last_rounds_dynamic_filter() {
    let batch = numbered(vec![("x", Arc::new(Int64Array::from_iter_values(0..300)))]);
    let (ctx, _) = cached_and_plain(&batch, &[(BATCH_SIZE, "10")]).await;
    let sql = "WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT x + 50 FROM r JOIN t ON n = x) SELECT max(n) FROM r";
    assert_eq!(rows(&ctx, sql).await, ["300"]);
}

#[tokio::test]
async fn odd_dictionaries_are_cached_in_memory_and_on_disk() {
    for level in ["MEMORY_ONLY", "DISK_ONLY"] {
        let ctx =
            context_with(&[(BATCH_SIZE, "100"), ("spark.sql.defaultCacheStorageLevel", level)])
                .await;
        let sparse = "arrow_cast(CASE WHEN value < 5 THEN 'x' END, 'Dictionary(Int32, Utf8)')";
        let nested = format!("arrow_cast({sparse}, 'Dictionary(Int32, Dictionary(UInt32, Utf8))')");
        rows(
            &ctx,
            &format!("CACHE TABLE t AS SELECT {sparse} AS a, {nested} AS b FROM range(300)"),
        )
        .await;
        assert_eq!(rows(&ctx, "SELECT count(*) FROM t WHERE a LIKE a").await, ["5"]);
        assert_eq!(rows(&ctx, "SELECT b FROM t WHERE a = 'x'").await, ["x"; 5]);
    }
}
