//! The port, and the thread that serves it.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio::runtime::{self, Runtime};
use tokio::sync::oneshot;

use super::{Sources, budget, routes};
use crate::{Error, Result};

/// It has a thread of its own, so that it answers while every worker is busy. Dropping it closes
/// the port and lets go of the sources.
pub(crate) struct Server {
    address: SocketAddr,
    /// The thread ends when the sender is dropped.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    pub(super) fn start(port: u16, sources: Sources) -> Result<Self> {
        let server = bind(port).and_then(|listener| Self::serve(listener, Arc::new(sources)));
        let server = server.map_err(|source| Error::StatusPage { port, source })?;
        tracing::info!(url = server.url(), "serving the status page");
        Ok(server)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn serve(listener: TcpListener, sources: Arc<Sources>) -> io::Result<Self> {
        let address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        let (stop, stopped) = oneshot::channel();
        let (report, started) = mpsc::channel();
        // The runtime is made and dropped on the thread, because the caller may be inside another.
        let run = move || match with_runtime(listener) {
            Ok((runtime, listener)) => runtime.block_on(async {
                let _ = report.send(Ok(()));
                tokio::select! {
                    _ = axum::serve(listener, routes::router(sources.clone())) => {}
                    () = budget::keep_history(&sources) => {}
                    _ = stopped => {}
                }
            }),
            Err(error) => drop(report.send(Err(error))),
        };
        let thread = thread::Builder::new().name("charcloth-ui".into()).spawn(run)?;
        started.recv().map_err(io::Error::other)??;
        Ok(Self { address, running: Some((stop, thread)) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A page may hold the last handle of an RDD, whose closures may hold the context.
            if thread.thread().id() != thread::current().id() {
                let _ = thread.join();
            }
        }
    }
}

/// The first free port from `port` on.
fn bind(port: u16) -> io::Result<TcpListener> {
    let is_taken = |error: &io::Error| error.kind() == ErrorKind::AddrInUse;
    let mut attempts = (port..=u16::MAX).map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)));
    let found = attempts.find(|attempt| !attempt.as_ref().is_err_and(is_taken));
    found.unwrap_or_else(|| Err(ErrorKind::AddrInUse.into()))
}

fn with_runtime(listener: TcpListener) -> io::Result<(Runtime, tokio::net::TcpListener)> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(async { listener.try_into() })?;
    Ok((runtime, listener))
}
