//! Users' text stays text, and their secrets stay theirs.

use charcloth::{Context, Rdd};
use datafusion::common::extensions_options;
use datafusion::config::ConfigExtension;
use datafusion::prelude::{SessionConfig, SessionContext};
use serde_json::json;

use super::{ODD_NAME, api, assert_has, cache, context, page, path_of, pick, run, with_page};
use crate::support::{builder_with, error};

/// Puts the odd name wherever a user can, and gives the paths of the pages that show it.
pub async fn name_things_oddly(ctx: &Context) -> (Rdd<i64>, Vec<String>) {
    let rdd = ctx.range(0..4, 2).cache().named(ODD_NAME);
    rdd.count().await.unwrap();
    rdd.try_for_each(|_| Err(ODD_NAME)).await.unwrap_err();
    let quoted = format!("\"{}\"", ODD_NAME.replace('"', "\"\""));
    run(ctx, &format!("CACHE TABLE {quoted} AS SELECT 1 AS {quoted}; SELECT * FROM {quoted}"))
        .await;
    let table = format!("/storage/table/{}", api(ctx, "/storage")["caches"][0]["id"]);
    let paths = ["/storage", &table, "/storage/rdd/0", "/jobs", "/jobs/1", "/jobs/3"];
    (rdd, paths.map(String::from).into())
}

#[tokio::test]
async fn names_and_errors_are_escaped_for_each_format() {
    let ctx = with_page(builder_with(&[("spark.checkpoint.dir", ODD_NAME)])).build().await.unwrap();
    let (_rdd, paths) = name_things_oddly(&ctx).await;
    for path in paths.iter().map(String::as_str).chain(["/settings"]) {
        let html = page(&ctx, path);
        assert_has(&html, &["&lt;b id=odd&gt;"]);
        assert!(!html.contains("<b id"), "{html}");
    }
    assert_eq!(api(&ctx, "/storage/rdd/0")["name"], ODD_NAME);
    assert_has(&page(&ctx, "/metrics"), &[r#"name="<b id=odd>\"a\\b\"\n&</b>"} 2"#]);
}

extensions_options! {
    struct Shop {
        region: String, default = "north".into()
        secret_access_key: String, default = "hush".into()
        session_token: String, default = "hush".into()
        key: String, default = "hush".into()
        database: String, default = "host=db Password=hush".into()
    }
}

impl ConfigExtension for Shop {
    const PREFIX: &str = "shop";
}

#[tokio::test]
async fn settings_are_current_and_their_secrets_are_hidden() {
    let config = SessionConfig::new().with_option_extension(Shop::default());
    let builder = builder_with(&[("spark.checkpoint.dir", "memory://me:hu/sh@bucket/x?sig=hush")]);
    let ctx = with_page(builder).attach(SessionContext::new_with_config(config)).await.unwrap();
    run(&ctx, "SET charcloth.cache.revalidate=never; SET datafusion.execution.batch_size=7").await;
    let settings = api(&ctx, "/settings");
    assert_eq!(
        pick(&settings["charcloth"], &["charcloth.cache.revalidate", "spark.checkpoint.dir"]),
        json!(["never", "memory://*****@bucket/x?*****"])
    );
    assert_eq!(settings["datafusion"]["datafusion.execution.batch_size"], "7");
    for shown in [page(&ctx, "/settings"), settings.to_string()] {
        assert_has(&shown, &["north", "session_token"]);
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[tokio::test]
async fn credentials_in_names_and_statements_are_hidden() {
    let ctx = context().await;
    let rdd = ctx.range(0..4, 2).cache().named("memory://me:hush@bucket/a");
    rdd.try_for_each(|_| Err("cannot read memory://bucket/a?sig=hush")).await.unwrap_err();
    run(&ctx, "SELECT 'memory://hush@bucket/a@b', 'memory://bucket/a@b'; SET spark.a.secret=hush")
        .await;
    error(&ctx, "COPY (SELECT 1) TO 'memory://bucket/a.csv' OPTIONS ('format.null_value' 'hush')")
        .await;

    let name = "memory://*****@bucket/a";
    assert_eq!(cache(&ctx, name)["partitions"], 2);
    assert_eq!(api(&ctx, "/jobs/2")["title"], "COPY");
    for path in ["/storage", &path_of(&ctx, name), "/jobs", "/jobs/0", "/jobs/1", "/jobs/2"] {
        let shown = page(&ctx, path) + &api(&ctx, path).to_string() + &page(&ctx, "/metrics");
        assert!(!shown.contains("hush"), "{shown}");
    }
    assert_has(&page(&ctx, "/jobs/1"), &["'memory://bucket/a@b'"]);
}
