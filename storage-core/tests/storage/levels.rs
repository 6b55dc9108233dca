use charcloth_storage_core::{StorageError, StorageLevel};
use proptest::prelude::*;

use crate::support::*;

#[test]
fn the_thirteen_names_have_sparks_flags_and_copies() {
    let expected = [
        ("NONE", 0, 1),
        ("DISK_ONLY", 8, 1),
        ("DISK_ONLY_2", 8, 2),
        ("DISK_ONLY_3", 8, 3),
        ("MEMORY_ONLY", 5, 1),
        ("MEMORY_ONLY_2", 5, 2),
        ("MEMORY_ONLY_SER", 4, 1),
        ("MEMORY_ONLY_SER_2", 4, 2),
        ("MEMORY_AND_DISK", 13, 1),
        ("MEMORY_AND_DISK_2", 13, 2),
        ("MEMORY_AND_DISK_SER", 12, 1),
        ("MEMORY_AND_DISK_SER_2", 12, 2),
        ("OFF_HEAP", 14, 1),
    ];
    for (name, flags, copies) in expected {
        let level: StorageLevel = name.to_lowercase().parse().unwrap();
        assert_eq!((level.name(), level.flags(), level.replication()), (Some(name), flags, copies));
    }
}

#[test]
fn an_unknown_name_is_an_error_that_lists_the_accepted_ones() {
    let message = "MEMORY_ONLY_3".parse::<StorageLevel>().unwrap_err().to_string();
    assert!(message.contains("'MEMORY_ONLY_3'"));
    assert!(StorageLevel::NAMED.iter().all(|(name, _)| message.contains(name)));
}

#[test]
fn levels_print_in_both_of_sparks_forms() {
    let forms = |level: StorageLevel| format!("{level} | {}", level.description());
    assert_eq!(
        forms(MEMORY_AND_DISK),
        "StorageLevel(disk, memory, deserialized, 1 replicas) | Disk Memory Deserialized 1x Replicated"
    );
    assert_eq!(
        forms(StorageLevel::OFF_HEAP),
        "StorageLevel(disk, memory, offheap, 1 replicas) | Disk Memory (off heap) Serialized 1x Replicated"
    );
    assert_eq!(forms(StorageLevel::NONE), "StorageLevel(1 replicas) | Serialized 1x Replicated");
}

#[test]
fn a_put_needs_memory_or_disk_and_one_copy() {
    let node = Node::new(100);
    for level in [StorageLevel::NONE, StorageLevel::new(true, true, false, true, 0).unwrap()] {
        let outcome = now(node.create(id("a"), level, codec()));
        assert!(matches!(outcome, Err(StorageError::InvalidLevel(_))));
    }
}

proptest! {
    #[test]
    fn a_custom_level_is_four_flags_and_fewer_than_forty_copies(
        [disk, memory, off_heap, values] in any::<[bool; 4]>(),
        copies in 0..80u8,
    ) {
        let level = StorageLevel::new(disk, memory, off_heap, values, copies);
        prop_assert_eq!(level.is_ok(), copies < 40);
        if let Ok(level) = level {
            let flags = [level.use_disk(), level.use_memory(), level.use_off_heap(), level.deserialized()];
            prop_assert_eq!((flags, level.replication()), ([disk, memory, off_heap, values], copies));
            prop_assert_eq!(level.is_valid(), (disk || memory) && copies > 0);
            prop_assert_eq!(level.with_disk(), StorageLevel::new(true, memory, off_heap, values, copies)?);
        }
    }

    #[test]
    fn every_valid_level_gives_back_what_was_stored(
        [disk, memory, off_heap, values] in any::<[bool; 4]>(),
        sizes in prop::collection::vec(1..60usize, 0..5),
    ) {
        let level = StorageLevel::new(disk || !memory, memory, off_heap, values, 1)?;
        let builder = charcloth_storage_core::BlockManager::builder();
        let node = Node::from(builder.memory(100).off_heap_memory(100));
        let fits = level.use_disk() || sizes.iter().sum::<usize>() <= 100;
        prop_assert_eq!(node.store(&id("a"), level, &sizes), fits);
        let found = now(node.get(&id("a")))?.map(|reader| tags(&reader));
        prop_assert_eq!(found, fits.then(|| (0..sizes.len() as u8).collect()));
    }
}
