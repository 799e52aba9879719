//! Fits a joint model: first the marginals, then the copula on the training rows' out-of-bag
//! quantile levels.

use std::sync::Arc;

use super::copula::{
    BinnedLevels, CopulaTrainingData, FittedFactor, assign_level_bins, build_level_axis,
    compute_level_ranges,
};
use super::dataset::JointDataset;
use super::model::build_table_feature_infos;
use super::out_of_bag::JointInBagState;
use super::{
    Copula, JointDistribution, JointMarginal, JointRegressor, OutcomeLayout, Target,
    UnconditionalMarginal,
};
use crate::base::error::ensure;
use crate::base::rng::{Rng, StreamKey};
use crate::data::sampling::SamplingUnits;
use crate::data::{Binning, RowInfo, Sample, Table};
use crate::density::LeafUpdate;
use crate::distribution::Distribution;
use crate::outcome::OutcomeSpec;
use crate::partition::marginal::{HonestFit, MarginalInBagState, MarginalModel};
use crate::partition::{Center, Importances, PartitionParams};
use crate::{Amount, Error, Result, Run};

/// Up to this many rows, the copula is trained on all of them.
const MAX_ROWS_WITHOUT_SUBSAMPLING: f64 = 30_000.0;
/// A reliable quantile level needs this expected number of trees for which the row is out of bag.
const MIN_OOB_TREES: f64 = 3.0;
/// The boxes of a forest on the product space lose the dependence among more numeric outcomes.
const MAX_PRODUCT_SPACE_OUTCOMES: usize = 3;

impl PartitionParams {
    /// Fits the joint distribution of `targets` given `table`. Each target has its own type, so
    /// [`outcome`](Self::outcome) is ignored.
    pub fn fit_joint(
        &self,
        table: &Table,
        targets: &[Target],
        info: RowInfo,
        run: &Run,
    ) -> Result<JointRegressor> {
        let fit = JointFit::new(self, table, targets, info, false, run)?;
        let (model, _) =
            run.run_in_pool(|| self.fit_with_honesty(&fit, &fit.dataset.sample, false))?;
        Ok(model)
    }

    /// Like [`fit_joint`](Self::fit_joint), and also returns each training row's out-of-bag
    /// distribution.
    pub fn fit_joint_out_of_bag(
        &self,
        table: &Table,
        targets: &[Target],
        info: RowInfo,
        run: &Run,
    ) -> Result<(JointRegressor, JointDistribution)> {
        self.require_out_of_bag()?;
        let fit = JointFit::new(self, table, targets, info, true, run)?;
        let (model, mut predictions) =
            run.run_in_pool(|| self.fit_with_honesty(&fit, &fit.dataset.sample, true))?;
        predictions.append_dropped_rows(|| model.predict_distribution(table, run))?;
        Ok((model, JointDistribution::concat(predictions.batches).select_rows(&predictions.order)?))
    }
}

struct JointFit<'a> {
    params: &'a PartitionParams,
    table: &'a Table<'a>,
    dataset: JointDataset<'a>,
    /// One for each outcome.
    specs: Vec<OutcomeSpec>,
    /// Whether the model is one forest on the product of the outcomes.
    is_product_space: bool,
    run: &'a Run,
}

struct FittedMarginal {
    marginal: JointMarginal,
    /// `None` for an unconditional marginal.
    in_bag_state: Option<MarginalInBagState>,
    /// The quantile levels of the copula's training rows; `None` for a conditioning outcome.
    levels: Option<BinnedLevels>,
}

impl<'a> JointFit<'a> {
    fn new(
        params: &'a PartitionParams,
        table: &'a Table<'a>,
        targets: &[Target],
        info: RowInfo,
        out_of_bag: bool,
        run: &'a Run,
    ) -> Result<Self> {
        let sample = Sample::new(table.row_count(), info)?;
        params.validate(table.columns().len())?;
        ensure!(
            !params.has_constraints(),
            Parameter,
            "monotonic_cst needs one outcome, got {}; fit a model for each outcome",
            targets.len()
        );
        let numeric_count =
            targets.iter().filter(|target| !target.variable.is_categorical()).count();
        let is_product_space = params.center == Center::No
            && (numeric_count <= MAX_PRODUCT_SPACE_OUTCOMES || specifies_one_tree(params));
        let variables = targets.iter().map(|target| target.variable.clone()).collect();
        // The rules of a tree that lists its nodes must be conditions on the features alone.
        let lists_nodes = params.center == Center::No && params.tree_count() == 1;
        let layout = Arc::new(OutcomeLayout::new(variables, !is_product_space && !lists_nodes)?);
        let gather_outcomes = |sample: &Sample| {
            targets.iter().map(|target| target.gather_values(sample)).collect::<Result<Vec<_>>>()
        };
        let outcomes = gather_outcomes(&sample)?;
        let sample = params.merge_copies(
            table,
            &outcomes.iter().map(|values| &values[..]).collect::<Vec<_>>(),
            sample,
            out_of_bag,
        );
        let dataset = JointDataset {
            layout,
            features: table.columns().iter().collect(),
            outcome_values: gather_outcomes(&sample)?,
            sample,
        };
        let specs = targets.iter().map(|target| target.spec.clone()).collect();
        Ok(Self { params, table, dataset, specs, is_product_space, run })
    }

    /// Returns the copula's training rows, sorted. On a large table a subsample suffices.
    fn draw_copula_rows(&self, sample: &Sample) -> Vec<u32> {
        let fraction = match self.is_product_space {
            true => 1.0,
            false => libm::pow(MAX_ROWS_WITHOUT_SUBSAMPLING / sample.len() as f64, 0.6).min(1.0),
        };
        let units = SamplingUnits::new(sample);
        let mut rng = Rng::new(self.params.seed, StreamKey::CopulaRows, 0);
        units.split_rows(Amount::Fraction(fraction).resolve_count(units.len()), &mut rng).0
    }

    fn fit_marginal(
        &self,
        dataset: &JointDataset,
        outcome: usize,
        copula_rows: &[u32],
    ) -> Result<FittedMarginal> {
        let (layout, target, run) = (&dataset.layout, dataset.get_target(outcome), self.run);
        let params =
            &PartitionParams { outcome: self.specs[outcome].clone(), ..self.params.clone() };
        let bin_levels = |axis, predict: &(dyn Fn(&[u32]) -> Result<Distribution> + Sync)| {
            let ranges = compute_level_ranges(target.y, copula_rows, predict, run)?;
            let rows = copula_rows.iter().copied();
            let bins = assign_level_bins(outcome, rows, &ranges, &axis, params.seed);
            let ranges = if self.is_product_space { vec![] } else { ranges };
            Ok::<_, Error>(BinnedLevels { axis, bins, ranges })
        };
        if self.is_product_space {
            let (marginal, axis) = UnconditionalMarginal::fit(params, target)?;
            let levels = Some(bin_levels(axis, &|rows| marginal.repeat_rows(rows.len()))?);
            let marginal = JointMarginal::Unconditional(marginal);
            return Ok(FittedMarginal { marginal, in_bag_state: None, levels });
        }
        let table = dataset.build_marginal_table(outcome)?;
        let (model, state) = MarginalModel::fit(params, &table, target, run)?;
        let axis = build_level_axis(params, target.sample);
        let levels = if layout.is_conditioning(outcome) {
            None
        } else if layout.list_copula_outcomes().len() == 1 {
            // The copula of a single outcome is uniform, whatever its levels are.
            Some(BinnedLevels { axis, bins: vec![0; copula_rows.len()], ranges: vec![] })
        } else if let Some(surrogate_params) = build_surrogate_params(params, target.sample) {
            let (surrogate, state) = MarginalModel::fit(&surrogate_params, &table, target, run)?;
            Some(bin_levels(axis, &|rows| Ok(surrogate.predict_out_of_bag(&state, rows)))?)
        } else {
            Some(bin_levels(axis, &|rows| Ok(model.predict_out_of_bag(&state, rows)))?)
        };
        let marginal = JointMarginal::Conditional(model);
        Ok(FittedMarginal { marginal, in_bag_state: Some(state), levels })
    }
}

impl HonestFit for JointFit<'_> {
    type Model = JointRegressor;
    type InBagState = JointInBagState;
    type Batch = JointDistribution;

    fn fit_partition(
        &self,
        rows: Option<&[u32]>,
        sample: &Sample,
    ) -> Result<(JointRegressor, JointInBagState)> {
        let &Self { params, table, run, .. } = self;
        let dataset = self.dataset.select_rows(rows, sample);
        let (layout, copula_rows) = (dataset.layout.clone(), self.draw_copula_rows(sample));
        let binning = Binning::fit(table, sample, params.max_bins, run)?;

        let fit_marginal = |outcome| self.fit_marginal(&dataset, outcome, &copula_rows);
        let (mut marginals, mut marginal_states, mut levels) = (vec![], vec![], vec![]);
        for fitted in run.map(0..layout.outcome_count(), fit_marginal)? {
            marginals.push(fitted.marginal);
            marginal_states.push(fitted.in_bag_state);
            levels.push(fitted.levels);
        }

        let copula_dataset =
            dataset.select_rows(Some(&copula_rows), &sample.select_rows(&copula_rows));
        let copula_data = CopulaTrainingData {
            feature_infos: Copula::build_feature_infos(
                &build_table_feature_infos(&binning),
                &layout,
            ),
            features: copula_dataset.encode_copula_features(&binning, table, run)?,
            sample: &copula_dataset.sample,
            levels,
        };
        let fitted_factors = match self.is_product_space {
            true => vec![copula_data.fit_product_forest(params, run)?],
            false => copula_data.fit_factors(params, run)?,
        };

        let importances =
            combine_importances(&marginals, &fitted_factors, binning.features().len());
        let (factors, copula_masks) =
            fitted_factors.into_iter().map(|fitted| (fitted.factor, fitted.in_bag_masks)).unzip();
        let (copula, seed) = (Arc::new(Copula { factors }), params.seed);
        let state = JointInBagState {
            construction_rows: rows.map(<[u32]>::to_vec),
            sample: sample.clone(),
            marginal_states,
            copula_rows,
            copula_masks,
        };
        Ok((JointRegressor { binning, layout, marginals, copula, importances, seed }, state))
    }

    fn estimate_leaves(
        &self,
        model: &mut JointRegressor,
        rows: &[u32],
        sample: &Sample,
    ) -> Result<()> {
        let dataset = &self.dataset.select_rows(Some(rows), sample);
        model.estimate_leaves(self.table, dataset, LeafUpdate::Estimate, self.run)
    }

    fn predict_out_of_bag(
        &self,
        model: &JointRegressor,
        state: &JointInBagState,
    ) -> Result<JointDistribution> {
        let dataset = self.dataset.select_rows(state.construction_rows.as_deref(), &state.sample);
        state.predict_out_of_bag(model, self.table, &dataset, self.run)
    }

    fn predict(&self, model: &JointRegressor, sample: &Sample) -> Result<JointDistribution> {
        model.predict_rows(self.table, sample.rows(), self.run)
    }
}

/// Whether `params` set the size or the smoothing of a single tree, and so ask for that tree alone.
fn specifies_one_tree(params: &PartitionParams) -> bool {
    let is_limited = params.max_leaves.or(params.max_depth).is_some() || params.min_gain.is_some();
    params.tree_count() == 1 && (is_limited || params.smoothing.is_some())
}

/// If `params` leave a row out of too few trees, returns the parameters of a surrogate forest that
/// supplies the quantile levels instead.
fn build_surrogate_params(params: &PartitionParams, sample: &Sample) -> Option<PartitionParams> {
    let drawn_fraction = params.build_bagging(sample, 0..0).unit_count as f64
        / SamplingUnits::new(sample).len() as f64;
    let oob_fraction =
        if params.bootstrap { libm::exp(-drawn_fraction) } else { 1.0 - drawn_fraction };
    (oob_fraction * (params.tree_count() as f64) < MIN_OOB_TREES).then(|| PartitionParams {
        n_estimators: Some(16),
        max_samples: Some(Amount::Fraction(0.7)),
        bootstrap: false,
        ..params.clone()
    })
}

/// Sums the importances of the marginals, each of which counts as one nat, and the gains of the
/// copula's splits on features.
fn combine_importances(
    marginals: &[JointMarginal],
    factors: &[FittedFactor],
    feature_count: usize,
) -> Importances {
    let sum_marginals = |get_values: fn(&Importances) -> &Vec<f64>| -> Vec<f64> {
        let models = marginals.iter().filter_map(JointMarginal::as_conditional);
        let values = models.map(|model| get_values(model.importances()));
        (0..feature_count).map(|index| values.clone().map(|values| values[index]).sum()).collect()
    };
    let location = sum_marginals(|importances| &importances.location);
    let mut shape = sum_marginals(|importances| &importances.shape);
    let mut overall = sum_marginals(|importances| &importances.overall);
    for factor in factors {
        for sums in [&mut shape, &mut overall] {
            sums.iter_mut().zip(&factor.feature_gains).for_each(|(sum, gain)| *sum += gain);
        }
    }
    let overall = Importances::new(&[], 0.0, &overall).overall;
    Importances { overall, ..Importances::new(&location, 0.0, &shape) }
}
