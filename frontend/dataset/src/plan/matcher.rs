//! Chooses the entry that serves a node of a plan.

use std::sync::Arc;

use datafusion::config::CatalogOptions;
use datafusion::logical_expr::LogicalPlan;

use super::key::{Fit, beneath_rename, is_whole, peel};
use super::pattern::Probe;
use super::{Marker, extension};
use crate::catalog::resolve;
use crate::entry::Entry;

/// The entries that one plan may read.
pub(crate) struct Matcher<'a> {
    pub(super) entries: Vec<Arc<Entry>>,
    pub(super) catalog: &'a CatalogOptions,
}

/// An entry that serves a node.
pub(super) struct Hit<'a> {
    pub entry: &'a Arc<Entry>,
    pub fit: Fit,
    /// Whether the node is the entry's own marker or name.
    is_direct: bool,
}

impl<'a> Matcher<'a> {
    pub fn new(entries: Vec<Arc<Entry>>, catalog: &'a CatalogOptions) -> Self {
        Self { entries, catalog }
    }

    pub(super) fn among(&self, keep: impl Fn(&Entry) -> bool) -> Self {
        Self::new(self.entries.iter().filter(|entry| keep(entry)).cloned().collect(), self.catalog)
    }

    /// The entry that is the whole of an analysed plan, rather than one that merely serves it.
    pub fn entry_of(&self, plan: &LogicalPlan) -> Option<Arc<Entry>> {
        let is_part_of_table = matches!(peel(plan), LogicalPlan::TableScan(s) if !is_whole(s));
        std::iter::successors(Some(plan), |&node| beneath_rename(node))
            .filter_map(|node| self.best(node))
            .filter(|hit| !(is_part_of_table && hit.entry.key.table().is_some()))
            .find(|hit| hit.fit == Fit::Exact || hit.is_direct)
            .map(|hit| Arc::clone(hit.entry))
    }

    pub(super) fn best(&self, node: &LogicalPlan) -> Option<Hit<'_>> {
        let core = peel(node);
        let is_core = std::ptr::eq(core, node);
        let probe = Probe::new(core);
        let hits = self.entries.iter().filter_map(|entry| {
            let key = &entry.key;
            // A table is swapped at its scan, under whatever renames it.
            let is_direct = !is_core && key.table().is_none() && self.names(node, entry);
            if !is_direct && (!is_core || key.is_volatile) {
                return None;
            }
            let fit = key.fit(&probe)?;
            Some(Hit { entry, fit, is_direct })
        });
        hits.max_by_key(|hit| (hit.fit, hit.entry.id))
    }

    fn names(&self, node: &LogicalPlan, entry: &Entry) -> bool {
        match node {
            LogicalPlan::SubqueryAlias(view) => entry.claims.any_name(|name| {
                name.table() == view.alias.table()
                    && resolve(name, self.catalog) == resolve(&view.alias, self.catalog)
            }),
            _ => extension::<Marker>(node).is_some_and(|marker| marker.marks(entry)),
        }
    }
}
