//! Fits a partition regressor to a censored and truncated outcome: [imputes](crate::censoring) the
//! incomplete rows, and then runs the ordinary fit.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::{OutcomeEncoding, PartitionRegressor, RegressorFit};
use crate::censoring::{Imputation, split_heavy_rows};
use crate::data::sampling::HonestSplit;
use crate::data::{Censored, RowInfo, Sample, Table, gather_rows};
use crate::distribution::{Distribution, Support};
use crate::location::{FoldPlan, TransformedRows};
use crate::partition::honesty::OobPredictions;
use crate::partition::{Center, PartitionParams};
use crate::{Result, Run};

impl PartitionParams {
    /// Fits the distribution of the uncensored outcome, given what `y` records of it. Censoring and
    /// entry must be independent of the outcome, given the features. If every row is exact and has no
    /// entry, the result is that of [`fit`](Self::fit). See [`censoring`](crate::censoring) for an example.
    pub fn fit_censored(
        &self,
        table: &Table,
        y: &[Censored],
        info: RowInfo,
        run: &Run,
    ) -> Result<PartitionRegressor> {
        Ok(self.fit_censored_rows(table, y, info, false, run)?.0)
    }

    /// Like [`fit_censored`](Self::fit_censored), and also returns each training row's out-of-bag
    /// distribution.
    pub fn fit_censored_out_of_bag(
        &self,
        table: &Table,
        y: &[Censored],
        info: RowInfo,
        run: &Run,
    ) -> Result<(PartitionRegressor, Distribution)> {
        self.require_out_of_bag()?;
        let (model, predictions) = self.fit_censored_rows(table, y, info, true, run)?;
        model.attach_out_of_bag(predictions, table, run)
    }

    fn fit_censored_rows(
        &self,
        table: &Table,
        y: &[Censored],
        info: RowInfo,
        out_of_bag: bool,
        run: &Run,
    ) -> Result<(PartitionRegressor, OobPredictions<Distribution>)> {
        let sample = Sample::new(table.row_count(), info)?;
        let outcomes = sample.gather_censored("y", y)?;
        if outcomes.iter().all(|value| value.is_exact() && !value.is_truncated()) {
            let values: Vec<f64> = y.iter().map(|value| value.lower).collect();
            return self.fit_rows(table, &values, info, out_of_bag, run);
        }
        self.validate(table.columns().len())?;
        sample.require_informative_rows("y", &outcomes)?;
        let ends: [Vec<f64>; 3] = std::array::from_fn(|end| {
            outcomes.iter().map(|value| [value.lower, value.upper, value.entry][end]).collect()
        });
        let merged = self.merge_copies(
            table,
            &ends.each_ref().map(Vec::as_slice),
            sample.clone(),
            out_of_bag,
        );
        // The weights of a life table can look like copies, as where all are multiples of 10.
        let split = split_heavy_rows(&outcomes, &sample)
            .filter(|_| !merged.has_merged_copies() || has_coarse_features(table, &sample));
        let merged = split.unwrap_or(merged);
        let get_finite_end =
            |row: &Censored| [row.lower, row.upper].into_iter().find(|end| end.is_finite());
        let finite_ends: Vec<f64> =
            outcomes.iter().map(|row| get_finite_end(row).unwrap_or(0.0)).collect();
        run.run_in_pool(|| {
            let outcomes = &merged.gather_values(y);
            let values = &self.impute_outcomes(table, outcomes, &merged, run)?;
            // An entry below every outcome changes no row.
            let is_unchanged = outcomes
                .iter()
                .zip(values)
                .all(|(row, &value)| row.is_exact() && row.lower == value);
            let recorded = (!is_unchanged).then_some(y);
            RegressorFit {
                params: self,
                table,
                name: "y",
                y: values,
                recorded,
                analysis: None,
                run,
            }
            .fit_merged_rows(&merged, (&sample, &finite_ends), out_of_bag)
        })
    }

    fn build_imputation<'a>(&'a self, table: &'a Table, run: &'a Run) -> Imputation<'a> {
        let plan = FoldPlan::new(self.preset, self.seed);
        Imputation { table, outcome: &self.outcome, name: "y", plan, is_provisional: false, run }
    }

    /// An honest fit imputes its construction rows and its estimation rows separately, so that neither
    /// depends on the other's outcomes.
    fn impute_outcomes(
        &self,
        table: &Table,
        y: &[Censored],
        sample: &Sample,
        run: &Run,
    ) -> Result<Vec<f64>> {
        // With an exposure or an offset, the location model alone sets each mean.
        let is_provisional = self.center != Center::No && !self.has_known_terms();
        let imputation = Imputation { is_provisional, ..self.build_imputation(table, run) };
        if !self.honest || self.honest_fraction == 0.0 {
            return imputation.impute_outcomes(y, None, sample);
        }
        let HonestSplit { construction_rows, estimation_rows } =
            HonestSplit::new(sample, self.honest_fraction, self.seed);
        let mut values = vec![0.0; y.len()];
        for (name, rows) in [
            ("y, in its construction rows,", construction_rows),
            ("y, in its estimation rows,", estimation_rows),
        ] {
            if rows.is_empty() {
                continue;
            }
            let imputed = Imputation { name, ..imputation }.impute_outcomes(
                &gather_rows(y, &rows),
                None,
                &sample.select_rows(&rows),
            )?;
            rows.iter().zip(imputed).for_each(|(&row, value)| values[row as usize] = value);
        }
        Ok(values)
    }
}

impl RegressorFit<'_> {
    /// Returns `y`, the outcomes of `sample`, with each draw replaced by one around the location that `model`
    /// gave `rows`. The error of the first imputation's location would otherwise widen the residuals.
    pub(super) fn redraw_outcomes<'y>(
        &self,
        y: &'y [f64],
        model: &PartitionRegressor,
        rows: &TransformedRows,
        sample: &Sample,
    ) -> Result<Cow<'y, [f64]>> {
        let has_location = model.location_scale.is_some();
        let Some(recorded) =
            self.recorded.filter(|_| has_location || self.params.center != Center::No)
        else {
            return Ok(y.into());
        };
        let recorded = &sample.gather_values(recorded);
        // The rows of one fold can all be open at one end.
        if sample.require_informative_rows(self.name, recorded).is_err() {
            return Ok(y.into());
        }
        let typical_values =
            has_location.then(|| compute_typical_values(&model.build_outcome_encoding(), rows, y));
        let imputation = self.params.build_imputation(self.table, self.run);
        let draws = imputation.impute_outcomes(recorded, typical_values.as_deref(), sample)?;
        // The support was inferred from the first draws.
        let Support { lower, upper, .. } = *model.support;
        let bounds = lower.unwrap_or(f64::MIN)..=upper.unwrap_or(f64::MAX);
        let pairs = draws.into_iter().zip(y);
        Ok(pairs.map(|(draw, &first)| if bounds.contains(&draw) { draw } else { first }).collect())
    }
}

/// Returns each row's outcome at the median standardized residual of `y`, or for counts its mean.
fn compute_typical_values(
    encoding: &OutcomeEncoding,
    rows: &TransformedRows,
    y: &[f64],
) -> Vec<f64> {
    let standardized = encoding.standardize_outcomes(rows, y, !encoding.is_count);
    let pairs = standardized.into_iter().flatten().zip(y);
    let mut residuals: Vec<f64> = pairs
        .filter_map(|(residual, &y)| {
            encoding.support.find_atom_index(y).is_none().then_some(residual)
        })
        .collect();
    residuals.sort_unstable_by(f64::total_cmp);
    let median = residuals.get(residuals.len() / 2).unwrap_or(&0.0);
    rows.location_scale.iter().map(|[shift, scale]| shift + scale * median).collect()
}

/// Whether the sample's rows have at most half as many distinct feature vectors.
fn has_coarse_features(table: &Table, sample: &Sample) -> bool {
    let mut hashes = vec![0; sample.len()];
    table.columns().iter().for_each(|column| column.extend_hashes(sample.rows(), &mut hashes));
    2 * FxHashSet::from_iter(hashes).len() <= sample.len()
}
