//! The columns that a type's records become.

use std::any::type_name;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};

use super::error::{BridgeError, Result};
use super::shape::Shape;

/// `T`'s columns, under Spark's names.
pub(super) fn of<T: DeserializeOwned>() -> Result<Schema> {
    Ok(Schema::new(trace::<T>()?.iter().map(for_queries).collect::<Fields>()))
}

/// `T`'s columns, as `serde_arrow` describes them.
pub(super) fn trace<T: DeserializeOwned>() -> Result<Fields> {
    let options = TracingOptions::new()
        .map_as_struct(false)
        .enums_without_data_as_strings(true)
        .allow_null_fields(true)
        // Each variant of an enum takes a pass.
        .from_type_budget(10_000);
    let traced = Vec::<FieldRef>::from_type::<(T,)>(options)
        .map_err(|cause| BridgeError::NoSchema(type_name::<T>(), cause))?;
    let columns = traced.iter().flat_map(|record| match record.data_type() {
        DataType::Struct(_) if Shape::of::<T>() != Shape::Value => members(record),
        _ => vec![Field::clone(record).with_name("value")],
    });
    Ok(columns.collect())
}

/// Whether this traced struct stands for a tuple or an array.
pub(super) fn is_tuple(field: &Field) -> bool {
    field.metadata().get(serde_arrow::schema::STRATEGY_KEY).is_some_and(|s| s == "TupleAsStruct")
}

/// A traced struct's fields, named `_1`, `_2` and so on if it is a tuple.
fn members(record: &Field) -> Vec<Field> {
    let DataType::Struct(fields) = record.data_type() else { return Vec::new() };
    let named = (1..).zip(fields).map(|(place, field)| match is_tuple(record) {
        true => Field::clone(field).with_name(format!("_{place}")),
        false => Field::clone(field),
    });
    named.collect()
}

/// In the types that DataFusion gives its own strings and lists, so that mixing them needs no cast.
fn for_queries(field: impl AsRef<Field>) -> Field {
    let field = field.as_ref();
    let data_type = match field.data_type() {
        DataType::LargeUtf8 | DataType::Dictionary(..) => DataType::Utf8View,
        DataType::LargeList(item) => {
            DataType::new_list(for_queries(item).data_type().clone(), true)
        }
        DataType::Struct(_) => DataType::Struct(members(field).iter().map(for_queries).collect()),
        DataType::Map(entries, sorted) => DataType::Map(Arc::new(for_queries(entries)), *sorted),
        other => other.clone(),
    };
    Field::new(field.name(), data_type, field.is_nullable())
}
