//! A whole value: as bytes, and as the block `broadcast_{id}`.

mod block;
mod encoding;

use get_size2::GetSize;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use block::{Opened, open};
pub(crate) use encoding::{decode, encode};

/// A type that can be broadcast. Every type with these bounds is one.
pub trait BroadcastValue: Serialize + DeserializeOwned + GetSize + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + GetSize + Send + Sync + 'static> BroadcastValue for T {}
