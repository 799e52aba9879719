//! A piecewise constant density. A row's mixture components are transformed, restricted to the
//! support and summed in this representation, in buffers that a batch allocates once.

use super::DensityAxis;
use crate::simd::multiversion_avx2;

/// Keeps densities and their sums finite.
pub(super) const MIN_SEGMENT_WIDTH: f64 = 1e-300;
/// Keeps variances finite.
const MAX_EDGE_MAGNITUDE: f64 = 4e153;

/// The density is `heights[i]` between `edges[i]` and `edges[i + 1]`. Edges strictly increase.
#[derive(Clone, Debug, Default)]
pub(super) struct PiecewiseDensity {
    pub edges: Vec<f64>,
    pub heights: Vec<f64>,
}

/// Returns the smallest edge that may follow `edge`.
fn compute_min_next_edge(edge: f64) -> f64 {
    edge.next_up().max(edge + MIN_SEGMENT_WIDTH)
}

impl PiecewiseDensity {
    pub fn clear(&mut self) {
        self.edges.clear();
        self.heights.clear();
    }

    /// Sets the density to that of `location + scale * Z`, where Z has `bin_masses` on `axis`.
    pub fn load_axis(
        &mut self,
        axis: &DensityAxis,
        bin_masses: &[f64],
        [location, scale]: [f64; 2],
    ) {
        load_segments(self, axis, bin_masses, location, scale);
    }

    /// Returns the indices of the segments that overlap the interval from `start` to `end`.
    fn find_overlapping_segments(&self, start: f64, end: f64) -> std::ops::Range<usize> {
        let first = self.edges[1..].partition_point(|&edge| edge <= start);
        first..self.edges.partition_point(|&edge| edge < end).min(self.heights.len())
    }

    pub fn compute_mass_between(&self, start: f64, end: f64) -> f64 {
        let compute_mass = |index: usize| {
            self.heights[index] * (self.edges[index + 1].min(end) - self.edges[index].max(start))
        };
        let overlap = self.find_overlapping_segments(start, end);
        if overlap.len() < 3 {
            return overlap.map(compute_mass).sum();
        }
        // Only the first and the last segment can extend past the interval.
        let (first, last) = (overlap.start, overlap.end - 1);
        let inner = self.heights[first + 1..last].iter().zip(self.edges[first + 1..].windows(2));
        let add_mass =
            |sum, (height, bounds): (&f64, &[f64])| sum + height * (bounds[1] - bounds[0]);
        inner.fold(compute_mass(first), add_mass) + compute_mass(last)
    }

    /// Restricts the density to `[lower, upper]`, preserving its total mass. If `step` is positive,
    /// the mass outside moves to the nearest lattice value inside; otherwise the rest is renormalized.
    pub fn restrict_to_bounds(&mut self, [lower, upper]: [f64; 2], step: f64) {
        if lower <= self.edges[0] && self.edges[self.heights.len()] <= upper {
            return;
        }
        let mass_below = self.compute_mass_between(f64::NEG_INFINITY, lower);
        let mass_above = self.compute_mass_between(upper, f64::INFINITY);
        let mass_inside = self.compute_mass_between(lower, upper);
        if mass_inside < 1e-200 {
            // Nothing can be renormalized, so all mass goes to one narrow segment at a bound.
            let [low, high] = if mass_below > mass_above || upper.is_infinite() {
                [lower, compute_min_next_edge(lower).max(lower + step)]
            } else {
                [(-compute_min_next_edge(-upper)).min(upper - step), upper]
            };
            self.edges = vec![low, high];
            self.heights = vec![(mass_below + mass_above) / (high - low)];
            return;
        }
        self.truncate_to_bounds(lower, upper);
        if step > 0.0 {
            self.add_mass_to_end_values([lower, upper], [mass_below, mass_above], step);
        } else {
            let scale = (mass_inside + mass_below + mass_above) / mass_inside;
            self.heights.iter_mut().for_each(|height| *height = (*height * scale).min(1e300));
        }
    }

    pub fn truncate_to_bounds(&mut self, lower: f64, upper: f64) {
        let std::ops::Range { start, end } = self.find_overlapping_segments(lower, upper);
        self.edges.truncate(end + 1);
        self.heights.truncate(end);
        self.edges[start] = self.edges[start].max(lower);
        self.edges[end] = self.edges[end].min(upper);
        self.edges.drain(..start);
        self.heights.drain(..start);
    }

    /// Adds `mass_below` to the first lattice value and `mass_above` to the last. An end segment
    /// that covers several values is split first.
    fn add_mass_to_end_values(
        &mut self,
        [lower, upper]: [f64; 2],
        [mass_below, mass_above]: [f64; 2],
        step: f64,
    ) {
        if lower < lower + step && lower + step < self.edges[1] && mass_below > 0.0 {
            self.edges.insert(1, lower + step);
            self.heights.insert(0, self.heights[0]);
        }
        self.heights[0] += mass_below / (self.edges[1] - self.edges[0]);
        let mut last = self.heights.len() - 1;
        if self.edges[last] < upper - step && upper - step < upper && mass_above > 0.0 {
            self.heights.push(self.heights[last]);
            last += 1;
            self.edges.insert(last, upper - step);
        }
        self.heights[last] += mass_above / (self.edges[last + 1] - self.edges[last]);
    }

    /// Adds `other` to this density. Leaves `other` and `scratch` unspecified.
    pub fn add_density(&mut self, other: &mut Self, scratch: &mut Self) {
        if self.heights.is_empty() {
            std::mem::swap(self, other);
        } else if !other.heights.is_empty() {
            scratch.set_to_sum(self, other);
            std::mem::swap(self, scratch);
        }
    }

    /// Sets the density to `a + b`, by merging their edges.
    fn set_to_sum(&mut self, a: &Self, b: &Self) {
        let (a, b) = if a.edges[0] <= b.edges[0] { (a, b) } else { (b, a) };
        // The next edge of each density.
        let (mut next_a, mut next_b) = (a.edges.partition_point(|&edge| edge <= b.edges[0]), 1);

        // Copy the part of `a` below `b`.
        self.clear();
        self.edges.extend(&a.edges[..next_a]);
        self.heights.extend(&a.heights[..next_a - 1]);
        if a.edges[next_a - 1] < b.edges[0] {
            self.edges.push(b.edges[0]);
            self.heights.push(a.heights.get(next_a - 1).copied().unwrap_or(0.0));
        }

        // Merge the overlap.
        let (mut count, max_count) = (self.heights.len(), a.edges.len() + b.edges.len());
        self.edges.resize(max_count + 1, 0.0);
        self.heights.resize(max_count, 0.0);
        for (high, height) in self.edges[count + 1..].iter_mut().zip(&mut self.heights[count..]) {
            let (Some(&high_a), Some(&high_b)) = (a.edges.get(next_a), b.edges.get(next_b)) else {
                break;
            };
            *height = a.heights[next_a - 1] + b.heights[next_b - 1];
            count += 1;
            *high = if high_a < high_b { high_a } else { high_b };
            next_a += usize::from(high_a <= high_b);
            next_b += usize::from(high_b <= high_a);
        }
        self.edges.truncate(count + 1);
        self.heights.truncate(count);

        // Copy the rest of whichever density extends further.
        for (density, next) in [(a, next_a), (b, next_b)] {
            self.edges.extend(&density.edges[next..]);
            self.heights.extend(&density.heights[next - 1..]);
        }
    }
}

multiversion_avx2!(
    /// The body of [`PiecewiseDensity::load_axis`].
    fn load_segments(
        density: &mut PiecewiseDensity,
        axis: &DensityAxis,
        bin_masses: &[f64],
        location: f64,
        scale: f64,
    ) {
        density.edges.resize(axis.edges.len(), 0.0);
        density.heights.resize(axis.segments.len(), 0.0);
        let (edges, heights) = (&mut density.edges[..], &mut density.heights[..]);
        for (edge, standard_edge) in edges.iter_mut().zip(&axis.edges) {
            *edge =
                (location + scale * standard_edge).clamp(-MAX_EDGE_MAGNITUDE, MAX_EDGE_MAGNITUDE);
        }
        let bounds = edges.iter().zip(&edges[1..]);
        if bounds.fold(false, |any, (low, high)| any | (high - low < MIN_SEGMENT_WIDTH)) {
            // Rounding collapsed a narrow segment.
            for index in 1..edges.len() {
                edges[index] = edges[index].max(compute_min_next_edge(edges[index - 1]));
            }
        }
        for (mass, &(bin, fraction)) in heights.iter_mut().zip(&axis.segments) {
            *mass = fraction * bin_masses[usize::from(bin)];
        }
        for (mass, (low, high)) in heights.iter_mut().zip(edges.iter().zip(&edges[1..])) {
            *mass /= high - low;
        }
    }
);
