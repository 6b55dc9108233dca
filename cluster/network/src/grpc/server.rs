//! Answering calls.

use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::Arc;
use std::task::{Context, Poll};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::runtime::Handle;
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::codegen::http::header::CONTENT_TYPE;
use tonic::codegen::http::{HeaderMap, HeaderValue, Request, Response};
use tonic::metadata::GRPC_CONTENT_TYPE;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Status};

use super::{
    CONNECTION_WINDOW, Credentials, FRAME_SIZE, Incoming, Method, Outgoing, STREAM_WINDOW, encode,
    outgoing,
};
use crate::error::with_causes;
use crate::runtime::Task;
use crate::settings::Rules;
use crate::{NetworkError, NetworkSettings, Result};

/// Readers that are cancelled together reset many streams at once, which is no attack.
const PENDING_RESETS: usize = 10_000;

/// Answers the calls that have shown their credentials.
#[async_trait]
pub(crate) trait Routes: Send + Sync + 'static {
    async fn answer(self: Arc<Self>, method: Method, request: Incoming) -> Result<Outgoing>;
}

/// An open port.
pub(crate) struct Listener {
    socket: TcpIncoming,
    /// What others dial.
    pub(crate) address: String,
}

impl Listener {
    pub(crate) fn bind(settings: &NetworkSettings, io: &Handle) -> Result<Self> {
        let NetworkSettings { bind_host, port, .. } = settings;
        let bind = || {
            let socket = TcpListener::bind((bind_host.as_str(), *port))?;
            socket.set_nonblocking(true)?;
            let address = settings.advertised_address(socket.local_addr()?.port());
            let _inside = io.enter();
            let socket = TcpIncoming::from(tokio::net::TcpListener::from_std(socket)?);
            Ok(Self { socket: socket.with_nodelay(Some(true)), address })
        };
        bind().map_err(|cause| NetworkError::Bind(format!("{bind_host}:{port}"), cause))
    }

    /// Serves until the task is dropped, which closes the port.
    pub(crate) fn serve(
        self,
        routes: Arc<dyn Routes>,
        credentials: Arc<Credentials>,
        rules: &Rules,
        io: &Handle,
    ) -> Result<Task<()>> {
        let mut server = Server::builder()
            .http2_keepalive_interval(Some(rules.heartbeat_interval))
            .http2_keepalive_timeout(Some(rules.timeout))
            .http2_max_pending_accept_reset_streams(Some(PENDING_RESETS))
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_SIZE);
        if let Some(tls) = credentials.server_tls() {
            server = server.tls_config(tls.timeout(rules.timeout)).map_err(|cause| {
                NetworkError::InvalidSettings(format!("cannot use TLS: {}", with_causes(&cause)))
            })?;
        }
        let serving = server.serve_with_incoming(Gate { routes, credentials }, self.socket);
        Ok(Task::spawn(io, async {
            if let Err(error) = serving.await {
                tracing::error!("this node no longer takes calls: {}", with_causes(&error));
            }
        }))
    }
}

/// The one way in, so that no route can forget to check.
#[derive(Clone)]
struct Gate {
    routes: Arc<dyn Routes>,
    credentials: Arc<Credentials>,
}

impl Gate {
    async fn admit(self, request: Request<Body>) -> Result<Response<Body>> {
        self.credentials.check(request.headers())?;
        let path = request.uri().path();
        let method = Method::at(path)
            .ok_or_else(|| NetworkError::Malformed(format!("there is no method {path}")))?;
        let messages = self.routes.answer(method, Incoming::new(request.into_body())).await?;
        let succeeded = HeaderMap::from_iter([(Status::GRPC_STATUS, HeaderValue::from(0))]);
        let mut response = Response::new(outgoing::body(messages, Some(succeeded)));
        response.headers_mut().insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
        Ok(response)
    }
}

impl Service<Request<Body>> for Gate {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        self.clone().admit(request).map(|response| Ok(response.unwrap_or_else(refusal))).boxed()
    }
}

/// The details carry the error itself, so that the caller gets it with its type.
fn refusal(error: NetworkError) -> Response<Body> {
    let code = match error {
        NetworkError::WrongSecret => Code::Unauthenticated,
        NetworkError::TooLarge { .. } => Code::ResourceExhausted,
        NetworkError::Malformed(_) => Code::InvalidArgument,
        _ => Code::FailedPrecondition,
    };
    let message = error.to_string();
    Status::with_details(code, message, encode(&error.portable()).unwrap_or_default()).into_http()
}
