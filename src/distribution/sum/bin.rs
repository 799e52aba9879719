//! The parts of a partial sum: bins that keep two moments, and the uniform masses that stand for
//! them in a convolution.

/// A positive mass between two edges, with its conditional mean and variance.
#[derive(Clone, Copy, Debug)]
pub(super) struct MomentBin {
    pub low: f64,
    pub high: f64,
    pub mass: f64,
    pub mean: f64,
    pub variance: f64,
}

/// A mass that is uniform on `center ± radius`; an atom if `radius` is 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct UniformMass {
    pub center: f64,
    pub radius: f64,
    pub mass: f64,
}

impl UniformMass {
    pub const fn from_atom(value: f64, mass: f64) -> Self {
        Self { center: value, radius: 0.0, mass }
    }
}

impl MomentBin {
    /// Returns the union of this bin and the `next` one above it.
    #[inline]
    pub fn merge(&self, next: &Self) -> Self {
        let (mass, gap) = (self.mass + next.mass, next.mean - self.mean);
        let (weight, next_weight) = (self.mass / mass, next.mass / mass);
        let within = weight * self.variance + next_weight * next.variance;
        Self {
            low: self.low,
            high: next.high,
            mass,
            mean: self.mean + next_weight * gap,
            variance: within + weight * next_weight * gap * gap,
        }
    }

    /// Returns the uniform mass with the same moments.
    pub fn to_uniform(self) -> UniformMass {
        UniformMass { center: self.mean, radius: (3.0 * self.variance).sqrt(), mass: self.mass }
    }

    /// Estimates the largest difference between this bin's conditional CDF and a uniform one. The
    /// first term is exact for a linear density, and the second for two atoms at the edges.
    #[inline]
    pub fn estimate_nonuniformity(&self) -> f64 {
        let inverse_width = 1.0 / (self.high - self.low);
        1.5 * ((self.mean - self.low) * inverse_width - 0.5).abs()
            + 3.0 * (self.variance * inverse_width * inverse_width - 1.0 / 12.0).abs()
    }
}

/// Returns the mass below each of `bins` and the mass above it, each summed from its own end.
pub(super) fn compute_outer_masses(bins: &[MomentBin]) -> Vec<[f64; 2]> {
    let mut masses = vec![[0.0; 2]; bins.len()];
    for index in 1..bins.len() {
        let mirrored = bins.len() - index;
        masses[index][0] = masses[index - 1][0] + bins[index - 1].mass;
        masses[mirrored - 1][1] = masses[mirrored][1] + bins[mirrored].mass;
    }
    masses
}
