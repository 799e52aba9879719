//! The portable kernels of [`SetBitQueue`], which handle four words at a time.

use fearless_simd::prelude::*;
use fearless_simd::{mask64x4, u64x4};

use super::{BitsetLeaf, RowSet, SetBitQueue};
use crate::simd::with_simd;

/// Writes the `is_kept` lanes of `vectors` at `len` in `buffers`, and returns their number.
#[inline(always)]
fn append_lanes<S: Simd>(
    vectors: [u64x4<S>; 2],
    is_kept: mask64x4<S>,
    buffers: [&mut [u64]; 2],
    len: usize,
) -> usize {
    vectors[0].compress(is_kept).store_slice(&mut buffers[0][len..][..4]);
    vectors[1].compress(is_kept).store_slice(&mut buffers[1][len..][..4]);
    is_kept.to_bitmask().count_ones() as usize
}

pub(super) fn push_nonzero_words(queue: &mut SetBitQueue, slots: &[RowSet], leaves: &[BitsetLeaf]) {
    queue.len = with_simd!(simd => {
        let (words, mut len) = (&mut queue.words[..], queue.len);
        let tags = &mut queue.word_tags[..words.len()];
        let first_rows = u64x4::simd_from(simd, [0, 64, 128, 192]);
        for &BitsetLeaf { leaf_index, slot } in leaves {
            let mut tag = first_rows | u64::from(leaf_index) << 32;
            for half in slots[slot as usize].0.as_chunks::<4>().0 {
                let word = u64x4::from_slice(simd, half);
                len += append_lanes([word, tag], word.simd_ne(0), [words, tags], len);
                tag += 256;
            }
        }
        len
    });
}

pub(super) fn pop_highest_bits(queue: &mut SetBitQueue) {
    queue.len = with_simd!(simd => {
        let (words, tags) = (&mut queue.words[..], &mut queue.word_tags[..]);
        let entries = words[..queue.len].iter_mut().zip(&*tags).zip(&mut queue.popped);
        for ((word, tag), popped) in entries {
            let bit = 63 - (*word | 1).leading_zeros();
            (*popped, *word) = (tag + u64::from(bit), *word ^ 1 << bit);
        }
        words[queue.len..][..4].fill(0);
        let mut len = 0;
        for start in (0..queue.len).step_by(4) {
            let word = u64x4::from_slice(simd, &words[start..][..4]);
            let tag = u64x4::from_slice(simd, &tags[start..][..4]);
            len += append_lanes([word, tag], word.simd_ne(0), [words, tags], len);
        }
        len
    });
}
