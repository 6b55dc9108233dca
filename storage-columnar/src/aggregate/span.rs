use std::ops::RangeInclusive;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::arithmetic::Evaluator;
use super::{Fold, Measure, Totals};
use crate::kernel::fold::{map, scatter};
use crate::{EncodedBatch, Result, Selection, ordinal};

/// Groups any number of chunks by one column whose ordinals lie in a known span. A key's place in
/// the span is its group, so nothing is hashed. Sums of all the chunks must fit in 64 bits.
#[derive(Debug)]
pub struct SpanAggregator {
    column: usize,
    keys: RangeInclusive<i64>,
    measures: Vec<Measure>,
    /// A slot for each key, then one for the null key, then a spare one for null values.
    rows: Vec<i64>,
    /// Its counts are of the null values, since most measures have none.
    totals: Vec<Totals>,
    /// The slots before this have been taken.
    taken: usize,
}

impl SpanAggregator {
    /// The bytes that one would hold.
    pub fn memory_size(keys: &RangeInclusive<i64>, measures: &[Measure]) -> usize {
        slot_count(keys).saturating_mul(size_of::<i64>() * (1 + 2 * measures.len()))
    }

    /// Every ordinal of `column` must be among `keys`.
    pub fn new(column: usize, keys: RangeInclusive<i64>, measures: Vec<Measure>) -> Self {
        let slots = slot_count(&keys);
        let start = |measure: &Measure| Totals {
            counts: vec![0; slots],
            values: vec![measure.fold.start(); slots],
        };
        Self {
            column,
            keys,
            rows: vec![0; slots],
            totals: measures.iter().map(start).collect(),
            measures,
            taken: 0,
        }
    }

    fn null_slot(&self) -> u32 {
        self.keys.end().abs_diff(*self.keys.start()) as u32 + 1
    }

    /// Adds the selected rows.
    pub fn push(&mut self, chunk: &EncodedBatch, selection: &Selection) -> Result<()> {
        let (key, first, null) = (chunk.column(self.column)?, *self.keys.start(), self.null_slot());
        let mut slots = map(&key.integers(selection)?, move |key| key.wrapping_sub(first) as u32);
        if let Some(nulls) = key.selected_nulls(selection) {
            (!nulls.inner()).set_indices().for_each(|row| slots[row] = null);
        }
        scatter(&mut self.rows, &slots, &slots, |rows, _| rows + 1);

        let spare = null + 1;
        let mut evaluator = Evaluator::new(chunk, selection);
        for (measure, totals) in self.measures.iter().zip(&mut self.totals) {
            let without_nulls = evaluator.nulls(&measure.of)?.map(|nulls| {
                let mut slots = slots.clone();
                for row in (!nulls.inner()).set_indices() {
                    totals.counts[slots[row] as usize % self.rows.len()] += 1;
                    slots[row] = spare;
                }
                slots
            });
            let (slots, totals) = (without_nulls.as_ref().unwrap_or(&slots), &mut totals.values);
            match measure.fold {
                Fold::Count => {}
                Fold::Sum => {
                    scatter(totals, slots, &evaluator.values(&measure.of)?, i64::wrapping_add)
                }
                Fold::Min => scatter(totals, slots, &evaluator.values(&measure.of)?, i64::min),
                Fold::Max => scatter(totals, slots, &evaluator.values(&measure.of)?, i64::max),
            }
        }
        Ok(())
    }

    /// Takes up to `most` more of the keys that have rows, as values of `key_type`, and the figures of
    /// each measure. No rows may be added afterwards.
    pub fn take(&mut self, most: usize, key_type: &DataType) -> Result<(ArrayRef, Vec<Totals>)> {
        let null = self.null_slot() as usize;
        let (mut groups, mut found) = (vec![0; most.min(null + 1)], 0);
        // Without a branch on each slot, which could not be predicted.
        while found < groups.len() && self.taken <= null {
            groups[found] = self.taken;
            found += usize::from(self.rows[self.taken] > 0);
            self.taken += 1;
        }
        groups.truncate(found);
        let keys = groups.iter().map(|&slot| self.keys.start().wrapping_add(slot as i64));
        let keys: Vec<_> = keys.collect();
        let nulls = (groups.last() == Some(&null))
            .then(|| NullBuffer::from_iter(groups.iter().map(|&slot| slot != null)));
        let totals = self.totals.iter().map(|totals| Totals {
            counts: groups.iter().map(|&slot| self.rows[slot] - totals.counts[slot]).collect(),
            values: groups.iter().map(|&slot| totals.values[slot]).collect(),
        });
        Ok((ordinal::to_array(key_type, &keys, nulls)?, totals.collect()))
    }
}

fn slot_count(keys: &RangeInclusive<i64>) -> usize {
    let slots = (keys.end().abs_diff(*keys.start()) as usize).checked_add(3);
    slots.and_then(usize::checked_next_power_of_two).unwrap_or(usize::MAX)
}
