//! URLs that need no registration, served from loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::object_store::ObjectStoreExt;
use datafusion::object_store::memory::InMemory;

use crate::support::{context, error, rows};

/// Serves `text` at every path but `/absent.csv`, and gives the server's URL.
pub fn serve(text: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().flatten().for_each(|one| drop(answer(one, text))));
    url
}

fn answer(mut client: TcpStream, text: &str) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let range = request.iter().find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
    let (status, body) = match (request.first(), range) {
        (None, _) => return Ok(()),
        (Some(first), _) if first.contains("/absent.csv") => ("404 Not Found".to_owned(), ""),
        (_, None) => ("200 OK".to_owned(), text),
        (_, Some((start, end))) => {
            let (start, end) = (start.parse().unwrap(), end.parse().unwrap_or(text.len() - 1));
            let range = format!("Content-Range: bytes {start}-{end}/{}", text.len());
            (format!("206 Partial Content\r\n{range}"), &text[start..=end])
        }
    };
    let (length, body) = (body.len(), if request[0].starts_with("HEAD") { "" } else { body });
    write!(
        client,
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

#[tokio::test]
async fn a_web_address_serves_tables_and_text_files() {
    let (ctx, url) = (context().await, serve("a,b\n1,x\n2,y\n"));
    rows(&ctx, &format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{url}/t.csv'")).await;
    rows(&ctx, "CACHE TABLE t").await;
    assert_eq!(rows(&ctx, "SELECT * FROM t ORDER BY a").await, ["1,x", "2,y"]);
    let lines = ctx.text_file(format!("{url}/t.csv")).collect().await.unwrap();
    assert_eq!(lines, ["a,b", "1,x", "2,y"]);

    let absent = format!("CREATE EXTERNAL TABLE u STORED AS CSV LOCATION '{url}/absent.csv'");
    assert!(error(&ctx, &absent).await.contains("absent.csv"));
}

#[tokio::test]
async fn a_registered_store_takes_the_place_of_one_that_was_opened() {
    let (ctx, url) = (context().await, serve("a\n1\n"));
    rows(&ctx, &format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{url}/t.csv'")).await;
    let store = Arc::new(InMemory::new());
    store.put(&"t.csv".into(), "a\n2\n".into()).await.unwrap();
    ctx.register_object_store(ObjectStoreUrl::parse(url).unwrap().as_ref(), store);
    assert_eq!(rows(&ctx, "SELECT * FROM t").await, ["2"]);
}

#[tokio::test]
async fn an_unknown_scheme_is_an_error_that_names_the_known() {
    let sql = "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'nowhere://bucket/t.csv'";
    let message = error(&context().await, sql).await;
    assert!(message.contains("no store serves nowhere://bucket: use s3://"), "{message}");
}
