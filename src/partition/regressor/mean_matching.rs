//! Gives each row's distribution the mean that an exposure or offset requires.

use crate::distribution::{Distribution, RowDistribution};
use crate::location::MeanAdjustment;
use crate::math::find_root_by_secant;

const RELATIVE_TOLERANCE: f64 = 1e-12;
/// A row is scaled by at most e to this power, or moved by that many of its scales.
const MAX_ADJUSTMENT: f64 = 60.0;

/// Adjusts each row's shift and scale in the one component of `batch` until its mean is `means[row]`.
/// Where declared bounds or atoms exclude that mean, the row gets the nearest one found.
pub(super) fn match_means(batch: &mut Distribution, means: &[f64], method: MeanAdjustment) {
    let is_scaled = method != MeanAdjustment::Shift;
    let support = batch.support.clone();
    let mut distribution = RowDistribution::new(&support);
    for (row, &target) in means.iter().enumerate() {
        let [shift, scale] = batch.components[0].location_scale[row];
        let pivot = match method {
            MeanAdjustment::ScaleAboutShift => shift,
            // On integers, a shift of ½ is the edge between 0 and 1, which must stay where it is.
            _ if shift.abs() == support.get_half_width() => shift,
            _ => 0.0,
        };
        let adjust_row = |adjustment: f64| {
            let [shift, scale] = match is_scaled {
                true => {
                    let factor = libm::exp(adjustment);
                    [pivot + (shift - pivot) * factor, scale * factor]
                        .map(|value| value.clamp(-1e160, 1e160))
                }
                false => [shift + adjustment * scale, scale],
            };
            [shift, scale.max(1e-300)]
        };
        let tolerance =
            RELATIVE_TOLERANCE * if is_scaled { 1.0 } else { 1.0 + (target / scale).abs() };
        let adjustment = find_root_by_secant(MAX_ADJUSTMENT, tolerance, |adjustment| {
            batch.components[0].location_scale[row] = adjust_row(adjustment);
            batch.load_row(row, &mut distribution);
            match is_scaled {
                true => libm::log(distribution.mean().max(1e-300) / target.max(1e-300)),
                false => (distribution.mean() - target) / scale,
            }
        });
        batch.components[0].location_scale[row] = adjust_row(adjustment);
    }
}
