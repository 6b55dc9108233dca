//! What `x86.rs` has, for any processor.

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch(_: &[u64]) {}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn look_up<T>(
    _: super::mask::Lookup,
    _: &[T],
    _: &mut [u64],
    _: impl Fn(T) -> u64,
) -> usize {
    0
}

/// Gathers 64 bytes that are each 0 or 255 into one word.
#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
pub(crate) fn to_bits(flags: &[u8; 64]) -> u64 {
    flags.as_chunks::<8>().0.iter().rfold(0, |word, &eight| {
        // The product's top byte collects the low bit of each of the eight.
        let low_bits = u64::from_le_bytes(eight) & 0x0101_0101_0101_0101;
        word << 8 | low_bits.wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn find_pairs(bytes: &[u8], classes: &[[u8; 256]; 2], found: &mut Vec<u32>) {
    find_pairs_from(0, bytes, classes, found);
}

/// Adds, in order, each place from `start` on whose byte shares a class with the next. The tables
/// have a bit for each class: the first for the byte itself, and the second for the next. The end is
/// in every class.
pub(super) fn find_pairs_from(
    start: usize,
    bytes: &[u8],
    classes: &[[u8; 256]; 2],
    found: &mut Vec<u32>,
) {
    found
        .extend((start..bytes.len()).filter(|&at| is_pair(bytes, classes, at)).map(|at| at as u32));
}

#[inline(always)]
pub(super) fn is_pair(bytes: &[u8], [first, second]: &[[u8; 256]; 2], at: usize) -> bool {
    let next = bytes.get(at + 1).map_or(u8::MAX, |&byte| second[usize::from(byte)]);
    first[usize::from(bytes[at])] & next != 0
}
