//! The spellings of a missing value, and the character variants that do not change a value.

use std::borrow::Cow;

/// What spreadsheets, databases, statistics packages and people write for a missing value, in any
/// letter case. Text without a letter or a digit, such as `?`, `--` or a blank, is missing too.
#[rustfmt::skip]
const MISSING_MARKERS: &[&str] = &[
    "na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n", "nil", "none",
    "missing", "(missing)", "unknown", "unk", "undefined", "blank", "(blank)", "empty", "nd", "n/d",
    "n.d.", "no data", "not available", "not applicable", "tbd",
    "#n/a", "#n/a n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
    "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan", "0000-00-00", "0000-00-00 00:00:00",
];
/// The distance from a full-width character to its ASCII form.
const FULL_WIDTH_OFFSET: u32 = 0xfee0;

pub(crate) fn is_missing_marker(text: &str) -> bool {
    let text = trim_text(text);
    !text.chars().any(char::is_alphanumeric)
        || MISSING_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

pub(super) fn has_digit(text: &str) -> bool {
    text.chars().any(char::is_numeric)
}

/// Removes surrounding whitespace, zero-width spaces, byte order marks and NUL padding.
pub(super) fn trim_text(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{200b}' | '\u{feff}'))
}

/// Trims `text`, and replaces the variants of spaces, signs and ASCII characters. Unicode's NFKC
/// would also replace superscripts, and read 10² as 102.
pub(super) fn normalize_text(text: &str) -> Cow<'_, str> {
    let text = trim_text(text);
    if text.is_ascii() {
        return text.into();
    }
    let replace_character = |character: char| match character {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(character) - FULL_WIDTH_OFFSET) as u8),
        '\u{2212}' | '\u{2013}' => '-',
        '\u{2019}' => '\'',
        _ if character.is_whitespace() => ' ',
        _ => character,
    };
    text.chars().map(replace_character).collect()
}
