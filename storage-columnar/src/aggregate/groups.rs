use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;

use crate::distinct::Distinct;
use crate::function::{codes_with_nulls, entries_with_nulls};
use crate::kernel::fold::{combine, count_and_sum, reduce, scatter};
use crate::{Coded, EncodedBatch, Memo, Result, Selection};

/// With few groups, neighbouring rows would wait for each other's sums, so each group gets this many
/// totals, and rows take them in turn.
const LANES: usize = 4;
const MOST_SLOTS_WITH_LANES: usize = 64;

/// What rows are grouped by.
#[derive(Debug, Clone)]
pub enum Key {
    /// A column's value.
    Column(usize),
    /// The result of the caller's function.
    Computed(Memo),
}

/// What a key's codes stand for in one chunk.
enum Domain<'a> {
    /// The entries of a column, and null after them if it has any.
    Entries(&'a dyn Coded, usize),
    Values(ArrayRef),
}

impl Key {
    /// The columns that it reads.
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Column(column) => std::slice::from_ref(column),
            Self::Computed(memo) => memo.function.columns(),
        }
    }

    /// A code for each selected row.
    fn codes<'a>(
        &mut self,
        chunk: &'a EncodedBatch,
        selection: &Selection,
    ) -> Result<(Vec<u32>, Domain<'a>)> {
        let values = match self {
            Self::Column(column) => {
                let column = chunk.column(*column)?;
                if let Some(coded) = column.coded() {
                    let size = coded.entry_count() + usize::from(column.valid().is_some());
                    return Ok((
                        codes_with_nulls(column, coded, selection)?,
                        Domain::Entries(coded, size),
                    ));
                }
                column.decode(selection)?
            }
            Self::Computed(memo) => match memo.look_up(chunk, selection)? {
                Some((places, results)) => return Ok((places, Domain::Values(results))),
                None => memo.function.evaluate_selected(chunk, selection)?,
            },
        };
        Ok(match Distinct::of(&values, values.len() / 2) {
            Some(distinct) => {
                let values = distinct.values(&values)?;
                (distinct.codes, Domain::Values(values))
            }
            None => ((0..values.len() as u32).collect(), Domain::Values(values)),
        })
    }
}

impl Domain<'_> {
    fn size(&self) -> usize {
        match self {
            Self::Entries(_, size) => *size,
            Self::Values(values) => values.len(),
        }
    }

    fn values(&self, codes: Vec<u32>) -> Result<ArrayRef> {
        match self {
            Self::Entries(coded, _) => entries_with_nulls(*coded, &codes),
            Self::Values(values) => Ok(take(values, &UInt32Array::from(codes), None)?),
        }
    }
}

/// The groups among the selected rows of one chunk.
///
/// A row's slot is its keys' codes read as the digits of one number. The groups are the slots that
/// have rows.
#[derive(Debug, Clone)]
pub struct Groups {
    /// Each row's slot times `lanes`, plus its lane. Empty when all rows are one group.
    cells: Vec<u32>,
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
            return Ok((
                Self::of_slots((0..rows as u32).collect(), rows, summed),
                values.collect::<Result<_>>()?,
            ));
        }
        let mut digits = codes.into_iter().zip(&domains);
        let Some((mut slots, _)) = digits.next() else {
            let whole = Self {
                cells: Vec::new(),
                lanes: 1,
                slot_count,
                occupied: vec![0],
                counts: vec![rows as i64],
                sums: summed
                    .iter()
                    .map(|values| vec![reduce(values, 0, i64::wrapping_add)])
                    .collect(),
            };
            return Ok((whole, Vec::new()));
        };
        for (codes, domain) in digits {
            let size = domain.size() as u32;
            combine(&mut slots, &codes, move |slot, code| slot * size + code);
        }
        let groups = Self::of_slots(slots, slot_count, summed);
        let mut stride = slot_count as u32;
        let values = domains.iter().map(|domain| {
            let size = domain.size() as u32;
            stride /= size;
            domain.values(groups.occupied.iter().map(|slot| slot / stride % size).collect())
        });
        let values = values.collect::<Result<_>>()?;
        Ok((groups, values))
    }

    fn of_slots(mut cells: Vec<u32>, slot_count: usize, summed: &[&[i64]]) -> Self {
        let lanes = if slot_count <= MOST_SLOTS_WITH_LANES { LANES } else { 1 };
        if lanes > 1 {
            for (row, cell) in (0..cells.len() as u32).zip(&mut cells) {
                *cell = *cell * LANES as u32 + row % LANES as u32;
            }
        }
        let mut groups = Self {
            cells,
            lanes,
            slot_count,
            occupied: Vec::new(),
            counts: Vec::new(),
            sums: Vec::new(),
        };
        for columns in summed.chunks(3).chain(summed.is_empty().then_some(summed)) {
            let mut totals = vec![[0; 4]; groups.cell_count()];
            match *columns {
                [] => count_and_sum(&mut totals, &groups.cells, []),
                [a] => count_and_sum(&mut totals, &groups.cells, [a]),
                [a, b] => count_and_sum(&mut totals, &groups.cells, [a, b]),
                [a, b, c, ..] => count_and_sum(&mut totals, &groups.cells, [a, b, c]),
            }
            let total = |slot: u32, figure: usize| {
                let cells = &totals[slot as usize * lanes..][..lanes];
                cells.iter().fold(0i64, |total, cell| total.wrapping_add(cell[figure]))
            };
            if groups.occupied.is_empty() {
                groups.occupied =
                    (0..slot_count as u32).filter(|&slot| total(slot, 0) > 0).collect();
            }
            let mut figures = (0..=columns.len())
                .map(|figure| groups.occupied.iter().map(|&slot| total(slot, figure)).collect());
            groups.counts = figures.next().unwrap_or_default();
            groups.sums.extend(figures);
        }
        groups
    }

    /// Room for every cell and a spare one, as a power of two.
    fn cell_count(&self) -> usize {
        (self.slot_count * self.lanes + 1).next_power_of_two()
    }

    /// The number of rows in each group.
    pub fn counts(&self) -> &[i64] {
        &self.counts
    }

    /// The place of each selected row's group.
    pub fn of_rows(&self) -> Vec<usize> {
        if self.cells.is_empty() {
            return vec![0; self.counts.iter().sum::<i64>() as usize];
        }
        let mut places = vec![0; self.slot_count * self.lanes];
        for (place, &slot) in self.occupied.iter().enumerate() {
            places[slot as usize * self.lanes..][..self.lanes].fill(place);
        }
        self.cells.iter().map(|&cell| places[cell as usize]).collect()
    }

    /// The same groups, with the null rows moved to a spare slot.
    pub(super) fn without(&self, nulls: Option<&NullBuffer>) -> Cow<'_, Self> {
        let Some(nulls) = nulls else { return Cow::Borrowed(self) };
        let mut groups = self.clone();
        groups.cells.resize(nulls.len(), 0);
        let spare = (self.slot_count * self.lanes) as u32;
        (!nulls.inner()).set_indices().for_each(|row| groups.cells[row] = spare);
        groups.counts = groups.scatter(&groups.cells, 0, |count, _| count + 1, i64::wrapping_add);
        Cow::Owned(groups)
    }

    /// Folds the values of each group's rows. `op` is associative, and `start` its identity.
    pub(super) fn fold(
        &self,
        values: &[i64],
        start: i64,
        op: impl Fn(i64, i64) -> i64 + Copy,
    ) -> Vec<i64> {
        match self.cells.is_empty() {
            true => vec![reduce(values, start, op)],
            false => self.scatter(values, start, op, op),
        }
    }

    fn scatter<T: Copy>(
        &self,
        values: &[T],
        start: i64,
        add: impl Fn(i64, T) -> i64,
        merge: impl Fn(i64, i64) -> i64,
    ) -> Vec<i64> {
        let mut totals = vec![start; self.cell_count()];
        scatter(&mut totals, &self.cells, values, add);
        let lanes = |slot: u32| &totals[slot as usize * self.lanes..][..self.lanes];
        self.occupied
            .iter()
            .map(|&slot| lanes(slot).iter().fold(start, |a, &b| merge(a, b)))
            .collect()
    }
}
