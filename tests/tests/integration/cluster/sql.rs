//! Queries give the oracle's answers, and run where they should.

use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::ipc::writer::StreamWriter;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::CsvReadOptions;

use super::{Tables, count, eventually, executors, three};
use crate::support::{error, rows_of};

/// Each with the exchange that it must use once its tables are cached.
const QUERIES: [(&str, &str); 18] = [
    ("SELECT * FROM t", "GatherExec"),
    ("SELECT * FROM t WHERE s LIKE '%77' AND id > 500", "GatherExec"),
    ("SELECT k, count(*), sum(id), min(f), max(s) FROM t GROUP BY k", "GatherExec"),
    ("SELECT s, scattered, max(f) FROM t GROUP BY s, scattered", "ShuffleExec"),
    ("SELECT id, s FROM t ORDER BY scattered DESC, id LIMIT 7", "GatherExec"),
    ("SELECT id FROM t ORDER BY scattered, id", "GatherExec"),
    ("SELECT name, sum(id) FROM t JOIN d USING (k) WHERE d.k < 9 GROUP BY name", "BroadcastExec"),
    ("SELECT name, count(id) FROM d LEFT JOIN t USING (k) GROUP BY name", "ShuffleExec"),
    ("SELECT count(name), count(id) FROM d FULL JOIN t USING (k)", "ShuffleExec"),
    ("SELECT name FROM d WHERE k NOT IN (SELECT k FROM t)", "GatherExec"),
    ("SELECT name FROM d WHERE NOT EXISTS (SELECT 1 FROM t WHERE t.k = d.k)", "GatherExec"),
    ("SELECT name, count(id) FROM d LEFT JOIN t ON t.id < d.k - 9 GROUP BY name", "GatherExec"),
    ("SELECT sum(a.id * b.k) FROM t a JOIN t b ON a.scattered = b.id", "BroadcastExec"),
    ("SELECT id FROM t WHERE f > (SELECT avg(f) * 1.99 FROM t)", "GatherExec"),
    ("SELECT id, row_number() OVER (PARTITION BY s ORDER BY id) FROM t", "ShuffleExec"),
    ("SELECT id FROM t JOIN (VALUES (7), (70000)) v(id) USING (id)", "BroadcastExec"),
    ("SELECT count(*) FROM t WHERE CAST(f AS INT) = 3", "GatherExec"),
    (
        "WITH RECURSIVE r(n) AS (SELECT CAST(2 AS BIGINT) UNION ALL
             SELECT id * 30 FROM t JOIN r ON id = n) SELECT * FROM r",
        "GatherExec",
    ),
];

#[tokio::test]
async fn queries_agree_with_the_oracle_uncached_and_cached() {
    let tables = Tables::new(three()).await;
    for (sql, _) in QUERIES {
        tables.check(sql).await;
    }
    tables.run("CACHE TABLE t").await;
    tables.run("CACHE TABLE d").await;
    for (sql, exchange) in QUERIES {
        tables.check(sql).await;
        let plan = tables.plan(sql).await;
        assert!(plan.contains(exchange), "{plan}");
    }
    assert!(count(&tables.ctx, "chunks_from_memory") > 100);
    assert_eq!(
        count(&tables.ctx, "chunks_from_peers") + count(&tables.ctx, "chunks_recomputed"),
        0
    );
}

#[tokio::test]
async fn partitioned_and_merge_joins_are_shuffled() {
    let tables = Tables::new(three()).await;
    tables.run("CACHE TABLE t").await;
    tables.run("SET datafusion.optimizer.hash_join_single_partition_threshold_rows = 0").await;
    tables.run("SET datafusion.optimizer.hash_join_single_partition_threshold = 0").await;
    for prefers_hash in [true, false] {
        tables.run(&format!("SET datafusion.optimizer.prefer_hash_join = {prefers_hash}")).await;
        for (sql, exchange) in [
            ("SELECT a.id, b.k FROM t a LEFT JOIN t b ON a.id = b.scattered", "ShuffleExec"),
            ("SELECT id FROM t JOIN range(0, 900000, 7) ON id = value", "ScatterExec"),
        ] {
            tables.check(sql).await;
            assert!(tables.plan(sql).await.contains(exchange), "{sql}");
        }
    }
}

#[tokio::test]
async fn a_shuffle_keeps_an_order_that_the_plan_relies_on() {
    let tables = Tables::new(three()).await;
    let folder = tables.folder.path().join("sorted");
    for file in 0..6 {
        let rows = format!("SELECT s, id FROM t WHERE id % 6 = {file} ORDER BY s, id");
        tables.run(&format!("COPY ({rows}) TO '{}/{file}.parquet'", folder.display())).await;
    }
    let location = format!("WITH ORDER (s, id) LOCATION '{}/'", folder.display());
    tables.run(&format!("CREATE EXTERNAL TABLE sorted STORED AS PARQUET {location}")).await;
    tables.run("SET datafusion.optimizer.prefer_existing_sort = true").await;

    let query =
        |table| format!("SELECT id, lag(id) OVER (PARTITION BY s ORDER BY id) FROM {table}");
    let plan = tables.plan(&query("sorted")).await;
    assert!(plan.contains("ShuffleExec") && plan.contains("preserve_order=true"), "{plan}");
    tables.check_as(&query("sorted"), &query("t")).await;
}

#[tokio::test]
async fn what_datafusion_does_not_encode_is_not_lost() {
    let tables = Tables::new(three()).await;
    tables.run("CACHE TABLE t").await;
    let over = "OVER (PARTITION BY s ORDER BY id)";
    for windows in [
        format!("count(*) FILTER (WHERE k > 9) {over}"),
        format!("lag(k) IGNORE NULLS {over}"),
        format!("lag(id) {over}, lag(id) OVER (PARTITION BY s ORDER BY id DESC)"),
        "arrow_metadata(with_metadata(id, 'a', 'b'), 'a')".into(),
    ] {
        tables.check(&format!("SELECT id, {windows} FROM t WHERE id < 50000")).await;
    }
    for window in ["lag(k)", "sum(k)", "rank()"] {
        let plan = tables.plan(&format!("SELECT {window} {over} FROM t")).await;
        assert!(plan.starts_with("physical_plan,GatherExec"), "{plan}");
    }
}

#[test]
fn a_stage_may_have_any_number_of_operators() {
    let builder = three();
    let check = async {
        let tables = Tables::new(builder).await;
        let joins: String = (0..26).map(|n| format!(" LEFT JOIN d d{n} ON d{n}.k = t.k")).collect();
        tables.check(&format!("SELECT count(d25.name) FROM t{joins} WHERE id < 100")).await;
    };
    // Unoptimized, the planner needs more stack than a test has.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(64 << 20)
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(runtime.spawn(check)).unwrap();
}

#[tokio::test]
async fn shuffled_rows_leave_the_budget_to_the_operators_that_read_them() {
    let tables = Tables::new(three().memory("32m")).await;
    tables.run("SET datafusion.execution.target_partitions = 2").await;
    tables.check("SELECT count(*), max(x) FROM (SELECT DISTINCT repeat(CAST(id AS TEXT), 50) AS x FROM t)").await;
}

#[tokio::test]
async fn a_function_runs_on_the_executors_only_if_they_have_it() {
    let pid = |name| {
        let call = |_: &[_]| Ok(ColumnarValue::Scalar(i64::from(std::process::id()).into()));
        create_udf(
            name,
            vec![DataType::Int64],
            DataType::Int64,
            Volatility::Immutable,
            Arc::new(call),
        )
    };
    let tables =
        Tables::new(three().setup(move |session| session.register_udf(pid("everywhere")))).await;
    tables.run("CACHE TABLE t").await;
    let mut theirs: Vec<_> = executors(&tables.ctx).iter().map(|one| one.pid).collect();
    theirs.sort();
    let theirs: Vec<_> = theirs.iter().map(u32::to_string).collect();
    assert_eq!(tables.run("SELECT DISTINCT everywhere(id) FROM t ORDER BY 1").await, theirs);

    // The executors have another function of the second name.
    for name in ["here", "abs"] {
        tables.ctx.register_udf(pid(name));
        let sql = format!("SELECT DISTINCT {name}(id) FROM t");
        assert_eq!(tables.run(&sql).await, [std::process::id().to_string()]);
    }
}

#[tokio::test]
async fn reader_options_that_cannot_travel_are_honoured() {
    let tables = Tables::new(three()).await;
    let path = |name: &str| tables.folder.path().join(name).display().to_string();
    fs::write(path("bars.csv"), "a,b|1,x|2,y|").unwrap();
    let fields = [Field::new("a", DataType::Int64, true), Field::new("b", DataType::Utf8, true)];
    let schema = Schema::new(fields.to_vec());
    let bars = CsvReadOptions::new().schema(&schema).terminator(Some(b'|'));
    assert_eq!(
        rows_of(tables.ctx.read_csv(path("bars.csv"), bars).await.unwrap()).await,
        ["1,x", "2,y"]
    );

    fs::write(path("array.json"), r#"[{"a": 1}, {"a": 2}]"#).unwrap();
    fs::write(path("lines.json"), "{\"a\": 1}\n{\"a\": 2}\n").unwrap();
    let copy = format!(
        "COPY (VALUES (1), (2)) TO '{}' STORED AS CSV OPTIONS ('format.compression' 'gzip')",
        path("zipped.csv.gz")
    );
    tables.run(&copy).await;
    let numbers =
        RecordBatch::try_from_iter([("a", Arc::new(Int64Array::from(vec![1, 2])) as _)]).unwrap();
    let mut stream =
        StreamWriter::try_new(fs::File::create(path("stream.arrow")).unwrap(), &numbers.schema())
            .unwrap();
    stream.write(&numbers).and_then(|()| stream.finish()).unwrap();
    for (file, format, is_remote) in [
        ("stream.arrow", "ARROW", false),
        ("array.json", "JSON OPTIONS ('format.newline_delimited' 'false')", false),
        ("lines.json", "JSON", true),
        ("zipped.csv.gz", "CSV OPTIONS ('format.compression' 'gzip')", true),
    ] {
        tables
            .run(&format!(
                "CREATE OR REPLACE EXTERNAL TABLE f STORED AS {format} LOCATION '{}'",
                path(file)
            ))
            .await;
        assert_eq!(
            tables.plan("SELECT * FROM f").await.contains("GatherExec"),
            is_remote,
            "{file}"
        );
        assert_eq!(tables.run("SELECT * FROM f").await, ["1", "2"], "{file}");
        tables.run("CACHE TABLE f").await;
        assert_eq!(tables.run("SELECT * FROM f").await, ["1", "2"], "{file}");
    }
}

#[tokio::test]
async fn a_tasks_error_is_the_querys_and_the_cluster_goes_on() {
    let tables = Tables::new(three()).await;
    tables.run("CACHE TABLE t").await;
    let message = error(&tables.ctx, "SELECT s, sum(10 / (id - 77777)) FROM t GROUP BY s").await;
    assert_eq!(message, "Arrow error: Divide by zero error");
    let message = error(&tables.ctx, "SELECT count(DISTINCT id, k) FROM t").await;
    assert!(message.starts_with("This feature is not implemented: COUNT DISTINCT"), "{message}");
    tables.check("SELECT s, sum(id) FROM t GROUP BY s").await;

    let analysis = tables.run("EXPLAIN ANALYZE SELECT s FROM t WHERE id = 5").await.concat();
    assert!(analysis.contains("chunks_from_memory=1,"), "{analysis}");
}

#[tokio::test]
async fn the_tasks_of_a_dropped_query_end() {
    // It takes minutes over a partition, and leaves a file for as long as it is at work.
    let crawl = |arguments: &[ColumnarValue]| {
        if let ColumnarValue::Scalar(marker) = &arguments[1] {
            fs::write(marker.to_string(), "")?;
        }
        thread::sleep(Duration::from_millis(10));
        Ok(arguments[0].clone())
    };
    let types = vec![DataType::Int64, DataType::Utf8];
    let crawl = create_udf("crawl", types, DataType::Int64, Volatility::Volatile, Arc::new(crawl));
    let tables = Tables::new(three().setup(|session| session.register_udf(crawl))).await;
    tables.run("SET datafusion.execution.batch_size = 1").await;
    let (marker, sql) =
        (tables.marker(), format!("SELECT crawl(id, '{}') FROM t", tables.marker()));

    let was_at_work = || fs::remove_file(&marker).is_ok();
    tokio::select! {
        _ = tables.run(&sql) => panic!("it has finished"),
        () = eventually(async || was_at_work()) => {}
    }
    eventually(async || {
        tokio::time::sleep(Duration::from_secs(1)).await;
        !was_at_work()
    })
    .await;
}
