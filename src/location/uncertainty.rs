//! Widens a row's prediction by the uncertainty of its location.
//!
//! That uncertainty is a variance in the unit that suits the standardization: of the shift, in
//! units of the row's scale, or else of the logarithm of the row's scale or mean.

use std::f64::consts::FRAC_PI_2;

use super::{LocationScaleModel, Standardization, TransformedRows};

/// These keep scales finite.
const MAX_SHIFT_VARIANCE: f64 = 1e12;
const MAX_LOG_VARIANCE: f64 = 4.0;
/// Evenly spaced quantiles understate the variance of a normal distribution by about this factor.
const QUANTILE_VARIANCE_FACTOR: f64 = 1.1;

impl LocationScaleModel {
    /// Returns the squared distance of the location of `other` from that of `reference`, each a
    /// row's `location_scale`.
    pub fn compute_squared_distance(&self, reference: [f64; 2], other: [f64; 2]) -> f64 {
        let compute_log_ratio = |index: usize| {
            libm::log(other[index].max(1e-300)) - libm::log(reference[index].max(1e-300))
        };
        match self.standardization {
            Standardization::LocationScale => {
                ((other[0] - reference[0]) / reference[1]).powi(2).min(MAX_SHIFT_VARIANCE)
            }
            Standardization::Count { .. } => compute_log_ratio(0).powi(2),
            _ => compute_log_ratio(1).powi(2),
        }
    }

    /// Returns the mean squared distance of the rows of `others` from those of `references`.
    pub fn compute_mean_squared_distance(
        &self,
        references: &[[f64; 2]],
        others: &[[f64; 2]],
    ) -> f64 {
        let pairs = references.iter().zip(others);
        let distances =
            pairs.map(|(&reference, &other)| self.compute_squared_distance(reference, other));
        distances.sum::<f64>() / references.len() as f64
    }

    /// Returns the variance of the outcomes `y` about the locations of `rows`, in the unit of
    /// [`widen_rows`](Self::widen_rows). Poisson noise and the hurdle's atom are left out.
    pub fn compute_residual_variance(&self, rows: &TransformedRows, y: &[f64]) -> f64 {
        match self.standardization {
            Standardization::LocationScale => FRAC_PI_2,
            Standardization::Count { dispersion } => dispersion / (1.0 + dispersion),
            _ => {
                let ratios = y
                    .iter()
                    .zip(&rows.location_scale)
                    .map(|(y, [shift, scale])| (y - shift) / scale);
                let logs: Vec<f64> = ratios.filter(|&ratio| ratio > 0.0).map(libm::log).collect();
                let mean = logs.iter().sum::<f64>() / logs.len() as f64;
                let squared_error: f64 = logs.iter().map(|log| (log - mean).powi(2)).sum();
                (squared_error / logs.len() as f64).min(MAX_LOG_VARIANCE)
            }
        }
    }

    /// Gives each chunk of `chunk_rows` rows their average location and scale, and returns for each
    /// row the variance of the locations in its chunk.
    pub fn pool_rows(&self, rows: &mut TransformedRows, chunk_rows: usize) -> Vec<f64> {
        let pool_chunk = |chunk: &mut [[f64; 2]]| {
            let compute_mean = |term: &dyn Fn([f64; 2]) -> f64| {
                chunk.iter().map(|&row| term(row) / chunk_rows as f64).sum::<f64>()
            };
            // A shared bound or dispersion must stay exact.
            let mut pooled = [0, 1]
                .map(|index| chunk[0][index] + compute_mean(&|row| row[index] - chunk[0][index]));
            pooled[1] = pooled[1].max(chunk[0][1] / chunk_rows as f64);
            let variance = compute_mean(&|row| self.compute_squared_distance(pooled, row));
            chunk.fill(pooled);
            std::iter::repeat_n(QUANTILE_VARIANCE_FACTOR * variance, chunk_rows)
        };
        rows.location_scale.chunks_mut(chunk_rows).flat_map(pool_chunk).collect()
    }

    /// Like [`pool_rows`](Self::pool_rows), but the pooled quantiles increase with each row's location
    /// and with its hurdle's probability.
    pub fn pool_rows_monotonically(
        &self,
        rows: &mut TransformedRows,
        chunk_rows: usize,
        has_offset: bool,
    ) {
        let compute_mean =
            |values: &mut dyn Iterator<Item = f64>| values.sum::<f64>() / chunk_rows as f64;
        if let (Some(power_scale), Standardization::LocationScale) =
            (self.mean.power_scale, self.standardization)
        {
            for chunk in rows.location_scale.chunks_mut(chunk_rows) {
                let pooled_unit =
                    power_scale.evaluate(compute_mean(&mut chunk.iter().map(|row| row[0])), 1.0);
                for [location, scale] in chunk {
                    *scale = (*scale * (pooled_unit / power_scale.evaluate(*location, 1.0)))
                        .clamp(1e-300, 1e160);
                }
            }
        }
        self.pool_rows(rows, chunk_rows);
        // A known mean is an event rate times a severity, which are averaged separately.
        let Some(hurdle) = self.mean.hurdle.as_ref().filter(|_| !has_offset) else { return };
        let is_poisson = hurdle.reference_exposure.is_some();
        let compute_rate = |probability: f64| match is_poisson {
            true => -libm::log1p(-probability.min(1.0 - f64::EPSILON)),
            false => probability,
        };
        let chunks =
            rows.hurdle_probabilities.chunks_mut(chunk_rows).zip(rows.means.chunks_mut(chunk_rows));
        for (probabilities, means) in chunks {
            let rates: Vec<f64> = probabilities.iter().copied().map(compute_rate).collect();
            let rate = compute_mean(&mut rates.iter().copied());
            let severity =
                compute_mean(&mut means.iter().zip(&rates).map(|(mean, rate)| mean / rate));
            probabilities.fill(if is_poisson { -libm::expm1(-rate) } else { rate });
            means.fill(rate * severity);
        }
    }

    /// Adds `variances`, one for each of `rows`, to their predictions.
    pub fn widen_rows(&self, rows: &mut TransformedRows, variances: Vec<f64>) {
        let pairs = rows.location_scale.iter_mut().zip(&variances);
        match self.standardization {
            // A normal residual has the variance π / 2 in units of its mean absolute value.
            Standardization::LocationScale => pairs.for_each(|([_, scale], variance)| {
                *scale = (*scale * (1.0 + variance.min(MAX_SHIFT_VARIANCE) / FRAC_PI_2).sqrt())
                    .min(1e160);
            }),
            Standardization::Count { .. } => pairs.for_each(|([_, dispersion], variance)| {
                *dispersion += (1.0 + *dispersion) * variance.min(MAX_LOG_VARIANCE);
            }),
            _ => {
                rows.log_scale_variances =
                    variances.into_iter().map(|variance| variance.min(MAX_LOG_VARIANCE)).collect()
            }
        }
    }
}
