//! Files that only their user can read, which an object store has no way to ask for.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use charcloth_storage_core::{BoxError, create_private_folder};
use object_store::local::LocalFileSystem;
use tempfile::NamedTempFile;

use super::{Files, Place, Upload};
use crate::Result;

impl Files {
    /// Like [`place`](Self::place), for a [`PrivateUpload`]. That writes a local file itself, so no
    /// store that was registered for local files may read it.
    pub fn private_place(&self, text: &str) -> Result<Place> {
        let mut place = self.place(text)?;
        if place.is_local() {
            place.store = Arc::new(LocalFileSystem::new());
        }
        Ok(place)
    }
}

/// An [`Upload`] whose file, if it is local, is 0600, and whose missing folders are made 0700.
pub(crate) enum PrivateUpload<'a> {
    Local(NamedTempFile, PathBuf, &'a Place),
    Remote(Box<Upload<'a>>),
}

impl<'a> PrivateUpload<'a> {
    pub fn new(files: &'a Files, file: &'a Place) -> Result<Self> {
        if !file.is_local() {
            return Ok(Self::Remote(Upload::new(files, file).into()));
        }
        let begin = || -> Result<_, BoxError> {
            let path = LocalFileSystem::new().path_to_filesystem(&file.path)?;
            let folder = path.parent().ok_or("it is in no folder")?;
            create_private_folder(folder)?;
            Ok(Self::Local(NamedTempFile::new_in(folder)?, path, file))
        };
        begin().map_err(|cause| file.error(cause))
    }

    pub fn write(&mut self, bytes: Bytes) -> Result<()> {
        match self {
            Self::Local(draft, _, file) => draft.write_all(&bytes).map_err(|e| file.error(e)),
            Self::Remote(upload) => upload.write(bytes),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::Local(draft, path, file) => {
                draft.persist(path).map(drop).map_err(|failure| file.error(failure.error))
            }
            Self::Remote(upload) => upload.finish(),
        }
    }
}
