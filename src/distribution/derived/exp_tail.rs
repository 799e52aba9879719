//! Prepares the upper tail of a variable X for `exp`.
//!
//! A predicted tail is a power law, so E exp(X) would be infinite whatever the data. Its far part is
//! replaced by an exponential tail, which makes that of exp(X) a power law with a finite mean.

use super::DerivedRow;
use crate::distribution::Segment;

/// At most this fraction of the mass above the last atom is moved.
const MAX_REPLACED_FRACTION: f64 = 1e-4;
/// The range of the new tail's decay rate, which is 1 / index for exp(X). Its ends are the maximum
/// and the prior index of a fitted tail.
const MIN_RATE: f64 = 1.0 / 0.9;
const MAX_RATE: f64 = 1.0 / 0.2;
/// Each segment of the new tail holds half of the remaining mass, which leaves 1e-12 of it.
const TAIL_SEGMENT_COUNT: usize = 40;

impl DerivedRow<'_> {
    /// Returns the largest point that has at least `mass` at or above it.
    fn find_point_below_mass(&self, mut mass: f64) -> f64 {
        let segments = &self.base.segments;
        for index in (0..segments.masses.len()).rev() {
            let Segment { low, high, mass: segment_mass } = segments.get_segment(index);
            if segment_mass >= mass {
                return high - (high - low) * (mass / segment_mass);
            }
            mass -= segment_mass;
        }
        segments.edges[0]
    }

    /// Estimates the rate at which P(X > x) decays past 1e-4 of `tail_mass`, from its rates between
    /// 1e-1, 1e-2 and 1e-3 of it. A rising rate, as in a normal tail, is extrapolated.
    fn estimate_decay_rate(&self, tail_mass: f64) -> f64 {
        let [first, second, third] = [1e-1, 1e-2, 1e-3]
            .map(|fraction| self.map.to_value(self.find_point_below_mass(fraction * tail_mass)));
        let [inner, outer] =
            [second - first, third - second].map(|gap| std::f64::consts::LN_10 / gap);
        let rate = inner.max(2.0 * outer - inner);
        if rate.is_nan() { MAX_RATE } else { rate.clamp(MIN_RATE, MAX_RATE) }
    }

    /// Returns the point from `start` on that minimizes exp(2x) · P(X > x). Past it, the power law
    /// would make ever rarer values contribute ever more to the variance.
    fn find_tail_start(&self, start: f64, start_mass: f64) -> f64 {
        let compute_score =
            |point, mass_above| 2.0 * self.map.to_value(point) + libm::log(mass_above);
        let segments = &self.base.segments;
        let (mut best_point, mut best_score) = (start, compute_score(start, start_mass));
        let mut mass_above = 0.0;
        for (&low, mass) in segments.edges.iter().zip(&segments.masses).rev() {
            mass_above += mass;
            if low <= start {
                break;
            }
            let score = compute_score(low, mass_above);
            if mass_above > 0.0 && score < best_score {
                (best_point, best_score) = (low, score);
            }
        }
        best_point
    }

    /// Replaces the far upper tail by an exponential one, unless the outcome is bounded above.
    pub(super) fn lighten_upper_tail(&mut self) {
        let support = self.base.support;
        if self.map.bounds[1].is_finite() || support.upper.is_some() || !support.tails {
            return;
        }
        let segments = &self.base.segments;
        let above_atoms = (0..segments.masses.len()).rev().map(|index| segments.get_segment(index));
        let above_atoms = above_atoms.take_while(|segment| segment.low < segment.high);
        let tail_mass: f64 = above_atoms.map(|segment| segment.mass).sum();
        let max_mass = MAX_REPLACED_FRACTION * tail_mass;
        if max_mass <= 0.0 {
            return;
        }
        let rate = self.estimate_decay_rate(tail_mass);
        let start = self.find_tail_start(self.find_point_below_mass(max_mass), max_mass);
        let start = support.map_lattice_index(start, |index| (index - 0.5).ceil() + 0.5);
        let Some(mut mass) = self.base.segments.remove_above(start, true) else { return };
        let (start_value, width) = (self.map.to_value(start), std::f64::consts::LN_2 / rate);
        for position in 1..=TAIL_SEGMENT_COUNT {
            let edge = self.map.to_point(start_value + position as f64 * width, support);
            mass /= 2.0;
            let segments = &mut self.base.segments;
            segments.push_segment(edge.max(segments.last_edge().next_up()), mass);
        }
        self.base.tail_powers[1] = Some(rate);
        self.base.heavy_tails[1] = rate <= 2.0;
    }
}
