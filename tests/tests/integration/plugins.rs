//! Each kind of plug-in, handed to the builder and used by a cached table.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Int64Type};
use bytes::Bytes;
use charcloth::Context;
use charcloth::columnar::{self, ColumnEncoding, EncodedColumn, Selection};
use charcloth::storage::{BlockFile, BlockId, BlockStore, EvictionPolicy};

use crate::support::rows;

/// Evicts the newest block first, the opposite of the default.
#[derive(Default)]
struct NewestFirst(Vec<BlockId>);

impl EvictionPolicy for NewestFirst {
    fn stored(&mut self, id: &BlockId, _size: u64) {
        self.0.push(id.clone());
    }

    fn used(&mut self, _id: &BlockId) {}

    fn removed(&mut self, id: &BlockId) {
        self.0.retain(|other| other != id);
    }

    fn victims(&self) -> Box<dyn Iterator<Item = &BlockId> + '_> {
        Box::new(self.0.iter().rev())
    }
}

#[tokio::test]
async fn an_eviction_policy_chooses_the_table_that_goes_to_disk() {
    let builder = Context::builder()
        .memory("2m")
        .set("spark.sql.inMemoryColumnarStorage.compressed", "false")
        .set("datafusion.execution.target_partitions", "1")
        .eviction_policy(NewestFirst::default());
    let ctx = builder.build().await.unwrap();
    // Each takes 0.8 MB, so two fit.
    for (step, name) in ["first", "second", "third"].iter().enumerate() {
        let query = format!("SELECT value + {step} AS n FROM range(100000)");
        rows(&ctx, &format!("CACHE TABLE {name} AS {query}")).await;
    }
    let mut on_disk = ctx.cache_manager().entries();
    on_disk.retain(|entry| entry.disk_bytes > 0);
    let on_disk: Vec<_> = on_disk.iter().map(|entry| &entry.name).collect();
    assert_eq!(on_disk, ["second"]);
}

#[derive(Default)]
struct MapStore(Mutex<HashMap<BlockId, SharedBytes>>);

#[derive(Clone, Default)]
struct SharedBytes(Arc<Mutex<Vec<u8>>>);

impl BlockStore for MapStore {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        let bytes = SharedBytes::default();
        self.0.lock().unwrap().insert(id.clone(), bytes.clone());
        Ok(Box::new(bytes))
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        let bytes = self.0.lock().unwrap().get(id).cloned();
        Ok(Box::new(bytes.ok_or(io::ErrorKind::NotFound)?))
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        self.0.lock().unwrap().remove(id);
        Ok(())
    }

    fn stop(&self) {
        self.0.lock().unwrap().clear();
    }
}

impl Write for SharedBytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl BlockFile for SharedBytes {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let bytes = self.0.lock().unwrap();
        let range = range.start as usize..range.end as usize;
        Ok(Bytes::copy_from_slice(&bytes[range]))
    }
}

const CACHE_ON_DISK: &str =
    "CACHE TABLE t OPTIONS ('storageLevel' 'DISK_ONLY') AS SELECT * FROM range(1000)";

#[tokio::test]
async fn a_block_store_holds_a_table_until_it_is_uncached() {
    let store = Arc::new(MapStore::default());
    let builder = Context::builder().block_store(store.clone());
    let ctx = builder.build().await.unwrap();
    rows(&ctx, CACHE_ON_DISK).await;
    assert!(!store.0.lock().unwrap().is_empty());
    let found = rows(&ctx, "SELECT value FROM t WHERE value % 999 = 7").await;
    assert_eq!(found, ["7"]);

    ctx.uncache_table("t").await.unwrap();
    assert!(store.0.lock().unwrap().is_empty());
}

/// Stores a run of consecutive integers as its first.
#[derive(Debug, Default)]
struct Consecutive {
    reads: AtomicUsize,
}

#[derive(Debug)]
struct Run {
    first: i64,
}

impl ColumnEncoding for Consecutive {
    fn id(&self) -> &'static str {
        "consecutive"
    }

    fn encode(&self, array: &ArrayRef) -> columnar::Result<Option<Box<dyn EncodedColumn>>> {
        let values = array.as_primitive_opt::<Int64Type>().map(|a| a.values());
        let run = values.filter(|v| v.windows(2).all(|pair| pair[0] + 1 == pair[1]));
        Ok(run.map(|values| Box::new(Run { first: values[0] }) as _))
    }

    fn read(
        &self,
        bytes: &[u8],
        _: &DataType,
        _: usize,
    ) -> columnar::Result<Box<dyn EncodedColumn>> {
        self.reads.fetch_add(1, SeqCst);
        let first = i64::from_le_bytes(bytes.try_into().unwrap());
        Ok(Box::new(Run { first }))
    }
}

impl EncodedColumn for Run {
    fn heap_size(&self) -> usize {
        0
    }

    fn write(&self, out: &mut Vec<u8>) -> columnar::Result<()> {
        out.extend(self.first.to_le_bytes());
        Ok(())
    }

    fn decode(&self, rows: &Selection, nulls: Option<NullBuffer>) -> columnar::Result<ArrayRef> {
        let values = rows.rows().iter().map(|row| self.first + i64::from(*row));
        Ok(Arc::new(Int64Array::new(values.collect(), nulls)))
    }
}

#[tokio::test]
async fn a_column_encoding_stores_a_column_and_reads_it_back_from_disk() {
    let encoding = Arc::new(Consecutive::default());
    let builder = Context::builder().column_encoding(encoding.clone());
    let ctx = builder.build().await.unwrap();
    rows(&ctx, CACHE_ON_DISK).await;
    let found = rows(&ctx, "SELECT value FROM t WHERE value > 997 ORDER BY 1").await;
    assert_eq!(found, ["998", "999"]);
    assert!(encoding.reads.load(SeqCst) > 0);
}

/// Takes any whole numbers for consecutive ones.
#[derive(Debug, Default)]
struct Careless(Consecutive);

impl ColumnEncoding for Careless {
    fn id(&self) -> &'static str {
        "careless"
    }

    fn encode(&self, array: &ArrayRef) -> columnar::Result<Option<Box<dyn EncodedColumn>>> {
        self.0.encode(&array.slice(0, 1))
    }

    fn read(
        &self,
        bytes: &[u8],
        data_type: &DataType,
        rows: usize,
    ) -> columnar::Result<Box<dyn EncodedColumn>> {
        self.0.read(bytes, data_type, rows)
    }
}

#[test]
#[should_panic(expected = "failed; the others had")]
fn the_query_harness_catches_an_encoding_that_changes_values() {
    let builder = || Context::builder().column_encoding(Arc::new(Careless::default()));
    charcloth_tests::queries::check(2, builder);
}
