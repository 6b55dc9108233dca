//! Values that tasks add to, and the driver reads.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use charcloth_cleaner::{Cleaned, Reference};
use parking_lot::Mutex;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::action::{decode, encode};
use crate::builder::scope;
use crate::run::locals::{self, Locals};
use crate::{Portable, RddContext, Result};

/// A value that sums its updates, in any order. Its default is the sum of none.
pub trait Accumulate: Portable + Default {
    /// Adds `update` to this.
    fn merge(&mut self, update: Self);
}

macro_rules! accumulate {
    ($add:path: $($number:ty),*) => {$(
        impl Accumulate for $number {
            fn merge(&mut self, update: Self) {
                *self = $add(*self, update);
            }
        }
    )*};
}

accumulate!(Self::wrapping_add: i32, i64, i128, isize, u32, u64, u128, usize);
accumulate!(std::ops::Add::add: f32, f64);

impl<T: Portable> Accumulate for Vec<T> {
    fn merge(&mut self, update: Self) {
        self.extend(update);
    }
}

/// A sum that tasks add to. A task's updates count when it succeeds, so a retry adds them once.
///
/// A partition that is computed again, by a later job or after it was evicted, adds them again.
#[derive(Clone)]
pub struct Accumulator<A>(Arc<Shared<A>>);

struct Shared<A> {
    id: u32,
    total: Mutex<A>,
    /// `None` on an executor, which sends its tasks' updates to the driver's accumulator.
    reference: Option<Reference>,
}

/// The process's accumulators, by which a job from `rebuild` finds its driver's. Executors do not
/// use it.
static LIVE: Mutex<BTreeMap<u32, Weak<dyn Any + Send + Sync>>> = Mutex::new(BTreeMap::new());

// Not left to the cleaner, which may be turned off or gone.
impl<A> Drop for Shared<A> {
    fn drop(&mut self) {
        if self.reference.is_some() {
            LIVE.lock().remove(&self.id);
        }
    }
}

impl RddContext {
    /// Makes an accumulator that starts at `initial`.
    pub fn accumulator<A: Accumulate>(&self, initial: A) -> Accumulator<A> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        if let Some(id) = scope::drivers_accumulator() {
            return Accumulator::on_executor(id);
        }
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let reference = Some(self.cleaner().register(Cleaned::Accumulator(id), async { Ok(()) }));
        let shared = Arc::new(Shared { id, total: Mutex::new(initial), reference });
        LIVE.lock().insert(id, Arc::<Shared<A>>::downgrade(&shared));
        scope::note_accumulator(shared.clone());
        Accumulator(shared)
    }
}

impl<A: Accumulate> Accumulator<A> {
    fn on_executor(id: u32) -> Self {
        Self(Arc::new(Shared { id, total: Mutex::default(), reference: None }))
    }

    /// The number that the cleaner's listeners hear.
    pub fn id(&self) -> u32 {
        self.0.id
    }

    /// Adds to the sum: when the task succeeds, or at once on a thread that runs no task.
    pub fn add(&self, update: A) {
        if !locals::is_in_task() {
            return self.0.total.lock().merge(update);
        }
        locals::with(|Locals { sums, adds, .. }| {
            *adds += 1;
            let mut sums_of_type =
                sums.iter_mut().filter_map(|sum| (&mut **sum as &mut dyn Any).downcast_mut());
            match sums_of_type.find(|sum: &&mut TaskSum<A>| Arc::ptr_eq(&sum.0.0, &self.0)) {
                Some(sum) => sum.1.merge(update),
                None => sums.push(Box::new(TaskSum(self.clone(), update))),
            }
        });
    }

    /// The sum of the updates of the tasks that have succeeded. Only the driver knows it.
    pub fn value(&self) -> A {
        self.0.total.lock().clone()
    }

    /// Returns the sum, and starts again from the default.
    pub fn reset(&self) -> A {
        std::mem::take(&mut self.0.total.lock())
    }
}

impl<A: fmt::Debug> fmt::Debug for Accumulator<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Accumulator").field(&*self.0.total.lock()).finish()
    }
}

impl<A: Accumulate> Serialize for Accumulator<A> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        scope::note_accumulator(self.0.clone());
        self.0.id.serialize(serializer)
    }
}

impl<'de, A: Accumulate> Deserialize<'de> for Accumulator<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = u32::deserialize(deserializer)?;
        if scope::sends_updates() {
            return Ok(Self::on_executor(id));
        }
        let live = LIVE.lock().get(&id).and_then(Weak::upgrade);
        let shared = live.and_then(|shared| shared.downcast().ok());
        let gone = || scope::refuse(format!("accumulator {id} has been dropped"));
        shared.map(Self).ok_or_else(|| D::Error::custom(gone()))
    }
}

struct TaskSum<A>(Accumulator<A>, A);

/// An accumulator's id, and the serialized sum of one task's updates to it.
pub(crate) type Update = (u32, Vec<u8>);

pub(crate) trait Commit: Any {
    /// Adds it to the sum, or on an executor gives it back to be sent.
    fn commit(self: Box<Self>) -> Result<Option<Update>>;
}

impl<A: Accumulate> Commit for TaskSum<A> {
    fn commit(self: Box<Self>) -> Result<Option<Update>> {
        let Self(Accumulator(shared), sum) = *self;
        if shared.reference.is_none() {
            return Ok(Some((shared.id, encode(&sum)?)));
        }
        shared.total.lock().merge(sum);
        Ok(None)
    }
}

/// A driver's accumulator, whatever its type.
pub(crate) trait AnyAccumulator: Send + Sync {
    fn id(&self) -> u32;

    fn merge(&self, serialized: &[u8]) -> Result<()>;
}

impl<A: Accumulate> AnyAccumulator for Shared<A> {
    fn id(&self) -> u32 {
        self.id
    }

    fn merge(&self, serialized: &[u8]) -> Result<()> {
        decode(serialized).map(|update| self.total.lock().merge(update))
    }
}
