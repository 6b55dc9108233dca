//! The conformance suite for column encodings.

use std::any::Any;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter;
use arrow::datatypes::DataType;
use charcloth_storage_columnar::{
    BatchEncoder, ColumnEncoding, ColumnarFormat, EncodedBatch, Filter, Pattern, Predicate, Ranges,
    Selection, Sieve, Test, ordinal, strings,
};
use charcloth_storage_core::BlockCodec;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::arrays::{WORDS, array};
use crate::pick;

/// Stores a random array of `data_type`, offering it to `encodings` before the built-in ones. Panics
/// unless any selection of it comes back exactly, and tests pass the same rows as on the array,
/// both in memory and after a trip through bytes.
///
/// Returns the ids of the encodings that were chosen, so that you can tell that yours was.
pub fn check(
    rng: &mut TestRng,
    encodings: &[Arc<dyn ColumnEncoding>],
    data_type: &DataType,
) -> Vec<&'static str> {
    let len = pick(rng, &[0, 1, 2, 64, 65, 1000, 1024, 2500, 2500]);
    let (values, chunk_rows) = (array(rng, data_type, len), pick(rng, &[700, 10_000]));
    let chunks = check_array(rng, encodings, values, chunk_rows);
    chunks.iter().map(|chunk| chunk.column(0).expect("the column").encoding()).collect()
}

/// Like [`check`], for an array of your own in chunks of `chunk_rows`. Returns the chunks.
pub fn check_array(
    rng: &mut TestRng,
    encodings: &[Arc<dyn ColumnEncoding>],
    values: ArrayRef,
    chunk_rows: usize,
) -> Vec<EncodedBatch> {
    let len = values.len();
    let batch = RecordBatch::try_from_iter_with_nullable([("x", Arc::clone(&values), true)])
        .expect("one column");
    let format = ColumnarFormat::new(batch.schema()).with_batch_size(chunk_rows);
    let format = Arc::new(format.with_encodings(encodings.to_vec()).expect("distinct ids"));

    let mut encoder = BatchEncoder::new(Arc::clone(&format));
    let cut = rng.random_range(0..=len);
    let mut chunks = encoder.push(&batch.slice(0, cut)).expect("encoding");
    chunks.extend(encoder.push(&batch.slice(cut, len - cut)).expect("encoding"));
    chunks.extend(encoder.flush().expect("encoding"));
    assert_eq!(chunks.iter().map(EncodedBatch::rows).sum::<usize>(), len);

    let mut start = 0;
    for chunk in &chunks {
        let sections = format.encode(chunk).expect("writing").into_iter().map(Some).collect();
        let read: Arc<dyn Any + Send + Sync> = format.decode(sections).expect("reading");
        for chunk in [chunk, read.downcast_ref().expect("an encoded batch")] {
            check_chunk(rng, chunk, &values.slice(start, chunk.rows()));
        }
        start += chunk.rows();
    }
    chunks
}

fn check_chunk(rng: &mut TestRng, chunk: &EncodedBatch, values: &ArrayRef) {
    let column = chunk.column(0).expect("the column");
    let label = format!("{} as {}", values.data_type(), column.encoding());
    assert_eq!(column.statistics().nulls, values.logical_null_count(), "{label}");
    for share in [1.0, 0.5, 0.01, 0.0] {
        let wanted: Vec<_> = (0..values.len()).map(|_| rng.random_bool(share)).collect();
        let mut selection = Selection::all(values.len());
        let words = wanted
            .chunks(64)
            .map(|bits| bits.iter().rfold(0, |word, &bit| word << 1 | u64::from(bit)));
        selection.retain(&words.collect::<Vec<_>>());
        let decoded = column.decode(&selection).expect("decoding");
        decoded.to_data().validate_full().expect("a valid array");
        assert_same(
            &decoded,
            &filter(values, &BooleanArray::from(wanted)).expect("filtering"),
            &label,
        );
    }
    for _ in 0..4 {
        let Some(test) = test_near(rng, values) else { return };
        let passing = test.evaluate(values).expect("testing the array");
        let passes = |&row: &u32| {
            values.is_valid(row as usize) && passing[row as usize / 64] >> (row % 64) & 1 == 1
        };
        let expected: Vec<_> = (0..values.len() as u32).filter(passes).collect();
        let selection = Filter::new(Predicate::Matches(0, test.clone()))
            .select(chunk)
            .expect("testing the column");
        assert_eq!(selection.rows(), expected, "{label}: {test:?}");
    }
}

/// Asserts equal types and values, with floats compared by their bits.
pub fn assert_same(found: &ArrayRef, expected: &ArrayRef, label: &str) {
    assert_eq!(found.data_type(), expected.data_type(), "{label}");
    // Arrow's equality tells apart some layouts of the same nested values; its row format does not.
    let field = arrow::row::SortField::new(found.data_type().clone());
    let is_same = found == expected || {
        let converter = arrow::row::RowConverter::new(vec![field]).expect(label);
        let rows = |array: &ArrayRef| converter.convert_columns(&[Arc::clone(array)]).expect(label);
        rows(found).iter().eq(rows(expected).iter())
    };
    assert!(is_same, "{label}: found {found:?}, expected {expected:?}");
}

/// A test whose constants are at or beside some of the values.
fn test_near(rng: &mut TestRng, values: &ArrayRef) -> Option<Test> {
    fn ranges<K: charcloth_storage_columnar::Successor>(
        rng: &mut TestRng,
        keys: Vec<K>,
    ) -> Ranges<K> {
        match rng.random_bool(0.5) {
            true => Ranges::at_least(keys[0].clone())
                .intersection(&Ranges::above(&keys[keys.len() - 1]).complement()),
            false => Ranges::of(keys),
        }
    }
    let count = pick(rng, &[1, 2, 30]);
    let test = if let Some(ordinals) = ordinal::of(values) {
        let keys: Vec<_> =
            (0..count).map(|_| pick(rng, &ordinals) + pick(rng, &[0, 0, 1, -1])).collect();
        if rng.random_bool(0.2) {
            return Some(Test::Sifted(Arc::new(Sieve::new(&Vec::from_iter(
                keys.iter().map(|&key| key as i64),
            )))));
        }
        Test::Ordinals(ranges(rng, keys))
    } else if values.data_type().is_string() && rng.random_bool(0.6) {
        let mut part =
            |most| (0..rng.random_range(0..=most)).map(|_| pick(rng, &WORDS)).collect::<String>();
        let (prefix, first, second, suffix) = (part(1), part(3), part(1), part(1));
        Test::Like(Box::new(Pattern::new(&prefix, &[&first, &second], &suffix)))
    } else {
        let strings = strings::of(values)?;
        let keys = (0..count).map(|_| pick(rng, &strings).to_vec()).collect();
        Test::Strings(ranges(rng, keys))
    };
    if rng.random_bool(0.3) { test.negate() } else { Some(test) }
}
