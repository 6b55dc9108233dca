use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;

use super::key::{Domain, Key};
use crate::kernel::fold::{
    Summand, combine, count_and_sum, count_runs, count_within, map, reduce, scatter, sum,
    sum_within,
};
use crate::kernel::mask::{count_ones, select};
use crate::selection::mask_from;
use crate::{Column, ColumnarError, EncodedBatch, Result, Selection};

/// With few groups, neighbouring rows would wait for each other's sums, so each group gets this many
/// totals, and rows take them in turn.
const LANES: u32 = 4;
const MOST_SLOTS_WITH_LANES: usize = 256;
/// This many vectorised passes, each for one group and one column, cost less than one that scatters.
const MOST_MASKED_PASSES: usize = 8;

/// The groups among the selected rows of one chunk.
///
/// A row's slot is its keys' codes read as the digits of one number. The groups are the slots that
/// have rows.
#[derive(Debug, Clone)]
pub struct Groups {
    /// Each row's slot times `lanes`, plus its lane. `None` when all rows are one group.
    cells: Option<Vec<u32>>,
    rows: usize,
    lanes: usize,
    slot_count: usize,
    occupied: Vec<u32>,
    counts: Vec<i64>,
    /// The groups' sums of each of the columns that were given with the keys.
    pub(super) sums: Vec<Vec<i64>>,
}

impl Groups {
    /// Keys whose codes have more combinations than this are not grouped: each row stands alone.
    pub const MOST_SLOTS: usize = 1 << 14;

    /// The groups, and an array with each one's value for each key.
    pub(super) fn new(
        keys: &mut [Key],
        summed: &[&[i64]],
        chunk: &EncodedBatch,
        selection: &Selection,
    ) -> Result<(Self, Vec<ArrayRef>)> {
        let rows = selection.count();
        let coded = keys.iter_mut().map(|key| key.codes(chunk, selection));
        let (codes, domains): (Vec<_>, Vec<_>) =
            coded.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let slot_count = domains.iter().map(Domain::size).fold(1, usize::saturating_mul);
        if slot_count > Self::MOST_SLOTS {
            let values = domains.iter().zip(codes).map(|(domain, codes)| domain.values(codes));
            let groups = Self::of_slots((0..rows as u32).collect(), rows, rows, summed);
            return Ok((groups, values.collect::<Result<_>>()?));
        }
        let mut digits = codes.into_iter().zip(&domains);
        let mut slots = digits.next().map_or(vec![0], |(codes, _)| codes);
        for (codes, domain) in digits {
            let size = domain.size() as u32;
            combine(&mut slots, &codes, move |slot, code| slot * size + code);
        }
        let groups = Self::of_slots(slots, slot_count, rows, summed);
        let mut stride = slot_count as u32;
        let values = domains.iter().map(|domain| {
            let size = domain.size() as u32;
            stride /= size;
            domain.values(groups.occupied.iter().map(|slot| slot / stride % size).collect())
        });
        let values = values.collect::<Result<_>>()?;
        Ok((groups, values))
    }

    /// One slot may stand for all the rows.
    fn of_slots(mut cells: Vec<u32>, slot_count: usize, rows: usize, summed: &[&[i64]]) -> Self {
        let is_one = cells.first() == cells.last() && count_runs(&cells) == 1;
        let occupied = if is_one { vec![cells[0]] } else { (0..slot_count as u32).collect() };
        let has_lanes = !is_one && slot_count <= MOST_SLOTS_WITH_LANES;
        if has_lanes {
            let lanes: [u32; 256] = std::array::from_fn(|row| row as u32 % LANES);
            for cells in cells.chunks_mut(lanes.len()) {
                combine(cells, &lanes, |slot, lane| slot * LANES + lane);
            }
        }
        let mut groups = Self {
            cells: (!is_one).then_some(cells),
            rows,
            lanes: if has_lanes { LANES as usize } else { 1 },
            slot_count,
            occupied,
            counts: Vec::new(),
            sums: Vec::new(),
        };
        for columns in summed.chunks(3).chain(summed.is_empty().then_some(summed)) {
            let mut totals = groups.totals(columns);
            let mut counts = totals.iter().map(|&(count, _)| count);
            groups.occupied.retain(|_| counts.next() > Some(0));
            totals.retain(|&(count, _)| count > 0);
            groups.counts = totals.iter().map(|&(count, _)| count).collect();
            let sums = |column: usize| totals.iter().map(|(_, sums)| sums[column]).collect();
            groups.sums.extend((0..columns.len()).map(sums));
        }
        groups
    }

    /// The rows of each group, and its sums of up to three columns.
    fn totals<T: Summand>(&self, columns: &[&[T]]) -> Vec<(i64, [T; 3])> {
        let Some(cells) = &self.cells else {
            let sum =
                |column: usize| columns.get(column).map_or(T::default(), |values| sum(values));
            return vec![(self.rows as i64, std::array::from_fn(sum))];
        };
        if self.occupied.len() * columns.len().max(1) <= MOST_MASKED_PASSES {
            let span = self.lanes as u32;
            let totals = |slot: &u32| {
                let count = count_within(cells, slot * span, span);
                let sum = |column: usize| match columns.get(column) {
                    Some(values) if count > 0 => sum_within(cells, slot * span, span, values),
                    _ => T::default(),
                };
                (count.into(), std::array::from_fn(sum))
            };
            return self.occupied.iter().map(totals).collect();
        }
        let mut totals = vec![Default::default(); self.cell_count()];
        match *columns {
            [] => count_and_sum(&mut totals, cells, []),
            [a] => count_and_sum(&mut totals, cells, [a]),
            [a, b] => count_and_sum(&mut totals, cells, [a, b]),
            [a, b, c, ..] => count_and_sum(&mut totals, cells, [a, b, c]),
        }
        self.merged(&totals, |(count, sums), (more, others)| {
            (count + more, std::array::from_fn(|column| sums[column].plus(others[column])))
        })
    }

    /// One total for each group, out of those of its lanes.
    fn merged<T: Copy>(&self, totals: &[T], merge: impl Fn(T, T) -> T) -> Vec<T> {
        let total = |&slot: &u32| {
            let lanes = &totals[slot as usize * self.lanes..][..self.lanes];
            lanes[1..].iter().fold(lanes[0], |total, &lane| merge(total, lane))
        };
        self.occupied.iter().map(total).collect()
    }

    /// Room for every cell, as a power of two.
    fn cell_count(&self) -> usize {
        (self.slot_count * self.lanes).next_power_of_two()
    }

    /// The number of rows in each group.
    pub fn counts(&self) -> &[i64] {
        &self.counts
    }

    /// The place of each selected row's group.
    pub fn of_rows(&self) -> Vec<usize> {
        let Some(cells) = &self.cells else { return vec![0; self.rows] };
        let mut places = vec![0; self.slot_count * self.lanes];
        for (place, &slot) in self.occupied.iter().enumerate() {
            places[slot as usize * self.lanes..][..self.lanes].fill(place);
        }
        map(cells, |cell| places[cell as usize])
    }

    /// The number and the sum of each group's values that are not null, given one for each row.
    pub fn sum_floats(&self, values: &Float64Array) -> (Vec<i64>, Vec<f64>) {
        match values.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => {
                let valid = mask_from(nulls.inner());
                self.among(&valid).count_and_sum(&select(values.values(), &valid))
            }
            None => self.count_and_sum(values.values()),
        }
    }

    /// As [`Self::sum_floats`] of a column's selected rows. Its nulls are not decoded.
    pub fn sum_column(
        &self,
        column: &Column,
        selection: &Selection,
    ) -> Result<(Vec<i64>, Vec<f64>)> {
        let mut valid = selection.clone();
        column.retain_valid(&mut valid);
        if valid.is_empty() {
            return Ok((vec![0; self.occupied.len()], vec![0.0; self.occupied.len()]));
        }
        let values = column.decode(&valid)?;
        let floats = values.as_primitive_opt::<Float64Type>();
        let floats =
            floats.ok_or_else(|| ColumnarError::wrong_type("floats", values.data_type()))?;
        Ok(match column.selected_nulls(selection) {
            Some(nulls) => self.among(&mask_from(nulls.inner())).count_and_sum(floats.values()),
            None => self.count_and_sum(floats.values()),
        })
    }

    /// The same groups with only the rows that are `valid`, which may leave some empty. They are yet
    /// to be counted.
    pub(super) fn among(&self, valid: &[u64]) -> Self {
        Self {
            cells: self.cells.as_ref().map(|cells| select(cells, valid)),
            rows: count_ones(valid),
            occupied: self.occupied.clone(),
            counts: Vec::new(),
            sums: Vec::new(),
            ..*self
        }
    }

    /// As [`Self::counts`], also for groups from [`Self::among`].
    pub(super) fn count(&self) -> Vec<i64> {
        match self.counts.is_empty() {
            true => self.totals::<i64>(&[]).into_iter().map(|(count, _)| count).collect(),
            false => self.counts.clone(),
        }
    }

    pub(super) fn count_and_sum<T: Summand>(&self, values: &[T]) -> (Vec<i64>, Vec<T>) {
        self.totals(&[values]).into_iter().map(|(count, [sum, ..])| (count, sum)).unzip()
    }

    /// Folds the values of each group's rows. `op` is associative, and `start` its identity.
    pub(super) fn fold(
        &self,
        values: &[i64],
        start: i64,
        op: impl Fn(i64, i64) -> i64 + Copy,
    ) -> Vec<i64> {
        let Some(cells) = &self.cells else { return vec![reduce(values, start, op)] };
        let mut totals = vec![start; self.cell_count()];
        scatter(&mut totals, cells, values, op);
        self.merged(&totals, op)
    }
}
