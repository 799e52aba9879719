//! Expectations under one derived row, by Gauss-Legendre quadrature on each segment of its base
//! variable. That is exact for an affine map. After `exp`, segments are first split into pieces on
//! which the map is nearly affine.

use super::DerivedRow;
use crate::distribution::Segment;

/// The three nodes, as offsets from the midpoint of an interval of width 1, and their weights.
const NODES: [(f64, f64); 3] = [
    (-0.387_298_334_620_741_7, 5.0 / 18.0),
    (0.0, 8.0 / 18.0),
    (0.387_298_334_620_741_7, 5.0 / 18.0),
];
/// The change in the log of the map's slope across one piece.
const MAX_LOG_SLOPE_CHANGE: f64 = 0.125;
const MAX_PIECES_PER_SEGMENT: f64 = 1024.0;
/// Where the log of the slope is this far below that at the median, the map is almost constant.
const FLAT_LOG_SLOPE: f64 = 30.0;

impl DerivedRow<'_> {
    /// Calls `visit(piece, mass_below)` for consecutive parts of the base variable's segments, from
    /// the point `start` on. On a lattice, each part is a range of whole values.
    pub fn visit_pieces(&self, start: f64, mut visit: impl FnMut(Segment, f64)) {
        let (base, map) = (&self.base, &self.map);
        let min_log_slope = match map.has_exp {
            true => map.compute_log_slope(base.quantile(0.5)) - FLAT_LOG_SLOPE,
            false => 0.0,
        };
        let compute_log_slope = |point| map.compute_log_slope(point).max(min_log_slope);
        for (Segment { low, high, mass }, &mass_below) in
            base.segments.iter().zip(&base.cumulative_masses)
        {
            if mass == 0.0 || high < start || high == start && low < high {
                continue;
            } else if low == high || !map.has_exp && low >= start {
                visit(Segment { low, high, mass }, mass_below);
                continue;
            }
            let first = low.max(start);
            let change = (compute_log_slope(high) - compute_log_slope(first)).abs();
            let count = (change / MAX_LOG_SLOPE_CHANGE).min(MAX_PIECES_PER_SEGMENT) as usize + 1;
            let compute_mass = |from: f64, to: f64| mass * ((to - from) / (high - low));
            let mut from = first;
            for remaining in (0..count).rev() {
                let to = high - (high - first) * (remaining as f64 / count as f64);
                let to = base.support.to_continuous_threshold(to).min(high);
                if to > from {
                    let piece = Segment { low: from, high: to, mass: compute_mass(from, to) };
                    visit(piece, mass_below + compute_mass(low, from));
                    from = to;
                }
            }
        }
    }

    /// Returns the value, the offset and the weight of each quadrature node of `piece`.
    #[inline]
    pub fn compute_nodes(&self, Segment { low, high, .. }: Segment) -> [[f64; 3]; 3] {
        let (support, width) = (self.base.support, high - low);
        let (mut midpoint, mut contraction) = (low + width / 2.0, 1.0);
        if support.integer {
            // Contracted nodes have the variance of n equally spaced values, (n² − 1) / 12 steps².
            let value_count = (width / support.step()).round().max(1.0);
            contraction = (1.0 - 1.0 / (value_count * value_count)).sqrt();
            if value_count == 1.0 {
                midpoint = support.round_to_lattice(midpoint);
            }
        }
        NODES.map(|(offset, weight)| {
            let offset = contraction * offset;
            [self.to_value(midpoint + width * offset), offset, weight]
        })
    }

    /// Returns the expectation of `term(value, level)` over the points from `start` on, where
    /// `level` is the value's quantile level.
    #[inline]
    fn integrate(&self, start: f64, term: impl Fn(f64, f64) -> f64) -> f64 {
        let mut sum = 0.0;
        self.visit_pieces(start, |piece, mass_below| {
            let terms = self.compute_nodes(piece).map(|[value, offset, weight]| {
                weight * term(value, mass_below + piece.mass * (0.5 + offset))
            });
            sum += piece.mass * (terms[0] + terms[1] + terms[2]);
        });
        sum
    }

    pub fn mean(&self) -> f64 {
        let median = self.quantile(0.5);
        median + self.integrate(f64::NEG_INFINITY, |value, _| value - median)
    }

    pub fn variance(&self) -> f64 {
        let std_dev = self.compute_std_dev();
        std_dev * std_dev
    }

    pub fn compute_std_dev(&self) -> f64 {
        if self.base.has_infinite_variance() {
            return f64::INFINITY;
        }
        // In units of the range, squared deviations neither overflow nor all underflow.
        let range = self.get_max_value() - self.to_value(self.base.segments.edges[0]);
        let (mean, unit) = (self.mean(), range.max(f64::MIN_POSITIVE));
        let compute_square = |value: f64, _| {
            let deviation = (value - mean) / unit;
            deviation * deviation
        };
        unit * self.integrate(f64::NEG_INFINITY, compute_square).sqrt()
    }

    pub fn expected_excess(&self, threshold: f64) -> f64 {
        if threshold.is_infinite() {
            return (-threshold).max(0.0);
        }
        let start = self.base.support.to_continuous_threshold(self.to_point(threshold));
        self.integrate(start, |value, _| (value - threshold).max(0.0))
    }

    /// Twice the mean pinball loss of the quantiles: 2 E max(Y − y, 0) − 2 E (Y − y) U, where U is
    /// the quantile level of Y.
    pub fn crps(&self, y: f64) -> f64 {
        if y.is_infinite() {
            return f64::INFINITY;
        }
        let weighted_error = self.integrate(f64::NEG_INFINITY, |value, level| (value - y) * level);
        (2.0 * (self.expected_excess(y) - weighted_error)).max(0.0)
    }
}
