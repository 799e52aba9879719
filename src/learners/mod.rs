//! Base learners other than trees. Each is fitted to one set of rows; `location` cross-fits them.

pub(crate) mod gaussian_process;
pub(crate) mod linear;
pub(crate) mod mlp;
