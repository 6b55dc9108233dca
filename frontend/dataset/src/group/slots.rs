//! Groups a partition by a slot for each value in the range of its keys.
//!
//! The range is learned from the rows, so the key may be computed or come through joins. If it proves
//! too wide or memory runs short, DataFusion's operator takes over from where this stopped.

use std::collections::VecDeque;

use charcloth_storage_columnar::{SlotKeys, Slots};
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::Time;
use futures::{StreamExt, TryStreamExt, stream};

use super::accumulators::Accumulators;
use super::steps::{Batches, Task};
use crate::error::columnar_error;

/// Clearing this many slots costs less than hashing one row.
const SLOTS_PER_ROW: u64 = 16;
/// So few slots are worth having for any number of rows.
const FREE_SLOTS: u64 = 1 << 12;
/// The most rows that wait for others to make their range worth its slots.
const MOST_WAITING: u64 = 1 << 19;
/// All partitions together take no more than one part in this many of the budget, so that there is
/// room for DataFusion's operator beside the groups that it is handed.
const BUDGET_PARTS: usize = 4;

/// The most bytes that one partition takes for slots.
pub(crate) fn budget_for_slots(context: &TaskContext) -> usize {
    let partitions = context.session_config().target_partitions().max(1);
    match context.memory_pool().memory_limit() {
        MemoryLimit::Finite(budget) => budget / BUDGET_PARTS / partitions,
        _ => usize::MAX,
    }
}

pub(super) async fn group(task: Task, mut input: Batches, time: Time) -> Result<Batches> {
    let mut table = Table::new(&task)?;
    while let Some(batch) = input.try_next().await? {
        let _timer = time.timer();
        if !table.push(batch)? {
            return table.hand_over(&task, input);
        }
    }
    // What lies beneath may hold memory until it is dropped.
    drop(input);
    let _timer = time.timer();
    if !table.waiting.is_empty() {
        return table.hand_over(&task, stream::empty().boxed());
    }
    let output = table.accumulators.output(table.keys(&task)?, EmitTo::All)?;
    Ok(in_slices(output, table.memory, &task))
}

struct Table {
    slots: Slots,
    accumulators: Accumulators,
    rows: u64,
    waiting: VecDeque<(RecordBatch, Option<SlotKeys>)>,
    waiting_bytes: usize,
    memory: MemoryReservation,
    most_bytes: usize,
}

impl Table {
    fn new(task: &Task) -> Result<Self> {
        let pool = task.context.memory_pool();
        Ok(Self {
            slots: Slots::default(),
            accumulators: Accumulators::new(&task.step)?,
            rows: 0,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            memory: MemoryConsumer::new("SlotAggregateExec").with_can_spill(true).register(pool),
            most_bytes: budget_for_slots(&task.context),
        })
    }

    /// Keeps the batch, in the groups or waiting. False if it can take no more.
    fn push(&mut self, batch: RecordBatch) -> Result<bool> {
        if batch.num_rows() == 0 {
            return Ok(true);
        }
        let keys = self.slots.admit(&self.accumulators.keys(&batch)?);
        let (needed, are_admitted) = (self.slots.span(), keys.is_some());
        self.rows += batch.num_rows() as u64;
        self.waiting_bytes += get_record_batch_memory_size(&batch);
        self.waiting_bytes += keys.as_ref().map_or(0, SlotKeys::memory_size);
        self.waiting.push_back((batch, keys));

        let is_worth = |rows: u64| needed <= FREE_SLOTS + SLOTS_PER_ROW * rows;
        if !are_admitted || !is_worth(self.rows + MOST_WAITING) || !self.reserve() {
            return Ok(false);
        }
        if !is_worth(self.rows) {
            return Ok(true);
        }
        while let Some((batch, Some(keys))) = self.waiting.front() {
            let groups = self.slots.groups(keys);
            self.accumulators.add(batch, &groups, self.slots.group_count())?;
            self.waiting.pop_front();
            if !self.reserve() {
                return Ok(false);
            }
        }
        self.waiting_bytes = 0;
        Ok(true)
    }

    fn reserve(&self) -> bool {
        let bytes = self.slots.memory_size() + self.accumulators.memory_size() + self.waiting_bytes;
        if bytes > self.most_bytes {
            return false;
        }
        // The operator that takes over must be granted something, or it cannot even spill.
        self.memory.try_resize(bytes).inspect_err(|_| _ = self.memory.free()).is_ok()
    }

    fn keys(&self, task: &Task) -> Result<ArrayRef> {
        self.slots.keys(task.step.schema().field(0).data_type()).map_err(columnar_error)
    }

    fn hand_over(mut self, task: &Task, rest: Batches) -> Result<Batches> {
        let states = self.accumulators.states(self.keys(task)?, EmitTo::All)?;
        let waiting_memory = self.memory.split(self.waiting_bytes.min(self.memory.size()));
        let waiting = holding(self.waiting.into_iter().map(|(batch, _)| batch), waiting_memory);
        task.hand_over(in_slices(states, self.memory, task), waiting.chain(rest).boxed())
    }
}

/// `memory` was reserved for the batch and what it was made from.
fn in_slices(batch: RecordBatch, memory: MemoryReservation, task: &Task) -> Batches {
    memory.shrink(memory.size().saturating_sub(get_record_batch_memory_size(&batch)));
    let (rows, size) = (batch.num_rows(), task.context.session_config().batch_size().max(1));
    holding((0..rows).step_by(size).map(move |row| batch.slice(row, size.min(rows - row))), memory)
}

/// Frees `memory` as the batches end.
fn holding(
    batches: impl Iterator<Item = RecordBatch> + Send + 'static,
    memory: MemoryReservation,
) -> Batches {
    let next = async |(mut batches, memory): (Box<dyn Iterator<Item = _> + Send>, _)| {
        Some((Ok(batches.next()?), (batches, memory)))
    };
    stream::unfold((Box::new(batches) as _, memory), next).boxed()
}
