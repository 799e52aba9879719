//! Draws the sampling units of a sample, and reports each draw in terms of rows.

use crate::base::rng::Rng;
use crate::data::{Sample, gather_rows};

/// The groups of a sample, or its rows if it has no groups, numbered from 0.
pub(crate) struct SamplingUnits<'s> {
    groups: Option<&'s [u32]>,
    row_count: usize,
    unit_count: usize,
}

impl<'s> SamplingUnits<'s> {
    pub fn new(sample: &'s Sample) -> Self {
        let (groups, row_count) = (sample.groups(), sample.len());
        let last_group = groups.and_then(|groups| groups.iter().max());
        let unit_count = last_group.map_or(row_count, |&group| group as usize + 1);
        Self { groups, row_count, unit_count }
    }

    pub fn len(&self) -> usize {
        self.unit_count
    }

    #[inline]
    pub fn get_unit_index(&self, row: usize) -> usize {
        self.groups.map_or(row, |groups| groups[row] as usize)
    }

    /// Returns, for each row, its unit's entry of `unit_values`.
    pub fn broadcast_to_rows<T: Copy>(&self, unit_values: Vec<T>) -> Vec<T> {
        match self.groups {
            None => unit_values,
            Some(groups) => gather_rows(&unit_values, groups),
        }
    }

    /// Returns each row's fold. The numbers of units in the folds differ by at most 1.
    pub fn assign_folds(&self, fold_count: usize, rng: &mut Rng) -> Vec<u8> {
        let mut folds: Vec<u8> =
            (0..self.unit_count).map(|unit| (unit % fold_count) as u8).collect();
        rng.shuffle(&mut folds);
        self.broadcast_to_rows(folds)
    }

    /// Draws `draw_count` units without replacement. Returns their rows and the other rows, each in
    /// increasing order.
    pub fn split_rows(&self, draw_count: usize, rng: &mut Rng) -> (Vec<u32>, Vec<u32>) {
        // Selection sampling: Knuth's Algorithm S.
        let mut remaining_draws = draw_count;
        let draw_unit = |remaining_units: usize| {
            let is_drawn = rng.next_index(remaining_units) < remaining_draws;
            remaining_draws -= usize::from(is_drawn);
            is_drawn
        };
        let is_drawn = self.broadcast_to_rows((1..=self.unit_count).rev().map(draw_unit).collect());
        (0..self.row_count as u32).partition(|&row| is_drawn[row as usize])
    }

    /// Draws `draw_count` units. Returns `(row, multiplicity)` for their rows, in increasing order.
    pub fn draw_rows(
        &self,
        draw_count: usize,
        with_replacement: bool,
        rng: &mut Rng,
    ) -> Vec<(u32, u32)> {
        if !with_replacement && draw_count >= self.unit_count {
            // `rng` is not advanced, so later draws do not depend on the number of rows, and
            // integer weights give the same tree as repeated rows.
            (0..self.row_count as u32).map(|row| (row, 1)).collect()
        } else if self.groups.is_none() && draw_count.saturating_mul(16) < self.unit_count {
            self.draw_sparse_rows(draw_count, with_replacement, rng)
        } else if with_replacement {
            self.draw_bootstrap_rows(draw_count, rng)
        } else {
            let (drawn_rows, _) = self.split_rows(draw_count, rng);
            drawn_rows.into_iter().map(|row| (row, 1)).collect()
        }
    }

    /// A small draw from ungrouped rows, in time that does not depend on the number of rows.
    fn draw_sparse_rows(
        &self,
        draw_count: usize,
        with_replacement: bool,
        rng: &mut Rng,
    ) -> Vec<(u32, u32)> {
        let mut rows = Vec::with_capacity(draw_count);
        while rows.len() < draw_count {
            rows.extend((rows.len()..draw_count).map(|_| rng.next_index(self.unit_count) as u32));
            rows.sort_unstable();
            if !with_replacement {
                rows.dedup();
            }
        }
        rows.chunk_by(u32::eq).map(|repeats| (repeats[0], repeats.len() as u32)).collect()
    }

    fn draw_bootstrap_rows(&self, draw_count: usize, rng: &mut Rng) -> Vec<(u32, u32)> {
        let mut multiplicities = vec![0; self.unit_count];
        (0..draw_count).for_each(|_| multiplicities[rng.next_index(self.unit_count)] += 1);
        // Filters without a branch, which would be unpredictable.
        let (mut drawn_rows, mut drawn_count) = (vec![(0, 0); self.row_count + 1], 0);
        for (row, multiplicity) in (0..).zip(self.broadcast_to_rows(multiplicities)) {
            drawn_rows[drawn_count] = (row, multiplicity);
            drawn_count += usize::from(multiplicity > 0);
        }
        drawn_rows.truncate(drawn_count);
        drawn_rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::StreamKey;
    use crate::data::RowInfo;

    #[test]
    fn a_draw_has_sorted_distinct_rows_and_the_requested_size() {
        let sample = Sample::new(1_000, RowInfo::default()).unwrap();
        let rng = &mut Rng::new(0, StreamKey::Test, 0);
        for draw_count in [50, 600, 1_000] {
            for with_replacement in [false, true] {
                let rows = SamplingUnits::new(&sample).draw_rows(draw_count, with_replacement, rng);
                assert!(rows.is_sorted_by(|(row, _), (next_row, _)| row < next_row));
                let total: u32 = rows.iter().map(|&(_, multiplicity)| multiplicity).sum();
                assert_eq!(total as usize, draw_count);
                assert!(with_replacement || rows.len() == draw_count);
            }
        }
    }
}
