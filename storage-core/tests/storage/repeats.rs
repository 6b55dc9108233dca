//! Sections that consecutive chunks have in common.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use charcloth_storage_core::*;

use crate::support::*;

const LARGE: usize = 20_000;
/// Three runs, of which the last is like the first.
const TAGS: [u8; 6] = [1, 1, 1, 2, 2, 1];

fn store(node: &Node, level: StorageLevel) {
    node.put(id("a"), level, codec(), &TAGS.map(|tag| chunk(tag, LARGE))).unwrap();
}

#[test]
fn a_run_of_equal_sections_is_written_and_read_once() {
    let node = Node::new(0);
    store(&node, DISK_ONLY);
    assert_eq!(node.probe.bytes_written.load(SeqCst) as usize / LARGE, 3);
    assert_eq!(tags(&node.reader(&id("a"))), TAGS);
    assert_eq!(node.probe.bytes_read.load(SeqCst) as usize / LARGE, 3);
}

#[test]
fn any_chunk_of_a_run_can_be_read_alone_and_in_any_order() {
    let node = Node::new(0);
    store(&node, DISK_ONLY);
    let reader = node.reader(&id("a"));
    for index in [2, 4, 0, 3, 5, 1, 4] {
        assert_eq!(tag(reader.chunk_sections(index, &[0]).unwrap()), TAGS[index]);
    }
}

#[test]
fn serialized_memory_holds_a_run_once_also_when_it_comes_back_from_disk() {
    let node = Node::new(3 * LARGE as u64);
    store(&node, StorageLevel::MEMORY_AND_DISK_SER);
    for place in ["memory", "both"] {
        let reader = node.reader(&id("a"));
        let address = |index| columns(&reader.chunk(index).unwrap())[0].as_ref().unwrap().as_ptr();
        assert_eq!((address(0), tags(&reader)), (address(2), TAGS.into()));
        assert_eq!((node.place(&id("a")), node.free_memory()), (place, 0));
        drop(reader);
        assert!(node.execution_memory().try_acquire(1, 0));
    }
}

struct Sharing(bytes::Bytes);

impl Chunk for Sharing {
    fn memory_size(&self) -> usize {
        self.0.len() + 10
    }

    fn shared_bytes(&self) -> Vec<bytes::Bytes> {
        vec![self.0.clone()]
    }
}

#[test]
fn values_are_charged_once_for_the_same_memory_and_twice_for_a_copy() {
    let node = Node::new(1000);
    let [text, copy] = [(); 2].map(|()| bytes::Bytes::from(vec![7; 100]));
    let chunks = [text.clone(), text, copy].map(|bytes| Arc::new(Sharing(bytes)) as _);
    node.put(id("a"), MEMORY_ONLY, codec(), &chunks).unwrap();
    assert_eq!(node.memory_used(), 230);
}
