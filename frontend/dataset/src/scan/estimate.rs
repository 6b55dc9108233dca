//! What the planner is told of a scan's rows.

use charcloth_storage_columnar::{
    Bounds, ColumnSummary, Filter, Predicate, Selection, Summary, ordinal,
};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use datafusion::error::Result;

use super::chunks::read_chunk;
use super::request::Request;
use crate::error::columnar_error;

/// This many chunks have their statistics consulted, and this many of those are filtered.
const CONSULTED: usize = 32;
const FILTERED: usize = 2;
/// Of a filtered chunk, DataFusion's evaluator gets one row in 16.
const COMPUTED_ROWS: u64 = 0x0001_0004_0010_0040;
/// The share of rows taken to pass a condition that has not been tried.
pub(crate) const UNKNOWN_SELECTIVITY: f64 = 0.4;
/// Fewer equal pairs than this may be chance.
const TELLING_PAIRS: usize = 8;

/// The share of rows that pass, judged from a few chunks. It is for the scan to report an error, or
/// to recover from it.
pub(super) async fn selectivity(request: &Request, predicate: &Predicate) -> f64 {
    sample(request, predicate).await.unwrap_or(UNKNOWN_SELECTIVITY)
}

async fn sample(request: &Request, predicate: &Predicate) -> Result<f64> {
    let mut filter = Filter::new(predicate.clone());
    let partitions: Vec<_> = request.blocks().iter().map(|(partition, _)| *partition).collect();
    let sections = request.sections(filter.columns());
    let (readers, stride) = request.snapshot.samples(&partitions, CONSULTED).await?;
    let (mut consulted, mut candidates) = (0, Vec::new());
    for reader in readers {
        for index in (0..reader.len()).step_by(stride) {
            let chunk = read_chunk(&reader, index, &sections)?;
            consulted += 1;
            if !filter.skips(chunk.as_ref()).map_err(columnar_error)? {
                candidates.push(chunk);
            }
        }
    }
    if consulted == 0 {
        return Ok(UNKNOWN_SELECTIVITY);
    }
    // Half a row, and half a chunk, stand for what a sample can miss.
    let (mut passed, mut rows) = (0.5, 0.5);
    for chunk in candidates.iter().step_by(candidates.len().div_ceil(FILTERED).max(1)) {
        let mut selection = Selection::all(chunk.rows());
        if predicate.is_computed() {
            selection.retain(&vec![COMPUTED_ROWS; selection.mask().len()]);
        }
        rows += selection.count() as f64;
        filter.retain(chunk, &mut selection).map_err(columnar_error)?;
        passed += selection.count() as f64;
    }
    Ok((candidates.len() as f64).max(0.5) / f64::from(consulted) * passed / rows)
}

/// The exact figures of the projected columns of the whole snapshot.
pub(super) fn statistics(request: &Request) -> Statistics {
    let (summary, schema) = (request.snapshot.summary(), request.snapshot.format().schema());
    let column = |&place: &usize| match summary.columns.get(place) {
        Some(column) => column_statistics(column, summary, schema.field(place).data_type()),
        None => ColumnStatistics::new_unknown(),
    };
    let column_statistics: Vec<_> = request.projection.iter().map(column).collect();
    let size = column_statistics.iter().filter_map(|column| column.byte_size.get_value()).sum();
    Statistics {
        num_rows: Precision::Exact(summary.rows()),
        total_byte_size: Precision::Inexact(size),
        column_statistics,
    }
}

fn column_statistics(
    column: &ColumnSummary,
    summary: &Summary,
    data_type: &DataType,
) -> ColumnStatistics {
    let mut statistics = ColumnStatistics::new_unknown();
    statistics.null_count = Precision::Exact(column.statistics.nulls);
    statistics.byte_size = Precision::Inexact(column.decoded_size);
    statistics.distinct_count = Precision::Inexact(distinct_values(column, summary));
    // DataFusion's interval arithmetic does not expect NaN as a bound.
    if let Bounds::Ordinals { min, max, .. } = column.statistics.bounds
        && !data_type.is_floating()
    {
        let value = |ordinal| {
            let array = ordinal::to_array(data_type, &[ordinal], None).ok();
            array
                .and_then(|array| ScalarValue::try_from_array(&array, 0).ok())
                .map_or(Precision::Absent, Precision::Exact)
        };
        (statistics.min_value, statistics.max_value) = (value(min), value(max));
    }
    statistics
}

/// About how many distinct values a column has. One with a hot value counts as having few, since it
/// joins as if it had.
fn distinct_values(column: &ColumnSummary, summary: &Summary) -> usize {
    let if_even = match column.equal_pairs {
        ..TELLING_PAIRS => usize::MAX,
        equal => column.compared_pairs / equal,
    };
    let counted = match column.statistics.bounds {
        Bounds::Ordinals { min, max, .. } => {
            max.abs_diff(min).saturating_add(1).min(column.distinct as u128) as usize
        }
        // Strings that repeat within each chunk are likely to be the same ones throughout.
        Bounds::Strings { .. } if column.entries < summary.rows() / 4 => {
            column.entries.div_ceil(summary.chunk_rows.len())
        }
        _ => column.distinct,
    };
    counted.min(if_even)
}

/// The figures of about `rows` of the rows.
pub(super) fn reduced(statistics: Statistics, rows: usize) -> Statistics {
    let share = rows as f64 / statistics.num_rows.get_value().map_or(1, |&all| all.max(1)) as f64;
    let scale =
        |figure: Precision<usize>| figure.map(|figure| (figure as f64 * share).ceil() as usize);
    let mut statistics = statistics.to_inexact();
    statistics.num_rows = Precision::Inexact(rows);
    statistics.total_byte_size = scale(statistics.total_byte_size);
    for column in &mut statistics.column_statistics {
        (column.null_count, column.byte_size) = (scale(column.null_count), scale(column.byte_size));
    }
    statistics
}
