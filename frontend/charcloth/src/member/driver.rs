//! Starting a context where its master says.

use std::env;
use std::num::NonZero;
use std::process::Command;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::execution::object_store::{ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::prelude::SessionContext;
use parking_lot::Mutex;

use super::{
    DRIVER_VARIABLE, MASTER_VARIABLE, SECRET_VARIABLE, SETTINGS_VARIABLE, network, variable,
};
use crate::cluster::network::NetworkSettings;
use crate::cluster::{Cluster, ClusterError, LocalExecutors, Task};
use crate::rdd::{Executors, RemoteStage};
use crate::settings::cluster::{MASTER, Master, PORT, is_about_machine};
use crate::settings::given::Given;
use crate::settings::{CORES, MEMORY};
use crate::storage::{BlockId, BlockManagerId, BoxError, serial};
use crate::stores::Stores;
use crate::{Context, ContextBuilder, Result, block_stores};

const TARGET_PARTITIONS: &str = "datafusion.execution.target_partitions";

/// Stops its cluster when it is dropped, whoever else still holds that.
pub(crate) struct Driver {
    pub cluster: Arc<Cluster>,
    started: Mutex<Option<LocalExecutors>>,
}

impl Driver {
    pub fn stop(&self) {
        self.cluster.stop();
        self.started.lock().take();
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.stop();
    }
}

impl ContextBuilder {
    pub(crate) async fn start(mut self, attached: Option<SessionContext>) -> Result<Context> {
        let mut given = Given::read(self.pairs()?)?;
        let is_local = |given: &Given| matches!(given.settings.cluster.master, Master::Local(_));
        let is_told =
            !given.or_default(MASTER, variable(MASTER_VARIABLE).unwrap_or("local".into()))?;
        if let Some(driver) = variable(DRIVER_VARIABLE).filter(|_| !(is_told && is_local(&given))) {
            return self.serve_and_exit(&driver, attached).await;
        }

        let settings = given.settings.cluster.clone();
        let (mut network, count) = match &settings.master {
            Master::Local(cores) => {
                if let Some(cores) = cores {
                    given.or_default(CORES, cores)?;
                    given.or_default(TARGET_PARTITIONS, cores)?;
                }
                let blocks = self.take_blocks(&given.settings)?.build()?;
                return self.assemble(given, blocks, attached).await.map(Context::of);
            }
            Master::LocalCluster(count) => (network(&settings, true)?, Some(*count)),
            Master::Listen(host, port) => {
                let network = network(&settings, false)?;
                (NetworkSettings { bind_host: host.clone(), port: *port, ..network }, None)
            }
        };
        if let Some(count) = count {
            share_machine(&mut given, count)?;
        }
        if let Some(path) = &settings.fallback {
            let stores = Stores::default();
            for (url, store) in &self.stores {
                stores.register_store(url, store.clone());
            }
            network.fallback =
                Some(block_stores::open(path, given.settings.sub_directories, &stores)?);
        }
        // It would only send rows over the network that are spread well enough already.
        given.or_default("datafusion.optimizer.enable_round_robin_repartition", false)?;

        let driver = self.start_cluster(&given, network, count).await?;
        let cluster = driver.cluster.clone();
        let follows_cores = given.or_default(TARGET_PARTITIONS, cluster.cores().max(1))?;
        let stores = self.stores.iter().map(|(url, _)| ListingTableUrl::parse(url));
        let shared = stores.map(|url| Ok(url?.object_store())).collect::<Result<Vec<_>>>()?;
        self.rdds = self.rdds.executors(Arc::new(RddStages(cluster.clone())));
        let mut parts = self.assemble(given, cluster.blocks().clone(), attached).await?;
        let stores = parts.stores.clone();
        let has_store =
            move |url: &ObjectStoreUrl| shared.contains(url) || stores.opens(url.as_ref());
        let state = parts.cache.distribute(parts.session.state(), &cluster, has_store);
        *parts.session.state_ref().write() = state;
        if follows_cores {
            follow_cores(&cluster, &parts.session);
        }
        parts.driver = Some(driver);
        Ok(Context::of(parts))
    }

    async fn start_cluster(
        &mut self,
        given: &Given,
        network: NetworkSettings,
        count: Option<NonZero<usize>>,
    ) -> Result<Driver> {
        let settings = &given.settings;
        let mut scheduling = settings.cluster.scheduling.clone();
        scheduling.max_task_failures = settings.rdd.max_task_failures.get();
        scheduling.max_stage_attempts = settings.rdd.max_stage_attempts.get();
        scheduling.broadcast = settings.broadcast;
        let shared: Vec<_> = given.pairs.iter().filter(|(key, _)| !is_about_machine(key)).collect();
        let welcome = serial::to_bytes(&shared).map_err(ClusterError::Malformed)?.into();
        let secret = network.secret.clone();
        let cluster =
            Cluster::start(network, scheduling, self.take_blocks(settings)?, welcome).await?;
        let driver = Driver { cluster, started: Mutex::default() };
        let Some(count) = count else {
            driver.cluster.wait_until_joined(settings.cluster.instances).await?;
            return Ok(driver);
        };

        // Given again, so that they override the files that the executors read for themselves.
        let is_theirs = |key: &str, value: &str| key != PORT && !value.contains('\n');
        let own = given.pairs.iter().filter(|(key, value)| is_theirs(key, value));
        let own: String = own.map(|(key, value)| format!("{key}={value}\n")).collect();
        let mut command = Command::new(env::current_exe().map_err(ClusterError::Launch)?);
        command
            .args(
                self.executor_arguments.take().unwrap_or_else(|| env::args_os().skip(1).collect()),
            )
            .env(DRIVER_VARIABLE, driver.cluster.address())
            .env(SECRET_VARIABLE, secret.expose())
            .env(SETTINGS_VARIABLE, own);
        let started = LocalExecutors::start(&driver.cluster, &mut command, count.get()).await?;
        *driver.started.lock() = Some(started);
        Ok(driver)
    }
}

/// Unless told otherwise, the executors split the cores, and all the processes split the memory.
fn share_machine(given: &mut Given, executors: NonZero<usize>) -> Result<()> {
    let (cores, memory) = (given.settings.rdd.cores.get(), given.settings.memory.0);
    given.or_default(CORES, (cores / executors).max(1))?;
    given.or_default(MEMORY, format!("{}m", (memory >> 20) / (executors.get() as u64 + 1)))?;
    Ok(())
}

/// Has queries planned for as many cores as there are, until the user sets a number.
fn follow_cores(cluster: &Cluster, session: &SessionContext) {
    let state = session.state_weak_ref();
    let mut last = session.copied_config().target_partitions();
    cluster.on_change(move |cores| {
        if let Some(state) = state.upgrade().filter(|_| cores > 0) {
            let mut state = state.write();
            let planned = &mut state.config_mut().options_mut().execution.target_partitions;
            if *planned == last {
                (*planned, last) = (cores, cores);
            }
        }
    });
}

struct RddStages(Arc<Cluster>);

#[async_trait]
impl Executors for RddStages {
    async fn run(&self, stage: RemoteStage) -> Result<Vec<Bytes>, BoxError> {
        let tasks = stage.tasks.into_iter();
        let tasks = tasks.map(|task| Task { partition: task.partition, preferred: task.preferred });
        Ok(self.0.run_stage(stage.description, tasks.collect()).await?)
    }

    fn holders(&self, block: &BlockId) -> Vec<BlockManagerId> {
        self.0.holder_ids(block)
    }

    fn cores(&self) -> usize {
        self.0.cores()
    }
}
