//! One block's object: its upload, its reading and its end.

use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use object_store::path::Path;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;

use super::client::Client;
use crate::BlockFile;

/// The least that S3 allows. Parts in flight are outside the memory budget.
const PART_SIZE: usize = 5 << 20;
const PARTS_AT_ONCE: usize = 2;

/// A request costs far more than the bytes of a section, so it brings those that follow too.
const READ_AHEAD: u64 = 512 << 10;

pub(super) struct Object {
    client: Arc<Client>,
    path: Path,
    /// `None` once it has ended. It is locked during each call, so a deletion comes after that.
    upload: tokio::sync::Mutex<Option<BufWriter>>,
}

impl Object {
    pub(super) fn new(client: Arc<Client>, path: Path) -> Self {
        let upload = BufWriter::with_capacity(client.store.clone(), path.clone(), PART_SIZE);
        Self { client, path, upload: Some(upload.with_max_concurrency(PARTS_AT_ONCE)).into() }
    }

    pub(super) fn delete(self: Arc<Self>) {
        self.client.clone().delete(async move {
            if let Some(mut upload) = self.upload.lock().await.take()
                && let Err(error) = upload.abort().await
            {
                tracing::warn!("cannot abort the upload of {}: {error}", self.path);
            }
            self.path.clone()
        });
    }
}

pub(super) struct Upload(pub(super) Arc<Object>);

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A part at a time, so that the time limit does not depend on the size of a write.
        let bytes = Bytes::copy_from_slice(&bytes[..bytes.len().min(PART_SIZE)]);
        let (object, written) = (self.0.clone(), bytes.len());
        self.0.client.wait_for(async move {
            object.upload.lock().await.as_mut().ok_or_else(ended)?.put(bytes).await?;
            Ok(written)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        let object = self.0.clone();
        self.0.client.wait_for(async move {
            let mut upload = object.upload.lock().await;
            upload.take().ok_or_else(ended)?.shutdown().await
        })
    }
}

fn ended() -> io::Error {
    io::Error::other("the upload has ended")
}

pub(super) struct Download {
    object: Arc<Object>,
    /// The latest reply, and where in the object it starts.
    latest: Mutex<(u64, Bytes)>,
}

impl Download {
    pub(super) fn of(object: Arc<Object>) -> Self {
        Self { object, latest: Mutex::default() }
    }
}

impl BlockFile for Download {
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        // Object stores refuse an empty range.
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        if let Some(bytes) = cut(&self.latest.lock(), &range) {
            return Ok(bytes);
        }
        let object = self.object.clone();
        let ahead = range.start..range.end.max(range.start.saturating_add(READ_AHEAD));
        let get = async move { Ok(object.client.store.get_range(&object.path, ahead).await?) };
        let reply = (range.start, self.object.client.wait_for(get)?);
        let bytes = cut(&reply, &range).ok_or(ErrorKind::UnexpectedEof)?;
        *self.latest.lock() = reply;
        Ok(bytes)
    }
}

/// A copy, because a slice would keep the whole reply alive.
fn cut((start, reply): &(u64, Bytes), range: &Range<u64>) -> Option<Bytes> {
    let within = |offset: u64| usize::try_from(offset.checked_sub(*start)?).ok();
    reply.get(within(range.start)?..within(range.end)?).map(Bytes::copy_from_slice)
}
