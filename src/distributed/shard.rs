//! A shard's rows: as the caller holds them, and binned for sending between processes.

use serde::{Deserialize, Serialize};

use super::RowKeys;
use super::steps::DistributedFit;
use crate::base::error::{bail, ensure};
use crate::data::{BinnedTable, Sample, gather_rows};
use crate::{Result, RowInfo, Run, Table};

/// The rows of one shard, without those of weight 0.
#[derive(Clone, Copy)]
pub struct ShardData<'a> {
    /// The features.
    pub table: &'a Table<'a>,
    /// The outcomes, or for a classifier the class indices.
    pub y: &'a [f64],
    /// Positive weights, on one scale for all shards.
    pub weights: Option<&'a [f64]>,
    /// The rows' position in the whole table.
    pub keys: RowKeys<'a>,
}

impl ShardData<'_> {
    fn validate_selection(&self, rows: &[u32]) -> Result<()> {
        let row_count = self.table.row_count();
        for (name, length) in [
            ("y", Some(self.y.len())),
            ("weights", self.weights.map(<[f64]>::len)),
            ("keys", Some(self.keys.row_count)),
            ("group_hashes", self.keys.group_hashes.map(<[u64]>::len)),
        ] {
            if let Some(length) = length.filter(|&length| length != row_count) {
                bail!(Input, "{name} has {length} rows, but the shard's table has {row_count}");
            }
        }
        let Some(&max_row) = rows.iter().max() else { bail!(Input, "rows must not be empty") };
        ensure!(
            (max_row as usize) < row_count,
            Input,
            "rows must be below {row_count}, got {max_row}"
        );
        Ok(())
    }
}

/// Binned rows, from [`DistributedState::bin_rows`](super::DistributedState::bin_rows).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BinnedShard {
    pub(super) features: BinnedTable,
    /// Row-major: each row's shift and scale, or its class scores. Empty if not centered.
    pub(super) location_outputs: Vec<f64>,
    pub(super) y: Vec<f64>,
    pub(super) weights: Option<Vec<f64>>,
    pub(super) unit_keys: Vec<u64>,
    is_grouped: bool,
}

impl BinnedShard {
    pub(super) fn new(
        fit: &dyn DistributedFit,
        data: ShardData,
        rows: &[u32],
        run: &Run,
    ) -> Result<Self> {
        data.validate_selection(rows)?;
        let sample = Sample::new(data.table.row_count(), RowInfo::default())?.select_rows(rows);
        let y = sample.gather_outcome("y", data.y)?.into_owned();
        let (features, location_outputs) = fit.transform_rows(data.table, &y, &sample, run)?;
        Ok(Self {
            features,
            location_outputs,
            y,
            weights: data.weights.map(|weights| gather_rows(weights, rows)),
            unit_keys: rows.iter().map(|&row| data.keys.get_unit_key(row)).collect(),
            is_grouped: data.keys.group_hashes.is_some(),
        })
    }

    /// Concatenates `shards` of one fit, in order. Returns `None` if there are none.
    pub fn concat(shards: &[&Self]) -> Option<Self> {
        let first = shards.first()?;
        let features = shards.iter().map(|shard| shard.features.clone()).collect();
        let weights = concat_field(shards, |shard| shard.weights.as_deref().unwrap_or_default());
        Some(Self {
            features: BinnedTable::concat_rows(features),
            location_outputs: concat_field(shards, |shard| &shard.location_outputs),
            y: concat_field(shards, |shard| &shard.y),
            weights: first.weights.is_some().then_some(weights),
            unit_keys: concat_field(shards, |shard| &shard.unit_keys),
            is_grouped: first.is_grouped,
        })
    }

    pub(super) fn build_sample(&self) -> Sample {
        let groups = self.is_grouped.then_some(&self.unit_keys[..]);
        Sample::from_validated(self.y.len(), self.weights.clone(), groups)
    }
}

fn concat_field<T: Copy>(shards: &[&BinnedShard], get_field: fn(&BinnedShard) -> &[T]) -> Vec<T> {
    shards.iter().flat_map(|shard| get_field(shard)).copied().collect()
}
