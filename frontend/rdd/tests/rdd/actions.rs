//! The calls that run jobs.

use crate::support::*;

#[test]
fn actions_agree_with_iterators() {
    let app = App::new();
    for (count, partitions) in [(0, 1), (0, 3), (2, 7), (25, 4)] {
        let all = (0..count).map(|n| format!("{n},")).collect_vec();
        let rdd = app.parallelize(all.clone(), partitions);
        assert_eq!(rdd.count().run(), count);
        assert_eq!(rdd.collect().run(), all);
        assert_eq!(rdd.first().run().as_ref(), all.first());
        for wanted in [0, 1, 7, 25, usize::MAX] {
            assert_eq!(rdd.take(wanted).run(), all[..wanted.min(all.len())]);
        }

        let concat = |a: &String, b: &String| format!("{a}{b}");
        assert_eq!(rdd.reduce(concat).run(), (count > 0).then(|| all.concat()));
        assert_eq!(rdd.fold(String::new(), concat).run(), all.concat());
        let length = rdd.aggregate(0, |sum, text| *sum += text.len(), |sum, more| *sum += more);
        assert_eq!(length.run(), all.concat().len());

        let seen = Log::default();
        let log = seen.clone();
        rdd.for_each(move |text| log.push(text.clone())).run();
        assert_eq!(seen.take_sorted(), sorted(&rdd));
    }
}

#[test]
fn fold_starts_from_zero_in_each_partition_and_once_more() {
    assert_eq!(App::new().range(0..0, 3).fold(1, |a, b| a + b).run(), 4);
}

#[test]
fn a_job_does_nothing_until_it_is_awaited() {
    let app = App::new();
    drop(app.range(0..9, 3).repartition(2).count());
    assert_eq!(app.stages.take(), []);
}

#[test]
fn take_tries_more_partitions_only_as_it_needs_them() {
    let app = App::new();
    let (rdd, computed) = watch(&app.range(0..40, 20));
    for (wanted, partitions) in [(0, 0), (2, 1), (3, 4), (9, 16), (33, 20)] {
        assert_eq!(rdd.take(wanted).run(), numbers(0..wanted as i64));
        assert_eq!(computed.take_sorted(), (0..partitions).collect_vec());
    }
}

#[test]
fn take_ends_an_endless_partition() {
    let app = App::with_memory(64 << 10);
    let endless = app.range(0..1, 1).flat_map(|_, out| out.extend(0_i64..));
    assert_eq!(endless.take(3).run(), [0, 1, 2]);
    assert_eq!(watch(&endless).0.cache().take(3).run(), [0, 1, 2]);
    app.assert_empty();
}

#[tokio::test]
async fn a_context_works_and_is_dropped_inside_a_runtime_of_one_thread() {
    let app = App::new();
    let lines = app.text_file(app.write("lines", "b\na\nb\n")).distinct();
    lines.checkpoint().await.unwrap();
    assert_eq!(tokio::spawn(lines.count()).await.unwrap().unwrap(), 2);
}

#[test]
fn the_debug_string_shows_stages_names_and_what_is_cached() {
    let app = App::new();
    let pairs = app.pairs(8, 2, 2).named("sales").cache();
    let placed = pairs.partition_by(3);
    let before = placed.to_debug_string().run();
    assert_says(&before, "Result stage, 3 tasks");
    assert_says(&before, &format!("Stage for shuffle {}, 2 tasks, 0 finished", placed.id()));
    assert_says(&before, &format!("RDD {} 'sales' (key_by at ", pairs.id()));
    assert_says(&before, &format!("(partition_by at {}:", file!()));
    assert_says(&before, "0 of 2 partitions cached");
    assert_eq!(app.stages.take(), []);

    placed.count().run();
    let after = placed.to_debug_string().run();
    assert_says(&after, "2 tasks, 2 finished");
    assert_says(
        &after,
        &format!("2 of 2 partitions cached, {} bytes in memory, 0 on", 128 + 2 * CHUNK),
    );
}
