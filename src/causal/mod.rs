//! Treatment effects: honest trees and forests whose estimand is the conditional average effect.
//!
//! The model is y = m(x) + (t − e(x))·τ(x) + noise, for the treatment t. The nuisance functions
//! m = E\[y | x\] and e = E\[t | x\] are cross-fitted, and the trees estimate τ from the residuals.
//! τ is causal only if the features include every confounder.
//!
//! ```
//! use densewood::causal::{CausalForestParams, Propensity, Treatment};
//! use densewood::{Column, RowInfo, Run, Table};
//!
//! let age: Vec<f64> = (0..1200).map(|row| f64::from(row / 20)).collect();
//! let offer: Vec<f64> = (0..1200).map(|row| f64::from(row % 2)).collect();
//! let y: Vec<f64> = (0..1200).map(|row| offer[row] * age[row] / 30.0 + (row as f64).sin()).collect();
//! let (table, run) = (Table::new(vec![Column::floats("age", &age)])?, Run::default());
//! let treatment = Treatment { name: "offer", values: &offer, propensity: Propensity::Constant(0.5) };
//! let forest = CausalForestParams::default().fit(&table, &y, treatment, RowInfo::default(), &run)?;
//!
//! let average = &forest.study().estimate_average_effect(None, 0.95)?[0];
//! assert!(average.low < 1.0 && 1.0 < average.high);
//! assert!(forest.study().test_heterogeneity().p_value < 0.01);
//! # Ok::<(), densewood::Error>(())
//! ```

mod average;
mod base_effect;
mod estimand;
mod evaluation;
mod fit;
mod forest;
mod heterogeneity;
mod nuisance;
mod outcome_model;
mod overlap;
mod regression;
mod residuals;
mod study;
mod treatment;
mod tree;

pub use average::AverageEffect;
pub(crate) use average::TrainingScores;
pub(crate) use base_effect::BaseEffect;
pub use evaluation::HeldOutRows;
pub use forest::{CausalForest, CausalForestParams};
pub use heterogeneity::HeterogeneityTest;
pub(crate) use nuisance::{LimitedMean, NuisanceModel, PropensityModel};
pub(crate) use outcome_model::{Contrast, OutcomeModel};
pub use study::Study;
pub(crate) use treatment::UnitRange;
pub use treatment::{Propensity, Treatment};
pub use tree::{CausalTree, CausalTreeParams, Subgroup};
