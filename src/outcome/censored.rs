//! The support of a censored outcome, as far as the imputation of its values needs it: the lattice of
//! an integer outcome, and any bounds.

use super::OutcomeSpec;
use crate::Result;
use crate::base::error::bail;
use crate::data::{Censored, Sample};
use crate::distribution::Lattice;

/// Converts between an outcome and a continuous *coordinate*: the outcome itself, or on a lattice its
/// index, where each value covers half a unit on each side.
pub(crate) struct CensoredSupport {
    lattice: Option<Lattice>,
    /// The inclusive bounds of the outcome; infinite if there is none.
    bounds: [f64; 2],
}

impl CensoredSupport {
    /// Returns the declared support, or infers the lattice from the exact values among `y`, which has
    /// one element for each row of `sample`. Fails at a row that the declared support excludes.
    pub fn fit(spec: &OutcomeSpec, name: &str, y: &[Censored], sample: &Sample) -> Result<Self> {
        let exact_rows: Vec<u32> =
            (0..y.len() as u32).filter(|&row| y[row as usize].is_exact()).collect();
        let values: Vec<f64> = exact_rows.iter().map(|&row| y[row as usize].lower).collect();
        let support = spec.fit_support(name, &values, &sample.select_rows(&exact_rows))?;
        let mut fitted = Self {
            lattice: support.integer.then_some(support.lattice),
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
        };
        if support.declared {
            fitted.bounds = [
                support.lower.unwrap_or(fitted.bounds[0]),
                support.upper.unwrap_or(fitted.bounds[1]),
            ];
        }
        let is_excluded = |&value: &Censored| {
            let Censored { lower, upper, .. } = fitted.restrict_range(value);
            lower > upper
        };
        let is_positive =
            |value: &Censored| value.upper > 0.0 && !(f64::MIN..0.0).contains(&value.lower);
        match y.iter().position(is_excluded) {
            Some(index) if support.declared => bail!(
                Input,
                "{name} is {} at row {}; that range has no value of the declared outcome",
                y[index],
                sample.rows().get(index)
            ),
            Some(_) => fitted.lattice = None,
            // Counts below a detection limit are not negative.
            None if support.integer && !support.declared && y.iter().all(is_positive) => {
                fitted.bounds[0] = 0.0;
            }
            None => {}
        }
        Ok(fitted)
    }

    /// Returns `value` with each finite end moved inward to a value of the support. An open end stays
    /// open, unless the other end is at the bound. The lower end is at least the entry.
    fn restrict_range(&self, value: Censored) -> Censored {
        if value.is_exact() {
            return value;
        }
        let above_entry =
            if value.entry < value.upper { value.entry.next_up() } else { value.entry };
        let mut lower =
            if value.is_truncated() { value.lower.max(above_entry) } else { value.lower };
        let mut upper = value.upper;
        let [min, max] = self.bounds;
        if lower.is_finite() || upper <= min {
            lower = lower.max(min);
        }
        if upper.is_finite() || lower >= max {
            upper = upper.min(max);
        }
        if let Some(lattice) = self.lattice {
            // The lattice tolerates a rounding error, but the next float marks an exclusive end.
            let index = lattice.to_index(lower).ceil();
            lower = lattice.to_value(index + f64::from(lattice.to_value(index).next_up() == lower));
            upper = lattice.to_value(lattice.to_index(upper).floor());
        }
        Censored { lower, upper, ..value }
    }

    /// Returns the coordinates of `value`, with its entry at or below its lower end.
    pub fn convert_to_coordinates(&self, value: Censored) -> Censored {
        let mut range = self.restrict_range(value);
        if let Some(lattice) = self.lattice {
            let indices = range.map_ends(|end| lattice.to_index(end));
            range = Censored::between(indices.lower - 0.5, indices.upper + 0.5)
                .with_entry(indices.entry.floor() + 0.5);
        }
        range.with_entry(range.entry.min(range.lower))
    }

    /// Returns the coordinates of the support's bounds.
    pub fn get_coordinate_bounds(&self) -> [f64; 2] {
        let Some(lattice) = self.lattice else { return self.bounds };
        [
            lattice.to_index(self.bounds[0]).ceil() - 0.5,
            lattice.to_index(self.bounds[1]).floor() + 0.5,
        ]
    }

    /// Returns the outcome at `coordinate`, within the coordinates `range`.
    pub fn convert_to_value(&self, coordinate: f64, range: Censored) -> f64 {
        let [min, max] = self.get_coordinate_bounds();
        let [lower, upper] = [range.lower.max(min), range.upper.min(max)];
        match self.lattice {
            // Adding 0 turns −0 into +0.
            Some(lattice) => {
                lattice.to_value(coordinate.round().min(upper - 0.5).max(lower + 0.5)) + 0.0
            }
            None => coordinate.min(upper).max(lower),
        }
    }
}
