//! The queue, and the loop that works it off.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::Cleaned;
use crate::cleanup::{Cleanup, Listeners};

pub(crate) enum Request {
    Clean(Cleanup),
    /// The sender is dropped when there is next nothing to do.
    TellWhenIdle(oneshot::Sender<()>),
    StopWhenIdle,
}

pub(crate) struct Queue(mpsc::UnboundedSender<Request>);

impl Queue {
    /// A request that comes after the worker has stopped is dropped.
    pub fn push(&self, request: Request) {
        self.0.send(request).ok();
    }
}

pub(crate) struct Worker {
    requests: mpsc::UnboundedReceiver<Request>,
    listeners: Listeners,
}

impl Worker {
    pub fn new(listeners: Listeners) -> (Self, Queue) {
        let (queue, requests) = mpsc::unbounded_channel();
        (Self { requests, listeners }, Queue(queue))
    }

    pub async fn run(mut self) {
        // A shuffle has output on every node, so waiting for it would hold up all the rest.
        let mut shuffles = JoinSet::new();
        let mut awaiting_idle = Vec::new();
        let mut is_stopping = false;
        loop {
            tokio::select! {
                Some(request) = self.requests.recv() => match request {
                    Request::Clean(cleanup @ Cleanup { what: Cleaned::Shuffle(_), .. }) => {
                        shuffles.spawn(cleanup.run(Arc::clone(&self.listeners)));
                    }
                    Request::Clean(cleanup) => cleanup.run(Arc::clone(&self.listeners)).await,
                    Request::TellWhenIdle(waiter) => awaiting_idle.push(waiter),
                    Request::StopWhenIdle => is_stopping = true,
                },
                Some(_) = shuffles.join_next() => {}
                else => return,
            }
            if self.requests.is_empty() && shuffles.is_empty() {
                awaiting_idle.clear();
                if is_stopping {
                    return;
                }
            }
        }
    }
}
