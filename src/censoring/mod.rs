//! Censored and truncated outcomes: scores of predicted distributions, and the imputation through
//! which a [partition model](crate::partition::PartitionParams::fit_censored) is fitted to them.
//!
//! The imputation is the E-step of an EM algorithm. A cross-fitted transformation model,
//! h(Y) = location(x) + scale(x) · noise, is fitted by the censored and truncated likelihood. h and the
//! noise's distribution are nonparametric, and the noise's hazard can depend on the features. Each
//! incomplete row then gets a draw from that model, given its range. With no informative feature, the
//! model is Turnbull's estimator on a grid.
//!
//! ```
//! use densewood::censoring::compute_log_likelihoods;
//! use densewood::distribution::Query;
//! use densewood::partition::PartitionParams;
//! use densewood::{Censored, Column, RowInfo, Run, Table};
//!
//! // Demand is uniform from 0 to 99, and a third of the shops have a stock of 30.
//! let shop: Vec<f64> = (0..900).map(|row| f64::from(row % 3)).collect();
//! let record_sales = |row: u32| match f64::from(row * 37 % 100) {
//!     demand if demand >= 30.0 && row.is_multiple_of(3) => Censored::at_least(30.0),
//!     demand => Censored::exact(demand),
//! };
//! let y: Vec<Censored> = (0..900).map(record_sales).collect();
//! let (table, run) = (Table::new(vec![Column::floats("shop", &shop)])?, Run::default());
//! let model = PartitionParams::default().fit_censored(&table, &y, RowInfo::default(), &run)?;
//!
//! let demand = model.predict_distribution(&table, &run)?;
//! assert!((demand.query(Query::Mean, &run)?[0] - 49.5).abs() < 5.0);
//! assert!(compute_log_likelihoods(&y, &demand, &run)?.iter().all(|value| value.is_finite()));
//! # Ok::<(), densewood::Error>(())
//! ```

mod brier;
mod concordance;
mod cumulative_hazard;
mod hazard;
mod hazard_tree;
mod imputation;
mod knots;
mod learners;
mod likelihood;
mod model;
mod sampler;
mod tail;
mod trainer;
mod transform;

pub use brier::compute_integrated_brier_score;
pub use concordance::compute_concordance;
pub(crate) use imputation::{Imputation, split_heavy_rows};
pub use likelihood::compute_log_likelihoods;
pub(crate) use likelihood::compute_row_log_likelihood;
