//! Delimited text as a format of DataFusion's.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::config::CsvOptions;
use datafusion::common::{GetExt, Statistics};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::{FileFormat, csv};
use datafusion::datasource::physical_plan::{FileScanConfig, FileSinkConfig, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::physical_expr::LexRequirement;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore};
use parking_lot::Mutex;

use super::bytes::File;
use super::dialect::Decimal;
use super::layout::Layout;
use super::survey::{Survey, Surveyed};
use super::{CsvSource, Dialect, inference};
use crate::FileError;

/// Reads CSV and TSV as people save them. [`Files`](crate::Files) makes one.
pub struct CsvFormat {
    dialect: Arc<Dialect>,
    /// What the names of inserted files end in, without the first dot.
    extension: String,
    writing: CsvOptions,
    /// The files that have been looked at, as they were then, and whether each can be read in parts.
    allows_parts: Mutex<HashMap<Path, (ObjectMeta, bool)>>,
}

impl CsvFormat {
    pub(crate) fn new(dialect: Dialect, extension: &str, writing: CsvOptions) -> Self {
        let usual = format!("csv{}", FileCompressionType::from(dialect.compression).get_ext());
        let extension = extension.strip_prefix('.').map_or(usual, str::to_owned);
        Self { dialect: Arc::new(dialect), extension, writing, allows_parts: Mutex::default() }
    }

    /// How it reads.
    pub fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    /// Finds the columns of some files, and settles the options that they leave no doubt about.
    pub(crate) async fn infer(
        &mut self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        files: &[ObjectMeta],
    ) -> Result<Schema> {
        let (mut all, mut first) = (Survey::default(), None::<(String, Layout)>);
        let limit = Some(self.dialect.infer_rows);
        let surveys: Vec<_> =
            files.iter().map(|one| self.survey(state, store, one, limit)).collect();
        let mut surveys =
            stream::iter(surveys).buffered(state.config().target_partitions()).boxed();
        while let Some(Surveyed { survey, rows, .. }) = surveys.try_next().await? {
            all = all.merge(survey);
            match &first {
                Some((_, layout)) => rows.check_header(layout.column_names(&self.dialect))?,
                None if rows.columns > 0 => first = Some((rows.file.name().into(), rows.layout)),
                None => {}
            }
        }
        drop(surveys);
        let Some((name, layout)) = first else { return Ok(Schema::empty()) };
        let more = if files.len() > 1 { " and other files" } else { "" };
        let warn = |doubt: &str| tracing::warn!("{name}{more}: {doubt}");
        Ok(inference::conclude(all, &layout, Arc::make_mut(&mut self.dialect), warn))
    }

    async fn survey(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        meta: &ObjectMeta,
        limit: Option<usize>,
    ) -> Result<Surveyed> {
        let (store, dialect) = (Arc::clone(store), Arc::clone(&self.dialect));
        let file = File { store, meta: meta.clone(), dialect };
        let found = Survey::of(file, limit, state.config_options()).await?;
        if limit.is_none_or(|rows| rows == usize::MAX) {
            self.note(meta, found.allows_parts);
        }
        Ok(found)
    }

    fn note(&self, file: &ObjectMeta, allows_parts: bool) {
        self.allows_parts.lock().insert(file.location.clone(), (file.clone(), allows_parts));
    }

    /// Files that are new or have changed are looked at first, if they are too few to fill the cores.
    async fn may_split(&self, state: &dyn Session, scan: &FileScanConfig) -> Result<bool> {
        let files = scan.file_groups.iter().flat_map(|group| group.iter());
        let files: Vec<_> = files.map(|file| &file.object_meta).collect();
        let config = state.config_options();
        let is_worth_a_look = self.dialect.allows_parts()
            && scan.limit.is_none()
            && files.len() < config.execution.target_partitions
            && files.iter().map(|file| file.size).sum::<u64>()
                >= config.optimizer.repartition_file_min_size as u64;
        let store = state.runtime_env().object_store(&scan.object_store_url)?;
        for file in files {
            let known = self.allows_parts.lock().get(&file.location).cloned();
            let allows_parts = match known.filter(|(then, _)| then == file) {
                Some((_, known)) => known,
                // The scan reports what is wrong with a file, if it gets that far.
                None if is_worth_a_look => {
                    self.survey(state, &store, file, None).await.is_ok_and(|one| one.allows_parts)
                }
                None => false,
            };
            if !allows_parts {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// DataFusion's writer, if what it writes would be read back as it was.
    fn writer(&self) -> Result<csv::CsvFormat, FileError> {
        let dialect = self.dialect.as_ref();
        let obstacles = [
            ("skip_rows", dialect.skip_rows.is_some_and(|rows| rows > 0)),
            ("encoding", dialect.encoding().is_some()),
            ("decimal=','", dialect.decimal == Some(Decimal::Comma)),
            ("quote=''", dialect.quote.is_none()),
            ("skip_empty_rows", dialect.skip_empty_rows == Some(true)),
        ];
        if let Some((option, _)) = obstacles.into_iter().find(|(_, is_given)| *is_given) {
            return Err(FileError::Unwritable(option));
        }
        Ok(csv::CsvFormat::default().with_options(CsvOptions {
            has_header: Some(dialect.header),
            delimiter: dialect.delimiter.unwrap_or(dialect.usual_delimiter),
            quote: dialect.quote.unwrap_or(self.writing.quote),
            escape: dialect.escape,
            terminator: dialect.terminator,
            compression: dialect.compression,
            null_value: dialect.null_value.clone(),
            date_format: dialect.date_format.clone(),
            timestamp_format: dialect.timestamp_format.clone(),
            ..self.writing.clone()
        }))
    }
}

#[async_trait]
impl FileFormat for CsvFormat {
    fn get_ext(&self) -> String {
        self.extension.clone()
    }

    fn get_ext_with_compression(&self, _: &FileCompressionType) -> Result<String> {
        Ok(self.get_ext())
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        Some(self.dialect.compression.into())
    }

    async fn infer_schema(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        files: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        let mut format = Self::new(Dialect::clone(&self.dialect), "", self.writing.clone());
        format.infer(state, store, files).await.map(Arc::new)
    }

    async fn infer_stats(
        &self,
        _: &dyn Session,
        _: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        _: &ObjectMeta,
    ) -> Result<Statistics> {
        Ok(Statistics::new_unknown(&schema))
    }

    async fn create_physical_plan(
        &self,
        state: &dyn Session,
        scan: FileScanConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let may_split = self.may_split(state, &scan).await?;
        let scan = CsvSource::take_over(scan, Arc::clone(&self.dialect), may_split);
        Ok(DataSourceExec::from_data_source(scan))
    }

    async fn create_writer_physical_plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        state: &dyn Session,
        sink: FileSinkConfig,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.writer()?.create_writer_physical_plan(input, state, sink, order).await
    }

    fn file_source(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        Arc::new(CsvSource::new(schema, Arc::clone(&self.dialect)))
    }
}

impl fmt::Debug for CsvFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CsvFormat").field(&self.dialect).finish()
    }
}
