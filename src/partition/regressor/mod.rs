//! The partition model of one numeric outcome: a location and scale model, then a mixture of forests.

mod bounded_widening;
mod calibration;
mod censored;
mod censored_scores;
mod component;
mod corrections;
mod counts;
mod deviation_limit;
mod diffusion;
mod drift;
mod encoding;
mod fit;
mod mean_matching;
mod mean_tilt;
mod model;
mod monotonic;
mod monotonic_counts;
mod near_copies;
mod predictor;
mod reestimate;
mod scale_mixture;
mod sharpening;
mod spline;
mod trainer;
mod trend;

pub(crate) use component::ForestComponent;
pub(crate) use drift::Drift;
pub(crate) use encoding::{OutcomeEncoding, RegressionData};
pub(crate) use fit::RegressorFit;
pub use model::PartitionRegressor;
pub(crate) use predictor::RowTransformer;
pub(crate) use spline::LinearSpline;
pub(crate) use trend::Trend;
