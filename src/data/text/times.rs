//! Reads dates, datetimes, times of day and durations with chrono, from lists of patterns. No two
//! patterns of one [`DateOrder`] give different values for the same text.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use chrono::format::{Item, Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{Datelike, NaiveDate, NaiveTime, Timelike, Weekday};

use crate::data::IntegerType;

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
const NANOSECONDS_PER_DAY: i128 = 86_400 * NANOSECONDS_PER_SECOND;
/// Outside these years, text such as `4711-03` is a code, and not a month.
const PERIOD_YEARS: RangeInclusive<i32> = 1700..=2200;

/// The order of a numeric date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

type Patterns = LazyLock<Vec<Vec<Item<'static>>>>;

macro_rules! compile_patterns {
    ($($pattern:literal),+ $(,)?) => {
        LazyLock::new(|| vec![$(StrftimeItems::new($pattern).collect()),+])
    };
}

// A space matches any amount of whitespace, or none. `%B` and `%A` match abbreviations too.
static YEAR_FIRST_DATES: Patterns =
    compile_patterns!["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%B-%d", "%Y %B %d", "%Y年%m月%d日"];
static DAY_FIRST_DATES: Patterns = compile_patterns!["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"];
static MONTH_FIRST_DATES: Patterns = compile_patterns!["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y"];
#[rustfmt::skip]
static NAMED_MONTH_DATES: Patterns = compile_patterns![
    "%d %B %Y", "%d %B, %Y", "%d-%B-%Y", "%d/%B/%Y", "%d. %B %Y", "%B %d, %Y", "%B %d %Y",
    "%B. %d, %Y", "%B-%d-%Y", "%A, %d %B %Y", "%A %d %B %Y", "%A, %B %d, %Y", "%A %B %d %Y",
    "%dst %B %Y", "%dnd %B %Y", "%drd %B %Y", "%dth %B %Y",
    "%B %dst, %Y", "%B %dnd, %Y", "%B %drd, %Y", "%B %dth, %Y",
];
#[rustfmt::skip]
static PERIODS: Patterns = compile_patterns![
    "%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%B %Y", "%B-%Y", "%Y %B", "%Y-%B",
    "%Y Q%q", "%Y-Q%q", "Q%q %Y", "%G-W%V",
];
#[rustfmt::skip]
static TWO_DIGIT_YEAR_DATES: Patterns = compile_patterns![
    "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%d.%m.%y",
    "%d-%B-%y", "%d %B %y", "%B %d, %y", "%B-%y",
];
#[rustfmt::skip]
static YEARLESS_DATES: Patterns = compile_patterns![
    "%d/%m", "%m/%d", "%m/%y", "%y/%m", "%d.%m.", "%d %B", "%d-%B", "%B %d", "%B-%d",
];
static HYPHENATED_YEARLESS_DATES: Patterns = compile_patterns!["%m-%d", "%d-%m"];
static COMPACT_YEAR_FIRST_DATES: Patterns = compile_patterns!["%Y%m%d"];
static COMPACT_DAY_FIRST_DATES: Patterns = compile_patterns!["%d%m%Y"];
static COMPACT_MONTH_FIRST_DATES: Patterns = compile_patterns!["%m%d%Y"];
static COMPACT_PERIODS: Patterns = compile_patterns!["%Y%m"];
static COMPACT_CLOCK_TIMES: Patterns = compile_patterns!["%H%M%S%.f", "%H%M"];
static CLOCK_TIMES: Patterns =
    compile_patterns!["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// Returns `text` in nanoseconds, if it is a time of `integer_type`.
pub(super) fn parse_time(
    text: &str,
    integer_type: IntegerType,
    date_order: Option<DateOrder>,
) -> Option<i128> {
    match integer_type {
        IntegerType::Number => None,
        IntegerType::Duration => parse_duration(text),
        IntegerType::TimeOfDay => {
            iter_clock_times(text).find(|(_, rest)| rest.is_empty()).map(|(time, _)| time)
        }
        IntegerType::LocalTime | IntegerType::Instant => {
            if let (IntegerType::LocalTime, Some(time)) = (integer_type, parse_iso_time(text)) {
                return Some(time);
            }
            let parse_whole_period = || Some((parse_period(text)?, ""));
            let (date, rest) = parse_date(text, date_order).or_else(parse_whole_period)?;
            let midnight = i128::from(date.to_epoch_days()) * NANOSECONDS_PER_DAY;
            let is_local = integer_type == IntegerType::LocalTime;
            if rest.is_empty() {
                return is_local.then_some(midnight);
            }
            iter_times_after_date(rest).find_map(|(time, zone)| {
                let offset = if is_local { zone.is_empty().then_some(0) } else { parse_zone(zone) };
                Some(midnight + time - i128::from(offset?) * NANOSECONDS_PER_SECOND)
            })
        }
    }
}

/// A shortcut for the commonest spellings, `2024-01-31` and `2024-01-31 12:30:00` with a space or a
/// `T`, which chrono's patterns are slow to read.
fn parse_iso_time(text: &str) -> Option<i128> {
    let (date, clock) = text.as_bytes().split_first_chunk::<10>()?;
    let parse_digits = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, &digit| Some(10 * sum + char::from(digit).to_digit(10)?))
    };
    let [_, _, _, _, b'-', _, _, b'-', _, _] = date else { return None };
    let [year, month, day] = [&date[..4], &date[5..7], &date[8..]].map(parse_digits);
    let date = NaiveDate::from_ymd_opt(year? as i32, month?, day?)?;
    let time = match clock {
        [] => NaiveTime::MIN,
        [b' ' | b'T', _, _, b':', _, _, b':', _, _] => {
            let [hour, minute, second] =
                [&clock[1..3], &clock[4..6], &clock[7..]].map(parse_digits);
            NaiveTime::from_hms_opt(hour?, minute?, second?)?
        }
        _ => return None,
    };
    Some(i128::from(date.to_epoch_days()) * NANOSECONDS_PER_DAY + count_nanoseconds(time))
}

/// Whether `text` is a time in some format, including those that [`parse_time`] rejects because they
/// are ambiguous: a two-digit year or none, a named time zone, or minutes and seconds.
pub(super) fn resembles_time(text: &str) -> bool {
    let ends_after_date = |rest: &str| rest.is_empty() || iter_times_after_date(rest).count() > 0;
    // A version number such as 1.2.10 is not a date.
    let is_version = text.contains('.') && text.len() < "01.02.10".len();
    let has_short_year = !is_version
        && iter_matches(&TWO_DIGIT_YEAR_DATES, text)
            .any(|(parsed, rest)| parsed.year_mod_100().is_some() && ends_after_date(rest));
    let matches_whole = |patterns| iter_matches(patterns, text).any(|(_, rest)| rest.is_empty());
    // Unlike the score 3-1, a date with a hyphen has leading zeros.
    let lacks_year = matches_whole(&YEARLESS_DATES)
        || (text.len() == "01-31".len() && matches_whole(&HYPHENATED_YEARLESS_DATES));
    has_short_year
        || lacks_year
        || [DateOrder::DayFirst, DateOrder::MonthFirst]
            .into_iter()
            .filter_map(|order| parse_date(text, Some(order)))
            .any(|(_, rest)| ends_after_date(rest))
        || parse_period(text).is_some()
        || parse_time(text, IntegerType::TimeOfDay, None).is_some()
        || parse_duration(text).or_else(|| parse_duration(&format!("0:{text}"))).is_some()
}

/// Yields the fields and the remaining text for each of `patterns` that matches the start of `text`.
fn iter_matches<'t>(
    patterns: &'static Patterns,
    text: &'t str,
) -> impl Iterator<Item = (Parsed, &'t str)> {
    patterns.iter().filter_map(move |pattern| {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, pattern.iter()).ok()?;
        Some((parsed, rest))
    })
}

/// Returns the date at the start of `text`, and the remaining text.
fn parse_date(text: &str, date_order: Option<DateOrder>) -> Option<(NaiveDate, &str)> {
    // chrono also accepts years of fewer than four digits.
    let find_date = |patterns, min_year| {
        iter_matches(patterns, text)
            .filter_map(|(parsed, rest)| Some((parsed.to_naive_date().ok()?, rest)))
            .find(|(date, _)| date.year() >= min_year)
    };
    match count_leading_digits(text) {
        4 => return find_date(&YEAR_FIRST_DATES, 0),
        // A date without separators, perhaps followed by a time. No month is among PERIOD_YEARS'
        // centuries, so its year is either first or last.
        8 | 12 | 14 => {
            let find_compact_date = |patterns| {
                find_date(patterns, 0).filter(|(date, _)| PERIOD_YEARS.contains(&date.year()))
            };
            return find_compact_date(&COMPACT_YEAR_FIRST_DATES).or_else(|| {
                find_compact_date(match date_order? {
                    DateOrder::DayFirst => &COMPACT_DAY_FIRST_DATES,
                    DateOrder::MonthFirst => &COMPACT_MONTH_FIRST_DATES,
                })
            });
        }
        _ => {}
    }
    let numeric_date = date_order.and_then(|order| match order {
        DateOrder::DayFirst => find_date(&DAY_FIRST_DATES, 1000),
        DateOrder::MonthFirst => find_date(&MONTH_FIRST_DATES, 1000),
    });
    numeric_date.or_else(|| find_date(&NAMED_MONTH_DATES, 1000))
}

/// Returns the first day of a month, a quarter or an ISO week.
fn parse_period(text: &str) -> Option<NaiveDate> {
    let patterns = if count_leading_digits(text) == 6 { &COMPACT_PERIODS } else { &PERIODS };
    let (parsed, _) = iter_matches(patterns, text).find(|(_, rest)| rest.is_empty())?;
    let date = match (parsed.isoyear(), parsed.quarter()) {
        (Some(year), _) => NaiveDate::from_isoywd_opt(year, parsed.isoweek()?, Weekday::Mon),
        (_, Some(quarter)) => NaiveDate::from_ymd_opt(parsed.year()?, 3 * quarter - 2, 1),
        _ => NaiveDate::from_ymd_opt(parsed.year()?, parsed.month()?, 1),
    };
    date.filter(|date| PERIOD_YEARS.contains(&date.year()))
}

fn count_leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// Like [`iter_clock_times`] for the `text` that follows a date, where a time may lack colons.
fn iter_times_after_date(text: &str) -> impl Iterator<Item = (i128, &str)> {
    let separated = text.strip_prefix(['T', 't', ' ', ',']).map(str::trim_start);
    let compact =
        Some(separated.unwrap_or(text)).filter(|time| matches!(count_leading_digits(time), 4 | 6));
    let compact_times =
        compact.into_iter().flat_map(|time| iter_matches(&COMPACT_CLOCK_TIMES, time));
    separated
        .into_iter()
        .flat_map(iter_clock_times)
        .chain(compact_times.filter_map(convert_clock_time))
}

/// Yields the nanoseconds since midnight and the remaining text, for each reading of `text`'s start.
fn iter_clock_times(text: &str) -> impl Iterator<Item = (i128, &str)> {
    // Minutes have two digits, unlike the second number of a ratio such as 16:9.
    let has_minutes = text.split_once(':').is_some_and(|(_, rest)| count_leading_digits(rest) == 2);
    let matches = has_minutes.then(|| iter_matches(&CLOCK_TIMES, text)).into_iter().flatten();
    matches.filter_map(convert_clock_time)
}

fn convert_clock_time((parsed, rest): (Parsed, &str)) -> Option<(i128, &str)> {
    Some((count_nanoseconds(parsed.to_naive_time().ok()?), rest))
}

fn count_nanoseconds(time: NaiveTime) -> i128 {
    i128::from(time.num_seconds_from_midnight()) * NANOSECONDS_PER_SECOND
        + i128::from(time.nanosecond())
}

/// Returns the offset from UTC in seconds.
fn parse_zone(text: &str) -> Option<i32> {
    if matches!(text.trim_start(), "UTC" | "GMT") {
        return Some(0);
    }
    let mut parsed = Parsed::new();
    parse(&mut parsed, text, StrftimeItems::new("%#z")).ok()?;
    parsed.offset()
}

/// Reads `26:03:04`, and `1 days 02:03:04` or `1 day, 2:03:04` as pandas and Python write them.
fn parse_duration(text: &str) -> Option<i128> {
    let (days, clock): (i32, _) = match text.split_once(" day") {
        Some((days, rest)) => (days.parse().ok()?, rest.trim_start_matches(['s', ',', ' '])),
        None => (0, text),
    };
    let (hours, rest) = clock.split_once(':')?;
    let hours: u32 = hours.parse().ok()?;
    let within_hour = parse_time(&format!("0:{rest}"), IntegerType::TimeOfDay, None)
        .filter(|_| rest.contains(':'))?;
    let whole_hours = i128::from(days) * 24 + i128::from(hours);
    Some(whole_hours * 3600 * NANOSECONDS_PER_SECOND + within_hour)
}
