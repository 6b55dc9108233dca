//! Feeding a hash table from a tight loop.
//!
//! A look-up mostly waits for memory. Records that come one by one, through a stage's calls, wait
//! in turn. A few dozen in one loop wait together.

use std::borrow::Cow;

use get_size2::GetSize;

use super::scale::Scale;
use crate::run::Attempt;
use crate::sink::{Flow, Sink};
use crate::{Rdd, Record};

const BATCH_BYTES: usize = 4 << 10;

impl<T: Record + GetSize> Rdd<T> {
    /// Calls `take` on each record of a partition, in order, and a little after it is made.
    #[inline]
    pub(crate) fn read_batched(
        &self,
        attempt: &Attempt,
        partition: usize,
        take: impl FnMut(Cow<T>) -> Flow,
    ) -> Flow {
        let mut batch =
            Batch { records: Vec::new(), bytes: 0, scale: Scale::new(), sink: attempt.each(take) };
        self.read(attempt, partition, &mut batch)?;
        batch.flush()
    }
}

struct Batch<T, S> {
    records: Vec<T>,
    bytes: usize,
    scale: Scale,
    sink: S,
}

impl<T: Record, S: Sink<T>> Batch<T, S> {
    #[inline(never)]
    fn flush(&mut self) -> Flow {
        self.bytes = 0;
        self.records.drain(..).try_for_each(|record| self.sink.give(record))
    }
}

impl<T: Record + GetSize, S: Sink<T>> Sink<T> for Batch<T, S> {
    fn give(&mut self, record: T) -> Flow {
        self.bytes += size_of::<T>().max(1) + self.scale.heap(&record);
        self.records.push(record);
        if self.bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    fn lend(&mut self, record: &T) -> Flow {
        if !self.records.is_empty() {
            self.flush()?;
        }
        self.sink.lend(record)
    }

    fn lend_all(&mut self, records: &[T]) -> Flow {
        self.flush()?;
        self.sink.lend_all(records)
    }

    fn give_all(&mut self, records: Vec<T>) -> Flow {
        self.flush()?;
        self.sink.give_all(records)
    }
}
