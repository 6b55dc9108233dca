//! The lock table alone.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use shuttle::future::block_on;

use super::{explore, race};
use crate::sync::AtomicU32;
use crate::{BlockId, BlockInfoManager, CreationLock};

const ID: BlockId = BlockId::Rdd { rdd: 0, partition: 0 };
const FREED: u32 = u32::MAX;

/// A table of numbers, and a count of those that it has freed.
fn table() -> (BlockInfoManager<AtomicU32>, Arc<AtomicU32>) {
    let removals = Arc::new(AtomicU32::new(0));
    let count = removals.clone();
    let free = move |_: &BlockId, number: &AtomicU32| {
        number.store(FREED, SeqCst);
        count.fetch_add(1, SeqCst);
    };
    (BlockInfoManager::new(free), removals)
}

fn table_with_a_zero() -> (BlockInfoManager<AtomicU32>, Arc<AtomicU32>) {
    let (table, removals) = table();
    table.try_create(&ID, AtomicU32::new(0)).unwrap().downgrade();
    (table, removals)
}

#[test]
fn a_writer_is_alone_and_every_waiter_gets_its_turn() {
    explore(|| {
        let (table, _) = table_with_a_zero();
        let add_two = || {
            let number = block_on(table.write(&ID)).unwrap();
            (0..2).for_each(|_| number.store(number.load(SeqCst) + 1, SeqCst));
        };
        let read_twice = || {
            let outer = block_on(table.read(&ID)).unwrap();
            let first = outer.load(SeqCst);
            assert_eq!(first % 2, 0);
            assert_eq!(block_on(table.read(&ID)).unwrap().load(SeqCst), first);
        };
        race(&[&add_two, &add_two, &read_twice, &read_twice]);
        assert_eq!(table.try_write(&ID).unwrap().load(SeqCst), 4);
    });
}

#[test]
fn exactly_one_creator_finishes_however_many_give_up() {
    explore(|| {
        let (table, _) = table();
        let finished = AtomicU32::new(0);
        let create = |gives_up: bool| match block_on(table.create(&ID, AtomicU32::default)) {
            CreationLock::Exists(number) => assert_eq!(number.load(SeqCst), 7),
            CreationLock::New(_) if gives_up => {}
            CreationLock::New(number) => {
                number.store(7, SeqCst);
                finished.fetch_add(1, SeqCst);
                number.downgrade();
            }
        };
        race(&[&|| create(true), &|| create(true), &|| create(false), &|| create(false)]);
        assert_eq!(finished.load(SeqCst), 1);
    });
}

#[test]
fn no_writer_slips_into_a_downgrade() {
    explore(|| {
        let (table, _) = table_with_a_zero();
        let write = |mine| {
            let number = block_on(table.write(&ID)).unwrap();
            number.store(mine, SeqCst);
            assert_eq!(number.downgrade().load(SeqCst), mine);
        };
        race(&[&|| write(1), &|| write(2)]);
    });
}

#[test]
fn a_block_is_freed_once_and_never_under_a_reader() {
    explore(|| {
        let (table, removals) = table_with_a_zero();
        let read =
            || assert!(block_on(table.read(&ID)).is_none_or(|number| number.load(SeqCst) == 0));
        let remove = || {
            if let Some(number) = block_on(table.write(&ID)) {
                number.remove();
            }
            assert_eq!(removals.load(SeqCst), 1);
        };
        race(&[&read, &read, &remove, &|| table.discard(&ID)]);
        assert_eq!((removals.load(SeqCst), table.ids(|_| true)), (1, vec![]));
    });
}

#[test]
fn a_discard_takes_effect_whoever_unlocks_last() {
    explore(|| {
        let (table, removals) = table_with_a_zero();
        let read = || drop(block_on(table.read(&ID)));
        let write = || drop(block_on(table.write(&ID)));
        race(&[&read, &read, &write, &|| table.discard(&ID)]);
        assert_eq!((removals.load(SeqCst), table.ids(|_| true)), (1, vec![]));
    });
}
