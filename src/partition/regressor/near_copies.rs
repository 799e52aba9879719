//! Finds subjects whose rows are copies but for a feature or two, as after a join with a history table.
//!
//! Merging exact copies leaves such rows dependent. A fit therefore keeps every row, finds the subjects'
//! key as it does in any table, and serves new subjects with the model that is blocked by that key.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::RegressorFit;
use crate::Result;
use crate::data::{Binning, Sample, to_canonical_bits};
use crate::dependence::{Blocking, DependenceData, DependenceStructure, DependenceType, Probe};
use crate::partition::novelty_fit::FitPlan;

/// Two counts of rows or subjects are taken as equal if their ratio is below this.
const MAX_EQUAL_RATIO: f64 = 1.1;

/// What the search for near copies has fitted to a sample, and the fit of that sample reuses.
pub(crate) struct SampleAnalysis {
    pub(super) binning: Binning,
    pub(super) structure: OnceLock<DependenceStructure>,
}

impl RegressorFit<'_> {
    /// Returns `None` unless a key identifies subjects that each have one `recorded_y`, and that are
    /// fewer than the `distinct_count` distinct rows. The copies in `sample` are not merged.
    pub(super) fn find_near_copies(
        &self,
        sample: &Sample,
        recorded_y: &[f64],
        distinct_count: usize,
    ) -> Result<Option<SampleAnalysis>> {
        let &Self { params, table, run, .. } = self;
        // These fits have no blocked model, or split the subjects by row.
        if params.honest || params.tree_count() == 1 || !params.has_validated_choices() {
            return Ok(None);
        }
        let binning = self.fit_binning(FitPlan::new(params, sample, &OnceLock::new()))?;
        let encoder = binning.build_encoder(table)?;
        let bins = encoder.encode_rows(sample.rows(), run)?;
        let probe = Probe::new(DependenceData::new(&binning, &encoder, &bins, sample, recorded_y));
        let identifies_subjects = |Blocking { dependence, groups, .. }: &Blocking| {
            let outcomes: FxHashSet<_> =
                groups.iter().zip(recorded_y.iter().map(|&y| to_canonical_bits(y))).collect();
            let max_count = MAX_EQUAL_RATIO * dependence.group_count as f64;
            dependence.dependence_type == DependenceType::Key
                && (outcomes.len() as f64) < max_count
                && distinct_count as f64 > max_count
        };
        let structure = DependenceStructure::find(&probe);
        let has_near_copies = structure.blockings.iter().any(identifies_subjects);
        Ok(has_near_copies
            .then(|| SampleAnalysis { binning: binning.clone(), structure: structure.into() }))
    }
}
