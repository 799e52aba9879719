//! Reads numbers with the standard library, after removing a unit and digit group separators.

use super::Scalar;

const CURRENCY_SYMBOLS: &[char] = &['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '₫', '₱', '฿'];
#[rustfmt::skip]
const CURRENCY_CODES: &[&str] = &[
    "USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "CNY", "INR", "NZD", "HKD", "SGD", "KRW", "SEK",
    "NOK", "DKK", "PLN", "CZK", "HUF", "RUB", "BRL", "MXN", "ZAR", "AED", "SAR", "IDR", "MYR", "THB",
    "VND", "PKR", "BDT", "LKR", "NGN", "KES", "EGP", "RMB",
    "Rs", "Rs.", "Rp", "Rp.", "kr", "kr.", "Fr.", "zł", "Kč", "Ksh", "KSh", "Tk",
];
/// A unit may be a power of one of these, as in `m2` or `kg/m3`.
const LENGTH_UNITS: &[&str] = &["m", "ft", "in", "yd", "mi", "^"];
const MAX_UNIT_WORDS: usize = 2;
/// The longest currency prefix, such as `US$`, in characters.
const MAX_PREFIX_LENGTH: usize = 3;

/// The separators of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberStyle {
    /// `1234.5` or `1.2345e3`, as programs write it, and `true` and `false` as 1 and 0.
    Plain,
    /// `1,234.5`
    DecimalPoint,
    /// `1.234,5`
    DecimalComma,
}

/// A number's text, split into its parts.
pub(super) struct NumberParts<'t> {
    is_negative: bool,
    /// The digits and their separators.
    pub magnitude: &'t str,
    /// Empty if there is none.
    pub unit: &'t str,
}

/// Returns `None` unless `text` is a number in `style`, with `unit` or without any.
pub(super) fn parse_number(text: &str, style: NumberStyle, unit: &str) -> Option<Scalar> {
    if style == NumberStyle::Plain {
        return parse_ungrouped(text).or_else(|| parse_boolean(text));
    }
    let parts = split_number(text).filter(|parts| parts.unit.is_empty() || parts.unit == unit)?;
    let (decimal_mark, group_mark) =
        if style == NumberStyle::DecimalComma { (',', '.') } else { ('.', ',') };
    let (whole, fraction) = match parts.magnitude.split_once(decimal_mark) {
        Some((whole, fraction)) => (whole, format!(".{fraction}")),
        None => (parts.magnitude, String::new()),
    };
    let groups: Vec<&str> = whole.split([group_mark, ' ', '\'']).collect();
    if let [first, middle @ .., last] = &groups[..] {
        // Indian numbers have groups of two digits before the last.
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && middle.iter().all(|group| (2..=3).contains(&group.len()))
            && last.len() == 3;
        is_grouped.then_some(())?;
    }
    let sign = if parts.is_negative { "-" } else { "" };
    parse_ungrouped(&format!("{sign}{}{fraction}", groups.concat()))
}

fn parse_ungrouped(text: &str) -> Option<Scalar> {
    let parse_float = || text.parse().ok().filter(|value: &f64| !value.is_nan()).map(Scalar::Float);
    text.parse().ok().map(Scalar::Integer).or_else(parse_float)
}

pub(super) fn parse_boolean(text: &str) -> Option<Scalar> {
    let index = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text))?;
    Some(Scalar::Integer(index as i128))
}

/// Splits text such as `-$5`, `$-5`, `($5)`, `5 €`, `Rs. 5`, `5%`, `5 kg` or `5 m2`. Other words around a number, as
/// in `row 5` or `5A`, make it a code, and the result `None`.
pub(super) fn split_number(text: &str) -> Option<NumberParts<'_>> {
    let parenthesized = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    let text = parenthesized.unwrap_or(text);
    let mut start = text.find(|c: char| c.is_ascii_digit() || c == '.' || c == ',')?;
    if text[start..].starts_with('.') && is_currency(text[..=start].trim_start_matches(['-', '+']))
    {
        start += 1 + text[start + 1..].find(|c: char| c.is_ascii_digit())?;
    }
    let power_base = text
        .strip_suffix(['2', '3'])
        .filter(|base| LENGTH_UNITS.iter().any(|unit| base.ends_with(unit)));
    let end = power_base.unwrap_or(text).rfind(|c: char| c.is_ascii_digit())? + 1;
    let (before, magnitude, after) = (&text[..start], text.get(start..end)?, &text[end..]);
    let (prefix, suffix) = (before.trim_matches(['-', '+', ' ']), after.trim_start());
    let is_valid = match (prefix, suffix) {
        (_, "") => prefix.is_empty() || is_currency(prefix),
        ("", _) => {
            let is_word = suffix.starts_with(|c: char| !c.is_ascii_punctuation())
                && (!suffix.contains(' ') || is_compound_unit(suffix))
                && !after.starts_with(|c: char| c.is_ascii_uppercase());
            is_word || suffix == "%" || is_currency(suffix)
        }
        _ => false,
    };
    let is_negative = parenthesized.is_some() || before.contains('-');
    let unit = if prefix.is_empty() { suffix } else { prefix };
    is_valid.then_some(NumberParts { is_negative, magnitude, unit })
}

/// Whether `text` has the form of `sq ft`, and not that of `Main Street`.
fn is_compound_unit(text: &str) -> bool {
    text.split(' ').count() <= MAX_UNIT_WORDS
        && (!text.contains(char::is_uppercase) || text.starts_with("Sq"))
}

pub(super) fn is_currency(unit: &str) -> bool {
    CURRENCY_CODES.contains(&unit)
        || (unit.ends_with(CURRENCY_SYMBOLS) && unit.chars().count() <= MAX_PREFIX_LENGTH)
}
