//! The network's own threads.

use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

use crate::{NetworkError, Result};

/// A runtime that may be dropped anywhere, async code included.
pub(crate) struct Threads {
    runtime: Option<Runtime>,
    pub(crate) handle: Handle,
}

impl Threads {
    pub(crate) fn start(name: &str, count: usize) -> Result<Self> {
        let mut builder = Builder::new_multi_thread();
        builder.thread_name(name).worker_threads(count.max(1)).enable_all();
        let runtime = builder.build().map_err(NetworkError::Threads)?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Where one side's futures run. It does not keep the threads alive.
#[derive(Clone)]
pub(crate) struct Runtimes {
    /// Sockets and timers. Nothing here may block, or heartbeats would be late.
    pub(crate) io: Handle,
    /// Whatever touches blocks, and so may wait for a disk or run a codec.
    pub(crate) storage: Handle,
}

impl Runtimes {
    pub(crate) fn start() -> Result<(Self, [Threads; 2])> {
        let io = Threads::start("charcloth-io", 2)?;
        let storage = Threads::start("charcloth-blocks", 4)?;
        Ok((Self { io: io.handle.clone(), storage: storage.handle.clone() }, [io, storage]))
    }
}

/// A spawned future, which is cancelled if this is dropped.
pub(crate) struct Task<T>(JoinHandle<T>);

impl<T: Send + 'static> Task<T> {
    pub(crate) fn spawn(on: &Handle, future: impl Future<Output = T> + Send + 'static) -> Self {
        Self(on.spawn(future))
    }

    /// Returns once the future has been dropped.
    pub(crate) async fn cancel(mut self) {
        self.0.abort();
        (&mut self.0).await.ok();
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map_err(|error| match error.is_panic() {
            true => NetworkError::HandlerPanicked,
            false => NetworkError::Stopped,
        })
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Must be polled on one of the network's runtimes, which have timers.
pub(crate) async fn within<T>(
    limit: Duration,
    future: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::time::timeout(limit, future).await.map_err(|_| NetworkError::TimedOut(limit))?
}

/// Blocks the thread, in async code too, while `future` runs on other threads. `None` if it takes
/// longer than `limit`, or if they have stopped.
pub(crate) fn wait_for<T: Send + 'static>(
    on: &Handle,
    limit: Duration,
    future: impl Future<Output = T> + Send + 'static,
) -> Option<T> {
    let (done, outcome) = mpsc::channel();
    on.spawn(async move { done.send(future.await).ok() });
    outcome.recv_timeout(limit).ok()
}
