//! Chooses validation rows for early stopping when training rows depend on each other.

use std::borrow::Cow;

use super::BoostingDataset;
use super::early_stopping::TrainValidationSplit;
use crate::Result;
use crate::base::rng::{Rng, StreamKey};
use crate::data::sampling::SamplingUnits;
use crate::data::{Binning, Table};
use crate::dependence::{Dependence, DependenceData, DependenceType, infer_groups};

/// Fewer new entities would say little about any others.
const MIN_VALIDATION_ENTITIES: usize = 4;

/// Gives `dataset`, which holds rows of `table`, the groups that its rows show, and returns their
/// type. Entities are used only if `allows_entities`.
pub(super) fn group_dependent_rows(
    dataset: &mut BoostingDataset,
    binning: &Binning,
    table: &Table,
    is_categorical: bool,
    allows_entities: bool,
) -> Result<Option<Dependence>> {
    let encoder = binning.build_encoder(table)?;
    let data =
        DependenceData::new(binning, &encoder, &dataset.features, &dataset.sample, &dataset.y);
    let inferred = infer_groups(table, DependenceData { is_categorical, ..data }, &dataset.sample);
    let is_usable = |(dependence, _): &(Dependence, Vec<u32>)| {
        allows_entities || dependence.dependence_type == DependenceType::Duplicates
    };
    let Some((dependence, groups)) = inferred.filter(is_usable) else { return Ok(None) };
    // Copies that are whole weights already stay together.
    if dependence.group_count < groups.len() {
        dataset.sample = Cow::Owned(dataset.sample.with_groups(&groups));
    }
    Ok(Some(dependence))
}

/// Holds out `fraction` of the groups, and `fraction` of the other rows. The model will meet both new
/// and known entities, and stops when it loses more on the former than it gains on the latter.
pub(super) fn split_entities_and_rows(
    dataset: &BoostingDataset,
    fraction: f64,
    seed: u64,
) -> TrainValidationSplit<'static> {
    let (units, rng) = (
        SamplingUnits::new(&dataset.sample),
        &mut Rng::new(seed, StreamKey::BoostingValidationRows, 0),
    );
    let entity_count =
        ((fraction * units.len() as f64).round() as usize).max(MIN_VALIDATION_ENTITIES);
    let (mut validation_rows, mut train_rows) =
        units.split_rows(entity_count.min(units.len() / 2), rng);
    let row_count = (fraction * train_rows.len() as f64) as usize;
    rng.partial_shuffle(&mut train_rows, row_count);
    validation_rows.extend(train_rows.drain(..row_count));
    train_rows.sort_unstable();
    TrainValidationSplit::from_rows(dataset, &train_rows, &validation_rows)
}
