//! Accumulates the convolution of two lists of uniform masses into bins, keeping the mass, the mean
//! and the variance exactly.

use super::bin::{MomentBin, UniformMass};

/// A pair of lighter masses contributes too little to a bin for its shape to matter.
const MAX_RARE_MASS: f64 = 1e-4;
/// Below this ratio of their radii, the sum of two uniform variables is nearly uniform.
const MAX_UNIFORM_RATIO: f64 = 0.25;
/// The nodes of two-point Gauss-Legendre quadrature on [−1, 1] are ± this.
const NODE_OFFSET: f64 = 0.577_350_269_189_625_8;

/// The first and the last bin also receive any mass past the edges.
pub(super) struct Histogram<'e> {
    /// At least two, strictly increasing.
    edges: &'e [f64],
    /// Each bin's moments of order 0, 1 and 2, about its lower edge.
    moments: Vec<[f64; 3]>,
    /// For each bin, the range around it in which no bin needs filling; empty if it does itself.
    skipped_ranges: Vec<[f64; 2]>,
}

impl<'e> Histogram<'e> {
    /// Only the bins whose lower edge `is_pending` are filled correctly.
    pub fn new(edges: &'e [f64], is_pending: impl Fn(f64) -> bool) -> Self {
        let flags: Vec<bool> =
            edges[..edges.len() - 1].iter().map(|&low| is_pending(low)).collect();
        let mut skipped_ranges = Vec::with_capacity(flags.len());
        for run in flags.chunk_by(|a, b| a == b) {
            let (start, end) = (skipped_ranges.len(), skipped_ranges.len() + run.len());
            let range = if run[0] { [f64::INFINITY; 2] } else { [edges[start], edges[end]] };
            skipped_ranges.resize(end, range);
        }
        Self { edges, moments: vec![[0.0; 3]; flags.len()], skipped_ranges }
    }

    #[inline]
    fn add_to_bin(&mut self, bin: usize, mean: f64, variance: f64, mass: f64) {
        let (offset, moments) = (mean - self.edges[bin], &mut self.moments[bin]);
        moments[0] += mass;
        moments[1] += mass * offset;
        moments[2] += mass * (offset * offset + variance);
    }

    /// Divides `uniform` among the bins that it overlaps, searching from `bin`.
    #[inline]
    fn add_uniform(&mut self, mut bin: usize, UniformMass { center, radius, mass }: UniformMass) {
        let (mut start, end, last_bin) = (center - radius, center + radius, self.moments.len() - 1);
        while bin > 0 && start < self.edges[bin] {
            bin -= 1;
        }
        let (density, mut remaining_mass) = (mass / (end - start), mass);
        while bin < last_bin && self.edges[bin + 1] < end {
            let width = self.edges[bin + 1] - start;
            if width > 0.0 {
                self.add_to_bin(
                    bin,
                    start + width / 2.0,
                    width * width * (1.0 / 12.0),
                    density * width,
                );
                start = self.edges[bin + 1];
                remaining_mass = density * (end - start);
            }
            bin += 1;
        }
        let width = end - start;
        self.add_to_bin(bin, start + width / 2.0, width * width * (1.0 / 12.0), remaining_mass);
    }

    /// Adds the sum of `a` and `b`, whose center is in `bin`.
    #[inline(always)]
    fn add_pair(&mut self, bin: usize, a: &UniformMass, b: &UniformMass) {
        let (center, reach, mass) = (a.center + b.center, a.radius + b.radius, a.mass * b.mass);
        let [skip_start, skip_end] = self.skipped_ranges[bin];
        if skip_start <= center - reach && center + reach < skip_end {
            return;
        }
        let (low, high) = (self.edges[bin], self.edges[bin + 1]);
        let (narrow, wide) =
            if a.radius < b.radius { (a.radius, b.radius) } else { (b.radius, a.radius) };
        let squared_radius = wide * wide + narrow * narrow;
        let is_rare = a.mass < MAX_RARE_MASS && b.mass < MAX_RARE_MASS;
        if low <= center - reach && center + reach <= high || is_rare && reach <= high - low {
            self.add_to_bin(bin, center, squared_radius * (1.0 / 3.0), mass);
        } else if narrow <= MAX_UNIFORM_RATIO * wide {
            self.add_uniform(bin, UniformMass { center, radius: squared_radius.sqrt(), mass });
        } else {
            for offset in [-NODE_OFFSET, NODE_OFFSET] {
                let center = center + offset * narrow;
                self.add_uniform(bin, UniformMass { center, radius: wide, mass: mass / 2.0 });
            }
        }
    }

    /// Adds the sum of each of `outer` and each of `inner`, which is sorted by center.
    pub fn add_convolution(&mut self, outer: &[UniformMass], inner: &[UniformMass]) {
        let (Some(first), last_bin) = (inner.first(), self.moments.len() - 1) else { return };
        for a in outer {
            let start = a.center + first.center;
            let mut bin = self.edges[1..=last_bin].partition_point(|&edge| edge <= start);
            for b in inner {
                while bin < last_bin && self.edges[bin + 1] <= a.center + b.center {
                    bin += 1;
                }
                self.add_pair(bin, a, b);
            }
        }
    }

    /// Returns the bins that have more than `min_mass`.
    pub fn list_bins(&self, min_mass: f64) -> impl Iterator<Item = MomentBin> {
        let bins = self.edges.windows(2).zip(&self.moments);
        let to_bin = |(edges, &[mass, first, second]): (&[f64], &[f64; 3])| {
            let offset = first / mass;
            let variance = (second / mass - offset * offset).max(0.0);
            MomentBin { low: edges[0], high: edges[1], mass, mean: edges[0] + offset, variance }
        };
        bins.filter(move |(_, moments)| moments[0] > min_mass).map(to_bin)
    }
}
