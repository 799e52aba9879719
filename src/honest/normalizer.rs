//! Rescales outcomes so that their sums of squares neither overflow nor cancel.

use crate::Result;
use crate::base::error::ensure;

/// Maps an outcome y to its *offset*, where `y = (origin + offset) · scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct OutcomeNormalizer {
    /// A power of two, so that dividing by it is exact and cannot change a split.
    pub scale: f64,
    /// The point of the scaled outcomes' range that is nearest to zero.
    pub origin: f64,
}

impl OutcomeNormalizer {
    /// Fits the normalizer to the range of `y`, which must not be empty.
    pub fn from_outcomes(y: &[f64]) -> Self {
        const EXPONENT_MASK: u64 = 0x7ff << 52;
        let (min, max) = y.iter().fold((y[0], y[0]), |(min, max), &y| (min.min(y), max.max(y)));
        let max_magnitude = max.max(-min).max(f64::MIN_POSITIVE);
        let scale = f64::from_bits(max_magnitude.to_bits() & EXPONENT_MASK);
        Self { scale, origin: 0f64.clamp(min, max) / scale }
    }

    pub fn to_offset(self, y: f64) -> f64 {
        y / self.scale - self.origin
    }

    pub fn to_outcome(self, offset: f64) -> f64 {
        (self.origin + offset) * self.scale
    }

    pub fn validate(self) -> Result<()> {
        let Self { scale, origin } = self;
        ensure!(
            scale > 0.0 && scale.is_finite(),
            Format,
            "the outcome scale must be positive and finite, got {scale}"
        );
        ensure!(origin.is_finite(), Format, "the outcome origin must be finite, got {origin}");
        Ok(())
    }
}
