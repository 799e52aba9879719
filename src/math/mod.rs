//! Numeric routines whose results are bitwise identical on every processor.

mod cholesky;
mod conversion;
mod eigen;
mod exp_log;
mod matrix;
mod normal;
mod pooling;
mod quantile;
mod regression;
mod root;
mod softmax;
mod sums;

pub(crate) use cholesky::Cholesky;
pub(crate) use conversion::{convert_to_f64, round_to_i64};
pub(crate) use eigen::SymmetricEigen;
pub(crate) use exp_log::{exp, ln_1p};
pub(crate) use matrix::{Lanes, Matrix, PANEL_WIDTH};
pub(crate) use normal::compute_normal_level;
pub(crate) use pooling::{Pooling, estimate_design_effect};
pub(crate) use quantile::compute_weighted_quantile;
pub(crate) use regression::fit_slope;
pub(crate) use root::{find_increasing_root, find_root_by_secant};
pub(crate) use softmax::apply_softmax;
pub(crate) use sums::{compute_weighted_sum, compute_weighted_sums};
