//! The entry of a histogram: a sum of gradients, hessians and row counts, in three precisions.
//!
//! Fixed-point entries take one addition, subtract exactly, and have the same sum in any order.

use std::ops::{Add, Sub};

use bytemuck::{Pod, Zeroable};

use crate::math::{convert_to_f64, round_to_i64};

/// The unpacked content of a [`GradientPair`], in the units of the tree's `Quantization`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct GradientStats {
    pub gradient: f64,
    pub hessian: f64,
    /// The weight of the rows, which `min_samples_leaf` limits.
    pub count: f64,
}

/// The statistics of one row, or their sum over a set of rows. `count_bits` is the number of low
/// bits in which a fixed-point pair stores its count.
pub(super) trait GradientPair:
    Pod + Default + Add<Output = Self> + Sub<Output = Self> + Send + Sync
{
    const IS_FIXED_POINT: bool;

    /// Packs one row. A fixed-point hessian or count is at least 1.
    fn pack(stats: GradientStats, count_bits: u32) -> Self;

    fn unpack(self, count_bits: u32) -> GradientStats;
}

/// The gradient in the high bits and the count in the low bits. The hessian equals the count.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PackedI64([i64; 1]);

/// A [`PackedI64`], followed by the hessian.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(16))]
pub(super) struct PackedI128([i64; 2]);

/// The gradient, hessian and count as floats, padded to one vector.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(32))]
pub(super) struct FloatPair([f64; 4]);

macro_rules! impl_elementwise_arithmetic {
    ($($pair:ident),*) => {$(
        impl Add for $pair {
            type Output = Self;

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
            }
        }

        impl Sub for $pair {
            type Output = Self;

            #[inline(always)]
            fn sub(self, other: Self) -> Self {
                Self(std::array::from_fn(|index| self.0[index] - other.0[index]))
            }
        }
    )*};
}
impl_elementwise_arithmetic!(PackedI64, PackedI128, FloatPair);

impl GradientPair for PackedI64 {
    const IS_FIXED_POINT: bool = true;

    #[inline(always)]
    fn pack(stats: GradientStats, count_bits: u32) -> Self {
        Self([(round_to_i64(stats.gradient) << count_bits) + round_to_i64(stats.count).max(1)])
    }

    #[inline(always)]
    fn unpack(self, count_bits: u32) -> GradientStats {
        let [bits] = self.0;
        let count = convert_to_f64(bits & ((1 << count_bits) - 1));
        GradientStats { gradient: convert_to_f64(bits >> count_bits), hessian: count, count }
    }
}

impl GradientPair for PackedI128 {
    const IS_FIXED_POINT: bool = true;

    #[inline(always)]
    fn pack(stats: GradientStats, count_bits: u32) -> Self {
        let PackedI64([gradient_and_count]) = PackedI64::pack(stats, count_bits);
        Self([gradient_and_count, round_to_i64(stats.hessian).max(1)])
    }

    #[inline(always)]
    fn unpack(self, count_bits: u32) -> GradientStats {
        let [gradient_and_count, hessian] = self.0;
        let stats = PackedI64([gradient_and_count]).unpack(count_bits);
        GradientStats { hessian: convert_to_f64(hessian), ..stats }
    }
}

impl GradientPair for FloatPair {
    const IS_FIXED_POINT: bool = false;

    #[inline(always)]
    fn pack(stats: GradientStats, _count_bits: u32) -> Self {
        Self([stats.gradient, stats.hessian, stats.count, 0.0])
    }

    #[inline(always)]
    fn unpack(self, _count_bits: u32) -> GradientStats {
        let [gradient, hessian, count, _] = self.0;
        GradientStats { gradient, hessian, count }
    }
}
