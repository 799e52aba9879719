//! The typed storage of a column. Values are borrowed wherever their layout allows.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::data::RowSelection;

/// Maximum number of rows that [`Values::has_frequent_missing`] reads.
const MAX_MISSING_PROBES: usize = 8192;
/// The code of a missing label in [`Values::Labels`].
pub const MISSING_CODE: u32 = u32::MAX;

/// Every `stride`th item of a slice: a contiguous column, or one column of a row-major matrix.
#[derive(Clone, Copy, Debug)]
pub struct Strided<'a, T> {
    items: &'a [T],
    stride: usize,
}

impl<'a, T: Copy> Strided<'a, T> {
    /// Items `0`, `stride`, `2 * stride`, ... of `items`. A stride of 0 is treated as 1.
    pub fn new(items: &'a [T], stride: usize) -> Self {
        Self { items, stride: stride.max(1) }
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> T {
        self.items[row * self.stride]
    }

    fn len(&self) -> usize {
        self.items.len().div_ceil(self.stride)
    }
}

/// What the integers of a column represent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum IntegerType {
    /// Numbers with no time unit.
    Number,
    /// Time since 1970-01-01 with no time zone: dates and naive datetimes.
    LocalTime,
    /// Time since 1970-01-01 UTC: datetimes with a time zone.
    Instant,
    /// A length of time.
    Duration,
    /// Time since midnight.
    TimeOfDay,
}

/// The values of a column.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Values<'a> {
    /// Double-precision numbers. NaN is missing.
    F64(Strided<'a, f64>),
    /// Single-precision numbers. NaN is missing.
    F32(Strided<'a, f32>),
    /// Signed integers and times.
    Integer {
        /// One integer for each row.
        values: Strided<'a, i64>,
        /// `false` marks a missing row.
        validity: Option<&'a [bool]>,
        /// What the integers represent.
        integer_type: IntegerType,
        /// The resolution of a time; 1 for [`IntegerType::Number`].
        nanoseconds_per_unit: i64,
    },
    /// Integers that may exceed `i64::MAX`.
    Unsigned {
        /// One integer for each row.
        values: Strided<'a, u64>,
        /// `false` marks a missing row.
        validity: Option<&'a [bool]>,
    },
    /// Dictionary-encoded categories. A model matches them by label, not by code.
    Labels {
        /// Each row's index into `levels`, or [`MISSING_CODE`].
        codes: Cow<'a, [u32]>,
        /// The labels, in any order; some may be unused.
        levels: Cow<'a, [String]>,
    },
    /// This many rows, all missing and of no type.
    Missing(usize),
}

impl Values<'_> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::F64(values) => values.len(),
            Self::F32(values) => values.len(),
            Self::Integer { values, .. } => values.len(),
            Self::Unsigned { values, .. } => values.len(),
            Self::Labels { codes, .. } => codes.len(),
            Self::Missing(row_count) => *row_count,
        }
    }

    #[inline]
    pub(in crate::data) fn is_missing(&self, row: usize) -> bool {
        match *self {
            Self::F64(values) => values.get(row).is_nan(),
            Self::F32(values) => values.get(row).is_nan(),
            Self::Integer { validity, .. } | Self::Unsigned { validity, .. } => {
                !is_present(validity, row)
            }
            Self::Labels { ref codes, .. } => codes[row] == MISSING_CODE,
            Self::Missing(_) => true,
        }
    }

    /// Whether any of `rows` is missing.
    pub(in crate::data) fn has_missing(&self, rows: RowSelection) -> bool {
        (0..rows.len()).any(|index| self.is_missing(rows.get(index)))
    }

    /// Whether any of a few thousand evenly spaced `rows` is missing.
    pub(in crate::data) fn has_frequent_missing(&self, rows: RowSelection) -> bool {
        let stride = rows.len().div_ceil(MAX_MISSING_PROBES);
        (0..rows.len()).step_by(stride).any(|index| self.is_missing(rows.get(index)))
    }

    /// Returns what the values represent: `Number` for floats too, and `None` for labels.
    pub(in crate::data) fn get_integer_type(&self) -> Option<IntegerType> {
        match self {
            Self::Integer { integer_type, .. } => Some(*integer_type),
            Self::Labels { .. } => None,
            _ => Some(IntegerType::Number),
        }
    }

    /// Returns the value of `row` rounded up, with times in nanoseconds; `None` if it is missing or
    /// a label.
    #[inline]
    pub(in crate::data) fn get_integer(&self, row: usize) -> Option<i128> {
        let round_up = |value: f64| (!value.is_nan()).then(|| value.ceil() as i128);
        match *self {
            Self::F64(values) => round_up(values.get(row)),
            Self::F32(values) => round_up(values.get(row).into()),
            Self::Integer { values, validity, nanoseconds_per_unit, .. } => {
                is_present(validity, row)
                    .then(|| i128::from(values.get(row)) * i128::from(nanoseconds_per_unit))
            }
            Self::Unsigned { values, validity } => {
                is_present(validity, row).then(|| values.get(row).into())
            }
            Self::Labels { .. } | Self::Missing(_) => None,
        }
    }

    /// Like [`read_floats`](Self::read_floats), with times in nanoseconds.
    pub(in crate::data) fn read_magnitudes(&self, rows: RowSelection, output: &mut [f64]) {
        match self {
            Self::Integer { nanoseconds_per_unit: 2.., .. } => rows.map_into(output, |row| {
                self.get_integer(row).map_or(f64::NAN, |value| value as f64)
            }),
            _ => self.read_floats(rows, output),
        }
    }

    /// Writes the values of `rows` to `output`, with NaN for missing values and for labels. Times
    /// stay in their own unit.
    pub(in crate::data) fn read_floats(&self, rows: RowSelection, output: &mut [f64]) {
        let mask = |validity, row, value| if is_present(validity, row) { value } else { f64::NAN };
        match *self {
            Self::F64(values) => rows.map_into(output, |row| values.get(row)),
            Self::F32(values) => rows.map_into(output, |row| values.get(row).into()),
            Self::Integer { values, validity, .. } => {
                rows.map_into(output, |row| mask(validity, row, values.get(row) as f64));
            }
            Self::Unsigned { values, validity } => {
                rows.map_into(output, |row| mask(validity, row, values.get(row) as f64));
            }
            Self::Labels { .. } | Self::Missing(_) => output.fill(f64::NAN),
        }
    }
}

/// Whether `row` has a value, in a column with this `validity` mask.
#[inline]
pub(in crate::data) fn is_present(validity: Option<&[bool]>, row: usize) -> bool {
    validity.is_none_or(|validity| validity[row])
}
