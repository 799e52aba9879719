//! A Gaussian process's hyperparameters, and the gradient of their marginal likelihood on a batch.
//!
//! With K the batch's covariance and A = K⁻¹·Y for C outputs, the deviance is C · log|K| + tr(Yᵀ·A).
//! Its gradient with respect to K is G = C · K⁻¹ − A·Aᵀ.

use super::Kernel;
use super::kernel::{evaluate_rough_term, evaluate_smooth_term};
use crate::math::{Cholesky, Matrix, compute_weighted_sum};
use crate::simd::multiversion;

/// The noise variance is at least this fraction of the signal's, which keeps K regular.
const MIN_RELATIVE_NOISE: f64 = 1e-10;

/// Row-major.
pub(crate) struct KernelTrainingData<'a> {
    /// The inputs as values and as ranks.
    pub inputs: &'a [Vec<f64>; 2],
    pub targets: &'a [f64],
    /// Each row's noise variance is divided by its weight. Weights have mean 1.
    pub weights: &'a [f64],
}

/// The projection is diag(exp(`log_smooth_scales`)) · (I + `mixing`).
#[derive(Clone, Debug)]
pub(crate) struct Hyperparameters {
    pub rank_weights: Vec<f64>,
    pub(super) log_smooth_scales: Vec<f64>,
    pub(super) log_rough_scales: Vec<f64>,
    pub(super) mixing: Vec<f64>,
    /// Of the smooth term, the rough term and the noise.
    pub(super) log_variances: [f64; 3],
}

impl Hyperparameters {
    pub(super) fn zeros(input_count: usize) -> Self {
        let zeros = vec![0.0; input_count];
        Self {
            rank_weights: zeros.clone(),
            log_smooth_scales: zeros.clone(),
            log_rough_scales: zeros,
            mixing: vec![0.0; input_count * input_count],
            log_variances: [0.0; 3],
        }
    }

    pub(super) fn list_groups_mut(&mut self) -> [&mut [f64]; 5] {
        let Self { rank_weights, log_smooth_scales, log_rough_scales, mixing, log_variances } =
            self;
        [rank_weights, log_smooth_scales, log_rough_scales, mixing, log_variances]
    }

    /// Returns the mean of one or more sets that were trained from the same start.
    pub fn compute_mean(sets: Vec<Self>) -> Self {
        let (mut mean, count) = (Self::zeros(sets[0].rank_weights.len()), sets.len() as f64);
        for mut set in sets {
            let values = set.list_groups_mut().into_iter().flatten();
            for (sum, value) in mean.list_groups_mut().into_iter().flatten().zip(values) {
                *sum += *value / count;
            }
        }
        mean
    }

    pub fn build_kernel(&self) -> Kernel {
        let size = self.rank_weights.len();
        let scales: Vec<f64> = self.log_smooth_scales.iter().copied().map(libm::exp).collect();
        let compute_entry = |(index, mixing): (usize, &f64)| {
            scales[index / size] * (mixing + f64::from(index / size == index % size))
        };
        Kernel {
            amplitudes: [0, 1].map(|term| libm::exp(self.log_variances[term])),
            projection: self.mixing.iter().enumerate().map(compute_entry).collect(),
            rough_scales: self.log_rough_scales.iter().copied().map(libm::exp).collect(),
        }
    }

    pub fn compute_noise_variance(&self) -> f64 {
        let [smooth, rough, noise] = self.log_variances.map(libm::exp);
        noise + MIN_RELATIVE_NOISE * (1.0 + smooth + rough)
    }

    /// Returns the gradient of the deviance of `batch`, whose length is a multiple of the panel
    /// width; or `None` if its covariance is singular.
    pub(super) fn compute_gradient(
        &self,
        data: &KernelTrainingData,
        batch: &[u32],
    ) -> Option<Self> {
        let (size, count) = (self.rank_weights.len(), batch.len());
        let (mut inputs, mut rank_excess) = (vec![], vec![]);
        for &row in batch {
            let [values, ranks] = data.inputs.each_ref().map(|x| &x[row as usize * size..][..size]);
            for ((value, rank), weight) in values.iter().zip(ranks).zip(&self.rank_weights) {
                inputs.push(value + weight * (rank - value));
                rank_excess.push(rank - value);
            }
        }
        let kernel = self.build_kernel();
        let mut terms = kernel.compute_distances(&inputs, &kernel.build_columns(&inputs));
        let mut slopes = [(); 2].map(|()| Matrix::zeros(count, count));
        let mut covariance = Matrix::zeros(count, count);
        evaluate_terms(
            terms.each_mut().map(Matrix::entries_mut),
            slopes.each_mut().map(Matrix::entries_mut),
            kernel.amplitudes,
            covariance.entries_mut(),
        );
        let noise_variance = self.compute_noise_variance();
        let get_noise = |index: usize| noise_variance / data.weights[batch[index] as usize];
        (0..count).for_each(|index| *covariance.get_mut(index, index) += get_noise(index));
        let covariance_gradient = compute_covariance_gradient(covariance, data, batch)?;

        let mut gradient = Self::zeros(size);
        gradient.log_variances[2] =
            (0..count).map(|index| covariance_gradient.get(index, index) * get_noise(index)).sum();
        let [inputs, rank_excess] = [inputs, rank_excess]
            .map(|values| Matrix::from_fn(count, size, |row, input| values[row * size + input]));
        // Each term's gradient with respect to its coordinates Z is L·Z, for a graph Laplacian L.
        let [[smooth_form, smooth_cross], [rough_form, rough_cross]] = [0, 1].map(|term| {
            let (entries, amplitude) = (covariance_gradient.entries(), kernel.amplitudes[term]);
            gradient.log_variances[term] =
                amplitude * compute_weighted_sum(terms[term].entries(), Some(entries));
            convert_to_laplacian(&mut slopes[term], &covariance_gradient, 4.0 * amplitude);
            let product = slopes[term].multiply_transposed(&inputs);
            [&inputs, &rank_excess].map(|left| product.multiply_transposed(left))
        });
        let projection = Matrix::from_fn(smooth_form.row_count(), size, |row, column| {
            if row < size { kernel.projection[row * size + column] } else { 0.0 }
        });
        let [projection_gradient, projected_cross] =
            [smooth_form, smooth_cross].map(|matrix| matrix.multiply_transposed(&projection));
        for input in 0..size {
            let squared_scale = kernel.rough_scales[input].powi(2);
            gradient.log_rough_scales[input] = squared_scale * rough_form.get(input, input);
            gradient.rank_weights[input] = squared_scale * rough_cross.get(input, input);
            let smooth_scale = libm::exp(self.log_smooth_scales[input]);
            for column in 0..size {
                let [entry, slope, cross] = [&projection, &projection_gradient, &projected_cross]
                    .map(|matrix| matrix.get(input, column));
                gradient.mixing[input * size + column] = smooth_scale * slope;
                gradient.log_smooth_scales[input] += entry * slope;
                gradient.rank_weights[input] += entry * cross;
            }
        }
        Some(gradient)
    }
}

fn compute_covariance_gradient(
    covariance: Matrix,
    data: &KernelTrainingData,
    batch: &[u32],
) -> Option<Matrix> {
    let output_count = data.targets.len() / data.weights.len();
    let mut gradient = Cholesky::new(covariance)?.compute_inverse();
    let targets = Matrix::from_fn(batch.len(), output_count, |index, output| {
        data.targets[batch[index] as usize * output_count + output]
    });
    let solution = targets.multiply_transposed(&gradient);
    let [positive, negative] = [1.0, -1.0].map(|sign| {
        Matrix::from_fn(output_count, batch.len(), |output, row| sign * solution.get(output, row))
    });
    gradient.entries_mut().iter_mut().for_each(|entry| *entry *= output_count as f64);
    gradient.add_product(&positive, &negative, false);
    Some(gradient)
}

multiversion!(
    /// Replaces each term's squared distances by its correlations, and fills the other arguments.
    fn evaluate_terms(
        terms: [&mut [f64]; 2],
        slopes: [&mut [f64]; 2],
        amplitudes: [f64; 2],
        covariances: &mut [f64],
    ) {
        let ([smooth, rough], [smooth_slopes, rough_slopes]) = (terms, slopes);
        for (value, slope) in smooth.iter_mut().zip(smooth_slopes) {
            [*value, *slope] = evaluate_smooth_term(*value);
        }
        for (value, slope) in rough.iter_mut().zip(rough_slopes) {
            [*value, *slope] = evaluate_rough_term(*value);
        }
        for (covariance, (smooth, rough)) in covariances.iter_mut().zip(smooth.iter().zip(&*rough))
        {
            *covariance = 1.0 + amplitudes[0] * smooth + amplitudes[1] * rough;
        }
    }

    /// Replaces `slopes` by the Laplacian of the graph whose edges are `factor` · `slopes` ∘ `gradient`.
    fn convert_to_laplacian(slopes: &mut Matrix, gradient: &Matrix, factor: f64) {
        for panel in 0..slopes.panel_count() {
            let mut sums = crate::math::Lanes::default();
            for (row, gradients) in
                slopes.get_panel_mut(panel).iter_mut().zip(gradient.get_panel(panel))
            {
                for lane in 0..sums.len() {
                    row[lane] *= -factor * gradients[lane];
                    sums[lane] += row[lane];
                }
            }
            for (index, sum) in (panel * sums.len()..).zip(sums) {
                *slopes.get_mut(index, index) -= sum;
            }
        }
    }
);
