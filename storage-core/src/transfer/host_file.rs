//! A block's file, for another node on its host to read.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use serde::{Deserialize, Serialize};

use crate::disk::Layout;
use crate::{BlockId, BlockPart, Result, StorageError};

/// The holder keeps no lock for its reader. An open file outlives its removal, and one that has
/// been written anew fails the layout's checksums.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HostFile {
    path: String,
    layout: Layout,
}

impl HostFile {
    pub(crate) fn new(path: &Path, layout: Layout) -> Option<Self> {
        Some(Self { path: path.to_str()?.to_owned(), layout })
    }

    /// The sections of each chunk of `part`, read and checked as the stream is polled.
    pub(crate) fn read(
        &self,
        part: BlockPart,
    ) -> Result<BoxStream<'static, Result<Vec<Option<Bytes>>>>> {
        let file = open(Path::new(&self.path), &part.id, self.layout.size())
            .map_err(|cause| StorageError::Read(part.id.clone(), cause))?;
        let reader = self.layout.read(Box::new(file), &part.id)?;
        let indexes = stream::iter(part.chunk_indexes(reader.len()));
        Ok(indexes.map(move |index| reader.sections(&part.id, index, part.wanted())).boxed())
    }
}

/// The path comes from another process, so nothing but that block's own file is opened.
fn open(path: &Path, id: &BlockId, size: u64) -> io::Result<File> {
    let folder = path.parent().filter(|folder| folder.file_name().is_some());
    let root = folder.and_then(|folder| folder.parent()?.file_name()?.to_str());
    let is_blocks_file = root.is_some_and(|root| root.starts_with("blockmgr-"))
        && path.file_name() == Some(id.to_string().as_ref())
        && fs::symlink_metadata(path).map(|file| file.is_file() && file.len() == size)?;
    if !is_blocks_file {
        return Err(io::Error::other(format!("{} is not its file", path.display())));
    }
    File::open(path)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_a_regular_file_of_the_blocks_name_and_size_in_a_block_folder_is_opened() {
        let folder = tempfile::TempDir::new().unwrap();
        let write = |path: &str| {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, "123456789").unwrap();
            path
        };
        let id = |partition| BlockId::Rdd { rdd: 0, partition };
        let own = write("blockmgr-1/00/rdd_0_0");
        assert!(open(&own, &id(0), 9).is_ok());
        assert!(open(&own, &id(0), 10).is_err());
        assert!(open(&own, &id(1), 9).is_err());
        assert!(open(&write("other/00/rdd_0_0"), &id(0), 9).is_err());
        assert!(open(&write("blockmgr-1/../rdd_0_0"), &id(0), 9).is_err());

        let link = own.with_file_name("rdd_0_1");
        std::os::unix::fs::symlink("./rdd_0_0", &link).unwrap();
        assert!(open(&link, &id(1), 9).is_err());
    }
}
