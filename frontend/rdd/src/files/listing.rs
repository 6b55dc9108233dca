//! Finding the files that a path means.

use futures::TryStreamExt;
use glob::Pattern;
use object_store::path::{Path, PathPart};
use object_store::{ObjectMeta, ObjectStoreExt};

use super::Place;
use crate::{RddError, Result};

impl Place {
    /// The file of this name, or else the files in this folder, or else those that it matches as
    /// a glob. They are in the order of their paths. `None` if nothing is there, not even the
    /// hidden `_SUCCESS` that a save of no partitions leaves.
    pub async fn files(&self) -> Result<Option<Vec<ObjectMeta>>> {
        let mut files = self.file_or_folder(&self.path).await?;
        if files.is_empty() && self.path.parts().any(|part| is_glob(&part)) {
            for path in self.matches().await? {
                files.extend(self.file_or_folder(&path).await?);
            }
        }
        files.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        Ok((!files.is_empty() || self.exists().await?).then_some(files))
    }

    /// Whether a file has this name, or lies beneath it.
    pub async fn exists(&self) -> Result<bool> {
        let is_file = self.head(&self.path).await?.is_some();
        let mut beneath = self.store.list(Some(&self.path));
        Ok(is_file || beneath.try_next().await.map_err(|cause| self.error(cause))?.is_some())
    }

    async fn head(&self, path: &Path) -> Result<Option<ObjectMeta>> {
        if path.is_root() {
            return Ok(None);
        }
        match self.store.head(path).await {
            Ok(file) => Ok(Some(file)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.error(cause)),
        }
    }

    async fn file_or_folder(&self, path: &Path) -> Result<Vec<ObjectMeta>> {
        if let Some(file) = self.head(path).await? {
            return Ok(vec![file]);
        }
        let files = self.store.list(Some(path)).try_collect();
        let mut files: Vec<ObjectMeta> = files.await.map_err(|cause| self.error(cause))?;
        let depth = path.parts_count();
        files
            .retain(|file| !file.location.parts().skip(depth).any(|part| is_hidden(part.as_ref())));
        Ok(files)
    }

    /// Goes a level at a time, so that no folder is walked that the glob cannot match.
    async fn matches(&self) -> Result<Vec<Path>> {
        let mut found = vec![Path::default()];
        for (depth, part) in self.path.parts().enumerate() {
            if !is_glob(&part) {
                found = found.into_iter().map(|folder| folder.join(part.clone())).collect();
                continue;
            }
            let pattern = self.pattern(part.as_ref())?;
            let is_match = |name: &str| {
                pattern.matches(name) && (!is_hidden(name) || is_hidden(part.as_ref()))
            };
            let is_last = depth + 1 == self.path.parts_count();
            for folder in std::mem::take(&mut found) {
                let listing = self.store.list_with_delimiter(Some(&folder)).await;
                let listing = listing.map_err(|cause| self.error(cause))?;
                let files = listing.objects.into_iter().filter(|_| is_last);
                let entries = files.map(|file| file.location).chain(listing.common_prefixes);
                found.extend(entries.filter(|path| path.filename().is_some_and(is_match)));
            }
        }
        Ok(found)
    }

    fn pattern(&self, text: &str) -> Result<Pattern> {
        if text.contains("**") {
            let advice = "** is not needed, because a folder is read with all that is beneath it";
            return Err(RddError::Path(self.name(), advice.into()));
        }
        Pattern::new(text).map_err(|cause| RddError::Path(self.name(), cause.into()))
    }
}

fn is_glob(part: &PathPart) -> bool {
    part.as_ref().contains(['*', '?', '['])
}

/// As in Hadoop, so that `_SUCCESS` and `.DS_Store` are not data.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}
