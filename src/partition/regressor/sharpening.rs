//! Recalibrates the forests after a location model, if their predictions are too wide at some scales.
//!
//! The average of the trees, and one smoothing for all rows, blur the rows that have the sharpest
//! distributions. With t = 2·F − 1 for a row's CDF F outside the atoms, t becomes t + θ·H(t), where
//! H(t) = t·(1 − t²)·(1 − t⁸). That moves mass toward the median, and keeps the far tails. θ is a
//! function of the log of the row's interquartile range.

use super::LinearSpline;
use crate::distribution::OutcomeGrid;

/// The upper limit of θ. H′ is at least −1.46, so a density keeps over a fifth of its value.
pub(super) const MAX_SHARPENING: f64 = 0.5;
/// The gain in out-of-bag log likelihood that is significant, in nats.
const MIN_GAIN: f64 = 8.0;
/// The noise of the out-of-bag trees exceeds that of the whole forest by this fraction of what halving
/// them adds.
const EXTRAPOLATION: f64 = 0.8;
/// Widths whose logs span less than this differ mostly by noise.
const MIN_LOG_WIDTH_RANGE: f64 = 1.4;
const SCORING_STEP_COUNT: usize = 3;

/// A training row's outcome under its out-of-bag prediction.
#[derive(Clone, Copy, Default)]
pub(super) struct LevelObservation {
    /// t at both edges of the outcome's bin.
    levels: [f64; 2],
    log_width: f64,
}

impl LevelObservation {
    /// Adds one forest of a mixture, which has this `weight`.
    pub fn add_component(mut self, other: Self, weight: f64) -> Self {
        self.levels = [0, 1].map(|edge| self.levels[edge] + weight * other.levels[edge]);
        self.log_width += weight * other.log_width;
        self
    }

    /// Returns the mean of H′ over the bin. The likelihood is proportional to 1 + θ times this.
    fn compute_slope(&self) -> f64 {
        let [low, high] = self.levels;
        (compute_shift(high) - compute_shift(low)) / (high - low).max(1e-9)
    }
}

/// One row's t at the edges of a grid's axis bins.
pub(super) struct RowLevels<'g> {
    grid: &'g OutcomeGrid,
    levels: Vec<f64>,
}

impl<'g> RowLevels<'g> {
    pub fn new(grid: &'g OutcomeGrid) -> Self {
        Self { grid, levels: vec![-1.0; grid.axis.bin_count() + 1] }
    }

    /// Loads a row's `masses` on all bins, and returns their total outside the atoms, if it is positive.
    fn load_row(&mut self, masses: &[f64]) -> Option<f64> {
        let mut total = 0.0;
        for (level, mass) in self.levels[1..].iter_mut().zip(&masses[self.grid.lower_atom_count..])
        {
            total += mass;
            *level = total;
        }
        let factor = 2.0 / total;
        self.levels[1..].iter_mut().for_each(|level| *level = factor * *level - 1.0);
        (total > 1e-200).then_some(total)
    }

    /// Returns the log of the interquartile range of the loaded row, which has this `scale`.
    fn compute_log_width(&self, scale: f64) -> f64 {
        let (axis, levels) = (&self.grid.axis, &self.levels);
        let [first, third] = [-0.5, 0.5].map(|level| {
            let bin = levels[1..levels.len() - 1].partition_point(|&other| other < level);
            let [low, high] = axis.get_bin_bounds(bin);
            let (low, high) = (low.max(axis.edges[0]), high.min(axis.edges[axis.edges.len() - 1]));
            low + (high - low) * (level - levels[bin]) / (levels[bin + 1] - levels[bin])
        });
        libm::log((scale * (third - first)).clamp(f64::MIN_POSITIVE, f64::MAX))
    }

    /// Returns `None` if `observed_bin`, among all bins of a row's `masses`, is an atom's.
    pub fn observe_row(
        &mut self,
        masses: &[f64],
        observed_bin: u16,
        scale: f64,
    ) -> Option<LevelObservation> {
        self.load_row(masses)?;
        let bin = usize::from(observed_bin).checked_sub(self.grid.lower_atom_count)?;
        let levels = *self.levels.get(bin..)?.first_chunk()?;
        Some(LevelObservation { levels, log_width: self.compute_log_width(scale) })
    }

    /// Sharpens each row of `masses`, whose scale is `get_scale(row)`. Atoms keep their masses.
    pub fn apply_sharpening(
        &mut self,
        masses: &mut [f64],
        get_scale: impl Fn(usize) -> f64,
        sharpening: &LinearSpline,
    ) {
        for (row, masses) in masses.chunks_exact_mut(self.grid.bin_count).enumerate() {
            let Some(total) = self.load_row(masses) else { continue };
            let factor = 0.5 * total * sharpening.evaluate(self.compute_log_width(get_scale(row)));
            if factor <= 0.0 {
                continue;
            }
            self.levels[1..].iter_mut().for_each(|level| *level = factor * compute_shift(*level));
            self.levels[0] = 0.0;
            let masses = &mut masses[self.grid.lower_atom_count..];
            for (mass, shifts) in masses.iter_mut().zip(self.levels.windows(2)) {
                // The floor only matters where a far tail's mass is below the rounding error.
                *mass = (*mass + (shifts[1] - shifts[0])).max(0.1 * *mass);
            }
            self.levels[0] = -1.0;
        }
    }
}

/// Returns θ, or `None` unless it is significant. Each of `rows` is observed under all of the trees for
/// which it is out of bag, and under half of them.
///
/// The noise of a row's few trees makes a narrow prediction look too narrow and a wide one too wide, by
/// an amount that is proportional to 1 / their number. So the two estimates are extrapolated to the
/// whole forest. Only a positive θ is used, since an out-of-bag row also has only one fold's location.
pub(super) fn fit_sharpening(
    rows: &[[LevelObservation; 2]],
    weights: &[f64],
) -> Option<LinearSpline> {
    let widths: Vec<f64> = rows.iter().map(|row| row[0].log_width).collect();
    let max_weight = weights.iter().copied().reduce(f64::max)?;
    let initial = LinearSpline::from_quantiles(&widths, weights);
    (initial.knots.last()? - initial.knots[0] > MIN_LOG_WIDTH_RANGE).then_some(())?;
    let weights = || weights.iter().map(|weight| weight / max_weight);
    let maximize_likelihood = |index: usize| {
        let mut spline = initial.clone();
        for _ in 0..SCORING_STEP_COUNT {
            let current = spline.clone();
            let score_row = |(row, weight): (&[LevelObservation; 2], f64)| {
                let (width, slope) = (row[index].log_width, row[index].compute_slope());
                let score = slope / (1.0 + current.evaluate(width) * slope);
                [width, weight * score, weight * score * score]
            };
            spline.take_scoring_step(rows.iter().zip(weights()).map(score_row), MAX_SHARPENING)?;
        }
        Some(spline)
    };
    let (mut spline, noisier) = (maximize_likelihood(0)?, maximize_likelihood(1)?);
    for (value, noisier) in spline.values.iter_mut().zip(noisier.values) {
        *value += EXTRAPOLATION * (*value - noisier);
    }
    spline.map_values(|value| value.clamp(0.0, MAX_SHARPENING));

    // The expected gain in log likelihood, on the effective number of rows.
    let gains = rows.iter().zip(weights()).map(|([row, _], weight)| {
        0.5 * weight * (spline.evaluate(row.log_width) * row.compute_slope()).powi(2)
    });
    let square_sum: f64 = weights().map(|weight| weight * weight).sum();
    let gain = gains.sum::<f64>() * weights().sum::<f64>() / square_sum;
    (gain > MIN_GAIN).then_some(spline)
}

/// Returns H(`level`).
#[inline]
fn compute_shift(level: f64) -> f64 {
    let square = level * level;
    let fourth_power = square * square;
    level * (1.0 - square) * (1.0 - fourth_power * fourth_power)
}
