//! The entry point, and the services that its RDDs share.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use charcloth_broadcast::{
    BroadcastFactory, BroadcastManager, BroadcastSettings, TorrentBroadcastFactory,
};
use charcloth_cleaner::ContextCleaner;
use charcloth_journal::Journal;
use charcloth_storage_core::BlockManager;

use crate::builder::scope;
use crate::files::{Files, LocalFiles};
use crate::lineage::Persisted;
use crate::run::CancelledTasks;
use crate::shuffle::Budget;
use crate::store::{Checkpoints, Packer, Postcard, Visibility};
use crate::{
    Executors, ObjectStores, RddSettings, RecordCodec, Result, StageRunner, Storable, ThreadRunner,
};

/// Makes RDDs, broadcasts and accumulators, and runs their jobs.
///
/// Clones share everything. Each RDD holds one, so its threads and files go with the last of them.
#[derive(Clone)]
pub struct RddContext(pub(crate) Arc<Engine>);

pub(crate) struct Engine {
    pub settings: RddSettings,
    pub runner: Arc<dyn StageRunner>,
    /// Set only on a driver whose tasks run in other processes.
    pub executors: Option<Arc<dyn Executors>>,
    pub cancelled: CancelledTasks,
    pub budget: Budget,
    pub visibility: Visibility,
    pub persisted: Persisted,
    pub journal: Arc<Journal>,
    pub checkpoints: Checkpoints,
    pub files: Files,
    pub broadcasts: Arc<BroadcastManager>,
    pub cleaner: Arc<ContextCleaner>,
    pub blocks: Arc<BlockManager>,
    codecs: Codecs,
}

/// An `Arc<dyn RecordCodec<T>>` for each `T` that has one.
type Codecs = HashMap<TypeId, Box<dyn Any + Send + Sync>>;

impl RddContext {
    /// Starts from the default settings and plug-ins.
    pub fn builder() -> RddContextBuilder {
        RddContextBuilder::default()
    }

    /// Where the blocks are kept.
    pub fn block_manager(&self) -> &Arc<BlockManager> {
        &self.0.blocks
    }

    /// What frees the blocks of dropped handles.
    pub fn cleaner(&self) -> &Arc<ContextCleaner> {
        &self.0.cleaner
    }

    /// What is told of each job.
    pub fn journal(&self) -> &Arc<Journal> {
        &self.0.journal
    }

    /// How many partitions are taken to fill the cores.
    pub fn default_parallelism(&self) -> usize {
        scope::parallelism().unwrap_or_else(|| self.0.parallelism())
    }

    /// Waits a few seconds at most for the tasks of cancelled jobs to end. They hold the context,
    /// so a process that exits under them would leave its files behind.
    pub fn wait_for_cancelled_tasks(&self) {
        self.0.cancelled.wait();
    }

    /// Removes every block and checkpoint now, for a process that will exit without dropping the
    /// context. Jobs that need them fail from then on.
    pub fn stop(&self) {
        self.wait_for_cancelled_tasks();
        self.0.blocks.stop();
        self.0.checkpoints.remove_all(&self.0.files);
    }
}

impl Engine {
    /// The codec of partitions, checkpoints and received streams whose records are `T`.
    pub fn packer<T: Storable>(&self) -> Arc<Packer<T>> {
        let given = self.codecs.get(&TypeId::of::<T>()).and_then(|codec| codec.downcast_ref());
        let codec = given.cloned().unwrap_or_else(|| Arc::new(Postcard) as Arc<dyn RecordCodec<T>>);
        Packer::new(codec, self.settings.compress)
    }

    pub fn parallelism(&self) -> usize {
        match (&self.executors, self.settings.default_parallelism) {
            (Some(executors), None) => executors.cores().max(1),
            _ => self.settings.parallelism(),
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.checkpoints.remove_all(&self.files);
    }
}

impl AsRef<Self> for RddContext {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Debug for RddContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RddContext").field(&self.0.settings).finish()
    }
}

/// Sets up an [`RddContext`].
#[derive(Default)]
#[must_use]
pub struct RddContextBuilder {
    settings: RddSettings,
    broadcast_settings: BroadcastSettings,
    broadcast_factory: Option<Arc<dyn BroadcastFactory>>,
    runner: Option<Arc<dyn StageRunner>>,
    executors: Option<Arc<dyn Executors>>,
    stores: Option<Arc<dyn ObjectStores>>,
    codecs: Codecs,
}

impl RddContextBuilder {
    /// Says how jobs run.
    pub fn settings(mut self, settings: RddSettings) -> Self {
        self.settings = settings;
        self
    }

    /// Says how broadcasts are cut into pieces.
    pub fn broadcast_settings(mut self, settings: BroadcastSettings) -> Self {
        self.broadcast_settings = settings;
        self
    }

    /// Replaces torrent broadcast.
    pub fn broadcast_factory(mut self, factory: Arc<dyn BroadcastFactory>) -> Self {
        self.broadcast_factory = Some(factory);
        self
    }

    /// Replaces [`ThreadRunner`].
    pub fn stage_runner(mut self, runner: Arc<dyn StageRunner>) -> Self {
        self.runner = Some(runner);
        self
    }

    /// Makes this context a driver, whose jobs run on these executors.
    pub fn executors(mut self, executors: Arc<dyn Executors>) -> Self {
        self.executors = Some(executors);
        self
    }

    /// Finds the store of a URL. By default only local files can be reached.
    pub fn object_stores(mut self, stores: Arc<dyn ObjectStores>) -> Self {
        self.stores = Some(stores);
        self
    }

    /// Serializes the partitions, checkpoints and received streams whose records are `T`.
    pub fn record_codec<T: Storable>(mut self, codec: impl RecordCodec<T> + 'static) -> Self {
        let codec: Arc<dyn RecordCodec<T>> = Arc::new(codec);
        self.codecs.insert(TypeId::of::<T>(), Box::new(codec));
        self
    }

    /// Starts the threads that run tasks.
    pub fn build(
        self,
        blocks: Arc<BlockManager>,
        cleaner: Arc<ContextCleaner>,
    ) -> Result<RddContext> {
        let runner = match self.runner {
            Some(runner) => runner,
            None => Arc::new(ThreadRunner::new(self.settings.cores)?),
        };
        let factory =
            self.broadcast_factory.unwrap_or_else(|| Arc::<TorrentBroadcastFactory>::default());
        Ok(RddContext(Arc::new(Engine {
            runner,
            executors: self.executors,
            cancelled: CancelledTasks::default(),
            budget: Budget::new(&blocks, &self.settings),
            visibility: Visibility::default(),
            persisted: Persisted::default(),
            journal: Arc::default(),
            checkpoints: Checkpoints::default(),
            files: Files::new(self.stores.unwrap_or_else(|| Arc::new(LocalFiles)))?,
            broadcasts: BroadcastManager::new(blocks.clone(), self.broadcast_settings, factory),
            cleaner,
            blocks,
            codecs: self.codecs,
            settings: self.settings,
        })))
    }
}
