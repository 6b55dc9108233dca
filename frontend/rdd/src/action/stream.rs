//! Reading records as they are computed.

use std::borrow::Cow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use futures::future::maybe_done;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryFutureExt};
use tokio::sync::mpsc;

use crate::run::{Attempt, Caller, refuse_nesting, run_tasks};
use crate::sink::{Flow, Stop};
use crate::store::Chunker;
use crate::{Rdd, RddError, Result, StageKind, Storable};

impl<T: Storable> Rdd<T> {
    /// Every record in order, computed a partition at a time and only a little ahead of the
    /// reader. It ends after an error, and dropping it cancels the work.
    #[track_caller]
    pub fn stream(&self) -> BoxStream<'static, Result<T>> {
        let (rdd, caller) = (self.clone(), Caller::of("stream"));
        let partitions = self.num_partitions().map_ok(move |count| {
            stream::iter(0..count).flat_map(move |partition| rdd.runs(partition, caller))
        });
        records(partitions.try_flatten_stream())
    }

    /// Like [`stream`](Self::stream), for one partition. Each takes a thread while it is read.
    #[track_caller]
    pub fn stream_partition(&self, partition: usize) -> BoxStream<'static, Result<T>> {
        records(self.runs(partition, Caller::of("stream")))
    }

    #[track_caller]
    fn runs(
        &self,
        partition: usize,
        caller: Caller,
    ) -> impl Stream<Item = Result<Vec<T>>> + use<T> {
        let (sender, mut receiver) = mpsc::channel(2);
        let job = self.job(move |rdd| async move {
            if partition >= rdd.node().partitions() {
                return Err(RddError::NoSuchPartition(partition, rdd.node().partitions()));
            }
            refuse_nesting()?;
            rdd.node().check_readable_on_driver()?;
            let (source, sent) = (rdd.clone(), AtomicUsize::new(0));
            let send = move |attempt: &Attempt, at| source.send(attempt, at, &sender, &sent);
            run_tasks(caller, rdd.erased(), StageKind::Streamed, [partition], send).await
        });
        let mut job = Box::pin(maybe_done(job));
        let mut has_ended = false;
        stream::poll_fn(move |context| {
            has_ended = has_ended || job.as_mut().poll(context).is_ready();
            match receiver.poll_recv(context) {
                Poll::Ready(Some(run)) => Poll::Ready(Some(Ok(run))),
                Poll::Ready(None) if has_ended => {
                    Poll::Ready(job.as_mut().take_output().and_then(Result::err).map(Err))
                }
                _ => Poll::Pending,
            }
        })
    }

    /// A retry passes over the records that an earlier attempt has sent.
    fn send(
        &self,
        attempt: &Attempt,
        partition: usize,
        sender: &mpsc::Sender<Vec<T>>,
        sent: &AtomicUsize,
    ) -> Flow {
        let send = |run: Vec<T>| {
            sent.fetch_add(run.len(), Relaxed);
            sender.blocking_send(run).map_err(|_| Stop::Cancelled)
        };
        let mut to_skip = sent.load(Relaxed);
        let mut chunker = Chunker::new(attempt.engine.budget.chunk_bytes);
        let mut gather = attempt.each(|record: Cow<T>| {
            if to_skip > 0 {
                to_skip -= 1;
            } else if chunker.push(record.into_owned()) {
                send(chunker.take_alone().records)?;
            }
            Ok(())
        });
        self.read(attempt, partition, &mut gather)?;
        chunker.finish().map_or(Ok(()), |last| send(last.records))
    }
}

/// The records of `runs`, up to and including the first error.
fn records<T: Send + 'static>(
    runs: impl Stream<Item = Result<Vec<T>>> + Send + 'static,
) -> BoxStream<'static, Result<T>> {
    let (mut runs, mut run) = (Some(Box::pin(runs)), Vec::new().into_iter());
    let next = move |context: &mut std::task::Context| loop {
        if let Some(record) = run.next() {
            return Poll::Ready(Some(Ok(record)));
        }
        let Some(source) = &mut runs else { return Poll::Ready(None) };
        match std::task::ready!(source.poll_next_unpin(context)) {
            Some(Ok(records)) => run = records.into_iter(),
            end => {
                runs = None;
                return Poll::Ready(end.and_then(Result::err).map(Err));
            }
        }
    };
    stream::poll_fn(next).boxed()
}
