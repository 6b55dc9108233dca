//! Runs one clean-up, so that its failure reaches no other.

use std::any::Any;
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::{Cleaned, CleanerListener};

pub(crate) type Listeners = Arc<[Arc<dyn CleanerListener>]>;

pub(crate) struct Cleanup {
    pub what: Cleaned,
    pub work: BoxFuture<'static, Result<(), Box<dyn Error + Send + Sync>>>,
}

impl Cleanup {
    pub async fn run(self, listeners: Listeners) {
        let Self { what, work } = self;
        match AssertUnwindSafe(work).catch_unwind().await {
            Ok(Ok(())) => {
                for listener in listeners.iter() {
                    survive("a listener", || listener.cleaned(what));
                }
            }
            Ok(Err(error)) => tracing::error!("cannot clean {what:?}: {error}"),
            Err(panic) => tracing::error!("cleaning {what:?} panicked: {}", message(&*panic)),
        }
    }
}

/// Calls a user's code, and logs its panic in place of passing it on.
pub(crate) fn survive(who: &str, call: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(call)) {
        tracing::error!("{who} of the cleaner panicked: {}", message(&*panic));
    }
}

fn message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
