//! The ways in which records and columns can disagree.

use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::error::ArrowError;

pub(super) type Result<T, E = BridgeError> = std::result::Result<T, E>;

/// Records could not be made into columns, or columns into records.
///
/// A nested column is named by its path, such as `address.city`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BridgeError {
    /// A struct has a field with this name, and the frame has no such column.
    #[error("there is no column '{0}' among {1:?}")]
    MissingColumn(String, Vec<String>),
    /// A struct has a field with this name, and the frame has several such columns.
    #[error("several columns are named '{0}': rename one, or read a tuple")]
    AmbiguousColumn(String),
    /// A tuple, an array or a single value meets too many values, or too few.
    #[error("the number of values in {place} is {given}, and the type needs {wanted}")]
    Length {
        /// The row, or the column that holds the values.
        place: String,
        /// How many there are.
        given: usize,
        /// How many the type has.
        wanted: usize,
    },
    /// A column's type is not one that its field can hold.
    #[error("column '{column}' is {given}, which cannot be read as {wanted}")]
    ColumnType {
        /// The column.
        column: String,
        /// Its type.
        given: DataType,
        /// The kind of field.
        wanted: &'static str,
    },
    /// This column holds a null, and its field is not an `Option`.
    #[error("column '{0}' holds a NULL: read it as an Option")]
    Null(String),
    /// This type does not show what its columns are.
    #[error("cannot trace the columns of {0}; give them to to_dataframe_with_schema. {1}")]
    NoSchema(&'static str, #[source] serde_arrow::Error),
    /// A value does not fit its field or its column.
    #[error("cannot convert between {0} and columns. {1}")]
    Value(&'static str, #[source] serde_arrow::Error),
    /// A batch could not be built, cast or serialized.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

impl BridgeError {
    pub(super) fn value<T>(cause: serde_arrow::Error) -> Self {
        Self::Value(std::any::type_name::<T>(), cause)
    }
}

/// Checks the number of values in a column, or in the row if `column` is empty.
pub(super) fn check_length(column: &str, given: usize, wanted: usize) -> Result<()> {
    if given == wanted {
        return Ok(());
    }
    let place = if column.is_empty() { "a row".to_owned() } else { format!("column '{column}'") };
    Err(BridgeError::Length { place, given, wanted })
}
