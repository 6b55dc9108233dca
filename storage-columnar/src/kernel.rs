//! The inner loops. They are plain Rust that the compiler vectorises, built once for the baseline
//! processor and once for AVX2, and chosen at run time. All of the crate's `unsafe` is here.

#![allow(unsafe_code)]

/// Builds a function for each processor that we choose between.
macro_rules! vectorised {
    ($($function:item)*) => {$(
        #[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
        $function
    )*};
}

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
