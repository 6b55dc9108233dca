//! Making a query's rows into records.

use std::marker::PhantomData;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Fields;
use datafusion::prelude::{DataFrame, Expr};
use futures::StreamExt;
use futures::stream::BoxStream;
use serde::de::DeserializeOwned;
use serde_arrow::from_record_batch;

use super::conform::Reading;
use super::error::{BridgeError, Result};
use super::schema;
use super::shape::Shape;
use super::wanted::{Kind, Wanted};

pub(super) struct Decoder<T> {
    shape: Shape,
    row: Wanted,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Decoder<T> {
    pub fn new(columns: &Fields) -> Self {
        let shape = Shape::of::<T>().over(columns);
        let row = match schema::trace::<T>() {
            Ok(traced) if shape != Shape::Map => Wanted::members(&traced, shape.width().is_some()),
            _ => untraced(shape, columns),
        };
        Self { shape, row, record: PhantomData }
    }

    /// Starts the query for the columns that are read, once it is known that they fit.
    pub async fn run(
        &self,
        mut frame: DataFrame,
    ) -> crate::Result<BoxStream<'_, crate::Result<RecordBatch>>> {
        let schema = frame.schema().clone();
        self.decode(&self.conform(RecordBatch::new_empty(schema.inner().clone()))?)?;
        let read = self.row.pick("", schema.fields())?;
        if read.len() < schema.fields().len() {
            let columns = read.iter().map(|(at, _)| Expr::from(schema.qualified_field(*at)));
            frame = frame.select(columns)?;
        }
        Ok(frame.execute_stream().await?.map(|batch| Ok(self.conform(batch?)?)).boxed())
    }

    /// Reads a batch that came from [`run`](Self::run).
    pub fn decode(&self, batch: &RecordBatch) -> Result<Vec<T>> {
        let records = match self.shape {
            Shape::Value => from_record_batch::<Vec<(T,)>>(batch)
                .map(|rows| rows.into_iter().map(|(value,)| value).collect()),
            _ => from_record_batch(batch),
        };
        records.map_err(BridgeError::value::<T>)
    }

    fn conform(&self, batch: RecordBatch) -> Result<RecordBatch> {
        Ok(Reading { column: "", wanted: &self.row, reached: None }.members(&batch.into())?.into())
    }
}

/// What the shape alone says. Serde finds any other mismatch, as it reads.
fn untraced(shape: Shape, columns: &Fields) -> Wanted {
    if let Some(width) = shape.width() {
        return Wanted::required(Kind::Tuple((0..width).map(|_| Wanted::ANYTHING).collect()));
    }
    let Shape::Struct(names) = shape else { return Wanted::ANYTHING };
    // A name with no column may be an alias. But without any column, there would be no rows.
    let found: Vec<_> = names.iter().copied().filter(|name| columns.find(name).is_some()).collect();
    let names = if found.is_empty() { names } else { &found };
    let members = names.iter().map(|name| (name.to_string(), Wanted::ANYTHING));
    Wanted::required(Kind::Struct(members.collect()))
}
