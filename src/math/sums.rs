//! Weighted sums that vectorize. Each uses a fixed number of partial sums, so the order of the
//! additions, and therefore the result, is the same for every vector width.

use crate::simd::multiversion;

const LANES: usize = 16;

/// Returns Σ weight · term for each of the `N` terms that `compute_terms` derives from a value.
/// `weights` has the length of `values`; `None` means that every weight is 1.
#[inline(always)]
pub(crate) fn compute_weighted_sums<const N: usize>(
    values: &[f64],
    weights: Option<&[f64]>,
    compute_terms: impl Fn(f64) -> [f64; N],
) -> [f64; N] {
    let mut partial_sums = [[0.0; LANES]; N];
    let (chunks, tail) = values.as_chunks::<LANES>();
    // The padding has weight 0. It repeats a value, so that its terms are as finite as the others.
    let mut padded_tail = [tail.first().copied().unwrap_or(0.0); LANES];
    let mut padded_weights = [0.0; LANES];
    padded_tail[..tail.len()].copy_from_slice(tail);
    match weights.map(<[f64]>::as_chunks::<LANES>) {
        None => {
            for chunk in chunks {
                add_chunk(&mut partial_sums, chunk, &[1.0; LANES], &compute_terms);
            }
            padded_weights[..tail.len()].fill(1.0);
        }
        Some((weight_chunks, tail_weights)) => {
            for (chunk, chunk_weights) in chunks.iter().zip(weight_chunks) {
                add_chunk(&mut partial_sums, chunk, chunk_weights, &compute_terms);
            }
            padded_weights[..tail_weights.len()].copy_from_slice(tail_weights);
        }
    }
    add_chunk(&mut partial_sums, &padded_tail, &padded_weights, &compute_terms);
    // Without `black_box`, the compiler arranges the lanes to suit this reduction, not the loop.
    std::hint::black_box(partial_sums).map(|lanes| lanes.iter().sum())
}

#[inline(always)]
fn add_chunk<const N: usize>(
    partial_sums: &mut [[f64; LANES]; N],
    values: &[f64; LANES],
    weights: &[f64; LANES],
    compute_terms: &impl Fn(f64) -> [f64; N],
) {
    for (term_index, sums) in partial_sums.iter_mut().enumerate() {
        for lane in 0..LANES {
            sums[lane] += weights[lane] * compute_terms(values[lane])[term_index];
        }
    }
}

multiversion!(
    /// Returns Σ weight · value. `None` means that every weight is 1.
    pub(crate) fn compute_weighted_sum(values: &[f64], weights: Option<&[f64]>) -> f64 {
        compute_weighted_sums(values, weights, |value| [value])[0]
    }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::{Rng, StreamKey};
    use crate::simd::assert_matches_scalar;

    #[test]
    fn weighted_sum_matches_a_plain_loop_on_every_isa() {
        let mut rng = Rng::new(0, StreamKey::Test, 0);
        for length in 0..4 * LANES {
            let values: Vec<f64> = (0..length).map(|_| rng.next_uniform() - 0.5).collect();
            let weights: Vec<f64> = (0..length).map(|_| rng.next_uniform()).collect();
            let expected: f64 = values.iter().zip(&weights).map(|(v, weight)| v * weight).sum();
            let actual = assert_matches_scalar(|| compute_weighted_sum(&values, Some(&weights)));
            assert!((actual - expected).abs() < 1e-13);
            let unweighted = assert_matches_scalar(|| compute_weighted_sum(&values, None));
            assert!((unweighted - values.iter().sum::<f64>()).abs() < 1e-13);
        }
    }
}
