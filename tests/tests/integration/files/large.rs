//! Files that are read in parts.

use super::Folder;
use crate::support::{error, rows};

const ROWS: usize = 9000;
const TOTALS: &str = "SELECT count(*), count(DISTINCT n), sum(n), sum(length(s)) FROM t";

async fn folder(partitions: &str) -> Folder {
    Folder::with(&[
        ("datafusion.execution.target_partitions", partitions),
        ("datafusion.optimizer.repartition_file_min_size", "1"),
    ])
    .await
}

/// Long enough for several parts, each row with the text `s`.
fn table(s: &str, line_end: &str) -> String {
    let rows = (0..ROWS).map(|n| format!("{n},\"{s}\"{line_end}"));
    format!("n,s{line_end}{}", rows.collect::<String>())
}

fn totals(s: &str) -> [String; 1] {
    [format!("{ROWS},{ROWS},{},{}", ROWS * (ROWS - 1) / 2, ROWS * s.len())]
}

async fn create(folder: &Folder, columns: &str, path: &str) {
    let table =
        format!("CREATE OR REPLACE EXTERNAL TABLE t {columns} STORED AS CSV LOCATION '{path}'");
    rows(&folder.ctx, &table).await;
}

async fn is_split(folder: &Folder) -> bool {
    let plan = rows(&folder.ctx, "EXPLAIN SELECT sum(n) FROM t").await.pop().unwrap();
    plan.contains(".csv:0..")
}

#[tokio::test]
async fn every_row_is_read_once_wherever_the_parts_are_cut() {
    for partitions in ["2", "7", "23"] {
        let folder = folder(partitions).await;
        for (start, line_end) in [("", "\n"), ("\u{feff}Title\r\n\r\n", "\r\n"), ("", "\r")] {
            let path = folder.write("t.csv", format!("{start}{}", table("a, b and c", line_end)));
            for columns in ["", "(n BIGINT, s VARCHAR)"] {
                create(&folder, columns, &path).await;
                assert!(is_split(&folder).await);
                assert_eq!(rows(&folder.ctx, TOTALS).await, totals("a, b and c"));
            }
        }
    }
}

#[tokio::test]
async fn quoted_line_breaks_that_look_like_rows_are_never_cut() {
    let (folder, s) = (folder("5").await, "x\n1,y\n2,y\n3,z");
    let path = folder.write("t.csv", table(s, "\n"));
    for columns in ["", "(n BIGINT, s VARCHAR)"] {
        create(&folder, columns, &path).await;
        assert!(!is_split(&folder).await);
        assert_eq!(rows(&folder.ctx, TOTALS).await, totals(s));
    }
}

#[tokio::test]
async fn a_file_that_has_changed_is_looked_at_again_before_it_is_cut() {
    let folder = folder("5").await;
    create(&folder, "", &folder.write("t.csv", table("one line", "\n"))).await;
    rows(&folder.ctx, "CACHE TABLE t").await;
    folder.write("t.csv", table("x\n1,y\n2,z", "\n"));
    assert_eq!(rows(&folder.ctx, TOTALS).await, totals("x\n1,y\n2,z"));
}

#[tokio::test]
async fn utf16_is_never_cut() {
    let (folder, text) = (folder("5").await, format!("\u{feff}{}", table("one line", "\n")));
    let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    create(&folder, "", &folder.write("t.csv", bytes)).await;
    assert_eq!(rows(&folder.ctx, TOTALS).await, totals("one line"));
}

#[tokio::test]
async fn the_last_row_counts_towards_the_types_and_its_error_names_its_line() {
    let folder = folder("5").await;
    let text = table("one line", "\n");
    create(&folder, "", &folder.write("t.csv", format!("{text}0.5,x\n"))).await;
    assert_eq!(rows(&folder.ctx, "SELECT n FROM t WHERE s = 'x'").await, ["0.5"]);

    let path = folder.write("u.csv", format!("{text}1,x,y\n"));
    let table = format!("CREATE EXTERNAL TABLE u STORED AS CSV LOCATION '{path}'");
    let message = error(&folder.ctx, &table).await;
    assert!(message.contains(&format!("u.csv, line {}: expected 2", ROWS + 2)), "{message}");
}
