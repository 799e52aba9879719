//! Samples a node's candidate features without replacement, one at a time, so that a grower can
//! keep drawing until it has enough that are usable.

use crate::base::rng::Rng;

/// An incremental Fisher–Yates shuffle of the features that a tree may split on.
pub(crate) struct FeatureSampler {
    features: Vec<usize>,
}

impl FeatureSampler {
    pub fn new(features: Vec<usize>) -> Self {
        Self { features }
    }

    /// The features, in the order that the latest draws left them in.
    #[inline]
    pub fn features(&self) -> &[usize] {
        &self.features
    }

    /// Draws one of the features that the node's first `drawn_count` draws did not return.
    #[inline]
    pub fn draw_feature(&mut self, drawn_count: usize, rng: &mut Rng) -> usize {
        rng.partial_shuffle(&mut self.features[drawn_count..], 1);
        self.features[drawn_count]
    }
}
