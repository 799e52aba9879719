//! The row-major copy of the binned features that histograms are built from. Features with few bins
//! are bundled into one mixed-radix code, so that one histogram addition serves all of them.

use super::grid::FeatureGrid;
use crate::base::memory::allocate_zeros;
use crate::base::rng::Rng;
use crate::data::{Bin, BinMatrix, BinnedTable, with_matrix};
use crate::simd::multiversion;
use crate::{Result, Run};

/// A bundle of several features needs this many rows for each of its codes. With fewer, separating
/// the features' histograms costs more than bundling saves.
const MIN_ROWS_PER_CODE: usize = 48;
const MAX_U8_CODES: usize = 256;
/// The rows that one task transposes.
const BLOCK_ROWS: usize = 1024;

/// One digit of a bundle's code: the feature's cell minus `first_bin`.
#[derive(Clone, Copy)]
pub(super) struct BundledFeature {
    pub feature_index: usize,
    /// 1 if the feature has no missing value, and otherwise 0.
    pub first_bin: usize,
    pub radix: usize,
}

/// A row-major matrix with one code for each row and bundle.
pub(super) enum BundleCodes {
    U8(Vec<u8>),
    U16(Vec<u16>),
}

pub(super) struct FeatureBundles {
    /// Each bundle's features, least significant digit first. A constant feature is in no bundle.
    pub bundles: Vec<Vec<BundledFeature>>,
    pub codes: BundleCodes,
    /// One for each feature.
    pub grids: Vec<FeatureGrid>,
}

impl FeatureBundles {
    pub fn new(table: &BinnedTable, grids: Vec<FeatureGrid>, run: &Run) -> Result<Self> {
        let bundles = with_matrix!(table, matrix => assign_bundles(matrix, &grids));
        let code_count = table.row_count() * bundles.len();
        let codes = match bundles.iter().all(|bundle| count_codes(bundle) <= MAX_U8_CODES) {
            true => BundleCodes::U8(allocate_zeros(code_count)?),
            false => BundleCodes::U16(allocate_zeros(code_count)?),
        };
        let mut bundled = Self { bundles, codes, grids };
        bundled.encode_table(table, |_| true, run)?;
        Ok(bundled)
    }

    /// Moves each coarse grid at random. `table` must be the one that was passed to `new`.
    pub fn shift_grids(&mut self, table: &BinnedTable, rng: &mut Rng, run: &Run) -> Result<()> {
        if !self.grids.iter().any(|grid| grid.is_coarse()) {
            return Ok(());
        }
        self.grids.iter_mut().for_each(|grid| grid.draw_shift(rng));
        self.encode_table(table, FeatureGrid::is_coarse, run)
    }

    /// Writes the codes of each bundle that has a grid for which `is_changed` holds.
    fn encode_table(
        &mut self,
        table: &BinnedTable,
        is_changed: fn(FeatureGrid) -> bool,
        run: &Run,
    ) -> Result<()> {
        let Self { bundles, codes, grids } = self;
        let has_changed = |&index: &usize| {
            bundles[index].iter().any(|feature| is_changed(grids[feature.feature_index]))
        };
        let indices = &Vec::from_iter((0..bundles.len()).filter(has_changed));
        with_matrix!(table, matrix => match codes {
            BundleCodes::U8(codes) => encode_rows(matrix, bundles, indices, grids, codes, run),
            BundleCodes::U16(codes) => encode_rows(matrix, bundles, indices, grids, codes, run),
        })
    }

    pub fn bundle_count(&self) -> usize {
        self.bundles.len()
    }
}

/// Returns the number of possible codes of `bundle`.
pub(super) fn count_codes(bundle: &[BundledFeature]) -> usize {
    bundle.iter().map(|feature| feature.radix).product()
}

/// Greedy packing: each bundle starts with the remaining feature that has the most bins, and adds
/// those with the fewest while they fit.
fn assign_bundles<B: Bin>(
    matrix: &BinMatrix<B>,
    grids: &[FeatureGrid],
) -> Vec<Vec<BundledFeature>> {
    let describe_feature = |feature_index: usize| {
        let cell_count = grids[feature_index].cell_count();
        let min_bin = matrix.get_column(feature_index).iter().copied().min().map_or(0, B::index);
        // The radix must be at least 2.
        let first_bin = min_bin.min(1).min(cell_count - 2);
        BundledFeature { feature_index, first_bin, radix: cell_count - first_bin }
    };
    let splittable = (0..grids.len()).filter(|&index| grids[index].cell_count() > 1);
    let mut sorted_features: Vec<BundledFeature> = splittable.map(describe_feature).collect();
    sorted_features.sort_by_key(|feature| feature.radix);

    let max_codes = (matrix.row_count() / MIN_ROWS_PER_CODE).min(MAX_U8_CODES);
    let mut remaining = &sorted_features[..];
    let mut bundles = vec![];
    while let Some(&largest) = remaining.split_off_last() {
        let mut bundle = vec![largest];
        while remaining.first().is_some_and(|next| count_codes(&bundle) * next.radix <= max_codes) {
            bundle.extend(remaining.split_off_first());
        }
        bundle.reverse();
        bundles.push(bundle);
    }
    bundles
}

/// Writes the columns `indices` of the row-major `codes` of `bundles`.
fn encode_rows<B: Bin, C: Bin>(
    matrix: &BinMatrix<B>,
    bundles: &[Vec<BundledFeature>],
    indices: &[usize],
    grids: &[FeatureGrid],
    codes: &mut [C],
    run: &Run,
) -> Result<()> {
    let bundle_count = bundles.len();
    let blocks = codes.chunks_mut(BLOCK_ROWS * bundle_count.max(1));
    run.for_each((0..).step_by(BLOCK_ROWS).zip(blocks), |(first_row, block)| {
        for &bundle_index in indices {
            let mut bundle_codes = [0u16; BLOCK_ROWS];
            for &feature in bundles[bundle_index].iter().rev() {
                let bins = &matrix.get_column(feature.feature_index)[first_row..];
                append_digits(&mut bundle_codes, bins, feature, grids[feature.feature_index]);
            }
            let rows = block.chunks_exact_mut(bundle_count).zip(&bundle_codes);
            rows.for_each(|(row, &code)| row[bundle_index] = C::new(code.into()));
        }
        Ok(())
    })
}

multiversion!(
    /// Appends the digit of each of `bins` to its code, as the least significant one.
    fn append_digits<B: Bin>(
        codes: &mut [u16],
        bins: &[B],
        feature: BundledFeature,
        grid: FeatureGrid,
    ) {
        for (code, bin) in codes.iter_mut().zip(bins) {
            let digit = grid.find_cell(bin.index() as u16) - feature.first_bin as u16;
            *code = code.wrapping_mul(feature.radix as u16) + digit;
        }
    }
);
