//! Only Linux reports a change before the call that makes it returns, so no other system is watched.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(crate) struct FolderWatches(());

pub(super) enum Watch {}

pub(super) enum OpenFolder {}

impl FolderWatches {
    pub(super) fn begin(&self, _: &Path) -> io::Result<(Watch, OpenFolder)> {
        Err(ErrorKind::Unsupported.into())
    }
}

impl Watch {
    pub fn is_quiet(&self, _: &Path) -> bool {
        match *self {}
    }
}

impl OpenFolder {
    pub fn path(&self) -> PathBuf {
        match *self {}
    }
}
