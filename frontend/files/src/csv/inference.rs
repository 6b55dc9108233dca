//! From what a table's files held to its columns, and to warnings about what may be misread.

use chrono::NaiveDate;
use datafusion::arrow::datatypes::{DataType, Field, Schema};

use super::Dialect;
use super::dialect::Decimal::{self, Comma, Point};
use super::layout::Layout;
use super::survey::{Column, Survey};

const DATE_FORMATS: [&str; 7] =
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d-%m-%Y", "%d %b %Y", "%b %d, %Y"];

/// Gives the columns, and settles the options that the values leave no doubt about.
pub(super) fn conclude(
    mut survey: Survey,
    layout: &Layout,
    dialect: &mut Dialect,
    warn: impl Fn(&str),
) -> Schema {
    let mut names = layout.column_names(dialect);
    let is_stray = |columns: &[Column]| columns.last().is_some_and(Column::is_empty);
    let drops_strays = dialect.header && dialect.infer_rows > 0;
    while drops_strays && survey.columns.len() > names.len() && is_stray(&survey.columns) {
        survey.columns.pop();
    }
    names.extend((names.len()..survey.columns.len()).map(|place| dialect.unnamed(place)));

    layout.doubts.iter().for_each(|doubt| warn(doubt));
    if survey.has_empty_rows && dialect.skip_empty_rows.is_none() {
        dialect.skip_empty_rows = Some(true);
        warn("rows of only delimiters are left out; the option skip_empty_rows=false keeps them");
    }
    if survey.has_totals {
        warn("a row of totals is read like any other; leave it out with WHERE");
    }
    let is_told = dialect.decimal.is_some();
    let may_be_european = layout.marks.delimiter != b',';
    let evident = evident_decimal(&survey.columns).filter(|&mark| mark == Point || may_be_european);
    let has_marked_numbers = survey.columns.iter().any(needs_decimal);
    dialect.decimal = dialect.decimal.or(evident.filter(|_| has_marked_numbers));

    let data_type = |column: &Column| column.kinds.data_type(dialect.decimal);
    let markers = survey.columns.iter().filter(|column| data_type(column) != DataType::Utf8);
    let markers: Vec<_> = markers.filter_map(|column| column.missing).collect();
    let may_be_thousands = !is_told && evident.is_none() && layout.marks.delimiter == b';';
    for (column, name) in survey.columns.iter().zip(&names) {
        let doubt = match data_type(column) {
            DataType::Utf8 => why_text(column, &markers),
            DataType::Float64 if may_be_thousands && column.kinds.is_number(Some(Comma)) => {
                Some("is read with decimal points; if they mark thousands, give decimal=','".into())
            }
            _ => None,
        };
        doubt.inspect(|doubt| warn(&format!("the column {name} {doubt}")));
    }
    let fields = names.into_iter().zip(&survey.columns);
    Schema::new(
        fields.map(|(name, all)| Field::new(name, data_type(all), true)).collect::<Vec<_>>(),
    )
}

/// Whether it is numbers, but only with a decimal comma or marks for thousands.
fn needs_decimal(column: &Column) -> bool {
    let is_number = |mark| column.kinds.is_number(mark);
    !is_number(None) && (is_number(Some(Point)) || is_number(Some(Comma)))
}

/// The mark that some column cannot be numbers without, if no column needs the other.
fn evident_decimal(columns: &[Column]) -> Option<Decimal> {
    let needs = |mark, other| {
        let is_only =
            |all: &Column| all.kinds.is_number(Some(mark)) && !all.kinds.is_number(Some(other));
        columns.iter().any(is_only)
    };
    match (needs(Point, Comma), needs(Comma, Point)) {
        (true, false) => Some(Point),
        (false, true) => Some(Comma),
        _ => None,
    }
}

/// What to say of a text column that may have been meant as something else. `markers` are NULL in
/// the other columns.
fn why_text(column: &Column, markers: &[&str]) -> Option<String> {
    let word = column.first_word.as_deref();
    let is_date = |format: &&str| {
        word.is_some_and(|word| word.len() >= 8 && NaiveDate::parse_from_str(word, format).is_ok())
    };
    let formats: Vec<_> = DATE_FORMATS.into_iter().filter(is_date).collect();
    if column.typed > 0 && [Point, Comma].into_iter().any(|mark| column.kinds.is_number(Some(mark)))
    {
        Some(
            "is text, for its numbers' marks; give decimal='.' for 1,234.5 or ',' for 1.234,5"
                .into(),
        )
    } else if let (Some(word), [_, ..]) = (word, &formats[..]) {
        let formats = formats.join("' or '");
        Some(format!(
            "is text; to read {word:?} as a date, give the option date_format='{formats}'"
        ))
    } else if let Some(word) = word.filter(|word| has_unit(word)) {
        Some(format!("is text, because {word:?} has a unit; cut that off with replace() and CAST"))
    } else if let Some(word) = word.filter(|_| column.typed >= column.words) {
        Some(format!(
            "is text, because of {word:?}; if that is no value, give the option null_value, \
             header or skip_rows"
        ))
    } else {
        let marker = column.missing.filter(|marker| markers.contains(marker))?;
        Some(format!(
            "keeps {marker} as text; to make it NULL, give the option null_value={marker}"
        ))
    }
}

/// Whether it is a number with a currency, a percent sign or a short word, such as `5 kg`.
fn has_unit(word: &str) -> bool {
    let is_short_word = |unit: &str| unit.len() <= 3 && unit.chars().all(char::is_alphabetic);
    let number = match word.rsplit_once(' ') {
        Some((number, unit)) if is_short_word(unit) => number,
        _ => word.trim_matches(['$', '€', '£', '¥', '%', ' ']),
    };
    number != word && number.replace(',', "").parse::<f64>().is_ok()
}
