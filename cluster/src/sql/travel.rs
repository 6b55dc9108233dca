//! Whether an operator arrives at an executor as it was. DataFusion's encoding silently leaves out
//! some options, so each operator is written, read back and compared before it is trusted to it.

use std::sync::Arc;

use charcloth_files::reads_json_lines;
use datafusion::common::plan_err;
use datafusion::datasource::physical_plan::{
    ArrowSource, CsvSource, FileScanConfig, FileSource, JsonSource, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowExpr};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, displayable};

use super::Plan;
use super::codec::Codec;
use super::input::InputExec;

/// Checks the operator alone, without its inputs.
pub(super) fn check(node: &Plan, codec: &Codec) -> Result<()> {
    let inputs = node.children().into_iter().map(|child| InputExec::like(child, 0)).collect();
    let sent = replace_children_if_necessary(node.clone(), inputs)?;
    let arrived = codec.read(&codec.write(&sent)?)?;
    let is_same = sent.schema() == arrived.schema()
        && sent.fetch() == arrived.fetch()
        && sent.maintains_input_order() == arrived.maintains_input_order()
        && sent.output_partitioning().partition_count()
            == arrived.output_partitioning().partition_count()
        && text(&sent) == text(&arrived)
        && unshown(&sent) == unshown(&arrived);
    if is_same { Ok(()) } else { plan_err!("it would arrive as {}", text(&arrived)) }
}

/// What follows a scan's file type is left out: it has hints on the order to read in, which may go.
fn text(node: &Plan) -> String {
    let mut text = displayable(node.as_ref()).one_line().to_string();
    if let Some(hints) = text.rfind(", file_type=").filter(|_| files_of(node.as_ref()).is_some()) {
        text.truncate(hints);
    }
    // The codec writes a null until the subquery has run.
    text.replace("scalar_subquery(<pending>)", "NULL")
}

/// What an operator's text leaves out, such as a window's `FILTER` and `IGNORE NULLS`.
fn unshown(node: &Plan) -> String {
    if let Some(windows) = node.downcast_ref::<WindowAggExec>() {
        windows.window_expr().iter().map(window_options).collect()
    } else if let Some(windows) = node.downcast_ref::<BoundedWindowAggExec>() {
        windows.window_expr().iter().map(window_options).collect()
    } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let options = aggregate.aggr_expr().iter().map(|one| {
            (one.is_distinct(), one.ignore_nulls(), one.is_reversed(), one.order_bys().len())
        });
        format!("{:?}", options.collect::<Vec<_>>())
    } else {
        files_of(node.as_ref())
            .map(|files| files.file_source.file_type().to_owned())
            .unwrap_or_default()
    }
}

/// They are private, and only `Debug` shows them.
fn window_options(window: &Arc<dyn WindowExpr>) -> String {
    let text = format!("{window:?}");
    let options = ["filter: Some(", "ignore_nulls: true", "is_reversed: true", "is_distinct: true"];
    format!("{:?}", options.map(|option| text.contains(option)))
}

pub(super) fn files_of(node: &dyn ExecutionPlan) -> Option<&FileScanConfig> {
    node.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

/// Whether a scan is free of the options that are neither encoded nor shown.
pub(super) fn is_plain(files: &FileScanConfig) -> bool {
    let source: &dyn FileSource = files.file_source.as_ref();
    let is_plain_format = source.is::<ParquetSource>()
        || source.is::<ArrowSource>()
        || source.downcast_ref().is_some_and(|csv: &CsvSource| csv.terminator().is_none())
        || (source.is::<JsonSource>() && reads_json_lines(files));
    is_plain_format
        && !files.file_compression_type.is_compressed()
        && files.expr_adapter_factory.is_none()
}
