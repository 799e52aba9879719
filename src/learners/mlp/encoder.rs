//! Encodes bins as sparse MLP inputs: one standardized value for an ordered feature, and one-hot
//! inputs for frequent levels, missing values and sentinels.

use crate::Result;
use crate::base::error::ensure;
use crate::data::{Bin, BinnedTable, Feature, Sample, with_matrix};

/// Only this many of a category's most frequent levels get a one-hot input.
const MAX_ONE_HOT_LEVELS: usize = 48;

/// The one non-zero input that a feature contributes to a row.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SparseInput {
    pub index: u16,
    pub value: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InputEncoder {
    /// The index of each encoded feature, and the input for each of its bins.
    pub features: Vec<(usize, Vec<SparseInput>)>,
    /// The dimension of the dense input vector.
    pub input_count: usize,
}

impl InputEncoder {
    /// Fits the encoding of the features `selected`, which index both `schema` and `features`.
    pub fn fit(
        selected: &[usize],
        schema: &[Feature],
        features: &BinnedTable,
        sample: &Sample,
    ) -> Self {
        let mut encoder = Self { features: vec![], input_count: 0 };
        for &feature in selected {
            let mut bin_weights = vec![0.0; schema[feature].bin_count()];
            with_matrix!(features, matrix => {
                for (row, bin) in matrix.get_column(feature).iter().enumerate() {
                    bin_weights[bin.index()] += sample.get_weight(row);
                }
            });
            let inputs = encoder.assign_inputs(&schema[feature], &bin_weights);
            encoder.features.push((feature, inputs));
        }
        encoder
    }

    /// Returns the input for each bin of `feature`, and allocates their indices.
    fn assign_inputs(&mut self, feature: &Feature, bin_weights: &[f64]) -> Vec<SparseInput> {
        let mut inputs = vec![SparseInput::default(); bin_weights.len()];
        let mut one_hot_bins = vec![0];
        if feature.is_categorical() {
            one_hot_bins.extend(1..bin_weights.len());
            one_hot_bins.sort_by(|&a, &b| bin_weights[b].total_cmp(&bin_weights[a]));
        } else {
            let index = self.allocate_index();
            let bins = feature.get_measured_bins();
            one_hot_bins.extend((1..bins.start).chain(bins.end..bin_weights.len()));
            let values = compute_bin_values(feature, &bin_weights[bins.clone()]);
            for (input, value) in inputs[bins].iter_mut().zip(values) {
                *input = SparseInput { index, value: value as f32 };
            }
        }
        let most_frequent_bin = one_hot_bins[0];
        let occupied_bins = one_hot_bins.into_iter().filter(|&bin| bin_weights[bin] > 0.0);
        for bin in occupied_bins.take(MAX_ONE_HOT_LEVELS) {
            inputs[bin] = SparseInput { index: self.allocate_index(), value: 1.0 };
        }
        if feature.is_categorical() {
            // As in the trees, a level with no training row follows the majority. An all-zero
            // encoding would be an input that the MLP was never trained on.
            for bin in (0..bin_weights.len()).filter(|&bin| bin_weights[bin] == 0.0) {
                inputs[bin] = inputs[most_frequent_bin];
            }
        }
        inputs
    }

    fn allocate_index(&mut self) -> u16 {
        self.input_count += 1;
        self.input_count as u16 - 1
    }

    /// The number of encoded features, which is the number of sparse inputs in a row.
    pub fn feature_count(&self) -> usize {
        self.features.len()
    }

    /// Returns the sparse inputs of every row, row-major.
    pub fn encode_rows(&self, features: &BinnedTable) -> Vec<SparseInput> {
        let feature_count = self.feature_count();
        let mut inputs = vec![SparseInput::default(); features.row_count() * feature_count];
        for (position, (feature, bin_inputs)) in self.features.iter().enumerate() {
            let rows = inputs.chunks_exact_mut(feature_count);
            with_matrix!(features, matrix => {
                for (row, bin) in rows.zip(matrix.get_column(*feature)) {
                    row[position] = bin_inputs[bin.index()];
                }
            });
        }
        inputs
    }

    /// Checks a loaded encoder against the model's `bin_counts`, one for each feature.
    pub fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        ensure!(self.feature_count() > 0, Format, "the MLP must have at least 1 input feature");
        for (feature, inputs) in &self.features {
            ensure!(
                bin_counts.get(*feature) == Some(&inputs.len()),
                Format,
                "the MLP encodes {} bins of feature {feature}, which the schema does not have",
                inputs.len()
            );
            for SparseInput { index, value } in inputs {
                ensure!(
                    usize::from(*index) < self.input_count,
                    Format,
                    "an MLP input index must be below {}, got {index}",
                    self.input_count
                );
                ensure!(value.is_finite(), Format, "an MLP input must be finite, got {value}");
            }
        }
        Ok(())
    }
}

/// Returns a standardized value for each measured bin. It is the bin's midpoint, so that a linear
/// effect stays linear, blended toward its rank where the two correlate weakly, as under heavy tails.
fn compute_bin_values(feature: &Feature, bin_weights: &[f64]) -> Vec<f64> {
    let last = bin_weights.len().saturating_sub(1);
    let offset = feature.get_measured_bins().start - 1;
    let get_edge = |bin: usize| {
        feature.get_upper_edge(offset + bin.clamp(1, last.max(1))).clamp(-1e150, 1e150)
    };
    let compute_midpoint = |index: usize| match index {
        _ if last < 2 => index as f64,
        0 => 1.5 * get_edge(1) - 0.5 * get_edge(2),
        _ if index == last => 1.5 * get_edge(last) - 0.5 * get_edge(last - 1),
        _ => get_edge(index).midpoint(get_edge(index + 1)),
    };
    let mut cumulative_weight = 0.0;
    let compute_midrank = |weight: &f64| {
        cumulative_weight += weight;
        cumulative_weight - weight / 2.0
    };
    let ranks = standardize_values(bin_weights.iter().map(compute_midrank).collect(), bin_weights);
    let midpoints =
        standardize_values((0..bin_weights.len()).map(compute_midpoint).collect(), bin_weights);

    let products = midpoints.iter().zip(&ranks).zip(bin_weights);
    let correlation = products.map(|((value, rank), weight)| value * rank * weight).sum::<f64>()
        / bin_weights.iter().sum::<f64>();
    let midpoint_weight = ((correlation - 0.6) / 0.35).clamp(0.0, 1.0);
    let blend =
        |(value, rank): (&f64, f64)| midpoint_weight * value + (1.0 - midpoint_weight) * rank;
    standardize_values(midpoints.iter().zip(ranks).map(blend).collect(), bin_weights)
}

/// Scales `values` to weighted mean 0 and variance 1, and clips them at 6 standard deviations.
fn standardize_values(values: Vec<f64>, weights: &[f64]) -> Vec<f64> {
    let total_weight: f64 = weights.iter().sum();
    let compute_mean = |term: &dyn Fn(f64) -> f64| {
        let terms = values.iter().zip(weights);
        terms.map(|(&value, weight)| term(value) * (weight / total_weight)).sum::<f64>()
    };
    let mean = compute_mean(&|value| value);
    let std_dev = compute_mean(&|value| (value - mean) * (value - mean)).sqrt();
    let standardize =
        |value: &f64| if std_dev > 0.0 { ((value - mean) / std_dev).clamp(-6.0, 6.0) } else { 0.0 };
    values.iter().map(standardize).collect()
}
