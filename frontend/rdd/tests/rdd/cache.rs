//! Persisted RDDs, while storage works.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use get_size2::GetSize;

use crate::support::*;

fn memory_bytes<T: Record + GetSize>(rdd: Rdd<T>) -> usize {
    rdd.cache().count().run();
    rdd.storage_info().run().memory_bytes as usize
}

#[test]
fn cache_only_marks_and_each_partition_is_stored_when_it_is_first_computed() {
    let app = App::new();
    let (rdd, computed) = watch(&app.range(0..9, 3));
    assert_eq!(rdd.storage_level(), StorageLevel::NONE);
    assert_eq!(rdd.cache().storage_level(), StorageLevel::MEMORY_ONLY);
    assert_eq!(app.blocks(), []);

    assert_eq!(rdd.first().run(), Some(0));
    assert_eq!(app.block_names(), [format!("rdd_{}_0", rdd.id())]);
    assert_eq!(computed.take(), [0]);
    assert_eq!(rdd.collect().run(), numbers(0..9));
    assert_eq!(computed.take_sorted(), [1, 2]);
    assert_eq!(rdd.map(|n| n + 1).collect().run(), numbers(1..10));
    assert!(computed.take().is_empty());
}

#[test]
fn every_level_stores_where_it_says_and_computes_once() {
    let app = App::new();
    for level in levels() {
        let (rdd, computed) = watch(&app.range(0..3000, 2).union(&app.range(0..0, 1)));
        let rdd = rdd.persist(level).unwrap();
        for _ in 0..2 {
            assert_eq!(rdd.collect().run(), numbers(0..3000));
            assert_eq!(rdd.count().run(), 3000);
        }
        assert_eq!(computed.take_sorted(), [0, 1, 2]);

        let info = rdd.storage_info().run();
        assert_eq!((info.level, info.partitions, info.cached_partitions), (level, 3, 3));
        assert_eq!(info.memory_bytes > 0, level.use_memory(), "{level}");
        assert_eq!(info.disk_bytes > 0, !level.use_memory(), "{level}");
        assert_eq!(info.memory_bytes == 3000 * 8 + 2 * CHUNK, level.deserialized(), "{level}");
    }
    app.assert_empty();
}

#[test]
fn an_evicted_partition_is_computed_again_only_if_its_level_has_no_disk() {
    let app = App::new();
    for level in levels() {
        let (rdd, computed) = watch(&app.range(0..10, 1));
        rdd.persist(level).unwrap().count().run();
        app.evict_all();
        assert_eq!(rdd.collect().run(), numbers(0..10));
        assert_eq!(computed.take().len(), if level.use_disk() { 1 } else { 2 }, "{level}");
        rdd.unpersist();
    }
}

#[test]
fn a_partitions_size_is_all_that_its_records_own() {
    let app = App::new();
    let rdd = app.range(0..500, 2);
    let nested = rdd.map(|_| (vec![String::with_capacity(10), String::new()], Box::new(0_u32)));
    let each = size_of::<(Vec<String>, Box<u32>)>() + 2 * size_of::<String>() + 10 + 4;
    assert_eq!(memory_bytes(nested), 500 * each + 2 * CHUNK as usize);
}

#[test]
fn what_records_share_is_counted_once_in_a_partition() {
    let app = App::with_memory(2 << 20);
    let shared = Arc::new(vec![0_u8; 100_000]);
    let bytes = memory_bytes(app.range(0..5000, 2).map(move |_| shared.clone()));
    let headers = bytes - 5000 * size_of::<Arc<()>>() - 2 * 100_000;
    // Each partition is several chunks.
    assert!((4 * CHUNK..20 * CHUNK).contains(&(headers as u64)), "{headers}");
}

#[test]
fn serialized_partitions_are_compressed_unless_that_is_turned_off() {
    let [compressed, plain] = [true, false].map(|compress| {
        let app = App::with_settings(|settings| settings.compress = compress);
        let rdd = app.range(0..1000, 1).map(|_| "x".repeat(99));
        assert_eq!(rdd.persist(StorageLevel::MEMORY_ONLY_SER).unwrap().collect().run().len(), 1000);
        rdd.storage_info().run().memory_bytes
    });
    assert!(compressed < 5000, "{compressed}");
    assert!((100_000..100_100).contains(&plain), "{plain}");
}

#[test]
fn neither_filling_nor_reading_a_cache_clones_a_record() {
    static CLONES: AtomicUsize = AtomicUsize::new(0);

    #[derive(GetSize)]
    struct Tracked(i64);

    impl Clone for Tracked {
        fn clone(&self) -> Self {
            CLONES.fetch_add(1, SeqCst);
            Self(self.0)
        }
    }

    let app = App::new();
    let rdd = app.range(0..100, 2).map(|&n| Tracked(n)).cache();
    for _ in 0..2 {
        let lent = watch(&rdd.filter(|record| record.0 < 10).union(&rdd).coalesce(1)).0;
        assert_eq!(lent.map(|record| record.0).reduce(|a, b| a + b).run(), Some(45 + 4950));
    }
    assert_eq!(CLONES.load(SeqCst), 0);
}

#[test]
fn only_the_least_recently_used_partition_is_evicted_and_computed_again() {
    let app = App::with_memory(28_000);
    let (rdd, computed) = watch(&app.range(0..3000, 3));
    rdd.cache().coalesce(1).count().run();
    rdd.first().run();
    app.range(0..1000, 1).cache().count().run();
    assert_eq!(app.cached(&rdd), [0, 2]);

    computed.take();
    assert_eq!(rdd.collect().run(), numbers(0..3000));
    assert_eq!(computed.take(), [1]);
}

#[test]
fn an_rdd_larger_than_memory_keeps_its_first_partitions() {
    let app = App::with_memory(20_000);
    let (rdd, computed) = watch(&app.range(0..5000, 5));
    let in_turn = rdd.cache().coalesce(1);
    for expected in [0..5, 2..5, 2..5] {
        assert_eq!(in_turn.collect().run(), numbers(0..5000));
        assert_eq!(computed.take(), expected.collect_vec());
        assert_eq!(app.block_manager().memory_used(), 2 * (8000 + 2 * CHUNK));
    }
}

#[test]
fn a_partition_larger_than_memory_is_still_read_whole() {
    let app = App::with_memory(10_000);
    for level in levels().filter(|level| !level.use_off_heap()) {
        let rdd = app.range(0..9000, 1).persist(level).unwrap();
        assert_eq!(rdd.collect().run(), numbers(0..9000));
        assert_eq!(app.cached(&rdd).len(), usize::from(level.use_disk()), "{level}");
        assert_eq!(app.block_manager().memory_used(), 0);
    }
}

#[test]
fn a_level_is_changed_only_after_unpersist() {
    let app = App::new();
    let rdd = app.range(0..10, 2).persist(StorageLevel::DISK_ONLY).unwrap();
    rdd.count().run();
    assert_eq!(app.cached(&rdd.persist(StorageLevel::DISK_ONLY).unwrap()), [0, 1]);
    assert_eq!(rdd.cache().storage_level(), StorageLevel::DISK_ONLY);
    for level in [StorageLevel::MEMORY_ONLY, StorageLevel::NONE] {
        let refusal = rdd.persist(level);
        assert!(matches!(refusal, Err(RddError::AlreadyPersisted(_, StorageLevel::DISK_ONLY))));
    }

    rdd.unpersist();
    assert_eq!((rdd.storage_level(), app.files()), (StorageLevel::NONE, vec![]));
    rdd.persist(StorageLevel::NONE).unwrap().count().run();
    assert_eq!(app.blocks(), []);
    rdd.cache().count().run();
    assert_eq!(rdd.storage_info().run().memory_bytes, 80 + 2 * CHUNK);
}

#[test]
fn a_level_with_nowhere_to_store_is_refused() {
    let nowhere = StorageLevel::new(false, false, false, true, 1).unwrap();
    assert_says(App::new().range(0..1, 1).persist(nowhere).unwrap_err(), "memory or disk");
}

#[test]
fn unpersist_is_harmless_when_nothing_is_stored() {
    let rdd = App::new().range(0..3, 1);
    rdd.unpersist();
    rdd.cache().unpersist_and_wait().run();
    assert_eq!(rdd.count().run(), 3);
}

#[test]
fn a_partition_that_is_unpersisted_while_it_is_computed_is_not_kept() {
    let (app, gate) = (App::new(), Gate::default());
    let rdd = gate.before(&app.range(0..4, 2)).cache();
    let job = start(rdd.collect());
    gate.wait_for(2);
    rdd.unpersist();
    gate.open();
    assert_eq!(job.run(), numbers(0..4));
    assert_eq!((app.blocks(), app.block_manager().memory_used()), (vec![], 0));
}

#[test]
fn a_partition_that_is_unpersisted_while_it_is_read_goes_with_its_reader() {
    let (app, gate) = (App::new(), Gate::default());
    let rdd = app.range(0..4, 2).persist(StorageLevel::DISK_ONLY).unwrap();
    rdd.count().run();
    let job = start(gate.before(&rdd).take(2));
    gate.wait_for(1);
    let mut waiting = Box::pin(rdd.unpersist_and_wait());
    assert!(futures::FutureExt::now_or_never(&mut waiting).is_none());
    assert_eq!(app.files(), [app.file_of(&block(&rdd, 0))]);
    gate.open();
    waiting.run();
    assert_eq!(app.files().len(), 0);
    assert_eq!(job.run(), [0, 1]);
}

#[test]
fn stages_above_a_wholly_cached_rdd_are_skipped() {
    let app = App::new();
    let shuffled = app.range(0..6, 3).repartition(2);
    let rdd = shuffled.map(|n| n + 1).cache();
    rdd.count().run();
    app.remove(&map_output(&shuffled, 1)[0]);
    app.stages.take();
    assert_eq!(sorted(&rdd), numbers(1..7));
    assert!(app.map_tasks().is_empty());

    app.remove(&block(&rdd, 0));
    assert_eq!(sorted(&rdd), numbers(1..7));
    assert_eq!(app.map_tasks(), [[1]]);
}

#[test]
fn skipped_stages_are_run_if_the_cache_is_evicted_during_the_job() {
    let (app, gate) = (App::new(), Gate::default());
    let shuffled = app.range(0..6, 3).repartition(2);
    let rdd = shuffled.cache();
    rdd.count().run();
    app.remove(&map_output(&shuffled, 1)[0]);
    let job = start(gate.before(&app.range(0..1, 1)).union(&rdd).coalesce(1).count());
    gate.wait_for(1);
    app.evict_all();
    gate.open();
    assert_eq!(job.run(), 7);
}

#[test]
fn jobs_that_want_a_partition_at_once_share_one_computation() {
    let app = App::with_settings(|settings| settings.cores = 4.try_into().unwrap());
    let gate = Gate::default();
    let (rdd, computed) = watch(&gate.before(&app.range(0..5, 1)));
    let jobs = [(); 4].map(|()| start(rdd.cache().collect()));
    gate.wait_for(1);
    gate.open();
    assert_eq!(jobs.map(Run::run), [(); 4].map(|()| numbers(0..5)));
    assert_eq!(computed.take(), [0]);
}

#[test]
fn answers_hold_while_another_thread_evicts_and_changes_levels() {
    let app = App::with_memory(64 << 10);
    let base = app.pairs(2000, 10, 4);
    let sums = base.reduce_by_key(|a, b| a + b);
    let expected = sorted(&sums.join(&base));
    std::thread::scope(|scope| {
        let check = || (0..20).for_each(|_| assert!(sorted(&sums.join(&base)) == expected));
        let readers = [scope.spawn(check), scope.spawn(check)];
        let memory = app.block_manager().execution_memory();
        for level in levels().cycle().take_while(|_| !readers.iter().all(|r| r.is_finished())) {
            for rdd in [&base, &sums] {
                rdd.unpersist();
                rdd.persist(level).unwrap().count().run();
            }
            if memory.try_acquire(48 << 10, 0) {
                memory.release(48 << 10);
            }
        }
    });
    drop((base, sums));
    app.assert_empty();
}
