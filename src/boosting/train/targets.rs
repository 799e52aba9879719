//! Converts outcomes, exposures and offsets to the targets, weights and score offsets of a booster.
//!
//! With an exposure, the target is the rate y / exposure and its weight is the exposure, as for a
//! sum of independent amounts. Adding log(exposure) to the score instead would weight a rate by
//! exposure^(2−p) under a Tweedie power p, and predictions would not add up to the outcomes.

use std::borrow::Cow;

use super::outcomes::GatheredOutcomes;
use crate::Result;
use crate::boosting::row_terms::RowTerms;
use crate::data::{Censored, Sample};
use crate::loss::{Link, Loss, Objective};

/// The largest offset in a fit under a log or logit link. The exponential of the difference of two
/// such offsets is finite, also when it is multiplied by an outcome.
const MAX_LINK_OFFSET: f64 = 250.0;

/// What a booster fits, with one element for each row of `sample`.
pub(super) struct BoostingTargets<'y> {
    pub y: Cow<'y, [f64]>,
    pub log_times: Option<Vec<Censored>>,
    pub score_offsets: Option<Vec<f64>>,
    pub sample: Sample,
}

impl<'y> BoostingTargets<'y> {
    /// Validates the outcomes `y` and the `terms` of the rows of `sample`, and combines them.
    /// `y_name` is for error messages.
    pub fn new(
        objective: &Objective,
        y_name: &str,
        GatheredOutcomes { y, log_times }: GatheredOutcomes<'y>,
        terms: RowTerms,
        sample: Sample,
    ) -> Result<Self> {
        let is_identity_link = objective.link() == Link::Identity;
        if let Some(offsets) = terms.offsets.as_deref().filter(|_| !is_identity_link) {
            let requirement = format!(
                "it is on the link scale (a logarithm or log odds), and must be within \
                 ±{MAX_LINK_OFFSET}"
            );
            let is_valid = |offset: f64| offset.abs() <= MAX_LINK_OFFSET;
            sample.validate_values("the offset", offsets, &requirement, is_valid)?;
        }

        let mut targets = Self { y, log_times, score_offsets: None, sample };
        // For a power of 1 both forms have the same gradients, and this one keeps integer weights.
        let is_poisson =
            matches!(objective, Objective::BuiltIn(Loss::Poisson | Loss::Tweedie(1.0)));
        // A time that is proportional to the exposure has its logarithm as an offset too.
        if (is_poisson || objective.get_aft().is_some()) && terms.exposures.is_some() {
            let offsets = (0..targets.y.len()).map(|row| terms.compute_score_offset(row));
            targets.score_offsets = Some(offsets.collect());
            return Ok(targets);
        }
        if let Some(exposures) = &terms.exposures {
            targets.convert_to_rates(y_name, exposures)?;
        }
        match terms.offsets {
            // These losses depend on the residual alone, whose scale also sets Huber's threshold.
            Some(offsets) if is_identity_link && !matches!(objective, Objective::Custom(_)) => {
                targets.y = targets.y.iter().zip(offsets).map(|(y, offset)| y - offset).collect();
            }
            offsets => targets.score_offsets = offsets,
        }
        Ok(targets)
    }

    /// Divides the outcomes by `exposures`, and multiplies the weights by them.
    fn convert_to_rates(&mut self, y_name: &str, exposures: &[f64]) -> Result<()> {
        let compute_rate = |(&y, exposure): (&f64, &f64)| match y / exposure {
            // An underflow must not move a positive outcome out of the gamma loss's domain.
            0.0 if y > 0.0 => f64::MIN_POSITIVE,
            rate => rate,
        };
        self.y = self.y.iter().zip(exposures).map(compute_rate).collect();
        let name = format!("{y_name} / exposure");
        self.sample.validate_values(&name, &self.y, "it must be finite", f64::is_finite)?;

        // Relative to their maximum, the exposures have a finite sum.
        let max_exposure = exposures.iter().copied().fold(0.0, f64::max);
        let factors: Vec<f64> = exposures.iter().map(|exposure| exposure / max_exposure).collect();
        self.sample = self.sample.multiply_weights(&factors);
        Ok(())
    }
}
