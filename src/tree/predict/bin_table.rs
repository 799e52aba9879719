//! Evaluates split conditions on a block of rows, with one bit for each row.
//!
//! For each bin edge that a model's splits use, a table holds the set of rows below that edge. The
//! rows that go left of a threshold are then the exclusive or of two entries.

use std::ops::{BitAnd, BitOr, BitXor, Not, Range};

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::category_lookup::{CategoryLookup, SPLITS_PER_LOOKUP, Transposed, transpose_bins};
use crate::base::bitset::BitSet;
use crate::data::{Bin, BinMatrix};
use crate::simd::multiversion;
use crate::tree::{Condition, SplitRule};

pub(crate) const WORDS_PER_SET: usize = 8;
/// The maximum number of rows in a block.
pub(crate) const BITSET_BLOCK_ROWS: usize = 64 * WORDS_PER_SET;

/// With more bins, a [`CategoryLookup`] is faster than combining the entries of a category's edges.
const MAX_CATEGORY_EDGE_BINS: usize = 256;

/// A subset of a block's rows.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct RowSet(pub [u64; WORDS_PER_SET]);

impl RowSet {
    #[inline(always)]
    pub fn insert_row(&mut self, row: usize) {
        self.0[row / 64] |= 1 << (row % 64);
    }
}

macro_rules! impl_bitwise_operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for RowSet {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for word in 0..WORDS_PER_SET {
                    self.0[word] = self.0[word].$method(other.0[word]);
                }
                self
            }
        }
    )*};
}
impl_bitwise_operators!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Not for RowSet {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self([u64::MAX; WORDS_PER_SET])
    }
}

/// The position in a [`BinTable`] of each bin edge that some rules use. Edge `k` is below bin `k`.
#[derive(Clone, Debug, Default)]
pub(crate) struct BinTableLayout {
    /// For each feature, the entry of the last used edge at or below each edge. Empty if no rule
    /// reads the feature. A feature's first entry is the empty set, and its last is unused.
    edge_entries: Vec<Vec<u32>>,
    entry_count: usize,
    /// The features whose categorical splits use a [`CategoryLookup`], sorted.
    lookup_features: Vec<u32>,
}

fn uses_lookup(left_bins: &BitSet) -> bool {
    8 * left_bins.bytes().len() > MAX_CATEGORY_EDGE_BINS
}

impl BinTableLayout {
    pub fn new<'a>(rules: impl Iterator<Item = &'a SplitRule>) -> Self {
        // At first, the edges that are used are marked with 1.
        let mut edge_entries: Vec<Vec<u32>> = vec![];
        let mut lookup_features = vec![];
        for SplitRule { feature, condition } in rules {
            edge_entries.resize(edge_entries.len().max(*feature as usize + 1), vec![]);
            let marks = &mut edge_entries[*feature as usize];
            match *condition {
                Condition::Threshold { threshold_bin, .. } => {
                    let edge = usize::from(threshold_bin) + 1;
                    marks.resize(marks.len().max(edge + 1), 0);
                    (marks[1], marks[edge]) = (1, 1);
                }
                Condition::CategorySet(ref left_bins) if uses_lookup(left_bins) => {
                    if let Err(index) = lookup_features.binary_search(feature) {
                        lookup_features.insert(index, *feature);
                    }
                }
                Condition::CategorySet(ref left_bins) => {
                    let edge_count = 8 * left_bins.bytes().len() + 1;
                    if marks.len() < edge_count || marks[0] == 0 {
                        *marks = vec![1; marks.len().max(edge_count)];
                    }
                }
            }
        }
        let mut entry_count = 1;
        for entries in edge_entries.iter_mut().filter(|marks| !marks.is_empty()) {
            entries[0] = entry_count;
            (1..entries.len()).for_each(|edge| entries[edge] += entries[edge - 1]);
            entry_count = entries[entries.len() - 1] + 2;
        }
        Self { edge_entries, entry_count: entry_count as usize, lookup_features }
    }

    pub fn entry_count(&self) -> usize {
        self.entry_count
    }

    /// Returns the number of features that the rules read.
    pub fn count_features(&self) -> usize {
        self.edge_entries.iter().filter(|entries| !entries.is_empty()).count()
            + self.lookup_features.len()
    }
}

/// How to find the rows that go left under some categorical conditions.
#[derive(Clone, Debug)]
pub(crate) enum CategorySets {
    /// One set: the exclusive or of these entries.
    Edges(Vec<u32>),
    /// [`SPLITS_PER_LOOKUP`] sets.
    Lookup(CategoryLookup),
}

/// The sets of the distinct categorical conditions of a tree.
pub(crate) type CategoryEntries = Vec<CategorySets>;

/// A lookup that has room for another split.
#[derive(Clone, Copy)]
struct OpenLookup {
    entry_index: usize,
    first_set: usize,
    split_count: usize,
}

/// Translates the rules of one tree to entries of a [`BinTable`].
pub(crate) struct RuleCompiler<'a> {
    layout: &'a BinTableLayout,
    category_indices: FxHashMap<(u32, &'a BitSet), usize>,
    open_lookups: FxHashMap<u32, OpenLookup>,
    /// The number of sets that `category_entries` produce.
    set_count: usize,
    pub category_entries: CategoryEntries,
}

impl<'a> RuleCompiler<'a> {
    pub fn new(layout: &'a BinTableLayout) -> Self {
        Self {
            layout,
            category_indices: FxHashMap::default(),
            open_lookups: FxHashMap::default(),
            set_count: 0,
            category_entries: vec![],
        }
    }

    /// Returns the two entries whose exclusive or is the set of rows that go left under `rule`,
    /// which must be one of the layout's rules.
    #[inline]
    pub fn compile_rule(&mut self, rule: &'a SplitRule) -> [u32; 2] {
        let entries = &self.layout.edge_entries[rule.feature as usize];
        match &rule.condition {
            // Entry 0 is the empty set.
            &Condition::Threshold { threshold_bin, missing_left } => {
                [u32::from(!missing_left) * entries[1], entries[usize::from(threshold_bin) + 1]]
            }
            Condition::CategorySet(left_bins) if uses_lookup(left_bins) => [
                0,
                (self.layout.entry_count + self.add_lookup_split(rule.feature, left_bins)) as u32,
            ],
            Condition::CategorySet(left_bins) => {
                let index = self.category_indices.entry((rule.feature, left_bins));
                let index = *index.or_insert_with(|| {
                    let edges = left_bins.iter_transitions(8 * left_bins.bytes().len());
                    let entries = edges.map(|edge| entries[edge]).collect();
                    self.category_entries.push(CategorySets::Edges(entries));
                    self.set_count += 1;
                    self.set_count - 1
                });
                [0, (self.layout.entry_count + index) as u32]
            }
        }
    }

    /// Returns the index of the split's set among the tree's category sets.
    fn add_lookup_split(&mut self, feature: u32, left_bins: &BitSet) -> usize {
        let open = self.open_lookups.remove(&feature).unwrap_or_else(|| {
            let column = self.layout.lookup_features.partition_point(|&other| other < feature);
            let (entry_index, first_set) = (self.category_entries.len(), self.set_count);
            self.category_entries.push(CategorySets::Lookup(CategoryLookup::new(column)));
            self.set_count += SPLITS_PER_LOOKUP;
            OpenLookup { entry_index, first_set, split_count: 0 }
        });
        if let CategorySets::Lookup(lookup) = &mut self.category_entries[open.entry_index] {
            lookup.set_split(open.split_count, left_bins);
        }
        if open.split_count + 1 < SPLITS_PER_LOOKUP {
            self.open_lookups
                .insert(feature, OpenLookup { split_count: open.split_count + 1, ..open });
        }
        open.first_set + open.split_count
    }
}

/// The sets of one block of rows.
pub(crate) struct BinTable {
    /// The entries of the layout, and then the current tree's category sets.
    sets: Vec<RowSet>,
    entry_count: usize,
    /// One for each of the layout's `lookup_features`.
    lookup_bins: Vec<Transposed<u16>>,
}

impl BinTable {
    /// Prepares at most [`BITSET_BLOCK_ROWS`] `rows` of `matrix`, and numbers them from 0.
    pub fn new<B: Bin>(layout: &BinTableLayout, matrix: &BinMatrix<B>, rows: Range<usize>) -> Self {
        let mut sets = vec![RowSet::default(); layout.entry_count];
        for (feature, entries) in layout.edge_entries.iter().enumerate() {
            if !entries.is_empty() {
                insert_rows(&matrix.get_column(feature)[rows.clone()], entries, &mut sets);
            }
        }
        let lookup_bins = (layout.lookup_features.iter())
            .map(|&feature| transpose_bins(&matrix.get_column(feature as usize)[rows.clone()]))
            .collect();
        Self { sets, entry_count: layout.entry_count, lookup_bins }
    }

    /// Returns the sets that a tree with these `category_entries` indexes.
    #[inline]
    pub fn prepare_tree(&mut self, category_entries: &[CategorySets]) -> &[RowSet] {
        self.sets.truncate(self.entry_count);
        if !category_entries.is_empty() {
            append_category_sets(&mut self.sets, category_entries, &self.lookup_bins);
        }
        &self.sets
    }
}

multiversion!(
    /// Fills the `sets` of a feature with these `edge_entries`, from its `bins`.
    fn insert_rows<B: Bin>(bins: &[B], edge_entries: &[u32], sets: &mut [RowSet]) {
        let last_edge = edge_entries.len() - 1;
        // Successive rows of this order set bits of different words, so they do not wait in turn.
        for bit in 0..bins.len().min(64) {
            for row in (bit..bins.len()).step_by(64) {
                sets[edge_entries[bins[row].index().min(last_edge)] as usize + 1].insert_row(row);
            }
        }
        let mut below = RowSet::default();
        for set in &mut sets[edge_entries[0] as usize..=edge_entries[last_edge] as usize] {
            // `black_box` stops the compiler from vectorizing across entries, which is slower.
            below = below | *std::hint::black_box(&*set);
            *set = below;
        }
    }

    /// Appends the sets of each of `category_entries` to `sets`.
    fn append_category_sets(
        sets: &mut Vec<RowSet>,
        category_entries: &[CategorySets],
        lookup_bins: &[Transposed<u16>],
    ) {
        for category_sets in category_entries {
            match category_sets {
                CategorySets::Edges(entries) => {
                    let mut left_rows = RowSet::default();
                    for &entry in entries {
                        left_rows = left_rows ^ *std::hint::black_box(&sets[entry as usize]);
                    }
                    sets.push(left_rows);
                }
                CategorySets::Lookup(lookup) => {
                    sets.extend(lookup.find_left_rows(&lookup_bins[lookup.column]))
                }
            }
        }
    }
);
