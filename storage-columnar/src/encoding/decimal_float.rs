//! Floats that were written with a few decimal digits, as integers over a power of ten.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use bytes::{Buf, BufMut};

use super::frame_of_reference::Frame;
use super::{ColumnEncoding, EncodedColumn, boxed};
use crate::ordinal::{self, Ordinal};
use crate::{Result, Selection, Test};

const MOST_DIGITS: i32 = 12;
/// Below this, every integer is a float, and adding [`ROUNDER`] rounds a float to one.
const LARGEST: f64 = (1u64 << 51) as f64;
const ROUNDER: f64 = 3.0 * LARGEST;

#[derive(Debug)]
pub(crate) struct DecimalFloat;

impl ColumnEncoding for DecimalFloat {
    fn id(&self) -> &'static str {
        "decimal-float"
    }

    fn encode(&self, array: &ArrayRef) -> Result<Option<Box<dyn EncodedColumn>>> {
        let single = match array.data_type() {
            DataType::Float32 => true,
            DataType::Float64 => false,
            _ => return Ok(None),
        };
        let floats = cast(array, &DataType::Float64)?;
        let floats = floats.as_primitive::<Float64Type>();
        let encode = |digits| {
            let scale = Scale { divisor: 10f64.powi(digits), single };
            let integers =
                floats.iter().map(|float| float.map_or(Some(0), |float| scale.integer(float)));
            let frame = Frame::new(&integers.collect::<Option<Vec<_>>>()?, array.nulls())?;
            Some(boxed(Decimals { scale, frame }))
        };
        Ok((0..=MOST_DIGITS).find_map(encode))
    }

    fn read(
        &self,
        mut bytes: &[u8],
        data_type: &DataType,
        len: usize,
    ) -> Result<Box<dyn EncodedColumn>> {
        let scale =
            Scale { divisor: bytes.try_get_f64_le()?, single: *data_type == DataType::Float32 };
        Ok(boxed(Decimals { scale, frame: Frame::read(&mut bytes, len)? }))
    }
}

#[derive(Debug, Clone, Copy)]
struct Scale {
    divisor: f64,
    /// Whether the column is of 32-bit floats.
    single: bool,
}

impl Scale {
    /// The integer that gives exactly this float back. NaN and -0.0 have none.
    fn integer(self, float: f64) -> Option<i64> {
        let scaled = float * self.divisor;
        let integer = (scaled + ROUNDER - ROUNDER) as i64;
        let back = self.float(integer.into());
        let back = if self.single { f64::from(back as f32) } else { back };
        (scaled.abs() < LARGEST && back.to_bits() == float.to_bits()).then_some(integer)
    }

    #[inline(always)]
    fn float(self, integer: i128) -> f64 {
        // The same as `integer as f64`, for which AVX2 has no instruction.
        (f64::from_bits(ROUNDER.to_bits().wrapping_add(integer as u64)) - ROUNDER) / self.divisor
    }

    fn ordinal(self, integer: i128) -> i128 {
        let float = self.float(integer);
        if self.single { (float as f32).ordinal() } else { float.ordinal() }
    }
}

#[derive(Debug)]
struct Decimals {
    scale: Scale,
    frame: Frame,
}

impl EncodedColumn for Decimals {
    fn heap_size(&self) -> usize {
        self.frame.codes.memory_size()
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        out.put_f64_le(self.scale.divisor);
        self.frame.write(out);
        Ok(())
    }

    fn decode(&self, selection: &Selection, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let Self { scale, frame } = self;
        let scale = *scale;
        match scale.single {
            true => ordinal::build(
                &DataType::Float32,
                frame.gather(selection, move |n| scale.float(n) as f32),
                nulls,
            ),
            false => ordinal::build(
                &DataType::Float64,
                frame.gather(selection, move |n| scale.float(n)),
                nulls,
            ),
        }
    }

    fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        let Test::Ordinals(set) = test else {
            return super::retain_decoded(self, test, selection);
        };
        let codes = &self.frame.codes;
        let key = |code| self.scale.ordinal(self.frame.ordinals()(code));
        // Division keeps order, so a search finds the exact code whatever the rounding.
        let first_code = |ordinal| {
            let (mut low, mut high) = (0, codes.max());
            while low < high {
                let middle = u64::midpoint(low, high);
                (low, high) =
                    if key(middle) < ordinal { (middle + 1, high) } else { (low, middle) };
            }
            low
        };
        codes.retain_ranges(&set.to_codes(codes.max(), key, first_code), selection);
        Ok(())
    }
}
