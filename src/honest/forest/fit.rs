//! Fits an honest forest in steps that can also run on separate workers: fit the shared state, grow
//! each tree, sum the estimation rows into its leaves, and build the forest.

use std::borrow::Cow;

use super::{ForestInference, HonestForest, RowAssignment, SampleSizes};
use crate::base::memory::MemoryReserve;
use crate::base::rng::{Rng, StreamKey, mix_bits};
use crate::data::sampling::SamplingUnits;
use crate::data::{BinnedTable, Binning, Sample, equalize_weight_tiers, gather_rows};
use crate::honest::grow::leaf_size::compute_median_weight;
use crate::honest::grow::{ConstructionRows, HonestGrower, compute_importances};
use crate::honest::{
    Estimand, EstimatedTree, GrownTree, HonestForestParams, IndependentSample, LeafSums, Mean,
    OutcomeNormalizer,
};
use crate::tree::{LeafFinder, TreeStructure};
use crate::{Result, RowInfo, Run, Table};

/// Binned training rows: a whole table, or one worker's part of it.
pub(crate) struct HonestRows<'a> {
    pub binned: Cow<'a, BinnedTable>,
    pub y: Cow<'a, [f64]>,
    pub weights: Option<Cow<'a, [f64]>>,
    /// Equal for the rows of one sampling unit, on every worker.
    pub unit_keys: Cow<'a, [u64]>,
}

impl<'a> HonestRows<'a> {
    /// Reserves the memory for one tree's copy of these rows.
    fn reserve_tree_memory(&self) -> Result<MemoryReserve> {
        MemoryReserve::new(1, self.binned.byte_count() + 32 * self.y.len())
    }

    /// `binned` and `y` have the rows of `sample`.
    pub fn new(binned: Cow<'a, BinnedTable>, y: Cow<'a, [f64]>, sample: &'a Sample) -> Self {
        let units = SamplingUnits::new(sample);
        let hash_unit = |row| mix_bits(units.get_unit_index(row) as u64);
        Self {
            binned,
            y,
            weights: sample.weights().map(Cow::Borrowed),
            unit_keys: (0..sample.len()).map(hash_unit).collect(),
        }
    }

    #[inline]
    pub(super) fn get_weight(&self, row: u32) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row as usize])
    }

    /// Returns the sums of `rows` in each leaf of the tree of `leaf_finder`.
    fn compute_leaf_sums(
        &self,
        rows: &[u32],
        leaf_finder: &LeafFinder,
        normalizer: OutcomeNormalizer,
    ) -> Vec<LeafSums> {
        let mut leaves = vec![0; rows.len()];
        leaf_finder.find_leaves(&self.binned, rows, &mut leaves);
        let mut leaf_sums = vec![LeafSums::default(); leaf_finder.leaf_count()];
        for (&row, leaf) in rows.iter().zip(leaves) {
            let offset = normalizer.to_offset(self.y[row as usize]);
            leaf_sums[leaf as usize].add_row(offset, self.get_weight(row));
        }
        leaf_sums
    }
}

/// The state that all trees of a fit share. The bins depend on the features alone, so they leak
/// nothing about the estimation rows' outcomes.
#[derive(Clone, Debug)]
pub(crate) struct HonestFitState {
    pub params: HonestForestParams,
    pub binning: Binning,
    pub assignment: RowAssignment,
    pub normalizer: OutcomeNormalizer,
    pub median_weight: f64,
    pub unit_count: u64,
}

impl HonestFitState {
    /// `sample` may be a subsample of a training set of these `sizes`. Only the minimum and the
    /// maximum of `y` are used.
    pub fn new(
        params: &HonestForestParams,
        binning: Binning,
        y: &[f64],
        sample: &Sample,
        sizes: SampleSizes,
    ) -> Self {
        Self {
            params: params.clone(),
            binning,
            assignment: RowAssignment::new(params, sizes),
            normalizer: OutcomeNormalizer::from_outcomes(y),
            median_weight: compute_median_weight(sample.weights()),
            unit_count: sizes.unit_count,
        }
    }

    /// Grows tree `tree_index` on its construction rows among `data`.
    pub fn grow_tree(&self, data: &HonestRows, tree_index: usize, run: &Run) -> Result<GrownTree> {
        let params = &self.params.tree;
        let grower = HonestGrower {
            params,
            features: self.binning.features(),
            normalizer: self.normalizer,
            min_leaf_weight: params.min_samples_leaf,
            row_weight: self.median_weight,
            uses_gain_prior: true,
            limits_category_splits: true,
            reports_progress: false,
        };
        let rows = self.assignment.list_construction_rows(tree_index, &data.unit_keys);
        let construction_rows = ConstructionRows {
            binned: &data.binned.select_rows(&rows),
            y: &gather_rows(&data.y, &rows),
            weights: &rows.iter().map(|&row| data.get_weight(row)).collect::<Vec<_>>(),
        };
        let rng = Rng::new(params.seed, StreamKey::HonestTreeGrowth, tree_index as u64);
        grower.grow_tree(construction_rows, rng, run)
    }

    /// Returns the leaf sums of tree `tree_index`, over its estimation rows among `data`.
    pub fn compute_leaf_sums(
        &self,
        data: &HonestRows,
        tree_index: usize,
        structure: &TreeStructure,
    ) -> Vec<LeafSums> {
        let rows = self.assignment.list_estimation_rows(tree_index, &data.unit_keys);
        data.compute_leaf_sums(&rows, &LeafFinder::new(structure), self.normalizer)
    }

    /// Builds the forest from `trees`, in order, each with its leaf sums over the whole training
    /// set. `data` may be a subsample of that set.
    pub fn build_forest(
        &self,
        trees: Vec<(GrownTree, Vec<LeafSums>)>,
        data: &HonestRows,
        run: &Run,
    ) -> Result<HonestForest> {
        let Self { params, binning, assignment, normalizer, unit_count, .. } = self;
        let importances =
            compute_importances(trees.iter().map(|(tree, _)| tree), binning.features().len());
        let trees: Vec<_> = trees
            .into_iter()
            .map(|(tree, leaf_sums)| EstimatedTree::new(tree.structure, leaf_sums))
            .collect();
        let inference = ForestInference::fit(
            &trees,
            assignment,
            *normalizer,
            binning.features(),
            data,
            *unit_count,
            run,
        )?;
        Ok(HonestForest {
            binning: binning.clone(),
            trees,
            assignment: assignment.clone(),
            inference,
            empty_leaf: params.tree.empty_leaf,
            importances,
            dependences: vec![],
        })
    }
}

impl HonestForestParams {
    /// Fits a forest to the features `table` and the outcomes `y`, with the weights and groups in
    /// `info`.
    pub fn fit(&self, table: &Table, y: &[f64], info: RowInfo, run: &Run) -> Result<HonestForest> {
        self.validate()?;
        let sample = equalize_weight_tiers(table, Sample::new(table.row_count(), info)?);
        let fit_binning = |sample: &Sample| Binning::fit(table, sample, self.tree.max_bins, run);
        let IndependentSample { sample, dependences, binning, binned } =
            IndependentSample::from_sample(table, &[("y", y)], sample, fit_binning, run)?;
        let forest = self.fit_estimand(binning, &binned, &sample, &Mean(y), run)?;
        Ok(HonestForest { dependences, ..forest })
    }

    /// Fits a forest of `estimand` to `sample`, whose rows are `binned`. The parameters must be valid.
    pub(crate) fn fit_estimand(
        &self,
        binning: Binning,
        binned: &BinnedTable,
        sample: &Sample,
        estimand: &dyn Estimand,
        run: &Run,
    ) -> Result<HonestForest> {
        let unit_count = SamplingUnits::new(sample).len() as u64;
        let sizes = SampleSizes {
            unit_count,
            growth_row_count: sample.len() as u64,
            growth_unit_count: unit_count,
        };
        let labels = estimand.relabel(sample);
        let state = HonestFitState::new(self, binning, &labels.values, sample, sizes);
        let data = HonestRows::new(Cow::Borrowed(binned), labels.values, &labels.sample);
        run.add_progress_total(self.n_estimators as u64);
        let trees = run.map(0..self.n_estimators, |tree_index| {
            let _reserve = data.reserve_tree_memory()?;
            let tree = state.grow_tree(&data, tree_index, run)?;
            let leaf_sums = state.compute_leaf_sums(&data, tree_index, &tree.structure);
            run.advance_progress(1);
            Ok((tree, leaf_sums))
        })?;
        state.build_forest(trees, &data, run)
    }
}

impl HonestForest {
    /// Returns a forest with the same splits, whose leaves are estimated from `table` and `y`
    /// alone. As in `fit`, each group of trees uses a different half of the rows.
    pub fn reestimate(&self, table: &Table, y: &[f64], info: RowInfo, run: &Run) -> Result<Self> {
        let sample = equalize_weight_tiers(table, Sample::new(table.row_count(), info)?);
        let (sample, dependences) = IndependentSample::find(table, y, sample, run)?;
        let binned = self.binning.encode_sample(table, &sample, run)?;
        let data = HonestRows::new(Cow::Owned(binned), sample.gather_values(y), &sample);
        let assignment = self.assignment.for_reestimation();
        let normalizer = OutcomeNormalizer::from_outcomes(&data.y);
        let trees = run.map(self.trees.iter().enumerate(), |(tree_index, tree)| {
            let _reserve = data.reserve_tree_memory()?;
            let rows = assignment.list_estimation_rows(tree_index, &data.unit_keys);
            let leaf_finder = &tree.get_predictor().leaf_finder;
            let leaf_sums = data.compute_leaf_sums(&rows, leaf_finder, normalizer);
            Ok(EstimatedTree::new(tree.structure.clone(), leaf_sums))
        })?;
        let unit_count = SamplingUnits::new(&sample).len() as u64;
        let features = self.binning.features();
        let inference = ForestInference::fit(
            &trees,
            &assignment,
            normalizer,
            features,
            &data,
            unit_count,
            run,
        )?;
        Ok(Self {
            binning: self.binning.clone(),
            trees,
            assignment,
            inference,
            empty_leaf: self.empty_leaf,
            importances: self.importances.clone(),
            dependences,
        })
    }
}
