//! Strict equality of plans. DataFusion's own ignores sources, and the time zones of literals.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::{Discriminant, discriminant};

use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::{for_each_expr, for_each_node};
use crate::source::Source;

/// A plan, ready to be compared with the nodes of many queries.
pub(super) struct Pattern {
    plan: LogicalPlan,
    shape: Shape,
    details: Details,
}

/// A node of a query, ready to be compared with many patterns.
pub(super) struct Probe<'a> {
    plan: &'a LogicalPlan,
    shape: Shape,
    details: OnceCell<Option<Details>>,
}

/// What rules out most pairs, without a look beneath the root.
type Shape = (Discriminant<LogicalPlan>, usize);

#[derive(PartialEq)]
struct Details {
    digest: u64,
    literal_types: Vec<DataType>,
    sources: Vec<Source>,
}

impl Pattern {
    pub fn new(plan: &LogicalPlan) -> Result<Self> {
        Ok(Self { plan: plan.clone(), shape: shape(plan), details: Details::of(plan)? })
    }

    pub fn plan(&self) -> &LogicalPlan {
        &self.plan
    }

    pub fn matches(&self, probe: &Probe) -> bool {
        self.shape == probe.shape
            && probe.details() == Some(&self.details)
            && *probe.plan == self.plan
    }
}

impl<'a> Probe<'a> {
    pub fn new(plan: &'a LogicalPlan) -> Self {
        Self { plan, shape: shape(plan), details: OnceCell::new() }
    }

    pub fn plan(&self) -> &'a LogicalPlan {
        self.plan
    }

    fn details(&self) -> Option<&Details> {
        self.details.get_or_init(|| Details::of(self.plan).ok()).as_ref()
    }
}

impl Details {
    fn of(plan: &LogicalPlan) -> Result<Self> {
        let (mut sources, mut literal_types) = (Vec::new(), Vec::new());
        for_each_node(plan, |node| {
            if let LogicalPlan::TableScan(scan) = node {
                sources.push(Source::new(&scan.source));
            }
            for_each_expr(node, |expr| {
                if let Expr::Literal(value, _) = expr {
                    literal_types.push(value.data_type());
                }
            })
        })?;
        let mut hasher = DefaultHasher::new();
        (plan, &sources).hash(&mut hasher);
        Ok(Self { digest: hasher.finish(), literal_types, sources })
    }
}

fn shape(plan: &LogicalPlan) -> Shape {
    (discriminant(plan), plan.schema().fields().len())
}
