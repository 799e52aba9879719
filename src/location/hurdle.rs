//! The probability that the outcome differs from a frequent atom, such as a claim amount of 0.
//! The other models and the forests then describe only the remaining rows.

use std::borrow::Cow;

use super::data::LocationData;
use super::folds::Folds;
use super::stack::LocationFit;
use super::{FeatureGains, LocationModel, NumericTargets, TrainingFeatures};
use crate::base::error::ensure;
use crate::boosting::BoostingDataset;
use crate::data::Sample;
use crate::loss::Loss;
use crate::math::{self, find_increasing_root};
use crate::{Result, Run};

/// A rarer atom is left to the forests.
const MIN_ATOM_FRACTION: f64 = 0.1;
const MAX_ABS_LOGIT: f64 = 25.0;

#[derive(Clone, Debug)]
pub(crate) struct HurdleModel {
    /// The atom's index in the support.
    pub atom_index: usize,
    /// With `intercept`, the log odds of any other value.
    pub model: LocationModel,
    pub intercept: f64,
    /// If set, the log odds hold at this exposure, and other values are events of a Poisson process:
    /// their probability is 1 − exp(−rate · exposure). Otherwise it does not depend on the exposure.
    pub reference_exposure: Option<f64>,
}

/// One row's hurdle.
#[derive(Clone, Copy)]
pub(super) struct HurdleRow {
    /// The probability of a value other than the atom.
    pub probability: f64,
    /// The mean number of events, given at least one; 1 without a Poisson process.
    pub event_count: f64,
}

pub(super) struct HurdleFit {
    pub model: HurdleModel,
    pub scores: Vec<f64>,
    pub gains: FeatureGains,
}

impl HurdleModel {
    /// Returns the index of the atom that gets a hurdle, if any: the most frequent one.
    pub(super) fn select_atom(targets: NumericTargets, folds: &Folds) -> Option<usize> {
        let NumericTargets { y, support, sample, .. } = targets;
        let mut weights = vec![0.0; support.atoms.len()];
        let atom_indices: Vec<_> = y.iter().map(|&y| support.find_atom_index(y)).collect();
        for (row, atom_index) in atom_indices.iter().enumerate() {
            atom_index.inspect(|&index| weights[index] += sample.get_weight(row));
        }
        let index = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]))?;
        let is_frequent = weights[index] >= MIN_ATOM_FRACTION * sample.compute_total_weight();
        let can_exclude =
            |is_excluded: &dyn Fn(usize) -> bool| folds.clone().try_exclude_rows(is_excluded);
        let has_enough_rows = is_frequent && can_exclude(&|row| atom_indices[row].is_some());
        has_enough_rows.then_some(index)
    }

    /// Returns the direction in which the probability of other values may move, as the outcome
    /// increases: 1 for an atom at the lower bound, −1 at the upper one, and otherwise 0. An offset
    /// fixes the mean, so there a higher probability would lower the other values.
    pub(super) fn find_direction(atom_index: usize, targets: NumericTargets) -> i8 {
        let NumericTargets { support, known, .. } = targets;
        let atom = Some(support.atoms[atom_index]);
        i8::from(atom == support.lower && known.offsets.is_none())
            - i8::from(atom == support.upper && known.is_empty())
    }

    pub(super) fn fit(
        atom_index: usize,
        features: TrainingFeatures,
        targets: NumericTargets,
        folds: &Folds,
        run: &Run,
    ) -> Result<HurdleFit> {
        let NumericTargets { y, support, sample, known } = targets;
        let exposures = known.exposures.as_deref();
        let atom = support.atoms[atom_index];
        let events: Vec<f64> = y.iter().map(|&y| f64::from(u8::from(y != atom))).collect();
        let process =
            exposures.and_then(|exposures| PoissonProcess::fit(&events, y, exposures, sample));
        let (bins, schema) =
            &features.redirect_constraints(Self::find_direction(atom_index, targets));
        let dataset = BoostingDataset {
            features: Cow::Borrowed(bins),
            y: Cow::Borrowed(&events),
            ranges: None,
            offsets: process.zip(exposures).map(|(process, e)| process.compute_offsets(e).into()),
            sample: Cow::Borrowed(sample),
        };
        let data = LocationData { loss: Loss::Logistic, dataset, raw: features.raw, schema };
        let LocationFit { model, scores, gains } = LocationModel::fit(&data, folds, run)?;
        let reference_exposure = process.map(|process| process.reference_exposure);
        let mut model = Self { atom_index, model, intercept: 0.0, reference_exposure };
        model.refit_intercept(&scores, targets);
        Ok(HurdleFit { model, scores, gains })
    }

    /// Sets the intercept at which the probabilities of rows with these `scores` sum to the weight of
    /// those that are not the atom. Half a row of either type keeps it finite.
    pub(super) fn refit_intercept(&mut self, scores: &[f64], targets: NumericTargets) {
        let NumericTargets { y, support, sample, known } = targets;
        let exposures = known.exposures.as_deref();
        let (atom, total_weight) = (support.atoms[self.atom_index], sample.compute_total_weight());
        let observed: f64 =
            (0..y.len()).filter(|&row| y[row] != atom).map(|row| sample.get_weight(row)).sum();
        let half_row = 0.5 * total_weight / y.len() as f64;
        let observed = observed.clamp(half_row.min(total_weight / 2.0), total_weight - half_row);
        self.intercept = find_increasing_root(self.intercept, 1.0, |intercept| {
            let mut sums = [-observed, 0.0];
            for (row, score) in scores.iter().enumerate() {
                let exposure = exposures.map_or(1.0, |exposures| exposures[row]);
                let probability = self.evaluate_logit(score + intercept, exposure).probability;
                sums[0] += sample.get_weight(row) * probability;
                sums[1] += sample.get_weight(row) * probability * (1.0 - probability);
            }
            sums
        })
        .clamp(-2.0 * MAX_ABS_LOGIT, 2.0 * MAX_ABS_LOGIT);
    }

    pub(super) fn evaluate_row(&self, score: f64, exposure: f64) -> HurdleRow {
        self.evaluate_logit(score + self.intercept, exposure)
    }

    fn evaluate_logit(&self, logit: f64, exposure: f64) -> HurdleRow {
        let odds = math::exp(logit.clamp(-MAX_ABS_LOGIT, MAX_ABS_LOGIT));
        let Some(reference_exposure) = self.reference_exposure else {
            return HurdleRow { probability: odds / (1.0 + odds), event_count: 1.0 };
        };
        let mean_count = (math::ln_1p(odds) * (exposure / reference_exposure)).clamp(1e-200, 1e200);
        let probability = -libm::expm1(-mean_count);
        HurdleRow { probability, event_count: mean_count / probability }
    }

    pub(super) fn validate(&self, bin_counts: &[usize], atom_count: usize) -> Result<()> {
        let (index, intercept) = (self.atom_index, self.intercept);
        ensure!(index < atom_count, Format, "the hurdle is at atom {index} of {atom_count}");
        ensure!(
            intercept.is_finite(),
            Format,
            "the hurdle's intercept must be finite, got {intercept}"
        );
        let exposure = self.reference_exposure.unwrap_or(1.0);
        let is_valid = exposure > 0.0 && exposure.is_finite();
        ensure!(is_valid, Format, "reference_exposure must be positive and finite, got {exposure}");
        self.model.validate(bin_counts)
    }
}

/// Events at one rate for all rows.
#[derive(Clone, Copy)]
struct PoissonProcess {
    reference_exposure: f64,
    /// The mean number of events at the reference exposure.
    mean_count: f64,
}

impl PoissonProcess {
    /// Returns `None` if the non-zero outcomes grow with the exposure more nearly in proportion than
    /// a sum of such events would: then the zeros are structural, and not a lack of events.
    fn fit(events: &[f64], y: &[f64], exposures: &[f64], sample: &Sample) -> Option<Self> {
        let sum_rows = |term: &dyn Fn(usize) -> f64| {
            (0..y.len()).map(|row| sample.get_weight(row) * term(row)).sum::<f64>()
        };
        let reference_exposure = sum_rows(&|row| exposures[row]) / sample.compute_total_weight();
        let observed = sum_rows(&|row| events[row]);
        let log_count = find_increasing_root(0.0, 1.0, |log_count| {
            let factor = math::exp(log_count) / reference_exposure;
            let get_survival = |row: usize| math::exp(-factor * exposures[row]);
            let derivative = sum_rows(&|row| factor * exposures[row] * get_survival(row));
            [sum_rows(&|row| 1.0 - get_survival(row)) - observed, derivative]
        });
        let process = Self { reference_exposure, mean_count: math::exp(log_count) };

        let event_rows = || (0..y.len()).filter(|&row| events[row] > 0.0);
        let fit_slope = |get_value: &dyn Fn(usize) -> f64| {
            let get_point = |row| {
                [libm::log(exposures[row]), libm::log(get_value(row)), sample.get_weight(row)]
            };
            math::fit_slope(event_rows().map(get_point))
        };
        let compound_slope = fit_slope(&|row| {
            let mean_count = process.get_mean_count(exposures[row]);
            mean_count / -libm::expm1(-mean_count)
        });
        let is_structural = match (fit_slope(&|row| y[row].abs()), compound_slope) {
            (Some(actual), Some(compound)) => {
                actual.slope - 2.0 * actual.std_error > compound.slope.midpoint(1.0)
            }
            _ => false,
        };
        (!is_structural).then_some(process)
    }

    fn get_mean_count(self, exposure: f64) -> f64 {
        (self.mean_count * (exposure / self.reference_exposure)).clamp(1e-200, 1e200)
    }

    /// Returns each row's log odds of an event, less those at the reference exposure.
    fn compute_offsets(self, exposures: &[f64]) -> Vec<f64> {
        let compute_logit =
            |exposure| libm::log(libm::expm1(self.get_mean_count(exposure).min(MAX_ABS_LOGIT)));
        let reference_logit = compute_logit(self.reference_exposure);
        exposures.iter().map(|&exposure| compute_logit(exposure) - reference_logit).collect()
    }
}
