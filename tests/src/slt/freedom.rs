//! Whether an answer that a file does not expect is one that the uncached query could give.

use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SkipType, Sort};
use datafusion::prelude::{DataFrame, SessionContext};

use super::answer::{Answer, Row};

/// Whether `answer` has rows of the query in an order that its `ORDER BY` allows, from the places
/// that its `LIMIT` asks for. Without an `ORDER BY`, all rows tie.
pub(super) async fn breaks_ties_otherwise(
    plain: &SessionContext,
    sql: &str,
    answer: &Answer,
) -> Result<bool> {
    let (state, plan) = plain.sql(sql).await?.into_parts();
    let (unlimited, skip) = match &plan {
        LogicalPlan::Limit(limit) => match limit.get_skip_type()? {
            SkipType::Literal(skip) => (limit.input.as_ref(), skip),
            SkipType::UnsupportedExpr => return Ok(false),
        },
        _ => (&plan, 0),
    };
    let all = Answer::of(DataFrame::new(state, with_sort_keys(unlimited)?)).await?.rows;
    let width = answer.types.len();
    let mut unused: Vec<&Row> = all.iter().collect();
    let mut take = |(row, place): (&Row, &Row)| {
        let fits = |other: &&Row| other[width..] == place[width..] && answer.are_close(row, other);
        unused.iter().position(fits).map(|found| unused.swap_remove(found)).is_some()
    };
    Ok(answer.rows.iter().zip(all.iter().skip(skip)).all(&mut take))
}

/// The same rows, each followed by the values that it is sorted by.
fn with_sort_keys(plan: &LogicalPlan) -> Result<LogicalPlan> {
    let (outputs, sorted) = match plan {
        LogicalPlan::Projection(projection) => (projection.expr.clone(), projection.input.as_ref()),
        _ => (plan.schema().columns().into_iter().map(Expr::Column).collect(), plan),
    };
    let LogicalPlan::Sort(Sort { expr: keys, .. }) = sorted else { return Ok(plan.clone()) };
    let keys = keys.iter().enumerate().map(|(n, key)| key.expr.clone().alias(format!("key#{n}")));
    LogicalPlanBuilder::from(sorted.clone()).project(outputs.into_iter().chain(keys))?.build()
}

/// DataFusion's answer when it evaluates the query's expressions as they are written.
pub(super) async fn unsimplified(plain: &SessionContext, sql: &str) -> Result<Answer> {
    let (state, plan) = plain.sql(sql).await?.into_parts();
    let mut rules = state.optimizers().to_vec();
    rules.retain(|rule| rule.name() != "simplify_expressions");
    let state = SessionStateBuilder::new_from_existing(state).with_optimizer_rules(rules).build();
    Answer::of(DataFrame::new(state, plan)).await
}
