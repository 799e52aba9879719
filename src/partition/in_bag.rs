//! What out-of-bag prediction needs from a fit: the training rows, and each tree's bag.

use crate::base::bitset::BitSet;

pub(crate) struct InBagState<Rows> {
    /// The training rows as the forests received them.
    pub rows: Rows,
    /// For each forest and tree, the rows that it was trained on.
    pub masks: Vec<Vec<BitSet>>,
}

impl<Rows> InBagState<Rows> {
    /// Returns `is_oob(forest, tree, index)`, where `index` is a position in `training_rows`.
    pub fn build_oob_filter(&self, training_rows: &[u32]) -> impl Fn(usize, usize, u32) -> bool {
        move |forest, tree, index| {
            !self.masks[forest][tree].contains(training_rows[index as usize] as usize)
        }
    }
}
