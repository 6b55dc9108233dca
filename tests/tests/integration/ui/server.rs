//! When and where the page is served, and to whom.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use charcloth::{Context, Error};
use datafusion::prelude::SessionContext;
use tempfile::TempDir;

use super::{api, assert_has, connect, context, get, run, send, with_page};
use crate::support::{self, builder_with};

const PAGES: [&str; 5] = ["/storage", "/jobs", "/executors", "/broadcasts", "/settings"];

#[tokio::test]
async fn a_library_serves_and_records_nothing_unless_it_is_asked_to() {
    let ctx = support::context().await;
    run(&ctx, "SELECT 1").await;
    assert_eq!(ctx.range(0..9, 2).count().await.unwrap(), 9);
    assert_eq!(ctx.ui_url(), None);
    assert!(ctx.as_ref().journal().jobs().is_empty());
}

#[tokio::test]
async fn a_file_or_a_setting_overrides_a_default() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("spark-defaults.conf");
    fs::write(&file, "spark.ui.enabled false").unwrap();
    let on = || builder_with(&[("spark.ui.port", "0")]).set_default("spark.ui.enabled", "true");
    assert!(on().build().await.unwrap().ui_url().is_some());
    assert!(on().properties_file(&file).build().await.unwrap().ui_url().is_none());
    assert!(on().set("spark.ui.enabled", "false").build().await.unwrap().ui_url().is_none());
}

#[tokio::test]
async fn each_context_takes_the_next_free_port_and_shows_only_its_own() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let wanted = taken.local_addr().unwrap().port();
    let builder = || builder_with(&[("spark.ui.port", &wanted.to_string())]).ui();
    let first = builder().build().await.unwrap();
    let second = builder().attach(SessionContext::new()).await.unwrap();
    let port = |ctx: &Context| {
        ctx.ui_url().unwrap().strip_prefix("http://127.0.0.1:").unwrap().parse::<u16>().unwrap()
    };
    assert!(wanted < port(&first) && wanted < port(&second) && port(&first) != port(&second));

    run(&first, "CACHE TABLE t AS SELECT 1").await;
    let caches = |ctx| api(ctx, "/storage")["caches"].as_array().unwrap().len();
    assert_eq!((caches(&first), caches(&second)), (1, 0));
}

#[tokio::test]
async fn having_no_free_port_is_an_error_that_names_the_cure() {
    // If this fails, it is taken all the same.
    let _taken = TcpListener::bind("127.0.0.1:65535");
    let error = builder_with(&[("spark.ui.port", "65535")]).ui().build().await.unwrap_err();
    assert!(matches!(error, Error::StatusPage { port: 65535, .. }));
    assert_has(&error.to_string(), &["65535", "spark.ui.port", "spark.ui.enabled=false"]);
}

#[tokio::test]
async fn it_keeps_nothing_alive_and_hangs_up_when_its_context_goes() {
    let folder = TempDir::new().unwrap();
    let builder = builder_with(&[("spark.local.dir", folder.path().to_str().unwrap())]);
    let ctx = with_page(builder).build().await.unwrap();
    run(&ctx, "CACHE TABLE t OPTIONS ('storageLevel' 'DISK_ONLY') AS SELECT 1; SELECT * FROM t")
        .await;
    assert_eq!(ctx.range(0..9, 2).cache().count().await.unwrap(), 9);
    let mut open = connect(&ctx);
    open.write_all(b"GET /storage HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    open.read_exact(&mut [0]).unwrap();

    let blocks = Arc::downgrade(ctx.block_manager());
    drop(ctx);
    assert_eq!(blocks.strong_count(), 0);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    open.read_to_end(&mut Vec::new()).unwrap();
}

#[tokio::test]
async fn it_ends_when_its_context_is_stopped() {
    let ctx = context().await;
    ctx.stop();
    assert_eq!(ctx.ui_url(), None);
}

#[tokio::test]
async fn it_answers_only_to_its_own_names() {
    let ctx = context().await;
    for path in ["/storage", "/api/settings", "/metrics", "/style.css"] {
        let status = |host| send(&ctx, &format!("GET {path} HTTP/1.1\r\nHost: {host}")).status;
        assert_eq!(["127.0.0.1:4040", "localhost", "LocalHost:9"].map(status), [200; 3]);
        let others = ["example.test", "localhost.example.test:4040", "127.0.0.1.example.test", ""];
        assert_eq!(others.map(status), [403; 4]);
        assert_eq!(send(&ctx, &format!("GET {path} HTTP/1.0")).status, 403);
    }
}

#[tokio::test]
async fn it_can_only_be_read() {
    let ctx = context().await;
    for path in ["/", "/storage", "/api/settings", "/metrics"] {
        let status =
            |method| send(&ctx, &format!("{method} {path} HTTP/1.1\r\nHost: localhost")).status;
        assert_eq!(["POST", "PUT", "PATCH", "DELETE"].map(status), [405; 4]);
    }
}

#[tokio::test]
async fn every_page_of_a_new_context_has_the_policy_and_needs_nothing_from_elsewhere() {
    let ctx = context().await;
    assert_has(&get(&ctx, "/").head, &["location: /storage"]);
    for path in PAGES {
        let (html, json) = (get(&ctx, path), get(&ctx, &format!("/api{path}")));
        assert_has(&html.head, &["200 OK", "text/html", "policy: default-src 'none';", "nosniff"]);
        assert_has(&json.head, &["200 OK", "application/json", "nosniff"]);
        for absent in ["<script", "style=", "=\"http", "=\"//", "http-equiv"] {
            assert!(!html.body.contains(absent), "{path} has {absent}");
        }
        assert_has(&get(&ctx, &format!("{path}?live")).body, &["http-equiv=\"refresh\""]);
    }
}

#[tokio::test]
async fn what_does_not_exist_is_not_found() {
    let ctx = context().await;
    for path in ["/nothing", "/jobs/7", "/api/jobs/7", "/storage/rdd/7", "/api/storage/what/0"] {
        assert_eq!(get(&ctx, path).status, 404, "{path}");
    }
    assert_eq!(get(&ctx, "/jobs/seven").status, 400);
}
