//! A value as bytes.
//!
//! Serde visits a `Vec<u8>` byte by byte, and copies even those types that it takes whole. So a
//! value that is nothing but bytes stands for itself, in both directions.

use std::any::{Any, TypeId};
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{BoxError, serial};

use crate::BroadcastValue;

/// The result may borrow the value, and so keep it alive.
pub(crate) fn encode<T: BroadcastValue>(value: &Arc<T>) -> Result<Bytes, BoxError> {
    if own_bytes(&**value).is_some() {
        return Ok(Bytes::from_owner(Borrowed(value.clone())));
    }
    // Seldom too little, and pages that are never written cost nothing.
    Ok(serial::to_bytes_with_capacity(&**value, value.get_size())?.into())
}

pub(crate) fn decode<T: BroadcastValue>(bytes: Vec<u8>) -> Result<Arc<T>, BoxError> {
    let value: Arc<dyn Any + Send + Sync> = match TypeId::of::<T>() {
        id if id == TypeId::of::<Vec<u8>>() => Arc::new(bytes),
        id if id == TypeId::of::<Box<[u8]>>() => Arc::new(bytes.into_boxed_slice()),
        id if id == TypeId::of::<Bytes>() => Arc::new(Bytes::from(bytes)),
        id if id == TypeId::of::<String>() => Arc::new(String::from_utf8(bytes)?),
        _ => return serial::from_bytes(&bytes).map(Arc::new),
    };
    Ok(value.downcast().or(Err("the bytes were given the wrong type"))?)
}

/// Knows the same types as [`decode`].
fn own_bytes(value: &dyn Any) -> Option<&[u8]> {
    fn of<B: AsRef<[u8]> + 'static>(value: &dyn Any) -> Option<&[u8]> {
        value.downcast_ref::<B>().map(B::as_ref)
    }
    of::<Vec<u8>>(value).or(of::<Box<[u8]>>(value)).or(of::<Bytes>(value)).or(of::<String>(value))
}

struct Borrowed(Arc<dyn Any + Send + Sync>);

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        own_bytes(&*self.0).unwrap_or_default()
    }
}
