//! One row's distribution, and its densities, probabilities and quantiles.
//!
//! For an integer outcome, the segments first describe a continuous variable that rounds to the
//! outcome, which suffices for `quantile` and `cdf`. The other methods need
//! [`RowDistribution::round_if_integer`], after which the segments describe the outcome plus
//! uniform noise one step wide. A long range of equally probable values is then still one segment.

use super::Support;
use super::piecewise_density::PiecewiseDensity;
use super::piecewise_mass::PiecewiseMass;

/// Bounds the mass that an unbounded tail has past its last segment.
pub(super) const MAX_FAR_TAIL_MASS: f64 = 1e-12;

/// A reusable buffer that holds one row of a [`Distribution`](super::Distribution) at a time.
pub(crate) struct RowDistribution<'s> {
    pub support: &'s Support,
    /// Their masses sum to 1.
    pub segments: PiecewiseMass,
    /// The mass below each edge of `segments`.
    pub cumulative_masses: Vec<f64>,
    /// The power-law exponent of the lower and of the upper tail, if it continues past the
    /// outermost edge. The mass there is negligible, and is not in `segments`.
    pub(super) tail_powers: [Option<f64>; 2],
    /// Whether the lower and the upper tail are unbounded and decay too slowly for a finite
    /// variance. `segments` end before the far tail, so their own variance is always finite.
    pub(super) heavy_tails: [bool; 2],
    pub(super) density_buffers: [PiecewiseDensity; 3],
    segment_buffer: PiecewiseMass,
}

/// The power-law extrapolation of a tail, evaluated at one point.
struct FarTailValue {
    log_density: f64,
    log_mass_beyond: f64,
}

impl<'s> RowDistribution<'s> {
    /// Creates an empty buffer, for [`Distribution::load_row`](super::Distribution::load_row).
    pub fn new(support: &'s Support) -> Self {
        Self {
            support,
            segments: PiecewiseMass::default(),
            cumulative_masses: vec![],
            tail_powers: [None; 2],
            heavy_tails: [false; 2],
            density_buffers: Default::default(),
            segment_buffer: PiecewiseMass::default(),
        }
    }

    /// Replaces the segments by the output of `transform(input, output)`.
    pub(super) fn transform_segments(
        &mut self,
        transform: impl FnOnce(&PiecewiseMass, &mut PiecewiseMass),
    ) {
        transform(&self.segments, &mut self.segment_buffer);
        std::mem::swap(&mut self.segment_buffer, &mut self.segments);
    }

    pub(super) fn round_if_integer(&mut self) {
        if self.support.integer {
            self.round_segments_to_lattice();
            self.update_cumulative_masses();
        }
    }

    pub(super) fn update_cumulative_masses(&mut self) {
        let (masses, mut sum) = (&self.segments.masses, 0.0);
        self.cumulative_masses.resize(masses.len() + 1, 0.0);
        for (mass_below, mass) in self.cumulative_masses.iter_mut().zip(masses) {
            *mass_below = sum;
            sum += mass;
        }
        // Rounding errors must not push the last sums above 1.
        self.cumulative_masses[masses.len()] = 1.0;
        let from_top = self.cumulative_masses.iter_mut().rev().skip(1);
        from_top.take_while(|mass| **mass > 1.0).for_each(|mass| *mass = 1.0);
    }

    /// Returns the index of the segment of positive width that contains `point`, and the fraction
    /// of that segment below `point`.
    fn find_segment(&self, point: f64) -> Option<(usize, f64)> {
        let edges = &self.segments.edges;
        let index = edges.partition_point(|&edge| edge <= point).checked_sub(1)?;
        Some((index, (point - edges[index]) / (edges.get(index + 1)? - edges[index])))
    }

    fn compute_segment_density(&self, index: usize) -> f64 {
        let PiecewiseMass { edges, masses } = &self.segments;
        masses[index] / (edges[index + 1] - edges[index])
    }

    /// Extrapolates the upper or lower tail to `point`, which lies past its last segment. Returns
    /// `None` if the tail has no mass there.
    fn extrapolate_tail(&self, point: f64, is_upper: bool) -> Option<FarTailValue> {
        let power = self.tail_powers[usize::from(is_upper)]?;
        let (edges, count) = (&self.segments.edges, self.segments.masses.len());
        let (index, edge) = if is_upper { (count - 1, edges[count]) } else { (0, edges[0]) };
        let edge_density = self.compute_segment_density(index);
        let scale = (edge - self.quantile(0.5)).abs().min(MAX_FAR_TAIL_MASS / edge_density);
        let [lower, upper] = self.support.get_continuous_bounds();
        let is_in_support = lower < point && point < upper;
        if !(is_in_support && edge_density > 0.0 && edge_density.is_finite() && scale > 0.0) {
            return None;
        }
        let log_distance = libm::log((point - edge).abs() + scale);
        let log_density =
            libm::log(edge_density) - (power + 1.0) * (log_distance - libm::log(scale));
        let log_mass_beyond = log_density + log_distance - libm::log(power);
        Some(FarTailValue { log_density, log_mass_beyond })
    }

    /// P(Y = y).
    pub fn pmf(&self, y: f64) -> f64 {
        if self.support.integer {
            let segment = self.find_segment(y).filter(|_| self.support.lattice.contains(y));
            let step = self.support.step();
            return segment.map_or(0.0, |(index, _)| step * self.compute_segment_density(index));
        }
        let PiecewiseMass { edges, masses } = &self.segments;
        let first = edges.partition_point(|&edge| edge < y);
        let atom_indices = (first..edges.len() - 1).take_while(|&index| edges[index + 1] == y);
        atom_indices.fold(0.0, |sum, index| sum + masses[index])
    }

    /// The log density with respect to the counting measure on integers and atoms, and to the
    /// Lebesgue measure elsewhere.
    pub fn logpdf(&self, y: f64) -> f64 {
        let support = self.support;
        let y = if support.declared { y } else { support.round_to_lattice(y) };
        let (edges, mass) = (&self.segments.edges, self.pmf(y));
        let density = match self.find_segment(y) {
            _ if support.integer && !support.lattice.contains(y) => return f64::NEG_INFINITY,
            _ if mass > 0.0 || support.find_atom_index(y).is_some() => mass,
            Some((index, _)) => self.compute_segment_density(index),
            None if y == self.segments.last_edge() => self.compute_segment_density(edges.len() - 2),
            None => match self.extrapolate_tail(y, y > edges[0]) {
                Some(tail) if support.integer => {
                    return tail.log_density + libm::log(support.step());
                }
                Some(tail) => return tail.log_density,
                None => 0.0,
            },
        };
        if density > 0.0 { libm::log(density) } else { support.compute_fallback_log_density(y) }
    }

    /// P(Y ≤ y).
    pub fn cdf(&self, y: f64) -> f64 {
        let (point, cumulative) =
            (self.support.to_continuous_threshold(y), &self.cumulative_masses);
        match self.find_segment(point) {
            Some((index, fraction)) => (cumulative[index] + fraction * self.segments.masses[index])
                .min(cumulative[index + 1]),
            None => f64::from(u8::from(point >= self.segments.edges[0])),
        }
    }

    /// P(Y > y), summed from the upper end to avoid cancellation in the tail.
    pub fn sf(&self, y: f64) -> f64 {
        let (point, masses) = (self.support.to_continuous_threshold(y), &self.segments.masses);
        let compute_far_tail_mass = |point: f64| {
            self.extrapolate_tail(point, true).map_or(0.0, |tail| libm::exp(tail.log_mass_beyond))
        };
        match self.find_segment(point) {
            Some((index, fraction)) => {
                let far_mass = compute_far_tail_mass(self.segments.last_edge());
                let mass_above = masses[index + 1..].iter().rfold(far_mass, |sum, mass| sum + mass);
                (mass_above + (1.0 - fraction) * masses[index]).min(1.0)
            }
            None if point < self.segments.edges[0] => 1.0,
            None => compute_far_tail_mass(point),
        }
    }

    /// The smallest y with P(Y ≤ y) ≥ `level`.
    pub fn quantile(&self, level: f64) -> f64 {
        let (support, PiecewiseMass { edges, masses }) = (self.support, &self.segments);
        if level <= 0.0 && self.tail_powers[0].is_some() {
            return support.lower.unwrap_or(f64::NEG_INFINITY);
        } else if level >= 1.0 && self.tail_powers[1].is_some() {
            return support.upper.unwrap_or(f64::INFINITY);
        }
        let (index, fraction) = if level >= 1.0 {
            (masses.iter().rposition(|&mass| mass > 0.0).unwrap_or(0), 1.0)
        } else {
            // A rounding error in `cdf(k)` must not make its quantile the integer k + 1.
            let level = if support.integer { level * (1.0 - 8.0 * f64::EPSILON) } else { level };
            let (positive_level, cumulative) =
                (level.max(f64::MIN_POSITIVE), &self.cumulative_masses);
            let index = cumulative[1..].partition_point(|&mass| mass < positive_level);
            let (start, end) = (cumulative[index], cumulative[index + 1]);
            (index, ((level - start) / (end - start)).max(0.0))
        };
        let (low, high) = (edges[index], edges[index + 1]);
        let point = (low + fraction * (high - low)).min(high);
        support.map_lattice_index(point, |index| {
            // Adding 0 turns −0 into +0.
            (index - 0.5).ceil().max((support.lattice.to_index(low) + 0.5).floor()) + 0.0
        })
    }
}
