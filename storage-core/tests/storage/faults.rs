use std::fs;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use charcloth_storage_core::*;

use crate::support::*;

fn read_all(node: &Node, id: &BlockId) -> Result<Vec<Arc<dyn Chunk>>> {
    let reader = now(node.get(id))?.unwrap();
    (0..reader.len()).map(|index| reader.chunk(index)).collect()
}

#[test]
fn a_failed_write_leaves_no_block_and_cannot_be_finished() {
    let node = Node::new(100);
    let mut writer = node.writer(&id("a"), MEMORY_AND_DISK);
    writer.push(chunk(0, 80)).unwrap();
    node.probe.fail_writes.store(true, SeqCst);
    let error = writer.push(chunk(1, 80)).unwrap_err();
    assert_eq!(error.to_string(), "cannot write block test_a: the disk is broken");
    assert!(now(node.get(&id("a"))).unwrap().is_none());
    node.assert_empty();
    assert!(matches!(writer.finish(), Err(StorageError::Abandoned(_))));
}

#[test]
fn a_failed_put_leaves_no_lock_or_entry_even_if_its_clean_up_fails() {
    let node = Node::new(100);
    let mut writer = node.writer(&id("a"), DISK_ONLY);
    writer.push(chunk(0, 10)).unwrap();
    node.probe.fail_writes.store(true, SeqCst);
    node.probe.fail_removals.store(true, SeqCst);
    assert!(writer.finish().is_err());
    assert!(now(node.master().locations(&id("a"))).unwrap().is_empty());

    node.probe.fail_writes.store(false, SeqCst);
    node.store(&id("a"), DISK_ONLY, &[10]);
    assert_eq!(tags(&node.reader(&id("a"))), [0]);
}

#[test]
fn an_interrupted_put_leaves_nothing() {
    for level in [MEMORY_ONLY, MEMORY_AND_DISK, DISK_ONLY] {
        let node = Node::new(100);
        let mut writer = node.writer(&id("a"), level);
        writer.push(chunk(0, 80)).unwrap();
        writer.push(chunk(1, 80)).unwrap();
        drop(writer);
        node.assert_empty();
        assert!(node.store(&id("a"), level, &[10]));
    }
}

#[test]
fn a_missing_file_fails_one_read_and_is_then_forgotten() {
    let node = Node::new(100);
    node.store(&id("a"), DISK_ONLY, &[10]);
    let file = &node.files()[0];
    fs::remove_file(file).unwrap();
    let error = now(node.get(&id("a"))).unwrap_err();
    assert!(error.to_string().contains(file.to_str().unwrap()), "{error}");
    assert!(now(node.get(&id("a"))).unwrap().is_none());
    node.assert_empty();
}

#[test]
fn a_creator_replaces_a_block_that_cannot_be_opened() {
    let node = Node::new(100);
    node.store(&id("a"), DISK_ONLY, &[10]);
    fs::remove_file(&node.files()[0]).unwrap();
    assert!(node.store(&id("a"), DISK_ONLY, &[10, 10]));
}

#[test]
fn a_flipped_bit_or_a_cut_at_any_byte_is_caught() {
    let damages: [fn(&mut Vec<u8>, usize); 2] = [|bytes, at| bytes[at] ^= 1, Vec::truncate];
    let node = Node::new(100);
    for (damage, level) in damages.into_iter().flat_map(|d| [(d, DISK_ONLY), (d, MEMORY_AND_DISK)])
    {
        for at in 0..58 {
            node.store(&id("a"), level, &[5, 5]);
            node.store(&id("evictor"), MEMORY_ONLY, &[100]);
            now(node.remove_block(&id("evictor")));
            let file = &node.files()[0];
            let mut bytes = fs::read(file).unwrap();
            assert_eq!(bytes.len(), 58);
            damage(&mut bytes, at);
            fs::write(file, bytes).unwrap();
            assert!(read_all(&node, &id("a")).is_err_and(|error| error.is_block_lost()), "at {at}");
            node.assert_empty();
        }
    }
}

#[test]
fn a_damaged_block_can_be_written_again_while_its_readers_live() {
    let node = Node::new(100);
    node.store(&id("a"), DISK_ONLY, &[10]);
    let readers = [(); 2].map(|()| node.reader(&id("a")));
    fs::write(&node.files()[0], "").unwrap();
    assert!(readers[0].chunk(0).is_err());

    node.store(&id("a"), DISK_ONLY, &[10, 10]);
    assert!(readers[1].chunk(0).is_err());
    drop(readers);
    assert_eq!(tags(&node.reader(&id("a"))), [0, 1]);
}

#[test]
fn asking_for_a_chunk_or_section_that_is_not_there_keeps_the_block() {
    for level in [DISK_ONLY, StorageLevel::MEMORY_ONLY_SER] {
        let node = Node::new(100);
        node.store(&id("a"), level, &[10]);
        let reader = node.reader(&id("a"));
        assert!(matches!(reader.chunk(1), Err(StorageError::NoSuchChunk(_, 1))));
        assert!(matches!(reader.chunk_sections(0, &[3]), Err(StorageError::NoSuchSection(_, 3))));
        assert!(node.status(&id("a")).is_some());
    }
}

/// Encodes only columns, and decodes nothing.
struct OneWay;

impl BlockCodec for OneWay {
    fn encode(&self, chunk: &dyn Chunk) -> Result<Vec<Bytes>, BoxError> {
        ColumnCodec.encode(chunk)
    }

    fn decode(&self, _: Vec<Option<Bytes>>) -> Result<Arc<dyn Chunk>, BoxError> {
        Err("unknown format".into())
    }
}

struct Opaque;

impl Chunk for Opaque {
    fn memory_size(&self) -> usize {
        1
    }
}

#[test]
fn a_codecs_error_is_passed_on_and_leaves_no_block() {
    let node = Node::new(100);
    let put = |chunk| node.put(id("a"), StorageLevel::MEMORY_ONLY_SER, Arc::new(OneWay), &[chunk]);
    let error = put(Arc::new(Opaque)).unwrap_err();
    assert_eq!(error.to_string(), "cannot encode block test_a: not columns");

    put(chunk(0, 10)).unwrap();
    let error = read_all(&node, &id("a")).err().unwrap();
    assert_eq!(error.to_string(), "cannot decode block test_a: unknown format");
    node.assert_empty();
}
