//! Writing a file from a task's thread.

use bytes::Bytes;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;

use super::{Files, Place};
use crate::Result;

/// A file that appears whole when it is finished, or not at all.
pub(crate) struct Upload<'a> {
    files: &'a Files,
    file: &'a Place,
    writer: Option<BufWriter>,
}

impl<'a> Upload<'a> {
    pub fn new(files: &'a Files, file: &'a Place) -> Self {
        let writer = BufWriter::new(file.store.clone(), file.path.clone()).with_max_concurrency(2);
        Self { files, file, writer: Some(writer) }
    }

    pub fn write(&mut self, bytes: Bytes) -> Result<()> {
        let written =
            self.writer.as_mut().map(|writer| self.files.runtime().block_on(writer.put(bytes)));
        written.unwrap_or(Ok(())).map_err(|cause| self.file.error(cause))
    }

    pub fn finish(mut self) -> Result<()> {
        let finished =
            self.writer.take().map(|mut writer| self.files.runtime().block_on(writer.shutdown()));
        finished.unwrap_or(Ok(())).map_err(|cause| self.file.error(cause))
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        if let Some(mut writer) = self.writer.take()
            && let Err(error) = self.files.runtime().block_on(writer.abort())
        {
            tracing::warn!("cannot abandon the upload of {}: {error}", self.file.name());
        }
    }
}
