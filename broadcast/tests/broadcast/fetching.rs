use std::collections::BTreeSet;
use std::sync::Mutex;

use charcloth_broadcast::*;
use charcloth_storage_core::{BlockId, BlockStatus, StorageLevel};

use crate::support::*;

#[test]
fn an_executor_fetches_on_the_first_read_and_sees_the_value_as_it_was_created() {
    let (driver, [executor]) = cluster();
    let shared = driver.broadcast(Mutex::new(1));
    let remote = executor.attach(&shared);
    *shared.value().unwrap().lock().unwrap() = 2;
    assert_eq!(driver.wire.take_asked(), []);
    executor.assert_empty();

    for _ in 0..2 {
        assert_eq!(*remote.value().unwrap().lock().unwrap(), 1);
    }
    assert_eq!(driver.wire.take_asked(), [driver.id()]);
}

#[test]
fn each_reader_takes_every_piece_once_in_an_order_of_its_own() {
    let (driver, executors) = cluster::<2>();
    let shared = driver.broadcast(noise(30_000));
    let [mut first, second] = executors.map(|executor| {
        executor.read(&shared);
        driver.wire.take_requests().into_iter().map(|(_, id)| id).collect::<Vec<_>>()
    });
    assert_ne!(first, second);
    first.sort();
    let pieces: BTreeSet<_> = (0..30).map(|n| BlockId::broadcast_piece(shared.id(), n)).collect();
    assert_eq!(first, Vec::from_iter(pieces));
}

#[test]
fn readers_become_sources_and_share_the_load_so_the_driver_is_spared() {
    let (driver, [a, b, c]) = cluster();
    let shared = driver.broadcast(noise(60_000));
    for (reader, sources) in [(&a, vec![&driver]), (&b, vec![&a]), (&c, vec![&a, &b])] {
        assert_eq!(*reader.read(&shared), noise(60_000));
        let asked = BTreeSet::from_iter(driver.wire.take_asked());
        assert_eq!(asked, sources.into_iter().map(Node::id).collect());
    }
}

#[test]
fn local_pieces_are_not_fetched_again() {
    let (driver, [executor]) = cluster();
    let shared = driver.broadcast(noise(5000));
    executor.read(&shared);
    driver.wire.take_requests();
    let lost = BlockId::broadcast_piece(shared.id(), 3);
    executor.blocks.discard_block(&lost);
    executor.blocks.discard_block(&whole(shared.id()));

    assert_eq!(*executor.read(&shared), noise(5000));
    assert_eq!(driver.wire.take_requests(), [(driver.id(), lost)]);
}

#[test]
fn a_value_outlives_its_driver_while_a_peer_holds_the_pieces() {
    let (driver, [a, b]) = cluster();
    let shared = driver.broadcast(noise(5000));
    a.read(&shared);
    driver.blocks.stop();
    assert_eq!(*b.read(&shared), noise(5000));
}

#[test]
fn a_corrupt_piece_moves_on_to_the_next_holder() {
    let (driver, [a, b]) = cluster();
    let shared = driver.broadcast(noise(500));
    a.read(&shared);
    driver.wire.take_requests();
    driver.wire.corrupt_replies_of(&a);
    assert_eq!(*b.read(&shared), noise(500));
    assert_eq!(driver.wire.take_asked(), [a.id(), driver.id()]);
}

#[test]
fn a_corrupt_piece_is_neither_stored_nor_advertised() {
    let (driver, [executor]) = cluster();
    let shared = driver.broadcast(noise(500));
    driver.wire.corrupt_replies_of(&driver);
    let error = executor.attach(&shared).value().unwrap_err();
    assert!(error.to_string().contains("checksum does not match"), "{error}");
    executor.assert_empty();
    assert_eq!(driver.holders(&BlockId::broadcast_piece(shared.id(), 0)), [driver.id()]);
}

#[test]
fn without_checksums_a_piece_is_taken_as_it_comes() {
    let driver = Node::driver(PLENTY, BroadcastSettings { checksum: false, ..SMALL_PIECES });
    driver.wire.corrupt_replies_of(&driver);
    assert_eq!(*driver.executor(PLENTY).read(&driver.broadcast(vec![0_u8])), [255]);
}

#[test]
fn a_stale_holder_is_passed_over_and_forgotten() {
    let (driver, [a, b]) = cluster();
    let shared = driver.broadcast(noise(500));
    let piece = BlockId::broadcast_piece(shared.id(), 0);
    let status = BlockStatus { level: StorageLevel::DISK_ONLY, memory_size: 0, disk_size: 500 };
    driver.blocks.master().update_block(&a.id(), &piece, Some(status));
    assert_eq!(*b.read(&shared), noise(500));
    assert!(!driver.holders(&piece).contains(&a.id()));
}

#[test]
fn a_piece_that_no_node_holds_is_an_error_that_names_it() {
    let (driver, [executor]) = cluster();
    let shared = driver.broadcast(noise(5000));
    driver.blocks.discard_block(&BlockId::broadcast_piece(shared.id(), 2));
    let error = executor.attach(&shared).value().unwrap_err().to_string();
    assert_eq!(error, "no node could supply broadcast_0_piece2 of broadcast 0: none holds it");
}

#[test]
fn an_executor_that_can_store_nothing_still_gets_the_value() {
    let (driver, []) = cluster();
    let executor = driver.executor(0);
    executor.break_disk();
    let value = executor.read(&driver.broadcast(noise(2500)));
    executor.mend_disk();
    assert_eq!(*value, noise(2500));
}

#[test]
fn attaching_as_another_type_is_an_error_that_names_both() {
    let (driver, [executor]) = cluster();
    let descriptor = driver.broadcast(1_u32).descriptor().unwrap();
    let error = executor.manager.attach::<i32>(descriptor).value().unwrap_err();
    assert_eq!(error.to_string(), "broadcast 0 has the type u32, not i32");
}
