//! Accumulates the trees' predictions for each row, group by group, into the forest's mean and the
//! components of its variance.

use super::groups::{TreeGroups, TreePairCounts};
use crate::data::BinnedTable;
use crate::honest::EstimatedTree;
use crate::honest::estimated_tree::LeafEstimate;
use crate::{Result, Run};

/// Sums of w and of d = w · (leaf mean − pivot) over some trees, for leaf weights w.
#[derive(Clone, Copy, Default)]
struct DeviationSum {
    weight: f64,
    deviation: f64,
}

impl DeviationSum {
    #[inline]
    fn add_sum(&mut self, other: Self) {
        self.weight += other.weight;
        self.deviation += other.deviation;
    }
}

/// Sums of w², w·d and d² over some [`DeviationSum`]s.
#[derive(Clone, Copy, Default)]
struct SquareSums {
    squared_weight: f64,
    cross_product: f64,
    squared_deviation: f64,
}

impl SquareSums {
    #[inline]
    fn add_term(&mut self, DeviationSum { weight, deviation }: DeviationSum) {
        self.squared_weight += weight * weight;
        self.cross_product += weight * deviation;
        self.squared_deviation += deviation * deviation;
    }

    /// Returns Σ (d − w · `mean`)².
    fn sum_squared_residuals(self, mean: f64) -> f64 {
        let Self { squared_weight, cross_product, squared_deviation } = self;
        (squared_deviation - 2.0 * mean * cross_product + mean * mean * squared_weight).max(0.0)
    }
}

/// How the trees' predictions for one row vary.
#[derive(Clone, Copy)]
pub(super) struct VarianceComponents {
    /// The variance of one tree.
    pub tree_variance: f64,
    /// The correlation of two trees in the same group. The estimate is noisy, and may be negative.
    pub correlation: f64,
    /// The part of the forest's variance that more trees would remove.
    pub monte_carlo_variance: f64,
}

/// The predictions of the trees so far, for one row.
#[derive(Clone, Copy, Default)]
pub(super) struct PredictionAccumulator {
    /// The first prediction. Subtracting it avoids cancellation in the sums of squares.
    pivot: f64,
    current_group: DeviationSum,
    finished_groups: DeviationSum,
    tree_squares: SquareSums,
    group_squares: SquareSums,
    /// The number of groups in which the row reaches a non-empty leaf.
    nonempty_group_count: usize,
}

impl PredictionAccumulator {
    #[inline]
    fn add_tree<const WITH_VARIANCE: bool>(&mut self, LeafEstimate { mean, weight }: LeafEstimate) {
        if self.finished_groups.weight + self.current_group.weight == 0.0 {
            self.pivot = mean;
        }
        let term = DeviationSum { weight, deviation: weight * (mean - self.pivot) };
        self.current_group.add_sum(term);
        if WITH_VARIANCE {
            self.tree_squares.add_term(term);
        }
    }

    #[inline]
    fn finish_group(&mut self) {
        let group = std::mem::take(&mut self.current_group);
        self.finished_groups.add_sum(group);
        self.group_squares.add_term(group);
        self.nonempty_group_count += usize::from(group.weight > 0.0);
    }

    pub fn nonempty_group_count(&self) -> usize {
        self.nonempty_group_count
    }

    /// Returns Σ weight · mean / Σ weight over the trees, or `None` if every leaf is empty.
    /// Weighting the leaves preserves the effect of sample weights where leaves have few rows.
    pub fn compute_mean(&self) -> Option<f64> {
        let total = self.finished_groups;
        (self.nonempty_group_count > 0).then(|| self.pivot + total.deviation / total.weight)
    }

    /// Returns the variance components, or `None` if the trees agree to within rounding error.
    ///
    /// The trees' influences ψ = weight · (tree mean − forest mean) / mean weight sum to 0. The
    /// products of ψ within groups, minus those between groups, estimate the covariance without
    /// bias.
    pub fn decompose_variance(
        &self,
        groups: TreeGroups,
        pair_counts: TreePairCounts,
    ) -> Option<VarianceComponents> {
        let (tree_count, total) = (groups.tree_count as f64, self.finished_groups);
        let mean_deviation = total.deviation / total.weight;
        let normalization = (tree_count / total.weight).powi(2);
        let tree_squares = self.tree_squares.sum_squared_residuals(mean_deviation) * normalization;
        let group_squares =
            self.group_squares.sum_squared_residuals(mean_deviation) * normalization;

        let monte_carlo_variance = group_squares / pair_counts.between_groups;
        let tree_variance = tree_squares / tree_count + monte_carlo_variance;
        let covariance =
            (group_squares - tree_squares) / pair_counts.within_groups + monte_carlo_variance;
        let correlation = covariance / tree_variance;
        (tree_variance.sqrt() > 1e-14 * self.pivot.abs()).then_some(VarianceComponents {
            tree_variance,
            correlation,
            monte_carlo_variance,
        })
    }
}

/// Returns the accumulated predictions of all `trees` for each of `rows` in `binned`. Their
/// variance can be decomposed only if `WITH_VARIANCE`.
pub(super) fn accumulate_trees<const WITH_VARIANCE: bool>(
    trees: &[EstimatedTree],
    groups: TreeGroups,
    binned: &BinnedTable,
    rows: &[u32],
    run: &Run,
) -> Result<Vec<PredictionAccumulator>> {
    let mut accumulators = vec![PredictionAccumulator::default(); rows.len()];
    for group in 0..groups.group_count() {
        run.check_cancelled()?;
        let group_trees = groups.iter_trees(group).map(|index| &trees[index]);
        add_group::<WITH_VARIANCE>(group_trees, binned, rows, &mut accumulators);
    }
    Ok(accumulators)
}

/// Returns the mean offset that the trees of one `group` predict for each of `rows` in `binned`, or
/// NaN if all their leaves are empty.
pub(super) fn predict_by_group(
    trees: &[EstimatedTree],
    groups: TreeGroups,
    group: usize,
    binned: &BinnedTable,
    rows: &[u32],
) -> Vec<f64> {
    let mut accumulators = vec![PredictionAccumulator::default(); rows.len()];
    let group_trees = groups.iter_trees(group).map(|index| &trees[index]);
    add_group::<false>(group_trees, binned, rows, &mut accumulators);
    accumulators.iter().map(|accumulator| accumulator.compute_mean().unwrap_or(f64::NAN)).collect()
}

fn add_group<'t, const WITH_VARIANCE: bool>(
    trees: impl Iterator<Item = &'t EstimatedTree>,
    binned: &BinnedTable,
    rows: &[u32],
    accumulators: &mut [PredictionAccumulator],
) {
    let mut leaves = vec![0; rows.len()];
    for predictor in trees.map(EstimatedTree::get_predictor) {
        predictor.leaf_finder.find_leaves(binned, rows, &mut leaves);
        for (accumulator, &leaf) in accumulators.iter_mut().zip(&leaves) {
            accumulator.add_tree::<WITH_VARIANCE>(predictor.leaf_estimates[leaf as usize]);
        }
    }
    accumulators.iter_mut().for_each(PredictionAccumulator::finish_group);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::{Rng, StreamKey};

    #[test]
    fn variance_components_recover_the_within_group_covariance() {
        let groups = TreeGroups::new(50);
        let mut rng = Rng::new(5, StreamKey::Test, 0);
        let mut draw_noise = |variance: f64| (rng.next_uniform() - 0.5) * (12.0 * variance).sqrt();
        let (trial_count, mut mean_covariance) = (4_000, 0.0);
        for _ in 0..trial_count {
            let mut accumulator = PredictionAccumulator::default();
            for group in 0..groups.group_count() {
                let group_effect = draw_noise(0.25);
                for _ in groups.iter_trees(group) {
                    let mean = 1e6 + group_effect + draw_noise(1.0);
                    accumulator.add_tree::<true>(LeafEstimate { mean, weight: 1.0 });
                }
                accumulator.finish_group();
            }
            let components = accumulator.decompose_variance(groups, groups.count_pairs()).unwrap();
            mean_covariance +=
                components.correlation * components.tree_variance / f64::from(trial_count);
        }
        assert!((mean_covariance - 0.25).abs() < 0.012, "{mean_covariance}");
    }
}
