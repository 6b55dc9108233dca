//! Deals a scan's files out to partitions.

use std::collections::HashMap;
use std::sync::Arc;

use charcloth_files::renewed_source;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileGroupPartitioner, FileScanConfig, FileScanConfigBuilder,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use object_store::ObjectMeta;
use object_store::path::Path;

fn each_file(groups: &[FileGroup]) -> impl Iterator<Item = &PartitionedFile> {
    groups.iter().flat_map(FileGroup::iter)
}

pub(super) fn size(groups: &[FileGroup]) -> u64 {
    each_file(groups).map(PartitionedFile::effective_size).sum()
}

pub(super) fn by_location(files: &FileScanConfig) -> HashMap<&Path, &ObjectMeta> {
    each_file(&files.file_groups).map(|file| (file.path(), &file.object_meta)).collect()
}

/// A scan of these groups, which are some or all of its own files, with their share of its figures.
pub(super) fn with_groups(
    files: &FileScanConfig,
    groups: Vec<FileGroup>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let share = size(&groups) as f64 / size(&files.file_groups).max(1) as f64;
    let mut statistics = files.statistics().to_inexact();
    let of_columns = statistics.column_statistics.iter_mut().map(|column| &mut column.byte_size);
    for figure in of_columns.chain([&mut statistics.num_rows, &mut statistics.total_byte_size]) {
        *figure = figure.map(|figure| (figure as f64 * share).ceil() as usize);
    }
    let builder = FileScanConfigBuilder::from(files.clone());
    let mut files = builder.with_file_groups(groups).with_statistics(statistics).build();
    files.output_partitioning = None;
    with_own_metrics(files)
}

/// Copies of a scan share its metrics, to which each run adds some: ten kilobytes for a Parquet
/// file. A snapshot keeps its scan, and would keep all of those.
pub(super) fn with_own_metrics(mut files: FileScanConfig) -> Result<Arc<dyn ExecutionPlan>> {
    if let Some(renewed) = renewed_source(&files)? {
        files.file_source = renewed;
    }
    Ok(DataSourceExec::from_data_source(files))
}

/// The same rows in about `count` groups.
///
/// Only Parquet is cut in new places. In text, a cut could fall within a quoted value.
pub(super) fn regroup(files: &FileScanConfig, count: usize) -> Vec<FileGroup> {
    let all = each_file(&files.file_groups).cloned();
    if files.file_source.file_type() != "parquet" {
        return all.collect::<FileGroup>().split_files(count);
    }
    let joined = vec![join_ranges(all)];
    let partitioner = FileGroupPartitioner::new()
        .with_target_partitions(count)
        .with_repartition_file_min_size(super::SMALLEST_PARTITION as usize);
    partitioner.repartition_file_groups(&joined).unwrap_or(joined)
}

/// Each range costs an opening of its file.
fn join_ranges(files: impl Iterator<Item = PartitionedFile>) -> FileGroup {
    let mut joined: Vec<PartitionedFile> = Vec::new();
    for file in files {
        let last = joined.last_mut().filter(|last| last.path() == file.path());
        match (last.and_then(|last| last.range.as_mut()), &file.range) {
            (Some(last), Some(next)) if last.end == next.start => last.end = next.end,
            _ => joined.push(file),
        }
    }
    FileGroup::new(joined)
}
