//! Fixed-width values as integers that sort as they do.
//!
//! An integer, date, time or decimal is its stored number, and a boolean 0 or 1. A float is its
//! place in IEEE 754's total order: negative NaN is lowest, -0.0 is -1, 0.0 is 0, and NaN is highest.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, PrimitiveArray, downcast_primitive};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};

use crate::{ColumnarError, Result};

pub(crate) trait Ordinal: ArrowNativeType {
    /// The ordinal at its own width, in which loops vectorise.
    type Narrow: Copy + Ord + std::hash::Hash + Into<i128> + num_traits::Bounded;

    fn narrow(self) -> Self::Narrow;

    fn from_ordinal(ordinal: i128) -> Self;

    #[inline(always)]
    fn ordinal(self) -> i128 {
        self.narrow().into()
    }
}

macro_rules! integer_ordinals {
    ($($integer:ty),*) => {$(
        impl Ordinal for $integer {
            type Narrow = Self;

            #[inline(always)]
            fn narrow(self) -> Self {
                self
            }

            #[inline(always)]
            fn from_ordinal(ordinal: i128) -> Self {
                ordinal as Self
            }
        }
    )*};
}
integer_ordinals!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

macro_rules! float_ordinals {
    ($($float:ty: $signed:ty),*) => {$(
        impl Ordinal for $float {
            type Narrow = $signed;

            #[inline(always)]
            fn narrow(self) -> $signed {
                let bits = self.to_bits().cast_signed();
                if bits < 0 { bits ^ <$signed>::MAX } else { bits }
            }

            #[inline(always)]
            fn from_ordinal(ordinal: i128) -> Self {
                // The mapping is its own inverse.
                let flipped = Self::from_bits((ordinal as $signed).cast_unsigned()).narrow();
                Self::from_bits(flipped.cast_unsigned())
            }
        }
    )*};
}
float_ordinals!(f32: i32, f64: i64);

/// Evaluates `$body` with `$native` as the type's [`Ordinal`], or gives `None` if it has none.
macro_rules! with_ordinal {
    ($data_type:expr, $native:ident => $body:expr) => {{
        use arrow::datatypes::{DataType::*, IntervalUnit::YearMonth};
        match $data_type {
            Int8 => {
                type $native = i8;
                Some($body)
            }
            Int16 => {
                type $native = i16;
                Some($body)
            }
            Int32 | Date32 | Time32(_) | Decimal32(..) | Interval(YearMonth) => {
                type $native = i32;
                Some($body)
            }
            Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) | Decimal64(..) => {
                type $native = i64;
                Some($body)
            }
            Decimal128(..) => {
                type $native = i128;
                Some($body)
            }
            UInt8 | Boolean => {
                type $native = u8;
                Some($body)
            }
            UInt16 => {
                type $native = u16;
                Some($body)
            }
            UInt32 => {
                type $native = u32;
                Some($body)
            }
            UInt64 => {
                type $native = u64;
                Some($body)
            }
            Float32 => {
                type $native = f32;
                Some($body)
            }
            Float64 => {
                type $native = f64;
                Some($body)
            }
            _ => None,
        }
    }};
}
pub(crate) use with_ordinal;

/// Whether values of this type have ordinals.
pub fn supports(data_type: &DataType) -> bool {
    with_ordinal!(data_type, T => size_of::<T>()).is_some()
}

/// The ordinal of each value, or `None` if the type has none. Those of nulls mean nothing.
pub fn of(array: &dyn Array) -> Option<Vec<i128>> {
    with_ordinal!(array.data_type(), T => natives::<T>(array).iter().map(|v| v.ordinal()).collect())
}

/// Appends the ordinals of the values that are not null. False, with `out` spoilt, if the type has
/// none or one does not fit.
pub fn append_valid(array: &dyn Array, out: &mut Vec<i64>) -> bool {
    let fit = with_ordinal!(array.data_type(), T => {
        let values = valid_natives::<T>(array);
        out.extend(values.iter().map(|value| value.ordinal() as i64));
        values.iter().all(|value| i64::try_from(value.ordinal()).is_ok())
    });
    fit == Some(true)
}

/// The array of the values that have these ordinals.
pub fn to_array(
    data_type: &DataType,
    ordinals: &[impl Into<i128> + Copy],
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    with_ordinal!(data_type, T => {
        build(data_type, ordinals.iter().map(|&o| T::from_ordinal(o.into())).collect(), nulls)
    })
    .ok_or_else(|| unsupported(data_type))?
}

pub(crate) fn unsupported(data_type: &DataType) -> ColumnarError {
    ColumnarError::wrong_type("numbers, dates, times or booleans", data_type)
}

/// The values of an array whose type has the [`Ordinal`] `T`.
pub(crate) fn natives<T: Ordinal>(array: &dyn Array) -> ScalarBuffer<T> {
    if let Some(booleans) = array.as_any().downcast_ref::<BooleanArray>() {
        return booleans.values().iter().map(|bit| T::from_ordinal(bit.into())).collect();
    }
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// The values that are not null.
pub(crate) fn valid_natives<T: Ordinal>(array: &dyn Array) -> ScalarBuffer<T> {
    let values = natives::<T>(array);
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => nulls.valid_indices().map(|row| values[row]).collect(),
        None => values,
    }
}

/// Whether the values have ordinals, none is null, and none is less than an earlier one.
pub(crate) fn is_sorted(array: &dyn Array) -> bool {
    let is_sorted = with_ordinal!(array.data_type(), T => {
        natives::<T>(array).is_sorted_by_key(|value| value.narrow())
    });
    array.null_count() == 0 && is_sorted == Some(true)
}

/// The least and greatest ordinal.
pub(crate) fn extremes<T: Ordinal>(values: &[T]) -> Option<(i128, i128)> {
    let first = values.first()?.narrow();
    let (min, max) = crate::kernel::fold::reduce(values, (first, first), |(min, max), value| {
        (min.min(value.narrow()), max.max(value.narrow()))
    });
    Some((min.into(), max.into()))
}

pub(crate) fn build<T: Ordinal>(
    data_type: &DataType,
    values: Vec<T>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let len = values.len();
    let buffer = match data_type {
        DataType::Boolean => {
            BooleanBuffer::collect_bool(len, |row| values[row].ordinal() != 0).into_inner()
        }
        _ => Buffer::from_vec(values),
    };
    // Directly, since going through `ArrayData` costs more than decoding a few rows.
    macro_rules! primitive {
        ($type:ty) => {{
            let array = PrimitiveArray::<$type>::try_new(buffer.into(), nulls)?;
            Arc::new(array.with_data_type(data_type.clone()))
        }};
    }
    Ok(downcast_primitive! {
        data_type => (primitive),
        _ => Arc::new(BooleanArray::new(BooleanBuffer::new(buffer, 0, len), nulls)),
    })
}
