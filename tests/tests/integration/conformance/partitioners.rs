use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use charcloth_rdd::{Partitioner, Partitioning};
use charcloth_tests::{RngExt, TestRng, partitioner, pick};

use super::assert_caught;

fn key(rng: &mut TestRng) -> u32 {
    rng.random_range(0..=100)
}

/// Cuts the keys into ranges of this width. It is equal to any other, whatever the width.
struct Ranges(u32);

impl PartialEq for Ranges {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Partitioner<u32> for Ranges {
    fn partitions(&self) -> usize {
        4
    }

    fn partition(&self, key: &u32) -> usize {
        (key / self.0) as usize
    }
}

#[derive(PartialEq)]
struct RoundRobin;

impl Partitioner<u32> for RoundRobin {
    fn partitions(&self) -> usize {
        3
    }

    fn partition(&self, _: &u32) -> usize {
        static TURN: AtomicUsize = AtomicUsize::new(0);
        TURN.fetch_add(1, Relaxed) % 3
    }
}

#[test]
fn hash_partitioning_conforms() {
    partitioner::check(|rng| Partitioning::hash(pick(rng, &[1, 2, 7, 1000])), key);
}

#[test]
fn a_flawed_partitioner_is_caught() {
    assert_caught("a key's partition is less than the number of partitions", || {
        partitioner::check(|_| Partitioning::by(Ranges(25)), key);
    });
    assert_caught("equal partitioners place every key alike", || {
        partitioner::check(|rng| Partitioning::by(Ranges(pick(rng, &[30, 31]))), key);
    });
    assert_caught("equal keys have the same partition", || {
        partitioner::check(|_| Partitioning::by(RoundRobin), key);
    });
}
