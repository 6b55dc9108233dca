use std::thread;

use charcloth_storage_core::{BlockInfoManager, CreationLock};

use crate::support::*;

fn no_blocks() -> BlockInfoManager<u8> {
    BlockInfoManager::new(|_, _| {})
}

fn block_a() -> BlockInfoManager<u8> {
    let locks = no_blocks();
    locks.try_create(&id("a"), 0).unwrap().downgrade();
    locks
}

#[test]
fn an_unknown_block_is_absent_at_once() {
    let locks = no_blocks();
    assert!(now(locks.read(&id("a"))).is_none());
    assert!(now(locks.write(&id("a"))).is_none());
}

#[test]
fn read_locks_nest_and_are_counted() {
    let (locks, a) = (block_a(), id("a"));
    let first = locks.try_read(&a).unwrap();
    let mut writer = waiting(locks.write(&a));
    let second = now(locks.read(&a)).unwrap();
    drop(first);
    assert!(poll(writer.as_mut()).is_pending());
    drop(second);
    assert!(now(writer).is_some());
}

#[test]
fn a_writer_keeps_out_readers_and_other_writers() {
    let (locks, a) = (block_a(), id("a"));
    let writer = locks.try_write(&a).unwrap();
    assert!(locks.try_read(&a).is_none() && locks.try_write(&a).is_none());
    let (reader, next_writer) = (waiting(locks.read(&a)), waiting(locks.write(&a)));
    drop(writer);
    assert!(now(reader).is_some());
    assert!(now(next_writer).is_some());
}

#[test]
fn one_task_creates_a_block_and_the_others_then_read_it() {
    let (locks, a) = (no_blocks(), id("a"));
    let CreationLock::New(creator) = now(locks.create(&a, || 1)) else {
        panic!("the first task must create the block");
    };
    let others = [(); 2].map(|()| waiting(locks.create(&a, || 2)));
    let _reader = creator.downgrade();
    for other in others {
        assert!(matches!(now(other), CreationLock::Exists(info) if *info == 1));
    }
}

#[test]
fn one_waiter_takes_over_from_a_creator_that_gives_up() {
    let (locks, a) = (no_blocks(), id("a"));
    let creator = locks.try_create(&a, 1).unwrap();
    let [heir, mut other] = [(); 2].map(|()| waiting(locks.create(&a, || 2)));
    drop(creator);
    let CreationLock::New(heir) = now(heir) else {
        panic!("a waiter must take over");
    };
    assert!(poll(other.as_mut()).is_pending());
    heir.downgrade();
    assert!(matches!(now(other), CreationLock::Exists(info) if *info == 2));
}

#[test]
fn a_creator_that_wants_no_lock_does_not_wait_for_another() {
    let node = Node::new(100);
    let _writer = node.writer(&id("a"), MEMORY_ONLY);
    assert!(node.put(id("a"), MEMORY_ONLY, codec(), &[chunk(9, 10)]).unwrap());
    assert_eq!(node.memory_used(), 0);
}

#[test]
fn a_downgrade_admits_readers_and_leaves_no_gap_for_a_writer() {
    let (locks, a) = (block_a(), id("a"));
    let guard = locks.try_write(&a).unwrap();
    let mut writer = waiting(locks.write(&a));
    let readers = [(); 2].map(|()| waiting(locks.read(&a)));
    let _guard = guard.downgrade();
    assert!(poll(writer.as_mut()).is_pending());
    assert!(readers.map(now).iter().all(Option::is_some));
}

#[test]
fn removal_tells_every_waiter_that_the_block_is_absent() {
    let (locks, a) = (block_a(), id("a"));
    let guard = locks.try_write(&a).unwrap();
    let (reader, writer) = (waiting(locks.read(&a)), waiting(locks.write(&a)));
    guard.remove();
    assert!(now(reader).is_none() && now(writer).is_none());
    assert!(locks.ids(|_| true).is_empty());
}

#[test]
fn a_task_that_panics_frees_its_locks() {
    let locks = block_a();
    let guards = (locks.try_read(&id("a")), locks.try_create(&id("b"), 0));
    let task = thread::spawn(move || {
        let _guards = guards;
        panic!("the task failed");
    });
    assert!(task.join().is_err());
    assert!(locks.try_write(&id("a")).is_some());
    assert_eq!(locks.ids(|_| true), [id("a")]);
}

#[test]
fn a_cancelled_wait_holds_nothing() {
    let (locks, a) = (block_a(), id("a"));
    let guard = locks.try_write(&a).unwrap();
    let waiters = (waiting(locks.read(&a)), waiting(locks.write(&a)));
    drop(guard);
    drop(waiters);
    assert!(locks.try_write(&a).is_some());
}
