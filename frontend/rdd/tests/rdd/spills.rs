//! Collections that outgrow their memory, which must not show in the answer.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::SeqCst;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use crate::support::*;

/// More runs than one merge takes.
const TWO_LEVELS: usize = 40;

/// Checks that a program spills at least so often without memory, and that this changes nothing.
#[track_caller]
fn same_when_spilled<T>(spills: usize, program: impl Fn(&App) -> Rdd<T>) -> Vec<T>
where
    T: Portable + PartialEq + Debug,
{
    let (large, tiny) = (App::with_memory(1 << 30), App::with_memory(NO_MEMORY));
    let [expected, spilled] = [&large, &tiny].map(|app| {
        let rdd = program(app);
        let partitions = rdd.collect_partitions().run();
        app.assert_no_task_holds_anything();
        partitions
    });
    assert_eq!(large.disk.spills.get(), 0);
    assert!(tiny.disk.spills.get() >= spills, "{} spills", tiny.disk.spills.get());
    assert!(spilled == expected);
    tiny.assert_empty();
    expected.into_iter().flatten().collect()
}

/// Pairs whose keys come round again only after a small table has filled.
fn scattered(app: &App, count: i64, keys: i64) -> Rdd<Pair> {
    app.range(0..count, 2).key_by(move |n| n * 7919 % keys)
}

#[test]
fn a_spilled_reduce_combines_values_in_order() {
    let lists = same_when_spilled(TWO_LEVELS, |app| {
        let lists = scattered(app, 12_000, 3000).map_values(|&n| vec![n]);
        lists.reduce_by_key_in(1, |a, b| [&a[..], b].concat())
    });
    assert_eq!(lists.len(), 3000);
    assert!(lists.iter().all(|(_, list)| list.len() == 4 && list.is_sorted()));
}

#[test]
fn a_spilled_grouping_keeps_the_order_of_keys_and_values() {
    let groups =
        same_when_spilled(TWO_LEVELS, |app| scattered(app, 15_000, 3000).group_by_key_in(1));
    assert_eq!(groups[1], (7919 % 3000, vec![1, 3001, 6001, 9001, 12_001]));
}

#[test]
fn one_key_may_have_more_values_than_the_budget_holds() {
    let groups = same_when_spilled(5, |app| app.pairs(20_000, 1, 2).group_by_key());
    assert_eq!(groups, [(0, numbers(0..20_000))]);
}

#[test]
fn a_spilled_join_gives_the_same_pairs_in_the_same_order() {
    let pairs = same_when_spilled(TWO_LEVELS, |app| {
        scattered(app, 6000, 2000).partition_by(1).full_outer_join(&scattered(app, 6000, 3000))
    });
    assert_eq!(pairs.len(), 2000 * 3 * 2 + 1000 * 2);
}

#[test]
fn a_streamed_join_keeps_its_order_when_its_table_spills() {
    let sides =
        |app: &App| (scattered(app, 6000, 3000).partition_by(1), scattered(app, 4000, 2000));
    let inner = same_when_spilled(10, |app| {
        let (left, right) = sides(app);
        left.join(&right)
    });
    assert_eq!(inner.len(), 2000 * 2 * 2);
    assert!(inner.is_sorted_by_key(|(_, values)| *values));
    let outer = same_when_spilled(10, |app| {
        let (left, right) = sides(app);
        left.left_outer_join(&right)
    });
    assert_eq!(outer.len(), inner.len() + 1000 * 2);
}

#[test]
fn a_spilled_sort_is_stable() {
    let pairs = same_when_spilled(20, |app| scattered(app, 24_000, 50).sort_by(|pair| pair.0));
    assert!(pairs.len() == 24_000 && pairs.is_sorted());
}

#[test]
fn a_sort_of_a_thousand_runs_is_stable() {
    // Spare capacity makes each record a run of its own, and costs nothing to write.
    let heavy = |n: &i64| ((n % 7, *n), String::with_capacity(16 << 10));
    let pairs = same_when_spilled(1100, |app| {
        app.range(0..1100, 1).map(heavy).sort_by(|(pair, _)| pair.0).keys()
    });
    assert!(pairs.len() == 1100 && pairs.is_sorted());
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
struct Colliding(i64);

impl Hash for Colliding {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.0 % 40).hash(hasher);
    }
}

#[test]
fn keys_with_one_hash_stay_apart() {
    let sums = same_when_spilled(4, |app| {
        app.range(0..6000, 2).map(|n| (Colliding(n % 2000), *n)).reduce_by_key_in(1, |a, b| a + b)
    });
    assert_eq!(sums, (0..2000).map(|key| (Colliding(key), 3 * key + 6000)).collect_vec());
}

#[test]
fn a_task_that_fails_or_stops_early_leaves_no_spill_and_no_memory_held() {
    let app = App::with_memory(256 << 10);
    let sort = |rdd: &Rdd<i64>| rdd.sort_by(|n| -n);
    let rdd = app.range(0..30_000, 1);
    assert_says(sort(&failing_at(&rdd, 29_000, usize::MAX)).count().error(), "flaky");
    assert_says(failing_at(&sort(&rdd), 29_000, usize::MAX).count().error(), "flaky");
    assert_eq!(sort(&rdd).first().run(), Some(29_999));
    assert!(app.disk.spills.get() > 9);
    app.assert_empty();
}

#[test]
fn a_spill_to_a_full_disk_fails_the_job_with_that_cause() {
    let app = App::with_memory(NO_MEMORY);
    app.disk.is_full.store(true, SeqCst);
    assert_says(cause(app.range(0..5000, 1).sort_by(|n| -n).count()), "cannot write block");
    app.assert_empty();
}

#[test]
fn a_sort_evicts_blocks_only_down_to_their_protected_share() {
    let app = App::with_memory(1 << 20);
    let cached = app.range(0..128_000, 32).cache();
    // In one task, since two would each reserve room to grow, and the budget has none to spare.
    cached.coalesce(1).count().run();
    assert_eq!(app.cached(&cached).len(), 32);
    assert_eq!(app.range(0..100_000, 1).sort_by(|n| -n).count().run(), 100_000);
    assert!((16..32).contains(&app.cached(&cached).len()), "{:?}", app.cached(&cached));
}
