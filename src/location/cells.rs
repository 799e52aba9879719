//! Keeps a derived feature from naming the fold.
//!
//! In a coarse table, a *cell* of rows with equal features has one out-of-fold value for each fold. A
//! forest would split between them, and predict a new row from the rows of one fold alone.

use super::folds::Folds;
use crate::data::BinnedTable;

/// A smaller cell shares its bins of a derived feature with other rows.
const MIN_CELL_FRACTION: f64 = 1.0 / 255.0;
/// The mean of the folds' values depends on a row's own outcome, by at most one part in this many.
const MIN_CELL_ROWS: usize = 50;

/// Gives the rows of each large cell of `bins` the mean of the folds' `values`, as a new row gets.
pub(super) fn average_cell_values(values: &mut [f64], bins: &BinnedTable, folds: &Folds) {
    for rows in list_large_cells(bins) {
        let mut fold_values = vec![None; folds.fold_count.into()];
        // Unbinned values or an exposure can tell the rows of a cell apart.
        let has_one_value_per_fold = rows.iter().all(|&row| {
            let value = values[row as usize];
            *fold_values[folds.get_fold(row as usize)].get_or_insert(value) == value
        });
        if has_one_value_per_fold {
            let fold_values: Vec<f64> = fold_values.into_iter().flatten().collect();
            let mean = fold_values.iter().sum::<f64>() / fold_values.len() as f64;
            rows.into_iter().for_each(|row| values[row as usize] = mean);
        }
    }
}

fn list_large_cells(bins: &BinnedTable) -> Vec<Vec<u32>> {
    let row_count = bins.row_count();
    let min_rows = MIN_CELL_ROWS.max((MIN_CELL_FRACTION * row_count as f64) as usize);
    let mut cells = vec![(0..row_count as u32).collect::<Vec<u32>>()];
    for feature in 0..bins.feature_count() {
        let split_cell = |rows: &Vec<u32>| -> Vec<Vec<u32>> {
            let mut pairs: Vec<(u16, u32)> =
                bins.gather_column(feature, rows).into_iter().zip(rows.iter().copied()).collect();
            pairs.sort_by_key(|&(bin, _)| bin);
            let parts = pairs.chunk_by(|left, right| left.0 == right.0);
            let large_parts = parts.filter(|part| part.len() >= min_rows);
            large_parts.map(|part| part.iter().map(|&(_, row)| row).collect()).collect()
        };
        cells = cells.iter().flat_map(split_cell).collect();
    }
    cells
}
