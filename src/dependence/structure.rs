//! Runs the tests for keys, runs and time, and decides which blockings a fit needs.

use super::additive::{AdditiveFit, MIN_ENTITY_COUNT};
use super::copies::{count_units, find_copies};
use super::keys::{Key, MIN_EFFECT_FRACTION, MIN_Z_SCORE, list_repeated_columns};
use super::panel_order::{order_by_position, order_by_tracking};
use super::probe::{compute_autocorrelation, compute_variance};
use super::runs::build_run_blocking;
use super::time::TimeColumn;
use super::{Dependence, DependenceData, NoveltyScore, Probe, TimeShift};
use crate::data::{Sample, Table, TrainingFeatures};

/// Fewer rows cannot show dependence, or support a second model.
const MIN_ROWS: usize = 60;
const MIN_AUTOCORRELATION: f64 = 0.2;
/// Known and new runs must be this many standard deviations apart in log distance: the second
/// if a key explains the runs, since different entities can share a key by coincidence.
const MIN_SEPARATIONS: [f64; 2] = [0.5, 3.0];
/// If this fraction of the outcome's changes has one sign, the table was sorted by its outcome.
const MIN_SORTED_FRACTION: f64 = 0.9;

/// Blocks of rows that are about independent of each other, and the score of a row from a new one.
pub(crate) struct Blocking {
    pub dependence: Dependence,
    /// Each training row's block.
    pub groups: Vec<u32>,
    /// Whether the features identify the blocks by accident, and not by a code or a date.
    pub is_incidental: bool,
    /// A feature that would only let the blocked model memorize.
    pub ignored_feature: Option<usize>,
    pub novelty: NoveltyScore,
    /// Some training rows, each with the score that it would have if it were left out. Empty for a
    /// time column, since no training row is like a future one.
    pub held_out_scores: Vec<(u32, f64)>,
    /// For a time column, in order of increasing lag.
    pub time_shifts: Vec<TimeShift>,
}

#[derive(Default)]
pub(crate) struct DependenceStructure {
    /// At most one by entity and one by time, in order of precedence.
    pub blockings: Vec<Blocking>,
    /// Numeric features whose values are codes with effects of their own.
    pub code_features: Vec<usize>,
}

impl DependenceStructure {
    pub fn find(probe: &Probe) -> Self {
        if probe.rows.len() < MIN_ROWS {
            return Self::default();
        }
        let fit = AdditiveFit::new(probe);
        let mut columns = list_repeated_columns(probe, &fit);
        let is_sorted_by_outcome = is_sorted_by_outcome(probe);
        let time = TimeColumn::find(probe, &fit, &columns).filter(|time| {
            !is_sorted_by_outcome || probe.data.features.schema[time.feature].is_timestamp()
        });
        if let Some(time) = &time {
            // What is constant at each time, such as a daily feature beside the date, is no other key.
            let index = columns.iter().position(|column| column.feature == time.feature);
            if let Some(time_groups) = index.map(|index| columns.remove(index).groups) {
                columns.retain(|column| {
                    let indices: Vec<f64> =
                        column.groups.indices.iter().copied().map(f64::from).collect();
                    time_groups.compute_intraclass_correlation(&indices) < 0.999
                });
            }
        }
        let key = Key::find(probe, &fit, &columns);
        let runs = find_runs(probe, &fit, key.as_ref(), time.as_ref(), is_sorted_by_outcome);
        // A future row's new key may be a new entity, unless keys change with time anyway. A run
        // cannot be recognized outside the training period.
        let is_key_temporary = time
            .as_ref()
            .zip(key.as_ref())
            .is_some_and(|(time, key)| time.separates_groups(&key.groups, probe));
        let key = key.filter(|_| runs.is_none()).and_then(|key| key.build_blocking(probe));
        let time = time.map(|time| time.build_blocking(probe));
        let code_columns = columns.iter().filter(|column| {
            column.is_code
                && !probe.is_categorical(column.feature)
                && column.effect_fraction >= MIN_EFFECT_FRACTION
        });
        Self {
            blockings: if is_key_temporary { [time, key, runs] } else { [key, time, runs] }
                .into_iter()
                .flatten()
                .collect(),
            code_features: code_columns.map(|column| column.feature).collect(),
        }
    }

    /// Returns each row's entity, if the features identify entities by accident. Those that a code
    /// names are what the user means the model to learn.
    pub fn find_entity_groups(&self, features: TrainingFeatures) -> Option<(Dependence, Vec<u32>)> {
        let Blocking { dependence, groups, .. } =
            self.blockings.iter().find(|blocking| blocking.is_incidental)?;
        let has_code = self.code_features.iter().any(|code| !dependence.features.contains(code))
            || !find_nested_features(features, groups).is_empty();
        (!has_code).then(|| (dependence.clone(), groups.clone()))
    }
}

/// Returns the groups of a `sample` whose copies are not merged: the copies, or else the entities.
pub(crate) fn infer_groups(
    table: &Table,
    data: DependenceData,
    sample: &Sample,
) -> Option<(Dependence, Vec<u32>)> {
    match find_copies(table, &[data.y], sample) {
        Some(units) => Some((Dependence::from_duplicates(count_units(&units)), units)),
        None => infer_entity_groups(data, sample),
    }
}

/// Returns the entities of an estimator that has one model for all rows, unless `sample` has groups.
pub(crate) fn infer_entity_groups(
    data: DependenceData,
    sample: &Sample,
) -> Option<(Dependence, Vec<u32>)> {
    if sample.groups().is_some() {
        return None;
    }
    DependenceStructure::find(&Probe::new(data)).find_entity_groups(data.features)
}

/// Returns the categorical features with many levels, most of which occur in only one of `groups`.
pub(crate) fn find_nested_features(features: TrainingFeatures, groups: &[u32]) -> Vec<usize> {
    let is_nested = |&feature: &usize| {
        let bin_count = features.schema[feature].bin_count();
        if !features.schema[feature].is_categorical() || bin_count <= MIN_ENTITY_COUNT {
            return false;
        }
        let (mut first_groups, mut is_shared) = (vec![None; bin_count], vec![false; bin_count]);
        for (row, &group) in groups.iter().enumerate() {
            let bin = features.bins.get_bin(row, feature);
            is_shared[bin] |= *first_groups[bin].get_or_insert(group) != group;
        }
        2 * is_shared.iter().filter(|&&is_shared| is_shared).count() < bin_count
    };
    (0..features.schema.len()).filter(is_nested).collect()
}

/// Whether an autocorrelation of `row_count` values is both large and significant.
pub(super) fn is_correlated(autocorrelation: f64, row_count: usize) -> bool {
    autocorrelation >= MIN_AUTOCORRELATION.max(MIN_Z_SCORE / (row_count as f64).sqrt())
}

fn is_sorted_by_outcome(probe: &Probe) -> bool {
    let outcomes: Vec<f64> = probe.rows.iter().map(|&row| probe.data.y[row as usize]).collect();
    let rises = outcomes.windows(2).filter(|pair| pair[0] < pair[1]).count() as f64;
    let falls = outcomes.windows(2).filter(|pair| pair[0] > pair[1]).count() as f64;
    match probe.data.is_categorical {
        // Classes can be sorted in any order of their labels.
        true => rises + falls <= outcomes.iter().copied().fold(0.0, f64::max),
        false => rises.max(falls) >= MIN_SORTED_FRACTION * (rises + falls),
    }
}

/// Returns the blocking by runs, if residuals correlate along some order of the rows.
fn find_runs(
    probe: &Probe,
    fit: &AdditiveFit,
    key: Option<&Key>,
    time: Option<&TimeColumn>,
    is_sorted_by_outcome: bool,
) -> Option<Blocking> {
    let within_key = key.map(|key| {
        (
            key.groups.subtract_means(&fit.residuals),
            key.effect_fraction * compute_variance(&fit.entity_residuals),
        )
    });
    let test_order = |order: &[u32], probe_order: &[u32]| {
        if !is_correlated(compute_autocorrelation(&fit.residuals, probe_order), probe_order.len()) {
            return None;
        }
        let is_explained = within_key.as_ref().is_some_and(|(residuals, key_variance)| {
            compute_autocorrelation(residuals, probe_order) * compute_variance(residuals)
                <= *key_variance
        });
        build_run_blocking(probe, order, probe_order, MIN_SEPARATIONS[usize::from(is_explained)])
    };
    let test_panel_order =
        |order: Option<Vec<u32>>| order.and_then(|order| test_order(&order, &order));
    let test_row_order = || {
        let order: Vec<u32> = (0..probe.data.y.len() as u32).collect();
        // Along a sorted time column, the blocks by time are the runs.
        let is_informative = !is_sorted_by_outcome && !time.is_some_and(|time| time.is_sorted);
        is_informative.then(|| test_order(&order, &order[..probe.rows.len()])).flatten()
    };
    test_panel_order(order_by_position(probe))
        .or_else(test_row_order)
        .or_else(|| test_panel_order(order_by_tracking(probe)))
}
