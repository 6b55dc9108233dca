//! Making calls.

use std::future::poll_fn;
use std::sync::Arc;

use tokio::runtime::Handle;
use tonic::Status;
use tonic::codegen::Service;
use tonic::codegen::http::header::{CONTENT_TYPE, TE};
use tonic::codegen::http::{self, HeaderValue, Request, Uri};
use tonic::metadata::GRPC_CONTENT_TYPE;
use tonic::transport::{Channel, Endpoint};

use super::{
    CONNECTION_WINDOW, Credentials, FRAME_SIZE, Incoming, Method, Outgoing, STREAM_WINDOW, decode,
    outgoing,
};
use crate::error::with_causes;
use crate::settings::Rules;
use crate::{NetworkError, Result};

/// One connection, which is made by the first call, kept, and made again if it breaks.
#[derive(Clone)]
pub(crate) struct Client {
    address: Arc<str>,
    channel: Channel,
    credentials: Arc<Credentials>,
}

impl Client {
    pub(crate) fn new(
        address: &str,
        credentials: &Arc<Credentials>,
        rules: &Rules,
        io: &Handle,
    ) -> Result<Self> {
        let invalid = |cause: tonic::transport::Error| {
            NetworkError::InvalidSettings(format!(
                "cannot dial '{address}': {}",
                with_causes(&cause)
            ))
        };
        let tls = credentials.client_tls();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .map_err(invalid)?
            .tcp_nodelay(true)
            .connect_timeout(rules.timeout)
            .http2_keep_alive_interval(rules.heartbeat_interval)
            .keep_alive_timeout(rules.timeout)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_SIZE);
        if let Some(tls) = tls {
            endpoint = endpoint.tls_config(tls.timeout(rules.timeout)).map_err(invalid)?;
        }
        let _inside = io.enter();
        let channel = endpoint.connect_lazy();
        Ok(Self { address: address.into(), channel, credentials: credentials.clone() })
    }

    /// Returns once the server has accepted the call. It needs no runtime.
    pub(crate) async fn call(&self, method: Method, messages: Outgoing) -> Result<Incoming> {
        let mut request = Request::new(outgoing::body(messages, None));
        *request.method_mut() = http::Method::POST;
        *request.uri_mut() = Uri::from_static(method.path());
        let headers = request.headers_mut();
        headers.insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
        headers.insert(TE, HeaderValue::from_static("trailers"));
        self.credentials.present(headers);

        let failed = |cause: tonic::transport::Error| {
            NetworkError::Connection(format!("{}: {}", self.address, with_causes(&cause)))
        };
        let mut channel = self.channel.clone();
        poll_fn(|context| channel.poll_ready(context)).await.map_err(failed)?;
        let response = channel.call(request).await.map_err(failed)?;
        match Status::from_header_map(response.headers()) {
            Some(refusal) => Err(decode(refusal.details())
                .unwrap_or_else(|_| NetworkError::Remote(refusal.to_string()))),
            None => Ok(Incoming::new(response.into_body())),
        }
    }
}
