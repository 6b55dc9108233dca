//! What a type asks of a column, and which columns answer it.

use datafusion::arrow::datatypes::{DataType, Field, Fields};

use super::error::{BridgeError, Result, check_length};
use super::schema::is_tuple;

pub(super) struct Wanted {
    pub kind: Kind,
    pub is_optional: bool,
}

pub(super) enum Kind {
    /// Whatever there is, for a type that cannot be traced.
    Anything,
    Bool,
    Integer,
    Float,
    Text,
    Bytes,
    Enum,
    List(Box<Wanted>),
    /// Of entries, which are tuples.
    Map(Box<Wanted>),
    Struct(Vec<(String, Wanted)>),
    Tuple(Vec<Wanted>),
}

impl Wanted {
    pub const ANYTHING: Self = Self { kind: Kind::Anything, is_optional: true };

    pub fn required(kind: Kind) -> Self {
        Self { kind, is_optional: false }
    }

    fn traced(field: &Field) -> Self {
        let kind = match field.data_type() {
            DataType::Boolean => Kind::Bool,
            number if number.is_integer() => Kind::Integer,
            number if number.is_floating() => Kind::Float,
            DataType::LargeUtf8 => Kind::Text,
            DataType::LargeBinary => Kind::Bytes,
            DataType::Dictionary(..) | DataType::Union(..) => Kind::Enum,
            DataType::LargeList(item) => Kind::List(Box::new(Self::traced(item))),
            DataType::Map(entries, _) => Kind::Map(Box::new(match entries.data_type() {
                DataType::Struct(pair) => Self::members(pair, true),
                _ => Self::ANYTHING,
            })),
            DataType::Struct(fields) => Self::members(fields, is_tuple(field)).kind,
            _ => return Self::ANYTHING,
        };
        Self { kind, is_optional: field.is_nullable() }
    }

    /// A tuple or a struct of traced fields.
    pub fn members(fields: &Fields, by_position: bool) -> Self {
        let members = fields.iter().map(|field| (field.name().clone(), Self::traced(field)));
        Self::required(match by_position {
            true => Kind::Tuple(members.map(|(_, member)| member).collect()),
            false => Kind::Struct(members.collect()),
        })
    }

    /// Refuses a type that cannot be read as this, without looking at the types inside it.
    pub fn check_type(&self, column: &str, given: &DataType) -> Result<()> {
        let is_time = given.is_temporal() && !matches!(given, DataType::Interval(_));
        let is_struct = matches!(given, DataType::Struct(_));
        let (wanted, fits) = match self.kind {
            Kind::Anything => return Ok(()),
            Kind::Bool => ("a bool", *given == DataType::Boolean),
            Kind::Integer => ("an integer", given.is_integer() || is_time),
            Kind::Float => ("a float", given.is_numeric()),
            Kind::Text => ("a string", given.is_string() || given.is_decimal() || is_time),
            Kind::Bytes => ("bytes", given.is_binary() || given.is_string() || given.is_list()),
            Kind::Enum => ("an enum", given.is_string() || matches!(given, DataType::Union(..))),
            Kind::List(_) => ("a list", given.is_list() || given.is_binary()),
            Kind::Map(_) => ("a map", is_struct || matches!(given, DataType::Map(..))),
            Kind::Struct(_) => ("a struct", is_struct),
            Kind::Tuple(_) => ("a tuple", is_struct || given.is_list()),
        };
        if fits || given.is_null() {
            return Ok(());
        }
        Err(BridgeError::ColumnType { column: column.to_owned(), given: given.clone(), wanted })
    }

    /// What is wanted of each item of a list, or entry of a map.
    pub fn item(&self) -> &Self {
        match &self.kind {
            Kind::List(item) | Kind::Map(item) => item,
            _ => &Self::ANYTHING,
        }
    }

    /// The positions of the fields of `column` that are read, and what is wanted of each.
    pub fn pick(&self, column: &str, given: &Fields) -> Result<Vec<(usize, &Self)>> {
        match &self.kind {
            Kind::Struct(members) => (members.iter())
                .map(|(name, member)| Ok((position(column, name, given)?, member)))
                .collect(),
            Kind::Tuple(members) => {
                check_length(column, given.len(), members.len())?;
                Ok(members.iter().enumerate().collect())
            }
            _ => Ok((0..given.len()).map(|at| (at, &Self::ANYTHING)).collect()),
        }
    }
}

/// The name of a field of `column`, which is empty for the row itself.
pub(super) fn path(column: &str, field: &str) -> String {
    if column.is_empty() { field.to_owned() } else { format!("{column}.{field}") }
}

fn position(column: &str, name: &str, given: &Fields) -> Result<usize> {
    let mut found = (0..given.len()).filter(|at| given[*at].name() == name);
    match (found.next(), found.next()) {
        (Some(at), None) => Ok(at),
        (Some(_), Some(_)) => Err(BridgeError::AmbiguousColumn(path(column, name))),
        (None, _) => {
            let names = given.iter().map(|field| path(column, field.name()));
            Err(BridgeError::MissingColumn(path(column, name), names.collect()))
        }
    }
}
