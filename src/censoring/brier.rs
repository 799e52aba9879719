//! The integrated Brier score of survival curves (Graf et al. 1999), in which each row whose status is
//! known is weighted by the inverse of its probability of being uncensored.

use super::likelihood::validate_outcomes;
use crate::base::error::{bail, ensure};
use crate::data::{Censored, RowInfo, Sample, count_distinct_floats};
use crate::distribution::{Distribution, Query};
use crate::{Result, Run};

/// Returns the mean over the span of `times`, by the trapezoid rule, of the Brier score of P(Y > time).
///
/// `y` has exact and right-censored rows, and a censored row counts as event-free at its lower end.
/// The censoring distribution is Kaplan and Meier's estimate from `y`. `times` must increase.
pub fn compute_integrated_brier_score(
    y: &[Censored],
    distribution: &Distribution,
    times: &[f64],
    weights: Option<&[f64]>,
    run: &Run,
) -> Result<f64> {
    validate_outcomes(y, distribution.len())?;
    ensure!(!y.is_empty(), Input, "there are no rows to score");
    ensure!(
        times.len() > 1
            && times.iter().all(|time| time.is_finite())
            && times.is_sorted_by(|a, b| a < b),
        Input,
        "times must be at least 2 finite values in increasing order, got {:?}",
        &times[..times.len().min(8)]
    );
    let sample = Sample::new(y.len(), RowInfo { weights, groups: None })?;
    let rows = sample.gather_values(y);
    validate_right_censoring(&rows, &sample)?;
    let censoring = CensoringDistribution::fit(&rows, &sample);
    let max_time = censoring.times[censoring.times.len() - 1];
    let last_time = times[times.len() - 1];
    ensure!(
        censoring.get_survival(last_time) > 0.0,
        Input,
        "times reach {last_time}, but y is observed only below {max_time}; end them earlier"
    );

    let cdf = distribution.query(Query::CdfGrid(times), run)?;
    let time_factors: Vec<f64> =
        times.iter().map(|&time| 1.0 / censoring.get_survival(time)).collect();
    let mut scores = vec![0.0; times.len()];
    for (row, value) in rows.iter().enumerate() {
        let event_factor =
            if value.is_exact() { 1.0 / censoring.get_survival(value.lower) } else { 0.0 };
        let probabilities = &cdf[sample.rows().get(row) * times.len()..];
        for (index, (score, probability)) in scores.iter_mut().zip(probabilities).enumerate() {
            *score += sample.get_weight(row)
                * match value.lower > times[index] {
                    true => probability.powi(2) * time_factors[index],
                    false => (1.0 - probability).powi(2) * event_factor,
                };
        }
    }
    let areas = (1..times.len())
        .map(|index| scores[index - 1].midpoint(scores[index]) * (times[index] - times[index - 1]));
    Ok(areas.sum::<f64>() / (last_time - times[0]) / sample.compute_total_weight())
}

fn validate_right_censoring(y: &[Censored], sample: &Sample) -> Result<()> {
    let min_lower = y.iter().map(|value| value.lower).fold(f64::INFINITY, f64::min);
    let is_valid = |value: &Censored| {
        let is_right_censored = value.lower.is_finite() && value.upper == f64::INFINITY;
        (value.is_exact() || is_right_censored) && value.entry <= min_lower
    };
    if let Some(index) = y.iter().position(|value| !is_valid(value)) {
        bail!(
            Input,
            "y is {} at row {}; the Brier score requires exact or right-censored rows with no late entry, so use the log loss",
            y[index],
            sample.rows().get(index)
        );
    }
    Ok(())
}

/// P(C > t) for the censoring time C, as a step function. An event precedes a censoring at its time.
struct CensoringDistribution {
    times: Vec<f64>,
    /// At each of `times`.
    survival: Vec<f64>,
}

impl CensoringDistribution {
    fn fit(y: &[Censored], sample: &Sample) -> Self {
        let row_times: Vec<f64> = y.iter().map(|value| value.lower).collect();
        let (times, weights) = count_distinct_floats(&row_times, sample.weights());
        let mut censored_weights = vec![0.0; times.len()];
        for (row, value) in y.iter().enumerate().filter(|(_, value)| !value.is_exact()) {
            censored_weights[times.partition_point(|&time| time < value.lower)] +=
                sample.get_weight(row);
        }
        let (mut survival, mut later_weight) = (vec![1.0; times.len()], 0.0);
        for index in (0..times.len()).rev() {
            if censored_weights[index] > 0.0 {
                survival[index] = later_weight / (later_weight + censored_weights[index]);
            }
            later_weight += weights[index];
        }
        (1..times.len()).for_each(|index| survival[index] *= survival[index - 1]);
        Self { times, survival }
    }

    fn get_survival(&self, time: f64) -> f64 {
        let index = self.times.partition_point(|&other| other <= time).checked_sub(1);
        index.map_or(1.0, |index| self.survival[index])
    }
}
