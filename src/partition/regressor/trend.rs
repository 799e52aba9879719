//! The uncertainty of a linear trend past the times to which it is extrapolated.
//!
//! The linear model holds its trend constant there. The trend may in fact continue, so the squared
//! distance between the two cases is added to the location's variance.

use super::RowTransformer;
use crate::Result;
use crate::base::error::ensure;
use crate::data::RawRows;
use crate::learners::linear::{LinearModel, TermEffect};
use crate::location::{BaseLearner, LocationModel, LocationScaleModel};

/// The slope is measured over this last fraction of the training period.
const SLOPE_PERIOD_FRACTION: f64 = 0.1;
/// The distance grows for up to this multiple of the width of `Trend::limits`.
const MAX_RELATIVE_DISTANCE: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Trend {
    /// The first and last time to which the trend is extrapolated.
    pub limits: [f64; 2],
    /// The squared distance that the location moves between those times.
    pub variance: f64,
}

impl Trend {
    /// Returns `None` unless `model` has a slope for the time `feature`, whose training values span
    /// `period`. The slope's effect is averaged over the training rows `raw`.
    pub(super) fn fit(
        model: &LocationScaleModel,
        transformer: &RowTransformer,
        raw: RawRows,
        feature: usize,
        period: [f64; 2],
    ) -> Result<Option<Self>> {
        let lag = SLOPE_PERIOD_FRACTION * (period[1] - period[0]);
        let (mut limits, mut score_change) = (None, 0.0);
        let Some(linear) = find_linear_model(&model.mean.location) else { return Ok(None) };
        for term in linear.terms.iter().filter(|term| term.feature == feature) {
            if let TermEffect::Slope { basis, slope, .. } = &term.effect {
                limits.get_or_insert([basis.low, basis.high]);
                score_change += slope * (basis.apply(period[1]) - basis.apply(period[1] - lag));
            }
        }
        let Some(limits) = limits else { return Ok(None) };
        let (bins, known) =
            (transformer.encode_rows(raw.rows)?, transformer.read_known_terms(raw.rows)?);
        let scores = model.mean.predict_scores(&bins, raw);
        let [references, shifted] = [0.0, score_change].map(|change| {
            let mut scores = scores.clone();
            scores.location.iter_mut().for_each(|score| *score -= change);
            model.transform_scored_rows(scores, bins.clone(), raw, &known).location_scale
        });
        let variance = model.compute_mean_squared_distance(&references, &shifted)
            * ((limits[1] - limits[0]) / lag).powi(2);
        Ok(Some(Self { limits, variance }).filter(|trend| trend.validate().is_ok()))
    }

    /// Returns the variance that is added to the location at `time`; 0 for a missing time.
    pub(super) fn compute_variance(self, time: f64) -> f64 {
        let [first, last] = self.limits;
        let distance = (time - last).max(first - time).max(0.0) / (last - first);
        self.variance * distance.min(MAX_RELATIVE_DISTANCE).powi(2)
    }

    pub(super) fn validate(self) -> Result<()> {
        let Self { limits: [first, last], variance } = self;
        let is_valid =
            first < last && (last - first).is_finite() && (0.0..1e30).contains(&variance);
        ensure!(is_valid, Format, "a trend has the variance {variance} from {first} to {last}");
        Ok(())
    }
}

/// Returns the linear model with which `location` starts, or else the one that it blends in.
fn find_linear_model(location: &LocationModel) -> Option<&LinearModel> {
    location.linear.as_ref().or_else(|| {
        location.learners.iter().find_map(|weighted| match &weighted.learner {
            BaseLearner::Linear(models) => models.first(),
            _ => None,
        })
    })
}
