//! A task's error, on its way to the driver.

use charcloth_storage_core::BlockId;
use serde::{Deserialize, Serialize};

use crate::RddError;

/// An [`RddError`] with the same text. A cause that is a value of any type travels as its text.
#[derive(Serialize, Deserialize)]
pub(super) enum Failure {
    Task { rdd: String, partition: usize, attempts: usize, cause: Box<Self> },
    User(String),
    Panic(String),
    NoSuchPartition(usize, usize),
    NestedJob,
    NotPortable(String),
    Path(String, String),
    SourceChanged(String),
    NotText(String, u64),
    File(String, String),
    ShuffleLost { shuffle: u32, map: usize },
    PartitionLost { rdd: u32, partition: usize },
    InputLost(BlockId),
    Abandoned,
    Other(String),
}

impl From<RddError> for Failure {
    fn from(error: RddError) -> Self {
        match error {
            RddError::Task { rdd, partition, attempts, cause } => {
                Self::Task { rdd, partition, attempts, cause: Box::new((*cause).into()) }
            }
            RddError::User(cause) => Self::User(cause.to_string()),
            RddError::Panic(message) => Self::Panic(message),
            RddError::NoSuchPartition(partition, count) => Self::NoSuchPartition(partition, count),
            RddError::NestedJob => Self::NestedJob,
            RddError::NotPortable(reason) => Self::NotPortable(reason),
            RddError::Path(path, cause) => Self::Path(path, cause.to_string()),
            RddError::SourceChanged(file) => Self::SourceChanged(file),
            RddError::NotText(file, byte) => Self::NotText(file, byte),
            RddError::File(file, cause) => Self::File(file, cause.to_string()),
            RddError::ShuffleLost { shuffle, map } => Self::ShuffleLost { shuffle, map },
            RddError::PartitionLost { rdd, partition } => Self::PartitionLost { rdd, partition },
            RddError::InputLost(block) => Self::InputLost(block),
            RddError::Abandoned => Self::Abandoned,
            other => Self::Other(other.to_string()),
        }
    }
}

impl From<Failure> for RddError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Task { rdd, partition, attempts, cause } => {
                Self::Task { rdd, partition, attempts, cause: Box::new((*cause).into()) }
            }
            Failure::User(cause) => Self::User(cause.into()),
            Failure::Panic(message) => Self::Panic(message),
            Failure::NoSuchPartition(partition, count) => Self::NoSuchPartition(partition, count),
            Failure::NestedJob => Self::NestedJob,
            Failure::NotPortable(reason) => Self::NotPortable(reason),
            Failure::Path(path, cause) => Self::Path(path, cause.into()),
            Failure::SourceChanged(file) => Self::SourceChanged(file),
            Failure::NotText(file, byte) => Self::NotText(file, byte),
            Failure::File(file, cause) => Self::File(file, cause.into()),
            Failure::ShuffleLost { shuffle, map } => Self::ShuffleLost { shuffle, map },
            Failure::PartitionLost { rdd, partition } => Self::PartitionLost { rdd, partition },
            Failure::InputLost(block) => Self::InputLost(block),
            Failure::Abandoned => Self::Abandoned,
            Failure::Other(text) => Self::Remote(text),
        }
    }
}
