//! The regularization that [`EarlyStopping::Auto`](crate::boosting::EarlyStopping) adds where no
//! number of rounds gives a good model, because exact leaf values overfit from the first round on.

use super::BoostingDataset;
use super::atoms::QuantileAtom;
use crate::loss::{Link, Loss};

/// A class with fewer rows than this needs a prior on the leaf updates.
const MIN_UNPENALIZED_CLASS_ROWS: usize = 200;
/// The L2 penalty of a standard normal prior on an update of the log odds.
const UNIT_PRIOR_L2: f64 = 1.0;
/// Classes are imbalanced if the largest has more than this multiple of the smallest's weight.
/// Under a log link, zeros are negligible if positive outcomes have this multiple of their weight.
const MAX_BALANCED_RATIO: f64 = 4.0;
/// The initial threshold on a split's χ² statistic. It is about the largest value that noise gives
/// among a thousand candidate splits.
const INITIAL_MIN_CHI_SQUARED: f64 = 13.0;
/// The factor on that threshold after a tree whose root did not reach it.
const THRESHOLD_DECAY: f64 = 0.9;
/// A regressor's leaves have at least this weight, if the table has room for as many leaves.
const MIN_LEAF_WEIGHT: f64 = 4.0;

/// The default adds no regularization.
#[derive(Clone, Copy, Default)]
pub(super) struct AutoRegularization {
    /// A lower bound on `l2_regularization`. Without a penalty, a leaf that has no row of a class
    /// lowers that class's score by a fixed step, however small its probability already is.
    pub min_l2: f64,
    /// Whether each round ends by shifting all scores so that the predictions add up to the
    /// outcomes. The learning rate applies on the link scale, so the many leaves without a rare
    /// outcome lower its predicted total by more than the few others raise it.
    pub refits_intercept: bool,
    /// The loss reduction that a split below the root needs. A leaf's quantile is discontinuous in
    /// its rows, so a split on noise can move it far, such as off an atom of the outcome.
    pub min_split_gain: f64,
    /// An atom of the outcome, near which a leaf may take another step than the learning rate.
    pub quantile_atom: Option<QuantileAtom>,
    /// A lower bound on the default `min_samples_leaf` of a regressor. Trees that interpolate a small
    /// table overfit in the first rounds, so early stopping would leave its signal unfitted.
    pub min_leaf_weight: f64,
}

impl AutoRegularization {
    /// Selects the regularization for `loss`, with its `link` and `output_count`, on `dataset`.
    pub fn select(loss: Loss, link: Link, output_count: usize, dataset: &BoostingDataset) -> Self {
        let mut regularization =
            Self { quantile_atom: QuantileAtom::find(loss, &dataset.y), ..Self::default() };
        if link != Link::Logit {
            let total_weight = dataset.sample.compute_total_weight();
            regularization.min_leaf_weight =
                (total_weight / MIN_LEAF_WEIGHT).floor().min(MIN_LEAF_WEIGHT);
        }
        match link {
            Link::Identity => {
                let gradient_variance = match loss {
                    Loss::Absolute => 1.0,
                    Loss::Quantile(level) => level * (1.0 - level),
                    _ => 0.0,
                };
                regularization.min_split_gain = 0.5 * INITIAL_MIN_CHI_SQUARED * gradient_variance;
            }
            Link::Log => {
                let classes = count_classes(dataset, output_count);
                regularization.refits_intercept =
                    MAX_BALANCED_RATIO * classes[0].weight > classes[1].weight;
            }
            Link::Logit => {
                let mut classes = count_classes(dataset, output_count);
                classes.retain(|class| class.row_count > 0);
                let max_weight = classes.iter().map(|class| class.weight).fold(0.0, f64::max);
                regularization.refits_intercept =
                    classes.iter().any(|class| max_weight > MAX_BALANCED_RATIO * class.weight);
                if classes.iter().any(|class| class.row_count < MIN_UNPENALIZED_CLASS_ROWS) {
                    regularization.min_l2 = UNIT_PRIOR_L2;
                }
            }
        }
        regularization
    }

    /// Lowers `min_split_gain` if it exceeds `root_gain`, that of the last tree's first split. So
    /// the significant splits come first, and the weak ones in later rounds.
    pub fn relax_split_threshold(&mut self, root_gain: f64) {
        if root_gain < self.min_split_gain {
            self.min_split_gain *= THRESHOLD_DECAY;
        }
    }
}

#[derive(Clone, Default)]
struct ClassCount {
    row_count: usize,
    weight: f64,
}

/// Counts the rows of each class. With one output, the classes are zero and positive outcomes.
fn count_classes(dataset: &BoostingDataset, output_count: usize) -> Vec<ClassCount> {
    let mut classes = vec![ClassCount::default(); output_count.max(2)];
    for (row, &y) in dataset.y.iter().enumerate() {
        let class = &mut classes[if output_count > 1 { y as usize } else { usize::from(y > 0.0) }];
        class.row_count += 1;
        class.weight += dataset.sample.get_weight(row);
    }
    classes
}
