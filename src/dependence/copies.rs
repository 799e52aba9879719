//! Distinguishes copies of a row, as after a join, from natural ties in a coarse table.
//!
//! A *cell* is the rows with equal features, and a *distinct row* those with an equal outcome too.
//! A whole weight counts as so many equal rows, which keeps the two equivalent.

use rustc_hash::FxHashMap;

use super::probe::count_lattice_points;
use crate::data::{
    Column, RowSelection, Sample, Table, count_distinct_floats, extend_hash, to_canonical_bits,
};

/// Copies that make up less of the rows than this change coverage by about a point at most.
const MIN_COPY_FRACTION: f64 = 0.05;
/// With fewer distinct rows, any pattern of ties can be random.
const MIN_DISTINCT_ROWS: usize = 10;
/// Features are fine if cells repeat this many times as often as independent columns would explain.
const MIN_REPEAT_RATIO: f64 = 4.0;
/// Cohen's kappa for the outcomes of two rows of one cell, above which the rows are copies.
const MIN_AGREEMENT: f64 = 0.5;
/// This many repeated outcomes that no other cell has show that the outcome is continuous.
const MIN_EXCLUSIVE_OUTCOMES: usize = 50;
const MAX_COLLISION_ROWS: usize = 2000;

struct TiedRows {
    cell: usize,
    outcome_hash: u64,
    multiplicity: f64,
}

#[derive(Default)]
struct Cell {
    first_row: u32,
    distinct_count: usize,
    multiplicity: f64,
    /// The number of ordered pairs of its rows that have equal outcomes.
    agreeing_pairs: f64,
}

struct TieCounts {
    /// For each row of the sample, its index in `distinct_rows`.
    row_indices: Vec<usize>,
    distinct_rows: Vec<TiedRows>,
    cells: Vec<Cell>,
    /// The number of distinct rows with each outcome.
    outcome_counts: FxHashMap<u64, f64>,
}

/// Whether the sample has rows, and not only weights, that are copies.
pub(crate) fn has_copied_rows(table: &Table, y: &[f64], sample: &Sample) -> bool {
    find_copies(table, &[y], sample).is_some_and(|units| count_units(&units) < units.len())
}

pub(super) fn count_units(units: &[u32]) -> usize {
    units.iter().max().map_or(0, |&last| last as usize + 1)
}

/// Returns `sample` with each row's copies merged into its weight, or unchanged if it has none.
pub(crate) fn merge_copies(table: &Table, outcomes: &[&[f64]], sample: Sample) -> Sample {
    match find_copies(table, outcomes, &sample) {
        Some(units) => sample.merge_rows(&units),
        None => sample,
    }
}

/// Returns each row's unit, numbered in order of first appearance, if some rows are copies. Each of
/// `outcomes` has a value for each row of `sample`. Explicit groups take precedence.
pub(super) fn find_copies(table: &Table, outcomes: &[&[f64]], sample: &Sample) -> Option<Vec<u32>> {
    let weights = sample.weights().filter(|_| sample.has_integer_weights());
    if sample.groups().is_some() {
        return None;
    }
    let hash_outcomes = |row: usize| {
        outcomes.iter().fold(0, |hash, values| extend_hash(hash, to_canonical_bits(values[row])))
    };
    let outcome_hashes: Vec<u64> = (0..sample.len()).map(hash_outcomes).collect();
    if weights.is_none() && !has_many_ties(table, &outcome_hashes, sample) {
        return None;
    }
    let get_multiplicity = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    let counts = TieCounts::new(table, &outcome_hashes, sample, get_multiplicity);
    let unit_sizes = counts.compute_unit_sizes(table)?;

    // The last unit of each distinct row, and the multiplicity that it still lacks.
    let mut open_units = vec![(0, 0.0); unit_sizes.len()];
    let mut unit_count = 0;
    let assign_unit = |(row, &index): (usize, &usize)| {
        let (unit, remaining) = &mut open_units[index];
        if *remaining <= 0.0 {
            (*unit, *remaining) = (unit_count, unit_sizes[index]);
            unit_count += 1;
        }
        *remaining -= get_multiplicity(row);
        *unit
    };
    Some(counts.row_indices.iter().enumerate().map(assign_unit).collect())
}

/// Whether enough rows equal another one. Rows drop out as soon as they differ in some columns.
fn has_many_ties(table: &Table, outcome_hashes: &[u64], sample: &Sample) -> bool {
    let mut rows: Vec<u32> = (0..sample.len()).map(|row| sample.rows().get(row) as u32).collect();
    let mut hashes = outcome_hashes.to_vec();
    let (mut columns, mut batch_size) = (table.columns(), 2);
    while !columns.is_empty() {
        let batch;
        (batch, columns) = columns.split_at(batch_size.min(columns.len()));
        batch
            .iter()
            .for_each(|column| column.extend_hashes(RowSelection::Indices(&rows), &mut hashes));
        let counts = count_hashes(&hashes);
        if ((hashes.len() - counts.len()) as f64) < MIN_COPY_FRACTION * sample.len() as f64 {
            return false;
        }
        (rows, hashes) = rows.into_iter().zip(hashes).filter(|(_, hash)| counts[hash] > 1).unzip();
        batch_size *= 4;
    }
    true
}

pub(super) fn count_hashes(hashes: &[u64]) -> FxHashMap<u64, u32> {
    let mut counts = FxHashMap::with_capacity_and_hasher(hashes.len(), Default::default());
    hashes.iter().for_each(|&hash| *counts.entry(hash).or_insert(0) += 1);
    counts
}

/// Returns the probability that two different entries of `hashes` are equal.
pub(super) fn compute_collision_rate(hashes: &[u64]) -> f64 {
    let count_pairs = |count: usize| count * count.saturating_sub(1);
    let equal_pairs: usize =
        count_hashes(hashes).values().map(|&count| count_pairs(count as usize)).sum();
    equal_pairs as f64 / count_pairs(hashes.len()).max(1) as f64
}

impl TieCounts {
    fn new(
        table: &Table,
        outcome_hashes: &[u64],
        sample: &Sample,
        get_multiplicity: impl Fn(usize) -> f64,
    ) -> Self {
        let mut cell_hashes = vec![0; sample.len()];
        table
            .columns()
            .iter()
            .for_each(|column| column.extend_hashes(sample.rows(), &mut cell_hashes));
        let (mut cell_indices, mut distinct_indices) = (FxHashMap::default(), FxHashMap::default());
        let (mut row_indices, mut distinct_rows) = (vec![], Vec::<TiedRows>::new());
        let (mut cells, mut outcome_counts) = (Vec::<Cell>::new(), FxHashMap::default());
        for (row, (cell_hash, &outcome_hash)) in
            cell_hashes.into_iter().zip(outcome_hashes).enumerate()
        {
            let cell = *cell_indices.entry(cell_hash).or_insert_with(|| {
                cells.push(Cell { first_row: sample.rows().get(row) as u32, ..Cell::default() });
                cells.len() - 1
            });
            let index = *distinct_indices.entry((cell, outcome_hash)).or_insert_with(|| {
                distinct_rows.push(TiedRows { cell, outcome_hash, multiplicity: 0.0 });
                distinct_rows.len() - 1
            });
            distinct_rows[index].multiplicity += get_multiplicity(row);
            row_indices.push(index);
        }
        for &TiedRows { cell, outcome_hash, multiplicity } in &distinct_rows {
            let cell = &mut cells[cell];
            cell.distinct_count += 1;
            cell.multiplicity += multiplicity;
            cell.agreeing_pairs += multiplicity * (multiplicity - 1.0);
            *outcome_counts.entry(outcome_hash).or_insert(0.0) += 1.0;
        }
        Self { row_indices, distinct_rows, cells, outcome_counts }
    }

    /// Returns, for each distinct row, how many of its occurrences make one observation; `None` if
    /// too few are copies.
    fn compute_unit_sizes(&self, table: &Table) -> Option<Vec<f64>> {
        let rows = &self.distinct_rows;
        if rows.len() < MIN_DISTINCT_ROWS {
            return None;
        }
        let has_exclusive_outcome = |row: &TiedRows| {
            let is_mixed_cell = self.cells[row.cell].distinct_count > 1;
            row.multiplicity > 1.0 && is_mixed_cell && self.outcome_counts[&row.outcome_hash] == 1.0
        };
        let is_continuous =
            rows.iter().filter(|row| has_exclusive_outcome(row)).count() >= MIN_EXCLUSIVE_OUTCOMES;
        let all_are_copies =
            self.compute_agreement() > MIN_AGREEMENT && self.has_fine_features(table);
        // Natural ties come in any number, so a common divisor is a repeat of the whole table. A
        // balanced design with no noise has one too, and there each cell has a single outcome.
        let divisor = match self.cells.len() < rows.len() {
            true => rows.iter().map(|row| row.multiplicity).fold(0.0, compute_gcd),
            false => 1.0,
        };
        let get_size = |row: &TiedRows| match all_are_copies
            || (is_continuous && has_exclusive_outcome(row))
        {
            true => row.multiplicity,
            false => divisor,
        };
        let sizes: Vec<f64> = rows.iter().map(get_size).collect();
        let total: f64 = rows.iter().map(|row| row.multiplicity).sum();
        let unit_count: f64 =
            rows.iter().zip(&sizes).map(|(row, size)| row.multiplicity / size).sum();
        (total - unit_count >= MIN_COPY_FRACTION * total).then_some(sizes)
    }

    /// Returns Cohen's kappa for the outcomes of two rows of one cell, against two of any cells.
    fn compute_agreement(&self) -> f64 {
        let repeated = self.cells.iter().filter(|cell| cell.multiplicity > 1.0);
        let rates = repeated
            .clone()
            .map(|cell| cell.agreeing_pairs / (cell.multiplicity * (cell.multiplicity - 1.0)));
        let observed = rates.sum::<f64>() / repeated.count().max(1) as f64;
        let hashes: Vec<u64> = self.distinct_rows.iter().map(|row| row.outcome_hash).collect();
        let expected = compute_collision_rate(&hashes);
        (observed - expected) / (1.0 - expected).max(1e-9)
    }

    /// Whether cells repeat far more often than the birthday bound of independent columns predicts.
    fn has_fine_features(&self, table: &Table) -> bool {
        let cell_count = self.cells.len();
        let stride = cell_count.div_ceil(MAX_COLLISION_ROWS);
        let rows: Vec<u32> = self.cells.iter().step_by(stride).map(|cell| cell.first_row).collect();
        let repeated_count = self.cells.iter().filter(|cell| cell.multiplicity > 1.0).count();
        let max_rate = repeated_count as f64 / (cell_count as f64).powi(2) / MIN_REPEAT_RATIO;
        let mut rate = 1.0;
        table.columns().iter().any(|column| {
            rate *= estimate_column_collision_rate(column, &rows);
            rate < max_rate
        })
    }
}

/// Returns the probability that two independent values of `column` are equal. `rows` are from
/// different cells, which hides equal values in a table of one column; the lattice does not.
fn estimate_column_collision_rate(column: &Column, rows: &[u32]) -> f64 {
    let (rows, mut hashes) = (RowSelection::Indices(rows), vec![0; rows.len()]);
    column.extend_hashes(rows, &mut hashes);
    let point_count = match column.read_ordered_values(rows) {
        Some(values) => count_lattice_points(&count_distinct_floats(&values, None).0),
        None => count_hashes(&hashes).len() as f64,
    };
    compute_collision_rate(&hashes).max(1.0 / point_count)
}

fn compute_gcd(first: f64, second: f64) -> f64 {
    if second == 0.0 { first } else { compute_gcd(second, first % second) }
}
