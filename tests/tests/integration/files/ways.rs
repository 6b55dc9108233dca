//! The ways to name files, and to write them.

use charcloth::Files;
use datafusion::prelude::{CsvReadOptions, JsonReadOptions};

use super::Folder;
use crate::support::{error, rows, rows_of};

#[tokio::test]
async fn every_way_of_naming_a_file_reads_it_alike() {
    let folder = Folder::new().await;
    let (ctx, path) = (&folder.ctx, folder.write("T.CSV", "Title\nzip;N\n01234;NA\n20095;2,5\n"));
    ctx.register_files("a", Files::at(&path)).await.unwrap();
    ctx.register_csv("b", &path, CsvReadOptions::new()).await.unwrap();
    rows(ctx, &format!("CREATE EXTERNAL TABLE c STORED AS CSV LOCATION '{path}'")).await;
    rows(ctx, &format!("CREATE TEMPORARY VIEW d USING csv OPTIONS (path '{path}', header true)"))
        .await;
    for table in ["a", "b", "c", "d"] {
        let read = rows(ctx, &format!("SELECT zip, n * 2 FROM {table}")).await;
        assert_eq!(read, ["01234,NULL", "20095,5.0"], "{table}");
    }
    let frame = ctx.read_csv(&path, CsvReadOptions::new()).await.unwrap();
    assert_eq!(rows_of(frame).await, ["01234,NULL", "20095,2.5"]);
}

#[tokio::test]
async fn a_late_key_of_json_is_a_column() {
    let folder = Folder::new().await;
    let path = folder.write("t.jsonl", format!("{}{{\"b\": 2}}", "{\"a\": 1}\n".repeat(1500)));
    folder.ctx.register_json("a", &path, JsonReadOptions::default()).await.unwrap();
    rows(&folder.ctx, &format!("CREATE EXTERNAL TABLE b STORED AS JSON LOCATION '{path}'")).await;
    assert_eq!(
        rows(&folder.ctx, "SELECT sum(b) FROM a UNION ALL SELECT sum(b) FROM b").await,
        ["2"; 2]
    );
}

#[tokio::test]
async fn a_cache_serves_the_same_options_and_no_others() {
    let folder = Folder::new().await;
    let path = folder.write("t.csv", "a\nx\ny\n");
    let read = |null| folder.ctx.read_files(Files::at(&path).option("null_value", null));
    let held = read("x").await.unwrap().cache().await.unwrap();
    assert_eq!(rows_of(held.clone()).await, ["NULL", "y"]);
    let hits = || folder.ctx.cache_manager().entries()[0].hits;
    let before = hits();
    assert_eq!(rows_of(read("y").await.unwrap()).await, ["x", "NULL"]);
    assert_eq!(hits(), before);
    assert_eq!(rows_of(read("x").await.unwrap()).await, ["NULL", "y"]);
    assert_eq!(hits(), before + 1);
}

#[tokio::test]
async fn a_file_that_is_added_is_read_by_its_own_layout_and_must_have_the_tables_columns() {
    let folder = Folder::new().await;
    folder.write("t/1.csv", "a,b\n1,2\n");
    folder.ctx.register_files("t", Files::at(folder.path("t"))).await.unwrap();
    rows(&folder.ctx, "CACHE TABLE t").await;
    folder.write("t/2.csv", "Title\r\na;b\r\n3;NA\r\n");
    assert_eq!(rows(&folder.ctx, "SELECT * FROM t ORDER BY a").await, ["1,2", "3,NULL"]);
    for (text, cause) in [("b,a\n5,6\n", "the header differs"), ("a,b\n007,6\n", "\"007\"")] {
        folder.write("t/3.csv", text);
        let message = error(&folder.ctx, "SELECT * FROM t").await;
        assert!(message.contains("3.csv, line") && message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn copy_writes_what_the_targets_name_says() {
    let folder = Folder::new().await;
    for name in
        ["t.csv.gz", "t.TSV", "t.tsv.xz", "t.jsonl", "t.ndjson.zst", "t.json.bz2", "t.feather"]
    {
        let path = folder.path(name);
        rows(&folder.ctx, &format!("COPY (SELECT 1 AS a, 'x,y' AS b) TO '{path}'")).await;
        assert_eq!(rows_of(folder.ctx.read_files(Files::at(path)).await.unwrap()).await, ["1,x,y"]);
    }
    assert_eq!(std::fs::read_to_string(folder.path("t.TSV")).unwrap(), "a\tb\n1\tx,y\n");
}

#[tokio::test]
async fn inserted_rows_are_read_back_or_refused() {
    let folder = Folder::new().await;
    folder.write("t/1.TSV", "a\tb\n1\tx\n");
    folder.write("u/1.csv", "a;b\n1,5;x\n");
    for name in ["t", "u"] {
        folder.ctx.register_files(name, Files::at(folder.path(name))).await.unwrap();
    }
    rows(&folder.ctx, "INSERT INTO t VALUES (2, 'y\n\"z'), (NULL, NULL)").await;
    let all = rows(&folder.ctx, "SELECT * FROM t ORDER BY a").await;
    assert_eq!(all, ["1,x", "2,y\n\"z", "NULL,NULL"]);
    assert!(error(&folder.ctx, "INSERT INTO u VALUES (1.234, 'y')").await.contains("decimal"));
}

#[tokio::test]
async fn a_temporary_view_over_files_is_sparks() {
    let folder = Folder::new().await;
    let (ctx, csv, parquet) = (&folder.ctx, folder.write("t.txt", "1|x\n"), folder.path("p"));
    let options = format!("OPTIONS (path \"{csv}\", sep = '|', mode 'FAILFAST')");
    rows(ctx, &format!("CREATE TEMP VIEW v USING CSV {options}")).await;
    assert_eq!(rows(ctx, "SELECT _c0 + 1, _c1 FROM v").await, ["2,x"]);
    assert!(
        error(ctx, &format!("CREATE TEMP VIEW v USING csv {options}")).await.contains("exists")
    );

    let query = "SELECT 7 AS \"DepDelay\", 2024 AS year";
    rows(ctx, &format!("COPY ({query}) TO '{parquet}' STORED AS PARQUET PARTITIONED BY (year)"))
        .await;
    rows(ctx, "CACHE TABLE v").await;
    let replace = "CREATE OR REPLACE TEMPORARY VIEW v (DepDelay BIGINT, year INT) USING parquet";
    assert!(error(ctx, &format!("{replace} OPTIONS (header true)")).await.contains("path"));
    assert!(ctx.is_cached("v").await.unwrap());
    rows(ctx, &format!("{replace} OPTIONS (path '{parquet}')")).await;
    assert_eq!(ctx.cache_manager().entries(), []);
    rows(ctx, "CACHE TABLE v").await;
    assert_eq!(rows(ctx, "SELECT depdelay, year + 1 FROM v").await, ["7,2025"]);
    rows(ctx, "DROP VIEW v").await;
    assert_eq!(ctx.cache_manager().entries(), []);
}

#[tokio::test]
async fn a_glob_serves_in_a_store_and_a_query_string_is_refused() {
    use datafusion::execution::object_store::ObjectStoreUrl;
    use datafusion::object_store::ObjectStoreExt;
    use datafusion::object_store::memory::InMemory;

    let (ctx, store) = (Folder::new().await.ctx, std::sync::Arc::new(InMemory::new()));
    store.put(&"t/1.csv".into(), "a\n1\n".into()).await.unwrap();
    store.put(&"t/22.csv".into(), "a\n22\n".into()).await.unwrap();
    ctx.register_object_store(ObjectStoreUrl::parse("memory://b").unwrap().as_ref(), store);
    assert_eq!(
        rows_of(ctx.read_files(Files::at("memory://b/t/?.csv")).await.unwrap()).await,
        ["1"]
    );

    let signed = format!("{}/t.csv?token=secret", super::web::serve("a\n1\n"));
    let message = ctx.read_files(Files::at(signed)).await.unwrap_err().to_string();
    assert!(message.contains("a query") && !message.contains("secret"), "{message}");
}
