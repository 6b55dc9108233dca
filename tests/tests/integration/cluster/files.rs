//! Executors read files as the driver would.

use std::sync::Arc;

use charcloth::{Context, Files};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::object_store::ObjectStoreExt;
use datafusion::object_store::memory::InMemory;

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

#[tokio::test]
async fn executors_read_a_csv_in_parts_with_all_of_its_options() {
    let builder = on_cluster(Context::builder(), 1)
        .set("datafusion.execution.target_partitions", "3")
        .set("datafusion.optimizer.repartition_file_min_size", "1");
    let (ctx, folder) = (builder.build().await.unwrap(), tempfile::tempdir().unwrap());
    let text = format!("Title\nDay;N;Note\n{}", "01/02/2024;1.000,5;?\n".repeat(9000));
    std::fs::create_dir(folder.path().join("k=x")).unwrap();
    std::fs::write(folder.path().join("k=x/t.csv"), text).unwrap();
    let files = Files::at(folder.path().to_str().unwrap());
    let files = files.option("null_value", "?").option("date_format", "%d/%m/%Y");
    ctx.register_files("t", files).await.unwrap();

    let sql = "SELECT k, day, sum(n * 2), count(note) FROM t GROUP BY k, day";
    assert!(is_remote(&ctx, "SELECT n * 2, k FROM t").await);
    assert_eq!(rows(&ctx, sql).await, ["x,2024-02-01,18009000.0,0"]);
    rows(&ctx, "CACHE TABLE t").await;
    assert_eq!(rows(&ctx, sql).await, ["x,2024-02-01,18009000.0,0"]);
}
