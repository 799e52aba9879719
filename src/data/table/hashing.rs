//! Hashes of a column's values, with which equal rows are found.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Column, Values};
use crate::base::rng::mix_bits;
use crate::data::binning::TrainingColumn;
use crate::data::{RowSelection, Sample};

/// Returns the hash of a sequence whose earlier items have `hash`, and whose last is `item`.
#[inline]
pub(crate) fn extend_hash(hash: u64, item: u64) -> u64 {
    mix_bits(hash.rotate_left(5) ^ item).wrapping_add(1)
}

/// Returns bits that are equal for equal numbers, and for any two NaN.
#[inline]
pub(crate) fn to_canonical_bits(value: f64) -> u64 {
    if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() }
}

impl Column<'_> {
    /// Extends each of `hashes` with the value in the corresponding one of `rows`.
    pub(crate) fn extend_hashes(&self, rows: RowSelection, hashes: &mut [u64]) {
        let mut items = vec![0; rows.len()];
        match &self.values {
            Values::F64(values) => {
                rows.map_into(&mut items, |row| to_canonical_bits(values.get(row)))
            }
            Values::F32(values) => {
                rows.map_into(&mut items, |row| to_canonical_bits(values.get(row).into()));
            }
            Values::Labels { codes, levels } => {
                let level_hashes: Vec<u64> =
                    levels.iter().map(|level| FxBuildHasher.hash_one(level)).collect();
                rows.map_into(&mut items, |row| {
                    level_hashes.get(codes[row] as usize).copied().unwrap_or(0)
                });
            }
            values => rows.map_into(&mut items, |row| {
                values
                    .get_integer(row)
                    .map_or(0, |value| extend_hash((value >> 64) as u64, value as u64))
            }),
        }
        hashes.iter_mut().zip(items).for_each(|(hash, item)| *hash = extend_hash(*hash, item));
    }

    /// Returns the values of `rows`, with NaN for missing ones; `None` if the column is categorical.
    pub(crate) fn read_ordered_values(&self, rows: RowSelection) -> Option<Vec<f64>> {
        // The fit reports a column that cannot be read.
        let training =
            TrainingColumn::new(self, &Sample::from_validated(self.len(), None, None)).ok()?;
        (!training.is_categorical).then(|| {
            let mut numbers = vec![0.0; rows.len()];
            training.values.as_values().read_floats(rows, &mut numbers);
            numbers
        })
    }
}
