//! Estimates the leaves of a joint model from new rows, keeping its trees.

use std::sync::Arc;

use super::copula::{GaussianTrainingData, assign_level_bins, compute_level_ranges};
use super::dataset::JointDataset;
use super::{CopulaFactor, JointMarginal, JointRegressor, OutcomeVariable, Target};
use crate::base::error::{bail, ensure};
use crate::base::rng::{Rng, StreamKey};
use crate::data::sampling::SamplingUnits;
use crate::data::{RowInfo, RowSelection, Sample, Table};
use crate::density::{LeafUpdate, TrainingData};
use crate::dependence::merge_copies;
use crate::{Result, Run};

/// The number of folds over which quantile levels are cross-fitted.
const LEVEL_FOLD_COUNT: usize = 3;

impl JointRegressor {
    /// Keeps all trees and location models, and estimates the leaves and the copula's correlations
    /// from these rows alone. `targets` are matched by name. Their declared types are ignored, and
    /// their labels must equal those of the fit.
    pub fn reestimate(
        &mut self,
        table: &Table,
        targets: &[Target],
        info: RowInfo,
        run: &Run,
    ) -> Result<()> {
        self.reestimate_rows(table, targets, info, LeafUpdate::Replace, run)
    }

    /// Like [`reestimate`](Self::reestimate), but shrinks fewer rows than the fit had toward its
    /// estimates, unless they show that the distribution has changed.
    pub fn reestimate_with_shrinkage(
        &mut self,
        table: &Table,
        targets: &[Target],
        info: RowInfo,
        run: &Run,
    ) -> Result<()> {
        self.reestimate_rows(table, targets, info, LeafUpdate::Shrink, run)
    }

    fn reestimate_rows(
        &mut self,
        table: &Table,
        targets: &[Target],
        info: RowInfo,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<()> {
        let mut models = self.marginals.iter().filter_map(|marginal| marginal.as_conditional());
        let equalizes_tiers = models.any(|model| model.equalizes_weight_tiers());
        let mut sample = Sample::from_table(table, info, equalizes_tiers)?;
        for target in targets {
            self.layout.find_outcome(&target.variable.name)?;
        }
        let gather_outcomes = |sample: &Sample| -> Result<Vec<_>> {
            self.variables()
                .iter()
                .map(|variable| find_target(targets, variable)?.gather_values(sample))
                .collect()
        };
        if update == LeafUpdate::Shrink {
            let outcomes = gather_outcomes(&sample)?;
            sample = merge_copies(
                table,
                &Vec::from_iter(outcomes.iter().map(|values| &values[..])),
                sample,
            );
        }
        let dataset = JointDataset {
            outcome_values: gather_outcomes(&sample)?,
            layout: self.layout.clone(),
            features: self.binning.align_columns(table)?,
            sample,
        };
        run.run_in_pool(|| self.estimate_leaves(table, &dataset, update, run))
    }

    /// Leaves the model unchanged on error.
    pub(super) fn estimate_leaves(
        &mut self,
        table: &Table,
        dataset: &JointDataset,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<()> {
        let outcomes = 0..self.layout.outcome_count();
        let marginals =
            run.map(outcomes, |outcome| self.reestimate_marginal(outcome, dataset, update, run))?;
        let features = &dataset.encode_copula_features(&self.binning, table, run)?;
        let has_fitted_marginals = self.marginals[0].as_conditional().is_some();
        let (sample, mut copula) = (&dataset.sample, (*self.copula).clone());
        for factor in &mut copula.factors {
            match factor {
                // A copula factor without splits is uniform, whatever its counts are.
                CopulaFactor::Forest(factor)
                    if has_fitted_marginals
                        && factor.forest.leaf_count() == factor.forest.trees.len() => {}
                CopulaFactor::Forest(factor) => {
                    let axes = factor.outcomes.iter().zip(factor.axes());
                    let outcome_bins = &run.map(axes, |(&outcome, axis)| {
                        let ranges = self.cross_fit_levels(outcome, dataset, update, run)?;
                        Ok(assign_level_bins(
                            outcome,
                            0..sample.len() as u32,
                            &ranges,
                            axis,
                            self.seed,
                        ))
                    })?;
                    factor.reestimate(
                        TrainingData { features, outcome_bins, sample },
                        update,
                        run,
                    )?;
                }
                CopulaFactor::Gaussian(factor) => {
                    let ranges = run.map(&factor.outcomes, |&outcome| {
                        self.cross_fit_levels(outcome, dataset, update, run)
                    })?;
                    let ranges = ranges.iter().map(Vec::as_slice).collect();
                    // Like a forest's axes, the lattice is kept.
                    let mut estimated = GaussianTrainingData::new(ranges, sample, self.seed)
                        .fit_factor(factor.outcomes.clone(), Some(factor.lattice.clone()));
                    if update == LeafUpdate::Shrink {
                        estimated.shrink_toward(factor, sample.len());
                    }
                    *factor = estimated;
                }
            }
        }
        (self.marginals, self.copula) = (marginals, Arc::new(copula));
        Ok(())
    }

    /// Returns a copy of the marginal of `outcome` whose leaves are estimated from `dataset`.
    fn reestimate_marginal(
        &self,
        outcome: usize,
        dataset: &JointDataset,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<JointMarginal> {
        let mut marginal = self.marginals[outcome].clone();
        let table = dataset.build_marginal_table(outcome)?;
        marginal.reestimate(&table, dataset.get_target(outcome), update, run)?;
        Ok(marginal)
    }

    /// Returns the range of each row's quantile level, under a marginal whose leaves are
    /// estimated from the other folds.
    fn cross_fit_levels(
        &self,
        outcome: usize,
        dataset: &JointDataset,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<Vec<[f64; 2]>> {
        let (sample, y) = (&dataset.sample, &dataset.outcome_values[outcome]);
        let table = dataset.build_marginal_table(outcome)?;
        let mut rng = Rng::new(self.seed, StreamKey::QuantileLevelFolds, 0);
        let folds = SamplingUnits::new(sample).assign_folds(LEVEL_FOLD_COUNT, &mut rng);
        let mut ranges = vec![[0.0; 2]; sample.len()];
        for fold in 0..LEVEL_FOLD_COUNT as u8 {
            let (fold_rows, other_rows): (Vec<u32>, Vec<u32>) =
                (0..sample.len() as u32).partition(|&row| folds[row as usize] == fold);
            let other_folds =
                dataset.select_rows(Some(&other_rows), &sample.select_rows(&other_rows));
            let marginal = self.reestimate_marginal(outcome, &other_folds, update, run)?;
            let predictor = marginal.build_predictor(&table)?;
            let predict = |rows: &[u32]| {
                let table_rows: Vec<u32> =
                    rows.iter().map(|&row| sample.rows().get(row as usize) as u32).collect();
                predictor.predict_rows(RowSelection::Indices(&table_rows))
            };
            let fold_ranges = compute_level_ranges(y, &fold_rows, predict, run)?;
            fold_rows
                .iter()
                .zip(fold_ranges)
                .for_each(|(&row, range)| ranges[row as usize] = range);
        }
        Ok(ranges)
    }
}

fn find_target<'t, 'a>(
    targets: &'t [Target<'a>],
    variable: &OutcomeVariable,
) -> Result<&'t Target<'a>> {
    let name = &variable.name;
    let Some(target) = targets.iter().find(|target| target.variable.name == *name) else {
        bail!(Input, "y lacks the outcome {name:?}");
    };
    ensure!(
        target.variable == *variable,
        Input,
        "the labels of {name} differ from those of the fit"
    );
    Ok(target)
}
