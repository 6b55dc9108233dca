//! Unquoted names find columns in any letter case.

use charcloth::Context;

use crate::support::{context, error, rows};

async fn flights() -> Context {
    let ctx = context().await;
    for table in [
        r#"f ("ID" INT, "Carrier" TEXT, "DepDelay" INT) AS VALUES (1, 'aa', 5), (2, 'ua', 9), (3, 'aa', 1)"#,
        r#"c ("Id" INT, "Carrier" TEXT, "Größe" INT) AS VALUES (1, 'aa', 70)"#,
        r#"plain (id INT) AS VALUES (1), (7)"#,
        r#"twins ("Ab" INT, "aB" INT, "X" INT, x INT) AS VALUES (1, 2, 3, 4)"#,
    ] {
        rows(&ctx, &format!("CREATE TABLE {table}")).await;
    }
    ctx
}

#[tokio::test]
async fn a_column_is_found_in_every_clause() {
    let ctx = flights().await;
    for (sql, expected) in [
        ("SELECT DEPDELAY FROM f WHERE carrier = 'aa' ORDER BY F.depdelay", "1 5"),
        ("SELECT carrier FROM public.f GROUP BY Carrier HAVING sum(public.f.depdelay) > 6", "ua"),
        ("SELECT f.id, GRÖßE FROM f JOIN c ON f.id = c.id", "1,70"),
        ("SELECT x.id FROM f x JOIN c USING (carrier) ORDER BY depdelay", "3 1"),
        ("WITH w AS (SELECT depdelay FROM f) SELECT max(DepDelay) FROM (SELECT w.* FROM w)", "9"),
        ("SELECT id FROM c UNION SELECT depdelay FROM f ORDER BY id", "1 5 9"),
        ("SELECT id FROM f WHERE EXISTS (SELECT 1 FROM plain WHERE id > depdelay + 3)", "3"),
        ("SELECT rank() OVER (PARTITION BY carrier ORDER BY depdelay) FROM f ORDER BY id", "2 1 1"),
        ("SELECT DISTINCT ON (carrier) id FROM f ORDER BY carrier, depdelay", "3 2"),
        ("SELECT * EXCLUDE (id, carrier) REPLACE (größe + 1 AS größe) FROM c", "71"),
        ("SELECT total FROM (SELECT 1 AS \"Total\") ORDER BY total", "1"),
        (
            "WITH RECURSIVE r AS (SELECT id FROM c UNION ALL SELECT id + 1 FROM r WHERE id < 2)
             SELECT id FROM r",
            "1 2",
        ),
    ] {
        assert_eq!(rows(&ctx, sql).await.join(" "), expected, "{sql}");
    }
}

#[tokio::test]
async fn aliases_and_inner_tables_come_first_where_sql_puts_them_first() {
    let ctx = flights().await;
    for (sql, expected) in [
        ("SELECT -DepDelay AS DepDelay FROM f WHERE DepDelay > 1 ORDER BY DepDelay", "-9 -5"),
        ("SELECT upper(Carrier) AS Carrier FROM f GROUP BY upper(Carrier) ORDER BY 1", "AA UA"),
        (
            "SELECT sum(DepDelay) AS DepDelay FROM f GROUP BY carrier
             HAVING depdelay > 0 AND min(DepDelay) < 2",
            "6",
        ),
        ("SELECT depdelay FROM (SELECT id AS DepDelay FROM c)", "1"),
        ("SELECT id FROM plain WHERE id IN (SELECT id FROM f)", "1"),
    ] {
        assert_eq!(rows(&ctx, sql).await.join(" "), expected, "{sql}");
    }
}

#[tokio::test]
async fn a_column_is_found_by_every_statement() {
    let ctx = flights().await;
    for sql in [
        "INSERT INTO f (depdelay, id) SELECT größe, id + 3 FROM c",
        "UPDATE f SET depdelay = depdelay + 1 WHERE id = 4",
        "DELETE FROM f WHERE depdelay < 9",
        "CREATE VIEW v AS SELECT depdelay FROM f",
        "CACHE TABLE w AS SELECT depdelay FROM v",
        "EXPLAIN SELECT depdelay FROM w",
    ] {
        rows(&ctx, sql).await;
    }
    assert_eq!(rows(&ctx, "SELECT \"DepDelay\" FROM w ORDER BY 1").await, ["9", "71"]);
}

#[tokio::test]
async fn several_matches_are_an_error_unless_one_is_exact() {
    let ctx = flights().await;
    assert_eq!(rows(&ctx, "SELECT X, \"X\", \"aB\" FROM twins").await, ["4,3,2"]);
    let message = error(&ctx, "SELECT Ab FROM twins").await;
    assert!(message.contains(r#"Ab could mean any of the columns ["Ab", "aB"]"#), "{message}");
    assert!(error(&ctx, "SELECT id FROM f, c").await.contains(r#"["ID", "Id"]"#));
    assert!(error(&ctx, "SELECT \"depdelay\" FROM f").await.contains("No field named"));
}
