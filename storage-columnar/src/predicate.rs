use arrow::array::{ArrayRef, AsArray};

use crate::kernel::mask::mark;
use crate::selection::{empty_mask, true_rows};
use crate::{
    ColumnarError, Described, EncodedBatch, Mask, Memo, Result, Selection, Statistics, Test,
};

/// A condition on a row, which holds or does not: SQL's unknown does not.
#[derive(Debug, Clone)]
pub enum Predicate {
    /// The column is null.
    IsNull(usize),
    /// The column is not null.
    IsNotNull(usize),
    /// The column is not null, and passes the test.
    Matches(usize, Test),
    /// The caller's function gives true.
    Computed(Memo),
    /// All hold. Each sees only the rows that passed those before it.
    And(Vec<Predicate>),
    /// Any holds. Each sees only the rows that failed those before it.
    Or(Vec<Predicate>),
}

/// What statistics say of a predicate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// No row passes.
    Never,
    /// The rows have to be read.
    Maybe,
    /// Every row passes.
    Always,
}

impl Verdict {
    fn of_nulls(statistics: &Statistics, is_null: bool) -> Self {
        match if is_null { statistics.nulls } else { statistics.rows - statistics.nulls } {
            0 => Self::Never,
            passing if passing == statistics.rows => Self::Always,
            _ => Self::Maybe,
        }
    }
}

impl Predicate {
    /// Holds where all of `parts` do. Sets on one column become one.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, true)
    }

    /// Holds where any of `parts` does. Sets on one column become one.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, false)
    }

    fn join(parts: impl IntoIterator<Item = Self>, all: bool) -> Self {
        let mut joined: Vec<Self> = Vec::new();
        for part in parts.into_iter().flat_map(|part| part.into_parts(all)) {
            if !joined.iter_mut().any(|earlier| earlier.absorb(&part, all)) {
                joined.push(part);
            }
        }
        match <[Self; 1]>::try_from(joined) {
            Ok([only]) => only,
            Err(parts) if all => Self::And(parts),
            Err(parts) => Self::Or(parts),
        }
    }

    /// The conditions that must all hold.
    pub fn conjuncts(self) -> Vec<Self> {
        self.into_parts(true)
    }

    fn into_parts(self, all: bool) -> Vec<Self> {
        match (self, all) {
            (Self::And(parts), true) | (Self::Or(parts), false) => parts,
            (other, _) => vec![other],
        }
    }

    fn absorb(&mut self, other: &Self, all: bool) -> bool {
        let (Self::Matches(column, test), Self::Matches(other_column, other)) = (self, other)
        else {
            return false;
        };
        match (test, other) {
            _ if column != other_column => return false,
            (Test::Ordinals(a), Test::Ordinals(b)) => {
                *a = if all { a.intersection(b) } else { a.union(b) }
            }
            (Test::Strings(a), Test::Strings(b)) => {
                *a = if all { a.intersection(b) } else { a.union(b) }
            }
            _ => return false,
        }
        true
    }

    /// The columns that it reads, perhaps more than once.
    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::IsNull(column) | Self::IsNotNull(column) | Self::Matches(column, _) => {
                vec![*column]
            }
            Self::Computed(memo) => memo.function.columns().to_vec(),
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::columns).collect(),
        }
    }

    /// Whether it calls a function, which may fail.
    pub fn is_computed(&self) -> bool {
        match self {
            Self::Computed(_) => true,
            Self::And(parts) | Self::Or(parts) => parts.iter().any(Self::is_computed),
            _ => false,
        }
    }

    /// What the statistics say.
    pub fn verdict(&self, rows: &impl Described) -> Result<Verdict> {
        Ok(match self {
            Self::IsNull(column) => Verdict::of_nulls(rows.statistics(*column)?, true),
            Self::IsNotNull(column) => Verdict::of_nulls(rows.statistics(*column)?, false),
            Self::Matches(column, test) => {
                let statistics = rows.statistics(*column)?;
                match test.outcome_within(&statistics.bounds) {
                    Some(true) => Verdict::of_nulls(statistics, false),
                    Some(false) => Verdict::Never,
                    None => Verdict::of_nulls(statistics, false).min(Verdict::Maybe),
                }
            }
            Self::Computed(_) => Verdict::Maybe,
            Self::And(parts) => parts
                .iter()
                .try_fold(Verdict::Always, |all, part| part.verdict(rows).map(|v| v.min(all)))?,
            Self::Or(parts) => parts
                .iter()
                .try_fold(Verdict::Never, |any, part| part.verdict(rows).map(|v| v.max(any)))?,
        })
    }

    /// Keeps the selected rows for which it holds.
    pub(crate) fn retain(&mut self, chunk: &EncodedBatch, selection: &mut Selection) -> Result<()> {
        match self.verdict(chunk)? {
            Verdict::Maybe if !selection.is_empty() => self.retain_by_value(chunk, selection)?,
            Verdict::Never => selection.clear(),
            _ => {}
        }
        Ok(())
    }

    fn retain_by_value(&mut self, chunk: &EncodedBatch, selection: &mut Selection) -> Result<()> {
        match self {
            Self::IsNull(column) => {
                selection.remove(chunk.column(*column)?.valid().unwrap_or_default())
            }
            Self::IsNotNull(column) => chunk.column(*column)?.retain_valid(selection),
            Self::Matches(column, test) => chunk.column(*column)?.retain(test, selection)?,
            Self::Computed(memo) => selection.retain_selected(&compute(memo, chunk, selection)?),
            Self::And(parts) => {
                parts.iter_mut().try_for_each(|part| part.retain(chunk, selection))?
            }
            Self::Or(parts) => {
                let mut failing = selection.clone();
                for part in parts {
                    let mut passing = failing.clone();
                    part.retain(chunk, &mut passing)?;
                    failing.remove(passing.mask());
                }
                selection.remove(failing.mask());
            }
        }
        Ok(())
    }
}

/// One bit for each selected row, set where the function gives true.
fn compute(memo: &mut Memo, chunk: &EncodedBatch, selection: &Selection) -> Result<Mask> {
    let truths = |results: ArrayRef| match results.as_boolean_opt() {
        Some(results) => Ok(true_rows(results)),
        None => Err(ColumnarError::wrong_type("booleans", results.data_type())),
    };
    let Some((places, results)) = memo.look_up(chunk, selection)? else {
        return truths(memo.function.evaluate_selected(chunk, selection)?);
    };
    // The results are distinct, so at most one is true.
    let true_place = truths(results)?.first().map_or(64, |word| word.trailing_zeros());
    let mut mask = empty_mask(places.len());
    mark(&places, &mut mask, move |place| place == true_place);
    Ok(mask)
}
