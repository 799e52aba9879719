//! [`Target`]: one outcome column, as a caller passes it to a joint fit.

use std::borrow::Cow;

use super::OutcomeVariable;
use crate::Result;
use crate::base::error::ensure;
use crate::data::Sample;
use crate::outcome::OutcomeSpec;

/// One outcome of a joint fit, with a value for each row of the table.
#[derive(Clone, Debug)]
pub struct Target<'a> {
    pub(super) variable: OutcomeVariable,
    pub(super) spec: OutcomeSpec,
    /// A class is its index among the labels.
    values: Cow<'a, [f64]>,
}

impl<'a> Target<'a> {
    /// A numeric outcome, whose type is inferred from `values`.
    pub fn numeric(name: impl Into<String>, values: &'a [f64]) -> Self {
        let variable = OutcomeVariable { name: name.into(), labels: vec![] };
        Self { variable, spec: OutcomeSpec::Auto, values: values.into() }
    }

    /// A categorical outcome. `codes` has each row's index into `labels`.
    pub fn categorical(name: impl Into<String>, codes: &[u32], labels: Vec<String>) -> Self {
        let variable = OutcomeVariable { name: name.into(), labels };
        let values = codes.iter().map(|&code| f64::from(code)).collect();
        Self { variable, spec: OutcomeSpec::Categorical, values }
    }

    /// Declares the type of a numeric outcome.
    pub fn with_spec(self, spec: OutcomeSpec) -> Self {
        Self { spec, ..self }
    }

    /// Returns the validated values in the rows of `sample`.
    pub(super) fn gather_values(&self, sample: &Sample) -> Result<Vec<f64>> {
        let (name, class_count) = (&self.variable.name, self.variable.labels.len());
        ensure!(
            (self.spec == OutcomeSpec::Categorical) == self.variable.is_categorical(),
            Parameter,
            "{name} must have labels if it is categorical, and none if it is numeric"
        );
        let values = sample.gather_outcome(name, &self.values)?;
        if self.variable.is_categorical() {
            let reason = format!("it has {class_count} classes");
            sample.validate_values(name, &values, &reason, |code| code < class_count as f64)?;
        }
        Ok(values.into_owned())
    }
}
