//! A few chunks of a snapshot for the planner to try filters on. A cluster's are kept on the driver.

use std::sync::Arc;

use charcloth_storage_columnar::Summary;
use charcloth_storage_core::{BlockReader, Creation, StorageError, StorageLevel};
use datafusion::error::Result;
use futures::TryStreamExt;

use super::{Snapshot, Store};
use crate::error::storage_error;

const CHUNKS: usize = 8;
/// It is removed with the partitions, and is none of them.
const PARTITION: usize = u32::MAX as usize;

impl Snapshot {
    /// Blocks on this node that stand for all the rows, and every how many chunks are to be looked at.
    pub async fn samples(
        &self,
        partitions: &[usize],
        chunks: usize,
    ) -> Result<(Vec<BlockReader>, usize)> {
        if self.store.executors().is_some() {
            let sample = self.store.sample(&self.partitions).await.map_err(storage_error)?;
            return Ok((Vec::from_iter(sample), 1));
        }
        let mut readers = Vec::new();
        for &partition in partitions.iter().step_by(partitions.len().div_ceil(chunks).max(1)) {
            let found = self.store.peek(partition).await.map_err(storage_error)?;
            readers.extend(found.map(BlockReader::unlocked));
        }
        Ok((readers, self.summary.chunk_rows.len().div_ceil(chunks).max(1)))
    }
}

impl Store {
    /// Fetched on first use. `None` if it cannot be had or kept.
    async fn sample(
        &self,
        partitions: &[Option<Summary>],
    ) -> Result<Option<BlockReader>, StorageError> {
        let (id, format) = (self.id(PARTITION), Arc::clone(&self.format));
        let level = StorageLevel::MEMORY_AND_DISK;
        let mut writer = match self.blocks.create_unreported(id, level, format).await? {
            Creation::Exists(reader) => return Ok(Some(reader)),
            Creation::New(writer) => writer,
        };
        let chunks = partitions.iter().enumerate().flat_map(|(partition, summary)| {
            let count = summary.as_ref().map_or(0, |summary| summary.chunk_rows.len());
            (0..count).map(move |chunk| (partition, chunk))
        });
        let chunks: Vec<_> = chunks.collect();
        let stride = chunks.len().div_ceil(CHUNKS).max(1);
        for &(partition, chunk) in chunks.iter().skip(stride / 2).step_by(stride) {
            if let Some(mut fetched) = self.fetch(partition, vec![chunk], None).await?
                && let Some(chunk) = fetched.try_next().await?
            {
                writer.push(chunk)?;
            }
        }
        writer.finish()
    }
}
