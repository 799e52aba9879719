//! The slope of a weighted least squares line.

pub(crate) struct SlopeFit {
    pub slope: f64,
    /// With one observation for each point, whatever its weight.
    pub std_error: f64,
}

/// Fits y on x from `[x, y, weight]` points. Returns `None` if x is constant or there are under 3.
pub(crate) fn fit_slope(points: impl Iterator<Item = [f64; 3]>) -> Option<SlopeFit> {
    let points: Vec<[f64; 3]> = points.collect();
    let total_weight: f64 = points.iter().map(|point| point[2]).sum();
    let compute_mean = |term: &dyn Fn(f64, f64) -> f64| {
        points.iter().map(|&[x, y, weight]| weight / total_weight * term(x, y)).sum::<f64>()
    };
    let (mean_x, mean_y) = (compute_mean(&|x, _| x), compute_mean(&|_, y| y));
    let variance = compute_mean(&|x, _| (x - mean_x).powi(2));
    let slope = compute_mean(&|x, y| (x - mean_x) * (y - mean_y)) / variance;
    let residual_variance = compute_mean(&|x, y| (y - mean_y - slope * (x - mean_x)).powi(2));
    let std_error = (residual_variance / variance / (points.len() as f64 - 2.0)).sqrt();
    (points.len() > 2 && variance > 1e-12 && slope.is_finite())
        .then_some(SlopeFit { slope, std_error })
}

#[cfg(test)]
mod tests {
    use super::fit_slope;

    #[test]
    fn the_slope_and_its_error_match_the_textbook_formulas() {
        let fit =
            fit_slope([[0.0, 0.0, 1.0], [1.0, 2.0, 1.0], [2.0, 1.0, 1.0]].into_iter()).unwrap();
        assert!((fit.slope - 0.5).abs() < 1e-12);
        assert!((fit.std_error - 0.75_f64.sqrt()).abs() < 1e-12);
        assert!(fit_slope([[1.0, 0.0, 1.0]; 5].into_iter()).is_none());
    }
}
