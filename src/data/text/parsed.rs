//! A column of strings converted to the numbers or times that it denotes.

use super::{Scalar, TextFormat, has_digit};
use crate::Result;
use crate::base::error::Error;
use crate::base::memory::MemoryReserve;
use crate::data::table::{describe_column_type, encode_as_labels};
use crate::data::{Column, IntegerType, MISSING_CODE, Strided, Values};

/// Integers of a smaller magnitude are exact as floats.
const MAX_EXACT_INTEGER: u128 = 1 << 53;
/// A parsed value and its validity.
const ROW_BYTES: usize = 9;

/// The values of an ordered feature: a caller's own, or those parsed from its strings.
pub(crate) enum OrderedValues<'a> {
    Borrowed(&'a Values<'a>),
    Parsed(Box<ParsedValues>),
}

impl OrderedValues<'_> {
    #[inline]
    pub fn as_values(&self) -> Values<'_> {
        match self {
            Self::Borrowed(values) => (*values).clone(),
            Self::Parsed(parsed) => parsed.as_values(),
        }
    }
}

pub(crate) struct ParsedValues {
    storage: Storage,
    /// The number of rows that are missing because their text is unknown, and not a missing marker.
    pub unknown_count: usize,
}

enum Storage {
    Floats(Vec<f64>),
    Integers { values: Vec<i64>, validity: Vec<bool>, integer_type: IntegerType, unit: i64 },
}

impl ParsedValues {
    /// Reads `column` in the `format` that a fit chose for its strings. Words and unknown levels are
    /// missing, as unseen labels are; other text that is not in the format is an error.
    pub fn from_fitted_format(name: &str, column: &Column, format: &TextFormat) -> Result<Self> {
        let is_ordinal = matches!(format, TextFormat::Ordinal(_));
        Self::new(column, format, |text, row| match is_ordinal || !has_digit(text) {
            true => Ok(()),
            false => Err(build_text_error(name, format.get_integer_type(), text, row)),
        })
    }

    /// Reads the strings of a `column` that held values of `integer_type` in the fit.
    pub fn from_type(name: &str, column: &Column, integer_type: IntegerType) -> Result<Self> {
        let format = TextFormat::from_type(integer_type);
        Self::new(column, &format, |text, row| Err(build_text_error(name, integer_type, text, row)))
    }

    /// `validate_unknown(text, row)` decides whether text that `format` does not read is missing.
    fn new(
        column: &Column,
        format: &TextFormat,
        validate_unknown: impl Fn(&str, usize) -> Result<()>,
    ) -> Result<Self> {
        let (codes, levels) = encode_as_labels(column);
        let _reserve =
            MemoryReserve::new(codes.len() * ROW_BYTES + size_of::<Scalar>() * levels.len(), 1)?;
        let parse_level = |level: &String| match format {
            TextFormat::Ordinal(labels) if column.values.get_integer_type().is_some() => {
                labels.find_number(level).map(|index| Scalar::Integer(index as i128))
            }
            _ => format.parse_text(level),
        };
        let scalars: Vec<Option<Scalar>> = levels.iter().map(parse_level).collect();
        let mut unknown_count = 0;
        for (row, &code) in codes.iter().enumerate() {
            if code != MISSING_CODE && scalars[code as usize].is_none() {
                validate_unknown(&levels[code as usize], row)?;
                unknown_count += 1;
            }
        }
        let storage = Storage::new(&codes, &scalars, format.get_integer_type());
        Ok(Self { storage, unknown_count })
    }

    pub fn as_values(&self) -> Values<'_> {
        match self.storage {
            Storage::Floats(ref values) => Values::F64(Strided::new(values, 1)),
            Storage::Integers { ref values, ref validity, integer_type, unit } => Values::Integer {
                values: Strided::new(values, 1),
                validity: Some(validity),
                integer_type,
                nanoseconds_per_unit: unit,
            },
        }
    }
}

impl Storage {
    /// Stores `scalars[code]` for each of `codes`, in a type that keeps distinct values apart.
    fn new(codes: &[u32], scalars: &[Option<Scalar>], integer_type: IntegerType) -> Self {
        let (mut max_magnitude, mut has_floats) = (0, false);
        for scalar in scalars.iter().flatten() {
            match scalar {
                Scalar::Integer(value) => max_magnitude = max_magnitude.max(value.unsigned_abs()),
                Scalar::Float(_) => has_floats = true,
                Scalar::Missing => {}
            }
        }
        let row_scalars = codes
            .iter()
            .map(|&code| scalars.get(code as usize).copied().flatten().unwrap_or(Scalar::Missing));
        let needs_integers = (MAX_EXACT_INTEGER..=i64::MAX as u128).contains(&max_magnitude);
        if integer_type == IntegerType::Number && (has_floats || !needs_integers) {
            return Self::Floats(row_scalars.map(Scalar::to_float).collect());
        }
        // Nanoseconds overflow beyond the year 2262.
        let fits_in_unit = |unit: &i64| max_magnitude / *unit as u128 <= i64::MAX as u128;
        let unit = [1, 1_000, 1_000_000].into_iter().find(fits_in_unit).unwrap_or(1_000_000_000);
        let (values, validity) = row_scalars
            .map(|scalar| match scalar {
                Scalar::Integer(value) => ((value / i128::from(unit)) as i64, true),
                _ => (0, false),
            })
            .unzip();
        Self::Integers { values, validity, integer_type, unit }
    }
}

/// Returns the error for `text` at `row` of a column that held values of `integer_type` in the fit.
pub(in crate::data) fn build_text_error(
    name: &str,
    integer_type: IntegerType,
    text: &str,
    row: usize,
) -> Error {
    Error::Input(format!(
        "column {name:?} held {} in the fit and holds the string {text:?} at row {row}; correct \
         that value, replace it with a missing value, or convert the column to its original type",
        describe_column_type(Some(integer_type))
    ))
}
