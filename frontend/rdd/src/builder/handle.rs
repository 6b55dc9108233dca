//! An RDD in a builder's argument, which travels as its id.

use std::any::Any;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::recipe::Marks;
use super::scope;
use crate::action::{Plain, WireWork};
use crate::lineage::Parent;
use crate::source::Shelf;
use crate::{Rdd, Result, Storable};

/// What recipes need of an RDD and can only do knowing its records.
pub(crate) trait Handle: Any + Send + Sync {
    fn erased(&self) -> Parent;

    /// Has the driver store it, and gives the stream that its blocks belong to.
    fn shelve<'a>(&'a self, shelf: &'a Shelf) -> BoxFuture<'a, Result<u32>>;

    /// Makes it as the driver has it.
    fn apply(&self, marks: &Marks) -> Result<()>;

    fn work(&self, action: Plain) -> WireWork;
}

impl<T: Storable> Handle for Rdd<T> {
    fn erased(&self) -> Parent {
        Self::erased(self)
    }

    fn shelve<'a>(&'a self, shelf: &'a Shelf) -> BoxFuture<'a, Result<u32>> {
        shelf.stream(self).boxed()
    }

    fn apply(&self, marks: &Marks) -> Result<()> {
        self.node().name.write().clone_from(&marks.name);
        if let Some(checkpoint) = &marks.checkpoint {
            self.cut_lineage(checkpoint.clone(), None);
        }
        // Even a mark of the builder's `cache` is replaced, by one whose blocks can travel.
        self.0.cache.write().take();
        self.persist(marks.level).map(drop)
    }

    fn work(&self, action: Plain) -> WireWork {
        action.work(self)
    }
}

impl<T: Storable> Serialize for Rdd<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        scope::ship(Arc::new(self.clone())).map_err(ser::Error::custom)?;
        self.id().serialize(serializer)
    }
}

impl<'de, T: Storable> Deserialize<'de> for Rdd<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scope::rebuilt(u32::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
