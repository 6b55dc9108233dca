//! Shuttle's primitives, in the shape of those that they stand in for.

use std::future::poll_fn;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::PoisonError;
use std::task::{Poll, Waker};

use shuttle::sync::MutexGuard;

/// Not random, or a schedule that walks a map could not be replayed.
pub(crate) type RandomState = BuildHasherDefault<DefaultHasher>;

#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(shuttle::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Notify(Mutex<Listeners>);

#[derive(Default)]
struct Listeners {
    notifications: u64,
    wakers: Vec<Waker>,
}

impl Notify {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// As with tokio's, a listener hears the notifications that follow this call, polled or not.
    pub(crate) fn notified(&self) -> impl Future<Output = ()> {
        let missed = self.0.lock().notifications;
        poll_fn(move |context| {
            let mut listeners = self.0.lock();
            if listeners.notifications > missed {
                return Poll::Ready(());
            }
            listeners.wakers.push(context.waker().clone());
            Poll::Pending
        })
    }

    pub(crate) fn notify_waiters(&self) {
        let mut listeners = self.0.lock();
        listeners.notifications += 1;
        listeners.wakers.drain(..).for_each(Waker::wake);
    }
}
