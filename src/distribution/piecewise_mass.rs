//! A measure on the real line, stored as the masses of uniform segments and atoms. Queries are
//! evaluated on this representation.

use super::piecewise_density::PiecewiseDensity;

/// Sums use this many interleaved accumulators on every processor, so they are deterministic.
const ACCUMULATOR_COUNT: usize = 8;

/// A mass that is uniform between two edges, or an atom if they are equal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub low: f64,
    pub high: f64,
    pub mass: f64,
}

/// Consecutive segments: segment `i` has `masses[i]` between `edges[i]` and `edges[i + 1]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PiecewiseMass {
    pub edges: Vec<f64>,
    pub masses: Vec<f64>,
}

impl PiecewiseMass {
    /// Removes all segments, and makes the next one start at `first_edge`.
    pub(super) fn reset(&mut self, first_edge: f64) {
        self.edges.clear();
        self.masses.clear();
        self.edges.push(first_edge);
    }

    #[inline]
    pub(super) fn push_segment(&mut self, high: f64, mass: f64) {
        self.edges.push(high);
        self.masses.push(mass);
    }

    #[inline]
    pub fn last_edge(&self) -> f64 {
        self.edges[self.edges.len() - 1]
    }

    #[inline]
    pub fn get_segment(&self, index: usize) -> Segment {
        Segment { low: self.edges[index], high: self.edges[index + 1], mass: self.masses[index] }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Segment> + '_ {
        let segments = self.edges.windows(2).zip(&self.masses);
        segments.map(|(bounds, &mass)| Segment { low: bounds[0], high: bounds[1], mass })
    }

    /// Sums `term(segment, values[i])` over the segments `i` from `first` on.
    #[inline(always)]
    pub fn sum_terms(
        &self,
        first: usize,
        values: &[f64],
        term: impl Fn(Segment, f64) -> f64,
    ) -> f64 {
        let count = self.masses.len();
        let columns = [&self.edges[..count], &self.edges[1..], &self.masses, &values[..count]];
        let [(lows, last_lows), (highs, last_highs), (masses, last_masses), (values, last_values)] =
            columns.map(|column| column[first..].as_chunks::<ACCUMULATOR_COUNT>());
        let mut sums = [0.0; ACCUMULATOR_COUNT];
        for (((low, high), mass), value) in lows.iter().zip(highs).zip(masses).zip(values) {
            for lane in 0..ACCUMULATOR_COUNT {
                let segment = Segment { low: low[lane], high: high[lane], mass: mass[lane] };
                sums[lane] += term(segment, value[lane]);
            }
        }
        let last_terms = (0..last_masses.len()).map(|index| {
            let (low, high, mass) = (last_lows[index], last_highs[index], last_masses[index]);
            term(Segment { low, high, mass }, last_values[index])
        });
        sums.into_iter().chain(last_terms).fold(0.0, |sum, term| sum + term)
    }

    /// Sets the segments to `density` by swapping buffers, which leaves `density` unspecified.
    pub(super) fn take_density(&mut self, density: &mut PiecewiseDensity) {
        std::mem::swap(&mut self.edges, &mut density.edges);
        std::mem::swap(&mut self.masses, &mut density.heights);
        let bounds = self.edges.iter().zip(self.edges.iter().skip(1));
        self.masses.iter_mut().zip(bounds).for_each(|(height, (low, high))| *height *= high - low);
    }

    /// Inserts an atom at `value`, which must not be an atom yet.
    pub fn insert_atom(&mut self, value: f64, mass: f64) {
        let index = self.edges.partition_point(|&edge| edge < value);
        if self.edges.get(index) != Some(&value) {
            // Make `value` an edge: split the segment around it, or extend the range to it.
            if 0 < index && index < self.edges.len() {
                let Segment { low, high, mass: split_mass } = self.get_segment(index - 1);
                self.masses[index - 1] = split_mass * ((value - low) / (high - low));
                self.masses.insert(index, split_mass * ((high - value) / (high - low)));
            } else if !self.edges.is_empty() {
                self.masses.insert(index.saturating_sub(1), 0.0);
            }
            self.edges.insert(index, value);
        }
        self.edges.insert(index, value);
        self.masses.insert(index, mass);
    }
}
