//! Turns all of a partition's chunks into one set of partial aggregates, grouped by an integer key.

use std::sync::Arc;

use charcloth_storage_columnar::{EncodedBatch, Selection, SpanAggregator};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};

use super::{Aggregation, SMALL_SPAN_BYTES};
use crate::error::columnar_error;
use crate::group::budget_for_slots;
use crate::scan::output::Output;

pub(super) struct Spanned {
    plan: Arc<Aggregation>,
    schema: SchemaRef,
    aggregator: SpanAggregator,
    batch_size: usize,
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
        let bytes = SpanAggregator::memory_size(&keys, &plan.measures);
        if bytes > SMALL_SPAN_BYTES.max(budget_for_slots(context)) {
            return None;
        }
        let memory = MemoryConsumer::new("CacheScanExec")
            .with_can_spill(true)
            .register(context.memory_pool());
        memory.try_grow(bytes).ok()?;
        let aggregator = SpanAggregator::new(column, keys, plan.measures.clone());
        Some(Self {
            plan: Arc::clone(plan),
            schema: Arc::clone(schema),
            aggregator,
            batch_size: context.session_config().batch_size(),
            _memory: memory,
        })
    }
}

impl Output for Spanned {
    fn columns(&self) -> Vec<usize> {
        self.plan.columns()
    }

    fn push(&mut self, chunk: &EncodedBatch, selection: &Selection) -> Result<()> {
        self.aggregator.push(chunk, selection).map_err(columnar_error)
    }

    fn is_ready(&self, _: bool) -> bool {
        false
    }

    fn take(&mut self) -> Result<Option<RecordBatch>> {
        let key_type = self.schema.field(0).data_type();
        let (keys, totals) =
            self.aggregator.take(self.batch_size, key_type).map_err(columnar_error)?;
        let rows = keys.len();
        if rows == 0 {
            return Ok(None);
        }
        self.plan.batch(&self.schema, vec![keys], &totals, &mut [], rows).map(Some)
    }
}
