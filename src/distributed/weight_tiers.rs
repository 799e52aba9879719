//! Equalizes tiers of weights as a fit in memory does. The regions are found among the pilot rows, and
//! are kept as sets of bins, since one shard may hold only one tier.

use serde::{Deserialize, Serialize};

use super::PilotData;
use super::steps::DistributedFit;
use crate::data::{BinnedTable, Sample, WeightRegion, WeightTiers};
use crate::{Result, Run};

/// The factors of the weights in every shard.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BinnedTiers {
    /// A row belongs to the first that contains it.
    regions: Vec<BinnedRegion>,
    other_factor: f64,
}

#[derive(Clone, Serialize, Deserialize)]
struct BinnedRegion {
    feature: usize,
    /// Sorted.
    bins: Vec<usize>,
    /// A row of a higher weight is outside the region, whatever its bin.
    max_weight: f64,
    factor: f64,
}

impl BinnedTiers {
    /// Returns `None` if the `pilot` rows have no tiers that the features of `fit` tell apart.
    pub fn fit(fit: &dyn DistributedFit, pilot: PilotData, run: &Run) -> Result<Option<Self>> {
        let PilotData { table, y, info, .. } = pilot;
        let sample = Sample::new(table.row_count(), info)?;
        // The sample's own weights may have another scale than the shards'.
        let weights =
            &*info.weights.map(|weights| sample.gather_values(weights)).unwrap_or_default();
        let Some(tiers) = WeightTiers::find(table, sample.rows(), weights) else { return Ok(None) };
        let features = fit.transform_rows(table, &sample.gather_outcome("y", y)?, &sample, run)?.0;
        let mut is_assigned = vec![false; weights.len()];
        let bin_region = |region: WeightRegion| {
            let WeightRegion { column: feature, rows, max_weight, factor } = region;
            let count_bins = |rows: &[u32]| {
                let mut row_counts = vec![0_u32; usize::from(u16::MAX) + 1];
                let bins = features.gather_column(feature, rows);
                bins.into_iter().for_each(|bin| row_counts[usize::from(bin)] += 1);
                row_counts
            };
            rows.iter().for_each(|&row| is_assigned[row as usize] = true);
            let other_rows: Vec<u32> = (0..weights.len() as u32)
                .filter(|&row| !is_assigned[row as usize] && weights[row as usize] <= max_weight)
                .collect();
            // A bin on the region's edge goes with most of its rows of the lower tier.
            let (inside, outside) = (count_bins(&rows), count_bins(&other_rows));
            let bins = (0..inside.len()).filter(|&bin| inside[bin] > outside[bin]).collect();
            BinnedRegion { feature, bins, max_weight, factor }
        };
        let regions = tiers.regions.into_iter().map(bin_region).collect();
        Ok(Some(Self { regions, other_factor: tiers.other_factor }))
    }

    /// Multiplies the `weights` of the rows that have these `features`.
    pub fn equalize_weights(&self, features: &BinnedTable, weights: &mut [f64]) {
        for (row, weight) in weights.iter_mut().enumerate() {
            let region = self.regions.iter().find(|region| {
                let bin = features.get_bin(row, region.feature);
                *weight <= region.max_weight && region.bins.binary_search(&bin).is_ok()
            });
            let factor = region.map_or(self.other_factor, |region| region.factor);
            *weight = (*weight * factor).max(f64::MIN_POSITIVE);
        }
    }
}
