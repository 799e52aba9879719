//! Converts the leaves' sets of rows to (row, leaf) pairs. Each pass takes one set bit from every
//! word, so that no branch depends on how many bits a word has.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

use bytemuck::{Pod, Zeroable};

use super::bitset_tree::BitsetLeaf;
use crate::simd::return_if_avx512;
use crate::tree::{RowSet, WORDS_PER_SET};

/// A leaf index in the high 32 bits, and a row in the low.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct RowLeafPair(u64);

impl RowLeafPair {
    #[inline(always)]
    pub fn row(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline(always)]
    pub fn leaf_index(self) -> usize {
        (self.0 >> 32) as usize
    }
}

/// The nonzero words of leaves' sets, with the rows that have not been visited yet.
#[derive(Default)]
pub(super) struct SetBitQueue {
    /// The number of valid entries in `words` and `word_tags`.
    len: usize,
    words: Vec<u64>,
    /// For each word, its leaf index in the high 32 bits, and the row of its bit 0 in the low.
    word_tags: Vec<u64>,
    /// The leaf indices and rows of the latest pass, packed like `word_tags`.
    popped: Vec<u64>,
}

impl SetBitQueue {
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds the rows of each of `leaves`, whose sets are in `slots`.
    #[inline]
    pub fn push_leaves(&mut self, slots: &[RowSet], leaves: &[BitsetLeaf]) {
        // The kernels write up to one vector past the last entry.
        let min_length = self.len + (leaves.len() + 1) * WORDS_PER_SET;
        if self.words.len() < min_length {
            for buffer in [&mut self.words, &mut self.word_tags, &mut self.popped] {
                buffer.resize(2 * min_length, 0);
            }
        }
        return_if_avx512!(avx512::push_nonzero_words(self, slots, leaves));
        portable::push_nonzero_words(self, slots, leaves);
    }

    /// Removes the last row of every word, and returns each with its leaf.
    #[inline]
    pub fn pop_rows(&mut self) -> &[RowLeafPair] {
        let word_count = self.len;
        self.pop_highest_bits();
        bytemuck::cast_slice(&self.popped[..word_count])
    }

    /// Moves the highest set bit of each word to `popped`, and drops the words that become zero.
    fn pop_highest_bits(&mut self) {
        return_if_avx512!(avx512::pop_highest_bits(self));
        portable::pop_highest_bits(self);
    }
}
