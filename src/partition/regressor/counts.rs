//! The distribution of a count with a known mean: a negative binomial, whose quantile levels a forest
//! reweights, tilted exponentially back to that mean. The negative binomial carries the shape to any
//! exposure, and the forest corrects it where the training rows disagree with it.

use std::sync::{Arc, LazyLock};

use crate::distribution::{AxisEnd, DensityAxis, MixtureComponent, OutcomeGrid};
use crate::math::{self, find_increasing_root};

/// A row's window has this many bins of one step each, then bins that widen ever faster.
const EQUAL_BIN_COUNT: usize = 40;
const BIN_COUNT: usize = 88;
/// The ratio of consecutive edges after those, and its increase from one bin to the next.
const FIRST_EDGE_RATIO: f64 = 1.04;
const EDGE_RATIO_STEP: f64 = 0.008;
/// The window extends this many scales of the upper tail.
const TAIL_SCALES: f64 = 20.0;
/// The window starts this many standard deviations below the mean, or at 0.
const LOWER_DEVIATIONS: f64 = 6.0;
const STEPS_PER_DEVIATION: f64 = 3.0;
/// Below this dispersion the distribution is Poisson.
pub(super) const MIN_DISPERSION: f64 = 1e-6;
/// Past the mode, bins this much less probable than it are not evaluated, and get `MIN_MASS`.
const NEGLIGIBLE_RATIO: f64 = 1e-30;
pub(super) const MIN_MASS: f64 = 1e-60;
const MAX_MEAN: f64 = 1e12;

/// The lower edge of each bin of a window, in steps, then the upper edge of the last.
static EDGES: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let mut edges: Vec<f64> = (0..=EQUAL_BIN_COUNT).map(|edge| edge as f64).collect();
    while edges.len() <= BIN_COUNT {
        let ratio = FIRST_EDGE_RATIO + EDGE_RATIO_STEP * (edges.len() - EQUAL_BIN_COUNT) as f64;
        edges.push((edges[edges.len() - 1] * ratio).round());
    }
    edges
});

static GRID: LazyLock<Arc<OutcomeGrid>> = LazyLock::new(|| build_grid(&EDGES));

/// Returns the grid whose bins are uniform between `edges`.
pub(super) fn build_grid(edges: &[f64]) -> Arc<OutcomeGrid> {
    let midpoints: Vec<f64> = edges.windows(2).map(|bin| bin[0].midpoint(bin[1])).collect();
    let axis = DensityAxis::new(edges, &midpoints, [AxisEnd::Closed; 2]);
    Arc::new(OutcomeGrid { axis, lower_atom_count: 0, bin_count: midpoints.len() })
}

pub(super) fn get_count_grid() -> Arc<OutcomeGrid> {
    GRID.clone()
}

/// A negative binomial distribution on bins of integers: bin i starts at `start + step · EDGES[i]`.
struct CountWindow {
    start: f64,
    step: f64,
    /// The masses of the first bins; the others are negligible.
    masses: Vec<f64>,
}

impl CountWindow {
    fn new([mean, dispersion]: [f64; 2]) -> Self {
        let mean = mean.clamp(1e-25, MAX_MEAN);
        let dispersion = if dispersion < MIN_DISPERSION { 0.0 } else { dispersion };
        let std_dev = (mean + dispersion * mean * mean).sqrt();
        let start = (mean - LOWER_DEVIATIONS * std_dev).max(0.0).floor();
        let step = match start {
            0.0 => (TAIL_SCALES * (std_dev + dispersion * mean) / EDGES[BIN_COUNT]).ceil(),
            _ => (std_dev / STEPS_PER_DEVIATION).round(),
        };
        let mut window = Self { start, step: step.max(1.0), masses: Vec::with_capacity(BIN_COUNT) };
        // P(k + 1) / P(k) = (1 + dispersion · k) · ratio / (k + 1).
        let ratio = mean / (1.0 + dispersion * mean);
        let compute_log_mass = |count: f64| {
            compute_log_product(count, dispersion) + count * libm::log(ratio)
                - libm::lgamma(count + 1.0)
        };
        let (mut highest, mut reference) = (0.0, None);
        let mut unit_mass = 1.0;
        for bin in 0..BIN_COUNT {
            let (count, width) =
                (window.get_midpoint(bin), window.step * (EDGES[bin + 1] - EDGES[bin]));
            let mass = if width == 1.0 {
                let next = unit_mass * (1.0 + dispersion * count) * ratio / (count + 1.0);
                std::mem::replace(&mut unit_mass, next)
            } else {
                let reference =
                    *reference.get_or_insert_with(|| compute_log_mass(window.get_midpoint(0)));
                width * libm::exp(compute_log_mass(count) - reference)
            };
            window.masses.push(mass);
            highest = mass.max(highest);
            if mass < NEGLIGIBLE_RATIO * highest {
                break;
            }
        }
        normalize_masses(&mut window.masses);
        window
    }

    /// Returns the mean of the integers in `bin`.
    fn get_midpoint(&self, bin: usize) -> f64 {
        self.start + self.step * EDGES[bin].midpoint(EDGES[bin + 1]) - 0.5
    }

    /// Multiplies the mass at k by exp(θ·k), with the θ that gives this mean, and normalizes.
    fn tilt_to_mean(&mut self, mean: f64) {
        // Distances are from the first bin, so that the log of their mean is nearly linear in θ.
        let first = self.get_midpoint(0);
        let target = (mean.clamp(1e-25, MAX_MEAN) - first).max(1e-25);
        let unit = target.max(1.0);
        let distances: Vec<f64> =
            (0..self.masses.len()).map(|bin| (self.get_midpoint(bin) - first) / unit).collect();
        let compute_factor =
            |theta: f64, distance: f64| math::exp((theta * (distance - 1.0)).min(300.0));
        let theta = find_increasing_root(0.0, 1.0, |theta| {
            let mut sums = [0.0; 3];
            for (mass, &distance) in self.masses.iter().zip(&distances) {
                let tilted = mass * compute_factor(theta, distance);
                sums = [
                    sums[0] + tilted,
                    sums[1] + tilted * distance,
                    sums[2] + tilted * distance * distance,
                ];
            }
            let tilted_mean = sums[1] / sums[0];
            [libm::log(tilted_mean * unit / target), (sums[2] / sums[1] - tilted_mean).max(1e-12)]
        });
        for (mass, &distance) in self.masses.iter_mut().zip(&distances) {
            *mass *= compute_factor(theta, distance);
        }
        normalize_masses(&mut self.masses);
    }
}

/// Multiplies each bin's mass by the mean density, over its quantile levels, of the distribution
/// with `level_masses` on `axis`.
pub(super) fn reweight_levels(masses: &mut [f64], axis: &DensityAxis, level_masses: &[f64]) {
    let get_density = |segment: usize| {
        let (bin, fraction) = axis.segments[segment];
        let width = (axis.edges[segment + 1] - axis.edges[segment]).max(1e-30);
        (fraction * level_masses[usize::from(bin)] / width).max(1e-9)
    };
    let (mut segment, mut level) = (0, 0.0);
    for mass in masses {
        let (mut remaining, mut reweighted) = (*mass, 0.0);
        while segment + 1 < axis.segments.len()
            && axis.edges[segment + 1] < (level + remaining).min(1.0 - 1e-9)
        {
            let covered = (axis.edges[segment + 1] - level).clamp(0.0, remaining);
            reweighted += covered * get_density(segment);
            (level, remaining, segment) = (level + covered, remaining - covered, segment + 1);
        }
        level += remaining;
        *mass = reweighted + remaining * get_density(segment);
    }
}

/// Returns the log of the product of 1 + dispersion · k over k below `count`, up to a constant.
pub(super) fn compute_log_product(count: f64, dispersion: f64) -> f64 {
    match dispersion {
        0.0 => 0.0,
        _ => libm::lgamma(count + 1.0 / dispersion) + count * libm::log(dispersion),
    }
}

pub(super) fn normalize_masses(masses: &mut [f64]) {
    let total: f64 = masses.iter().sum();
    masses.iter_mut().for_each(|mass| *mass /= total);
}

/// Returns the quantile level of each count `y` under its `[mean, dispersion]`. A low-discrepancy
/// sequence spreads the rows of one count over its range of levels.
pub(super) fn compute_quantile_levels(y: &[f64], parameters: &[[f64; 2]]) -> Vec<f64> {
    const GOLDEN_RATIO_FRACTION: f64 = 0.618_033_988_749_894_9;
    let compute_level = |(row, (y, &parameters)): (usize, (&f64, &[f64; 2]))| {
        let window = CountWindow::new(parameters);
        let bin = EDGES[1..].partition_point(|edge| window.start + window.step * edge <= *y);
        let (below, rest) = window.masses.split_at(bin.min(window.masses.len() - 1));
        let jitter = (0.5 + row as f64 * GOLDEN_RATIO_FRACTION).fract();
        (below.iter().sum::<f64>() + jitter * rest[0]).min(1.0)
    };
    y.iter().zip(parameters).enumerate().map(compute_level).collect()
}

/// Converts a component on quantile levels, whose `location_scale` holds each row's
/// `[mean, dispersion]`, to one on counts.
pub(super) fn convert_levels_to_counts(levels: &MixtureComponent) -> MixtureComponent {
    let level_grid = &levels.grid;
    let mut masses = Vec::with_capacity(levels.location_scale.len() * BIN_COUNT);
    let rows = levels.location_scale.iter().zip(levels.masses.chunks_exact(level_grid.bin_count));
    let convert_row = |(&parameters, level_masses): (&[f64; 2], &[f64])| {
        let mut window = CountWindow::new(parameters);
        reweight_levels(&mut window.masses, &level_grid.axis, level_masses);
        window.tilt_to_mean(parameters[0]);
        window.masses.resize(BIN_COUNT, MIN_MASS);
        masses.extend(window.masses);
        [window.start - 0.5, window.step]
    };
    let location_scale = rows.map(convert_row).collect();
    MixtureComponent { grid: get_count_grid(), masses, location_scale }
}
