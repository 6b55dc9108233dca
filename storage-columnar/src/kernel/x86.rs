//! What the compiler does not find by itself, for x86-64. `portable.rs` has the same for others.

use std::arch::x86_64::*;

use bytemuck::Pod;

use super::mask::Lookup;
use super::{avx512, portable};

/// Asks for memory that is about to be read.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    // SAFETY: every x86-64 has SSE, and a prefetch reads nothing, so any address will do.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

#[inline(always)]
pub(super) fn deposit(bits: u64, mask: u64) -> u64 {
    match is_x86_feature_detected!("bmi2") {
        // SAFETY: the processor has BMI2.
        true => unsafe { _pdep_u64(bits, mask) },
        false => portable::deposit(bits, mask),
    }
}

#[inline(always)]
pub(super) fn extract(bits: u64, mask: u64) -> u64 {
    match is_x86_feature_detected!("bmi2") {
        // SAFETY: the processor has BMI2.
        true => unsafe { _pext_u64(bits, mask) },
        false => portable::extract(bits, mask),
    }
}

pub(super) fn set_bits(mask: &[u64], rows: &mut [u32]) -> usize {
    match avx512::is_available() {
        // SAFETY: the processor has the instructions.
        true => unsafe { avx512::set_bits(mask, rows) },
        false => portable::set_bits(mask, rows),
    }
}

pub(super) fn compress<T: Pod>(values: &mut [T], mask: &[u64]) -> usize {
    match avx512::is_available() {
        // SAFETY: the processor has the instructions.
        true => unsafe { avx512::compress(values, mask) },
        false => portable::compress(values, mask),
    }
}

pub(super) fn has_quick_look_up(bits: usize) -> bool {
    (1..=avx512::LARGEST_TABLE_BITS).contains(&bits) && avx512::is_available()
}

/// Gathers 64 bytes that are each 0 or 255 into one word.
#[inline(always)]
pub(crate) fn to_bits(flags: &[u8; 64]) -> u64 {
    let quarters: [__m128i; 4] = bytemuck::cast(*flags);
    quarters.into_iter().rfold(0, |word, quarter| {
        // SAFETY: every x86-64 has SSE2.
        word << 16 | u64::from(unsafe { _mm_movemask_epi8(quarter) } as u16)
    })
}

/// Does the first part of [`Lookup::mark`], and returns how many words of `mask` that was.
pub(super) fn look_up<T: Copy>(
    lookup: Lookup,
    values: &[T],
    mask: &mut [u64],
    widen: impl Fn(T) -> u64,
) -> usize {
    if has_quick_look_up(64 * lookup.table.len()) {
        let words = values.as_chunks().0;
        // SAFETY: the processor has the instructions.
        unsafe { avx512::look_up(lookup, words, mask, widen) };
        return words.len();
    }
    if !is_x86_feature_detected!("avx2") || !(1..=1 << 26).contains(&lookup.table.len()) {
        return 0;
    }
    // SAFETY: the processor has AVX2, and the table has a size that the function takes.
    unsafe { look_up_avx2(lookup, values, mask, widen) }
}

/// # Safety
///
/// The table must have from 1 to 2^26 words.
#[target_feature(enable = "avx2")]
unsafe fn look_up_avx2<T: Copy>(
    lookup: Lookup,
    values: &[T],
    mask: &mut [u64],
    widen: impl Fn(T) -> u64,
) -> usize {
    let splat = |value: u32| _mm256_set1_epi32(value.cast_signed());
    let (base, step, last) =
        (splat(lookup.base), splat(lookup.step), splat(2 * lookup.table.len() as u32 - 1));
    let words = values.as_chunks::<64>().0;
    for (word, values) in mask.iter_mut().zip(words) {
        let mut narrow = [0u32; 64];
        narrow.iter_mut().zip(values).for_each(|(narrow, &value)| *narrow = widen(value) as u32);
        for (part, eight) in narrow.as_chunks::<8>().0.iter().enumerate() {
            let places = _mm256_add_epi32(base, _mm256_mullo_epi32(bytemuck::cast(*eight), step));
            let indices = _mm256_and_si256(_mm256_srli_epi32::<5>(places), last);
            // SAFETY: no index is above `last`, which is that of the table's last 32 bits.
            let found =
                unsafe { _mm256_i32gather_epi32::<4>(lookup.table.as_ptr().cast(), indices) };
            let at_top = _mm256_sllv_epi32(found, _mm256_andnot_si256(places, splat(31)));
            *word |= (_mm256_movemask_ps(_mm256_castsi256_ps(at_top)) as u64) << (8 * part);
        }
    }
    words.len()
}

/// [`portable::find_pairs_from`] the start.
pub(crate) fn find_pairs(bytes: &[u8], classes: &[[u8; 256]; 2], found: &mut Vec<u32>) {
    let done = if avx512::is_available() {
        // SAFETY: the processor has those instructions.
        unsafe { avx512::find_pairs(bytes, classes, found) }
    } else {
        find_pairs_narrowly(bytes, classes, found)
    };
    portable::find_pairs_from(done, bytes, classes, found);
}

fn find_pairs_narrowly(bytes: &[u8], classes: &[[u8; 256]; 2], found: &mut Vec<u32>) -> usize {
    match is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        true => unsafe { find_pairs_avx2(bytes, classes, found) },
        false => 0,
    }
}

/// A byte may be in a class if each of its halves is the half of some member, which two shuffles tell
/// for 32 bytes at once. Only those places are looked at. Returns how far it came.
#[target_feature(enable = "avx2")]
fn find_pairs_avx2(bytes: &[u8], classes: &[[u8; 256]; 2], found: &mut Vec<u32>) -> usize {
    let [first, second] = classes.each_ref().map(|classes| {
        let mut halves = [[0u8; 16]; 2];
        for (byte, class) in classes.iter().enumerate() {
            halves[0][byte % 16] |= class;
            halves[1][byte / 16] |= class;
        }
        halves.map(|half| bytemuck::cast::<_, __m256i>([half; 2]))
    });
    let classify = |bytes: &[u8], [low, high]: [__m256i; 2]| {
        let (bytes, half) = (bytemuck::pod_read_unaligned(bytes), _mm256_set1_epi8(15));
        let low = _mm256_shuffle_epi8(low, _mm256_and_si256(bytes, half));
        let high = _mm256_shuffle_epi8(high, _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), half));
        _mm256_and_si256(low, high)
    };
    let hits = |bytes: &[u8]| {
        let shared =
            _mm256_and_si256(classify(&bytes[..32], first), classify(&bytes[1..33], second));
        u64::from(!_mm256_movemask_epi8(_mm256_cmpeq_epi8(shared, _mm256_setzero_si256())) as u32)
    };
    let mut mask = vec![0; bytes.len().saturating_sub(1) / 64];
    for (word, window) in mask.iter_mut().zip(bytes.windows(65).step_by(64)) {
        *word = hits(window) | hits(&window[32..]) << 32;
    }
    let mut places = super::mask::set_bits(&mask);
    let mut kept = 0;
    for next in 0..places.len() {
        let at = places[next];
        places[kept] = at;
        kept += usize::from(portable::is_pair(bytes, classes, at as usize));
    }
    found.extend(&places[..kept]);
    64 * mask.len()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::portable;

    proptest! {
        #[test]
        fn flags_become_the_same_bits_as_without_simd(word: u64) {
            let flags = std::array::from_fn(|bit| (word >> bit & 1) as u8 * 255);
            prop_assert_eq!((super::to_bits(&flags), portable::to_bits(&flags)), (word, word));
        }

        #[test]
        fn bits_move_as_they_do_without_bmi(bits: u64, mask: u64) {
            prop_assert_eq!(super::deposit(bits, mask), portable::deposit(bits, mask));
            prop_assert_eq!(super::extract(bits, mask), portable::extract(bits, mask));
        }

        #[test]
        fn set_bits_and_their_values_are_found_in_order(share: u8, draws in vec(any::<u8>(), 192)) {
            let rows = Vec::from_iter((0..192).filter(|&row| draws[row as usize] <= share));
            let mut mask = [0; 3];
            rows.iter().for_each(|&row| mask[row as usize / 64] |= 1u64 << (row % 64));
            for set_bits in [super::set_bits, portable::set_bits] {
                let mut found = vec![0; rows.len() + 64];
                let count = set_bits(&mask, &mut found);
                prop_assert_eq!(&found[..count], &rows);
            }
            macro_rules! check {
                ($($lane:ty),*) => {$(
                    for compress in [super::compress, portable::compress] {
                        let mut values = Vec::<$lane>::from_iter(0..192);
                        let kept = compress(&mut values, &mask);
                        prop_assert!(values[..kept].iter().copied().eq(rows.iter().map(|&row| row as $lane)));
                    }
                )*};
            }
            check!(u8, u16, i32, u64);
        }

        #[test]
        fn every_pair_is_found_once_and_in_order(bytes in vec(0..40u8, 0..300), members in vec((0..2usize, 0..40usize, 0..8u8), 0..20)) {
            // Spread over all of a table.
            let bytes = Vec::from_iter(bytes.iter().map(|byte| byte * 6));
            let mut classes = [[0u8; 256]; 2];
            members.into_iter().for_each(|(place, byte, class)| classes[place][byte * 6] |= 1u8 << class);
            let (mut found, mut exact) = (Vec::new(), Vec::new());
            super::prefetch(bytes.as_ptr().wrapping_add(1 << 40));
            super::find_pairs(&bytes, &classes, &mut found);
            portable::find_pairs_from(0, &bytes, &classes, &mut exact);
            prop_assert_eq!(&found, &exact);
            found.clear();
            let done = super::find_pairs_narrowly(&bytes, &classes, &mut found);
            portable::find_pairs_from(done, &bytes, &classes, &mut found);
            prop_assert_eq!(found, exact);
        }

        #[test]
        fn a_look_up_marks_what_it_passes(table in vec(any::<u64>(), 1024), words in 0..11usize, values in vec(any::<u64>(), 0..200), base: u32, step: u32) {
            let lookup = super::Lookup { table: &table[..1 << words], base, step };
            let mut mask = vec![0; values.len().div_ceil(64)];
            lookup.mark(&values, &mut mask, |value| value);
            for (row, &value) in values.iter().enumerate() {
                prop_assert_eq!(mask[row / 64] >> (row % 64) & 1 == 1, lookup.passes(value));
            }
        }
    }
}
