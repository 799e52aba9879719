//! Both traversals against the split rules, and their kernels on every supported instruction set.

use super::MultiLeafTraversal;
use super::bitset_traversal::BitsetTraversal;
use super::bitset_tree::{BitsetLeaf, BitsetTree, SPLITS_PER_CHUNK, build_table_layout};
use super::kernels::SetBitQueue;
use crate::base::rng::{Rng, StreamKey};
use crate::data::BinMatrix;
use crate::density::{DensityTree, FeatureInfo, FlatForest, JointSpace, NodeCounts, OutcomeAxis};
use crate::simd::{assert_matches_scalar, for_each_isa};
use crate::tree::{Condition, RowSet, SplitRule, TreeStructure};

/// Returns a tree of several chunks, with random splits on every feature and on the outcome.
fn build_random_tree(features: &[FeatureInfo], rng: &mut Rng) -> DensityTree {
    let (mut structure, mut leaves) = (TreeStructure::default(), vec![0]);
    for _ in 0..5 * SPLITS_PER_CHUNK {
        let feature = rng.next_index(features.len() + 1);
        let node = leaves.swap_remove(rng.next_index(leaves.len()));
        let condition = match features.get(feature) {
            Some(&FeatureInfo { bin_count, is_ordered: false }) => {
                let left_bins = (0..bin_count).filter(|_| rng.next_index(2) == 0);
                Condition::from_categories(bin_count, left_bins, [], false)
            }
            Some(&FeatureInfo { bin_count, is_ordered: true }) => Condition::Threshold {
                threshold_bin: 1 + rng.next_index(bin_count - 1) as u16,
                missing_left: rng.next_index(2) == 0,
            },
            None => Condition::Threshold { threshold_bin: 3, missing_left: true },
        };
        leaves.extend(structure.split_leaf(node, SplitRule { feature: feature as u32, condition }));
    }
    DensityTree { counts: vec![NodeCounts::default(); structure.node_count()], structure }
}

/// Returns each `(row, leaf node)` such that the row satisfies every feature rule above the leaf.
fn list_reached_leaves(
    tree: &DensityTree,
    space: &JointSpace,
    matrix: &BinMatrix<u8>,
    rows: impl Iterator<Item = usize>,
) -> Vec<(usize, usize)> {
    let is_reached = |&(row, node): &(usize, usize)| {
        tree.structure.iter_path_to_root(node).all(|(rule, is_left)| {
            let get_bin = || matrix.get_column(rule.feature as usize)[row].into();
            space.get_split_axis(rule).is_some() || rule.condition.goes_left(get_bin()) == is_left
        })
    };
    let pairs = rows.flat_map(|row| tree.iter_leaf_nodes().map(move |node| (row, node)));
    pairs.filter(is_reached).collect()
}

#[test]
fn both_traversals_reach_the_leaves_whose_rules_a_row_satisfies() {
    let mut rng = Rng::new(3, StreamKey::Test, 0);
    let features = [(40, true), (9, false), (256, true)]
        .map(|(bin_count, is_ordered)| FeatureInfo { bin_count, is_ordered });
    let space = JointSpace {
        excluded_features: vec![],
        significant_deviance: f64::INFINITY,
        features: features.to_vec(),
        axes: vec![OutcomeAxis::new(&[1.0; 8], true)],
        priority_features: vec![],
    };
    let (first_row, row_count) = (200, 700);
    let bins = (0..features.len() * row_count)
        .map(|index| rng.next_index(features[index / row_count].bin_count) as u8)
        .collect();
    let matrix = BinMatrix::new(bins, row_count, features.len());
    let tree = build_random_tree(&features, &mut rng);
    let rows = (first_row..row_count).step_by(3);
    let expected = list_reached_leaves(&tree, &space, &matrix, rows.clone());
    assert!(expected.len() > 500);

    let mut actual = vec![];
    MultiLeafTraversal::default().traverse_tree(
        &FlatForest::new(std::slice::from_ref(&tree), &space),
        &matrix,
        rows.clone().map(|row| row as u32),
        |pairs| actual.extend(pairs.iter().map(|pair| (pair.row as usize, pair.node as usize))),
    );
    actual.sort_unstable();
    assert_eq!(actual, expected);

    let leaf_nodes: Vec<usize> = tree.iter_leaf_nodes().collect();
    let layout = build_table_layout(std::slice::from_ref(&tree), &space);
    for_each_isa(|isa| {
        let mut actual = vec![];
        BitsetTraversal::new(&layout, &matrix, first_row..row_count).traverse_block(
            &BitsetTree::new(&tree, &space, &layout),
            rows.clone().map(|row| (row - first_row) as u32),
            &leaf_nodes,
            |pairs| {
                actual.extend(
                    pairs
                        .iter()
                        .map(|pair| (first_row + pair.row(), leaf_nodes[pair.leaf_index()])),
                )
            },
        );
        actual.sort_unstable();
        assert_eq!(actual, expected, "{isa}");
    });
}

#[test]
fn set_bit_queue_kernels_match_scalar() {
    let mut rng = Rng::new(4, StreamKey::Test, 0);
    // Half of the words are zero, and the others have a quarter of their bits set.
    let mut draw_word = |_| (rng.next_u64() & rng.next_u64()) * rng.next_index(2) as u64;
    let slots: Vec<RowSet> = (0..37).map(|_| RowSet(std::array::from_fn(&mut draw_word))).collect();
    let leaves: Vec<BitsetLeaf> =
        (0..37).map(|leaf_index| BitsetLeaf { leaf_index, slot: 36 - leaf_index }).collect();
    let passes = assert_matches_scalar(|| {
        let (mut queue, mut passes) = (SetBitQueue::default(), vec![]);
        queue.push_leaves(&slots, &leaves);
        while !queue.is_empty() {
            passes.push(queue.pop_rows().to_vec());
        }
        passes
    });
    assert!(passes[0].len() > 100);
    let set_bit_count: u32 = slots.iter().flat_map(|set| set.0).map(u64::count_ones).sum();
    assert_eq!(passes.concat().len(), set_bit_count as usize);
}
