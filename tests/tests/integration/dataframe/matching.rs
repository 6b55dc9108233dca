//! Which queries read an entry, and that they keep their rows, names and order.

use charcloth::prelude::*;
use datafusion::common::ScalarValue;

use super::fixtures::{
    Tally, assert_uncached_rows, cached, entries, frame, hits, run, sorted, staff,
};
use crate::support::{context, rows, rows_of};

#[tokio::test]
async fn a_cached_table_serves_every_kind_of_query() {
    let ctx = staff().await;
    run(&ctx, &["CACHE TABLE people"]).await;
    let queries = [
        "SELECT * FROM datafusion.public.people",
        "SELECT a.name, b.name FROM people a JOIN people b ON a.team = b.team AND a.id < b.id",
        "SELECT name FROM teams WHERE id IN (SELECT team FROM people WHERE id > 1)",
        "SELECT name FROM teams t WHERE EXISTS (SELECT 1 FROM people WHERE team = t.id AND id = 2)",
        "SELECT name, (SELECT count(*) FROM people WHERE team = t.id) FROM teams t",
        "SELECT name FROM teams WHERE id > (SELECT max(id) * 3 FROM people)",
        "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT id FROM up JOIN people ON id = n + 1)
         SELECT * FROM up",
    ];
    assert_uncached_rows(&ctx, &[], &queries).await;
    assert_eq!(hits(&ctx), [queries.len() as u64]);
}

#[tokio::test]
async fn sql_and_the_dataframe_api_reach_one_entry() {
    let ctx = staff().await;
    let people = ctx.table("people").await.unwrap();
    let _held = people.filter(col("id").gt(lit(2i64))).unwrap().cache().await.unwrap();
    assert_eq!(sorted(&ctx, "SELECT name FROM people WHERE id > 2").await, ["cy", "di"]);
    assert_eq!(hits(&ctx), [1]);
    assert_eq!(sorted(&ctx, "SELECT name FROM people WHERE id > 1").await.len(), 3);
    assert_eq!(hits(&ctx), [1]);
}

#[tokio::test]
async fn the_outermost_match_wins() {
    let ctx = staff().await;
    let query = "SELECT team, count(*) AS size FROM people GROUP BY team";
    run(&ctx, &["CACHE TABLE people", &format!("CACHE TABLE sizes AS {query}")]).await;
    assert_eq!(hits(&ctx), [1, 0]);
    assert_uncached_rows(&ctx, &[], &[query]).await;
    assert_eq!(hits(&ctx), [1, 1]);
}

#[tokio::test]
async fn cached_views_give_the_uncached_rows_inside_other_queries() {
    let views = [
        "CREATE VIEW late AS SELECT * FROM people WHERE id > 2",
        "CREATE VIEW sizes AS SELECT team, count(*) AS size FROM people GROUP BY team",
        "CREATE VIEW top AS SELECT max(team) AS team FROM people",
        "CREATE VIEW odd AS SELECT CASE WHEN true THEN NULL ELSE 1 END AS x, [id] AS l FROM teams",
        "CREATE VIEW mixed AS SELECT 1 AS x UNION ALL SELECT 2.5 UNION ALL SELECT NULL",
    ];
    let queries = [
        "SELECT * FROM late UNION ALL SELECT * FROM people",
        "SELECT name, size FROM teams JOIN sizes ON id = team",
        "SELECT * FROM sizes a JOIN sizes b ON a.size < b.size",
        "SELECT name, (SELECT team FROM top WHERE team = t.id) FROM teams t",
        "SELECT (SELECT max(size) FROM sizes), (SELECT max(id) FROM late), (SELECT * FROM top)",
        "SELECT x, l, count(*) FROM odd GROUP BY x, l",
        "SELECT x, count(*) FROM mixed GROUP BY x",
    ];
    let ctx = staff().await;
    run(&ctx, &views).await;
    for view in ["late", "sizes", "top", "odd", "mixed"] {
        run(&ctx, &[&format!("CACHE TABLE {view}")]).await;
    }
    assert_uncached_rows(&ctx, &views, &queries).await;
    // The correlated subquery needs to see the aggregate in `top`, so it does not hit.
    assert_eq!(hits(&ctx), [2, 3, 1, 1, 1]);
}

#[tokio::test]
async fn a_subquery_may_give_nulls_that_its_plan_denies() {
    let view = "CREATE VIEW big AS SELECT id,
                (SELECT count(*) FROM people WHERE team = t.id HAVING count(*) > 1) AS size
                FROM teams t";
    let ctx = staff().await;
    run(&ctx, &[view, "CACHE TABLE big"]).await;
    assert_uncached_rows(&ctx, &[view], &["SELECT * FROM big", "SELECT sum(size) FROM big"]).await;
    assert_eq!(hits(&ctx), [2]);
}

#[tokio::test]
async fn a_cached_join_keeps_its_qualified_and_repeated_names() {
    let ctx = staff().await;
    let join = frame(&ctx, "SELECT * FROM people p JOIN teams t ON p.team = t.id").await;
    let schema = join.schema().clone();
    let join = join.cache().await.unwrap();
    assert_eq!(join.schema(), &schema);

    let batches = join.clone().collect().await.unwrap();
    assert_eq!(batches[0].schema().fields(), schema.fields());
    let bob = join.filter(col("p.id").eq(lit(2i64))).unwrap();
    let names = bob.select([col("t.name"), col("p.name")]).unwrap();
    assert_eq!(rows_of(names.clone()).await, ["blue,bob"]);
    assert_eq!(hits(&ctx), [2]);
}

#[tokio::test]
async fn a_cached_order_by_keeps_its_order_under_filters_and_limits() {
    let ctx = context().await;
    let expected: Vec<_> =
        (0..60_000).rev().filter(|n| n % 3 == 0).map(|n| n.to_string()).collect();
    for query in [
        "SELECT value AS n FROM range(60000) ORDER BY n DESC",
        "SELECT value AS n FROM range(60000) ORDER BY 0 - value",
        "SELECT n FROM (SELECT value AS n, 0 - value AS key FROM range(60000)) ORDER BY key",
        "SELECT DISTINCT ON (0 - value) value AS n FROM range(60000) ORDER BY 0 - value",
    ] {
        let numbers = cached(&ctx, query).await;
        let thirds = numbers.filter((col("n") % lit(3i64)).eq(lit(0i64))).unwrap();
        assert!(rows_of(thirds.clone()).await == expected, "{query}");
        assert_eq!(rows_of(thirds.clone().limit(1, Some(2)).unwrap()).await, expected[1..3]);
        assert_eq!(hits(&ctx), [2], "{query}");
    }
}

#[tokio::test]
async fn a_view_with_order_by_hits_though_sql_drops_its_sort() {
    let ctx = staff().await;
    let setup = [
        "CACHE TABLE by_team AS SELECT name FROM people ORDER BY team",
        "CACHE TABLE first AS SELECT name FROM people ORDER BY id DESC LIMIT 2",
        "CACHE TABLE everyone AS SELECT * FROM people ORDER BY name",
        "CACHE TABLE people",
    ];
    run(&ctx, &setup).await;
    assert_eq!(sorted(&ctx, "SELECT * FROM by_team").await, ["ann", "bob", "cy", "di"]);
    assert_eq!(rows(&ctx, "SELECT * FROM first").await, ["di", "cy"]);
    assert_eq!(rows(&ctx, "SELECT min(name) FROM everyone").await, ["ann"]);
    assert_eq!(hits(&ctx), [1, 1, 1, 0]);
}

#[tokio::test]
async fn sorting_by_a_column_that_the_cache_lacks_still_works() {
    let ctx = staff().await;
    let names = cached(&ctx, "SELECT name FROM people").await;
    let by_id = names.sort(vec![col("id").sort(false, false)]).unwrap();
    assert_eq!(rows_of(by_id).await, ["di", "cy", "bob", "ann"]);
}

#[tokio::test]
async fn a_recursive_query_written_again_hits() {
    let ctx = context().await;
    let query = "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 3)
                 SELECT * FROM up";
    let _held = cached(&ctx, query).await;
    assert_eq!(sorted(&ctx, query).await, ["1", "2", "3"]);
    assert_eq!(hits(&ctx), [1]);
}

#[tokio::test]
async fn two_files_of_one_schema_are_told_apart() {
    let (ctx, dir) = (context().await, tempfile::tempdir().unwrap());
    let read = async |name: &str| {
        let path = dir.path().join(name);
        let file = ctx.read_csv(path.to_str().unwrap(), CsvReadOptions::new()).await.unwrap();
        file.filter(col("x").gt(lit(0i64))).unwrap()
    };
    std::fs::write(dir.path().join("a.csv"), "x\n1\n").unwrap();
    std::fs::write(dir.path().join("b.csv"), "x\n2\n").unwrap();
    let _held = read("a.csv").await.cache().await.unwrap();

    assert_eq!(rows_of(read("b.csv").await).await, ["2"]);
    assert_eq!(hits(&ctx), [0]);
    assert_eq!(rows_of(read("a.csv").await).await, ["1"]);
    assert_eq!(hits(&ctx), [1]);
}

#[tokio::test]
async fn one_file_read_with_two_delimiters_is_two_sources() {
    let (ctx, dir) = (context().await, tempfile::tempdir().unwrap());
    let path = dir.path().join("a.csv");
    std::fs::write(&path, "a,b;c\n").unwrap();
    let read = async |delimiter| {
        let options = CsvReadOptions::new().has_header(false).delimiter(delimiter);
        let file = ctx.read_csv(path.to_str().unwrap(), options).await.unwrap();
        file.cache().await.unwrap()
    };
    let (commas, semicolons) = (read(b',').await, read(b';').await);
    let first = |file: &DataFrame| rows_of(file.clone().select_columns(&["column_1"]).unwrap());
    assert_eq!(first(&commas).await, ["a"]);
    assert_eq!(first(&semicolons).await, ["a,b"]);
}

#[tokio::test]
async fn literals_that_datafusion_equates_are_told_apart() {
    let ctx = context().await;
    let instant = |zone: &str| ScalarValue::TimestampSecond(Some(0), Some(zone.into()));
    let text = |value: ScalarValue| {
        let text = cast(lit(value), arrow::datatypes::DataType::Utf8).alias("text");
        ctx.read_empty().unwrap().select([text]).unwrap()
    };
    for (ours, theirs) in [(instant("+00:00"), instant("+05:00")), (0.0.into(), (-0.0).into())] {
        let held = text(ours).cache().await.unwrap();
        assert_ne!(rows_of(held.clone()).await, rows_of(text(theirs)).await);
        assert_eq!(hits(&ctx), [1]);
    }
}

#[tokio::test]
async fn a_function_registered_again_is_another_function() {
    let ctx = staff().await;
    let query = "SELECT tally(id) FROM people";
    let _first = Tally::register(&ctx);
    let held = cached(&ctx, query).await;
    rows_of(held.clone()).await;

    let second = Tally::register(&ctx);
    rows(&ctx, query).await;
    assert_eq!(second.rows(), 4);
}

#[tokio::test]
async fn parameters_are_never_frozen_into_an_entry() {
    let ctx = staff().await;
    let by_id = cached(&ctx, "SELECT name FROM people WHERE id = $1").await;
    assert_eq!(entries(&ctx), []);
    run(
        &ctx,
        &["CACHE TABLE people", "PREPARE named(BIGINT) AS SELECT name FROM people WHERE id = $1"],
    )
    .await;
    for (id, name) in [(1i64, "ann"), (2, "bob")] {
        let bound = by_id.clone().with_param_values(vec![ScalarValue::from(id)]).unwrap();
        assert_eq!(rows_of(bound).await, [name]);
        assert_eq!(rows(&ctx, &format!("EXECUTE named({id})")).await, [name]);
    }
}

#[tokio::test]
async fn a_query_that_asks_for_file_names_reads_the_files() {
    let (ctx, dir) = (context().await, tempfile::tempdir().unwrap());
    let path = dir.path().join("a.csv");
    std::fs::write(&path, "x\n1\n").unwrap();
    ctx.register_csv("t", path.to_str().unwrap(), CsvReadOptions::new()).await.unwrap();
    let query = "SELECT input_file_name(), x FROM t";
    let uncached = rows(&ctx, query).await;

    run(&ctx, &["CACHE TABLE t"]).await;
    assert_eq!(rows(&ctx, query).await, uncached);
}
