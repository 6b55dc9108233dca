//! The default block store: one local file a block.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;

use super::folders::naming;
use super::rest::Rest;
use crate::{BlockFile, BlockId, BlockStore, DiskBlockManager};

const WRITE_BUFFER_SIZE: usize = 64 << 10;

/// Keeps each block in a file of its own.
#[derive(Debug)]
pub struct DiskStore {
    folders: DiskBlockManager,
}

impl DiskStore {
    /// A store whose files go in these folders.
    pub fn new(folders: DiskBlockManager) -> Self {
        Self { folders }
    }

    /// The folders, which know each block's path.
    pub fn folders(&self) -> &DiskBlockManager {
        &self.folders
    }
}

impl BlockStore for DiskStore {
    fn create(&self, id: &BlockId) -> io::Result<Box<dyn Write + Send + Sync>> {
        let (file, rest) = self.folders.create_file(id)?;
        let file = NewFile { file, path: self.folders.path(id), rest };
        Ok(Box::new(BufWriter::with_capacity(WRITE_BUFFER_SIZE, file)))
    }

    fn open(&self, id: &BlockId) -> io::Result<Box<dyn BlockFile>> {
        let path = self.folders.path(id);
        Ok(Box::new(File::open(&path).map_err(naming(&path))?))
    }

    fn local_path(&self, id: &BlockId) -> Option<PathBuf> {
        Some(self.folders.path(id))
    }

    fn remove(&self, id: &BlockId) -> io::Result<()> {
        self.folders.remove_file(id)
    }

    fn stop(&self) {
        self.folders.stop();
    }
}

/// A failed write names the file, and sends the next blocks to other local directories.
struct NewFile {
    file: File,
    path: PathBuf,
    rest: Arc<Rest>,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect_err(|_| self.rest.begin()).map_err(naming(&self.path))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl BlockFile for File {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let length = usize::try_from(range.end.saturating_sub(range.start));
        let mut buffer = vec![0; length.map_err(io::Error::other)?];
        read_exact_at(self, &mut buffer, range.start)?;
        Ok(buffer.into())
    }
}

#[cfg(unix)]
fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;

    let mut filled = 0;
    while filled < buffer.len() {
        match file.seek_read(&mut buffer[filled..], offset + filled as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => filled += read,
        }
    }
    Ok(())
}
