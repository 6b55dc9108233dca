//! How a process joins the others.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use charcloth_storage_core::{BlockStore, MigrationSettings, NodeInfo, NodeRole};
use serde::{Deserialize, Serialize};

use crate::{NetworkError, Result, Secret};

/// Leaves room for every message of the cluster's own.
const MIN_MESSAGE_SIZE: usize = 4 << 10;

/// The settings of a driver or an executor.
///
/// Once it has connected, an executor follows the driver's `heartbeat_interval`, `timeout`,
/// `max_message_size` and `decommission`, so that the two sides cannot disagree.
#[derive(Clone, Debug)]
pub struct NetworkSettings {
    /// What every call must carry.
    pub secret: Secret,
    /// The interface to listen on. The default is `127.0.0.1`.
    pub bind_host: String,
    /// The name that others dial. The default is `bind_host`, or the machine's name if that is
    /// every interface.
    pub advertised_host: Option<String>,
    /// The port to listen on. The default is 0, which takes any that is free.
    pub port: u16,
    /// The machine's rack. Blocks are read from the same rack before any other.
    pub rack: Option<String>,
    /// Encrypts every connection. Without it, whoever can watch the network can join the cluster.
    pub tls: Option<Tls>,
    /// How often the driver and an executor tell each other that they live. The default is 1 s.
    pub heartbeat_interval: Duration,
    /// How long a silent node is waited for. The default is 60 s.
    pub timeout: Duration,
    /// The most bytes in a request or a reply. Blocks are streamed, and may be larger. The default
    /// is 128 MiB.
    pub max_message_size: usize,
    /// How executors leave.
    pub decommission: DecommissionSettings,
    /// Where the driver keeps the blocks of a leaving executor that no other takes.
    pub fallback: Option<Arc<dyn BlockStore>>,
}

/// The PEM files for mutual TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    /// This process's certificate, which must name its advertised host.
    pub certificate: PathBuf,
    /// The certificate's private key.
    pub key: PathBuf,
    /// The authority that has signed every process's certificate.
    pub authority: PathBuf,
}

/// How an executor leaves without losing its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecommissionSettings {
    /// `spark.storage.decommission.enabled`. On by default. Without it, one that is told to leave
    /// goes at once.
    pub enabled: bool,
    /// Which blocks move.
    pub migration: MigrationSettings,
    /// `spark.storage.decommission.replicationReattemptInterval`: the wait before refused blocks
    /// are offered again. The default is 30 s.
    pub retry_interval: Duration,
    /// How often they are offered again before the executor goes. The default is 2.
    pub retries: usize,
}

impl Default for DecommissionSettings {
    fn default() -> Self {
        let (migration, retry_interval) = (MigrationSettings::default(), Duration::from_secs(30));
        Self { enabled: true, migration, retry_interval, retries: 2 }
    }
}

/// The settings that the driver decides for the whole cluster.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub(crate) heartbeat_interval: Duration,
    pub(crate) timeout: Duration,
    pub(crate) max_message_size: usize,
    pub(crate) decommission: DecommissionSettings,
}

impl NetworkSettings {
    /// The defaults, which reach no further than this machine.
    pub fn new(secret: Secret) -> Self {
        Self {
            secret,
            bind_host: "127.0.0.1".into(),
            advertised_host: None,
            port: 0,
            rack: None,
            tls: None,
            heartbeat_interval: Duration::from_secs(1),
            timeout: Duration::from_secs(60),
            max_message_size: 128 << 20,
            decommission: DecommissionSettings::default(),
            fallback: None,
        }
    }

    pub(crate) fn rules(&self) -> Result<Rules> {
        let Self { heartbeat_interval, timeout, max_message_size, decommission, .. } = *self;
        if heartbeat_interval.is_zero() || heartbeat_interval >= timeout {
            return Err(NetworkError::InvalidSettings(format!(
                "the heartbeat interval ({heartbeat_interval:?}) must be above zero and below the \
                 timeout ({timeout:?})"
            )));
        }
        if max_message_size < MIN_MESSAGE_SIZE {
            let problem =
                format!("the message size limit must be at least {MIN_MESSAGE_SIZE} bytes");
            return Err(NetworkError::InvalidSettings(problem));
        }
        Ok(Rules { heartbeat_interval, timeout, max_message_size, decommission })
    }

    pub(crate) fn node_info(&self, role: NodeRole) -> NodeInfo {
        NodeInfo { host: self.host(), rack: self.rack.clone(), role }
    }

    pub(crate) fn advertised_address(&self, port: u16) -> String {
        match self.host() {
            ipv6 if ipv6.contains(':') => format!("[{ipv6}]:{port}"),
            host => format!("{host}:{port}"),
        }
    }

    fn host(&self) -> String {
        let is_everywhere = self.bind_host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified());
        let machine = || is_everywhere.then(sysinfo::System::host_name).flatten();
        self.advertised_host.clone().or_else(machine).unwrap_or_else(|| self.bind_host.clone())
    }
}
