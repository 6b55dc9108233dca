//! Changes to the catalog and to a table's partitions reach every cache that is built on them.

use std::fs;

use tempfile::TempDir;

use super::Both;
use crate::dataframe::fixtures::{TABLES, names, row_counts, run};
use crate::support::{error, rows};

const VIEWS: [&str; 2] =
    ["CREATE VIEW ids AS SELECT id FROM people", "CREATE VIEW total AS SELECT sum(id) FROM ids"];

async fn staff_with_views() -> Both {
    Both::new(&[], &[TABLES, VIEWS].concat()).await
}

#[tokio::test]
async fn replacing_a_view_removes_its_dependents_even_for_the_same_definition() {
    for query in ["SELECT id FROM people", "SELECT id FROM people WHERE id > 2"] {
        let both = staff_with_views().await;
        run(&both.ctx, &["CACHE TABLE people", "CACHE TABLE ids", "CACHE TABLE total"]).await;
        both.run(&[&format!("CREATE OR REPLACE VIEW ids AS {query}")]).await;
        assert_eq!(names(&both.ctx), ["people"], "{query}");
        both.assert_cached_rows("SELECT * FROM ids").await;
        both.assert_cached_rows("SELECT * FROM total").await;
    }
}

#[tokio::test]
async fn dropping_an_uncached_view_removes_its_dependents() {
    let both = staff_with_views().await;
    run(&both.ctx, &["CACHE TABLE teams", "CACHE TABLE total", "DROP VIEW ids"]).await;
    assert_eq!(names(&both.ctx), ["teams"]);
    assert!(error(&both.ctx, "SELECT * FROM ids").await.contains("not found"));
}

#[tokio::test]
async fn dropping_a_schema_removes_the_entries_of_its_tables() {
    let create = |id| format!("CREATE TABLE s.t AS SELECT {id} AS id");
    let both = Both::new(&[], &["CREATE SCHEMA s", &create(1)]).await;
    run(&both.ctx, &["CACHE TABLE s.t", "CACHE TABLE total AS SELECT sum(id) FROM s.t"]).await;
    both.run(&["DROP SCHEMA s CASCADE", "CREATE SCHEMA s", &create(2)]).await;
    assert_eq!(names(&both.ctx), [""; 0]);
    assert_eq!(
        rows(&both.ctx, "SELECT * FROM s.t").await,
        both.expected("SELECT * FROM s.t").await
    );
}

#[tokio::test]
async fn refreshing_an_uncached_table_or_view_empties_its_dependents() {
    for name in ["people", "ids"] {
        let both = staff_with_views().await;
        let refresh = format!("REFRESH TABLE {name}");
        run(&both.ctx, &["CACHE TABLE teams", "CACHE TABLE total", &refresh]).await;
        assert_eq!(row_counts(&both.ctx), [2, 0], "{name}");
        both.assert_cached_rows("SELECT * FROM total").await;
    }
}

#[tokio::test]
async fn a_write_succeeds_though_a_cache_can_no_longer_be_filled() {
    let both = staff_with_views().await;
    both.run(&["CREATE VIEW shares AS SELECT id, 100 / id AS share FROM teams"]).await;
    run(&both.ctx, &["CACHE TABLE shares"]).await;
    both.run(&["INSERT INTO teams VALUES (0, 'none')"]).await;
    let ids = "SELECT id FROM shares ORDER BY id";
    assert_eq!(rows(&both.ctx, ids).await, both.expected(ids).await);
}

#[tokio::test]
async fn partitions_that_are_added_renamed_and_dropped_reach_every_dependent() {
    let folder = TempDir::new().unwrap();
    let partition = |name: &str| folder.path().join(name);
    let add = |name, text| {
        fs::create_dir(partition(name)).unwrap();
        fs::write(partition(name).join("a.csv"), text).unwrap();
    };
    add("p=1", "x\n1\n2\n");
    let table = format!(
        "CREATE EXTERNAL TABLE t (x INT, p INT) STORED AS CSV PARTITIONED BY (p) LOCATION '{}/'",
        folder.path().display()
    );
    let both =
        Both::new(&[], &[&table, "CREATE VIEW v AS SELECT p, sum(x) FROM t GROUP BY p"]).await;
    run(&both.ctx, &["CACHE TABLE t", "CACHE TABLE v"]).await;

    let changes: [&dyn Fn(); 3] = [
        &|| add("p=2", "x\n3\n"),
        &|| fs::rename(partition("p=1"), partition("p=3")).unwrap(),
        &|| fs::remove_dir_all(partition("p=2")).unwrap(),
    ];
    for change in changes {
        change();
        both.assert_cached_rows("SELECT * FROM v").await;
        both.assert_cached_rows("SELECT * FROM t WHERE p > 1").await;
    }
}

#[tokio::test]
async fn a_refresh_reads_new_rows_with_the_old_schema() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("t.json");
    fs::write(&path, r#"{"x": 1}"#).unwrap();
    let table = format!("CREATE EXTERNAL TABLE t STORED AS JSON LOCATION '{}'", path.display());
    let both = Both::new(&[("charcloth.cache.revalidate", "never")], &[&table]).await;
    run(&both.ctx, &["CACHE TABLE t"]).await;
    fs::write(&path, r#"{"x": 2, "y": 3}"#).unwrap();
    run(&both.ctx, &["REFRESH TABLE t"]).await;
    both.assert_cached_rows("SELECT * FROM t").await;
}
