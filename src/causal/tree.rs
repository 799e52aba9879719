//! A causal tree: subgroups that some rows choose, with effects that the other rows estimate.

use super::fit::{CausalData, SharedFit, fit_shared_models};
use super::regression::compute_mean;
use super::{Study, Treatment};
use crate::base::error::ensure;
use crate::data::Binning;
use crate::data::sampling::HonestSplit;
use crate::dependence::Dependence;
use crate::honest::{Estimates, HonestForestParams, HonestTree, HonestTreeParams, LeafReport};
use crate::{Result, RowInfo, Run, Table};

const DEFAULT_MAX_LEAVES: usize = 12;
/// By default a leaf has this fraction of the construction rows...
const MIN_LEAF_FRACTION: f64 = 0.025;
/// ...and at least the information of this many rows in two equal arms.
const MIN_BALANCED_LEAF_ROWS: f64 = 30.0;

/// Parameters of a [`CausalTree`].
#[derive(Clone, Debug, PartialEq)]
pub struct CausalTreeParams {
    /// Those of its honest tree, with 12 for `max_leaves` by default. A row's weight toward a node's
    /// size is multiplied by its squared treatment residual, scaled to mean 1. Without
    /// `min_samples_leaf`, a leaf has 2.5% of the construction rows, and at least 30, or more if the
    /// arms are unequal. `honest_fraction` must be positive.
    pub tree: HonestTreeParams,
}

impl Default for CausalTreeParams {
    fn default() -> Self {
        Self {
            tree: HonestTreeParams { max_leaves: Some(DEFAULT_MAX_LEAVES), ..Default::default() },
        }
    }
}

/// Divides the rows into subgroups with different effects. Given the subgroups, each one's estimate
/// is doubly robust for its average effect.
#[derive(Clone, Debug)]
pub struct CausalTree {
    pub(crate) study: Study,
    pub(crate) tree: HonestTree,
    /// The numbers of control and treated estimation rows in each leaf.
    pub(crate) arm_counts: Vec<[u64; 2]>,
}

crate::data::impl_check_input!(CausalTree, study.binning);

/// One leaf of a [`CausalTree`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Subgroup {
    /// The conditions that define it, such as `age > 40.5 and plan in {"basic"}`.
    pub rule: String,
    /// The average effect in it. For a fallback, that of the leaves which its rows fall back to.
    pub effect: f64,
    /// NaN if an arm has under two rows or groups.
    pub std_error: f64,
    /// The lower bound of the confidence interval.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
    /// The number of treated estimation rows. For a continuous treatment, those above its
    /// expected value.
    pub n_treated: u64,
    /// The number of other estimation rows.
    pub n_control: u64,
    /// The number of construction rows.
    pub n_construction: u64,
    /// Whether it lacks an arm, so that `effect` comes from other leaves and may be biased.
    pub fallback: bool,
}

impl CausalTreeParams {
    /// Fits a tree to the features `table`, which must not include the treatment, and the outcomes
    /// `y`, with the weights and groups in `info`.
    pub fn fit(
        &self,
        table: &Table,
        y: &[f64],
        treatment: Treatment,
        info: RowInfo,
        run: &Run,
    ) -> Result<CausalTree> {
        let mut params = HonestForestParams { tree: self.tree.clone(), ..Default::default() };
        let SharedFit { data, study, .. } =
            fit_shared_models(&params, table, y, treatment, info, run)?;
        let split = HonestSplit::new(&data.sample, self.tree.honest_fraction, self.tree.seed);
        let leaf_rows = compute_leaf_rows(&data, split.construction_rows.len(), study.is_binary());
        params.tree.min_samples_leaf.get_or_insert(data.compute_leaf_weight(leaf_rows));

        let unit = study.nuisance.get_effect_unit();
        let outcomes = data.scatter_values(data.residuals.outcomes.iter().map(|y| unit * y));
        let estimand = data.build_estimand(&outcomes);
        let mut tree = params.tree.fit_estimand(table, &data.sample, &split, &estimand, run)?;
        let estimation = data.sample.select_rows(&split.estimation_rows);
        let leaves = estimation.gather_values(&tree.apply(table, run)?).into_owned();
        let mut arm_counts = estimand.count_arms(&estimation, &leaves, tree.tree.leaf_sums.len());
        if arm_counts.iter().all(|counts| counts.contains(&0)) {
            // No leaf could fall back to another, so all rows form one subgroup.
            params.tree.max_leaves = Some(1);
            let all_rows: Vec<u32> = (0..data.sample.len() as u32).collect();
            let split = HonestSplit { estimation_rows: all_rows, ..split };
            tree = params.tree.fit_estimand(table, &data.sample, &split, &estimand, run)?;
            arm_counts = estimand.count_arms(&data.sample, &vec![0; data.sample.len()], 1);
        }
        Ok(CausalTree { study, tree, arm_counts })
    }
}

fn compute_leaf_rows(data: &CausalData, construction_count: usize, is_binary: bool) -> f64 {
    // Two equal arms have a variance of 1/4.
    let imbalance = match is_binary {
        true => 0.25 / compute_mean(&data.sample, |row| data.residuals.treatments[row].powi(2)),
        false => 1.0,
    };
    (MIN_LEAF_FRACTION * construction_count as f64).max(MIN_BALANCED_LEAF_ROWS * imbalance)
}

impl CausalTree {
    /// Returns each row's effect, which is that of its subgroup. `table` needs only the features.
    pub fn predict(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        self.tree.predict(table, run)
    }

    /// Returns each row's effect and its standard error, which are those of its subgroup.
    pub fn estimate(&self, table: &Table, run: &Run) -> Result<Estimates> {
        self.tree.estimate(table, run)
    }

    /// Returns each row's subgroup, as an index into [`leaves`](Self::leaves).
    pub fn apply(&self, table: &Table, run: &Run) -> Result<Vec<u32>> {
        self.tree.apply(table, run)
    }

    /// Returns the subgroups from left to right, with confidence intervals at `level`.
    pub fn leaves(&self, level: f64) -> Result<Vec<Subgroup>> {
        let bounds = self.tree.compute_leaf_intervals(level)?;
        let build_subgroup = |(index, leaf): (usize, LeafReport)| {
            let LeafReport { rule, n_construction, mean: effect, std_error, fallback, .. } = leaf;
            let [n_control, n_treated] = self.arm_counts[index];
            let (low, high) = (bounds[2 * index], bounds[2 * index + 1]);
            Subgroup {
                rule,
                effect,
                std_error,
                low,
                high,
                n_treated,
                n_control,
                n_construction,
                fallback,
            }
        };
        Ok(self.tree.leaves().into_iter().enumerate().map(build_subgroup).collect())
    }

    /// Returns each feature's fraction of the decrease in the R-loss over the construction rows.
    pub fn feature_importances(&self) -> &[f64] {
        self.tree.feature_importances()
    }

    /// Returns the average effects, the test for heterogeneity and the nuisance models.
    pub fn study(&self) -> &Study {
        &self.study
    }

    /// Returns the dependence among the training rows that the standard errors account for.
    pub fn dependences(&self) -> &[Dependence] {
        &self.study.dependences
    }

    pub(crate) fn binning(&self) -> &Binning {
        &self.study.binning
    }

    /// Validates a loaded model, so that prediction cannot panic.
    pub(crate) fn validate(&self) -> Result<()> {
        self.study.validate()?;
        self.tree.validate()?;
        let has_same_features = self.tree.importances.len() == self.binning().features().len();
        ensure!(
            has_same_features,
            Format,
            "the parts of a causal tree must have the same features"
        );
        let (actual, expected) = (self.arm_counts.len(), self.tree.tree.leaf_sums.len());
        ensure!(actual == expected, Format, "expected the arms of {expected} leaves, got {actual}");
        Ok(())
    }
}
