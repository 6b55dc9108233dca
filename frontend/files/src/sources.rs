//! What DataFusion's file sources do not offer by themselves.

use std::sync::Arc;

use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    ArrowSource, FileScanConfig, FileSource, JsonSource, ParquetSource,
};
use datafusion::error::Result;
use object_store::memory::InMemory;

use crate::CsvSource;

type Source = Arc<dyn FileSource>;

/// The scan's source again, with metrics that begin empty. `None` if it cannot be made anew.
pub fn renewed_source(files: &FileScanConfig) -> Result<Option<Source>> {
    let source = &files.file_source;
    if let Some(csv) = source.downcast_ref::<CsvSource>() {
        return Ok(Some(Arc::new(csv.with_own_metrics())));
    }
    let schema = source.table_schema().clone();
    let new: Option<Source> = if source.is::<JsonSource>() {
        Some(Arc::new(JsonSource::new(schema).with_newline_delimited(reads_json_lines(files))))
    } else if source.is::<ArrowSource>() {
        Some(Arc::new(match source.file_type() {
            "arrow" => ArrowSource::new_file_source(schema),
            _ => ArrowSource::new_stream_file_source(schema),
        }))
    } else {
        source.downcast_ref().and_then(new_parquet)
    };
    new.zip(source.projection())
        .map_or(Ok(None), |(new, columns)| new.try_pushdown_projection(columns))
}

/// `None` if it has a maker of encryption keys, which it does not hand out.
fn new_parquet(parquet: &ParquetSource) -> Option<Source> {
    let options = parquet.table_parquet_options();
    if options.crypto.factory_id.is_some() {
        return None;
    }
    let mut new = ParquetSource::new(parquet.table_schema().clone())
        .with_table_parquet_options(options.clone());
    if let Some(hint) = options.global.metadata_size_hint {
        new = new.with_metadata_size_hint(hint);
    }
    if let Some(readers) = parquet.parquet_file_reader_factory() {
        new = new.with_parquet_file_reader_factory(Arc::clone(readers));
    }
    if let Some(predicate) = parquet.filter() {
        new = new.with_predicate(predicate);
    }
    Some(Arc::new(new))
}

/// Only by refusing part of a file does a source show that it expects one JSON array. Nothing is
/// read.
pub fn reads_json_lines(files: &FileScanConfig) -> bool {
    let source = files.file_source.with_batch_size(1);
    let opener = source.create_file_opener(Arc::new(InMemory::new()), files, 0);
    let file = files.file_groups.iter().flat_map(|group| group.iter()).next().cloned();
    let part = file.map(|file: PartitionedFile| file.with_range(0, 1));
    part.is_none_or(|part| opener.and_then(|opener| opener.open(part)).is_ok())
}
