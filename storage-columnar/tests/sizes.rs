//! Reported sizes against the allocator's count. That is the whole process's, so these tests have a
//! binary of their own, and take turns.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringViewArray, UInt32Array};
use arrow::compute::take;
use charcloth_storage_columnar::{BatchEncoder, ColumnarFormat};
use charcloth_storage_core::{BlockId, BlockManager, Chunk, StorageLevel};
use futures::FutureExt;
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;
static TURN: Mutex<()> = Mutex::new(());

const TEXT_BYTES: usize = 208;

fn random(seed: usize) -> u64 {
    let mixed = (seed as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed ^ mixed >> 31).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 1
}

fn texts(count: usize) -> StringViewArray {
    let words = TEXT_BYTES / 16;
    let word = |seed| format!("{:016x}", random(seed));
    StringViewArray::from_iter_values(
        (0..count).map(|text| String::from_iter((text * words..(text + 1) * words).map(word))),
    )
}

/// Stores a column in slices of `batch_rows`, and gives the largest of its block's sizes: as values, as
/// bytes, on disk and when it has come back from there. Each that is charged must be right.
fn stored_size(column: impl Fn() -> ArrayRef, batch_rows: usize, compressed: bool) -> usize {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let whole = RecordBatch::try_from_iter_with_nullable([("c", column(), true)]).unwrap();
    let format = Arc::new(ColumnarFormat::new(whole.schema()).with_compression(compressed));
    let blocks = BlockManager::builder().build().unwrap();
    let mut largest = 0;
    for level in [StorageLevel::MEMORY_AND_DISK, StorageLevel::MEMORY_AND_DISK_SER] {
        let id = BlockId::Rdd { rdd: blocks.new_rdd_id(), partition: 0 };
        blocks
            .put(id.clone(), level, format.clone(), &encode(&whole, batch_rows, &format))
            .unwrap();
        largest = largest.max(evict(&blocks));
        largest = largest.max(blocks.status(&id).unwrap().disk_size as usize);
        drop(blocks.get(&id).now_or_never().unwrap().unwrap());
        largest = largest.max(evict(&blocks));
    }
    largest
}

fn encode(whole: &RecordBatch, rows: usize, format: &Arc<ColumnarFormat>) -> Vec<Arc<dyn Chunk>> {
    let (mut encoder, mut chunks) = (BatchEncoder::new(Arc::clone(format)), Vec::new());
    for start in (0..whole.num_rows()).step_by(rows) {
        let batch = whole.slice(start, rows.min(whole.num_rows() - start));
        chunks.extend(encoder.push(&batch).unwrap());
    }
    chunks.extend(encoder.flush().unwrap());
    chunks.into_iter().map(|chunk| Arc::new(chunk) as _).collect()
}

/// Sends every block to disk, which must free as much as they were charged.
fn evict(blocks: &BlockManager) -> usize {
    let (charged, before) = (blocks.memory_used() as usize, ALLOCATOR.current_usage());
    assert!(charged > 0 && blocks.execution_memory().try_acquire(blocks.max_memory(), 0));
    let freed = before - ALLOCATOR.current_usage();
    assert!(charged.abs_diff(freed) <= freed / 10, "{charged} charged, and {freed} freed");
    charged
}

const MILLION: usize = 1_000_000;

/// A million rows, each with the one of a thousand long strings that `pick` gives for it.
fn drawn(pick: impl Fn(usize) -> u64) -> ArrayRef {
    let picks = UInt32Array::from_iter_values((0..MILLION).map(|row| pick(row) as u32));
    take(&texts(1000), &picks, None).unwrap()
}

#[test]
fn a_million_rows_of_a_thousand_long_strings_stay_small() {
    let evenly = || drawn(|row| random(row) % 1000);
    for (compressed, most) in [(true, 3_500_000), (false, MILLION * TEXT_BYTES / 4)] {
        let size = stored_size(evenly, 8192, compressed);
        assert!(size < most, "{size}");
    }
}

#[test]
fn long_strings_stay_small_when_some_are_rare_or_they_change_along_the_way() {
    let skewed = |row| 1000f64.powf((random(row) % 10_000) as f64 / 10_000.0) as u64;
    let changing = |row| random(row) % 250 + (row / (MILLION / 4) * 250) as u64;
    for (pick, most) in [(skewed as fn(_) -> _, 5_000_000), (changing, 2_000_000)] {
        let size = stored_size(|| drawn(pick), 8192, true);
        assert!(size < most, "{size}");
    }
}

#[test]
fn slices_of_one_large_array_of_views_keep_only_their_own_text() {
    const ROWS: usize = 50_000;
    for compressed in [true, false] {
        let size = stored_size(|| Arc::new(texts(ROWS)), 100, compressed);
        assert!(size < ROWS * (TEXT_BYTES + 16) * 11 / 10, "{size}");
    }
}

#[test]
fn slices_of_numbers_take_no_more_than_their_values() {
    const ROWS: usize = 100_000;
    let columns: [fn() -> ArrayRef; 3] = [
        || Arc::new(Int64Array::from_iter_values((0..ROWS).map(|row| random(row) as i64))),
        || Arc::new(Int64Array::from_iter((0..ROWS as i64).map(|n| (n % 7 > 0).then_some(n)))),
        || Arc::new(Float64Array::from_iter_values((0..ROWS).map(|row| row as f64 / 100.0))),
    ];
    for (column, compressed) in columns.into_iter().flat_map(|c| [(c, true), (c, false)]) {
        let size = stored_size(column, 30_000, compressed);
        assert!(size < ROWS * 8 * 11 / 10, "{size}");
    }
}
