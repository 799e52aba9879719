//! The histogram of one feature over the rows of one node. Only occupied bins are visited, which
//! makes the many small nodes of a deep tree cheap.

use std::ops::Add;

use crate::data::Bin;
use crate::simd::multiversion_avx2;

/// Up to this many rows with one-byte bins are added directly to the ranks of their bins.
pub(crate) const MAX_RANKED_ROWS: usize = 96;
/// The set that holds only one bin, for each one-byte bin.
static BIN_SINGLETONS: [[u64; 4]; 256] = {
    let (mut sets, mut bin) = ([[0; 4]; 256], 0);
    while bin < 256 {
        sets[bin][bin / 64] = 1 << (bin % 64);
        bin += 1;
    }
    sets
};

/// The sufficient statistics that a split criterion sums over rows. The default value is zero.
pub(crate) trait BinSum: Copy + Default + Add<Output = Self> {
    /// With at most this many bins for each row, reading every bin is faster than tracking which
    /// bins the rows occupy. The histogram is the same either way.
    const MAX_DENSE_BINS_PER_ROW: usize;

    /// The total weight of the rows.
    fn weight(self) -> f64;

    /// Whether this is a sum over no rows. Row weights are positive.
    fn is_empty(self) -> bool;
}

/// A bin that contains at least one of the node's rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct OccupiedBin<S> {
    pub bin: u16,
    pub sum: S,
}

/// Buffers that are reused for every node and feature of a tree.
pub(crate) struct SparseHistogram<S> {
    /// The sum in each bin. All zero between calls.
    sums: Vec<S>,
    /// One bit for each bin. All zero between calls.
    occupancy: Vec<u64>,
    /// One longer than `sums`, since the dense pass writes an entry before it decides to keep it.
    occupied_bins: Vec<OccupiedBin<S>>,
}

impl<S: BinSum> SparseHistogram<S> {
    /// Allocates buffers for features of up to `max_bin_count` bins.
    pub fn new(max_bin_count: usize) -> Self {
        let capacity = max_bin_count.next_multiple_of(256);
        Self {
            sums: vec![S::default(); capacity],
            occupancy: vec![0; capacity / 64],
            occupied_bins: vec![OccupiedBin::default(); capacity + 1],
        }
    }

    /// Adds `row_sums[i]` to the bin `column[rows[i]]`, for a feature of `bin_count` bins. Returns
    /// the occupied bins in increasing order.
    pub fn accumulate_rows<B: Bin>(
        &mut self,
        column: &[B],
        bin_count: usize,
        rows: &[u32],
        row_sums: &[S],
    ) -> &mut [OccupiedBin<S>] {
        let is_dense = rows.len() >= bin_count / S::MAX_DENSE_BINS_PER_ROW;
        if size_of::<B>() == 1 && rows.len() <= MAX_RANKED_ROWS && !is_dense {
            let occupied_count =
                accumulate_by_rank(column, rows, row_sums, &mut self.occupied_bins);
            return &mut self.occupied_bins[..occupied_count];
        }
        // With a constant length, the compiler drops the bounds checks on one-byte bins.
        let sums = if size_of::<B>() == 1 { &mut self.sums[..256] } else { &mut self.sums[..] };
        let occupancy = &mut self.occupancy[..];
        let occupied_bins = &mut self.occupied_bins[..];
        let mut occupied_count = 0;
        if is_dense || size_of::<B>() == 1 {
            add_to_bins(column, rows, row_sums, sums);
            occupied_count = write_occupied_bins(&sums[..bin_count], occupied_bins);
            sums[..bin_count].fill(S::default());
        } else {
            for (&row, &row_sum) in rows.iter().zip(row_sums) {
                let bin = column[row as usize].index();
                sums[bin] = sums[bin] + row_sum;
                occupancy[bin / 64] |= 1 << (bin % 64);
            }
            for (word_index, word) in occupancy[..bin_count.div_ceil(64)].iter_mut().enumerate() {
                let mut bits = std::mem::take(word);
                while bits != 0 {
                    let bin = word_index * 64 + bits.trailing_zeros() as usize;
                    let sum = std::mem::take(&mut sums[bin]);
                    occupied_bins[occupied_count] = OccupiedBin { bin: bin as u16, sum };
                    occupied_count += 1;
                    bits &= bits - 1;
                }
            }
        }
        &mut occupied_bins[..occupied_count]
    }

    /// Returns the occupied bins of a histogram with these `sums`, in increasing order.
    pub fn list_occupied_bins(&mut self, sums: &[S]) -> &mut [OccupiedBin<S>] {
        let occupied_count = write_occupied_bins(sums, &mut self.occupied_bins);
        &mut self.occupied_bins[..occupied_count]
    }
}

/// Writes the bins whose `sums` are not empty, and returns their number.
#[inline]
fn write_occupied_bins<S: BinSum>(sums: &[S], occupied_bins: &mut [OccupiedBin<S>]) -> usize {
    let mut occupied_count = 0;
    for (bin, &sum) in sums.iter().enumerate() {
        occupied_bins[occupied_count] = OccupiedBin { bin: bin as u16, sum };
        occupied_count += usize::from(!sum.is_empty());
    }
    occupied_count
}

/// Adds `row_sums[i]` to `sums[column[rows[i]]]`.
#[inline(always)]
pub(crate) fn add_to_bins<B: Bin, S: BinSum>(
    column: &[B],
    rows: &[u32],
    row_sums: &[S],
    sums: &mut [S],
) {
    let (row_chunks, last_rows) = rows.as_chunks::<8>();
    let (sum_chunks, last_sums) = row_sums[..rows.len()].as_chunks::<8>();
    for (rows, row_sums) in row_chunks.iter().zip(sum_chunks) {
        // Loads that follow a store to an unknown address can stall, so eight bins are read first.
        let mut bins = [0; 8];
        bins.iter_mut().zip(rows).for_each(|(bin, &row)| *bin = column[row as usize].index());
        for (bin, &row_sum) in bins.into_iter().zip(row_sums) {
            sums[bin] = sums[bin] + row_sum;
        }
    }
    for (&row, &row_sum) in last_rows.iter().zip(last_sums) {
        let sum = &mut sums[column[row as usize].index()];
        *sum = *sum + row_sum;
    }
}

multiversion_avx2!(
    /// Writes the occupied bins of at most [`MAX_RANKED_ROWS`] `rows`, and returns their number. A
    /// bin's index there is the number of occupied bins below it, so no branch depends on the bins.
    fn accumulate_by_rank<B: Bin, S: BinSum>(
        column: &[B],
        rows: &[u32],
        row_sums: &[S],
        occupied_bins: &mut [OccupiedBin<S>],
    ) -> usize {
        let (mut bins, mut words) = ([0_u8; MAX_RANKED_ROWS], [0_u64; 4]);
        let occupied_bins = &mut occupied_bins[..256];
        for ((bin, &row), occupied) in bins.iter_mut().zip(rows).zip(&mut *occupied_bins) {
            *bin = column[row as usize].index() as u8;
            occupied.sum = S::default();
            let singleton = &BIN_SINGLETONS[usize::from(*bin)];
            (0..4).for_each(|index| words[index] |= singleton[index]);
        }
        let mut first_ranks = [0; 5];
        (0..4).for_each(|index| {
            first_ranks[index + 1] = first_ranks[index] + words[index].count_ones()
        });
        for (&bin, &row_sum) in bins[..rows.len()].iter().zip(row_sums) {
            let index = usize::from(bin / 64);
            let rank = first_ranks[index] + (words[index] & ((1 << (bin % 64)) - 1)).count_ones();
            let occupied = &mut occupied_bins[usize::from(rank as u8)];
            (occupied.bin, occupied.sum) = (bin.into(), occupied.sum + row_sum);
        }
        first_ranks[4] as usize
    }
);
