//! Files that are added, rewritten or deleted behind a cache.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use charcloth::dataset::CacheError;
use charcloth::prelude::*;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::object_store::ObjectStoreExt;
use datafusion::object_store::memory::InMemory;
use tempfile::TempDir;

use crate::dataframe::fixtures::{entries, hits, lose_blocks, row_counts, run, sorted};
use crate::support::{context, context_with, error, rows, rows_of};

/// A context whose table `t` is a folder of CSV files, and whose table `one` is a single file.
struct Files {
    ctx: Context,
    dir: TempDir,
}

impl Files {
    async fn new(revalidate: &str) -> Self {
        let ctx = context_with(&[("charcloth.cache.revalidate", revalidate)]).await;
        let files = Self { ctx, dir: tempfile::tempdir().unwrap() };
        fs::create_dir(files.path("data")).unwrap();
        for (table, location, file) in [("t", "data/", "data/a.csv"), ("one", "one.csv", "one.csv")]
        {
            files.write(file, 1);
            let location = files.path(location);
            let options = CsvReadOptions::new();
            files.ctx.register_csv(table, location.to_str().unwrap(), options).await.unwrap();
        }
        files
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, x: u32) {
        fs::write(self.path(name), format!("x\n{x}\n")).unwrap();
    }

    async fn values(&self, table: &str) -> Vec<String> {
        sorted(&self.ctx, &format!("SELECT x FROM {table}")).await
    }
}

#[tokio::test]
async fn files_added_rewritten_and_deleted_reach_every_dependent() {
    let files = Files::new("always").await;
    run(&files.ctx, &["CACHE TABLE t", "CACHE TABLE total AS SELECT sum(x) AS x FROM t"]).await;
    let earlier = files.ctx.table("total").await.unwrap();

    files.write("data/b.csv", 2);
    assert_eq!(rows_of(earlier.clone()).await, ["3"]);
    files.write("data/a.csv", 10);
    assert_eq!(rows_of(earlier.clone()).await, ["12"]);
    fs::remove_file(files.path("data/b.csv")).unwrap();
    assert_eq!(rows_of(earlier).await, ["10"]);
    fs::remove_file(files.path("data/a.csv")).unwrap();
    assert!(files.values("t").await.is_empty());
}

#[tokio::test]
async fn files_that_the_table_does_not_read_cause_no_refill() {
    let files = Files::new("always").await;
    run(&files.ctx, &["CACHE TABLE t", "CACHE TABLE total AS SELECT sum(x) AS x FROM t"]).await;
    files.write("data/notes.txt", 2);
    assert_eq!(files.values("total").await, ["1"]);
    assert_eq!(hits(&files.ctx), [1, 1]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_replaced_by_one_of_the_same_size_and_time_is_noticed() {
    for (table, name) in [("one", "one.csv"), ("t", "data/a.csv")] {
        let files = Files::new("always").await;
        run(&files.ctx, &[&format!("CACHE TABLE {table}")]).await;
        let time = fs::metadata(files.path(name)).unwrap().modified().unwrap();
        files.write("new", 2);
        fs::File::open(files.path("new")).unwrap().set_modified(time).unwrap();
        fs::rename(files.path("new"), files.path(name)).unwrap();
        assert_eq!(files.values(table).await, ["2"]);
    }
}

#[tokio::test]
async fn a_vanished_file_or_folder_is_an_error_that_names_it() {
    let files = Files::new("always").await;
    run(&files.ctx, &["CACHE TABLE one", "CACHE LAZY TABLE t"]).await;
    fs::remove_file(files.path("one.csv")).unwrap();
    fs::remove_dir_all(files.path("data")).unwrap();
    for (table, name) in [("one", "one.csv"), ("t", "data/")] {
        let error = files.ctx.table(table).await.unwrap().collect().await.unwrap_err();
        let cause = CacheError::of(&error);
        assert!(
            matches!(cause, Some(CacheError::SourceVanished(path)) if path.ends_with(name)),
            "{error}"
        );
    }
    files.write("one.csv", 22);
    assert_eq!(files.values("one").await, ["22"]);
}

#[tokio::test]
async fn caching_a_missing_or_corrupt_file_names_it_and_leaves_nothing() {
    let files = Files::new("always").await;
    let parquet = files.path("t.parquet").display().to_string();
    let setup = [
        &format!("COPY t TO '{parquet}'")[..],
        &format!("CREATE EXTERNAL TABLE p STORED AS PARQUET LOCATION '{parquet}'"),
    ];
    run(&files.ctx, &setup).await;
    fs::write(&parquet, "this is not Parquet").unwrap();
    fs::remove_file(files.path("one.csv")).unwrap();

    for (table, name) in [("p", "t.parquet"), ("one", "one.csv")] {
        let message = error(&files.ctx, &format!("CACHE TABLE {table}")).await;
        assert!(message.contains(name), "{message}");
    }
    assert_eq!(entries(&files.ctx), []);
    assert_eq!(files.ctx.block_manager().memory_used(), 0);
}

#[tokio::test]
async fn an_uncached_query_sees_new_files_too() {
    let files = Files::new("always").await;
    assert_eq!(files.values("t").await, ["1"]);
    files.write("data/b.csv", 2);
    assert_eq!(files.values("t").await, ["1", "2"]);
}

#[tokio::test]
async fn relaxed_checks_serve_old_rows_until_refresh() {
    for revalidate in ["never", "1h"] {
        let files = Files::new(revalidate).await;
        run(&files.ctx, &["CACHE TABLE t"]).await;
        files.write("data/b.csv", 2);
        assert_eq!(files.values("t").await, ["1"]);
        run(&files.ctx, &["REFRESH TABLE t"]).await;
        assert_eq!(files.values("t").await, ["1", "2"]);
    }
}

#[tokio::test]
async fn a_check_is_made_once_the_interval_has_passed() {
    let files = Files::new("20ms").await;
    run(&files.ctx, &["CACHE TABLE t"]).await;
    files.write("data/b.csv", 2);
    tokio::time::sleep(std::time::Duration::from_millis(30)).await;
    assert_eq!(files.values("t").await, ["1", "2"]);
}

#[tokio::test]
async fn relaxed_checks_never_let_a_fill_or_a_recomputation_use_old_files() {
    let files = Files::new("never").await;
    run(&files.ctx, &["CACHE TABLE t"]).await;
    files.write("data/b.csv", 2);
    run(&files.ctx, &["CACHE TABLE total AS SELECT sum(x) AS x FROM t"]).await;
    assert_eq!(files.values("total").await, ["3"]);

    files.write("data/c.csv", 3);
    lose_blocks(&files.ctx).await;
    assert_eq!(files.values("t").await, ["1", "2", "3"]);
}

#[tokio::test]
async fn writes_to_a_path_reset_its_readers_even_when_files_are_never_checked() {
    let files = Files::new("never").await;
    let (folder, file) = (files.path("data/"), files.path("data/b.csv"));
    let twin = format!(
        "CREATE EXTERNAL TABLE twin (x BIGINT) STORED AS CSV LOCATION '{}'",
        folder.display()
    );
    run(&files.ctx, &[&twin, "CACHE TABLE t", "CACHE TABLE one"]).await;

    run(&files.ctx, &[&format!("COPY (SELECT 2 AS x) TO '{}'", file.display())]).await;
    assert_eq!(row_counts(&files.ctx), [0, 1]);
    assert_eq!(files.values("t").await, ["1", "2"]);
    run(&files.ctx, &["INSERT INTO twin VALUES (3)"]).await;
    assert_eq!(files.values("t").await, ["1", "2", "3"]);
}

#[tokio::test]
async fn refreshing_a_path_resets_the_sources_at_or_beneath_it() {
    let files = Files::new("never").await;
    fs::create_dir(files.path("dat")).unwrap();
    let path = |name| files.path(name).display().to_string();
    for (target, expected) in [
        (format!("'{}'", path("data")), [0, 1]),
        (format!("\"{}\"", path("one.csv")), [1, 0]),
        (format!("{};", path("")), [0, 0]),
        ("/".to_owned(), [0, 0]),
        (path("dat"), [1, 1]),
        (path("data/a.csv"), [1, 1]),
        ("one".to_owned(), [1, 0]),
    ] {
        run(&files.ctx, &["CACHE TABLE t", "CACHE TABLE one", &format!("REFRESH {target}")]).await;
        assert_eq!(row_counts(&files.ctx), expected, "{target}");
    }
}

#[tokio::test]
async fn objects_in_a_store_are_watched_like_files() {
    let (ctx, store) = (context().await, Arc::new(InMemory::new()));
    let url = ObjectStoreUrl::parse("memory://bucket").unwrap();
    ctx.register_object_store(url.as_ref(), Arc::clone(&store) as _);
    let put = async |text: &'static str| store.put(&"t/a.csv".into(), text.into()).await.unwrap();
    put("x\n1\n").await;
    for (table, location) in [("folder", "memory://bucket/t/"), ("file", "memory://bucket/t/a.csv")]
    {
        ctx.register_csv(table, location, CsvReadOptions::new()).await.unwrap();
        run(&ctx, &[&format!("CACHE TABLE {table}")]).await;
    }

    put("x\n2\n").await;
    assert_eq!(rows(&ctx, "SELECT * FROM folder, file").await, ["2,2"]);
    store.delete(&"t/a.csv".into()).await.unwrap();
    assert!(error(&ctx, "SELECT * FROM file").await.contains("memory://bucket/t/a.csv"));
}
