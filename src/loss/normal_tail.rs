//! The cumulative hazard and the hazard of the standard normal distribution, from a table of Taylor
//! series. They are accurate to about 1e-13 in both tails, and need no exponential in between.

use std::f64::consts::FRAC_1_SQRT_2;
use std::sync::LazyLock;

/// log √(2π).
pub(super) const LOG_SQRT_TAU: f64 = 0.918_938_533_204_672_7;
const FIRST_NODE: f64 = -8.0;
const LAST_NODE: f64 = 24.0;
const NODES_PER_UNIT: f64 = 16.0;
const TERM_COUNT: usize = 8;

/// The Taylor coefficients of H and of its derivative λ at one node.
struct Node {
    cumulative_hazard: [f64; TERM_COUNT],
    hazard: [f64; TERM_COUNT],
}

static NODES: LazyLock<Vec<Node>> = LazyLock::new(|| {
    let last_index = ((LAST_NODE - FIRST_NODE) * NODES_PER_UNIT) as u32;
    (0..=last_index)
        .map(|index| expand_at(FIRST_NODE + f64::from(index) / NODES_PER_UNIT))
        .collect()
});

/// Returns `[H, λ]` from the complementary error function, which underflows from z = 38 on.
fn evaluate_directly(z: f64) -> [f64; 2] {
    let smaller_tail = libm::erfc(z.abs() * FRAC_1_SQRT_2) / 2.0;
    let log_survival = if z > 0.0 { libm::log(smaller_tail) } else { libm::log1p(-smaller_tail) };
    [-log_survival, libm::exp(-z * z / 2.0 - LOG_SQRT_TAU - log_survival)]
}

/// The coefficients follow from the differential equation λ′ = λ · (λ − z).
fn expand_at(z: f64) -> Node {
    let (mut cumulative_hazard, mut hazard) = ([0.0; TERM_COUNT], [0.0; TERM_COUNT]);
    [cumulative_hazard[0], hazard[0]] = evaluate_directly(z);
    for order in 0..TERM_COUNT - 1 {
        let square: f64 = (0..=order).map(|index| hazard[index] * hazard[order - index]).sum();
        let previous = order.checked_sub(1).map_or(0.0, |index| hazard[index]);
        hazard[order + 1] = (square - z * hazard[order] - previous) / (order + 1) as f64;
        cumulative_hazard[order + 1] = hazard[order] / (order + 1) as f64;
    }
    Node { cumulative_hazard, hazard }
}

#[cold]
fn evaluate_far_tail(z: f64) -> [f64; 2] {
    if z < 0.0 {
        return evaluate_directly(z);
    }
    // Laplace's continued fraction.
    let hazard = (1..=8).rev().fold(z, |fraction, depth| z + f64::from(depth) / fraction);
    [z * z / 2.0 + LOG_SQRT_TAU + libm::log(hazard), hazard]
}

/// Estrin's scheme, whose dependency chain is shorter than Horner's.
#[inline(always)]
fn evaluate_polynomial(c: &[f64; TERM_COUNT], x: f64) -> f64 {
    let square = x * x;
    let low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * square;
    let high = (c[4] + c[5] * x) + (c[6] + c[7] * x) * square;
    low + high * (square * square)
}

/// Returns the cumulative hazard H = −log P(Z > z) and the hazard λ = φ(z) / P(Z > z).
#[inline(always)]
pub(super) fn evaluate_normal_tail(z: f64) -> [f64; 2] {
    if !(FIRST_NODE..=LAST_NODE).contains(&z) {
        return evaluate_far_tail(z);
    }
    let index = ((z - FIRST_NODE) * NODES_PER_UNIT + 0.5) as u32;
    let (node, distance) =
        (&NODES[index as usize], z - (FIRST_NODE + f64::from(index) / NODES_PER_UNIT));
    [
        evaluate_polynomial(&node.cumulative_hazard, distance),
        evaluate_polynomial(&node.hazard, distance),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_and_the_continued_fraction_match_the_error_function() {
        for step in -1000..3500 {
            let z = f64::from(step) * 0.01003;
            for (actual, expected) in evaluate_normal_tail(z).into_iter().zip(evaluate_directly(z))
            {
                assert!((actual - expected).abs() <= 1e-12 * expected + 1e-16, "at {z}");
            }
        }
    }
}
