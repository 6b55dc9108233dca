//! Keeps Parquet's float statistics from changing an answer.
//!
//! Parquet's bounds leave NaN out, while DataFusion sorts NaN above every number (and a negative
//! NaN below). Its bloom filters tell 0.0 from -0.0, while DataFusion equates them. So the planner
//! is shown no float bounds, and the reader is handed no filter on a float column to prune by.

mod no_float_filters;

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{ColumnStatistics, Result, Statistics};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;

use no_float_filters::NoFloatFilters;

/// Makes a session's Parquet scans ignore the statistics of float columns, which lose NaN.
///
/// Joins on floats lose their dynamic filters, and other columns prune as before.
/// Call it after adding any physical optimizer rule of your own.
pub fn distrust_parquet_float_bounds(state: SessionState) -> SessionState {
    let mut rules = state.physical_optimizers().to_vec();
    rules.retain(|rule| !(rule.as_ref() as &dyn Any).is::<FloatRule>());
    rules.insert(0, Arc::new(FloatRule::First));
    rules.push(Arc::new(FloatRule::Last));
    let session_id = state.session_id().to_owned();
    SessionStateBuilder::new_from_existing(state)
        .with_session_id(session_id)
        .with_physical_optimizer_rules(rules)
        .build()
}

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
enum FloatRule {
    /// Runs before any rule reads statistics or pushes a filter down.
    First,
    /// Runs once dynamic filters are in place, and leaves only DataFusion's own nodes.
    Last,
}

impl PhysicalOptimizerRule for FloatRule {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|node| {
            let rewritten = match self {
                Self::First => hide_floats(&node),
                Self::Last if joins_on_float(&node) => Some(Arc::clone(&node).reset_state()?),
                Self::Last => restore_source(&node),
            };
            Ok(rewritten.map_or(Transformed::no(node), Transformed::yes))
        })
        .data()
    }

    fn name(&self) -> &str {
        match self {
            Self::First => "hide_parquet_floats",
            Self::Last => "restore_parquet_sources",
        }
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn hide_floats(node: &Plan) -> Option<Plan> {
    let node = node.downcast_ref::<DataSourceExec>()?;
    let (scan, _) = node.downcast_to_file_source::<ParquetSource>()?;
    let schema = scan.file_schema();
    if !schema.fields().iter().any(|f| is_float(f.data_type())) {
        return None;
    }
    let groups = scan.file_groups.iter();
    let scan = FileScanConfigBuilder::from(scan.clone())
        .with_source(NoFloatFilters::around(Arc::clone(scan.file_source())))
        .with_statistics(without_float_bounds(&scan.statistics(), schema))
        .with_file_groups(groups.map(|g| group_without_bounds(g, schema)).collect());
    Some(DataSourceExec::from_data_source(scan.build()))
}

fn restore_source(node: &Plan) -> Option<Plan> {
    let node = node.downcast_ref::<DataSourceExec>()?;
    let (scan, source) = node.downcast_to_file_source::<NoFloatFilters>()?;
    let mut scan = scan.clone();
    scan.file_source = source.inner();
    Some(DataSourceExec::from_data_source(scan))
}

/// Such a join equates 0.0 and -0.0, but its dynamic filter is an `IN` list, which does not.
/// Once reset, the join lets go of the filter, which then passes every row.
fn joins_on_float(node: &Plan) -> bool {
    node.downcast_ref::<HashJoinExec>().is_some_and(|join| {
        let schema = join.left().schema();
        let mut types = join.on().iter().map(|(key, _)| key.data_type(&schema));
        types.any(|key_type| key_type.as_ref().is_ok_and(is_float))
    })
}

/// The reader prunes whole files by their bounds, and does not read a column whose bounds meet.
fn group_without_bounds(group: &FileGroup, schema: &Schema) -> FileGroup {
    let hide = |statistics: &Statistics| Arc::new(without_float_bounds(statistics, schema));
    let mut files = group.files().to_vec();
    for file in &mut files {
        file.statistics = file.statistics.as_deref().map(hide);
    }
    match group.file_statistics(None) {
        Some(statistics) => FileGroup::new(files).with_statistics(hide(statistics)),
        None => FileGroup::new(files),
    }
}

fn without_float_bounds(statistics: &Statistics, schema: &Schema) -> Statistics {
    let mut statistics = statistics.clone();
    for (column, field) in statistics.column_statistics.iter_mut().zip(schema.fields()) {
        if is_float(field.data_type()) {
            *column = ColumnStatistics {
                null_count: column.null_count,
                byte_size: column.byte_size,
                ..ColumnStatistics::new_unknown()
            };
        }
    }
    statistics
}

fn is_float(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_float(values),
        other => other.is_floating(),
    }
}
