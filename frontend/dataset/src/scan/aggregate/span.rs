//! Turns all of a partition's chunks into one set of partial aggregates, grouped by an integer key.

use std::sync::Arc;

use charcloth_storage_columnar::{EncodedBatch, Selection, SpanAggregator};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};

use super::Aggregation;
use crate::error::columnar_error;
use crate::scan::output::Output;

pub(super) struct Spanned {
    plan: Arc<Aggregation>,
    schema: SchemaRef,
    aggregator: Option<SpanAggregator>,
    _memory: MemoryReservation,
}

impl Spanned {
    /// `None` if the plan has no span, or there is no memory for it.
    pub fn start(
        plan: &Arc<Aggregation>,
        schema: &SchemaRef,
        context: &TaskContext,
    ) -> Option<Self> {
        let (column, keys) = plan.span.clone()?;
        let memory = MemoryConsumer::new("CacheScanExec")
            .with_can_spill(true)
            .register(context.memory_pool());
        memory.try_grow(SpanAggregator::memory_size(&keys, &plan.measures)).ok()?;
        let aggregator = Some(SpanAggregator::new(column, keys, plan.measures.clone()));
        Some(Self {
            plan: Arc::clone(plan),
            schema: Arc::clone(schema),
            aggregator,
            _memory: memory,
        })
    }
}

impl Output for Spanned {
    fn columns(&self) -> Vec<usize> {
        self.plan.columns()
    }

    fn push(&mut self, chunk: &EncodedBatch, selection: &Selection) -> Result<()> {
        self.aggregator
            .iter_mut()
            .try_for_each(|aggregator| aggregator.push(chunk, selection))
            .map_err(columnar_error)
    }

    fn is_ready(&self, _: bool) -> bool {
        false
    }

    fn take(&mut self) -> Result<Option<RecordBatch>> {
        let Some(aggregator) = self.aggregator.take() else { return Ok(None) };
        let (keys, totals) =
            aggregator.finish(self.schema.field(0).data_type()).map_err(columnar_error)?;
        let rows = keys.len();
        self.plan.batch(&self.schema, vec![keys], &totals, &mut [], rows).map(Some)
    }
}
