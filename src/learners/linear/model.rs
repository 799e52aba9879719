//! A fitted linear model and its scores.

use super::Basis;
use crate::Result;
use crate::base::error::ensure;
use crate::data::{Bin, BinnedTable, RawRows, with_matrix};

const MAX_ABS_COEFFICIENT: f64 = 1e12;

/// score = intercept + Σ terms.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LinearModel {
    pub intercept: f64,
    pub terms: Vec<LinearTerm>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LinearTerm {
    pub feature: usize,
    pub effect: TermEffect,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TermEffect {
    /// One value for each bin of the feature.
    ByBin(Vec<f64>),
    /// slope · (basis(x) − mean), or 0 for a missing value.
    Slope { basis: Basis, mean: f64, slope: f64 },
}

impl LinearModel {
    /// Returns the scores of the rows that `bins` and `raw` both hold.
    pub fn predict(&self, bins: &BinnedTable, raw: RawRows) -> Vec<f64> {
        let mut scores = vec![self.intercept; bins.row_count()];
        for LinearTerm { feature, effect } in &self.terms {
            match effect {
                TermEffect::ByBin(effects) => with_matrix!(bins, matrix => {
                    for (score, bin) in scores.iter_mut().zip(matrix.get_column(*feature)) {
                        *score += effects[bin.index()];
                    }
                }),
                TermEffect::Slope { basis, mean, slope } => {
                    for (score, value) in scores
                        .iter_mut()
                        .zip(raw.mask_sentinels(*feature, raw.read_values(*feature)))
                    {
                        let term = slope * (basis.apply(value) - mean);
                        *score += if term.is_nan() { 0.0 } else { term };
                    }
                }
            }
        }
        scores
    }

    /// Checks a loaded model against `bin_counts`, one for each of the table's features.
    pub fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        validate_coefficients(&[self.intercept])?;
        for LinearTerm { feature, effect } in &self.terms {
            let feature_count = bin_counts.len();
            ensure!(
                *feature < feature_count,
                Format,
                "a linear term reads feature {feature} of {feature_count}"
            );
            match effect {
                TermEffect::ByBin(effects) => {
                    let (actual, expected) = (effects.len(), bin_counts[*feature]);
                    ensure!(
                        actual == expected,
                        Format,
                        "a linear term has {actual} effects for {expected} bins"
                    );
                    validate_coefficients(effects)?;
                }
                TermEffect::Slope { basis, mean, slope } => {
                    ensure!(basis.is_valid(), Format, "a linear term has the invalid {basis:?}");
                    validate_coefficients(&[*mean, *slope])?;
                }
            }
        }
        Ok(())
    }
}

fn validate_coefficients(values: &[f64]) -> Result<()> {
    for value in values {
        let is_valid = value.abs() <= MAX_ABS_COEFFICIENT;
        ensure!(
            is_valid,
            Format,
            "a linear coefficient must be within ±{MAX_ABS_COEFFICIENT:e}, got {value}"
        );
    }
    Ok(())
}
