use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use charcloth_storage_core::serial::*;
use proptest::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Unit,
    Newtype(Option<i128>),
    Tuple(char, f32),
    Struct { names: BTreeMap<String, (bool, u64)>, address: Ipv4Addr },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Sparse {
    #[serde(skip_serializing_if = "Option::is_none")]
    age: Option<u8>,
}

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

#[test]
fn records_are_postcard_and_read_back() {
    let names = [("flint".to_owned(), (true, u64::MAX))].into();
    let shapes = vec![
        Shape::Unit,
        Shape::Newtype(Some(-300)),
        Shape::Newtype(None),
        Shape::Tuple('é', 0.5),
        Shape::Struct { names, address: Ipv4Addr::LOCALHOST },
    ];
    let bytes = to_bytes(&shapes[..]).unwrap();
    assert_eq!(bytes, postcard::to_stdvec(&shapes).unwrap());
    assert_eq!(from_bytes::<Vec<Shape>>(&bytes).unwrap(), shapes);
}

#[test]
fn trailing_bytes_are_an_error() {
    let error = from_bytes::<u8>(&[1, 2, 3]).unwrap_err();
    assert_eq!(error.to_string(), "cannot deserialize u8: 2 bytes are left over");
}

#[test]
fn a_skipped_field_is_refused_by_name_however_deep_it_lies() {
    let nested = |age| vec![Ok::<_, ()>(Some(Sparse { age }))];
    let error = to_bytes(&nested(None)).unwrap_err().to_string();
    assert!(error.contains("`skip_serializing_if` leaves out the field `age`"), "{error}");
    assert!(to_bytes(&nested(Some(3))).is_ok());
}

#[test]
fn types_that_postcard_cannot_carry_say_why() {
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(u8),
    }
    #[derive(Serialize)]
    struct Flat {
        #[serde(flatten)]
        inner: Sparse,
    }
    let error = from_bytes::<Untagged>(&to_bytes(&Untagged::Number(1)).unwrap()).unwrap_err();
    assert!(error.to_string().contains("self-describing format, as untagged"), "{error}");
    let error = to_bytes(&Flat { inner: Sparse { age: Some(1) } }).unwrap_err();
    assert!(error.to_string().contains("flatten"), "{error}");
}

#[test]
fn bytes_are_compressed_only_where_that_pays() {
    for len in [0, 1, 1000, 16_385, 16_391, 1 << 20] {
        assert_eq!(compress(&noise(len)), None);
    }
    let half_noise = [noise(1 << 19), vec![0; 1 << 19]].concat();
    for raw in [vec![0; 100], vec![0; 8 << 20], half_noise] {
        let packed = compress(&raw).unwrap();
        assert!(packed.len() < raw.len() * 2 / 3);
        assert!(decompress(&packed).unwrap() == raw);
    }
}

#[test]
fn a_false_length_is_an_error() {
    let mut packed = compress(&[7; 1000]).unwrap();
    for length in [0, 999, 1001, u32::MAX] {
        packed[..4].copy_from_slice(&length.to_le_bytes());
        assert!(decompress(&packed).is_err(), "{length}");
    }
    assert!(decompress(&packed[..3]).is_err());
}

proptest! {
    #[test]
    fn damaged_bytes_fail_or_keep_their_length(at in 4usize..200, byte: u8, cut in 0usize..3) {
        let raw = noise(100).repeat(20);
        let mut packed = compress(&raw).unwrap();
        let len = packed.len();
        packed[4 + at % (len - 4)] = byte;
        packed.truncate(len - cut);
        prop_assert!(decompress(&packed).ok().is_none_or(|bytes| bytes.len() == raw.len()));
    }
}
