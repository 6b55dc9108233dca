//! Executors read files as the driver would.

use std::sync::Arc;

use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::object_store::ObjectStoreExt;
use datafusion::object_store::memory::InMemory;

use charcloth::Context;

use super::on_cluster;
use crate::files::web::serve;
use crate::support::rows;

async fn is_remote(ctx: &Context, sql: &str) -> bool {
    rows(ctx, &format!("EXPLAIN {sql}")).await.pop().unwrap().contains("GatherExec")
}

#[tokio::test]
async fn executors_open_a_web_address_unless_the_driver_has_its_own_store_for_it() {
    let ctx = on_cluster(Context::builder(), 1).build().await.unwrap();
    let url = serve("a\n1\n");
    rows(&ctx, &format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{url}/t.csv'")).await;
    assert!(is_remote(&ctx, "SELECT * FROM t").await);
    assert_eq!(rows(&ctx, "SELECT * FROM t").await, ["1"]);

    let store = Arc::new(InMemory::new());
    store.put(&"t.csv".into(), "a\n2\n".into()).await.unwrap();
    ctx.register_object_store(ObjectStoreUrl::parse(url).unwrap().as_ref(), store);
    assert!(!is_remote(&ctx, "SELECT * FROM t").await);
    assert_eq!(rows(&ctx, "SELECT * FROM t").await, ["2"]);
}
