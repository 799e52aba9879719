//! The size of a subsample, as a count or as a fraction.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::error::ensure;

/// How many of the available rows or features to use.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Amount {
    /// This many, or all if there are fewer.
    Count(usize),
    /// This fraction, in (0, 1], rounded to the nearest integer but at least 1.
    Fraction(f64),
}

impl Amount {
    /// Every available item.
    pub const ALL: Self = Self::Fraction(1.0);

    /// Fails if the amount is out of range. `name` is the parameter's name in the message.
    pub(crate) fn validate(self, name: &str) -> Result<()> {
        match self {
            Self::Count(count) => {
                ensure!(count > 0, Parameter, "{name} must be at least 1, got {count}");
            }
            Self::Fraction(fraction) => ensure!(
                fraction > 0.0 && fraction <= 1.0,
                Parameter,
                "{name} as a fraction must be in (0, 1], got {fraction}"
            ),
        }
        Ok(())
    }

    /// Returns the number of items to use out of `total`: at least 1, unless `total` is 0.
    pub(crate) fn resolve_count(self, total: usize) -> usize {
        let count = match self {
            Self::Count(count) => count,
            Self::Fraction(fraction) => (fraction * total as f64).round() as usize,
        };
        count.max(1).min(total)
    }
}
