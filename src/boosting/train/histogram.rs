//! Builds a node's histogram: for each feature, cumulative sums of gradient pairs by bin.
//!
//! With cumulative sums, a threshold's left child is one entry, and the histogram subtraction trick
//! (child = parent − sibling) needs no further pass.

use std::ops::Range;

use super::bundles::{BundleCodes, BundledFeature, FeatureBundles, count_codes};
use super::gradient_pair::GradientPair;
use super::grid::FeatureGrid;
use super::kernels::{LANES, drain_cumulative_sums};
use crate::data::Bin;
use crate::simd::AlignedBuffer;

/// The stride for one-byte codes: more than 256, so that bundles map to different cache sets.
const U8_STRIDE: usize = 264;
/// A pass over the rows updates at most this many bundles, whose sums then stay in the L1 cache.
const MAX_BUNDLES_PER_PASS: usize = 10;
/// The codes of a tile of this size stay in the L2 cache from one pass to the next.
const TILE_ROWS: usize = 1024;
const TILE_BUNDLES: usize = 80;

/// The position of each feature's entries in a histogram. They are padded with the node's total to
/// a multiple of [`LANES`]. A constant feature has none.
pub(super) struct HistogramLayout {
    /// The first entry of each feature, followed by the total length.
    offsets: Vec<usize>,
}

impl HistogramLayout {
    pub fn new(grids: &[FeatureGrid]) -> Self {
        let mut offsets = vec![0];
        let mut end = 0;
        for cell_count in grids.iter().copied().map(FeatureGrid::cell_count) {
            end += if cell_count > 1 { cell_count.next_multiple_of(LANES) } else { 0 };
            offsets.push(end);
        }
        Self { offsets }
    }

    #[inline]
    pub fn get_feature_range(&self, feature_index: usize) -> Range<usize> {
        self.offsets[feature_index]..self.offsets[feature_index + 1]
    }

    #[inline]
    pub fn entry_count(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }
}

/// The inputs that all histograms of one tree share.
#[derive(Clone, Copy)]
pub(super) struct HistogramSource<'a, G> {
    pub features: &'a FeatureBundles,
    pub layout: &'a HistogramLayout,
    /// One pair for each training row.
    pub pairs: &'a [G],
}

/// Scratch buffers for building histograms on one thread.
#[derive(Default)]
pub(super) struct HistogramBuilder<G> {
    /// The sum for each code, with `stride` entries per bundle. All are zero between calls.
    code_sums: AlignedBuffer<G>,
    stride: usize,
    /// The pairs of the current tile's rows (LightGBM's ordered gradients).
    ordered_pairs: Vec<G>,
}

impl<G: GradientPair> HistogramBuilder<G> {
    /// Overwrites `histogram` with that of the rows in `row_lists`. Each list must be sorted.
    pub fn build_histogram(
        &mut self,
        source: HistogramSource<G>,
        row_lists: &[&[u32]],
        histogram: &mut [G],
    ) {
        match &source.features.codes {
            BundleCodes::U8(codes) => self.build_from_codes(codes, source, row_lists, histogram),
            BundleCodes::U16(codes) => self.build_from_codes(codes, source, row_lists, histogram),
        }
    }

    fn build_from_codes<C: Bin>(
        &mut self,
        codes: &[C],
        source: HistogramSource<G>,
        row_lists: &[&[u32]],
        histogram: &mut [G],
    ) {
        let bundles = &source.features.bundles;
        if self.code_sums.is_empty() {
            let max_codes = bundles.iter().map(|bundle| count_codes(bundle)).max().unwrap_or(0);
            let u16_stride = max_codes.next_multiple_of(LANES) + LANES;
            self.stride = if size_of::<C>() == 1 { U8_STRIDE } else { u16_stride };
            self.code_sums.reset_length(self.stride * bundles.len().min(TILE_BUNDLES));
        }
        for first_bundle in (0..bundles.len()).step_by(TILE_BUNDLES) {
            let tile_bundles = first_bundle..bundles.len().min(first_bundle + TILE_BUNDLES);
            for rows in row_lists.iter().flat_map(|rows| rows.chunks(TILE_ROWS)) {
                self.accumulate_tile(codes, source, rows, tile_bundles.clone());
            }
            let sums_by_bundle = self.code_sums.chunks_exact_mut(self.stride);
            for (bundle, code_sums) in bundles[tile_bundles].iter().zip(sums_by_bundle) {
                drain_bundle(bundle, code_sums, source.layout, histogram);
            }
        }
    }

    /// Adds the pairs of `rows` to `code_sums`, for each of `bundles`.
    fn accumulate_tile<C: Bin>(
        &mut self,
        codes: &[C],
        source: HistogramSource<G>,
        rows: &[u32],
        bundles: Range<usize>,
    ) {
        let first_row = rows[0] as usize;
        let is_contiguous = rows[rows.len() - 1] as usize - first_row < rows.len();
        let pairs = if is_contiguous {
            &source.pairs[first_row..first_row + rows.len()]
        } else {
            self.ordered_pairs.clear();
            self.ordered_pairs.extend(rows.iter().map(|&row| source.pairs[row as usize]));
            &self.ordered_pairs
        };
        let codes_per_row = source.features.bundle_count();
        let pass_count = bundles.len().div_ceil(MAX_BUNDLES_PER_PASS);
        let bundles_per_pass = bundles.len().div_ceil(pass_count);
        for first_bundle in bundles.clone().step_by(bundles_per_pass) {
            macro_rules! select_unrolled {
                ($($count:literal)*) => {
                    match bundles_per_pass.min(bundles.end - first_bundle) {
                        $($count => accumulate_rows::<C, G, $count>,)*
                        _ => accumulate_rows::<C, G, MAX_BUNDLES_PER_PASS>,
                    }
                };
            }
            let accumulate = select_unrolled!(1 2 3 4 5 6 7 8 9);
            let code_sums = &mut self.code_sums[(first_bundle - bundles.start) * self.stride..];
            accumulate(&codes[first_bundle..], codes_per_row, rows, pairs, code_sums, self.stride);
        }
    }
}

/// Adds `pairs[i]` to the sum of each of the first `BUNDLES` codes of row `rows[i]`.
fn accumulate_rows<C: Bin, G: GradientPair, const BUNDLES: usize>(
    codes: &[C],
    codes_per_row: usize,
    rows: &[u32],
    pairs: &[G],
    code_sums: &mut [G],
    stride: usize,
) {
    // With a constant stride and length, indexing by a byte needs no bounds check.
    let stride = if size_of::<C>() == 1 { U8_STRIDE } else { stride };
    let code_sums = &mut code_sums[..BUNDLES * stride];
    for (&row, &pair) in rows.iter().zip(pairs) {
        let row_codes = &codes[row as usize * codes_per_row..][..BUNDLES];
        for (bundle_index, code) in row_codes.iter().enumerate() {
            let sum = &mut code_sums[bundle_index * stride + code.index()];
            *sum = *sum + pair;
        }
    }
}

/// Writes the entries of each feature of `bundle` to `histogram`, and zeroes `code_sums`.
#[inline]
fn drain_bundle<G: GradientPair>(
    bundle: &[BundledFeature],
    code_sums: &mut [G],
    layout: &HistogramLayout,
    histogram: &mut [G],
) {
    let mut code_count = count_codes(bundle);
    for feature in bundle.iter().rev() {
        let entries = &mut histogram[layout.get_feature_range(feature.feature_index)];
        entries[0] = G::default();
        let codes_per_bin = code_count / feature.radix;
        let output = &mut entries[feature.first_bin..];
        drain_leading_digit(&mut code_sums[..code_count], codes_per_bin, output);
        code_count = codes_per_bin;
    }
}

/// Writes the cumulative sums over the most significant digit to `output`, padded with the total.
/// Each value of that digit spans `codes_per_bin` codes.
///
/// The digit is summed out: afterwards the first `codes_per_bin` of `code_sums` hold the sums by
/// the remaining digits, and the rest are zero. After the last digit, all are zero.
fn drain_leading_digit<G: GradientPair>(
    code_sums: &mut [G],
    codes_per_bin: usize,
    output: &mut [G],
) {
    if codes_per_bin == 1 {
        return drain_cumulative_sums(code_sums, output);
    }
    let (marginal_sums, later_sums) = code_sums.split_at_mut(codes_per_bin);
    let mut total = marginal_sums.iter().fold(G::default(), |total, &sum| total + sum);
    let mut later_bins = later_sums.chunks_exact_mut(codes_per_bin);
    for entry in output {
        *entry = total;
        for (marginal, sum) in marginal_sums.iter_mut().zip(later_bins.next().unwrap_or_default()) {
            let sum = std::mem::take(sum);
            *marginal = *marginal + sum;
            total = total + sum;
        }
    }
}
