//! DataFusion turns `CAST(x AS t) = c` into `x = c'` even where the cast changes values. It would find
//! no 1.5 whose `CAST(x AS INT)` is 1, and takes local times for UTC. A cached view hides its casts,
//! and so would answer otherwise.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Between, BinaryExpr, Cast, ColumnarValue, Expr, ExprSchemable, LogicalPlan, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TryCast, Volatility,
};
use datafusion::logical_expr_common::casts::try_cast_literal_to_type;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Hides such casts from the simplifier, which runs next.
#[derive(Debug)]
pub(super) struct KeepLossyCasts;

impl OptimizerRule for KeepLossyCasts {
    fn name(&self) -> &str {
        "keep_lossy_casts"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let mut has_any = false;
        plan.apply_expressions(|expr| {
            has_any |= expr.exists(|expr| Ok(Comparison::of(expr).is_some()))?;
            Ok(TreeNodeRecursion::Continue)
        })?;
        if !has_any {
            return Ok(Transformed::no(plan));
        }
        let schema = Arc::new(match &plan {
            LogicalPlan::TableScan(scan) => {
                DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema())?
            }
            _ => merge_schema(&plan.inputs()),
        });
        let context = SimplifyContext::builder()
            .with_schema(Arc::clone(&schema))
            .with_config_options(config.options())
            .with_query_execution_start_time(config.query_execution_start_time());
        let simplifier = ExprSimplifier::new(context.build());
        let hide = |expr: Expr| {
            let lossy = Comparison::of(&expr).filter(|found| found.is_lossy(&simplifier, &schema));
            let Some(operand) = lossy.map(|found| found.operand.clone()) else {
                return Ok(Transformed::no(expr));
            };
            expr.map_children(|child| {
                Ok(if child == operand {
                    Transformed::yes(opaque(child))
                } else {
                    Transformed::no(child)
                })
            })
        };
        let names = NamePreserver::new(&plan);
        let mut keep = |expr: Expr| {
            let name = names.save(&expr);
            let hidden = expr.transform_up(hide)?;
            Ok(if hidden.transformed {
                hidden.update_data(|expr| name.restore(expr))
            } else {
                hidden
            })
        };
        plan.map_expressions(|expr| match expr {
            Expr::GroupingSet(_) => expr.map_children(&mut keep),
            _ => keep(expr),
        })
    }
}

/// Of something that is a cast, or may be simplified to one, with constants.
struct Comparison<'a> {
    operand: &'a Expr,
    constants: Vec<&'a Expr>,
}

impl<'a> Comparison<'a> {
    fn of(expr: &'a Expr) -> Option<Self> {
        match expr {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.supports_propagation() => {
                Self::new(left, [&**right]).or_else(|| Self::new(right, [&**left]))
            }
            Expr::Between(Between { expr, low, high, .. }) => Self::new(expr, [&**low, &**high]),
            Expr::InList(list) => Self::new(&list.expr, &list.list),
            _ => None,
        }
    }

    fn new(operand: &'a Expr, others: impl IntoIterator<Item = &'a Expr>) -> Option<Self> {
        if matches!(operand, Expr::Column(_)) || !operand.any_column_refs() {
            return None;
        }
        let constants: Vec<_> = others.into_iter().filter(|e| !e.any_column_refs()).collect();
        (!constants.is_empty()).then_some(Self { operand, constants })
    }

    /// What does not simplify is left for the simplifier's own rule to report.
    fn is_lossy(&self, simplifier: &ExprSimplifier, schema: &DFSchema) -> bool {
        let Ok(operand) = simplifier.simplify(self.operand.clone()) else { return false };
        self.constants.iter().any(|&constant| match simplifier.simplify(constant.clone()) {
            Ok(Expr::Literal(value, _)) => unwraps_wrongly(&operand, &value, schema) == Some(true),
            _ => false,
        })
    }
}

/// `None` if it is not unwrapped at all.
fn unwraps_wrongly(operand: &Expr, value: &ScalarValue, schema: &DFSchema) -> Option<bool> {
    let (Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })) = operand
    else {
        return None;
    };
    let (from, to) = (expr.get_type(schema).ok()?, field.data_type());
    let moved = try_cast_literal_to_type(value, &from)?;
    let gives_nulls = matches!(operand, Expr::TryCast(_));
    let is_same_value = moved.cast_to(to).is_ok_and(|back| back == *value);
    if gives_nulls || scale(&from) > scale(to) || !is_same_value {
        return Some(true);
    }
    unwraps_wrongly(expr, &moved, schema)
}

fn scale(data_type: &DataType) -> i8 {
    use DataType::{Decimal32, Decimal64, Decimal128, Dictionary};
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => *scale,
        Dictionary(_, values) => scale(values),
        _ => 0,
    }
}

fn opaque(expr: Expr) -> Expr {
    Opaque::function().call(vec![expr])
}

/// Gives its argument.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Opaque(Signature);

impl Opaque {
    pub fn function() -> ScalarUDF {
        Self(Signature::any(1, Volatility::Immutable)).into()
    }
}

impl ScalarUDFImpl for Opaque {
    fn name(&self) -> &str {
        "opaque"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::clone(&arguments.arg_fields[0]))
    }

    fn invoke_with_args(&self, mut arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(arguments.args.swap_remove(0))
    }
}
