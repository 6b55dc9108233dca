//! The inner loops. They are plain Rust that the compiler vectorises, built for the baseline
//! processor, AVX2 and AVX-512, and chosen at run time. All of the crate's `unsafe` is here.

#![allow(unsafe_code)]

/// Builds a function for each processor that we choose between.
macro_rules! vectorised {
    ($($function:item)*) => {$(
        #[multiversion::multiversion(targets(
            // Processors that lack the last of these slow their clock for the others.
            "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt+avx512bw+avx512dq+avx512vl+avx512vpopcntdq+avx512vbmi2",
            "x86_64+avx2+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $function
    )*};
}

#[cfg(target_arch = "x86_64")]
mod avx512;
pub(crate) mod fold;
pub(crate) mod mask;
pub(crate) mod packed;
mod portable;
pub(crate) mod symbols;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(not(target_arch = "x86_64"))]
use portable as arch;
#[cfg(target_arch = "x86_64")]
use x86 as arch;

/// This many values are unpacked at a time, and stay in the nearest cache.
const BLOCK: usize = 1024;

/// Asks for what lies as far ahead of `values` as a loop gets while memory answers. The processor's
/// own prefetching stops at the end of each page.
#[inline(always)]
fn read_ahead<T>(values: &[T]) {
    for line in (0..size_of_val(values)).step_by(64) {
        arch::prefetch(values.as_ptr().cast::<u8>().wrapping_add(2048 + line));
    }
}
