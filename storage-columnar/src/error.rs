use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use charcloth_storage_core::BoxError;

/// The result of encoding, decoding or evaluating columns.
pub type Result<T, E = ColumnarError> = std::result::Result<T, E>;

/// Why columns could not be encoded, decoded or evaluated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ColumnarError {
    /// The stored bytes are not what was written: recompute the block.
    #[error("corrupt cached column: {0}")]
    Corrupt(&'static str),
    /// The column was written by an encoding that this format was not given.
    #[error("no column encoding has the id `{0}`")]
    UnknownEncoding(String),
    /// Two encodings claim one id, so their bytes could not be told apart.
    #[error("two column encodings have the id `{0}`")]
    DuplicateEncoding(String),
    /// The column was left out when its chunk was read, or does not exist.
    #[error("column {0} is not in this chunk")]
    MissingColumn(usize),
    /// A test or an aggregate was applied to a column of the wrong type.
    #[error("expected a column of {expected}, found {found}")]
    WrongType {
        /// What the operation works on.
        expected: &'static str,
        /// The column's type.
        found: DataType,
    },
    /// An Arrow kernel failed.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// The caller's own [`Function`](crate::Function) or encoding failed.
    #[error(transparent)]
    External(BoxError),
}

impl ColumnarError {
    pub(crate) fn wrong_type(expected: &'static str, found: &DataType) -> Self {
        let found = found.clone();
        Self::WrongType { expected, found }
    }
}

impl From<bytes::TryGetError> for ColumnarError {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Corrupt("it ends early")
    }
}
