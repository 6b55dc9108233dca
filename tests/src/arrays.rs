//! Random arrays in the shapes that encodings care about: constant, sorted, in runs, with few or many
//! distinct values, with nulls, NaN, signed zeros and extremes, and sliced out of larger ones.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{
    Field, FieldRef, Int32Type, IntervalUnit, TimeUnit, UnionFields, UnionMode,
};
use charcloth_storage_columnar::{ordinal, strings};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::pick;

/// The pieces that strings are made of.
pub const WORDS: [&str; 12] =
    ["", "a", "ab", "b", " ", "é", "日本", "quick ", "quickly ", "%", "_", "\u{10FFFF}\0"];

/// The types that have statistics, encodings and filters of their own.
pub fn flat_types() -> Vec<DataType> {
    let zone = Some("+02:00".into());
    vec![
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float32,
        Float64,
        Decimal32(9, 2),
        Decimal64(18, 4),
        Decimal128(15, 2),
        Decimal128(38, 0),
        Date32,
        Date64,
        Time32(TimeUnit::Second),
        Time64(TimeUnit::Nanosecond),
        Timestamp(TimeUnit::Microsecond, zone),
        Duration(TimeUnit::Millisecond),
        Interval(IntervalUnit::YearMonth),
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
    ]
}

/// Any Arrow type, nested up to `depth` levels.
pub fn any_type(rng: &mut TestRng, depth: usize) -> DataType {
    if depth == 0 || rng.random_bool(0.5) {
        let rare = [
            Null,
            Float16,
            Decimal256(60, 3),
            FixedSizeBinary(5),
            Interval(IntervalUnit::DayTime),
            Interval(IntervalUnit::MonthDayNano),
        ];
        return pick(rng, &[flat_types(), rare.to_vec()].concat());
    }
    let mut field = |name| Arc::new(Field::new(name, any_type(rng, depth - 1), true));
    let (a, b) = (field("a"), field("b"));
    let entries = Struct(vec![Arc::new(Field::new("key", Int32, false)), b.clone()].into());
    let members = UnionFields::from_fields([a.clone(), b.clone()]);
    let values = pick(rng, &[Utf8, Utf8View, Float64]);
    let nested = [
        List(a.clone()),
        LargeList(a.clone()),
        ListView(a.clone()),
        LargeListView(a.clone()),
        FixedSizeList(a.clone(), 2),
        Struct(vec![a, b].into()),
        Map(Arc::new(Field::new("entries", entries, false)), false),
        Union(members.clone(), UnionMode::Sparse),
        Union(members, UnionMode::Dense),
        Dictionary(Box::new(pick(rng, &[Int8, UInt32])), Box::new(values.clone())),
        RunEndEncoded(
            Arc::new(Field::new("run_ends", Int32, false)),
            Arc::new(Field::new("values", values, true)),
        ),
    ];
    pick(rng, &nested)
}

/// `len` rows of `data_type`, often as a slice.
pub fn array(rng: &mut TestRng, data_type: &DataType, len: usize) -> ArrayRef {
    let (before, after) = (pick(rng, &[0, 0, 3, 70]), pick(rng, &[0, 5]));
    unsliced(rng, data_type, before + len + after).slice(before, len)
}

fn unsliced(rng: &mut TestRng, data_type: &DataType, len: usize) -> ArrayRef {
    let null_share = pick(rng, &[0.0, 0.0, 0.0, 0.05, 0.5, 1.0]);
    let nulls = (null_share > 0.0)
        .then(|| NullBuffer::from_iter((0..len).map(|_| !rng.random_bool(null_share))));
    let sizes: Vec<usize> = (0..len).map(|_| rng.random_range(0..3)).collect();
    let total = sizes.iter().sum();
    let mut child = |field: &FieldRef, len| array(rng, field.data_type(), len);
    match data_type {
        Null => new_null_array(data_type, len),
        List(item) => Arc::new(ListArray::new(
            item.clone(),
            OffsetBuffer::from_lengths(sizes),
            child(item, total),
            nulls,
        )),
        LargeList(item) => Arc::new(LargeListArray::new(
            item.clone(),
            OffsetBuffer::from_lengths(sizes),
            child(item, total),
            nulls,
        )),
        ListView(item) => Arc::new(ListViewArray::from(
            unsliced(rng, &List(item.clone()), len).as_list::<i32>().clone(),
        )),
        LargeListView(item) => Arc::new(LargeListViewArray::from(
            unsliced(rng, &LargeList(item.clone()), len).as_list::<i64>().clone(),
        )),
        FixedSizeList(item, size) => Arc::new(FixedSizeListArray::new(
            item.clone(),
            *size,
            child(item, len * *size as usize),
            nulls,
        )),
        Struct(fields) => Arc::new(StructArray::new(
            fields.clone(),
            fields.iter().map(|field| child(field, len)).collect(),
            nulls,
        )),
        Map(field, _) => {
            let Struct(fields) = field.data_type() else { panic!("a map holds structs") };
            let columns = vec![
                Arc::new(Int32Array::from_iter_values(0..total as i32)) as _,
                child(&fields[1], total),
            ];
            let entries = StructArray::new(fields.clone(), columns, None);
            Arc::new(MapArray::new(
                field.clone(),
                OffsetBuffer::from_lengths(sizes),
                entries,
                nulls,
                false,
            ))
        }
        Union(fields, mode) => {
            let ids = sizes.iter().map(|size| (size % fields.len()) as i8).collect();
            let offsets = (*mode == UnionMode::Dense).then(|| (0..len as i32).collect());
            let children = fields.iter().map(|(_, field)| child(field, len)).collect();
            Arc::new(
                UnionArray::try_new(fields.clone(), ids, offsets, children).expect("a valid union"),
            )
        }
        Dictionary(_, values) => {
            let keys = Int32Array::new((0..len).map(|_| rng.random_range(0..100)).collect(), nulls);
            cast(&DictionaryArray::new(keys, array(rng, values, 100)), data_type)
                .expect("keys that fit")
        }
        RunEndEncoded(_, values) => {
            let ends = Int32Array::from_iter_values(
                (1..=len).filter(|&end| end == len || sizes[end] == 0).map(|end| end as i32),
            );
            Arc::new(
                RunArray::<Int32Type>::try_new(&ends, &child(values, ends.len()))
                    .expect("valid runs"),
            )
        }
        _ => {
            let distinct = pick(rng, &[1, 2, 7, 200, len.max(1), len.max(1)]);
            let rows = UInt32Array::new(places(rng, distinct, len).into(), nulls);
            take(&values(rng, data_type, distinct), &rows, None).expect("places within the values")
        }
    }
}

/// Which of `distinct` values each row has.
fn places(rng: &mut TestRng, distinct: usize, len: usize) -> Vec<u32> {
    let stay = pick(rng, &[0.0, 0.0, 0.5, 0.99]);
    let mut place = 0;
    let mut next = |_| {
        place = if rng.random_bool(stay) { place } else { rng.random_range(0..distinct as u32) };
        place
    };
    let mut places: Vec<_> = (0..len).map(&mut next).collect();
    if rng.random_bool(0.25) {
        places.sort_unstable();
    }
    places
}

fn values(rng: &mut TestRng, data_type: &DataType, len: usize) -> ArrayRef {
    let values: ArrayRef = if matches!(data_type, Float32 | Float64) {
        Arc::new(floats(rng, len))
    } else if ordinal::supports(data_type) {
        ordinal::to_array(data_type, &ordinals(rng, data_type, len), None).expect("an ordinal type")
    } else if data_type.is_string() {
        let words = pick(rng, &[2, 6, 40]);
        // More than a table of symbols holds, so that a vocabulary does better.
        let vocabulary = rng.random_bool(0.3).then(|| {
            let word = |_| {
                format!("{}{:x} ", pick(rng, &WORDS), rng.random::<u64>() >> pick(rng, &[0, 20]))
            };
            Vec::from_iter((0..300).map(word))
        });
        let pieces = vocabulary
            .as_ref()
            .map_or(WORDS.to_vec(), |all| all.iter().map(String::as_str).chain(WORDS).collect());
        let text =
            |_| (0..rng.random_range(0..=words)).map(|_| pick(rng, &pieces)).collect::<String>();
        Arc::new(StringArray::from_iter_values((0..len).map(text)))
    } else if strings::supports(data_type) {
        let longest = pick(rng, &[3, 80]);
        let bytes = |_| {
            (0..rng.random_range(0..=longest))
                .map(|_| pick(rng, &[0, 7, 254, 255, 255]))
                .collect::<Vec<u8>>()
        };
        Arc::new(BinaryArray::from_iter_values((0..len).map(bytes)))
    } else {
        let width = if let FixedSizeBinary(width) = data_type { *width as usize } else { 32 };
        let bytes = Buffer::from(&(0..len * width).map(|_| rng.random()).collect::<Vec<u8>>()[..]);
        make_array(
            ArrayData::builder(data_type.clone())
                .len(len)
                .add_buffer(bytes)
                .build()
                .expect("a fixed width"),
        )
    };
    cast(&values, data_type).expect("a cast between layouts")
}

fn floats(rng: &mut TestRng, len: usize) -> Float64Array {
    let special = [
        0.0,
        -0.0,
        f64::NAN,
        -f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::MAX,
        f64::MIN,
        5e-324,
        1.0,
    ];
    let (special_share, divisor) =
        (pick(rng, &[0.0, 0.0, 0.1, 1.0]), pick(rng, &[1.0, 100.0, 1e9, 7.0]));
    let reach = pick(rng, &[3, 5000, 1i64 << 52]);
    let float = |_| match rng.random_bool(special_share) {
        true => pick(rng, &special),
        false => rng.random_range(-reach..reach) as f64 / divisor,
    };
    Float64Array::from_iter_values((0..len).map(float))
}

fn ordinals(rng: &mut TestRng, data_type: &DataType, len: usize) -> Vec<i128> {
    let bits = 8 * data_type.primitive_width().unwrap_or(1) as u32;
    let (min, max) = match *data_type {
        Boolean => (0, 1),
        Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) => {
            (1 - 10i128.pow(digits.into()), 10i128.pow(digits.into()) - 1)
        }
        // DataFusion panics when it prints the least one.
        Date64 => ((-i64::MAX).into(), i64::MAX.into()),
        _ if data_type.is_unsigned_integer() => (0, (1 << bits) - 1),
        _ => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
    };
    let span = 1i128 << rng.random_range(0..=bits.min(66));
    let (step, extreme_share) = (pick(rng, &[1, 1, 3, 100]), pick(rng, &[0.0, 0.0, 0.0, 0.1]));
    let base = pick(rng, &[0, 0, -span / 2, min, max - span]);
    let ordinal = |_| match rng.random_bool(extreme_share) {
        true => pick(rng, &[min, max]),
        false => (base + rng.random_range(0..=span / step) * step).clamp(min, max),
    };
    (0..len).map(ordinal).collect()
}
