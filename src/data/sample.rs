//! The rows that take part in a fit, with their validated weights and groups.
//!
//! Rows of weight 0 are dropped here, so a fit is the same as if the table did not have them.

use std::borrow::Cow;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::weights::normalize_weights;
use super::{RowSelection, gather_optional_rows, gather_rows};
use crate::Result;
use crate::base::error::{bail, ensure};
use crate::base::memory::MemoryReserve;

/// Covers the vectors with an entry for each row that a fit allocates between two checks.
const ROW_RESERVE_BYTES: usize = 96;

/// Optional per-row arguments of a fit, besides the features and the outcome.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowInfo<'a> {
    /// Frequency weights: finite and non-negative. If the mean of the positive weights is below 1,
    /// they are scaled up to mean 1.
    pub weights: Option<&'a [f64]>,
    /// Group identifiers. The rows of a group stay together in every fold, bootstrap and split.
    pub groups: Option<&'a [u32]>,
}

/// A subset of a table's rows, with their weights and groups.
///
/// The sample numbers its rows from 0, and a `row` parameter is such an index.
/// [`rows`](Self::rows) maps it to the table's row.
#[derive(Clone, Debug)]
pub(crate) struct Sample {
    table_row_count: usize,
    /// `None` if the sample has every row of the table.
    table_rows: Option<Vec<u32>>,
    /// The `table_rows` of the whole fit, which a selection keeps.
    fit_rows: Option<Arc<[u32]>>,
    /// Positive; `None` if all are 1.
    weights: Option<Vec<f64>>,
    /// Numbered from 0 in order of first appearance.
    groups: Option<Vec<u32>>,
    /// Every fit has a sample, which therefore holds its reserve.
    reserve: Option<Arc<MemoryReserve>>,
    /// If copies were merged into weights: each merged table row, with the row that stands for it.
    merged_rows: Option<Arc<[[u32; 2]]>>,
}

impl Sample {
    /// Validates `info` for a table of `table_row_count` rows, and keeps the rows of positive
    /// weight.
    pub fn new(table_row_count: usize, info: RowInfo) -> Result<Self> {
        ensure!(table_row_count > 0, Input, "X has no rows; a fit requires at least one sample");
        let mut sample = Self::from_validated(table_row_count, None, None);
        sample.reserve = Some(Arc::new(MemoryReserve::new(table_row_count, ROW_RESERVE_BYTES)?));
        if let Some(weights) = info.weights {
            sample.validate_length("sample_weight", weights.len())?;
            let requirement = "weights must be finite and non-negative";
            let is_valid = |weight: f64| weight.is_finite() && weight >= 0.0;
            sample.validate_values("sample_weight", weights, requirement, is_valid)?;
            if weights.contains(&0.0) {
                let rows = (0..table_row_count as u32).filter(|&row| weights[row as usize] > 0.0);
                sample.table_rows = Some(rows.collect());
                sample.fit_rows = sample.table_rows.as_deref().map(Arc::from);
            }
            ensure!(
                sample.len() > 0,
                Input,
                "every sample weight is zero; at least one must be positive"
            );
            sample.weights = normalize_weights(sample.gather_values(weights).into_owned())?;
        }
        if let Some(groups) = info.groups {
            sample.validate_length("groups", groups.len())?;
            sample.groups = Some(renumber_groups(&sample.gather_values(groups)));
        }
        Ok(sample)
    }

    /// Every row of one shard of a larger table. `weights` must be positive, and normalized over
    /// the whole table.
    pub fn from_validated(
        row_count: usize,
        weights: Option<Vec<f64>>,
        groups: Option<&[u64]>,
    ) -> Self {
        let groups = groups.map(renumber_groups);
        Self {
            table_row_count: row_count,
            table_rows: None,
            fit_rows: None,
            weights,
            groups,
            reserve: None,
            merged_rows: None,
        }
    }

    /// Returns the sample of these `rows` alone, with their weights unchanged.
    pub fn select_rows(&self, rows: &[u32]) -> Self {
        let table_rows = match &self.table_rows {
            Some(table_rows) => gather_rows(table_rows, rows),
            None => rows.to_vec(),
        };
        Self {
            table_row_count: self.table_row_count,
            table_rows: Some(table_rows),
            fit_rows: self.fit_rows.clone(),
            weights: self.weights().map(|weights| gather_rows(weights, rows)),
            groups: self.groups().map(|groups| renumber_groups(&gather_rows(groups, rows))),
            reserve: self.reserve.clone(),
            merged_rows: self.merged_rows.as_ref().map(|_| Arc::default()),
        }
    }

    /// Returns the sample in which each row is so many rows as its entry of `part_counts`. They divide
    /// its integer weight, which is at least that count, as evenly as integers can.
    pub fn split_rows(&self, part_counts: &[usize]) -> Self {
        let (mut rows, mut weights) = (vec![], vec![]);
        for (row, &part_count) in part_counts.iter().enumerate() {
            let sum_parts =
                |count: usize| (self.get_weight(row) * count as f64 / part_count as f64).round();
            rows.extend(std::iter::repeat_n(row as u32, part_count));
            weights.extend((0..part_count).map(|part| sum_parts(part + 1) - sum_parts(part)));
        }
        Self { weights: Some(weights), ..self.select_rows(&rows) }
    }

    /// Returns the first row of each of `units`, with the unit's total weight. Units must be
    /// numbered in order of first appearance.
    pub fn merge_rows(&self, units: &[u32]) -> Self {
        let (mut first_rows, mut weights, mut merged_rows) = (vec![], vec![], vec![]);
        for (row, &unit) in units.iter().enumerate() {
            if unit as usize == first_rows.len() {
                first_rows.push(row as u32);
                weights.push(0.0);
            } else {
                merged_rows.push([self.rows().get(row) as u32, unit]);
            }
            weights[unit as usize] += self.get_weight(row);
        }
        Self {
            weights: Some(weights),
            merged_rows: Some(merged_rows.into()),
            ..self.select_rows(&first_rows)
        }
    }

    pub fn has_merged_copies(&self) -> bool {
        self.merged_rows.is_some()
    }

    /// Returns, for each row of the table, the sample's row that is or stands for it; `None` for a
    /// row of weight 0.
    pub fn map_table_rows(&self) -> Vec<Option<usize>> {
        let mut sample_rows = vec![None; self.table_row_count];
        (0..self.len()).for_each(|row| sample_rows[self.rows().get(row)] = Some(row));
        for &[table_row, row] in self.merged_rows.iter().flat_map(|pairs| pairs.iter()) {
            sample_rows[table_row as usize] = Some(row as usize);
        }
        sample_rows
    }

    /// Returns the same rows with `weights`, which are positive; `None` makes all 1.
    pub(super) fn with_weights(&self, weights: Option<Vec<f64>>) -> Self {
        Self { weights, ..self.clone() }
    }

    /// Returns the same rows in `groups`, one for each row.
    pub fn with_groups(&self, groups: &[u32]) -> Self {
        Self { groups: Some(renumber_groups(groups)), ..self.clone() }
    }

    /// Keeps at least `item_count * item_bytes` more bytes in reserve until the fit ends, for buffers
    /// that are larger than a vector of its rows.
    pub fn reserve_memory(&self, item_count: usize, item_bytes: usize) -> Result<()> {
        let byte_count = item_count
            .saturating_mul(item_bytes)
            .saturating_add(self.table_row_count * ROW_RESERVE_BYTES);
        self.reserve.as_ref().map_or(Ok(()), |reserve| reserve.grow_to(byte_count))
    }

    pub fn len(&self) -> usize {
        self.rows().len()
    }

    /// The table's index of each row of the sample.
    pub fn rows(&self) -> RowSelection<'_> {
        match &self.table_rows {
            Some(table_rows) => RowSelection::Indices(table_rows),
            None => (0..self.table_row_count).into(),
        }
    }

    /// Returns the table's rows of positive weight, including those outside this selection.
    pub(super) fn get_fit_rows(&self) -> RowSelection<'_> {
        self.fit_rows.as_deref().map_or((0..self.table_row_count).into(), RowSelection::Indices)
    }

    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    pub fn groups(&self) -> Option<&[u32]> {
        self.groups.as_deref()
    }

    #[inline]
    pub fn get_weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Returns the sample's entries of `values`, which has one for each row of the table.
    pub fn gather_values<'v, T: Copy>(&self, values: &'v [T]) -> Cow<'v, [T]> {
        gather_optional_rows(values, self.table_rows.as_deref())
    }

    /// [`gather_values`](Self::gather_values) for the argument `name`. Fails if `values` has the
    /// wrong length, or if one of the sample's entries is not finite.
    pub fn gather_outcome<'v>(&self, name: &str, values: &'v [f64]) -> Result<Cow<'v, [f64]>> {
        self.validate_length(name, values.len())?;
        let values = self.gather_values(values);
        if let Some(index) = values.iter().position(|value| !value.is_finite()) {
            let count = values.iter().filter(|value| !value.is_finite()).count();
            let (table_row, value) = (self.rows().get(index), values[index]);
            bail!(
                Input,
                "{name} has {count} missing or infinite values (first at row {table_row}: {value}); \
                 drop those rows"
            );
        }
        Ok(values)
    }

    /// Fails unless `length`, that of the argument `name`, is the table's number of rows.
    pub fn validate_length(&self, name: &str, length: usize) -> Result<()> {
        let expected = self.table_row_count;
        ensure!(length == expected, Input, "{name} has {length} rows, but X has {expected}");
        Ok(())
    }

    /// Fails at the first of `values`, one for each row of the sample, that is not valid. The
    /// message gives the argument's `name`, the value, the table's row and the `requirement`.
    pub fn validate_values(
        &self,
        name: &str,
        values: &[f64],
        requirement: &str,
        is_valid: impl Fn(f64) -> bool,
    ) -> Result<()> {
        self.rows().validate_values(name, values, requirement, is_valid)
    }
}

/// Numbers the distinct values of `groups` from 0, in order of first appearance.
fn renumber_groups<Id: Eq + Hash>(groups: &[Id]) -> Vec<u32> {
    let mut indices = FxHashMap::default();
    let get_index = |group| {
        let next_index = indices.len() as u32;
        *indices.entry(group).or_insert(next_index)
    };
    groups.iter().map(get_index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_zero_weight_are_dropped_before_weights_and_groups_are_normalized() {
        let info = RowInfo { weights: Some(&[0.0, 0.25, 0.0, 0.75]), groups: Some(&[5, 9, 5, 7]) };
        let sample = Sample::new(4, info).unwrap();
        assert_eq!(sample.weights(), Some(&[0.5, 1.5][..]));
        assert_eq!(sample.groups(), Some(&[0, 1][..]));
        assert_eq!(*sample.gather_outcome("y", &[f64::NAN, 1.0, 2.0, 3.0]).unwrap(), [1.0, 3.0]);
    }

    #[test]
    fn an_error_names_the_row_of_the_table() {
        let sample = Sample::new(4, RowInfo::default()).unwrap().select_rows(&[1, 3]);
        let error = sample.validate_values("y", &[1.0, -1.0], "must be positive", |y| y > 0.0);
        assert_eq!(error.unwrap_err().to_string(), "y is -1 at row 3; must be positive");
    }
}
