//! Gathering records into chunks of a known deep size.

use std::any::Any;
use std::mem;
use std::sync::Arc;

use charcloth_storage_core::{BoxError, Chunk};
use get_size2::{GetSize, StandardTracker};

use crate::Record;
use crate::sink::{Flow, Sink};

/// A run of records.
pub(crate) struct Records<T> {
    pub records: Vec<T>,
    /// What the records own beyond their own bytes.
    heap: usize,
}

impl<T: Record> Chunk for Records<T> {
    fn memory_size(&self) -> usize {
        size_of::<Self>() + self.records.capacity() * size_of::<T>() + self.heap
    }
}

impl<T: Record> Records<T> {
    pub fn measured(records: Vec<T>) -> Self
    where
        T: GetSize,
    {
        Self { heap: records.get_heap_size() - records.capacity() * size_of::<T>(), records }
    }

    pub fn of(chunk: Arc<dyn Chunk>) -> Result<Arc<Self>, BoxError> {
        let chunk: Arc<dyn Any + Send + Sync> = chunk;
        chunk.downcast().map_err(|_| "the block holds records of another type".into())
    }

    /// Gives the records if nothing else holds them, and otherwise lends them.
    pub fn send(self: Arc<Self>, sink: &mut dyn Sink<T>) -> Flow {
        match Arc::try_unwrap(self) {
            Ok(chunk) => sink.give_all(chunk.records),
            Err(chunk) => sink.lend_all(&chunk.records),
        }
    }
}

pub(crate) struct Chunker<T> {
    records: Vec<T>,
    heap: usize,
    limit: usize,
    /// The shared allocations that are counted already.
    counted: StandardTracker,
}

impl<T: Record + GetSize> Chunker<T> {
    /// Cuts a chunk at about `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { records: Vec::new(), heap: 0, limit, counted: StandardTracker::new() }
    }

    /// Adds a record, and says whether the chunk should now be taken.
    #[inline]
    pub fn push(&mut self, record: T) -> bool {
        self.heap += record.get_heap_size_with_tracker(&mut self.counted).0;
        self.records.push(record);
        let size = self.records.len() * size_of::<T>().max(1) + self.heap;
        // A chunk that fills its vector is cut a little early, rather than copied to grow.
        size >= self.limit || self.records.len() == self.records.capacity() && size > self.limit / 2
    }

    /// The chunk so far, which is followed by another like it.
    fn take(&mut self) -> Records<T> {
        let chunk = self.cut();
        self.records.reserve_exact(chunk.records.len());
        chunk
    }

    /// Hands the chunk so far to `keep`. While the chunks are kept, what they share counts once.
    pub fn take_with<R>(&mut self, keep: impl FnOnce(Arc<dyn Chunk>) -> R) -> R {
        let chunk = Arc::new(self.take());
        let watcher = Arc::downgrade(&chunk);
        let outcome = keep(chunk);
        if watcher.strong_count() == 0 {
            self.counted.clear();
        }
        outcome
    }

    /// The last chunk, unless it is empty.
    pub fn finish(mut self) -> Option<Records<T>> {
        (!self.records.is_empty()).then(|| self.cut())
    }

    /// The chunk so far. Later chunks pay again for what they share with it, as it may be freed.
    pub fn take_alone(&mut self) -> Records<T> {
        self.counted.clear();
        self.take()
    }

    fn cut(&mut self) -> Records<T> {
        let mut records = mem::take(&mut self.records);
        records.shrink_to_fit();
        Records { records, heap: mem::take(&mut self.heap) }
    }
}
