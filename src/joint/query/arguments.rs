//! Resolves the outcome names in the arguments of a query, and validates their values.

use super::JointDistribution;
use crate::Result;
use crate::base::error::ensure;

impl JointDistribution {
    pub(super) fn find_free_outcome(&self, name: &str) -> Result<usize> {
        let outcome = self.layout.find_outcome(name)?;
        ensure!(
            self.given_values[outcome].is_none(),
            Input,
            "the outcome {name:?} is already given"
        );
        Ok(outcome)
    }

    /// Returns the outcome that each of `arguments` names. They must be free and distinct.
    pub(super) fn find_free_outcomes<T>(&self, arguments: &[(&str, T)]) -> Result<Vec<usize>> {
        let mut outcomes = vec![];
        for (name, _) in arguments {
            let outcome = self.find_free_outcome(name)?;
            ensure!(!outcomes.contains(&outcome), Input, "the outcome {name:?} is named twice");
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }

    /// Returns each free outcome, in order, with its values. `arguments` must name all of them.
    pub(super) fn resolve_point<'v>(
        &self,
        arguments: &[(&str, &'v [f64])],
    ) -> Result<Vec<(usize, &'v [f64])>> {
        let outcomes = self.find_free_outcomes(arguments)?;
        let missing_names: Vec<_> = self
            .list_free_outcomes()
            .into_iter()
            .filter(|outcome| !outcomes.contains(outcome))
            .map(|outcome| &self.layout.variables[outcome].name)
            .collect();
        ensure!(missing_names.is_empty(), Input, "y lacks the outcomes {missing_names:?}");
        let mut point = vec![];
        for (outcome, &(name, values)) in outcomes.into_iter().zip(arguments) {
            self.validate_length(name, values)?;
            point.push((outcome, values));
        }
        point.sort_by_key(|&(outcome, _)| outcome);
        Ok(point)
    }

    pub(super) fn validate_length(&self, name: &str, values: &[f64]) -> Result<()> {
        let (value_count, row_count) = (values.len(), self.len());
        ensure!(
            value_count == 1 || value_count == row_count,
            Input,
            "{name} has {value_count} values for {row_count} rows; pass one, or one for each row"
        );
        Ok(())
    }

    /// Whether `outcome` is categorical and `value` is not the index of one of its classes.
    pub(super) fn is_unseen_class(&self, outcome: usize, value: f64) -> bool {
        let class_count = self.layout.class_count(outcome) as f64;
        class_count > 0.0 && !(value.fract() == 0.0 && (0.0..class_count).contains(&value))
    }
}
