//! Loss functions of an outcome y and a score F: their values, their derivatives, and the exact
//! update of a leaf. Nothing here depends on trees.

mod builtin;
mod custom;
mod derivatives;
mod families;
mod leaf;
mod line_search;
mod link;
mod noise;
mod normal_tail;
mod objective;
mod scaling;
mod standalone;
#[cfg(test)]
mod tests;

pub use builtin::Loss;
pub use custom::CustomLoss;
pub(crate) use custom::{compute_custom_updates, validate_custom_output};
pub(crate) use derivatives::{Derivatives, DerivativesMut, HessianType};
pub use families::Aft;
pub(crate) use families::{compute_softmax_update, evaluate_softmax};
pub(crate) use leaf::LeafRows;
pub use link::Link;
pub use noise::AftDistribution;
pub(crate) use noise::RangeLoss;
pub use objective::Objective;
pub(crate) use objective::ResolvedLoss;
pub(crate) use scaling::LossScaling;
pub use standalone::{censored_leaf_update, leaf_update};
