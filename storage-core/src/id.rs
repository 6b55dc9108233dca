//! The names of blocks.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use uuid::Uuid;

use crate::{Result, StorageError};

/// Names a block. It prints and serializes as Spark's name for it, and parses back to an equal id.
///
/// Free text is percent-escaped where it would be ambiguous or unsafe as a file name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each variant's pattern explains its fields")]
pub enum BlockId {
    /// `rdd_{rdd}_{partition}`
    Rdd { rdd: u32, partition: u32 },
    /// `shuffle_{shuffle}_{map}_{reduce}`
    Shuffle { shuffle: u32, map: u64, reduce: u32 },
    /// `shuffle_{shuffle}_{map}_{start}_{end}`
    ShuffleBatch { shuffle: u32, map: u64, start: u32, end: u32 },
    /// `shuffle_{shuffle}_{map}_{reduce}.data`
    ShuffleData { shuffle: u32, map: u64, reduce: u32 },
    /// `shuffle_{shuffle}_{map}_{reduce}.index`
    ShuffleIndex { shuffle: u32, map: u64, reduce: u32 },
    /// `shuffle_{shuffle}_{map}_{reduce}.checksum`
    ShuffleChecksum { shuffle: u32, map: u64, reduce: u32 },
    /// `broadcast_{broadcast}_{field}`, or `broadcast_{broadcast}` if the field is empty
    Broadcast { broadcast: u64, field: String },
    /// `taskresult_{task}`
    TaskResult { task: u64 },
    /// `input-{stream}-{unique}`
    Stream { stream: u32, unique: u64 },
    /// `python-stream-{stream}-{unique}`
    PythonStream { stream: u32, unique: u64 },
    /// `python_worker_log_{time}_{executor}_{session}_{worker}`
    PythonWorkerLog { time: u64, executor: String, session: String, worker: String },
    /// `cache_{session}_{hash}`
    Cache { session: String, hash: String },
    /// `temp_local_{uuid}`
    TempLocal(Uuid),
    /// `temp_shuffle_{uuid}`
    TempShuffle(Uuid),
    /// `test_{text}`
    Test(String),
}

impl BlockId {
    /// The id of a broadcast's piece, counting from 0.
    pub fn broadcast_piece(broadcast: u64, piece: u32) -> Self {
        Self::Broadcast { broadcast, field: format!("piece{piece}") }
    }

    /// The RDD that this block is a partition of.
    pub fn rdd(&self) -> Option<u32> {
        match self {
            Self::Rdd { rdd, .. } => Some(*rdd),
            _ => None,
        }
    }

    /// Whether this is shuffle output or its index.
    pub fn is_shuffle(&self) -> bool {
        matches!(
            self,
            Self::Shuffle { .. }
                | Self::ShuffleBatch { .. }
                | Self::ShuffleData { .. }
                | Self::ShuffleIndex { .. }
        )
    }
}

impl fmt::Display for BlockId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rdd { rdd, partition } => write!(f, "rdd_{rdd}_{partition}"),
            Self::Shuffle { shuffle, map, reduce } => write!(f, "shuffle_{shuffle}_{map}_{reduce}"),
            Self::ShuffleBatch { shuffle, map, start, end } => {
                write!(f, "shuffle_{shuffle}_{map}_{start}_{end}")
            }
            Self::ShuffleData { shuffle, map, reduce } => {
                write!(f, "shuffle_{shuffle}_{map}_{reduce}.data")
            }
            Self::ShuffleIndex { shuffle, map, reduce } => {
                write!(f, "shuffle_{shuffle}_{map}_{reduce}.index")
            }
            Self::ShuffleChecksum { shuffle, map, reduce } => {
                write!(f, "shuffle_{shuffle}_{map}_{reduce}.checksum")
            }
            Self::Broadcast { broadcast, field } if field.is_empty() => {
                write!(f, "broadcast_{broadcast}")
            }
            Self::Broadcast { broadcast, field } => {
                write!(f, "broadcast_{broadcast}_{}", escape(field))
            }
            Self::TaskResult { task } => write!(f, "taskresult_{task}"),
            Self::Stream { stream, unique } => write!(f, "input-{stream}-{unique}"),
            Self::PythonStream { stream, unique } => write!(f, "python-stream-{stream}-{unique}"),
            Self::PythonWorkerLog { time, executor, session, worker } => {
                let (executor, session) = (escape_inner(executor), escape_inner(session));
                write!(f, "python_worker_log_{time}_{executor}_{session}_{}", escape(worker))
            }
            Self::Cache { session, hash } => {
                write!(f, "cache_{}_{}", escape_inner(session), escape(hash))
            }
            Self::TempLocal(uuid) => write!(f, "temp_local_{uuid}"),
            Self::TempShuffle(uuid) => write!(f, "temp_shuffle_{uuid}"),
            Self::Test(text) => write!(f, "test_{}", escape(text)),
        }
    }
}

impl FromStr for BlockId {
    type Err = StorageError;

    fn from_str(name: &str) -> Result<Self> {
        // A block has one name, so other spellings (`+1`, `01`, `%41`) are refused.
        parse(name)
            .filter(|id| id.to_string() == name)
            .ok_or_else(|| StorageError::UnknownBlockName(name.to_owned()))
    }
}

impl Serialize for BlockId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for BlockId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

fn parse(name: &str) -> Option<BlockId> {
    let fields: Vec<&str> = name.split('_').collect();
    Some(match fields[..] {
        ["rdd", rdd, partition] => BlockId::Rdd { rdd: value(rdd)?, partition: value(partition)? },
        ["shuffle", shuffle, map, last] => parse_shuffle(value(shuffle)?, value(map)?, last)?,
        ["shuffle", shuffle, map, start, end] => BlockId::ShuffleBatch {
            shuffle: value(shuffle)?,
            map: value(map)?,
            start: value(start)?,
            end: value(end)?,
        },
        ["broadcast", broadcast, ref field @ ..] => {
            BlockId::Broadcast { broadcast: value(broadcast)?, field: unescape(&field.join("_"))? }
        }
        ["taskresult", task] => BlockId::TaskResult { task: value(task)? },
        ["python", "worker", "log", time, executor, session, ref worker @ ..] => {
            BlockId::PythonWorkerLog {
                time: value(time)?,
                executor: unescape(executor)?,
                session: unescape(session)?,
                worker: unescape(&worker.join("_"))?,
            }
        }
        ["cache", session, ref hash @ ..] => {
            BlockId::Cache { session: unescape(session)?, hash: unescape(&hash.join("_"))? }
        }
        ["temp", "local", uuid] => BlockId::TempLocal(value(uuid)?),
        ["temp", "shuffle", uuid] => BlockId::TempShuffle(value(uuid)?),
        ["test", ref text @ ..] => BlockId::Test(unescape(&text.join("_"))?),
        _ => parse_stream(name)?,
    })
}

fn parse_shuffle(shuffle: u32, map: u64, last: &str) -> Option<BlockId> {
    let (reduce, extension) = last.split_once('.').unwrap_or((last, ""));
    let reduce = value(reduce)?;
    match extension {
        "" => Some(BlockId::Shuffle { shuffle, map, reduce }),
        "data" => Some(BlockId::ShuffleData { shuffle, map, reduce }),
        "index" => Some(BlockId::ShuffleIndex { shuffle, map, reduce }),
        "checksum" => Some(BlockId::ShuffleChecksum { shuffle, map, reduce }),
        _ => None,
    }
}

fn parse_stream(name: &str) -> Option<BlockId> {
    let (rest, unique) = name.rsplit_once('-')?;
    let (kind, stream) = rest.rsplit_once('-')?;
    let (stream, unique) = (value(stream)?, value(unique)?);
    match kind {
        "input" => Some(BlockId::Stream { stream, unique }),
        "python-stream" => Some(BlockId::PythonStream { stream, unique }),
        _ => None,
    }
}

fn value<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
            escaped.push(byte.into());
        } else {
            escaped.push_str(&format!("%{byte:02X}"));
        }
    }
    escaped
}

/// Only a name's last field may contain the separator.
fn escape_inner(text: &str) -> String {
    escape(text).replace('_', "%5F")
}

fn unescape(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (hex, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}
