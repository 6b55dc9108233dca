use std::time::Instant;

use crate::{Described, EncodedBatch, Predicate, Result, Selection, Verdict};

/// A hint is kept while it drops at least this share of the rows that it sees.
const USEFUL_SHARE: f64 = 0.3;
/// A hint that drops too little is tried again after this many chunks.
const REST: u32 = 15;

/// Picks the rows of one chunk after another, and learns which conditions to try first.
///
/// Conditions that cannot fail run first, those that drop the most rows for their time ahead of the
/// others. Computed ones follow in the order given, so none meets a row that it would not have met.
#[derive(Debug)]
pub struct Filter {
    conditions: Vec<Condition>,
}

#[derive(Debug)]
struct Condition {
    predicate: Predicate,
    is_hint: bool,
    is_computed: bool,
    /// Moving averages of the share of rows dropped, and of the seconds taken.
    dropped: f64,
    seconds: f64,
    resting: u32,
}

impl Filter {
    /// A filter that passes the rows for which `predicate` holds.
    pub fn new(predicate: Predicate) -> Self {
        let mut filter = Self { conditions: Vec::new() };
        filter.add(predicate, false);
        filter
    }

    /// Replaces the hint: a condition that the reader will check again, such as a join's or a top-k's.
    /// Its parts are applied while they pay, and never cause an error.
    pub fn set_hint(&mut self, hint: Predicate) {
        self.conditions.retain(|condition| !condition.is_hint);
        self.add(hint, true);
    }

    fn add(&mut self, predicate: Predicate, is_hint: bool) {
        self.conditions.extend(predicate.conjuncts().into_iter().map(|predicate| Condition {
            is_computed: predicate.is_computed(),
            predicate,
            is_hint,
            dropped: 0.5,
            seconds: 0.0,
            resting: 0,
        }));
        self.reorder();
    }

    /// The columns that it reads, perhaps more than once.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.conditions.iter().flat_map(|condition| condition.predicate.columns())
    }

    /// Whether the statistics show that no row passes.
    pub fn skips(&self, rows: &impl Described) -> Result<bool> {
        for condition in &self.conditions {
            if condition.predicate.verdict(rows)? == Verdict::Never {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The rows that pass.
    pub fn select(&mut self, chunk: &EncodedBatch) -> Result<Selection> {
        let mut selection = Selection::all(chunk.rows());
        self.retain(chunk, &mut selection)?;
        Ok(selection)
    }

    /// Keeps the selected rows that pass.
    pub fn retain(&mut self, chunk: &EncodedBatch, selection: &mut Selection) -> Result<()> {
        for condition in &mut self.conditions {
            if selection.is_empty() {
                break;
            }
            condition.apply(chunk, selection)?;
        }
        self.reorder();
        Ok(())
    }

    fn reorder(&mut self) {
        self.conditions.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
    }
}

impl Condition {
    /// Lowest first. The sort is stable, so computed conditions keep their order.
    fn rank(&self) -> f64 {
        match (self.is_computed, self.is_hint) {
            (false, _) => self.seconds / (self.dropped + 1e-3),
            (true, false) => f64::MAX,
            (true, true) => f64::INFINITY,
        }
    }

    fn apply(&mut self, chunk: &EncodedBatch, selection: &mut Selection) -> Result<()> {
        if self.resting > 0 {
            self.resting -= 1;
            return Ok(());
        }
        let (start, before) = (Instant::now(), selection.count());
        if self.is_hint && self.is_computed {
            let mut passing = selection.clone();
            match self.predicate.retain(chunk, &mut passing) {
                Ok(()) => *selection = passing,
                Err(_) => self.resting = u32::MAX,
            }
        } else {
            self.predicate.retain(chunk, selection)?;
        }
        self.dropped = f64::midpoint(self.dropped, 1.0 - selection.count() as f64 / before as f64);
        self.seconds = f64::midpoint(self.seconds, start.elapsed().as_secs_f64());
        if self.is_hint && self.dropped < USEFUL_SHARE {
            self.resting = self.resting.max(REST);
        }
        Ok(())
    }
}
