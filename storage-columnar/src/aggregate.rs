//! Partial aggregation of one chunk at a time, on codes and narrow integers.

mod arithmetic;
mod groups;
mod key;
mod slots;
mod span;

use arrow::array::ArrayRef;

pub use self::arithmetic::Arithmetic;
use self::arithmetic::Evaluator;
pub use self::groups::Groups;
pub use self::key::Key;
pub use self::slots::{SlotKeys, Slots};
pub use self::span::SpanAggregator;
use crate::kernel::mask::select;
use crate::selection::mask_from;
use crate::{Bounds, EncodedBatch, Result, Selection};

/// How a group's values are folded into one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    /// Only their number is wanted, so they may be of any type.
    Count,
    /// Their sum. The caller makes sure that one chunk's fits in 64 bits.
    Sum,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

impl Fold {
    /// What no values come to.
    fn start(self) -> i64 {
        match self {
            Self::Count | Self::Sum => 0,
            Self::Min => i64::MAX,
            Self::Max => i64::MIN,
        }
    }

    /// The number of each group's values, and what they come to. A count needs none.
    fn over(self, groups: &Groups, values: Option<&[i64]>) -> (Vec<i64>, Vec<i64>) {
        match (self, values) {
            (Self::Min, Some(values)) => {
                (groups.count(), groups.fold(values, self.start(), i64::min))
            }
            (Self::Max, Some(values)) => {
                (groups.count(), groups.fold(values, self.start(), i64::max))
            }
            (_, Some(values)) => groups.count_and_sum(values),
            (_, None) => {
                let counts = groups.count();
                (counts.clone(), counts)
            }
        }
    }
}

/// A figure to compute for each group, of the rows where none of its columns is null.
#[derive(Debug, Clone, PartialEq)]
pub struct Measure {
    /// How the values are folded.
    pub fold: Fold,
    /// The value of each row.
    pub of: Arithmetic,
}

/// One measure's figures, with an entry for each group of each chunk.
#[derive(Debug, Clone, Default)]
pub struct Totals {
    /// The number of values that were folded.
    pub counts: Vec<i64>,
    /// What they came to, which means nothing if there were none.
    pub values: Vec<i64>,
}

/// Groups chunks and collects their partial results. A group comes once for each chunk that has it,
/// and the caller merges them.
#[derive(Debug)]
pub struct Aggregator {
    keys: Vec<Key>,
    measures: Vec<Measure>,
    key_values: Vec<Vec<ArrayRef>>,
    totals: Vec<Totals>,
    groups: usize,
}

impl Aggregator {
    /// With no keys, each chunk is one group.
    pub fn new(keys: Vec<Key>, measures: Vec<Measure>) -> Self {
        let (key_values, totals) =
            (vec![Vec::new(); keys.len()], vec![Totals::default(); measures.len()]);
        Self { keys, measures, key_values, totals, groups: 0 }
    }

    /// Adds the groups of the selected rows, of which there must be some. Returns them, for the caller
    /// to compute figures of its own.
    pub fn push(&mut self, chunk: &EncodedBatch, selection: &Selection) -> Result<Groups> {
        let is_whole = self.keys.is_empty() && selection.is_all();
        let mut evaluator = Evaluator::new(chunk, selection);
        let (mut summed, mut others) = (Vec::new(), Vec::new());
        for (measure, totals) in self.measures.iter().zip(&mut self.totals) {
            if is_whole && measure.read_off(chunk, totals)? {
                continue;
            }
            match (measure.fold, evaluator.nulls(&measure.of)?) {
                (Fold::Sum, None) => summed.push((evaluator.values(&measure.of)?, totals)),
                (_, nulls) => others.push((measure, nulls, totals)),
            }
        }

        let columns: Vec<_> = summed.iter().map(|(values, _)| &values[..]).collect();
        let (groups, key_values) = Groups::new(&mut self.keys, &columns, chunk, selection)?;
        self.key_values.iter_mut().zip(key_values).for_each(|(all, values)| all.push(values));
        for ((_, totals), sums) in summed.into_iter().zip(&groups.sums) {
            totals.counts.extend(groups.counts());
            totals.values.extend(sums);
        }
        for (measure, nulls, totals) in others {
            let values = match measure.fold {
                Fold::Count => None,
                _ => Some(evaluator.values(&measure.of)?),
            };
            let values = values.as_deref().map(Vec::as_slice);
            let (counts, folded) = match nulls.map(|nulls| mask_from(nulls.inner())) {
                Some(valid) => {
                    let values = values.map(|all| select(all, &valid));
                    measure.fold.over(&groups.among(&valid), values.as_deref())
                }
                None => measure.fold.over(&groups, values),
            };
            totals.counts.extend(counts);
            totals.values.extend(folded);
        }
        self.groups += groups.counts().len();
        Ok(groups)
    }

    /// The number of groups that are waiting to be taken.
    pub fn pending(&self) -> usize {
        self.groups
    }

    /// Takes the waiting groups, of which there must be some: an array for each key, and the figures
    /// of each measure.
    pub fn take(&mut self) -> Result<(Vec<ArrayRef>, Vec<Totals>)> {
        self.groups = 0;
        let keys = self.key_values.iter_mut().map(|parts| {
            let parts = std::mem::take(parts);
            Ok(arrow::compute::concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?)
        });
        Ok((keys.collect::<Result<_>>()?, self.totals.iter_mut().map(std::mem::take).collect()))
    }
}

impl Measure {
    /// Adds the figure of a whole chunk from its statistics, if they have it.
    fn read_off(&self, chunk: &EncodedBatch, totals: &mut Totals) -> Result<bool> {
        let Arithmetic::Column(column) = self.of else { return Ok(false) };
        let statistics = chunk.column(column)?.statistics();
        let count = (statistics.rows - statistics.nulls) as i64;
        totals.values.push(match (self.fold, &statistics.bounds) {
            (Fold::Count, _) => count,
            (Fold::Sum, Bounds::Ordinals { sum, .. }) => *sum as i64,
            (Fold::Min, Bounds::Ordinals { min, .. }) => *min as i64,
            (Fold::Max, Bounds::Ordinals { max, .. }) => *max as i64,
            _ => return Ok(false),
        });
        totals.counts.push(count);
        Ok(true)
    }
}
