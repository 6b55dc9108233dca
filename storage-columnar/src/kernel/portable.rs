//! What `x86.rs` has, for any processor.

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch<T>(_: *const T) {}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn has_quick_look_up(_: usize) -> bool {
    false
}

/// Puts the lowest of `bits` at the places that are set in `mask`.
pub(super) fn deposit(mut bits: u64, mut mask: u64) -> u64 {
    let mut placed = 0;
    while mask != 0 {
        placed |= mask & mask.wrapping_neg() & (bits & 1).wrapping_neg();
        (bits, mask) = (bits >> 1, mask & (mask - 1));
    }
    placed
}

/// The inverse of [`deposit`].
pub(super) fn extract(bits: u64, mut mask: u64) -> u64 {
    let mut taken = 0;
    for place in 0..mask.count_ones() {
        taken |= (bits >> mask.trailing_zeros() & 1) << place;
        mask &= mask - 1;
    }
    taken
}

vectorised! {
    /// Writes the positions of the set bits to `rows`, which has room for 64 more, and counts them.
    pub(super) fn set_bits(mask: &[u64], rows: &mut [u32]) -> usize {
        let mut filled = 0;
        for (index, &word) in mask.iter().enumerate() {
            let (mut rest, mut at) = (word, filled);
            // Eight positions are written at a time, wanted or not, to spare a branch on each bit.
            while rest != 0 {
                for row in &mut rows[at..at + 8] {
                    *row = index as u32 * 64 + rest.trailing_zeros();
                    rest &= rest.wrapping_sub(1);
                }
                at += 8;
            }
            filled += word.count_ones() as usize;
        }
        filled
    }
}

/// Moves the values whose bit is set to the front, and counts them. There is one for each bit, up to
/// a block of them.
pub(super) fn compress<T: Copy>(values: &mut [T], mask: &[u64]) -> usize {
    let mut rows = [0; super::BLOCK + 64];
    let kept = set_bits(mask, &mut rows);
    rows[..kept].iter().enumerate().for_each(|(place, &row)| values[place] = values[row as usize]);
    kept
}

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
