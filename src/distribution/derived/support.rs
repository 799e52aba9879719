//! The support of each row after its operations, and one support that contains those of all rows.

use super::row::RowOperation;
use super::value_map::{MapStep, UNBOUNDED};
use crate::distribution::{Distribution, Lattice, Support};

/// A common step is at least this fraction of the larger step.
const MIN_STEP_RATIO: f64 = 1e-4;
/// A remainder below this fraction of the larger step is a rounding error.
const STEP_TOLERANCE: f64 = 1e-12;

impl Lattice {
    /// Returns the lattice of `step` through `value`, with its origin in `[0, step)`.
    pub(in crate::distribution) fn from_step_and_value(step: f64, value: f64) -> Option<Self> {
        let index = Self::new(step, 0.0).ok()?.to_index(value);
        let origin = if index.fract() == 0.0 { 0.0 } else { value.rem_euclid(step) };
        Self::new(step, origin).ok().filter(|_| index.abs() < 1e15)
    }
}

/// Returns the greatest common divisor of two steps, of which one may be 0, by Euclid's algorithm.
pub(in crate::distribution) fn find_common_step(a: f64, b: f64) -> Option<f64> {
    let largest = a.max(b);
    let (mut divisor, mut remainder) = (largest, a.min(b));
    while remainder > STEP_TOLERANCE * largest {
        let next = divisor % remainder;
        (divisor, remainder) = (remainder, next.min(remainder - next));
    }
    // The division removes the rounding errors of the remainders.
    let step = if divisor == a.min(b) { divisor } else { largest / (largest / divisor).round() };
    (step >= MIN_STEP_RATIO * largest).then_some(step)
}

impl Support {
    /// Returns the support of the negated outcome.
    pub(super) fn to_mirrored(&self) -> Self {
        Self {
            lattice: Lattice::new(self.lattice.step(), -self.origin()).unwrap_or(self.lattice),
            lower: self.upper.map(|upper| -upper),
            upper: self.lower.map(|lower| -lower),
            atoms: self.atoms.iter().rev().map(|atom| -atom).collect(),
            median: -self.median,
            clip_widths: None,
            ..*self
        }
    }

    pub(in crate::distribution) fn get_bounds(&self) -> [f64; 2] {
        [self.lower.unwrap_or(UNBOUNDED[0]), self.upper.unwrap_or(UNBOUNDED[1])]
    }

    pub(in crate::distribution) fn set_bounds(&mut self, bounds: [f64; 2]) {
        [self.lower, self.upper] = bounds.map(|bound| bound.is_finite().then_some(bound + 0.0));
    }

    /// Makes the outcome an integer one on `lattice`, or else a continuous one.
    pub(in crate::distribution) fn set_lattice(&mut self, lattice: Option<Lattice>) {
        (self.integer, self.lattice) = (lattice.is_some(), lattice.unwrap_or(Lattice::INTEGERS));
    }

    fn apply_step(&mut self, step: MapStep) {
        let lattice_step = match step {
            _ if !self.integer => None,
            MapStep::Add(_) => Some(self.step()),
            MapStep::Multiply(_) | MapStep::Divide(_) => Some(step.apply(self.step()).abs()),
            MapStep::Exp => None,
        };
        let value = step.apply(self.origin());
        self.set_lattice(lattice_step.and_then(|step| Lattice::from_step_and_value(step, value)));
        let mut bounds = self.get_bounds().map(|bound| step.apply(bound));
        self.atoms.iter_mut().for_each(|atom| *atom = step.apply(*atom) + 0.0);
        if step.is_decreasing() {
            bounds.reverse();
            self.atoms.reverse();
        }
        self.set_bounds(bounds);
    }

    fn apply_clip(&mut self, [lower, upper]: [f64; 2]) {
        let old_bounds = self.get_bounds();
        let bounds = old_bounds.map(|bound| bound.max(lower).min(upper));
        self.atoms.iter_mut().for_each(|atom| *atom = atom.max(lower).min(upper));
        for (bound, old_bound) in bounds.into_iter().zip(old_bounds) {
            if bound != old_bound {
                self.atoms.push(bound);
                if !self.lattice.contains(bound) {
                    self.set_lattice(None);
                }
            }
        }
        self.atoms.sort_by(f64::total_cmp);
        self.atoms.dedup();
        self.set_bounds(bounds);
    }

    fn apply_truncation(&mut self, [lower, upper]: [f64; 2], [has_lower, has_upper]: [bool; 2]) {
        self.atoms.retain(|&atom| {
            (lower < atom || has_lower && lower == atom)
                && (atom < upper || has_upper && atom == upper)
        });
        let lower = self.map_lattice_index(lower, |index| match has_lower {
            true => index.ceil(),
            false => index.floor() + 1.0,
        });
        let upper = self.map_lattice_index(upper, |index| match has_upper {
            true => index.floor(),
            false => index.ceil() - 1.0,
        });
        self.set_bounds(self.get_bounds().map(|bound| bound.max(lower).min(upper)));
    }

    /// Widens this support to contain `other`. Only the atoms of both remain.
    fn include_support(&mut self, other: &Self) {
        let lattice = (self.integer && other.integer).then(|| {
            let step = find_common_step(self.step(), other.step())?;
            let step = find_common_step(step, (self.origin() - other.origin()).abs())?;
            Lattice::from_step_and_value(step, self.origin())
        });
        self.set_lattice(lattice.flatten());
        let ([lower, upper], [other_lower, other_upper]) = (self.get_bounds(), other.get_bounds());
        self.set_bounds([lower.min(other_lower), upper.max(other_upper)]);
        self.atoms
            .retain(|atom| other.atoms.binary_search_by(|other| other.total_cmp(atom)).is_ok());
    }
}

impl Distribution {
    /// Returns the bounds, the atoms and the lattice of `row`. A discrete row whose values are not
    /// equally spaced has no lattice.
    pub(in crate::distribution) fn compute_row_support(&self, row: usize) -> Support {
        let mut support = Support { clip_widths: None, ..self.get_source_supports(row)[0].clone() };
        for operation in self.get_operations() {
            match operation.get_row_operation(row) {
                RowOperation::Map(step) => support.apply_step(step),
                RowOperation::SetToZero => {
                    support.set_lattice(Lattice::from_step_and_value(support.step(), 0.0));
                    support.apply_clip([0.0; 2]);
                }
                RowOperation::Clip(bounds) => support.apply_clip(bounds),
                RowOperation::Truncate(bounds, closed) => support.apply_truncation(bounds, closed),
            }
        }
        support
    }

    pub(super) fn compute_common_support(&self) -> Support {
        let supports = (0..self.len()).map(|row| self.compute_row_support(row));
        let common = supports.reduce(|mut common, support| {
            common.include_support(&support);
            common
        });
        common.unwrap_or_else(|| Support::clone(&self.support))
    }
}
