//! The types of outcome that a booster can be fitted to: numbers, and censored times.

use std::borrow::Cow;

use crate::Result;
use crate::data::{Censored, Sample};
use crate::loss::{Aft, Objective};

/// The outcomes of a sample's rows.
pub(crate) struct GatheredOutcomes<'y> {
    pub y: Cow<'y, [f64]>,
    /// Only the AFT loss has these, and it reads them in place of `y`.
    pub log_times: Option<Vec<Censored>>,
}

pub(crate) trait BoostingOutcome: Copy {
    /// Validates the rows of `sample` in `y`, the argument `name`, and returns a number for each.
    fn gather_outcomes<'y>(
        objective: &Objective,
        name: &str,
        y: &'y [Self],
        sample: &Sample,
    ) -> Result<GatheredOutcomes<'y>>;
}

impl BoostingOutcome for f64 {
    fn gather_outcomes<'y>(
        objective: &Objective,
        name: &str,
        y: &'y [f64],
        sample: &Sample,
    ) -> Result<GatheredOutcomes<'y>> {
        let y = sample.gather_outcome(name, y)?;
        let compute_log_times =
            |_| y.iter().map(|&time| Censored::exact(libm::log(time))).collect();
        let log_times = objective.get_aft().map(compute_log_times);
        Ok(GatheredOutcomes { y, log_times })
    }
}

impl BoostingOutcome for Censored {
    /// A row's number is its finite end, by which the rows are stratified and copies are found.
    fn gather_outcomes<'y>(
        objective: &Objective,
        name: &str,
        y: &'y [Self],
        sample: &Sample,
    ) -> Result<GatheredOutcomes<'y>> {
        objective.require_aft(name)?;
        let y = sample.gather_censored(name, y)?;
        let log_times = Some(Aft::convert_to_logs(name, &y, sample)?);
        let get_end = |time: &Self| match time.upper.is_finite() {
            true => time.upper,
            false => time.lower.max(f64::MIN_POSITIVE),
        };
        Ok(GatheredOutcomes { y: y.iter().map(get_end).collect(), log_times })
    }
}
