//! What can go wrong in setting up a context, or in its queries and jobs.

use std::io;
use std::path::PathBuf;

use datafusion::error::DataFusionError;

use crate::{BridgeError, broadcast, cleaner, rdd, settings, storage};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from setting up a [`Context`](crate::Context), or from one of its queries or jobs.
///
/// `?` converts between it and DataFusion's error in both directions.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting was given a value that it does not accept.
    #[error("{key} cannot be '{value}': expected {accepted}")]
    InvalidSetting {
        /// The setting.
        key: &'static str,
        /// What it was given.
        value: String,
        /// What it accepts.
        accepted: String,
    },
    /// No setting has this key.
    #[error("there is no setting {0}; expected a datafusion. key or one of {keys}", keys = settings::keys())]
    UnknownSetting(String),
    /// A running context cannot change this setting.
    #[error(
        "{0} is fixed at start-up: give it with --conf, in spark-defaults.conf or to Context::builder()"
    )]
    FixedAtStartUp(&'static str),
    /// DataFusion refused a setting of its own.
    #[error("cannot set {key}: {source}")]
    DataFusionSetting {
        /// The setting.
        key: String,
        /// DataFusion's reason.
        source: Box<DataFusionError>,
    },
    /// A file of settings could not be read.
    #[error("cannot read {}: {source}", path.display())]
    PropertiesFile {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A cluster has not been given its secret.
    #[error(
        "a cluster needs a secret: put it in the variable {variable}, or name its file in {key}"
    )]
    NoSecret {
        /// The environment variable that can give it.
        variable: &'static str,
        /// The setting that can name its file.
        key: &'static str,
    },
    /// The file with a cluster's secret could not be read.
    #[error("cannot read the cluster's secret from {}: {source}", path.display())]
    SecretFile {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A cluster could not be started or joined, or could not do as it was asked.
    #[cfg(feature = "cluster")]
    #[error(transparent)]
    Cluster(Box<crate::cluster::ClusterError>),
    /// The status page could not be served.
    #[cfg(feature = "ui")]
    #[error(
        "cannot serve the status page on 127.0.0.1 from port {port} on: {source}; give another \
         spark.ui.port, or spark.ui.enabled=false"
    )]
    StatusPage {
        /// The first port that was tried.
        port: u16,
        /// The system's reason.
        source: io::Error,
    },
    /// The block manager could not start.
    #[error(transparent)]
    Storage(#[from] storage::StorageError),
    /// The cleaner could not start.
    #[error(transparent)]
    Cleaner(#[from] cleaner::CleanerError),
    /// An RDD's job failed.
    #[error(transparent)]
    Rdd(#[from] rdd::RddError),
    /// A broadcast could not be made or read.
    #[error(transparent)]
    Broadcast(#[from] broadcast::BroadcastError),
    /// Records and columns do not match.
    #[error(transparent)]
    Bridge(#[from] BridgeError),
    /// Planning or running a query failed.
    #[error(transparent)]
    DataFusion(#[from] DataFusionError),
}

#[cfg(feature = "cluster")]
impl From<crate::cluster::ClusterError> for Error {
    fn from(error: crate::cluster::ClusterError) -> Self {
        Self::Cluster(Box::new(error))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        match error {
            Error::DataFusion(error) => error,
            other => Self::External(Box::new(other)),
        }
    }
}
