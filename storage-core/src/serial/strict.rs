//! Postcard's serializer, made to refuse a field that is left out.
//!
//! Postcard ignores `skip_serializing_if`'s notice, and a reader would then take the next field's
//! bytes for the missing one. It also drops the messages of a type's own errors.

use std::fmt::Display;

use postcard::ser_flavors::Flavor;
use serde::ser::{self, Serialize, Serializer};

use crate::BoxError;

pub(super) fn serialize<T: Serialize + ?Sized>(
    value: &T,
    buffer: Vec<u8>,
) -> Result<Vec<u8>, BoxError> {
    let mut strict = Strict(postcard::Serializer { output: Buffer(buffer) });
    match value.serialize(&mut strict) {
        Ok(()) => Ok(strict.0.output.0),
        Err(cause) => {
            Err(format!("cannot serialize {}: {cause}", std::any::type_name::<T>()).into())
        }
    }
}

struct Buffer(Vec<u8>);

impl Flavor for Buffer {
    type Output = Vec<u8>;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most lengths and tags are one byte, which is not worth a call to `memcpy`.
        match *bytes {
            [byte] => self.0.push(byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refusal(Box<str>);

impl ser::Error for Refusal {
    #[cold]
    fn custom<T: Display>(message: T) -> Self {
        Self(message.to_string().into())
    }
}

impl From<postcard::Error> for Refusal {
    #[cold]
    fn from(error: postcard::Error) -> Self {
        match error {
            postcard::Error::SerializeSeqLengthUnknown => ser::Error::custom(
                "postcard needs each sequence's and map's length in advance, which rules out \
                 `#[serde(flatten)]`",
            ),
            other => ser::Error::custom(other),
        }
    }
}

struct Strict(postcard::Serializer<Buffer>);

type Name = &'static str;
type Outcome<T = ()> = Result<T, Refusal>;

/// Methods that postcard carries out whole.
macro_rules! leaves {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method(self, $($argument: $type),*) -> Outcome {
            Ok(self.0.$method($($argument),*)?)
        }
    )*};
}

/// Methods for which postcard writes the header, and whose contents come back here.
macro_rules! containers {
    ($($method:ident($($argument:ident: $type:ty),*) -> $state:ident)*) => {$(
        type $state = Self;

        #[inline]
        fn $method(self, $($argument: $type),*) -> Outcome<Self> {
            self.0.$method($($argument),*)?;
            Ok(self)
        }
    )*};
}

impl Serializer for &mut Strict {
    type Ok = ();
    type Error = Refusal;

    leaves! {
        serialize_bool(value: bool) serialize_char(value: char)
        serialize_i8(value: i8) serialize_i16(value: i16) serialize_i32(value: i32)
        serialize_i64(value: i64) serialize_i128(value: i128)
        serialize_u8(value: u8) serialize_u16(value: u16) serialize_u32(value: u32)
        serialize_u64(value: u64) serialize_u128(value: u128)
        serialize_f32(value: f32) serialize_f64(value: f64)
        serialize_str(value: &str) serialize_bytes(value: &[u8])
        serialize_none() serialize_unit() serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    containers! {
        serialize_seq(len: Option<usize>) -> SerializeSeq
        serialize_map(len: Option<usize>) -> SerializeMap
        serialize_tuple(len: usize) -> SerializeTuple
        serialize_tuple_struct(name: Name, len: usize) -> SerializeTupleStruct
        serialize_struct(name: Name, len: usize) -> SerializeStruct
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize)
            -> SerializeTupleVariant
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize)
            -> SerializeStructVariant
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        self.0.serialize_some(&())?;
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Outcome {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Outcome {
        self.0.serialize_unit_variant(name, index, variant)?;
        value.serialize(self)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// A container's contents follow one another, with nothing between or after them.
macro_rules! contents {
    ($($state:ident: $($method:ident($($key:ty)?))+ $(, $skip:ident)?;)*) => {$(
        impl ser::$state for &mut Strict {
            type Ok = ();
            type Error = Refusal;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Outcome {
                value.serialize(&mut **self)
            })+

            $(fn $skip(&mut self, field: Name) -> Outcome {
                Err(ser::Error::custom(format_args!(
                    "`skip_serializing_if` leaves out the field `{field}`, and postcard cannot \
                     read a record that lacks one"
                )))
            })?

            #[inline]
            fn end(self) -> Outcome {
                Ok(())
            }
        }
    )*};
}

contents! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(Name), skip_field;
    SerializeStructVariant: serialize_field(Name), skip_field;
}
