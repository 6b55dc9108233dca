//! The settings of a cluster.

use std::num::NonZero;
use std::time::Duration;

use super::Setting;
use super::value::{Size, Value};
use crate::cluster::ClusterSettings;
use crate::cluster::network::{NetworkSettings, Secret};
use crate::storage::ReplicationSettings;

pub(crate) const MASTER: &str = "charcloth.master";
pub(crate) const PORT: &str = "charcloth.network.port";
pub(crate) const SECRET_FILE: &str = "spark.authenticate.secret.file";
pub(crate) const TLS: [&str; 3] =
    ["charcloth.tls.certificate", "charcloth.tls.key", "charcloth.tls.authority"];

/// Whether a setting is about one machine, so that executors do not take it from their driver.
pub(crate) fn is_about_machine(key: &str) -> bool {
    [MASTER, SECRET_FILE].contains(&key)
        || TLS.contains(&key)
        || key.starts_with("charcloth.network.")
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub master: Master,
    pub instances: usize,
    /// Its secret is a new one, and its TLS and fallback are not set.
    pub network: NetworkSettings,
    pub scheduling: ClusterSettings,
    pub replication: ReplicationSettings,
    pub secret_file: Option<String>,
    pub tls: [Option<String>; 3],
    pub fallback: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            master: Master::Local(None),
            instances: 0,
            network: NetworkSettings::new(Secret::generate()),
            scheduling: ClusterSettings::default(),
            replication: ReplicationSettings::default(),
            secret_file: None,
            tls: Default::default(),
            fallback: None,
        }
    }
}

/// Where tasks run.
#[derive(Clone)]
pub(crate) enum Master {
    /// In this process, on so many cores or all.
    Local(Option<NonZero<usize>>),
    /// On so many executors, which the driver starts on its own machine.
    LocalCluster(NonZero<usize>),
    /// On the executors that join this host and port.
    Listen(String, u16),
}

/// Far more processes than a machine has cores can only be a slip.
const MOST_LOCAL_EXECUTORS: usize = 256;

impl Value for Master {
    fn parse(text: &str) -> Result<Self, String> {
        let count = |name: &str| text.strip_prefix(name)?.strip_suffix(']')?.trim().parse().ok();
        let address = || {
            let (host, port) = text.rsplit_once(':').filter(|_| !text.contains('/'))?;
            let host = Some(host.trim_matches(['[', ']'])).filter(|host| !host.is_empty())?;
            Some(Self::Listen(host.to_owned(), port.parse().ok()?))
        };
        let executors = count("local-cluster[")
            .filter(|count: &NonZero<usize>| count.get() <= MOST_LOCAL_EXECUTORS);
        (matches!(text, "local" | "local[*]").then_some(Self::Local(None)))
            .or(count("local[").map(|cores| Self::Local(Some(cores))))
            .or(executors.map(Self::LocalCluster))
            .or_else(address)
            .ok_or_else(|| {
                format!("local, local[N], local-cluster[N] with N up to {MOST_LOCAL_EXECUTORS}, or the HOST:PORT to listen on")
            })
    }

    fn show(&self) -> String {
        match self {
            Self::Local(None) => "local".to_owned(),
            Self::Local(Some(cores)) => format!("local[{cores}]"),
            Self::LocalCluster(count) => format!("local-cluster[{count}]"),
            Self::Listen(host, port) if host.contains(':') => format!("[{host}]:{port}"),
            Self::Listen(host, port) => format!("{host}:{port}"),
        }
    }
}

/// A time or a count that may be zero.
struct OrZero<T>(T);

impl<T: Value + Default> Value for OrZero<T> {
    fn parse(text: &str) -> Result<Self, String> {
        match text.trim_end_matches(char::is_alphabetic) {
            "0" => Ok(Self(T::default())),
            _ => T::parse(text).map(Self).map_err(|accepted| format!("0, or {accepted}")),
        }
    }

    fn show(&self) -> String {
        self.0.show()
    }
}

/// Bytes. As in Spark, a bare number is of MiB.
struct MessageSize(usize);

impl Value for MessageSize {
    fn parse(text: &str) -> Result<Self, String> {
        let unit = if text.ends_with(|last: char| last.is_ascii_digit()) { "m" } else { "" };
        match Size::parse(&format!("{text}{unit}")) {
            Ok(Size(bytes @ 0x20_0000..0x8000_0000)) => Ok(Self(bytes as usize)),
            _ => Err("a size from 2m to 2047m; a bare number is of MiB".to_owned()),
        }
    }

    fn show(&self) -> String {
        Size(self.0 as u64).show()
    }
}

/// A setting that is one field, spelled as its type is or as a wrapper of it is.
macro_rules! field {
    ($key:expr, $($field:tt).+ $([$index:literal])?) => {
        Setting {
            key: $key,
            fixed_at_start_up: true,
            get: |s| s.cluster.$($field).+$([$index])?.show(),
            set: |s, text| Value::parse(text).map(|value| s.cluster.$($field).+$([$index])? = value),
        }
    };
    ($key:expr, $($field:tt).+ as $wrapper:expr, $type:ty) => {
        Setting {
            key: $key,
            fixed_at_start_up: true,
            get: |s| $wrapper(s.cluster.$($field).+).show(),
            set: |s, text| <$type>::parse(text).map(|value| s.cluster.$($field).+ = value.0),
        }
    };
}

pub(super) const SETTINGS: &[Setting] = &[
    field!(MASTER, master),
    field!("spark.executor.instances", instances as OrZero, OrZero<usize>),
    field!("charcloth.network.bindAddress", network.bind_host),
    field!("charcloth.network.host", network.advertised_host),
    field!(PORT, network.port),
    field!("charcloth.network.rack", network.rack),
    field!(SECRET_FILE, secret_file),
    field!(TLS[0], tls[0]),
    field!(TLS[1], tls[1]),
    field!(TLS[2], tls[2]),
    field!("spark.network.timeout", network.timeout),
    field!("spark.executor.heartbeatInterval", network.heartbeat_interval),
    field!("spark.rpc.message.maxSize", network.max_message_size as MessageSize, MessageSize),
    field!("charcloth.shuffle.driverRows", scheduling.driver_rows as OrZero, OrZero<usize>),
    field!("spark.locality.wait", scheduling.locality_wait as OrZero, OrZero<Duration>),
    field!(
        "spark.storage.maxReplicationFailures",
        replication.max_failures as OrZero,
        OrZero<usize>
    ),
    field!(
        "spark.storage.cachedPeersTtl",
        replication.cached_peers_ttl as OrZero,
        OrZero<Duration>
    ),
    field!("spark.storage.replication.proactive", replication.proactive),
    field!(
        "spark.block.failures.beforeLocationRefresh",
        replication.failures_before_location_refresh
    ),
    field!("spark.storage.decommission.enabled", network.decommission.enabled),
    field!(
        "spark.storage.decommission.rddBlocks.enabled",
        network.decommission.migration.rdd_blocks
    ),
    field!(
        "spark.storage.decommission.shuffleBlocks.enabled",
        network.decommission.migration.shuffle_blocks
    ),
    field!(
        "spark.storage.decommission.maxReplicationFailuresPerBlock",
        network.decommission.migration.max_failures_per_block as OrZero,
        OrZero<usize>
    ),
    field!(
        "spark.storage.decommission.replicationReattemptInterval",
        network.decommission.retry_interval
    ),
    field!("spark.storage.decommission.fallbackStorage.path", fallback),
];
