//! Holds a build side back until its keys are ranked.

use std::sync::{Arc, OnceLock};

use charcloth_storage_columnar::Ranks;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream};

use crate::join::Plan;

/// With a wider range for each row, ranks would take more memory than the hash table that they spare.
const WIDEST_GAP: u64 = 128;

/// Set before the build side's first batch is given, or never.
pub(super) type SharedRanks = Arc<OnceLock<(Ranks, MemoryReservation)>>;

/// The rows of `input`, which has one partition, and the ranks of its column at `key`.
pub(super) fn ranking(input: Plan, key: usize) -> Result<(Plan, SharedRanks)> {
    let (schema, ranks) = (input.schema(), SharedRanks::default());
    let build = Arc::new(Build { schema: schema.clone(), input, key, ranks: Arc::clone(&ranks) });
    let plan = StreamingTableExec::try_new(schema, vec![build], None, [], false, None)?;
    Ok((Arc::new(plan), ranks))
}

#[derive(Clone, Debug)]
struct Build {
    schema: SchemaRef,
    input: Plan,
    key: usize,
    ranks: SharedRanks,
}

impl PartitionStream for Build {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.clone().read(context).try_flatten_stream();
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

impl Build {
    /// The join reserves the batches again as it takes them.
    async fn read(
        self,
        context: Arc<TaskContext>,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let consumer = MemoryConsumer::new("RankedHashJoinExec").with_can_spill(true);
        let memory = consumer.register(context.memory_pool());
        let dense = context.session_config().options().execution.perfect_hash_join_min_key_density;
        let mut input = self.input.execute(0, context)?;
        let (mut batches, mut keys) = (Vec::new(), Vec::new());
        let mut held = RecordBatchMemoryCounter::new();
        while let Some(batch) = input.try_next().await? {
            keys.push(Arc::clone(batch.column(self.key)));
            held.count_batch(&batch);
            batches.push(Ok(batch));
            if memory.try_resize(held.memory_usage()).is_err() {
                return Ok(stream::iter(batches).chain(input).left_stream());
            }
        }
        let rows: u64 = keys.iter().map(|keys| keys.len() as u64).sum();
        let ranks_memory = memory.new_empty();
        let ranks = Ranks::new(&keys, |span, bytes| {
            rows as f64 <= dense * span as f64
                && span <= WIDEST_GAP * rows
                && ranks_memory.try_grow(bytes).is_ok()
        });
        if let Some(ranks) = ranks {
            self.ranks.get_or_init(|| (ranks, ranks_memory));
        }
        Ok(stream::iter(batches).right_stream())
    }
}
