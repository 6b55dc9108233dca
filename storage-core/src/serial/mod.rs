//! Records as bytes, for RDDs and broadcasts alike: [postcard], and LZ4 where it pays.
//!
//! Postcard writes neither names nor types. So a type must read back exactly the fields that it
//! wrote, without looking at the data to see what comes next.

mod compression;
mod strict;

use std::fmt::Display;
use std::ops::ControlFlow;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::BoxError;
pub use compression::{compress, decompress};

/// Serializes a value. The result may have spare capacity.
pub fn to_bytes<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, BoxError> {
    to_bytes_with_capacity(value, size_of_val(value))
}

/// Like [`to_bytes`], for a caller that has a better guess at the size.
pub fn to_bytes_with_capacity<T: Serialize + ?Sized>(
    value: &T,
    capacity: usize,
) -> Result<Vec<u8>, BoxError> {
    strict::serialize(value, Vec::with_capacity(capacity))
}

/// Reads a value that takes up all of `bytes`.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BoxError> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(unreadable::<T>)?;
    expect_end::<T>(rest).map(|()| value)
}

/// Reads the bytes of a `[T]` one value at a time, until `take` breaks off. Values that are soon
/// dropped then keep reusing the same memory.
#[inline]
pub fn each_from_bytes<T: DeserializeOwned>(
    bytes: &[u8],
    mut take: impl FnMut(T) -> ControlFlow<()>,
) -> Result<(), BoxError> {
    let mut input = postcard::Deserializer::from_bytes(bytes);
    for _ in 0..usize::deserialize(&mut input).map_err(unreadable::<T>)? {
        if take(T::deserialize(&mut input).map_err(unreadable::<T>)?).is_break() {
            return Ok(());
        }
    }
    expect_end::<T>(input.finalize().map_err(unreadable::<T>)?)
}

fn expect_end<T>(rest: &[u8]) -> Result<(), BoxError> {
    match rest.len() {
        0 => Ok(()),
        left => Err(failure::<T>(format_args!("{left} bytes are left over"))),
    }
}

#[cold]
fn unreadable<T>(error: postcard::Error) -> BoxError {
    match error {
        postcard::Error::WontImplement => failure::<T>(
            "it needs a self-describing format, as untagged and internally tagged enums do, and \
             records are stored as postcard, which is not one",
        ),
        other => failure::<T>(other),
    }
}

fn failure<T>(cause: impl Display) -> BoxError {
    format!("cannot deserialize {}: {cause}", std::any::type_name::<T>()).into()
}
