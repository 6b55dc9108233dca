//! A few chunks of a cluster's snapshot, kept on the driver for the planner to try filters on.

use std::sync::Arc;

use charcloth_storage_columnar::Summary;
use charcloth_storage_core::{BlockReader, Creation, StorageError, StorageLevel};
use futures::TryStreamExt;

use super::Store;

const CHUNKS: usize = 8;
/// It is removed with the partitions, and is none of them.
const PARTITION: usize = u32::MAX as usize;

impl Store {
    /// Fetched on first use. `None` if it cannot be had or kept.
    pub(super) async fn sample(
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
