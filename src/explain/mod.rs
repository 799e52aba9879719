//! Interventional Shapley values: how much each column moves a prediction away from the mean
//! prediction for some background rows.
//!
//! For a row x and a model f, a set S of columns is worth the mean of f over the *hybrid rows* that
//! take S from x and the other columns from a background row. Each model has an `explain` method.
//!
//! ```
//! use densewood::explain::{DEFAULT_TOLERANCE, Output};
//! use densewood::partition::PartitionParams;
//! use densewood::{Column, RowInfo, Run, Table};
//!
//! let level: Vec<f64> = (0..600).map(|row| f64::from(row % 7)).collect();
//! let spread: Vec<f64> = (0..600).map(|row| f64::from(1 + row % 3)).collect();
//! let y: Vec<f64> = (0..600).map(|row| level[row] + spread[row] * (row as f64).sin()).collect();
//! let build_table = |row_count: usize| {
//!     let (level, spread) = (&level[..row_count], &spread[..row_count]);
//!     Table::new(vec![Column::floats("level", level), Column::floats("spread", spread)])
//! };
//! let run = Run::default();
//! let model = PartitionParams::default().fit(&build_table(600)?, &y, RowInfo::default(), &run)?;
//!
//! let (row, background) = (build_table(1)?, build_table(42)?);
//! let width = model.explain(&row, &background, Output::Width(0.1, 0.9), DEFAULT_TOLERANCE, &run)?;
//! assert!(width.values[1] < -width.values[0].abs());
//! let total = width.base_value + width.values.iter().sum::<f64>();
//! assert!((total - width.predictions[0]).abs() < 1e-9);
//! # Ok::<(), densewood::Error>(())
//! ```

mod boosting;
mod causal;
mod enumeration;
mod explanation;
mod honest_forest;
mod honest_tree;
mod hybrids;
mod partition;
mod permutations;
mod sampling;
mod tree_shap;

pub use explanation::Explanation;
pub use partition::Output;
pub use sampling::DEFAULT_TOLERANCE;
