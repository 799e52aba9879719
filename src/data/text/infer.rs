//! Decides whether a training column of strings holds numbers, times or categories.

use std::borrow::Cow;

use super::numbers::{is_currency, parse_boolean, split_number};
use super::rejection::{build_ambiguity_error, reject_near_miss};
use super::{DateOrder, NumberStyle, TextFormat, has_digit, is_missing_marker, normalize_text};
use crate::Result;
use crate::base::memory::MemoryReserve;
use crate::data::{IntegerType, MISSING_CODE, Sample};

/// A level needs this many rows for a model to learn its effect as a category.
const MIN_LEVEL_ROWS: f64 = 4.0;
/// Up to this many repeated levels lose little as categories.
const MAX_FEW_LEVELS: usize = 32;
/// A column of values has at least this many distinct values for each word, such as `pending`.
const MIN_VALUES_PER_WORD: usize = 5;
/// Digit strings that all have the same length of at least this are codes, such as postal codes.
const MIN_CODE_LENGTH: usize = 5;
/// If this many distinct digit strings all are dates, such as `20240131`, they are not codes.
const MIN_COMPACT_DATES: usize = 12;
/// Longer digit strings do not fit in 64 bits.
const MAX_INTEGER_LENGTH: usize = 19;
/// Amounts in these currencies are written with a decimal point.
const DECIMAL_POINT_CURRENCIES: [&str; 6] = ["$", "US$", "USD", "£", "¥", "₹"];

/// A distinct string that has a digit.
pub(super) struct TextValue<'t> {
    pub text: Cow<'t, str>,
    pub first_row: usize,
}

/// The distinct strings of a column's training rows, by kind.
#[derive(Default)]
struct TextSummary<'t> {
    /// In order of first appearance, which does not depend on the order of the column's levels.
    values: Vec<TextValue<'t>>,
    /// The strings that have no digit and are not missing markers.
    words: Vec<Cow<'t, str>>,
    /// Whether a missing marker or padding explains why a CSV reader returned strings.
    has_marker_or_padding: bool,
    /// Whether most rows with a value belong to levels that are too rare to learn as categories.
    is_sparse: bool,
}

/// Returns the format of the column `name`, or `None` if it holds categories. Fails if it holds
/// numbers or times that have no single reading.
pub(in crate::data) fn infer_text_format(
    name: &str,
    codes: &[u32],
    levels: &[String],
    sample: &Sample,
) -> Result<Option<TextFormat>> {
    let is_boolean = |text: &str| parse_boolean(&normalize_text(text)).is_some();
    if !levels.iter().any(|level| has_digit(level) || is_boolean(level)) {
        return Ok(None);
    }
    // A vector that grows holds up to three times its items.
    let _reserve = MemoryReserve::new(levels.len(), 3 * size_of::<TextValue>())?;
    let summary = TextSummary::new(codes, levels, sample);
    let (values, words) = (&summary.values[..], &summary.words);
    let plain_format = TextFormat::from_type(IntegerType::Number);
    if values.is_empty() {
        let holds_booleans = !words.is_empty() && words.iter().all(|word| is_boolean(word));
        return Ok(holds_booleans.then_some(plain_format));
    }
    if words.len() * MIN_VALUES_PER_WORD > values.len() {
        return Ok(None);
    }
    if summary.holds_digit_codes() {
        return if values.len() < MIN_COMPACT_DATES {
            Ok(None)
        } else {
            infer_time_format(name, values)
        };
    }
    if reads_all(&plain_format, values) {
        // Among a few numbers, a word such as `studio` is a level.
        return Ok((words.is_empty() || !summary.has_few_levels()).then_some(plain_format));
    }
    let time_format = infer_time_format(name, values)?;
    if time_format.is_some() || summary.has_few_levels() {
        return Ok(time_format);
    }
    let number_format = infer_number_format(name, values)?;
    if number_format.is_none() {
        reject_near_miss(name, values, summary.is_sparse)?;
    }
    Ok(number_format)
}

impl<'t> TextSummary<'t> {
    fn new(codes: &[u32], levels: &'t [String], sample: &Sample) -> Self {
        let (mut row_counts, mut first_rows) = (vec![0.0; levels.len()], vec![]);
        let rows = sample.get_fit_rows();
        for row in (0..rows.len()).map(|index| rows.get(index)) {
            if codes[row] != MISSING_CODE {
                let row_count = &mut row_counts[codes[row] as usize];
                first_rows.extend((*row_count == 0.0).then_some(row));
                *row_count += 1.0;
            }
        }
        let weights = sample.sum_weights_by_code(codes, levels.len());

        let (mut summary, mut rare_excess) = (Self::default(), 0.0);
        for first_row in first_rows {
            let code = codes[first_row] as usize;
            let (level, text) = (&levels[code], normalize_text(&levels[code]));
            if is_missing_marker(level) {
                summary.has_marker_or_padding = true;
            } else if has_digit(level) {
                summary.has_marker_or_padding |= text.len() != level.len();
                summary.values.push(TextValue { text, first_row });
                let weight = f64::max(row_counts[code], weights[code]);
                rare_excess += if weight < MIN_LEVEL_ROWS { weight } else { -weight };
            } else {
                summary.words.push(text);
            }
        }
        Self { is_sparse: rare_excess > 0.0, ..summary }
    }

    fn has_few_levels(&self) -> bool {
        self.values.len() <= MAX_FEW_LEVELS && !self.is_sparse
    }

    /// Whether the values are digit strings that identify categories. A CSV reader returns integers
    /// for digits, so they are codes unless the column shows why it did not, or they rarely repeat.
    fn holds_digit_codes(&self) -> bool {
        let iter_digits = || self.values.iter().map(|value| value.text.trim_start_matches('+'));
        if !iter_digits().all(|digits| digits.bytes().all(|byte| byte.is_ascii_digit())) {
            return false;
        }
        let is_never_number = |digits: &str| {
            (digits.len() > 1 && digits.starts_with('0')) || digits.len() > MAX_INTEGER_LENGTH
        };
        if iter_digits().any(is_never_number) {
            return true;
        }
        let length = iter_digits().next().map_or(0, str::len);
        let has_fixed_length =
            length >= MIN_CODE_LENGTH && iter_digits().all(|digits| digits.len() == length);
        let repeats = !self.is_sparse || self.values.len() <= MAX_FEW_LEVELS;
        !self.has_marker_or_padding && (has_fixed_length || (repeats && self.words.is_empty()))
    }
}

fn reads_all(format: &TextFormat, values: &[TextValue]) -> bool {
    values.iter().all(|value| format.parse_text(&value.text).is_some())
}

/// Returns the first of `values` that the two `formats` read differently.
fn find_disagreement<'v>(
    [format, other_format]: &[TextFormat; 2],
    values: &'v [TextValue],
) -> Option<&'v TextValue<'v>> {
    values
        .iter()
        .find(|value| format.parse_text(&value.text) != other_format.parse_text(&value.text))
}

fn infer_time_format(name: &str, values: &[TextValue]) -> Result<Option<TextFormat>> {
    use IntegerType::{Duration, Instant, LocalTime, TimeOfDay};
    let mut unambiguous =
        [LocalTime, Instant, TimeOfDay, Duration].map(TextFormat::from_type).into_iter();
    if let Some(format) = unambiguous.find(|format| reads_all(format, values)) {
        return Ok(Some(format));
    }
    for integer_type in [LocalTime, Instant] {
        let formats = [DateOrder::DayFirst, DateOrder::MonthFirst]
            .map(|order| TextFormat::Time { integer_type, date_order: Some(order) });
        match formats.each_ref().map(|format| reads_all(format, values)) {
            [false, false] => {}
            [true, true] => {
                let value = find_disagreement(&formats, values).unwrap_or(&values[0]);
                return Err(build_ambiguity_error(name, value, &formats[0]));
            }
            [_, is_month_first] => return Ok(formats.into_iter().nth(is_month_first.into())),
        }
    }
    Ok(None)
}

/// Returns the format of numbers that have separators or a unit.
pub(super) fn infer_number_format(name: &str, values: &[TextValue]) -> Result<Option<TextFormat>> {
    let mut units =
        values.iter().map_while(|value| split_number(&value.text)).map(|parts| parts.unit);
    let unit = units.clone().find(|unit| !unit.is_empty()).unwrap_or_default();
    // Beside `900`, the `k` of `5k` is a factor.
    if !is_currency(unit) && units.any(|other_unit| other_unit != unit) {
        return Ok(None);
    }
    let formats = [NumberStyle::DecimalPoint, NumberStyle::DecimalComma]
        .map(|style| TextFormat::Number { style, unit: unit.to_owned() });
    let has_decimal_comma = match formats.each_ref().map(|format| reads_all(format, values)) {
        [false, false] => return Ok(None),
        [true, true] => match find_disagreement(&formats, values) {
            None => false,
            Some(value) if has_group_separators(values) => value.text.contains('.'),
            Some(_) if DECIMAL_POINT_CURRENCIES.contains(&unit) => false,
            Some(value) => return Err(build_ambiguity_error(name, value, &formats[0])),
        },
        [_, has_decimal_comma] => has_decimal_comma,
    };
    Ok(formats.into_iter().nth(has_decimal_comma.into()))
}

/// Whether the separator in numbers such as `1,250` groups digits. Decimals are written either with
/// a fixed count or without trailing zeros, so `1,250` and `900` do not both occur among them.
fn has_group_separators(values: &[TextValue]) -> bool {
    let parts = values.iter().filter_map(|value| split_number(&value.text));
    let mut magnitudes = parts.map(|parts| parts.magnitude);
    let has_separator = |magnitude: &str| magnitude.contains([',', '.']);
    magnitudes.clone().any(|magnitude| !has_separator(magnitude) && magnitude != "0")
        && magnitudes.any(|magnitude| has_separator(magnitude) && magnitude.ends_with('0'))
}
