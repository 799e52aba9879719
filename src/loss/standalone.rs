//! Public entry points that evaluate a loss outside a fit. They validate their own input.

use super::{
    Aft, Derivatives, LeafRows, Link, Loss, LossScaling, Objective, ResolvedLoss,
    compute_custom_updates,
};
use crate::base::error::ensure;
use crate::data::{Censored, Sample};
use crate::{Result, RowInfo, Run};

/// Returns one leaf's update before shrinkage: argmin over γ of
/// Σ wᵢ·loss(yᵢ, currentᵢ + γ) + ½·l2·γ².
///
/// `current` holds the scores, on the link scale. `weights` are not rescaled.
///
/// ```
/// use densewood::loss::{Loss, leaf_update};
/// let step = leaf_update(&Loss::Poisson.into(), &[0.0, 4.0], &[0.0, 0.0], None, 0.0)?;
/// assert!((step - 2f64.ln()).abs() < 1e-15);
/// # Ok::<(), densewood::Error>(())
/// ```
pub fn leaf_update(
    loss: &Objective,
    y: &[f64],
    current: &[f64],
    weights: Option<&[f64]>,
    l2: f64,
) -> Result<f64> {
    let sample = validate_leaf(y, current, weights, l2)?;
    let y = sample.gather_outcome("y", y)?;
    let scores = sample.gather_outcome("current", current)?;
    let weights = weights.map(|weights| sample.gather_values(weights));
    let rows: Vec<u32> = (0..y.len() as u32).collect();
    let leaf = LeafRows {
        rows: &rows,
        y: &y,
        log_times: None,
        scores: &scores,
        weights: weights.as_deref(),
        derivatives: &Derivatives::default(),
    };
    match loss.resolve_loss(&leaf.compute_residuals(), leaf.weights)? {
        ResolvedLoss::BuiltIn(loss) => {
            loss.validate_outcomes("y", &y, &sample)?;
            Ok(compute_rescaled_update(loss, leaf, l2))
        }
        ResolvedLoss::Custom(loss) => {
            Ok(compute_custom_updates(&*loss, &[leaf], l2, &Run::default())?[0])
        }
    }
}

/// [`leaf_update`] for a censored `y`, which requires the accelerated failure time loss.
pub fn censored_leaf_update(
    loss: &Objective,
    y: &[Censored],
    current: &[f64],
    weights: Option<&[f64]>,
    l2: f64,
) -> Result<f64> {
    let (aft, sample) = (loss.require_aft("y")?, validate_leaf(y, current, weights, l2)?);
    let weights = weights.map(|weights| sample.gather_values(weights));
    let leaf = LeafRows {
        rows: &Vec::from_iter(0..sample.len() as u32),
        y: &[],
        log_times: Some(&Aft::convert_to_logs("y", &sample.gather_censored("y", y)?, &sample)?),
        scores: &sample.gather_outcome("current", current)?,
        weights: weights.as_deref(),
        derivatives: &Derivatives::default(),
    };
    Ok(Loss::Aft(aft).compute_leaf_update(leaf, l2))
}

/// Validates the arguments of a leaf update but for their values, and returns the leaf's sample.
fn validate_leaf<Y>(y: &[Y], current: &[f64], weights: Option<&[f64]>, l2: f64) -> Result<Sample> {
    ensure!(l2 >= 0.0 && l2.is_finite(), Parameter, "l2 must be finite and non-negative, got {l2}");
    ensure!(!y.is_empty(), Input, "y has no rows; a leaf requires at least one");
    validate_length("current", current, y)?;
    weights.map_or(Ok(()), |weights| validate_length("sample_weight", weights, y))?;
    Sample::new(y.len(), RowInfo { weights, groups: None })
}

/// Returns the update of `leaf`, computed under the same [`LossScaling`] as in a fit. It does not
/// read `leaf.derivatives`.
fn compute_rescaled_update(loss: Loss, leaf: LeafRows, l2: f64) -> f64 {
    let scaling = LossScaling::from_outcomes(loss, leaf.y);
    let (loss, l2) = scaling.scale_loss_and_l2(l2);
    let (score_shift, score_scale) = match loss.link() {
        Link::Log => (libm::log(scaling.get_scale()), 1.0),
        Link::Identity | Link::Logit => (0.0, scaling.get_scale()),
    };
    let y = &scaling.scale_outcomes(leaf.y.into());
    let scores: &Vec<f64> =
        &leaf.scores.iter().map(|score| score / score_scale - score_shift).collect();
    let (_, derivatives) = &loss.compute_losses_and_derivatives(y, scores);
    score_scale * loss.compute_leaf_update(LeafRows { y, scores, derivatives, ..leaf }, l2)
}

fn validate_length<Y>(name: &str, values: &[f64], y: &[Y]) -> Result<()> {
    let (actual, expected) = (values.len(), y.len());
    ensure!(actual == expected, Input, "{name} has {actual} rows, but y has {expected}");
    Ok(())
}

impl Objective {
    /// Returns each row's loss, and its derivative with respect to the score, for a censored `y`.
    /// This must be the accelerated failure time loss.
    pub fn compute_censored_losses_and_gradients(
        &self,
        y: &[Censored],
        scores: &[f64],
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let aft = self.require_aft("y")?;
        validate_length("scores", scores, y)?;
        Censored::validate_rows("y", y)?;
        let log_times = Aft::convert_to_logs("y", y, &Sample::from_validated(y.len(), None, None))?;
        let (mut losses, mut gradients) = (vec![0.0; y.len()], vec![0.0; y.len()]);
        aft.evaluate_log_times(&log_times, scores, &mut losses, &mut gradients);
        Ok((losses, gradients))
    }
}

impl Loss {
    /// Returns each row's loss, and its derivative with respect to the score.
    pub fn compute_losses_and_gradients(
        self,
        y: &[f64],
        scores: &[f64],
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        validate_length("scores", scores, y)?;
        let loss = self.canonicalize()?;
        if !y.is_empty() {
            loss.validate_outcomes("y", y, &Sample::new(y.len(), RowInfo::default())?)?;
        }
        let (losses, derivatives) = loss.compute_losses_and_derivatives(y, scores);
        Ok((losses, derivatives.gradients))
    }

    pub(crate) fn compute_losses_and_derivatives(
        self,
        y: &[f64],
        scores: &[f64],
    ) -> (Vec<f64>, Derivatives) {
        let mut losses = vec![0.0; y.len()];
        let mut derivatives = Derivatives::new(self, y.len());
        if let Some(all_rows) = derivatives.chunks_mut(usize::MAX).next() {
            self.evaluate_rows(y, scores, &mut losses, all_rows);
        }
        (losses, derivatives)
    }
}
