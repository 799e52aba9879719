//! Finds key columns: those whose repeated values name an entity with an effect of its own.

use rustc_hash::FxHashMap;

use super::additive::{AdditiveFit, MIN_ENTITY_COUNT};
use super::copies::{compute_collision_rate, count_hashes};
use super::novelty::{draw_calibration_rows, hash_keys, score_membership};
use super::probe::{
    Moments, RowGroups, compute_pooled_variance, compute_variance, count_lattice_points,
};
use super::{Blocking, Dependence, DependenceType, KeySet, NoveltyScore, Probe};

/// A column is a key if its values' own effects are this fraction of the residual variance.
pub(super) const MIN_EFFECT_FRACTION: f64 = 0.1;
/// A column with this fraction may be part of a key of several columns.
const MIN_PARTIAL_FRACTION: f64 = 0.02;
/// An effect must be this many standard errors above 0.
pub(super) const MIN_Z_SCORE: f64 = 5.0;
/// A column is skipped unless two of this many rows have equal values.
const SCREENING_ROWS: usize = 512;
const MAX_CANDIDATES: usize = 3;
const MAX_KEY_FEATURES: usize = 8;
/// Another column joins a key if rows of one key agree in it at least this often, and this many
/// times as often as any two rows.
const MIN_AGREEMENT: f64 = 0.15;
const MIN_AGREEMENT_RATIO: f64 = 3.0;
/// It must also leave this fraction of the repeats.
const MIN_REMAINING_REPEATS: f64 = 0.7;
/// A feature reveals the entity if this fraction of its ranks' variance is between entities.
const MIN_REVEALING_CORRELATION: f64 = 0.7;

/// A column whose values repeat.
pub(super) struct RepeatedColumn {
    pub feature: usize,
    pub groups: RowGroups,
    /// Whether the values are labels, or fill most of a lattice as codes and counts do.
    pub is_code: bool,
    /// The variance of the values' own effects, over that of the residuals; 0 if it may be noise.
    pub effect_fraction: f64,
}

/// The best key of a table.
pub(super) struct Key {
    features: Vec<usize>,
    pub groups: RowGroups,
    /// The variance of the entities' effects, over that of the residuals.
    pub effect_fraction: f64,
    /// Whether the key is a column of codes, whose effects the user means a model to learn.
    is_code: bool,
}

/// Returns the columns that have enough distinct values to name entities, and that repeat them.
pub(super) fn list_repeated_columns(probe: &Probe, fit: &AdditiveFit) -> Vec<RepeatedColumn> {
    let residuals = &fit.entity_residuals;
    let build_column = |feature: usize| {
        if probe.data.features.schema[feature].bin_count() <= MIN_ENTITY_COUNT {
            return None;
        }
        let values = probe.read_values(feature);
        // Triangular numbers reach both neighboring rows and rows at every stride.
        let rows = (0..SCREENING_ROWS).map(|index| index * (index + 1) / 2 % values.len());
        let mut rows: Vec<usize> = rows.flat_map(|row| [row, (row + 1) % values.len()]).collect();
        rows.sort_unstable();
        rows.dedup();
        let hashes: Vec<u64> = rows.iter().map(|&row| values[row].to_bits()).collect();
        if count_hashes(&hashes).len() == hashes.len() {
            return None;
        }
        let (groups, distinct_values) = RowGroups::from_values(&values);
        let is_categorical = probe.is_categorical(feature);
        let is_code = is_categorical
            || count_lattice_points(&distinct_values) < 2.0 * distinct_values.len() as f64;
        let effect_fraction = measure_value_effects(probe, &groups, residuals, !is_categorical);
        Some(RepeatedColumn { feature, groups, is_code, effect_fraction })
    };
    probe.iter_usable_features().filter_map(build_column).collect()
}

/// Returns the variance of the groups' own effects on `residuals`, as a fraction of theirs; 0 if it
/// may be noise. If `is_ordered`, each group's mean is compared with the average of its two
/// neighbors, so that a smooth effect cancels.
pub(super) fn measure_value_effects(
    probe: &Probe,
    groups: &RowGroups,
    residuals: &[f64],
    is_ordered: bool,
) -> f64 {
    let mut moments = groups.compute_moments(residuals);
    moments.retain(|group| group.count > 1.0);
    let variance = compute_variance(residuals);
    if moments.len() < MIN_ENTITY_COUNT || variance < 1e-12 {
        return 0.0;
    }
    let pooled_variance = compute_pooled_variance(&moments).unwrap_or(variance);
    let mean = residuals.iter().sum::<f64>() / residuals.len() as f64;
    let coefficients: &[f64] = if is_ordered { &[-0.5, 1.0, -0.5] } else { &[1.0] };
    let norm: f64 = coefficients.iter().map(|coefficient| coefficient * coefficient).sum();
    let [mut excess, mut total_weight, mut null_variance] = [0.0; 3];
    for window in moments.windows(coefficients.len()) {
        let sum_terms = |term: &dyn Fn(&Moments, f64) -> f64| -> f64 {
            window
                .iter()
                .zip(coefficients)
                .map(|(group, &coefficient)| term(group, coefficient))
                .sum()
        };
        let contrast = sum_terms(&|group, coefficient| coefficient * (group.compute_mean() - mean));
        let noise = sum_terms(&|group, coefficient| {
            coefficient.powi(2) * group.compute_squared_error()
                / (group.count * (group.count - 1.0))
        });
        let pooled_noise =
            pooled_variance * sum_terms(&|group, coefficient| coefficient.powi(2) / group.count);
        let weight = (pooled_noise / norm + MIN_EFFECT_FRACTION * variance).powi(-2);
        excess += weight * (contrast * contrast - noise);
        total_weight += weight;
        // Overlapping contrasts are correlated, which doubles the variance of their sum.
        null_variance += (weight * pooled_noise).powi(2) * if is_ordered { 4.0 } else { 2.0 };
    }
    // In a probe of part of the table, a value that occurs once may still repeat.
    let repeated_rows: f64 = moments.iter().map(|group| group.count).sum();
    let repeated_fraction =
        (repeated_rows * probe.data.y.len() as f64 / (residuals.len() as f64).powi(2)).min(1.0);
    match excess > MIN_Z_SCORE * null_variance.sqrt() {
        true => (repeated_fraction * excess / (total_weight * norm * variance)).min(1.0),
        false => 0.0,
    }
}

impl Key {
    /// Returns the key with the largest effects, among those whose entity other features reveal or
    /// that are no codes. A new value of any other key needs no second model: it is imputed.
    pub fn find(probe: &Probe, fit: &AdditiveFit, columns: &[RepeatedColumn]) -> Option<Self> {
        let mut candidates: Vec<_> = columns
            .iter()
            .filter(|column| column.effect_fraction >= MIN_PARTIAL_FRACTION)
            .collect();
        candidates.sort_by(|left, right| right.effect_fraction.total_cmp(&left.effect_fraction));
        let keys = candidates
            .into_iter()
            .take(MAX_CANDIDATES)
            .map(|column| Self::from_column(probe, fit, column, columns));
        keys.filter(|key| {
            key.effect_fraction >= MIN_EFFECT_FRACTION && (!key.is_code || key.is_revealed(probe))
        })
        .reduce(|best, key| if key.effect_fraction > best.effect_fraction { key } else { best })
    }

    /// Extends `column` with the columns that distinguish entities whose values in it coincide.
    fn from_column(
        probe: &Probe,
        fit: &AdditiveFit,
        column: &RepeatedColumn,
        columns: &[RepeatedColumn],
    ) -> Self {
        let &RepeatedColumn { feature, is_code, effect_fraction, .. } = column;
        let mut key = Self {
            features: vec![feature],
            groups: column.groups.clone(),
            effect_fraction,
            is_code,
        };
        if probe.is_categorical(feature) {
            return key;
        }
        let to_hashes = |groups: &RowGroups| -> Vec<u64> {
            groups.indices.iter().map(|&index| index.into()).collect()
        };
        let count_repeats = |groups: &RowGroups| (groups.indices.len() - groups.group_count) as f64;
        for other in columns
            .iter()
            .filter(|other| other.feature != feature && !probe.is_categorical(other.feature))
        {
            let (hashes, other_hashes) = (to_hashes(&key.groups), to_hashes(&other.groups));
            let pairs: Vec<u64> =
                hashes.iter().zip(&other_hashes).map(|(&hash, &item)| hash << 32 | item).collect();
            let agreement = compute_collision_rate(&pairs) / compute_collision_rate(&hashes);
            let groups = number_groups(&pairs);
            if agreement
                >= MIN_AGREEMENT.max(MIN_AGREEMENT_RATIO * compute_collision_rate(&other_hashes))
                && groups.group_count > key.groups.group_count
                && count_repeats(&groups) >= MIN_REMAINING_REPEATS * count_repeats(&column.groups)
                && key.features.len() < MAX_KEY_FEATURES
            {
                key.features.push(other.feature);
                key.effect_fraction =
                    measure_value_effects(probe, &groups, &fit.entity_residuals, false);
                (key.groups, key.is_code) = (groups, false);
            }
        }
        key
    }

    /// Whether an ordered feature outside the key is nearly constant within its entities.
    fn is_revealed(&self, probe: &Probe) -> bool {
        let is_candidate = |&feature: &usize| {
            let bin_count = probe.data.features.schema[feature].bin_count();
            !self.features.contains(&feature)
                && !probe.is_categorical(feature)
                && bin_count > MIN_ENTITY_COUNT
        };
        probe.iter_usable_features().filter(is_candidate).any(|feature| {
            self.groups.compute_intraclass_correlation(&probe.compute_row_ranks(feature))
                >= MIN_REVEALING_CORRELATION
        })
    }

    /// Groups all training rows by this key, unless most have a key of their own: random folds then
    /// validate on new keys already.
    pub fn build_blocking(self, probe: &Probe) -> Option<Blocking> {
        let hashes = hash_keys(&self.features, probe.data.features);
        let groups = number_groups(&hashes);
        let (dependence_type, counts) = (DependenceType::Key, count_hashes(&hashes));
        let singleton_count = counts.values().filter(|&&count| count == 1).count();
        let score_row = |row: usize| (row as u32, score_membership(counts[&hashes[row]] > 1));
        (2 * singleton_count < hashes.len()).then(|| Blocking {
            held_out_scores: draw_calibration_rows(hashes.len()).map(score_row).collect(),
            dependence: Dependence {
                dependence_type,
                features: self.features.clone(),
                group_count: groups.group_count,
            },
            groups: groups.indices,
            is_incidental: !self.is_code,
            novelty: NoveltyScore::Key(KeySet::new(self.features, &hashes)),
            ignored_feature: None,
            time_shifts: vec![],
        })
    }
}

/// Numbers equal `hashes` in order of first appearance.
fn number_groups(hashes: &[u64]) -> RowGroups {
    let mut numbers = FxHashMap::default();
    let get_number = |hash: &u64| {
        let next = numbers.len() as u32;
        *numbers.entry(*hash).or_insert(next)
    };
    let indices = hashes.iter().map(get_number).collect();
    RowGroups { indices, group_count: numbers.len() }
}
