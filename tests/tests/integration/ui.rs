//! The status page, over HTTP on loopback.

mod browser;
mod jobs;
mod server;
mod storage;
mod text;

use std::io::{Read, Write};
use std::net::TcpStream;

use charcloth::{Context, ContextBuilder};
use serde_json::Value;

use crate::support::{builder_with, rows};

/// A name that is markup to a browser, and the end of a label to Prometheus.
const ODD_NAME: &str = "<b id=odd>\"a\\b\"\n&</b>";

pub fn with_page(builder: ContextBuilder) -> ContextBuilder {
    builder.ui().set("spark.ui.port", "0")
}

async fn context() -> Context {
    with_page(builder_with(&[])).build().await.unwrap()
}

async fn run(ctx: &Context, script: &str) {
    for sql in script.split(';') {
        rows(ctx, sql).await;
    }
}

struct Reply {
    status: u16,
    head: String,
    body: String,
}

fn connect(ctx: &Context) -> TcpStream {
    TcpStream::connect(ctx.ui_url().unwrap().strip_prefix("http://").unwrap()).unwrap()
}

/// Sends a request's first line and headers. The page has its own thread, so this may block.
fn send(ctx: &Context, request: &str) -> Reply {
    let (mut stream, mut reply) = (connect(ctx), String::new());
    stream.write_all(format!("{request}\r\nConnection: close\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}

fn get(ctx: &Context, path: &str) -> Reply {
    send(ctx, &format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1"))
}

#[track_caller]
pub fn page(ctx: &Context, path: &str) -> String {
    let reply = get(ctx, path);
    assert_eq!(reply.status, 200, "{path}: {}", reply.body);
    reply.body
}

#[track_caller]
pub fn api(ctx: &Context, path: &str) -> Value {
    serde_json::from_str(&page(ctx, &format!("/api{path}"))).unwrap()
}

/// The path of the page of the cache with this name.
#[track_caller]
fn path_of(ctx: &Context, name: &str) -> String {
    let storage = api(ctx, "/storage");
    let cache = storage["caches"].as_array().unwrap().iter().find(|cache| cache["name"] == name);
    let cache = cache.unwrap_or_else(|| panic!("{storage}"));
    format!("/storage/{}/{}", cache["kind"].as_str().unwrap(), cache["id"])
}

#[track_caller]
pub fn cache(ctx: &Context, name: &str) -> Value {
    api(ctx, &path_of(ctx, name))
}

pub fn last_job(ctx: &Context) -> Value {
    api(ctx, &format!("/jobs/{}", api(ctx, "/jobs")["jobs"][0]["id"]))
}

/// These fields of an object, as an array.
pub fn pick(object: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|field| object[field].clone()).collect()
}

/// These fields of each object in an array.
pub fn pick_each(objects: &Value, fields: &[&str]) -> Value {
    objects.as_array().unwrap().iter().map(|object| pick(object, fields)).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part} in {text}"));
}
