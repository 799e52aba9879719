//! Tests of distributions against a reference implementation and against closed forms.

mod closed_forms;
mod reference;

use super::{Distribution, Query, Support};
use crate::Run;

fn declare_support(integer: bool, [lower, upper]: [Option<f64>; 2], atoms: Vec<f64>) -> Support {
    Support { integer, lower, upper, atoms, declared: true, ..Support::new(0.0, 1.0) }
}

fn run_query(distribution: &Distribution, query: Query) -> Vec<f64> {
    distribution.query(query, &Run::with_threads(1)).unwrap()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64, context: impl std::fmt::Debug) {
    assert!((actual - expected).abs() <= tolerance, "{context:?}: {actual}, expected {expected}");
}
