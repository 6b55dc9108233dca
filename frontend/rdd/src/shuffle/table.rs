//! One combined value for each key, in memory.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::mem;

use foldhash::fast::RandomState;
use get_size2::GetSize;
use hashbrown::HashTable;

use super::Budget;
use super::budget::Allowance;
use super::scale::Scale;
use crate::transform::key_and_value;
use crate::{Key, Record, Storable};

/// Keeps its keys in the order that they were first seen.
pub(crate) struct Table<'a, K, C> {
    entries: Vec<(K, C)>,
    positions: HashTable<u32>,
    hasher: RandomState,
    /// The bytes when they were last measured, and those of every record that has gone in since.
    estimate: usize,
    scale: Scale,
    limit: usize,
    allowance: Allowance<'a>,
}

impl<'a, K: Key, C: Storable> Table<'a, K, C> {
    const ENTRY_BYTES: usize = size_of::<(K, C)>() + 6;

    pub fn new(budget: &'a Budget) -> Self {
        let allowance = Allowance::new(budget);
        Self {
            entries: Vec::new(),
            positions: HashTable::new(),
            hasher: RandomState::default(),
            estimate: 0,
            scale: Scale::new(),
            limit: allowance.limit(),
            allowance,
        }
    }

    /// Combines a record with its key's value. False means that the table must now be drained.
    #[inline(always)]
    pub fn insert<V: Record + GetSize>(
        &mut self,
        record: Cow<(K, V)>,
        create: impl FnOnce(Cow<V>) -> C,
        add: impl FnOnce(&mut C, Cow<V>),
    ) -> bool {
        let Self { entries, positions, hasher, .. } = self;
        let hash = hasher.hash_one(&record.0);
        match positions.find(hash, |&at| entries[at as usize].0 == record.0) {
            Some(&at) => {
                let grows = mem::needs_drop::<C>();
                if grows {
                    self.estimate += size_of::<V>() + self.scale.heap(&record.1);
                }
                add(&mut entries[at as usize].1, key_and_value(record).1);
                !grows || self.has_room()
            }
            None => {
                let (key, value) = key_and_value(record);
                self.append(hash, (key.into_owned(), create(value)))
            }
        }
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&C> {
        let entry = |&at: &u32| &self.entries[at as usize];
        let found = self.positions.find(self.hasher.hash_one(key), |at| entry(at).0 == *key);
        found.map(|at| &entry(at).1)
    }

    /// Takes the entries. The allowance stays, for those that come next.
    pub fn drain(&mut self) -> Vec<(K, C)> {
        self.positions = HashTable::new();
        (self.estimate, self.scale) = (0, Scale::new());
        mem::take(&mut self.entries)
    }

    #[inline]
    fn append(&mut self, hash: u64, entry: (K, C)) -> bool {
        if self.positions.len() == self.positions.capacity() {
            self.grow();
        }
        let Self { entries, positions, hasher, .. } = self;
        self.estimate += Self::ENTRY_BYTES + self.scale.heap(&entry);
        let rehash = |&at: &u32| hasher.hash_one(&entries[at as usize].0);
        positions.insert_unique(hash, entries.len() as u32, rehash);
        entries.push(entry);
        entries.len() < u32::MAX as usize && self.has_room()
    }

    /// Quicker than the index's own growth, which would visit the entries in a random order.
    #[cold]
    fn grow(&mut self) {
        let Self { entries, positions, hasher, .. } = self;
        let factor = if entries.len() < 1 << 16 { 4 } else { 2 };
        *positions = HashTable::with_capacity((entries.len() * factor).max(56));
        let hash = |&at: &u32| hasher.hash_one(&entries[at as usize].0);
        for at in 0..entries.len() as u32 {
            positions.insert_unique(hash(&at), at, hash);
        }
    }

    #[inline]
    fn has_room(&mut self) -> bool {
        self.estimate <= self.limit || self.make_room()
    }

    /// The estimate assumes that values only grow, so the truth is measured before asking for more.
    #[cold]
    fn make_room(&mut self) -> bool {
        self.scale = Scale::new();
        let heap: usize = self.entries.iter().map(|entry| self.scale.heap(entry)).sum();
        self.estimate = self.entries.len() * Self::ENTRY_BYTES + heap;
        let has_room = self.allowance.grow_beyond(self.estimate);
        self.limit = self.allowance.limit();
        has_room
    }
}
