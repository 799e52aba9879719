//! Partition trees and forests: the whole distribution of an outcome, or class probabilities.
//!
//! ```
//! use densewood::distribution::Query;
//! use densewood::partition::PartitionParams;
//! use densewood::{Column, RowInfo, Run, Table};
//!
//! let size: Vec<f64> = (0..500).map(|row| f64::from(row % 50)).collect();
//! let price: Vec<f64> = (0..500).map(|row| size[row] * 2.0 + (row % 7) as f64 / 7.0).collect();
//! let (table, run) = (Table::new(vec![Column::floats("size", &size)])?, Run::default());
//! let model = PartitionParams::default().fit(&table, &price, RowInfo::default(), &run)?;
//!
//! let new = Table::new(vec![Column::floats("size", &[20.0])])?;
//! let interval = model.predict(&new, Query::Quantiles(&[0.05, 0.95]), &run)?;
//! assert!(interval[0] < 40.5 && 40.5 < interval[1]);
//! # Ok::<(), densewood::Error>(())
//! ```

mod blocked_update;
mod blocks;
mod classifier;
mod honesty;
mod importances;
mod in_bag;
pub(crate) mod marginal;
mod novelty;
mod novelty_fit;
mod params;
mod regressor;
mod report;
mod tuning;
mod used_features;
mod validation;

pub use crate::location::Preset;
pub use classifier::PartitionClassifier;
pub(crate) use classifier::ScoreBlend;
pub(crate) use honesty::LeafCounts;
pub use importances::Importances;
pub(crate) use novelty::{BlockedModel, NoveltyModel};
pub use params::{Center, PartitionParams};
pub use regressor::PartitionRegressor;
pub(crate) use regressor::{
    Drift, ForestComponent, LinearSpline, OutcomeEncoding, RegressionData, Trend,
};
pub use report::{ForestSummary, NodeReport, RegressorNode};
pub(crate) use tuning::{ClassTuningSet, TuningSet, compute_max_smoothing};
