//! Finds dependence among training rows, and scores how unlike them a new row is. No model is needed.
//!
//! A fit that validates on random rows leaks a row's outcome through its copies and neighbors.
//! Copies are therefore merged or grouped.
//!
//! For entities and time, [`DependenceStructure`] gives the blocks on which a second model is
//! validated, and the [`NoveltyScore`] that weights that model for each row.

mod additive;
mod copies;
mod imputation;
mod keys;
mod novelty;
mod panel_order;
mod probe;
mod report;
mod runs;
mod structure;
mod time;
mod trajectories;
mod trajectory_fit;

pub(crate) use copies::{has_copied_rows, merge_copies};
pub(crate) use imputation::{ImputedFeature, ImputedRows, Imputer, SUBSTITUTE_COUNT};
pub(crate) use novelty::{KeySet, NoveltyScore, TimeCoverage};
pub(crate) use probe::{DependenceData, Probe};
pub use report::{Dependence, DependenceType};
pub(crate) use structure::{
    Blocking, DependenceStructure, find_nested_features, infer_entity_groups, infer_groups,
};
pub(crate) use time::TimeShift;
pub(crate) use trajectories::{RankMap, TrajectoryCoordinate, TrajectoryScore};
