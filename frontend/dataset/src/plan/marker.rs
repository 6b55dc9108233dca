//! The root of a cached DataFrame's plan.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchemaRef, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

use super::extension;
use crate::entry::Entry;

/// Keeps an entry alive for as long as a plan holds this node, and vouches for a volatile one.
///
/// It does not force a hit. DataFusion may rewrite its input (to sort by a column that was
/// projected away, say), so the input must still match the entry's key.
#[derive(Clone)]
pub(crate) struct Marker {
    input: LogicalPlan,
    entry: Weak<Entry>,
    /// Absent inside another cached plan: lineage holds its ancestors' plans, not their blocks.
    owner: Option<Arc<Entry>>,
}

impl Marker {
    pub fn wrap(input: LogicalPlan, entry: Arc<Entry>) -> LogicalPlan {
        let marker = Self { input, entry: Arc::downgrade(&entry), owner: Some(entry) };
        marker.into_plan()
    }

    /// Takes the entries that `plan` owns out of it.
    ///
    /// Markers go, except those of volatile entries, which cannot be reached without one.
    pub fn disown(plan: LogicalPlan) -> Result<(LogicalPlan, Vec<Arc<Entry>>)> {
        let mut owned = Vec::new();
        let plan = plan.transform_up_with_subqueries(|node| {
            let Some(mut marker) = extension::<Self>(&node).cloned() else {
                return Ok(Transformed::no(node));
            };
            let Some(entry) = marker.owner.take() else {
                return Ok(Transformed::no(node));
            };
            let is_needed = entry.key.is_volatile;
            owned.push(entry);
            Ok(Transformed::yes(if is_needed { marker.into_plan() } else { marker.input }))
        })?;
        Ok((plan.data, owned))
    }

    pub(super) fn input(&self) -> &LogicalPlan {
        &self.input
    }

    pub(super) fn marks(&self, entry: &Entry) -> bool {
        std::ptr::eq(self.entry.as_ptr(), entry)
    }

    fn into_plan(self) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(self) })
    }
}

impl UserDefinedLogicalNodeCore for Marker {
    fn name(&self) -> &str {
        "Cached"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let Ok([input]) = <[_; 1]>::try_from(inputs) else {
            return internal_err!("a cache marker has exactly one input");
        };
        Ok(Self { input, entry: Weak::clone(&self.entry), owner: self.owner.clone() })
    }
}

impl fmt::Debug for Marker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Cached").field(&self.input).finish()
    }
}

impl PartialEq for Marker {
    fn eq(&self, other: &Self) -> bool {
        self.entry.ptr_eq(&other.entry) && self.input == other.input
    }
}

impl Eq for Marker {}

impl PartialOrd for Marker {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl Hash for Marker {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.input.hash(state);
    }
}
