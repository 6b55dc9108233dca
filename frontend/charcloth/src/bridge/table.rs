//! An RDD as a table of DataFusion's.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::StreamExt;

use super::encoder::Encoder;
use super::{BridgeError, ipc};
use crate::rdd::{Output, Partition, Portable};
use crate::{Error, Rdd};

pub(super) struct RddTable<T> {
    rdd: Rdd<T>,
    schema: SchemaRef,
}

impl<T: Portable> RddTable<T> {
    /// Fails now if no record could be written in these columns.
    pub fn new(rdd: Rdd<T>, schema: SchemaRef) -> Result<Self, BridgeError> {
        Encoder::<T>::new(&schema, &all_columns(&schema))?;
        Ok(Self { rdd, schema })
    }
}

#[async_trait]
impl<T: Portable> TableProvider for RddTable<T> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let scan = Scan {
            schema: self.schema(),
            projection: projection.cloned().unwrap_or_else(|| all_columns(&self.schema)),
            batch_size: state.config().batch_size(),
            limit: limit.unwrap_or(usize::MAX),
        };
        let schema = Arc::new(self.schema.project(&scan.projection)?);
        // Each stream takes a thread for as long as it is open.
        let batches = (self.rdd.coalesce(state.config().target_partitions()))
            .try_map_partitions(move |records, batches| scan.encode(records, batches))
            .on_driver();
        let count = batches.num_partitions().await.map_err(Error::from)?;
        if count == 0 {
            return Ok(Arc::new(EmptyExec::new(schema)));
        }
        let streams = (0..count).map(|partition| {
            Arc::new(Batches { rdd: batches.clone(), partition, schema: schema.clone() }) as _
        });
        let streams = streams.collect();
        Ok(Arc::new(StreamingTableExec::try_new(schema, streams, None, [], false, limit)?))
    }
}

impl<T> fmt::Debug for RddTable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RddTable").field(&self.rdd).finish()
    }
}

fn all_columns(schema: &SchemaRef) -> Vec<usize> {
    (0..schema.fields().len()).collect()
}

/// What one query asks of each partition.
struct Scan {
    schema: SchemaRef,
    projection: Vec<usize>,
    batch_size: usize,
    limit: usize,
}

impl Scan {
    fn encode<T: Portable>(
        &self,
        records: Partition<T>,
        batches: &mut Output<Bytes>,
    ) -> Result<(), BridgeError> {
        let mut encoder = Encoder::new(&self.schema, &self.projection)?;
        let mut send = |encoder: &mut Encoder<T>| -> Result<(), BridgeError> {
            ipc::write(&encoder.take()?).map(|bytes| batches.push(bytes))
        };
        let mut count = 0;
        // Only an error ends a partition early, so reaching the limit is one that has no cause.
        let outcome = records.try_for_each(|record| {
            encoder.push(record)?;
            if encoder.rows() >= self.batch_size {
                send(&mut encoder)?;
            }
            count += 1;
            if count < self.limit { Ok(()) } else { Err(None) }
        });
        match outcome {
            Err(Some(error)) => Err(error),
            _ if encoder.rows() > 0 => send(&mut encoder),
            _ => Ok(()),
        }
    }
}

/// One partition of an RDD of serialized batches.
#[derive(Debug)]
struct Batches {
    rdd: Rdd<Bytes>,
    partition: usize,
    schema: SchemaRef,
}

impl PartitionStream for Batches {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let read =
            |bytes: crate::rdd::Result<Bytes>| -> crate::Result<_> { Ok(ipc::read(bytes?)?) };
        let batches = self.rdd.stream_partition(self.partition);
        let batches = batches.map(move |bytes| read(bytes).map_err(DataFusionError::from));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
