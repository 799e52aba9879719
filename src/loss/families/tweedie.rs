//! The Tweedie losses under a log link, in which the variance is proportional to mean^p: Poisson
//! (p = 1), compound Poisson-gamma (1 < p < 2) and gamma (p = 2). The gradient of each is
//! e^((2−p)F) − y·e^((1−p)F), so two sums determine a leaf's update.

use super::{LossFamily, OutcomeDomain, SufficientTerms};
use crate::Result;
use crate::base::error::ensure;
use crate::loss::leaf::FALLBACK_STEP;
use crate::loss::scaling::ScalingExponents;
use crate::loss::{Derivatives, DerivativesMut, HessianType, LeafRows, Link};
use crate::math::{exp, find_increasing_root};
use crate::simd::multiversion;

#[derive(Clone, Copy)]
pub(in crate::loss) enum TweedieLoss {
    Poisson,
    Compound { power: f64 },
    Gamma,
}

impl TweedieLoss {
    fn get_variance_power(self) -> f64 {
        match self {
            Self::Poisson => 1.0,
            Self::Compound { power } => power,
            Self::Gamma => 2.0,
        }
    }
}

impl LossFamily for TweedieLoss {
    fn link(&self) -> Link {
        Link::Log
    }

    fn get_hessian_type(&self) -> HessianType {
        match self {
            Self::Poisson | Self::Compound { .. } => HessianType::Stored,
            Self::Gamma => HessianType::Constant,
        }
    }

    fn validate_parameter(&self) -> Result<()> {
        let power = self.get_variance_power();
        ensure!(
            (1.0..=2.0).contains(&power),
            Parameter,
            "the power of the Tweedie loss must be in [1, 2], got {power}"
        );
        Ok(())
    }

    fn get_outcome_domain(&self) -> Option<OutcomeDomain> {
        Some(match self {
            Self::Poisson => OutcomeDomain {
                contains: |y| y >= 0.0,
                requirement: "the Poisson loss requires non-negative values",
            },
            Self::Compound { .. } => OutcomeDomain {
                contains: |y| y >= 0.0,
                requirement: "the Tweedie loss requires non-negative values",
            },
            Self::Gamma => OutcomeDomain {
                contains: |y| y > 0.0,
                requirement: "the gamma loss requires positive values; the Tweedie loss accepts 0",
            },
        })
    }

    fn get_scaling_exponents(&self) -> ScalingExponents {
        ScalingExponents { loss: 2.0 - self.get_variance_power(), update: 0.0 }
    }

    fn evaluate_rows(
        &self,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        derivatives: DerivativesMut,
    ) {
        evaluate_tweedie(*self, y, scores, losses, derivatives);
    }

    fn compute_leaf_update(&self, leaf: LeafRows, l2: f64) -> f64 {
        let Derivatives { response_terms, hessians, .. } = leaf.derivatives;
        self.compute_update_from_sums(leaf.sum_terms(response_terms, Some(hessians)), l2)
    }

    fn get_sufficient_terms<'a>(
        &self,
        derivatives: &'a Derivatives,
    ) -> Option<SufficientTerms<'a>> {
        Some((&derivatives.response_terms, Some(&derivatives.hessians)))
    }

    /// The root of H·e^((2−p)γ) − R·e^((1−p)γ) + l2·γ, where H and R are the sums of the hessians
    /// and of the response terms. With no penalty it is log(R / H).
    fn compute_update_from_sums(&self, [response_sum, hessian_sum]: [f64; 2], l2: f64) -> f64 {
        let unpenalized = match response_sum > 0.0 {
            true => libm::log(response_sum) - libm::log(hessian_sum),
            false => -FALLBACK_STEP,
        };
        if l2 == 0.0 {
            return unpenalized;
        }
        let power = self.get_variance_power();
        find_increasing_root(unpenalized * hessian_sum / (hessian_sum + l2), 1.0, |step| {
            let hessian = hessian_sum * exp((2.0 - power) * step);
            let response = response_sum * exp((1.0 - power) * step);
            [
                hessian - response + l2 * step,
                (2.0 - power) * hessian + (power - 1.0) * response + l2,
            ]
        })
    }
}

/// One row's loss, and the two terms of its gradient.
struct TweedieTerms {
    loss: f64,
    hessian: f64,
    response: f64,
}

multiversion!(
    fn evaluate_tweedie(
        tweedie: TweedieLoss,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        derivatives: DerivativesMut,
    ) {
        match tweedie {
            TweedieLoss::Poisson => write_terms(y, scores, losses, derivatives, |y, score| {
                let mean = exp(score);
                TweedieTerms { loss: mean - y * score, hessian: mean, response: y }
            }),
            TweedieLoss::Gamma => write_terms(y, scores, losses, derivatives, |y, score| {
                let response = y * exp(-score);
                TweedieTerms { loss: response + score, hessian: 1.0, response }
            }),
            TweedieLoss::Compound { power } => {
                write_terms(y, scores, losses, derivatives, |y, score| {
                    let hessian = exp((2.0 - power) * score);
                    let response = y * exp((1.0 - power) * score);
                    let loss = hessian / (2.0 - power) + response / (power - 1.0);
                    TweedieTerms { loss, hessian, response }
                });
            }
        }
    }
);

/// Writes the loss and derivatives that follow from `evaluate_row(y, score)` for each row.
#[inline(always)]
fn write_terms(
    y: &[f64],
    scores: &[f64],
    losses: &mut [f64],
    derivatives: DerivativesMut,
    evaluate_row: impl Fn(f64, f64) -> TweedieTerms,
) {
    let DerivativesMut { gradients, hessians, response_terms } = derivatives;
    let rows = y.iter().zip(scores).zip(losses.iter_mut().zip(gradients));
    let gradient_terms = hessians.iter_mut().zip(response_terms);
    for (((&y, &score), (loss, gradient)), (hessian, response)) in rows.zip(gradient_terms) {
        let terms = evaluate_row(y, score);
        *loss = terms.loss;
        *hessian = terms.hessian;
        *response = terms.response;
        *gradient = terms.hessian - terms.response;
    }
}
