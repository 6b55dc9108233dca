//! The conformance suite for [`Partitioner`](charcloth_rdd::Partitioner).

use std::collections::HashMap;
use std::fmt::Debug;

use charcloth_rdd::{Key, Partitioning};
use charcloth_storage_core::serial;
use proptest::test_runner::TestRng;

use crate::for_seeds;
use crate::rule::rule;

/// Panics unless every key from `new_key` has one place among the partitions.
///
/// `new_partitioning` wraps your partitioner in [`Partitioning::by`]. Let it vary every field, over
/// a few values each, so that partitioners that are equal but place keys differently are found.
pub fn check<K: Key + Debug>(
    new_partitioning: impl Fn(&mut TestRng) -> Partitioning<K>,
    new_key: impl Fn(&mut TestRng) -> K,
) {
    for_seeds(24, |rng| {
        let keys = Vec::from_iter((0..100).map(|_| new_key(rng)));
        let all = [(); 6].map(|()| new_partitioning(rng));
        let places = all.each_ref().map(|partitioning| place(partitioning, &keys));
        rule("equal partitioners place every key alike", || {
            for (first, second) in (0..all.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
                let differs = |&key: &usize| places[first][key] != places[second][key];
                if all[first] == all[second] {
                    assert_eq!((0..keys.len()).find(differs).map(|key| &keys[key]), None);
                }
            }
        });
    });
}

fn place<K: Key + Debug>(partitioning: &Partitioning<K>, keys: &[K]) -> Vec<usize> {
    let places = rule("a key's partition is less than the number of partitions", || {
        let places = Vec::from_iter(keys.iter().map(|key| partitioning.partition(key)));
        for (key, &place) in keys.iter().zip(&places) {
            assert!(place < partitioning.partitions(), "{partitioning:?} puts {key:?} in {place}");
        }
        places
    });
    rule("equal keys have the same partition, every time and after a shuffle", || {
        let first_places: HashMap<_, _> = keys.iter().zip(&places).rev().collect();
        for key in keys.iter().rev() {
            let shuffled = serial::from_bytes(&serial::to_bytes(key).unwrap()).unwrap();
            assert_eq!(partitioning.partition(&shuffled), *first_places[key], "{key:?}");
        }
    });
    places
}
