//! The distribution of a count with a known mean, such that every quantile increases with that mean.
//!
//! As in `counts`, a forest reweights the quantile levels of a negative binomial. Here all rows have
//! the same bins, and the mean is restored by changing the negative binomial's, so that the
//! distributions of one reweighting form a stochastically ordered family.

use std::sync::{Arc, LazyLock};

use super::counts::{
    MIN_DISPERSION, MIN_MASS, build_grid, compute_log_product, normalize_masses, reweight_levels,
};
use crate::distribution::{MixtureComponent, OutcomeGrid};
use crate::math::{self, find_root_by_secant};

const BIN_COUNT: usize = 256;
/// Bins hold one integer up to this count, and then a third of a Poisson standard deviation...
const MAX_UNIT_COUNT: f64 = 40.0;
/// ...up to this count, after which their relative width grows by this step from bin to bin.
const MAX_POISSON_COUNT: f64 = 1000.0;
const RELATIVE_WIDTH_STEP: f64 = 0.01;
/// A bin whose log mass is this far below the largest is not evaluated.
const MAX_LOG_RANGE: f64 = 70.0;
const MAX_LOG_ADJUSTMENT: f64 = 30.0;
const LOG_MEAN_TOLERANCE: f64 = 1e-13;

/// The smallest count in each bin, then the end of the last.
static EDGES: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let (mut edges, mut relative_width) = (vec![0.0], 0.0);
    while edges.len() <= BIN_COUNT {
        let edge: f64 = edges[edges.len() - 1];
        let width = match edge {
            ..MAX_UNIT_COUNT => 1.0,
            ..MAX_POISSON_COUNT => edge.sqrt() / 3.0,
            _ => {
                relative_width += RELATIVE_WIDTH_STEP;
                relative_width * edge
            }
        };
        edges.push(edge + width.round());
    }
    edges
});

static GRID: LazyLock<Arc<OutcomeGrid>> = LazyLock::new(|| build_grid(&EDGES));

pub(super) fn get_monotonic_count_grid() -> Arc<OutcomeGrid> {
    GRID.clone()
}

/// The negative binomial distributions of one dispersion, on the bins.
struct CountFamily {
    dispersion: f64,
    /// The mean of the integers in each bin.
    midpoints: Vec<f64>,
    /// The part of each bin's log mass that does not depend on the mean.
    log_coefficients: Vec<f64>,
}

impl CountFamily {
    fn new(dispersion: f64) -> Self {
        let midpoints: Vec<f64> =
            EDGES.windows(2).map(|bin| bin[0].midpoint(bin[1]) - 0.5).collect();
        let compute_coefficient = |(bin, &count): (&[f64], &f64)| {
            libm::log(bin[1] - bin[0]) + compute_log_product(count, dispersion)
                - libm::lgamma(count + 1.0)
        };
        let log_coefficients = EDGES.windows(2).zip(&midpoints).map(compute_coefficient).collect();
        Self { dispersion, midpoints, log_coefficients }
    }

    /// Sets `masses` to those of the first bins under this `mean`. The others are negligible.
    fn compute_masses(&self, mean: f64, masses: &mut Vec<f64>) {
        let log_ratio = libm::log(mean / (1.0 + self.dispersion * mean));
        let mut highest = f64::NEG_INFINITY;
        masses.clear();
        for (coefficient, &count) in self.log_coefficients.iter().zip(&self.midpoints) {
            let log_mass = coefficient + count * log_ratio;
            highest = highest.max(log_mass);
            masses.push(log_mass);
            if log_mass < highest - MAX_LOG_RANGE {
                break;
            }
        }
        masses.iter_mut().for_each(|mass| *mass = math::exp(*mass - highest).max(MIN_MASS));
        normalize_masses(masses);
    }
}

/// Converts a component on quantile levels, whose `location_scale` holds each row's
/// `[mean, dispersion]`, to one on counts.
pub(super) fn convert_levels_monotonically(levels: &MixtureComponent) -> MixtureComponent {
    let (level_grid, row_count) = (&levels.grid, levels.location_scale.len());
    let (mut all_masses, mut masses) = (Vec::with_capacity(row_count * BIN_COUNT), vec![]);
    let mut family: Option<CountFamily> = None;
    let rows = levels.location_scale.iter().zip(levels.masses.chunks_exact(level_grid.bin_count));
    for (&[mean, dispersion], level_masses) in rows {
        let mean = mean.clamp(1e-25, EDGES[BIN_COUNT]);
        let dispersion = if dispersion < MIN_DISPERSION { 0.0 } else { dispersion };
        family.take_if(|family| family.dispersion != dispersion);
        let family = family.get_or_insert_with(|| CountFamily::new(dispersion));
        let mut compute_error = |adjustment: f64| {
            family.compute_masses(mean * libm::exp(adjustment), &mut masses);
            reweight_levels(&mut masses, &level_grid.axis, level_masses);
            normalize_masses(&mut masses);
            let terms = masses.iter().zip(&family.midpoints).map(|(mass, count)| mass * count);
            libm::log(terms.sum::<f64>() / mean)
        };
        let adjustment =
            find_root_by_secant(MAX_LOG_ADJUSTMENT, LOG_MEAN_TOLERANCE, &mut compute_error);
        compute_error(adjustment);
        masses.resize(BIN_COUNT, MIN_MASS);
        all_masses.extend_from_slice(&masses);
    }
    MixtureComponent {
        grid: GRID.clone(),
        masses: all_masses,
        location_scale: vec![[-0.5, 1.0]; row_count],
    }
}
