//! The binned training or validation data of a booster.

use std::borrow::Cow;

use crate::data::{BinnedTable, Censored, Sample, gather_rows};

#[derive(Clone)]
pub(crate) struct BoostingDataset<'a> {
    pub features: Cow<'a, BinnedTable>,
    /// Outcomes, or class indices.
    pub y: Cow<'a, [f64]>,
    /// Each row's range and entry on the log scale, which the AFT loss reads in place of `y`.
    pub ranges: Option<Cow<'a, [Censored]>>,
    /// Added to each row's score.
    pub offsets: Option<Cow<'a, [f64]>>,
    /// The rows' weights and groups.
    pub sample: Cow<'a, Sample>,
}

impl BoostingDataset<'_> {
    /// Returns the total weight of each class. `y` must hold indices below `class_count`.
    pub(super) fn sum_class_weights(&self, class_count: usize) -> Vec<f64> {
        let mut class_weights = vec![0.0; class_count];
        for (row, &class) in self.y.iter().enumerate() {
            class_weights[class as usize] += self.sample.get_weight(row);
        }
        class_weights
    }

    /// Returns a copy of `rows`.
    pub fn select_rows(&self, rows: &[u32]) -> BoostingDataset<'static> {
        BoostingDataset {
            features: Cow::Owned(self.features.select_rows(rows)),
            y: Cow::Owned(gather_rows(&self.y, rows)),
            ranges: self.ranges.as_deref().map(|ranges| Cow::Owned(gather_rows(ranges, rows))),
            offsets: self.offsets.as_deref().map(|offsets| Cow::Owned(gather_rows(offsets, rows))),
            sample: Cow::Owned(self.sample.select_rows(rows)),
        }
    }
}
