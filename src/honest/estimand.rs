//! What an honest model estimates. An estimand solves Σ w·ψ(θ) = 0 over the rows of a leaf, for a ψ
//! that is linear in θ. That solution is a weighted mean, which the trees split on and average.

use std::borrow::Cow;

use crate::data::Sample;

/// A label and a weight for each row of a sample. Their weighted mean over a node estimates θ there.
pub(crate) struct Labels<'a> {
    pub values: Cow<'a, [f64]>,
    /// The same rows and groups, with the same total weight.
    pub sample: Cow<'a, Sample>,
}

/// An implementation holds its data for every row of a table, and each `sample` selects some.
pub(crate) trait Estimand: Sync {
    /// Returns the labels that choose splits, and that a forest averages.
    fn relabel<'a>(&'a self, sample: &'a Sample) -> Labels<'a>;

    /// Returns each row's score. The mean of the scores in a leaf of a single tree, under the
    /// sample's own weights, is unbiased for that leaf's value.
    fn gather_scores(&self, sample: &Sample) -> Cow<'_, [f64]>;

    /// Returns what the rows of `sample` support in each of `leaf_count` leaves, given their
    /// `leaves`.
    fn assess_leaves(&self, _: &Sample, _leaves: &[u32], leaf_count: usize) -> Vec<LeafSupport> {
        vec![LeafSupport::Full; leaf_count]
    }
}

/// How much the rows in a leaf can say about the estimand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LeafSupport {
    /// Every sampling unit is evidence.
    Full,
    /// The standard error has at most this many degrees of freedom. At 0 there is none.
    Limited(u64),
    /// The rows do not identify the estimand, so the leaf counts as empty.
    Unidentified,
}

/// The conditional mean of these outcomes, one for each row of the table.
pub(crate) struct Mean<'y>(pub &'y [f64]);

impl Estimand for Mean<'_> {
    fn relabel<'a>(&'a self, sample: &'a Sample) -> Labels<'a> {
        Labels { values: sample.gather_values(self.0), sample: Cow::Borrowed(sample) }
    }

    fn gather_scores(&self, sample: &Sample) -> Cow<'_, [f64]> {
        sample.gather_values(self.0)
    }
}
