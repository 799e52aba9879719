//! Split finding that the growers share: a sparse histogram, a scan of its bins that is generic
//! over the split criterion, feature sampling, and the penalty on high-cardinality features.

mod feature_sampler;
mod histogram;
mod penalty;
mod scan;
#[cfg(test)]
mod tests;

pub(crate) use feature_sampler::FeatureSampler;
pub(crate) use histogram::{BinSum, MAX_RANKED_ROWS, OccupiedBin, SparseHistogram, add_to_bins};
pub(crate) use penalty::compute_cardinality_penalty;
pub(crate) use scan::{SplitCriterion, find_best_prefix};
