//! Continues the transformation h past its outermost knots, where the data say nothing, as the
//! Box–Cox curve that fits its nearer half best. So a tail is lognormal, normal or in between.

use crate::limits::MAX_OUTCOME_MAGNITUDE;
use crate::math::fit_slope;

const UPPER_POWERS: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];
/// After a plateau, as where some rows never have the event, the fitted tail would be arbitrarily
/// long. This limits it to that of a lognormal distribution with a σ of 2.5.
const MIN_SLOPE: f64 = 0.4;

/// h(y) = `height` + `slope` · (r^`power` − 1) / `power`, with r = (y − `origin`) / (`knot` − `origin`).
#[derive(Clone, Copy)]
pub(super) struct Tail {
    knot: f64,
    height: f64,
    origin: f64,
    power: f64,
    slope: f64,
}

impl Tail {
    /// Returns the lower and the upper tail of the function that has `heights` at `knots`.
    pub fn fit_both(knots: &[f64], heights: &[f64]) -> [Self; 2] {
        let last = knots.len() - 1;
        let span =
            if knots[last] > knots[0] { knots[last] - knots[0] } else { knots[0].abs().max(1.0) };
        let rise = heights[last] - heights[0];
        let [lower, upper] = [(0, -1.0), (last, 1.0)].map(|(index, sign)| Self {
            knot: knots[index],
            height: heights[index],
            origin: knots[index] - sign * span,
            power: 1.0,
            slope: sign * rise.max(MIN_SLOPE),
        });
        // The outermost heights rest on a row or two.
        let margin = usize::from(last >= 6);
        let half_count = (last / 2).max(2).min(last - 2 * margin);
        let select_tail = |chord: Self, candidates: Vec<Self>, first: usize| {
            let indices = first..=first + half_count;
            let fits = candidates.into_iter().filter_map(|tail| {
                tail.fit_slope(&knots[indices.clone()], &heights[indices.clone()])
            });
            fits.min_by(|left, right| left.1.total_cmp(&right.1)).map_or(chord, |best| best.0)
        };
        let logarithmic = (knots[0] > 0.0).then_some(Self { origin: 0.0, power: 0.0, ..lower });
        let origin = if knots[0] > 0.0 { 0.0 } else { upper.origin };
        [
            select_tail(lower, std::iter::once(lower).chain(logarithmic).collect(), margin),
            select_tail(
                upper,
                UPPER_POWERS.map(|power| Self { origin, power, ..upper }).to_vec(),
                last - margin - half_count,
            ),
        ]
    }

    /// Returns this tail with the least squares slope through the points, and its relative error.
    fn fit_slope(self, knots: &[f64], heights: &[f64]) -> Option<(Self, f64)> {
        let apply_curve = |knot: f64| {
            let log_ratio = libm::log((knot - self.origin) / (self.knot - self.origin));
            if self.power == 0.0 {
                log_ratio
            } else {
                libm::expm1(self.power * log_ratio) / self.power
            }
        };
        let fit = fit_slope(
            knots.iter().zip(heights).map(|(&knot, &height)| [apply_curve(knot), height, 1.0]),
        )?;
        let slope = fit.slope.abs().max(MIN_SLOPE).copysign(fit.slope);
        Some((Self { slope, ..self }, fit.std_error / fit.slope.abs()))
    }

    /// Returns the y at which h is `height`, which lies past this tail's knot.
    pub fn invert(self, height: f64) -> f64 {
        let curve = (height - self.height) / self.slope;
        let log_ratio =
            if self.power == 0.0 { curve } else { libm::log1p(self.power * curve) / self.power };
        let value = self.knot + (self.knot - self.origin) * libm::expm1(log_ratio);
        value.clamp(-MAX_OUTCOME_MAGNITUDE, MAX_OUTCOME_MAGNITUDE)
    }
}
