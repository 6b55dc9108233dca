//! What lies beneath an aggregate, seen through the projections between.

use std::sync::Arc;

use charcloth_storage_columnar::Summary;
use datafusion::arrow::datatypes::Schema;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use crate::scan::exec::CacheScanExec;
use crate::scan::expression::{Expr, is_movable, replace_columns};
use crate::scan::predicate::column;

type Plan = Arc<dyn ExecutionPlan>;

/// Inlining a column that is used twice doubles its expression, so a chain of them has to stop.
const LARGEST_INLINED: usize = 64;

/// Any number of projections, the topmost first.
pub(super) struct Projections<'a>(Vec<&'a ProjectionExec>);

impl<'a> Projections<'a> {
    /// Those at the top of `plan`, and the node beneath them.
    pub fn of(mut plan: &'a Plan) -> (Self, &'a Plan) {
        let mut projections = Vec::new();
        while let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            projections.push(projection);
            plan = projection.input();
        }
        (Self(projections), plan)
    }

    /// An expression on their output as one on their input, if it may be evaluated elsewhere.
    pub fn inlined(&self, expr: &Expr) -> Option<Expr> {
        let inline = |expr: Expr, projection: &&ProjectionExec| {
            let source = |column: &Column| Arc::clone(&projection.expr()[column.index()].expr);
            replace_columns(&expr, source).ok().filter(|expr| node_count(expr) <= LARGEST_INLINED)
        };
        self.0.iter().try_fold(Arc::clone(expr), inline).filter(is_movable)
    }
}

/// A scan under projections.
pub(super) struct Input<'a> {
    projections: Projections<'a>,
    pub scan: &'a CacheScanExec,
}

impl<'a> Input<'a> {
    pub fn of(plan: &'a Plan) -> Option<Self> {
        let (projections, plan) = Projections::of(plan);
        let scan = plan.downcast_ref::<CacheScanExec>().filter(|scan| scan.gives_all_rows())?;
        Some(Self { projections, scan })
    }

    /// Whether a projection computes something, which each expression that uses it would do again.
    pub fn computes(&self) -> bool {
        let mut outputs = self.projections.0.iter().flat_map(|projection| projection.expr());
        outputs.any(|output| column(&output.expr).is_none())
    }

    pub fn table(&self) -> &'a Schema {
        self.scan.request.snapshot.format().schema()
    }

    pub fn summary(&self) -> &'a Summary {
        self.scan.request.snapshot.summary()
    }

    /// An expression on the topmost node's output, as one on the stored columns.
    pub fn on_table(&self, expr: &Expr) -> Option<Expr> {
        self.scan.on_table(&self.projections.inlined(expr)?).ok()
    }
}

fn node_count(expr: &Expr) -> usize {
    1 + expr.children().into_iter().map(node_count).sum::<usize>()
}
