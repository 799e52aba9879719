//! Fits the increasing, piecewise linear h for which (h(Y) − slope · location) / scale has the noise's
//! distribution, by Newton's method on the censored and truncated likelihood.
//!
//! The parameters are h's *heights* at the knots, followed by the slope. Without truncation, the
//! negative log likelihood is convex in them.

use super::knots::find_cell;
use crate::base::rng::mix_bits;
use crate::data::Censored;
use crate::loss::{AftDistribution, RangeLoss};
use crate::math::{Cholesky, exp};
use crate::{Result, Run};

/// Each cell counts this much weight of exact values more than it has, which keeps h increasing.
const CELL_PSEUDO_WEIGHT: f64 = 0.05;
/// Newton's method stops when it expects to gain less than this many nats.
const MIN_GAIN: f64 = 0.02;
const MAX_ITERATIONS: usize = 40;
const MAX_HALVINGS: usize = 30;
/// h is fitted on at most about this many rows.
const MAX_ROWS: usize = 20_000;

/// One row of the likelihood.
#[derive(Clone, Copy)]
pub(super) struct TransformRow {
    /// Among the knots.
    pub positions: Censored,
    pub location: f64,
    /// 1 / scale.
    pub precision: f64,
    pub weight: f64,
}

/// One end of a row, standardized, with its derivatives with respect to the three parameters it reads.
struct StandardizedEnd {
    z: f64,
    derivatives: [(usize, f64); 3],
}

/// The gradient, and the Hessian as row-major matrices of which the lower triangles are read.
struct NewtonSystem {
    gradient: Vec<f64>,
    convex_hessian: Vec<f64>,
    /// The entries' terms, which are concave.
    concave_hessian: Vec<f64>,
}

struct TransformProblem<'a> {
    noise: AftDistribution,
    rows: &'a [TransformRow],
    /// The weight of the exact values in each cell, whose density has the cell's rise as a factor.
    cell_weights: Vec<f64>,
    start: Vec<f64>,
    prior_weight: f64,
}

/// Returns the rows on which a transformation is fitted: all, or a pseudorandom sample of a large table.
pub(super) fn list_transform_rows(
    positions: &[Censored],
    weights: &[f64],
    get_parameters: impl Fn(usize) -> [f64; 2],
) -> Vec<TransformRow> {
    let stride = positions.len().div_ceil(MAX_ROWS) as u64;
    let build_row = |row: usize| {
        let [location, log_scale] = get_parameters(row);
        TransformRow {
            positions: positions[row],
            location,
            precision: exp(-log_scale),
            weight: weights[row],
        }
    };
    let is_drawn = |&row: &usize| mix_bits(row as u64).is_multiple_of(stride);
    (0..positions.len()).filter(is_drawn).map(build_row).collect()
}

/// Improves the increasing `heights`, and returns the slope. A ridge penalty of `prior_weight` toward
/// the initial values determines whatever the `rows` do not.
pub(super) fn fit_heights(
    noise: AftDistribution,
    heights: &mut Vec<f64>,
    rows: &[TransformRow],
    prior_weight: f64,
    run: &Run,
) -> Result<f64> {
    let mut cell_weights = vec![CELL_PSEUDO_WEIGHT; heights.len() - 1];
    for row in rows.iter().filter(|row| row.positions.is_exact()) {
        cell_weights[find_cell(row.positions.lower, heights.len()).0] += row.weight;
    }
    let mut parameters = [&heights[..], &[1.0]].concat();
    let problem =
        TransformProblem { noise, rows, cell_weights, start: parameters.clone(), prior_weight };
    let (mut loss, mut system) = problem.evaluate(&parameters);
    for _ in 0..MAX_ITERATIONS {
        run.check_cancelled()?;
        let Some(mut step) = system.solve() else { break };
        let gain =
            step.iter().zip(&system.gradient).map(|(step, slope)| step * slope).sum::<f64>() / 2.0;
        if gain.is_nan() || gain < MIN_GAIN {
            break;
        }
        let improvement = (0..MAX_HALVINGS).find_map(|_| {
            let trial: Vec<f64> =
                parameters.iter().zip(&step).map(|(value, step)| value - step).collect();
            step.iter_mut().for_each(|step| *step /= 2.0);
            let is_increasing = trial[..heights.len()].is_sorted_by(|left, right| left < right);
            let result = is_increasing.then(|| problem.evaluate(&trial))?;
            (result.0 < loss).then_some((trial, result))
        });
        let Some(improved) = improvement else { break };
        (parameters, (loss, system)) = improved;
    }
    let slope = parameters[heights.len()];
    parameters.truncate(heights.len());
    *heights = parameters;
    Ok(slope)
}

impl TransformRow {
    /// An infinite `position` has no derivatives.
    #[inline]
    fn standardize_end(&self, position: f64, parameters: &[f64]) -> StandardizedEnd {
        if position.is_infinite() {
            return StandardizedEnd { z: position, derivatives: [(0, 0.0); 3] };
        }
        let knot_count = parameters.len() - 1;
        let (cell, fraction) = find_cell(position, knot_count);
        let derivatives =
            [(cell, 1.0 - fraction), (cell + 1, fraction), (knot_count, -self.location)]
                .map(|(index, factor)| (index, factor * self.precision));
        let z = derivatives.iter().map(|&(index, factor)| factor * parameters[index]).sum();
        StandardizedEnd { z, derivatives }
    }
}

impl TransformProblem<'_> {
    /// Returns the penalized negative log likelihood, up to a constant, and its derivatives.
    fn evaluate(&self, parameters: &[f64]) -> (f64, NewtonSystem) {
        let size = parameters.len();
        let mut system = NewtonSystem {
            gradient: vec![0.0; size],
            convex_hessian: vec![0.0; size * size],
            concave_hessian: vec![0.0; size * size],
        };
        let mut loss = 0.0;
        for row in self.rows {
            loss += system.add_row(self.noise, row, parameters);
        }
        for (cell, weight) in self.cell_weights.iter().enumerate() {
            let rise = parameters[cell + 1] - parameters[cell];
            let end =
                StandardizedEnd { z: rise, derivatives: [(cell, -1.0), (cell + 1, 1.0), (0, 0.0)] };
            loss -= weight * libm::log(rise);
            system.add_end(&end, -weight / rise, weight / (rise * rise));
        }
        for (index, (value, start)) in parameters.iter().zip(&self.start).enumerate() {
            loss += self.prior_weight * (value - start).powi(2) / 2.0;
            system.gradient[index] += self.prior_weight * (value - start);
            system.convex_hessian[index * (size + 1)] += self.prior_weight;
        }
        (loss, system)
    }
}

impl NewtonSystem {
    /// Adds the derivatives of `row`, and returns its weighted loss.
    #[inline]
    fn add_row(&mut self, noise: AftDistribution, row: &TransformRow, parameters: &[f64]) -> f64 {
        let (Censored { lower, upper, entry }, weight) = (row.positions, row.weight);
        let lower = row.standardize_end(lower, parameters);
        let mut total;
        if row.positions.is_exact() {
            let [loss, slope, curvature] = noise.evaluate_value(lower.z);
            total = loss;
            self.add_end(&lower, weight * slope, weight * curvature);
        } else {
            let upper = row.standardize_end(upper, parameters);
            let RangeLoss { loss, gradient, curvature } = noise.evaluate_range(lower.z, upper.z);
            total = loss;
            for (index, end) in [&lower, &upper].into_iter().enumerate() {
                self.add_end(end, weight * gradient[index], weight * curvature[index]);
            }
            if lower.z.is_finite() && upper.z.is_finite() {
                let cross_term = weight * gradient[0] * gradient[1];
                add_outer_product(
                    &mut self.convex_hessian,
                    parameters.len(),
                    [&lower, &upper],
                    cross_term,
                );
                add_outer_product(
                    &mut self.convex_hessian,
                    parameters.len(),
                    [&upper, &lower],
                    cross_term,
                );
            }
        }
        if row.positions.is_truncated() {
            let entry = row.standardize_end(entry, parameters);
            let RangeLoss { loss, gradient, curvature } =
                noise.evaluate_range(entry.z, f64::INFINITY);
            total -= loss;
            self.add_end(&entry, -weight * gradient[0], 0.0);
            add_outer_product(
                &mut self.concave_hessian,
                parameters.len(),
                [&entry; 2],
                -weight * curvature[0],
            );
        }
        weight * total
    }

    /// Adds a term with this first and second derivative with respect to `end`.
    #[inline]
    fn add_end(&mut self, end: &StandardizedEnd, slope: f64, curvature: f64) {
        if end.z.is_finite() {
            end.derivatives
                .iter()
                .for_each(|&(index, factor)| self.gradient[index] += slope * factor);
            add_outer_product(&mut self.convex_hessian, self.gradient.len(), [end; 2], curvature);
        }
    }

    /// Returns the negated Newton step, with as much of the concave terms as leaves a minimum.
    fn solve(&self) -> Option<Vec<f64>> {
        let cholesky = [1.0, 0.9, 0.5, 0.0].into_iter().find_map(|fraction| {
            let entries = self.convex_hessian.iter().zip(&self.concave_hessian);
            let hessian: Vec<f64> =
                entries.map(|(convex, concave)| convex + fraction * concave).collect();
            Cholesky::from_lower_triangle(&hessian, self.gradient.len())
        });
        Some(cholesky?.solve_vector(&self.gradient))
    }
}

#[inline(always)]
fn add_outer_product(matrix: &mut [f64], size: usize, ends: [&StandardizedEnd; 2], scale: f64) {
    for (row, left) in ends[0].derivatives {
        for (column, right) in ends[1].derivatives {
            matrix[row * size + column] += scale * left * right;
        }
    }
}
