//! Saves a small forest on a wide table from binning the columns that it does not read.

use super::NoveltyModel;
use crate::data::BinEncoder;
use crate::density::DensityForest;

/// With more leaves for each feature, nearly every feature is used.
const MAX_LEAVES_PER_FEATURE: usize = 4;

/// Restricts `encoder` to the features that `forest` and `novelty` read. The model must have no
/// other part that reads features.
pub(super) fn skip_unused_features<M>(
    encoder: &mut BinEncoder,
    forest: &DensityForest,
    novelty: &NoveltyModel<M>,
) {
    let feature_count = forest.space.features.len();
    if novelty.blocked.is_empty() && forest.leaf_count() < MAX_LEAVES_PER_FEATURE * feature_count {
        let split_features = (forest.trees.iter())
            .flat_map(|tree| tree.structure.iter_split_features())
            .map(|feature| feature as usize)
            .filter(|&feature| feature < feature_count);
        let imputed_features = novelty.imputer.features.iter().map(|imputed| imputed.feature);
        encoder.retain_features(split_features.chain(imputed_features));
    }
}
