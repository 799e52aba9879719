//! Finds the bins of floating-point values by binary search among sorted thresholds.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod grid;
mod portable;
mod steps;

pub(super) use grid::ThresholdGrid;
pub(super) use portable::{BATCH_SIZE, bin_float_batch};
pub(super) use steps::{bin_column_by_steps, bin_row_by_steps};

use super::Bin;
use crate::simd::return_if_avx512;

/// Writes the bin of each of `values` to `output`: 0 for NaN, and otherwise 1 + the number of
/// `thresholds` below the value.
pub(super) fn bin_floats<B: Bin>(values: &[f64], thresholds: &[f64], output: &mut [B]) {
    // For fewer values, building the kernel's search tree costs more than it saves.
    if size_of::<B>() == 1 && thresholds.len() < 256 && values.len() >= 32 {
        return_if_avx512!(avx512::bin_floats(values, thresholds, output));
    }
    portable::bin_floats(values, thresholds, output);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::for_each_isa;

    fn assert_counts_thresholds_below<B: Bin>(threshold_count: u32) {
        let halves = (-3..600).map(|half| f64::from(half) / 2.0);
        let values: Vec<f64> = halves.chain([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]).collect();
        let thresholds: Vec<f64> = (0..threshold_count).map(f64::from).collect();
        let find_bin = |&value: &f64| match value.is_nan() {
            true => 0,
            false => 1 + thresholds.iter().filter(|&&threshold| threshold < value).count(),
        };
        let expected: Vec<usize> = values.iter().map(find_bin).collect();
        for_each_isa(|isa| {
            let mut bins = vec![B::default(); values.len()];
            bin_floats(&values, &thresholds, &mut bins);
            let actual: Vec<usize> = bins.into_iter().map(B::index).collect();
            assert_eq!(actual, expected, "{isa}, {threshold_count} thresholds");
            if let Some(grid) = ThresholdGrid::new(&thresholds) {
                let mut bins = vec![B::default(); values.len()];
                grid.bin_floats(&values, &mut bins);
                assert_eq!(bins.into_iter().map(B::index).collect::<Vec<_>>(), expected, "{isa}");
            }
        });
        for (values, expected) in values.chunks(2).zip(expected.chunks(2)) {
            let mut bins = vec![B::default(); values.len()];
            bin_float_batch(values, &[&thresholds[..]; 2], &mut bins);
            assert_eq!(bins.into_iter().map(B::index).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn a_grid_of_uneven_thresholds_agrees_with_the_binary_search() {
        for growth in [1.001, 1.01, 1.015, 1.02, 1.025] {
            let thresholds: Vec<f64> = (0..255).map(|index| f64::powi(growth, index)).collect();
            let values: Vec<f64> = (thresholds.iter())
                .flat_map(|&threshold| [threshold.next_down(), threshold, threshold.next_up()])
                .collect();
            let (mut actual, mut expected) = (vec![0_u16; values.len()], vec![0; values.len()]);
            portable::bin_floats(&values, &thresholds, &mut expected);
            for_each_isa(|isa| {
                ThresholdGrid::new(&thresholds).unwrap().bin_floats(&values, &mut actual);
                assert_eq!(actual, expected, "{isa}, growth {growth}");
            });
        }
    }

    #[test]
    fn the_bin_counts_the_thresholds_below_the_value_on_every_isa() {
        (0..255).for_each(assert_counts_thresholds_below::<u8>);
        [0, 7, 255, 290].into_iter().for_each(assert_counts_thresholds_below::<u16>);
    }
}
