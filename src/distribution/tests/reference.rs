//! Random distributions, compared with a direct implementation of their CDF.

use std::sync::Arc;

use super::{assert_close, declare_support, run_query};
use crate::base::rng::{Rng, StreamKey};
use crate::distribution::{
    AxisEnd, DensityAxis, Distribution, MixtureComponent, OutcomeGrid, QuantileReweighting, Query,
};
use crate::{Run, simd};

const CASE_COUNT: u64 = 300;

/// Returns `count` positive values that sum to `total`.
fn draw_masses(count: usize, total: f64, rng: &mut Rng) -> Vec<f64> {
    let draws: Vec<f64> = (0..count).map(|_| rng.next_uniform().powi(3) + 1e-4).collect();
    let scale = total / draws.iter().sum::<f64>();
    draws.into_iter().map(|draw| draw * scale).collect()
}

/// Returns one row, randomly with or without: integers, bounds, atoms, tails, a second component
/// and a reweighting.
fn generate_row(case: u64) -> Distribution {
    let mut rng = Rng::new(7, StreamKey::Test, case);
    let mut draw_bool = || rng.next_index(2) == 1;
    let integer = draw_bool();
    let bounds = [draw_bool().then_some(-2.0), draw_bool().then_some(6.0)];
    let atoms: Vec<f64> =
        [-2.0, 1.0, 6.0].into_iter().filter(|_| draw_bool() && draw_bool()).collect();
    let component_count = 1 + usize::from(draw_bool());
    let tail = AxisEnd::Tail { index: 0.25, mean_excess: 0.3, max_excess: f64::INFINITY };
    let ends = [(); 2].map(|()| if draw_bool() { tail } else { AxisEnd::Closed });
    let is_reweighted = draw_bool() && draw_bool();
    let components = draw_masses(component_count, 1.0, &mut rng)
        .into_iter()
        .map(|weight| generate_component(weight, ends, atoms.len(), &mut rng))
        .collect();
    let reweighting = is_reweighted.then(|| QuantileReweighting {
        component_count,
        knots: [0.0, 0.05, 0.3, 0.6, 0.97, 1.0].into(),
        masses: draw_masses(5, 1.0, &mut rng),
    });
    Distribution {
        reweightings: Vec::from_iter(reweighting).into(),
        ..Distribution::new(declare_support(integer, bounds, atoms).into(), components)
    }
}

fn generate_component(
    weight: f64,
    ends: [AxisEnd; 2],
    atom_count: usize,
    rng: &mut Rng,
) -> MixtureComponent {
    let mut edges = vec![-3.0 * rng.next_uniform()];
    for width in draw_masses(2 + rng.next_index(9), 9.0, rng) {
        edges.push(edges[edges.len() - 1] + width + 0.01);
    }
    let draw_mean =
        |bounds: &[f64]| bounds[0] + (bounds[1] - bounds[0]) * (0.1 + 0.8 * rng.next_uniform());
    let means: Vec<f64> = edges.windows(2).map(draw_mean).collect();
    let axis = DensityAxis::new(&edges, &means, ends);
    let bin_count = axis.bin_count() + atom_count;
    let grid = OutcomeGrid { axis, lower_atom_count: rng.next_index(atom_count + 1), bin_count };
    let location_scale =
        vec![[2.0 * rng.next_uniform() - 1.0, 0.5 + rng.next_uniform()]; rng.next_index(2)];
    let masses = draw_masses(bin_count, weight, rng);
    MixtureComponent { grid: Arc::new(grid), masses, location_scale }
}

fn compute_uniform_cdf(point: f64, bounds: &[f64]) -> f64 {
    ((point - bounds[0]) / (bounds[1] - bounds[0])).clamp(0.0, 1.0)
}

/// P(Y ≤ y) for a distribution with one row, computed from the definition of each field.
fn compute_reference_cdf(row: &Distribution, y: f64) -> f64 {
    let (support, mut cdf) = (&row.support, 0.0);
    let [lower, upper] = support.get_continuous_bounds();
    let point = if support.integer { y.floor() + 0.5 } else { y };
    for MixtureComponent { grid, masses, location_scale } in row.components.iter() {
        let [location, scale] = location_scale.first().copied().unwrap_or([0.0, 1.0]);
        let sum_mass_below = |point: f64| -> f64 {
            let segments = grid.axis.edges.windows(2).zip(&grid.axis.segments);
            let terms = segments.map(|(bounds, &(bin, fraction))| {
                let mass = fraction * masses[grid.lower_atom_count + usize::from(bin)];
                mass * compute_uniform_cdf((point - location) / scale, bounds)
            });
            terms.sum()
        };
        cdf += match point {
            _ if point <= lower => 0.0,
            _ if point >= upper => sum_mass_below(f64::INFINITY),
            _ if support.integer => sum_mass_below(point),
            _ => {
                sum_mass_below(f64::INFINITY) * (sum_mass_below(point) - sum_mass_below(lower))
                    / (sum_mass_below(upper) - sum_mass_below(lower))
            }
        };
        let atom_indices = (0..support.atoms.len()).filter(|&index| support.atoms[index] <= y);
        cdf += atom_indices.map(|index| masses[grid.get_atom_bin(index)]).sum::<f64>();
    }
    let Some(QuantileReweighting { knots, masses, .. }) = row.reweightings.first() else {
        return cdf;
    };
    knots.windows(2).zip(masses).map(|(bounds, mass)| mass * compute_uniform_cdf(cdf, bounds)).sum()
}

#[test]
fn probabilities_and_densities_match_the_reference() {
    let points: Vec<f64> = (-40..=60).map(|step| f64::from(step) / 4.0).collect();
    for case in 0..CASE_COUNT {
        let row = generate_row(case);
        for &y in &points {
            let (cdf, integer) = (compute_reference_cdf(&row, y), row.support.integer);
            let pmf = cdf - compute_reference_cdf(&row, y - 1e-13);
            assert_close(run_query(&row, Query::Cdf(&[y]))[0], cdf, 1e-11, (case, y));
            assert_close(run_query(&row, Query::Sf(&[y]))[0], 1.0 - cdf, 1e-11, (case, y));
            assert_close(run_query(&row, Query::Pmf(&[y]))[0], pmf, 1e-9, (case, y));
            let y = if integer { y } else { y + 0.013 };
            let increment = compute_reference_cdf(&row, y + 1e-7) - compute_reference_cdf(&row, y);
            let density = if integer { pmf } else { increment / 1e-7 };
            assert_close(run_query(&row, Query::Pdf(&[y]))[0], density, 1e-6, (case, y));
        }
    }
}

#[test]
fn quantile_is_the_smallest_value_whose_cdf_reaches_the_level() {
    let mut levels: Vec<f64> = (1..100).map(|step| f64::from(step) / 100.0).collect();
    levels.extend([1e-6, 1.0 - 1e-6]);
    for case in 0..CASE_COUNT {
        let row = generate_row(case);
        let quantiles = run_query(&row, Query::Quantiles(&levels));
        for (quantile, &level) in quantiles.into_iter().zip(&levels) {
            let context = format!("case {case} at level {level}");
            assert!(compute_reference_cdf(&row, quantile) >= level - 1e-11, "{context}");
            assert!(compute_reference_cdf(&row, quantile - 1e-6) < level + 1e-13, "{context}");
            assert!(!row.support.integer || quantile.fract() == 0.0);
            assert_eq!(quantile, run_query(&row, Query::Ppf(&[level]))[0]);
        }
    }
}

#[test]
fn expectations_match_quadrature() {
    // The intervals widen outward. Near 0 they end at every integer, where the CDF may jump.
    let far_knots = (1..900).map(|step| (40.0 * 1.008f64.powi(step)).round());
    let positive_knots: Vec<f64> = (1..=40).map(f64::from).chain(far_knots).collect();
    let negative_knots = positive_knots.iter().rev().map(|knot| -knot);
    let knots: Vec<f64> = negative_knots.chain([0.0]).chain(positive_knots.clone()).collect();
    let indicator = |condition: bool| f64::from(u8::from(condition));
    for case in 0..CASE_COUNT / 5 {
        let (row, y) = (generate_row(case), 2.25);
        let [mut mean, mut second_moment, mut crps, mut excess] = [0.0; 4];
        for bounds in knots.windows(2) {
            let step_count = match bounds[0].abs() {
                ..15.0 => 1024,
                15.0..100.0 => 16,
                _ => 1,
            };
            let width = (bounds[1] - bounds[0]) / f64::from(step_count);
            for point in (0..step_count).map(|step| bounds[0] + (f64::from(step) + 0.5) * width) {
                let cdf = compute_reference_cdf(&row, point);
                let signed_tail_mass = indicator(point > 0.0) - cdf;
                mean += signed_tail_mass * width;
                second_moment += 2.0 * point * signed_tail_mass * width;
                crps += (cdf - indicator(point > y)).powi(2) * width;
                excess += indicator(point > y) * (1.0 - cdf) * width;
            }
        }
        assert_close(run_query(&row, Query::Mean)[0], mean, 2e-4, case);
        assert_close(run_query(&row, Query::MeanAndQuantiles(&[0.5]))[0], mean, 2e-4, case);
        assert_close(run_query(&row, Query::Var)[0], second_moment - mean * mean, 5e-3, case);
        assert_close(run_query(&row, Query::Crps(&[y]))[0], crps, 2e-4, case);
        assert_close(run_query(&row, Query::ExpectedExcess(&[y]))[0], excess, 2e-4, case);
    }
}

#[test]
fn highest_density_region_has_its_coverage_and_contains_the_mode() {
    for case in 0..CASE_COUNT {
        let row = generate_row(case);
        let intervals = row.hdr(0.8, &Run::default()).unwrap();
        let masses = intervals.iter().map(|interval| {
            compute_reference_cdf(&row, interval.high)
                - compute_reference_cdf(&row, interval.low - 1e-13)
        });
        let coverage: f64 = masses.sum();
        let has_point_masses = row.support.integer || !row.support.atoms.is_empty();
        assert!(coverage > 0.8 - 1e-9, "case {case} has coverage {coverage}");
        assert!(has_point_masses || coverage < 0.8 + 1e-9, "case {case} has coverage {coverage}");
        assert!(intervals.is_sorted_by(|a, b| a.high < b.low));
        let mode = run_query(&row, Query::Mode)[0];
        let contains_mode = intervals.iter().any(|part| (part.low..=part.high).contains(&mode));
        assert!(contains_mode, "case {case}");
    }
}

#[test]
fn selected_rows_are_valid_and_give_the_same_results() {
    let (row, query) = (generate_row(3), Query::MeanAndQuantiles(&[0.1, 0.9]));
    let copies = row.select_rows(&[0; 3]).unwrap();
    copies.validate().unwrap();
    assert_eq!(run_query(&copies, query), run_query(&row, query).repeat(3));
    assert!(row.select_rows(&[1]).is_err());
    assert!(row.select_rows(&[]).unwrap().is_empty());
}

#[test]
fn integer_rounding_is_identical_on_every_isa() {
    for row in (0..CASE_COUNT).map(generate_row).filter(|row| row.support.integer) {
        simd::assert_matches_scalar(|| row.list_segments(&Run::with_threads(1)).unwrap());
    }
}

#[test]
fn multiple_reweightings_form_a_mixture() {
    let rows: Vec<_> =
        (0..CASE_COUNT).map(generate_row).filter(|row| !row.reweightings.is_empty()).collect();
    let pairs = rows.iter().flat_map(|a| rows.iter().map(move |b| [a, b]));
    for [a, b] in pairs.filter(|[a, b]| a.support == b.support).step_by(7) {
        let mut mixture = Distribution {
            components: [&a.components[..], &b.components].concat().into(),
            reweightings: [&a.reweightings[..], &b.reweightings].concat().into(),
            ..a.clone()
        };
        for (reweighting, weight) in mixture.reweightings.iter_mut().zip([0.25, 0.75]) {
            reweighting.masses.iter_mut().for_each(|mass| *mass *= weight);
        }
        for y in [-3.0, -2.0, 0.3, 1.0, 4.0, 6.0] {
            for query in [Query::Cdf(&[y]), Query::Pmf(&[y]), Query::Mean] {
                let expected = 0.25 * run_query(a, query)[0] + 0.75 * run_query(b, query)[0];
                assert_close(run_query(&mixture, query)[0], expected, 1e-11, y);
            }
        }
    }
}
