//! A stable sort of more records than fit in memory.

use std::mem;

use super::Order;
use super::budget::Allowance;
use super::runs::Runs;
use super::scale::Scale;
use crate::Storable;
use crate::run::Attempt;
use crate::sink::Flow;

pub(crate) struct Sorter<'a, T, O> {
    records: Vec<T>,
    size: usize,
    scale: Scale,
    allowance: Allowance<'a>,
    runs: Runs<'a, T, O>,
}

impl<'a, T: Storable, O: Order<T>> Sorter<'a, T, O> {
    pub fn new(attempt: &'a Attempt<'a>, order: &'a O) -> Self {
        let allowance = Allowance::new(&attempt.engine.budget);
        Self {
            records: Vec::new(),
            size: 0,
            scale: Scale::new(),
            allowance,
            runs: Runs::new(attempt, order),
        }
    }

    #[inline]
    pub fn push(&mut self, record: T) -> Flow {
        self.size += size_of::<T>() + self.scale.heap(&record);
        self.records.push(record);
        if self.size > self.allowance.limit() && !self.allowance.grow_beyond(self.size) {
            let run = self.take_sorted();
            self.runs.add(run)?;
        }
        Ok(())
    }

    pub fn finish(mut self, take: impl FnMut(T) -> Flow) -> Flow {
        let run = self.take_sorted();
        if self.runs.is_empty() {
            return run.into_iter().try_for_each(take);
        }
        self.runs.add(run)?;
        self.allowance.release();
        self.runs.merge(take)
    }

    fn take_sorted(&mut self) -> Vec<T> {
        (self.size, self.scale) = (0, Scale::new());
        self.runs.order.sort(&mut self.records);
        mem::take(&mut self.records)
    }
}
