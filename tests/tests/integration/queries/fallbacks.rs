//! Fills that fail, or that find the caches beneath them otherwise than they were planned.

use super::Both;
use crate::dataframe::fixtures::{run, sorted};
use crate::support::rows;

const TABLE: &str = "CREATE TABLE t (id BIGINT, k BIGINT, b BOOLEAN) AS
    VALUES (1, 3, true), (2, 1, NULL), (3, 2, false), (4, 5, true)";

impl Both {
    /// Makes a view on both sides, and caches ours lazily.
    async fn lazy_view(&self, name: &str, query: &str) {
        self.run(&[&format!("CREATE VIEW {name} AS {query}")]).await;
        run(&self.ctx, &[&format!("CACHE LAZY TABLE {name}")]).await;
    }

    async fn assert_rows(&self, sql: &str) {
        let mut expected = self.expected(sql).await;
        expected.sort();
        assert_eq!(sorted(&self.ctx, sql).await, expected, "{sql}");
    }
}

#[tokio::test]
async fn a_cache_is_filled_from_a_view_whose_order_was_dropped() {
    let both = Both::new(&[], &[TABLE]).await;
    both.lazy_view("v", "SELECT id FROM (SELECT * FROM t ORDER BY k LIMIT 3) ORDER BY id").await;
    both.lazy_view("w", "SELECT id + 1 FROM v").await;
    both.assert_cached_rows("SELECT * FROM w").await;
}

#[tokio::test]
async fn a_failed_fill_leaves_a_column_that_the_optimizer_widens_usable() {
    let both = Both::new(&[], &[TABLE]).await;
    both.lazy_view("v", "SELECT coalesce(b, false) AS e, 1 / (k - 1) AS r FROM t").await;
    both.assert_rows("SELECT e, count(*) FROM v GROUP BY e").await;
}

#[tokio::test]
async fn the_join_of_an_unfilled_entry_is_optimized_once() {
    let both = Both::new(&[], &[TABLE]).await;
    run(&both.ctx, &["CACHE LAZY TABLE t"]).await;
    both.lazy_view("v", "SELECT a.id, b.k, 1 / (a.k - 1) AS r FROM t a JOIN t b ON a.id = b.k")
        .await;
    let query = "SELECT v.id FROM v JOIN t ON v.k = t.id WHERE t.k > 2";
    assert!(rows(&both.ctx, &format!("EXPLAIN {query}")).await.concat().contains("UnfilledCache"));
    both.assert_cached_rows(query).await;
}

#[tokio::test]
async fn a_move_to_another_level_refills_what_it_finds_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let both = Both::new(&[("spark.local.dir", folder.path().to_str().unwrap())], &[TABLE]).await;
    run(&both.ctx, &["CACHE TABLE t OPTIONS ('storageLevel' 'DISK_ONLY')"]).await;
    for entry in folder.path().read_dir().unwrap() {
        std::fs::remove_dir_all(entry.unwrap().path()).unwrap();
    }
    run(&both.ctx, &["CACHE TABLE t OPTIONS ('storageLevel' 'MEMORY_ONLY')"]).await;
    both.assert_cached_rows("SELECT * FROM t").await;
}
