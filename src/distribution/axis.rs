//! The shape of the density within each bin of a grid, as segments of constant density.
//!
//! A finite bin has two segments that meet at its mean. A tail bin has segments between the
//! quantiles of a generalized Pareto distribution.

use super::piecewise_density::MIN_SEGMENT_WIDTH;

const MAX_TAIL_SEGMENTS: usize = 16;
/// The log of the mass past the first j tail segments is −(a j + b j²) for these `[a, b]`. The
/// segments are finest where the mass is, and leave 1e-12 of it past the last one.
const TAIL_DEPTH_COEFFICIENTS: [f64; 2] = [0.6, 0.07];

/// What lies past the outermost edge at one end of an axis.
#[derive(Clone, Copy, Debug)]
pub(crate) enum AxisEnd {
    Closed,
    /// One more bin. An excess is a distance past the edge; `max_excess` may be infinite.
    Tail {
        /// In (0, 1): P(excess > x) decays as x^(−1 / index).
        index: f64,
        mean_excess: f64,
        max_excess: f64,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DensityAxis {
    /// The edges of the segments; empty if the outcome has only atoms.
    pub edges: Vec<f64>,
    /// Each segment's bin, and its fraction of that bin's mass.
    pub segments: Vec<(u16, f64)>,
    /// For the lower and the upper tail, the exponent of the power law that continues it past its
    /// last segment; `None` if it ends there.
    pub tail_powers: [Option<f64>; 2],
}

impl DensityAxis {
    /// Builds the finite bins between `bin_edges`, and a bin for each tail among `ends`.
    /// `bin_means` has one value for each finite bin; the bin's midpoint makes it uniform.
    pub fn new(bin_edges: &[f64], bin_means: &[f64], ends: [AxisEnd; 2]) -> Self {
        let [lower_tail, upper_tail] = ends.map(build_tail_segments);
        let tail_powers = [(ends[0], &lower_tail), (ends[1], &upper_tail)].map(|tail| match tail {
            (AxisEnd::Tail { index, .. }, segments) if segments.len() == MAX_TAIL_SEGMENTS => {
                Some(1.0 / index)
            }
            _ => None,
        });
        let (mut edges, mut segments) = (vec![], vec![]);
        for &(excess, fraction) in lower_tail.iter().rev() {
            edges.push(bin_edges[0] - excess);
            segments.push((0, fraction));
        }
        edges.push(bin_edges[0]);
        let mut bin = u16::from(!lower_tail.is_empty());
        for (bounds, &mean) in bin_edges.windows(2).zip(bin_means) {
            let (low, high) = (bounds[0], bounds[1]);
            // With these fractions, the two segments together have the requested mean.
            let left_fraction = (high - mean) / (high - low);
            let right_fraction = (mean - low) / (high - low);
            if (right_fraction - 0.5).abs() > 1e-6 && left_fraction > 0.0 && right_fraction > 0.0 {
                edges.extend([mean, high]);
                segments.extend([(bin, left_fraction), (bin, right_fraction)]);
            } else {
                edges.push(high);
                segments.push((bin, 1.0));
            }
            bin += 1;
        }
        for (excess, fraction) in upper_tail {
            edges.push(bin_edges[bin_edges.len() - 1] + excess);
            segments.push((bin, fraction));
        }
        Self { edges, segments, tail_powers }
    }

    pub fn bin_count(&self) -> usize {
        self.segments.last().map_or(0, |&(bin, _)| usize::from(bin) + 1)
    }

    /// Returns the lower and upper bound of `bin`. An unbounded tail has an infinite one.
    pub fn get_bin_bounds(&self, bin: usize) -> [f64; 2] {
        let find_lower_edge = |bin: usize| {
            self.edges[self.segments.partition_point(|&(other, _)| usize::from(other) < bin)]
        };
        let [has_lower_tail, has_upper_tail] = self.tail_powers.map(|power| power.is_some());
        let (is_first, is_last) = (bin == 0, bin + 1 == self.bin_count());
        [
            if is_first && has_lower_tail { f64::NEG_INFINITY } else { find_lower_edge(bin) },
            if is_last && has_upper_tail { f64::INFINITY } else { find_lower_edge(bin + 1) },
        ]
    }
}

/// Returns the excess at the outer edge of each tail segment, and its fraction of the tail's mass.
fn build_tail_segments(end: AxisEnd) -> Vec<(f64, f64)> {
    let AxisEnd::Tail { index, mean_excess, max_excess } = end else { return vec![] };
    // The excess at each edge for a scale of `index`, and the mass past it.
    let knots: [(f64, f64); MAX_TAIL_SEGMENTS + 1] = std::array::from_fn(|position| {
        let ([linear, quadratic], position) = (TAIL_DEPTH_COEFFICIENTS, position as f64);
        let depth = (linear + quadratic * position) * position;
        (libm::expm1(index * depth), libm::exp(-depth))
    });
    let unit_segments = knots.windows(2).map(|pair| (pair[0].0, pair[1].0, pair[0].1 - pair[1].1));
    let unit_mean: f64 =
        unit_segments.clone().map(|(low, high, mass)| mass * low.midpoint(high)).sum();
    let scale = (mean_excess / unit_mean).max(MIN_SEGMENT_WIDTH);
    let mut segments = Vec::with_capacity(MAX_TAIL_SEGMENTS);
    for (low, high, mass) in unit_segments.take_while(|&(low, ..)| scale * low < max_excess) {
        let (start, end) = (scale * low, f64::min(scale * high, max_excess));
        segments.push((end, mass * ((end - start) / (scale * high - start))));
    }
    let total_mass: f64 = segments.iter().map(|&(_, mass)| mass).sum();
    segments.into_iter().map(|(excess, mass)| (excess, mass / total_mass)).collect()
}
