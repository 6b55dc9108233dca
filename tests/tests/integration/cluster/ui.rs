//! The driver's status page.

use charcloth::prelude::*;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Tables, end, executors, on_cluster};
use crate::ui::{api, cache, last_job, page, pick, pick_each, with_page};

fn pairs(ctx: &Context, count: i64) -> Rdd<(i64, i64)> {
    ctx.range(0..count, 4).map(|n| (n % 10, *n))
}

fn sums(_: &Context, pairs: Rdd<(i64, i64)>) -> Rdd<(i64, i64)> {
    pairs.reduce_by_key(|a, b| a + b)
}

/// The node of each block.
fn holders(ctx: &Context, name: &str) -> Vec<Value> {
    let blocks = cache(ctx, name)["blocks"].clone();
    blocks.as_array().unwrap().iter().map(|block| block["copies"][0]["node"].clone()).collect()
}

#[tokio::test]
async fn it_shows_what_the_executors_hold_and_do_and_what_is_lost_with_one() {
    let builder = with_page(Context::builder()).register(pairs).register(sums);
    let tables = Tables::new(on_cluster(builder, 2)).await;
    let ctx = &tables.ctx;
    tables.run("CACHE TABLE t OPTIONS ('storageLevel' 'MEMORY_ONLY')").await;
    let pairs = ctx.call(pairs, 1000).cache().named("pairs");
    let sums = ctx.call(sums, pairs.clone());
    assert_eq!((pairs.count().await.unwrap(), sums.count().await.unwrap()), (1000, 10));

    let nodes = api(ctx, "/executors")["nodes"].clone();
    let roles = json!([["driver", null], ["executor", 1], ["executor", 1]]);
    assert_eq!(pick_each(&nodes, &["role", "cores"]), roles);
    let names = [&nodes[1]["name"], &nodes[2]["name"]];
    let (of_table, of_rdd) = (holders(ctx, "t"), holders(ctx, "pairs"));
    assert!(of_table.iter().chain(&of_rdd).all(|holder| names.contains(&holder)), "{nodes}");
    assert_eq!(cache(ctx, "t")["columns"][4]["name"], "s");
    assert_eq!(pick(&cache(ctx, "pairs"), &["cached_partitions", "hits"]), json!([4, 4]));
    let stages = last_job(ctx)["stages"].clone();
    assert_eq!(
        pick_each(&stages, &["state", "tasks"]),
        json!([["succeeded", 4], ["succeeded", 4]])
    );
    let ran_on =
        stages[0]["ended_tasks"].as_array().unwrap().iter().map(|task| task["node"].clone());
    assert_eq!(ran_on.collect_vec(), of_rdd);
    sums.count().await.unwrap();
    assert_eq!(last_job(ctx)["stages_skipped"], 1);

    let victim = if nodes[1]["name"] == of_rdd[0] { &nodes[1] } else { &nodes[2] };
    let executor = executors(ctx).into_iter().find(|executor| victim["pid"] == executor.pid);
    end(ctx, &executor.unwrap(), "KILL").await;
    tables.check("SELECT sum(id) FROM t").await;
    assert_eq!(pick(&last_job(ctx), &["state", "caches"]), json!(["succeeded", ["t"]]));
    assert_eq!(pairs.count().await.unwrap(), 1000);
    for (name, holders) in [("t", of_table), ("pairs", of_rdd)] {
        let lost = holders.iter().filter(|holder| **holder == victim["name"]).count();
        let expected = if lost > 0 { json!({ "lost": lost }) } else { json!({}) };
        assert_eq!(cache(ctx, name)["recomputed_partitions"], expected, "{name}");
    }
    assert!(!page(ctx, "/executors").contains(victim["name"].as_str().unwrap()));
}
