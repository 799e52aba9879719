//! What the location and scale model reads from rows, and what it adds to them.

use crate::Result;
use crate::data::{BinnedTable, RowSelection, Sample, TermReader};
use crate::distribution::Support;

/// The known parts of each row's mean, which is exposure · (offset + model).
#[derive(Clone, Default)]
pub(crate) struct KnownTerms {
    pub exposures: Option<Vec<f64>>,
    pub offsets: Option<Vec<f64>>,
}

impl KnownTerms {
    pub fn read(terms: TermReader, rows: RowSelection) -> Result<Self> {
        Ok(Self { exposures: terms.read_exposures(rows)?, offsets: terms.read_offsets(rows)? })
    }

    pub fn is_empty(&self) -> bool {
        self.exposures.is_none() && self.offsets.is_none()
    }

    pub(super) fn get_exposure(&self, row: usize) -> f64 {
        self.exposures.as_ref().map_or(1.0, |exposures| exposures[row])
    }
}

/// Rows' numeric outcomes.
#[derive(Clone, Copy)]
pub(crate) struct NumericTargets<'a> {
    pub y: &'a [f64],
    pub known: &'a KnownTerms,
    pub support: &'a Support,
    pub sample: &'a Sample,
}

/// Rows as a regressor's forests see them.
pub(crate) struct TransformedRows {
    /// The table's features, then the derived ones.
    pub features: BinnedTable,
    /// Each row's `[shift, scale]`, or for counts its `[mean, dispersion]`; empty without a location
    /// and scale model.
    pub location_scale: Vec<[f64; 2]>,
    /// Each row's probability of a value other than the hurdle's atom; empty without a hurdle.
    pub hurdle_probabilities: Vec<f64>,
    /// The mean that each row's distribution must have; empty without an exposure or offset.
    pub means: Vec<f64>,
    /// For an outcome that is scaled from its lower bound, the variance of each row's log scale; empty
    /// if the scales are exact. Only a block of new rows has it, so it is not selected or joined.
    pub log_scale_variances: Vec<f64>,
}

impl TransformedRows {
    pub fn new(features: BinnedTable) -> Self {
        Self {
            features,
            location_scale: vec![],
            hurdle_probabilities: vec![],
            means: vec![],
            log_scale_variances: vec![],
        }
    }

    pub fn select_rows(&self, rows: &[u32]) -> Self {
        fn select<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().filter_map(|&row| values.get(row as usize).copied()).collect()
        }
        Self {
            location_scale: select(&self.location_scale, rows),
            hurdle_probabilities: select(&self.hurdle_probabilities, rows),
            means: select(&self.means, rows),
            ..Self::new(self.features.select_rows(rows))
        }
    }

    /// Joins one or more blocks of rows from the same model.
    pub fn concat_rows(blocks: Vec<Self>) -> Self {
        let location_scale =
            blocks.iter().flat_map(|block| &block.location_scale).copied().collect();
        let hurdle_probabilities =
            blocks.iter().flat_map(|block| &block.hurdle_probabilities).copied().collect();
        let means = blocks.iter().flat_map(|block| &block.means).copied().collect();
        let features =
            BinnedTable::concat_rows(blocks.into_iter().map(|block| block.features).collect());
        Self { location_scale, hurdle_probabilities, means, ..Self::new(features) }
    }
}
