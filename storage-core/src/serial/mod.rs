//! Records as bytes, for RDDs and broadcasts alike: [postcard], and LZ4 where it pays.
//!
//! Postcard writes neither names nor types. So a type must read back exactly the fields that it
//! wrote, without looking at the data to see what comes next.

mod compression;
mod strict;

use serde::Serialize;
use serde::de::DeserializeOwned;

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
    let cause = match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => return Ok(value),
        Ok((_, rest)) => format!("{} bytes are left over", rest.len()),
        Err(postcard::Error::WontImplement) => {
            "it needs a self-describing format, as untagged and internally tagged enums do, and \
             records are stored as postcard, which is not one"
                .to_owned()
        }
        Err(error) => error.to_string(),
    };
    Err(format!("cannot deserialize {}: {cause}", std::any::type_name::<T>()).into())
}
