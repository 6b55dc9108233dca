//! Reported sizes against the allocator's count. That is the whole process's, so these tests have a
//! binary of their own, and take turns.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringViewArray, UInt32Array};
use arrow::compute::take;
use charcloth_storage_columnar::{BatchEncoder, ColumnarFormat};
use charcloth_storage_core::{BlockCodec, Chunk};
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

/// Stores a column in slices of `batch_rows`, and gives the larger of its sizes in memory and on
/// disk. The size that it reports must be right both as it is stored and as it is read back.
fn stored_size(column: impl Fn() -> ArrayRef, batch_rows: usize, compressed: bool) -> usize {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let whole = RecordBatch::try_from_iter_with_nullable([("c", column(), true)]).unwrap();
    let format = Arc::new(ColumnarFormat::new(whole.schema()).with_compression(compressed));
    let mut encoder = BatchEncoder::new(Arc::clone(&format));
    let mut chunks: Vec<Arc<dyn Chunk>> = Vec::new();
    for start in (0..whole.num_rows()).step_by(batch_rows) {
        let batch = whole.slice(start, batch_rows.min(whole.num_rows() - start));
        chunks.extend(encoder.push(&batch).unwrap().into_iter().map(|chunk| Arc::new(chunk) as _));
    }
    chunks.extend(encoder.flush().unwrap().map(|chunk| Arc::new(chunk) as _));
    drop((encoder, whole));

    let files: Vec<_> = chunks.iter().map(|chunk| format.encode(&**chunk).unwrap()).collect();
    let on_disk = files.iter().flatten().map(|section| section.len()).sum();
    let read = files.into_iter().map(|file| format.decode(file.into_iter().map(Some).collect()));
    let read = read.collect::<Result<_, _>>().unwrap();
    checked_size(chunks).max(checked_size(read)).max(on_disk)
}

fn checked_size(chunks: Vec<Arc<dyn Chunk>>) -> usize {
    let reported: usize = chunks.iter().map(|chunk| chunk.memory_size()).sum();
    let before = ALLOCATOR.current_usage();
    drop(chunks);
    let freed = before - ALLOCATOR.current_usage();
    assert!(reported.abs_diff(freed) <= freed / 10, "{reported} reported, and {freed} freed");
    reported
}

#[test]
fn a_million_rows_of_a_thousand_long_strings_stay_small() {
    const ROWS: usize = 1_000_000;
    let column = || {
        let picks = UInt32Array::from_iter_values((0..ROWS).map(|row| (random(row) % 1000) as u32));
        take(&texts(1000), &picks, None).unwrap()
    };
    for (compressed, share) in [(true, 8), (false, 4)] {
        let size = stored_size(column, 8192, compressed);
        assert!(size < ROWS * TEXT_BYTES / share, "{size}");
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
