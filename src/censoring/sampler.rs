//! Each training row's distribution under the fitted model, and draws from a range of it.
//!
//! A row's outcome maps to a residual by the [`TransformationModel`], and from there to the model's
//! noise by a second transformation, so that the residuals can have any distribution. The noise's cumulative
//! hazard is the *time* of a [`NoiseHazard`].

use super::cumulative_hazard::{
    compute_cumulative_hazard, invert_cumulative_hazard, reverse_cumulative_hazard,
};
use super::hazard::{NoiseHazard, RowHazard};
use super::knots::{Knots, find_position, interpolate_values};
use super::learners::FoldLearners;
use super::model::TransformationModel;
use super::tail::Tail;
use super::transform::{fit_heights, list_transform_rows};
use crate::base::rng::Rng;
use crate::data::Censored;
use crate::{Result, Run};

const RESIDUAL_KNOT_COUNT_RANGE: [f64; 2] = [4.0, 32.0];
const MIN_RESIDUAL_KNOT_DISTANCE: f64 = 1e-3;
/// The residuals' distribution is shrunk toward the noise's as by this many rows at each knot.
const RESIDUAL_PRIOR_WEIGHT: f64 = 1.0;

pub(super) struct Sampler {
    model: TransformationModel,
    tails: [Tail; 2],
    /// The bounds of the outcome's coordinate.
    bounds: [f64; 2],
    residual_knots: Knots,
    residual_heights: Vec<f64>,
    hazard: Option<NoiseHazard>,
    /// Whether `hazard` runs from the highest outcome down, as suits left censoring. No row then has an entry.
    is_reversed: bool,
}

impl Sampler {
    /// Fits `rows`, whose `weights` have mean 1. Without `learners`, every row has the same distribution.
    pub fn fit(
        rows: &[Censored],
        weights: &[f64],
        bounds: [f64; 2],
        typical_values: Option<&[f64]>,
        learners: Option<&FoldLearners>,
        run: &Run,
    ) -> Result<Self> {
        let model = TransformationModel::fit(rows, weights, typical_values, learners, run)?;
        let mut residuals = model.knots.locate_observations(rows);
        for (row, residual) in residuals.iter_mut().enumerate() {
            *residual = model.compute_residuals(*residual, row);
        }
        let [min_count, max_count] = RESIDUAL_KNOT_COUNT_RANGE;
        let knot_count = libm::cbrt(rows.len() as f64).clamp(min_count, max_count);
        let mut residual_knots = Knots::fit(&residuals, weights, knot_count as usize).0;
        // The fit starts from the identity, which must be strictly increasing.
        residual_knots.0.dedup_by(|knot, previous| *knot - *previous < MIN_RESIDUAL_KNOT_DISTANCE);
        if let [knot] = residual_knots.0[..] {
            residual_knots.0.push(knot + 1.0);
        }
        let mut residual_heights = residual_knots.0.clone();
        let positions = residual_knots.locate_observations(&residuals);
        let transform_rows = list_transform_rows(&positions, weights, |_| [0.0; 2]);
        fit_heights(
            model.noise,
            &mut residual_heights,
            &transform_rows,
            RESIDUAL_PRIOR_WEIGHT,
            run,
        )?;

        let tails = Tail::fit_both(&model.knots.0, &model.heights);
        Ok(Self {
            model,
            tails,
            bounds,
            residual_knots,
            residual_heights,
            hazard: None,
            is_reversed: false,
        })
    }

    /// Lets the noise's shape depend on the features. The arguments are those of [`fit`](Self::fit).
    pub fn fit_hazard(
        &mut self,
        rows: &[Censored],
        weights: &[f64],
        learners: &FoldLearners,
        run: &Run,
    ) -> Result<()> {
        let positions = self.model.knots.locate_observations(rows).into_iter().enumerate();
        let mut times: Vec<Censored> = positions
            .map(|(row, positions)| {
                self.convert_residuals(self.model.compute_residuals(positions, row))
            })
            .collect();
        let count_rows =
            |is_counted: fn(&&Censored) -> bool| rows.iter().filter(is_counted).count();
        self.is_reversed = count_rows(|row| row.is_truncated()) == 0
            && count_rows(|row| row.lower.is_infinite())
                > count_rows(|row| row.upper.is_infinite());
        if self.is_reversed {
            times.iter_mut().for_each(|times| *times = reverse_times(*times));
        }
        let locations: Vec<f64> =
            self.model.row_parameters.iter().map(|[location, _]| *location).collect();
        self.hazard = NoiseHazard::fit(&times, weights, &locations, learners, run)?;
        Ok(())
    }

    fn convert_residuals(&self, residuals: Censored) -> Censored {
        residuals.map_ends(|end| {
            let z = map_linearly(&self.residual_knots.0, &self.residual_heights, end);
            compute_cumulative_hazard(self.model.noise, z)
        })
    }

    fn predict_hazard(&self, row: usize) -> RowHazard {
        self.hazard.as_ref().map_or(RowHazard::UNIT, |hazard| hazard.predict_row(row))
    }

    /// Returns the times at the coordinates `range` of `row`.
    pub fn convert_to_times(&self, row: usize, range: Censored) -> Censored {
        self.convert_residuals(
            self.model.compute_residuals(self.model.knots.locate_row(range), row),
        )
    }

    /// Returns the probability that the outcome of `row` is at most the entry of its `range`.
    pub fn compute_entry_level(&self, row: usize, range: Censored) -> f64 {
        self.predict_hazard(row).compute_level(self.convert_to_times(row, range).entry)
    }

    /// Returns a coordinate near the quantile at `level` of `row`, given that it lies in `range`. `rng`
    /// decides where the model does not.
    pub fn draw_coordinate(&self, row: usize, range: Censored, level: f64, rng: &mut Rng) -> f64 {
        let TransformationModel { noise, knots, heights, row_parameters } = &self.model;
        let [location, log_scale] = row_parameters[row];
        let (hazard, times) = (self.predict_hazard(row), self.convert_to_times(row, range));
        let time = match self.is_reversed {
            true => {
                let reversed = hazard.compute_quantile(reverse_times(times), 1.0 - level);
                reverse_cumulative_hazard(reversed.max(f64::MIN_POSITIVE))
                    .min(times.upper)
                    .max(times.lower)
            }
            false => hazard.compute_quantile(times, level),
        };
        let z = invert_cumulative_hazard(*noise, time);
        let residual = map_linearly(&self.residual_heights, &self.residual_knots.0, z);
        let height = location + libm::exp(log_scale) * residual;
        let mut draw_uniform = |start: f64, end: f64| start + (end - start) * rng.next_uniform();
        let (last, positions) = (knots.get_last_position(), knots.locate_row(range));
        if height < heights[0] || height > heights[last as usize] {
            let end = usize::from(height > heights[0]);
            let (coordinate, [min, max]) = (self.tails[end].invert(height), self.bounds);
            return match (min..=max).contains(&coordinate) {
                true => coordinate,
                false => draw_uniform(knots.0[end * last as usize], self.bounds[end]),
            };
        }
        // Where no row lies past an outermost knot, h tends to infinity there, and is far from linear.
        let position = match find_position(heights, height, false) {
            ..1.0 if positions.lower == 0.0 => draw_uniform(0.0, positions.upper.min(1.0)),
            position if position > last - 1.0 && positions.upper == last => {
                draw_uniform(positions.lower.max(last - 1.0), last)
            }
            position => position,
        };
        interpolate_values(&knots.0, position)
    }
}

/// Returns the range `times` of a row without an entry, counted from the highest outcome down.
fn reverse_times(times: Censored) -> Censored {
    let lower = reverse_cumulative_hazard(times.upper.max(f64::MIN_POSITIVE));
    Censored::between(lower, reverse_cumulative_hazard(times.lower).max(lower)).with_entry(0.0)
}

/// Evaluates the piecewise linear function from `inputs` to `outputs`, which has slope 1 outside them.
fn map_linearly(inputs: &[f64], outputs: &[f64], value: f64) -> f64 {
    let inner = value.clamp(inputs[0], inputs[inputs.len() - 1]);
    interpolate_values(outputs, find_position(inputs, inner, false)) + (value - inner)
}
