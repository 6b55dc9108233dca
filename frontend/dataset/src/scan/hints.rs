//! What the operators above a scan learn, as they run, of the rows that they will not need. They still
//! check every row, so a scan is free to ignore it.

use std::sync::Arc;

use charcloth_storage_columnar::Predicate;
use datafusion::arrow::datatypes::Schema;
use datafusion::error::Result;
use datafusion::physical_expr::{DynamicFilterTracking, conjunction};
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;

use super::expression::{Expr, is_flat};
use super::leaders::Leaders;
use super::predicate::{self, column};
use crate::join::KeyColumn;

/// Columns are places in the stored schema.
#[derive(Debug, Clone, Default)]
pub(super) struct Hints {
    /// DataFusion's dynamic filters.
    pub filters: Vec<Expr>,
    /// Columns, and the keys of the joins that they have to match.
    pub keys: Vec<KeyColumn>,
    pub leaders: Option<Leaders>,
}

impl Hints {
    pub fn is_empty(&self) -> bool {
        self.filters.is_empty() && self.keys.is_empty() && self.leaders.is_none()
    }

    /// Whether to take a dynamic filter. A join's keys say as much at less cost. And a join whose
    /// filter is taken finds the bounds of its keys, which fails for some types.
    pub fn wants(&self, filter: &Expr, table: &Schema) -> bool {
        let is_sifted =
            |key: &&Expr| self.keys.iter().any(|(sifted, _)| column(key) == Some(*sifted));
        let keys = filter.children();
        keys.iter().all(|key| is_flat(key, table)) && !keys.iter().all(is_sifted)
    }

    pub fn follow(&self) -> Follower {
        let filter = conjunction(self.filters.iter().cloned());
        let (keys, leaders) = (self.keys.clone(), self.leaders);
        Follower { filter, tracking: None, keys, known_keys: 0, leaders, bound: None }
    }
}

/// One partition's view of the hints.
pub(super) struct Follower {
    filter: Expr,
    /// Begins with the first chunk, by when the joins above have built their tables.
    tracking: Option<DynamicFilterTracking>,
    keys: Vec<KeyColumn>,
    known_keys: usize,
    /// The scan turns these into `bound` before it reads its first chunk.
    pub leaders: Option<Leaders>,
    pub bound: Option<Predicate>,
}

impl Follower {
    /// All the hints as one, if any has changed since the last call.
    pub fn changed(&mut self, table: &Schema) -> Result<Option<Predicate>> {
        let is_first = self.tracking.is_none();
        let tracking =
            self.tracking.get_or_insert_with(|| DynamicFilterTracking::classify(&self.filter));
        let has_changed = tracking.watcher().is_some_and(|watcher| watcher.changed());
        let known: Vec<_> =
            self.keys.iter().filter_map(|(column, keys)| Some((*column, keys.tests()?))).collect();
        let known_before = std::mem::replace(&mut self.known_keys, known.len());
        if !(is_first || has_changed || self.known_keys != known_before) {
            return Ok(None);
        }
        let keys = known.iter().flat_map(|(column, tests)| {
            tests.iter().map(move |test| Predicate::Matches(*column, test.clone()))
        });
        let filter = predicate::hint(&snapshot_physical_expr(Arc::clone(&self.filter))?, table)?;
        Ok(Some(Predicate::all(keys.chain(self.bound.clone()).chain([filter]))))
    }

    /// Whether more rows may yet tighten the hints.
    pub fn awaits_rows(&self) -> bool {
        matches!(self.tracking, Some(DynamicFilterTracking::Watching(_)))
    }
}
