//! Reshapes a widened prediction near the outcome's lower bound.
//!
//! Widening stretches the residuals' shape about the location. If the location is very uncertain,
//! that puts mass past the bound. An uncertain location above a bound is skewed, so its share of
//! the variance gets a lognormal shape instead, with the same mean and standard deviation.

use std::f64::consts::FRAC_PI_2;

use crate::distribution::{DensityAxis, MixtureComponent};
use crate::math::compute_normal_level;

/// Past this many standard deviations from the bound, the lognormal's weight falls as the inverse
/// square of the distance.
const FULL_WEIGHT_DISTANCE: f64 = 3.0;

/// Reshapes each row of `component`, whose scale has been widened by its entry of `variances`, in
/// units of the squared scale before that. An uncentered component is unchanged.
pub(super) fn reshape_near_bound(
    component: &mut MixtureComponent,
    variances: &[f64],
    lower_bound: f64,
) {
    let MixtureComponent { grid, masses, location_scale } = component;
    let (axis, bin_count) = (&grid.axis, grid.axis.bin_count());
    let inner_edges = list_inner_edges(axis);
    let rows = masses.chunks_exact_mut(grid.bin_count).zip(location_scale).zip(variances);
    for ((row_masses, [location, scale]), &variance) in rows {
        let distance = (*location - lower_bound) / *scale;
        // A normal residual has the variance π / 2 in units of its scale.
        let squared_variation = FRAC_PI_2 / (distance * distance);
        let weight = variance / (variance + FRAC_PI_2)
            * (FULL_WEIGHT_DISTANCE * FULL_WEIGHT_DISTANCE * squared_variation).min(1.0);
        let log_std_dev = libm::log1p(squared_variation).sqrt();
        if !(distance > 0.0 && weight > 0.0 && log_std_dev.is_normal()) {
            continue;
        }
        // An edge is moved onto the bound, so that no bin of the lognormal extends past it.
        let origin = match inner_edges.partition_point(|&edge| edge <= -distance) {
            0 => -distance,
            index => inner_edges[index - 1],
        };
        *location = lower_bound - origin * *scale;
        let compute_level = |edge: &f64| {
            let ratio = ((edge - origin) / distance).max(0.0);
            compute_normal_level(libm::log(ratio) / log_std_dev + log_std_dev / 2.0)
        };
        let masses = &mut row_masses[grid.lower_atom_count..][..bin_count];
        let (total, mut previous) = (masses.iter().sum::<f64>(), 0.0);
        let levels = inner_edges.iter().map(compute_level).chain([1.0]);
        for (mass, level) in masses.iter_mut().zip(levels) {
            *mass = (1.0 - weight) * *mass + weight * total * (level - previous).max(0.0);
            previous = level;
        }
    }
}

/// Returns the edges between consecutive bins of `axis`.
fn list_inner_edges(axis: &DensityAxis) -> Vec<f64> {
    (1..axis.bin_count()).map(|bin| axis.get_bin_bounds(bin)[0]).collect()
}
