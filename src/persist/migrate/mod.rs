//! Converts format 1 to format 2, and supplies the constants that format 1 left implicit.
//!
//! Those constants are the values of release 0.1.0. They stay as they are when a model's defaults
//! change, so that old files keep their predictions.

mod boosting;
mod data;
mod distribution;
mod honest;
mod joint;
mod location;
mod partition;
mod tree;

use crate::Result;
use crate::base::error::ensure;

const AVERAGING_GAIN: f64 = 0.15;
const LAYER_WIDTH: usize = 32;
const LOG_RANGE: f64 = 30.0;
const MAX_GROUP_SIZE: u32 = 8;
const MAX_LOG_SCALE: f64 = 5.0;
const OUT_OF_SUPPORT_PROBABILITY: f64 = 1e-9;
const TAIL_POWER: f64 = 3.4243;

/// A format 1 type, whose counterpart in format 2 is [`Proto`](Self::Proto).
pub(super) trait Migrate {
    type Proto;

    fn migrate(self) -> Result<Self::Proto>;
}

impl<T: Migrate> Migrate for Vec<T> {
    type Proto = Vec<T::Proto>;

    fn migrate(self) -> Result<Self::Proto> {
        self.into_iter().map(T::migrate).collect()
    }
}

impl<T: Migrate> Migrate for Option<T> {
    type Proto = Option<T::Proto>;

    fn migrate(self) -> Result<Self::Proto> {
        self.map(T::migrate).transpose()
    }
}

/// Format 2 concatenates lists and derives their lengths, so a wrong length must be caught here.
fn validate_count(name: &str, actual: usize, expected: usize) -> Result<()> {
    ensure!(actual == expected, Format, "expected {expected} {name}, got {actual}");
    Ok(())
}
