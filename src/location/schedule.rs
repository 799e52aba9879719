//! Boosting hyperparameters for each round, from the row count.
//!
//! Trees start small and strongly regularized, and grow over the first rounds. A noisy table stops
//! early, while they are still small, so one schedule serves noisy and clean tables alike.

use super::preset::LocationBudget;
use crate::Amount;
use crate::boosting::BoosterConfig;
use crate::data::Feature;
use crate::loss::Loss;

const MIN_LEAVES: f64 = 4.0;
/// The cells of a coarse grid of thresholds. Two such features share one byte of a histogram's input.
pub(super) const COARSE_CELL_COUNT: usize = 16;
/// A table is small up to the first of these row counts, and large from the second.
const SIZE_RANGE: [f64; 2] = [4000.0, 6000.0];

/// A hyperparameter in the first round and after the ramp; it moves geometrically between them.
type Ramp = [f64; 2];

#[derive(Clone, Copy)]
pub(crate) struct BoostingSchedule {
    loss: Loss,
    pub output_count: usize,
    max_leaves: Ramp,
    min_samples_leaf: Ramp,
    learning_rate: Ramp,
    pub ramp_rounds: f64,
    l2_regularization: f64,
    feature_fraction: f64,
    pub max_rounds: usize,
    /// Limits the thresholds of a feature in one tree, from the first round.
    pub max_cells: Option<usize>,
}

/// Leaf counts that are `factors` times the square root of the row count, within limits.
fn scale_leaf_counts(row_count: f64, factors: Ramp) -> Ramp {
    factors.map(|factor| (factor * row_count.sqrt().min(150.0)).max(MIN_LEAVES))
}

/// Returns 1 for a small table and `large_factor` for a large one. A small table gains from more
/// effort for each row, which costs little there.
pub(super) fn compute_size_factor(row_count: usize, large_factor: f64) -> f64 {
    let [small, large] = SIZE_RANGE;
    let position = libm::log(row_count as f64 / small) / libm::log(large / small);
    libm::pow(large_factor, position.clamp(0.0, 1.0))
}

impl BoostingSchedule {
    pub fn for_location(loss: Loss, row_count: usize) -> Self {
        let squared = Self::for_squared_error(row_count);
        match loss {
            Loss::Squared => squared,
            Loss::Logistic => Self::for_classes(row_count, 1),
            // Under a log link, a small leaf with no events or one large value takes an extreme step.
            _ => Self { loss, l2_regularization: 20.0, min_samples_leaf: [20.0; 2], ..squared },
        }
    }

    pub fn for_pilot() -> Self {
        Self {
            max_leaves: [8.0; 2],
            min_samples_leaf: [5.0; 2],
            learning_rate: [0.4; 2],
            max_rounds: 20,
            ..Self::for_squared_error(0)
        }
    }

    /// For the model of a censored outcome, where a round is one step of several trees.
    pub fn for_imputation(row_count: usize) -> Self {
        Self {
            max_leaves: [scale_leaf_counts(row_count as f64, [0.08; 2])[0], 24.0],
            min_samples_leaf: [10.0; 2],
            learning_rate: [0.2; 2],
            ramp_rounds: 6.0,
            ..Self::for_squared_error(row_count)
        }
    }

    fn for_squared_error(row_count: usize) -> Self {
        Self {
            loss: Loss::Squared,
            output_count: 1,
            max_leaves: scale_leaf_counts(
                row_count as f64,
                [0.08, 0.67 * compute_size_factor(row_count, 0.75)],
            ),
            min_samples_leaf: [15.0, 1.0],
            learning_rate: [0.06, 0.15 * compute_size_factor(row_count, 1.33)],
            ramp_rounds: 100.0,
            l2_regularization: 1.0,
            feature_fraction: 0.5,
            max_rounds: 1000,
            max_cells: None,
        }
    }

    pub fn for_scale(row_count: usize) -> Self {
        let schedule = Self {
            loss: Loss::Gamma,
            max_leaves: scale_leaf_counts(row_count as f64, [0.1, 0.27]),
            min_samples_leaf: [20.0; 2],
            learning_rate: [0.12, 0.15],
            ramp_rounds: 30.0,
            l2_regularization: 20.0,
            max_rounds: 60,
            max_cells: Some(2 * COARSE_CELL_COUNT),
            ..Self::for_squared_error(row_count)
        };
        schedule.scale_learning_rate(compute_size_factor(row_count, 1.6))
    }

    pub fn for_classes(row_count: usize, output_count: usize) -> Self {
        let effective_rows = row_count as f64 / (output_count as f64).sqrt();
        Self {
            loss: Loss::Logistic,
            output_count,
            max_leaves: scale_leaf_counts(effective_rows, [0.08, 0.45]),
            min_samples_leaf: [15.0, 3.0],
            learning_rate: [0.1, 0.15],
            feature_fraction: 0.33,
            ..Self::for_squared_error(row_count)
        }
    }

    pub fn apply_budget(self, budget: LocationBudget) -> Self {
        Self {
            max_leaves: self.max_leaves.map(|count| (budget.leaf_factor * count).max(MIN_LEAVES)),
            ..self.scale_learning_rate(budget.learning_rate_factor)
        }
    }

    /// A higher learning rate covers the same distance in proportionally fewer rounds.
    fn scale_learning_rate(self, factor: f64) -> Self {
        Self {
            learning_rate: self.learning_rate.map(|rate| factor * rate),
            ramp_rounds: self.ramp_rounds / factor,
            max_rounds: (self.max_rounds as f64 / factor) as usize,
            ..self
        }
    }

    /// Returns the configuration of `round`, on a table with this `schema`.
    pub fn build_config(&self, round: usize, schema: &[Feature], seed: u64) -> BoosterConfig {
        let splittable_count = schema.iter().filter(|feature| feature.bin_count() > 1).count();
        let remaining_fraction = (1.0 - round as f64 / self.ramp_rounds).max(0.0);
        let interpolate = |[first, last]: Ramp| last * libm::pow(first / last, remaining_fraction);
        BoosterConfig {
            loss: self.loss,
            output_count: self.output_count,
            learning_rate: interpolate(self.learning_rate),
            max_leaves: Some(interpolate(self.max_leaves).round() as usize),
            max_depth: None,
            min_samples_leaf: interpolate(self.min_samples_leaf).round(),
            l2_regularization: self.l2_regularization,
            subsample: 1.0,
            features_per_split: Amount::Fraction(self.feature_fraction)
                .resolve_count(splittable_count),
            max_cells: self.max_cells,
            monotonic_constraints: schema.iter().map(|feature| feature.direction).collect(),
            seed,
        }
    }
}
