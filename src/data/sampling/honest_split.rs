//! Divides a sample into the rows that choose a tree's splits and those that estimate its leaves.

use super::SamplingUnits;
use crate::base::rng::{Rng, StreamKey};
use crate::data::Sample;

/// Two disjoint, sorted lists of a sample's rows. No group has rows in both.
pub(crate) struct HonestSplit {
    pub construction_rows: Vec<u32>,
    pub estimation_rows: Vec<u32>,
}

impl HonestSplit {
    /// Draws `estimation_fraction` of the sampling units for estimation, without regard to the
    /// outcome.
    ///
    /// Construction gets at least one unit. So does estimation, unless the fraction is 0 or the
    /// sample has a single unit.
    pub fn new(sample: &Sample, estimation_fraction: f64, seed: u64) -> Self {
        let units = SamplingUnits::new(sample);
        let rounded_count = (estimation_fraction * units.len() as f64).round() as usize;
        let min_count = usize::from(estimation_fraction > 0.0);
        let estimation_count = rounded_count.max(min_count).min(units.len() - 1);
        let mut rng = Rng::new(seed, StreamKey::HonestSplit, 0);
        let (estimation_rows, construction_rows) = units.split_rows(estimation_count, &mut rng);
        Self { construction_rows, estimation_rows }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::RowInfo;

    #[test]
    fn each_side_gets_a_unit_unless_the_fraction_is_zero_or_there_is_one_unit() {
        for (row_count, fraction, expected) in
            [(10, 0.3, 3), (10, 0.01, 1), (10, 0.99, 9), (10, 0.0, 0), (1, 0.5, 0)]
        {
            let sample = Sample::new(row_count, RowInfo::default()).unwrap();
            let split = HonestSplit::new(&sample, fraction, 0);
            assert_eq!(split.estimation_rows.len(), expected);
            assert_eq!(split.construction_rows.len(), row_count - expected);
        }
    }

    #[test]
    fn no_group_has_rows_on_both_sides() {
        let groups: Vec<u32> = (0..100).map(|row| row % 10).collect();
        let sample = Sample::new(100, RowInfo { weights: None, groups: Some(&groups) }).unwrap();
        let split = HonestSplit::new(&sample, 0.5, 0);
        assert_eq!(split.estimation_rows.len(), 50);
        for row in split.estimation_rows {
            assert!(split.construction_rows.iter().all(|other| other % 10 != row % 10));
        }
    }
}
