//! Doubly robust average effects over the training rows, overall or by group.

use super::estimand::TreatmentEffect;
use crate::base::bitset::BitSet;
use crate::base::error::ensure;
use crate::data::Sample;
use crate::honest::{EstimatedLeaves, compute_critical_value, validate_level};
use crate::{Result, RowInfo};

/// The average effect in the population that some training rows represent.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AverageEffect {
    /// The key of those rows; 0 for all rows.
    pub key: u32,
    /// The weighted mean of their doubly robust scores. NaN if they lack one arm.
    pub estimate: f64,
    /// Its cluster-robust standard error. NaN if an arm has under two rows or groups.
    pub std_error: f64,
    /// The lower bound of Student's interval.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
    /// The fraction of their weight in rows that almost never get one of the two treatments. The
    /// effect on those rows is extrapolated, and `std_error` omits that error.
    pub no_overlap_fraction: f64,
}

/// What an average needs from each row of the training table. It includes no feature or outcome.
#[derive(Clone, Debug)]
pub(crate) struct TrainingScores {
    pub scores: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    pub groups: Option<Vec<u32>>,
    pub treated_rows: BitSet,
    pub no_overlap_rows: BitSet,
}

impl TrainingScores {
    pub(super) fn estimate_averages(
        &self,
        keys: Option<&[u32]>,
        level: f64,
    ) -> Result<Vec<AverageEffect>> {
        validate_level(level)?;
        let (sample, row_count) = (self.build_sample()?, self.scores.len());
        let length = keys.map_or(row_count, <[u32]>::len);
        ensure!(
            length == row_count,
            Input,
            "by has {length} rows, but the training data had {row_count}; pass one key for each \
             training row"
        );
        let keys = keys.map_or(vec![0; sample.len()].into(), |keys| sample.gather_values(keys));
        let mut distinct_keys = keys.to_vec();
        distinct_keys.sort_unstable();
        distinct_keys.dedup();
        let find_index = |key: &u32| distinct_keys.partition_point(|other| other < key) as u32;
        let indices: Vec<u32> = keys.iter().map(find_index).collect();

        let arms: Vec<f64> =
            (0..row_count).map(|row| f64::from(self.treated_rows.contains(row))).collect();
        let estimand = TreatmentEffect {
            outcome_residuals: &[],
            treatment_residuals: &arms,
            scores: &self.scores,
        };
        let averages = EstimatedLeaves::new(&estimand, &sample, &indices, distinct_keys.len());
        let mut weights = vec![[0.0; 2]; distinct_keys.len()];
        for (row, &index) in indices.iter().enumerate() {
            let lacks_overlap = self.no_overlap_rows.contains(sample.rows().get(row));
            weights[index as usize][usize::from(lacks_overlap)] += sample.get_weight(row);
        }
        let build_average = |(index, &key): (usize, &u32)| {
            let (estimate, error) = (averages.compute_estimate(index), averages.errors[index]);
            let margin =
                error.std_error * compute_critical_value(level, error.degrees_of_freedom as f64);
            let [overlap_weight, no_overlap_weight] = weights[index];
            AverageEffect {
                key,
                estimate,
                std_error: error.std_error,
                low: estimate - margin,
                high: estimate + margin,
                no_overlap_fraction: no_overlap_weight / (overlap_weight + no_overlap_weight),
            }
        };
        Ok(distinct_keys.iter().enumerate().map(build_average).collect())
    }

    fn build_sample(&self) -> Result<Sample> {
        let info = RowInfo { weights: self.weights.as_deref(), groups: self.groups.as_deref() };
        Sample::new(self.scores.len(), info)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let is_valid = self.scores.iter().all(|score| score.is_finite());
        ensure!(is_valid, Format, "the training rows' scores must be finite");
        let row_count = self.scores.len();
        let lengths = [self.weights.as_ref().map(Vec::len), self.groups.as_ref().map(Vec::len)];
        for length in lengths.into_iter().flatten() {
            ensure!(length == row_count, Format, "{length} weights or groups for {row_count} rows");
        }
        Ok(())
    }
}
