//! Hyperparameters chosen on rows that the trees were not trained on, and the rules that set the
//! others from the location model's overfit ratio. docs/method.md gives the reason for each rule.

mod classifier;
mod cross_validation;
mod mixture;
mod regressor;
mod rules;
mod search;

pub(crate) use classifier::ClassTuningSet;
pub(crate) use regressor::TuningSet;
pub(crate) use rules::{
    MAX_SMOOTHING, can_uncentered_trees_gain, compute_auto_min_gains, compute_max_smoothing,
};
pub(crate) use search::{draw_tuning_rows, search_smoothing};
