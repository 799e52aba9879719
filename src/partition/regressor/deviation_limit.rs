//! Keeps one segment's outcomes out of another's tails, in a forest on the outcome itself.
//!
//! Smoothing gives every row a little mass on every bin. Where the rows' scales differ by orders of
//! magnitude, that mass decides the mean and variance of the small ones. So a bin's *deviation* is
//! its distance from the row's central interval, in widths of that interval, and mass beyond the
//! deviations that training rows have shown is damped as a power.

use crate::distribution::OutcomeGrid;

/// The central interval leaves out this fraction of the mass outside the atoms, at each end.
const TAIL_FRACTION: f64 = 0.05;
/// The limit is this multiple of the highest observed deviation, and at least 1.
const SAFETY_FACTOR: f64 = 2.0;

/// The bounds of a grid's axis bins. A central interval that reaches an open tail has no deviations.
pub(super) struct DeviationScale<'g> {
    grid: &'g OutcomeGrid,
    bounds: Vec<[f64; 2]>,
}

impl<'g> DeviationScale<'g> {
    pub fn new(grid: &'g OutcomeGrid) -> Self {
        let bounds = (0..grid.axis.bin_count()).map(|bin| grid.axis.get_bin_bounds(bin)).collect();
        Self { grid, bounds }
    }

    /// Returns the function from an axis bin to its deviation, for a row with these axis masses.
    fn measure_row(&self, masses: &[f64]) -> impl Fn(usize) -> f64 + use<'_> {
        let tail_mass = TAIL_FRACTION * masses.iter().sum::<f64>();
        let count_tail_bins = |masses: &mut dyn Iterator<Item = &f64>| {
            let mut sum = 0.0;
            masses
                .take_while(|&mass| {
                    sum += mass;
                    sum < tail_mass
                })
                .count()
        };
        let low = self.bounds[count_tail_bins(&mut masses.iter())][0];
        let high = self.bounds[masses.len() - 1 - count_tail_bins(&mut masses.iter().rev())][1];
        let inverse_width = 1.0 / (high - low);
        move |bin| {
            (self.bounds[bin][0] - high).max(low - self.bounds[bin][1]).max(0.0) * inverse_width
        }
    }

    fn get_axis_bins(&self) -> std::ops::Range<usize> {
        self.grid.lower_atom_count..self.grid.lower_atom_count + self.bounds.len()
    }

    /// Returns the limit for rows with these `masses`, row-major, whose outcomes are in `observed_bins`.
    pub fn fit_limit(&self, masses: &[f64], observed_bins: &[u16]) -> f64 {
        let axis_bins = self.get_axis_bins();
        let rows = masses
            .chunks_exact(self.grid.bin_count)
            .zip(observed_bins.iter().map(|&bin| usize::from(bin)));
        let deviations = rows.filter(|(_, bin)| axis_bins.contains(bin)).map(|(masses, bin)| {
            self.measure_row(&masses[axis_bins.clone()])(bin - axis_bins.start)
        });
        SAFETY_FACTOR * deviations.fold(0.5, f64::max)
    }

    /// Damps each row's `masses` beyond `limit`, and keeps their total.
    pub fn apply_limit(&self, masses: &mut [f64], limit: f64) {
        let Some(last) = self.bounds.len().checked_sub(1) else { return };
        for row_masses in masses.chunks_exact_mut(self.grid.bin_count) {
            let masses = &mut row_masses[self.get_axis_bins()];
            let get_deviation = self.measure_row(masses);
            if get_deviation(0).max(get_deviation(last)) > limit {
                let total: f64 = masses.iter().sum();
                for (bin, mass) in masses.iter_mut().enumerate() {
                    let ratio = (limit / get_deviation(bin)).clamp(1e-20, 1.0);
                    *mass *= (ratio * ratio) * (ratio * ratio);
                }
                let factor = total / masses.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                masses.iter_mut().for_each(|mass| *mass *= factor);
            }
        }
    }
}
