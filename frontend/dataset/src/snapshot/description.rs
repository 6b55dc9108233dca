//! A snapshot as executors are told of it.

use std::collections::VecDeque;
use std::sync::Arc;

use charcloth_cluster::sql::{Reader, Writer, from_bytes, to_bytes};
use charcloth_storage_columnar::{ColumnEncoding, ColumnarFormat, Summary};
use charcloth_storage_core::{BlockManager, StorageLevel};
use datafusion::error::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Layout, RepeatableSource, Snapshot, Store};
use crate::error::columnar_error;

/// How many snapshots a node remembers having read the description of.
const REMEMBERED: usize = 256;

/// Its store, and its number of partitions, in which snapshots that share a store differ.
type Key = (u32, usize);

#[derive(Serialize, Deserialize)]
pub(crate) struct StoreDescription {
    rdd: u32,
    level: StorageLevel,
    is_recomputable: bool,
    schema: Vec<u8>,
    batch_size: usize,
    is_compressed: bool,
}

/// Every scan carries one, so its bulk is written once and read once on each node.
#[derive(Serialize, Deserialize)]
pub(crate) struct SnapshotDescription {
    key: Key,
    details: bytes::Bytes,
}

#[derive(Serialize, Deserialize)]
struct Details {
    store: StoreDescription,
    partitions: Vec<Option<Summary>>,
    source: Option<Vec<u8>>,
}

impl Store {
    pub fn describe(&self, writer: Writer) -> Result<StoreDescription> {
        Ok(StoreDescription {
            rdd: self.rdd,
            level: self.level,
            is_recomputable: self.is_recomputable,
            schema: writer.schema(self.format.schema())?,
            batch_size: self.format.batch_size(),
            is_compressed: self.format.is_compressed(),
        })
    }
}

impl Snapshot {
    pub fn describe(&self, writer: Writer) -> Result<SnapshotDescription> {
        let details = match self.details.get() {
            Some(details) => details,
            None => {
                let details = to_bytes(&Details {
                    store: self.store.describe(writer)?,
                    partitions: self.partitions.clone(),
                    source: self.source().map(|source| writer.plan(&source.plan)).transpose()?,
                })?;
                self.details.get_or_init(|| details)
            }
        };
        Ok(SnapshotDescription {
            key: (self.store.rdd, self.partitions.len()),
            details: details.clone(),
        })
    }
}

/// Makes a node's views of the driver's stores and snapshots. They own no block.
#[derive(Debug)]
pub(crate) struct Attached {
    blocks: Arc<BlockManager>,
    encodings: Vec<Arc<dyn ColumnEncoding>>,
    /// The latest first.
    recent: Mutex<VecDeque<(Key, Arc<Snapshot>)>>,
}

impl Attached {
    pub fn new(blocks: Arc<BlockManager>, encodings: Vec<Arc<dyn ColumnEncoding>>) -> Self {
        Self { blocks, encodings, recent: Mutex::default() }
    }

    pub fn store(&self, description: StoreDescription, reader: Reader) -> Result<Arc<Store>> {
        let StoreDescription { rdd, level, is_recomputable, schema, batch_size, is_compressed } =
            description;
        let format = ColumnarFormat::new(reader.schema(&schema)?)
            .with_batch_size(batch_size)
            .with_compression(is_compressed)
            .with_encodings(self.encodings.clone());
        let (blocks, format) =
            (Arc::clone(&self.blocks), Arc::new(format.map_err(columnar_error)?));
        Ok(Arc::new(Store { blocks, rdd, level, is_recomputable, format, owner: None }))
    }

    pub fn snapshot(
        &self,
        description: &SnapshotDescription,
        reader: Reader,
    ) -> Result<Arc<Snapshot>> {
        if let Some((_, known)) = self.recent.lock().iter().find(|(key, _)| *key == description.key)
        {
            return Ok(Arc::clone(known));
        }
        let Details { store, partitions, source } = from_bytes(&description.details)?;
        let store = self.store(store, reader)?;
        let schema = Arc::clone(store.format.schema());
        let source = source.map(|plan| reader.plan(&plan)).transpose()?;
        let source = source.map(|plan| RepeatableSource { plan, schema: Arc::clone(&schema) });
        let snapshot = Snapshot::new(store, partitions, Layout::unknown(schema), source);
        let mut recent = self.recent.lock();
        recent.push_front((description.key, Arc::clone(&snapshot)));
        recent.truncate(REMEMBERED);
        Ok(snapshot)
    }
}
