//! Spark's cache statements, temporary views, and the catalog calls.

use charcloth::prelude::*;

use crate::dataframe::fixtures::{Tally, entries, hits, names, row_counts, run, sorted, staff};
use crate::support::{error, rows};

async fn assert_refused(ctx: &Context, sql: &str, mentions: &[&str]) {
    let message = error(ctx, sql).await;
    for word in mentions {
        assert!(message.contains(word), "{sql}: '{word}' is not in: {message}");
    }
}

#[tokio::test]
async fn cache_table_fills_at_once_and_lazy_at_first_use() {
    let ctx = staff().await;
    assert!(rows(&ctx, "CACHE TABLE people;").await.is_empty());
    run(&ctx, &["/* later */ cache Lazy table PUBLIC.Teams"]).await;
    assert_eq!(names(&ctx), ["people", "public.teams"]);
    assert_eq!(row_counts(&ctx), [4, 0]);
    rows(&ctx, "SELECT * FROM teams").await;
    assert_eq!(row_counts(&ctx), [4, 2]);
}

#[tokio::test]
async fn show_cache_describes_each_entry() {
    let ctx = staff().await;
    let show = ctx.sql("SHOW CACHE").await.unwrap();
    let columns: Vec<_> = show.schema().fields().iter().map(|f| f.name().as_str()).collect();
    assert_eq!(
        columns.join(","),
        "name,storage_level,cached_partitions,partitions,row_count,memory_bytes,disk_bytes,hits"
    );

    run(&ctx, &["CACHE TABLE people", "CACHE LAZY TABLE teams", "SELECT * FROM people"]).await;
    let people = &entries(&ctx)[0];
    let (partitions, bytes) = (people.partitions, people.memory_bytes);
    assert!(partitions > 0 && bytes > 0);
    let expected = [
        &format!("people,MEMORY_AND_DISK,{partitions},{partitions},4,{bytes},0,1"),
        "teams,MEMORY_AND_DISK,0,0,0,0,0,0",
    ];
    assert_eq!(rows(&ctx, "show cache;").await, expected);
}

#[tokio::test]
async fn the_level_option_is_written_in_any_of_sparks_ways() {
    let ctx = staff().await;
    for (options, level) in [
        ("'storageLevel' 'DISK_ONLY'", StorageLevel::DISK_ONLY),
        ("STORAGELEVEL = memory_only", StorageLevel::MEMORY_ONLY),
        ("a.b 1, \"storageLevel\" \"memory_only_ser\"", StorageLevel::MEMORY_ONLY_SER),
        ("'ignored' = 'yes'", StorageLevel::MEMORY_ONLY_SER),
    ] {
        run(&ctx, &[&format!("CACHE TABLE people OPTIONS ({options})")]).await;
        let [entry] = entries(&ctx).try_into().unwrap();
        assert_eq!((entry.storage_level, entry.row_count), (level, 4), "{options}");
        assert_eq!(entry.memory_bytes > 0, level.use_memory(), "{options}");
    }
}

#[tokio::test]
async fn the_level_none_makes_the_view_and_caches_nothing() {
    let ctx = staff().await;
    run(&ctx, &["CACHE TABLE one OPTIONS ('storageLevel' 'NONE') AS SELECT 1"]).await;
    assert_eq!(rows(&ctx, "SELECT * FROM one").await, ["1"]);
    assert_eq!(entries(&ctx), []);
}

#[tokio::test]
async fn a_cached_query_is_a_view_and_also_hits_when_written_out() {
    let ctx = staff().await;
    let query = "SELECT name FROM people WHERE team = 10.0 AND name LIKE '%n' AND id IN (1, 3)";
    run(&ctx, &[&format!("CACHE TABLE reds {query}")]).await;
    assert_eq!(rows(&ctx, "SELECT * FROM reds").await, ["ann"]);
    assert_eq!(rows(&ctx, query).await, ["ann"]);
    assert_eq!(hits(&ctx), [2]);
}

#[tokio::test]
async fn the_query_may_be_a_table_or_from_statement() {
    let ctx = staff().await;
    run(&ctx, &["CACHE TABLE a AS TABLE teams", "CACHE TABLE b AS FROM people SELECT id"]).await;
    assert_eq!(row_counts(&ctx), [2, 4]);
}

#[tokio::test]
async fn caching_a_query_again_replaces_the_view_that_it_made() {
    let ctx = staff().await;
    run(&ctx, &["CACHE TABLE v AS SELECT id FROM teams", "CACHE TABLE v AS SELECT id FROM teams"])
        .await;
    assert_eq!(names(&ctx), ["v"]);

    run(&ctx, &["CACHE TABLE v AS SELECT id + 1 AS id FROM v"]).await;
    assert_eq!(sorted(&ctx, "SELECT * FROM v").await, ["11", "21"]);
    assert_eq!((names(&ctx), hits(&ctx)), (vec!["v".to_owned()], vec![1]));

    run(&ctx, &["UNCACHE TABLE v", "SELECT * FROM v", "CACHE TABLE v AS SELECT 7"]).await;
    assert_eq!(rows(&ctx, "SELECT * FROM v").await, ["7"]);
}

#[tokio::test]
async fn a_failed_cache_table_leaves_no_entry_or_view() {
    let ctx = staff().await;
    run(&ctx, &["CREATE VIEW old AS SELECT 1 / team FROM people"]).await;
    assert_refused(&ctx, "CACHE TABLE old", &["'old'", "zero"]).await;
    assert_refused(&ctx, "CACHE TABLE new AS SELECT 2 / team FROM people", &["'new'", "zero"])
        .await;
    assert_refused(&ctx, "CACHE TABLE new AS SELECT * FROM nowhere", &["nowhere"]).await;
    assert_refused(&ctx, "CACHE TABLE new AS SELECT * FROM people, teams", &["duplicate"]).await;
    assert_eq!(entries(&ctx), []);
    assert!(ctx.table_exist("old").unwrap() && !ctx.table_exist("new").unwrap());
}

#[tokio::test]
async fn a_failed_cache_table_keeps_what_was_there() {
    let ctx = staff().await;
    run(
        &ctx,
        &["CACHE TABLE v AS SELECT 7", "CACHE LAZY TABLE bad AS SELECT 1 / team FROM people"],
    )
    .await;
    let before = entries(&ctx);
    error(&ctx, "CACHE TABLE v AS SELECT 2 / team FROM people").await;
    error(&ctx, "CACHE TABLE bad OPTIONS ('storageLevel' 'DISK_ONLY')").await;
    assert_eq!(entries(&ctx), before);
    assert_eq!(rows(&ctx, "SELECT * FROM v").await, ["7"]);
}

#[tokio::test]
async fn bad_statements_are_refused_with_what_is_wrong_and_what_is_accepted() {
    let ctx = staff().await;
    run(&ctx, &["CREATE TEMP VIEW mine AS SELECT 1"]).await;
    let cases: &[(&str, &[&str])] = &[
        ("CACHE TABLE nobody", &["'nobody'", "mine, people, teams"]),
        ("CACHE TABLE nowhere.people", &["'nowhere.people'"]),
        ("UNCACHE TABLE nobody", &["'nobody'"]),
        ("REFRESH TABLE nobody", &["'nobody'"]),
        ("REFRESH nobody", &["'nobody'", "a path that exists"]),
        ("CACHE TABLE people OPTIONS ('storageLevel' 'TAPE')", &["TAPE", "DISK_ONLY"]),
        ("CACHE TABLE people OPTIONS ('storageLevel')", &["a value", "storageLevel"]),
        ("CACHE EAGER TABLE people", &["EAGER", "LAZY"]),
        ("CACHE TABLE", &["name of a table"]),
        ("CACHE TABLE people teams", &["teams"]),
        ("CACHE TABLE people; SELECT 1", &["single SQL statement"]),
        ("CACHE TABLE public.v AS SELECT 1", &["'public.v'", "without a catalog"]),
        ("CACHE TABLE mine AS SELECT 2", &["'mine'", "already exists"]),
        ("CACHE TABLE people AS SELECT 2", &["'people'", "already exists"]),
        ("CACHE TABLE v AS SELECT * FROM people WHERE id = $1", &["'v'", "parameters"]),
        ("CACHE TABLE v AS SELECT * INTO copy FROM people", &["'v'", "writes nothing"]),
        ("CREATE TEMP VIEW mine AS SELECT 2", &["'mine'", "already exists"]),
        ("CREATE OR REPLACE TEMP VIEW people AS SELECT 2", &["'people'", "already exists"]),
        ("CREATE TEMP VIEW public.v AS SELECT 2", &["'public.v'"]),
        ("CLEAR people", &["CACHE", "people"]),
        ("CLEAR CACHE now", &["end of statement", "now"]),
        ("REFRESH", &["a table or a path"]),
        ("REFRESH ''", &["not empty"]),
        ("REFRESH /my files", &["quote"]),
        ("REFRESH FUNCTION abs", &["REFRESH FUNCTION"]),
        ("SELECT * FROM people TABLESAMPLE (10 PERCENT)", &["TABLESAMPLE"]),
        ("SELECT team FROM people GROUP BY team WITH ROLLUP", &["WITH ROLLUP", "ROLLUP ("]),
        ("SELECT team FROM people GROUP BY team WITH CUBE", &["WITH CUBE"]),
        (" ; ", &["No SQL statements"]),
    ];
    for (sql, mentions) in cases {
        assert_refused(&ctx, sql, mentions).await;
    }
    assert_eq!(entries(&ctx), []);
    assert!(!ctx.table_exist("v").unwrap());
}

#[tokio::test]
async fn refused_words_are_still_good_names_and_text() {
    let ctx = staff().await;
    let query = "WITH rollup AS (SELECT 'TABLESAMPLE (1)' AS cache) SELECT cache FROM rollup";
    assert_eq!(rows(&ctx, query).await, ["TABLESAMPLE (1)"]);
}

#[tokio::test]
async fn uncache_removes_that_entry_alone() {
    let ctx = staff().await;
    let setup = [
        "CACHE TABLE people",
        "CACHE TABLE ids AS SELECT id FROM people",
        "UNCACHE TABLE people",
        "UNCACHE TABLE people",
        "UNCACHE TABLE IF EXISTS nobody",
    ];
    run(&ctx, &setup).await;
    assert_eq!((names(&ctx), row_counts(&ctx)), (vec!["ids".to_owned()], vec![4]));
}

#[tokio::test]
async fn clear_cache_removes_every_entry_and_keeps_the_views() {
    let ctx = staff().await;
    let _held = ctx.table("teams").await.unwrap().cache().await.unwrap();
    run(&ctx, &["CACHE TABLE ids AS SELECT id FROM people", "CLEAR CACHE"]).await;
    assert_eq!(entries(&ctx), []);
    assert_eq!(rows(&ctx, "SELECT count(*) FROM ids").await, ["4"]);
}

#[tokio::test]
async fn the_catalog_calls_are_lazy_and_agree_with_sql() {
    let ctx = staff().await;
    assert!(!ctx.is_cached("people").await.unwrap());
    ctx.cache_table("people", Some(StorageLevel::MEMORY_ONLY)).await.unwrap();
    assert!(ctx.is_cached("public.people").await.unwrap());
    assert_eq!(rows(&ctx, "SHOW CACHE").await, ["people,MEMORY_ONLY,0,0,0,0,0,0"]);
    assert_eq!(ctx.table("people").await.unwrap().storage_level(), StorageLevel::MEMORY_ONLY);

    ctx.uncache_table("people").await.unwrap();
    assert!(!ctx.is_cached("people").await.unwrap());
    assert!(ctx.is_cached("nobody").await.unwrap_err().to_string().contains("'nobody'"));
}

#[tokio::test]
async fn replacing_or_dropping_a_temporary_view_removes_its_dependents() {
    for change in ["CREATE OR REPLACE TEMP VIEW v AS SELECT id FROM people", "DROP VIEW v"] {
        let ctx = staff().await;
        let setup = [
            "CREATE TEMPORARY VIEW v AS SELECT id FROM people",
            "CACHE TABLE people",
            "CACHE TABLE v",
            "CACHE TABLE total AS SELECT sum(id) FROM v",
        ];
        run(&ctx, &setup).await;
        assert_eq!(names(&ctx), ["people", "v", "total"]);
        run(&ctx, &[change]).await;
        assert_eq!(names(&ctx), ["people"], "{change}");
    }
}

#[tokio::test]
async fn a_view_of_a_whole_table_shares_its_entry_and_does_not_take_it_along() {
    let ctx = staff().await;
    run(&ctx, &["CACHE TABLE v AS SELECT * FROM people", "CACHE TABLE people"]).await;
    assert_eq!(names(&ctx), ["v, people"]);
    run(&ctx, &["DROP VIEW v"]).await;
    assert_eq!((names(&ctx), row_counts(&ctx)), (vec!["people".to_owned()], vec![4]));
}

#[tokio::test]
async fn explain_shows_the_hit_and_fills_nothing_unless_it_analyzes() {
    let ctx = staff().await;
    let tally = Tally::register(&ctx);
    run(&ctx, &["CACHE LAZY TABLE people", "CACHE LAZY TABLE v AS SELECT tally(id) FROM people"])
        .await;
    let plan = rows(&ctx, "EXPLAIN SELECT * FROM v").await.concat();
    for part in ["UnfilledCacheExec: name=v", "UnfilledCacheExec: name=people", "DataSourceExec"] {
        assert!(plan.contains(part), "{plan}");
    }
    assert_eq!((tally.rows(), hits(&ctx), row_counts(&ctx)), (0, vec![0, 0], vec![0, 0]));

    rows(&ctx, "EXPLAIN ANALYZE SELECT * FROM v").await;
    assert_eq!(row_counts(&ctx), [4, 4]);
    let plan = rows(&ctx, "EXPLAIN SELECT * FROM v").await.concat();
    assert!(!plan.contains("UnfilledCacheExec"), "{plan}");
    assert_eq!(hits(&ctx), [1, 1]);
}
