//! The marginal of an uncentered model: the outcome's base measure, the same for all rows. The
//! bins of its quantile levels correspond to the outcome's bins, whose volumes are their masses.

use std::sync::Arc;

use crate::Result;
use crate::base::error::ensure;
use crate::density::OutcomeAxis;
use crate::distribution::{Distribution, MixtureComponent, RowDistribution};
use crate::outcome::OutcomeBins;
use crate::partition::PartitionParams;
use crate::partition::marginal::MarginalTarget;

/// A remainder beside an atom needs more mass than this to be a bin.
const MIN_BIN_MASS: f64 = 1e-11;

#[derive(Clone, Debug)]
pub(crate) struct UnconditionalMarginal {
    /// Has one row.
    pub distribution: Distribution,
    /// The outcome's lower and upper bound in each bin of the quantile levels.
    pub bin_bounds: Vec<[f64; 2]>,
}

impl UnconditionalMarginal {
    /// Fits the base measure of `target`, and returns it with the axis of its quantile levels.
    pub(super) fn fit(
        params: &PartitionParams,
        target: MarginalTarget,
    ) -> Result<(Self, OutcomeAxis)> {
        let MarginalTarget { name, class_count, y, sample } = target;
        if target.is_categorical() {
            let axis = params.build_class_axis(&target.to_class_indices(), class_count, sample);
            let distribution =
                Distribution::from_class_probabilities(list_bin_volumes(&axis), class_count);
            let bin_bounds = (0..class_count).map(|class| [class as f64; 2]).collect();
            return Ok((Self { distribution, bin_bounds }, axis));
        }
        let support = Arc::new(params.outcome.fit_support(name, y, sample)?);
        let (bins, volumes) =
            OutcomeBins::fit(&support, y, None, sample.weights(), params.build_binning_rule());
        let masses = list_bin_volumes(&OutcomeAxis::new(&volumes, true));
        let component =
            MixtureComponent { grid: bins.grid.clone(), masses, location_scale: vec![] };
        let distribution = Distribution::new(support.clone(), vec![component]);
        let mut row = RowDistribution::new(&support);
        distribution.load_row(0, &mut row);
        let (bin_bounds, bin_masses) = sort_bins_by_value(&bins, &row);
        Ok((Self { distribution, bin_bounds }, OutcomeAxis::new(&bin_masses, true)))
    }

    /// Returns the prediction for `row_count` rows.
    pub(super) fn repeat_rows(&self, row_count: usize) -> Result<Distribution> {
        self.distribution.select_rows(&vec![0; row_count])
    }

    /// `axis` is the outcome's axis in the copula.
    pub(super) fn validate(&self, axis: &OutcomeAxis) -> Result<()> {
        self.distribution.validate_underived()?;
        let row_count = self.distribution.len();
        ensure!(row_count == 1, Format, "an unconditional marginal needs 1 row, got {row_count}");
        ensure!(
            self.distribution.reweightings.is_empty(),
            Format,
            "an unconditional marginal must have no reweightings"
        );
        let (expected, actual) = (axis.bin_count(), self.bin_bounds.len());
        ensure!(actual == expected, Format, "expected {expected} bin_bounds, got {actual}");
        Ok(())
    }
}

fn list_bin_volumes(axis: &OutcomeAxis) -> Vec<f64> {
    axis.cumulative_volumes().windows(2).map(|bounds| bounds[1] - bounds[0]).collect()
}

/// Returns the bounds and the masses of `bins` in the order of their values. An atom inside
/// another bin splits that bin in two.
fn sort_bins_by_value(
    bins: &OutcomeBins,
    distribution: &RowDistribution,
) -> (Vec<[f64; 2]>, Vec<f64>) {
    let (support, half_width) = (distribution.support, distribution.support.get_half_width());
    let compute_mass_below = |y: f64| distribution.cdf(y) - distribution.pmf(y);
    // Each value at which a bin ends, with the cumulative mass there.
    let mut bin_ends: Vec<(f64, f64)> = vec![];
    let mut start = f64::INFINITY;
    for [low, high] in (0..bins.grid.bin_count).map(|bin| bins.get_bin_bounds(support, bin)) {
        if low == high {
            bin_ends.push((low - half_width, compute_mass_below(low)));
            bin_ends.push((low + half_width, distribution.cdf(low)));
            start = start.min(low - half_width);
        } else {
            bin_ends.push((high, compute_mass_below(high)));
            start = start.min(low);
        }
    }
    bin_ends.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (mut bounds, mut masses, mut start_level) = (vec![], vec![], 0.0);
    for (end, end_level) in bin_ends {
        if end_level - start_level > MIN_BIN_MASS {
            bounds.push([start, end]);
            masses.push(end_level - start_level);
            start_level = end_level;
        }
        start = end;
    }
    (bounds, masses)
}
