//! A cache adds no error, whatever goes wrong with its blocks.

use std::fs;
use std::sync::atomic::Ordering::SeqCst;

use crate::support::*;

/// A context in which a task that fails is not tried again.
fn unforgiving(change: impl FnOnce(RddContextBuilder) -> RddContextBuilder) -> App {
    App::with(|mut setup| {
        setup.settings.max_task_failures = 1.try_into().unwrap();
        Setup { blocks: setup.blocks.memory(64 << 10), context: change(setup.context), ..setup }
    })
}

#[test]
fn only_a_removed_or_deleted_partition_is_computed_again() {
    let app = unforgiving(|context| context);
    let (rdd, computed) = watch(&app.range(0..40, 4));
    rdd.persist(StorageLevel::DISK_ONLY).unwrap().count().run();
    computed.take();
    app.remove(&block(&rdd, 1));
    fs::remove_file(app.file_of(&block(&rdd, 3))).unwrap();
    for expected in [&[1, 3][..], &[]] {
        assert_eq!(rdd.collect().run(), numbers(0..40));
        assert_eq!(computed.take_sorted(), expected);
    }
}

#[test]
fn a_flipped_bit_anywhere_in_a_file_changes_no_answer() {
    let app = unforgiving(|context| context);
    for level in [StorageLevel::DISK_ONLY, StorageLevel::MEMORY_AND_DISK] {
        let (rdd, computed) = watch(&app.range(0..3000, 1));
        rdd.persist(level).unwrap().count().run();
        for tenth in 1..10 {
            app.evict_all();
            computed.take();
            flip_a_bit(&app.file_of(&block(&rdd, 0)), |size| size * tenth / 10);
            assert_eq!(rdd.collect().run(), numbers(0..3000));
            assert_eq!((computed.take(), app.cached(&rdd)), (vec![0], vec![0]));
        }
    }
}

#[test]
fn one_task_outlives_many_damaged_blocks() {
    let app = unforgiving(|context| context);
    let rdd = app.range(0..6000, 6).persist(StorageLevel::DISK_ONLY).unwrap();
    rdd.count().run();
    app.files().iter().for_each(|file| flip_a_bit(file, |size| size / 2));
    assert_eq!(rdd.coalesce(1).collect().run(), numbers(0..6000));
    assert_eq!(app.cached(&rdd).len(), 6);
}

#[test]
fn a_full_disk_adds_no_error_and_counts_no_update_twice() {
    let app = unforgiving(|context| context);
    app.disk.is_full.store(true, SeqCst);
    for level in [StorageLevel::DISK_ONLY, StorageLevel::MEMORY_AND_DISK] {
        let seen = app.accumulator(0);
        let rdd = counting(&app.range(0..20_000, 1), &seen).persist(level).unwrap();
        assert_eq!(rdd.collect().run(), numbers(0..20_000));
        assert_eq!((seen.value(), app.cached(&rdd)), (20_000, vec![]));
    }
    app.assert_empty();
}

#[derive(Clone, Copy)]
enum Codec {
    Sound,
    CannotEncode,
    CannotDecode,
    LosesRecords,
}

impl RecordCodec<i64> for Codec {
    fn encode(&self, records: &[i64]) -> Result<Vec<u8>, BoxError> {
        match self {
            Self::CannotEncode => Err("cannot encode".into()),
            _ => Ok(records.iter().flat_map(|record| record.to_le_bytes()).collect()),
        }
    }

    fn decode(&self, bytes: &[u8], _: usize) -> Result<Vec<i64>, BoxError> {
        let records = bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes);
        match self {
            Self::CannotDecode => Err("cannot decode".into()),
            Self::LosesRecords => Ok(records.skip(1).collect()),
            _ => Ok(records.collect()),
        }
    }
}

#[test]
fn a_codec_of_the_users_writes_the_blocks_of_its_type() {
    let app = App::with(|mut setup| {
        setup.settings.compress = false;
        Setup { context: setup.context.record_codec(Codec::Sound), ..setup }
    });
    let rdd = app.range(7..9, 1).persist(StorageLevel::DISK_ONLY).unwrap();
    assert_eq!(rdd.collect().run(), [7, 8]);
    let (file, encoded) = (fs::read(&app.files()[0]).unwrap(), Codec::Sound.encode(&[7, 8]));
    assert!(file.windows(16).contains(&&encoded.unwrap()[..]));
}

#[test]
fn a_broken_codec_adds_no_error_to_a_cache() {
    for codec in [Codec::CannotEncode, Codec::CannotDecode, Codec::LosesRecords] {
        let app = unforgiving(|context| context.record_codec(codec));
        for level in levels() {
            let rdd = app.range(0..10_000, 1).persist(level).unwrap();
            assert_eq!(rdd.count().run(), 10_000);
            assert!(rdd.collect().run() == numbers(0..10_000));
        }
        app.assert_empty();
    }
}

#[test]
fn a_broken_codec_is_refused_where_nothing_could_compute_the_records_again() {
    for codec in [Codec::CannotEncode, Codec::CannotDecode, Codec::LosesRecords] {
        let app = unforgiving(|context| context.record_codec(codec));
        let received = app.receive(futures::stream::iter(0..3_i64)).error();
        assert!(matches!(received, RddError::Serialization("i64", _)));
        assert!(matches!(cause(app.range(0..3, 1).checkpoint()), RddError::Serialization(..)));
        app.assert_empty();
    }
}
