//! Statements that are very large or deep, and text that is no statement at all.

use charcloth::Context;
use charcloth::dataset::{CacheError, MAX_STATEMENT_BYTES};
use charcloth_tests::{for_seeds, pick};
use itertools::Itertools;
use proptest::prelude::*;

use crate::support::{context, rows};

async fn cached() -> Context {
    let ctx = context().await;
    rows(&ctx, "CREATE TABLE t (a BIGINT, b BIGINT) AS VALUES (1, 2)").await;
    rows(&ctx, "CACHE TABLE t").await;
    ctx
}

fn chain(count: usize, link: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).join(link)
}

fn nest(levels: usize, open: &str, inside: &str, close: &str) -> String {
    format!("{}{inside}{}", open.repeat(levels), close.repeat(levels))
}

fn ors(count: usize) -> String {
    format!("SELECT a FROM t WHERE {}", chain(count, " OR ", |n| format!("a + b = {n}")))
}

fn sum(count: usize) -> String {
    format!("SELECT {} FROM t", chain(count, " + ", |_| "a".into()))
}

fn unions(count: usize) -> String {
    let parts = chain(count, " UNION ALL ", |n| format!("SELECT a, {n} AS n FROM t"));
    format!("SELECT count(*) FROM ({parts})")
}

fn joins(count: usize) -> String {
    let rest = chain(count, " ", |n| format!("JOIN t t{} ON t{n}.a = t{}.a", n + 1, n + 1));
    format!("SELECT t0.a FROM t t0 {rest}")
}

/// `step` reads the step before it as `$`.
fn steps(count: usize, step: &str) -> String {
    let named = |n| format!("c{} AS ({})", n + 1, step.replace('$', &format!("c{n}")));
    format!("WITH c0 AS (SELECT a FROM t), {} SELECT * FROM c{count}", chain(count, ", ", named))
}

const DOUBLING: &str = "SELECT x.a FROM $ x JOIN $ y ON x.a = y.a";

async fn assert_too_large(ctx: &Context, sql: &str, what: &str) {
    let error = ctx.sql(sql).await.map(drop).expect_err(what);
    let is_right = matches!(CacheError::of(&error), Some(CacheError::TooLarge { of, .. }) if of.starts_with(what));
    assert!(is_right, "{}: {error:.200}", &sql[..60]);
}

#[tokio::test]
async fn a_statement_past_a_limit_is_refused_by_that_limit() {
    const MANY: usize = 20_000;
    let ctx = cached().await;
    let select = |expression: String| format!("SELECT {expression} FROM t");
    let cast = |name: String| format!("SELECT CAST(NULL AS {name})");
    for (what, sql) in [
        ("bytes", select(format!("'{}'", "a".repeat(MAX_STATEMENT_BYTES)))),
        ("chained", ors(MANY)),
        ("chained", sum(MANY)),
        ("chained", unions(MANY)),
        ("chained", joins(MANY)),
        ("chained", format!("CACHE TABLE u AS {}", sum(MANY))),
        ("chained", format!("{} +", sum(MANY).trim_end_matches(" FROM t"))),
        ("chained", select(chain(MANY, " + ", |_| "CASE WHEN a > 1 THEN f(1, 2) END".into()))),
        ("chained", select(nest(10, "(", "a", &format!("{})", " + a".repeat(200))))),
        ("chained", select(format!("a{}", "::int".repeat(MANY)))),
        ("levels of nesting", cast(format!("INT{}", "[]".repeat(60)))),
        ("chained", format!("FROM t{}", " |> WHERE a > 0".repeat(MANY))),
        ("levels of nesting", select(nest(MANY, "(", "a", ")"))),
        ("levels of nesting", select(nest(MANY, "CASE WHEN a > 0 THEN ", "a", " END"))),
        ("levels of nesting", nest(MANY, "SELECT * FROM (", "SELECT 1", ")")),
        ("levels of nesting", cast(nest(MANY, "STRUCT<a INT, b ARRAY<", "INT", ">>"))),
        ("levels of nesting", nest(MANY, "EXPLAIN ", "SELECT 1", "")),
        ("levels of subqueries", select(nest(40, "CAST(", "a +", " AS INT)"))),
        ("levels of subqueries", select(nest(40, "coalesce(", "a", ", b)"))),
        ("levels of subqueries", nest(22, "SELECT (", "SELECT max(a) FROM t", ")")),
        ("items", select(chain(MANY, ", ", |n| format!("a + {n}")))),
        ("tables", steps(40, DOUBLING)),
        ("tables", steps(MANY, "SELECT a FROM $")),
        ("tables", format!("EXPLAIN SELECT 1 FROM {}", chain(MANY, ", ", |n| format!("t t{n}")))),
        ("steps", steps(200, "SELECT a + 1 AS a FROM $ WHERE a > 0")),
        ("steps", joins(250)),
    ] {
        assert_too_large(&ctx, &sql, what).await;
    }
}

#[tokio::test]
async fn views_count_as_what_is_behind_them() {
    let ctx = cached().await;
    rows(&ctx, &format!("CREATE VIEW v AS {}", unions(40))).await;
    assert_too_large(&ctx, &chain(30, " UNION ALL ", |_| "SELECT * FROM v".into()), "tables").await;
}

#[test]
fn statements_near_the_limits_run_on_the_stack_that_the_manual_asks_for() {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.thread_stack_size(8 << 20).build().unwrap();
    runtime.block_on(runtime.spawn(run_statements_near_the_limits())).unwrap();
}

async fn run_statements_near_the_limits() {
    let ctx = cached().await;
    let list = |count| chain(count, ", ", |n| format!("-{n} + 1"));
    let cases = chain(1200, " ", |n| format!("WHEN a = {n} THEN {n}"));
    for (sql, answer) in [
        (ors(990), "1"),
        (sum(990), "990"),
        (format!("SELECT a{} FROM t", "::bigint".repeat(990)), "1"),
        (unions(300), "300"),
        (joins(60), "1"),
        (steps(60, "SELECT a + 1 AS a FROM $ WHERE a > 0"), "61"),
        (steps(5, DOUBLING), "1"),
        (nest(20, "SELECT * FROM (", "SELECT a FROM t", ")"), "1"),
        (format!("SELECT {} FROM t", nest(16, "CAST(", "a", " AS INT)")), "1"),
        (format!("SELECT a FROM t WHERE a IN ({})", list(6000)), "1"),
        (format!("SELECT CASE {cases} END FROM t"), "1"),
    ] {
        assert_eq!(rows(&ctx, &sql).await, [answer], "{sql:.60}");
    }
}

const STATEMENTS: [&str; 10] = [
    "CACHE LAZY TABLE public . t OPTIONS ( 'storageLevel' = 'DISK_ONLY' , a . b 1 )",
    "CACHE TABLE v OPTIONS ( storageLevel memory_only ) AS SELECT a + 1 AS c FROM t",
    "CACHE TABLE w TABLE t",
    "UNCACHE TABLE IF EXISTS t ;",
    "CLEAR CACHE",
    "SHOW CACHE",
    "REFRESH TABLE t",
    "REFRESH some / folder",
    "REFRESH 'some/folder'",
    "SET charcloth.cache.revalidate = '5s'",
];

const SCRAPS: [&str; 24] = [
    "'",
    "\"",
    "`",
    "''",
    "\"\"",
    ";",
    "(",
    ")",
    "[",
    ">>",
    ".",
    "--",
    "/*",
    "/*!1",
    "*/",
    "$$",
    "$1",
    "\\",
    "\0",
    "é",
    "\u{1f600}",
    "99999999999999999999",
    "CASE",
    "END",
];

#[test]
fn a_garbled_cache_statement_runs_or_is_an_error_and_changes_no_answer() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let ctx = runtime.block_on(cached());
    let words = Vec::from_iter(STATEMENTS.iter().flat_map(|sql| sql.split(' ')).chain(SCRAPS));
    for sql in STATEMENTS.iter().filter(|sql| !sql.contains("folder")) {
        runtime.block_on(rows(&ctx, sql));
    }
    for_seeds(3000, |rng| {
        let mut parts = Vec::from_iter(pick(rng, &STATEMENTS).split(' '));
        for _ in 0..rng.random_range(0..4) {
            let start = rng.random_range(0..=parts.len());
            let end = parts.len().min(start + rng.random_range(0..3));
            parts.splice(start..end, rng.random_bool(0.7).then(|| pick(rng, &words)));
        }
        let mut space = || pick(rng, &[" ", " ", " ", " ", " ", " ", "", "\r\n", "\t", "/**/"]);
        let sql = String::from_iter(parts.into_iter().flat_map(|part| [part, space()]));
        if let Err(error) = runtime.block_on(ctx.sql(&sql)) {
            assert!(!error.to_string().contains("Internal error"), "{sql:?}: {error}");
        }
    });
    assert_eq!(runtime.block_on(rows(&ctx, "SELECT * FROM t")), ["1,2"]);
}
