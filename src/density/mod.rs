//! Forests that estimate a conditional density by partitioning the joint space of features and
//! outcomes. Features and outcomes are both binned, and there may be several outcomes.
//!
//! A node is the product of a feature region and an outcome region of volume v. It has two counts,
//! both sums of row weights: n_x, of the rows whose features are in the node, and n_xy, of those
//! whose outcomes are in it too. Its density against the base measure is n_xy / (n_x · v).
//!
//! The steps of a fit are separate: grow each tree, count rows into it, and smooth its densities.

mod axis;
mod count;
mod forest;
mod grow;
mod pooling;
mod predict;
mod space;
mod tree;

pub(crate) use axis::{BinSelection, OutcomeAxis};
pub(crate) use forest::{DensityForest, TrainingData};
pub(crate) use grow::{Bagging, GrownForest, SplitLimits};
pub(crate) use pooling::LeafUpdate;
pub(crate) use predict::{
    BITSET_BLOCK_ROWS, FlatForest, LeafDensityTable, MultiLeafTraversal, RowNodePair,
    SortedMassTable, includes_all_trees,
};
pub(crate) use space::{FeatureInfo, JointSpace, OutcomeRegion};
pub(crate) use tree::{DensityTree, NodeCounts};
