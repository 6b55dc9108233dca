//! Files, local or remote, through `object_store`.

mod download;
mod listing;
mod place;
mod private;
mod upload;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use charcloth_storage_core::BoxError;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use tokio::runtime::{self, Handle, Runtime};
use tokio::task::AbortHandle;
use url::Url;

use crate::{RddError, Result};
pub(crate) use download::Download;
pub(crate) use place::Place;
pub(crate) use private::PrivateUpload;
pub(crate) use upload::Upload;

/// Finds the store that serves a URL, such as `s3://bucket/` or `file:///`.
pub trait ObjectStores: Send + Sync {
    /// The store for the URL's scheme and host.
    fn store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>, BoxError>;
}

pub(crate) struct LocalFiles;

impl ObjectStores for LocalFiles {
    fn store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>, BoxError> {
        if url.scheme() != "file" {
            return Err(format!("no store is registered for {url}").into());
        }
        Ok(Arc::new(LocalFileSystem::new()))
    }
}

/// The stores, and a runtime for their I/O on which no closure of a user's ever runs.
pub(crate) struct Files {
    stores: Arc<dyn ObjectStores>,
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Files {
    pub fn new(stores: Arc<dyn ObjectStores>) -> Result<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("charcloth-io").enable_all().build();
        let runtime = runtime.map_err(RddError::Thread)?;
        Ok(Self { stores, handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    pub fn runtime(&self) -> &Handle {
        &self.handle
    }

    /// Does I/O for the driver, whose own runtime may not be tokio.
    pub async fn run<R: Send + 'static>(
        &self,
        work: impl Future<Output = Result<R>> + Send + 'static,
    ) -> Result<R> {
        self.handle.spawn(work).await.map_err(|error| RddError::Panic(error.to_string()))?
    }

    /// Like [`run`](Self::run), but the work starts at once, and ends if the future is dropped.
    pub fn run_while_awaited<R: Send + 'static, F>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<R>> + use<R, F>
    where
        F: Future<Output = Result<R>> + Send + 'static,
    {
        let task = self.handle.spawn(work);
        let abort = AbortOnDrop(task.abort_handle());
        async move {
            let _abort = abort;
            task.await.map_err(|error| RddError::Panic(error.to_string()))?
        }
    }

    /// For a drop, which cannot await. A store that does not answer is waited for only so long.
    pub fn delete_now(&self, files: Arc<[Place]>) -> Result<(), BoxError> {
        if files.is_empty() {
            return Ok(());
        }
        let (report, outcome) = mpsc::channel();
        self.handle.spawn(async move { report.send(Place::delete_all(files).await) });
        Ok(outcome.recv_timeout(Duration::from_secs(30))??)
    }
}

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        // A plain drop waits, which async code may not.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
