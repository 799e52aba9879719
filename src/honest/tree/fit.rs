//! Fits a single honest tree: splits the rows, grows the structure on the construction rows, and
//! estimates the leaves on the estimation rows.

use super::HonestTree;
use super::estimation::{EstimatedLeaves, RowsWithLeaves};
use crate::base::rng::{Rng, StreamKey};
use crate::data::sampling::HonestSplit;
use crate::data::{BinnedTable, Binning, Feature, Sample};
use crate::honest::grow::leaf_size::{
    CentralMoments, compute_median_weight, compute_skewed_leaf_size, compute_squared_skewness,
    compute_tree_leaf_size,
};
use crate::honest::grow::{ConstructionRows, HonestGrower, compute_importances};
use crate::honest::{
    Estimand, EstimatedTree, GrownTree, HonestTreeParams, IndependentSample, Labels, Mean,
    OutcomeNormalizer,
};
use crate::tree::LeafFinder;
use crate::{Result, RowInfo, Run, Table};

impl HonestTreeParams {
    /// Fits a tree to the features `table` and the outcomes `y`, with the weights and groups in
    /// `info`.
    pub fn fit(&self, table: &Table, y: &[f64], info: RowInfo, run: &Run) -> Result<HonestTree> {
        self.validate()?;
        let (sample, dependences) = match self.honest_fraction > 0.0 {
            true => IndependentSample::find(table, y, Sample::new(table.row_count(), info)?, run)?,
            false => (Sample::new(table.row_count(), info)?, vec![]),
        };
        let outcomes = sample.gather_outcome("y", y)?;
        let split = HonestSplit::new(&sample, self.honest_fraction, self.seed);
        let mut tree = self.fit_estimand(table, &sample, &split, &Mean(y), run)?;
        if tree.compute_outcome_std_dev() == 0.0 && outcomes.iter().any(|&y| y != outcomes[0]) {
            // The outcome varies, but no estimation row shows by how much: there is no interval.
            tree.leaf_errors.iter_mut().flatten().for_each(|error| error.degrees_of_freedom = 0);
        }
        Ok(HonestTree { dependences, ..tree })
    }

    /// Fits a tree of `estimand` to the two parts of `sample` in `split`. The parameters must be valid.
    pub(crate) fn fit_estimand(
        &self,
        table: &Table,
        sample: &Sample,
        split: &HonestSplit,
        estimand: &dyn Estimand,
        run: &Run,
    ) -> Result<HonestTree> {
        let construction = sample.select_rows(&split.construction_rows);
        let tree = self.construct_tree(table, estimand, &construction, run)?;
        if split.estimation_rows.is_empty() {
            return Ok(tree);
        }
        tree.estimate_leaves(table, estimand, &sample.select_rows(&split.estimation_rows), run)
    }

    /// Returns a tree whose bins, splits and leaf means all come from the rows in `sample`.
    fn construct_tree(
        &self,
        table: &Table,
        estimand: &dyn Estimand,
        sample: &Sample,
        run: &Run,
    ) -> Result<HonestTree> {
        let mut binning = Binning::fit(table, sample, self.max_bins, run)?;
        let binned = binning.encode_sample(table, sample, run)?;
        let labels = estimand.relabel(sample);
        let normalizer = OutcomeNormalizer::from_outcomes(&labels.values);
        let grown =
            self.grow_structure(binning.features(), &binned, &labels, normalizer, sample, run)?;

        let all_rows: Vec<u32> = (0..sample.len() as u32).collect();
        let mut leaves = vec![0; sample.len()];
        LeafFinder::new(&grown.structure).find_leaves(&binned, &all_rows, &mut leaves);
        let rows = RowsWithLeaves {
            sample: &labels.sample,
            leaves: &leaves,
            y: &labels.values,
            normalizer,
        };
        let leaf_sums = rows.compute_leaf_sums(grown.structure.leaf_count());

        binning.retain_features(grown.structure.iter_split_features());
        Ok(HonestTree {
            importances: compute_importances([&grown], binning.features().len()),
            construction_row_counts: leaf_sums.iter().map(|sums| sums.row_count).collect(),
            tree: EstimatedTree::new(grown.structure, leaf_sums),
            empty_leaf: self.empty_leaf,
            leaf_errors: None,
            dependences: vec![],
            binning,
            normalizer,
        })
    }

    /// Grows the structure on `sample`, whose rows are `binned` and `labels`. If `min_samples_leaf` is
    /// unset and the outcome is skewed, grows it a second time with larger leaves.
    fn grow_structure(
        &self,
        features: &[Feature],
        binned: &BinnedTable,
        labels: &Labels,
        normalizer: OutcomeNormalizer,
        sample: &Sample,
        run: &Run,
    ) -> Result<GrownTree> {
        let y = &*labels.values;
        let weights: Vec<f64> = (0..y.len()).map(|row| labels.sample.get_weight(row)).collect();
        // Without an honest split, integer weights must be exactly equivalent to repeated rows.
        let is_honest = self.honest_fraction > 0.0;
        let row_weight = if is_honest { compute_median_weight(sample.weights()) } else { 1.0 };
        let row_count = if is_honest { sample.len() as f64 } else { sample.compute_total_weight() };

        let grow_with_min_leaf_weight = |min_leaf_weight: f64| {
            let grower = HonestGrower {
                params: self,
                features,
                normalizer,
                min_leaf_weight: Some(min_leaf_weight),
                row_weight,
                uses_gain_prior: false,
                limits_category_splits: false,
                reports_progress: true,
            };
            run.add_progress_total(sample.len() as u64);
            let rng = Rng::new(self.seed, StreamKey::HonestTreeGrowth, 0);
            grower.grow_tree(ConstructionRows { binned, y, weights: &weights }, rng, run)
        };
        if let Some(min_samples_leaf) = self.min_samples_leaf {
            return grow_with_min_leaf_weight(min_samples_leaf);
        }
        let leaf_size = compute_tree_leaf_size(row_count);
        let grown = grow_with_min_leaf_weight(leaf_size * row_weight)?;

        let offsets: Vec<f64> = y.iter().map(|&y| normalizer.to_offset(y)).collect();
        let variance = CentralMoments::new(&offsets, &weights).variance;
        let unexplained_fraction = 1.0 - grown.gains.iter().sum::<f64>() / variance;
        let frequencies = if is_honest { vec![1.0; sample.len()] } else { weights.clone() };
        let squared_skewness = compute_squared_skewness(&offsets, frequencies);
        let skewed_leaf_size =
            compute_skewed_leaf_size(row_count, squared_skewness, unexplained_fraction);
        if skewed_leaf_size > leaf_size {
            return grow_with_min_leaf_weight(skewed_leaf_size * row_weight);
        }
        Ok(grown)
    }
}

impl HonestTree {
    /// Returns a tree with the same splits, whose leaves are estimated from `table` and `y` alone.
    /// The standard errors are valid only if these rows are independent of the construction rows.
    pub fn reestimate(&self, table: &Table, y: &[f64], info: RowInfo, run: &Run) -> Result<Self> {
        let (sample, dependences) =
            IndependentSample::find(table, y, Sample::new(table.row_count(), info)?, run)?;
        Ok(Self { dependences, ..self.estimate_leaves(table, &Mean(y), &sample, run)? })
    }

    /// Returns a copy whose leaf values and standard errors come from the rows in `sample`.
    fn estimate_leaves(
        &self,
        table: &Table,
        estimand: &dyn Estimand,
        sample: &Sample,
        run: &Run,
    ) -> Result<Self> {
        let table_leaves = self.apply(table, run)?;
        let leaves = sample.gather_values(&table_leaves);
        let EstimatedLeaves { normalizer, sums, errors } =
            EstimatedLeaves::new(estimand, sample, &leaves, self.tree.leaf_sums.len());
        Ok(Self {
            leaf_errors: Some(errors),
            tree: EstimatedTree::new(self.tree.structure.clone(), sums),
            normalizer,
            ..self.clone()
        })
    }
}
