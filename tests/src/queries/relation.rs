//! What a query can read, with enough of its values to write filters that tell its rows apart.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, UInt32Array, new_empty_array};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::{DataType, Field, Schema};

use super::answer::row_format;
use crate::arrays::flat_types;

/// The name of a column that fails on some rows. Whether a join or a limit reaches those rows is a
/// matter of the plan, so only plain selections read it.
pub(super) const FALLIBLE: &str = "fallible";

#[derive(Clone)]
pub(super) struct Relation {
    /// A name, or a query in brackets.
    pub source: String,
    /// All but the fallible one.
    pub columns: Vec<Column>,
    /// About how many rows it has, to keep joins small.
    pub rows: usize,
    pub has_fallible: bool,
}

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    pub data_type: DataType,
    /// Values that it has had, distinct and in order. Empty for a type that has no literals.
    pub values: ArrayRef,
}

impl Relation {
    pub fn new(name: &str, schema: &Schema, sample: &[RecordBatch], has_fallible: bool) -> Self {
        let columns = schema.fields().iter().map(|field| Column::new(field, sample)).collect();
        let rows = sample.iter().map(RecordBatch::num_rows).sum();
        Self { source: name.to_owned(), columns, rows, has_fallible }
    }

    pub fn of_query(sql: &str, columns: Vec<Column>, rows: usize) -> Self {
        Self { source: format!("({sql})"), columns, rows, has_fallible: false }
    }

    pub fn is_named(&self) -> bool {
        !self.source.starts_with('(')
    }

    /// The columns that can be compared, sorted and grouped.
    pub fn flat_columns(&self) -> Vec<Column> {
        self.columns.iter().filter(|column| column.is_flat()).cloned().collect()
    }
}

impl Column {
    fn new(field: &Field, sample: &[RecordBatch]) -> Self {
        let (name, data_type) = (field.name().clone(), field.data_type().clone());
        let plain =
            if let DataType::Dictionary(_, plain) = &data_type { plain } else { &data_type };
        let values = if is_flat(plain) {
            let unpack =
                |batch: &RecordBatch| cast(&batch[&name], plain).expect("a dictionary's values");
            let parts: Vec<_> = sample.iter().map(unpack).chain([new_empty_array(plain)]).collect();
            distinct(&concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref))).expect("one type"))
        } else {
            new_empty_array(&DataType::Null)
        };
        Self { name, data_type, values }
    }

    pub fn of_counts(name: &str) -> Self {
        let values = Arc::new(Int64Array::from(vec![0, 1, 2, 5, 20]));
        Self { name: name.to_owned(), data_type: DataType::Int64, values }
    }

    pub fn named(&self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self.clone() }
    }

    /// The type of its literals.
    pub fn plain_type(&self) -> &DataType {
        self.values.data_type()
    }

    pub fn is_flat(&self) -> bool {
        !self.plain_type().is_null()
    }
}

fn is_flat(data_type: &DataType) -> bool {
    data_type.is_numeric()
        || matches!(data_type, DataType::FixedSizeBinary(_))
        || flat_types().contains(data_type)
}

/// In order, so that a scenario does not depend on the order in which rows came.
fn distinct(values: &ArrayRef) -> ArrayRef {
    let rows = row_format(values);
    let mut places: Vec<_> = (0..values.len()).filter(|&place| values.is_valid(place)).collect();
    places.sort_by_key(|&place| rows.row(place));
    places.dedup_by_key(|place| rows.row(*place));
    let places = UInt32Array::from_iter_values(places.into_iter().map(|place| place as u32));
    take(values, &places, None).expect("places within the values")
}
