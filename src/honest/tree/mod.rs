//! A single honest tree, and its predictions: each row gets its leaf's mean and standard error.

mod estimation;
mod fit;
mod report;
mod std_error;

pub(crate) use self::estimation::EstimatedLeaves;
pub use self::report::LeafReport;
pub(crate) use self::std_error::LeafError;
use super::blocks::map_binned_blocks;
use super::estimated_tree::validate_length;
use super::{EmptyLeaf, EstimatedTree, Estimates, OutcomeNormalizer};
use crate::data::{BinnedTable, Binning};
use crate::dependence::Dependence;
use crate::{Result, Run, Table};

/// A regression tree whose splits are chosen on some rows and whose leaves are estimated on others.
///
/// ```
/// use densewood::honest::HonestTreeParams;
/// use densewood::{Column, RowInfo, Run, Table};
/// let age: Vec<f64> = (0..400).map(f64::from).collect();
/// let y: Vec<f64> = age.iter().map(|age| f64::from(*age >= 200.0) + age.sin() / 4.0).collect();
/// let (table, run) = (Table::new(vec![Column::floats("age", &age)])?, Run::default());
/// let params = HonestTreeParams { max_leaves: Some(2), ..Default::default() };
/// let leaves = params.fit(&table, &y, RowInfo::default(), &run)?.leaves();
/// assert!((leaves[1].mean - 1.0).abs() < 3.0 * leaves[1].std_error);
/// # Ok::<(), densewood::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct HonestTree {
    pub(crate) binning: Binning,
    pub(crate) tree: EstimatedTree,
    pub(crate) normalizer: OutcomeNormalizer,
    pub(crate) empty_leaf: EmptyLeaf,
    /// For each leaf.
    pub(crate) construction_row_counts: Vec<u64>,
    /// For each leaf. `None` if the means come from the construction rows.
    pub(crate) leaf_errors: Option<Vec<LeafError>>,
    pub(crate) importances: Vec<f64>,
    pub(crate) dependences: Vec<Dependence>,
}

crate::data::impl_check_input!(HonestTree, binning);

impl HonestTree {
    /// Returns each row's leaf, as an index into [`leaves`](Self::leaves).
    pub fn apply(&self, table: &Table, run: &Run) -> Result<Vec<u32>> {
        let blocks = map_binned_blocks(&self.binning, table, 1, run, |binned, rows| {
            Ok(self.find_leaves(binned, rows))
        })?;
        Ok(blocks.concat())
    }

    /// Returns each row's predicted mean.
    pub fn predict(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        Ok(self.estimate(table, run)?.mean)
    }

    /// Returns each row's predicted mean and its standard error, which are those of its leaf.
    pub fn estimate(&self, table: &Table, run: &Run) -> Result<Estimates> {
        let blocks = map_binned_blocks(&self.binning, table, 1, run, |binned, rows| {
            Ok(self.estimate_block(binned, rows))
        })?;
        Ok(self.complete_estimates(Estimates::concat_blocks(blocks)))
    }

    /// Returns the lower and the upper bound of each leaf's confidence interval at `level`.
    pub(crate) fn compute_leaf_intervals(&self, level: f64) -> Result<Vec<f64>> {
        let mut estimates = Estimates::default();
        for (leaf, sums) in self.tree.leaf_sums.iter().enumerate() {
            let mean = self.normalizer.to_outcome(sums.compute_mean());
            estimates.push_row(mean, self.get_leaf_error(leaf));
        }
        self.complete_estimates(estimates).compute_intervals(level)
    }

    fn complete_estimates(&self, mut estimates: Estimates) -> Estimates {
        if estimates.std_error.contains(&0.0) {
            estimates.outcome_std_dev = self.compute_outcome_std_dev();
        }
        estimates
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
        self.tree.validate(&self.binning.get_bin_counts())?;
        self.normalizer.validate()?;
        let leaf_count = self.tree.leaf_sums.len();
        validate_length("construction row counts", self.construction_row_counts.len(), leaf_count)?;
        if let Some(leaf_errors) = &self.leaf_errors {
            validate_length("standard errors", leaf_errors.len(), leaf_count)?;
        }
        validate_length("importances", self.importances.len(), self.binning.features().len())
    }

    fn find_leaves(&self, binned: &BinnedTable, rows: &[u32]) -> Vec<u32> {
        let mut leaves = vec![0; rows.len()];
        self.tree.get_predictor().leaf_finder.find_leaves(binned, rows, &mut leaves);
        leaves
    }

    fn estimate_block(&self, binned: &BinnedTable, rows: &[u32]) -> Estimates {
        let mut estimates = Estimates::default();
        for (row, leaf) in self.find_leaves(binned, rows).into_iter().enumerate() {
            let sums = self.tree.leaf_sums[leaf as usize];
            let offset = match sums.is_empty() {
                true => self.tree.compute_fallback_mean(self.empty_leaf, binned, row),
                false => sums.compute_mean(),
            };
            estimates
                .push_row(self.normalizer.to_outcome(offset), self.get_leaf_error(leaf as usize));
        }
        estimates
    }

    fn get_leaf_error(&self, leaf: usize) -> LeafError {
        self.leaf_errors.as_ref().map_or(LeafError::UNDEFINED, |errors| errors[leaf])
    }

    /// Returns the standard deviation of all estimation rows, from its parts within and between the
    /// leaves.
    fn compute_outcome_std_dev(&self) -> f64 {
        let root = self.tree.get_nodes()[0].sums;
        let leaves = self.tree.leaf_sums.iter().enumerate().filter(|(_, sums)| !sums.is_empty());
        let variance_terms = leaves.map(|(leaf, sums)| {
            let LeafError { std_error, degrees_of_freedom, .. } = self.get_leaf_error(leaf);
            // `max` turns an undefined standard error into 0.
            let std_error = std_error.max(0.0) / self.normalizer.scale;
            let within_variance = std_error * std_error * degrees_of_freedom as f64;
            let deviation = sums.compute_mean() - root.compute_mean();
            sums.weight / root.weight * (within_variance + deviation * deviation)
        });
        variance_terms.sum::<f64>().sqrt() * self.normalizer.scale
    }
}
