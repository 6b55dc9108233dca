//! What DataFusion would silently ignore is refused, or done.

use charcloth::Context;

use crate::support::{context, error, rows};

async fn table() -> Context {
    let ctx = context().await;
    rows(&ctx, "CREATE TABLE t (a INT, b INT) AS VALUES (1, 2), (3, 4)").await;
    ctx
}

#[tokio::test]
async fn each_ignored_clause_is_refused_by_name() {
    let ctx = table().await;
    for (sql, name) in [
        ("SELECT * FROM t FOR UPDATE", "FOR UPDATE"),
        ("SELECT * FROM t FOR JSON AUTO", "FOR JSON"),
        ("SELECT * FROM t FORMAT JSON", "FORMAT"),
        ("SELECT * FROM t SETTINGS x = 1", "SETTINGS"),
        ("SELECT * FROM range(2, SETTINGS x = 1)", "SETTINGS"),
        ("SELECT * FROM t PREWHERE a = 1", "PREWHERE"),
        ("SELECT a FROM t START WITH a = 1 CONNECT BY PRIOR a = b", "CONNECT BY"),
        ("SELECT a FROM t GROUP BY a WITH TOTALS", "WITH TOTALS"),
        ("SELECT a, b FROM t GROUP BY a, b GROUPING SETS ((a), (b))", "GROUPING SETS"),
        ("SELECT * FROM t PARTITION (p)", "PARTITION"),
        ("SELECT * FROM t TABLESAMPLE (BUCKET 1 OUT OF 2)", "TABLESAMPLE"),
        ("EXPLAIN SELECT * FROM (SELECT * FROM t) SAMPLE 0.1", "TABLESAMPLE"),
        ("CACHE TABLE v AS SELECT * FROM range(2) WITH ORDINALITY", "WITH ORDINALITY"),
        ("CREATE VIEW v AS SELECT * ILIKE 'a' FROM t", "ILIKE"),
        ("SELECT a INTO u FROM t UNION SELECT 1", "INTO"),
        ("SELECT abs(a) FILTER (WHERE a > 1) FROM t", "FILTER"),
        ("SELECT abs(a) OVER () FROM t", "OVER"),
        ("SELECT abs(a) IGNORE NULLS FROM t", "NULLS"),
        ("SELECT abs(a) WITHIN GROUP (ORDER BY b) FROM t", "WITHIN GROUP"),
        ("SELECT concat(a ORDER BY b) FROM t", "ORDER BY"),
        ("SELECT lag(DISTINCT a) OVER () FROM t", "DISTINCT"),
        ("SELECT sum(1)(a) FROM t", "second list"),
        ("SELECT sum(b) OVER (w ORDER BY b) FROM t WINDOW w AS (PARTITION BY a)", "named window"),
        ("SELECT sum(b) OVER v FROM t WINDOW w AS (PARTITION BY a), v AS (w)", "named window"),
        ("CREATE TABLE u (a INT, b INT GENERATED ALWAYS AS (a + 1))", "GENERATED"),
        ("CREATE TABLE u (a INT AUTO_INCREMENT)", "AUTO_INCREMENT"),
        ("CREATE TABLE u (a TEXT COLLATE nocase)", "COLLATE"),
        ("COPY t TO 'memory://nowhere/t.csv' STORED AS ORC", "STORED AS"),
        ("DELETE FROM t LIMIT 1", "LIMIT"),
        ("DELETE FROM t WHERE a IN (SELECT 1)", "subquery"),
        ("UPDATE t SET a = 9 WHERE EXISTS (SELECT 1 WHERE a = 1)", "subquery"),
    ] {
        let message = error(&ctx, sql).await;
        assert!(
            message.contains(name) && message.contains("is not supported; "),
            "{sql}: {message}"
        );
    }
    assert_eq!(rows(&ctx, "SELECT * FROM t").await, ["1,2", "3,4"]);
}

#[tokio::test]
async fn a_condition_that_is_never_true_changes_no_row() {
    let ctx = table().await;
    for sql in ["DELETE FROM t", "UPDATE t SET a = 9"] {
        for never in ["false", "a = NULL", "a = 1 AND a = 3"] {
            assert_eq!(rows(&ctx, &format!("{sql} WHERE {never}")).await, ["0"]);
        }
    }
    assert_eq!(rows(&ctx, "SELECT * FROM t").await, ["1,2", "3,4"]);
}
