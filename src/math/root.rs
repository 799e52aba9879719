//! Newton's method with safeguards, for equations that have no closed form.

const MAX_ITERATIONS: usize = 200;
/// A Newton step this small, relative to the problem's scale, leaves an error near rounding error.
const STEP_TOLERANCE: f64 = 1e-8;

/// Returns the root of an increasing `function`, which returns its `[value, derivative]`. Returns
/// `start` if the search diverges.
///
/// A step is at most `scale` at first, and that bound quadruples whenever it is reached. A step
/// that would leave the current bracket is replaced by bisection.
pub(crate) fn find_increasing_root(
    start: f64,
    scale: f64,
    mut function: impl FnMut(f64) -> [f64; 2],
) -> f64 {
    let (mut lower, mut upper) = (f64::NEG_INFINITY, f64::INFINITY);
    let (mut x, mut max_step) = (start, scale);
    for _ in 0..MAX_ITERATIONS {
        let [value, derivative] = function(x);
        if value == 0.0 || value.is_nan() {
            break;
        }
        if value > 0.0 {
            upper = x;
        } else {
            lower = x;
        }
        let step = (-value / derivative).max(-max_step).min(max_step);
        if step.abs() <= STEP_TOLERANCE * scale {
            return x + step;
        }
        if step.abs() == max_step {
            max_step *= 4.0;
        }
        x = if lower < x + step && x + step < upper { x + step } else { lower.midpoint(upper) };
        if x == lower || x == upper {
            break;
        }
    }
    if x.is_finite() { x } else { start }
}

/// Returns the root in ±`limit` of an increasing `function` whose slope is near 1, or else the nearer
/// limit. A value within `tolerance` of 0 counts as a root.
pub(crate) fn find_root_by_secant(
    limit: f64,
    tolerance: f64,
    mut function: impl FnMut(f64) -> f64,
) -> f64 {
    let mut previous = None;
    let root = find_increasing_root(0.0, 1.0, |x| {
        let value = function(x.clamp(-limit, limit));
        let slope = previous.replace((x, value)).map_or(1.0, |(previous_x, previous_value)| {
            ((value - previous_value) / (x - previous_x)).max(f64::MIN_POSITIVE)
        });
        let is_out_of_range = x * value.signum() <= -limit;
        [if value.abs() <= tolerance || is_out_of_range { 0.0 } else { value }, slope]
    });
    root.clamp(-limit, limit)
}

#[cfg(test)]
mod tests {
    use super::find_increasing_root;

    #[test]
    fn converges_where_plain_newton_steps_diverge() {
        let shifted_atan = |x: f64| [(x - 50.0).atan(), 1.0 / (1.0 + (x - 50.0).powi(2))];
        assert!((find_increasing_root(0.0, 1.0, shifted_atan) - 50.0).abs() < 1e-12);
    }
}
