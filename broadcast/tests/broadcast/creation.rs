use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_broadcast::*;
use charcloth_storage_core::{BlockId, StorageError, StorageLevel};
use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[test]
fn ten_mebibytes_of_random_bytes_make_three_pieces_and_read_back_whole() {
    let driver = Node::driver(PLENTY, BroadcastSettings::default());
    let shared = driver.broadcast(noise(10 << 20));
    assert_eq!(shared.pieces(), 3);
    let size = |n| driver.blocks.status(&BlockId::broadcast_piece(0, n)).unwrap().memory_size;
    assert_eq!([0, 1, 2].map(size), [4 << 20, 4 << 20, 2 << 20]);
    assert!(driver.executor(PLENTY).read(&shared) == shared.value().unwrap());
}

#[test]
fn a_value_is_compressed_before_it_is_cut_unless_that_is_off() {
    for (compress, pieces) in [(true, 1), (false, 10)] {
        let driver = Node::driver(PLENTY, BroadcastSettings { compress, ..SMALL_PIECES });
        let shared = driver.broadcast(vec![7_u8; 10_000]);
        assert_eq!(shared.pieces(), pieces);
        assert_eq!(*driver.executor(PLENTY).read(&shared), [7; 10_000]);
    }
}

#[test]
fn values_of_every_kind_reach_an_executor() {
    fn check<T: BroadcastValue + PartialEq + Debug>(value: T) {
        let (driver, [executor]) = cluster();
        let shared = driver.broadcast(value);
        assert!(shared.pieces() > 0);
        assert_eq!(executor.read(&shared), shared.value().unwrap());
    }
    check(());
    check(Vec::<u8>::new());
    check(Bytes::from(noise(2500)));
    check(noise(2500).into_boxed_slice());
    check("é".repeat(2500));
    check(vec![0.25_f64; 2500]);
    check((0..2500_u64).map(|n| (n.to_string(), n)).collect::<HashMap<_, _>>());
}

#[test]
fn pieces_are_serialized_and_reported_and_the_whole_value_is_neither() {
    let (driver, []) = cluster();
    let value = Arc::new(noise(1500));
    let shared = block_on(driver.manager.broadcast(value.clone())).unwrap();
    let (piece, whole) = (BlockId::broadcast_piece(shared.id(), 1), whole(shared.id()));
    let levels = || [&piece, &whole].map(|id| driver.blocks.status(id).unwrap().level);

    assert!(Arc::ptr_eq(&shared.value().unwrap(), &value));
    assert_eq!(levels(), [StorageLevel::MEMORY_ONLY_SER, StorageLevel::MEMORY_ONLY]);
    assert_eq!([driver.holders(&piece), driver.holders(&whole)], [vec![driver.id()], vec![]]);
    assert_eq!(driver.blocks.memory_used(), 1500 + (*value).get_size() as u64);
    driver.evict_everything();
    assert_eq!(levels(), [StorageLevel::DISK_ONLY; 2]);
}

#[test]
fn the_serialized_only_form_keeps_no_whole_value_until_it_is_read() {
    let (driver, [executor]) = cluster();
    let value = Arc::new(noise(2500));
    let shared = block_on(driver.manager.broadcast_serialized_only(value.clone())).unwrap();
    assert_eq!(executor.read(&shared), value);
    assert_eq!((Arc::strong_count(&value), driver.blocks.memory_used()), (1, 2500));

    assert_eq!(shared.value().unwrap(), value);
    assert!(driver.blocks.status(&whole(shared.id())).is_some());
}

#[test]
fn a_creation_that_cannot_store_a_piece_or_the_value_leaves_nothing() {
    for memory in [2500, 6000] {
        let driver = Node::driver(memory, SMALL_PIECES);
        driver.break_disk();
        let outcome = block_on(driver.manager.broadcast(Arc::new(noise(5000))));
        driver.mend_disk();
        assert!(matches!(outcome, Err(BroadcastError::Storage(StorageError::Write(..)))));
        driver.assert_all_empty();
    }
}

#[test]
fn a_value_that_cannot_be_serialized_is_refused_with_the_cause() {
    #[derive(Serialize, Deserialize, GetSize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        age: Option<u8>,
    }
    let (driver, []) = cluster();
    let error = block_on(driver.manager.broadcast(Arc::new(Sparse { age: None }))).unwrap_err();
    assert!(error.to_string().contains("the field `age`"), "{error}");
}

#[test]
fn a_block_size_of_zero_is_an_error_that_names_the_setting() {
    let driver = Node::driver(PLENTY, BroadcastSettings { block_size: 0, ..SMALL_PIECES });
    let error = block_on(driver.manager.broadcast(Arc::new(1))).unwrap_err();
    assert!(error.to_string().contains("spark.broadcast.blockSize"), "{error}");
}

#[test]
fn nodes_of_one_master_never_share_a_broadcast_id() {
    let (driver, [executor]) = cluster();
    assert_eq!([&driver, &executor, &driver].map(|node| node.broadcast(1).id()), [0, 1, 2]);
}
