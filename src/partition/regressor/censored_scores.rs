//! Scores out-of-bag rows of a censored outcome by what was recorded of them, and not by their draws.
//!
//! The CRPS of a range is not known, so the censored and truncated likelihood is the whole loss.

use std::ops::Range;

use super::ForestComponent;
use super::counts::convert_levels_to_counts;
use crate::censoring::compute_row_log_likelihood;
use crate::data::{Censored, Sample};
use crate::distribution::{Distribution, MixtureComponent, RowDistribution};
use crate::partition::TuningSet;

/// Limits the loss of a row that the distribution excludes.
const MAX_ROW_LOSS: f64 = 50.0;

impl TuningSet {
    /// Returns this set of rows of `sample`, with their entries of `recorded`, which has one for each
    /// row of the table.
    pub(super) fn with_ranges(self, recorded: Option<&[Censored]>, sample: &Sample) -> Self {
        let gather_ranges = |recorded: &[Censored]| {
            self.rows.iter().map(|&row| recorded[sample.rows().get(row as usize)]).collect()
        };
        Self { ranges: recorded.map(gather_ranges), ..self }
    }

    /// Returns the predictions of `component` alone for `rows`, which have these `masses`.
    pub(crate) fn build_block_distribution(
        &self,
        component: &ForestComponent,
        rows: Range<usize>,
        masses: Vec<f64>,
    ) -> Distribution {
        let location_scale = match component.centered {
            true => self.transformed.location_scale[rows].to_vec(),
            false => vec![],
        };
        let mut block =
            MixtureComponent { grid: component.outcome_bins.grid.clone(), masses, location_scale };
        if self.encoding.is_count {
            block = convert_levels_to_counts(&block);
        }
        Distribution::new(self.encoding.support.clone(), vec![block])
    }

    /// Returns the weighted negative log likelihood of `rows`, of which `ranges` has every one and
    /// `batch` the predictions.
    pub(crate) fn sum_range_losses(
        &self,
        ranges: &[Censored],
        batch: &Distribution,
        rows: Range<usize>,
    ) -> f64 {
        let mut distribution = RowDistribution::new(&self.encoding.support);
        let compute_loss = |(index, row): (usize, usize)| {
            batch.load_row(index, &mut distribution);
            self.weights[row] * self.compute_range_loss(ranges[row], &distribution)
        };
        rows.enumerate().map(compute_loss).sum()
    }

    pub(crate) fn compute_range_loss(
        &self,
        range: Censored,
        distribution: &RowDistribution,
    ) -> f64 {
        (-compute_row_log_likelihood(range, distribution, &self.encoding.support)).min(MAX_ROW_LOSS)
    }
}
