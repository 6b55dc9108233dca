//! A query's result, as the text that DataFusion's files expect.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float16Type, Float32Type, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::prelude::DataFrame;

const NULL: &str = "NULL";
const FLOAT_PLACES: usize = 12;

pub(super) type Row = Vec<String>;

/// An answer, or the message of an error.
pub(super) type Outcome = Result<Answer, String>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Answer {
    pub types: Vec<DataType>,
    pub rows: Vec<Row>,
}

impl Answer {
    pub async fn of(frame: DataFrame) -> Result<Self> {
        let types = frame.schema().fields().iter().map(|field| field.data_type().clone()).collect();
        let mut rows = Vec::new();
        for batch in frame.collect().await? {
            rows.extend(rows_of(&batch)?);
        }
        Ok(Self { types, rows })
    }

    /// Whether two of its rows are the same, but for the rounding of floats.
    pub fn are_close(&self, left: &[String], right: &[String]) -> bool {
        self.types.iter().zip(left.iter().zip(right)).all(|(data_type, (left, right))| {
            let tolerance = match data_type {
                DataType::Float64 => 1e-9,
                DataType::Float32 => 1e-5,
                _ => return left == right,
            };
            let numbers = left.parse::<f64>().ok().zip(right.parse::<f64>().ok());
            left == right
                || numbers.is_some_and(|(a, b)| (a - b).abs() <= tolerance * a.abs().min(b.abs()))
        })
    }
}

fn rows_of(batch: &RecordBatch) -> Result<Vec<Row>> {
    let mut rows = vec![Row::new(); batch.num_rows()];
    for column in batch.columns() {
        rows.iter_mut().zip(cells_of(column)?).for_each(|(row, cell)| row.push(cell));
    }
    Ok(rows)
}

fn cells_of(column: &dyn Array) -> Result<Vec<String>> {
    if let DataType::Dictionary(_, values) = column.data_type() {
        return cells_of(&cast(column, values)?);
    }
    let settings = datafusion::config::FormatOptions::default();
    let options = FormatOptions::try_from(&settings)?.with_null(NULL);
    let formatter = ArrayFormatter::try_new(column, &options)?;
    let cell = |row| match column.data_type() {
        _ if column.is_null(row) => NULL.to_owned(),
        DataType::Float16 => float(column.as_primitive::<Float16Type>().value(row)),
        DataType::Float32 => float(column.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => float(column.as_primitive::<Float64Type>().value(row)),
        other if other.is_decimal() => without_padding(&formatter.value(row).to_string()),
        other if other.is_string() => text(&formatter.value(row).to_string()),
        _ => formatter.value(row).to_string(),
    };
    Ok((0..column.len()).map(cell).collect())
}

fn float(value: impl ToString) -> String {
    let shortest = value.to_string();
    match (shortest.split_once('.'), shortest.parse::<f64>()) {
        (Some((_, places)), Ok(value)) if places.len() > FLOAT_PLACES => {
            without_padding(&format!("{value:.FLOAT_PLACES$}"))
        }
        _ => without_padding(&shortest.replace("inf", "Infinity")),
    }
}

/// A number without the zeros that end its fraction, or the sign of a zero.
fn without_padding(number: &str) -> String {
    let has_fraction = number.contains('.');
    match if has_fraction { number.trim_end_matches('0').trim_end_matches('.') } else { number } {
        "-0" => "0".to_owned(),
        number => number.to_owned(),
    }
}

fn text(value: &str) -> String {
    match value {
        "" => "(empty)".to_owned(),
        _ => value.trim_end_matches('\n').replace('\0', "\\0"),
    }
}
