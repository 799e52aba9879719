//! Harrell's concordance index for censored and truncated outcomes, in O(n log n) time.

use super::likelihood::validate_outcomes;
use crate::Result;
use crate::base::error::ensure;
use crate::data::{Censored, RowInfo, Sample, count_distinct_floats};

/// Returns the weighted fraction of comparable pairs of rows that `predictions` put in the order of
/// their outcomes, with a tie counted as half. It is NaN if no pair is comparable.
///
/// Two rows are comparable if one's upper end lies between the other's entry and its lower end.
pub fn compute_concordance(
    y: &[Censored],
    predictions: &[f64],
    weights: Option<&[f64]>,
) -> Result<f64> {
    validate_outcomes(y, predictions.len())?;
    ensure!(!y.is_empty(), Input, "there are no rows to score");
    let sample = Sample::new(y.len(), RowInfo { weights, groups: None })?;
    let (y, predictions) =
        (sample.gather_values(y), sample.gather_outcome("predicted", predictions)?);
    let distinct = count_distinct_floats(&predictions, None).0;

    // At equal times, rows leave the risk set before a comparison, and enter it afterward.
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    enum Action {
        Leave,
        Compare,
        Enter,
    }
    let mut events = vec![];
    for (row, value) in y.iter().enumerate() {
        if value.entry < value.lower {
            events.extend([(value.entry, Action::Enter, row), (value.lower, Action::Leave, row)]);
        }
        events.extend(value.upper.is_finite().then_some((value.upper, Action::Compare, row)));
    }
    // Adding 0 turns −0 into +0.
    events.sort_by(|a, b| (a.0 + 0.0).total_cmp(&(b.0 + 0.0)).then(a.1.cmp(&b.1)));

    let (mut risk_set, mut risk_count) = (FenwickTree(vec![0.0; distinct.len() + 1]), 0);
    let (mut discordant, mut comparable) = (0.0, 0.0);
    for (_, action, row) in events {
        let (rank, weight) =
            (distinct.partition_point(|&other| other < predictions[row]), sample.get_weight(row));
        match action {
            Action::Enter => {
                risk_set.add_weight(rank, weight);
                risk_count += 1;
            }
            Action::Leave => {
                risk_set.add_weight(rank, -weight);
                risk_count -= 1;
            }
            Action::Compare if risk_count == 0 => {}
            Action::Compare => {
                discordant +=
                    weight * risk_set.sum_below(rank).midpoint(risk_set.sum_below(rank + 1));
                comparable += weight * risk_set.sum_below(distinct.len());
            }
        }
    }
    Ok(1.0 - discordant / comparable)
}

/// Prefix sums of weights by rank. Element 0 is unused.
struct FenwickTree(Vec<f64>);

impl FenwickTree {
    fn add_weight(&mut self, rank: usize, weight: f64) {
        let mut index = rank + 1;
        while let Some(sum) = self.0.get_mut(index) {
            *sum += weight;
            index += index & index.wrapping_neg();
        }
    }

    fn sum_below(&self, rank: usize) -> f64 {
        let indices =
            std::iter::successors(Some(rank), |&index| (index > 0).then(|| index & (index - 1)));
        indices.map(|index| self.0[index]).sum()
    }
}
