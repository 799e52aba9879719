//! Draws the in-bag rows of one boosting round.

use crate::base::rng::Rng;
use crate::data::Sample;
use crate::data::sampling::SamplingUnits;

/// The probability of being in the bag is rounded up to this many binary digits.
const PROBABILITY_BITS: u32 = 16;

/// Returns one bit for each row of `sample`, followed by zeros. Each row, or each group if there
/// are groups, is included with `probability`. An empty draw is replaced by all rows.
pub(super) fn draw_in_bag_mask(sample: &Sample, probability: f64, rng: &mut Rng) -> Vec<u64> {
    let numerator = (probability * f64::from(1 << PROBABILITY_BITS)).ceil() as u32;
    let chunk_count = SamplingUnits::new(sample).len().div_ceil(64);
    let mut mask: Vec<u64> =
        (0..chunk_count).map(|_| draw_bernoulli_bits(numerator, rng)).collect();
    if let Some(groups) = sample.groups() {
        let get_group_bit = |group: u32| mask[group as usize / 64] >> (group % 64) & 1;
        let gather_bits = |groups: &[u32]| {
            groups.iter().rev().fold(0, |bits, &group| bits << 1 | get_group_bit(group))
        };
        mask = groups.chunks(64).map(gather_bits).collect();
    }
    let row_count = sample.len();
    mask[(row_count - 1) / 64] &= u64::MAX >> (row_count.wrapping_neg() % 64);
    if mask.iter().all(|&bits| bits == 0) { draw_in_bag_mask(sample, 1.0, rng) } else { mask }
}

/// Returns 64 independent bits, each set with probability `numerator` / 2^`PROBABILITY_BITS`.
///
/// OR with random bits maps a probability p to (p + 1) / 2, and AND maps it to p / 2. So each step
/// prepends one binary digit to p, starting from the least significant.
fn draw_bernoulli_bits(numerator: u32, rng: &mut Rng) -> u64 {
    if numerator >= 1 << PROBABILITY_BITS {
        return u64::MAX;
    }
    (numerator.trailing_zeros()..PROBABILITY_BITS).fold(0, |bits, digit| {
        match numerator >> digit & 1 {
            1 => bits | rng.next_u64(),
            _ => bits & rng.next_u64(),
        }
    })
}
