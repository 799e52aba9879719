//! The increasing function from a row's base variable to its derived outcome, and its inverse.
//!
//! A "point" is a value of the base variable, and a "value" is one of the outcome. The steps are
//! not composed, so a value has the same bits as the caller's own arithmetic on the source outcome.

use crate::distribution::Support;

/// The relative difference within which two results of the same calculation are equal.
const ROUNDING_TOLERANCE: f64 = 8.0 * f64::EPSILON;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum MapStep {
    Add(f64),
    Multiply(f64),
    Divide(f64),
    Exp,
}

impl MapStep {
    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Add(term) => value + term,
            Self::Multiply(factor) => value * factor,
            Self::Divide(divisor) => value / divisor,
            Self::Exp => libm::exp(value),
        }
    }

    #[inline]
    fn invert(self, value: f64) -> f64 {
        match self {
            Self::Add(term) => value - term,
            Self::Multiply(factor) => value / factor,
            Self::Divide(divisor) => value * divisor,
            Self::Exp => libm::log(value.max(0.0)),
        }
    }

    pub fn is_decreasing(self) -> bool {
        matches!(self, Self::Multiply(operand) | Self::Divide(operand) if operand < 0.0)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct ValueMap {
    /// Whether the base variable is the negated source, which makes the map increasing.
    pub is_mirrored: bool,
    pub has_exp: bool,
    steps: Vec<MapStep>,
    /// The lower and upper bound that the operations put on the values; they may be infinite.
    pub bounds: [f64; 2],
    /// The point that holds the mass which `clip` moved to each bound, or else an infinity. On a
    /// lattice it is the nearest lattice point at or past the bound.
    pub bound_points: [f64; 2],
}

pub(super) const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

pub(in crate::distribution) fn is_within_rounding(a: f64, b: f64) -> bool {
    (a - b).abs() <= ROUNDING_TOLERANCE * a.abs().min(b.abs())
}

impl ValueMap {
    /// Sets the map to the identity.
    pub fn reset(&mut self) {
        self.steps.clear();
        (self.is_mirrored, self.has_exp) = (false, false);
        (self.bounds, self.bound_points) = (UNBOUNDED, UNBOUNDED);
    }

    /// Appends `step`, which must not multiply by 0. If it is decreasing, the caller must mirror
    /// the base variable.
    pub fn push_step(&mut self, step: MapStep) {
        self.steps.push(step);
        self.has_exp |= step == MapStep::Exp;
        self.bounds = self.bounds.map(|bound| step.apply(bound));
        if step.is_decreasing() {
            self.is_mirrored = !self.is_mirrored;
            self.bounds.reverse();
            self.bound_points = [-self.bound_points[1], -self.bound_points[0]];
        }
    }

    #[inline]
    fn to_source(&self, point: f64) -> f64 {
        if self.is_mirrored { -point } else { point }
    }

    /// Returns the value of `point`, ignoring the bounds.
    #[inline]
    fn apply_steps(&self, point: f64) -> f64 {
        self.steps.iter().fold(self.to_source(point), |value, step| step.apply(value))
    }

    #[inline]
    pub fn to_value(&self, point: f64) -> f64 {
        let [lower, upper] = self.bounds;
        let value = if point <= self.bound_points[0] {
            lower
        } else if point >= self.bound_points[1] {
            upper
        } else {
            self.apply_steps(point).max(lower).min(upper)
        };
        // Adding 0 turns −0 into +0.
        value + 0.0
    }

    /// Returns the point of `value`, which is infinite outside the bounds. Despite rounding errors,
    /// it compares with the atoms and the lattice of `support` as `value` does with their values.
    pub fn to_point(&self, value: f64, support: &Support) -> f64 {
        // The caller's `exp` may round differently from this crate's.
        let is_value_of =
            |other| value == other || self.has_exp && is_within_rounding(value, other);
        for (bound, point) in self.bounds.into_iter().zip(self.bound_points) {
            if point.is_finite() && is_value_of(bound) {
                return point;
            }
        }
        if value < self.bounds[0] || value > self.bounds[1] {
            return UNBOUNDED[usize::from(value > self.bounds[1])];
        } else if self.steps.is_empty() {
            return value;
        }
        let point = self.to_source(self.steps.iter().rfold(value, |x, step| step.invert(x)));
        if point.is_infinite() {
            return point;
        } else if support.integer {
            let nearest = support.round_to_lattice(point);
            let is_on_lattice = is_within_rounding(point, nearest)
                || is_within_rounding(value, self.apply_steps(nearest));
            return if is_on_lattice { nearest } else { point };
        }
        let next = support.atoms.partition_point(|&atom| atom < point);
        let atoms = support.atoms.iter().skip(next.saturating_sub(1)).take(2);
        let [first, last] = self.bound_points;
        let mut point = point.max(first.next_up()).min(last.next_down());
        for &atom in atoms.filter(|&&atom| first < atom && atom < last) {
            let atom_value = self.apply_steps(atom);
            if is_value_of(atom_value) || self.has_exp && is_within_rounding(point, atom) {
                return atom;
            }
            point = match value < atom_value {
                true => point.min(atom.next_down()),
                false => point.max(atom.next_up()),
            };
        }
        point
    }

    /// Returns the logarithm of the map's derivative at `point`.
    pub fn compute_log_slope(&self, point: f64) -> f64 {
        let (mut value, mut log_slope) = (self.to_source(point), 0.0);
        for step in &self.steps {
            log_slope += match *step {
                MapStep::Add(_) => 0.0,
                MapStep::Multiply(factor) => libm::log(factor.abs()),
                MapStep::Divide(divisor) => -libm::log(divisor.abs()),
                MapStep::Exp => value,
            };
            value = step.apply(value);
        }
        log_slope
    }
}
