//! Infers the lattice `origin + step * k` that an outcome's values lie on.

use super::DistinctValues;
use crate::distribution::Lattice;

/// Above this, an `f64` no longer represents half-integers with a safe margin.
const MAX_INTEGER_MAGNITUDE: f64 = 1e14;
/// The largest probability that values have a common step by coincidence.
const MAX_P_VALUE: f64 = 1e-4;
/// A value of this weight counts as so many observations; any other counts as one.
const FREQUENT_WEIGHT: f64 = 10.0;
/// A fractional step is a multiple of one of these, in thousandths. Any finer step, and 0.1, is
/// usually the precision of a continuous measurement, whose log density must remain a density.
const FRACTIONAL_STEP_UNITS: [u64; 2] = [50, 125];
/// An outcome with any step is discrete if it has this many values or more...
const MIN_COARSE_VALUES: usize = 6;
/// ...and two rows that are not at its mode are equal with at least this probability.
const MIN_TIE_PROBABILITY: f64 = 1.0 / 16.0;

/// Returns the coarsest lattice that `distinct` gives evidence for, or `None` for a continuous
/// outcome. Integers lie on a lattice without any evidence.
pub(super) fn infer_lattice(distinct: &DistinctValues) -> Option<Lattice> {
    let values = &distinct.values;
    let denominator = [1u16, 10, 100, 1000].into_iter().find(|&denominator| {
        values.iter().all(|&value| is_exact_fraction(value, f64::from(denominator)))
    })?;
    let scale = f64::from(denominator);
    let first = (values[0] * scale).round() as i64;
    let differences = values.iter().map(|value| first.abs_diff((value * scale).round() as i64));
    let divisor = differences.fold(0, compute_gcd);
    let step_thousandths = divisor * u64::from(1000 / denominator);
    let is_round = FRACTIONAL_STEP_UNITS.iter().any(|&unit| step_thousandths.is_multiple_of(unit));
    if divisor > 1 && is_round && is_significant_divisor(divisor, &distinct.weights) {
        let origin = first.rem_euclid(divisor as i64) as f64 / scale;
        return Lattice::new(divisor as f64 / scale, origin).ok();
    }
    (denominator == 1).then_some(Lattice::INTEGERS)
}

/// Returns the lattice of an outcome whose rows fall on a few evenly spaced values, whatever their
/// step. Unlike atoms, such values move with the location model.
pub(super) fn infer_coarse_lattice(distinct: &DistinctValues) -> Option<Lattice> {
    let DistinctValues { values, weights } = distinct;
    let mode_weight = weights.iter().copied().fold(0.0, f64::max);
    let other_weight = distinct.compute_total_weight() - mode_weight;
    let tie_weight =
        weights.iter().map(|weight| weight * weight).sum::<f64>() - mode_weight.powi(2);
    let is_coarse = values.len() >= MIN_COARSE_VALUES
        && other_weight >= FREQUENT_WEIGHT * values.len() as f64 / 2.0
        && tie_weight >= MIN_TIE_PROBABILITY * other_weight.powi(2);
    let range = is_coarse.then(|| values[values.len() - 1] - values[0])?;
    let min_gap = values.windows(2).map(|pair| pair[1] - pair[0]).fold(range, f64::min);
    let step_count = (range / min_gap).round();
    (step_count <= 2.0 * values.len() as f64).then_some(())?;
    // Twelve digits drop the rounding error of a decimal step, and keep a step such as 1/7 precise.
    let [step, first] =
        [range / step_count, values[0]].map(|value| format!("{value:.11e}").parse::<f64>());
    let (step, first) = (step.ok()?, first.ok()?);
    let contains_values = |lattice: &Lattice| values.iter().all(|&value| lattice.contains(value));
    [0.0, first]
        .into_iter()
        .filter_map(|origin| Lattice::new(step, origin).ok())
        .find(contains_values)
}

/// Whether `value` is an integer over `denominator`. A decimal may have a rounding error.
fn is_exact_fraction(value: f64, denominator: f64) -> bool {
    let numerator = value * denominator;
    let tolerance = if denominator == 1.0 { 0.0 } else { 4.0 * f64::EPSILON * numerator.abs() };
    numerator.abs() < MAX_INTEGER_MAGNITUDE && (numerator - numerator.round()).abs() <= tolerance
}

fn compute_gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// Any two values define a lattice, and each further observation lies on it with probability
/// 1 / `divisor`. One frequent value, such as zero, is no evidence of a step.
fn is_significant_divisor(divisor: u64, weights: &[f64]) -> bool {
    let frequent_count = weights.iter().filter(|&&weight| weight >= FREQUENT_WEIGHT).count();
    let observation_count =
        (weights.len() - 2) as f64 + FREQUENT_WEIGHT * frequent_count.saturating_sub(1) as f64;
    observation_count * libm::log(divisor as f64) > -libm::log(MAX_P_VALUE)
}
