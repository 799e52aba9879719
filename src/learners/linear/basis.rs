//! The functions of an ordered feature that a linear model has a coefficient for.

use crate::math::ln_1p;

/// Values beyond these quantiles do not count toward a feature's span.
const TAIL_FRACTION: f64 = 0.005;
/// Values are clipped this many spans beyond those quantiles. That limits the leverage of an
/// outlier, and how far a trend is extrapolated.
const CLIP_MARGIN: f64 = 0.5;
/// A feature also gets a logarithm if its median lies in this lowest fraction of its span.
const SKEWED_MEDIAN_FRACTION: f64 = 0.25;
const MAX_SPAN: f64 = 1e150;
const MAX_QUANTILE_VALUES: usize = 2048;

/// u = (x − low) / unit with x clipped to [low, high], or log(1 + u).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Basis {
    pub low: f64,
    pub high: f64,
    pub unit: f64,
    pub is_log: bool,
}

impl Basis {
    /// Returns the bases for a feature with these training values: none if it is constant or too
    /// large, else the clipped value, and for a non-negative skewed feature its logarithm too.
    pub fn fit(values: &[f64]) -> Vec<Self> {
        let stride = values.len().div_ceil(MAX_QUANTILE_VALUES);
        let finite_values = values.iter().copied().filter(|value| value.is_finite());
        let mut sorted: Vec<f64> = finite_values.step_by(stride).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let Some(last) = sorted.len().checked_sub(1) else { return vec![] };
        let tail_count = (TAIL_FRACTION * sorted.len() as f64).round() as usize;
        let (mut low, mut high) = (sorted[tail_count], sorted[last - tail_count]);
        if low == high {
            (low, high) = (sorted[0], sorted[last]);
        }
        let span = high - low;
        if !(1.0 / MAX_SPAN..MAX_SPAN).contains(&span) {
            return vec![];
        }
        let margin = CLIP_MARGIN * span;
        let linear = Self { low: low - margin, high: high + margin, unit: span, is_log: false };
        let positive = &sorted[sorted.partition_point(|&value| value <= 0.0)..];
        let is_skewed = |median: f64| median - low < SKEWED_MEDIAN_FRACTION * span;
        match positive.get(positive.len() / 2) {
            Some(&median) if sorted[0] >= 0.0 && median > low && is_skewed(median) => {
                // With no zeros, this is log x up to a constant.
                let (low, unit) =
                    if low > 0.0 { (low / 2.0, low / 2.0) } else { (0.0, median / 10.0) };
                vec![linear, Self { low, unit: unit.max(span * 1e-30), is_log: true, ..linear }]
            }
            _ => vec![linear],
        }
    }

    /// Returns NaN for a missing value.
    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        let scaled = (value.clamp(self.low, self.high) - self.low) / self.unit;
        if self.is_log && !scaled.is_nan() { ln_1p(scaled) } else { scaled }
    }

    pub fn is_valid(&self) -> bool {
        self.low <= self.high
            && (0.0..=1e40).contains(&((self.high - self.low) / self.unit))
            && self.unit > 0.0
    }
}
