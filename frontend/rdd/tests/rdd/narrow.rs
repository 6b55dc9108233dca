//! Sources, and the steps that need no shuffle.

use crate::support::*;

/// Inputs with full, uneven and empty partitions, and with no records at all.
fn inputs(app: &App) -> impl Iterator<Item = (Rdd<i64>, Vec<i64>)> {
    [(0, 1), (0, 3), (2, 5), (20, 1), (23, 4)]
        .into_iter()
        .map(|(count, partitions)| (app.range(0..count, partitions), numbers(0..count)))
}

#[test]
fn sources_cut_their_records_where_spark_does() {
    let app = App::new();
    let thirds = [numbers(0..3), numbers(3..6), numbers(6..10)];
    assert_eq!(app.parallelize(0..10_i64, 3).collect_partitions().run(), thirds);
    assert_eq!(app.range(0..10, 3).collect_partitions().run(), thirds);
    assert_eq!(app.range(-1..1, 4).collect_partitions().run(), [vec![], vec![-1], vec![], vec![0]]);
}

#[test]
fn a_range_may_be_backwards_or_as_wide_as_its_type() {
    let app = App::new();
    let (low, high) = (i64::MIN, i64::MAX);
    assert_eq!(app.range(high..low, 2).count().run(), 0);
    assert_eq!(app.range(low..high, 3).take(2).run(), [low, low + 1]);
    assert_eq!(app.range(high - 2..high, 3).collect().run(), [high - 2, high - 1]);
}

#[test]
fn steps_on_records_agree_with_iterators() {
    let app = App::new();
    for (rdd, all) in inputs(&app) {
        let doubled = all.iter().map(|n| n * 2).collect_vec();
        assert_eq!(rdd.map(|n| n * 2).collect().run(), doubled);
        assert_eq!(rdd.try_map(|n| Ok::<_, BoxError>(n * 2)).collect().run(), doubled);

        let odd = all.iter().copied().filter(|n| n % 2 == 1).collect_vec();
        assert_eq!(rdd.filter(|n| n % 2 == 1).collect().run(), odd);
        assert_eq!(rdd.try_filter(|n| Ok::<_, BoxError>(n % 2 == 1)).collect().run(), odd);
        assert_eq!(rdd.filter_map(|&n| (n % 2 == 1).then_some(n)).collect().run(), odd);

        let runs = all.iter().flat_map(|&n| 0..n % 3).collect_vec();
        assert_eq!(rdd.flat_map(|n, out| out.extend(0..n % 3)).collect().run(), runs);
        let pushed = rdd.try_flat_map(|n, out| {
            (0..n % 3).for_each(|made| out.push(made));
            Ok::<_, BoxError>(())
        });
        assert_eq!(pushed.collect().run(), runs);
    }
}

#[test]
fn steps_on_pairs_agree_with_iterators() {
    let app = App::new();
    for (rdd, all) in inputs(&app) {
        let pairs = rdd.key_by(|n| n % 3);
        assert_eq!(pairs.keys().collect().run(), all.iter().map(|n| n % 3).collect_vec());
        assert_eq!(pairs.values().collect().run(), all);
        let negated = all.iter().map(|n| (n % 3, -n)).collect_vec();
        assert_eq!(pairs.map_values(|n| -n).collect().run(), negated);
        assert_eq!(pairs.try_map_values(|n| Ok::<_, BoxError>(-n)).collect().run(), negated);
    }
}

#[test]
fn records_are_indexed_across_partitions() {
    let app = App::new();
    for (rdd, all) in inputs(&app) {
        let indexed = rdd.filter(|n| !(5..12).contains(n)).zip_with_index();
        let expected = all.into_iter().filter(|n| !(5..12).contains(n)).zip(0..).collect_vec();
        assert_eq!(indexed.collect().run(), expected);
    }
}

#[test]
fn map_partitions_sees_each_partition_once_even_an_empty_one() {
    let app = App::new();
    let sums = app.range(1..3, 4).map_partitions(|partition, out| {
        out.push((partition.index() as i64, partition.into_iter().sum::<i64>()));
    });
    assert_eq!(sums.collect().run(), [(0, 0), (1, 1), (2, 0), (3, 2)]);
}

#[test]
fn a_partition_that_is_left_early_is_computed_no_further() {
    let app = App::new();
    let heads = app.range(0..i64::MAX, 1).map_partitions(|partition, out| {
        let end = partition.try_for_each(|&n| if n < 3 { Ok(()) } else { Err(n) });
        out.push(end.unwrap_err());
    });
    assert_eq!(heads.cache().collect().run(), [3]);
}

#[test]
fn a_union_has_the_partitions_of_each_operand_in_turn() {
    let app = App::new();
    let none = block_on(app.receive(futures::stream::empty())).unwrap();
    let (a, b) = (app.range(0..2, 2), app.range(5..7, 1));
    let union = none.union(&a).union(&b.union(&none).union(&a).cache()).union(&b);
    let expected: [&[i64]; _] = [&[0], &[1], &[5, 6], &[0], &[1], &[5, 6]];
    assert_eq!(union.collect_partitions().run(), expected);
}

#[test]
fn coalesce_joins_neighbours_and_never_adds_partitions() {
    let app = App::new();
    let rdd = app.range(0..5, 5);
    assert_eq!(rdd.coalesce(2).collect_partitions().run(), [numbers(0..2), numbers(2..5)]);
    assert_eq!(rdd.coalesce(9).collect_partitions().run(), rdd.collect_partitions().run());
    assert!(app.map_tasks().is_empty());
}

#[test]
fn a_sample_depends_only_on_its_seed() {
    let app = App::new();
    let rdd = app.range(0..10_000, 4);
    for (with_replacement, fraction, size) in [(false, 0.1, 900..1100), (true, 2.0, 19_500..20_500)]
    {
        let sample = |seed| rdd.sample(with_replacement, fraction, seed).collect().run();
        let first = sample(1);
        assert!(size.contains(&first.len()), "{}", first.len());
        assert!(first.is_sorted());
        assert_eq!(first.iter().all_unique(), !with_replacement);
        assert_eq!(first, sample(1));
        assert_ne!(first, sample(2));
        assert_eq!(rdd.sample(with_replacement, 0.0, 1).count().run(), 0);
    }
    assert_eq!(rdd.sample(false, 1.0, 1).count().run(), 10_000);
}

#[test]
fn map_with_reads_a_broadcast_until_it_is_destroyed() {
    let app = App::new();
    let prices = app.broadcast(vec![10_i64, 20, 30]).run();
    let rdd = app.range(0..3, 2).map_with(&prices, |prices, &at| prices[at as usize]);
    assert_eq!(rdd.collect().run(), [10, 20, 30]);
    prices.destroy().run();
    assert!(matches!(cause(rdd.count()), RddError::Broadcast(_)));
}

#[test]
fn arguments_that_cannot_work_fail_the_first_job_and_say_where_they_were_given() {
    let app = App::new();
    let rdd = app.range(0..4, 2);
    let invalid = [
        (app.range(0..4, 0), "at least one partition"),
        (app.parallelize([1], 0), "at least one partition"),
        (rdd.coalesce(0), "at least one partition"),
        (rdd.repartition(0), "at least one partition"),
        (app.pairs(4, 2, 2).reduce_by_key_in(0, |a, b| a + b).keys(), "at least one partition"),
        (rdd.repartition(usize::MAX), "the limit is"),
        ((0..70).fold(rdd.clone(), |rdd, _| rdd.union(&rdd)), "the limit is"),
        (rdd.sample(false, 1.5, 0), "fraction is 1.5"),
        (rdd.sample(true, f64::NAN, 0), "fraction is NaN"),
    ];
    for (rdd, reason) in invalid {
        let error = rdd.map(|n| n + 1).count().error();
        assert!(matches!(error, RddError::Invalid { .. }));
        assert_says(&error, reason);
        assert_says(&error, file!());
    }
    assert_eq!(app.stages.take(), []);
}

#[test]
fn an_rdd_of_no_partitions_goes_through_every_step() {
    let app = App::new();
    let none: Rdd<i64> = app.receive(futures::stream::empty()).run();
    assert_eq!(none.num_partitions().run(), 0);
    let pairs = none.key_by(|n| *n);
    let steps = [
        none.coalesce(2).cache(),
        none.union(&none),
        none.repartition(2),
        none.distinct(),
        none.sort_by(|n| *n),
        none.zip_with_index().keys(),
        pairs.join(&pairs).keys(),
    ];
    for rdd in steps {
        rdd.checkpoint().run();
        assert!(rdd.collect().run().is_empty());
        assert_eq!(rdd.first().run(), None);
    }
}
