//! A table of random types, in memory or in files.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::DataType::{self, *};
use datafusion::datasource::MemTable;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::engines::Engines;
use super::files::{Files, Format, Layout};
use crate::arrays::{any_type, array};
use crate::pick;

pub(super) struct Table {
    pub name: String,
    /// Every row that it is given comes from here, so old filters tell new rows apart too.
    pool: RecordBatch,
    /// `None` for a table in memory.
    pub files: Option<Files>,
}

impl Table {
    /// Has `id`, which rises; `k`, which repeats and has zeros and nulls; and a few of any type.
    pub fn random(rng: &mut TestRng, name: &str, root: &Path) -> Self {
        use Format::*;
        let format = pick(rng, &[Parquet, Parquet, Parquet, Parquet, Arrow, Csv, Json]);
        let layout = pick(rng, &[Layout::File, Layout::Folder, Layout::Folder, Layout::Hive]);
        let files = rng.random_bool(0.55).then(|| Files::new(root.join(name), format, layout));

        let len = if rng.random_bool(0.04) { 2200 } else { pick(rng, &[12, 30, 60, 60, 100]) };
        let key = |_| rng.random_bool(0.9).then(|| rng.random_range(0..len / 4 + 2));
        let mut columns: Vec<(String, ArrayRef)> = vec![
            ("id".to_owned(), Arc::new(Int64Array::from_iter_values(0..len))),
            ("k".to_owned(), Arc::new(Int64Array::from_iter((0..len).map(key)))),
        ];
        let width = rng.random_range(3..=6);
        while columns.len() < width {
            let common = pick(rng, &[Float64, Float64, Float32, Utf8, Utf8View, Int32]);
            let data_type = if rng.random_bool(0.45) { common } else { any_type(rng, 2) };
            if can_be_concatenated(&data_type) && (files.is_none() || format.holds(&data_type)) {
                columns.push((format!("c{}", columns.len()), array(rng, &data_type, len as usize)));
            }
        }
        // Text has no way to write some values but as nulls.
        let is_text = files.is_some() && matches!(format, Csv | Json);
        let columns = columns.into_iter().map(|(name, values)| {
            let is_nullable = is_text || values.is_nullable() || rng.random_bool(0.6);
            (name, values, is_nullable)
        });
        let pool =
            RecordBatch::try_from_iter_with_nullable(columns).expect("columns of one length");
        Self { name: name.to_owned(), pool, files }
    }

    /// Some rows of the pool, and now and then none.
    pub fn some_rows(&self, rng: &mut TestRng) -> RecordBatch {
        let all = self.pool.num_rows();
        let len = all / pick(rng, &[1, 2, 2, 3, 3, 6]);
        let len = if rng.random_bool(0.04) { 0 } else { len };
        self.pool.slice(rng.random_range(0..=all - len), len)
    }

    /// Registers it in both engines: in memory with new rows, and in files with those it has.
    pub async fn create(&mut self, rng: &mut TestRng, engines: &mut Engines<'_>) {
        let parts: Vec<_> = (0..rng.random_range(1..=3)).map(|_| self.some_rows(rng)).collect();
        let schema = self.pool.schema();
        let Some(files) = &mut self.files else {
            let lens: Vec<_> = parts.iter().map(RecordBatch::num_rows).collect();
            engines.note(format!("create {} in memory with {lens:?} rows: {schema}", self.name));
            return register(engines, &self.name, &parts);
        };
        // The engine writes other string types than the pool has, and inference refuses a mix.
        let is_inferred = files.is_empty() && files.format == Format::Parquet && rng.random();
        if files.is_empty() {
            for rows in parts.iter().take(if files.layout == Layout::File { 1 } else { 3 }) {
                engines.note(files.append(rng, rows));
            }
        }
        let (name, location) = (&self.name, files.location());
        engines.note(format!("create {name} at {location}, inferred: {is_inferred}: {schema}"));
        for session in engines.sessions() {
            let schema = (!is_inferred).then(|| Arc::clone(&schema));
            let created =
                session.register_listing_table(name, &location, files.options(), schema, None);
            created.await.expect("registering files");
        }
    }

    /// Changes its rows through the engine.
    pub async fn write(&mut self, rng: &mut TestRng, engines: &mut Engines<'_>) {
        let (name, rows) = (&self.name, self.some_rows(rng));
        engines.note(format!("put {} rows in staged", rows.num_rows()));
        register(engines, "staged", &[rows]);
        let part = rng.random_range(0..3);
        let Some(files) = &mut self.files else {
            let writes = [
                format!("INSERT INTO {name} SELECT * FROM staged"),
                format!("INSERT INTO {name} SELECT * FROM staged"),
                format!("INSERT INTO {name} SELECT * FROM {name} WHERE id % 3 = {part}"),
                format!("DELETE FROM {name} WHERE id % 3 = {part}"),
                format!("UPDATE {name} SET k = k + 1 WHERE id % 3 = {part}"),
            ];
            engines.run_in_both(&pick(rng, &writes)).await;
            return;
        };
        let partition =
            if files.layout == Layout::Hive { format!(", {part}") } else { String::new() };
        engines.run(&format!("INSERT INTO {name} SELECT *{partition} FROM staged")).await;
        files.find_new();
    }
}

/// Arrow strings dictionaries together without merging them if they hold views or lie inside another
/// type, so whether 8-bit keys overflow depends on how a plan cuts its batches.
fn can_be_concatenated(data_type: &DataType) -> bool {
    match data_type {
        Dictionary(key, values) => **key != Int8 || **values != Utf8View,
        _ => !data_type.to_string().contains("Dictionary(Int8"),
    }
}

/// Gives each engine a table of its own, with a partition for each of `parts`.
fn register(engines: &Engines<'_>, name: &str, parts: &[RecordBatch]) {
    for session in engines.sessions() {
        let partitions = parts.iter().map(|part| vec![part.clone()]).collect();
        let table = MemTable::try_new(parts[0].schema(), partitions).expect("one schema");
        session.deregister_table(name).expect("a plain name");
        session.register_table(name, Arc::new(table)).expect("a free name");
    }
}
