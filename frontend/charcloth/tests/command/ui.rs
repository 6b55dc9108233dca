//! `--ui`. The other tests show by their silence that a script serves nothing unasked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::{Folder, text};

#[test]
fn the_flag_serves_the_page_and_says_where() {
    let folder = Folder::with(&[("spark-defaults.conf", "spark.ui.enabled false")]);
    let mut child = folder.start(&["--format", "csv", "--ui", "0"]);
    let script = b"CACHE TABLE orders AS SELECT 1 AS a; SELECT * FROM orders;\n";
    child.stdin.as_mut().unwrap().write_all(script).unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let line = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();

    let mut stream =
        TcpStream::connect(line.strip_prefix("status page: http://").unwrap()).unwrap();
    stream.write_all(b"GET /api/storage HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.contains(r#""name":"orders""#), "{reply}");
    assert!(child.wait_with_output().unwrap().status.success());
}

#[test]
fn its_port_may_be_left_out_and_must_be_a_port() {
    let folder = Folder::with(&[("spark-defaults.conf", "spark.ui.port 0")]);
    let output = folder.run(&["--ui", "--format", "csv", "-c", "SET spark.ui.port"], "");
    assert!(text(&output.stderr).starts_with("status page: http://127.0.0.1:"));
    assert_eq!(text(&output.stdout), "key,value\nspark.ui.port,0\n");
    assert!(folder.error(&["--ui", "70000"]).contains("spark.ui.port cannot be '70000'"));
}
