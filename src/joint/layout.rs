//! The outcomes of a joint model: their names, which of them are conditioning outcomes, and the
//! numbering of those outcomes' class combinations.

use crate::base::error::ensure;
use crate::distribution::OUT_OF_SUPPORT_PROBABILITY;
use crate::{Error, Result, limits};

/// A prediction stores a marginal for each class combination, so a fit bounds their number. The
/// first conditioning outcome may have this many classes.
const MAX_COMBINATIONS_OF_ONE_OUTCOME: usize = 64;
/// Further conditioning outcomes are added while there are at most this many combinations.
const MAX_COMBINATIONS_OF_MULTIPLE_OUTCOMES: usize = 16;
/// The limit of the representation: as a feature, a class is the `u8` bin `class + 1`.
const MAX_SUPPORTED_COMBINATIONS: usize = u8::MAX as usize;

/// The name and the classes of one outcome.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OutcomeVariable {
    /// The name of the outcome.
    pub name: String,
    /// The class labels; empty for a numeric outcome. As a value, a class is its index here.
    pub labels: Vec<String>,
}

impl OutcomeVariable {
    /// Whether the outcome has classes.
    pub fn is_categorical(&self) -> bool {
        !self.labels.is_empty()
    }
}

/// Throughout `joint`, an `outcome: usize` is an index into `variables`.
#[derive(Clone, Debug)]
pub(crate) struct OutcomeLayout {
    pub variables: Vec<OutcomeVariable>,
    /// A class combination is a mixed-radix number with one digit for each of these outcomes, of
    /// which the first is the least significant.
    pub conditioning_outcomes: Vec<usize>,
    /// The probability of a class that the training data does not contain.
    pub unseen_class_probability: f64,
}

impl OutcomeLayout {
    /// If `use_conditioning`, categorical outcomes become conditioning outcomes by increasing
    /// number of classes, within the bounds on combinations. At least one copula outcome remains.
    pub fn new(variables: Vec<OutcomeVariable>, use_conditioning: bool) -> Result<Self> {
        validate_variables(&variables)?;
        let mut layout = Self {
            variables,
            conditioning_outcomes: vec![],
            unseen_class_probability: OUT_OF_SUPPORT_PROBABILITY,
        };
        let mut candidates: Vec<usize> = (0..layout.outcome_count())
            .filter(|&outcome| use_conditioning && layout.class_count(outcome) > 1)
            .collect();
        candidates.sort_by_key(|&outcome| layout.class_count(outcome));
        candidates.truncate(layout.outcome_count() - 1);
        for outcome in candidates {
            let max_combinations = match layout.conditioning_outcomes.is_empty() {
                true => MAX_COMBINATIONS_OF_ONE_OUTCOME,
                false => MAX_COMBINATIONS_OF_MULTIPLE_OUTCOMES,
            };
            if layout.combination_count() * layout.class_count(outcome) <= max_combinations {
                layout.conditioning_outcomes.push(outcome);
            }
        }
        Ok(layout)
    }

    pub fn outcome_count(&self) -> usize {
        self.variables.len()
    }

    /// 0 for a numeric outcome.
    pub fn class_count(&self, outcome: usize) -> usize {
        self.variables[outcome].labels.len()
    }

    pub fn is_conditioning(&self, outcome: usize) -> bool {
        self.conditioning_outcomes.contains(&outcome)
    }

    pub fn list_copula_outcomes(&self) -> Vec<usize> {
        (0..self.outcome_count()).filter(|&outcome| !self.is_conditioning(outcome)).collect()
    }

    /// Returns the outcomes that are features of the marginal of `outcome`: the conditioning
    /// outcomes that precede it, or all of them for a copula outcome.
    pub fn get_parents(&self, outcome: usize) -> &[usize] {
        let position = self.conditioning_outcomes.iter().position(|&other| other == outcome);
        &self.conditioning_outcomes[..position.unwrap_or(self.conditioning_outcomes.len())]
    }

    /// The number of class combinations of all conditioning outcomes.
    pub fn combination_count(&self) -> usize {
        self.count_combinations(&self.conditioning_outcomes)
    }

    /// The number of class combinations of the parents of `outcome`, which has one marginal for
    /// each. Combination k of all conditioning outcomes uses marginal k modulo this number.
    pub fn parent_combination_count(&self, outcome: usize) -> usize {
        self.count_combinations(self.get_parents(outcome))
    }

    pub fn count_combinations(&self, outcomes: &[usize]) -> usize {
        outcomes.iter().map(|&outcome| self.class_count(outcome)).product()
    }

    /// Returns the class of a conditioning `outcome` in `combination`.
    pub fn decode_class(&self, combination: usize, outcome: usize) -> usize {
        combination / self.parent_combination_count(outcome) % self.class_count(outcome)
    }

    /// Returns the combination in which each parent of `outcome` has the class `get_class(parent)`.
    pub fn encode_parent_classes(
        &self,
        outcome: usize,
        get_class: impl Fn(usize) -> usize,
    ) -> usize {
        let parents = self.get_parents(outcome).iter();
        parents.map(|&parent| get_class(parent) * self.parent_combination_count(parent)).sum()
    }

    pub fn find_outcome(&self, name: &str) -> Result<usize> {
        self.variables.iter().position(|variable| variable.name == name).ok_or_else(|| {
            let names: Vec<_> = self.variables.iter().map(|variable| &variable.name).collect();
            Error::Input(format!("there is no outcome named {name:?}; the outcomes are {names:?}"))
        })
    }

    pub fn validate(&self) -> Result<()> {
        validate_variables(&self.variables).map_err(|error| Error::Format(error.to_string()))?;
        let (outcome_count, conditioning) = (self.outcome_count(), &self.conditioning_outcomes);
        ensure!(
            conditioning.len() < outcome_count,
            Format,
            "conditioning_outcomes must omit one of {outcome_count} outcomes, got {conditioning:?}"
        );
        for (index, &outcome) in conditioning.iter().enumerate() {
            ensure!(
                outcome < outcome_count && self.class_count(outcome) > 1,
                Format,
                "conditioning outcome {outcome} must be an outcome with at least 2 classes"
            );
            ensure!(
                !conditioning[..index].contains(&outcome),
                Format,
                "conditioning_outcomes must be distinct, got {conditioning:?}"
            );
            // Checking every prefix keeps the product from overflowing.
            let count = self.count_combinations(&conditioning[..=index]);
            ensure!(
                count <= MAX_SUPPORTED_COMBINATIONS,
                Format,
                "at most {MAX_SUPPORTED_COMBINATIONS} class combinations are supported, got {count}"
            );
        }
        let probability = self.unseen_class_probability;
        ensure!(
            probability > 0.0 && probability < 1.0,
            Format,
            "unseen_class_probability must be in (0, 1), got {probability}"
        );
        Ok(())
    }
}

fn validate_variables(variables: &[OutcomeVariable]) -> Result<()> {
    ensure!(!variables.is_empty(), Input, "y has no columns; at least one is needed");
    limits::validate_count("outcomes", variables.len(), limits::MAX_OUTCOMES)?;
    for (index, OutcomeVariable { name, labels }) in variables.iter().enumerate() {
        limits::validate_count(&format!("classes of {name}"), labels.len(), limits::MAX_CLASSES)?;
        let is_duplicate = variables[..index].iter().any(|other| other.name == *name);
        ensure!(!is_duplicate, Input, "y has two columns named {name:?}; rename one");
    }
    Ok(())
}
