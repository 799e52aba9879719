//! Run-time selection of SIMD code, and helpers for writing it. Kernels live beside their callers.
//! Each gives bitwise the same result as its scalar version, and has a test of that.

mod aligned;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
mod dispatch;
mod isa;
mod prefetch;
#[cfg(test)]
mod testing;

pub(crate) use aligned::AlignedBuffer;
pub(crate) use dispatch::{multiversion, multiversion_avx2, return_if_avx512, with_simd};
pub(crate) use isa::Isa;
#[cfg(any(test, feature = "python"))]
pub(crate) use isa::list_supported_isas;
pub(crate) use isa::{get_active_isa, has_avx512_kernels, validate_isa_override};
pub(crate) use prefetch::prefetch;
#[cfg(test)]
pub(crate) use testing::{assert_matches_scalar, for_each_isa};
