use arrow::array::Array;
use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};

use crate::ordinal::{self, Ordinal, with_ordinal};
use crate::ranges::past_prefix;
use crate::wire::{ensure, get_vec, put_slice};
use crate::{ColumnarError, Result, kernel, strings};

/// String bounds are cut to this many bytes.
const LONGEST_BOUND: usize = 64;

/// What is known of one column's values without reading them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    /// The number of rows, nulls included.
    pub rows: usize,
    /// The number of nulls.
    pub nulls: usize,
    /// Where the other values lie.
    pub bounds: Bounds,
}

/// Where a column's values lie, in the order that a [`Test`](crate::Test) uses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Bounds {
    /// There are no values, or their type has no order here.
    Unknown,
    /// Exact figures of the values' [ordinals](ordinal).
    Ordinals {
        /// The least.
        min: i128,
        /// The greatest.
        max: i128,
        /// Their sum, wrapping on overflow.
        sum: i128,
    },
    /// Limits of text or binary values. Those of long values are loose.
    Strings {
        /// No value is less.
        min: Vec<u8>,
        /// No value is greater.
        max: Vec<u8>,
    },
}

/// Rows whose columns have statistics: a chunk, or the summary of many.
pub trait Described {
    /// Those of the column at this place in the schema.
    fn statistics(&self, column: usize) -> Result<&Statistics>;
}

impl Statistics {
    /// The statistics of these rows and `other`'s together.
    #[must_use]
    pub fn merge(&self, other: &Self) -> Self {
        let bounds = match (&self.bounds, &other.bounds) {
            (bounds, _) if other.nulls == other.rows => bounds.clone(),
            (_, bounds) if self.nulls == self.rows => bounds.clone(),
            (
                Bounds::Ordinals { min, max, sum },
                Bounds::Ordinals { min: low, max: high, sum: more },
            ) => Bounds::Ordinals {
                min: *min.min(low),
                max: *max.max(high),
                sum: sum.wrapping_add(*more),
            },
            (Bounds::Strings { min, max }, Bounds::Strings { min: low, max: high }) => {
                Bounds::Strings { min: min.min(low).clone(), max: max.max(high).clone() }
            }
            _ => Bounds::Unknown,
        };
        Self { rows: self.rows + other.rows, nulls: self.nulls + other.nulls, bounds }
    }
}

impl Bounds {
    pub(crate) fn of(array: &dyn Array) -> Self {
        let ordinals = with_ordinal!(array.data_type(), T => Self::of_ordinals(&ordinal::valid_natives::<T>(array)));
        ordinals.unwrap_or_else(|| Self::of_strings(array)).unwrap_or(Self::Unknown)
    }

    fn of_ordinals<T: Ordinal>(values: &[T]) -> Option<Self> {
        let (min, max) = ordinal::extremes(values)?;
        let sum =
            kernel::fold::reduce(values, 0i128, |sum, value| sum.wrapping_add(value.ordinal()));
        Some(Self::Ordinals { min, max, sum })
    }

    fn of_strings(array: &dyn Array) -> Option<Self> {
        let values = strings::of(array)?.into_iter().enumerate();
        let nulls = array.nulls();
        let mut values = values
            .filter(|(row, _)| nulls.is_none_or(|nulls| nulls.is_valid(*row)))
            .map(|(_, value)| value);
        let first = values.next()?;
        let (min, max) = values.fold((first, first), |(min, max), value| {
            // Most values differ from both in their first byte, which spares two calls.
            match min.first() < value.first() && value.first() < max.first() {
                true => (min, max),
                false => (min.min(value), max.max(value)),
            }
        });
        let max = if max.len() > LONGEST_BOUND {
            past_prefix(&max[..LONGEST_BOUND])?
        } else {
            max.to_vec()
        };
        Some(Self::Strings { min: min[..min.len().min(LONGEST_BOUND)].to_vec(), max })
    }

    pub(crate) fn heap_size(&self) -> usize {
        match self {
            Self::Strings { min, max } => min.capacity() + max.capacity(),
            _ => 0,
        }
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Unknown => out.put_u8(0),
            Self::Ordinals { min, max, sum } => {
                out.put_u8(1);
                [min, max, sum].into_iter().for_each(|figure| out.put_i128_le(*figure));
            }
            Self::Strings { min, max } => {
                out.put_u8(2);
                [min, max].into_iter().for_each(|bound| put_slice(out, bound));
            }
        }
    }

    pub(crate) fn read(input: &mut &[u8]) -> Result<Self> {
        let bounds = match input.try_get_u8()? {
            0 => Self::Unknown,
            1 => Self::Ordinals {
                min: input.try_get_i128_le()?,
                max: input.try_get_i128_le()?,
                sum: input.try_get_i128_le()?,
            },
            2 => Self::Strings { min: get_vec(input)?, max: get_vec(input)? },
            _ => return Err(ColumnarError::Corrupt("its bounds are of an unknown kind")),
        };
        let is_reversed = matches!(bounds, Self::Ordinals { min, max, .. } if min > max);
        ensure(!is_reversed, "its bounds are reversed").map(|()| bounds)
    }
}
