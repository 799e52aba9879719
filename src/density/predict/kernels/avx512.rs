//! The AVX-512 kernels of [`SetBitQueue`]. A [`RowSet`] is one vector of eight words.

use std::arch::x86_64::*;

use super::{BitsetLeaf, RowSet, SetBitQueue, WORDS_PER_SET};
use crate::simd::avx512::{kernels, load, mask_first_lanes, store};

/// Selects the high 32 bits of each 64-bit lane.
const HIGH_HALVES: __mmask16 = 0xAAAA;

kernels!(
    pub(super) fn push_nonzero_words(
        queue: &mut SetBitQueue,
        slots: &[RowSet],
        leaves: &[BitsetLeaf],
    ) {
        let (words, tags, mut len) = (&mut queue.words[..], &mut queue.word_tags[..], queue.len);
        let first_rows = _mm512_setr_epi64(0, 64, 128, 192, 256, 320, 384, 448);
        for &BitsetLeaf { leaf_index, slot } in leaves {
            let set = load(&slots[slot as usize].0);
            let is_nonzero = _mm512_test_epi64_mask(set, set);
            let tag = _mm512_mask_set1_epi32(first_rows, HIGH_HALVES, leaf_index as i32);
            store(&mut words[len..], _mm512_maskz_compress_epi64(is_nonzero, set));
            store(&mut tags[len..], _mm512_maskz_compress_epi64(is_nonzero, tag));
            len += is_nonzero.count_ones() as usize;
        }
        queue.len = len;
    }

    pub(super) fn pop_highest_bits(queue: &mut SetBitQueue) {
        let (words, tags, mut len) = (&mut queue.words[..], &mut queue.word_tags[..], 0);
        for start in (0..queue.len).step_by(WORDS_PER_SET) {
            let (word, tag) = (load(&words[start..]), load(&tags[start..]));
            let bit = _mm512_sub_epi64(_mm512_set1_epi64(63), _mm512_lzcnt_epi64(word));
            store(&mut queue.popped[start..], _mm512_add_epi64(tag, bit));
            let remainder = _mm512_xor_si512(word, _mm512_sllv_epi64(_mm512_set1_epi64(1), bit));
            let is_valid = mask_first_lanes(queue.len - start) as u8;
            let is_nonzero = _mm512_mask_test_epi64_mask(is_valid, remainder, remainder);
            store(&mut words[len..], _mm512_maskz_compress_epi64(is_nonzero, remainder));
            store(&mut tags[len..], _mm512_maskz_compress_epi64(is_nonzero, tag));
            len += is_nonzero.count_ones() as usize;
        }
        queue.len = len;
    }
);
