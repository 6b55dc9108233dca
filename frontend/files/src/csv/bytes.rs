//! A file's text, or a part of it, for a thread that may block.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::error::{DataFusionError, Result};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use futures::TryStreamExt;
use object_store::{GetOptions, GetResultPayload, ObjectMeta, ObjectStore};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::Dialect;
use crate::FileError;
use crate::listing::file_name;

pub(super) type Bytes = Box<dyn Read + Send>;

/// The head has at least so many bytes and lines, unless the file or the limit ends it.
const HEAD_BYTES: u64 = 64 << 10;
const HEAD_LINES: usize = 20;
const HEAD_LIMIT: u64 = 16 << 20;

#[derive(Clone)]
pub(super) struct File {
    pub store: Arc<dyn ObjectStore>,
    pub meta: ObjectMeta,
    pub dialect: Arc<Dialect>,
}

/// A file's text as UTF-8, of which the first lines have been read.
pub(super) struct Text {
    pub head: Vec<u8>,
    pub rest: Bytes,
    /// Whether its offsets are not those of the file's bytes.
    pub is_transcoded: bool,
}

impl File {
    pub fn name(&self) -> &str {
        file_name(&self.meta)
    }

    pub async fn text(&self) -> Result<Text> {
        let (bytes, file) = (self.bytes_from(0).await?, self.clone());
        let bytes = FileCompressionType::from(self.dialect.compression).convert_read(bytes)?;
        blocking(move || {
            decode(bytes, &file.dialect).map_err(|cause| FileError::unreadable(file.name(), cause))
        })
        .await
    }

    /// The lines that begin in a range of the file's bytes.
    pub async fn lines_in(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() || range.start >= self.meta.size {
            return Ok(Box::new(io::empty()));
        }
        let from = range.start.saturating_sub(1);
        let bytes = BufReader::new(self.bytes_from(from).await?);
        Ok(Box::new(Lines { bytes, is_midway: range.start > 0, left: Some(range.end - 1 - from) }))
    }

    async fn bytes_from(&self, offset: u64) -> Result<Bytes> {
        let range = (offset > 0).then_some(offset..self.meta.size);
        let got = self.store.get_opts(&self.meta.location, GetOptions::new().with_range(range));
        Ok(match got.await?.payload {
            GetResultPayload::File(mut file, _) => {
                file.seek(SeekFrom::Start(offset))?;
                Box::new(file)
            }
            GetResultPayload::Stream(stream) => {
                Box::new(SyncIoBridge::new(StreamReader::new(stream.map_err(io::Error::other))))
            }
        })
    }
}

fn decode(bytes: Bytes, dialect: &Dialect) -> io::Result<Text> {
    let mut bytes = BufReader::new(bytes);
    let mark = Encoding::for_bom(bytes.fill_buf()?).map(|(encoding, _)| encoding);
    let is_transcoded = mark.or(dialect.encoding()).is_some_and(|one| one != encoding_rs::UTF_8);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(dialect.encoding()).bom_override(true).utf8_passthru(true).strip_bom(true);
    let mut rest = BufReader::new(decoder.build(bytes));

    let (mut head, mut limited) = (Vec::new(), (&mut rest).take(HEAD_LIMIT));
    let mut lines = dialect.skip_rows.unwrap_or(0).saturating_add(HEAD_LINES);
    let end = dialect.terminator.unwrap_or(b'\n');
    while (lines > 0 || (head.len() as u64) < HEAD_BYTES) && limited.read_until(end, &mut head)? > 0
    {
        lines = lines.saturating_sub(1);
    }
    Ok(Text { head, rest: Box::new(rest), is_transcoded })
}

struct Lines {
    bytes: BufReader<Bytes>,
    /// Whether the bytes begin in a line that belongs to the range before.
    is_midway: bool,
    /// How many bytes are left before the next line feed is the last. `None` after that.
    left: Option<u64>,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.is_midway) {
            let skipped = self.bytes.skip_until(b'\n')? as u64;
            self.left = self.left.and_then(|left| left.checked_sub(skipped));
        }
        let Some(left) = &mut self.left else { return Ok(0) };
        if *left > 0 {
            let count = (&mut self.bytes).take(*left).read(buffer)?;
            *left -= count as u64;
            return Ok(count);
        }
        let count = self.bytes.read(buffer)?;
        let Some(end) = memchr::memchr(b'\n', &buffer[..count]) else { return Ok(count) };
        self.left = None;
        Ok(end + 1)
    }
}

/// Runs a step on a thread that may block. Steps are short, so that no scan holds a thread while it
/// waits for its reader, and a query can be cancelled between them.
pub(super) async fn blocking<T: Send + 'static, E: Into<DataFusionError>>(
    step: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T> {
    let outcome = SpawnedTask::spawn_blocking(move || step().map_err(Into::into)).await;
    outcome.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
}
