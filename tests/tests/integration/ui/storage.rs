//! What the page says of caches, memory and broadcasts.

use std::fs;

use charcloth::Context;
use charcloth::storage::BlockId;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{api, assert_has, cache, context, get, page, path_of, pick, pick_each, run, with_page};
use crate::support::{builder_with, rows};

const NUMBERS: &str = "SELECT value AS n, 'kind ' || (value % 3) AS kind FROM range(5000)";

fn recomputed(ctx: &Context, name: &str) -> Value {
    cache(ctx, name)["recomputed_partitions"].clone()
}

fn evict_all(ctx: &Context) {
    let memory = ctx.block_manager().execution_memory();
    assert!(memory.try_acquire(memory.budget(), 0));
}

/// Makes `t` a table of two files, and so of two partitions.
async fn two_files(ctx: &Context) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("1.csv"), "a\n1\n").unwrap();
    fs::write(folder.path().join("2.csv"), "a\n2\n").unwrap();
    ctx.register_csv("t", folder.path().to_str().unwrap(), Default::default()).await.unwrap();
    folder
}

#[tokio::test]
async fn a_table_has_the_figures_of_show_cache_and_its_columns_and_blocks() {
    let ctx = context().await;
    run(&ctx, &format!("CACHE TABLE t AS {NUMBERS}; SELECT sum(n) FROM t")).await;
    let table = cache(&ctx, "t");
    let figures = ["cached_partitions", "partitions", "rows", "memory_bytes", "disk_bytes", "hits"];
    let figures = figures.map(|figure| table[figure].to_string()).join(",");
    assert_eq!(rows(&ctx, "SHOW CACHE").await, [format!("t,MEMORY_AND_DISK,{figures}")]);

    let columns = table["columns"].as_array().unwrap();
    assert_eq!(pick(&columns[0], &["name", "type", "arrow_bytes"]), json!(["n", "Int64", 40_000]));
    assert_eq!(columns[1]["encodings"], json!({ "dictionary": columns[1]["encoded_bytes"] }));
    let encoded: u64 = columns.iter().map(|column| column["encoded_bytes"].as_u64().unwrap()).sum();
    let held = table["memory_bytes"].as_u64().unwrap();
    assert!(held * 9 / 10 < encoded && encoded <= held, "{table}");
    let copies = json!([{ "node": "driver", "memory_bytes": held, "disk_bytes": 0 }]);
    assert_eq!(pick_each(&table["blocks"], &["copies"]), json!([[copies]]));

    let path = path_of(&ctx, "t");
    assert_has(&page(&ctx, "/storage"), &[&path, "MEMORY_AND_DISK", "5,000", "1 of 1"]);
    assert_has(&page(&ctx, &path), &["dictionary", "Int64", "rdd_0_0", "driver"]);
    run(&ctx, "UNCACHE TABLE t").await;
    assert_eq!(get(&ctx, &path).status, 404);
}

#[tokio::test]
async fn an_rdd_is_listed_from_its_persist_until_it_is_dropped() {
    let ctx = context().await;
    let rdd = ctx.range(0..100, 4).persist(charcloth::StorageLevel::DISK_ONLY).unwrap().named("r");
    let figures = ["storage_level", "cached_partitions", "partitions", "memory_bytes", "hits"];
    assert_eq!(pick(&cache(&ctx, "r"), &figures), json!(["DISK_ONLY", 0, 4, 0, 0]));
    rdd.first().await.unwrap();
    assert_has(&page(&ctx, &path_of(&ctx, "r")), &["1 of 4", "not stored", "range at "]);
    rdd.count().await.unwrap();
    let shown = cache(&ctx, "r");
    assert_eq!(pick(&shown, &figures), json!(["DISK_ONLY", 4, 4, 0, 1]));
    assert_eq!(shown["disk_bytes"], rdd.storage_info().await.unwrap().disk_bytes);
    drop(rdd);
    assert_eq!(api(&ctx, "/storage")["caches"], json!([]));
}

#[tokio::test]
async fn the_budget_is_split_between_blocks_and_work() {
    let ctx = context().await;
    run(&ctx, &format!("CACHE TABLE t AS {NUMBERS}")).await;
    let work = ctx.block_manager().execution_memory();
    work.acquire(1 << 28, 0);
    let (memory, parts) =
        (&api(&ctx, "/storage")["memory"], ["budget_bytes", "stored_bytes", "working_bytes"]);
    let expected = json!([1 << 30, cache(&ctx, "t")["memory_bytes"], 1 << 28]);
    assert_eq!(pick(memory, &parts), expected);
    let history = memory["history"].as_array().unwrap();
    assert_eq!(pick(history.last().unwrap(), &parts), expected);
    assert_eq!(pick(&api(&ctx, "/executors")["nodes"][0], &parts), expected);
    assert_has(&page(&ctx, "/storage"), &["<strong>25%</strong>", "width=\"25.00%\""]);
}

#[tokio::test]
async fn a_table_says_why_it_was_computed_again() {
    let ctx = context().await;
    let folder = two_files(&ctx).await;
    let mut expected = json!({});
    let mut check = async |script: &str, cause: &str, total: u64| {
        run(&ctx, &format!("{script}SELECT sum(a) FROM t; SELECT sum(a) FROM t")).await;
        expected[cause] = total.into();
        assert_eq!(recomputed(&ctx, "t"), expected, "{script}");
        assert_eq!(api(&ctx, "/storage")["recomputations"][0]["cause"], cause);
    };
    run(&ctx, "CACHE TABLE t OPTIONS ('storageLevel' 'MEMORY_ONLY')").await;
    evict_all(&ctx);
    check("", "evicted", 2).await;
    fs::write(folder.path().join("2.csv"), "a\n22\n").unwrap();
    check("", "source changed", 2).await;
    // Only the new file is read.
    fs::write(folder.path().join("3.csv"), "a\n3\n").unwrap();
    check("", "source changed", 3).await;
    check("REFRESH TABLE t;", "refreshed", 2).await;
}

#[tokio::test]
async fn a_write_a_setting_and_a_lost_file_are_told_apart() {
    let ctx = context().await;
    let script = "CREATE TABLE m AS VALUES (1); CACHE TABLE v AS SELECT max(column1) AS a FROM m;
        INSERT INTO m VALUES (2); SELECT * FROM v;
        SET datafusion.execution.time_zone = '+01:00'; SELECT * FROM v";
    run(&ctx, script).await;
    // A level with a disk loses nothing by this.
    evict_all(&ctx);
    run(&ctx, "SELECT * FROM v").await;
    let block: BlockId = cache(&ctx, "v")["blocks"][0]["id"].as_str().unwrap().parse().unwrap();
    ctx.block_manager().remove_block(&block).await;
    run(&ctx, "SELECT * FROM v").await;
    assert_eq!(
        recomputed(&ctx, "v"),
        json!({ "source changed": 1, "settings changed": 1, "lost": 1 })
    );
}

#[tokio::test]
async fn a_table_that_is_too_large_is_said_not_to_have_fitted() {
    let ctx = with_page(builder_with(&[]).memory("8")).build().await.unwrap();
    let _folder = two_files(&ctx).await;
    run(&ctx, "CACHE TABLE t OPTIONS ('storageLevel' 'MEMORY_ONLY'); SELECT * FROM t").await;
    assert_eq!(recomputed(&ctx, "t"), json!({ "did not fit": 2 }));
}

#[tokio::test]
async fn a_broadcast_is_listed_until_it_is_destroyed() {
    let settings = [("spark.broadcast.blockSize", "1k"), ("spark.broadcast.compress", "false")];
    let ctx = with_page(builder_with(&settings)).build().await.unwrap();
    let value = ctx.broadcast("x".repeat(2500)).await.unwrap();
    let listed = || pick_each(&api(&ctx, "/broadcasts")["broadcasts"], &["id", "pieces", "nodes"]);
    assert_eq!(listed(), json!([[value.id(), 3, ["driver"]]]));
    value.destroy().await.unwrap();
    assert_eq!(listed(), json!([]));
}

#[tokio::test]
async fn the_metrics_have_the_figures_of_the_pages() {
    let ctx = context().await;
    let rdd = ctx.range(0..100, 2).cache().named("r");
    rdd.count().await.unwrap();
    evict_all(&ctx);
    rdd.count().await.unwrap();
    rdd.count().await.unwrap();
    let bytes = &cache(&ctx, "r")["memory_bytes"];
    let reply = get(&ctx, "/metrics");
    assert_has(&reply.head, &["application/openmetrics-text"]);
    let labels = r#"kind="rdd",id="0",name="r""#;
    let lines = [
        format!("charcloth_memory_budget_bytes{{node=\"driver\"}} {}\n", 1 << 30),
        format!("charcloth_memory_stored_bytes{{node=\"driver\"}} {bytes}\n"),
        format!("charcloth_cache_memory_bytes{{{labels}}} {bytes}\n"),
        format!("charcloth_cache_hits_total{{{labels}}} 2\n"),
        format!("charcloth_cache_recomputed_partitions_total{{{labels},cause=\"evicted\"}} 2\n"),
        "charcloth_jobs_ended_total{state=\"succeeded\"} 3\n".into(),
    ];
    assert_has(&reply.body, &lines.each_ref().map(String::as_str));
    assert!(reply.body.ends_with("# EOF\n"));
}
