//! What an RDD asks of its records. Each trait is implemented for every type that qualifies.

use std::hash::Hash;

use get_size2::GetSize;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Any record. Closures borrow it, and it is cloned only when a step must own one that is stored.
pub trait Record: Clone + Send + Sync + 'static {}

impl<T: Clone + Send + Sync + 'static> Record for T {}

/// A value that a task returns, which on a cluster travels as bytes.
pub trait Portable: Record + Serialize + DeserializeOwned {}

impl<T: Record + Serialize + DeserializeOwned> Portable for T {}

/// A record that can be persisted at any level, or shuffled.
pub trait Storable: Portable + GetSize {}

impl<T: Portable + GetSize> Storable for T {}

/// What records are grouped and joined by.
pub trait Key: Storable + Hash + Eq {}

impl<T: Storable + Hash + Eq> Key for T {}
