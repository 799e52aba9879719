//! Tests of honesty that need the model's internals: which rows affect which parts of a tree.

use std::borrow::Cow;

use super::{HonestForest, HonestForestParams, HonestRows, HonestTreeParams};
use crate::base::rng::{Rng, StreamKey};
use crate::data::sampling::HonestSplit;
use crate::data::{Sample, with_matrix};
use crate::persist::Saved;
use crate::tree::LeafFinder;
use crate::{Column, RowInfo, Run, Table};

const ROW_COUNT: usize = 600;

/// A numeric feature with missing values, a categorical feature, and an outcome of both.
struct MixedDataset {
    numbers: Vec<f64>,
    categories: Vec<f64>,
    y: Vec<f64>,
}

impl MixedDataset {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed, StreamKey::Test, 0);
        let mut numbers: Vec<f64> = (0..ROW_COUNT).map(|_| rng.next_uniform()).collect();
        let categories: Vec<f64> = (0..ROW_COUNT).map(|_| rng.next_index(7) as f64).collect();
        let y = (0..ROW_COUNT)
            .map(|row| numbers[row] + categories[row] % 2.0 + rng.next_uniform())
            .collect();
        numbers.iter_mut().step_by(9).for_each(|value| *value = f64::NAN);
        Self { numbers, categories, y }
    }

    fn build_table(&self) -> Table<'_> {
        let numbers = Column::floats("number", &self.numbers);
        let categories = Column::floats("category", &self.categories).categorical();
        Table::new(vec![numbers, categories]).unwrap()
    }
}

#[test]
fn estimation_rows_do_not_affect_bins_splits_or_pruning() {
    let params =
        HonestTreeParams { ccp_alpha: 1e-3, min_samples_leaf: Some(3.0), ..Default::default() };
    let (info, run) = (RowInfo::default(), Run::with_threads(1));
    let fit_tree = |data: &MixedDataset| params.fit(&data.build_table(), &data.y, info, &run);
    let (mut data, other_data) = (MixedDataset::new(0), MixedDataset::new(1));
    let original = fit_tree(&data).unwrap();

    let split = HonestSplit::new(&Sample::new(ROW_COUNT, info).unwrap(), 0.5, params.seed);
    for row in split.estimation_rows.into_iter().map(|row| row as usize) {
        data.numbers[row] = 1e3 * other_data.numbers[row];
        data.categories[row] = 1e3 * other_data.categories[row];
        data.y[row] = 1e3 * other_data.y[row];
    }
    let refitted = fit_tree(&data).unwrap();
    assert!(original.tree.leaf_sums.len() > 5);
    // A profile describes all training rows for `check_input`, and no prediction reads it.
    let [original_binning, refitted_binning] = [&original, &refitted].map(|tree| {
        let mut binning = tree.binning.clone();
        binning.features.iter_mut().for_each(|feature| feature.profile = None);
        binning
    });
    assert_eq!(original_binning, refitted_binning);
    assert_eq!(original.tree.structure, refitted.tree.structure);
    assert_ne!(original.tree.leaf_sums, refitted.tree.leaf_sums);
}

#[test]
fn forest_trees_are_constructed_and_estimated_on_disjoint_groups() {
    let params = HonestForestParams { n_estimators: 9, ..Default::default() };
    let (data, run) = (MixedDataset::new(2), Run::with_threads(1));
    let (table, y) = (data.build_table(), &data.y);
    let groups: Vec<u32> = (0..ROW_COUNT as u32).map(|row| row % 150).collect();
    let info = RowInfo { weights: None, groups: Some(&groups) };
    let forest = params.fit(&table, y, info, &run).unwrap();
    let sample = Sample::new(ROW_COUNT, info).unwrap();
    let binned = forest.binning.encode_sample(&table, &sample, &run).unwrap();
    let keys = HonestRows::new(Cow::Owned(binned), y.into(), &sample).unit_keys;

    for (tree_index, tree) in forest.trees.iter().enumerate() {
        let construction_rows = forest.assignment.list_construction_rows(tree_index, &keys);
        let estimation_rows = forest.assignment.list_estimation_rows(tree_index, &keys);
        let summed_row_count: u64 = tree.leaf_sums.iter().map(|sums| sums.row_count).sum();
        assert_eq!(summed_row_count as usize, estimation_rows.len());
        let is_in_construction_group = |row: usize| {
            construction_rows.iter().any(|&other| groups[other as usize] == groups[row])
        };
        assert!(!estimation_rows.iter().any(|&row| is_in_construction_group(row as usize)));

        let perturbed_y: Vec<f64> = (0..ROW_COUNT)
            .map(|row| if is_in_construction_group(row) { y[row] } else { 9e3 * y[row] })
            .collect();
        let refitted = params.fit(&table, &perturbed_y, info, &run).unwrap();
        assert!(tree.leaf_sums.len() > 5);
        assert_eq!(tree.structure, refitted.trees[tree_index].structure);
    }
}

#[test]
fn each_tree_group_is_reestimated_on_an_independent_half_sample() {
    let params = HonestForestParams { n_estimators: 16, ..Default::default() };
    let (data, run) = (MixedDataset::new(3), Run::with_threads(1));
    let forest = params.fit(&data.build_table(), &data.y, RowInfo::default(), &run).unwrap();
    let assignment = forest.assignment.for_reestimation();
    let keys: Vec<u64> = (0..10_000).collect();
    let [rows, same_group_rows, next_group_rows] =
        [0, 4, 1].map(|tree_index| assignment.list_estimation_rows(tree_index, &keys));
    assert_eq!(rows, same_group_rows);
    assert!(rows.len().abs_diff(5_000) < 200);
    let overlap = rows.iter().filter(|row| next_group_rows.binary_search(row).is_ok()).count();
    assert!(overlap.abs_diff(2_500) < 200);
}

#[test]
fn a_loaded_forest_uses_its_saved_max_group_size() {
    let params = HonestForestParams { n_estimators: 16, ..Default::default() };
    let (data, run) = (MixedDataset::new(5), Run::with_threads(1));
    let table = data.build_table();
    let mut forest = params.fit(&table, &data.y, RowInfo::default(), &run).unwrap();
    let default_estimates = forest.estimate(&table, &run).unwrap();
    let reload = |forest: &HonestForest| HonestForest::from_bytes(&forest.to_bytes()?);

    forest.assignment.groups.max_group_size = 2;
    let estimates = reload(&forest).unwrap().estimate(&table, &run).unwrap();
    assert_eq!(estimates, forest.estimate(&table, &run).unwrap());
    assert_ne!(estimates.std_error, default_estimates.std_error);

    forest.assignment.groups.max_group_size = 0;
    assert!(reload(&forest).unwrap_err().to_string().contains("max_group_size"));
}

#[test]
fn leaf_finder_agrees_with_the_split_rules() {
    let (data, run) = (MixedDataset::new(4), Run::with_threads(1));
    let (table, info) = (data.build_table(), RowInfo::default());
    let sample = Sample::new(ROW_COUNT, info).unwrap();
    for max_bins in [16, 1000] {
        let params =
            HonestTreeParams { max_bins, min_samples_leaf: Some(1.0), ..Default::default() };
        let model = params.fit(&table, &data.y, info, &run).unwrap();
        let binned = model.binning.encode_sample(&table, &sample, &run).unwrap();
        let structure = &model.tree.structure;
        let mut rows: Vec<u32> = (0..ROW_COUNT as u32).collect();
        let mut actual_leaves = vec![0; ROW_COUNT];
        LeafFinder::new(structure).find_leaves(&binned, &rows, &mut actual_leaves);
        let row_ranges =
            with_matrix!(&binned, matrix => structure.group_rows_by_node(matrix, &mut rows));
        for (leaf, node) in (0..).zip(structure.list_leaves()) {
            let leaf_rows = &rows[row_ranges[node].clone()];
            assert!(leaf_rows.iter().all(|&row| actual_leaves[row as usize] == leaf));
        }
    }
}
