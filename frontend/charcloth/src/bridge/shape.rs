//! How a record is spread over the columns of a row.

use datafusion::arrow::datatypes::{DataType, Fields};
use serde::de::value::Error;
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor};

/// Every type has one, even if its columns cannot be traced.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// A column for each of these names, some of which may be aliases.
    Struct(&'static [&'static str]),
    /// Any columns, by name: a map, or a struct with a flattened field.
    Map,
    /// This many columns, by position.
    Tuple(usize),
    /// One column.
    Value,
}

impl Shape {
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut shape = Self::Value;
        // The probe gives no value: what counts is what it was asked for.
        let _ = T::deserialize(Probe(&mut shape));
        if matches!(shape, Self::Struct([]) | Self::Tuple(0)) { Self::Value } else { shape }
    }

    /// A map is a single value if the only column is one of maps.
    pub fn over(self, columns: &Fields) -> Self {
        let has_only_maps = columns.iter().all(|c| matches!(c.data_type(), DataType::Map(..)));
        if self == Self::Map && columns.len() <= 1 && has_only_maps { Self::Value } else { self }
    }

    /// How many columns it takes, if it takes them by position.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Struct(_) | Self::Map => None,
            Self::Tuple(length) => Some(length),
            Self::Value => Some(1),
        }
    }
}

struct Probe<'a>(&'a mut Shape);

impl Probe<'_> {
    fn found<V>(self, shape: Shape) -> Result<V, Error> {
        *self.0 = shape;
        Err(Error::custom("only the shape is wanted"))
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.found(Shape::Value)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Error> {
        self.found(Shape::Struct(names))
    }

    fn deserialize_map<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.found(Shape::Map)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, _: V) -> Result<V::Value, Error> {
        self.found(Shape::Tuple(length))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        _: V,
    ) -> Result<V::Value, Error> {
        self.found(Shape::Tuple(length))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        option unit unit_struct seq enum identifier ignored_any
    }
}
