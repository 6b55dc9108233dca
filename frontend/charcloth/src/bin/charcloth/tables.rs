//! `--table NAME=PATH`: finds the files, and their format and schema.

use std::path::{self, Path};
use std::sync::Arc;
use std::{io, slice};

use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::datasource::listing::{ListingOptions, ListingTableUrl};
use datafusion::datasource::listing::{ListingTable, ListingTableConfig};
use datafusion::error::DataFusionError;
use datafusion::object_store::ObjectMeta;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

use crate::failure::Failure;
use crate::file_type::{FileType, KNOWN_EXTENSIONS};

const LAYOUT: &str = "the first line must name each column once, and every line must have as many \
    fields. For another delimiter, use CREATE EXTERNAL TABLE name STORED AS CSV LOCATION 'path' \
    OPTIONS ('format.delimiter' ';')";

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("no such file, or no files there")]
    Missing,
    #[error("there is no data in it")]
    Empty,
    #[error("unknown extension; expected {KNOWN_EXTENSIONS}")]
    UnknownExtension,
    #[error("it holds both {0} and {1} files; choose with a glob such as '*{0}'")]
    MixedExtensions(String, String),
    #[error("{file}: {source}")]
    Unreadable { file: String, source: DataFusionError },
    #[error("the header of {0} differs from that of {1}")]
    MixedHeaders(String, String),
    #[error("{0} is not in folders for the partition columns {1:?}, as other files are")]
    MixedPartitions(String, Vec<String>),
    #[error("its header is one column with {0:?} in it; {LAYOUT}")]
    OtherDelimiter(char),
    #[error("{0}: {1}; {LAYOUT}")]
    Misshapen(String, String),
    #[error("its files disagree: {0}")]
    MixedSchemas(#[from] ArrowError),
    #[error(transparent)]
    DataFusion(#[from] DataFusionError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub async fn register(session: &SessionContext, name: &str, path: &str) -> Result<(), Failure> {
    let table = open(session, path).await.map_err(|source| Failure::Table {
        name: name.to_owned(),
        path: path.to_owned(),
        source: Box::new(source),
    })?;
    session.register_table(name, table)?;
    Ok(())
}

async fn open(session: &SessionContext, path: &str) -> Result<Arc<ListingTable>, TableError> {
    let state = session.state();
    let url = locate(path)?;
    let store = state.runtime_env().object_store(&url)?;
    let listing = url.list_all_files(&state, &store, "").await?;
    let mut files: Vec<_> = listing.try_collect().await?;
    files.sort_by(|a, b| a.location.cmp(&b.location));

    let file_type = common_type(&files)?;
    files.retain(|file| file.size > 0 && file_name(file).ends_with(&file_type.extension));
    let format = file_type.format(&state);
    let mut schemas = Vec::new();
    for file in &files {
        let schema = format.infer_schema(&state, &store, slice::from_ref(file));
        schemas.push(schema.await.map_err(|error| unreadable(file, error))?);
    }
    if file_type.is_delimited() {
        check_headers(&files, &schemas)?;
    }
    let mut schema = Schema::try_merge(schemas.into_iter().map(Arc::unwrap_or_clone))?;
    if schema.fields().is_empty() {
        return Err(TableError::Empty);
    }

    let mut options = ListingOptions::new(format).with_file_extension(&file_type.extension);
    // Folders such as `year=2024` are columns too, unless the files have them all already.
    let keys = partition_keys(&url, &files)?;
    if !keys.iter().all(|key| schema.column_with_name(key).is_some()) {
        schema.fields =
            schema.fields.iter().filter(|f| !keys.contains(f.name())).cloned().collect();
        options.table_partition_cols =
            keys.into_iter().map(|key| (key, DataType::Utf8View)).collect();
    }
    let config =
        ListingTableConfig::new(url).with_listing_options(options).with_schema(Arc::new(schema));
    let statistics = state.runtime_env().cache_manager.get_file_statistic_cache();
    let table = Arc::new(ListingTable::try_new(config)?.with_cache(statistics));
    if let Some(first) = files.first().filter(|_| file_type.is_delimited()) {
        // Inference merges columns of one name, which shows only when a row is read.
        let row = session.read_table(table.clone())?.limit(0, Some(1))?;
        row.collect().await.map_err(|error| unreadable(first, error))?;
    }
    Ok(table)
}

/// A path that exists means itself, even with `*`, `?` or `[` in it. Any other is a glob.
fn locate(path: &str) -> Result<ListingTableUrl, TableError> {
    if path.is_empty() {
        return Err(TableError::Missing);
    }
    if !Path::new(path).exists() {
        return Ok(ListingTableUrl::parse(path)?);
    }
    let escaped = (path::absolute(path)?.to_string_lossy())
        .replace('%', "%25")
        .replace('?', "%3F")
        .replace('#', "%23");
    let is_bare_folder = Path::new(path).is_dir() && !escaped.ends_with('/');
    let slash = if is_bare_folder { "/" } else { "" };
    Ok(ListingTableUrl::parse(format!("file://{escaped}{slash}"))?)
}

/// Files of no known type, such as `_SUCCESS`, are passed over.
fn common_type(files: &[ObjectMeta]) -> Result<FileType, TableError> {
    let mut types = files.iter().map(file_name).filter_map(FileType::of);
    let Some(first) = types.next() else {
        return Err(match files {
            [] => TableError::Missing,
            _ => TableError::UnknownExtension,
        });
    };
    match types.find(|other| other.extension != first.extension) {
        Some(other) => Err(TableError::MixedExtensions(first.extension, other.extension)),
        None => Ok(first),
    }
}

/// DataFusion's own inference looks at ten files, and its scan passes over those that differ.
fn partition_keys(url: &ListingTableUrl, files: &[ObjectMeta]) -> Result<Vec<String>, TableError> {
    let keys = |file: &ObjectMeta| -> Vec<String> {
        let mut folders: Vec<_> = url.strip_prefix(&file.location).into_iter().flatten().collect();
        folders.pop();
        folders.iter().filter_map(|folder| Some(folder.split_once('=')?.0.to_owned())).collect()
    };
    let first = files.first().map(keys).unwrap_or_default();
    match files.iter().find(|file| keys(file) != first) {
        Some(odd) => Err(TableError::MixedPartitions(odd.location.to_string(), first)),
        None => Ok(first),
    }
}

fn unreadable(file: &ObjectMeta, source: DataFusionError) -> TableError {
    let file = file_name(file).to_owned();
    match source.find_root() {
        DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::CsvError(_)) => {
            TableError::Misshapen(file, source.find_root().to_string())
        }
        _ => TableError::Unreadable { file, source },
    }
}

/// Delimited files are read by position, and anything parses as one column of text.
fn check_headers(files: &[ObjectMeta], schemas: &[SchemaRef]) -> Result<(), TableError> {
    let names = |schema: &SchemaRef| -> Vec<String> {
        schema.fields().iter().map(|f| f.name().clone()).collect()
    };
    let header = schemas.first().map(names).unwrap_or_default();
    if let Some(odd) = schemas.iter().position(|schema| names(schema) != header) {
        let [odd, first] = [odd, 0].map(|index| file_name(&files[index]).to_owned());
        return Err(TableError::MixedHeaders(odd, first));
    }
    if let [only] = header.as_slice()
        && let Some(delimiter) = only.chars().find(|c| [',', ';', '\t', '|'].contains(c))
    {
        return Err(TableError::OtherDelimiter(delimiter));
    }
    if let Some(name) = header.iter().find(|name| name.starts_with(' ')) {
        tracing::warn!(
            "the column {name:?} begins with a space: spaces after a delimiter are kept, and make \
             numbers text"
        );
    }
    Ok(())
}

fn file_name(file: &ObjectMeta) -> &str {
    file.location.filename().unwrap_or_default()
}
