//! Tells Ballista who the executors are, and how their tasks have ended.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{ExecutorStoppedParams, UpdateTaskStatusParams};
use ballista_core::serde::scheduler::{ExecutorData, ExecutorMetadata, ExecutorSpecification};
use ballista_scheduler::cluster::ClusterState;
use charcloth_network::ExecutorInfo;
use charcloth_storage_core::BoxError;
use tokio::sync::{mpsc, watch};
use tonic::Request;

use super::Ballista;

/// How often the tasks that wait for a busy holder are looked at again.
const TICK: Duration = Duration::from_millis(250);

/// Runs until the driver stops.
pub(super) async fn inform(
    ballista: Arc<Ballista>,
    known: Arc<dyn ClusterState>,
    mut executors: watch::Receiver<Vec<ExecutorInfo>>,
    mut reports: mpsc::UnboundedReceiver<UpdateTaskStatusParams>,
) {
    let mut ticks = tokio::time::interval(TICK);
    loop {
        let report = tokio::select! {
            report = reports.recv() => match report {
                Some(report) => Some(report),
                None => return,
            },
            Ok(()) = executors.changed() => None,
            _ = ticks.tick() => None,
        };
        let informed = match report {
            Some(report) => pass_on(&ballista, report).await,
            None => {
                let members = executors.borrow_and_update().clone();
                reconcile(&ballista, &*known, &members).await
            }
        };
        if let Err(error) = informed {
            tracing::warn!("the scheduler has missed some news: {error}");
        }
    }
}

async fn pass_on(ballista: &Ballista, report: UpdateTaskStatusParams) -> Result<(), BoxError> {
    ballista.update_task_status(Request::new(report)).await?;
    Ok(())
}

async fn reconcile(
    ballista: &Ballista,
    known: &dyn ClusterState,
    members: &[ExecutorInfo],
) -> Result<(), BoxError> {
    let mut lost: HashSet<_> = known.executor_heartbeats().into_keys().collect();
    for member in members {
        if !lost.remove(&member.id.to_string()) {
            register(known, member).await?;
        }
    }
    for executor_id in lost {
        let stopped = ExecutorStoppedParams { executor_id, reason: "it has left".into() };
        ballista.executor_stopped(Request::new(stopped)).await?;
    }
    match members.first().filter(|_| ballista.running_job_number() > 0) {
        // Any report, even of nothing, makes Ballista offer its waiting tasks again.
        Some(any) => {
            let executor_id = any.id.to_string();
            pass_on(ballista, UpdateTaskStatusParams { executor_id, task_status: Vec::new() }).await
        }
        None => Ok(()),
    }
}

async fn register(known: &dyn ClusterState, member: &ExecutorInfo) -> Result<(), BoxError> {
    let (id, vcores) = (member.id.to_string(), member.cores as u32);
    let metadata = ExecutorMetadata {
        id: id.clone(),
        host: "unused".into(),
        port: 0,
        grpc_port: 0,
        specification: ExecutorSpecification { vcores },
        os_info: Default::default(),
    };
    let cores = ExecutorData { executor_id: id, total_vcores: vcores, available_vcores: vcores };
    Ok(known.register_executor(metadata, cores).await?)
}
