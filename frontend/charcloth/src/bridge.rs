//! Bridges between RDDs of records and DataFrames of columns, through `serde_arrow`.
//!
//! In both directions an RDD of serialized batches lies between the two, so that records are
//! converted in tasks, on all cores.

mod conform;
mod decoder;
mod encoder;
mod error;
mod ipc;
mod schema;
mod shape;
mod table;
mod wanted;

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::DataFrame;
use futures::{StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;

use crate::rdd::{Portable, RddError};
use crate::{Context, Error, Rdd, Result};
use decoder::Decoder;
pub use error::BridgeError;
use table::RddTable;

/// Queries an RDD's records as rows.
pub trait RddToDataFrameExt {
    /// A frame whose columns are the fields of a struct, `_1`, `_2` and so on for a tuple, or
    /// `value` for any other type. No job runs until the frame does.
    fn to_dataframe(&self, ctx: &Context) -> Result<DataFrame>;

    /// Like [`to_dataframe`](Self::to_dataframe), with columns that are given and not traced from
    /// the type. A struct fills them by name, and a tuple by position.
    fn to_dataframe_with_schema(
        &self,
        ctx: &Context,
        schema: impl Into<SchemaRef>,
    ) -> Result<DataFrame>;
}

impl<T: Portable> RddToDataFrameExt for Rdd<T> {
    fn to_dataframe(&self, ctx: &Context) -> Result<DataFrame> {
        self.to_dataframe_with_schema(ctx, schema::of::<T>()?)
    }

    fn to_dataframe_with_schema(
        &self,
        ctx: &Context,
        schema: impl Into<SchemaRef>,
    ) -> Result<DataFrame> {
        let table = provider_as_source(Arc::new(RddTable::new(self.clone(), schema.into())?));
        // DataFusion tells scans apart by their names alone.
        let scan = LogicalPlanBuilder::scan(format!("rdd_{}", self.id()), table, None)?;
        Ok(DataFrame::new(ctx.state(), scan.build()?))
    }
}

/// Reads a frame's rows as records, in the order of its `ORDER BY` if it has one.
///
/// A struct takes its columns by name, and ignores the others. A tuple takes all of them by
/// position, and any other type takes the only one.
pub trait DataFrameToRecordsExt {
    /// Runs the query, and returns its rows.
    fn collect_as<T: DeserializeOwned + Send>(self) -> impl Future<Output = Result<Vec<T>>> + Send;

    /// Runs the query once, and keeps its rows in blocks for as long as the RDD lives.
    fn to_rdd<T: Portable>(self, ctx: &Context) -> impl Future<Output = Result<Rdd<T>>> + Send;
}

impl DataFrameToRecordsExt for DataFrame {
    async fn collect_as<T: DeserializeOwned + Send>(self) -> Result<Vec<T>> {
        let decoder = Decoder::<T>::new(self.schema().fields());
        let (mut batches, mut records) = (decoder.run(self).await?, Vec::new());
        while let Some(batch) = batches.try_next().await? {
            records.extend(decoder.decode(&batch)?);
        }
        Ok(records)
    }

    async fn to_rdd<T: Portable>(self, ctx: &Context) -> Result<Rdd<T>> {
        let decoder = Decoder::<T>::new(self.schema().fields());
        let batches = decoder.run(self).await?.map(|batch| -> Result<_> {
            let batch = batch?;
            // A type that cannot be traced has not been checked, and should fail here, not in a job.
            decoder.decode(&batch.slice(0, batch.num_rows().min(1)))?;
            Ok(ipc::write(&batch)?)
        });
        let batches = ctx.try_receive(batches).await.map_err(stream_error)?;
        let records = batches.try_map_partitions(move |batches, records| {
            batches.try_for_each(|bytes| {
                decoder.decode(&ipc::read(bytes.clone())?).map(|rows| records.extend(rows))
            })
        });
        Ok(records.on_driver())
    }
}

/// The query's own error, where that is what stopped it from being received.
fn stream_error(error: RddError) -> Error {
    match error {
        RddError::User(cause) => {
            cause.downcast().map_or_else(|other| RddError::User(other).into(), |error| *error)
        }
        other => other.into(),
    }
}
