//! A table's files, changed from outside the engine.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::IntervalUnit;
use datafusion::datasource::file_format::{FileFormat, arrow as ipc, csv, json, parquet};
use datafusion::datasource::listing::ListingOptions;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use crate::pick;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Parquet,
    Arrow,
    Csv,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Layout {
    File,
    Folder,
    /// Folders named `p=0`, `p=1` and so on.
    Hive,
}

pub(super) struct Files {
    pub format: Format,
    pub layout: Layout,
    folder: PathBuf,
    /// Oldest first, because the names that the engine gives are random.
    paths: Vec<PathBuf>,
    /// Gives each write a time of its own, which a coarse system clock would not.
    writes: u64,
}

impl Format {
    pub fn holds(self, data_type: &DataType) -> bool {
        match (self, data_type) {
            // Arrow's writer spoils some slices of these.
            (Self::Arrow, _) => {
                !["Union", "RunEndEncoded"].iter().any(|name| data_type.to_string().contains(name))
            }
            (Self::Csv | Self::Json, _) => {
                data_type.is_integer() || matches!(data_type, Boolean | Float64 | Utf8)
            }
            (_, List(item) | LargeList(item) | Map(item, _)) => self.holds(item.data_type()),
            (_, Struct(fields)) => fields.iter().all(|field| self.holds(field.data_type())),
            (_, Dictionary(key, values)) => **key == UInt32 && **values == Utf8,
            (_, Null | RunEndEncoded(..) | Interval(IntervalUnit::MonthDayNano)) => false,
            _ => !data_type.is_nested(),
        }
    }

    fn reader(self) -> Arc<dyn FileFormat> {
        match self {
            Self::Parquet => Arc::new(parquet::ParquetFormat::default()),
            Self::Arrow => Arc::new(ipc::ArrowFormat),
            Self::Csv => Arc::new(csv::CsvFormat::default().with_has_header(true)),
            Self::Json => Arc::new(json::JsonFormat::default()),
        }
    }

    fn write(
        self,
        rng: &mut TestRng,
        file: &File,
        rows: &RecordBatch,
    ) -> datafusion::error::Result<()> {
        match self {
            Self::Parquet => {
                let group = Some(rows.num_rows() / pick(rng, &[1, 1, 3]) + 1);
                let properties = WriterProperties::builder().set_max_row_group_row_count(group);
                let mut writer =
                    ArrowWriter::try_new(file, rows.schema(), Some(properties.build()))?;
                writer.write(rows)?;
                writer.close()?;
            }
            Self::Arrow => {
                let mut writer = arrow::ipc::writer::FileWriter::try_new(file, rows.schema_ref())?;
                writer.write(rows)?;
                writer.finish()?;
            }
            Self::Csv => arrow::csv::Writer::new(file).write(rows)?,
            Self::Json => arrow::json::LineDelimitedWriter::new(file).write(rows)?,
        }
        Ok(())
    }
}

impl Files {
    pub fn new(folder: PathBuf, format: Format, layout: Layout) -> Self {
        Self { format, layout, folder, paths: Vec::new(), writes: 0 }
    }

    /// The table's path. A table of one file must have been given it.
    pub fn location(&self) -> String {
        match self.layout {
            Layout::File => self.paths[0].display().to_string(),
            _ => format!("{}/", self.folder.display()),
        }
    }

    pub fn options(&self) -> ListingOptions {
        let partitions = (self.layout == Layout::Hive).then(|| ("p".to_owned(), Int32));
        ListingOptions::new(self.format.reader())
            .with_table_partition_cols(Vec::from_iter(partitions))
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Writes a new file, whose name may sort before the others or after them.
    pub fn append(&mut self, rng: &mut TestRng, rows: &RecordBatch) -> String {
        let mut folder = self.folder.clone();
        if self.layout == Layout::Hive {
            folder.push(format!("p={}", rng.random_range(0..3)));
        }
        fs::create_dir_all(&folder).expect("a folder");
        let (start, extension) = (pick(rng, &["a", "z"]), self.format.reader().get_ext());
        let path = folder.join(format!("{start}{}.{extension}", self.writes));
        self.paths.push(path.clone());
        self.write(rng, &path, rows)
    }

    pub fn rewrite(&mut self, rng: &mut TestRng, rows: &RecordBatch) -> String {
        let path = pick(rng, &self.paths);
        self.write(rng, &path, rows)
    }

    pub fn delete(&mut self, rng: &mut TestRng) -> String {
        let path = self.paths.remove(rng.random_range(0..self.paths.len()));
        fs::remove_file(&path).expect("deleting a file");
        format!("delete {}", path.display())
    }

    /// Takes note of the files that the engine has written.
    pub fn find_new(&mut self) {
        let mut found = files_under(&self.folder);
        found.retain(|path| !self.paths.contains(path));
        self.paths.extend(found);
    }

    fn write(&mut self, rng: &mut TestRng, path: &Path, rows: &RecordBatch) -> String {
        self.writes += 1;
        let file = File::create(path).expect("a file");
        self.format.write(rng, &file, rows).expect("types that the format holds");
        let time = SystemTime::UNIX_EPOCH + Duration::from_millis(1_700_000_000_000 + self.writes);
        file.set_modified(time).expect("setting a file's time");
        format!("write {} rows to {}", rows.num_rows(), path.display())
    }
}

/// In order, at any depth. None if the folder does not exist.
pub(super) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let below = |path: PathBuf| if path.is_dir() { files_under(&path) } else { vec![path] };
    let mut files: Vec<_> = entries.flat_map(below).collect();
    files.sort();
    files
}
