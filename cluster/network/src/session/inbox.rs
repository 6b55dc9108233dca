//! The receiving half of a session.

use std::ops::ControlFlow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::Link;
use super::link::Envelope;
use crate::grpc::{Incoming, Message};
use crate::runtime::{Task, within};
use crate::{NetworkError, Result};

/// A reply's payload, to come.
pub(crate) type Answer = BoxFuture<'static, Result<Bytes>>;

/// What one side does with the other's messages. It is called in their order, and must not block.
pub(crate) trait Responder: Sync {
    type Request: DeserializeOwned + Send;
    type Notice: DeserializeOwned + Send;

    /// Breaking ends the session.
    fn notice(&self, notice: Self::Notice) -> ControlFlow<()>;

    /// The answer, and where to run it.
    fn request(&self, request: Self::Request, payload: Bytes) -> (&Handle, Answer);
}

impl<Request: Serialize + 'static, Notice: Serialize + 'static> Link<Request, Notice> {
    /// Reads messages and sends heartbeats until a notice ends the session, or until it fails. The
    /// caller then closes the link. This must run on the I/O runtime.
    pub(crate) async fn run(
        self: &Arc<Self>,
        incoming: Incoming,
        responder: &impl Responder,
    ) -> Result<()> {
        tokio::select! {
            ended = self.read(incoming, responder) => ended,
            error = self.beat() => Err(error),
            () = self.closed() => Err(NetworkError::Connection("this side closed it".into())),
        }
    }

    async fn beat(&self) -> NetworkError {
        loop {
            tokio::time::sleep(self.rules.heartbeat_interval).await;
            if let Err(error) = self.send(Envelope::Heartbeat, None) {
                return error;
            }
        }
    }

    async fn read(
        self: &Arc<Self>,
        mut incoming: Incoming,
        responder: &impl Responder,
    ) -> Result<()> {
        loop {
            let next = within(self.rules.timeout, incoming.next(self.rules.max_message_size));
            let Some(Message { head, mut parts }) = next.await? else {
                return Err(NetworkError::Connection("the other side closed it".into()));
            };
            let payload = parts.pop().unwrap_or_default();
            match head {
                Envelope::Heartbeat => {}
                Envelope::Notice(notice) => {
                    if responder.notice(notice).is_break() {
                        return Ok(());
                    }
                }
                Envelope::Request(number, request) => {
                    self.answer(number, || responder.request(request, payload));
                }
                Envelope::Reply(number, outcome) => {
                    if let Some(caller) = self.calls.lock().awaited.remove(&number) {
                        // The caller may have given up just now.
                        caller.send(outcome.map(|()| payload)).ok();
                    }
                }
                Envelope::Cancel(number) => {
                    let cancelled = self.calls.lock().answering.remove(&number);
                    drop(cancelled);
                }
            }
            // A flood of reports must not keep this thread from other sessions.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn answer<'a>(self: &Arc<Self>, number: u64, begin: impl FnOnce() -> (&'a Handle, Answer)) {
        // Before it begins, so that a request is either refused by a leaving node or waited for.
        let busy = self.busy.subscribe();
        let ((runtime, answer), link) = (begin(), self.clone());
        let reply = async move {
            let answer = AssertUnwindSafe(answer).catch_unwind().await;
            link.reply(number, answer.unwrap_or(Err(NetworkError::HandlerPanicked)));
            let finished = link.calls.lock().answering.remove(&number);
            drop((finished, busy));
        };
        // Locked first, or a quick task would look for itself before it was there.
        let mut calls = self.calls.lock();
        calls.answering.insert(number, Task::spawn(runtime, reply));
    }

    fn reply(&self, number: u64, answer: Result<Bytes>) {
        let sent = answer.and_then(|bytes| self.send(Envelope::Reply(number, Ok(())), Some(bytes)));
        if let Err(error) = sent {
            // If this fails too the session has ended, and nobody is waiting.
            self.send(Envelope::Reply(number, Err(error.portable())), None).ok();
        }
    }
}
