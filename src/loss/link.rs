//! Link functions, which relate a model's score to its prediction.

use serde::{Deserialize, Serialize};

/// How a score F maps to a prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Link {
    /// The prediction is F.
    #[default]
    Identity,
    /// The prediction is e^F.
    Log,
    /// The prediction is 1 / (1 + e^−F).
    Logit,
}

impl Link {
    /// Returns the prediction for `score`. Under the log link it is positive and finite.
    pub fn apply_inverse(self, score: f64) -> f64 {
        match self {
            Self::Identity => score,
            Self::Log => libm::exp(score).clamp(f64::MIN_POSITIVE, f64::MAX),
            Self::Logit => 1.0 / (1.0 + libm::exp(-score)),
        }
    }
}
