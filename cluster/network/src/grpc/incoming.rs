//! Reading messages.

use bytes::{Buf, BufMut, Bytes};
use charcloth_storage_core::serial;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tonic::body::Body;

use crate::{NetworkError, Result};

pub(crate) struct Message<T> {
    pub(crate) head: T,
    pub(crate) parts: Vec<Bytes>,
}

/// The other side of a call. It needs no runtime.
pub(crate) struct Incoming {
    body: Body,
    unread: Bytes,
}

impl Incoming {
    pub(super) fn new(body: Body) -> Self {
        Self { body, unread: Bytes::new() }
    }

    /// `None` at the end. A message over `limit` is refused before any of it is kept.
    pub(crate) async fn next<T: DeserializeOwned>(
        &mut self,
        limit: usize,
    ) -> Result<Option<Message<T>>> {
        if !self.fill().await? {
            return Ok(None);
        }
        let mut prefix = self.take(5).await?;
        if prefix.get_u8() != 0 {
            return Err(malformed("it is marked as compressed"));
        }
        let size = prefix.get_u32() as usize;
        if size > limit {
            return Err(NetworkError::TooLarge { size, limit });
        }
        let mut left = size;
        let head_len = self.take_of(&mut left, size_of::<u32>()).await?.get_u32() as usize;
        let (head, lengths): (T, Vec<usize>) = decode(&self.take_of(&mut left, head_len).await?)?;
        let mut parts = Vec::with_capacity(lengths.len());
        for len in lengths {
            parts.push(self.take_of(&mut left, len).await?);
        }
        if left > 0 {
            return Err(malformed("it is longer than its contents"));
        }
        Ok(Some(Message { head, parts }))
    }

    /// The next message, which must be there.
    pub(crate) async fn expect<T: DeserializeOwned>(&mut self, limit: usize) -> Result<Message<T>> {
        self.next(limit).await?.ok_or_else(|| malformed("the call ended before it"))
    }

    async fn take_of(&mut self, left: &mut usize, len: usize) -> Result<Bytes> {
        *left =
            left.checked_sub(len).ok_or_else(|| malformed("it is shorter than its contents"))?;
        self.take(len).await
    }

    /// Copies only what spans frames.
    async fn take(&mut self, len: usize) -> Result<Bytes> {
        let mut gathered = Vec::new();
        while gathered.len() < len {
            if !self.fill().await? {
                return Err(malformed("the call ended in the middle of it"));
            }
            let missing = len - gathered.len();
            let run = self.unread.split_to(missing.min(self.unread.len()));
            if run.len() == len {
                return Ok(run);
            }
            gathered.try_reserve_exact(missing).map_err(NetworkError::connection)?;
            gathered.put(run);
        }
        Ok(gathered.into())
    }

    /// False if nothing is left.
    async fn fill(&mut self) -> Result<bool> {
        while self.unread.is_empty() {
            let Some(frame) = self.body.frame().await else {
                return Ok(false);
            };
            let frame =
                frame.map_err(|status| NetworkError::Connection(status.message().into()))?;
            self.unread = frame.into_data().unwrap_or_default();
        }
        Ok(true)
    }
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serial::from_bytes(bytes).map_err(|cause| NetworkError::Malformed(cause.to_string()))
}

fn malformed(problem: &str) -> NetworkError {
    NetworkError::Malformed(problem.to_owned())
}
