//! The values that a numeric outcome can take, and the density assigned to all others.

use super::Lattice;

/// The probability that a fit reserves for values outside an inferred support.
pub(crate) const OUT_OF_SUPPORT_PROBABILITY: f64 = 1e-9;

/// The support of a numeric outcome, declared or inferred.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Support {
    /// Whether the outcome is [`origin`](Self::origin) plus an integer number of
    /// [`step`](Self::step)s. Each such value then covers half a step on each side.
    pub integer: bool,
    /// The integers themselves unless `integer`.
    pub(crate) lattice: Lattice,
    /// The inclusive lower bound.
    pub lower: Option<f64>,
    /// The inclusive upper bound.
    pub upper: Option<f64>,
    /// The sorted values that have a point mass. The location model never shifts them.
    pub atoms: Vec<f64>,
    /// Whether values outside the training range are possible.
    pub tails: bool,
    /// Whether the caller declared this support. If not, every value has a finite log density.
    pub declared: bool,
    /// The median of the distinct training values.
    pub(crate) median: f64,
    /// The range of the training values, or a positive substitute if they are constant.
    pub(crate) range: f64,
    /// The probability of the values that an inferred support excludes.
    pub(crate) out_of_support_probability: f64,
    /// If set, a component's mass past the lower or upper bound moves to a cell of this width at that
    /// bound. Otherwise a continuous component is renormalized.
    pub(crate) clip_widths: Option<[f64; 2]>,
}

impl Support {
    /// Creates the inferred support that has no bounds and no atoms.
    pub(crate) fn new(median: f64, range: f64) -> Self {
        Self {
            integer: false,
            lattice: Lattice::INTEGERS,
            lower: None,
            upper: None,
            atoms: vec![],
            tails: true,
            declared: false,
            median,
            range,
            out_of_support_probability: OUT_OF_SUPPORT_PROBABILITY,
            clip_widths: None,
        }
    }

    /// The distance between consecutive values of an `integer` outcome, and 0 for any other.
    #[inline]
    pub fn step(&self) -> f64 {
        if self.integer { self.lattice.step() } else { 0.0 }
    }

    /// The value of an `integer` outcome from which steps are counted.
    pub fn origin(&self) -> f64 {
        self.lattice.origin()
    }

    /// Whether the outcome can take every integer within its bounds, and no other value.
    pub fn has_unit_step(&self) -> bool {
        self.integer && self.lattice.is_identity()
    }

    /// Returns half the width that one value covers.
    #[inline]
    pub(crate) fn get_half_width(&self) -> f64 {
        self.step() / 2.0
    }

    /// Applies `function` to the lattice index of `y`. Returns `y` if the outcome is continuous.
    #[inline]
    pub(super) fn map_lattice_index(&self, y: f64, function: impl FnOnce(f64) -> f64) -> f64 {
        if self.integer { self.lattice.to_value(function(self.lattice.to_index(y))) } else { y }
    }

    /// Returns the value of the lattice that covers `y`, or `y` if the outcome is continuous.
    #[inline]
    pub(crate) fn round_to_lattice(&self, y: f64) -> f64 {
        self.map_lattice_index(y, |index| (index + 0.5).floor())
    }

    /// Returns the bounds of the continuous variable that is, or rounds to, the outcome.
    pub(crate) fn get_continuous_bounds(&self) -> [f64; 2] {
        let half_width = self.get_half_width();
        [
            self.lower.map_or(f64::NEG_INFINITY, |lower| lower - half_width),
            self.upper.map_or(f64::INFINITY, |upper| upper + half_width),
        ]
    }

    /// Returns the threshold on that continuous variable which is equivalent to Y ≤ `y`.
    #[inline]
    pub(super) fn to_continuous_threshold(&self, y: f64) -> f64 {
        self.map_lattice_index(y, |index| index.floor() + 0.5)
    }

    pub(crate) fn find_atom_index(&self, value: f64) -> Option<usize> {
        self.atoms.iter().position(|&atom| atom == value)
    }

    /// Returns the log density of a `value` that the fitted distribution excludes: −∞ if the
    /// support is declared, and otherwise p · range / (2 (|value − median| + range)²), whose
    /// integral p is `out_of_support_probability`.
    pub(super) fn compute_fallback_log_density(&self, value: f64) -> f64 {
        if self.declared {
            return f64::NEG_INFINITY;
        }
        // Halving each term prevents overflow.
        let half_distance = (value / 2.0 - self.median / 2.0).abs() + self.range / 2.0;
        libm::log(self.out_of_support_probability / 8.0) + libm::log(self.range)
            - 2.0 * libm::log(half_distance)
    }
}
