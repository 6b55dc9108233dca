//! Calls to an object store from code that cannot await, each within a time limit.

use std::io::{self, ErrorKind};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{mem, thread};

use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Semaphore, oneshot, watch};

use crate::disk::rest::Rest;

const DELETIONS_AT_ONCE: usize = 16;

pub(super) struct Client {
    pub(super) store: Arc<dyn ObjectStore>,
    timeout: Duration,
    /// Follows a slow failure, or every block would wait as long for a store that is down.
    rest: Rest,
    /// Each deletion under way holds a receiver.
    deleting: watch::Sender<()>,
    deletion_turns: Semaphore,
    undeleted: Mutex<Vec<Path>>,
    io: Handle,
    /// The I/O thread ends when this is dropped.
    _running: oneshot::Sender<()>,
}

impl Client {
    pub(super) fn start(store: Arc<dyn ObjectStore>, timeout: Duration) -> io::Result<Self> {
        let (running, dropped) = oneshot::channel();
        let (report, started) = mpsc::channel();
        // The runtime is the thread's from first to last, since async code may not drop one.
        thread::Builder::new().name("charcloth-objects".into()).spawn(move || {
            match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    report.send(Ok(runtime.handle().clone())).ok();
                    runtime.block_on(dropped).ok()
                }
                Err(error) => report.send(Err(error)).ok(),
            }
        })?;
        Ok(Self {
            store,
            timeout,
            rest: Rest::of(timeout),
            deleting: watch::Sender::default(),
            deletion_turns: Semaphore::new(DELETIONS_AT_ONCE),
            undeleted: Mutex::default(),
            io: started.recv().map_err(io::Error::other)??,
            _running: running,
        })
    }

    /// Blocks the thread, in async code too, while `call` runs on the I/O thread.
    pub(super) fn wait_for<T: Send + 'static>(
        &self,
        call: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        let unanswered = |why| io::Error::new(ErrorKind::TimedOut, format!("{} {why}", self.store));
        if self.rest.is_on() {
            return Err(unanswered("failed a moment ago, and is not asked again yet"));
        }
        let (start, (done, outcome)) = (Instant::now(), mpsc::channel());
        self.io.spawn(async move { done.send(call.await).ok() });
        let outcome = outcome.recv_timeout(self.timeout);
        let outcome = outcome.unwrap_or_else(|_| Err(unanswered("does not answer")));
        if outcome.is_err() && start.elapsed() > self.timeout / 10 {
            self.rest.begin();
        }
        outcome
    }

    /// Deletes an object once it is `ready`. It does not wait, as blocks are removed from `Drop`.
    pub(super) fn delete(self: &Arc<Self>, ready: impl Future<Output = Path> + Send + 'static) {
        let (client, under_way) = (self.clone(), self.deleting.subscribe());
        self.io.spawn(async move {
            let path = ready.await;
            if client.delete_now(&path).await.is_err() {
                client.undeleted.lock().push(path);
            }
            drop(under_way);
        });
    }

    /// Waits for the deletions under way, and tries once more those that have failed.
    pub(super) fn finish_deleting(self: &Arc<Self>) -> io::Result<()> {
        let client = self.clone();
        self.wait_for(async move {
            client.deleting.closed().await;
            let undeleted = mem::take(&mut *client.undeleted.lock());
            let retries = undeleted.iter().map(|path| client.delete_now(path));
            futures::future::join_all(retries).await.into_iter().collect()
        })
    }

    async fn delete_now(&self, path: &Path) -> io::Result<()> {
        let _turn = self.deletion_turns.acquire().await;
        match self.store.delete(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}
