//! Reads strings that denote numbers or times, as a CSV reader leaves them when one cell of a column
//! is not a value. A fit infers a [`TextFormat`], and its schema applies that format to later tables.

mod infer;
mod labels;
mod markers;
mod numbers;
mod parsed;
mod rejection;
#[cfg(test)]
mod tests;
mod times;

pub(super) use infer::infer_text_format;
pub(crate) use labels::LabelSet;
pub(super) use labels::format_number_label;
pub(crate) use markers::is_missing_marker;
use markers::{has_digit, normalize_text};
pub(crate) use numbers::NumberStyle;
pub(crate) use parsed::OrderedValues;
pub(super) use parsed::{ParsedValues, build_text_error};
pub(crate) use times::DateOrder;

use super::IntegerType;

/// How the strings of an ordered feature denote its values.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TextFormat {
    /// Numbers, with an optional `unit` such as `$` or `kg`, which is empty if there is none.
    Number { style: NumberStyle, unit: String },
    /// Times. Without a `date_order`, dates such as 01/02/2024 are not read.
    Time { integer_type: IntegerType, date_order: Option<DateOrder> },
    /// The levels of an ordered categorical in increasing order. A level's value is its index.
    Ordinal(LabelSet),
}

/// The value that one string denotes. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scalar {
    Missing,
    Integer(i128),
    Float(f64),
}

impl Scalar {
    pub fn to_float(self) -> f64 {
        match self {
            Self::Missing => f64::NAN,
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl TextFormat {
    /// Returns the format that reads the unambiguous spellings of `integer_type`.
    pub fn from_type(integer_type: IntegerType) -> Self {
        match integer_type {
            IntegerType::Number => Self::Number { style: NumberStyle::Plain, unit: String::new() },
            _ => Self::Time { integer_type, date_order: None },
        }
    }

    /// Returns what the parsed values represent.
    pub fn get_integer_type(&self) -> IntegerType {
        match self {
            Self::Time { integer_type, .. } => *integer_type,
            _ => IntegerType::Number,
        }
    }

    /// Returns `None` if `text` is neither a value in this format nor a missing marker.
    pub fn parse_text(&self, text: &str) -> Option<Scalar> {
        let value = match self {
            Self::Ordinal(levels) => {
                levels.find_variant(text).map(|index| Scalar::Integer(index as i128))
            }
            Self::Number { style, unit } => {
                numbers::parse_number(&normalize_text(text), *style, unit)
            }
            Self::Time { integer_type, date_order } => {
                times::parse_time(&normalize_text(text), *integer_type, *date_order)
                    .map(Scalar::Integer)
            }
        };
        value.or_else(|| is_missing_marker(text).then_some(Scalar::Missing))
    }
}

/// Reads a number without separators or a unit, a boolean or a missing marker.
pub(crate) fn parse_plain_number(text: &str) -> Option<Scalar> {
    TextFormat::from_type(IntegerType::Number).parse_text(text)
}

/// Returns the format of the strings of an outcome or a weight, whose schema is not stored. It is
/// plain unless they have a unit or separators that no subset of them would be misread with.
#[cfg(feature = "python")]
pub(crate) fn infer_vector_format(texts: &[&str]) -> TextFormat {
    let plain_format = TextFormat::from_type(IntegerType::Number);
    if texts.iter().all(|text| plain_format.parse_text(text).is_some()) {
        return plain_format;
    }
    let values: Vec<_> = (texts.iter().filter(|text| has_digit(text) && !is_missing_marker(text)))
        .map(|text| infer::TextValue { text: normalize_text(text), first_row: 0 })
        .collect();
    // Alone, `1.234` would be read as a plain number.
    let lacks_comma = |text: &&str| text.contains('.') && !text.contains(',');
    match infer::infer_number_format("", &values) {
        Ok(Some(TextFormat::Number { style: NumberStyle::DecimalComma, .. }))
            if texts.iter().filter(|text| has_digit(text)).any(lacks_comma) =>
        {
            plain_format
        }
        Ok(Some(format)) => format,
        _ => plain_format,
    }
}

/// Whether a fit would read these strings as numbers.
#[cfg(feature = "python")]
pub(crate) fn holds_numbers(codes: &[u32], levels: &[String]) -> bool {
    let sample = super::Sample::from_validated(codes.len(), None, None);
    levels.iter().any(|level| has_digit(level))
        && matches!(
            infer_text_format("", codes, levels, &sample),
            Ok(Some(TextFormat::Number { .. }))
        )
}
