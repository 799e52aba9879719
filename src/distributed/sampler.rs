//! Assigns rows to the steps of a fit. Each role takes a range of hash buckets, and thins their
//! rows to a bounded number. So a group's roles do not depend on how the table is sorted or split,
//! and roles with disjoint ranges never share a group.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::buckets::{BucketHasher, OccupiedBuckets};
use super::partition::get_estimation_fraction;
use super::{DatasetSummary, DistributedParams};
use crate::Result;
use crate::base::error::ensure;
use crate::base::rng::{StreamKey, derive_seed, mix_bits};
use crate::honest::SampleSizes;

/// The size of the pilot sample, as a fraction of the growth sample's.
const PILOT_FRACTION: f64 = 0.25;
const TUNING_ROWS: f64 = 4_000.0;

/// The step of a fit that a row is used for. A row can have several roles, or none.
// The discriminants index `RowSampler::subsamples`, and key the thinning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowRole {
    /// Fits the shared state.
    Pilot = 0,
    /// Tunes the finished forest.
    Tuning = 1,
    /// Grows the trees.
    Growth = 2,
    /// Is counted into the leaves.
    Estimation = 3,
}

/// Identifies the rows of one shard within the whole table.
#[derive(Clone, Copy, Debug)]
pub struct RowKeys<'a> {
    /// The index of the shard's first row in the whole table.
    pub first_row: u64,
    /// The number of rows in the shard.
    pub row_count: usize,
    /// With groups, a hash of each row's group: `row_count` values.
    pub group_hashes: Option<&'a [u64]>,
}

impl RowKeys<'_> {
    fn hash_row(&self, row: u32) -> u64 {
        mix_bits(self.first_row + u64::from(row))
    }

    /// Returns a key that is equal for the rows of one sampling unit, in any shard.
    pub(super) fn get_unit_key(&self, row: u32) -> u64 {
        self.group_hashes.map_or_else(|| self.hash_row(row), |hashes| hashes[row as usize])
    }
}

/// The rows of one role: a random fraction of those in a range of buckets.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct BucketSample {
    bucket_ids: Range<usize>,
    keep_fraction: f64,
}

/// Decides which rows have which [`RowRole`], from their keys alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowSampler {
    seed: u64,
    subsamples: [BucketSample; 4],
    needs_estimation_pass: bool,
    unit_count: u64,
    /// The expected number of growth rows.
    growth_row_count: u64,
}

impl RowSampler {
    /// Plans the roles for a table of the size `summary`, so that trees grow on about
    /// `sample_rows` rows at most. `params` must be [valid](DistributedParams::validate).
    pub fn new(
        params: &DistributedParams,
        summary: &DatasetSummary,
        sample_rows: f64,
    ) -> Result<Self> {
        ensure!(sample_rows > 0.0, Parameter, "sample_rows must be positive, got {sample_rows}");
        let buckets = OccupiedBuckets::new(summary)?;
        let pilot_rows = PILOT_FRACTION * sample_rows;
        // `is_honest` is whether the leaves must be estimated on other rows than the splits.
        let (ranges, tuning_rows, is_honest) = match params {
            // Each tree splits the units for itself, so every role can use every bucket.
            DistributedParams::HonestForest(_) => {
                (std::array::from_fn(|_| 0..buckets.len()), pilot_rows, true)
            }
            DistributedParams::Regressor(params) | DistributedParams::Classifier(params) => {
                let fraction = get_estimation_fraction(params);
                (split_buckets(&buckets, fraction, sample_rows)?, TUNING_ROWS, fraction > 0.0)
            }
        };
        let target_rows = [pilot_rows, tuning_rows, sample_rows, f64::INFINITY];
        let subsamples = std::array::from_fn(|role| BucketSample {
            bucket_ids: buckets.get_bucket_ids(&ranges[role]),
            keep_fraction: (target_rows[role] / buckets.count_rows(&ranges[role])).min(1.0),
        });
        let eligible_rows = buckets.count_rows(&ranges[RowRole::Growth as usize]);
        Ok(Self {
            seed: params.get_seed(),
            subsamples,
            needs_estimation_pass: is_honest || eligible_rows > sample_rows,
            unit_count: summary.unit_count,
            growth_row_count: eligible_rows.min(sample_rows).round() as u64,
        })
    }

    /// Returns whether the leaves need the counts of the [`RowRole::Estimation`] rows. They do not
    /// if the trees grow on exactly those rows.
    pub fn needs_estimation_pass(&self) -> bool {
        self.needs_estimation_pass
    }

    /// Returns the indices of the rows that have `role`, in the shard with these `keys`.
    pub fn select_rows(&self, role: RowRole, keys: RowKeys) -> Vec<u32> {
        let BucketSample { bucket_ids, keep_fraction } = &self.subsamples[role as usize];
        let hasher = BucketHasher::new(self.seed);
        let thinning_salt = derive_seed(self.seed, StreamKey::DistributedThinning, role as u64);
        // The top 53 bits of a row's hash are compared with this.
        let threshold = (keep_fraction * (1u64 << 53) as f64) as u64;
        let is_selected = |&row: &u32| {
            bucket_ids.contains(&hasher.find_bucket(keys.get_unit_key(row)))
                && mix_bits(keys.hash_row(row) ^ thinning_salt) >> 11 < threshold
        };
        let row_count = keys.group_hashes.map_or(keys.row_count, <[u64]>::len);
        (0..row_count as u32).filter(is_selected).collect()
    }

    pub(super) fn get_sample_sizes(&self) -> SampleSizes {
        SampleSizes {
            unit_count: self.unit_count,
            growth_row_count: self.growth_row_count,
            growth_unit_count: self.growth_row_count.min(self.unit_count),
        }
    }
}

/// Returns a partition forest's range of `buckets` for each role, in the order of [`RowRole`].
///
/// The pilot and tuning ranges are disjoint from all others. If `estimation_fraction` is positive,
/// so are the growth and estimation ranges, and the latter has at least that fraction.
fn split_buckets(
    buckets: &OccupiedBuckets,
    estimation_fraction: f64,
    sample_rows: f64,
) -> Result<[Range<usize>; 4]> {
    let (bucket_count, is_honest) = (buckets.len(), estimation_fraction > 0.0);
    ensure!(
        bucket_count >= 4,
        Input,
        "a distributed fit needs at least 4 groups, got {bucket_count}"
    );
    let construction_count = ((1.0 - estimation_fraction) * bucket_count as f64) as usize;
    let construction_count = construction_count.clamp(3, bucket_count - usize::from(is_honest));
    let pilot = buckets.find_range(0, construction_count / 2, PILOT_FRACTION * sample_rows);
    let tuning = buckets.find_range(pilot.end, (construction_count / 16).max(1), TUNING_ROWS);
    let (growth, estimation) = if is_honest {
        let growth = buckets.find_range(tuning.end, construction_count - tuning.end, sample_rows);
        (growth.clone(), growth.end..bucket_count)
    } else {
        (tuning.end..bucket_count, tuning.end..bucket_count)
    };
    Ok([pilot, tuning, growth, estimation])
}
