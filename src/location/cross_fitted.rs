//! A conditional mean or probability, with an out-of-fold value for each training row. Unlike the
//! location of a density, it never transforms its target, so its residuals have mean 0.

use std::borrow::Cow;

use super::data::LocationData;
use super::folds::Folds;
use super::{FoldPlan, LocationModel, Preset, TargetTransform, TrainingFeatures};
use crate::boosting::BoostingDataset;
use crate::data::{BinnedTable, RawRows, Sample};
use crate::loss::Loss;
use crate::outcome::DistinctValues;
use crate::{Result, Run};

/// A probability is a constant unless each class has this many rows.
const MIN_CLASS_ROWS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MeanTarget {
    /// Any number.
    Real,
    /// 0 or 1.
    Binary,
    /// A non-negative number, fitted with the log link.
    NonNegative,
}

#[derive(Clone, Debug)]
pub(crate) struct CrossFittedMean {
    /// `None` if the score is 0 for every row.
    pub model: Option<LocationModel>,
    /// From the score to the mean. `None` is the logistic function.
    pub transform: Option<TargetTransform>,
}

/// Fits models to one sample. They all have the same folds, which respect its groups.
#[derive(Clone, Copy)]
pub(crate) struct MeanFitter<'a> {
    pub features: TrainingFeatures<'a>,
    pub sample: &'a Sample,
    pub seed: u64,
    pub run: &'a Run,
}

impl MeanFitter<'_> {
    /// Fits the mean of `y` on the rows where `is_included` holds, of which there must be one.
    /// Returns the model, and the out-of-fold mean of every row.
    pub fn fit(
        &self,
        y: &[f64],
        target: MeanTarget,
        is_included: &dyn Fn(usize) -> bool,
    ) -> Result<(CrossFittedMean, Vec<f64>)> {
        let values = DistinctValues::from_included_rows(y, self.sample.weights(), is_included);
        let mean = values.compute_mean(|value| value);
        let choice = match target {
            MeanTarget::Real => TargetTransform::fit_identity(&values, true)
                .map(|transform| (Some(transform), Loss::Squared)),
            MeanTarget::Binary => {
                let positive_count = y.iter().filter(|&&value| value > 0.0).count();
                (positive_count.min(y.len() - positive_count) >= MIN_CLASS_ROWS)
                    .then_some((None, Loss::Logistic))
            }
            MeanTarget::NonNegative => mean
                .is_normal()
                .then(|| (Some(TargetTransform::from_log_link(mean)), Loss::Poisson)),
        };
        let plan = FoldPlan::new(Preset::Default, self.seed);
        let folds =
            Folds::new(self.sample, FoldPlan { budget: plan.budget.without_process(), ..plan })
                .and_then(|mut folds| {
                    folds.try_exclude_rows(|row| !is_included(row)).then_some(folds)
                });
        let (Some((transform, loss)), Some(folds)) = (choice, folds) else {
            let transform = Some(TargetTransform::from_constant(mean));
            return Ok((CrossFittedMean { model: None, transform }, vec![mean; y.len()]));
        };
        let TrainingFeatures { bins, raw, schema } = self.features;
        let dataset = BoostingDataset {
            features: Cow::Borrowed(bins),
            y: y.iter().map(|&y| transform.map_or(y, |transform| transform.apply(y))).collect(),
            ranges: None,
            offsets: None,
            sample: Cow::Borrowed(self.sample),
        };
        let fit =
            LocationModel::fit(&LocationData { loss, dataset, raw, schema }, &folds, self.run)?;
        let model = CrossFittedMean { model: Some(fit.model), transform };
        let means = model.convert_scores(fit.scores);
        Ok((model, means))
    }

    /// Returns `values` with the few that lie far outside the rest clipped, as `fit` clips them.
    pub fn clip_outliers(&self, values: &[f64]) -> Vec<f64> {
        let distinct = DistinctValues::new(values, self.sample.weights());
        let Some(TargetTransform { low, range, .. }) =
            TargetTransform::fit_identity(&distinct, true)
        else {
            return values.to_vec();
        };
        values.iter().map(|value| value.clamp(low, low + range)).collect()
    }
}

impl CrossFittedMean {
    /// Returns the means of the new rows that `bins` and `raw` both hold.
    pub fn predict(&self, bins: &BinnedTable, raw: RawRows) -> Vec<f64> {
        self.convert_scores(match &self.model {
            Some(model) => model.predict(bins, raw),
            None => vec![0.0; bins.row_count()],
        })
    }

    fn convert_scores(&self, scores: Vec<f64>) -> Vec<f64> {
        let convert_score = |score: f64| match self.transform {
            Some(transform) => transform.invert(score)[0],
            None => 1.0 / (1.0 + libm::exp(-score)),
        };
        scores.into_iter().map(convert_score).collect()
    }

    pub fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        self.transform.iter().try_for_each(TargetTransform::validate)?;
        self.model.iter().try_for_each(|model| model.validate(bin_counts))
    }
}
