//! The accelerated failure time (AFT) loss: the negative log likelihood of a censored and truncated
//! time T under log T = F + scale · Z.

use serde::{Deserialize, Serialize};

use super::aft_leaf::LeafProblem;
use super::{LossFamily, OutcomeDomain};
use crate::Result;
use crate::base::error::{bail, ensure};
use crate::data::{Censored, Sample};
use crate::loss::scaling::ScalingExponents;
use crate::loss::{AftDistribution, DerivativesMut, LeafRows, Link};
use crate::simd::multiversion;

const SCALE_RANGE: std::ops::RangeInclusive<f64> = 1e-6..=1e6;

/// The parameters of the accelerated failure time loss, under which log T = F + `scale` · Z.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aft {
    /// The distribution of Z.
    pub distribution: AftDistribution,
    /// The positive scale of the noise.
    pub scale: f64,
}

impl Aft {
    /// Returns the logarithms of the times `y`, one for each row of `sample`, in the form that the
    /// other methods read. `name` is the argument's name in an error.
    pub(crate) fn convert_to_logs(
        name: &str,
        y: &[Censored],
        sample: &Sample,
    ) -> Result<Vec<Censored>> {
        if let Some(index) = y.iter().position(|time| time.upper <= 0.0) {
            let (time, row) = (y[index], sample.rows().get(index));
            bail!(Input, "{name} is {time} at row {row}; the AFT loss requires positive times");
        }
        Ok(y.iter().map(|&time| convert_to_log(time)).collect())
    }

    #[inline(always)]
    fn standardize(self, log_time: Censored, score: f64) -> Censored {
        let precision = 1.0 / self.scale;
        log_time.map_ends(|end| (end - score) * precision)
    }

    /// Writes the unweighted loss and gradient of each row of `log_times` at its score.
    pub(crate) fn evaluate_log_times(
        self,
        log_times: &[Censored],
        scores: &[f64],
        losses: &mut [f64],
        gradients: &mut [f64],
    ) {
        write_common_rows(self, log_times, scores, losses, gradients);
        let log_scale = libm::log(self.scale);
        for (row, &log_time) in
            log_times.iter().enumerate().filter(|(_, time)| !is_common_row(time))
        {
            let [loss, slope, _] =
                self.distribution.evaluate_row(self.standardize(log_time, scores[row]));
            [losses[row], gradients[row]] = self.convert_terms([loss, slope], log_time, log_scale);
        }
    }

    /// Converts a row's loss and slope in z to its loss as a time, and its gradient in the score.
    #[inline(always)]
    fn convert_terms(
        self,
        [loss, slope]: [f64; 2],
        log_time: Censored,
        log_scale: f64,
    ) -> [f64; 2] {
        let jacobian = if log_time.is_exact() { log_scale + log_time.lower } else { 0.0 };
        [loss + jacobian, -slope * (1.0 / self.scale)]
    }
}

/// Whether the row is exact or right-censored, with no entry.
#[inline(always)]
fn is_common_row(log_time: &Censored) -> bool {
    let is_right_censored = log_time.lower.is_finite() & (log_time.upper == f64::INFINITY);
    (log_time.is_exact() | is_right_censored) & !log_time.is_truncated()
}

multiversion!(
    /// Writes the loss and gradient of each common row without a branch, and a placeholder for any other row.
    fn write_common_rows(
        aft: Aft,
        log_times: &[Censored],
        scores: &[f64],
        losses: &mut [f64],
        gradients: &mut [f64],
    ) {
        use AftDistribution::*;
        let (rows, outputs) = ((log_times, scores), (losses, gradients));
        // Each distribution compiles to its own loop.
        match aft.distribution {
            Normal => write_lower_end_terms(Aft { distribution: Normal, ..aft }, rows, outputs),
            Logistic => write_lower_end_terms(Aft { distribution: Logistic, ..aft }, rows, outputs),
            Extreme => write_lower_end_terms(Aft { distribution: Extreme, ..aft }, rows, outputs),
        }
    }
);

#[inline(always)]
fn write_lower_end_terms(
    aft: Aft,
    (log_times, scores): (&[Censored], &[f64]),
    (losses, gradients): (&mut [f64], &mut [f64]),
) {
    let (log_scale, outputs) = (libm::log(aft.scale), losses.iter_mut().zip(gradients));
    for ((&log_time, &score), (loss, gradient)) in log_times.iter().zip(scores).zip(outputs) {
        let z =
            if log_time.lower.is_finite() { aft.standardize(log_time, score).lower } else { 0.0 };
        let ([value_loss, value_slope, _], tail_terms) =
            (aft.distribution.evaluate_value(z), aft.distribution.evaluate_upper_tail(z));
        let terms = if log_time.is_exact() { [value_loss, value_slope] } else { tail_terms };
        [*loss, *gradient] = aft.convert_terms(terms, log_time, log_scale);
    }
}

/// A time at or below 0 is an open end. The entry is also a lower end.
fn convert_to_log(time: Censored) -> Censored {
    let time = Censored { lower: time.lower.max(time.entry), ..time };
    time.map_ends(|end| if end > 0.0 { libm::log(end) } else { f64::NEG_INFINITY })
}

impl LossFamily for Aft {
    fn link(&self) -> Link {
        Link::Log
    }

    fn validate_parameter(&self) -> Result<()> {
        ensure!(
            SCALE_RANGE.contains(&self.scale),
            Parameter,
            "the scale of the AFT loss must be from 1e-6 to 1e6, got {}",
            self.scale
        );
        Ok(())
    }

    fn get_outcome_domain(&self) -> Option<OutcomeDomain> {
        let requirement = "the AFT loss requires positive times";
        Some(OutcomeDomain { contains: |y| y > 0.0, requirement })
    }

    fn get_scaling_exponents(&self) -> ScalingExponents {
        ScalingExponents { loss: 0.0, update: 0.0 }
    }

    fn evaluate_rows(
        &self,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        derivatives: DerivativesMut,
    ) {
        let log_times: Vec<_> = y.iter().map(|&y| convert_to_log(Censored::exact(y))).collect();
        self.evaluate_log_times(&log_times, scores, losses, derivatives.gradients);
    }

    fn compute_leaf_update(&self, leaf: LeafRows, l2: f64) -> f64 {
        let mut problem = LeafProblem::new(self.distribution, leaf.rows.len());
        for row in leaf.rows.iter().map(|&row| row as usize) {
            let log_time = match leaf.log_times {
                Some(log_times) => log_times[row],
                None => convert_to_log(Censored::exact(leaf.y[row])),
            };
            let weight = leaf.weights.map_or(1.0, |weights| weights[row]);
            problem.add_row(self.standardize(log_time, leaf.scores[row]), weight);
        }
        self.scale * problem.find_minimizer(l2 * self.scale * self.scale)
    }
}
