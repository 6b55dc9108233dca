//! What a cell's text can stand for.

use std::ops::{BitAnd, BitOr};

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use datafusion::arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use datafusion::arrow::datatypes::{DataType, Date32Type, TimeUnit};
use regex::Regex;

use super::Dialect;
use super::dialect::Decimal;

/// What is NULL in a column that is not text, unless an option says what is.
const MISSING: [&str; 7] = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", r"\N"];

/// A set of the types that a value, or every value of a column, can have.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Kinds(u16);

impl Kinds {
    pub const TEXT: Self = Self(0);
    pub const ANY: Self = Self(u16::MAX);
    const BOOLEAN: Self = Self(1);
    /// A date, and then times in finer and finer units. Each can be any that follows it.
    const TIMES: [(Self, Option<TimeUnit>); 5] = [
        (Self(0b11111 << 1), None),
        (Self(0b11110 << 1), Some(TimeUnit::Second)),
        (Self(0b11100 << 1), Some(TimeUnit::Millisecond)),
        (Self(0b11000 << 1), Some(TimeUnit::Microsecond)),
        (Self(0b10000 << 1), Some(TimeUnit::Nanosecond)),
    ];

    /// A number with a fraction in this notation, or else a whole one, which can be that too.
    const fn number(decimal: Option<Decimal>, is_whole: bool) -> Self {
        let place = match decimal {
            None => 6,
            Some(Decimal::Point) => 8,
            Some(Decimal::Comma) => 10,
        };
        Self(if is_whole { 0b11 } else { 0b01 } << place)
    }

    fn has(self, other: Self) -> bool {
        self & other == other
    }

    pub fn is_number(self, decimal: Option<Decimal>) -> bool {
        self.has(Self::number(decimal, false))
    }

    pub fn data_type(self, decimal: Option<Decimal>) -> DataType {
        match Self::TIMES.into_iter().find(|(kinds, _)| self.has(*kinds)) {
            _ if self == Self::ANY => DataType::Utf8,
            Some((_, Some(unit))) => DataType::Timestamp(unit, None),
            Some((_, None)) => DataType::Date32,
            None if self.has(Self::BOOLEAN) => DataType::Boolean,
            None if self.has(Self::number(decimal, true)) => DataType::Int64,
            None if self.is_number(decimal) => DataType::Float64,
            None => DataType::Utf8,
        }
    }

    /// Those of a trimmed value. Notations that are not among `wanted` are not tried.
    pub fn of(text: &str, wanted: Self, plain: &mut String) -> Self {
        use Decimal::{Comma, Point};
        let marked = [Some(Point), Some(Comma)];
        let as_plain = number_kind(text, None);
        if as_plain == Self::number(None, true) {
            return marked.iter().fold(as_plain, |all, &mark| all | Self::number(mark, true));
        }
        let mut kinds = as_plain;
        for mark in [Point, Comma].into_iter().filter(|&mark| wanted.is_number(Some(mark))) {
            if mark == Point && as_plain != Self::TEXT {
                kinds = kinds | Self::number(Some(Point), false);
            } else if without_marks(text, mark, plain).is_some() {
                kinds = kinds | number_kind(plain, Some(mark));
            }
        }
        if kinds != Self::TEXT {
            kinds
        } else if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            Self::BOOLEAN
        } else {
            time_kind(text).unwrap_or(Self::TEXT)
        }
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Whether a cell is a number, a date or the like, and so no name.
pub(super) fn looks_typed(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
        && (is_code(text) || Kinds::of(text, Kinds::ANY, &mut String::new()) != Kinds::TEXT)
}

/// Whether digits such as `01234` would lose something as a number.
pub(super) fn is_code(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

fn number_kind(text: &str, decimal: Option<Decimal>) -> Kinds {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if is_code(text) || text.starts_with('+') {
        Kinds::TEXT
    } else if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        // A float would round an identifier that is too long for an integer.
        text.parse::<i64>().map_or(Kinds::TEXT, |_| Kinds::number(decimal, true))
    } else {
        text.parse::<f64>().map_or(Kinds::TEXT, |_| Kinds::number(decimal, false))
    }
}

fn time_kind(text: &str) -> Option<Kinds> {
    let place = match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _] => Date32Type::parse(text).map(|_| 0)?,
        [
            _,
            _,
            _,
            _,
            b'-',
            _,
            _,
            b'-',
            _,
            _,
            b'T' | b' ',
            _,
            _,
            b':',
            _,
            _,
            b':',
            _,
            _,
            rest @ ..,
        ] => {
            string_to_datetime(&Utc, text).ok()?;
            let fraction = rest.strip_prefix(b".").unwrap_or_default();
            1 + fraction.iter().take_while(|byte| byte.is_ascii_digit()).count().div_ceil(3).min(3)
        }
        _ => return None,
    };
    Some(Kinds::TIMES[place].0)
}

/// Writes `1.234,5` as `1234.5`, if its marks for thousands are three digits apart.
pub(super) fn without_marks(text: &str, decimal: Decimal, plain: &mut String) -> Option<()> {
    let (point, thousands) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(point).map_or((text, None), |(a, b)| (a, Some(b)));
    let mut groups = whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'']);
    plain.clear();
    plain.push_str(groups.next()?);
    let first = plain.trim_start_matches('-');
    let may_have_groups = (1..=3).contains(&first.len()) && !first.starts_with('0');
    for group in groups {
        (may_have_groups && group.len() == 3).then(|| plain.push_str(group))?;
    }
    plain.extend(fraction.into_iter().flat_map(|digits| [".", digits]));
    Some(())
}

/// The options that say what a cell means.
pub(super) struct Spelling {
    dialect: Dialect,
    null_regex: Option<Regex>,
}

impl Spelling {
    pub fn of(dialect: &Dialect) -> Self {
        let null_regex = dialect.null_regex.as_deref().and_then(|text| Regex::new(text).ok());
        Self { dialect: dialect.clone(), null_regex }
    }

    /// Whether it is NULL in any column.
    pub fn is_null(&self, text: &str) -> bool {
        text.is_empty()
            || self.dialect.null_value.as_deref() == Some(text)
            || self.null_regex.as_ref().is_some_and(|regex| regex.is_match(text))
    }

    /// The marker that it is, if it is NULL in a column that is not text.
    pub fn missing(&self, text: &str) -> Option<&'static str> {
        let is_told = self.dialect.null_value.is_some() || self.null_regex.is_some();
        MISSING.into_iter().find(|marker| *marker == text).filter(|_| !is_told)
    }

    /// A date or a time in ISO's form, if it is in one of the options' forms.
    pub fn iso_time(&self, text: &str) -> Option<String> {
        let time = self.dialect.timestamp_format.as_deref().and_then(|format| {
            let zoned = DateTime::parse_from_str(text, format).map(|time| time.naive_utc());
            zoned.or_else(|_| NaiveDateTime::parse_from_str(text, format)).ok()
        });
        time.map(|time| time.to_string()).or_else(|| {
            let date = NaiveDate::parse_from_str(text, self.dialect.date_format.as_ref()?);
            Some(date.ok()?.to_string())
        })
    }
}
