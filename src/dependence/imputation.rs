//! Handles a value for which a model has no trained route: an unseen level or code, or a missing
//! value in a column that had none. The row is predicted once for each of several substitutes, and
//! the spread of those predictions becomes part of its distribution.

use super::Probe;
use super::probe::RowGroups;
use super::report::validate_feature;
use crate::Result;
use crate::base::error::ensure;
use crate::data::{
    BinnedTable, Feature, SubstitutedColumn, TrainingFeatures, count_distinct_floats,
};

pub(crate) const SUBSTITUTE_COUNT: usize = 12;
/// Coprime to the substitute count, so that different features take their substitutes in different orders.
const SUBSTITUTE_STRIDES: [usize; 4] = [1, 5, 7, 11];
const MAX_FEATURES: usize = 64;
const MIN_IMPORTANCE: f64 = 1e-5;
const MAX_KNOWN_CODES: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Imputer {
    pub features: Vec<ImputedFeature>,
}

#[derive(Clone, Debug)]
pub(crate) struct ImputedFeature {
    pub feature: usize,
    /// Evenly spaced quantiles; for a categorical feature, bins in order of their mean outcome.
    pub substitutes: Vec<f64>,
    /// Whether training rows had missing values, which then need no substitute.
    pub has_missing_route: bool,
    /// For a column of numeric codes, those of the training rows, sorted. The nearest of them
    /// substitute for any other.
    pub known_codes: Vec<f64>,
}

/// The rows of a block that need substitutes, each repeated [`SUBSTITUTE_COUNT`] times.
pub(crate) struct ImputedRows {
    /// Indices in the block, increasing.
    pub rows: Vec<u32>,
    /// For each of `rows`, the factor by which a new value's effect varies more than the substitutes'.
    pub variance_factors: Vec<f64>,
    pub repeated_rows: Vec<u32>,
    pub bins: BinnedTable,
    pub columns: Vec<SubstitutedColumn>,
}

impl Imputer {
    /// Covers the most important features. `code_features` hold numeric codes.
    pub fn fit(probe: &Probe, importances: &[f64], code_features: &[usize]) -> Self {
        let mut features: Vec<usize> = (0..importances.len())
            .filter(|&feature| {
                importances[feature] >= MIN_IMPORTANCE && !probe.bins[feature].is_empty()
            })
            .collect();
        features.sort_by(|&left, &right| importances[right].total_cmp(&importances[left]));
        features.truncate(MAX_FEATURES);
        let fit_feature =
            |feature| ImputedFeature::fit(probe, feature, code_features.contains(&feature));
        Self { features: features.into_iter().filter_map(fit_feature).collect() }
    }

    /// Returns whether each row has a value that needs substitutes.
    pub fn find_rows(&self, features: TrainingFeatures) -> Vec<bool> {
        let mut needs_substitutes = vec![false; features.bins.row_count()];
        for imputed in &self.features {
            imputed
                .list_unknown_rows(features)
                .into_iter()
                .for_each(|row| needs_substitutes[row] = true);
        }
        needs_substitutes
    }

    /// Returns the rows that need substitutes, if any do.
    pub fn substitute_rows(&self, features: TrainingFeatures) -> Option<ImputedRows> {
        let unknown: Vec<(&ImputedFeature, Vec<usize>)> = (self.features.iter())
            .map(|imputed| (imputed, imputed.list_unknown_rows(features)))
            .filter(|(_, rows)| !rows.is_empty())
            .collect();
        let mut rows: Vec<u32> =
            unknown.iter().flat_map(|(_, rows)| rows).map(|&row| row as u32).collect();
        rows.sort_unstable();
        rows.dedup();
        rows.first()?;
        let repeated_rows: Vec<u32> =
            rows.iter().flat_map(|&row| [row; SUBSTITUTE_COUNT]).collect();
        let (mut bins, mut columns) = (features.bins.select_rows(&repeated_rows), vec![]);
        let (mut variance_factors, mut unknown_counts) =
            (vec![1.0_f64; rows.len()], vec![0; rows.len()]);
        for (imputed, unknown_rows) in unknown {
            let (feature, schema) = (imputed.feature, &features.schema[imputed.feature]);
            let mut values = features.raw.gather_values(feature, &repeated_rows);
            for row in unknown_rows {
                let index = rows.partition_point(|&other| (other as usize) < row);
                let first = index * SUBSTITUTE_COUNT;
                let (substitutes, level_count) = imputed.select_substitutes(schema, values[first]);
                variance_factors[index] =
                    variance_factors[index].max((level_count + 1.0) / (level_count - 1.0).max(1.0));
                let (order, stride) = (
                    unknown_counts[index],
                    SUBSTITUTE_STRIDES[unknown_counts[index] % SUBSTITUTE_STRIDES.len()],
                );
                unknown_counts[index] += 1;
                for draw in 0..SUBSTITUTE_COUNT {
                    let position = (draw * stride + 3 * order) % SUBSTITUTE_COUNT;
                    let value = substitutes[position * substitutes.len() / SUBSTITUTE_COUNT];
                    values[first + draw] = value;
                    bins.set_bin(
                        first + draw,
                        feature,
                        if schema.is_categorical() {
                            value as usize
                        } else {
                            schema.find_bin(value)
                        },
                    );
                }
            }
            columns.push(SubstitutedColumn { feature, values });
        }
        Some(ImputedRows { rows, variance_factors, repeated_rows, bins, columns })
    }

    pub fn validate(&self, schema: &[Feature]) -> Result<()> {
        let count = self.features.len();
        ensure!(count <= schema.len(), Format, "{count} of {} features are imputed", schema.len());
        for ImputedFeature { feature, substitutes, known_codes, .. } in &self.features {
            validate_feature(*feature, schema.len())?;
            let (count, feature) = (substitutes.len(), &schema[*feature]);
            ensure!(
                count == SUBSTITUTE_COUNT,
                Format,
                "expected {SUBSTITUTE_COUNT} substitutes, got {count}"
            );
            ensure!(
                known_codes.is_sorted(),
                Format,
                "the codes of {:?} must be sorted",
                feature.name
            );
            let is_valid = !feature.is_categorical()
                || (known_codes.is_empty()
                    && substitutes.iter().all(|&bin| (bin as usize) < feature.bin_count()));
            ensure!(is_valid, Format, "a substitute is not a level of {:?}", feature.name);
        }
        Ok(())
    }
}

impl ImputedFeature {
    fn fit(probe: &Probe, feature: usize, is_code: bool) -> Option<Self> {
        let TrainingFeatures { bins, raw, .. } = probe.data.features;
        let has_missing_route = !bins.list_missing_rows(feature).is_empty();
        let values = probe.read_values(feature);
        let (distinct, mut counts) = count_distinct_floats(&values, None);
        let mut order: Vec<usize> = (0..distinct.len()).collect();
        if probe.is_categorical(feature) {
            let moments = RowGroups::from_values(&values).0.compute_moments(&probe.targets);
            order.retain(|&index| distinct[index] > 0.0);
            order.sort_by(|&left, &right| {
                moments[left].compute_mean().total_cmp(&moments[right].compute_mean())
            });
        }
        let mut total = 0.0;
        for &index in &order {
            total += counts[index];
            counts[index] = total;
        }
        let find_quantile = |index: usize| {
            let rank = total * (index as f64 + 0.5) / SUBSTITUTE_COUNT as f64;
            order
                .get(order.partition_point(|&index| counts[index] < rank))
                .map(|&index| distinct[index])
        };
        let substitutes = (0..SUBSTITUTE_COUNT).map(find_quantile).collect::<Option<_>>()?;
        let mut known_codes =
            if is_code { count_distinct_floats(&raw.read_values(feature), None).0 } else { vec![] };
        if known_codes.len() > MAX_KNOWN_CODES {
            known_codes.clear();
        }
        let is_needed =
            !has_missing_route || probe.is_categorical(feature) || !known_codes.is_empty();
        is_needed.then_some(Self { feature, substitutes, has_missing_route, known_codes })
    }

    fn list_unknown_rows(&self, features: TrainingFeatures) -> Vec<usize> {
        let mut rows = features.bins.list_missing_rows(self.feature);
        if self.has_missing_route {
            rows.retain(|&row| features.raw.has_label(self.feature, row));
        }
        if !self.known_codes.is_empty() {
            let is_unseen = |&(_, value): &(usize, f64)| {
                let index = self.known_codes.partition_point(|&code| (code as f32) < value as f32);
                !value.is_nan()
                    && self.known_codes.get(index).is_none_or(|&code| code as f32 != value as f32)
            };
            let values = features.raw.read_values(self.feature).into_iter().enumerate();
            rows.extend(values.filter(is_unseen).map(|(row, _)| row));
        }
        rows
    }

    /// Returns the substitutes for `value`, and the number of levels that they are drawn from.
    fn select_substitutes(&self, feature: &Feature, value: f64) -> (&[f64], f64) {
        if feature.is_categorical() {
            return (&self.substitutes, (feature.bin_count() - 1) as f64);
        }
        if value.is_nan() || self.known_codes.is_empty() {
            return (&self.substitutes, f64::MAX);
        }
        let count = SUBSTITUTE_COUNT.min(self.known_codes.len());
        let center = self.known_codes.partition_point(|&code| code < value);
        let start = center.saturating_sub(count / 2).min(self.known_codes.len() - count);
        (&self.known_codes[start..start + count], count as f64)
    }
}
