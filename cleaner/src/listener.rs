//! What gets cleaned, and who hears of it.

/// A thing that the cleaner tracks, by its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cleaned {
    /// The blocks of a persisted RDD.
    Rdd(u32),
    /// The map output of a shuffle.
    Shuffle(u32),
    /// A broadcast variable and its pieces.
    Broadcast(u64),
    /// An accumulator.
    Accumulator(u32),
    /// The checkpoint files of an RDD.
    Checkpoint(u32),
    /// The blocks received from a stream.
    Stream(u32),
    /// An entry of the DataFrame cache.
    Dataset(u64),
}

/// Hears of each clean-up that succeeds. Any `Fn(Cleaned)` is one.
pub trait CleanerListener: Send + Sync {
    /// Called on the cleaner's thread once `what` is gone. Other clean-up waits until it returns.
    fn cleaned(&self, what: Cleaned);
}

impl<F: Fn(Cleaned) + Send + Sync> CleanerListener for F {
    fn cleaned(&self, what: Cleaned) {
        self(what);
    }
}
