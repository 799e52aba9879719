//! Weighted quantiles with an optional L2 penalty, by quickselect.

/// A cumulative weight within this fraction of the total from its target counts as equal to it.
const TIE_TOLERANCE: f64 = 1e-12;

/// Returns argmin over γ of Σ w·pinball(value − γ) + ½·l2·γ², for the pinball loss at `level`. With
/// `l2` = 0, that is the weighted quantile. Where the minimum is flat, returns its midpoint.
///
/// `values` may be reordered.
pub(crate) fn compute_weighted_quantile(
    values: &mut [f64],
    weights: Option<&[f64]>,
    level: f64,
    l2: f64,
) -> f64 {
    let Some(weights) = weights else {
        return find_slope_root(values, |&value| value, |values| values.len() as f64, level, l2);
    };
    let mut pairs: Vec<_> = values.iter().copied().zip(weights.iter().copied()).collect();
    let sum_weights = |pairs: &[(f64, f64)]| pairs.iter().map(|&(_, weight)| weight).sum();
    find_slope_root(&mut pairs, |&(value, _)| value, sum_weights, level, l2)
}

/// Returns the γ at which the objective's slope, W(values < γ) − level·W + l2·γ, crosses 0.
fn find_slope_root<T>(
    mut items: &mut [T],
    get_value: impl Fn(&T) -> f64,
    sum_weights: impl Fn(&[T]) -> f64,
    level: f64,
    l2: f64,
) -> f64 {
    let total_weight = sum_weights(items);
    let is_flat = |slope: f64| l2 == 0.0 && slope.abs() <= TIE_TOLERANCE * total_weight;
    // The root and the remaining items lie between these bounds.
    let (mut lower, mut upper) = (f64::NEG_INFINITY, f64::INFINITY);
    // level·W, minus the weight of the items discarded at or below `lower`.
    let mut target_weight = level * total_weight;
    let mut pivot_index = (level * items.len() as f64) as usize;
    while !items.is_empty() {
        let (below, pivot, above) = items
            .select_nth_unstable_by(pivot_index.min(items.len() - 1), |left, right| {
                get_value(left).total_cmp(&get_value(right))
            });
        let pivot_value = get_value(pivot);
        let pivot_weight = sum_weights(std::slice::from_ref(pivot));
        let weight_below = sum_weights(below);
        let left_slope = weight_below - target_weight + l2 * pivot_value;
        let right_slope = left_slope + pivot_weight;
        let find_midpoint = |neighbor: f64| {
            if neighbor.is_finite() { neighbor.midpoint(pivot_value) } else { pivot_value }
        };
        if is_flat(left_slope) {
            return find_midpoint(below.iter().map(&get_value).fold(lower, f64::max));
        } else if is_flat(right_slope) {
            return find_midpoint(above.iter().map(&get_value).fold(upper, f64::min));
        } else if left_slope > 0.0 {
            (upper, items) = (pivot_value, below);
        } else if right_slope < 0.0 {
            (lower, items) = (pivot_value, above);
            target_weight = target_weight - weight_below - pivot_weight;
        } else {
            return pivot_value;
        }
        pivot_index = items.len() / 2;
    }
    // The root lies between two values, where only the penalty changes the slope.
    let root = if l2 > 0.0 { target_weight / l2 } else { 0.0 };
    root.max(lower).min(upper)
}

#[cfg(test)]
mod tests {
    use super::compute_weighted_quantile;

    #[test]
    fn a_flat_minimum_gives_its_midpoint() {
        assert_eq!(compute_weighted_quantile(&mut [9.0, 1.0, 4.0, 2.0], None, 0.5, 0.0), 3.0);
    }

    #[test]
    fn integer_weights_act_as_repeated_values() {
        for level in [0.1, 0.5, 0.6, 0.9] {
            assert_eq!(
                compute_weighted_quantile(&mut [5.0, 1.0, 3.0], Some(&[1.0, 3.0, 2.0]), level, 0.0),
                compute_weighted_quantile(&mut [5.0, 1.0, 1.0, 1.0, 3.0, 3.0], None, level, 0.0)
            );
        }
    }

    #[test]
    fn the_penalty_shrinks_the_quantile_toward_zero() {
        // Below 10 the slope is −1 + γ / 2.
        assert_eq!(compute_weighted_quantile(&mut [10.0, 20.0], None, 0.5, 0.5), 2.0);
    }
}
