//! The sending half of a session.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::grpc::{Encoded, Outgoing, decode};
use crate::runtime::Task;
use crate::settings::Rules;
use crate::{NetworkError, Result};

/// The most queued messages that are sent in one write.
const BATCH: usize = 1024;

/// A request and its reply may each have a payload, as their one part.
#[derive(Serialize, Deserialize)]
pub(super) enum Envelope<Request, Notice> {
    Heartbeat,
    Notice(Notice),
    Request(u64, Request),
    Reply(u64, Result<()>),
    Cancel(u64),
}

/// Sends requests and notices, in order and without waiting. It needs no runtime.
pub(crate) struct Link<Request, Notice> {
    pub(super) rules: Rules,
    outbox: mpsc::UnboundedSender<Encoded>,
    pub(super) calls: Mutex<Calls>,
    /// Each request that this side is answering holds a receiver.
    pub(super) busy: watch::Sender<()>,
    pub(super) closed: CancellationToken,
    lost: Box<dyn Fn() -> NetworkError + Send + Sync>,
    sends: PhantomData<fn(Request, Notice)>,
}

#[derive(Default)]
pub(super) struct Calls {
    sent: u64,
    pub(super) awaited: HashMap<u64, oneshot::Sender<Result<Bytes>>>,
    pub(super) answering: HashMap<u64, Task<()>>,
}

impl<Request: Serialize, Notice: Serialize> Link<Request, Notice> {
    /// `lost` is the error of the requests that the session's end leaves unanswered.
    pub(crate) fn new(
        rules: Rules,
        lost: impl Fn() -> NetworkError + Send + Sync + 'static,
    ) -> (Arc<Self>, Outgoing) {
        let (outbox, queued) = mpsc::unbounded();
        let link = Self {
            rules,
            outbox,
            calls: Mutex::default(),
            busy: watch::Sender::new(()),
            closed: CancellationToken::new(),
            lost: Box::new(lost),
            sends: PhantomData,
        };
        let batches = queued.ready_chunks(BATCH).map(|messages| {
            let mut batch = Encoded::default();
            messages.into_iter().for_each(|message| batch.append(message));
            batch
        });
        (Arc::new(link), batches.boxed())
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.rules.timeout
    }

    pub(crate) fn notify(&self, notice: Notice) -> Result<()> {
        self.send(Envelope::Notice(notice), None)
    }

    /// Dropping the future cancels the other side's work.
    pub(crate) async fn request(&self, request: Request, payload: Option<Bytes>) -> Result<Bytes> {
        let (answer, reply) = oneshot::channel();
        let awaited = Awaited::new(self, answer);
        self.send(Envelope::Request(awaited.number, request), payload)?;
        reply.await.map_err(|_| (self.lost)())?
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        decode(&self.request(request, None).await?)
    }

    /// Waits until every request of the other side's has been answered.
    pub(crate) async fn idle(&self) {
        self.busy.closed().await;
    }

    /// Fails this side's requests and cancels the other's. What is queued is still sent.
    pub(crate) fn close(&self) {
        // First, so that a request either finds the link closed or is among those failed below.
        self.outbox.close_channel();
        self.closed.cancel();
        let mut calls = self.calls.lock();
        let ended = (mem::take(&mut calls.awaited), mem::take(&mut calls.answering));
        drop((calls, ended));
    }

    pub(crate) async fn closed(&self) {
        self.closed.cancelled().await;
    }

    pub(super) fn send(
        &self,
        envelope: Envelope<Request, Notice>,
        payload: Option<Bytes>,
    ) -> Result<()> {
        let parts = Vec::from_iter(payload);
        let message = Encoded::message(&envelope, parts, self.rules.max_message_size)?;
        // If the connection has broken, the request fails when its end has been dealt with.
        match self.outbox.unbounded_send(message) {
            Err(_) if self.closed.is_cancelled() => Err((self.lost)()),
            _ => Ok(()),
        }
    }
}

/// Withdraws a request on drop, unless it has been answered.
struct Awaited<'a, Request: Serialize, Notice: Serialize> {
    link: &'a Link<Request, Notice>,
    number: u64,
}

impl<'a, Request: Serialize, Notice: Serialize> Awaited<'a, Request, Notice> {
    fn new(link: &'a Link<Request, Notice>, answer: oneshot::Sender<Result<Bytes>>) -> Self {
        let mut calls = link.calls.lock();
        calls.sent += 1;
        let number = calls.sent;
        calls.awaited.insert(number, answer);
        Self { link, number }
    }
}

impl<Request: Serialize, Notice: Serialize> Drop for Awaited<'_, Request, Notice> {
    fn drop(&mut self) {
        if self.link.calls.lock().awaited.remove(&self.number).is_some() {
            // If this fails the session has ended, which cancels the request too.
            self.link.send(Envelope::Cancel(self.number), None).ok();
        }
    }
}
