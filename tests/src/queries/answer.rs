//! A query's rows, and whether they are ones that the oracle could have given.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float64Type, SchemaRef};
use arrow::row::{RowConverter, SortField};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::physical_plan::collect;
use datafusion::prelude::DataFrame;

use super::query::{Cut, SortKey};

/// The start of the name of a float column whose last digits depend on the order of its terms.
pub(super) const ROUNDED: &str = "rounded";

pub(super) struct Answer {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

/// A row, with its values in a form that ignores their layout but keeps every bit of a float.
struct Row<'a> {
    exact: Vec<Vec<u8>>,
    rounded: Vec<Option<f64>>,
    batch: &'a RecordBatch,
    place: usize,
}

impl Answer {
    pub async fn of(frame: DataFrame) -> Result<Self> {
        Self::interrupted(frame, async {}).await
    }

    /// Awaits `interruption` once the query is planned, and before it runs.
    pub async fn interrupted(
        frame: DataFrame,
        interruption: impl Future<Output = ()>,
    ) -> Result<Self> {
        let (schema, context) = (Arc::clone(frame.schema().inner()), Arc::new(frame.task_ctx()));
        let plan = frame.create_physical_plan().await?;
        interruption.await;
        Ok(Self { schema, batches: collect(plan, context).await? })
    }

    pub fn len(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// Panics unless these rows are what `cut` can leave of `whole`, in any order.
    pub fn assert_is_cut_of(&self, whole: &Self, cut: &Cut) {
        assert_eq!(self.schema, whole.schema, "the schemas differ");
        if let Some(expected) = whole.batches.first() {
            for batch in &self.batches {
                assert_eq!(columns(batch), columns(expected), "the batches' columns differ");
            }
        }

        let (found, all) = (self.rows(), whole.sorted_rows(cut));
        let mut unused: HashMap<_, Vec<&Row>> = HashMap::new();
        all.iter().for_each(|row| unused.entry(&row.exact).or_default().push(row));
        let mut extra = Vec::new();
        for row in &found {
            let twins = unused.entry(&row.exact).or_default();
            match twins.iter().position(|twin| twin.rounds_to(row)) {
                Some(place) => drop(twins.swap_remove(place)),
                None => extra.push(row),
            }
        }
        let expected: Vec<_> =
            all.iter().skip(cut.skip).take(cut.fetch.unwrap_or(usize::MAX)).collect();
        assert!(
            extra.is_empty() && found.len() == expected.len(),
            "found {} rows, expected {}\nnot the oracle's: {}\nonly the oracle's: {}",
            found.len(),
            expected.len(),
            shown(extra),
            shown(unused.into_values().flatten()),
        );

        let keys = cut.order.len();
        for (place, (found, expected)) in found.iter().zip(expected).enumerate() {
            assert!(
                found.exact[..keys] == expected.exact[..keys],
                "row {place} is out of order: found {}, expected {}",
                shown([found]),
                shown([expected]),
            );
        }
    }

    /// The oracle's own order is not trusted: it skips a key that only an outer join makes vary.
    fn sorted_rows(&self, cut: &Cut) -> Vec<Row<'_>> {
        let mut rows = self.rows();
        rows.sort_by_cached_key(|row| {
            let keys = cut.order.iter().zip(row.batch.columns());
            let key = |(key, column): (&SortKey, &ArrayRef)| {
                ordered(&column.slice(row.place, 1), key.options()).row(0).data().to_vec()
            };
            keys.map(key).collect::<Vec<_>>()
        });
        rows
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        for batch in &self.batches {
            let (mut exact, mut rounded) = (Vec::new(), Vec::new());
            for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                match column.as_primitive_opt::<Float64Type>() {
                    Some(floats) if field.name().starts_with(ROUNDED) => {
                        rounded.push(floats.iter())
                    }
                    _ => exact.push(row_format(column)),
                }
            }
            rows.extend((0..batch.num_rows()).map(|place| Row {
                exact: exact.iter().map(|column| column.row(place).data().to_vec()).collect(),
                rounded: rounded.iter_mut().map(|column| column.next().flatten()).collect(),
                batch,
                place,
            }));
        }
        rows
    }
}

impl Row<'_> {
    fn rounds_to(&self, other: &Self) -> bool {
        self.rounded.iter().zip(&other.rounded).all(|pair| match pair {
            (Some(a), Some(b)) => a == b || (a - b).abs() < 1e-4 || a.is_nan() && b.is_nan(),
            (a, b) => a == b,
        })
    }
}

/// Each value as bytes that are equal, and in order, exactly when the values are.
pub(super) fn row_format(column: &ArrayRef) -> arrow::row::Rows {
    ordered(column, SortOptions::default())
}

fn ordered(column: &ArrayRef, options: SortOptions) -> arrow::row::Rows {
    let converter =
        RowConverter::new(vec![SortField::new_with_options(column.data_type().clone(), options)]);
    let rows = converter.and_then(|converter| converter.convert_columns(&[Arc::clone(column)]));
    rows.expect("a type that has a row format")
}

fn columns(batch: &RecordBatch) -> Vec<(&String, &DataType)> {
    batch.schema_ref().fields().iter().map(|field| (field.name(), field.data_type())).collect()
}

/// The first few of `rows`.
fn shown<'a>(rows: impl IntoIterator<Item = &'a Row<'a>>) -> String {
    let options = FormatOptions::new().with_null("NULL");
    let show = |row: &Row| {
        let value = |column| match ArrayFormatter::try_new(column, &options) {
            Ok(formatter) => formatter.value(row.place).to_string(),
            Err(error) => error.to_string(),
        };
        row.batch.columns().iter().map(|column| value(column)).collect::<Vec<_>>()
    };
    format!("{:?}", rows.into_iter().take(5).map(show).collect::<Vec<_>>())
}
