//! Files as tables: wherever they are, and however they were saved.

mod csv;
mod large;
mod ways;
pub mod web;

use std::fs;

use charcloth::{Context, Files};
use datafusion::error::Result;
use tempfile::TempDir;

use crate::support::{context_with, rows_of};

/// A context, and a folder for its files.
struct Folder {
    ctx: Context,
    dir: TempDir,
}

impl Folder {
    async fn new() -> Self {
        Self::with(&[]).await
    }

    async fn with(settings: &[(&str, &str)]) -> Self {
        Self { ctx: context_with(settings).await, dir: TempDir::new().unwrap() }
    }

    fn path(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }

    /// Gives the file's path.
    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self.path(name)
    }

    /// A file's columns with their types, and then its rows, all on one line.
    async fn read(&self, bytes: impl AsRef<[u8]>, options: &[(&str, &str)]) -> Result<String> {
        let files = Files::at(self.write("t.csv", bytes));
        let files = options.iter().fold(files, |files, (key, value)| files.option(*key, value));
        let frame = self.ctx.read_files(files).await?;
        let fields = frame.schema().fields().iter();
        let columns: Vec<_> = fields.map(|f| format!("{}:{}", f.name(), f.data_type())).collect();
        frame.clone().collect().await?;
        Ok(format!("{} / {}", columns.join(","), rows_of(frame).await.join(" / ")))
    }
}
