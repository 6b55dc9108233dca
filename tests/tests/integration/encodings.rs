//! The built-in encodings, without DataFusion.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use charcloth_storage_columnar::{
    BatchEncoder, ColumnarFormat, EncodedBatch, Filter, Pattern, Predicate, Ranges, Selection, Test,
};
use charcloth_storage_core::{BlockCodec, Chunk};
use charcloth_tests::arrays::{any_type, flat_types};
use charcloth_tests::{encoding, for_seeds, pick};
use proptest::prelude::RngExt;

fn format_of(array: &ArrayRef) -> ColumnarFormat {
    ColumnarFormat::new(RecordBatch::try_from_iter([("x", Arc::clone(array))]).unwrap().schema())
}

fn encode_as(format: ColumnarFormat, array: ArrayRef) -> EncodedBatch {
    let batch = RecordBatch::try_new(Arc::clone(format.schema()), vec![array]).unwrap();
    let mut encoder = BatchEncoder::new(Arc::new(format));
    encoder.push(&batch).unwrap().pop().or_else(|| encoder.flush().unwrap()).unwrap()
}

fn encode(array: impl Array + 'static) -> EncodedBatch {
    let array: ArrayRef = Arc::new(array);
    encode_as(format_of(&array), array)
}

/// Four words out of a hundred, in ten thousand ways.
fn sentence(n: i64) -> String {
    [n % 100, n / 100, n % 97, n % 89].map(|word| format!("{:x}", word * 0x9E37_79B9)).join(" ")
}

#[test]
fn every_encoding_round_trips_and_filters_as_the_plain_array_does() {
    let chosen = RefCell::new(BTreeSet::new());
    for_seeds(600, |rng| {
        let data_type = pick(rng, &flat_types());
        chosen.borrow_mut().extend(encoding::check(rng, &[], &data_type));
    });
    let all = ["decimal-float", "dictionary", "frame-of-reference", "fsst", "plain", "words"];
    assert_eq!(chosen.into_inner(), BTreeSet::from(all));
}

#[test]
fn every_arrow_type_comes_back_exactly() {
    let chosen = RefCell::new(BTreeSet::new());
    for_seeds(300, |rng| {
        let data_type = any_type(rng, 2);
        chosen.borrow_mut().extend(encoding::check(rng, &[], &data_type));
    });
    assert!(chosen.into_inner().contains("nested"));
}

#[test]
fn numbers_of_every_bit_width_round_trip() {
    for width in 1..=64 {
        let scrambled = (0..2100u64).map(|n| n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - width));
        let values = Decimal128Array::from_iter_values(scrambled.map(|n| i128::from(n) - 5));
        let chunk = encode(values.clone());
        let column = chunk.column(0).unwrap();
        assert_eq!(column.encoding(), "frame-of-reference");
        assert_eq!(column.decode(&Selection::all(2100)).unwrap().as_primitive(), &values);
    }
}

#[test]
fn each_shape_of_column_takes_about_the_bits_it_needs() {
    let rows = || (0..10_000i64).map(|n| n * 7919 % 10_000);
    let text = |n| format!("the {n}th order was shipped quickly and carefully");
    let cases = [
        (encode(Int64Array::from_value(7, 10_000)), "frame-of-reference", 0.3),
        (
            encode(Int64Array::from_iter_values((0..10_000).map(|n| n / 500))),
            "frame-of-reference",
            0.5,
        ),
        (
            encode(Int64Array::from_iter_values(rows().map(|n| 1_000_000 * (n % 50)))),
            "frame-of-reference",
            6.5,
        ),
        (
            encode(Float64Array::from_iter_values(rows().map(|n| n as f64 / 100.0))),
            "decimal-float",
            14.7,
        ),
        (
            encode(Float64Array::from_iter_values(rows().map(|n| (n % 4) as f64 / 3.0))),
            "dictionary",
            2.6,
        ),
        (encode(StringViewArray::from_iter_values(rows().map(|n| text(n % 4)))), "dictionary", 3.0),
        (encode(StringArray::from_iter_values(rows().map(text))), "fsst", 100.0),
        (encode(StringArray::from_iter_values(rows().map(sentence))), "words", 45.0),
        (
            encode(ListArray::from_iter_primitive::<Int64Type, _, _>(
                rows().map(|n| Some((0..n % 4).map(Some))),
            )),
            "nested",
            6.0,
        ),
    ];
    for (chunk, encoding, bits) in cases {
        assert_eq!(chunk.column(0).unwrap().encoding(), encoding);
        let taken = chunk.memory_size() as f64 * 8.0 / 10_000.0;
        assert!(taken <= bits, "{encoding} takes {taken} bits a row");
    }
}

#[test]
fn a_slice_holds_none_of_its_parent_and_a_repeated_string_once() {
    let text = |n| format!("{n:0>500}");
    let parent = StringViewArray::from_iter_values((0..5000).map(|n| text(n / 100)));
    let list = FixedSizeListArray::new(
        Arc::new(arrow::datatypes::Field::new_list_field(parent.data_type().clone(), true)),
        1,
        Arc::new(parent.clone()),
        None,
    );
    let keys = Int32Array::from_iter_values(0..5000);
    let dictionary = DictionaryArray::new(keys, Arc::new(parent.clone()));
    for array in [&parent as &dyn Array, &list, &dictionary] {
        let slice = array.slice(1000, 200);
        let format = format_of(&slice).with_compression(false);
        let chunk = encode_as(format.clone(), slice);
        assert_eq!(chunk.column(0).unwrap().encoding(), "plain");
        let written: usize =
            format.encode(&chunk).unwrap().iter().map(|section| section.len()).sum();
        assert!(
            chunk.memory_size() < 8000 && written < 8000,
            "{} and {written}",
            chunk.memory_size()
        );
    }
}

#[test]
fn a_search_of_compressed_text_finds_no_match_across_rows_and_any_long_one() {
    let long = "0123456789".repeat(9);
    let row = |n: usize| match n % 4 {
        0 => format!("row {n} ends with nee"),
        1 => format!("dle starts row {n}"),
        2 => format!("{}needle{n}{long}", "z".repeat(n % 900)),
        _ => format!("{n}{}", &long[..70]),
    };
    let chunk = encode(StringArray::from_iter_values((0..2000).map(row)));
    assert_eq!(chunk.column(0).unwrap().encoding(), "fsst");
    for needle in ["needle", &long] {
        let like = Test::Like(Box::new(Pattern::new("", &[needle], "")));
        let found = Filter::new(Predicate::Matches(0, like)).select(&chunk).unwrap();
        assert_eq!(found.rows(), Vec::from_iter((2..2000).step_by(4)));
    }
}

/// Each row has the string of the number that it picks. Every tenth string is short.
fn long_strings(rows: i64, of: &DataType, mut pick: impl FnMut(i64) -> Option<i64>) -> ArrayRef {
    let text = |n| if n % 10 == 0 { "é".repeat(n as usize % 3) } else { sentence(n).repeat(4) };
    cast(&StringArray::from_iter((0..rows).map(|row| pick(row).map(text))), of).unwrap()
}

#[test]
fn chunks_that_share_their_text_round_trip_and_filter_as_the_plain_array_does() {
    use DataType::*;
    for_seeds(12, |rng| {
        let of = pick(rng, &[Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView]);
        // The strings drift, so a chunk shares some text, has some of its own, or starts anew.
        let draw = |row| rng.random_bool(0.9).then(|| row / 30 + rng.random_range(0..300));
        let array = long_strings(10_000, &of, draw);
        let chunks = encoding::check_array(rng, &[], array, 1500);
        let texts = Vec::from_iter(chunks.iter().map(|chunk| chunk.shared_bytes().remove(0)));
        assert!(!texts[0].is_empty() && texts[0] == texts[1] && texts[0] != texts[5]);
    });
}

#[test]
fn a_column_cut_short_is_an_error() {
    for_seeds(100, |rng| {
        let data_type = pick(rng, &flat_types());
        let array = charcloth_tests::arrays::array(rng, &data_type, 1500);
        let format = format_of(&array);
        let sections = format.encode(&encode_as(format.clone(), array)).unwrap();
        let mut cut = Vec::from_iter(sections.iter().cloned().map(Some));
        cut[1] = Some(sections[1].slice(..sections[1].len() / pick(rng, &[2, 3, 50])));
        assert!(format.decode(cut).is_err(), "{data_type}");
    });
}

#[test]
fn a_search_of_words_finds_parts_and_phrases_and_no_match_across_rows() {
    let long = "0123456789".repeat(5);
    let row = |n: i64| match n % 4 {
        0 => format!("{}  ends with nee", sentence(n)),
        1 => format!("dle {} {long} ", sentence(n)),
        2 => format!(" {} needles\0 with ends", sentence(n)),
        _ => String::new(),
    };
    let rows = Vec::from_iter((0..8000).map(row));
    let chunk = encode(StringArray::from_iter_values(&rows));
    assert_eq!(chunk.column(0).unwrap().encoding(), "words");
    for needle in ["eedl", "ends with", "nee dle", "nee ", " ", "  ", "\0", "90123", &long] {
        let like = Box::new(Pattern::new("", &[needle], ""));
        for (test, holds) in [(Test::Like(like.clone()), true), (Test::NotLike(like), false)] {
            let found = Filter::new(Predicate::Matches(0, test)).select(&chunk).unwrap();
            let wanted = (0..8000).filter(|&row| rows[row as usize].contains(needle) == holds);
            assert_eq!(found.rows(), Vec::from_iter(wanted), "{needle:?}");
        }
    }
}

/// Checksums keep such bytes from the decoder. Should some pass, it gives an error or other values.
#[test]
fn a_column_of_forged_bytes_causes_no_panic() {
    for_seeds(150, |rng| {
        let data_type =
            if rng.random_bool(0.7) { pick(rng, &flat_types()) } else { any_type(rng, 2) };
        let array = match data_type.is_string() && rng.random_bool(0.3) {
            true => long_strings(1100, &data_type, |row| Some(row % 200)),
            false => charcloth_tests::arrays::array(rng, &data_type, 1100),
        };
        let format = format_of(&array);
        let sections = format.encode(&encode_as(format.clone(), array)).unwrap();
        for _ in 0..20 {
            let mut forged = Vec::from_iter(sections.iter().map(|section| section.to_vec()));
            for _ in 0..pick(rng, &[1, 1, 3, 30]) {
                let section = &mut forged[usize::from(rng.random_bool(0.98))];
                let reach = pick(rng, &[200, section.len()]).min(section.len());
                let (place, any) = (rng.random_range(0..reach), rng.random());
                section[place] = pick(rng, &[0, 1, 127, 255, any]);
            }
            let Ok(read) = format.decode(forged.into_iter().map(|s| Some(s.into())).collect())
            else {
                continue;
            };
            let read: Arc<dyn Any + Send + Sync> = read;
            let chunk: &EncodedBatch = read.downcast_ref().unwrap();
            let tests = [
                Test::Ordinals(Ranges::at_least(1)),
                Test::Strings(Ranges::starting_with(b"a")),
                Test::Like(Box::new(Pattern::new("", &["quick a"], ""))),
            ];
            let found = tests.map(|test| Filter::new(Predicate::Matches(0, test)).select(chunk));
            for rows in found.into_iter().flatten().chain([Selection::all(chunk.rows())]) {
                if let Ok(decoded) = chunk.column(0).unwrap().decode(&rows) {
                    assert_eq!((decoded.len(), decoded.data_type()), (rows.count(), &data_type));
                    decoded.to_data().validate().unwrap();
                }
            }
        }
    });
}
