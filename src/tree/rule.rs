//! The rule of a split: a feature, and the bins of that feature that go to the left child.
//! Bin 0 holds the missing values.

use crate::base::bitset::BitSet;
use crate::data::{Bin, FeatureUsage};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SplitRule {
    pub feature: u32,
    pub condition: Condition,
}

impl SplitRule {
    /// Records what the rule reads of its feature.
    pub fn record_usage(&self, usage: &mut FeatureUsage) {
        match self.condition {
            Condition::Threshold { threshold_bin, .. } => {
                usage.add_threshold(self.feature as usize, threshold_bin);
            }
            Condition::CategorySet(_) => usage.add_feature(self.feature as usize),
        }
    }

    /// Whether the rule can be applied to features with these `bin_counts`.
    pub fn is_valid(&self, bin_counts: &[usize]) -> bool {
        let bin_count = bin_counts.get(self.feature as usize);
        bin_count.is_some_and(|&bin_count| self.condition.is_valid(bin_count))
    }
}

/// The bins that go left. The grower must send the bins that had no training rows in the node,
/// including the missing bin, to the child with more weight.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    /// Bins `1..=threshold_bin` go left, and bin 0 if `missing_left`. At least one bin does.
    Threshold { threshold_bin: u16, missing_left: bool },
    /// The bins in the set go left.
    CategorySet(BitSet),
}

impl Condition {
    /// Sends `left_bins` left and `right_bins` right. The other bins below `bin_count` go left if
    /// `default_left`.
    pub fn from_categories(
        bin_count: usize,
        left_bins: impl IntoIterator<Item = usize>,
        right_bins: impl IntoIterator<Item = usize>,
        default_left: bool,
    ) -> Self {
        if !default_left {
            return Self::CategorySet(BitSet::new(bin_count, left_bins));
        }
        let right_bins = BitSet::new(bin_count, right_bins);
        let left_bins = (0..bin_count).filter(|&bin| !right_bins.contains(bin));
        Self::CategorySet(BitSet::new(bin_count, left_bins))
    }

    #[inline]
    pub fn goes_left(&self, bin: usize) -> bool {
        match *self {
            Self::Threshold { threshold_bin, missing_left } => {
                build_threshold_predicate::<u16>(threshold_bin, missing_left)(bin as u16)
            }
            Self::CategorySet(ref left_bins) => left_bins.contains(bin),
        }
    }

    /// Keeps those of `bins` that go to the left child if `is_left`, and otherwise the rest.
    pub(super) fn retain_child_bins(&self, bins: &mut BitSet, is_left: bool) {
        for (byte_index, byte) in bins.bytes_mut().iter_mut().enumerate() {
            let left_bits = match *self {
                Self::Threshold { threshold_bin, missing_left } => {
                    let bin_count = usize::from(threshold_bin) + 1;
                    let bit_count = bin_count.saturating_sub(8 * byte_index).min(8);
                    ((1u16 << bit_count) - 1) as u8 & !u8::from(byte_index == 0 && !missing_left)
                }
                Self::CategorySet(ref left_bins) => left_bins.bytes()[byte_index],
            };
            *byte &= if is_left { left_bits } else { !left_bits };
        }
    }

    /// Whether the condition can be applied to a feature with `bin_count` bins.
    pub fn is_valid(&self, bin_count: usize) -> bool {
        match *self {
            Self::Threshold { threshold_bin, missing_left } => {
                usize::from(threshold_bin) < bin_count && (threshold_bin > 0 || missing_left)
            }
            Self::CategorySet(ref left_bins) => left_bins.bytes().len() == bin_count.div_ceil(8),
        }
    }
}

/// Returns `[first_bin, max_offset]` such that a [`Condition::Threshold`] sends the bins
/// `first_bin..=first_bin + max_offset` left.
#[inline]
pub(crate) fn compute_left_range(threshold_bin: u16, missing_left: bool) -> [u16; 2] {
    let first_bin = u16::from(!missing_left);
    [first_bin, threshold_bin.wrapping_sub(first_bin)]
}

/// Returns a function that says whether a bin goes left under a [`Condition::Threshold`]. It takes
/// one subtraction and one comparison: if bin 0 goes right, it wraps around to the largest value.
#[inline]
pub(super) fn build_threshold_predicate<B: Bin>(
    threshold_bin: u16,
    missing_left: bool,
) -> impl Fn(B) -> bool + Copy {
    let [first_bin, max_offset] =
        compute_left_range(threshold_bin, missing_left).map(|bin| B::new(bin.into()));
    move |bin| bin.wrapping_sub(first_bin) <= max_offset
}
