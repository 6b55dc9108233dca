//! A snapshot as a table.

use std::sync::Arc;

use async_trait::async_trait;
use charcloth_storage_core::StorageLevel;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt, create_physical_expr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;

use super::exec::CacheScanExec;
use super::expression::replace_columns;
use super::request::Request;
use crate::snapshot::{RepeatableSource, Snapshot};

#[derive(Debug)]
pub(crate) struct SnapshotTable {
    name: String,
    snapshot: Arc<Snapshot>,
    pruning: bool,
}

impl SnapshotTable {
    /// Without `pruning`, every chunk is read and DataFusion evaluates every filter.
    pub fn new(name: String, snapshot: Arc<Snapshot>, pruning: bool) -> Self {
        Self { name, snapshot, pruning }
    }

    pub fn name_and_level(&self) -> (String, StorageLevel) {
        (self.name.clone(), self.snapshot.store.level())
    }
}

#[async_trait]
impl TableProvider for SnapshotTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.snapshot.format().schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(filter_pushdown(filters))
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = DFSchema::try_from(self.schema())?;
        let filters = filters.iter().map(|filter| {
            let filter = unnormalize_col(filter.clone());
            create_physical_expr(&filter, &schema, state.execution_props(), &Default::default())
        });
        let source = self.snapshot.source();
        let request = Request {
            name: self.name.clone(),
            snapshot: Arc::clone(&self.snapshot),
            left_out: source.map(|_| self.snapshot.missing()).unwrap_or_default(),
            projection: projection.cloned().unwrap_or_else(|| (0..schema.fields().len()).collect()),
            filters: filters.collect::<Result<_>>()?,
            pruning: self.pruning,
        };
        let uncached = source.filter(|_| !request.left_out.is_empty());
        let tasks = state.config().target_partitions();
        let uncached = uncached.map(|source| left_out(source, &request, tasks)).transpose()?;
        let cached = Arc::new(CacheScanExec::plan(request, limit, tasks).await?);
        match uncached {
            Some(uncached) => UnionExec::try_new(vec![cached, uncached]),
            None => Ok(cached),
        }
    }
}

/// The rows that have no block. The physical optimizer pushes the filter into the source, and the
/// projection beneath it, but not one from above.
fn left_out(
    source: &RepeatableSource,
    request: &Request,
    tasks: usize,
) -> Result<Arc<dyn ExecutionPlan>> {
    let read = request.columns();
    let mut plan = source.plan_for(&request.left_out, &read, tasks)?;
    let schema = plan.schema();
    let column = |stored: usize| -> Arc<dyn PhysicalExpr> {
        let place = read.partition_point(|&other| other < stored);
        Arc::new(Column::new(schema.field(place).name(), place))
    };
    if let Some(predicate) = conjunction_opt(request.filters.iter().cloned()) {
        let predicate = replace_columns(&predicate, |stored| column(stored.index()))?;
        plan = Arc::new(FilterExec::try_new(predicate, plan)?);
    }
    let names = request.snapshot.format().schema();
    let outputs = request
        .projection
        .iter()
        .map(|&stored| (column(stored), names.field(stored).name().clone()));
    Ok(Arc::new(ProjectionExec::try_new(outputs, plan)?))
}

/// The scan takes each filter that it can evaluate by itself, but none that can fail is moved ahead
/// of one that stays behind.
pub(crate) fn filter_pushdown(filters: &[&Expr]) -> Vec<TableProviderFilterPushDown> {
    let mut all_taken = true;
    let take = |filter: &&Expr| {
        let is_taken = every_node(filter, if all_taken { needs_only_its_row } else { cannot_fail });
        all_taken &= is_taken;
        if is_taken {
            TableProviderFilterPushDown::Exact
        } else {
            TableProviderFilterPushDown::Unsupported
        }
    };
    filters.iter().map(take).collect()
}

fn every_node(expr: &Expr, holds: fn(&Expr) -> bool) -> bool {
    expr.exists(|node| Ok(!holds(node))).is_ok_and(|found| !found)
}

fn needs_only_its_row(node: &Expr) -> bool {
    use Expr::*;
    match node {
        ScalarFunction(call) => !node.is_volatile_node() && call.func.as_async().is_none(),
        Alias(_) | BinaryExpr(_) | Like(_) | SimilarTo(_) | Negative(_) | Case(_) | Cast(_)
        | TryCast(_) => true,
        _ => cannot_fail(node),
    }
}

fn cannot_fail(node: &Expr) -> bool {
    use Expr::{
        Between, Column, InList, IsFalse, IsNotFalse, IsNotNull, IsNotTrue, IsNull, IsTrue,
        Literal, Not,
    };
    match node {
        Expr::BinaryExpr(BinaryExpr { op, .. }) => {
            op.is_logic_operator() || super::predicate::is_comparison(*op)
        }
        Column(_) | Literal(..) | Between(_) | InList(_) | Not(_) => true,
        IsNull(_) | IsNotNull(_) | IsTrue(_) | IsNotTrue(_) | IsFalse(_) | IsNotFalse(_) => true,
        _ => false,
    }
}
