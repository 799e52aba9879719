//! The equally spaced values of a discrete outcome, and conversions between values and indices.

/// An index this close to a multiple of ½ is that multiple: 0.1 + 0.2 is index 3 for a step of 0.1.
const INDEX_TOLERANCE: f64 = 1e-9;
const MAX_DECIMAL_DIGITS: i32 = 9;
/// The range of steps in which the index of every predicted value is finite.
const STEP_RANGE: std::ops::RangeInclusive<f64> = 1e-100..=1e100;

/// The values `origin + step * k` for every integer index k.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lattice {
    step: f64,
    origin: f64,
    /// `origin` and `step` as fractions of `denominator`, a power of ten. Dividing last gives the
    /// `f64` that is nearest to a decimal value.
    numerators: [f64; 2],
    denominator: f64,
}

impl Lattice {
    pub const INTEGERS: Self =
        Self { step: 1.0, origin: 0.0, numerators: [0.0, 1.0], denominator: 1.0 };

    /// Returns the reason as the error if `step` or `origin` is out of range.
    pub fn new(step: f64, origin: f64) -> Result<Self, String> {
        if !STEP_RANGE.contains(&step) {
            return Err(format!("step must be from 1e-100 to 1e100, got {step}"));
        }
        if !(0.0..=1e15 * step).contains(&origin.abs()) {
            return Err(format!("origin must be within 1e15 steps of 0, got {origin}"));
        }
        let is_exact = |denominator: &f64| {
            [origin, step].iter().all(|value| (value * denominator).round() / denominator == *value)
        };
        let mut powers = (0..=MAX_DECIMAL_DIGITS).map(|digits| f64::from(10i32.pow(digits as u32)));
        let (numerators, denominator) = match powers.find(is_exact) {
            Some(power) => ([origin, step].map(|value| (value * power).round()), power),
            None => ([origin, step], 1.0),
        };
        Ok(Self { step, origin, numerators, denominator })
    }

    pub fn step(&self) -> f64 {
        self.step
    }

    pub fn origin(&self) -> f64 {
        self.origin
    }

    /// Whether the values are the integers, and equal their indices.
    #[inline]
    pub fn is_identity(&self) -> bool {
        self.step == 1.0 && self.origin == 0.0
    }

    /// Returns the index of `value`, which is fractional between two values of the lattice.
    #[inline]
    pub fn to_index(self, value: f64) -> f64 {
        if self.is_identity() {
            return value;
        }
        let index = (value - self.origin) / self.step;
        let rounding_error = 2.0 * f64::EPSILON * (value.abs() + self.origin.abs()) / self.step;
        let nearest = (2.0 * index).round() / 2.0;
        if (index - nearest).abs() <= INDEX_TOLERANCE + rounding_error { nearest } else { index }
    }

    #[inline]
    pub fn to_value(self, index: f64) -> f64 {
        if self.is_identity() {
            return index;
        }
        (self.numerators[0] + self.numerators[1] * index) / self.denominator
    }

    #[inline]
    pub fn contains(&self, value: f64) -> bool {
        self.to_index(value).fract() == 0.0
    }
}
