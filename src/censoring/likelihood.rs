//! The log likelihood of censored and truncated outcomes under predicted distributions.

use crate::base::error::ensure;
use crate::data::Censored;
use crate::distribution::{Distribution, RowStatistics, Support};
use crate::{Result, Run};

/// Returns each row's log of P(lower ≤ Y ≤ upper) / P(Y > entry). An exact value has its density in
/// place of the numerator, as in [`Query::LogPdf`](crate::distribution::Query::LogPdf).
pub fn compute_log_likelihoods(
    y: &[Censored],
    distribution: &Distribution,
    run: &Run,
) -> Result<Vec<f64>> {
    validate_outcomes(y, distribution.len())?;
    let support = distribution.support();
    distribution
        .map_rows(run, |row, predicted| compute_row_log_likelihood(y[row], predicted, support))
}

/// [`compute_log_likelihoods`] for one `value`, whose `predicted` distribution has this `support`.
pub(crate) fn compute_row_log_likelihood(
    value: Censored,
    predicted: &dyn RowStatistics,
    support: &Support,
) -> f64 {
    let lower = value.lower.max(value.entry.next_up()).min(value.upper).max(f64::MIN);
    let upper = value.upper.min(f64::MAX);
    let compute_probability = || {
        // A lattice tolerates a rounding error, but the next float marks an exclusive end.
        let is_exclusive = support.round_to_lattice(lower).next_up() == lower;
        let below_upper = predicted.cdf(upper);
        (if is_exclusive { 0.0 } else { predicted.pmf(lower) })
            + match below_upper < 0.5 {
                true => below_upper - predicted.cdf(lower),
                false => predicted.sf(lower) - predicted.sf(upper),
            }
    };
    // Outside an inferred support, the density is small but positive.
    let log_numerator = match (!value.is_exact()).then(compute_probability) {
        Some(probability) if probability > 0.0 || support.declared => {
            libm::log(probability.clamp(0.0, 1.0))
        }
        _ => predicted.logpdf(if value.lower.is_finite() { value.lower } else { upper }),
    };
    let above_entry = if value.is_truncated() { predicted.sf(value.entry) } else { 0.0 };
    log_numerator - if above_entry > 0.0 { libm::log(above_entry) } else { 0.0 }
}

/// Fails unless `y` is valid, and has one element for each of `prediction_count` predictions.
pub(super) fn validate_outcomes(y: &[Censored], prediction_count: usize) -> Result<()> {
    let row_count = y.len();
    ensure!(
        row_count == prediction_count,
        Input,
        "y has {row_count} rows, but there are {prediction_count} predictions"
    );
    Censored::validate_rows("y", y)
}
