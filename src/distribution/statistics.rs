//! The interface through which a query reads one row, whether a model predicted that row or
//! operations derived it.

use super::RowDistribution;
use super::derived::DerivedRow;

/// The required methods are documented on [`RowDistribution`].
pub(crate) trait RowStatistics {
    fn round_if_integer(&mut self);
    fn pmf(&self, y: f64) -> f64;
    fn logpdf(&self, y: f64) -> f64;
    fn cdf(&self, y: f64) -> f64;
    fn sf(&self, y: f64) -> f64;
    fn quantile(&self, level: f64) -> f64;
    fn mean(&self) -> f64;
    fn variance(&self) -> f64;
    fn compute_std_dev(&self) -> f64;
    fn expected_excess(&self, threshold: f64) -> f64;
    fn crps(&self, y: f64) -> f64;
    fn mode(&self) -> f64;

    /// The randomized probability integral transform, P(Y < y) + `uniform` · P(Y = y).
    fn pit(&self, y: f64, uniform: f64) -> f64 {
        (self.cdf(y) - (1.0 - uniform) * self.pmf(y)).max(0.0)
    }

    /// The mean of the quantiles above `level`.
    fn expected_shortfall(&self, level: f64) -> f64 {
        let quantile = self.quantile(level);
        match level {
            0.0 => self.mean(),
            1.0 => quantile,
            _ => quantile + self.expected_excess(quantile) / (1.0 - level),
        }
    }
}

/// Implements [`RowStatistics`] for a type that has inherent methods of the same names.
macro_rules! impl_row_statistics {
    ($row:ty) => {
        impl RowStatistics for $row {
            fn round_if_integer(&mut self) {
                Self::round_if_integer(self)
            }

            impl_row_statistics!(@delegate pmf(y), logpdf(y), cdf(y), sf(y), quantile(level));
            impl_row_statistics!(@delegate mean(), variance(), compute_std_dev(), mode());
            impl_row_statistics!(@delegate expected_excess(threshold), crps(y));
        }
    };
    (@delegate $($name:ident($($argument:ident)?)),+) => {$(
        #[inline]
        fn $name(&self, $($argument: f64)?) -> f64 {
            Self::$name(self, $($argument)?)
        }
    )+};
}

impl_row_statistics!(RowDistribution<'_>);
impl_row_statistics!(DerivedRow<'_>);
