//! The lines of text files.

use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;
use object_store::ObjectMeta;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::share;
use crate::builder::scope;
use crate::context::Engine;
use crate::files::{Download, Place};
use crate::lineage::{Layout, Lineage, Node};
use crate::run::Attempt;
use crate::sink::{Flow, Sink};
use crate::{Rdd, RddContext, RddError, Result};

/// A file is not cut smaller than this to fill the cores.
const SMALLEST_SPLIT: u64 = 1 << 20;

/// The files that a path meant when they were first listed.
pub(crate) struct TextFiles {
    path: String,
    splits: OnceCell<Vec<Split>>,
}

/// The lines of a file that start in a range of its bytes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Split {
    path: String,
    e_tag: Option<String>,
    size: u64,
    range: Range<u64>,
}

impl RddContext {
    /// The lines of a UTF-8 file, of the files beneath a folder, or of those that a glob matches.
    ///
    /// The first job lists the files, and later ones fail if they must read one that has changed.
    #[track_caller]
    pub fn text_file(&self, path: impl Into<String>) -> Rdd<String> {
        let files = Arc::new(TextFiles { path: path.into(), splits: OnceCell::new() });
        let lineage = Lineage::new("text_file", Layout::Listed(files.clone()), Vec::new());
        let node = Node::new(self, lineage);
        if let Some(splits) = scope::note_files(node.id, &files) {
            let _ = files.splits.set(splits);
        }
        let name = files.path.clone();
        Rdd::new(node, move |attempt, partition, sink| files.read(attempt, partition, sink))
            .named(name)
    }
}

impl TextFiles {
    pub fn listed(&self) -> Option<&[Split]> {
        self.splits.get().map(Vec::as_slice)
    }

    pub async fn list(&self, engine: &Engine) -> Result<&[Split]> {
        let list = || async {
            let place = engine.files.place(&self.path)?;
            let files = engine.files.run(async move { place.files().await }).await?;
            let files = files.ok_or_else(|| RddError::NoFiles(self.path.clone()))?;
            let total: u64 = files.iter().map(|file| file.size).sum();
            let even = total.div_ceil(engine.parallelism() as u64).max(SMALLEST_SPLIT);
            let most = even.min(engine.settings.max_partition_bytes.get());
            Ok::<_, RddError>(files.iter().flat_map(|file| splits(file, most)).collect())
        };
        Ok(self.splits.get_or_try_init(list).await?)
    }

    fn read(&self, attempt: &Attempt, partition: usize, sink: &mut dyn Sink<String>) -> Flow {
        let splits = self.listed().unwrap_or_default();
        let Split { path, e_tag, size, range } =
            splits.get(partition).ok_or(RddError::NoSuchPartition(partition, splits.len()))?;
        let files = &attempt.engine.files;
        let root = files.place(&self.path)?;
        let file = root.at(Path::parse(path).map_err(|cause| root.error(cause))?);
        // From a byte early, to learn whether a line starts exactly at the range's start.
        let from = range.start.saturating_sub(1);
        let download = Download::new(files, &file, e_tag.clone(), from..range.end, *size);
        if is_gzip(path) {
            let text = BufReader::with_capacity(64 << 10, MultiGzDecoder::new(download));
            return read_lines(text, &file, 0..u64::MAX, sink);
        }
        read_lines(download, &file, range.clone(), sink)
    }
}

fn splits(file: &ObjectMeta, most: u64) -> impl Iterator<Item = Split> {
    let most = if is_gzip(file.location.as_ref()) { u64::MAX } else { most };
    let count = file.size.div_ceil(most) as usize;
    (0..count).map(move |index| Split {
        path: file.location.to_string(),
        e_tag: file.e_tag.clone(),
        size: file.size,
        range: share(file.size, index, count),
    })
}

fn is_gzip(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("gz"))
}

/// Lends each line in one buffer, so a line that is only looked at costs no allocation.
fn read_lines(
    mut text: impl BufRead,
    file: &Place,
    range: Range<u64>,
    sink: &mut dyn Sink<String>,
) -> Flow {
    let failed = |cause| read_error(file, cause);
    let mut position = range.start;
    if position > 0 {
        position += text.skip_until(b'\n').map_err(failed)? as u64;
        position -= 1;
    }
    let (mut bytes, mut line) = (Vec::new(), String::new());
    while position < range.end && text.read_until(b'\n', &mut bytes).map_err(failed)? > 0 {
        let read = str::from_utf8(&bytes).map_err(|_| RddError::NotText(file.name(), position))?;
        let read = read.strip_prefix('\u{feff}').filter(|_| position == 0).unwrap_or(read);
        let content = read.strip_suffix('\n').unwrap_or(read);
        let content = content.strip_suffix('\r').unwrap_or(content);
        // As in Hadoop, a carriage return alone ends a line too.
        for part in content.split('\r').filter(|_| !read.is_empty()) {
            part.clone_into(&mut line);
            sink.lend(&line)?;
        }
        position += bytes.len() as u64;
        bytes.clear();
    }
    Ok(())
}

fn read_error(file: &Place, cause: io::Error) -> RddError {
    use object_store::Error::{NotFound, Precondition};
    match cause.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(NotFound { .. } | Precondition { .. }) => RddError::SourceChanged(file.name()),
        _ => file.error(cause),
    }
}
