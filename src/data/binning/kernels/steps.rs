//! Bins values by adding up the [`BinStep`]s that they take.

use crate::data::Bin;
use crate::data::binning::plan::BinStep;
use crate::data::table::MatrixElements;
use crate::simd::multiversion_avx2;

const CHUNK_SIZE: usize = 16;

#[inline(always)]
fn sum_steps<B: Bin, const N: usize>(values: &[f64; N], steps: &[BinStep]) -> [B; N] {
    let (mut sums, mut bins) = ([0_u64; N], [B::default(); N]);
    for step in steps {
        // `black_box` stops the compiler from vectorizing across steps, which is slower.
        let &BinStep { min_value, increment, .. } = std::hint::black_box(step);
        for lane in 0..N {
            sums[lane] +=
                u64::from(values[lane] >= min_value).wrapping_neg() & u64::from(increment);
        }
    }
    for lane in 0..N {
        bins[lane] = B::new(sums[lane] as usize);
    }
    bins
}

multiversion_avx2!(
    /// Writes the bins of the `values` of one feature, which has these `steps`.
    pub(in crate::data::binning) fn bin_column_by_steps<B: Bin>(
        values: &[f64],
        steps: &[BinStep],
        output: &mut [B],
    ) {
        let ((chunks, last_values), (bin_chunks, last_bins)) =
            (values.as_chunks::<CHUNK_SIZE>(), output.as_chunks_mut());
        for (values, bins) in chunks.iter().zip(bin_chunks) {
            *bins = sum_steps(values, steps);
        }
        for (&value, bin) in last_values.iter().zip(last_bins) {
            [*bin] = sum_steps(&[value], steps);
        }
    }
);

/// Adds the `steps` of any features to the `bins` of one `row`.
pub(in crate::data::binning) fn bin_row_by_steps<B: Bin>(
    row: MatrixElements,
    steps: &[BinStep],
    bins: &mut [B],
) {
    match row {
        MatrixElements::F64(row) => add_steps(|feature| row[feature], steps, bins),
        MatrixElements::F32(row) => add_steps(|feature| row[feature].into(), steps, bins),
        MatrixElements::I64(row) => add_steps(|feature| row[feature] as f64, steps, bins),
    }
}

fn add_steps<B: Bin>(get_value: impl Fn(usize) -> f64, steps: &[BinStep], bins: &mut [B]) {
    for &BinStep { min_value, feature, increment } in steps {
        let (is_taken, bin) =
            (get_value(feature as usize) >= min_value, &mut bins[feature as usize]);
        *bin = B::new(bin.index() + usize::from(is_taken) * increment as usize);
    }
}
