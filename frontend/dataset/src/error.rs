//! The cache's own errors.

use std::error::Error;

use charcloth_storage_columnar::ColumnarError;
use charcloth_storage_core::StorageError;
use datafusion::error::DataFusionError;

/// An error of the cache. It travels inside a [`DataFusionError`]; [`CacheError::of`] finds it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CacheError {
    /// No table or view has this name.
    #[error("table or view '{name}' not found; known names: {}", listed(known))]
    UnknownTable {
        /// The name that was given.
        name: String,
        /// The names in its schema.
        known: Vec<String>,
    },
    /// The `storageLevel` option has a value that is no level.
    #[error("bad value for the option storageLevel: {0}")]
    UnknownLevel(#[source] StorageError),
    /// `REFRESH` was given something that does not exist.
    #[error("cannot refresh '{0}': expected a table, a view or a path that exists")]
    NothingToRefresh(String),
    /// A temporary view was given a catalog or a schema.
    #[error("the temporary view '{0}' needs a name without a catalog or schema")]
    QualifiedViewName(String),
    /// The name of a new temporary view is in use.
    #[error("'{0}' already exists: drop it first, or choose another name")]
    NameTaken(String),
    /// What follows `CACHE TABLE name AS` is a command, or has parameters.
    #[error("cannot cache '{0}': expected a query that writes nothing and has no parameters")]
    NotCacheable(String),
    /// The option `sortBy` cannot be followed.
    #[error("cannot sort by '{names}': {cause}")]
    SortBy {
        /// The option's value.
        names: String,
        /// Why not.
        cause: String,
    },
    /// The SQL parses, but would not do what it says.
    #[error("{syntax} is not supported; {instead}")]
    Unsupported {
        /// What was written.
        syntax: &'static str,
        /// What to write in its place.
        instead: &'static str,
    },
    /// An unquoted name matches several columns, and none exactly.
    #[error(
        "the name {name} could mean any of the columns {columns:?}: write one in double quotes"
    )]
    AmbiguousColumn {
        /// The name that was given.
        name: String,
        /// The columns that differ from it only in letter case.
        columns: Vec<String>,
    },
    /// A temporary view over files does not say where they are.
    #[error("the temporary view '{0}' needs OPTIONS (path '...')")]
    NoPath(String),
    /// The statement is past one of the limits on its size and nesting.
    #[error("the statement has more than {most} {of}; {instead}")]
    TooLarge {
        /// The limit.
        most: usize,
        /// What it counts.
        of: &'static str,
        /// How to keep within it.
        instead: &'static str,
    },
    /// An eager fill failed, and nothing was cached.
    #[error("cannot cache '{name}'{}: {source}", read_from(paths))]
    Fill {
        /// The table or view.
        name: String,
        /// The files and folders behind it.
        paths: Vec<String>,
        /// Why its plan failed.
        source: DataFusionError,
    },
    /// A file or folder behind an entry does not exist.
    #[error("the cached source {0} does not exist: restore it, or uncache what reads it")]
    SourceVanished(String),
    /// Rows that cannot be computed again are gone.
    #[error(
        "cached rows of '{0}' are lost, and its random values or times cannot be computed again: \
         REFRESH it, or unpersist it and cache it anew"
    )]
    SnapshotLost(String),
    /// A file changed while a query was computing an evicted block again.
    #[error("source changed: {0} is not what it was when the query began; run the query again")]
    SourceChanged(String),
    /// A block went while a query was reading it, and only the whole entry can be filled again.
    #[error("a cached block of '{name}' was lost ({cause}); the next query fills the cache again")]
    BlockLost {
        /// The entry.
        name: String,
        /// What became of the block.
        cause: String,
    },
    /// The plan reads a stream that never ends.
    #[error("a plan over an unbounded source cannot be cached: give it a LIMIT")]
    Unbounded,
    /// A block could not be written or read.
    #[error(transparent)]
    Storage(StorageError),
    /// Rows could not be encoded or decoded.
    #[error(transparent)]
    Columnar(ColumnarError),
    /// The DataFrame comes from a session without a cache.
    #[error("this DataFrame's session has no cache: build or attach a Charcloth context first")]
    NotInstalled,
}

impl CacheError {
    /// The outermost cache error inside `error`, if it has one.
    pub fn of(error: &DataFusionError) -> Option<&Self> {
        std::iter::successors(error.source(), |&cause| cause.source())
            .find_map(|cause| cause.downcast_ref())
    }

    /// Whether running uncached in spite of `error` would give a wrong answer.
    pub(crate) fn is_fatal(error: &DataFusionError) -> bool {
        matches!(Self::of(error), Some(Self::SourceVanished(_) | Self::SnapshotLost(_)))
    }
}

impl From<CacheError> for DataFusionError {
    fn from(error: CacheError) -> Self {
        Self::External(Box::new(error))
    }
}

pub(crate) fn storage_error(error: StorageError) -> DataFusionError {
    CacheError::Storage(error).into()
}

/// An expression's own error comes out as it would without the cache.
pub(crate) fn columnar_error(error: ColumnarError) -> DataFusionError {
    match error {
        ColumnarError::External(cause) => {
            cause.downcast().map_or_else(DataFusionError::External, |own| *own)
        }
        other => CacheError::Columnar(other).into(),
    }
}

fn read_from(paths: &[String]) -> String {
    if paths.is_empty() { String::new() } else { format!(" from {}", listed(paths)) }
}

fn listed(items: &[String]) -> String {
    const MOST: usize = 20;
    match items.len() {
        0 => "none".to_owned(),
        1..=MOST => items.join(", "),
        count => format!("{} and {} more", items[..MOST].join(", "), count - MOST),
    }
}
