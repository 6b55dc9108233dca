use std::sync::Arc;

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::{DataType, TimeUnit};
use charcloth_tests::arrays::array;
use charcloth_tests::{for_seeds, pick};
use datafusion::execution::memory_pool::MemoryConsumer;
use proptest::prelude::RngExt;

use super::{BATCH_SIZE, block_on, cached_and_plain, metric, numbered, plan_text, register};
use crate::support::{context_with, oracle, rows, rows_of};

const SMALL_BUILD: &str = "datafusion.execution.perfect_hash_join_small_build_threshold";

#[test]
fn joins_in_any_order_and_of_any_kind_agree_with_datafusion() {
    for_seeds(40, |rng| {
        let wide = pick(
            rng,
            &[DataType::Int64, DataType::UInt64, DataType::Decimal128(38, 0), DataType::Utf8],
        );
        let wide = array(rng, &wide, 40);
        let tables = ["a", "b", "c", "d"].map(|name| {
            let (len, domain) = (pick(rng, &[0, 6, 60, 60, 300]), pick(rng, &[20, 40]));
            let mut keys = || {
                Int64Array::from_iter(
                    (0..len).map(|_| rng.random_bool(0.9).then(|| rng.random_range(0..domain))),
                )
            };
            let (x, y, places) = (keys(), keys(), keys());
            let z = arrow::compute::take(&wide, &places, None).unwrap();
            (name, numbered(vec![("x", Arc::new(x)), ("y", Arc::new(y)), ("z", z)]))
        });
        let threshold = (
            "datafusion.optimizer.hash_join_single_partition_threshold_rows",
            pick(rng, &["0", "1000", "1000"]),
        );
        // With these, most joins on one integer are on its ranks.
        let ranked =
            [(SMALL_BUILD, "0"), ("datafusion.execution.perfect_hash_join_min_key_density", "9")];
        let settings = [&[(BATCH_SIZE, "50"), threshold], &ranked[..pick(rng, &[0, 2])]].concat();
        block_on(async {
            let (ctx, plain) = (context_with(&settings).await, oracle());
            for (name, batch) in &tables {
                register(&ctx, name, batch, 2);
                register(&plain, name, batch, 2);
                rows(&ctx, &format!("CACHE TABLE {name}")).await;
            }
            for _ in 0..6 {
                let (mut from, mut visible) = ("a".to_owned(), vec!["a"]);
                for name in ["b", "c", "d"] {
                    let kind = pick(
                        rng,
                        &["", "", "", "", "", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"],
                    );
                    let source = pick(
                        rng,
                        &[
                            name.to_owned(),
                            name.to_owned(),
                            format!("(SELECT * FROM {name} WHERE id % 7 = 1)"),
                            format!("(SELECT * FROM {name} ORDER BY id LIMIT 9)"),
                            format!(
                                "(SELECT min(id) AS id, x, max(y) AS y, z FROM {name} GROUP BY x, z)"
                            ),
                        ],
                    );
                    let conditions = (0..pick(rng, &[1, 1, 1, 2])).map(|n| {
                        let (left, right) = pick(
                            rng,
                            &[("x", "x"), ("x", "y"), ("y", "x"), ("x", "x"), ("z", "z")],
                        );
                        let op = if n == 0 {
                            pick(rng, &["=", "=", "=", "=", "<=>"])
                        } else {
                            pick(rng, &["=", "=", "<"])
                        };
                        format!("({}.{left} {op} {name}.{right})", pick(rng, &visible))
                    });
                    from += &format!(
                        " {kind} JOIN {source} {name} ON {}",
                        conditions.collect::<Vec<_>>().join(" AND ")
                    );
                    visible.extend((!kind.contains(' ')).then_some(name));
                }
                let sums: Vec<_> = visible
                    .iter()
                    .map(|name| format!("sum({name}.{})", pick(rng, &["id", "x"])))
                    .collect();
                let sql = format!("SELECT count(*), {} FROM {from}", sums.join(", "));
                assert_eq!(
                    rows(&ctx, &sql).await,
                    rows_of(plain.sql(&sql).await.unwrap()).await,
                    "{sql}"
                );
            }
        });
    });
}

#[tokio::test]
async fn the_selective_join_goes_first_and_its_keys_reach_the_large_scan() {
    let x = Int64Array::from_iter_values((0..20_000).map(|n| n * 7919 % 20_000));
    let (ctx, _) =
        cached_and_plain(&numbered(vec![("x", Arc::new(x))]), &[(BATCH_SIZE, "1000")]).await;
    let sql =
        "SELECT count(*) FROM t a JOIN t b ON a.id = b.id JOIN t c ON b.x = c.x WHERE c.id < 100";
    assert_eq!(rows(&ctx, sql).await, ["100"]);
    let text = plan_text(&ctx, sql).await;
    assert_eq!(text.matches("join_keys=").count(), 2, "{text}");
    assert_eq!(metric(&ctx, sql, "build_input_rows").await, 200, "{text}");
    assert!(metric(&ctx, sql, "input_rows").await <= 200, "{text}");
}

#[tokio::test]
async fn a_filter_stays_on_its_own_column_when_another_has_the_same_name() {
    let ctx = context_with(&[]).await;
    let folder = tempfile::tempdir().unwrap();
    let tables = [
        ("a", "SELECT * FROM (VALUES ('1', '10', 7), ('2', '20', 7)) v(id, k, m)"),
        ("b", "SELECT CAST(value AS VARCHAR) AS id, 5 AS m FROM range(999)"),
        ("c", "SELECT '1' AS id"),
    ];
    for (name, query) in tables {
        let path = folder.path().join(format!("{name}.parquet"));
        rows(&ctx, &format!("COPY ({query}) TO '{}'", path.display())).await;
        ctx.register_parquet(name, path.to_str().unwrap(), Default::default()).await.unwrap();
    }
    for cached in ["a", "b", "c", "a"] {
        assert_eq!(
            rows(&ctx, "SELECT a.id, b.id FROM b JOIN a ON a.k = b.id JOIN c ON c.id = a.id").await,
            ["1,10"]
        );
        let outer =
            "SELECT a.id FROM b RIGHT JOIN a ON a.id = b.id WHERE a.m = 0 OR b.m = 5 ORDER BY 1";
        assert_eq!(rows(&ctx, outer).await, ["1", "2"]);
        assert_eq!(
            rows(
                &ctx,
                "SELECT a.m, b.m FROM a JOIN b ON a.k = b.id ORDER BY b.m DESC, a.m LIMIT 1"
            )
            .await,
            ["7,5"]
        );
        rows(&ctx, &format!("CACHE TABLE {cached}")).await;
    }
}

#[tokio::test]
async fn a_join_on_keys_that_have_no_bounds_works_cached() {
    let ctx = context_with(&[]).await;
    rows(&ctx, "CACHE TABLE t AS SELECT MAP {'a': 1} AS m").await;
    assert_eq!(rows(&ctx, "SELECT count(*) FROM t a JOIN t b ON a.m = b.m").await, ["1"]);
}

#[tokio::test]
async fn no_expression_meets_a_row_that_a_joins_keys_made_up() {
    for key in ["value % 1000", "CAST(value % 1000 AS VARCHAR)"] {
        let ctx = context_with(&[(BATCH_SIZE, "1000")]).await;
        let first = "CASE WHEN value < 1000 THEN 1 ELSE 0 END";
        rows(&ctx, &format!("CACHE TABLE f AS SELECT {key} AS k, {first} AS b FROM range(30000)"))
            .await;
        rows(&ctx, &format!("CACHE TABLE d AS SELECT {key} AS k FROM range(950)")).await;
        rows(&ctx, &format!("CREATE TABLE z AS SELECT {key} AS k, 0 AS zero FROM range(50000)"))
            .await;
        let grouped = "(SELECT k, count(*) / sum(b) AS r FROM f GROUP BY k)";
        let sql = format!("SELECT count(*), sum(r) FROM d JOIN {grouped} g ON d.k = g.k");
        assert_eq!(rows(&ctx, &sql).await, ["950,28500"]);
        let unmatched =
            "(SELECT k, 1 / zero AS r FROM z WHERE NOT EXISTS (SELECT 1 FROM f WHERE f.k = z.k))";
        let sql = format!(
            "SELECT count(r) FROM (SELECT * FROM d ORDER BY k LIMIT 3) d JOIN {unmatched} g ON d.k = g.k"
        );
        assert_eq!(rows(&ctx, &sql).await, ["0"]);
    }
}

#[tokio::test]
async fn a_hot_key_is_not_joined_first() {
    let ctx = context_with(&[]).await;
    for (name, shift) in [("a", 0), ("b", 1_000_000)] {
        let key =
            format!("CASE WHEN value < 10000 AND value % 4 = 0 THEN 0 ELSE value + {shift} END");
        rows(
            &ctx,
            &format!("CACHE TABLE {name} AS SELECT value AS id, {key} AS k FROM range(20000)"),
        )
        .await;
    }
    rows(&ctx, "CACHE TABLE c AS SELECT 10000 + value % 10000 AS id FROM range(40000)").await;
    let sql = "SELECT count(*) FROM c JOIN a ON c.id = a.id JOIN b ON a.k = b.k";
    assert_eq!(rows(&ctx, sql).await, ["0"]);
    assert!(metric(&ctx, sql, "output_rows").await < 200_000);
}

#[tokio::test]
async fn filters_that_pass_every_row_do_not_make_the_large_side_the_build_side() {
    let x = Int64Array::from_iter_values(0..20_000);
    let (ctx, _) = cached_and_plain(&numbered(vec![("x", Arc::new(x))]), &[]).await;
    let sql = "SELECT count(*) FROM t a JOIN t b ON a.x = b.x WHERE a.id < 3000 AND abs(b.id) >= 0 AND b.id + 1 > 0 AND b.id % 7 < 9";
    assert_eq!(metric(&ctx, sql, "build_input_rows").await, 3000);
}

#[tokio::test]
async fn a_joins_strings_do_not_list_a_buffer_for_every_chunk_of_its_build_side() {
    let ctx = context_with(&[(BATCH_SIZE, "100")]).await;
    let text = "arrow_cast('a name that is too long to inline ' || value, 'Utf8View')";
    rows(&ctx, &format!("CACHE TABLE names AS SELECT value id, {text} s FROM range(4000)")).await;
    rows(&ctx, "CACHE TABLE facts AS SELECT value % 4000 id FROM range(40000)").await;
    // The second join sends no keys to its scan.
    for join in ["JOIN", "LEFT JOIN"] {
        let sql = format!("SELECT s FROM facts {join} names USING (id)");
        let batches = ctx.sql(&sql).await.unwrap().collect().await.unwrap();
        assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 40_000);
        let strings = batches.iter().map(|batch| batch.column(0).as_string_view());
        assert!(strings.map(|strings| strings.data_buffers().len()).max() < Some(10), "{sql}");
    }
}

#[tokio::test]
async fn keys_with_gaps_are_joined_by_their_ranks_in_an_array() {
    let stamp = DataType::Timestamp(TimeUnit::Nanosecond, None);
    let cases = [
        (DataType::Int64, i64::MIN, 37, 1),
        (DataType::Int64, i64::MAX - 37 * 2999, 37, 1),
        (DataType::Date32, -9000, 11, 1),
        (DataType::UInt32, 7, 64, 1),
        (stamp, -5, 20, 1),
        // The gaps are too wide for ranks.
        (DataType::Int64, 0, 1 << 40, 0),
    ];
    for (data_type, first, gap, arrays) in cases {
        let keys = |step: i64, rows| {
            let keys = (0..rows).map(|n| (n % 97 > 0).then(|| first + n % 3000 * step));
            arrow::compute::cast(&Int64Array::from_iter(keys), &data_type).unwrap()
        };
        let (ctx, plain) =
            cached_and_plain(&numbered(vec![("k", keys(gap / 2, 20_000))]), &[]).await;
        let small = numbered(vec![("k", keys(gap, 3500))]);
        register(&ctx, "s", &small, 2);
        register(&plain, "s", &small, 2);
        rows(&ctx, "CACHE TABLE s").await;
        for on in ["s.k = t.k", "s.k = t.k AND s.id < t.id", "(s.k <=> t.k)"] {
            for kind in ["", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"] {
                let sql = format!("SELECT count(*), sum(s.id) FROM s {kind} JOIN t ON {on}");
                let expected = rows_of(plain.sql(&sql).await.unwrap()).await;
                assert_eq!(rows(&ctx, &sql).await, expected, "{sql} on {data_type}");
            }
        }
        let sql = "SELECT sum(s.id + t.id) FROM s JOIN t ON s.k = t.k";
        assert_eq!(metric(&ctx, sql, "array_map_created_count").await, arrays, "{data_type}");
    }
}

#[tokio::test]
async fn a_join_without_memory_for_ranks_uses_its_hash_table() {
    let ctx = context_with(&[("spark.sql.defaultCacheStorageLevel", "DISK_ONLY")]).await;
    rows(&ctx, "CACHE TABLE s AS SELECT value * 127 AS k FROM range(28000)").await;
    rows(&ctx, "CACHE TABLE t AS SELECT value * 127 AS k FROM range(1, 90000, 2)").await;
    let sql = "SELECT count(s.k) FROM s RIGHT JOIN t ON s.k = t.k";
    assert_eq!(metric(&ctx, sql, "array_map_created_count").await, 1);
    let other = MemoryConsumer::new("a large query").register(&ctx.runtime_env().memory_pool);
    other.grow(ctx.block_manager().execution_memory().budget() as usize - 1_100_000);
    assert_eq!(metric(&ctx, sql, "array_map_created_count").await, 0);
    assert_eq!(rows(&ctx, sql).await, ["14000"]);
}

#[tokio::test]
async fn a_ranked_join_runs_in_each_round_of_a_recursive_query() {
    let x = Int64Array::from_iter_values((0..2000).map(|n| n * 10));
    let batch = numbered(vec![("x", Arc::new(x))]);
    let (ctx, plain) = cached_and_plain(&batch, &[(SMALL_BUILD, "0")]).await;
    let sql = "WITH RECURSIVE r(x) AS (SELECT 0 UNION ALL SELECT r.x + 10 FROM r JOIN \
               (SELECT a.x FROM t a JOIN t b USING (x)) j ON r.x = j.x WHERE r.x < 40) \
               SELECT sum(x) FROM r";
    assert!(plan_text(&ctx, sql).await.contains("RankedHashJoinExec"));
    assert_eq!(rows(&ctx, sql).await, rows_of(plain.sql(sql).await.unwrap()).await);
}

#[tokio::test]
async fn millions_of_rows_share_one_table_and_send_their_keys_to_a_larger_scan() {
    let ctx = context_with(&[]).await;
    rows(&ctx, "CACHE TABLE t AS SELECT value AS k, value % 15 AS m FROM range(4500000)").await;
    let all = "SELECT count(*) FROM t a JOIN t b ON a.k = b.k";
    let text = plan_text(&ctx, all).await;
    assert!(text.contains("mode=CollectLeft"), "{text}");
    assert_eq!(metric(&ctx, &format!("{all} WHERE a.m < 7"), "input_rows").await, 2_100_000);

    rows(&ctx, "SET datafusion.execution.target_partitions = 8").await;
    let text = plan_text(&ctx, all).await;
    assert!(text.contains("mode=Partitioned"), "{text}");
}
