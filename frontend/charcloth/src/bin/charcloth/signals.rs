//! Removes the blocks and spills on disk when the process is told to end.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, process, thread};

use charcloth::Context;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::runtime::{self, Runtime};

const SIGINT: i32 = 2;

/// Signals have a runtime of their own, because every worker may be busy or stuck on a full pipe.
pub struct Signals {
    runtime: Runtime,
    /// The number of each signal.
    arrivals: BoxStream<'static, i32>,
}

/// Ctrl-C, which ends a script, but at the prompt only the running statement.
#[derive(Clone, Default)]
pub struct Interrupts {
    cancel_statements: Arc<AtomicBool>,
    has_arrived: Arc<AtomicBool>,
}

impl Interrupts {
    pub fn cancel_statements(&self) {
        self.cancel_statements.store(true, SeqCst);
    }

    pub fn has_arrived(&self) -> bool {
        self.has_arrived.load(SeqCst)
    }

    pub fn forget(&self) {
        self.has_arrived.store(false, SeqCst);
    }
}

impl Signals {
    /// From here on a signal waits for [`Self::stop_on_arrival`].
    pub fn catch() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_io().build()?;
        let arrivals = runtime.block_on(async { listen() })?;
        Ok(Self { runtime, arrivals })
    }

    pub fn stop_on_arrival(mut self, ctx: Context) -> Interrupts {
        let interrupts = Interrupts::default();
        let Interrupts { cancel_statements, has_arrived } = interrupts.clone();
        thread::spawn(move || {
            while let Some(number) = self.runtime.block_on(self.arrivals.next()) {
                if number == SIGINT && cancel_statements.load(SeqCst) {
                    has_arrived.store(true, SeqCst);
                } else {
                    // Queries fail once their blocks are gone: keep them from reporting it.
                    let _silence = io::stderr().lock();
                    ctx.stop();
                    process::exit(128 + number);
                }
            }
        });
        interrupts
    }
}

#[cfg(unix)]
fn listen() -> io::Result<BoxStream<'static, i32>> {
    use tokio::signal::unix::{SignalKind, signal};

    let arrivals = |kind: SignalKind| {
        let mut signal = signal(kind)?;
        let arrivals = stream::poll_fn(move |context| signal.poll_recv(context));
        io::Result::Ok(arrivals.map(move |()| kind.as_raw_value()))
    };
    Ok(stream::select(arrivals(SignalKind::interrupt())?, arrivals(SignalKind::terminate())?)
        .boxed())
}

#[cfg(windows)]
fn listen() -> io::Result<BoxStream<'static, i32>> {
    let mut signal = tokio::signal::windows::ctrl_c()?;
    Ok(stream::poll_fn(move |context| signal.poll_recv(context)).map(|()| SIGINT).boxed())
}
