//! The steps that shuffle, against iterators.

use std::collections::BTreeMap;

use crate::support::*;

/// Inputs with many keys, one key, empty partitions and no records.
fn inputs(app: &App) -> Vec<(Rdd<Pair>, Vec<Pair>)> {
    let input = |(count, keys, partitions)| {
        (app.pairs(count, keys, partitions), (0..count).map(|n| (n % keys, n)).collect())
    };
    [(0, 1, 2), (3, 9, 5), (9, 1, 1), (40, 7, 3)].map(input).into()
}

fn groups(pairs: &[Pair]) -> BTreeMap<i64, Vec<i64>> {
    pairs.iter().copied().into_group_map().into_iter().collect()
}

#[test]
fn each_keys_values_are_combined_in_the_order_that_they_came() {
    let app = App::new();
    for (rdd, all) in inputs(&app) {
        let expected = Vec::from_iter(groups(&all));
        for rdd in [rdd.partition_by(2), rdd] {
            let lists = rdd.map_values(|&value| vec![value]);
            let concat = |a: &Vec<i64>, b: &Vec<i64>| [&a[..], b].concat();
            let add = |list: &mut Vec<i64>, value: &i64| list.push(*value);
            let merge = |list: &mut Vec<i64>, later: &Vec<i64>| list.extend(later);
            let usual = [
                rdd.group_by_key(),
                lists.reduce_by_key(concat),
                rdd.aggregate_by_key(Vec::new(), add, merge),
            ];
            let chosen = [
                rdd.group_by_key_in(4),
                lists.reduce_by_key_in(4, concat),
                rdd.aggregate_by_key_in(4, Vec::new(), add, merge),
            ];
            for (usual, chosen) in usual.iter().zip(&chosen) {
                assert_eq!(sorted(usual), expected);
                assert_eq!(sorted(chosen), expected);
                assert_eq!(usual.num_partitions().run(), rdd.num_partitions().run());
                assert_eq!(chosen.num_partitions().run(), 4);
            }
        }
    }
}

#[test]
fn distinct_keeps_one_of_each_record() {
    let app = App::new();
    for (rdd, all) in inputs(&app) {
        assert_eq!(sorted(&rdd.keys().distinct()), groups(&all).into_keys().collect_vec());
    }
}

#[test]
fn joins_agree_with_nested_loops() {
    let app = App::new();
    let inputs = inputs(&app);
    for ((left, lefts), (right, rights)) in inputs.iter().cartesian_product(&inputs) {
        let (lefts, rights) = (groups(lefts), groups(rights));
        let values = |side: &BTreeMap<_, Vec<i64>>, key| side.get(key).cloned().unwrap_or_default();
        let keys = lefts.keys().merge(rights.keys()).dedup();
        let cogroups = keys.map(|key| (*key, (values(&lefts, key), values(&rights, key))));
        let cogroups = cogroups.collect_vec();
        assert_eq!(sorted(&left.cogroup(right)), cogroups);

        let or_none = |side: Vec<i64>| side.into_iter().map(Some).pad_using(1, |_| None);
        let pairings = |(key, (v, w))| {
            or_none(v).cartesian_product(or_none(w)).map(move |pair| (key, pair)).collect_vec()
        };
        let full = cogroups.into_iter().flat_map(pairings).collect_vec();
        assert_eq!(sorted(&left.full_outer_join(right)), full);
        let all = || full.iter().copied();
        let kept = all().filter_map(|(key, (v, w))| Some((key, (v?, w)))).collect_vec();
        assert_eq!(sorted(&left.left_outer_join(right)), kept);
        let kept = all().filter_map(|(key, (v, w))| Some((key, (v, w?)))).collect_vec();
        assert_eq!(sorted(&left.right_outer_join(right)), kept);
        let kept = all().filter_map(|(key, (v, w))| Some((key, (v?, w?)))).collect_vec();
        assert_eq!(sorted(&left.join(right)), kept);
    }
}

#[test]
fn a_sort_keeps_equal_records_in_their_order() {
    let app = App::new();
    for (rdd, mut all) in inputs(&app) {
        all.sort_by_key(|pair| -pair.0);
        assert_eq!(rdd.sort_by(|pair| -pair.0).collect().run(), all);
        assert_eq!(rdd.sort_with(|a, b| b.0.cmp(&a.0)).collect().run(), all);
    }
}

#[test]
fn a_sort_evens_out_skewed_partitions() {
    let app = App::new();
    let skewed = app.range(0..9000, 1).union(&app.range(9000..10_000, 3));
    let partitions = skewed.sort_by(|n| -n).collect_partitions().run();
    assert_eq!(partitions.concat(), (0..10_000).rev().collect_vec());
    let lengths = partitions.iter().map(Vec::len).collect_vec();
    assert!(lengths.iter().all(|length| (1200..3800).contains(length)), "{lengths:?}");
}

#[test]
fn repartition_deals_evenly_even_from_short_partitions() {
    let app = App::new();
    for partitions in [1, 12] {
        let dealt = app.range(0..12, partitions).repartition(4);
        assert_eq!(dealt.collect_partitions().run().iter().map(Vec::len).collect_vec(), [3; 4]);
        assert_eq!(sorted(&dealt), numbers(0..12));
    }
}

#[test]
fn records_of_no_size_are_stored_and_shuffled() {
    let app = App::with_memory(NO_MEMORY);
    let units = app.range(0..10_000, 2).map(|_| ()).persist(StorageLevel::DISK_ONLY).unwrap();
    assert_eq!(units.repartition(3).sort_by(|_| 0).collect().run().len(), 10_000);
    assert_eq!(units.distinct().collect().run(), [()]);
}
