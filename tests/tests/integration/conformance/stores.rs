use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{
    BlockFile, BlockId, BlockStore, DiskBlockManager, DiskStore, LimitedStore, ObjectBlockStore,
    TieredStore,
};
use charcloth_tests::block_manager::{self, Plugins};
use charcloth_tests::block_store;
use datafusion::object_store::memory::InMemory;

use super::assert_caught;

fn disk_store() -> DiskStore {
    DiskStore::new(DiskBlockManager::new(vec![std::env::temp_dir()], 4).unwrap())
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    KeepsTheOldTail,
    CutsLongReadsShort,
    KeepsShuffleBlocks,
    FailsOnUnknownBlocks,
}

struct Flawed(DiskStore, Flaw);

impl BlockStore for Flawed {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        match File::options().write(true).open(self.0.folders().path(id)) {
            Ok(old) if self.1 == Flaw::KeepsTheOldTail => Ok(Box::new(old)),
            _ => self.0.create(id),
        }
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        match self.1 {
            Flaw::CutsLongReadsShort => Ok(Box::new(Clamped(fs::read(self.0.folders().path(id))?))),
            _ => self.0.open(id),
        }
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        match self.1 {
            Flaw::KeepsShuffleBlocks if id.is_shuffle() => Ok(()),
            Flaw::FailsOnUnknownBlocks => fs::remove_file(self.0.folders().path(id)),
            _ => self.0.remove(id),
        }
    }

    fn stop(&self) {
        self.0.stop();
    }
}

struct Clamped(Vec<u8>);

impl BlockFile for Clamped {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        Ok(self.0.iter().take(range.end as usize).skip(range.start as usize).copied().collect())
    }
}

#[test]
fn the_disk_store_conforms() {
    block_store::check(disk_store);
}

fn object_store() -> ObjectBlockStore {
    let timeout = ObjectBlockStore::DEFAULT_TIMEOUT;
    ObjectBlockStore::new(Arc::new(InMemory::new()), "blocks".into(), timeout).unwrap()
}

fn tiered_store(limit: u64) -> TieredStore {
    let disk = LimitedStore::new(Arc::new(disk_store()), limit);
    TieredStore::new(disk, Arc::new(object_store()), 1 << 20).unwrap()
}

#[test]
fn the_object_store_the_limit_and_the_two_tiers_conform() {
    block_store::check(object_store);
    block_store::check(|| LimitedStore::new(Arc::new(disk_store()), 1 << 20));
    block_store::check(|| tiered_store(50_000));
    block_manager::check(|| Plugins { store: Arc::new(tiered_store(200)), ..Plugins::default() });
}

#[test]
fn a_flawed_store_is_caught() {
    for (flaw, rule) in [
        (Flaw::KeepsTheOldTail, "a read past the end fails"),
        (Flaw::CutsLongReadsShort, "a read past the end fails"),
        (Flaw::KeepsShuffleBlocks, "an unknown or removed block cannot be opened"),
        (Flaw::FailsOnUnknownBlocks, "removing an unknown block does nothing"),
    ] {
        assert_caught(rule, || block_store::check(|| Flawed(disk_store(), flaw)));
    }
}

#[test]
fn the_model_catches_a_store_that_leaks_files() {
    let store = || Arc::new(Flawed(disk_store(), Flaw::KeepsShuffleBlocks));
    assert_caught("the store holds the blocks that are on disk, and no others", || {
        block_manager::check(|| Plugins { store: store(), ..Plugins::default() });
    });
}
