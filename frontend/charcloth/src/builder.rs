//! Settings and plug-ins, and how a context is put together from them.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::object_store::ObjectStore;
use datafusion::prelude::SessionContext;
use url::Url;

use crate::broadcast::BroadcastFactory;
use crate::cleaner::{CleanerListener, ContextCleaner};
use crate::columnar::ColumnEncoding;
use crate::context::Parts;
use crate::dataset::{CacheManager, SourceVersion};
use crate::rdd::{
    Builders, Portable, Product, RddContextBuilder, RecordCodec, StageRunner, Storable,
};
use crate::settings::given::Given;
use crate::settings::live::{LiveSettings, set_in_datafusion};
use crate::settings::{DISK_LIMIT, MEMORY, Settings, properties};
use crate::spills::Spills;
use crate::storage::{
    BlockManager, BlockManagerBuilder, BlockStore, EvictionPolicy, ReplicationPolicy,
};
use crate::stores::Stores;
use crate::{Context, Error, Result, block_stores, session};

/// Sets up a [`Context`]. Settings are checked when it is built.
#[derive(Default)]
#[must_use]
pub struct ContextBuilder {
    defaults: Vec<(String, String)>,
    files: Vec<PathBuf>,
    settings: Vec<(String, String)>,
    blocks: BlockManagerBuilder,
    eviction_policy: Option<Box<dyn EvictionPolicy>>,
    overflow_store: Option<Arc<dyn BlockStore>>,
    encodings: Vec<Arc<dyn ColumnEncoding>>,
    watched: Vec<fn(&CacheManager)>,
    cleaner_listeners: Vec<Arc<dyn CleanerListener>>,
    pub(crate) rdds: RddContextBuilder,
    builders: Builders<Context>,
    setups: Vec<Setup>,
    pub(crate) stores: Vec<(Url, Arc<dyn ObjectStore>)>,
    #[cfg(feature = "cluster")]
    pub(crate) executor_arguments: Option<Vec<std::ffi::OsString>>,
}

type Setup = Box<dyn FnOnce(&SessionContext) + Send + Sync>;

impl ContextBuilder {
    /// The one budget for cache and queries, such as `512m` or `4g`: the setting `charcloth.memory`.
    pub fn memory(self, size: impl Into<String>) -> Self {
        self.set(MEMORY, size)
    }

    /// Where tasks run: `local`, `local[N]`, `local-cluster[N]`, or the `HOST:PORT` at which to wait
    /// for executors. It is the setting `charcloth.master`, and defaults to the variable
    /// `CHARCLOTH_MASTER`.
    ///
    /// `local-cluster[N]` starts this program N more times. There, [`build`](Self::build) makes the
    /// process an executor and never returns, so call it before doing any work.
    #[cfg(feature = "cluster")]
    pub fn master(self, master: impl Into<String>) -> Self {
        self.set(crate::settings::cluster::MASTER, master)
    }

    /// The arguments that `local-cluster[N]` starts this program with, in place of its own.
    #[cfg(feature = "cluster")]
    pub fn executor_arguments(
        mut self,
        arguments: impl IntoIterator<Item = impl Into<std::ffi::OsString>>,
    ) -> Self {
        self.executor_arguments = Some(arguments.into_iter().map(Into::into).collect());
        self
    }

    /// Prepares the session, in the driver and in each executor. A function that is registered here
    /// runs on the executors; one that is registered later runs on the driver.
    pub fn setup(mut self, setup: impl FnOnce(&SessionContext) + Send + Sync + 'static) -> Self {
        self.setups.push(Box::new(setup));
        self
    }

    /// Registers a store, in the driver and in each executor, so that executors read from it.
    pub fn object_store(mut self, url: Url, store: Arc<dyn ObjectStore>) -> Self {
        self.stores.push((url, store));
        self
    }

    /// Gives a `spark.`, `charcloth.` or `datafusion.` setting.
    pub fn set(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }

    /// Gives a setting another default, which files and [`set`](Self::set) override.
    pub fn set_default(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.defaults.push((key.into(), value.into()));
        self
    }

    /// Reads settings from a file like `spark-defaults.conf`. Those given in code override them.
    pub fn properties_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Chooses which blocks leave memory, in place of the setting `charcloth.evictionPolicy`.
    pub fn eviction_policy(mut self, policy: impl EvictionPolicy + 'static) -> Self {
        self.eviction_policy = Some(Box::new(policy));
        self
    }

    /// Chooses the executors that take a block's copies, in place of a random order.
    pub fn replication_policy(mut self, policy: impl ReplicationPolicy + 'static) -> Self {
        self.blocks = self.blocks.replication_policy(Arc::new(policy));
        self
    }

    /// Keeps the blocks that are not in memory, in place of files under `spark.local.dir`.
    pub fn block_store(mut self, store: Arc<dyn BlockStore>) -> Self {
        self.blocks = self.blocks.block_store(store);
        self
    }

    /// The most that blocks may take on disk, such as `50g`: the setting `charcloth.disk.limit`.
    pub fn disk_limit(self, size: impl Into<String>) -> Self {
        self.set(DISK_LIMIT, size)
    }

    /// Takes the blocks that exceed the [disk limit](Self::disk_limit), in place of the setting
    /// `charcloth.disk.overflow.path`. An [`ObjectBlockStore`](crate::storage::ObjectBlockStore)
    /// makes one of any object store.
    pub fn overflow_store(mut self, store: Arc<dyn BlockStore>) -> Self {
        self.overflow_store = Some(store);
        self
    }

    /// Adds an encoding to those that are tried on each column.
    pub fn column_encoding(mut self, encoding: Arc<dyn ColumnEncoding>) -> Self {
        self.encodings.push(encoding);
        self
    }

    /// Refills the caches over each table whose provider is a `P`, when its version changes.
    pub fn watch<P: SourceVersion>(mut self) -> Self {
        self.watched.push(CacheManager::watch::<P>);
        self
    }

    /// Adds a listener, such as a closure, that hears of everything the cleaner has cleaned.
    pub fn cleaner_listener(mut self, listener: impl CleanerListener + 'static) -> Self {
        self.cleaner_listeners.push(Arc::new(listener));
        self
    }

    /// Serializes the RDD partitions and checkpoints whose records are `T`, in place of postcard.
    pub fn record_codec<T: Storable>(mut self, codec: impl RecordCodec<T> + 'static) -> Self {
        self.rdds = self.rdds.record_codec(codec);
        self
    }

    /// Decides where and when the tasks of RDDs run, in place of a thread for each core.
    pub fn stage_runner(mut self, runner: Arc<dyn StageRunner>) -> Self {
        self.rdds = self.rdds.stage_runner(runner);
        self
    }

    /// Stores and fetches broadcasts, in place of torrent broadcast.
    pub fn broadcast_factory(mut self, factory: Arc<dyn BroadcastFactory>) -> Self {
        self.rdds = self.rdds.broadcast_factory(factory);
        self
    }

    /// Adds a [builder](Builders), so that other contexts can repeat a [`Context::call`] of it.
    pub fn register<F, A, P>(mut self, builder: F) -> Self
    where
        F: Fn(&Context, A) -> P + Send + Sync + 'static,
        A: Portable,
        P: Product,
    {
        self.builders.register(builder);
        self
    }

    /// Makes the context a peer of another in this process: each has its own budget and folders,
    /// and can fetch the other's blocks and [rebuild](Context::rebuild) its jobs.
    pub fn join(mut self, peer: &Context) -> Self {
        self.blocks = self.blocks.peer_of(peer.block_manager());
        self
    }

    /// Makes a context with a new session, whose queries share the budget with the cache.
    pub async fn build(self) -> Result<Context> {
        self.start(None).await?.serving()
    }

    /// Makes a context around a session that you already have.
    ///
    /// The session keeps its tables, functions, settings and memory pool. It is changed in place,
    /// so its clones use the cache too, for as long as the context lives.
    pub async fn attach(self, session: SessionContext) -> Result<Context> {
        self.start(Some(session)).await?.serving()
    }

    #[cfg(not(feature = "cluster"))]
    async fn start(mut self, attached: Option<SessionContext>) -> Result<Context> {
        let given = Given::read(self.pairs()?)?;
        let blocks = self.take_blocks(&given.settings)?.build()?;
        self.assemble(given, blocks, attached).await.map(Context::of)
    }

    /// The defaults, the settings of the files, and then those given in code.
    pub(crate) fn pairs(&self) -> Result<Vec<(String, String)>> {
        let mut pairs = self.defaults.clone();
        for file in &self.files {
            pairs.extend(properties::read(file)?);
        }
        pairs.extend_from_slice(&self.settings);
        Ok(pairs)
    }

    pub(crate) fn take_blocks(&mut self, settings: &Settings) -> Result<BlockManagerBuilder> {
        let mut blocks = std::mem::take(&mut self.blocks);
        if let Some(limit) = settings.disk_limit {
            blocks = blocks.disk_limit(limit.0);
            let named = || {
                let path = settings.overflow.as_ref()?;
                Some(block_stores::open(path, settings.sub_directories, &Stores::default()))
            };
            if let Some(store) = self.overflow_store.take().map(Ok).or_else(named) {
                blocks = blocks.overflow_store(store?);
            }
        } else if self.overflow_store.is_some() || settings.overflow.is_some() {
            let accepted = "a size, past which blocks go to the overflow store".into();
            return Err(Error::InvalidSetting { key: DISK_LIMIT, value: String::new(), accepted });
        }
        #[cfg(feature = "cluster")]
        let blocks = blocks.replication(settings.cluster.replication);
        Ok(blocks
            .eviction_policy(self.eviction_policy.take().unwrap_or(settings.eviction.policy()))
            .memory(settings.memory.0)
            .off_heap_memory(settings.off_heap().0)
            .unroll_threshold(settings.unroll_threshold.0)
            .local_dirs(settings.local_dirs())
            .sub_directories(settings.sub_directories))
    }

    pub(crate) async fn assemble(
        self,
        given: Given,
        blocks: Arc<BlockManager>,
        attached: Option<SessionContext>,
    ) -> Result<Parts> {
        let Given { settings, keys, for_datafusion, .. } = given;
        let (session, spills) = match attached {
            Some(session) => (session, None),
            None => {
                let (spills, disk_manager) = Spills::start(&settings.local_dirs())?;
                (session::create(&blocks, &settings, disk_manager)?, Some(spills))
            }
        };
        for (key, value) in for_datafusion {
            set_in_datafusion(&session, &key, Some(value)).await?;
        }
        let stores = Arc::new(Stores::install(&session));
        for (url, store) in self.stores {
            session.register_object_store(&url, store);
        }
        self.setups.into_iter().for_each(|setup| setup(&session));
        let cleaner = ContextCleaner::start(settings.cleaner, self.cleaner_listeners)?;
        let cache = CacheManager::new(
            blocks.clone(),
            cleaner.clone(),
            settings.cache.clone(),
            self.encodings,
        );
        self.watched.iter().for_each(|watch| watch(&cache));
        let rdds = (self.rdds.settings(settings.rdd.clone()))
            .broadcast_settings(settings.broadcast)
            .object_stores(stores.clone())
            .build(blocks.clone(), cleaner.clone())?;
        cache.record_in(rdds.journal().clone());
        session::install(&session, &cache);
        Ok(Parts {
            #[cfg(feature = "ui")]
            ui: Default::default(),
            session,
            blocks,
            cache,
            cleaner,
            rdds,
            builders: self.builders,
            settings: Arc::new(LiveSettings::new(settings, keys)),
            spills,
            #[cfg(feature = "cluster")]
            stores,
            #[cfg(feature = "cluster")]
            driver: None,
        })
    }
}
