//! The transformations of a program, on RDDs and on vectors.

use charcloth_rdd::Rdd;
use itertools::Itertools;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::Pair;
use crate::pick;

/// Applies to the result of the step before. A union or a join names an earlier result too.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Rekey(i64),
    Filter(i64),
    Repeat,
    Union(usize),
    Coalesce(usize),
    Repartition(usize),
    PartitionBy(usize),
    Sum,
    CountGroups,
    Distinct,
    Join(usize),
    Rank,
}

impl Step {
    /// A step to follow this many results.
    pub fn random(rng: &mut TestRng, results: usize) -> Self {
        let (few, other) = (rng.random_range(1..4), rng.random_range(0..results));
        let steps = [
            Self::Rekey(rng.random_range(1..400)),
            Self::Filter(few as i64),
            Self::Union(other),
            Self::Coalesce(few),
            Self::Repartition(few),
            Self::PartitionBy(few),
            Self::Join(other),
            pick(rng, &[Self::Sum, Self::CountGroups]),
            pick(rng, &[Self::Repeat, Self::Distinct, Self::Rank]),
        ];
        pick(rng, &steps)
    }

    pub fn on_rdds(&self, earlier: &[Rdd<Pair>]) -> Rdd<Pair> {
        let rdd = earlier.last().unwrap();
        let sum = |rdd: &Rdd<Pair>| rdd.reduce_by_key(|a, b| a.wrapping_add(*b));
        match *self {
            Self::Rekey(keys) => rdd.map(move |&(key, value)| (value % keys, key)),
            Self::Filter(by) => rdd.filter(move |(_, value)| value % by != 0),
            Self::Repeat => rdd.flat_map(|&pair, out| out.extend((0..pair.1 % 3).map(|_| pair))),
            Self::Union(other) => rdd.union(&earlier[other]),
            Self::Coalesce(partitions) => rdd.coalesce(partitions),
            Self::Repartition(partitions) => rdd.repartition(partitions),
            Self::PartitionBy(partitions) => rdd.partition_by(partitions),
            Self::Sum => sum(rdd),
            Self::CountGroups => rdd.group_by_key().map_values(|group| group.len() as i64),
            Self::Distinct => rdd.distinct(),
            Self::Join(other) => rdd
                .left_outer_join(&sum(&earlier[other]))
                .map_values(|(value, sum)| value ^ sum.unwrap_or(1)),
            Self::Rank => {
                rdd.sort_by(|pair| *pair).zip_with_index().map(|(pair, at)| (pair.0, *at as i64))
            }
        }
    }

    pub fn on_vectors(&self, earlier: &[Vec<Pair>]) -> Vec<Pair> {
        let all = earlier.last().unwrap().iter().copied();
        let sum = |pairs: &[Pair]| {
            pairs.iter().copied().into_grouping_map().reduce(|a, _, b| a.wrapping_add(b))
        };
        match *self {
            Self::Rekey(keys) => all.map(|(key, value)| (value % keys, key)).collect(),
            Self::Filter(by) => all.filter(|(_, value)| value % by != 0).collect(),
            Self::Repeat => all.flat_map(|pair| (0..pair.1 % 3).map(move |_| pair)).collect(),
            Self::Union(other) => all.chain(earlier[other].clone()).collect(),
            Self::Coalesce(_) | Self::Repartition(_) | Self::PartitionBy(_) => all.collect(),
            Self::Sum => sum(&all.collect_vec()).into_iter().collect(),
            Self::CountGroups => {
                all.into_grouping_map().fold(0, |count, _, _| count + 1).into_iter().collect()
            }
            Self::Distinct => all.unique().collect(),
            Self::Join(other) => {
                let sums = sum(&earlier[other]);
                all.map(|(key, value)| (key, value ^ sums.get(&key).unwrap_or(&1))).collect()
            }
            Self::Rank => all.sorted().map(|pair| pair.0).zip(0..).collect(),
        }
    }
}
