//! How far the location may have moved by a time outside the training period.
//!
//! Trees predict such a row as if it had the nearest training time. Setting back the time of training
//! rows shows what that costs at each lag: the variogram of the model's own effect of time.

use super::{PartitionRegressor, Trend};
use crate::Result;
use crate::base::error::ensure;
use crate::data::{RawRows, RowSelection, Sample, Table};
use crate::dependence::TimeShift;

/// Past the longest measured lag the variance grows linearly, up to this multiple of that lag.
const MAX_EXTRAPOLATION: f64 = 8.0;

/// An early-stopped estimate of a random walk varies about this many times less than the walk.
const SMOOTHING_LOSS: f64 = 2.0;

#[derive(Clone, Debug)]
pub(crate) struct Drift {
    pub feature: usize,
    /// The first and last training time.
    pub period: [f64; 2],
    /// Increasing lags, each with the location's variance over it; not empty.
    pub variogram: Vec<[f64; 2]>,
    pub trend: Option<Trend>,
}

impl Drift {
    /// Returns `None` unless `model` has a location model and there are `shifts` of the sample's rows.
    pub(super) fn fit(
        model: &PartitionRegressor,
        table: &Table,
        sample: &Sample,
        shifts: &[TimeShift],
    ) -> Result<Option<Self>> {
        let (Some(location_scale), Some(first)) = (&model.location_scale, shifts.first()) else {
            return Ok(None);
        };
        let (transformer, table_rows) =
            (model.build_transformer(table)?, sample.rows().gather_rows(&first.rows));
        let raw = transformer.bind_rows(RowSelection::Indices(&table_rows));
        let references = transformer.transform_rows(raw.rows)?.location_scale;
        let (mut variogram, mut variance) = (Vec::<[f64; 2]>::new(), 0.0_f64);
        for TimeShift { lag, columns, .. } in shifts {
            // The unbinned values stay, since a linear term does extrapolate.
            let mut bins = transformer.encode_rows(raw.rows)?;
            for (feature, column) in columns
                .iter()
                .filter(|(feature, _)| model.binning.features()[*feature].bin_count() > 1)
            {
                column
                    .iter()
                    .enumerate()
                    .for_each(|(row, &bin)| bins.set_bin(row, *feature, bin.into()));
            }
            let shifted = transformer.transform_bins(bins, raw)?.location_scale;
            let mean_distance = location_scale.compute_mean_squared_distance(&references, &shifted);
            // What changes within a block is in the residuals already, so only the rest is inflated.
            let first_distance = variogram.first().map_or(mean_distance, |&[_, first]| first);
            variance =
                variance.max(first_distance + SMOOTHING_LOSS * (mean_distance - first_distance));
            variogram.push([*lag, variance]);
        }
        let (feature, period) = (first.feature, first.period);
        let trend = Trend::fit(location_scale, &transformer, raw, feature, period)?;
        Ok(Some(Self { feature, period, variogram, trend }))
    }

    /// Returns the variance that each row's distance from the training period adds to its location.
    pub(super) fn compute_variances(&self, raw: RawRows) -> Vec<f64> {
        let [max_lag, max_variance] = self.variogram[self.variogram.len() - 1];
        let compute_variance = |time: f64| {
            let horizon = (time - self.period[1]).max(self.period[0] - time).max(0.0);
            let index = self.variogram.partition_point(|&[lag, _]| lag < horizon);
            let Some(&[lag, variance]) = self.variogram.get(index) else {
                return max_variance * (horizon / max_lag).min(MAX_EXTRAPOLATION);
            };
            let [previous_lag, previous_variance] =
                index.checked_sub(1).map_or([0.0; 2], |index| self.variogram[index]);
            previous_variance
                + (variance - previous_variance) * (horizon - previous_lag) / (lag - previous_lag)
        };
        let compute_total = |time: f64| {
            compute_variance(time) + self.trend.map_or(0.0, |trend| trend.compute_variance(time))
        };
        raw.read_values(self.feature).into_iter().map(compute_total).collect()
    }

    pub(super) fn validate(&self, feature_count: usize) -> Result<()> {
        let Self { feature, period, variogram, trend } = self;
        ensure!(
            *feature < feature_count,
            Format,
            "a drift reads feature {feature} of {feature_count}"
        );
        ensure!(
            period.iter().all(|time| time.is_finite()),
            Format,
            "a drift's period must be finite, got {period:?}"
        );
        ensure!(!variogram.is_empty(), Format, "a variogram must have at least 1 lag");
        let mut previous_lag = 0.0;
        for &[lag, variance] in variogram {
            let is_valid = lag > previous_lag && lag.is_finite() && (0.0..1e30).contains(&variance);
            ensure!(
                is_valid,
                Format,
                "a variogram has the variance {variance} at the lag {lag}, after {previous_lag}"
            );
            previous_lag = lag;
        }
        trend.map_or(Ok(()), Trend::validate)
    }
}
