//! A driver, and executors that can be watched and killed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use async_trait::async_trait;
use bytes::Bytes;
use charcloth_storage_core::{
    BlockManagerId, BlockManagerMaster, InProcessTransfer, Master, NodeInfo, NodeRole,
};
use futures::future::join_all;
use parking_lot::Mutex;

use super::programs::builders;
use crate::support::*;

pub struct Cluster {
    pub builders: Builders<RddContext>,
    pub driver: App,
    pub pool: Arc<Pool>,
}

pub struct Pool {
    pub executors: Vec<Executor>,
    /// Each stage that was run.
    pub stages: Log<RemoteStage>,
    /// Sends each task to an executor that it does not prefer.
    pub avoids_holders: AtomicBool,
    /// Runs each task twice on its executor, and loses the first reply.
    pub repeats_tasks: AtomicBool,
    /// Goes on naming the dead as holders, like a master that has not noticed.
    pub remembers_the_dead: AtomicBool,
    /// The task with this number kills its executor, when it has done all but reply.
    fatal_task: AtomicUsize,
    tasks: Counter,
    /// Shared by the stages that are running.
    running: tokio::sync::RwLock<()>,
    remembered: Mutex<HashMap<BlockId, Vec<BlockManagerId>>>,
    master: Arc<BlockManagerMaster>,
}

pub struct Executor {
    pub app: App,
    pub builders: Builders<RddContext>,
    is_dead: AtomicBool,
}

impl Cluster {
    /// Three executors of two cores.
    pub fn new() -> Self {
        Self::with(|setup| setup)
    }

    /// The change is made to every node.
    pub fn with(change: impl Fn(Setup) -> Setup) -> Self {
        let master = Arc::new(BlockManagerMaster::default());
        let transfer = Arc::new(InProcessTransfer::default());
        let joined = |setup: Setup| {
            let blocks = setup.blocks.master(master.clone()).block_transfer(transfer.clone());
            change(Setup { blocks, ..setup })
        };
        let executor =
            |_| Executor { app: App::with(joined), builders: builders(), is_dead: false.into() };
        let pool = Arc::new(Pool {
            executors: (0..3).map(executor).collect(),
            stages: Log::default(),
            avoids_holders: false.into(),
            repeats_tasks: false.into(),
            remembers_the_dead: false.into(),
            fatal_task: usize::MAX.into(),
            tasks: Counter::default(),
            running: Default::default(),
            remembered: Mutex::default(),
            master: master.clone(),
        });
        let driver = App::with(|setup| {
            joined(Setup { context: setup.context.executors(pool.clone()), ..setup })
        });
        let info = NodeInfo { role: NodeRole::Driver, ..NodeInfo::default() };
        master.update_node(driver.block_manager().id(), info);
        Self { builders: builders(), driver, pool }
    }

    pub fn call<A: Portable, P: Product>(
        &self,
        builder: impl Fn(&RddContext, A) -> P + 'static,
        argument: A,
    ) -> P {
        self.builders.call(&self.driver, builder, argument)
    }

    pub fn executors(&self) -> impl Iterator<Item = &App> {
        self.pool.living().map(|executor| &executor.app)
    }

    /// How many tasks each stage has had since this was last called.
    pub fn stage_sizes(&self) -> Vec<usize> {
        self.pool.stages.take().iter().map(|stage| stage.tasks.len()).collect()
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        self.driver.assert_empty();
        self.executors().for_each(App::assert_empty);
    }
}

impl Pool {
    pub fn kill(&self, executor: usize) {
        self.executors[executor].kill();
    }

    /// Lets so many more tasks start, and has the next one kill its executor.
    pub fn kill_after(&self, tasks: usize) {
        self.fatal_task.store(self.tasks.get() + tasks, SeqCst);
    }

    /// Waits until every stage has ended, or been dropped.
    pub fn wait_until_idle(&self) {
        drop(self.running.blocking_write());
    }

    pub fn living(&self) -> impl Iterator<Item = &Executor> {
        self.executors.iter().filter(|executor| !executor.is_dead.load(SeqCst))
    }

    async fn run_task(&self, description: &Bytes, task: &RemoteTask) -> Bytes {
        loop {
            let number = self.tasks.next();
            let mut suitable = self.living().collect_vec();
            let avoids = self.avoids_holders.load(SeqCst);
            let suits = |executor: &&Executor| task.preferred.contains(executor.id()) != avoids;
            if suitable.iter().any(suits) {
                suitable.retain(suits);
            }
            let executor = suitable[number % suitable.len()];
            let Executor { app, builders, .. } = executor;
            let run = || builders.run_task(app, description.clone(), task.partition);
            if self.repeats_tasks.load(SeqCst) {
                run().await;
            }
            let reply = run().await;
            if number == self.fatal_task.load(SeqCst) {
                executor.kill();
            }
            if !executor.is_dead.load(SeqCst) {
                return reply;
            }
        }
    }
}

#[async_trait]
impl Executors for Pool {
    async fn run(&self, stage: RemoteStage) -> Result<Vec<Bytes>, BoxError> {
        let _running = self.running.read().await;
        self.stages.push(stage.clone());
        if self.living().next().is_none() {
            return Err("no executor is left".into());
        }
        Ok(join_all(stage.tasks.iter().map(|task| self.run_task(&stage.description, task))).await)
    }

    fn holders(&self, block: &BlockId) -> Vec<BlockManagerId> {
        let holders = self.master.holders(block).into_keys();
        if !self.remembers_the_dead.load(SeqCst) {
            return holders.collect();
        }
        let mut remembered = self.remembered.lock();
        let known = remembered.entry(block.clone()).or_default();
        *known = known.drain(..).chain(holders).unique().collect();
        known.clone()
    }

    fn cores(&self) -> usize {
        2 * self.living().count()
    }
}

impl Executor {
    pub fn id(&self) -> &BlockManagerId {
        self.app.block_manager().id()
    }

    fn kill(&self) {
        self.is_dead.store(true, SeqCst);
        self.app.block_manager().stop();
    }
}
