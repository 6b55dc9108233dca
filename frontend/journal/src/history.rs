//! Why a cache's partitions were computed again.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::time::{Duration, SystemTime};

use charcloth_storage_core::{BlockManagerId, Master, StorageLevel};
use futures::FutureExt;
use parking_lot::Mutex;

const MOST_RECOMPUTATIONS: usize = 50;
/// Tasks report their partitions one by one. Those of one cause within this time are one entry.
const TOGETHER: Duration = Duration::from_secs(1);

/// Why rows that had been computed for a cache were computed again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Cause {
    /// Its executor has gone, or its file was damaged or removed.
    Lost,
    /// Its memory was needed, and its level has no disk.
    Evicted,
    /// It was never stored, for want of memory.
    DidNotFit,
    /// A table or file that it reads has changed.
    SourceChanged,
    /// A setting that decides its values has changed.
    SettingsChanged,
    /// `REFRESH` asked for it.
    Refreshed,
}

impl Cause {
    /// Why a block that was stored at `level`, and was last seen on `holder`, is nowhere now.
    /// `master` must be in this process.
    pub fn of_missing(
        level: StorageLevel,
        holder: Option<&BlockManagerId>,
        master: &dyn Master,
    ) -> Self {
        let has_gone = |holder| {
            let nodes = master.nodes().now_or_never().and_then(Result::ok);
            nodes.is_some_and(|nodes| !nodes.contains_key(holder))
        };
        // Eviction moves a block to disk if it may, so it cannot have been that.
        if level.use_disk() || holder.is_some_and(has_gone) { Self::Lost } else { Self::Evicted }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lost => "lost",
            Self::Evicted => "evicted",
            Self::DidNotFit => "did not fit",
            Self::SourceChanged => "source changed",
            Self::SettingsChanged => "settings changed",
            Self::Refreshed => "refreshed",
        })
    }
}

/// Some partitions that were computed again at about one time, for one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recomputation {
    /// When the first of them was.
    pub time: SystemTime,
    /// Why.
    pub cause: Cause,
    /// How many.
    pub partitions: u64,
}

/// All that one cache has computed again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recomputations {
    /// The partitions for each cause, since the cache was made.
    pub totals: BTreeMap<Cause, u64>,
    /// The latest few, newest first.
    pub latest: VecDeque<Recomputation>,
}

/// Where one cache's partitions were last seen, and why any were computed again.
#[derive(Debug, Default)]
pub struct CacheHistory {
    holders: Mutex<HashMap<usize, BlockManagerId>>,
    recomputations: Mutex<Recomputations>,
}

impl CacheHistory {
    /// Notes a node that holds a partition, or that it did not fit on any.
    pub fn set_holder(&self, partition: usize, holder: Option<&BlockManagerId>) {
        let mut holders = self.holders.lock();
        match holder {
            Some(holder) => holders.insert(partition, holder.clone()),
            None => holders.remove(&partition),
        };
    }

    /// The node on which a partition was last seen.
    pub fn holder(&self, partition: usize) -> Option<BlockManagerId> {
        self.holders.lock().get(&partition).cloned()
    }

    /// Notes that so many partitions of `cache` are computed again.
    pub fn record(&self, cache: impl fmt::Display, cause: Cause, partitions: u64) {
        tracing::info!(%cache, %cause, partitions, "computed again");
        let time = SystemTime::now();
        let Recomputations { totals, latest } = &mut *self.recomputations.lock();
        *totals.entry(cause).or_default() += partitions;
        match latest.front_mut() {
            Some(last) if last.cause == cause && time < last.time + TOGETHER => {
                last.partitions += partitions;
            }
            _ => latest.push_front(Recomputation { time, cause, partitions }),
        }
        latest.truncate(MOST_RECOMPUTATIONS);
    }

    /// What has been recorded.
    pub fn recomputations(&self) -> Recomputations {
        self.recomputations.lock().clone()
    }
}
