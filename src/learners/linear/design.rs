//! The design matrix of a linear model, in blocks of one dense column or of several one-hot columns.

use std::ops::Range;

use super::{Basis, LinearModel, LinearTerm, TermEffect};
use crate::data::{Bin, BinnedTable, Feature, RawRows, with_matrix};
use crate::math::compute_weighted_sum;

/// Only this many of a category's most frequent levels get a coefficient.
const MAX_LEVELS: usize = 64;
/// A level, or the missing value, needs this many rows to get a coefficient.
const MIN_LEVEL_ROWS: usize = 3;

enum Columns {
    /// basis(x), standardized by `mean` and `std_dev`, with 0 for a missing value.
    Dense { values: Vec<f64>, basis: Basis, mean: f64, std_dev: f64 },
    /// The column of each row and of each bin. A value past the block's last column is none.
    OneHot { row_columns: Vec<u8>, bin_columns: Vec<u8> },
}

/// Columns that come from one feature and share a penalty.
pub(super) struct Block {
    pub feature: usize,
    /// The indices of the block's coefficients. Index 0 is the intercept's.
    pub indices: Range<usize>,
    /// The sign that a monotonic constraint requires of the block's one coefficient, or 0.
    pub direction: i8,
    columns: Columns,
}

pub(super) struct Design {
    pub blocks: Vec<Block>,
    pub column_count: usize,
    pub row_count: usize,
}

impl Design {
    pub fn new(row_count: usize) -> Self {
        Self { blocks: vec![], column_count: 1, row_count }
    }

    /// Adds the blocks of feature `index`, for the rows at `rows` of `bins` and `raw`.
    pub fn add_feature(
        &mut self,
        index: usize,
        feature: &Feature,
        bins: &BinnedTable,
        raw: RawRows,
        rows: &[u32],
    ) {
        let row_bins: Vec<usize> = with_matrix!(bins, matrix => {
            let column = matrix.get_column(index);
            rows.iter().map(|&row| column[row as usize].index()).collect()
        });
        let mut counts = vec![0; feature.bin_count()];
        row_bins.iter().for_each(|&bin| counts[bin] += 1);
        // An ordered feature has one-hot columns for its missing values and its sentinels.
        let mut levels: Vec<usize> = (0..counts.len())
            .filter(|bin| feature.is_categorical() || !feature.get_measured_bins().contains(bin))
            .filter(|&bin| (MIN_LEVEL_ROWS..rows.len()).contains(&counts[bin]))
            .collect();
        levels.sort_by_key(|&bin| std::cmp::Reverse(counts[bin]));
        levels.truncate(MAX_LEVELS);
        if !levels.is_empty() {
            let mut bin_columns = vec![levels.len() as u8; counts.len()];
            (0..).zip(&levels).for_each(|(column, &bin)| bin_columns[bin] = column);
            let row_columns = row_bins.iter().map(|&bin| bin_columns[bin]).collect();
            self.push_block(index, levels.len(), 0, Columns::OneHot { row_columns, bin_columns });
        }
        if !feature.is_categorical() {
            let values = raw.mask_sentinels(index, raw.gather_values(index, rows));
            for basis in Basis::fit(&values) {
                if let Some(columns) = standardize_column(&values, basis) {
                    self.push_block(index, 1, feature.direction, columns);
                }
            }
        }
    }

    fn push_block(&mut self, feature: usize, column_count: usize, direction: i8, columns: Columns) {
        let indices = self.column_count..self.column_count + column_count;
        self.column_count = indices.end;
        self.blocks.push(Block { feature, indices, direction, columns });
    }

    /// Returns X·coefficients.
    pub fn multiply(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut scores = vec![coefficients[0]; self.row_count];
        for block in &self.blocks {
            block.add_scores(&coefficients[block.indices.clone()], &mut scores);
        }
        scores
    }

    /// Returns Xᵀ·values over `rows`, where `values` holds one entry for each of those rows.
    pub fn multiply_transposed(&self, rows: Range<usize>, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.column_count];
        self.write_products(rows, values, self.blocks.len(), &mut sums);
        sums
    }

    /// Writes the products of `values` with the intercept's column and the first `block_count` blocks.
    fn write_products(
        &self,
        rows: Range<usize>,
        values: &[f64],
        block_count: usize,
        sums: &mut [f64],
    ) {
        sums[0] = compute_weighted_sum(values, None);
        for block in &self.blocks[..block_count] {
            let sums = &mut sums[block.indices.clone()];
            match &block.columns {
                Columns::Dense { values: column, .. } => {
                    sums[0] = compute_weighted_sum(&column[rows.clone()], Some(values));
                }
                Columns::OneHot { row_columns, .. } => {
                    let mut totals = [0.0; 256];
                    for (&column, value) in row_columns[rows.clone()].iter().zip(values) {
                        totals[usize::from(column)] += value;
                    }
                    sums.copy_from_slice(&totals[..sums.len()]);
                }
            }
        }
    }

    /// Returns the lower triangle of Xᵀ·diag(weights)·X over `rows`, as a row-major square matrix.
    /// `weights` holds one entry for each of those rows.
    pub fn compute_gram_matrix(&self, rows: Range<usize>, weights: &[f64]) -> Vec<f64> {
        let size = self.column_count;
        let mut gram = vec![0.0; size * size];
        gram[0] = compute_weighted_sum(weights, None);
        for (position, block) in self.blocks.iter().enumerate() {
            let block_rows = &mut gram[block.indices.start * size..block.indices.end * size];
            match &block.columns {
                Columns::Dense { values, .. } => {
                    let weighted: Vec<f64> =
                        values[rows.clone()].iter().zip(weights).map(|(x, w)| x * w).collect();
                    self.write_products(rows.clone(), &weighted, position + 1, block_rows);
                }
                Columns::OneHot { row_columns, .. } => {
                    let row_columns = &row_columns[rows.clone()];
                    add_by_level(block_rows, size, row_columns, |row| Some((0, weights[row])));
                    for other in &self.blocks[..=position] {
                        let first = other.indices.start;
                        match &other.columns {
                            Columns::Dense { values, .. } => {
                                let values = &values[rows.clone()];
                                let get_entry =
                                    |row: usize| Some((first, values[row] * weights[row]));
                                add_by_level(block_rows, size, row_columns, get_entry);
                            }
                            Columns::OneHot { row_columns: other_columns, .. } => {
                                let other_columns = &other_columns[rows.clone()];
                                add_by_level(block_rows, size, row_columns, |row| {
                                    let column = first + usize::from(other_columns[row]);
                                    (column < other.indices.end).then(|| (column, weights[row]))
                                });
                            }
                        }
                    }
                }
            }
        }
        gram
    }

    /// Returns the model with these coefficients.
    pub fn build_model(&self, coefficients: &[f64]) -> LinearModel {
        let build_term = |block: &Block| {
            let coefficients = &coefficients[block.indices.clone()];
            let effect = match &block.columns {
                &Columns::Dense { basis, mean, std_dev, .. } => {
                    TermEffect::Slope { basis, mean, slope: coefficients[0] / std_dev }
                }
                Columns::OneHot { bin_columns, .. } => TermEffect::ByBin(
                    bin_columns.iter().map(|&column| get_effect(coefficients, column)).collect(),
                ),
            };
            LinearTerm { feature: block.feature, effect }
        };
        LinearModel {
            intercept: coefficients[0],
            terms: self.blocks.iter().map(build_term).collect(),
        }
    }
}

impl Block {
    /// Adds this block's columns times its `coefficients` to `scores`.
    pub fn add_scores(&self, coefficients: &[f64], scores: &mut [f64]) {
        match &self.columns {
            Columns::Dense { values, .. } => {
                scores.iter_mut().zip(values).for_each(|(score, x)| *score += coefficients[0] * x);
            }
            Columns::OneHot { row_columns, .. } => {
                for (score, &column) in scores.iter_mut().zip(row_columns) {
                    *score += get_effect(coefficients, column);
                }
            }
        }
    }
}

fn get_effect(coefficients: &[f64], column: u8) -> f64 {
    coefficients.get(usize::from(column)).copied().unwrap_or(0.0)
}

/// Adds each row's `(column, value)` to the line of `matrix` for the row's level, if it has one.
fn add_by_level(
    matrix: &mut [f64],
    size: usize,
    row_levels: &[u8],
    get_entry: impl Fn(usize) -> Option<(usize, f64)>,
) {
    for (row, &level) in row_levels.iter().enumerate() {
        if let Some((column, value)) = get_entry(row)
            && let Some(sum) = matrix.get_mut(usize::from(level) * size + column)
        {
            *sum += value;
        }
    }
}

/// Returns `None` if the basis is constant on `raw_values`.
fn standardize_column(raw_values: &[f64], basis: Basis) -> Option<Columns> {
    let mut values: Vec<f64> = raw_values.iter().map(|&value| basis.apply(value)).collect();
    let iter_present = || values.iter().filter(|value| !value.is_nan());
    let count = iter_present().count() as f64;
    let mean = iter_present().sum::<f64>() / count;
    let std_dev = (iter_present().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
    for value in &mut values {
        *value = if value.is_nan() { 0.0 } else { (*value - mean) / std_dev };
    }
    (std_dev > 1e-6).then_some(Columns::Dense { values, basis, mean, std_dev })
}
