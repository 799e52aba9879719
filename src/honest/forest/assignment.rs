//! Assigns rows to each tree's construction and estimation samples.
//!
//! The assignment is a hash of the seed, the tree and the key of the row's sampling unit, so a
//! worker that holds some of the rows can compute it without the others.

use std::ops::Range;

use super::TreeGroups;
use crate::base::error::ensure;
use crate::base::rng::{StreamKey, derive_seed, mix_bits};
use crate::honest::{HonestForestParams, Subsample};
use crate::{Amount, Result};

/// The limit on one tree's construction rows, unless `max_samples` is set.
const MAX_CONSTRUCTION_ROWS: f64 = 65_536.0;
/// That limit leaves a tree at least this many sampling units.
const MIN_CONSTRUCTION_UNITS: f64 = 32.0;

/// The sizes of a training set, and of the part of it that construction rows are drawn from. They
/// differ only in a distributed fit.
#[derive(Clone, Copy)]
pub(crate) struct SampleSizes {
    pub unit_count: u64,
    pub growth_row_count: u64,
    pub growth_unit_count: u64,
}

/// Each tree hashes each unit of its group's half-sample to [0, 1). The two ranges of hash values
/// select the tree's two samples.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RowAssignment {
    pub seed: u64,
    pub groups: TreeGroups,
    pub construction: Range<f64>,
    pub estimation: Range<f64>,
}

impl RowAssignment {
    pub(super) fn new(params: &HonestForestParams, sizes: SampleSizes) -> Self {
        // These are fractions of a half-sample, hence the factors of 2.
        let subsample_fraction = match params.max_samples {
            Subsample::Auto => 1.0,
            Subsample::Of(Amount::Fraction(fraction)) => 2.0 * fraction,
            Subsample::Of(Amount::Count(count)) => {
                (2.0 * count as f64 / sizes.unit_count as f64).min(1.0)
            }
        };
        let max_construction_fraction = match params.max_samples {
            Subsample::Auto => (2.0 * MAX_CONSTRUCTION_ROWS / sizes.growth_row_count as f64)
                .max(2.0 * MIN_CONSTRUCTION_UNITS / sizes.growth_unit_count as f64),
            Subsample::Of(_) => 1.0,
        };
        let honest_fraction = params.tree.honest_fraction;
        let construction_fraction = subsample_fraction * (1.0 - honest_fraction);
        let estimation_start = if honest_fraction > 0.0 { construction_fraction } else { 0.0 };
        Self {
            seed: params.tree.seed,
            groups: TreeGroups::new(params.n_estimators),
            construction: 0.0..construction_fraction.min(max_construction_fraction),
            estimation: estimation_start..subsample_fraction,
        }
    }

    /// Returns the assignment for new rows: each tree is estimated on its group's whole
    /// half-sample.
    pub fn for_reestimation(&self) -> Self {
        let groups = self.groups.to_round_robin();
        Self { seed: self.seed, groups, construction: 0.0..0.0, estimation: 0.0..1.0 }
    }

    /// Whether each tree's two samples are disjoint.
    pub fn is_honest(&self) -> bool {
        self.construction.end <= self.estimation.start
    }

    /// Returns the construction rows of tree `tree_index`, as indices into `unit_keys`.
    pub fn list_construction_rows(&self, tree_index: usize, unit_keys: &[u64]) -> Vec<u32> {
        self.list_rows(tree_index, &self.construction, unit_keys)
    }

    /// Returns the estimation rows of tree `tree_index`, as indices into `unit_keys`.
    pub fn list_estimation_rows(&self, tree_index: usize, unit_keys: &[u64]) -> Vec<u32> {
        self.list_rows(tree_index, &self.estimation, unit_keys)
    }

    /// Returns a function that says whether the unit with a given key is in the half-sample of
    /// `group`.
    pub(super) fn build_half_sample_predicate(&self, group: usize) -> impl Fn(u64) -> bool + use<> {
        let group_seed = derive_seed(self.seed, StreamKey::HonestHalfSample, group as u64);
        move |key| mix_bits(key ^ group_seed) >> 63 == 0
    }

    pub(super) fn validate(&self) -> Result<()> {
        let ranges = [("construction", &self.construction), ("estimation", &self.estimation)];
        for (name, &Range { start, end }) in ranges {
            ensure!(
                0.0 <= start && start <= end && end <= 1.0,
                Format,
                "the {name} hash range must be a range within [0, 1], got {start}..{end}"
            );
        }
        self.groups.validate()
    }

    fn list_rows(&self, tree_index: usize, hash_range: &Range<f64>, unit_keys: &[u64]) -> Vec<u32> {
        // Sharing a half-sample serves only the standard errors, which require honesty.
        let group =
            if self.is_honest() { self.groups.get_group_index(tree_index) } else { tree_index };
        let is_in_half_sample = self.build_half_sample_predicate(group);
        let tree_seed = derive_seed(self.seed, StreamKey::HonestRowAssignment, tree_index as u64);
        let to_fixed_point = |fraction: f64| (fraction * (1u64 << 32) as f64) as u64;
        let range_start = to_fixed_point(hash_range.start);
        let range_length = to_fixed_point(hash_range.end) - range_start;

        // Every row is written, and then kept or overwritten, so that the loop has no branch.
        let (mut rows, mut row_count) = (vec![0; unit_keys.len() + 1], 0);
        for (row, &key) in (0..).zip(unit_keys) {
            let hash = mix_bits(key ^ tree_seed) >> 32;
            let is_in_range = hash.wrapping_sub(range_start) < range_length;
            rows[row_count] = row;
            row_count += usize::from(is_in_half_sample(key) & is_in_range);
        }
        rows.truncate(row_count);
        rows
    }
}
