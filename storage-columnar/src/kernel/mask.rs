//! Loops that make and read bit masks.

vectorised! {
    /// Sets the bit of each value that passes. Other bits stay as they are.
    pub(crate) fn mark<T: Copy, F: Fn(T) -> bool>(values: &[T], mask: &mut [u64], passes: F) {
        // Comparing into bytes vectorises well; comparing into bits does not.
        let mut flags = [0u8; 1024];
        for (values, mask) in values.chunks(1024).zip(mask.chunks_mut(16)) {
            for (flag, &value) in flags.iter_mut().zip(values) {
                *flag = u8::from(passes(value));
            }
            flags[values.len()..].fill(0);
            for (word, flags) in mask.iter_mut().zip(flags.as_chunks::<64>().0) {
                *word |= to_bits(flags);
            }
        }
    }

    pub(crate) fn count_ones(mask: &[u64]) -> usize {
        mask.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The positions of the `count` set bits.
    pub(crate) fn set_bits(mask: &[u64], count: usize) -> Vec<u32> {
        // Eight positions are written at a time, wanted or not, to spare a branch on each bit.
        let mut rows = vec![0; count + 8];
        let mut filled = 0;
        for (index, &word) in mask.iter().enumerate() {
            let (mut rest, mut at) = (word, filled);
            while rest != 0 {
                for row in &mut rows[at..at + 8] {
                    *row = index as u32 * 64 + rest.trailing_zeros();
                    rest &= rest.wrapping_sub(1);
                }
                at += 8;
            }
            filled += word.count_ones() as usize;
        }
        rows.truncate(count);
        rows
    }

    /// Replaces the nth set bit of `mask` with the nth of `bits`.
    pub(crate) fn deposit(bits: &[u64], mask: &mut [u64]) {
        let mut used = 0;
        for word in mask.iter_mut().filter(|word| **word != 0) {
            let (mut source, mut rest, mut kept) = (window(bits, used), *word, 0);
            used += word.count_ones() as usize;
            while rest != 0 {
                kept |= rest & rest.wrapping_neg() & (source & 1).wrapping_neg();
                rest &= rest - 1;
                source >>= 1;
            }
            *word = kept;
        }
    }
}

/// The 64 bits from position `start` on, with zeros past the end.
#[inline(always)]
pub(crate) fn window(bits: &[u64], start: usize) -> u64 {
    let word = |index: usize| u128::from(bits.get(index).copied().unwrap_or(0));
    ((word(start / 64 + 1) << 64 | word(start / 64)) >> (start % 64)) as u64
}

/// Gathers 64 bytes that are each 0 or 1 into one word.
#[inline(always)]
fn to_bits(flags: &[u8; 64]) -> u64 {
    let bytes = flags.as_chunks::<8>().0.iter().enumerate();
    bytes.fold(0, |word, (index, eight)| {
        // The product's top byte collects the low bit of each of the eight.
        word | u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * index)
    })
}

/// Sets the bits `start..end`.
pub(crate) fn set_range(mask: &mut [u64], start: usize, end: usize) {
    let below = |bit: usize| if bit >= 64 { u64::MAX } else { (1 << bit) - 1 };
    for (index, word) in mask.iter_mut().enumerate().take(end.div_ceil(64)).skip(start / 64) {
        *word |= below(end - index * 64) & !below(start.saturating_sub(index * 64));
    }
}
