//! Compares the kernels with a row-by-row reference, on every supported instruction set. The tests
//! of `RowPartitioner` cover the two kernels that list rows.

use super::{add_leaf_values, partition_rows};
use crate::base::rng::{Rng, StreamKey};
use crate::data::Bin;
use crate::simd::for_each_isa;
use crate::tree::LeafIdTraversal;
use crate::tree::testing::{TreeCase, for_each_case};

fn check_find_leaf_ids<B: Bin>(case: &TreeCase<B>) {
    let TreeCase { matrix, tree, expected_leaf_ids } = case;
    let first_row = matrix.row_count() / 7;
    for_each_isa(|isa| {
        let mut actual = vec![9; matrix.row_count() - first_row];
        LeafIdTraversal::new(tree).find_leaf_ids(tree, matrix, first_row, &mut actual);
        assert_eq!(actual, expected_leaf_ids[first_row..], "{isa}");
    });
}

#[test]
fn find_leaf_ids_matches_a_traversal_of_each_row() {
    for_each_case!(|case| check_find_leaf_ids(case));
}

fn check_add_leaf_values<B: Bin>(case: &TreeCase<B>) {
    let rng = &mut Rng::new(0, StreamKey::Test, 0);
    let leaf_ids = &case.expected_leaf_ids;
    let leaf_values: Vec<f64> = (0..case.tree.leaf_count()).map(|_| rng.next_uniform()).collect();
    let expected: Vec<f64> =
        leaf_ids.iter().map(|&id| 1.0 + leaf_values[usize::from(id)]).collect();
    for_each_isa(|isa| {
        let mut actual = vec![1.0; leaf_ids.len()];
        add_leaf_values(leaf_ids, &leaf_values, &mut actual);
        assert_eq!(actual, expected, "{isa}");
    });
}

#[test]
fn add_leaf_values_adds_the_value_of_each_rows_leaf() {
    for_each_case!(|case| check_add_leaf_values(case));
}

fn check_partition_rows<B: Bin>(case: &TreeCase<B>) {
    let rng = &mut Rng::new(0, StreamKey::Test, 0);
    let all_rows = 0..case.matrix.row_count() as u32;
    let mut rows: Vec<u32> = all_rows.filter(|_| rng.next_index(4) > 0).collect();
    rng.shuffle(&mut rows);
    for split in case.tree.splits() {
        let column = case.matrix.get_column(split.rule.feature as usize);
        let condition = &split.rule.condition;
        let (left_rows, right_rows): (Vec<u32>, Vec<u32>) =
            rows.iter().partition(|&&row| condition.goes_left(column[row as usize].index()));
        for_each_isa(|isa| {
            let mut actual = rows.clone();
            let left_count = partition_rows(&mut actual, column, condition, &mut vec![]);
            assert_eq!(actual.split_at(left_count), (&left_rows[..], &right_rows[..]), "{isa}");
        });
    }
}

#[test]
fn partition_rows_is_a_stable_partition() {
    for_each_case!(|case| check_partition_rows(case));
}
