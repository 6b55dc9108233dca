//! Tables of many columns, for which planning takes shortcuts.

use charcloth::Context;
use datafusion::prelude::SessionContext;
use itertools::Itertools;

use crate::support::{context, error, oracle, rows, rows_of};

/// The table `t` of `id` and `c0` to `c39`, in a context and in the oracle.
async fn wide() -> (Context, SessionContext) {
    let columns = (0..40).map(|c| format!("(value * {}) % 17 AS c{c}", c + 2)).join(", ");
    let create = format!("CREATE TABLE t AS SELECT value AS id, {columns} FROM range(50)");
    let (ctx, plain) = (context().await, oracle());
    let dialect = "SET datafusion.sql_parser.dialect = duckdb";
    for sql in [dialect, &create, "CREATE VIEW v AS SELECT * FROM t WHERE c1 > 3"] {
        rows(&ctx, sql).await;
        plain.sql(sql).await.unwrap();
    }
    (ctx, plain)
}

const QUERIES: &[&str] = &[
    "SELECT * FROM t WHERE id = 7",
    "SELECT * FROM t ORDER BY c5 DESC, id LIMIT 4 OFFSET 1",
    "SELECT * FROM t AS a WHERE a.c2 < 9 ORDER BY c3 + a.c4, id",
    "SELECT * FROM v ORDER BY id LIMIT 3",
    "WITH w AS (SELECT * FROM t ORDER BY id DESC LIMIT 9) SELECT * FROM w ORDER BY id",
    "SELECT * FROM t ORDER BY 3, 1 LIMIT 5",
    "SELECT * FROM t ORDER BY ALL LIMIT 5",
    "SELECT * FROM t GROUP BY ALL ORDER BY id",
    "SELECT DISTINCT * FROM t ORDER BY id",
    "SELECT * EXCLUDE (c0) FROM t ORDER BY id",
    "SELECT * FROM t QUALIFY row_number() OVER (PARTITION BY c0 ORDER BY id) = 1 ORDER BY id",
    "SELECT * FROM (SELECT * FROM t ORDER BY id LIMIT 2)",
    "SELECT * FROM t JOIN v USING (id) WHERE t.id < 4 ORDER BY t.id",
    "SELECT * FROM t WHERE c0 IN (SELECT c1 FROM v) ORDER BY id",
    "SELECT * FROM t a WHERE EXISTS (SELECT * FROM t WHERE t.id = a.c7 + 40) ORDER BY id",
    "SELECT * FROM t WHERE id < 2 UNION SELECT * FROM v WHERE id < 5 ORDER BY id",
    "SELECT c1, count(*), sum(c30) FROM v WHERE c9 > 2 GROUP BY c1 ORDER BY c1",
    "SELECT count(*) FROM t",
    "SELECT count(*) FROM (SELECT DISTINCT * FROM t)",
    "SELECT a.c3, b.c4 FROM t a LEFT JOIN t b ON a.id = b.c5 ORDER BY a.id, b.id",
    "SELECT id, (SELECT max(c2) FROM t b WHERE b.c8 = t.c11) FROM t ORDER BY c20, id",
    "SELECT id, sum(c6) OVER (PARTITION BY c7 ORDER BY id) FROM t ORDER BY id",
];

#[tokio::test]
async fn statements_are_planned_as_datafusion_plans_them() {
    let (ctx, _) = wide().await;
    for sql in QUERIES {
        let theirs = ctx.state().create_logical_plan(sql).await.unwrap();
        assert_eq!(*ctx.sql(sql).await.unwrap().logical_plan(), theirs, "{sql}");
    }
    assert!(error(&ctx, "SELECT * FROM t ORDER BY nothing").await.contains("nothing"));
}

#[tokio::test]
async fn answers_are_the_same_whatever_is_cached() {
    let (ctx, plain) = wide().await;
    for step in ["CLEAR CACHE", "CACHE LAZY TABLE t", "CACHE TABLE v", "UNCACHE TABLE t"] {
        rows(&ctx, step).await;
        for sql in QUERIES {
            let expected = rows_of(plain.sql(sql).await.unwrap()).await;
            assert_eq!(rows(&ctx, sql).await, expected, "{sql} after {step}");
        }
    }
}

#[tokio::test]
async fn a_cached_query_of_all_columns_serves_the_same_query() {
    let (ctx, _) = wide().await;
    let sql = "SELECT * FROM t ORDER BY c5, id LIMIT 4";
    rows(&ctx, &format!("CACHE TABLE best AS {sql}")).await;
    for sql in [sql, "SELECT id FROM t WHERE id IN (SELECT c0 FROM best)"] {
        assert!(crate::scan::plan_text(&ctx, sql).await.contains("cache=best"), "{sql}");
    }
}
