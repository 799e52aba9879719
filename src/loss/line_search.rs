//! A line search that finds the first minimum of one leaf's loss from gradients alone. The caller
//! evaluates each gradient, so that it can batch the searches of many leaves.

use super::leaf::FALLBACK_STEP;
use super::{LeafRows, Link};

/// The search has converged when the bracket's width is this fraction of its upper end.
const TOLERANCE: f64 = 1e-11;
/// With a log or logit link, a loss that still decreases at this distance has no finite minimizer.
const MAX_LINK_DISTANCE: f64 = 64.0;
/// The same for the identity link, in multiples of the leaf's largest residual.
const MAX_RELATIVE_DISTANCE: f64 = 1e6;

#[derive(Clone, Copy)]
struct BracketEnd {
    distance: f64,
    /// The directional derivative at `distance`.
    slope: f64,
}

/// Searches along the descent direction for the distance at which the slope changes sign. It
/// quadruples the distance until it has a bracket, and then narrows the bracket.
pub(super) struct LineSearch {
    /// ±1, or 0 if the search starts at a stationary point.
    direction: f64,
    /// The distance to evaluate next, or the result once the search is done.
    distance: f64,
    /// The largest distance at which the loss is known to decrease.
    lower: BracketEnd,
    /// The smallest distance at which it is known not to, or is undefined.
    upper: Option<BracketEnd>,
    max_distance: f64,
    /// The result if the loss still decreases at `max_distance`.
    fallback_distance: f64,
    /// The bracket's width one and two iterations ago.
    previous_widths: [f64; 2],
    /// Whether the previous iteration replaced `lower`, and not `upper`.
    last_moved_lower: Option<bool>,
    is_done: bool,
}

impl LineSearch {
    /// Starts at a step of 0, where the summed gradient of `leaf` is `gradient`.
    pub fn new(leaf: &LeafRows, gradient: f64, link: Link) -> Self {
        let is_done = gradient == 0.0;
        let search = Self {
            direction: if is_done { 0.0 } else { -gradient.signum() },
            distance: 0.25,
            lower: BracketEnd { distance: 0.0, slope: -gradient.abs() },
            upper: None,
            max_distance: MAX_LINK_DISTANCE,
            fallback_distance: FALLBACK_STEP,
            previous_widths: [f64::INFINITY; 2],
            last_moved_lower: None,
            is_done,
        };
        match link {
            Link::Log | Link::Logit => search,
            Link::Identity => {
                let magnitudes = leaf.compute_residuals().into_iter().map(f64::abs);
                let max_residual = magnitudes.fold(0.0, f64::max);
                let scale = if max_residual > 0.0 { max_residual } else { 1.0 };
                Self {
                    distance: scale / 16.0,
                    max_distance: scale * MAX_RELATIVE_DISTANCE,
                    fallback_distance: scale,
                    ..search
                }
            }
        }
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Returns the step at which to evaluate the gradient next, or the result if the search is
    /// done.
    pub fn get_step(&self) -> f64 {
        self.direction * self.distance
    }

    /// Takes the `gradient` at [`get_step`](Self::get_step), and chooses the next step.
    pub fn record_gradient(&mut self, gradient: f64) {
        let slope = gradient * self.direction;
        self.update_bracket(slope);
        match self.upper {
            Some(upper) => self.narrow_bracket(upper, slope),
            None => {
                self.is_done = self.distance >= self.max_distance;
                self.distance =
                    if self.is_done { self.fallback_distance } else { self.distance * 4.0 };
            }
        }
    }

    /// Replaces one end of the bracket. If the same end moves twice in a row, the slope at the
    /// other is halved (the Illinois rule).
    fn update_bracket(&mut self, slope: f64) {
        let new_end = BracketEnd { distance: self.distance, slope };
        let moves_lower = slope < 0.0;
        let moved_same_end = self.last_moved_lower.replace(moves_lower) == Some(moves_lower);
        let other_end = if moves_lower {
            self.lower = new_end;
            self.upper.as_mut()
        } else {
            self.upper = Some(new_end);
            Some(&mut self.lower)
        };
        if moved_same_end && let Some(other_end) = other_end {
            other_end.slope /= 2.0;
        }
    }

    /// Chooses the next distance by the secant rule, or by bisection if two iterations have not
    /// halved the bracket. `slope` is the slope at the current distance.
    fn narrow_bracket(&mut self, upper: BracketEnd, slope: f64) {
        let lower = self.lower;
        let width = upper.distance - lower.distance;
        self.is_done = slope == 0.0 || width <= TOLERANCE * upper.distance;
        if self.is_done {
            // A slope of 0 this far out means that the gradients underflowed, not a minimum.
            if slope == 0.0 && self.distance > self.max_distance / 4.0 {
                self.distance = self.fallback_distance;
            }
        } else if width > self.previous_widths[1] / 2.0 || !upper.slope.is_finite() {
            self.distance = lower.distance.midpoint(upper.distance);
        } else {
            let secant_root = lower.distance - lower.slope * width / (upper.slope - lower.slope);
            let margin = 0.4 * TOLERANCE * upper.distance;
            self.distance = secant_root.max(lower.distance + margin).min(upper.distance - margin);
        }
        self.previous_widths = [width, self.previous_widths[0]];
    }
}
