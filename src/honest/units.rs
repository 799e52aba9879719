//! Finds the independent observations of a fit without `groups`. Copies of a row, or rows of one
//! entity, in both samples would break honesty and shrink the standard errors.

use super::HonestTreeParams;
use crate::base::rng::mix_bits;
use crate::data::{BinnedTable, Binning, Feature, Sample};
use crate::dependence::{Dependence, DependenceData, infer_entity_groups, merge_copies};
use crate::{Result, RowInfo, Run, Table};

/// About this many rows give bins that serve only to test for dependence.
const PROBE_BINNING_ROWS: usize = 4096;

/// The rows of a fit, with copies merged into weights and entities as groups.
pub(crate) struct IndependentSample {
    pub sample: Sample,
    pub dependences: Vec<Dependence>,
    /// Fitted to `sample`.
    pub binning: Binning,
    pub binned: BinnedTable,
}

impl IndependentSample {
    /// `outcomes` are named arguments with a value for each row of `table`, and the first is y.
    /// Copies agree in all of them.
    pub fn new(
        table: &Table,
        outcomes: &[(&str, &[f64])],
        info: RowInfo,
        max_bins: usize,
        run: &Run,
    ) -> Result<Self> {
        let fit_binning = |sample: &Sample| Binning::fit(table, sample, max_bins, run);
        Self::from_sample(table, outcomes, Sample::new(table.row_count(), info)?, fit_binning, run)
    }

    pub(super) fn from_sample(
        table: &Table,
        outcomes: &[(&str, &[f64])],
        sample: Sample,
        fit_binning: impl FnOnce(&Sample) -> Result<Binning>,
        run: &Run,
    ) -> Result<Self> {
        let gathered = outcomes.iter().map(|&(name, values)| sample.gather_outcome(name, values));
        let gathered = gathered.collect::<Result<Vec<_>>>()?;
        let gathered: Vec<&[f64]> = gathered.iter().map(|values| &**values).collect();
        let mut sample = merge_copies(table, &gathered, sample);
        let mut dependences = vec![];
        dependences
            .extend(sample.has_merged_copies().then(|| Dependence::from_duplicates(sample.len())));

        let binning = fit_binning(&sample)?;
        let encoder = binning.build_encoder(table)?;
        let binned = encoder.encode_rows(sample.rows(), run)?;
        let y = sample.gather_values(outcomes[0].1);
        let data = DependenceData::new(&binning, &encoder, &binned, &sample, &y);
        if let Some((dependence, groups)) = infer_entity_groups(data, &sample) {
            sample = sample.with_groups(&groups);
            dependences.push(dependence);
        }
        Ok(Self { sample, dependences, binning, binned })
    }

    /// Returns the sample and the dependences alone, for a model that has its own bins.
    pub(super) fn find(
        table: &Table,
        y: &[f64],
        sample: Sample,
        run: &Run,
    ) -> Result<(Sample, Vec<Dependence>)> {
        if sample.groups().is_some() {
            sample.gather_outcome("y", y)?;
            return Ok((sample, vec![]));
        }
        let fit_binning = |sample: &Sample| fit_probe_binning(table, sample, run);
        let found = Self::from_sample(table, &[("y", y)], sample, fit_binning, run)?;
        Ok((found.sample, found.dependences))
    }
}

/// Fits the bins to some rows of `sample`; or to all, if a feature has levels that those could lack.
fn fit_probe_binning(table: &Table, sample: &Sample, run: &Run) -> Result<Binning> {
    let max_bins = HonestTreeParams::default().max_bins;
    let stride = (sample.len() / PROBE_BINNING_ROWS) as u64;
    if stride > 2 {
        let is_drawn = |&row: &u32| mix_bits(row.into()).is_multiple_of(stride);
        let rows: Vec<u32> = (0..sample.len() as u32).filter(is_drawn).collect();
        let binning = Binning::fit(table, &sample.select_rows(&rows), max_bins, run)?;
        if !binning.features().iter().any(Feature::is_categorical) {
            return Ok(binning);
        }
    }
    Binning::fit(table, sample, max_bins, run)
}
