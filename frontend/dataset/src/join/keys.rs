//! The keys of one column of a join's build side, as tests that each of them passes.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use charcloth_storage_columnar::{Ranges, Sieve, Test, ordinal};
use datafusion::arrow::array::Array;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use parking_lot::Mutex;

/// So few keys are compared one by one, which is exact and skips more chunks than a sieve.
const FEW_KEYS: usize = 4;
/// So many keys are always collected. More are only if a scan has yet more values, so that they can
/// drop many of its rows.
const MOST_KEYS: usize = 1 << 21;

#[derive(Debug, Default)]
pub(crate) struct JoinKeys {
    state: Mutex<State>,
    /// The most distinct values in any column that is sifted.
    sifted_values: AtomicUsize,
}

#[derive(Debug, Default)]
struct State {
    /// The partitions that have ended.
    ended: Vec<Collected>,
    tests: Option<(Arc<[Test]>, MemoryReservation)>,
}

/// The keys of one partition.
#[derive(Debug)]
pub(super) struct Collected {
    partition: usize,
    partitions: usize,
    keys: Vec<i64>,
    most_keys: usize,
    memory: MemoryReservation,
}

impl JoinKeys {
    /// What every key passes, once all are known.
    pub fn tests(&self) -> Option<Arc<[Test]>> {
        self.state.lock().tests.as_ref().map(|(tests, _)| Arc::clone(tests))
    }

    /// Notes that a column with about this many distinct values is to be sifted.
    pub(super) fn will_sift(&self, values: usize) {
        self.sifted_values.fetch_max(values, Relaxed);
    }

    /// Forgets what an earlier run of this partition found.
    pub(super) fn begin(
        &self,
        partition: usize,
        partitions: usize,
        pool: &Arc<dyn MemoryPool>,
    ) -> Collected {
        let mut state = self.state.lock();
        state.ended.retain(|ended| ended.partition != partition);
        state.tests = None;
        let memory = MemoryConsumer::new("JoinKeys").with_can_spill(true).register(pool);
        let most_keys = MOST_KEYS.max(self.sifted_values.load(Relaxed) / 2) / partitions;
        Collected { partition, partitions, keys: Vec::new(), most_keys, memory }
    }

    pub(super) fn end(&self, mut last: Collected) {
        let mut state = self.state.lock();
        if state.ended.len() + 1 < last.partitions {
            return state.ended.push(last);
        }
        let others = std::mem::take(&mut state.ended);
        if others.iter().all(|other| last.extend(|keys| keys.extend(&other.keys)).is_some()) {
            state.tests = Some(last.into_tests());
        }
    }
}

impl Collected {
    /// False if they cannot be kept. The partition must then not be ended, and no scan hears of any.
    pub fn push(&mut self, keys: &dyn Array) -> bool {
        self.extend(|all| ordinal::append_valid(keys, all)) == Some(true)
            && self.keys.len() <= self.most_keys
    }

    fn extend<T>(&mut self, add: impl FnOnce(&mut Vec<i64>) -> T) -> Option<T> {
        let outcome = add(&mut self.keys);
        self.memory.try_resize(self.keys.capacity() * size_of::<i64>()).ok().map(|()| outcome)
    }

    fn into_tests(self) -> (Arc<[Test]>, MemoryReservation) {
        let Self { keys, memory, .. } = self;
        let tests = match (keys.iter().min(), keys.iter().max()) {
            (Some(&min), Some(&max)) if keys.len() > FEW_KEYS => {
                let bounds = Ranges::at_least(min.into())
                    .intersection(&Ranges::above(&max.into()).complement());
                let sieve = Arc::new(Sieve::new(&keys));
                let sieve =
                    memory.try_resize(sieve.memory_size()).is_ok().then_some(Test::Sifted(sieve));
                std::iter::once(Test::Ordinals(bounds)).chain(sieve).collect()
            }
            _ => [Test::Ordinals(Ranges::of(keys.into_iter().map(i128::from).collect()))].into(),
        };
        (tests, memory)
    }
}
