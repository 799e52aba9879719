//! The skewness of an estimate, which makes a symmetric interval miss on the side of the long tail.
//!
//! A sample that lacks its share of rare, large outcomes has both a low mean and a low standard
//! error. The *variance slope* κ is the rate at which the estimate's variance grows with the true
//! mean. Under exponential tilting it is the third central moment over the second.

/// The pooled slope counts as this many observations of a leaf's own slope.
const POOLED_OBSERVATION_COUNT: f64 = 2.0;
/// Skewness within this many standard errors of 0, under normal noise, is ignored.
const SIGNIFICANT_Z_SCORE: f64 = 3.0;

/// Sums of the powers of some residuals.
#[derive(Clone, Copy, Default)]
pub(super) struct PowerSums {
    pub count: u64,
    pub squares: f64,
    cubes: f64,
    fourth_powers: f64,
}

impl PowerSums {
    pub fn add_residual(&mut self, residual: f64) {
        let square = residual * residual;
        self.count += 1;
        self.squares += square;
        self.cubes += square * residual;
        self.fourth_powers += square * square;
    }

    /// Returns Σr³ / Σr², shrunk to 0 as the skewness falls to what normal noise would show.
    pub fn compute_significant_slope(self) -> f64 {
        let slope = self.cubes / self.squares;
        // The sample skewness of n normal values has variance 6 / n.
        let squared_z_score = slope * slope / self.squares * (self.count as f64).powi(2) / 6.0;
        let shrinkage = 1.0 - SIGNIFICANT_Z_SCORE.powi(2) / squared_z_score;
        if shrinkage > 0.0 { slope * shrinkage } else { 0.0 }
    }

    /// Returns (Σr²)² / Σr⁴: the number of residuals that effectively determine the variance.
    pub fn compute_effective_count(self) -> f64 {
        if self.fourth_powers > 0.0 { self.squares.powi(2) / self.fourth_powers } else { 0.0 }
    }

    /// Returns the slope of one leaf's residuals, with the sign of `pooled_slope`. It is near the
    /// leaf's own where many rows determine that, and near the pooled one where few do.
    pub fn compute_leaf_slope(self, pooled_slope: f64) -> f64 {
        if pooled_slope == 0.0 || self.fourth_powers == 0.0 {
            return pooled_slope;
        }
        let std_dev = (self.squares / self.count as f64).sqrt();
        let own_slope = (pooled_slope.signum() * self.cubes / self.squares).max(std_dev);
        let own_weight = compute_own_weight(self.compute_effective_count());
        pooled_slope * libm::pow(own_slope / pooled_slope.abs(), own_weight)
    }
}

/// Returns the weight of a local slope from `effective_count` observations, in a geometric mean
/// with the pooled slope. Scales can differ by orders of magnitude, hence the geometric mean.
pub(super) fn compute_own_weight(effective_count: f64) -> f64 {
    effective_count / (effective_count + POOLED_OBSERVATION_COUNT)
}

/// Returns the distance d from the estimate to the bound of its score interval on the side of the
/// long tail. For t = `critical_value`, it solves d² = t² · (`std_error`² + |`slope`| · d).
///
/// For a proportion, this is close to Wilson's bound.
pub(super) fn compute_tail_distance(std_error: f64, slope: f64, critical_value: f64) -> f64 {
    let shift = critical_value * critical_value * slope.abs() / 2.0;
    shift + libm::hypot(shift, std_error * critical_value)
}
