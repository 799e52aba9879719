//! Fits a boosted model to a table: validates the input, bins the features, scales the outcome, and
//! trains the ensemble.

use std::borrow::Cow;

use super::aft_scale::estimate_aft_scale;
use super::booster::BoosterOptions;
use super::dependent_rows::group_dependent_rows;
use super::early_stopping::{BoostingTrainer, MAX_REFIT_ROWS, TrainValidationSplit};
use super::folds::MAX_REGROUPED_ROWS;
use super::outcomes::BoostingOutcome;
use super::regularization::AutoRegularization;
use super::targets::BoostingTargets;
use super::{BoosterConfig, BoostingDataset};
use crate::base::error::ensure;
use crate::boosting::{BoostedModel, BoostingParams, EarlyStopping};
use crate::data::{Binning, Feature, Sample};
use crate::dependence::DependenceType;
use crate::loss::{Link, Loss, LossScaling, Objective, ResolvedLoss};
use crate::{Result, RowInfo, Run, Table};

/// Rows on which the loss is evaluated after each round, and which are not trained on.
#[derive(Clone, Copy, Debug)]
pub struct ValidationSet<'a, Y> {
    /// The features, with the columns of the training table.
    pub table: &'a Table<'a>,
    /// The outcome or the class index of each row.
    pub y: &'a [Y],
    /// The weight of each row. `None` means 1.
    pub weights: Option<&'a [f64]>,
}

/// The objective and the data of one fit.
pub(crate) struct BoostingProblem<'a, Y> {
    pub objective: &'a Objective,
    /// Scores per row: 1, or the number of classes under the softmax.
    pub output_count: usize,
    pub table: &'a Table<'a>,
    /// Outcomes, or class indices.
    pub y: &'a [Y],
    pub info: RowInfo<'a>,
    pub validation: Option<ValidationSet<'a, Y>>,
}

pub(crate) fn fit_model(
    params: &BoostingParams,
    problem: BoostingProblem<impl BoostingOutcome>,
    run: &Run,
) -> Result<BoostedModel> {
    let BoostingProblem { objective, output_count, table, y, info, validation } = problem;
    params.validate(objective, output_count, table.columns().len())?;
    let sample = Sample::new(table.row_count(), info)?;
    let total_weight = sample.compute_total_weight();
    let mut binning = Binning::fit(table, &sample, params.max_bins, run)?;
    for column in [params.exposure, params.offset].into_iter().flatten() {
        binning.ignore_feature(column);
    }
    let features = binning.features();
    params.validate_constrained_features(features, output_count)?;

    let builder = BoosterInputBuilder { params, objective, output_count, binning: &binning };
    let targets = builder.read_targets("y", table, y, sample)?;
    let resolved_loss = objective.resolve_loss(&targets.y, targets.sample.weights())?;
    let (mut loss, custom_loss) = match &resolved_loss {
        ResolvedLoss::BuiltIn(loss) => (*loss, None),
        ResolvedLoss::Custom(custom_loss) => (Loss::Squared, Some(&**custom_loss)),
    };
    targets
        .log_times
        .as_ref()
        .map_or(Ok(()), |y| targets.sample.require_informative_rows("y", y))?;
    let mut scaling = match custom_loss {
        // Log times cannot overflow.
        None if objective.get_aft().is_some() => LossScaling::from_outcomes(loss, &[]),
        None => LossScaling::from_outcomes(loss, &targets.y),
        Some(_) => LossScaling::IDENTITY,
    };
    let mut train = builder.build_dataset(table, targets, scaling, run)?;
    let validation =
        validation.map(|set| builder.build_validation_dataset(set, scaling, run)).transpose()?;

    let (link, row_count) = (objective.link(), train.y.len());
    let mut dependence = None;
    // The folds of a smaller dataset keep duplicates together by themselves.
    if validation.is_none()
        && params.early_stopping != EarlyStopping::No
        && row_count > MAX_REGROUPED_ROWS
    {
        // Entities cost a refit. On a large dataset that pays only where memorizing them makes a
        // probability overconfident.
        let is_categorical = link == Link::Logit;
        let allows_entities = params.early_stopping == EarlyStopping::Auto
            && (is_categorical || row_count <= MAX_REFIT_ROWS);
        dependence =
            group_dependent_rows(&mut train, &binning, table, is_categorical, allows_entities)?;
    }
    let has_entities = dependence
        .as_ref()
        .is_some_and(|found| found.dependence_type != DependenceType::Duplicates);
    if let &Objective::ScaledAft(distribution) = objective {
        loss = Loss::Aft(estimate_aft_scale(distribution, &train, features, params.seed, run)?);
        scaling = LossScaling::from_outcomes(loss, &[]);
    }
    let regularization = match params.early_stopping {
        EarlyStopping::Auto => AutoRegularization::select(loss, link, output_count, &train),
        EarlyStopping::Yes | EarlyStopping::No => AutoRegularization::default(),
    };
    let config = builder.build_config(scaling, regularization, total_weight);
    let options = BoosterOptions { custom_loss, regularization };
    let trainer = BoostingTrainer { params, link, config, options, features, has_entities, run };
    let result = trainer.train_with_early_stopping(TrainValidationSplit { train, validation })?;

    let trees = result.ensemble.trees.iter();
    binning.retain_features(trees.flat_map(|tree| tree.structure.iter_split_features()));
    let total_gain = result.feature_gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    Ok(BoostedModel {
        binning,
        ensemble: result.ensemble,
        encoding_plan: Default::default(),
        link,
        dependences: Vec::from_iter(dependence),
        outcome_scale: scaling.get_scale(),
        aft_scale: Objective::from(loss).get_aft().map(|aft| aft.scale),
        term_columns: params.get_term_columns(),
        importances: result.feature_gains.iter().map(|gain| gain / total_gain).collect(),
        train_losses: scaling.unscale_losses(result.train_losses),
        validation_losses: scaling.unscale_losses(result.validation_losses),
    })
}

/// Builds a booster's inputs, so that the training set, the validation set and the configuration
/// agree on the bins and on the scale of the outcome.
struct BoosterInputBuilder<'a> {
    params: &'a BoostingParams,
    objective: &'a Objective,
    output_count: usize,
    binning: &'a Binning,
}

impl BoosterInputBuilder<'_> {
    /// Returns the targets of the rows of `sample`. `y` has an outcome for each row of `table`, and
    /// `y_name` is its name in error messages.
    fn read_targets<'y, Y: BoostingOutcome>(
        &self,
        y_name: &str,
        table: &Table,
        y: &'y [Y],
        sample: Sample,
    ) -> Result<BoostingTargets<'y>> {
        let outcomes = Y::gather_outcomes(self.objective, y_name, y, &sample)?;
        if self.output_count == 1 {
            self.objective.validate_outcomes(y_name, &outcomes.y, &sample)?;
        }
        let terms =
            self.params.get_term_columns().read_terms(self.binning, table, sample.rows())?;
        BoostingTargets::new(self.objective, y_name, outcomes, terms, sample)
    }

    fn build_dataset<'y>(
        &self,
        table: &Table,
        targets: BoostingTargets<'y>,
        scaling: LossScaling,
        run: &Run,
    ) -> Result<BoostingDataset<'y>> {
        Ok(BoostingDataset {
            features: Cow::Owned(self.binning.encode_sample(table, &targets.sample, run)?),
            y: scaling.scale_outcomes(targets.y),
            ranges: targets.log_times.map(Cow::Owned),
            offsets: targets.score_offsets.map(Cow::Owned),
            sample: Cow::Owned(targets.sample),
        })
    }

    fn build_validation_dataset<'y>(
        &self,
        validation: ValidationSet<'y, impl BoostingOutcome>,
        scaling: LossScaling,
        run: &Run,
    ) -> Result<BoostingDataset<'y>> {
        let ValidationSet { table, y, weights } = validation;
        let row_count = table.row_count();
        ensure!(row_count > 0, Input, "X_val has no rows");
        for (name, length) in
            [("y_val", y.len()), ("sample_weight_val", weights.map_or(y.len(), <[f64]>::len))]
        {
            ensure!(
                length == row_count,
                Input,
                "{name} has {length} rows, but X_val has {row_count}"
            );
        }
        let sample = Sample::new(row_count, RowInfo { weights, groups: None })?;
        self.build_dataset(table, self.read_targets("y_val", table, y, sample)?, scaling, run)
    }

    /// Resolves the parameters for training rows of this `total_weight`, within the bounds of
    /// `regularization`.
    fn build_config(
        &self,
        scaling: LossScaling,
        regularization: AutoRegularization,
        total_weight: f64,
    ) -> BoosterConfig {
        let params = self.params;
        let (loss, l2_regularization) =
            scaling.scale_loss_and_l2(params.l2_regularization.max(regularization.min_l2));
        let is_splittable = |feature: &&Feature| feature.bin_count() > 1;
        let splittable_count = self.binning.features().iter().filter(is_splittable).count();
        BoosterConfig {
            loss,
            output_count: self.output_count,
            learning_rate: params.learning_rate,
            max_leaves: params.max_leaves,
            max_depth: params.max_depth,
            min_samples_leaf: params
                .resolve_min_samples_leaf(total_weight, regularization.min_leaf_weight),
            l2_regularization,
            subsample: params.subsample,
            features_per_split: params.max_features.resolve_count(splittable_count),
            max_cells: None,
            monotonic_constraints: params.monotonic_cst.clone(),
            seed: params.seed,
        }
    }
}
