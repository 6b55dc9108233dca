use std::convert::Infallible;
use std::future::{Ready, poll_fn, ready};
use std::sync::mpsc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use charcloth_network::*;
use charcloth_storage_core::{BlockManager, BlockManagerId, serial};
use http_body_util::Full;
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::codegen::http::{HeaderMap, Request, Response};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Code, Status};

use crate::support::*;

const FETCH: &str = "/charcloth.Blocks/Fetch";

/// A mock driver that keeps the headers of the calls that it gets.
#[derive(Clone)]
struct Recorder(mpsc::Sender<HeaderMap>);

impl Service<Request<Body>> for Recorder {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Ready<Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        self.0.send(request.headers().clone()).unwrap();
        ready(Ok(Status::unimplemented("not a driver").into_http()))
    }
}

async fn credentials(settings: &NetworkSettings) -> HeaderMap {
    let port = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = port.local_addr().unwrap().to_string();
    let (recorder, headers) = mpsc::channel();
    tokio::spawn(Server::builder().serve_with_incoming(Recorder(recorder), port));
    let error = Executor::connect(&address, settings.clone()).await.unwrap_err();
    assert!(error.to_string().contains("not a driver"), "{error}");
    headers.recv().unwrap()
}

async fn refusal(address: &str, path: &str, headers: &HeaderMap, body: Vec<u8>) -> Status {
    let mut request = Request::post(path).body(Body::new(Full::new(Bytes::from(body)))).unwrap();
    *request.headers_mut() = headers.clone();
    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
    let mut channel = endpoint.connect().await.unwrap();
    poll_fn(|context| channel.poll_ready(context)).await.unwrap();
    Status::from_header_map(channel.call(request).await.unwrap().headers()).unwrap()
}

fn message(head: &[u8]) -> Vec<u8> {
    let len = head.len() as u32;
    [&[0][..], &(len + 4).to_be_bytes(), &len.to_be_bytes(), head].concat()
}

#[test]
fn a_secret_must_be_long_enough_and_is_never_shown() {
    for weak in ["", "fifteen bytes.."] {
        assert!(matches!(Secret::new(weak.into()), Err(NetworkError::WeakSecret)));
    }
    let secret = Secret::new(Secret::generate().expose().into()).unwrap();
    assert_ne!(secret.expose(), Secret::generate().expose());
    assert!(!format!("{:?}", NetworkSettings::new(secret.clone())).contains(secret.expose()));
}

#[test]
fn a_wrong_secret_is_refused() {
    let (cluster, []) = Cluster::of();
    let settings = NetworkSettings::new(Secret::generate());
    let refused = block_on(Executor::connect(&cluster.driver.address(), settings));
    assert!(matches!(refused, Err(NetworkError::WrongSecret)));
}

#[tokio::test]
async fn every_call_to_every_port_needs_the_secret() {
    let (cluster, [_node]) = Cluster::of();
    let executor = cluster.driver.executors().borrow()[0].address.clone();
    let wrong = credentials(&NetworkSettings::new(Secret::generate())).await;
    for address in [cluster.driver.address(), executor] {
        for path in ["Driver/Hello", "Driver/Session", "Blocks/Fetch", "Blocks/Store"] {
            for headers in [&wrong, &HeaderMap::new()] {
                let status =
                    refusal(&address, &format!("/charcloth.{path}"), headers, vec![]).await;
                assert_eq!(status.code(), Code::Unauthenticated);
            }
        }
    }
}

#[tokio::test]
async fn an_oversized_or_malformed_message_is_refused_and_harms_no_other() {
    let (cluster, [node]) = Cluster::of();
    let (address, headers) = (cluster.driver.address(), credentials(&cluster.settings).await);
    let (all, no_parts) = (None::<u8>, Vec::<u8>::new());
    let escaping = (BlockManagerId::unique(), "test_../../outside", all, all, no_parts);
    for (path, body, code) in [
        (FETCH, vec![0, 255, 255, 255, 255], Code::ResourceExhausted),
        (FETCH, vec![], Code::InvalidArgument),
        (FETCH, vec![0, 0, 0, 0, 9, 1], Code::InvalidArgument),
        (FETCH, vec![0, 0, 0, 0, 4, 255, 255, 255, 255], Code::InvalidArgument),
        (FETCH, message(b"nonsense"), Code::InvalidArgument),
        (FETCH, message(&serial::to_bytes(&escaping).unwrap()), Code::InvalidArgument),
        ("/charcloth.Driver/Session", message(b"nonsense"), Code::InvalidArgument),
        ("/charcloth.Driver/Other", vec![], Code::InvalidArgument),
    ] {
        let status = refusal(&address, path, &headers, body).await;
        assert_eq!(status.code(), code, "{status}");
    }
    assert_eq!(cluster.driver.call(node.id(), "well".into()).await.unwrap(), "well");
}

#[test]
fn an_oversized_request_or_reply_fails_only_its_own_call() {
    let (cluster, []) = Cluster::with(|settings| settings.max_message_size = 10_000);
    let node = cluster.join(|_| handler(async |request| request.repeat(2).into()));
    for size in [11_000, 6_000] {
        let error = cluster.call(&node, noise(size)).unwrap_err();
        assert!(matches!(error, NetworkError::TooLarge { limit: 10_000, .. }), "{error}");
    }
    assert_eq!(cluster.call(&node, "a").unwrap(), "aa");
}

#[test]
fn settings_that_cannot_work_are_errors_that_name_the_problem() {
    let (cluster, []) = Cluster::of();
    let taken = cluster.driver.address().rsplit_once(':').unwrap().1.parse().unwrap();
    let base = || cluster.settings.clone();
    for (settings, problem) in [
        (NetworkSettings { heartbeat_interval: Duration::ZERO, ..base() }, "heartbeat"),
        (NetworkSettings { timeout: Duration::from_secs(1), ..base() }, "timeout"),
        (NetworkSettings { max_message_size: 0, ..base() }, "message size"),
        (NetworkSettings { port: taken, ..base() }, "cannot listen on 127.0.0.1"),
    ] {
        let error = block_on(Driver::start(settings, BlockManager::builder(), Bytes::new()));
        assert!(error.unwrap_err().to_string().contains(problem));
    }
    let error = block_on(Executor::connect("no address", base())).unwrap_err();
    assert!(error.to_string().contains("cannot dial 'no address'"), "{error}");
}
