//! What the integration tests share.

use std::fs::File;
use std::path::Path;

use arrow::record_batch::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use charcloth::{Context, ContextBuilder};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};

/// A context with a budget and a partition count that do not depend on the machine.
pub async fn context() -> Context {
    context_with(&[]).await
}

/// [`context`] with further settings.
pub async fn context_with(settings: &[(&str, &str)]) -> Context {
    builder_with(settings).build().await.unwrap()
}

/// The builder of [`context_with`], for adding plug-ins.
pub fn builder_with(settings: &[(&str, &str)]) -> ContextBuilder {
    let mut builder =
        Context::builder().memory("1g").set("datafusion.execution.target_partitions", "2");
    for (key, value) in settings {
        builder = builder.set(*key, *value);
    }
    builder
}

/// Plain DataFusion with statistics and pruning off, whose answers are right by definition.
pub fn oracle() -> SessionContext {
    let config = SessionConfig::new()
        .with_collect_statistics(false)
        .with_parquet_pruning(false)
        .with_parquet_page_index_pruning(false)
        .with_parquet_bloom_filter_pruning(false)
        .set_bool("datafusion.optimizer.enable_dynamic_filter_pushdown", false);
    SessionContext::new_with_config(config)
}

/// Runs a statement to its end, and gives its rows as [`rows_of`] does.
pub async fn rows(ctx: &Context, sql: &str) -> Vec<String> {
    match ctx.sql(sql).await {
        Ok(frame) => rows_of(frame).await,
        Err(error) => panic!("{sql}: {error}"),
    }
}

/// A frame's rows in order, each as its values joined by commas, such as `1,a,NULL`.
pub async fn rows_of(frame: DataFrame) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in frame.collect().await.unwrap() {
        let columns: Vec<_> = (batch.columns().iter())
            .map(|column| ArrayFormatter::try_new(column, &options).unwrap())
            .collect();
        rows.extend((0..batch.num_rows()).map(|row| {
            let values: Vec<_> = columns.iter().map(|c| c.value(row).to_string()).collect();
            values.join(",")
        }));
    }
    rows
}

/// The message of a statement that must fail, in planning or in running.
pub async fn error(ctx: &Context, sql: &str) -> String {
    let outcome = async { ctx.sql(sql).await?.collect().await };
    outcome.await.expect_err(sql).to_string()
}

/// Writes one batch as a Parquet file.
pub fn write_parquet(path: &Path, batch: &RecordBatch, properties: Option<WriterProperties>) {
    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), properties).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

/// The files beneath a folder. They and the folders between must be their user's alone.
pub fn count_private_files(folder: &Path) -> usize {
    let count = |path: &Path| {
        #[cfg(unix)]
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777,
            if path.is_dir() { 0o700 } else { 0o600 },
            "{path:?}"
        );
        if path.is_dir() { count_private_files(path) } else { 1 }
    };
    folder.read_dir().unwrap().map(|entry| count(&entry.unwrap().path())).sum()
}
