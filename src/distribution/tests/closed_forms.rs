//! Simple distributions whose results are known exactly.

use std::sync::Arc;

use super::{assert_close, declare_support, run_query};
use crate::distribution::piecewise_mass::PiecewiseMass;
use crate::distribution::{
    AxisEnd, DensityAxis, Distribution, MixtureComponent, OutcomeGrid, Query, Support,
};

fn build_single_row(support: Support, axis: DensityAxis, masses: &[f64]) -> Distribution {
    let grid = OutcomeGrid { axis, lower_atom_count: support.atoms.len(), bin_count: masses.len() };
    let component =
        MixtureComponent { grid: Arc::new(grid), masses: masses.to_vec(), location_scale: vec![] };
    Distribution::new(support.into(), vec![component])
}

#[test]
fn uniform_distribution_matches_closed_forms_far_from_zero() {
    let axis = DensityAxis::new(&[1e9, 1e9 + 4.0], &[1e9 + 2.0], [AxisEnd::Closed; 2]);
    let row = build_single_row(declare_support(false, [None; 2], vec![]), axis, &[1.0]);
    assert_eq!(
        run_query(&row, Query::MeanAndQuantiles(&[0.0, 0.25, 1.0])),
        [2., 0., 1., 4.].map(|y| y + 1e9)
    );
    assert_close(run_query(&row, Query::Var)[0], 16.0 / 12.0, 1e-12, "variance");
    assert_close(run_query(&row, Query::Crps(&[1e9]))[0], 4.0 / 3.0, 1e-12, "crps");
    assert_eq!(run_query(&row, Query::ExpectedShortfall(&[0.5])), [1e9 + 3.0]);
    assert_eq!(run_query(&row, Query::PdfGrid(&[0.0, 1e9, 1e9 + 4.0])), [0.0, 0.25, 0.25]);
}

#[test]
fn point_mass_has_zero_variance() {
    let support = declare_support(false, [Some(2.5); 2], vec![2.5]);
    let row = build_single_row(support, DensityAxis::default(), &[1.0]);
    assert_eq!(run_query(&row, Query::MeanAndQuantiles(&[0.0, 0.5, 1.0])), [2.5; 4]);
    let queries = [Query::Var, Query::Mode, Query::Crps(&[4.0])];
    assert_eq!(queries.map(|query| run_query(&row, query)[0]), [0., 2.5, 1.5]);
}

fn build_row_with_upper_tail() -> Distribution {
    let tail = AxisEnd::Tail { index: 0.3, mean_excess: 2.0, max_excess: f64::INFINITY };
    let axis = DensityAxis::new(&[0.0, 1.0], &[0.5], [AxisEnd::Closed, tail]);
    build_single_row(declare_support(false, [None; 2], vec![]), axis, &[0.75, 0.25])
}

#[test]
fn unbounded_tail_has_its_mean_excess_and_positive_density() {
    let row = build_row_with_upper_tail();
    assert_close(run_query(&row, Query::ExpectedExcess(&[1.0]))[0], 0.25 * 2.0, 1e-8, "excess");
    let points: Vec<f64> = (1..60).map(|power| 10f64.powi(power)).collect();
    for build_query in [Query::LogPdf as fn(_) -> _, Query::Sf] {
        let values: Vec<f64> =
            points.chunks(1).map(|point| run_query(&row, build_query(point))[0]).collect();
        assert!(values.is_sorted_by(|a, b| a > b) && values[values.len() - 1].is_finite());
    }
}

#[test]
fn far_tail_decays_with_its_stored_power() {
    let mut row = build_row_with_upper_tail();
    Arc::make_mut(&mut row.components[0].grid).axis.tail_powers[1] = Some(2.0);
    let [near, far] = [1e30, 1e31].map(|y| run_query(&row, Query::Sf(&[y]))[0]);
    assert_close(near / far, 100.0, 1e-9, "ratio of tail masses");
}

#[test]
fn fallback_density_is_proportional_to_the_stored_probability() {
    let support = Support { out_of_support_probability: 0.01, ..Support::new(0.0, 1.0) };
    let axis = DensityAxis::new(&[0.0, 1.0], &[0.5], [AxisEnd::Closed; 2]);
    let density = run_query(&build_single_row(support, axis, &[1.0]), Query::Pdf(&[3.0]))[0];
    assert_close(density, 0.01 / (2.0 * 16.0), 1e-15, "density outside the support");
}

#[test]
fn component_outside_the_support_collapses_to_the_bound() {
    for integer in [false, true] {
        let axis = DensityAxis::new(&[-9.0, -5.0], &[-7.0], [AxisEnd::Closed; 2]);
        let support = declare_support(integer, [Some(1.0), None], vec![]);
        let row = build_single_row(support, axis, &[1.0]);
        for value in run_query(&row, Query::MeanAndQuantiles(&[0.01, 0.99])) {
            assert_close(value, 1.0, 1e-15, integer);
        }
    }
}

#[test]
fn rounding_preserves_mass_where_half_integers_are_not_representable() {
    let edges = [0.0, 1.0, 4.0, 9.0, 10.0].map(|offset| 5e15 + offset).to_vec();
    let mut rounded = PiecewiseMass::default();
    PiecewiseMass { edges, masses: vec![0.25; 4] }.round_to_integers(&mut rounded);
    assert!(rounded.masses.iter().all(|&mass| mass >= 0.0));
    assert_close(rounded.masses.iter().sum(), 1.0, 1e-15, "total mass");
}
