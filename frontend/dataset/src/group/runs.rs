//! Groups rows that are in the order of their key, over all partitions, as they go by.
//!
//! A group is a run of rows, and is complete when the next begins. Only a partition's first and last
//! may go on in another. Those are left as partial states, and whichever partition ends last merges them.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::kernels::cmp::neq;
use datafusion::arrow::compute::{concat, filter};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::metrics::Time;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::accumulators::Accumulators;
use super::steps::{Batches, Task};

/// The first and last groups of each partition that has ended.
#[derive(Debug, Default)]
pub(super) struct Borders(Mutex<BTreeMap<usize, Vec<RecordBatch>>>);

pub(super) fn group(
    task: Task,
    input: Batches,
    time: Time,
    (borders, partition): (Arc<Borders>, usize),
) -> Result<Batches> {
    borders.0.lock().remove(&partition);
    let runs = Runs {
        accumulators: Accumulators::new(&task.step)?,
        open: None,
        own_borders: Vec::new(),
        memory: MemoryConsumer::new("RunAggregateExec").register(task.context.memory_pool()),
        task,
        time,
        borders,
        partition,
    };
    let parts = stream::try_unfold(Some((runs, input)), async |state| {
        let Some((mut runs, mut input)) = state else { return Ok(None) };
        while let Some(batch) = input.try_next().await? {
            if let Some(complete) = runs.push(&batch)? {
                return Ok(Some((stream::iter([Ok(complete)]).boxed(), Some((runs, input)))));
            }
        }
        runs.end().map(|last| last.map(|last| (last, None)))
    });
    Ok(parts.try_flatten().boxed())
}

struct Runs {
    accumulators: Accumulators,
    /// The key of the last row, whose group is the only one left in the accumulators.
    open: Option<ArrayRef>,
    own_borders: Vec<RecordBatch>,
    /// For one batch's groups at most, so it is not refused.
    memory: MemoryReservation,
    task: Task,
    time: Time,
    borders: Arc<Borders>,
    partition: usize,
}

impl Runs {
    /// The groups that the batch completes.
    fn push(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        let (_timer, rows) = (self.time.timer(), batch.num_rows());
        if rows == 0 {
            return Ok(None);
        }
        let keys = self.accumulators.keys(batch)?;
        let open = self.open.replace(keys.slice(rows - 1, 1)).unwrap_or_else(|| keys.slice(0, 1));
        let before = concat(&[&open, &keys.slice(0, rows - 1)])?;
        let starts = neq(&before, &keys)?;
        let (mut groups, mut ended) = (vec![0; rows], 0);
        for (groups, starts) in
            groups.chunks_mut(64).zip(starts.values().bit_chunks().iter_padded())
        {
            for (bit, group) in groups.iter_mut().enumerate() {
                ended += (starts >> bit & 1) as usize;
                *group = ended;
            }
        }
        self.accumulators.add(batch, &groups, ended + 1)?;
        self.memory.resize(self.accumulators.memory_size());

        let mut keys = filter(&before, &starts)?;
        if self.own_borders.is_empty() && ended > 0 {
            self.own_borders.push(self.accumulators.states(keys.slice(0, 1), EmitTo::First(1))?);
            ended -= 1;
            keys = keys.slice(1, ended);
        }
        (ended > 0).then(|| self.accumulators.output(keys, EmitTo::First(ended))).transpose()
    }

    /// The groups at the borders, if this partition is the last to end.
    fn end(mut self) -> Result<Option<Batches>> {
        if let Some(key) = self.open {
            self.own_borders.push(self.accumulators.states(key, EmitTo::All)?);
        }
        let mut ended = self.borders.0.lock();
        ended.insert(self.partition, self.own_borders);
        if ended.len() < self.task.step.input().output_partitioning().partition_count() {
            return Ok(None);
        }
        let states = std::mem::take(&mut *ended).into_values().flatten();
        self.task.finish(stream::iter(states.map(Ok)).boxed()).map(Some)
    }
}
