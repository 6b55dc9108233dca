//! Removes the blocks and spills on disk when the process is told to end.

use std::{io, process, thread};

use charcloth::Context;
use futures::future::{BoxFuture, FutureExt, select_all};
use tokio::runtime::{self, Runtime};

/// Signals have a runtime of their own, because every worker may be busy or stuck on a full pipe.
pub struct Signals {
    runtime: Runtime,
    /// Each ends with its signal's number.
    arrivals: Vec<BoxFuture<'static, i32>>,
}

impl Signals {
    /// From here on a signal waits for [`Self::stop_on_arrival`].
    pub fn catch() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_io().build()?;
        let arrivals = runtime.block_on(async { listen() })?;
        Ok(Self { runtime, arrivals })
    }

    pub fn stop_on_arrival(self, ctx: Context) {
        thread::spawn(move || {
            let (number, ..) = self.runtime.block_on(select_all(self.arrivals));
            // Queries fail once their blocks are gone: keep them from reporting it.
            let _silence = io::stderr().lock();
            ctx.stop();
            process::exit(128 + number);
        });
    }
}

#[cfg(unix)]
fn listen() -> io::Result<Vec<BoxFuture<'static, i32>>> {
    use tokio::signal::unix::{SignalKind, signal};

    let arrival = |kind: SignalKind| {
        let mut signal = signal(kind)?;
        Ok(async move { signal.recv().map(|_| kind.as_raw_value()).await }.boxed())
    };
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()];
    kinds.into_iter().map(arrival).collect()
}

#[cfg(windows)]
fn listen() -> io::Result<Vec<BoxFuture<'static, i32>>> {
    const SIGINT: i32 = 2;
    let mut signal = tokio::signal::windows::ctrl_c()?;
    Ok(vec![async move { signal.recv().map(|_| SIGINT).await }.boxed()])
}
