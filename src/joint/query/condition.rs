//! A constraint on one outcome in one row: its marginal likelihood, and the distribution of the
//! outcome's quantile level given the constraint.

use crate::density::OutcomeAxis;
use crate::distribution::RowDistribution;
use crate::joint::copula::{add_uniform_mass, compute_level_range};

#[derive(Clone, Copy, Debug)]
pub(super) enum OutcomeCondition<'a> {
    Equal(f64),
    /// Both bounds are inclusive.
    Between(f64, f64),
    /// Distinct class indices.
    Among(&'a [usize]),
}

impl OutcomeCondition<'_> {
    pub fn contains_class(&self, class: usize) -> bool {
        match *self {
            Self::Equal(value) => value == class as f64,
            Self::Between(low, high) => (low..=high).contains(&(class as f64)),
            Self::Among(classes) => classes.contains(&class),
        }
    }

    pub fn has_nan(&self) -> bool {
        match *self {
            Self::Equal(value) => value.is_nan(),
            Self::Between(low, high) => low.is_nan() || high.is_nan(),
            Self::Among(_) => false,
        }
    }

    /// Returns the log probability of the condition under `marginal`, or its log density if it is
    /// a point. Sets `bin_masses` to the conditional probability of each level bin of `axis`.
    pub fn compute_log_likelihood(
        &self,
        marginal: &RowDistribution,
        axis: &OutcomeAxis,
        bin_masses: &mut Vec<f64>,
    ) -> f64 {
        bin_masses.clear();
        bin_masses.resize(axis.bin_count(), 0.0);
        match *self {
            Self::Equal(y) => {
                add_uniform_mass(axis, compute_level_range(marginal, y), 1.0, bin_masses);
                marginal.logpdf(y)
            }
            Self::Between(low, high) => {
                let (start, end) = (marginal.cdf(low) - marginal.pmf(low), marginal.cdf(high));
                add_uniform_mass(axis, [start, end], 1.0, bin_masses);
                // The survival function avoids cancellation in the upper tail.
                let probability = if start > 0.5 {
                    marginal.sf(low) + marginal.pmf(low) - marginal.sf(high)
                } else {
                    end - start
                };
                libm::log(probability.max(0.0))
            }
            Self::Among(classes) => {
                let values = classes.iter().map(|&class| class as f64);
                let probability: f64 = values.clone().map(|y| marginal.pmf(y)).sum();
                for y in values.filter(|&y| marginal.pmf(y) > 0.0) {
                    let levels = compute_level_range(marginal, y);
                    add_uniform_mass(axis, levels, marginal.pmf(y) / probability, bin_masses);
                }
                libm::log(probability)
            }
        }
    }
}
