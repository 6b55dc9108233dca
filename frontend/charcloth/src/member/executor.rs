//! A context that runs a driver's tasks.

use std::{io, process, thread};

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::prelude::SessionContext;
use tokio::runtime;
use tokio::sync::oneshot;

use super::{SETTINGS_VARIABLE, network, variable};
use crate::cluster::network::Executor;
use crate::cluster::sql::Engine;
use crate::cluster::{self, ClusterError, Work};
use crate::settings::given::Given;
use crate::storage::serial;
use crate::{Context, ContextBuilder, Result};

/// Plans and their streams nest deeply.
const STACK_BYTES: usize = 8 << 20;

impl ContextBuilder {
    /// Joins the driver at `HOST:PORT` as an executor, and runs its tasks until it stops. The driver
    /// must be this same program.
    ///
    /// The driver's settings apply, unless this builder gives others. On SIGTERM the executor moves
    /// its blocks to the others first; on Ctrl-C it goes at once.
    pub async fn serve(self, driver: &str) -> Result<()> {
        self.serve_with(driver, |_| Ok(())).await
    }

    /// Like [`serve`](Self::serve), and calls `prepare` before the first task. Its context has the
    /// settings that came from the driver, such as the memory budget.
    pub async fn serve_with(
        self,
        driver: &str,
        prepare: impl FnOnce(&Context) -> io::Result<()>,
    ) -> Result<()> {
        self.join_and_serve(driver, None, prepare).await
    }

    /// For a program that was started as an executor, and must not go on to the driver's work.
    pub(super) async fn serve_and_exit(
        self,
        driver: &str,
        attached: Option<SessionContext>,
    ) -> Result<Context> {
        self.join_and_serve(driver, attached, |_| Ok(())).await?;
        process::exit(0)
    }

    async fn join_and_serve(
        mut self,
        driver: &str,
        attached: Option<SessionContext>,
        prepare: impl FnOnce(&Context) -> io::Result<()>,
    ) -> Result<()> {
        let mut own = self.pairs()?;
        for line in variable(SETTINGS_VARIABLE).unwrap_or_default().lines().map(str::trim) {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            own.extend((!line.is_empty()).then(|| (key.trim().to_owned(), value.to_owned())));
        }
        let own = Given::read(own)?;
        let network = network(&own.settings.cluster, false)?;
        let executor = Executor::connect(driver, network).await.map_err(ClusterError::from)?;
        let drivers: Vec<_> =
            serial::from_bytes(executor.welcome()).map_err(ClusterError::Malformed)?;
        let given = Given::read(drivers.into_iter().chain(own.pairs))?;

        let cores = given.settings.rdd.cores.get();
        let blocks = executor.attach(self.take_blocks(&given.settings)?).build()?;
        let ctx = Context::of(self.assemble(given, blocks.clone(), attached).await?);
        prepare(&ctx).map_err(ClusterError::Launch)?;
        let sql = Engine::new(blocks, ctx.task_ctx(), ctx.cache_manager().operators());
        let work = RddTasks(ctx.clone());

        let mut workers = runtime::Builder::new_multi_thread();
        let workers = workers.worker_threads(cores).thread_stack_size(STACK_BYTES).enable_all();
        let workers = workers.build().map_err(ClusterError::Launch)?;
        let serve = async move {
            let leave = termination().map_err(ClusterError::Launch)?;
            tokio::select! {
                served = cluster::serve(executor, cores, sql, work, leave) => served,
                Ok(()) = tokio::signal::ctrl_c() => Ok(()),
            }
        };
        // A runtime cannot be waited for, or dropped, inside the caller's.
        let (ended, end) = oneshot::channel();
        let run = move || {
            let served = workers.block_on(serve);
            ctx.stop();
            workers.shutdown_background();
            ended.send(served)
        };
        thread::Builder::new().spawn(run).map_err(ClusterError::Launch)?;
        Ok(end.await.map_err(|panicked| ClusterError::Launch(io::Error::other(panicked)))??)
    }
}

#[cfg(unix)]
fn termination() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut signal = signal(SignalKind::terminate())?;
    Ok(async move { signal.recv().await.unwrap_or_default() })
}

#[cfg(not(unix))]
fn termination() -> io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}

struct RddTasks(Context);

#[async_trait]
impl Work for RddTasks {
    async fn run(&self, description: Bytes, partition: usize) -> Bytes {
        self.0.0.builders.run_task(&self.0, description, partition).await
    }
}
