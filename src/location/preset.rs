//! Presets: what a fit may spend. Every preset runs the same stages, each within its own budget.

use serde::{Deserialize, Serialize};

/// A trade-off between fit time and accuracy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Preset {
    /// About the time of one boosted point model.
    Fast,
    /// Close to the best accuracy, at a few times that cost.
    #[default]
    Default,
    /// The best accuracy. The model may store the features of training rows.
    Accurate,
}

/// What the cross-fitted models may spend.
#[derive(Clone, Copy)]
pub(crate) struct LocationBudget {
    /// Multiplies the learning rate of boosting, and so divides its rounds.
    pub(super) learning_rate_factor: f64,
    /// Multiplies the leaves of a boosted tree.
    pub(super) leaf_factor: f64,
    /// Multiplies the rows that each MLP may process.
    pub(super) mlp_effort: f64,
    pub(super) process: Option<ProcessBudget>,
    /// The scale is far noisier than the location, so its process needs few points.
    pub(super) scale_process: Option<ProcessBudget>,
}

/// What a Gaussian process may spend.
#[derive(Clone, Copy)]
pub(super) struct ProcessBudget {
    /// It is skipped unless the trees gain this many nats per row, since it improves on a part of that.
    pub min_tree_gain: f64,
    /// Under squared error, it is kept only if it gains this many nats per row. A smaller gain does not
    /// outlast the fold average and the forest, and the process is slow to predict.
    pub min_gain: f64,
    /// The steps that train the kernel of one fold, and the limit on the rows of each.
    pub step_count: usize,
    pub max_batch_rows: usize,
    /// The limit on the inducing points of one output.
    pub max_points: usize,
    pub min_rows_per_point: usize,
}

const DEFAULT_PROCESS: ProcessBudget = ProcessBudget {
    min_tree_gain: 0.1,
    min_gain: 0.012,
    step_count: 30,
    max_batch_rows: 224,
    max_points: 384,
    min_rows_per_point: 3,
};
const ACCURATE_PROCESS: ProcessBudget = ProcessBudget {
    min_tree_gain: 0.01,
    min_gain: 0.0,
    step_count: 50,
    max_batch_rows: 256,
    max_points: 2048,
    min_rows_per_point: 1,
};

impl Preset {
    pub(crate) fn get_fold_count(self) -> usize {
        match self {
            Self::Fast => 3,
            Self::Default => 5,
            Self::Accurate => 10,
        }
    }

    pub(crate) fn get_budget(self) -> LocationBudget {
        let (learning_rate_factor, leaf_factor, mlp_effort, process) = match self {
            Self::Fast => (2.0, 0.6, 0.15, None),
            Self::Default => (1.0, 1.0, 1.0, Some(DEFAULT_PROCESS)),
            Self::Accurate => (0.6, 1.0, 3.0, Some(ACCURATE_PROCESS)),
        };
        let scale_process = (self == Self::Accurate).then_some(DEFAULT_PROCESS);
        LocationBudget { learning_rate_factor, leaf_factor, mlp_effort, process, scale_process }
    }
}

impl LocationBudget {
    /// For an outcome whose censored rows are draws from a model. The trees gain on those by
    /// repeating that model, so they must gain more before a Gaussian process is tried.
    pub fn for_imputed_outcome(self) -> Self {
        let raise_threshold = |budget: ProcessBudget| ProcessBudget {
            min_tree_gain: 3.0 * budget.min_tree_gain,
            ..budget
        };
        Self { process: self.process.map(raise_threshold), ..self }
    }

    /// For a model of novel rows, which makes few of the predictions.
    pub fn for_blocked_model(self) -> Self {
        Self { mlp_effort: self.mlp_effort / 2.0, ..self.without_process() }
    }

    /// For a model that is one of several in a fit, and so cannot afford a Gaussian process.
    pub fn without_process(self) -> Self {
        Self { process: None, scale_process: None, ..self }
    }
}
