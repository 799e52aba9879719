//! The mode, the highest-density region and the segments of one derived row. An affine map, or any
//! map of a lattice, keeps the ranks of densities, so the base variable's intervals are mapped.

use super::DerivedRow;
use crate::distribution::{RowDistribution, RowInterval, Segment};

/// After `exp`, the minimum width of a segment, in mean absolute deviations. `exp` compresses a
/// power-law tail into an unbounded density near 0, which has negligible mass and is no mode.
const MIN_RELATIVE_WIDTH: f64 = 1e-4;

impl<'d> DerivedRow<'d> {
    /// Returns the outcome's own segments if its density is not proportional to the base variable's.
    fn build_value_segments(&self) -> Option<RowDistribution<'d>> {
        if !self.map.has_exp || self.base.support.integer {
            return None;
        }
        let min_width = MIN_RELATIVE_WIDTH * 2.0 * self.expected_excess(self.mean());
        let mut row = RowDistribution::new(self.base.support);
        let segments = &mut row.segments;
        segments.reset(self.to_value(self.base.segments.edges[0]));
        let mut is_extensible = false;
        self.visit_pieces(f64::NEG_INFINITY, |Segment { low, high, mass }, _| {
            let (is_atom, start, end) = (low == high, self.to_value(low), self.to_value(high));
            let (mut mass, mut start_edge) = (mass, start);
            if start > segments.last_edge() {
                segments.push_segment(start, 0.0);
            } else if is_extensible && !is_atom {
                segments.edges.pop();
                mass += segments.masses.pop().unwrap_or(0.0);
                start_edge = segments.last_edge();
            }
            segments.push_segment(end, mass);
            is_extensible = !is_atom && end - start_edge < min_width;
        });
        row.heavy_tails = self.base.heavy_tails;
        row.update_cumulative_masses();
        Some(row)
    }

    fn map_intervals(
        &self,
        find_intervals: impl Fn(&RowDistribution) -> Vec<RowInterval>,
    ) -> Vec<RowInterval> {
        if let Some(row) = self.build_value_segments() {
            return find_intervals(&row);
        }
        let mut intervals = find_intervals(&self.base);
        for interval in &mut intervals {
            let (low, high) = (self.to_value(interval.low), self.to_value(interval.high));
            if !self.base.support.integer {
                *interval =
                    RowInterval::new(interval.row, Segment { low, high, mass: interval.mass }, 0.0);
            }
            (interval.low, interval.high) = (low, high);
        }
        intervals
    }

    pub fn mode(&self) -> f64 {
        self.build_value_segments()
            .map_or_else(|| self.to_value(self.base.mode()), |row| row.mode())
    }

    pub fn find_hdr(&self, row: usize, coverage: f64) -> Vec<RowInterval> {
        self.map_intervals(|distribution| distribution.find_hdr(row, coverage))
    }

    pub fn list_intervals(&self, row: usize) -> Vec<RowInterval> {
        self.map_intervals(|distribution| distribution.list_intervals(row))
    }
}
