//! User-defined losses, and their leaf updates. The line searches of all of a tree's leaves advance
//! together, so that each call of the loss covers many rows.

use std::fmt::Debug;

use super::line_search::LineSearch;
use super::{LeafRows, Link};
use crate::base::error::ensure;
use crate::{Result, Run};

const MAX_SEARCH_ITERATIONS: usize = 200;
/// Maximum number of times that a step is halved before its leaf's update is set to 0.
const MAX_BACKTRACKS: usize = 30;

/// A user-defined loss of an outcome and a score. Each call covers many rows.
///
/// ```
/// use densewood::loss::{CustomLoss, Objective, leaf_update};
///
/// #[derive(Debug)]
/// struct Quartic;
///
/// impl CustomLoss for Quartic {
///     fn losses(&self, y: &[f64], scores: &[f64]) -> densewood::Result<Vec<f64>> {
///         Ok(y.iter().zip(scores).map(|(y, score)| (score - y).powi(4)).collect())
///     }
///
///     fn gradients(&self, y: &[f64], scores: &[f64]) -> densewood::Result<Vec<f64>> {
///         Ok(y.iter().zip(scores).map(|(y, score)| 4.0 * (score - y).powi(3)).collect())
///     }
/// }
///
/// let step = leaf_update(&Objective::custom(Quartic), &[1.0, 5.0], &[0.0, 0.0], None, 0.0)?;
/// assert!((step - 3.0).abs() < 1e-9);
/// # Ok::<(), densewood::Error>(())
/// ```
pub trait CustomLoss: Debug + Send + Sync {
    /// Returns the loss of each row of `y` at its score.
    fn losses(&self, y: &[f64], scores: &[f64]) -> Result<Vec<f64>>;

    /// Returns the derivative of each row's loss with respect to its score.
    fn gradients(&self, y: &[f64], scores: &[f64]) -> Result<Vec<f64>>;

    /// How scores map to predictions.
    fn link(&self) -> Link {
        Link::Identity
    }
}

/// Returns the `output` of a [`CustomLoss`] method, or fails unless it has `row_count` values.
pub(crate) fn validate_custom_output(
    output: Result<Vec<f64>>,
    row_count: usize,
) -> Result<Vec<f64>> {
    let values = output?;
    let value_count = values.len();
    ensure!(
        value_count == row_count,
        Input,
        "the loss returned {value_count} values for {row_count} rows"
    );
    Ok(values)
}

/// Returns each leaf's update before shrinkage: the first minimum in the descent direction. No
/// update increases its leaf's penalized loss.
pub(crate) fn compute_custom_updates(
    loss: &dyn CustomLoss,
    leaves: &[LeafRows],
    l2: f64,
    run: &Run,
) -> Result<Vec<f64>> {
    let problems = LeafProblems { loss, leaves, l2, run };
    problems.backtrack_steps(problems.search_steps()?)
}

/// A step to add to the scores of one leaf.
#[derive(Clone, Copy)]
struct TrialStep {
    leaf_index: usize,
    step: f64,
}

/// The minimization problems of all leaves of a tree.
struct LeafProblems<'a> {
    loss: &'a dyn CustomLoss,
    leaves: &'a [LeafRows<'a>],
    l2: f64,
    run: &'a Run,
}

impl LeafProblems<'_> {
    /// Returns each leaf's step to where its penalized gradient changes sign.
    fn search_steps(&self) -> Result<Vec<f64>> {
        let link = self.loss.link();
        let initial_gradients = self.sum_gradients(&self.list_zero_steps())?;
        ensure!(
            initial_gradients.iter().all(|gradient| gradient.is_finite()),
            Input,
            "the loss's gradient is not finite at the current scores"
        );
        let mut searches: Vec<LineSearch> = std::iter::zip(self.leaves, initial_gradients)
            .map(|(leaf, gradient)| LineSearch::new(leaf, gradient, link))
            .collect();
        for _ in 0..MAX_SEARCH_ITERATIONS {
            self.run.check_cancelled()?;
            let trials: Vec<TrialStep> = (0..searches.len())
                .filter(|&leaf_index| !searches[leaf_index].is_done())
                .map(|leaf_index| TrialStep { leaf_index, step: searches[leaf_index].get_step() })
                .collect();
            if trials.is_empty() {
                break;
            }
            for (trial, gradient) in trials.iter().zip(self.sum_gradients(&trials)?) {
                searches[trial.leaf_index].record_gradient(gradient + self.l2 * trial.step);
            }
        }
        Ok(searches.iter().map(LineSearch::get_step).collect())
    }

    /// Halves each of `steps` until it does not increase its leaf's penalized loss. If the loss is
    /// not convex, the line search may have crossed a local maximum.
    fn backtrack_steps(&self, steps: Vec<f64>) -> Result<Vec<f64>> {
        let initial_losses = self.compute_penalized_losses(&self.list_zero_steps())?;
        let mut updates = vec![0.0; self.leaves.len()];
        let mut trials: Vec<TrialStep> =
            (0..).zip(steps).map(|(leaf_index, step)| TrialStep { leaf_index, step }).collect();
        for _ in 0..MAX_BACKTRACKS {
            self.run.check_cancelled()?;
            let losses = self.compute_penalized_losses(&trials)?;
            let mut rejected = Vec::new();
            for (&TrialStep { leaf_index, step }, loss) in trials.iter().zip(losses) {
                if loss <= initial_losses[leaf_index] {
                    updates[leaf_index] = step;
                } else {
                    rejected.push(TrialStep { leaf_index, step: step / 2.0 });
                }
            }
            if rejected.is_empty() {
                break;
            }
            trials = rejected;
        }
        Ok(updates)
    }

    fn list_zero_steps(&self) -> Vec<TrialStep> {
        (0..self.leaves.len()).map(|leaf_index| TrialStep { leaf_index, step: 0.0 }).collect()
    }

    fn sum_gradients(&self, trials: &[TrialStep]) -> Result<Vec<f64>> {
        self.sum_terms(trials, |y, scores| self.loss.gradients(y, scores))
    }

    fn compute_penalized_losses(&self, trials: &[TrialStep]) -> Result<Vec<f64>> {
        let mut losses = self.sum_terms(trials, |y, scores| self.loss.losses(y, scores))?;
        for (loss, trial) in losses.iter_mut().zip(trials) {
            *loss += 0.5 * self.l2 * trial.step * trial.step;
        }
        Ok(losses)
    }

    /// Returns Σ w·term(y, F + step) over the leaf of each trial, from one call of `compute_terms`.
    fn sum_terms(
        &self,
        trials: &[TrialStep],
        compute_terms: impl Fn(&[f64], &[f64]) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let (mut y, mut scores) = (vec![], vec![]);
        for &TrialStep { leaf_index, step } in trials {
            let leaf = &self.leaves[leaf_index];
            y.extend(leaf.rows.iter().map(|&row| leaf.y[row as usize]));
            scores.extend(leaf.rows.iter().map(|&row| leaf.scores[row as usize] + step));
        }
        let mut terms = validate_custom_output(compute_terms(&y, &scores), y.len())?.into_iter();
        let sum_leaf = |trial: &TrialStep| {
            let leaf = &self.leaves[trial.leaf_index];
            let get_weight = |row: u32| leaf.weights.map_or(1.0, |weights| weights[row as usize]);
            leaf.rows.iter().zip(&mut terms).map(|(&row, term)| get_weight(row) * term).sum()
        };
        Ok(trials.iter().map(sum_leaf).collect())
    }
}
