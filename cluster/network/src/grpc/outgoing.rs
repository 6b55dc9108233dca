//! Writing messages.

use std::convert::Infallible;
use std::mem;

use bytes::{BufMut, Bytes};
use charcloth_storage_core::serial;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http_body::Frame;
use http_body_util::StreamBody;
use serde::Serialize;
use tonic::body::Body;
use tonic::codegen::http::HeaderMap;

use super::UNLIMITED;
use crate::{NetworkError, Result};

/// A shorter run of bytes is cheaper to copy than to send in a frame of its own.
const COPY_BELOW: usize = 32 << 10;

/// One side of a call.
pub(crate) type Outgoing = BoxStream<'static, Encoded>;

/// Messages that are ready to be sent.
#[derive(Default)]
pub(crate) struct Encoded {
    runs: Vec<Bytes>,
    len: usize,
}

impl Encoded {
    pub(crate) fn message(head: &impl Serialize, parts: Vec<Bytes>, limit: usize) -> Result<Self> {
        let lengths: Vec<usize> = parts.iter().map(Bytes::len).collect();
        let head = encode(&(head, &lengths))?;
        let size = size_of::<u32>() + head.len() + lengths.iter().sum::<usize>();
        let limit = limit.min(UNLIMITED);
        if size > limit {
            return Err(NetworkError::TooLarge { size, limit });
        }
        let mut start = vec![0];
        start.put_u32(size as u32);
        start.put_u32(head.len() as u32);
        start.put(head);
        Ok(Self { runs: [start.into()].into_iter().chain(parts).collect(), len: size })
    }

    /// A short message with no parts.
    pub(crate) fn head(head: &impl Serialize) -> Result<Self> {
        Self::message(head, Vec::new(), UNLIMITED)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn append(&mut self, more: Self) {
        self.runs.extend(more.runs);
        self.len += more.len;
    }

    pub(crate) fn followed_by(self, rest: Outgoing) -> Outgoing {
        self.alone().chain(rest).boxed()
    }

    pub(crate) fn alone(self) -> Outgoing {
        stream::iter([self]).boxed()
    }

    fn into_frames(self) -> Vec<Bytes> {
        let (mut frames, mut short_runs) = (Vec::new(), Vec::new());
        for run in self.runs {
            if run.len() < COPY_BELOW {
                short_runs.put(run);
            } else {
                frames.extend([mem::take(&mut short_runs).into(), run]);
            }
        }
        frames.push(short_runs.into());
        frames.retain(|frame: &Bytes| !frame.is_empty());
        frames
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Bytes> {
    let bytes = serial::to_bytes(value);
    bytes.map(Bytes::from).map_err(|cause| NetworkError::Malformed(cause.to_string()))
}

pub(super) fn body(messages: Outgoing, trailers: Option<HeaderMap>) -> Body {
    let data = messages.flat_map(|encoded| stream::iter(encoded.into_frames())).map(Frame::data);
    let frames = data.chain(stream::iter(trailers.map(Frame::trailers)));
    Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>)))
}
