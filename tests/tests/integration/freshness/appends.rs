//! A file that is added to a cached folder is the only one that is read.

use std::fs;

use charcloth::prelude::*;
use tempfile::TempDir;

use crate::dataframe::fixtures::{Tally, lose_blocks, row_counts, run, sorted};
use crate::support::context_with;

/// A folder of CSV files as the table `t`, under a cached view that counts the rows that it reads.
struct Folder {
    ctx: Context,
    dir: TempDir,
    tally: Tally,
}

impl Folder {
    async fn new(settings: &[(&str, &str)], view: &str) -> Self {
        let ctx = context_with(settings).await;
        let folder = Self { tally: Tally::register(&ctx), ctx, dir: tempfile::tempdir().unwrap() };
        folder.write("m.csv", "1\n2");
        folder.write("n.csv", "3");
        let table = format!(
            "CREATE EXTERNAL TABLE t (x BIGINT) STORED AS CSV LOCATION '{}/'",
            folder.dir.path().display()
        );
        run(&folder.ctx, &[&table, &format!("CACHE TABLE v AS {view}")]).await;
        folder
    }

    fn write(&self, name: &str, lines: &str) {
        fs::write(self.dir.path().join(name), format!("x\n{lines}\n")).unwrap();
    }

    /// The view's rows, and how many rows were read from files to give them.
    async fn read(&self) -> (String, usize) {
        let before = self.tally.rows();
        let rows = sorted(&self.ctx, "SELECT x FROM v").await.join(" ");
        (rows, self.tally.rows() - before)
    }
}

const ALL: &str = "SELECT tally(x) AS x FROM t";

#[tokio::test]
async fn only_added_files_are_read_wherever_their_names_sort() {
    let folder = Folder::new(&[], ALL).await;
    folder.write("a.csv", "4");
    assert_eq!(folder.read().await, ("1 2 3 4".into(), 1));
    folder.write("z.csv", "5");
    folder.write("b.csv", "6\n7");
    assert_eq!(folder.read().await, ("1 2 3 4 5 6 7".into(), 3));
    assert_eq!((folder.read().await.1, row_counts(&folder.ctx)), (0, vec![7]));
}

#[tokio::test]
async fn an_insert_reads_only_its_own_file_even_when_files_are_never_checked() {
    let folder = Folder::new(&[("charcloth.cache.revalidate", "never")], ALL).await;
    run(&folder.ctx, &["INSERT INTO t VALUES (4), (5)"]).await;
    assert_eq!(folder.read().await, ("1 2 3 4 5".into(), 2));
}

#[tokio::test]
async fn a_file_that_changes_as_another_is_added_refills_everything() {
    let folder = Folder::new(&[], ALL).await;
    folder.write("a.csv", "4");
    folder.write("n.csv", "33");
    assert_eq!(folder.read().await, ("1 2 33 4".into(), 4));
    folder.write("b.csv", "5");
    fs::remove_file(folder.dir.path().join("m.csv")).unwrap();
    assert_eq!(folder.read().await, ("33 4 5".into(), 3));
}

#[tokio::test]
async fn blocks_that_are_lost_before_or_after_an_append_come_back_once() {
    let folder = Folder::new(&[], ALL).await;
    folder.write("a.csv", "4");
    folder.read().await;
    lose_blocks(&folder.ctx).await;
    assert_eq!(folder.read().await, ("1 2 3 4".into(), 4));
    lose_blocks(&folder.ctx).await;
    folder.write("b.csv", "5");
    assert_eq!(folder.read().await, ("1 2 3 4 5".into(), 5));
}

#[tokio::test]
async fn an_append_that_fails_leaves_none_of_its_rows() {
    let folder = Folder::new(&[], ALL).await;
    folder.write("a.csv", "4");
    folder.write("z.csv", "not a number");
    assert!(folder.ctx.table("v").await.unwrap().collect().await.is_err());
    fs::remove_file(folder.dir.path().join("a.csv")).unwrap();
    folder.write("z.csv", "5");
    assert_eq!(folder.read().await.0, "1 2 3 5");
}

#[tokio::test]
async fn a_query_that_was_planned_before_an_append_keeps_its_rows() {
    let folder = Folder::new(&[], ALL).await;
    let plan = folder.ctx.table("v").await.unwrap().create_physical_plan().await.unwrap();
    folder.write("a.csv", "4");
    assert_eq!(folder.read().await.0, "1 2 3 4");
    let batches = datafusion::physical_plan::collect(plan, folder.ctx.task_ctx()).await.unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 3);
}

#[tokio::test]
async fn a_plan_that_is_not_row_by_row_is_computed_anew() {
    for (view, expected) in [
        ("SELECT sum(x) AS x FROM t", "6"),
        ("SELECT x FROM t ORDER BY x LIMIT 2", "0 1"),
        ("SELECT x FROM t WHERE x = (SELECT min(x) FROM t)", "0"),
    ] {
        let folder = Folder::new(&[], view).await;
        folder.write("a.csv", "0");
        assert_eq!(folder.read().await.0, expected, "{view}");
    }
}
