//! A fixed-size set of small integers, such as bins, rows or trees.

/// A set of indices, stored eight to a byte with the lowest bit first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct BitSet(Box<[u8]>);

impl BitSet {
    /// The set of `indices`, each of which must be below `bit_count`.
    pub fn new(bit_count: usize, indices: impl IntoIterator<Item = usize>) -> Self {
        let mut bytes = vec![0; bit_count.div_ceil(8)];
        indices.into_iter().for_each(|index| bytes[index / 8] |= 1 << (index % 8));
        Self(bytes.into())
    }

    pub fn from_bytes(bytes: impl Into<Box<[u8]>>) -> Self {
        Self(bytes.into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }

    /// Whether `index` is in the set; `false` for an index past the last byte.
    #[inline]
    pub fn contains(&self, index: usize) -> bool {
        self.0.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
    }

    /// The indices in the set, in increasing order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        let nonzero_bytes = self.0.iter().enumerate().filter(|(_, byte)| **byte != 0);
        nonzero_bytes
            .flat_map(|(byte_index, _)| 8 * byte_index..8 * byte_index + 8)
            .filter(|&index| self.contains(index))
    }

    /// Each index in `1..=bit_count` whose bit differs from the previous one. Bit `bit_count`
    /// counts as 0.
    pub fn iter_transitions(&self, bit_count: usize) -> impl Iterator<Item = usize> + '_ {
        let is_set = move |index: usize| index < bit_count && self.contains(index);
        (1..=bit_count).filter(move |&index| is_set(index - 1) != is_set(index))
    }
}

#[cfg(test)]
mod tests {
    use super::BitSet;

    #[test]
    fn contains_exactly_the_inserted_indices() {
        let set = BitSet::new(20, [19, 0, 7, 8]);
        assert_eq!(set.iter().collect::<Vec<_>>(), [0, 7, 8, 19]);
        assert_eq!(set.bytes(), [0b1000_0001, 0b1, 0b1000]);
        assert!(!set.contains(1) && !set.contains(1_000));
    }

    #[test]
    fn transitions_are_the_ends_of_runs() {
        let set = BitSet::new(10, [0, 1, 4, 9]);
        assert_eq!(set.iter_transitions(10).collect::<Vec<_>>(), [2, 4, 5, 9, 10]);
    }
}
