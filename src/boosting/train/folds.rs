//! Cross-validation folds, for datasets on which one validation split has too few informative rows
//! to choose the number of rounds.

use std::borrow::Cow;

use super::BoostingDataset;
use super::early_stopping::TrainValidationSplit;
use crate::base::rng::{Rng, StreamKey};
use crate::data::sampling::SamplingUnits;
use crate::data::{Bin, Feature, Sample, with_matrix};
use crate::loss::Loss;

pub(super) const MAX_FOLDS: usize = 5;
/// The number of informative rows that a single validation split needs.
const MIN_VALIDATION_ROWS: f64 = 20.0;
/// The number of groups that those rows must come from.
const MIN_VALIDATION_GROUPS: f64 = 5.0;
/// Up to this many rows, the folds account for duplicates and for frequency weights.
pub(super) const MAX_REGROUPED_ROWS: usize = 200;
/// A row with an integer weight is divided into at most this many rows.
const MAX_ROW_COPIES: f64 = 64.0;

/// Whether holding out `validation_fraction` of `dataset` gives too few informative rows or groups.
/// A row is informative unless it has the majority outcome, such as the common class or 0. If
/// `loss` estimates a quantile, only the fraction of those rows in its smaller tail counts.
pub(super) fn needs_cross_validation(
    dataset: &BoostingDataset,
    loss: Loss,
    validation_fraction: f64,
) -> bool {
    let tail_fraction = match loss {
        Loss::Absolute => 0.5,
        Loss::Quantile(level) => level.min(1.0 - level),
        _ => 1.0,
    };
    let majority = find_majority_value(&dataset.y);
    let units = SamplingUnits::new(&dataset.sample);
    let (mut row_count, mut is_informative_unit) = (0, vec![false; units.len()]);
    for row in (0..dataset.y.len()).filter(|&row| Some(dataset.y[row]) != majority) {
        row_count += 1;
        is_informative_unit[units.get_unit_index(row)] = true;
    }
    let unit_count = is_informative_unit.iter().filter(|&&is_informative| is_informative).count();
    validation_fraction * tail_fraction * f64::from(row_count) < MIN_VALIDATION_ROWS
        || validation_fraction * (unit_count as f64) < MIN_VALIDATION_GROUPS
}

/// Returns the value that more than half of `values` equal, by the Boyer–Moore vote.
fn find_majority_value(values: &[f64]) -> Option<f64> {
    let (mut candidate, mut margin) = (0.0, 0_usize);
    for &value in values {
        if margin == 0 {
            candidate = value;
        }
        margin = if value == candidate { margin + 1 } else { margin - 1 };
    }
    let count = values.iter().filter(|&&value| value == candidate).count();
    (2 * count > values.len()).then_some(candidate)
}

/// Returns one split for each of up to [`MAX_FOLDS`] folds, stratified by the outcome, or no split
/// if `dataset` has only one sampling unit.
pub(super) fn split_folds(
    dataset: &BoostingDataset,
    features: &[Feature],
    seed: u64,
) -> Vec<TrainValidationSplit<'static>> {
    let dataset = regroup_rows(dataset, features);
    let units = SamplingUnits::new(&dataset.sample);
    let fold_count = units.len().min(MAX_FOLDS);
    if fold_count < 2 {
        return vec![];
    }
    let mut max_outcomes = vec![f64::NEG_INFINITY; units.len()];
    for (row, &y) in dataset.y.iter().enumerate() {
        let max_outcome = &mut max_outcomes[units.get_unit_index(row)];
        *max_outcome = max_outcome.max(y);
    }
    let mut ordered_units: Vec<usize> = (0..units.len()).collect();
    Rng::new(seed, StreamKey::BoostingValidationRows, 0).shuffle(&mut ordered_units);
    ordered_units.sort_by(|&left, &right| max_outcomes[left].total_cmp(&max_outcomes[right]));
    let mut unit_folds = vec![0; units.len()];
    for (position, unit) in ordered_units.into_iter().enumerate() {
        unit_folds[unit] = position % fold_count;
    }

    let row_folds = units.broadcast_to_rows(unit_folds);
    let split_fold = |fold| {
        let (validation_rows, train_rows): (Vec<u32>, Vec<u32>) =
            (0..row_folds.len() as u32).partition(|&row| row_folds[row as usize] == fold);
        TrainValidationSplit::from_rows(&dataset, &train_rows, &validation_rows)
    };
    (0..fold_count).map(split_fold).collect()
}

/// Returns `dataset` with sampling units that are independent observations. Two or more groups stay
/// as they are. On a small dataset, an integer weight and as many duplicates give the same units.
fn regroup_rows<'a>(
    dataset: &'a BoostingDataset<'a>,
    features: &[Feature],
) -> Cow<'a, BoostingDataset<'a>> {
    let (sample, row_count) = (&*dataset.sample, dataset.y.len());
    if sample.groups().is_some() && SamplingUnits::new(sample).len() > 1 {
        return Cow::Borrowed(dataset);
    }
    if row_count > MAX_REGROUPED_ROWS {
        let sample = Sample::from_validated(row_count, sample.weights().map(Vec::from), None);
        return Cow::Owned(BoostingDataset { sample: Cow::Owned(sample), ..dataset.clone() });
    }

    let bins: Vec<Vec<usize>> = with_matrix!(&*dataset.features, matrix => {
        let columns = || (0..matrix.feature_count()).map(|feature| matrix.get_column(feature));
        (0..row_count).map(|row| columns().map(|column| column[row].index()).collect()).collect()
    });
    let compare_rows = |&left: &usize, &right: &usize| {
        bins[left].cmp(&bins[right]).then(dataset.y[left].total_cmp(&dataset.y[right]))
    };
    let mut sorted_rows: Vec<usize> = (0..row_count).collect();
    sorted_rows.sort_by(compare_rows);
    let duplicate_sets: Vec<&[usize]> =
        sorted_rows.chunk_by(|left, right| compare_rows(left, right).is_eq()).collect();

    // Equal rows are separate observations if the features are coarse: if rows with different
    // outcomes have equal features too, or if the birthday bound predicts equal features.
    let value_counts = features.iter().map(|feature| feature.bin_count().max(2) - 1);
    let is_coarse = duplicate_sets.windows(2).any(|sets| bins[sets[0][0]] == bins[sets[1][0]])
        || value_counts.fold(1, usize::saturating_mul) < duplicate_sets.len().pow(2);
    let divides_weights = is_coarse && sample.has_integer_weights();
    let (mut rows, mut weights, mut groups) = (vec![], vec![], vec![]);
    for (group, duplicates) in (0_u64..).zip(duplicate_sets) {
        for &row in duplicates {
            let weight = sample.get_weight(row);
            let copy_count = if divides_weights { weight.min(MAX_ROW_COPIES) } else { 1.0 };
            for _ in 0..copy_count as usize {
                rows.push(row as u32);
                weights.push(weight / copy_count);
                groups.push(group);
            }
        }
    }
    let groups = (!is_coarse).then_some(&groups[..]);
    let sample = Cow::Owned(Sample::from_validated(rows.len(), Some(weights), groups));
    Cow::Owned(BoostingDataset { sample, ..dataset.select_rows(&rows) })
}
