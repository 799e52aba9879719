//! The components of each row's mixture, and their sum for one row.
//!
//! A component is a histogram over a grid that all rows share, shifted and scaled for each row.

use std::sync::Arc;

use super::row::MAX_FAR_TAIL_MASS;
use super::{DensityAxis, RowDistribution, Support};

/// The bins of one outcome, in order: the support's first `lower_atom_count` atoms, the bins of
/// `axis`, and the remaining atoms.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OutcomeGrid {
    pub axis: DensityAxis,
    pub lower_atom_count: usize,
    pub bin_count: usize,
}

impl OutcomeGrid {
    pub fn get_atom_bin(&self, atom_index: usize) -> usize {
        atom_index + if atom_index < self.lower_atom_count { 0 } else { self.axis.bin_count() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct MixtureComponent {
    pub grid: Arc<OutcomeGrid>,
    /// Each row's mass in each bin, row-major. A row's masses sum to 1 over all its components.
    pub masses: Vec<f64>,
    /// Each row's `[location, scale]`, which apply to the axis but not to the atoms. Empty for
    /// the identity.
    pub location_scale: Vec<[f64; 2]>,
}

impl MixtureComponent {
    fn get_row_masses(&self, row: usize) -> &[f64] {
        &self.masses[row * self.grid.bin_count..][..self.grid.bin_count]
    }
}

impl RowDistribution<'_> {
    /// Sets the segments to the sum of `components` in `row`, each restricted to the support.
    /// Does not update the cumulative masses.
    pub(super) fn load_components(&mut self, components: &[MixtureComponent], row: usize) {
        let (support, [total, density, scratch]) = (self.support, &mut self.density_buffers);
        total.clear();
        (self.tail_powers, self.heavy_tails) = ([None; 2], [false; 2]);
        // A blocked model has no weight in most rows. A damaged row with no mass still gets segments.
        let has_mass = |component: &MixtureComponent| {
            component.get_row_masses(row).iter().any(|&mass| mass > 0.0)
        };
        let skips_empty = components.len() > 1 && components.iter().any(has_mass);
        for component in components {
            let grid = &component.grid;
            if grid.axis.segments.is_empty() || (skips_empty && !has_mass(component)) {
                continue;
            }
            let axis_masses = &component.get_row_masses(row)[grid.lower_atom_count..];
            let location_scale = component.location_scale.get(row).copied().unwrap_or([0.0, 1.0]);
            density.load_axis(&grid.axis, axis_masses, location_scale);
            match support.clip_widths {
                Some(widths) => density.clip_to_bounds(support.get_continuous_bounds(), widths),
                None => density.restrict_to_bounds(support.get_continuous_bounds(), support.step()),
            }
            total.add_density(density, scratch);
            self.tail_powers = merge_tail_powers(self.tail_powers, grid.axis.tail_powers);
            let heavy_tails = find_heavy_tails(&grid.axis, axis_masses, support);
            self.heavy_tails = merge_heavy_tails(self.heavy_tails, heavy_tails);
        }
        self.segments.take_density(total);
        for (atom_index, &value) in support.atoms.iter().enumerate() {
            let masses = components.iter().map(|component| {
                component.get_row_masses(row)[component.grid.get_atom_bin(atom_index)]
            });
            self.segments.insert_atom(value, masses.sum());
        }
    }
}

/// Returns whether each tail of `axis` is unbounded, with an infinite variance and more than a
/// negligible mass.
#[inline]
fn find_heavy_tails(axis: &DensityAxis, bin_masses: &[f64], support: &Support) -> [bool; 2] {
    let is_heavy = |end: usize, bound: Option<f64>, bin: usize| {
        axis.tail_powers[end].is_some_and(|power| power <= 2.0)
            && bound.is_none()
            && bin_masses[bin] > MAX_FAR_TAIL_MASS
    };
    [is_heavy(0, support.lower, 0), is_heavy(1, support.upper, axis.bin_count() - 1)]
}

/// Returns which tails of a mixture or a sum of two distributions are heavy.
#[inline]
pub(super) fn merge_heavy_tails(a: [bool; 2], b: [bool; 2]) -> [bool; 2] {
    [a[0] | b[0], a[1] | b[1]]
}

/// Returns the tail powers of a mixture of two distributions: at each end, the heavier tail's.
#[inline]
pub(super) fn merge_tail_powers(a: [Option<f64>; 2], b: [Option<f64>; 2]) -> [Option<f64>; 2] {
    [0, 1].map(|end| match (a[end], b[end]) {
        (Some(a), Some(b)) => Some(a.min(b)),
        (a, b) => a.or(b),
    })
}
