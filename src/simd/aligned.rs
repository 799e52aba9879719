//! A buffer aligned for vector loads and stores.

use std::ops::{Deref, DerefMut, Range};

const CACHE_LINE_BYTES: usize = 64;

/// A slice that starts on a cache line, so that no full vector straddles two. The alignment is only
/// an optimization: no code may rely on it for safety.
#[derive(Default)]
pub(crate) struct AlignedBuffer<T> {
    storage: Vec<T>,
    /// The part of `storage` that the buffer exposes.
    range: Range<usize>,
}

impl<T: Copy + Default> AlignedBuffer<T> {
    /// Resizes the buffer to `length` default values. Does nothing if it has that length already.
    pub fn reset_length(&mut self, length: usize) {
        if self.range.len() != length {
            let padding = CACHE_LINE_BYTES / size_of::<T>();
            self.storage = vec![T::default(); length + padding];
            let start = self.storage.as_ptr().align_offset(CACHE_LINE_BYTES);
            self.range = if start < padding { start..start + length } else { 0..length };
        }
    }
}

impl<T> Deref for AlignedBuffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.storage[self.range.clone()]
    }
}

impl<T> DerefMut for AlignedBuffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.range.clone()]
    }
}
