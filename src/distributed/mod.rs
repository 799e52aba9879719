//! Fits a forest to a table that is split into shards, in steps that any scheduler can run.
//! `densewood.dask` runs them on Dask.
//!
//! 1. **Summarize** the shards in a [`DatasetSummary`]. From it, a [`RowSampler`] assigns each row
//!    its [`RowRole`]s, by hashing.
//! 2. **Fit the shared state** to a bounded pilot sample, with [`DistributedState::fit`]: the bins,
//!    and for a partition forest the outcome bins, the location model and the mixture weights.
//!    From then on, rows are sent as compact [`BinnedShard`]s.
//! 3. **Map** ranges of tree indices to trees, grown on one bounded sample, and append them.
//! 4. **Map** shards to leaf counts, and **reduce** those by addition.
//! 5. **Finish**: tune on held-out rows, which gives an ordinary model.
//!
//! No step depends on which process runs it. [`encode_message`] and [`decode_message`] send values
//! between the processes of one fit. That is not a saved format: only the finished model is
//! validated, so a step can panic if its inputs are corrupt or come from different fits.
//!
//! ```
//! use densewood::distributed::{
//!     DatasetSummary, DistributedParams, DistributedState, FittedForest, PilotData, RowKeys,
//!     RowRole, RowSampler, ShardData,
//! };
//! use densewood::{Column, RowInfo, Run, Table};
//!
//! // The table has one shard, which also serves as the pilot sample.
//! let x: Vec<f64> = (0..1000).map(f64::from).collect();
//! let y: Vec<f64> = x.iter().map(|x| x / 100.0 + x.sin()).collect();
//! let (table, run) = (Table::new(vec![Column::floats("x", &x)])?, Run::default());
//! let keys = RowKeys { first_row: 0, row_count: 1000, group_hashes: None };
//! let shard = ShardData { table: &table, y: &y, weights: None, keys };
//!
//! let params = DistributedParams::HonestForest(Default::default());
//! let summary = DatasetSummary { row_count: 1000, unit_count: 1000, bucket_row_counts: None };
//! let sampler = RowSampler::new(&params, &summary, 500.0)?;
//! let outcome_range = [-1.0, 11.0];
//! let pilot = PilotData { table: &table, y: &y, info: RowInfo::default(), outcome_range };
//! let mut state = DistributedState::fit(&params, pilot, &sampler, &run)?;
//!
//! let [growth, estimation, tuning] = [RowRole::Growth, RowRole::Estimation, RowRole::Tuning]
//!     .map(|role| state.bin_rows(shard, &sampler.select_rows(role, keys), &run));
//! state.append_trees(state.grow_trees(&growth?, 0..state.tree_count(), &run)?)?;
//! let counts = state.count_rows(&estimation?, &run)?;
//! let forest = state.finish(Some(&counts), &tuning?, &run)?;
//! assert!(matches!(forest, FittedForest::HonestForest(_)));
//! # Ok::<(), densewood::Error>(())
//! ```

mod buckets;
mod classifier;
mod honest;
mod message;
mod params;
mod partition;
mod regressor;
mod sampler;
mod shard;
mod state;
mod steps;
mod summary;
#[cfg(test)]
mod tests;
mod weight_tiers;

pub use message::{decode_message, encode_message};
pub use params::DistributedParams;
pub use sampler::{RowKeys, RowRole, RowSampler};
pub use shard::{BinnedShard, ShardData};
pub use state::DistributedState;
pub use steps::{FittedForest, PilotData, TreeBatch};
pub use summary::{DatasetSummary, count_bucket_rows, find_entities, has_copies, validate_shard};
