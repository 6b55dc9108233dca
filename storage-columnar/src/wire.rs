//! Length-prefixed slices, the one compound value that stored columns are made of.

use bytemuck::Pod;
use bytes::{Buf, BufMut};

use crate::{ColumnarError, Result};

pub(crate) fn put_slice<T: Pod>(out: &mut Vec<u8>, values: &[T]) {
    out.put_u64_le(size_of_val(values) as u64);
    out.put_slice(bytemuck::cast_slice(values));
}

pub(crate) fn get_bytes<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = input.try_get_u64_le()? as usize;
    input.split_off(..len).ok_or(ColumnarError::Corrupt("it ends early"))
}

pub(crate) fn get_vec<T: Pod>(input: &mut &[u8]) -> Result<Vec<T>> {
    let bytes = get_bytes(input)?;
    ensure(bytes.len() % size_of::<T>() == 0, "a value is cut short")?;
    Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}

pub(crate) fn ensure(holds: bool, fault: &'static str) -> Result<()> {
    holds.then_some(()).ok_or(ColumnarError::Corrupt(fault))
}
