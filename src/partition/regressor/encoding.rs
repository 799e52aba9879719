//! What a regressor's forests are trained on: which rows, and which function of their outcomes.

use std::sync::Arc;

use super::counts::compute_quantile_levels;
use crate::data::{Sample, gather_rows};
use crate::distribution::{MixtureComponent, Support};
use crate::location::{LocationScaleModel, Standardization, TransformedRows};

/// Transformed rows with their outcomes.
#[derive(Clone, Copy)]
pub(crate) struct RegressionData<'a> {
    pub rows: &'a TransformedRows,
    pub y: &'a [f64],
    pub sample: &'a Sample,
}

#[derive(Clone)]
pub(crate) struct OutcomeEncoding {
    pub support: Arc<Support>,
    /// Whether a centered forest sees quantile levels of counts in place of residuals.
    pub(super) is_count: bool,
    /// The index of the atom whose probability comes from a hurdle, and not from the forests.
    pub(super) hurdle_atom_index: Option<usize>,
    /// Under monotonic constraints, the index of the derived location feature.
    pub(super) monotonic_location: Option<usize>,
}

impl OutcomeEncoding {
    /// The table has `feature_count` columns.
    pub(super) fn new(
        support: Arc<Support>,
        model: Option<&LocationScaleModel>,
        feature_count: usize,
    ) -> Self {
        Self {
            support,
            is_count: model.is_some_and(|model| {
                matches!(model.standardization, Standardization::Count { .. })
            }),
            hurdle_atom_index: model.and_then(LocationScaleModel::hurdle_atom_index),
            monotonic_location: model
                .is_some_and(LocationScaleModel::is_monotonic)
                .then_some(feature_count),
        }
    }

    /// Returns the values that a centered forest bins, or `None` unless `centered`.
    pub(super) fn standardize_outcomes(
        &self,
        rows: &TransformedRows,
        y: &[f64],
        centered: bool,
    ) -> Option<Vec<f64>> {
        let standardize =
            |(y, [shift, scale]): (&f64, &[f64; 2])| ((y - shift) / scale).clamp(-1e150, 1e150);
        centered.then(|| match self.is_count {
            true => compute_quantile_levels(y, &rows.location_scale),
            false => y.iter().zip(&rows.location_scale).map(standardize).collect(),
        })
    }

    /// Calls `work` with the rows of `data` that are not the hurdle's atom, and with their indices
    /// in `data`; or, if that is every row or none, with `data` itself and no indices.
    pub fn with_forest_rows<T>(
        &self,
        data: RegressionData,
        work: impl FnOnce(RegressionData, Option<&[u32]>) -> T,
    ) -> T {
        let Some(atom_index) = self.hurdle_atom_index else { return work(data, None) };
        let is_other = |&row: &u32| data.y[row as usize] != self.support.atoms[atom_index];
        let indices: Vec<u32> = (0..data.y.len() as u32).filter(is_other).collect();
        if [0, data.y.len()].contains(&indices.len()) {
            return work(data, None);
        }
        let (rows, sample) = (&data.rows.select_rows(&indices), &data.sample.select_rows(&indices));
        work(RegressionData { rows, y: &gather_rows(data.y, &indices), sample }, Some(&indices))
    }

    /// Gives the hurdle's atom its probability in each row of `component`, whose masses sum to
    /// `weight`, and scales the other bins to the rest.
    pub(super) fn apply_hurdle(
        &self,
        component: &mut MixtureComponent,
        weight: f64,
        rows: &TransformedRows,
    ) {
        let Some(atom_index) = self.hurdle_atom_index else { return };
        let atom_bin = component.grid.get_atom_bin(atom_index);
        let row_masses = component.masses.chunks_exact_mut(component.grid.bin_count);
        for (masses, probability) in row_masses.zip(&rows.hurdle_probabilities) {
            masses[atom_bin] = 0.0;
            let total: f64 = masses.iter().sum();
            let other_mass = if total > 1e-200 { weight * probability } else { 0.0 };
            masses.iter_mut().for_each(|mass| *mass = (*mass / total.max(1e-200)) * other_mass);
            masses[atom_bin] = weight - other_mass;
        }
    }
}
