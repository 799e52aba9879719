//! Inducing points: the centroids of cells with equal row counts, from median splits in the kernel's
//! metric. With several rows in each cell, no point is a training row.

use super::Kernel;

/// Returns `count` centroids of the row-major `inputs`, which has at least that many rows.
pub(crate) fn compute_centroids(kernel: &Kernel, inputs: &[f64], count: usize) -> Vec<f32> {
    let size = kernel.input_count();
    let [smooth_amplitude, rough_amplitude] = kernel.amplitudes;
    let compute_relevance = |(row, rough_scale): (&[f64], &f64)| {
        let smooth: f64 = row.iter().map(|entry| entry * entry).sum();
        smooth_amplitude * smooth + rough_amplitude * rough_scale * rough_scale
    };
    let relevances: Vec<f64> =
        kernel.projection.chunks(size).zip(&kernel.rough_scales).map(compute_relevance).collect();
    let mut centroids = vec![];
    split_cell(&mut inputs.chunks(size).collect::<Vec<_>>(), count, &relevances, &mut centroids);
    centroids
}

/// Appends `count` centroids of `rows` to `centroids`.
fn split_cell(rows: &mut [&[f64]], count: usize, relevances: &[f64], centroids: &mut Vec<f32>) {
    let mut sums = vec![[0.0; 2]; relevances.len()];
    for row in &*rows {
        for ([sum, square_sum], x) in sums.iter_mut().zip(*row) {
            (*sum, *square_sum) = (*sum + x, *square_sum + x * x);
        }
    }
    let row_count = rows.len() as f64;
    if count == 1 {
        return centroids.extend(sums.iter().map(|[sum, _]| (sum / row_count) as f32));
    }
    let compute_spread =
        |input: usize| relevances[input] * (sums[input][1] - sums[input][0].powi(2) / row_count);
    let widest = (0..sums.len()).max_by(|&a, &b| compute_spread(a).total_cmp(&compute_spread(b)));
    let input = widest.unwrap_or(0);
    rows.sort_by(|a, b| a[input].total_cmp(&b[input]));
    let (lower, upper) = rows.split_at_mut(rows.len() * (count / 2) / count);
    split_cell(lower, count / 2, relevances, centroids);
    split_cell(upper, count - count / 2, relevances, centroids);
}
