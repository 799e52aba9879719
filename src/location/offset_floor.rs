//! Keeps a correction to an offset from taking the mean of a non-negative outcome almost to 0.
//!
//! The correction is additive and fitted by squared error, to which a mean of 1 for 40 is no worse
//! than one of 401 for 440. Out-of-fold rows therefore choose a lower limit by Poisson deviance.

use super::NumericTargets;
use super::mean::RowLocation;

/// The candidate limits, as fractions of the offset. Up to half of it can always be subtracted.
const FRACTIONS: [f64; 6] = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5];

/// Returns the lowest of the best limits for the rows where `is_included`, which have these `locations`.
pub(super) fn select_min_offset_fraction(
    targets: NumericTargets,
    locations: &[RowLocation],
    is_included: &[bool],
) -> f64 {
    let NumericTargets { y, known, sample, .. } = targets;
    let Some(offsets) = &known.offsets else { return 0.0 };
    let compute_deviance_change = |fraction: f64| -> f64 {
        let compute_row_change = |row: usize| {
            let mean = locations[row].get_mean().max(f64::MIN_POSITIVE);
            let limit = fraction * offsets[row] * known.get_exposure(row);
            match is_included[row] && limit > mean {
                true => {
                    sample.get_weight(row)
                        * (limit - mean - y[row] * (libm::log(limit) - libm::log(mean)))
                }
                false => 0.0,
            }
        };
        (0..y.len()).map(compute_row_change).sum()
    };
    let changes =
        FRACTIONS.into_iter().map(|fraction| (fraction, compute_deviance_change(fraction)));
    changes
        .min_by(|left, right| left.1.partial_cmp(&right.1).unwrap_or(std::cmp::Ordering::Less))
        .map_or(0.0, |(fraction, _)| fraction)
}
