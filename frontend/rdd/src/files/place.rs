//! A path in a store.

use std::path::{self, Component, PathBuf};
use std::sync::Arc;

use charcloth_storage_core::BoxError;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use url::Url;

use super::Files;
use crate::{RddError, Result};

#[derive(Clone)]
pub(crate) struct Place {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    /// What goes before the path in messages.
    root: Arc<str>,
}

impl Files {
    /// Finds a local path, or a URL. Nothing in its path is special, so `?` and `#` are letters.
    pub fn place(&self, text: &str) -> Result<Place> {
        self.find(text).map_err(|cause| RddError::Path(text.to_owned(), cause))
    }

    /// A name for the same place that does not depend on a process's working directory.
    pub fn anchor(&self, text: &str) -> Result<String> {
        if text.contains("://") { Ok(text.to_owned()) } else { Ok(self.place(text)?.name()) }
    }

    fn find(&self, text: &str) -> Result<Place, BoxError> {
        let (url, root, path) = match text.split_once("://") {
            Some((scheme, rest)) => {
                let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
                let root = format!("{scheme}://{host}/");
                let url = Url::parse(&root)?;
                if url.scheme() == "file" && url.has_host() {
                    return Err("a local file's URL begins with file:///".into());
                }
                (url, root, Path::from_url_path(path)?)
            }
            None => {
                (Url::parse("file:///")?, "/".into(), Path::from_absolute_path(absolute(text)?)?)
            }
        };
        Ok(Place { store: self.stores.store(&url)?, path, root: root.into() })
    }
}

/// A store's paths have no `..`, and only the file system knows where one leads.
fn absolute(text: &str) -> Result<PathBuf, BoxError> {
    let mut whole = PathBuf::new();
    for part in path::absolute(text)?.components() {
        whole.push(part);
        if part == Component::ParentDir {
            whole = whole.canonicalize()?;
        }
    }
    Ok(whole)
}

impl Place {
    pub fn at(&self, path: Path) -> Self {
        Self { path, ..self.clone() }
    }

    pub fn child(&self, name: &str) -> Self {
        self.at(self.path.clone().join(name))
    }

    pub fn is_local(&self) -> bool {
        &*self.root == "/" || self.root.to_ascii_lowercase().starts_with("file:")
    }

    pub fn name(&self) -> String {
        format!("{}{}", self.root, self.path)
    }

    pub fn error(&self, cause: impl Into<BoxError>) -> RddError {
        RddError::File(self.name(), cause.into())
    }

    /// Deletes those of these files that exist.
    pub async fn delete_all(files: Arc<[Self]>) -> Result<()> {
        let deletions = (0..files.len()).map(|index| files[index].clone().delete());
        stream::iter(deletions).buffer_unordered(16).try_collect().await
    }

    async fn delete(self) -> Result<()> {
        match self.store.delete(&self.path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(cause) => Err(self.error(cause)),
        }
    }
}
