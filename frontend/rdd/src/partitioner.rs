//! Which partition holds a key.

use std::any::Any;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;

use crate::Key;

/// Places keys in partitions. Two that are equal must place every key alike, because RDDs that
/// have equal partitioners are joined without a shuffle.
pub trait Partitioner<K>: Any + Send + Sync {
    /// How many partitions there are.
    fn partitions(&self) -> usize;

    /// A key's partition, counting from 0.
    fn partition(&self, key: &K) -> usize;
}

/// How an RDD's keys are placed: by their hash, or by a [`Partitioner`].
///
/// A number converts to hash partitioning into that many.
pub struct Partitioning<K> {
    partitions: usize,
    custom: Option<Arc<Custom<K>>>,
}

struct Custom<K> {
    partitioner: Box<dyn Partitioner<K>>,
    equals: fn(&dyn Any, &dyn Any) -> bool,
}

impl<K: Key> Partitioning<K> {
    /// By a hash of the key, which is the same in every process that runs the same binary.
    pub fn hash(partitions: usize) -> Self {
        Self { partitions, custom: None }
    }

    /// By a partitioner of your own.
    pub fn by<P: Partitioner<K> + PartialEq>(partitioner: P) -> Self {
        let equals = |a: &dyn Any, b: &dyn Any| a.downcast_ref::<P>() == b.downcast_ref::<P>();
        Self {
            partitions: partitioner.partitions(),
            custom: Some(Arc::new(Custom { partitioner: Box::new(partitioner), equals })),
        }
    }

    /// How many partitions there are.
    pub fn partitions(&self) -> usize {
        self.partitions
    }

    /// A key's partition.
    #[inline]
    pub fn partition(&self, key: &K) -> usize {
        match &self.custom {
            Some(custom) => custom.partitioner.partition(key),
            None => ((u128::from(stable_hash(key)) * self.partitions as u128) >> 64) as usize,
        }
    }

    pub(crate) fn scheme(&self) -> Scheme {
        Scheme {
            partitions: self.partitions,
            custom: self.custom.clone().map(|custom| custom as _),
        }
    }
}

#[inline]
pub(crate) fn stable_hash<K: Key>(key: &K) -> u64 {
    FixedState::default().hash_one(key)
}

impl<K: Key> From<usize> for Partitioning<K> {
    fn from(partitions: usize) -> Self {
        Self::hash(partitions)
    }
}

impl<K> Clone for Partitioning<K> {
    fn clone(&self) -> Self {
        Self { partitions: self.partitions, custom: self.custom.clone() }
    }
}

impl<K: Key> PartialEq for Partitioning<K> {
    fn eq(&self, other: &Self) -> bool {
        self.scheme() == other.scheme()
    }
}

impl<K> fmt::Debug for Partitioning<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.custom.is_some() { "Custom" } else { "Hash" };
        f.debug_tuple(kind).field(&self.partitions).finish()
    }
}

/// A [`Partitioning`] without its key type, as the lineage holds it.
#[derive(Clone)]
pub(crate) struct Scheme {
    partitions: usize,
    custom: Option<Arc<dyn AnyCustom>>,
}

trait AnyCustom: Any + Send + Sync {
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<K: Key> AnyCustom for Custom<K> {
    fn equals(&self, other: &dyn Any) -> bool {
        let other = other.downcast_ref::<Self>();
        other.is_some_and(|other| (self.equals)(&*self.partitioner, &*other.partitioner))
    }
}

impl Scheme {
    pub fn hash(partitions: usize) -> Self {
        Self { partitions, custom: None }
    }

    pub fn hash_partitions(&self) -> Option<usize> {
        self.custom.is_none().then_some(self.partitions)
    }

    pub fn for_keys<K: Key>(self) -> Option<Partitioning<K>> {
        let custom = self.custom.map(|custom| (custom as Arc<dyn Any + Send + Sync>).downcast());
        Some(Partitioning { partitions: self.partitions, custom: custom.transpose().ok()? })
    }
}

impl PartialEq for Scheme {
    fn eq(&self, other: &Self) -> bool {
        self.partitions == other.partitions
            && match (&self.custom, &other.custom) {
                (Some(ours), Some(theirs)) => ours.equals(&**theirs),
                (ours, theirs) => ours.is_none() && theirs.is_none(),
            }
    }
}
