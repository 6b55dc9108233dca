//! Executors on the driver's own machine.

use std::convert::Infallible;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Cluster, ClusterError, Result};

const POLL: Duration = Duration::from_millis(5);
/// How long an executor has to remove its files before it is killed.
const GRACE: Duration = Duration::from_secs(5);

/// Child processes, which end when this is dropped. Stop their [`Cluster`] first, so that they
/// exit by themselves and remove their files.
#[derive(Debug)]
pub struct LocalExecutors(Vec<Child>);

impl LocalExecutors {
    /// Runs `command` `count` times, and waits until each has joined.
    pub async fn start(cluster: &Cluster, command: &mut Command, count: usize) -> Result<Self> {
        // Results are the driver's to print, and Ctrl-C is its to handle.
        command.stdin(Stdio::null()).stdout(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let mut started = Self(Vec::new());
        let joined = tokio::select! {
            joined = cluster.wait_until_joined(count) => joined,
            Err(error) = started.spawn_and_watch(cluster, command, count) => Err(error),
        };
        joined.inspect_err(|_| cluster.stop()).map(|()| started)
    }

    async fn spawn_and_watch(
        &mut self,
        cluster: &Cluster,
        command: &mut Command,
        count: usize,
    ) -> Result<Infallible> {
        for _ in 0..count {
            self.0.push(command.spawn().map_err(ClusterError::Launch)?);
        }
        loop {
            if let Some(status) = self.0.iter_mut().find_map(|child| child.try_wait().ok()?) {
                return Err(ClusterError::EndedEarly(status));
            }
            cluster.sleep(POLL).await;
        }
    }
}

impl Drop for LocalExecutors {
    fn drop(&mut self) {
        let began = Instant::now();
        for child in &mut self.0 {
            while matches!(child.try_wait(), Ok(None)) && began.elapsed() < GRACE {
                thread::sleep(POLL);
            }
            // Both fail only for a process that is gone.
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
