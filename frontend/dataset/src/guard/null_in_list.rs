//! DataFusion merges two lists on one column as if NULL were a value like any other, so
//! `x IN (1, 2) AND x NOT IN (1, NULL)` passes 2. Whether the two meet depends on the plan.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, TryCast, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::plan::for_each_expr;

/// Takes NULL out of each list before the simplifier sees it.
#[derive(Debug)]
pub(super) struct UnlistNulls;

impl OptimizerRule for UnlistNulls {
    fn name(&self) -> &str {
        "unlist_nulls"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let mut has_any = false;
        for_each_expr(&plan, |expr| has_any |= lists_null(expr))?;
        if !has_any {
            return Ok(Transformed::no(plan));
        }
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform_up(|expr| Ok(unlist(expr)))?.update_data(|expr| name.restore(expr)))
        })
    }
}

fn lists_null(expr: &Expr) -> bool {
    matches!(expr, Expr::InList(test) if test.list.iter().any(is_null))
}

fn unlist(expr: Expr) -> Transformed<Expr> {
    let unknown = lit(ScalarValue::Boolean(None));
    match (lists_null(&expr), expr) {
        (true, Expr::InList(mut test)) => {
            test.list.retain(|item| !is_null(item));
            Transformed::yes(match (test.list.is_empty(), test.negated) {
                (true, _) => unknown,
                (false, true) => Expr::InList(test).and(unknown),
                (false, false) => Expr::InList(test).or(unknown),
            })
        }
        (_, other) => Transformed::no(other),
    }
}

fn is_null(item: &Expr) -> bool {
    match item {
        Expr::Literal(value, _) => value.is_null(),
        Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. }) => is_null(expr),
        _ => false,
    }
}
