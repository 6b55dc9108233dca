//! Joins block managers in several processes into one cluster, over gRPC.
//!
//! A [`Driver`] holds the master. An [`Executor`] dials it, shares its blocks with the other nodes,
//! and runs the requests that the driver sends it. What a request means is up to the
//! [`TaskHandler`].
//!
//! ```
//! use std::future::pending;
//! use std::sync::Arc;
//!
//! use bytes::Bytes;
//! use charcloth_network::{Driver, Executor, NetworkSettings, Secret, TaskHandler};
//! use charcloth_storage_core::{BlockManager, BoxError};
//!
//! struct Shout;
//!
//! #[async_trait::async_trait]
//! impl TaskHandler for Shout {
//!     async fn run(&self, request: Bytes) -> Bytes {
//!         request.to_ascii_uppercase().into()
//!     }
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), BoxError> {
//! let settings = NetworkSettings::new(Secret::generate());
//! let driver = Driver::start(settings.clone(), BlockManager::builder(), Bytes::new()).await?;
//!
//! // Usually in another process, which must run the same binary.
//! let executor = Executor::connect(&driver.address(), settings).await?;
//! let blocks = executor.attach(BlockManager::builder()).build()?;
//! let serving = tokio::spawn(executor.serve(blocks, 1, Arc::new(Shout), pending()));
//!
//! let id = driver.executors().wait_for(|all| !all.is_empty()).await?[0].id.clone();
//! assert_eq!(driver.call(&id, "spark".into()).await?, "SPARK");
//!
//! driver.stop();
//! serving.await??;
//! # Ok(())
//! # }
//! ```
//!
//! Each side has threads of its own, so busy tasks never starve its heartbeats, and every future
//! here can be polled from any runtime or none.

mod driver;
mod error;
mod executor;
mod fingerprint;
mod grpc;
mod runtime;
mod secret;
mod session;
mod settings;
mod transfer;

pub use charcloth_storage_core::{Decommissioned, MigrationSettings};
pub use driver::{Driver, ExecutorInfo};
pub use error::{NetworkError, Result};
pub use executor::{Executor, TaskHandler};
pub use secret::Secret;
pub use settings::{DecommissionSettings, NetworkSettings, Tls};
