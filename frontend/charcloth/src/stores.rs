//! The object stores of a context: those that were registered, and those that a URL is enough for.

use std::sync::Arc;

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::SessionContext;
use object_store::ObjectStore;
use url::Url;

use crate::rdd::ObjectStores;
use crate::storage::BoxError;

/// Why there is no store for a URL.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Its scheme is none of those that are built in.
    #[error(
        "no store serves {0}: use s3://, https:// or http://, or add one with register_object_store"
    )]
    Unknown(String),
    /// The crate was built without the feature `cloud`.
    #[error("{0} needs the feature `cloud` of charcloth, or a store from register_object_store")]
    NoCloud(String),
    /// The URL or the environment's variables are wrong.
    #[error("cannot open {0}: {1}")]
    Refused(String, #[source] Box<object_store::Error>),
}

/// Makes a client for the bucket or host of an `s3://`, `s3a://`, `https://` or `http://` URL.
///
/// S3 takes its keys, region and endpoint from the `AWS_` environment variables. Nothing is
/// contacted until the store is used.
pub fn open_store(url: &Url) -> Result<Arc<dyn ObjectStore>, StoreError> {
    let root =
        format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPort]);
    if is_built_in(url) { connect(root) } else { Err(StoreError::Unknown(root)) }
}

fn is_built_in(url: &Url) -> bool {
    matches!(url.scheme(), "s3" | "s3a" | "http" | "https")
}

#[cfg(feature = "cloud")]
fn connect(root: String) -> Result<Arc<dyn ObjectStore>, StoreError> {
    use object_store::ClientOptions;
    use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
    use object_store::http::HttpBuilder;

    let store = if root.starts_with("http") {
        let options = ClientOptions::new().with_allow_http(root.starts_with("http:"));
        let builder = HttpBuilder::new().with_url(&root).with_client_options(options);
        builder.build().map(|store| Arc::new(store) as _)
    } else {
        let mut builder = AmazonS3Builder::from_env().with_url(&root);
        let endpoint = (builder.get_config_value(&AmazonS3ConfigKey::S3Endpoint))
            .or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Endpoint));
        // Whoever names such an endpoint has chosen it, and the client's refusal gives no reason.
        if endpoint.is_some_and(|endpoint| endpoint.starts_with("http:")) {
            builder = builder.with_allow_http(true);
        }
        builder.build().map(|store| Arc::new(store) as _)
    };
    store.map_err(|cause| StoreError::Refused(root, Box::new(cause)))
}

#[cfg(not(feature = "cloud"))]
fn connect(root: String) -> Result<Arc<dyn ObjectStore>, StoreError> {
    Err(StoreError::NoCloud(root))
}

/// A registry that opens a store when none was registered.
#[derive(Debug)]
pub(crate) struct Stores {
    registered: Arc<dyn ObjectStoreRegistry>,
    opened: DefaultObjectStoreRegistry,
}

impl Default for Stores {
    fn default() -> Self {
        Self::over(Arc::new(DefaultObjectStoreRegistry::new()))
    }
}

impl Stores {
    pub fn over(registered: Arc<dyn ObjectStoreRegistry>) -> Self {
        Self { registered, opened: DefaultObjectStoreRegistry::new() }
    }

    /// Has `session` open stores on demand. What is returned shares its registered stores but not
    /// its clients, whose connections stall whenever the runtime that made them does.
    pub fn install(session: &SessionContext) -> Self {
        let mut runtime = RuntimeEnv::clone(&session.runtime_env());
        let registered = runtime.object_store_registry.clone();
        runtime.object_store_registry = Arc::new(Self::over(registered.clone()));
        let state = SessionStateBuilder::new_from_existing(session.state())
            .with_session_id(session.session_id())
            .with_runtime_env(Arc::new(runtime));
        *session.state_ref().write() = state.build();
        Self::over(registered)
    }

    /// Whether another process finds the same store from the URL alone.
    #[cfg(feature = "cluster")]
    pub fn opens(&self, url: &Url) -> bool {
        is_built_in(url) && self.registered.get_store(url).is_err()
    }

    fn find(&self, url: &Url) -> Result<Arc<dyn ObjectStore>, StoreError> {
        self.registered.get_store(url).or_else(|_| self.opened.get_store(url)).or_else(|_| {
            let store = open_store(url)?;
            self.opened.register_store(url, store.clone());
            Ok(store)
        })
    }
}

impl ObjectStoreRegistry for Stores {
    fn register_store(
        &self,
        url: &Url,
        store: Arc<dyn ObjectStore>,
    ) -> Option<Arc<dyn ObjectStore>> {
        self.registered.register_store(url, store)
    }

    fn deregister_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        self.registered.deregister_store(url)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        self.find(url).map_err(|error| DataFusionError::External(Box::new(error)))
    }
}

impl ObjectStores for Stores {
    fn store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>, BoxError> {
        Ok(self.find(url)?)
    }
}
