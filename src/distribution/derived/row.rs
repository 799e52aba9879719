//! One row of a derived distribution: how it is loaded, and its densities, probabilities and
//! quantiles, which are those of its base variable at the corresponding point.

use super::Operation;
use super::value_map::{MapStep, ValueMap};
use crate::distribution::{Distribution, RowDistribution};

/// A reusable buffer that holds one row of any [`Distribution`] at a time. Its methods have the
/// same contracts as those of [`RowDistribution`].
pub(in crate::distribution) struct DerivedRow<'d> {
    distribution: &'d Distribution,
    /// The variable of which the outcome is an increasing function.
    pub base: RowDistribution<'d>,
    pub(super) map: ValueMap,
    /// Whether a truncation left no mass.
    pub(super) has_empty_range: bool,
}

/// An [`Operation`] with the operands of one row.
pub(super) enum RowOperation {
    Map(MapStep),
    SetToZero,
    Clip([f64; 2]),
    Truncate([f64; 2], [bool; 2]),
}

impl Operation {
    #[inline]
    pub(super) fn get_row_operation(&self, row: usize) -> RowOperation {
        RowOperation::Map(match self {
            Self::Add(term) => MapStep::Add(term.get_value(row)),
            Self::Subtract(term) => MapStep::Add(-term.get_value(row)),
            Self::Multiply(factor) if factor.get_value(row) == 0.0 => {
                return RowOperation::SetToZero;
            }
            Self::Multiply(factor) => MapStep::Multiply(factor.get_value(row)),
            Self::Divide(divisor) => MapStep::Divide(divisor.get_value(row)),
            Self::Exp => MapStep::Exp,
            Self::Clip { lower, upper } => {
                return RowOperation::Clip([lower.get_value(row), upper.get_value(row)]);
            }
            Self::Truncate { lower, upper, closed } => {
                return RowOperation::Truncate(
                    [lower.get_value(row), upper.get_value(row)],
                    *closed,
                );
            }
        })
    }
}

impl<'d> DerivedRow<'d> {
    pub fn new(distribution: &'d Distribution) -> Self {
        let base = RowDistribution::new(&distribution.support);
        Self { distribution, base, map: ValueMap::default(), has_empty_range: false }
    }

    /// Loads `row`, without rounding an integer outcome.
    pub fn load(&mut self, row: usize) {
        let supports = self.distribution.get_source_supports(row);
        self.base.support = supports[0];
        match self.distribution.get_stored_rows() {
            Some(rows) => rows[row].copy_to(&mut self.base),
            None => self.distribution.load_segments(row, &mut self.base),
        }
        self.map.reset();
        self.has_empty_range = false;
        for operation in self.distribution.get_operations() {
            match operation.get_row_operation(row) {
                RowOperation::Map(step) => {
                    if step == MapStep::Exp {
                        self.base.heavy_tails = [false; 2];
                        self.lighten_upper_tail();
                    }
                    self.map.push_step(step);
                    if step.is_decreasing() {
                        self.base.mirror_segments();
                        self.base.support = supports[usize::from(self.map.is_mirrored)];
                    }
                }
                RowOperation::SetToZero => self.set_constant(0.0),
                RowOperation::Clip([lower, upper]) => {
                    self.clip_end(0, lower);
                    self.clip_end(1, upper);
                }
                RowOperation::Truncate(bounds, closed) => self.truncate(bounds, closed),
            }
        }
        self.base.update_cumulative_masses();
    }

    pub fn round_if_integer(&mut self) {
        self.base.round_if_integer();
    }

    #[inline]
    pub fn to_value(&self, point: f64) -> f64 {
        self.map.to_value(point)
    }

    #[inline]
    pub(super) fn to_point(&self, value: f64) -> f64 {
        self.map.to_point(value, self.base.support)
    }

    /// Returns the value at the upper edge of the last segment.
    pub(super) fn get_max_value(&self) -> f64 {
        self.to_value(self.base.segments.last_edge())
    }

    pub fn pmf(&self, y: f64) -> f64 {
        self.base.pmf(self.to_point(y))
    }

    pub fn logpdf(&self, y: f64) -> f64 {
        let (point, support) = (self.to_point(y), self.base.support);
        if point.is_infinite() {
            return f64::NEG_INFINITY;
        }
        let is_discrete = support.integer
            || support.find_atom_index(point).is_some()
            || self.base.pmf(point) > 0.0;
        self.base.logpdf(point) - if is_discrete { 0.0 } else { self.map.compute_log_slope(point) }
    }

    pub fn cdf(&self, y: f64) -> f64 {
        self.base.cdf(self.to_point(y))
    }

    pub fn sf(&self, y: f64) -> f64 {
        if y >= self.map.bounds[1] { 0.0 } else { self.base.sf(self.to_point(y)) }
    }

    #[inline]
    pub fn quantile(&self, level: f64) -> f64 {
        self.to_value(self.base.quantile(level))
    }
}
