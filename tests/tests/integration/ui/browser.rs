//! The pages in headless Chromium.

#![cfg(unix)]

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Output};

use tempfile::TempDir;

use super::text::name_things_oddly;
use super::{assert_has, context};

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-logging=stderr",
    "--dump-dom",
];

fn load(url: &str) -> io::Result<Output> {
    let profile = TempDir::new().unwrap();
    // As root it will not start with its sandbox.
    let is_root = profile.path().metadata().unwrap().uid() == 0;
    Command::new("chromium")
        .args(FLAGS)
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(url)
        .output()
}

#[tokio::test]
async fn chromium_shows_every_page_without_a_complaint() {
    let ctx = context().await;
    let (_rdd, paths) = name_things_oddly(&ctx).await;
    let odd = ">&lt;b id=odd&gt;";
    let pages = [
        ("/", ["Tables and RDDs", odd]),
        (&paths[1], ["Encoding", odd]),
        ("/jobs", ["Latest jobs", odd]),
        ("/jobs/1", ["<g class=\"step cached\">", odd]),
        ("/executors", ["Nodes", "driver"]),
        ("/broadcasts", ["Broadcasts", "Nothing is being broadcast"]),
        ("/settings", ["DataFusion", "spark.ui.port"]),
    ];
    for (path, parts) in pages {
        let output = match load(&(ctx.ui_url().unwrap() + path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // The test runner hides what `eprintln` writes.
                let notice = b"the browser test was left out: there is no chromium on PATH\n";
                return io::stderr().write_all(notice).unwrap();
            }
            output => output.unwrap(),
        };
        let [dom, log] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.success(), "{log}");
        assert_has(&dom, &parts);
        assert!(!dom.contains("id=\"odd\""), "{dom}");
        // It would name whatever the policy refused, or it could not parse.
        assert!(!log.contains("CONSOLE"), "{path}: {log}");
    }
}
