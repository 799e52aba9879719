//! The invariants that a loaded distribution must satisfy before it is queried.

use super::{
    DensityAxis, Distribution, MixtureComponent, OutcomeGrid, QuantileReweighting, Support,
};
use crate::base::error::ensure;
use crate::{Result, limits};

/// Together these keep `location + scale * edge` finite.
pub(super) const MAX_POSITION: f64 = 1e200;
const MAX_SCALE: f64 = 1e100;

impl Distribution {
    pub(crate) fn validate(&self) -> Result<()> {
        self.support.validate()?;
        let component_count = self.components.len();
        ensure!(
            (component_count > 0) == self.get_stored_rows().is_none(),
            Format,
            "a distribution must have at least 1 component, or else stored rows"
        );
        for component in self.components.iter() {
            component.grid.validate(&self.support)?;
            component.validate(self.len())?;
        }
        let mut covered_count = 0;
        for reweighting in self.reweightings.iter() {
            reweighting.validate(component_count, self.len())?;
            covered_count += reweighting.component_count;
        }
        ensure!(
            self.reweightings.is_empty() || covered_count == component_count,
            Format,
            "reweightings must cover all {component_count} components, got {covered_count}"
        );
        self.derivation.as_ref().map_or(Ok(()), |derivation| derivation.validate(self.len()))
    }

    /// Validates a distribution that is part of a model, and is read with [`Self::load_row`].
    pub(crate) fn validate_underived(&self) -> Result<()> {
        ensure!(self.derivation.is_none(), Format, "a marginal must have no operations");
        self.validate()
    }
}

impl Support {
    pub(crate) fn validate(&self) -> Result<()> {
        if let Some(widths) = self.clip_widths {
            ensure!(self.can_clip(widths), Format, "clip_widths {widths:?} do not fit the bounds");
        }
        let [lower, upper] = self.get_continuous_bounds();
        ensure!(lower <= upper, Format, "support bounds must be ordered, got {lower} and {upper}");
        let (atom_count, max_atoms) = (self.atoms.len(), limits::MAX_ATOMS);
        ensure!(
            atom_count <= max_atoms,
            Format,
            "a support must have at most {max_atoms} atoms, got {atom_count}"
        );
        validate_increasing("support atoms", &self.atoms)?;
        let max_magnitude = limits::MAX_OUTCOME_MAGNITUDE;
        for value in self.atoms.iter().chain(&self.lower).chain(&self.upper) {
            ensure!(
                value.abs() <= max_magnitude,
                Format,
                "support atoms and bounds must be within ±{max_magnitude:e}, got {value:e}"
            );
            ensure!(
                !self.integer || self.lattice.contains(*value),
                Format,
                "the atoms and bounds of an integer support must be on its lattice, got {value}"
            );
        }
        let Self { median, range, out_of_support_probability, .. } = *self;
        ensure!(
            out_of_support_probability > 0.0 && out_of_support_probability < 1.0,
            Format,
            "out_of_support_probability must be in (0, 1), got {out_of_support_probability}"
        );
        ensure!(median.is_finite(), Format, "support median must be finite, got {median}");
        ensure!(
            range > 0.0 && range.is_finite(),
            Format,
            "support range must be positive and finite, got {range}"
        );
        Ok(())
    }
}

impl OutcomeGrid {
    pub fn validate(&self, support: &Support) -> Result<()> {
        self.axis.validate()?;
        let Self { lower_atom_count, bin_count, .. } = *self;
        let atom_count = support.atoms.len();
        ensure!(
            lower_atom_count <= atom_count,
            Format,
            "lower_atom_count must be at most {atom_count}, got {lower_atom_count}"
        );
        let expected = self.axis.bin_count() + atom_count;
        ensure!(bin_count == expected, Format, "expected {expected} outcome bins, got {bin_count}");
        ensure!(bin_count > 0, Format, "an outcome grid must have at least 1 bin");
        Ok(())
    }
}

impl DensityAxis {
    fn validate(&self) -> Result<()> {
        let expected = if self.segments.is_empty() { 0 } else { self.segments.len() + 1 };
        let actual = self.edges.len();
        ensure!(actual == expected, Format, "expected {expected} axis edges, got {actual}");
        let mut previous_edge = f64::NEG_INFINITY;
        for &edge in &self.edges {
            ensure!(
                edge.abs() < MAX_POSITION,
                Format,
                "axis edges must be within ±{MAX_POSITION:e}, got {edge:e}"
            );
            ensure!(
                previous_edge <= edge,
                Format,
                "axis edges must be sorted, got {edge} after {previous_edge}"
            );
            previous_edge = edge;
        }
        let mut allowed_bins = 0..=0;
        for &(bin, fraction) in &self.segments {
            ensure!(
                allowed_bins.contains(&bin),
                Format,
                "segment bins must be consecutive from 0: expected {allowed_bins:?}, got {bin}"
            );
            ensure!(
                fraction > 0.0 && fraction <= 1.0,
                Format,
                "a segment's mass fraction must be in (0, 1], got {fraction}"
            );
            allowed_bins = bin..=bin.saturating_add(1);
        }
        validate_tail_powers(self.tail_powers)
    }
}

pub(super) fn validate_tail_powers(tail_powers: [Option<f64>; 2]) -> Result<()> {
    for power in tail_powers.into_iter().flatten() {
        ensure!(
            power > 0.0 && power.is_finite(),
            Format,
            "a tail's power must be positive and finite, got {power}"
        );
    }
    Ok(())
}

impl MixtureComponent {
    fn validate(&self, row_count: usize) -> Result<()> {
        validate_masses(&self.masses, row_count, self.grid.bin_count)?;
        let actual = self.location_scale.len();
        ensure!(
            actual == 0 || actual == row_count,
            Format,
            "location_scale must have 0 or {row_count} rows, got {actual}"
        );
        for &[location, scale] in &self.location_scale {
            ensure!(
                location.abs() < MAX_POSITION,
                Format,
                "location must be within ±{MAX_POSITION:e}, got {location:e}"
            );
            ensure!(
                scale > 0.0 && scale < MAX_SCALE,
                Format,
                "scale must be in (0, {MAX_SCALE:e}), got {scale:e}"
            );
        }
        Ok(())
    }
}

impl QuantileReweighting {
    fn validate(&self, max_components: usize, row_count: usize) -> Result<()> {
        let (component_count, knot_count) = (self.component_count, self.knots.len());
        ensure!(
            (1..=max_components).contains(&component_count),
            Format,
            "a reweighting must cover 1 to {max_components} components, got {component_count}"
        );
        ensure!(knot_count > 1, Format, "a reweighting needs at least 2 knots, got {knot_count}");
        validate_increasing("reweighting knots", &self.knots)?;
        validate_masses(&self.masses, row_count, self.bin_count())
    }
}

fn validate_increasing(name: &str, values: &[f64]) -> Result<()> {
    for pair in values.windows(2) {
        ensure!(pair[0] < pair[1], Format, "{name} must be strictly increasing, got {pair:?}");
    }
    Ok(())
}

pub(super) fn validate_masses(masses: &[f64], row_count: usize, bin_count: usize) -> Result<()> {
    let (expected, actual) = (row_count * bin_count, masses.len());
    ensure!(
        actual == expected,
        Format,
        "expected {expected} masses ({row_count} rows of {bin_count} bins), got {actual}"
    );
    for mass in masses {
        ensure!((0.0..=1.0).contains(mass), Format, "masses must be in [0, 1], got {mass}");
    }
    Ok(())
}
