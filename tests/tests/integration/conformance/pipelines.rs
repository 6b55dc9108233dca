use std::num::NonZero;
use std::path::{Path, PathBuf};

use charcloth::Context;
use charcloth_cleaner::ContextCleaner;
use charcloth_rdd::{RddContext, RddSettings, RecordCodec};
use charcloth_storage_core::{BlockManager, BoxError, serial};
use charcloth_tests::pipelines::{self, Pair};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::assert_caught;

/// A context with a folder for its blocks and checkpoints, which it must leave empty.
struct Tidy(RddContext, TempDir);

impl Tidy {
    fn new(memory: u64) -> Self {
        let dir = TempDir::new().unwrap();
        let mut settings = RddSettings::default();
        settings.cores = NonZero::new(2).unwrap();
        settings.checkpoint_dir = dir.path().to_str().map(String::from);
        let blocks = BlockManager::builder().memory(memory).off_heap_memory(1 << 20);
        let blocks = blocks.local_dirs(vec![dir.path().into()]).build().unwrap();
        let cleaner = ContextCleaner::start(Default::default(), Vec::new()).unwrap();
        Self(RddContext::builder().settings(settings).build(blocks, cleaner).unwrap(), dir)
    }
}

impl AsRef<RddContext> for Tidy {
    fn as_ref(&self) -> &RddContext {
        &self.0
    }
}

impl Drop for Tidy {
    fn drop(&mut self) {
        futures::executor::block_on(self.0.cleaner().idle());
        if !std::thread::panicking() {
            assert_eq!(any_file(self.1.path()), None);
        }
    }
}

fn any_file(path: &Path) -> Option<PathBuf> {
    match path.read_dir() {
        Ok(mut entries) => entries.find_map(|entry| any_file(&entry.unwrap().path())),
        Err(_) if path.ends_with("charcloth.lock") => None,
        Err(_) => Some(path.into()),
    }
}

/// Sorts each run of records, as a codec that stores differences might.
struct Sorting;

impl RecordCodec<Pair> for Sorting {
    fn encode(&self, records: &[Pair]) -> Result<Vec<u8>, BoxError> {
        let mut records = records.to_vec();
        records.sort_unstable();
        serial::to_bytes(&records)
    }

    fn decode(&self, bytes: &[u8], _: usize) -> Result<Vec<Pair>, BoxError> {
        serial::from_bytes(bytes)
    }
}

#[test]
fn storage_changes_neither_the_records_of_a_program_nor_their_places() {
    pipelines::check(Tidy::new);
}

#[test]
fn a_contexts_codec_that_reorders_records_is_caught() {
    let runtime = Runtime::new().unwrap();
    let context = |memory| {
        let builder = Context::builder().memory(format!("{memory}b")).record_codec(Sorting);
        runtime.block_on(builder.build()).unwrap()
    };
    assert_caught("storage changes no answer", || pipelines::check(context));
}
