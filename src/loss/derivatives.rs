//! Per-row derivatives of a loss with respect to the score, from which trees are grown.

use super::{Link, Loss};

/// What split finding uses as a row's hessian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HessianType {
    /// 1 for every row.
    Constant,
    /// p(1 − p), where p is the magnitude of the gradient.
    Bernoulli,
    /// [`Derivatives::hessians`].
    Stored,
}

/// Unweighted derivatives of each row's loss. The vectors that a loss does not use are empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Derivatives {
    pub gradients: Vec<f64>,
    /// With a log link, e^((2−p)F): the expected second derivative.
    pub hessians: Vec<f64>,
    /// With a log link, y·e^((1−p)F). The gradient is the hessian minus this term.
    pub response_terms: Vec<f64>,
}

/// A range of rows of [`Derivatives`].
pub(crate) struct DerivativesMut<'a> {
    pub gradients: &'a mut [f64],
    pub hessians: &'a mut [f64],
    pub response_terms: &'a mut [f64],
}

impl Derivatives {
    /// Zeroed storage for the derivatives of `loss` at `row_count` rows.
    pub fn new(loss: Loss, row_count: usize) -> Self {
        let log_link_count = if loss.link() == Link::Log { row_count } else { 0 };
        Self {
            gradients: vec![0.0; row_count],
            hessians: vec![0.0; log_link_count],
            response_terms: vec![0.0; log_link_count],
        }
    }

    /// Iterates over consecutive ranges of `chunk_size` rows.
    pub fn chunks_mut(&mut self, chunk_size: usize) -> impl Iterator<Item = DerivativesMut<'_>> {
        let mut hessians = self.hessians.chunks_mut(chunk_size);
        let mut response_terms = self.response_terms.chunks_mut(chunk_size);
        self.gradients.chunks_mut(chunk_size).map(move |gradients| DerivativesMut {
            gradients,
            hessians: hessians.next().unwrap_or_default(),
            response_terms: response_terms.next().unwrap_or_default(),
        })
    }
}
