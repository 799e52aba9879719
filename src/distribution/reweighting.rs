//! Distributions obtained by reweighting the quantile levels of another, and mixtures of them.
//! The marginal of a copula model has this form.

use std::sync::Arc;

use super::mixture::{merge_heavy_tails, merge_tail_powers};
use super::piecewise_density::PiecewiseDensity;
use super::piecewise_mass::PiecewiseMass;
use super::{MixtureComponent, RowDistribution, Segment};

/// One term of each row's mixture: the distribution of Q(U). Q is the quantile function of the
/// next `component_count` components, and U has a histogram density on [0, 1].
#[derive(Clone, Debug)]
pub(crate) struct QuantileReweighting {
    pub component_count: usize,
    /// The edges of the histogram's bins, increasing from 0 to 1.
    pub knots: Arc<[f64]>,
    /// Each row's mass in each bin, row-major. A row's masses sum to 1 over all its reweightings.
    pub masses: Vec<f64>,
}

impl QuantileReweighting {
    pub fn bin_count(&self) -> usize {
        self.knots.len() - 1
    }
}

impl PiecewiseMass {
    /// Sets `output` to the distribution of Q(U), where Q is this distribution's quantile
    /// function and U has `bin_masses` between `knots`.
    fn reweight_levels(&self, knots: &[f64], bin_masses: &[f64], output: &mut Self) {
        output.reset(self.edges[0]);
        let compute_level_density = |bin: usize| bin_masses[bin] / (knots[bin + 1] - knots[bin]);
        let (mut bin, mut mass_below) = (0, 0.0);
        for Segment { low, high, mass } in self.iter() {
            // Split the segment at each knot within its levels.
            let (mut consumed_mass, mut pending_mass) = (0.0, 0.0);
            while bin + 1 < bin_masses.len() && knots[bin + 1] < mass_below + mass {
                let mass_to_knot = (knots[bin + 1] - mass_below).clamp(consumed_mass, mass);
                pending_mass += (mass_to_knot - consumed_mass) * compute_level_density(bin);
                let edge = low + (high - low) * (mass_to_knot / mass);
                if output.last_edge() < edge && edge < high {
                    output.push_segment(edge, std::mem::take(&mut pending_mass));
                }
                consumed_mass = mass_to_knot;
                bin += 1;
            }
            let last_mass = pending_mass + (mass - consumed_mass) * compute_level_density(bin);
            output.push_segment(high, last_mass);
            mass_below += mass;
        }
    }
}

impl RowDistribution<'_> {
    /// Sets the segments to the sum of `reweightings` in `row`, which partition `components`.
    /// Does not update the cumulative masses.
    pub(super) fn load_reweighted_components(
        &mut self,
        mut components: &[MixtureComponent],
        reweightings: &[QuantileReweighting],
        row: usize,
    ) {
        let support = self.support;
        let (mut total, mut tail_powers) = (PiecewiseDensity::default(), [None; 2]);
        let mut heavy_tails = [false; 2];
        let mut atom_masses = vec![0.0; support.atoms.len()];
        for reweighting in reweightings {
            let (group, remaining) = components.split_at(reweighting.component_count);
            components = remaining;
            let bin_count = reweighting.bin_count();
            let bin_masses = &reweighting.masses[row * bin_count..][..bin_count];
            // A term without mass is skipped, unless that would leave no segments at all.
            let is_required = total.edges.is_empty() && remaining.is_empty();
            if bin_masses.iter().all(|&mass| mass == 0.0) && !is_required {
                continue;
            }
            self.load_components(group, row);
            self.transform_segments(|input, output| {
                input.reweight_levels(&reweighting.knots, bin_masses, output)
            });
            if support.integer {
                self.round_segments_to_lattice();
            }
            if reweightings.len() == 1 {
                return;
            }
            tail_powers = merge_tail_powers(tail_powers, self.tail_powers);
            heavy_tails = merge_heavy_tails(heavy_tails, self.heavy_tails);
            self.add_to_mixture(&mut total, &mut atom_masses);
        }
        self.segments.take_density(&mut total);
        (self.tail_powers, self.heavy_tails) = (tail_powers, heavy_tails);
        if !support.integer {
            for (&value, mass) in support.atoms.iter().zip(atom_masses) {
                self.segments.insert_atom(value, mass);
            }
        }
    }

    /// Adds the continuous part of this distribution to `total`, and its atoms to `atom_masses`.
    fn add_to_mixture(&mut self, total: &mut PiecewiseDensity, atom_masses: &mut [f64]) {
        let [density, scratch, _] = &mut self.density_buffers;
        density.clear();
        density.edges.push(self.segments.edges[0]);
        for Segment { low, high, mass } in self.segments.iter() {
            if low < high {
                density.edges.push(high);
                density.heights.push(mass / (high - low));
            } else if let Some(atom_index) = self.support.find_atom_index(low) {
                atom_masses[atom_index] += mass;
            }
        }
        total.add_density(density, scratch);
    }
}
