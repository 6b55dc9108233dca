//! What threads share. This crate's unit tests swap in shuttle's versions, so that they choose the
//! order in which threads run.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

#[cfg(test)]
pub(crate) use {
    crate::interleavings::primitives::{Mutex, Notify, RandomState},
    shuttle::sync::atomic::{AtomicBool, AtomicU32, AtomicU64},
    shuttle::thread,
};
#[cfg(not(test))]
pub(crate) use {
    parking_lot::Mutex,
    std::hash::RandomState,
    std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64},
    std::thread,
    tokio::sync::Notify,
};

/// Blocks any thread, an executor's too, on a future that another running thread will complete.
pub(crate) fn block_on(future: impl Future<Output = ()>) {
    let waker = Waker::from(Arc::new(Parked(thread::current())));
    let mut future = pin!(future);
    while future.as_mut().poll(&mut Context::from_waker(&waker)) == Poll::Pending {
        thread::park();
    }
}

struct Parked(thread::Thread);

impl Wake for Parked {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
