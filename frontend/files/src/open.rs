//! From [`Files`] to a table.

use std::slice;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::config::{ConfigFileType, TableOptions};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::arrow::ArrowFormat;
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

use crate::csv::{self, CsvFormat, Dialect};
use crate::file_type::{FileType, Format};
use crate::listing::{Listing, file_name};
use crate::options::Options;
use crate::{FileError, Files};

const JSON_ADVICE: &str =
    "; expected UTF-8 with one object a line, or one array with the option multiline=true";

impl Files {
    /// Lists the files, and reads them to find their columns unless those are declared.
    pub async fn open(self, state: &SessionState) -> Result<ListingTable> {
        let mut options = Options::new(&self.options);
        let mut listing = Listing::of(&self.locations, state).await?;
        let kind = self.choose_files(&mut listing, &mut options)?;
        let (format, mut schema) = self.format(&kind, options, &listing, state).await?;
        if schema.fields().is_empty() {
            return Err(FileError::Empty(listing.name()).into());
        }
        let partitions = self.partitions(&listing, &schema)?;
        let is_stored = |name: &String| partitions.iter().all(|(key, _)| key != name);
        schema.fields = schema.fields.iter().filter(|f| is_stored(f.name())).cloned().collect();

        let options = ListingOptions::new(format)
            .with_file_extension(kind.extension)
            .with_table_partition_cols(partitions)
            .with_file_sort_order(self.order);
        let config = ListingTableConfig::new_with_multi_paths(listing.urls)
            .with_listing_options(options)
            .with_schema(Arc::new(schema));
        let statistics = state.runtime_env().cache_manager.get_file_statistic_cache();
        Ok(ListingTable::try_new(config)?.with_cache(statistics))
    }

    /// Leaves the files that hold the table's rows in `listing`, and gives their type.
    fn choose_files(&self, listing: &mut Listing, options: &mut Options) -> Result<FileType> {
        let wanted = options.take("format", "parquet, csv, json or arrow", Format::named)?;
        listing
            .files
            .retain(|file| file_name(file).ends_with(self.suffix.as_deref().unwrap_or("")));
        if listing.files.is_empty() && (self.schema.is_none() || wanted.is_none()) {
            return Err(listing.missing().into());
        }
        let mut kind = listing.file_type(wanted, self.takes_any_file || self.suffix.is_some())?;
        if let Some(suffix) = &self.suffix {
            kind.extension.clone_from(suffix);
        }
        if kind.format.is_some_and(Format::is_text) {
            kind.compression = options.compression()?.unwrap_or(kind.compression);
        }
        listing.files.retain(|file| file.size > 0 && file_name(file).ends_with(&kind.extension));
        Ok(kind)
    }

    async fn format(
        &self,
        kind: &FileType,
        mut options: Options,
        listing: &Listing,
        state: &SessionState,
    ) -> Result<(Arc<dyn FileFormat>, Schema)> {
        let mut own = state.default_table_options();
        let (format, advice): (Arc<dyn FileFormat>, _) = match kind.format {
            None => return Err(FileError::UnknownExtension(listing.name()).into()),
            Some(Format::Csv) => {
                let has_header = state.config_options().catalog.has_header;
                let dialect = Dialect::read(&mut options, kind, has_header, self)?;
                options.finish(Format::Csv, csv::OPTIONS, setter(&mut own, ConfigFileType::CSV))?;
                let mut format = CsvFormat::new(dialect, &kind.extension, own.csv);
                let schema = match &self.schema {
                    Some(declared) => declared.clone(),
                    None => format.infer(state, &listing.store, &listing.files).await?,
                };
                return Ok((Arc::new(format), schema));
            }
            Some(Format::Json) => {
                own.json.compression = kind.compression;
                own.json.schema_infer_max_rec = Some(options.infer_rows()?);
                own.json.newline_delimited = !options.flag("multiline")?.unwrap_or(false);
                let known = "format, compression, infer_rows, multiline";
                options.finish(Format::Json, known, setter(&mut own, ConfigFileType::JSON))?;
                (Arc::new(JsonFormat::default().with_options(own.json)), JSON_ADVICE)
            }
            Some(Format::Parquet) => {
                // Spark's option for what is always done.
                options.flag("mergeSchema")?;
                let known = "format, and DataFusion's options for Parquet";
                options.finish(
                    Format::Parquet,
                    known,
                    setter(&mut own, ConfigFileType::PARQUET),
                )?;
                (Arc::new(ParquetFormat::new().with_options(own.parquet)), "")
            }
            Some(Format::Arrow) => {
                options.finish(Format::Arrow, "format", |_, _| false)?;
                (Arc::new(ArrowFormat), "")
            }
        };
        let schema = match &self.schema {
            Some(declared) => declared.clone(),
            None => merged_schema(format.as_ref(), advice, listing, state).await?,
        };
        Ok((format, schema))
    }

    fn partitions(&self, listing: &Listing, schema: &Schema) -> Result<Vec<(String, DataType)>> {
        if let Some(given) = &self.partitions {
            let names: Vec<_> = given.iter().map(|(name, _)| name.clone()).collect();
            listing.check_partitions(&names)?;
            return Ok(given.clone());
        }
        let keys = listing.partition_keys()?;
        let is_stored = |key: &String| schema.column_with_name(key).is_some();
        if self.schema.is_none() && keys.iter().all(is_stored) {
            return Ok(Vec::new());
        }
        let text = self.partition_type.as_ref().unwrap_or(&DataType::Utf8View);
        let typed = |key: String| {
            let declared =
                self.schema.as_ref().and_then(|schema| schema.field_with_name(&key).ok());
            (key, declared.map_or(text, |field| field.data_type()).clone())
        };
        Ok(keys.into_iter().map(typed).collect())
    }
}

/// Each file is read by itself, so that an error can name it.
async fn merged_schema(
    format: &dyn FileFormat,
    advice: &'static str,
    listing: &Listing,
    state: &SessionState,
) -> Result<Schema> {
    let mut reads = Vec::new();
    for file in &listing.files {
        let schema = format.infer_schema(state, &listing.store, slice::from_ref(file));
        reads.push(schema.map_err(move |cause| FileError::Unreadable {
            file: file_name(file).to_owned(),
            source: cause.into(),
            advice,
        }));
    }
    let at_once = state.config_options().execution.meta_fetch_concurrency.get();
    let schemas: Vec<_> = stream::iter(reads).buffered(at_once).boxed().try_collect().await?;
    let merged = Schema::try_merge(schemas.into_iter().map(Arc::unwrap_or_clone));
    Ok(merged.map_err(FileError::MixedSchemas)?)
}

fn setter(options: &mut TableOptions, format: ConfigFileType) -> impl FnMut(&str, &str) -> bool {
    options.set_config_format(format);
    |key, value| options.set(&format!("format.{key}"), value).is_ok()
}
