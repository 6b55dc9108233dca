//! A thread with an async runtime of its own.

use std::io;
use std::sync::mpsc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime;

pub(crate) struct Thread {
    id: ThreadId,
    /// Says whether the runtime started, and is disconnected once the thread holds nothing more.
    news: Mutex<mpsc::Receiver<io::Result<()>>>,
}

impl Thread {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> io::Result<Self> {
        let (report, news) = mpsc::channel();
        // The runtime is made on its thread, because dropping one in the caller's async code panics.
        let run = move || match runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                report.send(Ok(())).ok();
                runtime.block_on(work);
            }
            Err(error) => drop(report.send(Err(error))),
        };
        let thread = thread::Builder::new().name("charcloth-cleaner".into()).spawn(run)?;
        news.recv().map_err(io::Error::other)??;
        Ok(Self { id: thread.thread().id(), news: Mutex::new(news) })
    }

    /// Waits at most `patience` for the thread to end, unless this is that thread.
    pub fn wait(&self, patience: Duration) {
        if thread::current().id() != self.id {
            self.news.lock().recv_timeout(patience).ok();
        }
    }
}
