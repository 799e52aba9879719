//! The outcome type that a caller declares, its conversion to a [`Support`], and the validation
//! of outcome values against it.

use serde::{Deserialize, Serialize};

use super::DistinctValues;
use super::inference::infer_support;
use crate::base::error::{bail, ensure};
use crate::data::Sample;
use crate::distribution::{Lattice, Support};
use crate::{Error, Result, limits};

/// The type of an outcome. A declared type is used as is: no bounds or atoms are inferred for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum OutcomeSpec {
    /// Inferred from the training values.
    #[default]
    Auto,
    /// Real numbers.
    Continuous {
        /// The inclusive lower bound.
        lower: Option<f64>,
        /// The inclusive upper bound.
        upper: Option<f64>,
        /// Values with a point mass, such as zero claims or a price cap.
        atoms: Vec<f64>,
        /// Whether values outside the expanded training range are possible.
        tails: bool,
    },
    /// Integers.
    Integer {
        /// The inclusive lower bound.
        lower: Option<f64>,
        /// The inclusive upper bound.
        upper: Option<f64>,
        /// Values whose mass the location model does not shift, such as zero hours of work.
        atoms: Vec<f64>,
    },
    /// Unordered class labels.
    Categorical,
    /// The values `origin + step * k` for integers k, such as multiples of 5.
    Lattice {
        /// The positive distance between consecutive values.
        step: f64,
        /// Any one of the values.
        origin: f64,
        /// The inclusive lower bound.
        lower: Option<f64>,
        /// The inclusive upper bound.
        upper: Option<f64>,
        /// Values whose mass the location model does not shift.
        atoms: Vec<f64>,
    },
}

impl OutcomeSpec {
    /// Real numbers with tails, no bounds and no atoms.
    pub const CONTINUOUS: Self =
        Self::Continuous { lower: None, upper: None, atoms: vec![], tails: true };

    /// Returns the support of a numeric outcome whose values in the rows of `sample` are `y`.
    /// `name` identifies the outcome in errors.
    pub(crate) fn fit_support(&self, name: &str, y: &[f64], sample: &Sample) -> Result<Support> {
        let distinct = DistinctValues::new(y, sample.weights());
        let unconstrained = build_unconstrained_support(name, &distinct.values)?;
        let support = match *self {
            Self::Auto if y.is_empty() => unconstrained,
            Self::Auto => infer_support(unconstrained, &distinct),
            Self::Continuous { lower, upper, ref atoms, tails } => {
                let atoms = atoms.clone();
                resolve_declaration(name, Support { lower, upper, atoms, tails, ..unconstrained })?
            }
            Self::Integer { lower, upper, ref atoms } => {
                let (integer, atoms) = (true, atoms.clone());
                resolve_declaration(
                    name,
                    Support { integer, lower, upper, atoms, ..unconstrained },
                )?
            }
            Self::Lattice { step, origin, lower, upper, ref atoms } => {
                let lattice = Lattice::new(step, origin)
                    .map_err(|reason| Error::Parameter(format!("for {name}, {reason}")))?;
                let (integer, atoms) = (true, atoms.clone());
                resolve_declaration(
                    name,
                    Support { integer, lattice, lower, upper, atoms, ..unconstrained },
                )?
            }
            Self::Categorical => {
                bail!(
                    Parameter,
                    "{name} is declared categorical; fit a classifier or a joint model"
                )
            }
        };
        support.validate_outcomes(name, y, sample)?;
        Ok(support)
    }
}

/// Returns the whole real line, with the location and scale of the sorted distinct `values`.
fn build_unconstrained_support(name: &str, values: &[f64]) -> Result<Support> {
    if values.is_empty() {
        return Ok(Support::new(0.0, 1.0));
    }
    let (median, range) = (values[values.len() / 2], values[values.len() - 1] - values[0]);
    let min_range = limits::MIN_OUTCOME_RANGE;
    ensure!(
        range == 0.0 || range >= min_range,
        Input,
        "{name} spans only {range:e}; the limit is {min_range:e}, so rescale it"
    );
    let range = if range > 0.0 { range.min(f64::MAX) } else { median.abs().max(1.0) };
    Ok(Support::new(median, range))
}

/// Validates the bounds and atoms of `declaration`, and returns it in canonical form: marked as
/// declared, with `None` for an infinite bound, and with sorted distinct atoms.
fn resolve_declaration(name: &str, declaration: Support) -> Result<Support> {
    let min_value = declaration.lower.unwrap_or(f64::NEG_INFINITY);
    let max_value = declaration.upper.unwrap_or(f64::INFINITY);
    ensure!(
        min_value < max_value || (declaration.integer && min_value == max_value),
        Parameter,
        "the lower bound of {name} must be below its upper bound, got {min_value} and {max_value}"
    );
    limits::validate_count("atoms", declaration.atoms.len(), limits::MAX_ATOMS)?;
    let lower = declaration.lower.filter(|&bound| bound != f64::NEG_INFINITY);
    let upper = declaration.upper.filter(|&bound| bound != f64::INFINITY);
    let max_magnitude = limits::MAX_OUTCOME_MAGNITUDE;
    for value in declaration.atoms.iter().chain(&lower).chain(&upper) {
        ensure!(
            value.abs() <= max_magnitude,
            Parameter,
            "the atoms and bounds of {name} must be within ±{max_magnitude:e}, got {value}"
        );
        ensure!(
            (min_value..=max_value).contains(value),
            Parameter,
            "the atoms of {name} must be within its bounds [{min_value}, {max_value}], got {value}"
        );
        ensure!(
            !declaration.integer || declaration.lattice.contains(*value),
            Parameter,
            "the atoms and bounds of the integer outcome {name} must be {}, got {value}",
            declaration.describe_lattice()
        );
    }
    let atoms = DistinctValues::new(&declaration.atoms, None).values;
    Ok(Support { lower, upper, atoms, declared: true, ..declaration })
}

impl Support {
    fn describe_lattice(&self) -> String {
        match self.has_unit_step() {
            true => "integers".to_owned(),
            false => format!("{} plus multiples of {}", self.origin(), self.step()),
        }
    }

    /// Rejects values of `y` that are too large, or that violate a declared support. An inferred
    /// support does not constrain them.
    pub(crate) fn validate_outcomes(&self, name: &str, y: &[f64], sample: &Sample) -> Result<()> {
        let max_magnitude = limits::MAX_OUTCOME_MAGNITUDE;
        let reason = format!("the limit is ±{max_magnitude:e}, so rescale it");
        sample.validate_values(name, y, &reason, |value| value.abs() <= max_magnitude)?;
        if !self.declared {
            return Ok(());
        }
        if let Some(lower) = self.lower {
            let reason = format!("its declared lower bound is {lower}");
            sample.validate_values(name, y, &reason, |value| value >= lower)?;
        }
        if let Some(upper) = self.upper {
            let reason = format!("its declared upper bound is {upper}");
            sample.validate_values(name, y, &reason, |value| value <= upper)?;
        }
        if self.integer {
            let reason = match self.has_unit_step() {
                true => "it is declared an integer".to_owned(),
                false => format!("its declared values are {}", self.describe_lattice()),
            };
            sample.validate_values(name, y, &reason, |value| self.lattice.contains(value))?;
        }
        Ok(())
    }
}
