//! Naming the rule that a failure breaks, and turning a hang into a failure.

use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a wait lasts before it is taken for a hang. No rule is about speed.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Runs `check`, and puts the rule's name on any panic, the plug-in's own included.
pub(crate) fn rule<T>(name: &str, check: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|cause| {
        let text = cause.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(cause.downcast_ref().copied()).unwrap_or("a panic");
        panic::resume_unwind(Box::new(format!("broken rule: {name}\n{cause}")))
    })
}

/// Runs a future on this thread, outside any runtime.
pub(crate) fn wait<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let (mut future, start) = (pin!(future), Instant::now());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        thread::park_timeout(PATIENCE.saturating_sub(start.elapsed()));
        assert!(start.elapsed() < PATIENCE, "no answer came in {PATIENCE:?}");
    }
}

/// Runs `work` on several threads at once, and gives their results. Each is told its number.
pub(crate) fn on_threads<T: Send>(work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..3).map(|number| scope.spawn(move || work(number))).collect();
        let results = threads.into_iter().map(|thread| thread.join());
        results.map(|result| result.unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
    })
}
