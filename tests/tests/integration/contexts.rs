//! Contexts beside each other, and around sessions that exist already.

use std::sync::Arc;

use arrow::datatypes::DataType;
use charcloth::prelude::*;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::Volatility;
use tempfile::TempDir;

use crate::dataframe::fixtures::{hits, names, run};
use crate::support::{builder_with, context, error, rows, rows_of};

#[tokio::test]
async fn an_attached_session_keeps_its_functions_views_and_catalog() {
    let config = SessionConfig::new().with_default_catalog_and_schema("shop", "sales");
    let session = SessionContext::new_with_config(config);
    let first = Arc::new(|arguments: &[_]| Ok(Clone::clone(&arguments[0])));
    let types = vec![DataType::Int64];
    session.register_udf(create_udf("same", types, DataType::Int64, Volatility::Immutable, first));
    session.register_udaf(sum_udaf().as_ref().clone().with_aliases(["total"]));
    for sql in [
        "CREATE TABLE t (a BIGINT) AS VALUES (1), (2)",
        "CREATE VIEW v AS SELECT same(a) AS b FROM t",
    ] {
        session.sql(sql).await.unwrap();
    }
    let earlier = session.table("t").await.unwrap();

    let ctx = Context::attach(session.clone()).await.unwrap();
    assert_eq!(ctx.session_id(), session.session_id());
    run(&ctx, &["CACHE TABLE v"]).await;
    let sql = "SELECT total(same(b)) FROM shop.sales.v";
    assert_eq!(rows_of(session.sql(sql).await.unwrap()).await, ["3"]);
    assert_eq!(hits(&ctx), [1]);
    assert_eq!(rows_of(earlier).await, ["1", "2"]);

    drop(ctx);
    assert_eq!(rows_of(session.sql(sql).await.unwrap()).await, ["3"]);
}

#[tokio::test]
async fn contexts_in_one_process_share_no_table_cache_setting_or_file() {
    let folder = TempDir::new().unwrap();
    let settings = [
        ("spark.local.dir", folder.path().to_str().unwrap()),
        ("spark.sql.defaultCacheStorageLevel", "DISK_ONLY"),
    ];
    let one = builder_with(&settings).build().await.unwrap();
    let other = builder_with(&settings).build().await.unwrap();
    run(&one, &["CACHE TABLE t AS SELECT 1", "CACHE TABLE only_here AS SELECT 3"]).await;
    run(&other, &["CACHE TABLE t AS SELECT 2"]).await;
    run(&one, &["SET charcloth.cache.revalidate=never"]).await;

    assert_eq!(rows(&one, "SELECT * FROM t").await, ["1"]);
    assert!(error(&other, "SELECT * FROM only_here").await.contains("not found"));
    assert_ne!(
        one.cache_manager().settings().revalidate,
        other.cache_manager().settings().revalidate
    );
    run(&one, &["CLEAR CACHE"]).await;
    one.stop();
    assert_eq!(names(&other), ["t"]);
    assert_eq!(rows(&other, "SELECT * FROM t").await, ["2"]);
    assert_eq!(hits(&other), [1]);
    assert_eq!(other.range(0..10, 2).cache().count().await.unwrap(), 10);
}

#[tokio::test]
async fn a_fill_reports_its_progress_until_it_is_cancelled() {
    let ctx = context().await;
    let fill = ctx.sql("CACHE TABLE t AS SELECT max(value % 7) FROM range(1000000000000)");
    let has_begun = async {
        while ctx.cache_manager().fill_progress().is_none_or(|fill| fill.rows_read == 0) {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        outcome = fill => panic!("it ended: {outcome:?}"),
        () = has_begun => {}
    }
    assert_eq!(ctx.cache_manager().fill_progress(), None);
    assert!(names(&ctx).is_empty());
}
