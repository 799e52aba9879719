//! The threshold search for any processor.

use std::hint::select_unpredictable;

use crate::data::Bin;

/// The number of searches that advance together, without branches, so that their loads overlap.
pub(in crate::data::binning) const BATCH_SIZE: usize = 8;

#[inline(always)]
fn convert_rank_to_bin<B: Bin>(value: f64, rank: usize) -> B {
    B::new(if value.is_nan() { 0 } else { rank + 1 })
}

pub(super) fn bin_floats<B: Bin>(values: &[f64], thresholds: &[f64], output: &mut [B]) {
    let batched_count =
        if thresholds.is_empty() { 0 } else { values.len() / BATCH_SIZE * BATCH_SIZE };
    let batches = values[..batched_count].chunks_exact(BATCH_SIZE);
    for (batch, bins) in batches.zip(output.chunks_exact_mut(BATCH_SIZE)) {
        // Each value's rank is in `start..=start + range_size`.
        let (mut starts, mut range_size) = ([0; BATCH_SIZE], thresholds.len());
        while range_size > 1 {
            let half = range_size / 2;
            for (start, &value) in starts.iter_mut().zip(batch) {
                let is_above = thresholds[*start + half] < value;
                *start = select_unpredictable(is_above, *start + half, *start);
            }
            range_size -= half;
        }
        for ((bin, &value), start) in bins.iter_mut().zip(batch).zip(starts) {
            *bin = convert_rank_to_bin(value, start + usize::from(thresholds[start] < value));
        }
    }
    for (bin, &value) in output.iter_mut().zip(values).skip(batched_count) {
        *bin =
            convert_rank_to_bin(value, thresholds.partition_point(|&threshold| threshold < value));
    }
}

/// Like `bin_floats`, for at most [`BATCH_SIZE`] `values` that each have their own `thresholds`.
#[inline]
pub(in crate::data::binning) fn bin_float_batch<B: Bin>(
    values: &[f64],
    thresholds: &[&[f64]],
    output: &mut [B],
) {
    let thresholds = &thresholds[..values.len()];
    let max_length = thresholds.iter().map(|thresholds| thresholds.len()).max().unwrap_or(0);
    let mut ranks = [0; BATCH_SIZE];
    for level in (0..usize::BITS - max_length.leading_zeros()).rev() {
        for ((rank, &value), thresholds) in ranks.iter_mut().zip(values).zip(thresholds) {
            // A step past the end tests the last threshold instead.
            let next = (*rank + (1 << level)).min(thresholds.len());
            let is_above = thresholds.get(next.wrapping_sub(1)).is_some_and(|&pivot| pivot < value);
            *rank = select_unpredictable(is_above, next, *rank);
        }
    }
    for ((bin, &value), rank) in output.iter_mut().zip(values).zip(ranks) {
        *bin = convert_rank_to_bin(value, rank);
    }
}
