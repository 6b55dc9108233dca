use std::sync::Arc;

use charcloth_storage_core::BlockId;

use crate::support::*;

#[test]
fn an_evicted_value_is_really_freed_and_is_read_back_from_disk() {
    let (driver, []) = cluster();
    let shared = driver.broadcast(noise(500));
    let original = Arc::downgrade(&shared.value().unwrap());
    driver.evict_everything();
    assert_eq!(original.strong_count(), 0);

    driver.blocks.discard_block(&BlockId::broadcast_piece(shared.id(), 0));
    assert_eq!(*shared.value().unwrap(), noise(500));
    assert!(driver.blocks.status(&whole(shared.id())).unwrap().memory_size > 0);
}

#[test]
fn a_value_whose_file_is_damaged_is_rebuilt_from_its_pieces() {
    for memory in [PLENTY, 0] {
        let driver = Node::driver(memory, SMALL_PIECES);
        let shared = driver.broadcast(vec![0.5_f64; 1000]);
        driver.evict_everything();
        driver.damage_file(&whole(shared.id()));
        assert_eq!(*shared.value().unwrap(), [0.5; 1000]);
    }
}

#[test]
fn pieces_are_served_from_disk_and_a_damaged_one_is_replaced_from_a_peer() {
    let driver = Node::driver(0, SMALL_PIECES);
    let executor = driver.executor(PLENTY);
    let shared = driver.broadcast(noise(2500));
    assert_eq!(*executor.read(&shared), noise(2500));
    driver.wire.take_requests();

    let piece = BlockId::broadcast_piece(shared.id(), 1);
    driver.damage_file(&piece);
    driver.blocks.discard_block(&whole(shared.id()));
    assert_eq!(*shared.value().unwrap(), noise(2500));
    assert_eq!(driver.wire.take_requests(), [(executor.id(), piece.clone())]);
    assert!(driver.holders(&piece).contains(&driver.id()));
}
