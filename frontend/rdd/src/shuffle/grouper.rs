//! One combined value for each key, however many keys there are.

use std::borrow::Cow;
use std::cmp::Ordering;

use get_size2::GetSize;

use super::runs::Runs;
use super::{ByKey, Order, Sorter, Table};
use crate::partitioner::stable_hash;
use crate::run::Attempt;
use crate::sink::{Flow, Sink};
use crate::{Key, Record, Storable};

/// An entry, after its key's hash and its place in the order of first sight.
type Spilled<K, C> = (u64, u64, (K, C));

struct ByHash;

impl<K, C> Order<Spilled<K, C>> for ByHash {
    fn compare(&self, a: &Spilled<K, C>, b: &Spilled<K, C>) -> Ordering {
        a.0.cmp(&b.0)
    }
}

/// A table that spills in runs sorted by hash. Merging those brings each key's parts together,
/// and a second sort restores the order that the table would have given.
pub(crate) struct Grouper<'a, K, C> {
    attempt: &'a Attempt<'a>,
    table: Table<'a, K, C>,
    runs: Runs<'a, Spilled<K, C>, ByHash>,
    spilled: u64,
}

impl<'a, K: Key, C: Storable> Grouper<'a, K, C> {
    pub fn new(attempt: &'a Attempt<'a>) -> Self {
        let runs = Runs::new(attempt, &ByHash);
        Self { attempt, table: Table::new(&attempt.engine.budget), runs, spilled: 0 }
    }

    #[inline(always)]
    pub fn insert<V: Record + GetSize>(
        &mut self,
        record: Cow<(K, V)>,
        create: impl FnOnce(Cow<V>) -> C,
        add: impl FnOnce(&mut C, Cow<V>),
    ) -> Flow {
        if self.table.insert(record, create, add) { Ok(()) } else { self.spill() }
    }

    /// Every key so far, unless some have spilled.
    pub fn in_memory(&self) -> Option<&Table<'a, K, C>> {
        (self.spilled == 0).then_some(&self.table)
    }

    /// Pushes each key with its value. `merge` adds a later part of a value to an earlier one.
    pub fn finish(mut self, merge: impl Fn(&mut C, Cow<C>), sink: &mut dyn Sink<(K, C)>) -> Flow {
        if self.spilled == 0 {
            return sink.give_all(self.table.drain());
        }
        self.spill()?;
        let Self { attempt, table, runs, .. } = self;
        drop(table);

        let by_place = ByKey(|entry: &Spilled<K, C>| entry.1);
        let mut sorter = Sorter::new(attempt, &by_place);
        let mut of_one_hash: Vec<Spilled<K, C>> = Vec::new();
        runs.merge(|(hash, place, (key, value))| {
            if of_one_hash.first().is_some_and(|first| first.0 != hash) {
                of_one_hash.drain(..).try_for_each(|entry| sorter.push(entry))?;
            }
            match of_one_hash.iter_mut().find(|(_, _, (known, _))| *known == key) {
                Some((_, _, (_, earlier))) => merge(earlier, Cow::Owned(value)),
                None => of_one_hash.push((hash, place, (key, value))),
            }
            Ok(())
        })?;
        of_one_hash.into_iter().try_for_each(|entry| sorter.push(entry))?;
        sorter.finish(|(_, _, entry)| sink.give(entry))
    }

    #[cold]
    fn spill(&mut self) -> Flow {
        let entries = self.table.drain().into_iter().zip(self.spilled..);
        let mut run: Vec<_> =
            entries.map(|(entry, place)| (stable_hash(&entry.0), place, entry)).collect();
        run.sort_unstable_by_key(|&(hash, place, _)| (hash, place));
        self.spilled += run.len() as u64;
        self.runs.add(run)
    }
}
