//! An outcome that is known only to lie in a range, or that was observed only above a threshold,
//! and the validation of a column of them.

use std::borrow::Cow;
use std::fmt;

use bytemuck::{Pod, Zeroable};

use super::{RowSelection, Sample};
use crate::Result;
use crate::base::error::{bail, ensure};
use crate::limits::MAX_OUTCOME_MAGNITUDE;

/// What is known about one row's outcome Y: `lower` ≤ Y ≤ `upper`, in a row that is in the data only
/// because Y > `entry`.
///
/// ```
/// use densewood::Censored;
///
/// let claim_at_its_limit = Censored::at_least(50_000.0).with_entry(500.0);
/// assert_eq!(claim_at_its_limit.upper, f64::INFINITY);
/// assert!(Censored::exact(1_200.0).is_exact());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Censored {
    /// The inclusive lower end; −∞ under left censoring.
    pub lower: f64,
    /// The inclusive upper end; ∞ under right censoring.
    pub upper: f64,
    /// The threshold of left truncation; −∞ if there is none.
    pub entry: f64,
}

impl Censored {
    /// An outcome that is observed exactly.
    pub const fn exact(value: f64) -> Self {
        Self::between(value, value)
    }

    /// An interval-censored outcome.
    pub const fn between(lower: f64, upper: f64) -> Self {
        Self { lower, upper, entry: f64::NEG_INFINITY }
    }

    /// A right-censored outcome that may equal `lower`, such as the demand on a sold-out day.
    pub const fn at_least(lower: f64) -> Self {
        Self::between(lower, f64::INFINITY)
    }

    /// A right-censored outcome that exceeds `time`, such as the lifetime of a survivor.
    pub const fn greater_than(time: f64) -> Self {
        Self::at_least(time.next_up())
    }

    /// A left-censored outcome, such as one below a detection limit.
    pub const fn at_most(upper: f64) -> Self {
        Self::between(f64::NEG_INFINITY, upper)
    }

    /// Returns the same range, left-truncated at `entry`.
    pub const fn with_entry(self, entry: f64) -> Self {
        Self { entry, ..self }
    }

    /// Whether both ends are equal.
    pub fn is_exact(&self) -> bool {
        self.lower == self.upper
    }

    pub(crate) fn is_truncated(&self) -> bool {
        self.entry > f64::NEG_INFINITY
    }

    /// Applies an increasing `function` to both ends and to the entry.
    #[inline]
    pub(crate) fn map_ends(self, function: impl Fn(f64) -> f64) -> Self {
        Self {
            lower: function(self.lower),
            upper: function(self.upper),
            entry: function(self.entry),
        }
    }

    /// Returns the requirement that this row violates, if any.
    fn find_violation(&self) -> Option<&'static str> {
        let &Self { lower, upper, entry } = self;
        let ends = [lower, upper, entry];
        if ends.iter().any(|end| end.is_nan()) {
            Some("no end may be NaN; use an infinite end for an open one, or drop the row")
        } else if lower > upper {
            Some("the lower end must not be above the upper end")
        } else if lower == f64::INFINITY || upper == f64::NEG_INFINITY {
            Some("an exact value must be finite")
        } else if entry > upper || (upper == f64::INFINITY && lower.is_finite() && entry > lower) {
            Some("the entry must not be above the outcome, or the row could not have been observed")
        } else if entry == f64::INFINITY {
            Some("the entry must be finite, or -inf for a row that is not truncated")
        } else if ends.iter().any(|end| end.is_finite() && end.abs() > MAX_OUTCOME_MAGNITUDE) {
            Some("the limit of a finite end is ±1e150, so rescale it")
        } else {
            None
        }
    }

    /// Fails at the first invalid element of `y`, the argument `name`.
    pub fn validate_rows(name: &str, y: &[Self]) -> Result<()> {
        validate_selected_rows(name, y, (0..y.len()).into())
    }
}

impl fmt::Display for Censored {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "[{:?}, {:?}]", self.lower, self.upper)?;
        match self.entry {
            f64::NEG_INFINITY => Ok(()),
            entry => write!(formatter, " with entry {entry:?}"),
        }
    }
}

fn validate_selected_rows(name: &str, y: &[Censored], rows: RowSelection) -> Result<()> {
    for (index, value) in y.iter().enumerate() {
        if let Some(requirement) = value.find_violation() {
            bail!(Input, "{name} is {value} at row {}; {requirement}", rows.get(index));
        }
    }
    Ok(())
}

impl Sample {
    /// Returns the sample's entries of `y`, the argument `name`, after validating them.
    pub fn gather_censored<'y>(
        &self,
        name: &str,
        y: &'y [Censored],
    ) -> Result<Cow<'y, [Censored]>> {
        self.validate_length(name, y.len())?;
        let y = self.gather_values(y);
        validate_selected_rows(name, &y, self.rows())?;
        Ok(y)
    }

    /// Fails unless some of `y`, one for each row of the sample, bound the outcome from each side.
    /// Otherwise the likelihood has no maximum.
    pub fn require_informative_rows(&self, name: &str, y: &[Censored]) -> Result<()> {
        let has_upper_end = y.iter().any(|value| value.upper.is_finite());
        ensure!(
            has_upper_end && y.iter().any(|value| value.lower.is_finite()),
            Input,
            "{name} has no informative row: all {} rows are {}-censored (first at row {}); a fit \
             requires an exact value, or a finite end on each side",
            y.len(),
            if has_upper_end { "left" } else { "right" },
            self.rows().get(0)
        );
        Ok(())
    }
}
