//! A row with its own segments and support, such as a sum. A model's rows share a grid instead.

use crate::Result;
use crate::base::error::ensure;
use crate::distribution::validation::{MAX_POSITION, validate_masses, validate_tail_powers};
use crate::distribution::{PiecewiseMass, RowDistribution, Support};

/// The public fields are those of [`RowDistribution`], before rounding.
#[derive(Clone, Debug)]
pub(crate) struct StoredRow {
    pub support: Support,
    pub segments: PiecewiseMass,
    pub tail_powers: [Option<f64>; 2],
    pub heavy_tails: [bool; 2],
    pub(super) mirrored_support: Support,
}

impl StoredRow {
    pub fn new(
        support: Support,
        segments: PiecewiseMass,
        tail_powers: [Option<f64>; 2],
        heavy_tails: [bool; 2],
    ) -> Self {
        let mirrored_support = support.to_mirrored();
        Self { support, segments, tail_powers, heavy_tails, mirrored_support }
    }

    /// Does not update the support or the cumulative masses of `row`.
    pub(super) fn copy_to(&self, row: &mut RowDistribution) {
        row.segments.edges.clone_from(&self.segments.edges);
        row.segments.masses.clone_from(&self.segments.masses);
        (row.tail_powers, row.heavy_tails) = (self.tail_powers, self.heavy_tails);
    }

    pub(super) fn validate(&self) -> Result<()> {
        self.support.validate()?;
        let PiecewiseMass { edges, masses } = &self.segments;
        ensure!(
            edges.len() > 1,
            Format,
            "a stored row needs at least 2 edges, got {}",
            edges.len()
        );
        ensure!(
            edges.is_sorted() && edges.iter().all(|edge| edge.abs() < MAX_POSITION),
            Format,
            "the edges of a stored row must be sorted and within ±{MAX_POSITION:e}"
        );
        validate_masses(masses, 1, edges.len() - 1)?;
        let total: f64 = masses.iter().sum();
        ensure!((total - 1.0).abs() < 1e-6, Format, "a stored row's mass must be 1, got {total}");
        validate_tail_powers(self.tail_powers)
    }
}
