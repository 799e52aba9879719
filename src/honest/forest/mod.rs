//! A fitted honest forest, and its predictions: a weighted average of the trees' leaf means, with a
//! standard error from the variance between groups of trees.

mod accumulator;
mod assignment;
mod fit;
mod groups;
mod inference;
mod level_bias;
mod prior;
mod skew;

use self::accumulator::{PredictionAccumulator, accumulate_trees};
pub(crate) use self::assignment::{RowAssignment, SampleSizes};
pub(crate) use self::fit::{HonestFitState, HonestRows};
pub(crate) use self::groups::TreeGroups;
pub(crate) use self::inference::ForestInference;
pub(crate) use self::level_bias::LevelBias;
pub(crate) use self::prior::CorrelationPrior;
pub(crate) use self::skew::ForestSkew;
use super::blocks::map_binned_blocks;
use super::estimated_tree::validate_length;
use super::{EmptyLeaf, EstimatedTree, Estimates, LeafSums};
use crate::base::error::ensure;
use crate::data::{BinnedTable, Binning};
use crate::dependence::Dependence;
use crate::{Result, Run, Table, limits};

/// An average of honest trees, each trained on a different subsample.
///
/// A tree is skipped for a row whose leaf is empty. Only if every tree is skipped is the mean a
/// fallback, with no standard error.
///
/// ```
/// use densewood::honest::HonestForestParams;
/// use densewood::{Column, RowInfo, Run, Table};
/// let dose: Vec<f64> = (0..500).map(|row| f64::from(row) / 500.0).collect();
/// let y: Vec<f64> = dose.iter().map(|dose| dose + (1e4 * dose).sin() / 4.0).collect();
/// let (table, run) = (Table::new(vec![Column::floats("dose", &dose)])?, Run::default());
/// let forest = HonestForestParams::default().fit(&table, &y, RowInfo::default(), &run)?;
/// let half_dose = Table::new(vec![Column::floats("dose", &[0.5])])?;
/// let bounds = forest.estimate(&half_dose, &run)?.compute_intervals(0.95)?;
/// assert!(bounds[0] < 0.5 && 0.5 < bounds[1]);
/// # Ok::<(), densewood::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct HonestForest {
    pub(crate) binning: Binning,
    pub(crate) trees: Vec<EstimatedTree>,
    pub(crate) assignment: RowAssignment,
    pub(crate) inference: ForestInference,
    pub(crate) empty_leaf: EmptyLeaf,
    pub(crate) importances: Vec<f64>,
    pub(crate) dependences: Vec<Dependence>,
}

crate::data::impl_check_input!(HonestForest, binning);

impl HonestForest {
    /// Returns each row's predicted mean.
    pub fn predict(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        let blocks = map_binned_blocks(&self.binning, table, 1, run, |binned, rows| {
            self.predict_rows(binned, rows, run)
        })?;
        Ok(blocks.concat())
    }

    /// Returns each row's predicted mean and its standard error.
    pub fn estimate(&self, table: &Table, run: &Run) -> Result<Estimates> {
        let blocks = map_binned_blocks(&self.binning, table, 1, run, |binned, rows| {
            self.estimate_rows(binned, rows, run)
        })?;
        Ok(Estimates::concat_blocks(blocks))
    }

    /// Returns the predicted means of `rows` in `binned`.
    pub(crate) fn predict_rows(
        &self,
        binned: &BinnedTable,
        rows: &[u32],
        run: &Run,
    ) -> Result<Vec<f64>> {
        let groups = self.assignment.groups;
        let accumulators = accumulate_trees::<false>(&self.trees, groups, binned, rows, run)?;
        let means = (accumulators.iter().zip(rows))
            .map(|(accumulator, &row)| self.predict_row(accumulator, binned, row as usize));
        Ok(means.collect())
    }

    /// Returns the predicted means of `rows` in `binned`, and their standard errors.
    pub(crate) fn estimate_rows(
        &self,
        binned: &BinnedTable,
        rows: &[u32],
        run: &Run,
    ) -> Result<Estimates> {
        let groups = self.assignment.groups;
        let pair_counts = groups.count_pairs();
        let accumulators = accumulate_trees::<true>(&self.trees, groups, binned, rows, run)?;
        let mut estimates = Estimates::default();
        for (accumulator, &row) in accumulators.iter().zip(rows) {
            let mean = self.predict_row(accumulator, binned, row as usize);
            let std_error = self.inference.compute_std_error(accumulator, groups, pair_counts);
            estimates
                .push_row(mean, self.inference.complete_error(std_error, binned, row as usize));
        }
        Ok(estimates)
    }

    /// Returns each row's leaf in each tree, as a row-major matrix with one column for each tree.
    pub fn apply(&self, table: &Table, run: &Run) -> Result<Vec<u32>> {
        let tree_count = self.trees.len();
        let blocks = map_binned_blocks(&self.binning, table, tree_count, run, |binned, rows| {
            let mut matrix = vec![0; rows.len() * tree_count];
            let mut leaves = vec![0; rows.len()];
            for (tree_index, tree) in self.trees.iter().enumerate() {
                run.check_cancelled()?;
                tree.get_predictor().leaf_finder.find_leaves(binned, rows, &mut leaves);
                for (matrix_row, &leaf) in matrix.chunks_mut(tree_count).zip(&leaves) {
                    matrix_row[tree_index] = leaf;
                }
            }
            Ok(matrix)
        })?;
        Ok(blocks.concat())
    }

    /// Returns the number of trees.
    pub fn tree_count(&self) -> usize {
        self.trees.len()
    }

    /// Returns each feature's fraction of the decrease in squared error over the construction rows.
    pub fn feature_importances(&self) -> &[f64] {
        &self.importances
    }

    /// Returns the dependence among the training rows that the standard errors account for.
    pub fn dependences(&self) -> &[Dependence] {
        &self.dependences
    }

    #[cfg(feature = "python")]
    pub(crate) fn binning(&self) -> &Binning {
        &self.binning
    }

    /// Validates a loaded model, so that prediction cannot panic.
    pub(crate) fn validate(&self) -> Result<()> {
        self.binning.validate()?;
        self.dependences
            .iter()
            .try_for_each(|found| found.validate(self.binning.features().len()))?;
        let bin_counts = self.binning.get_bin_counts();
        self.trees.iter().try_for_each(|tree| tree.validate(&bin_counts))?;
        let (tree_count, max_trees) = (self.trees.len(), limits::MAX_TREES);
        ensure!(
            (1..=max_trees).contains(&tree_count),
            Format,
            "an honest forest must have 1 to {max_trees} trees, got {tree_count}"
        );
        validate_length("trees", tree_count, self.assignment.groups.tree_count)?;
        self.assignment.validate()?;
        self.inference.validate(&bin_counts)?;
        validate_length("importances", self.importances.len(), bin_counts.len())
    }

    fn predict_row(
        &self,
        accumulator: &PredictionAccumulator,
        binned: &BinnedTable,
        row: usize,
    ) -> f64 {
        let offset =
            accumulator.compute_mean().unwrap_or_else(|| self.compute_fallback_mean(binned, row));
        self.inference.normalizer.to_outcome(offset)
    }

    /// Returns the mean offset for `row` of `binned`, whose leaf is empty in every tree.
    pub(crate) fn compute_fallback_mean(&self, binned: &BinnedTable, row: usize) -> f64 {
        if self.empty_leaf == EmptyLeaf::Nan {
            return f64::NAN;
        }
        let mut sums = LeafSums::default();
        for tree in &self.trees {
            let mean = tree.compute_fallback_mean(self.empty_leaf, binned, row);
            if !mean.is_nan() {
                sums.add_row(mean, 1.0);
            }
        }
        if sums.is_empty() { self.inference.mean_offset } else { sums.compute_mean() }
    }
}
