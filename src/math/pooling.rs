//! How much of a fit's evidence to retain when an estimate is updated from new rows.

/// With n independent new rows, this² / n rows' worth of the fit is always retained, because a few
/// rows cannot show that the distribution has changed for good.
const BALANCED_ROW_COUNT: f64 = 40.0;
/// A change is noise up to this χ² statistic for each degree of freedom: two standard errors.
const MAX_NOISE_CHI_SQUARED: f64 = 4.0;
/// Rows that are sorted by their outcome appear almost perfectly correlated.
const MAX_DESIGN_EFFECT: f64 = 10.0;

/// The sizes of the two samples behind a pooled estimate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pooling {
    pub fitted_weight: f64,
    pub new_weight: f64,
    pub new_row_count: usize,
    /// The number of new rows that are worth one independent row.
    pub design_effect: f64,
}

impl Pooling {
    /// Whether the new rows weigh at least as much as those of the fit, and so replace them.
    pub fn replaces_fit(self) -> bool {
        self.new_weight >= self.fitted_weight
    }

    /// Returns the weight of the fit that is retained however different the new rows are.
    pub fn compute_min_retained_weight(self) -> f64 {
        let ratio = BALANCED_ROW_COUNT / self.new_row_count as f64;
        (ratio * ratio * self.design_effect * self.new_weight).min(self.fitted_weight)
    }

    /// Returns the new rows' fraction of an estimate that retains `retained_weight` of the fit.
    pub fn compute_new_fraction(self, retained_weight: f64) -> f64 {
        self.new_weight / (self.new_weight + retained_weight)
    }

    /// Returns the fraction to apply of a change whose χ² statistic for each degree of freedom is
    /// `chi_squared`: the James–Stein factor, but no less than pooling both samples would give.
    pub fn shrink_change(self, chi_squared: f64) -> f64 {
        if self.replaces_fit() {
            return 1.0;
        }
        (1.0 - MAX_NOISE_CHI_SQUARED * self.design_effect / chi_squared)
            .max(self.compute_new_fraction(self.fitted_weight))
            .min(self.compute_new_fraction(self.compute_min_retained_weight()))
    }
}

/// Returns (1 + r) / (1 − r), for the correlation r of consecutive `values`: the factor by which it
/// inflates the variance of their mean. Recent rows of a time series are often correlated.
pub(crate) fn estimate_design_effect(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let variance: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let squared_steps: f64 = values.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    // Their ratio is the Durbin–Watson statistic, which is about 2 · (1 − r).
    let effect = 4.0 * variance / squared_steps - 1.0;
    if effect > 1.0 { effect.min(MAX_DESIGN_EFFECT) } else { 1.0 }
}
