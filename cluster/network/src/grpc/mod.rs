//! Streaming gRPC calls over tonic's HTTP/2 transport.
//!
//! The messages are framed here rather than by a tonic codec, which would copy every block once
//! more on each side. A message is gRPC's five-byte prefix, the length of its *head*, the head in
//! postcard, and then its *parts*: runs of bytes that pass through untouched.

mod client;
mod credentials;
mod incoming;
mod outgoing;
mod server;

pub(crate) use client::Client;
pub(crate) use credentials::Credentials;
pub(crate) use incoming::{Incoming, Message, decode};
pub(crate) use outgoing::{Encoded, Outgoing, encode};
pub(crate) use server::{Listener, Routes};

/// The longest message that gRPC's prefix can describe.
pub(crate) const UNLIMITED: usize = u32::MAX as usize;

/// What a reader that has stopped polling can leave in memory.
const STREAM_WINDOW: u32 = 4 << 20;
/// HTTP/2's largest, so that stalled streams do not hold up the others on their connection.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;
const FRAME_SIZE: u32 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Method {
    /// An executor introduces itself to the driver.
    Hello,
    /// An executor is a member for as long as this call lasts.
    Session,
    Fetch,
    Store,
}

impl Method {
    fn path(self) -> &'static str {
        match self {
            Self::Hello => "/charcloth.Driver/Hello",
            Self::Session => "/charcloth.Driver/Session",
            Self::Fetch => "/charcloth.Blocks/Fetch",
            Self::Store => "/charcloth.Blocks/Store",
        }
    }

    fn at(path: &str) -> Option<Self> {
        let all = [Self::Hello, Self::Session, Self::Fetch, Self::Store];
        all.into_iter().find(|method| method.path() == path)
    }
}
