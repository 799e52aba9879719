//! A boosting run, which advances one round at a time. The caller decides when to stop.

mod step;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::atoms::QuantileAtom;
use super::bundles::FeatureBundles;
use super::early_stopping::TrainValidationSplit;
use super::grid::FeatureGrid;
use super::grower::{BoostedTreeGrower, BoostingContext, TreeSkeleton};
use super::leaf_updates::RowLister;
use super::monotonic::compute_bounded_updates;
use super::quantization::RowGradients;
use super::regularization::AutoRegularization;
use super::scores::ScoreTracker;
use super::subgradients::SubgradientState;
use super::subsample::draw_in_bag_mask;
use super::{BoosterConfig, BoostingDataset};
use crate::base::memory::MemoryReserve;
use crate::base::rng::{Rng, StreamKey};
use crate::boosting::ensemble::{BoostedTree, TreeEnsemble};
use crate::data::Feature;
use crate::loss::CustomLoss;
use crate::tree::{LeafId, RowStorage, TreeStructure};
use crate::{Result, Run};

/// The weight assumed for a class without rows, whose best base score would be −∞.
const EMPTY_CLASS_WEIGHT: f64 = 0.25;
/// Shifting the coarse grids takes a pass over the features, so it is done once in this many.
const ROUNDS_PER_SHIFT: usize = 2;
/// The memory for one row and output: a score, a trial score and two derivatives.
const SCORE_BYTES: usize = 4 * size_of::<f64>();

struct TrainedTree {
    tree: BoostedTree,
    /// The leaf id of every training row, unless there are more than `MAX_U8_LEAVES` leaves.
    leaf_ids: Option<Vec<LeafId>>,
    split_gains: Vec<f64>,
}

/// What a boosted estimator adds to a [`BoosterConfig`].
#[derive(Clone, Copy, Default)]
pub(super) struct BoosterOptions<'a> {
    /// Replaces the configuration's `loss`, which must be squared error.
    pub custom_loss: Option<&'a dyn CustomLoss>,
    pub regularization: AutoRegularization,
}

pub(crate) struct Booster<'a> {
    /// The caller may change the learning rate and the limits on trees between rounds.
    pub config: BoosterConfig,
    train: ScoreTracker<'a>,
    validation: Option<ScoreTracker<'a>>,
    has_integer_weights: bool,
    regularization: AutoRegularization,
    subgradients: SubgradientState,
    bundles: FeatureBundles,
    /// One for each tree that can grow concurrently.
    growers: Vec<BoostedTreeGrower>,
    ensemble: TreeEnsemble,
    /// Indexed by tree, then by split.
    split_gains: Vec<Vec<f64>>,
    /// The mean loss at the base scores, and then after each round.
    pub train_losses: Vec<f64>,
    /// The same for the validation set; empty without one.
    pub validation_losses: Vec<f64>,
}

impl<'a> Booster<'a> {
    /// Starts with no trees, at the base scores that minimize the loss on `train`.
    pub fn new(
        config: BoosterConfig,
        features: &[Feature],
        train: BoostingDataset<'a>,
        validation: Option<BoostingDataset<'a>>,
        run: &Run,
    ) -> Result<Self> {
        let data = TrainValidationSplit { train, validation };
        Self::with_options(BoosterOptions::default(), None, config, features, data, run)
    }

    /// As [`new`](Self::new), but starts at `fixed_base_scores` if there are any.
    pub(super) fn with_options(
        options: BoosterOptions<'a>,
        fixed_base_scores: Option<&[f64]>,
        config: BoosterConfig,
        features: &[Feature],
        data: TrainValidationSplit<'a>,
        run: &Run,
    ) -> Result<Self> {
        let BoosterOptions { custom_loss, regularization } = options;
        let TrainValidationSplit { mut train, validation } = data;
        let row_count = train.y.len() + validation.as_ref().map_or(0, |dataset| dataset.y.len());
        let _reserve = MemoryReserve::new(row_count, config.output_count * SCORE_BYTES)?;
        let track_scores = |dataset, base_scores: &[f64]| {
            ScoreTracker::new(dataset, config.loss, custom_loss, base_scores)
        };
        let base_scores;
        if let Some(scores) = fixed_base_scores {
            base_scores = scores.to_vec();
        } else if config.output_count > 1 {
            base_scores = compute_log_class_priors(&train, config.output_count);
        } else {
            let mut at_zero = track_scores(train, &[0.0]);
            at_zero.evaluate_trial(&[], &[], run)?;
            base_scores = vec![at_zero.find_best_constant(run)?];
            train = at_zero.dataset;
        }

        let grower_count = config.output_count.min(run.thread_count());
        let grids = Vec::from_iter(
            features.iter().map(|feature| FeatureGrid::new(feature, config.max_cells)),
        );
        let mut booster = Self {
            has_integer_weights: train.sample.has_integer_weights(),
            regularization,
            subgradients: SubgradientState::default(),
            bundles: FeatureBundles::new(&train.features, grids.clone(), run)?,
            train: track_scores(train, &base_scores),
            validation: validation.map(|dataset| track_scores(dataset, &base_scores)),
            growers: (0..grower_count).map(|_| BoostedTreeGrower::new(&grids)).collect(),
            ensemble: TreeEnsemble::new(base_scores),
            split_gains: vec![],
            train_losses: vec![],
            validation_losses: vec![],
            config,
        };
        let train_loss = booster.train.evaluate_trial(&[], &[], run)?;
        booster.commit_round(vec![], train_loss, run)?;
        Ok(booster)
    }

    /// Adds one tree for each output. The training loss never increases.
    pub fn run_round(&mut self, run: &Run) -> Result<()> {
        let round = self.ensemble.round_count();
        let rng = &mut Rng::new(self.config.seed, StreamKey::BoostingRowSample, round as u64);
        let in_bag_mask = draw_in_bag_mask(&self.train.dataset.sample, self.config.subsample, rng);
        if round.is_multiple_of(ROUNDS_PER_SHIFT) {
            self.bundles.shift_grids(&self.train.dataset.features, rng, run)?;
        }
        let previous_loss = self.train_losses[round];
        self.subgradients.assign_subgradients(&mut self.train, previous_loss);

        let (mut trees, mut leaf_ids) = (vec![], vec![]);
        for trained in self.train_trees(&in_bag_mask, run)? {
            trees.push(trained.tree);
            leaf_ids.push(trained.leaf_ids);
            let root_gain = trained.split_gains.first().copied().unwrap_or(0.0);
            self.regularization.relax_split_threshold(root_gain);
            self.split_gains.push(trained.split_gains);
        }
        if let Some(leaf_ids) = &leaf_ids[0] {
            self.subgradients.update_subgradients(&self.train, leaf_ids, &in_bag_mask);
        }
        let mut train_loss = self.backtrack_step(&mut trees, &leaf_ids, previous_loss, run)?;
        if self.regularization.refits_intercept {
            train_loss = self.refit_intercept(&mut trees, train_loss, previous_loss, run)?;
        }
        self.commit_round(trees, train_loss, run)
    }

    /// Moves a booster that has no rounds yet to other base scores.
    pub fn set_base_scores(&mut self, base_scores: &[f64], run: &Run) -> Result<()> {
        let build_shift =
            |(new, old): (&f64, &f64)| BoostedTree::new(TreeStructure::default(), vec![new - old]);
        let shifts =
            base_scores.iter().zip(self.base_scores()).map(build_shift).collect::<Vec<_>>();
        self.train_losses.clear();
        self.validation_losses.clear();
        let train_loss = self.train.evaluate_trial(&shifts, &[], run)?;
        self.commit_round(shifts, train_loss, run)?;
        self.ensemble = TreeEnsemble::new(base_scores.to_vec());
        Ok(())
    }

    pub fn base_scores(&self) -> &[f64] {
        &self.ensemble.base_scores
    }

    /// Returns the total weight of the validation set, or 0 without one.
    pub(super) fn get_validation_weight(&self) -> f64 {
        self.validation.as_ref().map_or(0.0, |validation| validation.total_weight)
    }

    /// Returns a copy of the first `round_count` rounds.
    pub fn copy_ensemble(&self, round_count: usize) -> TreeEnsemble {
        let mut ensemble = TreeEnsemble::new(self.ensemble.base_scores.clone());
        ensemble.trees = self.ensemble.trees[..round_count * self.config.output_count].to_vec();
        ensemble
    }

    /// Returns each feature's total split gain in `rounds`.
    pub fn sum_feature_gains(&self, rounds: Range<usize>) -> Vec<f64> {
        let output_count = self.config.output_count;
        let mut feature_gains = vec![0.0; self.train.dataset.features.feature_count()];
        for index in rounds.start * output_count..rounds.end * output_count {
            let features = self.ensemble.trees[index].structure.iter_split_features();
            for (feature, gain) in features.zip(&self.split_gains[index]) {
                feature_gains[feature as usize] += gain;
            }
        }
        feature_gains
    }

    /// Returns the first `round_count` rounds, and each feature's total split gain in them.
    pub fn into_ensemble(mut self, round_count: usize) -> (TreeEnsemble, Vec<f64>) {
        let feature_gains = self.sum_feature_gains(0..round_count);
        self.ensemble.trees.truncate(round_count * self.config.output_count);
        (self.ensemble, feature_gains)
    }

    /// Limits the cells of each feature's grid to `get_max_cells(its index)` in the later rounds.
    pub fn set_grids(
        &mut self,
        features: &[Feature],
        get_max_cells: impl Fn(usize) -> Option<usize>,
        run: &Run,
    ) -> Result<()> {
        let build_grid = |(index, feature)| FeatureGrid::new(feature, get_max_cells(index));
        let grids = Vec::from_iter(features.iter().enumerate().map(build_grid));
        self.growers.iter_mut().for_each(|grower| *grower = BoostedTreeGrower::new(&grids));
        self.bundles = FeatureBundles::new(&self.train.dataset.features, grids, run)?;
        Ok(())
    }

    /// Appends `trees`, which must be those of the last trial on the training set.
    fn commit_round(&mut self, trees: Vec<BoostedTree>, train_loss: f64, run: &Run) -> Result<()> {
        self.train.accept_trial();
        self.train_losses.push(train_loss);
        if let Some(validation) = &mut self.validation {
            self.validation_losses.push(validation.evaluate_trial(&trees, &[], run)?);
            validation.accept_trial();
        }
        self.ensemble.trees.extend(trees);
        Ok(())
    }

    /// Returns one tree for each output. The growers take outputs from a shared counter.
    fn train_trees(&mut self, in_bag_mask: &[u64], run: &Run) -> Result<Vec<TrainedTree>> {
        let mut growers = std::mem::take(&mut self.growers);
        let threads_per_tree = (run.thread_count() / growers.len()).max(1);
        let next_output = AtomicUsize::new(0);
        let trees_by_grower = run.map(&mut growers, |grower| {
            let mut trees = vec![];
            loop {
                let output = next_output.fetch_add(1, Relaxed);
                if output >= self.config.output_count {
                    return Ok(trees);
                }
                let tree = self.train_tree(output, in_bag_mask, grower, threads_per_tree, run)?;
                trees.push((output, tree));
            }
        });
        self.growers = growers;
        let mut trees: Vec<_> = trees_by_grower?.into_iter().flatten().collect();
        trees.sort_by_key(|&(output, _)| output);
        Ok(trees.into_iter().map(|(_, tree)| tree).collect())
    }

    /// Grows the tree of `output`. Each leaf value is the leaf's update times the learning rate,
    /// except at an atom.
    fn train_tree(
        &self,
        output: usize,
        in_bag_mask: &[u64],
        grower: &mut BoostedTreeGrower,
        thread_count: usize,
        run: &Run,
    ) -> Result<TrainedTree> {
        let Self { config, train, bundles, .. } = self;
        let gradients = RowGradients {
            derivatives: &train.derivatives[output],
            hessian_type: config.loss.get_hessian_type(),
            weights: train.dataset.sample.weights(),
            has_integer_weights: self.has_integer_weights,
            total_weight: train.total_weight,
        };
        let tree_index = self.ensemble.trees.len() + output;
        let context = BoostingContext {
            gradients,
            quantization: gradients.select_quantization(run)?,
            bundles,
            in_bag_mask,
            row_storage: RowStorage::select(config.compute_leaf_limit(), &train.dataset.features),
            rng: Rng::new(config.seed, StreamKey::BoostingTree, tree_index as u64),
            config,
            min_split_gain: self.regularization.min_split_gain,
            thread_count,
            run,
        };
        let skeleton = grower.grow_tree(&train.dataset.features, context)?;
        let mut leaf_values = self.compute_leaf_updates(output, &skeleton, in_bag_mask, run)?;
        let is_unconstrained =
            config.monotonic_constraints.iter().all(|&constraint| constraint == 0);
        let atom = self.regularization.quantile_atom.filter(|_| is_unconstrained);
        for (leaf_id, value) in leaf_values.iter_mut().enumerate() {
            let select_step = |atom: QuantileAtom| {
                atom.select_step(train, &(skeleton.list_leaf_rows)(leaf_id), *value)
            };
            *value *= atom
                .filter(|_| *value != 0.0)
                .and_then(select_step)
                .unwrap_or(config.learning_rate);
        }
        let TreeSkeleton { structure, leaf_ids, split_gains, .. } = skeleton;
        Ok(TrainedTree { tree: BoostedTree::new(structure, leaf_values), leaf_ids, split_gains })
    }

    /// Returns the update of each leaf of `skeleton`, indexed by leaf id.
    fn compute_leaf_updates(
        &self,
        output: usize,
        skeleton: &TreeSkeleton,
        in_bag_mask: &[u64],
        run: &Run,
    ) -> Result<Vec<f64>> {
        let Self { config, train, .. } = self;
        let (leaf_count, l2) = (skeleton.structure.leaf_count(), config.l2_regularization);
        let compute_from_rows =
            |count, list_rows: &RowLister| train.compute_updates(output, count, list_rows, l2, run);
        let is_constrained = |feature: u32| config.get_constraint(feature as usize) != 0;
        if skeleton.structure.iter_split_features().any(is_constrained) {
            return compute_bounded_updates(skeleton, config, compute_from_rows);
        }
        if let Some(leaf_ids) = &skeleton.leaf_ids
            && let Some(updates) =
                train.compute_updates_from_sums(leaf_count, leaf_ids, in_bag_mask, l2, run)?
        {
            return Ok(updates);
        }
        compute_from_rows(leaf_count, &skeleton.list_leaf_rows)
    }
}

/// Returns the log of each class's fraction of the total weight.
fn compute_log_class_priors(dataset: &BoostingDataset, class_count: usize) -> Vec<f64> {
    let total_weight = dataset.sample.compute_total_weight();
    (dataset.sum_class_weights(class_count).into_iter())
        .map(|weight| if weight > 0.0 { weight } else { EMPTY_CLASS_WEIGHT })
        .map(|weight| libm::log(weight / total_weight))
        .collect()
}
