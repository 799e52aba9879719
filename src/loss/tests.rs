//! Properties that every built-in loss must have, on every supported instruction set.

use super::*;
use crate::Result;
use crate::base::rng::{Rng, StreamKey};
use crate::simd::assert_matches_scalar;

const ALL_LOSSES: [Loss; 11] = [
    Loss::Squared,
    Loss::Absolute,
    Loss::Quantile(0.8),
    Loss::Huber(0.5),
    Loss::Poisson,
    Loss::Gamma,
    Loss::Tweedie(1.4),
    Loss::Logistic,
    Loss::Aft(Aft { distribution: AftDistribution::Normal, scale: 0.7 }),
    Loss::Aft(Aft { distribution: AftDistribution::Logistic, scale: 1.0 }),
    Loss::Aft(Aft { distribution: AftDistribution::Extreme, scale: 2.0 }),
];
/// Not a multiple of any vector width.
const ROW_COUNT: usize = 203;

struct TestRows {
    y: Vec<f64>,
    scores: Vec<f64>,
    weights: Vec<f64>,
}

fn draw_uniform(rng: &mut Rng, lower: f64, upper: f64) -> Vec<f64> {
    (0..ROW_COUNT).map(|_| lower + (upper - lower) * rng.next_uniform()).collect()
}

fn generate_rows(loss: Loss) -> TestRows {
    let rng = &mut Rng::new(0, StreamKey::Test, 0);
    let mut y = draw_uniform(rng, 0.0, 4.0);
    if loss == Loss::Logistic {
        y.iter_mut().for_each(|y| *y = f64::from(*y > 1.0));
    }
    TestRows { y, scores: draw_uniform(rng, -2.0, 2.0), weights: draw_uniform(rng, 0.5, 3.0) }
}

/// Returns each row's loss with `step` added to its score.
fn compute_shifted_losses(loss: Loss, rows: &TestRows, step: f64) -> Vec<f64> {
    let scores: Vec<f64> = rows.scores.iter().map(|score| score + step).collect();
    loss.compute_losses_and_gradients(&rows.y, &scores).unwrap().0
}

#[test]
fn gradients_match_finite_differences_on_every_isa() {
    for loss in ALL_LOSSES {
        let rows = generate_rows(loss);
        let (_, gradients) = assert_matches_scalar(|| {
            loss.compute_losses_and_gradients(&rows.y, &rows.scores).unwrap()
        });
        let [before, after] = [-1e-6, 1e-6].map(|step| compute_shifted_losses(loss, &rows, step));
        for row in 0..ROW_COUNT {
            let expected = (after[row] - before[row]) / 2e-6;
            assert!((gradients[row] - expected).abs() < 1e-6, "{loss:?} at row {row}");
        }
    }
}

#[test]
fn leaf_updates_minimize_the_penalized_loss_on_every_isa() {
    for (loss, l2) in ALL_LOSSES.into_iter().flat_map(|loss| [(loss, 0.0), (loss, 30.0)]) {
        let rows = generate_rows(loss);
        let update = assert_matches_scalar(|| {
            leaf_update(&loss.into(), &rows.y, &rows.scores, Some(&rows.weights), l2).unwrap()
        });
        let compute_objective = |step: f64| {
            let losses = compute_shifted_losses(loss, &rows, step);
            let total: f64 = losses.iter().zip(&rows.weights).map(|(loss, w)| loss * w).sum();
            total + 0.5 * l2 * step * step
        };
        for other in [update - 1e-4, update + 1e-4] {
            assert!(compute_objective(update) < compute_objective(other), "{loss:?}, l2 = {l2}");
        }
    }
}

#[test]
fn a_saturated_logistic_leaf_has_the_exact_update_on_every_isa() {
    // With equal scores, the update moves them to the log odds of the classes.
    let y: Vec<f64> = (0..200).map(|row| f64::from(row % 4 > 0)).collect();
    let update = assert_matches_scalar(|| {
        leaf_update(&Loss::Logistic.into(), &y, &[50.0; 200], None, 0.0).unwrap()
    });
    assert!((update - (3f64.ln() - 50.0)).abs() < 1e-9);
}

/// A built-in loss behind the interface of a user-defined one.
#[derive(Debug)]
struct WrappedLoss(Loss);

impl CustomLoss for WrappedLoss {
    fn losses(&self, y: &[f64], scores: &[f64]) -> Result<Vec<f64>> {
        Ok(self.0.compute_losses_and_gradients(y, scores)?.0)
    }

    fn gradients(&self, y: &[f64], scores: &[f64]) -> Result<Vec<f64>> {
        Ok(self.0.compute_losses_and_gradients(y, scores)?.1)
    }

    fn link(&self) -> Link {
        self.0.link()
    }
}

#[test]
fn the_line_search_finds_the_update_of_each_built_in_loss() {
    for loss in ALL_LOSSES {
        let TestRows { y, scores, weights } = generate_rows(loss);
        let [expected, actual] = [loss.into(), Objective::custom(WrappedLoss(loss))]
            .map(|objective| leaf_update(&objective, &y, &scores, Some(&weights), 2.0).unwrap());
        assert!((actual - expected).abs() < 1e-8, "{loss:?}: {actual} is not {expected}");
    }
}

#[test]
fn softmax_matches_its_formula_on_every_isa() {
    const CLASS_COUNT: usize = 3;
    let rng = &mut Rng::new(0, StreamKey::Test, 0);
    let y: Vec<f64> = (0..ROW_COUNT).map(|_| rng.next_index(CLASS_COUNT) as f64).collect();
    let mut scores = [(); CLASS_COUNT].map(|()| draw_uniform(rng, -5.0, 5.0));
    let (losses, derivatives) = assert_matches_scalar(|| {
        let mut losses = vec![0.0; ROW_COUNT];
        let mut derivatives = vec![Derivatives::new(Loss::Logistic, ROW_COUNT); CLASS_COUNT];
        let mut outputs: Vec<_> =
            derivatives.iter_mut().flat_map(|class| class.chunks_mut(ROW_COUNT)).collect();
        evaluate_softmax(&y, &scores.each_mut().map(Vec::as_mut_slice), &mut losses, &mut outputs);
        (losses, derivatives)
    });
    for row in 0..ROW_COUNT {
        let total: f64 = scores.iter().map(|class_scores| class_scores[row].exp()).sum();
        assert!((losses[row] - (total.ln() - scores[y[row] as usize][row])).abs() < 1e-13);
        for class in 0..CLASS_COUNT {
            let expected = scores[class][row].exp() / total - f64::from(y[row] == class as f64);
            assert!((derivatives[class].gradients[row] - expected).abs() < 1e-13);
        }
    }
}
