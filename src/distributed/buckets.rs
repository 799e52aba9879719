//! Hashes sampling units (groups, or else rows) into buckets, and finds ranges of buckets that
//! hold a given number of rows.

use std::ops::Range;

use super::DatasetSummary;
use crate::Result;
use crate::base::error::ensure;
use crate::base::rng::{StreamKey, derive_seed, mix_bits};

pub(super) const BUCKET_COUNT: usize = 4096;
/// A range is extended until it has one unit for this many of its target rows, so that a few large
/// groups cannot fill it.
const MAX_ROWS_PER_UNIT: f64 = 100.0;

pub(super) struct BucketHasher {
    salt: u64,
}

impl BucketHasher {
    pub fn new(seed: u64) -> Self {
        Self { salt: derive_seed(seed, StreamKey::DistributedBucket, 0) }
    }

    pub fn find_bucket(&self, unit_key: u64) -> usize {
        (mix_bits(unit_key ^ self.salt) >> (64 - BUCKET_COUNT.ilog2())) as usize
    }
}

/// The buckets that hold rows. The ranges in its methods index this list, not all buckets.
pub(super) struct OccupiedBuckets {
    bucket_ids: Vec<usize>,
    row_counts: Vec<f64>,
    unit_count: f64,
}

impl OccupiedBuckets {
    pub fn new(summary: &DatasetSummary) -> Result<Self> {
        let all_row_counts = match &summary.bucket_row_counts {
            Some(counts) => counts.iter().map(|&count| count as f64).collect(),
            None => vec![summary.row_count as f64 / BUCKET_COUNT as f64; BUCKET_COUNT],
        };
        let length = all_row_counts.len();
        ensure!(
            length == BUCKET_COUNT,
            Input,
            "bucket_row_counts must have {BUCKET_COUNT} values, got {length}"
        );
        let (bucket_ids, row_counts): (Vec<_>, _) =
            all_row_counts.into_iter().enumerate().filter(|&(_, count)| count > 0.0).unzip();
        ensure!(!bucket_ids.is_empty(), Input, "a distributed fit needs at least 1 row, got 0");
        ensure!(summary.unit_count > 0, Input, "unit_count must be at least 1, got 0");
        Ok(Self { bucket_ids, row_counts, unit_count: summary.unit_count as f64 })
    }

    pub fn len(&self) -> usize {
        self.bucket_ids.len()
    }

    pub fn count_rows(&self, range: &Range<usize>) -> f64 {
        self.row_counts[range.clone()].iter().sum()
    }

    /// Returns the shortest range from `start` that has `target_rows` rows and enough units, or
    /// else the range of `max_length` buckets.
    pub fn find_range(&self, start: usize, max_length: usize, target_rows: f64) -> Range<usize> {
        let min_unit_count = target_rows / MAX_ROWS_PER_UNIT;
        let min_length = (min_unit_count * self.len() as f64 / self.unit_count) as usize;
        let max_end = start + max_length;
        let mut ends = start.saturating_add(min_length.max(1))..max_end;
        start..ends.find(|&end| self.count_rows(&(start..end)) >= target_rows).unwrap_or(max_end)
    }

    /// Converts a non-empty `range` to a range of the ids that [`BucketHasher`] returns.
    pub fn get_bucket_ids(&self, range: &Range<usize>) -> Range<usize> {
        self.bucket_ids[range.start]..self.bucket_ids[range.end - 1] + 1
    }
}
