//! The likelihood's gradient against finite differences, and the regression against the exact posterior.

use super::*;
use crate::Run;
use crate::base::rng::{Rng, StreamKey};
use crate::math::Cholesky;
use crate::simd::assert_matches_scalar;

const ROW_COUNT: usize = 24;
const INPUT_COUNT: usize = 3;
const OUTPUT_COUNT: usize = 2;

fn build_problem() -> (Hyperparameters, [Vec<f64>; 2], Vec<f64>, Vec<f64>) {
    let mut rng = Rng::new(0, StreamKey::Test, 0);
    let mut parameters = Hyperparameters::zeros(INPUT_COUNT);
    for value in parameters.list_groups_mut().into_iter().flatten() {
        *value = rng.next_uniform() - 0.5;
    }
    let mut draw_values = |width: usize| -> Vec<f64> {
        (0..ROW_COUNT * width).map(|_| f64::from(0.5 + 2.0 * rng.next_uniform() as f32)).collect()
    };
    let inputs = [draw_values(INPUT_COUNT), draw_values(INPUT_COUNT)];
    let (targets, weights) = (draw_values(OUTPUT_COUNT), draw_values(1));
    (parameters, inputs, targets, weights)
}

/// The kernel as its definition reads, plus the noise, row-major.
fn build_covariance(parameters: &Hyperparameters, inputs: &[f64], weights: &[f64]) -> Vec<f64> {
    let Kernel { amplitudes, projection, rough_scales } = parameters.build_kernel();
    let compute_entry = |index: usize| {
        let (a, b) = (index / ROW_COUNT, index % ROW_COUNT);
        let get_difference = |j: usize| inputs[a * INPUT_COUNT + j] - inputs[b * INPUT_COUNT + j];
        let compute_norm = |term: &dyn Fn(usize) -> f64| {
            (0..INPUT_COUNT).map(|j| term(j).powi(2)).sum::<f64>().sqrt()
        };
        let r = 5f64.sqrt()
            * compute_norm(&|k| {
                (0..INPUT_COUNT).map(|j| get_difference(j) * projection[j * INPUT_COUNT + k]).sum()
            });
        1.0 + amplitudes[0] * (1.0 + r + r * r / 3.0) * (-r).exp()
            + amplitudes[1] * (-compute_norm(&|j| get_difference(j) * rough_scales[j])).exp()
            + f64::from(a == b) * parameters.compute_noise_variance() / weights[a]
    };
    (0..ROW_COUNT * ROW_COUNT).map(compute_entry).collect()
}

/// Gaussian elimination gives log|K| and yᵀ·K⁻¹·y from its pivots.
fn compute_deviance(parameters: &Hyperparameters, data: &KernelTrainingData) -> f64 {
    let pairs =
        data.inputs[0].iter().zip(&data.inputs[1]).zip(parameters.rank_weights.iter().cycle());
    let inputs: Vec<f64> = pairs.map(|((value, rank), w)| value + w * (rank - value)).collect();
    let covariance = build_covariance(parameters, &inputs, data.weights);
    let rows = covariance.chunks(ROW_COUNT).zip(data.targets.chunks(OUTPUT_COUNT));
    let mut rows: Vec<Vec<f64>> = rows.map(|(row, targets)| [row, targets].concat()).collect();
    let mut deviance = 0.0;
    for index in 0..ROW_COUNT {
        let pivot = rows[index].clone();
        deviance += pivot[ROW_COUNT..]
            .iter()
            .map(|y| pivot[index].ln() + y * y / pivot[index])
            .sum::<f64>();
        for row in &mut rows[index + 1..] {
            let factor = row[index] / pivot[index];
            row.iter_mut().zip(&pivot).for_each(|(value, other)| *value -= factor * other);
        }
    }
    deviance
}

#[test]
fn gradient_matches_finite_differences_on_every_instruction_set() {
    let (parameters, inputs, targets, weights) = &build_problem();
    let data = KernelTrainingData { inputs, targets, weights };
    let batch: Vec<u32> = (0..ROW_COUNT as u32).collect();
    let gradient = assert_matches_scalar(|| {
        let mut gradient = parameters.compute_gradient(&data, &batch).unwrap();
        gradient.list_groups_mut().map(|group| group.to_vec()).concat()
    });
    for (index, actual) in gradient.into_iter().enumerate() {
        let [above, below] = [1e-5, -1e-5].map(|change| {
            let mut changed = parameters.clone();
            *changed.list_groups_mut().into_iter().flatten().nth(index).unwrap() += change;
            compute_deviance(&changed, &data)
        });
        let expected = (above - below) / 2e-5;
        assert!((actual - expected).abs() < 1e-6, "parameter {index}: {actual}, {expected}");
    }
}

#[test]
fn regression_on_every_row_gives_the_exact_posterior_mean() {
    let (parameters, [inputs, _], targets, weights) = build_problem();
    let targets = &targets[..ROW_COUNT];
    let centroids = inputs.iter().map(|&input| input as f32).collect();
    let points = InducingPoints::new(parameters.build_kernel(), centroids).unwrap();
    let equations = NormalEquations::new(&points, &inputs, targets, &weights, &Run::default());
    let penalty = points.compute_penalty(parameters.compute_noise_variance());
    let actual = NormalEquations::solve(&[&equations.unwrap()], 0..1, &penalty).unwrap();
    let covariance = build_covariance(&parameters, &inputs, &weights);
    let expected =
        Cholesky::from_lower_triangle(&covariance, ROW_COUNT).unwrap().solve_vector(targets);
    for (row, expected) in expected.into_iter().enumerate() {
        assert!((actual[row] - expected).abs() < 1e-6, "{}, {expected}", actual[row]);
    }
}

#[test]
fn each_centroid_is_the_mean_of_one_cluster() {
    let inputs: Vec<f64> = (0..24).map(|row| f64::from(10 * (row % 8) + row / 8)).collect();
    let centroids = compute_centroids(&Hyperparameters::zeros(1).build_kernel(), &inputs, 8);
    assert_eq!(centroids, [1.0, 11.0, 21.0, 31.0, 41.0, 51.0, 61.0, 71.0]);
}
