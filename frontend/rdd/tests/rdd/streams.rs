//! Receiving a stream into blocks, and reading an RDD as one.

use std::io;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::support::*;

/// A budget whose chunks are 512 numbers, and whose input blocks are 8192.
const SMALL: u64 = 128 << 10;

#[test]
fn a_stream_is_received_into_blocks_that_are_the_partitions() {
    let app = App::with_memory(SMALL);
    let rdd = app.receive(stream::iter(0..20_000)).run();
    let BlockId::Stream { stream, .. } = app.blocks()[0] else { panic!("not an input block") };
    assert_eq!(app.block_names(), [0, 1, 2].map(|block| format!("input-{stream}-{block}")));
    assert_eq!(rdd.num_partitions().run(), 3);
    app.evict_all();
    assert_eq!(rdd.collect().run(), numbers(0..20_000));

    drop(rdd);
    assert_eq!(app.clean(), [Cleaned::Stream(stream)]);
    app.assert_empty();
}

#[test]
fn a_stream_that_fails_or_is_given_up_leaves_no_block() {
    let app = App::with_memory(SMALL);
    let start = || stream::iter(0..20_000_i64);
    let broken = start().map(Ok).chain(stream::iter([Err(io::Error::other("hung up"))]));
    assert_eq!(
        app.try_receive(broken).error().user_error::<io::Error>().unwrap().to_string(),
        "hung up"
    );
    assert!(app.receive(start().chain(stream::pending())).now_or_never().is_none());
    app.assert_empty();
}

#[test]
fn a_lost_input_block_is_an_error_that_names_it() {
    let app = App::with_memory(NO_MEMORY);
    let losses: [&dyn Fn(&BlockId); _] =
        [&|block| app.remove(block), &|block| flip_a_bit(&app.file_of(block), |size| size / 2)];
    for lose in losses {
        let rdd = app.receive(stream::iter(0..100_i64)).run();
        let block = app.blocks().pop().unwrap();
        lose(&block);
        assert!(matches!(cause(rdd.collect()), RddError::InputLost(lost) if lost == block));
    }
}

#[test]
fn an_rdd_is_streamed_in_order() {
    let app = App::with_memory(SMALL);
    for (count, partitions) in [(0, 2), (2, 5), (5000, 3)] {
        let rdd = app.range(0..count, partitions).sort_by(|n| *n);
        assert_eq!(rdd.stream().try_collect::<Vec<_>>().run(), numbers(0..count));
    }
}

#[test]
fn one_partition_can_be_streamed_if_it_exists() {
    let rdd = App::new().range(0..4, 2);
    assert_eq!(rdd.stream_partition(1).try_collect::<Vec<_>>().run(), [2, 3]);
    assert!(matches!(rdd.stream_partition(2).try_next().error(), RddError::NoSuchPartition(2, 2)));
}

#[test]
fn a_stream_is_computed_only_a_little_ahead_of_its_reader_and_stops_when_dropped() {
    let app = App::with_memory(SMALL);
    let made = Counter::default();
    let counter = made.clone();
    let mut records = app.range(0..i64::MAX, 2).map(move |_| counter.next()).stream();
    for read in 0..20_000 {
        assert_eq!(records.try_next().run(), Some(read));
        assert!(made.get() <= read + 4 * 512);
    }
    drop(records);
    app.wait_for_cancelled_tasks();
    assert!(made.get() <= 20_000 + 4 * 512);
    assert_eq!(app.stages.take(), [(StageKind::Streamed, vec![0])]);
}

#[test]
fn a_retry_in_the_middle_of_a_partition_doubles_no_record() {
    let app = App::with_memory(SMALL);
    let rdd = failing_at(&failing_at(&app.range(0..5000, 1), 1300, 2), 4000, 1);
    assert_eq!(rdd.stream().try_collect::<Vec<_>>().run(), numbers(0..5000));
}

#[test]
fn map_output_that_is_lost_under_a_stream_doubles_no_record() {
    let app = App::with_memory(SMALL);
    let rdd = app.range(0..10_000, 2).repartition(1);
    let mut records = rdd.stream();
    assert_eq!(records.try_next().run(), Some(0));
    app.remove(&map_output(&rdd, 1)[0]);
    assert_eq!(records.try_collect::<Vec<_>>().run(), numbers(1..10_000));
    assert_eq!(app.map_tasks(), [vec![0, 1], vec![1]]);
}

#[test]
fn a_stream_ends_after_its_first_error() {
    let app = App::new();
    let items = block_on(failing_at(&app.range(0..3, 3), 1, 4).stream().collect::<Vec<_>>());
    assert!(matches!(items[..], [Ok(0), Err(RddError::Task { partition: 1, .. })]));
    let items = block_on(app.range(0..3, 0).stream().collect::<Vec<_>>());
    assert!(matches!(items[..], [Err(RddError::Invalid { .. })]));
}

#[test]
fn other_jobs_run_while_more_streams_than_cores_are_half_read() {
    // Without memory, the partition is refused part-way through being stored.
    for memory in [SMALL, NO_MEMORY] {
        let app = App::with_memory(memory);
        let rdd = app.range(0..5000, 2).repartition(1).cache();
        let mut streams = [(); 3].map(|()| rdd.stream());
        streams.iter_mut().for_each(|records| assert_eq!(records.try_next().run(), Some(0)));
        assert_eq!(rdd.count().run(), 5000);
        rdd.unpersist();
        assert_eq!(rdd.cache().count().run(), 5000);
        for records in streams {
            assert_eq!(records.try_collect::<Vec<_>>().run(), numbers(1..5000));
        }
    }
}

#[test]
fn a_job_rewrites_a_lost_index_while_a_stream_is_reading_its_data() {
    let app = App::with_memory(SMALL);
    let rdd = app.range(0..10_000, 1).repartition(1);
    let mut records = rdd.stream();
    assert_eq!(records.try_next().run(), Some(0));
    app.remove(&map_output(&rdd, 0)[1]);
    assert_eq!(rdd.count().run(), 10_000);
    assert_eq!(records.try_collect::<Vec<_>>().run(), numbers(1..10_000));
}
