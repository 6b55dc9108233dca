//! Files as a context's tables.

use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::error::Result;
use datafusion::execution::context::DataFilePaths;
use datafusion::prelude::{CsvReadOptions, DataFrame, JsonReadOptions};

use crate::{Context, Files};

impl Context {
    /// A frame over Parquet, CSV, TSV, JSON or Arrow files.
    ///
    /// ```no_run
    /// # async fn example(ctx: charcloth::Context) -> charcloth::Result<()> {
    /// use charcloth::Files;
    ///
    /// let flights = ctx.read_files(Files::at("flights/*.csv.gz").option("null_value", "NA")).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn read_files(&self, files: Files) -> Result<DataFrame> {
        self.read_table(Arc::new(files.open(&self.state()).await?))
    }

    /// Names files as a table. It is not cached until it is told to be.
    pub async fn register_files(
        &self,
        name: impl Into<TableReference>,
        files: Files,
    ) -> Result<()> {
        let name = name.into();
        self.register_table(name, Arc::new(files.open(&self.state()).await?)).map(drop)
    }

    /// [`read_files`](Self::read_files), with the arguments of DataFusion's method of this name.
    pub async fn read_csv<P: DataFilePaths>(
        &self,
        paths: P,
        options: CsvReadOptions<'_>,
    ) -> Result<DataFrame> {
        self.read_files(Files::csv(paths.to_urls()?, options)).await
    }

    /// [`register_files`](Self::register_files), with the arguments of DataFusion's method of this name.
    pub async fn register_csv(
        &self,
        name: impl Into<TableReference>,
        path: impl AsRef<str>,
        options: CsvReadOptions<'_>,
    ) -> Result<()> {
        self.register_files(name, Files::csv(path.as_ref().to_urls()?, options)).await
    }

    /// [`read_files`](Self::read_files), with the arguments of DataFusion's method of this name.
    pub async fn read_json<P: DataFilePaths>(
        &self,
        paths: P,
        options: JsonReadOptions<'_>,
    ) -> Result<DataFrame> {
        self.read_files(Files::json(paths.to_urls()?, options)).await
    }

    /// [`register_files`](Self::register_files), with the arguments of DataFusion's method of this name.
    pub async fn register_json(
        &self,
        name: impl Into<TableReference>,
        path: impl AsRef<str>,
        options: JsonReadOptions<'_>,
    ) -> Result<()> {
        self.register_files(name, Files::json(path.as_ref().to_urls()?, options)).await
    }
}
