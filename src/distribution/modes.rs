//! The mode and the highest-density region of one row's distribution, and its segments as
//! intervals of outcome values.

use super::{RowDistribution, Segment};

/// To rank it against densities, an atom is given a width of this many standard deviations, or
/// mean absolute deviations if the variance is infinite.
const ATOM_WIDTH_IN_STD_DEVS: f64 = 0.1;

/// A closed interval of one row's distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowInterval {
    /// The index of the row.
    pub row: usize,
    /// The inclusive lower bound.
    pub low: f64,
    /// The inclusive upper bound.
    pub high: f64,
    /// The probability of the interval.
    pub mass: f64,
    /// The probability per unit of width; for an atom or an integer outcome, per possible value.
    pub density: f64,
}

impl RowInterval {
    /// Creates an interval of a continuous outcome, or of one whose values are `step` apart.
    pub(super) fn new(row: usize, Segment { low, high, mass }: Segment, step: f64) -> Self {
        let size =
            if step > 0.0 { ((high - low) / step).round_ties_even() + 1.0 } else { high - low };
        Self { row, low, high, mass, density: if size > 0.0 { mass / size } else { mass } }
    }
}

impl RowDistribution<'_> {
    /// Returns each segment's density, which is finite for atoms too.
    fn compute_densities(&self) -> Vec<f64> {
        let spread = match self.has_infinite_variance() {
            true => 2.0 * self.expected_excess(self.mean()),
            false => self.compute_std_dev(),
        };
        let atom_width = (ATOM_WIDTH_IN_STD_DEVS * spread).max(f64::MIN_POSITIVE);
        let compute_density =
            |Segment { low, high, mass }| mass / if low < high { high - low } else { atom_width };
        self.segments.iter().map(compute_density).collect()
    }

    /// The midpoint of the first interval of maximum density.
    pub fn mode(&self) -> f64 {
        let (densities, edges) = (self.compute_densities(), &self.segments.edges);
        let threshold = densities.iter().copied().fold(0.0, f64::max) * (1.0 - 1e-9);
        let first = densities.iter().position(|&density| density >= threshold).unwrap_or(0);
        let count = densities[first..].iter().take_while(|&&density| density >= threshold).count();
        let midpoint = edges[first].midpoint(edges[first + count]);
        self.support.map_lattice_index(midpoint, |index| (index - 0.5).ceil())
    }

    /// Returns the shortest set with a probability of at least `coverage`, as sorted intervals
    /// that are labeled with `row`.
    pub fn find_hdr(&self, row: usize, coverage: f64) -> Vec<RowInterval> {
        let densities = self.compute_densities();
        let get_density = |index: usize| densities.get(index).copied().unwrap_or(0.0);
        let mut order: Vec<usize> =
            (0..densities.len()).filter(|&index| densities[index] > 0.0).collect();
        order.sort_by(|&a, &b| densities[b].total_cmp(&densities[a]));
        let (mut selected, mut remaining_mass) = (vec![None; densities.len()], coverage);
        for index in order {
            let segment = self.segments.get_segment(index);
            selected[index] = Some(if remaining_mass >= segment.mass {
                segment
            } else {
                // Keep the end that adjoins the denser neighbor.
                let keep_lower_end = get_density(index.wrapping_sub(1)) >= get_density(index + 1);
                self.shorten_segment(segment, remaining_mass, keep_lower_end)
            });
            remaining_mass -= segment.mass;
            if remaining_mass <= 1e-15 {
                break;
            }
        }
        let mut merged: Vec<Segment> = vec![];
        for segment in selected.into_iter().flatten() {
            match merged.last_mut() {
                Some(last) if last.high >= segment.low => {
                    last.high = segment.high;
                    last.mass += segment.mass;
                }
                _ => merged.push(segment),
            }
        }
        merged.into_iter().map(|segment| self.to_interval(row, segment)).collect()
    }

    /// Returns the shortest lower or upper part of `segment` whose mass is at least `min_mass`.
    fn shorten_segment(&self, segment: Segment, min_mass: f64, keep_lower_end: bool) -> Segment {
        let Segment { low, high, mass } = segment;
        let width = (high - low) * (min_mass / mass);
        let step = self.support.step();
        let width =
            if self.support.integer { step * (width / step).ceil().max(1.0) } else { width };
        let mass = if low < high { mass * (width / (high - low)) } else { mass };
        if keep_lower_end {
            Segment { low, high: (low + width).min(high), mass }
        } else {
            Segment { low: (high - width).max(low), high, mass }
        }
    }

    /// Returns the segments and atoms of positive mass, in order, labeled with `row`.
    pub fn list_intervals(&self, row: usize) -> Vec<RowInterval> {
        let segments = self.segments.iter().filter(|segment| segment.mass > 0.0);
        segments.map(|segment| self.to_interval(row, segment)).collect()
    }

    fn to_interval(&self, row: usize, Segment { low, high, mass }: Segment) -> RowInterval {
        let low = self.support.map_lattice_index(low, |index| index + 0.5);
        let high = self.support.map_lattice_index(high, |index| index - 0.5);
        RowInterval::new(row, Segment { low, high, mass }, self.support.step())
    }
}
