//! Making records into batches.

use std::marker::PhantomData;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use serde_arrow::ArrayBuilder;

use super::error::{BridgeError, Result, check_length};
use super::shape::Shape;
use crate::rdd::Portable;

pub(super) struct Encoder<T> {
    shape: Shape,
    /// The columns that are built.
    built: SchemaRef,
    /// Those of them that are given out.
    kept: Vec<usize>,
    builder: ArrayBuilder,
    rows: usize,
    record: PhantomData<fn(&T)>,
}

impl<T: Portable> Encoder<T> {
    /// An encoder for the columns of `schema` that are at these positions.
    pub fn new(schema: &SchemaRef, projection: &[usize]) -> Result<Self> {
        let shape = Shape::of::<T>().over(schema.fields());
        let (built, kept) = match shape.width() {
            Some(width) => {
                check_length("", schema.fields().len(), width)?;
                (schema.clone(), projection.to_vec())
            }
            // A field that finds no column of its name is passed over.
            None => (schema.project(projection)?.into(), (0..projection.len()).collect()),
        };
        let builder = ArrayBuilder::from_arrow(built.fields()).map_err(BridgeError::value::<T>)?;
        Ok(Self { shape, built, kept, builder, rows: 0, record: PhantomData })
    }

    /// How many records have been pushed since the last batch was taken.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn push(&mut self, record: &T) -> Result<()> {
        self.rows += 1;
        let pushed = match self.shape {
            _ if self.kept.is_empty() => Ok(()),
            Shape::Value => self.builder.push((record,)),
            _ => self.builder.push(record),
        };
        pushed.map_err(BridgeError::value::<T>)
    }

    pub fn take(&mut self) -> Result<RecordBatch> {
        let arrays = self.builder.to_arrow().map_err(BridgeError::value::<T>)?;
        let arrays = self.kept.iter().map(|at| arrays[*at].clone()).collect();
        let rows = RecordBatchOptions::new().with_row_count(Some(std::mem::take(&mut self.rows)));
        let schema = self.built.project(&self.kept)?.into();
        Ok(RecordBatch::try_new_with_options(schema, arrays, &rows)?)
    }
}
