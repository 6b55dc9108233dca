//! Map output, and when a stage is run.

use std::fs;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[test]
fn each_map_task_writes_a_data_block_and_an_index() {
    let app = App::new();
    let rdd = app.range(0..1, 2).repartition(3);
    rdd.count().run();
    let names = ["0_0.data", "0_0.index", "1_0.data", "1_0.index"];
    assert_eq!(app.block_names(), names.map(|name| format!("shuffle_{}_{name}", rdd.id())));
    let stages =
        [(StageKind::ShuffleMap(rdd.id()), vec![0, 1]), (StageKind::Result, vec![0, 1, 2])];
    assert_eq!(app.stages.take(), stages);
}

#[test]
fn values_are_combined_before_they_are_shuffled() {
    let app = App::new();
    let sums = app.pairs(20_000, 2, 2).reduce_by_key(|a, b| a + b);
    assert_eq!(sums.count().run(), 2);
    assert!(app.block_manager().memory_used() < 1000);
}

#[test]
fn finished_stages_are_skipped_even_after_their_output_is_evicted() {
    let app = App::new();
    let rdd = app.range(0..50, 3).repartition(2).repartition(4);
    let expected = rdd.collect().run();
    assert_eq!(app.map_tasks(), [vec![0, 1, 2], vec![0, 1]]);
    app.evict_all();
    assert_eq!(rdd.map(|n| *n).collect().run(), expected);
    assert!(app.map_tasks().is_empty());
}

#[test]
fn a_lost_block_runs_its_map_task_alone() {
    let app = App::new();
    let first = app.range(0..50, 3).repartition(2);
    let second = first.repartition(4);
    let expected = second.collect_partitions().run();
    app.stages.take();
    for kind in 0..2 {
        app.remove(&map_output(&first, 2)[kind]);
        assert_eq!(second.collect_partitions().run(), expected);
        assert!(app.map_tasks().is_empty());
        app.remove(&map_output(&second, 1)[kind]);
        assert_eq!(second.collect_partitions().run(), expected);
        assert_eq!(app.map_tasks(), [[2], [1]]);
    }
}

#[test]
fn a_damaged_file_runs_its_map_task_again_and_fails_no_task() {
    let app = App::with(|mut setup| {
        setup.settings.max_task_failures = 1.try_into().unwrap();
        Setup { blocks: setup.blocks.memory(0), ..setup }
    });
    let rdd = app.range(0..3000, 3).repartition(200);
    let expected = rdd.collect_partitions().run();
    app.stages.take();
    for block in map_output(&rdd, 1) {
        fs::remove_file(app.file_of(&block)).unwrap();
        assert_eq!(rdd.collect_partitions().run(), expected);
        assert_eq!(app.map_tasks(), [[1]]);
        flip_a_bit(&app.file_of(&block), |size| size / 4);
        assert_eq!(rdd.collect_partitions().run(), expected);
        assert_eq!(app.map_tasks(), [[1]]);
    }
}

#[test]
fn lost_output_is_made_again_even_if_a_closure_panics_for_want_of_its_records() {
    let app = App::with_memory(NO_MEMORY);
    let rdd = app.range(0..9, 1).repartition(1);
    let largest = rdd.map_partitions(|records, out| out.push(records.into_iter().max().unwrap()));
    assert_eq!(largest.collect().run(), [8]);
    fs::remove_file(app.file_of(&map_output(&rdd, 0)[0])).unwrap();
    assert_eq!(largest.collect().run(), [8]);
}

#[test]
fn output_that_is_lost_every_time_fails_the_job() {
    let app = App::new();
    let rdd = app.range(0..4, 2).repartition(1);
    let (blocks, [data, _]) = (app.block_manager().clone(), map_output(&rdd, 1));
    let losing = rdd.map(move |_| blocks.discard_block(&data));
    assert!(matches!(losing.count().error(), RddError::ShuffleLost { map: 1, .. }));
    assert_eq!(app.map_tasks().len(), 4);
}

#[test]
fn a_sort_and_an_index_come_out_the_same_after_any_block_is_lost() {
    let app = App::new();
    let rdd = app.pairs(900, 40, 3).sort_by(|pair| pair.0).zip_with_index();
    let expected = rdd.collect_partitions().run();
    for (a, b) in app.blocks().iter().step_by(2).tuple_combinations() {
        app.remove(a);
        app.remove(b);
        assert!(rdd.collect_partitions().run() == expected, "{a}, {b}");
    }
}

#[test]
fn jobs_that_need_a_shuffle_at_once_write_it_once() {
    let (app, gate) = (App::new(), Gate::default());
    let (source, computed) = watch(&gate.before(&app.range(0..6, 1)));
    let rdd = source.repartition(2);
    let jobs = [(); 2].map(|()| start(rdd.count()));
    gate.open();
    assert_eq!((jobs.map(Run::run), computed.take()), ([6, 6], vec![0]));
}

#[test]
fn a_known_partitioner_avoids_a_shuffle() {
    let app = App::new();
    for partitioning in [|| Partitioning::hash(3), || Partitioning::by(Below(2))] {
        let [left, right] = [2, 4].map(|n| app.pairs(20, 5, n).partition_by(partitioning()));
        left.union(&right).count().run();
        app.stages.take();

        let kept = left.filter(|_| true).map_values(|n| n + 1).sample(false, 1.0, 0);
        let sums = kept.union(&right).partition_by(partitioning()).reduce_by_key(|a, b| a + b);
        let joined = sums.join(&right).group_by_key();
        assert_eq!(joined.partitioning(), Some(partitioning()));
        assert_eq!(sorted(&joined.map_values(Vec::len)), [0, 1, 2, 3, 4].map(|key| (key, 4)));
        assert!(app.map_tasks().is_empty());

        assert_eq!(app.pairs(5, 5, 7).join(&left).count().run(), 20);
        assert_eq!(app.map_tasks(), [(0..7).collect_vec()]);
    }
}

#[test]
fn steps_that_may_move_a_key_forget_the_partitioner() {
    let app = App::new();
    let placed = app.pairs(20, 5, 2).partition_by(3);
    let moved = [
        placed.map(|pair| *pair),
        placed.flat_map(|pair, out| out.lend(pair)),
        watch(&placed).0,
        placed.coalesce(2),
        placed.repartition(3),
        placed.sort_by(|pair| pair.1),
        placed.union(&placed.partition_by(2)),
    ];
    assert_eq!(moved.map(|rdd| rdd.partitioning()), [const { None }; 7]);
}

#[test]
fn partitioners_are_equal_only_if_their_type_and_value_are() {
    let app = App::new();
    let by = |bound| app.pairs(4, 4, 2).partition_by(Partitioning::by(Below(bound)));
    assert_eq!(by(1).keys().collect_partitions().run(), [vec![0], vec![1, 2, 3]]);
    for other in [by(3), by(3).partition_by(2)] {
        assert_ne!(by(1).partitioning(), other.partitioning());
        assert_eq!(by(1).join(&other).count().run(), 4);
    }
}

#[test]
fn a_bad_partitioner_fails_the_job_with_the_reason() {
    #[derive(PartialEq)]
    struct Identity(usize);

    impl Partitioner<i64> for Identity {
        fn partitions(&self) -> usize {
            self.0
        }

        fn partition(&self, key: &i64) -> usize {
            usize::try_from(*key).expect("a negative key")
        }
    }

    let app = App::new();
    let count = |key: i64, partitions| {
        app.parallelize([(key, 0_i64)], 1)
            .partition_by(Partitioning::by(Identity(partitions)))
            .count()
    };
    assert!(matches!(cause(count(2, 2)), RddError::NoSuchPartition(2, 2)));
    assert_says(cause(count(-1, 2)), "a negative key");
    assert_says(count(0, 0).error(), "at least one partition");
    app.assert_empty();
}

#[test]
fn a_record_that_cannot_be_read_back_is_refused_even_with_memory_to_spare() {
    #[derive(Clone, Serialize, Deserialize, GetSize)]
    #[serde(untagged)]
    enum Untagged {
        Number(i64),
    }

    let rdd = App::new().range(0..3, 1).map(|&n| Untagged::Number(n));
    assert_says(cause(rdd.repartition(2).count()), "self-describing");
}
