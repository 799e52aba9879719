//! The errors for a training column that holds numbers or times, but has no single reading. As
//! categories, its values would teach a model almost nothing.

use rustc_hash::FxHashSet;

use super::infer::TextValue;
use super::numbers::{is_currency, parse_number, split_number};
use super::times::resembles_time;
use super::{DateOrder, NumberStyle, TextFormat};
use crate::data::IntegerType;
use crate::{Error, Result};

/// At most this many evenly spaced values decide whether a column resembles numbers or times.
const MAX_PROBES: usize = 1000;
/// At most one in this many distinct values may not resemble them.
const VALUES_PER_EXCEPTION: usize = 10;
/// With more kinds of letters than this beside integers, a column holds codes such as `85123A`.
const MAX_IRREGULAR_FORMS: usize = 3;

/// Returns the error for a `value` that `format` and its counterpart read differently.
pub(super) fn build_ambiguity_error(name: &str, value: &TextValue, format: &TextFormat) -> Error {
    let problem = match format {
        TextFormat::Time { .. } => "and no date shows whether the day or the month comes first",
        _ => "whose separator could mark either decimals or thousands",
    };
    build_error(name, value, problem, format)
}

/// Fails if nearly all `values`, which no format reads, resemble times or numbers. Weaker
/// evidence suffices if they are too rare to learn as categories, which `is_sparse` tells.
pub(super) fn reject_near_miss(name: &str, values: &[TextValue], is_sparse: bool) -> Result<()> {
    let probes: Vec<&str> = values
        .iter()
        .step_by(values.len().div_ceil(MAX_PROBES))
        .map(|value| &*value.text)
        .collect();
    let is_prevalent = |predicate: fn(&str) -> bool| {
        let max_exceptions = probes.len() / VALUES_PER_EXCEPTION;
        probes.iter().filter(|text| !predicate(text)).nth(max_exceptions).is_none()
    };
    let formats = if is_prevalent(resembles_time) || (is_sparse && is_prevalent(contains_date)) {
        list_time_formats()
    } else if (is_prevalent(resembles_number) && !holds_codes(values))
        || (is_sparse && (is_prevalent(contains_amount) || is_prevalent(is_mixed_quantity)))
    {
        list_number_formats(probes[probes.len() / 2])
    } else {
        return Ok(());
    };
    // Report the first exception to the format that reads the most values.
    let count_unread = |format: &&TextFormat| {
        probes.iter().filter(|text| format.parse_text(text).is_none()).count()
    };
    let format = formats.iter().min_by_key(count_unread).unwrap_or(&formats[0]);
    let is_read = |value: &&TextValue| format.parse_text(&value.text).is_some();
    let has_unit =
        |value: &TextValue| split_number(&value.text).map(|parts| !parts.unit.is_empty());
    let exception = (values.iter().find(|value| !is_read(value)))
        .or_else(|| values.iter().find(|value| has_unit(value) != has_unit(&values[0])))
        .unwrap_or(&values[0]);
    let regular = values.iter().filter(is_read).find(|value| value.text != exception.text);
    let problem = match regular {
        Some(value) => format!("which is not in the format of values such as {:?}", value.text),
        None => "whose format is ambiguous or unknown".to_owned(),
    };
    Err(build_error(name, exception, &problem, format))
}

fn build_error(name: &str, value: &TextValue, problem: &str, format: &TextFormat) -> Error {
    let remedy = match format {
        TextFormat::Time { .. } => {
            "convert the column with an explicit format (str.strptime in Polars, to_datetime in pandas)"
        }
        _ => "convert the column to numbers",
    };
    Error::Input(format!(
        "column {name:?} holds the string {:?} at row {}, {problem}; {remedy}, or list it in \
         categorical_features if it holds categories",
        value.text, value.first_row
    ))
}

fn resembles_number(text: &str) -> bool {
    let text = text.trim_start_matches(['<', '>', '=', '~', '≤', '≥', ' ']);
    let unit = split_number(text).map_or("", |parts| parts.unit);
    [NumberStyle::Plain, NumberStyle::DecimalPoint, NumberStyle::DecimalComma]
        .into_iter()
        .any(|style| parse_number(text, style, unit).is_some())
}

/// Whether `text` has a year, and a time of day or the shape of `3 März 2024`, in any language.
fn contains_date(text: &str) -> bool {
    let numbers: Vec<&str> =
        text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect();
    let is_year = |digits: &&str| digits.len() == 4 && ["19", "20"].contains(&&digits[..2]);
    let is_day = |digits: &str| matches!(digits.parse(), Ok(1..=31));
    match numbers[..] {
        [day, year] => is_day(day) && is_year(&year) && text.contains(' '),
        // A date and an hour.
        [year, month, day, hour]
            if is_year(&year) && is_day(month) && is_day(day) && hour.len() == 2 =>
        {
            text.contains([' ', 'T'])
        }
        _ => {
            numbers.len() >= 4
                && numbers.iter().any(is_year)
                && text.contains(':')
                && !text.contains("//")
        }
    }
}

/// Whether `text` is one number with decimals or a currency, amid other characters. A letter that
/// is attached before it, as in `E11.9`, makes it a code.
fn contains_amount(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let (Some(start), Some(last)) = (text.find(is_digit), text.rfind(is_digit)) else {
        return false;
    };
    let (prefix, number) = (&text[..start], &text[start..=last]);
    !prefix.ends_with(char::is_alphabetic)
        && (number.contains(['.', ',']) || is_currency(prefix.trim()))
        && resembles_number(number)
}

/// Whether `text` has multiple numbers, each with a unit, as `1h 30m` and `5 ft 11 in` do.
fn is_mixed_quantity(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let units: Vec<&str> = text.split(is_digit).filter(|unit| !unit.is_empty()).collect();
    let is_unit = |unit: &&str| {
        let word = unit.trim_matches([' ', ',']);
        !word.is_empty() && word.chars().all(char::is_lowercase)
    };
    text.starts_with(is_digit)
        && !text.ends_with(is_digit)
        && text.contains(' ')
        && units.len() > 1
        && units.iter().all(is_unit)
}

/// Whether `values` are mostly integers, and the letters beside the others are not units or typos.
fn holds_codes(values: &[TextValue]) -> bool {
    let texts = values.iter().map(|value| &*value.text);
    let fraction_count = texts.clone().filter(|text| text.contains(['.', ','])).count();
    // `12 kg` and `15 kg` have one form, whereas `C12` and `C15` are two codes.
    let forms: FxHashSet<&str> = texts
        .filter(|text| text.contains(char::is_alphabetic))
        .map(|text| split_number(text).map_or(text, |parts| parts.unit))
        .collect();
    2 * fraction_count < values.len() && forms.len() > MAX_IRREGULAR_FORMS
}

fn list_time_formats() -> Vec<TextFormat> {
    use IntegerType::{Duration, Instant, LocalTime, TimeOfDay};
    let build_formats = |integer_type| {
        [DateOrder::DayFirst, DateOrder::MonthFirst]
            .map(|order| TextFormat::Time { integer_type, date_order: Some(order) })
    };
    [LocalTime, Instant, TimeOfDay, Duration].into_iter().flat_map(build_formats).collect()
}

/// Returns the number formats with the unit of `example`.
fn list_number_formats(example: &str) -> Vec<TextFormat> {
    let unit = split_number(example).map_or("", |parts| parts.unit);
    [NumberStyle::Plain, NumberStyle::DecimalPoint, NumberStyle::DecimalComma]
        .map(|style| TextFormat::Number { style, unit: unit.to_owned() })
        .into()
}
