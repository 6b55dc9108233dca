//! How records move through a stage.
//!
//! Each step pushes its records into the next step's [`Sink`], one at a time, so a stage's steps
//! run fused and hold one record between them. A record is lent when a block owns it, and given
//! when a step has just made it.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use charcloth_storage_core::StorageError;

use crate::run::Attempt;
use crate::{RddError, Record};

/// Whether more records are wanted.
pub(crate) type Flow<T = ()> = Result<T, Stop>;

pub(crate) enum Stop {
    /// The sink has all that it needs, which is no failure.
    Enough,
    Cancelled,
    Failed(Box<RddError>),
}

impl From<RddError> for Stop {
    fn from(error: RddError) -> Self {
        Self::Failed(Box::new(error))
    }
}

impl From<StorageError> for Stop {
    fn from(error: StorageError) -> Self {
        RddError::from(error).into()
    }
}

/// For whoever raised [`Stop::Enough`], so that it goes no further.
pub(crate) fn until_enough(flow: Flow) -> Flow {
    match flow {
        Err(Stop::Enough) => Ok(()),
        other => other,
    }
}

/// The provided methods are compiled for each sink, so its closure is inlined in their loops.
pub(crate) trait Sink<T: Record> {
    fn give(&mut self, record: T) -> Flow;

    fn lend(&mut self, record: &T) -> Flow;

    fn lend_all(&mut self, records: &[T]) -> Flow {
        records.iter().try_for_each(|record| self.lend(record))
    }

    fn give_all(&mut self, records: Vec<T>) -> Flow {
        records.into_iter().try_for_each(|record| self.give(record))
    }

    /// The count, if that is all that the sink keeps. A block can then add to it undecoded.
    fn tally(&mut self) -> Option<&mut u64> {
        None
    }
}

impl<T: Record> dyn Sink<T> + '_ {
    #[inline(always)]
    pub fn push(&mut self, record: Cow<'_, T>) -> Flow {
        match record {
            Cow::Owned(record) => self.give(record),
            Cow::Borrowed(record) => self.lend(record),
        }
    }
}

/// A closure as a sink. It stops at the next record when its job is cancelled.
pub(crate) struct Each<'a, F>(&'a Attempt<'a>, F);

impl Attempt<'_> {
    pub(crate) fn each<T: Record, F: FnMut(Cow<'_, T>) -> Flow>(&self, take: F) -> Each<'_, F> {
        Each(self, take)
    }
}

impl<T: Record, F: FnMut(Cow<'_, T>) -> Flow> Sink<T> for Each<'_, F> {
    #[inline(always)]
    fn give(&mut self, record: T) -> Flow {
        self.0.proceed()?;
        (self.1)(Cow::Owned(record))
    }

    #[inline(always)]
    fn lend(&mut self, record: &T) -> Flow {
        self.0.proceed()?;
        (self.1)(Cow::Borrowed(record))
    }
}

pub(crate) struct Tally<'a>(pub &'a Attempt<'a>, pub u64);

impl<T: Record> Sink<T> for Tally<'_> {
    fn give(&mut self, record: T) -> Flow {
        self.lend(&record)
    }

    fn lend(&mut self, _: &T) -> Flow {
        self.1 += 1;
        self.0.proceed()
    }

    fn lend_all(&mut self, records: &[T]) -> Flow {
        self.1 += records.len() as u64;
        self.0.proceed()
    }

    fn tally(&mut self) -> Option<&mut u64> {
        Some(&mut self.1)
    }
}

/// Keeps a [`Stop`] from a user's closure, which cannot pass it on, until the closure returns.
#[derive(Default)]
pub(crate) struct Halt {
    raised: Cell<bool>,
    stop: RefCell<Option<Stop>>,
}

impl Halt {
    #[inline]
    pub fn is_raised(&self) -> bool {
        self.raised.get()
    }

    /// Keeps the first stop.
    #[inline]
    pub fn note(&self, flow: Flow) {
        if let Err(stop) = flow {
            self.raised.set(true);
            self.stop.borrow_mut().get_or_insert(stop);
        }
    }

    #[inline]
    pub fn into_flow(self) -> Flow {
        self.stop.into_inner().map_or(Ok(()), Err)
    }
}

/// Where a closure puts the records that it makes.
pub struct Output<'a, T> {
    sink: &'a mut dyn Sink<T>,
    halt: &'a Halt,
}

impl<'a, T: Record> Output<'a, T> {
    pub(crate) fn new(sink: &'a mut dyn Sink<T>, halt: &'a Halt) -> Self {
        Self { sink, halt }
    }

    /// Passes a record on.
    #[inline]
    pub fn push(&mut self, record: T) {
        self.send(Cow::Owned(record));
    }

    /// Passes on a record that the closure keeps. It is cloned only if a later step must own it.
    #[inline]
    pub fn lend(&mut self, record: &T) {
        self.send(Cow::Borrowed(record));
    }

    /// Passes records on until they end, or no more are wanted.
    #[inline]
    pub fn extend(&mut self, records: impl IntoIterator<Item = T>) {
        if !self.is_closed() {
            let mut records = records.into_iter();
            self.halt.note(records.try_for_each(|record| self.sink.give(record)));
        }
    }

    /// Whether further records are ignored, because the job has enough, has failed or is cancelled.
    pub fn is_closed(&self) -> bool {
        self.halt.is_raised()
    }

    #[inline]
    fn send(&mut self, record: Cow<'_, T>) {
        if !self.is_closed() {
            self.halt.note(self.sink.push(record));
        }
    }
}
