//! The first pass over the shards: their validation, and the size of the whole table.

use super::buckets::{BUCKET_COUNT, BucketHasher};
use crate::data::{Binning, Sample, equalize_weight_tiers};
use crate::dependence::{
    Dependence, DependenceData, DependenceType, has_copied_rows, infer_entity_groups,
};
use crate::honest::HonestTreeParams;
use crate::{Result, RowInfo, Run, Table};

/// The size of the whole table. Rows of weight 0 do not count.
#[derive(Clone, Debug)]
pub struct DatasetSummary {
    /// The number of rows.
    pub row_count: u64,
    /// The number of groups, which may be approximate; without groups, the number of rows.
    pub unit_count: u64,
    /// With groups, the sum of [`count_bucket_rows`] over the shards.
    pub bucket_row_counts: Option<Vec<u64>>,
}

/// Returns how many of a shard's rows fall in each hash bucket. `seed` is the forest's seed, and
/// `group_hashes` holds a hash of each row's group.
pub fn count_bucket_rows(seed: u64, group_hashes: &[u64]) -> Vec<u64> {
    let (mut row_counts, hasher) = (vec![0; BUCKET_COUNT], BucketHasher::new(seed));
    group_hashes.iter().for_each(|&key| row_counts[hasher.find_bucket(key)] += 1);
    row_counts
}

/// Whether a sample of the table shows that rows are copies of each other. The fit should then take
/// a hash of each row's values as its group hash, so that copies share their roles.
pub fn has_copies(table: &Table, y: &[f64], info: RowInfo) -> Result<bool> {
    let sample = Sample::new(table.row_count(), info)?;
    Ok(has_copied_rows(table, &sample.gather_outcome("y", y)?, &sample))
}

/// Returns the entities that the features identify by accident in a sample of the table, which keeps
/// the order of its rows. An honest forest's groups should then be the values of a key's features, or
/// for runs, blocks of consecutive rows.
pub fn find_entities(
    table: &Table,
    y: &[f64],
    info: RowInfo,
    run: &Run,
) -> Result<Option<Dependence>> {
    let sample = equalize_weight_tiers(table, Sample::new(table.row_count(), info)?);
    let binning = Binning::fit(table, &sample, HonestTreeParams::default().max_bins, run)?;
    let (encoder, y) = (binning.build_encoder(table)?, sample.gather_outcome("y", y)?);
    let bins = encoder.encode_rows(sample.rows(), run)?;
    let found =
        infer_entity_groups(DependenceData::new(&binning, &encoder, &bins, &sample, &y), &sample);
    let is_known_in_every_shard = |(dependence, groups): &(Dependence, Vec<u32>)| {
        dependence.dependence_type == DependenceType::Key || groups.is_sorted()
    };
    Ok(found.filter(is_known_in_every_shard).map(|(dependence, _)| dependence))
}

/// Validates a shard's outcomes `y` and its weights as a fit in memory does.
pub fn validate_shard(outcome_name: &str, y: &[f64], info: RowInfo) -> Result<()> {
    Sample::new(y.len(), info)?.gather_outcome(outcome_name, y).map(drop)
}
