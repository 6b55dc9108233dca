//! Numbers as multiples of a step above their minimum.

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use bytes::{Buf, BufMut};

use super::{Coded, ColumnEncoding, EncodedColumn, boxed};
use crate::codes::Codes;
use crate::kernel::mask::Lookup;
use crate::ordinal::{self, Ordinal, with_ordinal};
use crate::wire::ensure;
use crate::{Result, Selection, Test, kernel};

#[derive(Debug)]
pub(crate) struct FrameOfReference;

impl ColumnEncoding for FrameOfReference {
    fn id(&self) -> &'static str {
        "frame-of-reference"
    }

    fn encode(&self, array: &ArrayRef) -> Result<Option<Box<dyn EncodedColumn>>> {
        let data_type = array.data_type().clone();
        let frame = with_ordinal!(&data_type, T => Frame::new(&ordinal::natives::<T>(array), array.nulls()));
        Ok(frame.flatten().map(|frame| boxed(Numbers { data_type, frame })))
    }

    fn read(
        &self,
        mut bytes: &[u8],
        data_type: &DataType,
        len: usize,
    ) -> Result<Box<dyn EncodedColumn>> {
        Ok(boxed(Numbers { data_type: data_type.clone(), frame: Frame::read(&mut bytes, len)? }))
    }
}

/// Each row's ordinal is `base + step * code`. Invariant: neither operation overflows.
#[derive(Debug)]
pub(super) struct Frame {
    base: i128,
    step: u64,
    pub(super) codes: Codes,
}

impl Frame {
    /// `None` if the values lie more than 64 bits apart.
    pub(super) fn new<T: Ordinal>(values: &[T], nulls: Option<&NullBuffer>) -> Option<Self> {
        if let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) {
            return Self::new(&fill_nulls(values, nulls), None);
        }
        let (base, max) = ordinal::extremes(values)?;
        u64::try_from(max.checked_sub(base)?).ok()?;
        let mut offsets =
            kernel::fold::map(values, |value| (value.ordinal() as u64).wrapping_sub(base as u64));
        let step = common_divisor(&offsets);
        if step > 1 {
            offsets.iter_mut().for_each(|offset| *offset /= step);
        }
        Some(Self { base, step, codes: Codes::new(&offsets) })
    }

    /// The ordinal that each code stands for. The closure holds copies, which loops keep in registers.
    #[inline(always)]
    pub(super) fn ordinals(&self) -> impl Fn(u64) -> i128 + Copy + use<> {
        let (base, step) = (self.base, self.step);
        move |code| base.wrapping_add(code.wrapping_mul(step).into())
    }

    /// The selected ordinals, each passed through `map`.
    pub(super) fn gather<T: Clone>(
        &self,
        selection: &Selection,
        map: impl Fn(i128) -> T,
    ) -> Vec<T> {
        let (base, ordinal) = (self.base, self.ordinals());
        match self.step {
            1 => self.codes.gather(selection, move |code| map(base.wrapping_add(code.into()))),
            _ => self.codes.gather(selection, move |code| map(ordinal(code))),
        }
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put_i128_le(self.base);
        out.put_u64_le(self.step);
        self.codes.write(out);
    }

    pub(super) fn read(input: &mut &[u8], len: usize) -> Result<Self> {
        let (base, step) = (input.try_get_i128_le()?, input.try_get_u64_le()?);
        let codes = Codes::read(input, len)?;
        let max = codes.max().checked_mul(step).and_then(|span| base.checked_add(span.into()));
        ensure(step > 0 && max.is_some(), "its numbers overflow")?;
        Ok(Self { base, step, codes })
    }
}

/// Gives each null its neighbour's value, which widens no range and breaks no run.
fn fill_nulls<T: Ordinal>(values: &[T], nulls: &NullBuffer) -> Vec<T> {
    let mut last = nulls.valid_indices().next().map_or_else(T::default, |row| values[row]);
    let fill = |(&value, valid)| {
        last = if valid { value } else { last };
        last
    };
    values.iter().zip(nulls).map(fill).collect()
}

/// The greatest number that divides them all, or 1 if all are zero.
fn common_divisor(offsets: &[u64]) -> u64 {
    let mut divisor = 0;
    for &offset in offsets {
        let mut rest = offset;
        while divisor != 0 {
            (rest, divisor) = (divisor, rest % divisor);
        }
        divisor = rest;
        if divisor == 1 {
            break;
        }
    }
    divisor.max(1)
}

#[derive(Debug)]
struct Numbers {
    data_type: DataType,
    frame: Frame,
}

impl EncodedColumn for Numbers {
    fn heap_size(&self) -> usize {
        self.frame.codes.memory_size()
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        self.frame.write(out);
        Ok(())
    }

    fn decode(&self, selection: &Selection, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        with_ordinal!(&self.data_type, T => {
            ordinal::build(&self.data_type, self.frame.gather(selection, T::from_ordinal), nulls)
        })
        .ok_or_else(|| ordinal::unsupported(&self.data_type))?
    }

    fn retain(&self, test: &Test, selection: &mut Selection) -> Result<()> {
        let (Frame { base, step, codes }, ordinal) = (&self.frame, self.frame.ordinals());
        match test {
            Test::Ordinals(set) => {
                let first_code = |ordinal: i128| ((ordinal - base) as u64).div_ceil(*step);
                codes.retain_ranges(&set.to_codes(codes.max(), ordinal, first_code), selection);
            }
            Test::Sifted(sieve) => {
                for lookup in sieve.lookups() {
                    let lookup = Lookup { base: *base as u32, step: *step as u32, ..lookup };
                    codes.retain_looked_up(lookup, selection);
                }
            }
            _ => super::retain_decoded(self, test, selection)?,
        }
        Ok(())
    }

    fn integers(&self, selection: &Selection) -> Result<Vec<i64>> {
        Ok(self.frame.gather(selection, |ordinal| ordinal as i64))
    }

    fn coded(&self) -> Option<&dyn Coded> {
        (self.frame.codes.max() <= u16::MAX.into()).then_some(self)
    }
}

impl Coded for Numbers {
    fn entry_count(&self) -> usize {
        self.frame.codes.max() as usize + 1
    }

    fn entries(&self, codes: &[u32]) -> Result<ArrayRef> {
        let ordinals: Vec<_> =
            codes.iter().map(|&code| code.into()).map(self.frame.ordinals()).collect();
        ordinal::to_array(&self.data_type, &ordinals, None)
    }

    fn codes(&self, selection: &Selection) -> Result<Vec<u32>> {
        Ok(self.frame.codes.gather(selection, |code| code as u32))
    }

    fn first_consecutive(&self) -> Option<i128> {
        (self.frame.step == 1).then_some(self.frame.base)
    }
}
