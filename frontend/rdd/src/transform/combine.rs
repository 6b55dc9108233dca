//! Steps that make one value for each key.

use std::borrow::Cow;
use std::sync::Arc;

use get_size2::GetSize;

use crate::lineage::Lineage;
use crate::shuffle::{Grouper, MapOutput, Table};
use crate::sink::Flow;
use crate::{Key, Partitioning, Rdd, Record, Storable};

/// Spark's three functions: start a key's value, add a record's to it, and merge two of them.
struct Combiner<Create, Add, Merge> {
    create: Create,
    add: Add,
    merge: Merge,
}

impl<K: Key, V: Storable> Rdd<(K, V)> {
    /// Reduces each key's values with `f`, which must be associative. Each map task reduces its
    /// own before the shuffle.
    #[track_caller]
    pub fn reduce_by_key(&self, f: impl Fn(&V, &V) -> V + Send + Sync + 'static) -> Self {
        self.reduce_by_key_in(self.usual_partitioning(), f)
    }

    /// Like [`reduce_by_key`](Self::reduce_by_key), into these partitions.
    #[track_caller]
    pub fn reduce_by_key_in(
        &self,
        partitioning: impl Into<Partitioning<K>>,
        f: impl Fn(&V, &V) -> V + Send + Sync + 'static,
    ) -> Self {
        let f = Arc::new(f);
        let add = move |sum: &mut V, value: Cow<V>| *sum = f(sum, &value);
        let create = |value: Cow<V>| value.into_owned();
        let combiner = Combiner { create, add: add.clone(), merge: add };
        self.combine("reduce_by_key", partitioning.into(), combiner)
    }

    /// Gathers each key's values, in the order that they came. A key's values must fit in memory.
    #[track_caller]
    pub fn group_by_key(&self) -> Rdd<(K, Vec<V>)> {
        self.group_by_key_in(self.usual_partitioning())
    }

    /// Like [`group_by_key`](Self::group_by_key), into these partitions.
    #[track_caller]
    pub fn group_by_key_in(&self, partitioning: impl Into<Partitioning<K>>) -> Rdd<(K, Vec<V>)> {
        let combiner = Combiner {
            create: |value: Cow<V>| vec![value.into_owned()],
            add: |group: &mut Vec<V>, value: Cow<V>| group.push(value.into_owned()),
            merge: |group: &mut Vec<V>, later: Cow<_>| {
                group.extend(Cow::<Vec<V>>::into_owned(later))
            },
        };
        // Grouping before the shuffle would make nothing smaller.
        self.partition_by(partitioning).combine_in_place("group_by_key", combiner)
    }
}

impl<K: Key, V: Record + GetSize> Rdd<(K, V)> {
    /// Folds each key's values into a copy of `zero` with `add`, in each partition, and then merges
    /// the partitions' results with `merge`. Merging `zero` must change nothing.
    #[track_caller]
    pub fn aggregate_by_key<A: Storable>(
        &self,
        zero: A,
        add: impl Fn(&mut A, &V) + Send + Sync + 'static,
        merge: impl Fn(&mut A, &A) + Send + Sync + 'static,
    ) -> Rdd<(K, A)> {
        self.aggregate_by_key_in(self.usual_partitioning(), zero, add, merge)
    }

    /// Like [`aggregate_by_key`](Self::aggregate_by_key), into these partitions.
    #[track_caller]
    pub fn aggregate_by_key_in<A: Storable>(
        &self,
        partitioning: impl Into<Partitioning<K>>,
        zero: A,
        add: impl Fn(&mut A, &V) + Send + Sync + 'static,
        merge: impl Fn(&mut A, &A) + Send + Sync + 'static,
    ) -> Rdd<(K, A)> {
        let add = Arc::new(add);
        let add_first = add.clone();
        let combiner = Combiner {
            create: move |value: Cow<V>| {
                let mut sum = zero.clone();
                add_first(&mut sum, &value);
                sum
            },
            add: move |sum: &mut A, value: Cow<V>| add(sum, &value),
            merge: move |sum: &mut A, later: Cow<A>| merge(sum, &later),
        };
        self.combine("aggregate_by_key", partitioning.into(), combiner)
    }

    #[track_caller]
    fn combine<C: Storable>(
        &self,
        operation: &'static str,
        partitioning: Partitioning<K>,
        combiner: Combiner<
            impl Fn(Cow<V>) -> C + Send + Sync + 'static,
            impl Fn(&mut C, Cow<V>) + Send + Sync + 'static,
            impl Fn(&mut C, Cow<C>) + Send + Sync + 'static,
        >,
    ) -> Rdd<(K, C)> {
        if self.is_placed_by(&partitioning) {
            return self.combine_in_place(operation, combiner);
        }
        let Combiner { create, add, merge } = combiner;
        let lineage =
            Lineage::narrow("combine_and_shuffle", self).placed(Some(partitioning.scheme()));
        let partitions = partitioning.partitions();
        let shuffled = self.shuffle(lineage, partitions, move |rdd, attempt, map, output| {
            let mut table = Table::new(&attempt.engine.budget);
            // A full table is simply written out: the reducer merges a key's parts anyway.
            rdd.read_batched(
                attempt,
                map,
                #[inline(always)]
                |pair| match table.insert(pair, &create, &add) {
                    true => Ok(()),
                    false => write(table.drain(), &partitioning, output),
                },
            )?;
            write(table.drain(), &partitioning, output)
        });
        let merge = Arc::new(merge);
        let merge = move |sum: &mut C, later: Cow<C>| merge(sum, later);
        let create = |first: Cow<C>| first.into_owned();
        shuffled.combine_in_place(operation, Combiner { create, add: merge.clone(), merge })
    }

    /// For keys that are each in one partition already.
    #[track_caller]
    fn combine_in_place<C: Storable>(
        &self,
        operation: &'static str,
        Combiner { create, add, merge }: Combiner<
            impl Fn(Cow<V>) -> C + Send + Sync + 'static,
            impl Fn(&mut C, Cow<V>) + Send + Sync + 'static,
            impl Fn(&mut C, Cow<C>) + Send + Sync + 'static,
        >,
    ) -> Rdd<(K, C)> {
        self.derive(Lineage::keeping_keys(operation, self), move |rdd, attempt, partition, sink| {
            let mut groups = Grouper::new(attempt);
            rdd.read_batched(
                attempt,
                partition,
                #[inline(always)]
                |pair| groups.insert(pair, &create, &add),
            )?;
            groups.finish(&merge, sink)
        })
    }
}

fn write<K: Key, C: Storable>(
    entries: Vec<(K, C)>,
    partitioning: &Partitioning<K>,
    output: &mut MapOutput<(K, C)>,
) -> Flow {
    entries.into_iter().try_for_each(|entry| output.push(partitioning.partition(&entry.0), entry))
}

impl<T: Key> Rdd<T> {
    /// One of each record.
    #[track_caller]
    pub fn distinct(&self) -> Self {
        let lineage = Lineage::narrow("distinct", self);
        let keyed = self.step(lineage, |record, sink| sink.give((record.into_owned(), ())));
        keyed.reduce_by_key(|(), ()| ()).keys()
    }
}
