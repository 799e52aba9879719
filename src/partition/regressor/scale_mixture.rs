//! Mixes a histogram over a lognormal factor, on its own grid. That widens the prediction of an outcome
//! that is scaled from its lower bound, and keeps both the bound and the mean.

use crate::distribution::OutcomeGrid;

/// The means of a standard normal variable in five equally probable intervals, scaled to variance 1.
const NORMAL_NODES: [f64; 5] = [-1.478, -0.562, 0.0, 0.562, 1.478];

/// Multiplies each row of `masses` by a factor of mean 1 whose logarithm has that row's variance.
pub(super) fn mix_over_scales(grid: &OutcomeGrid, masses: &mut [f64], log_variances: &[f64]) {
    let (axis, mut cumulative) = (&grid.axis, vec![]);
    let rows = masses.chunks_exact_mut(grid.bin_count).zip(log_variances);
    for (row_masses, variance) in
        rows.filter(|&(_, &variance)| variance > 0.0 && !axis.segments.is_empty())
    {
        let masses = &mut row_masses[grid.lower_atom_count..][..axis.bin_count()];
        cumulative.clear();
        cumulative.push(0.0);
        for &(bin, fraction) in &axis.segments {
            cumulative.push(cumulative[cumulative.len() - 1] + fraction * masses[usize::from(bin)]);
        }
        let total = cumulative[cumulative.len() - 1];
        let evaluate_cdf = |point: f64| match axis.edges.partition_point(|&edge| edge <= point) {
            0 => 0.0,
            end if end == axis.edges.len() => total,
            end => {
                let fraction =
                    (point - axis.edges[end - 1]) / (axis.edges[end] - axis.edges[end - 1]);
                cumulative[end - 1] + fraction * (cumulative[end] - cumulative[end - 1])
            }
        };
        let factors = NORMAL_NODES.map(|node| libm::exp(node * variance.sqrt()));
        let mean_factor = factors.iter().sum::<f64>() / factors.len() as f64;
        let (last_bin, mut previous) = (masses.len() - 1, 0.0);
        for (bin, mass) in masses.iter_mut().enumerate() {
            let upper = axis.get_bin_bounds(bin)[1] * mean_factor;
            let level = factors.iter().map(|factor| evaluate_cdf(upper / factor)).sum::<f64>()
                / factors.len() as f64;
            let level = if bin == last_bin { total } else { level };
            // Differences near 1 lose a far tail's mass to rounding.
            *mass = (level - previous).max(1e-9 * *mass);
            previous = level;
        }
    }
}
