//! The joint distribution of multiple outcomes, which may mix numeric and categorical ones.
//!
//! Each outcome has a marginal model. Categorical outcomes with few classes are *conditioning
//! outcomes*: they are features of the later marginals, and the joint distribution is a mixture
//! over the combinations k of their classes. The others are *copula outcomes*: given k, a copula
//! of density trees or normal scores models the dependence between their quantile levels u = F(y),
//!
//! p(y | x) = Π over outcomes of f(y | x, k) · c(u | x, k).
//!
//! With [`Center::No`](crate::partition::Center::No), a single tree or a forest of at most three
//! numeric outcomes is a *product-space model*: one partition forest on the product of the outcomes.
//! It has no conditioning outcomes, and each marginal is the outcome's base measure.
//!
//! ```
//! use densewood::joint::{Event, Target};
//! use densewood::partition::PartitionParams;
//! use densewood::{Column, RowInfo, Run, Table};
//!
//! let hour: Vec<f64> = (0..600).map(|row| f64::from(row % 24)).collect();
//! let heat: Vec<f64> = (0..600).map(|row| f64::from(row * 37 % 101) / 3.0).collect();
//! let damp: Vec<f64> = (0..600).map(|row| heat[row] + (row % 7) as f64 / 3.0).collect();
//! let (table, run) = (Table::new(vec![Column::floats("hour", &hour)])?, Run::default());
//! let targets = [Target::numeric("heat", &heat), Target::numeric("damp", &damp)];
//! let model = PartitionParams::default().fit_joint(&table, &targets, RowInfo::default(), &run)?;
//!
//! let noon = Table::new(vec![Column::floats("hour", &[12.0])])?;
//! let joint = model.predict_distribution(&noon, &run)?;
//! let (high, low) = (Event::Between(&[22.0], &[99.0]), Event::Between(&[-99.0], &[11.0]));
//! assert!(joint.probability(&[("heat", high), ("damp", high)], &run)?[0] > 0.2);
//! assert!(joint.probability(&[("heat", high), ("damp", low)], &run)?[0] < 0.02);
//! # Ok::<(), densewood::Error>(())
//! ```

mod copula;
mod dataset;
mod fit;
mod layout;
mod marginal;
mod model;
mod out_of_bag;
mod query;
mod reestimate;
mod report;
mod target;
#[cfg(test)]
mod tests;
mod unconditional;

pub(crate) use copula::{
    Copula, CopulaFactor, ForestFactor, GaussianFactor, HERMITE_TERM_COUNT, MAX_BOX_PARTICLES,
    MAX_POINT_PARTICLES, MAX_SCORE, ScoreLattice,
};
pub(crate) use layout::OutcomeLayout;
pub use layout::OutcomeVariable;
pub(crate) use marginal::JointMarginal;
pub use model::JointRegressor;
pub(crate) use query::CopulaRow;
pub use query::{Event, JointDistribution};
pub use report::JointNode;
pub use target::Target;
pub(crate) use unconditional::UnconditionalMarginal;
