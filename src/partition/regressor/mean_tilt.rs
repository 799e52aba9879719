//! Restores the range of the means of a skewed outcome, in a model without a location model.
//!
//! Leaves are shrunk toward their parents, and few rows estimate the upper tail, so a row of small
//! outcomes keeps too much of that tail. A row's *root mean* is r = E[√y] outside the atoms, which the
//! tail barely moves. Its masses are multiplied by exp(θ · √y / r), where θ is a spline in log r.

use std::ops::Range;

use super::LinearSpline;
use crate::distribution::OutcomeGrid;

/// These bound √y / r and θ.
const MAX_RELATIVE_ROOT: f64 = 7.0;
pub(super) const MAX_EXPONENT: f64 = 2.0;
/// Rows whose log r varies less than this have about one mean, and a tilt would amplify noise.
const MIN_STD_DEV: f64 = 0.125;
/// The χ² of the test for flattened means must exceed this.
const MIN_CHI_SQUARED: f64 = 4.0;
/// The noise of r hides part of the flattening, so the estimate of θ is too small by about this factor.
const ATTENUATION: f64 = 1.125;
/// The mean is about linear in a change of θ of up to this.
const MAX_SHIFT: f64 = 0.25;
const NEWTON_STEP_COUNT: usize = 3;

/// A training row whose outcome is not an atom.
pub(super) struct TiltRow<'a> {
    /// Over all of the grid's bins.
    pub masses: &'a [f64],
    pub observed_bin: usize,
    pub weight: f64,
    /// The weight of each of its observations.
    pub observation_weight: f64,
}

/// The mean of each axis bin of a grid, and its square root.
pub(super) struct TiltAxis {
    bin_count: usize,
    /// The axis bins among all `bin_count` bins.
    bins: Range<usize>,
    means: Vec<f64>,
    roots: Vec<f64>,
}

impl TiltAxis {
    pub fn new(grid: &OutcomeGrid) -> Self {
        let mut means = vec![0.0; grid.axis.bin_count()];
        for (&(bin, fraction), edges) in grid.axis.segments.iter().zip(grid.axis.edges.windows(2)) {
            means[usize::from(bin)] += fraction * edges[0].midpoint(edges[1]).max(0.0);
        }
        let roots = means.iter().map(|mean| mean.sqrt()).collect();
        Self {
            bin_count: grid.bin_count,
            bins: grid.lower_atom_count..grid.lower_atom_count + means.len(),
            means,
            roots,
        }
    }

    /// Returns the total of a row's axis masses, and its root mean.
    fn summarize_row(&self, masses: &[f64]) -> [f64; 2] {
        let masses = &masses[self.bins.clone()];
        let total: f64 = masses.iter().sum();
        let sum: f64 = masses.iter().zip(&self.roots).map(|(mass, root)| mass * root).sum();
        [total, (sum / total).max(f64::MIN_POSITIVE)]
    }

    /// Yields √y / r for each axis bin.
    fn iter_relative_roots(&self, root_mean: f64) -> impl Iterator<Item = f64> {
        self.roots.iter().map(move |root| (root / root_mean).min(MAX_RELATIVE_ROOT))
    }

    /// Returns a row's mean outside the atoms at θ = `exponent`, and its derivative by θ.
    fn compute_tilted_mean(&self, masses: &[f64], root_mean: f64, exponent: f64) -> [f64; 2] {
        let mut sums = [0.0; 4];
        let bins = masses[self.bins.clone()].iter().zip(&self.means);
        for ((mass, mean), root) in bins.zip(self.iter_relative_roots(root_mean)) {
            let mass = mass * approximate_exp(exponent * root);
            sums.iter_mut()
                .zip([1.0, *mean, root, mean * root])
                .for_each(|(sum, term)| *sum += mass * term);
        }
        let [_, mean, root, product] = sums.map(|sum| sum / sums[0]);
        [mean, product - mean * root]
    }

    /// Returns the θ under which outcomes over means average 1 around each knot, shifted so that the
    /// means keep their total; `None` unless the means are significantly flattened.
    pub fn fit_tilt(&self, mut rows: Vec<TiltRow>) -> Option<LinearSpline> {
        rows.retain(|row| self.bins.contains(&row.observed_bin));
        let root_means: Vec<f64> =
            rows.iter().map(|row| self.summarize_row(row.masses)[1]).collect();
        let logs: Vec<f64> = root_means.iter().copied().map(libm::log).collect();
        let total_weight: f64 = rows.iter().map(|row| row.weight).sum();
        let weights: Vec<f64> = rows.iter().map(|row| row.weight / total_weight).collect();
        let average = |term: &dyn Fn(usize) -> f64| {
            (0..rows.len()).map(|index| weights[index] * term(index)).sum::<f64>()
        };
        let center = average(&|index| logs[index]);
        (average(&|index| (logs[index] - center).powi(2)).sqrt() >= MIN_STD_DEV).then_some(())?;
        let compute_means = |tilt: &LinearSpline| -> (Vec<f64>, Vec<f64>) {
            let compute_mean = |index: usize| {
                let exponent = tilt.evaluate(logs[index]);
                self.compute_tilted_mean(rows[index].masses, root_means[index], exponent).into()
            };
            (0..rows.len()).map(compute_mean).unzip()
        };
        let get_outcome = |index: usize| self.means[rows[index].observed_bin - self.bins.start];
        let row_weights: Vec<f64> = rows.iter().map(|row| row.weight).collect();
        let mut tilt = LinearSpline::from_quantiles(&logs, &row_weights);
        let (mut means, mut derivatives) = compute_means(&tilt);

        // With the total fixed, a tilt leaves the mean unchanged at about this log r.
        let fitted_mean = average(&|index| means[index]);
        let pivot = average(&|index| logs[index] * means[index]) / fitted_mean;
        let get_residual =
            |index: usize| (logs[index] - pivot) * (get_outcome(index) / means[index] - 1.0);
        let trend = average(&get_residual);
        let variance = average(&|index| {
            rows[index].observation_weight / total_weight * get_residual(index).powi(2)
        });
        (trend > (MIN_CHI_SQUARED * variance).sqrt()).then_some(())?;

        for step in 1..=NEWTON_STEP_COUNT {
            let score_row = |index: usize| {
                let factor = weights[index] / means[index];
                let residual = get_outcome(index) - means[index];
                [logs[index], factor * residual, factor * derivatives[index]]
            };
            tilt.take_scoring_step((0..rows.len()).map(score_row), MAX_EXPONENT)?;
            if step == NEWTON_STEP_COUNT {
                tilt.map_values(|value| value * ATTENUATION * (1.0 - variance / (trend * trend)));
            }
            (means, derivatives) = compute_means(&tilt);
        }
        let excess = average(&|index| means[index]) - fitted_mean;
        let shift = (-excess / average(&|index| derivatives[index])).clamp(-MAX_SHIFT, MAX_SHIFT);
        tilt.map_values(|value| (value + shift).clamp(-MAX_EXPONENT, MAX_EXPONENT));
        shift.is_finite().then_some(tilt)
    }

    /// Tilts each row of `masses`. Atoms keep their masses.
    pub fn apply_tilt(&self, masses: &mut [f64], tilt: &LinearSpline) {
        for row_masses in masses.chunks_exact_mut(self.bin_count) {
            let [total, root_mean] = self.summarize_row(row_masses);
            let exponent = tilt.evaluate(libm::log(root_mean));
            let masses = &mut row_masses[self.bins.clone()];
            for (mass, root) in masses.iter_mut().zip(self.iter_relative_roots(root_mean)) {
                *mass *= approximate_exp(exponent * root);
            }
            let factor = total / masses.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            masses.iter_mut().for_each(|mass| *mass *= factor);
        }
    }
}

/// Returns (1 + `x` / 32)³², which is positive and increasing within the bounds above, and vectorizes.
#[inline]
fn approximate_exp(x: f64) -> f64 {
    (0..5).fold(1.0 + x / 32.0, |power, _| power * power)
}
