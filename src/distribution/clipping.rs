//! Moves the mass past a continuous outcome's bounds to cells at those bounds.
//!
//! Unlike renormalization, that preserves the order of two distributions' quantiles, which a model
//! with monotonic constraints requires. The density is constant within a cell.

use super::Support;
use super::piecewise_density::{MIN_SEGMENT_WIDTH, PiecewiseDensity};

impl Support {
    /// Whether each finite bound has a cell of positive width, and the cells do not overlap.
    pub(crate) fn can_clip(&self, widths: [f64; 2]) -> bool {
        let [lower, upper] = self.get_continuous_bounds();
        let (start, end) = (lower + widths[0], upper - widths[1]);
        let is_cell = |bound: f64, width: f64| bound.is_infinite() || width >= MIN_SEGMENT_WIDTH;
        start < end && is_cell(lower, start - lower) && is_cell(upper, upper - end)
    }
}

impl PiecewiseDensity {
    /// Spreads the mass below `lower + widths[0]` evenly between `lower` and that point, and likewise
    /// at the upper end. The two cells must not overlap.
    pub fn clip_to_bounds(&mut self, [lower, upper]: [f64; 2], widths: [f64; 2]) {
        let (start, end) = (lower + widths[0], upper - widths[1]);
        let mass_below = self.compute_mass_between(f64::NEG_INFINITY, start);
        let mass_above = self.compute_mass_between(end, f64::INFINITY);
        if self.edges[self.heights.len()] <= start {
            (self.edges, self.heights) = (vec![start], vec![]);
        } else if self.edges[0] >= end {
            (self.edges, self.heights) = (vec![end], vec![]);
        } else {
            self.truncate_to_bounds(start, end);
        }
        if self.edges[0] == start && lower < start {
            self.edges.insert(0, lower);
            self.heights.insert(0, mass_below / (start - lower));
        }
        if self.edges[self.heights.len()] == end && end < upper {
            self.edges.push(upper);
            self.heights.push(mass_above / (upper - end));
        }
    }
}
