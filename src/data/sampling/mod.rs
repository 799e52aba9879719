//! Random subsets of rows: bootstraps, subsamples, folds and two-way splits. They draw sampling
//! units (groups, or rows if there are no groups), so a group is never divided.

mod amount;
mod honest_split;
mod units;

pub use amount::Amount;
pub(crate) use honest_split::HonestSplit;
pub(crate) use units::SamplingUnits;
