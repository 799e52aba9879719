//! Mirrors a row's segments, and cuts them for `clip` and `truncate`. A cut at the lower end is
//! a cut at the upper end of the mirrored segments.

use super::DerivedRow;
use super::value_map::UNBOUNDED;
use crate::distribution::{PiecewiseMass, RowDistribution, Segment};

/// The sign that makes the lower and the upper end of a row its upper end.
const END_SIGNS: [f64; 2] = [-1.0, 1.0];
/// A smaller mass cannot be scaled to 1.
const MIN_CONDITIONAL_MASS: f64 = 1e-200;

impl PiecewiseMass {
    /// Removes the mass above `point`, and that of an atom at `point` unless `keeps_atom`. Returns
    /// the mass removed, or `None` if no segment reaches that far. Otherwise the last edge is `point`.
    pub(super) fn remove_above(&mut self, point: f64, keeps_atom: bool) -> Option<f64> {
        let segment_count = self.masses.len();
        let mut count = self.edges[..segment_count].partition_point(|&low| low < point);
        if keeps_atom {
            count = count.max(self.edges[1..].partition_point(|&high| high <= point));
        }
        if count == segment_count && self.last_edge() <= point {
            return None;
        }
        let mut removed_mass = self.masses[count..].iter().rfold(0.0, |sum, mass| sum + mass);
        if count > 0 && self.edges[count] > point {
            let Segment { low, high, mass } = self.get_segment(count - 1);
            removed_mass += mass * ((high - point) / (high - low));
            self.masses[count - 1] = mass * ((point - low) / (high - low));
        }
        self.edges.truncate(count + 1);
        self.masses.truncate(count);
        self.edges[count] = point;
        Some(removed_mass)
    }
}

impl RowDistribution<'_> {
    /// Negates the variable. The caller must replace `support`.
    pub(super) fn mirror_segments(&mut self) {
        self.segments.edges.reverse();
        self.segments.edges.iter_mut().for_each(|edge| *edge = -*edge);
        self.segments.masses.reverse();
        self.tail_powers.reverse();
        self.heavy_tails.reverse();
    }

    /// Bounds the lower (0) or upper (1) `end` at `point`, as [`PiecewiseMass::remove_above`] does.
    /// The removed mass moves to a segment from `point` to `new_edge`, if there is one.
    fn cut_end(&mut self, end: usize, point: f64, keeps_atom: bool, new_edge: Option<f64>) {
        if end == 0 {
            self.mirror_segments();
        }
        self.heavy_tails[1] = false;
        if let Some(mass) = self.segments.remove_above(END_SIGNS[end] * point, keeps_atom) {
            self.tail_powers[1] = None;
            if let Some(edge) = new_edge {
                self.segments.push_segment(END_SIGNS[end] * edge, mass);
            }
        }
        if end == 0 {
            self.mirror_segments();
        }
    }
}

impl DerivedRow<'_> {
    /// Makes the outcome equal to `value`.
    pub(super) fn set_constant(&mut self, value: f64) {
        let base = &mut self.base;
        let (point, half_width) = (base.support.origin(), base.support.get_half_width());
        base.segments.reset(point - half_width);
        base.segments.push_segment(point + half_width, 1.0);
        (base.tail_powers, base.heavy_tails) = ([None; 2], [false; 2]);
        (self.map.bounds, self.map.bound_points) = ([value; 2], [point; 2]);
    }

    /// Moves the mass past `bound`, at the lower (0) or upper (1) `end`, to that bound.
    pub(super) fn clip_end(&mut self, end: usize, bound: f64) {
        let (sign, support) = (END_SIGNS[end], self.base.support);
        if sign * bound >= sign * self.map.bounds[end] {
            return;
        }
        let point = self.map.to_point(bound, support);
        if sign * bound <= sign * self.map.bounds[1 - end] || point == UNBOUNDED[1 - end] {
            return self.set_constant(bound);
        }
        let round_outward = |offset: f64| {
            support.map_lattice_index(point, |index| sign * ((sign * index).ceil() + offset))
        };
        self.base.cut_end(end, round_outward(-0.5), false, Some(round_outward(0.5)));
        (self.map.bounds[end], self.map.bound_points[end]) = (bound, round_outward(0.0));
    }

    /// Conditions the outcome on lying within `bounds`, each of which is included if `closed`.
    pub(super) fn truncate(&mut self, bounds: [f64; 2], closed: [bool; 2]) {
        let support = self.base.support;
        for (end, (bound, is_closed)) in bounds.into_iter().zip(closed).enumerate() {
            let (sign, current) = (END_SIGNS[end], self.map.bounds[end]);
            if bound.is_infinite() || sign * bound > sign * current || bound == current && is_closed
            {
                continue;
            }
            let threshold = support.map_lattice_index(self.map.to_point(bound, support), |index| {
                let index = sign * index;
                sign * if is_closed { index.floor() + 0.5 } else { index.ceil() - 0.5 }
            });
            self.base.cut_end(end, threshold, is_closed, None);
            (self.map.bounds[end], self.map.bound_points[end]) = (bound, UNBOUNDED[end]);
        }
        let total_mass: f64 = self.base.segments.masses.iter().sum();
        if total_mass >= MIN_CONDITIONAL_MASS {
            self.base.segments.masses.iter_mut().for_each(|mass| *mass /= total_mass);
        } else {
            // `Distribution::apply` rejects this, but a query on a corrupt file must not panic.
            self.has_empty_range = true;
            self.set_constant(0.0);
        }
    }
}
