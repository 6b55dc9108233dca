//! Loops for x86-64 processors with AVX-512's byte instructions, which move values between lanes.

use std::arch::x86_64::*;
use std::mem::transmute;

use bytemuck::{Pod, cast, pod_read_unaligned};

use super::mask::Lookup;

/// [`look_up`] visits all of a table for every 64 values, which beats a gather up to this size.
pub(super) const LARGEST_TABLE_BITS: usize = 1 << 15;

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("popcnt")
}

#[inline(always)]
fn vector<T: Pod>(values: T) -> __m512i {
    // SAFETY: both are 64 bytes, of which any are valid.
    unsafe { transmute::<[u64; 8], __m512i>(cast(values)) }
}

#[inline(always)]
fn array<T: Pod>(vector: __m512i) -> T {
    // SAFETY: both are 64 bytes, of which any are valid.
    cast(unsafe { transmute::<__m512i, [u64; 8]>(vector) })
}

/// As `portable::compress`, for numbers of up to 64 bits.
#[target_feature(enable = "avx512bw,avx512vbmi2,popcnt")]
pub(super) fn compress<T: Pod>(values: &mut [T], mask: &[u64]) -> usize {
    const { assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8)) };
    let lanes = 64 / size_of::<T>();
    let mut kept = 0;
    for (index, &word) in mask.iter().enumerate() {
        for first in (0..size_of::<T>()).map(|line| line * lanes) {
            let wanted = word >> first & u64::MAX >> (64 - lanes);
            let line = &values[64 * index + first..][..lanes];
            // SAFETY: the slice is 64 bytes long.
            let line = unsafe { _mm512_loadu_si512(line.as_ptr().cast()) };
            let line = match lanes {
                64 => _mm512_maskz_compress_epi8(wanted, line),
                32 => _mm512_maskz_compress_epi16(wanted as u32, line),
                16 => _mm512_maskz_compress_epi32(wanted as u16, line),
                _ => _mm512_maskz_compress_epi64(wanted as u8, line),
            };
            // SAFETY: the slice is 64 bytes long, and any are valid for its type.
            unsafe { _mm512_storeu_si512(values[kept..][..lanes].as_mut_ptr().cast(), line) };
            kept += wanted.count_ones() as usize;
        }
    }
    kept
}

/// As `portable::set_bits`.
#[target_feature(enable = "avx512bw,avx512vbmi2,popcnt")]
pub(super) fn set_bits(mask: &[u64], rows: &mut [u32]) -> usize {
    let places = vector(std::array::from_fn::<u8, 64, _>(|place| place as u8));
    let mut filled = 0;
    for (index, &word) in mask.iter().enumerate() {
        let (count, first) = (word.count_ones() as usize, _mm512_set1_epi32(index as i32 * 64));
        let quarters: [__m128i; 4] = array(_mm512_maskz_compress_epi8(word, places));
        let mut write = |quarter: usize| {
            let sixteen = _mm512_add_epi32(first, _mm512_cvtepu8_epi32(quarters[quarter]));
            rows[filled + 16 * quarter..][..16].copy_from_slice(&array::<[u32; 16]>(sixteen));
        };
        write(0);
        if count > 16 {
            (1..4).for_each(write);
        }
        filled += count;
    }
    filled
}

/// As `Lookup::mark`, for whole words of values and a table of up to [`LARGEST_TABLE_BITS`].
#[target_feature(enable = "avx512bw,avx512vbmi")]
pub(super) fn look_up<T: Copy>(
    lookup: Lookup,
    words: &[[T; 64]],
    mask: &mut [u64],
    widen: impl Fn(T) -> u64,
) {
    // One instruction picks bytes out of 1,024 bits.
    let padded = [std::array::from_fn::<_, 16, _>(|word| *lookup.table.get(word).unwrap_or(&0))];
    let parts = if lookup.table.len() < 16 { &padded } else { lookup.table.as_chunks().0 };
    let splat = |value: u32| _mm512_set1_epi16(value as i16);
    let (base, step) = (splat(lookup.base), splat(lookup.step));
    let last = splat(64 * lookup.table.len() as u32 - 1);
    let even = vector(std::array::from_fn::<u8, 64, _>(|place| 2 * place as u8));
    let bits = _mm512_set1_epi64(0x8040_2010_0804_0201_u64.cast_signed());
    for (word, values) in mask.iter_mut().zip(words) {
        let mut narrow = [0u16; 64];
        narrow.iter_mut().zip(values).for_each(|(narrow, &value)| *narrow = widen(value) as u16);
        let [low, high]: [[u16; 32]; 2] = cast(narrow);
        let place = |values| _mm512_add_epi16(base, _mm512_mullo_epi16(vector(values), step));
        let (low, high) = (_mm512_and_si512(place(low), last), _mm512_and_si512(place(high), last));
        let bytes_from = |bit: u32| {
            let shifted = |places| _mm512_srlv_epi16(places, splat(bit));
            _mm512_permutex2var_epi8(shifted(low), even, shifted(high))
        };
        let (bit, byte, part) = (bytes_from(0), bytes_from(3), bytes_from(10));
        let mut found = _mm512_setzero_si512();
        for (index, &table) in parts.iter().enumerate() {
            let [first, second]: [[u64; 8]; 2] = cast(table);
            let bytes = _mm512_permutex2var_epi8(vector(first), byte, vector(second));
            let is_here = _mm512_cmpeq_epi8_mask(part, _mm512_set1_epi8(index as i8));
            found = _mm512_mask_mov_epi8(found, is_here, bytes);
        }
        *word |= _mm512_test_epi8_mask(found, _mm512_permutexvar_epi8(bit, bits));
    }
}

/// As `portable::find_pairs_from` the start, for whole lines of bytes. Returns how far it came.
#[target_feature(enable = "avx512bw,avx512vbmi")]
pub(super) fn find_pairs(bytes: &[u8], classes: &[[u8; 256]; 2], found: &mut Vec<u32>) -> usize {
    let [first, second] = classes.map(|table| cast::<_, [[u64; 8]; 4]>(table).map(vector));
    let classify = |line: &[u8], [a, b, c, d]: [__m512i; 4]| {
        let line = vector(pod_read_unaligned::<[u64; 8]>(line));
        let low = _mm512_permutex2var_epi8(a, line, b);
        let high = _mm512_permutex2var_epi8(c, line, d);
        _mm512_mask_blend_epi8(_mm512_movepi8_mask(line), low, high)
    };
    let mut done = 0;
    for window in bytes.windows(65).step_by(64) {
        super::read_ahead(&window[..64]);
        let (these, next) = (classify(&window[..64], first), classify(&window[1..], second));
        let mut pairs = _mm512_test_epi8_mask(these, next);
        while pairs != 0 {
            found.push(done as u32 + pairs.trailing_zeros());
            pairs &= pairs - 1;
        }
        done += 64;
    }
    done
}
