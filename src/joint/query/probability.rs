//! Joint densities, probabilities of events, and conditional distributions.

use super::JointDistribution;
use super::condition::OutcomeCondition;
use crate::base::error::ensure;
use crate::distribution::get_broadcast_value;
use crate::{Result, Run};

/// A set of values of one outcome.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The inclusive lower and upper bound. Each has one value for all rows, or one for each.
    Between(&'a [f64], &'a [f64]),
    /// Class indices.
    Among(&'a [usize]),
}

impl JointDistribution {
    /// Returns each row's log density at `values`, which must name every outcome that is not given.
    ///
    /// The base measure is the product of the outcomes' measures. A NaN value yields NaN. A class
    /// that is absent from the fit gets a small fixed fraction of the other outcomes' density.
    pub fn logpdf(&self, values: &[(&str, &[f64])], run: &Run) -> Result<Vec<f64>> {
        let point = self.resolve_point(values)?;
        let unseen_log_probability = libm::log(self.layout.unseen_class_probability);
        self.evaluate_rows(1, run, |distribution, output| {
            let mut conditions = Vec::with_capacity(point.len());
            for &(outcome, values) in &point {
                let value = get_broadcast_value(values, distribution.row);
                if value.is_nan() {
                    output[0] = f64::NAN;
                    return Ok(());
                }
                if !self.is_unseen_class(outcome, value) {
                    conditions.push((outcome, OutcomeCondition::Equal(value)));
                }
            }
            let unseen_count = (point.len() - conditions.len()) as f64;
            output[0] =
                distribution.apply_conditions(&conditions) + unseen_count * unseen_log_probability;
            Ok(())
        })
    }

    /// Returns each row's probability that all `events` occur. A NaN bound yields NaN.
    pub fn probability(&self, events: &[(&str, Event)], run: &Run) -> Result<Vec<f64>> {
        let outcomes = self.find_free_outcomes(events)?;
        let distinct_classes = std::iter::zip(events, &outcomes)
            .map(|(&(_, event), &outcome)| self.resolve_event(outcome, event))
            .collect::<Result<Vec<_>>>()?;
        self.evaluate_rows(1, run, |distribution, output| {
            let get_bound = |bounds| get_broadcast_value(bounds, distribution.row);
            let build_condition = |index: usize| match events[index].1 {
                Event::Between(low, high) => {
                    OutcomeCondition::Between(get_bound(low), get_bound(high))
                }
                Event::Among(_) => OutcomeCondition::Among(&distinct_classes[index]),
            };
            let conditions: Vec<_> =
                (0..events.len()).map(|index| (outcomes[index], build_condition(index))).collect();
            output[0] = if conditions.iter().any(|(_, condition)| condition.has_nan()) {
                f64::NAN
            } else {
                libm::exp(distribution.apply_conditions(&conditions)).min(1.0)
            };
            Ok(())
        })
    }

    /// Returns the conditional distribution of the other outcomes given `values`. Each named
    /// outcome has one value for all rows, or one for each.
    pub fn given(&self, values: &[(&str, &[f64])], run: &Run) -> Result<Self> {
        let outcomes = self.find_free_outcomes(values)?;
        ensure!(
            outcomes.len() < self.list_free_outcomes().len(),
            Input,
            "every outcome is given; leave at least one"
        );
        let mut conditional = self.clone();
        for (&(name, values), outcome) in values.iter().zip(outcomes) {
            self.validate_length(name, values)?;
            for (row, &value) in values.iter().enumerate() {
                ensure!(
                    value.is_finite() && !self.is_unseen_class(outcome, value),
                    Input,
                    "{name} cannot be given as {value} (at row {row})"
                );
            }
            let row_values = (0..self.len()).map(|row| get_broadcast_value(values, row));
            conditional.given_values[outcome] = Some(row_values.collect());
        }
        // Loading a row fails if its given values have zero density.
        conditional.evaluate_rows(1, run, |_, _| Ok(()))?;
        Ok(conditional)
    }

    /// Validates `event`, and returns its distinct classes; none if `outcome` is numeric.
    fn resolve_event(&self, outcome: usize, event: Event) -> Result<Vec<usize>> {
        let name = &self.layout.variables[outcome].name;
        let class_count = self.layout.class_count(outcome);
        match event {
            Event::Between(lows, highs) => {
                ensure!(class_count == 0, Input, "{name} is categorical; pass labels, not bounds");
                self.validate_length(name, lows)?;
                self.validate_length(name, highs)?;
                for row in 0..self.len() {
                    let [low, high] = [lows, highs].map(|bounds| get_broadcast_value(bounds, row));
                    let is_reversed = low > high;
                    ensure!(
                        !is_reversed,
                        Input,
                        "the lower bound of {name} exceeds its upper bound at row {row}: \
                         {low} > {high}"
                    );
                }
                Ok(vec![])
            }
            Event::Among(classes) => {
                ensure!(class_count > 0, Input, "{name} is numeric; pass bounds, not classes");
                ensure!(
                    classes.iter().all(|&class| class < class_count),
                    Input,
                    "the class indices of {name} must be below {class_count}, got {classes:?}"
                );
                Ok((0..class_count).filter(|class| classes.contains(class)).collect())
            }
        }
    }
}
