//! The priority queue of a best-first grower: the leaves that can be split, highest gain first.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// A pop compares at most this many nearly tied gains, which bounds its cost.
const MAX_TIES: usize = 32;

struct QueueEntry<T> {
    gain: f64,
    rank: u64,
    leaf: T,
}

impl<T> Ord for QueueEntry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.gain.total_cmp(&other.gain).then(other.rank.cmp(&self.rank))
    }
}

impl<T> PartialOrd for QueueEntry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for QueueEntry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for QueueEntry<T> {}

pub(crate) struct BestFirstQueue<T> {
    heap: BinaryHeap<QueueEntry<T>>,
    tolerance: f64,
}

impl<T> BestFirstQueue<T> {
    /// An empty queue, in which gains within `tolerance` of the highest are tied with it.
    pub fn new(tolerance: f64) -> Self {
        Self { heap: BinaryHeap::new(), tolerance }
    }

    /// Adds `leaf`. Among tied gains, the lowest `rank` is popped first.
    pub fn push(&mut self, gain: f64, rank: u64, leaf: T) {
        self.heap.push(QueueEntry { gain, rank, leaf });
    }

    /// Removes and returns the leaf with the highest gain.
    pub fn pop(&mut self) -> Option<T> {
        let mut best = self.heap.pop()?;
        let min_tied_gain = best.gain - self.tolerance;
        let mut skipped = Vec::new();
        while skipped.len() < MAX_TIES
            && self.heap.peek().is_some_and(|next| next.gain > min_tied_gain)
        {
            let mut tied = self.heap.pop()?;
            if tied.rank < best.rank {
                std::mem::swap(&mut best, &mut tied);
            }
            skipped.push(tied);
        }
        self.heap.extend(skipped);
        Some(best.leaf)
    }

    /// Returns the remaining leaves, in arbitrary order.
    pub fn into_leaves(self) -> impl Iterator<Item = T> {
        self.heap.into_iter().map(|entry| entry.leaf)
    }
}
