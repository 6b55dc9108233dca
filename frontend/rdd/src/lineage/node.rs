//! What is known about one RDD, whatever its records.

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, OnceLock};

use charcloth_cleaner::{Cleaned, Reference};
use charcloth_storage_core::{BlockId, Master, StorageError};
use futures::TryFutureExt;
use parking_lot::{Mutex, RwLock};

use super::{Layout, Lineage};
use crate::builder::{outside_builder, scope};
use crate::context::Engine;
use crate::partitioner::Scheme;
use crate::{Executors, RddContext, RddError, Result};

/// Block names have 32 bits for a partition, and a job keeps a few words for each.
const MAX_PARTITIONS: usize = 1 << 24;

pub(crate) struct Node {
    pub id: u32,
    pub name: RwLock<Option<String>>,
    /// Its partitions as far as they are known without I/O. Shuffles take their default from it,
    /// so that a builder decides alike wherever it runs.
    pub width: usize,
    /// The bytes of stack that computing it may take.
    pub stack: usize,
    pub location: &'static Location<'static>,
    /// Set only once every ancestor's is.
    partitions: OnceLock<usize>,
    lineage: RwLock<Arc<Lineage>>,
    maker: Maker,
    references: Mutex<Vec<(Cleaned, Reference)>>,
    pub context: RddContext,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Maker {
    /// The driver's program, outside any registered builder.
    Program,
    /// A registered builder, on the driver.
    Builder,
    /// A driver's recipe, in another context. The driver frees the blocks.
    Recipe,
}

impl Node {
    #[track_caller]
    pub fn new(context: &RddContext, lineage: Lineage) -> Self {
        let parents = || lineage.parents.iter().map(|parent| parent.node());
        let is_local = parents().all(|parent| Arc::ptr_eq(&parent.context.0, &context.0));
        let has_partitions =
            !matches!(lineage.layout, Layout::Coalesced(0) | Layout::Shuffled(0, _));
        let is_ready = parents().all(Self::is_resolved);
        let stack = match lineage.layout {
            // A union asks for the stack of the one operand that a task reads.
            Layout::Shuffled(..) | Layout::Concatenated => 0,
            _ => parents().map(|parent| parent.stack).max().unwrap_or(0),
        };
        let lineage = lineage
            .requiring(is_local, || "its parents belong to different contexts".into())
            .requiring(has_partitions, || "it needs at least one partition".into());
        let (id, maker) = scope::next_id(context);
        let node = Self {
            id,
            name: RwLock::default(),
            width: lineage.partitions(|parent| parent.width, context.default_parallelism()),
            stack,
            location: Location::caller(),
            partitions: OnceLock::new(),
            lineage: RwLock::new(Arc::new(lineage)),
            maker,
            references: Mutex::default(),
            context: context.clone(),
        };
        if is_ready && !matches!(node.lineage().layout, Layout::Listed(_)) {
            // A flaw is reported by the first job.
            let _ = node.count_partitions(0);
        }
        node
    }

    /// Allows for a step's frames, and the copies of a record in them.
    pub fn holding<T>(mut self) -> Self {
        self.stack += (4 << 10) + 16 * size_of::<T>();
        self
    }

    pub fn engine(&self) -> &Engine {
        &self.context.0
    }

    /// Those that compute it, unless this process does.
    pub fn executors(&self) -> Option<&Arc<dyn Executors>> {
        self.engine().executors.as_ref().filter(|_| self.maker == Maker::Builder)
    }

    /// A driver that has executors runs no step of its own unless it is asked to.
    pub fn check_readable_on_driver(&self) -> Result<()> {
        let is_stray = self.engine().executors.is_some() && self.lineage().origin.is_none();
        if is_stray { Err(outside_builder(self)) } else { Ok(()) }
    }

    pub fn lineage(&self) -> Arc<Lineage> {
        self.lineage.read().clone()
    }

    pub fn set_lineage(&self, lineage: Lineage) {
        let _old = std::mem::replace(&mut *self.lineage.write(), Arc::new(lineage));
    }

    pub fn scheme(&self) -> Option<Scheme> {
        self.lineage.read().scheme.clone()
    }

    pub fn is_resolved(&self) -> bool {
        self.partitions.get().is_some()
    }

    /// Zero until it is resolved, which every job does first.
    pub fn partitions(&self) -> usize {
        self.partitions.get().copied().unwrap_or(0)
    }

    /// Counts its partitions, after its parents have counted theirs.
    pub async fn resolve(&self) -> Result<()> {
        let lineage = self.lineage();
        match &lineage.layout {
            Layout::Listed(files) => self.count_partitions(files.list(self.engine()).await?.len()),
            _ => self.count_partitions(0),
        }
    }

    fn count_partitions(&self, splits: usize) -> Result<()> {
        let lineage = self.lineage();
        let count = lineage.partitions(Self::partitions, splits);
        let too_many = (count > MAX_PARTITIONS)
            .then(|| format!("it has {count} partitions, and the limit is {MAX_PARTITIONS}"));
        if let Some(reason) = lineage.flaw.clone().or(too_many) {
            return Err(RddError::Invalid { rdd: self.to_string(), reason });
        }
        self.partitions.get_or_init(|| count);
        Ok(())
    }

    pub fn block(&self, partition: usize) -> BlockId {
        BlockId::Rdd { rdd: self.id, partition: partition as u32 }
    }

    /// Has the cleaner call the master once this RDD is dropped. Asking again changes nothing.
    pub fn on_drop<F>(&self, what: Cleaned, cleanup: impl FnOnce(Arc<dyn Master>) -> F)
    where
        F: Future<Output = Result<(), StorageError>> + Send + 'static,
    {
        let mut references = self.references.lock();
        if self.maker != Maker::Recipe && references.iter().all(|(known, _)| *known != what) {
            let Engine { cleaner, blocks, .. } = self.engine();
            let cleanup = cleanup(blocks.master().clone()).err_into();
            references.push((what, cleaner.register(what, cleanup)));
        }
    }

    /// Has the cleaner do now what was left for the drop.
    pub fn release(&self, what: Cleaned) {
        self.references.lock().retain(|(known, _)| *known != what);
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RDD {}", self.id)?;
        if let Some(name) = &*self.name.read() {
            write!(f, " '{name}'")?;
        }
        let Self { location, .. } = self;
        write!(f, " ({} at {}:{})", self.lineage().operation, location.file(), location.line())
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
