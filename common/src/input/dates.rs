//! One cell of a time column, in any usual spelling. jiff reads each part; this finds the parts.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::parse;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// The zones of mail dates, in hours east. Other abbreviations mean different things in different places.
#[rustfmt::skip]
const ZONES: [(&str, i8); 12] = [
    ("z", 0), ("ut", 0), ("utc", 0), ("gmt", 0), ("est", -5), ("edt", -4), ("cst", -6), ("cdt", -5),
    ("mst", -7), ("mdt", -6), ("pst", -8), ("pdt", -7),
];

/// Built in, so that every machine reads a file alike.
static DATABASE: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

const UNKNOWN: &str = "write a number of seconds, or a date as in 2024-01-31 14:30:00+01:00";

pub(super) const NO_YEAR: &str = "the year is missing. Add it, as in Jan 31 2024 14:30:00";

pub(super) const DAY: f64 = 86_400.0;
const EPOCH: Date = Date::constant(1970, 1, 1);

/// What one cell says by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reading {
    /// A number, in a unit that the whole column decides.
    Number(f64),
    /// Seconds since 1970 if the day is first, if the month is, and if the year is. One is a date.
    Date([Option<f64>; 3]),
    /// Seconds since midnight, on no particular day.
    Clock(f64),
}

/// A finite number. With `decimal_commas`, `1,5` is one too.
pub(super) fn read_number(text: &str, decimal_commas: bool) -> Option<f64> {
    let with_comma = || decimal_commas.then(|| text.replacen(',', ".", 1).parse().ok())?;
    let whole = text.parse::<u64>().ok().map(|whole| whole as f64);
    whole.or_else(|| text.parse().ok().or_else(with_comma).filter(|number: &f64| number.is_finite()))
}

/// What `text` says, or why it is no time. No offset means UTC.
pub(super) fn read_time(text: &str, decimal_commas: bool) -> Result<Reading, &'static str> {
    // As numbers, 20240131143000123 and 20240131143000.123 would lose their last digits.
    if matches!(text.as_bytes(), [b'2', b'0', _, _, b'0' | b'1', ..])
        && text.find(['.', ',']).map_or(text.len() == 17, |at| at == 14)
        && let Ok(time) = DateTime::strptime("%Y%m%d%H%M%S%f", text.replace(['.', ','], ""))
    {
        return Ok(Reading::Date([Some(time.duration_since(EPOCH.into()).as_secs_f64()); 3]));
    }
    let number = || read_number(text, decimal_commas).map(Reading::Number);
    if let Some(number) = (text.as_bytes().get(4) != Some(&b'-')).then(number).flatten() {
        return Ok(number);
    }
    if let Some(pieces) = Pieces::parse(text).ok().filter(|pieces| pieces.time_zone_annotation().is_none()) {
        let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
        let clock = pieces.time().unwrap_or_default().duration_since(Time::midnight()).as_secs_f64();
        let midnight = pieces.date().duration_since(EPOCH).as_secs() as f64;
        return Ok(Reading::Date([Some(midnight + (clock - f64::from(offset))); 3]));
    }
    read_spelled(&text.to_ascii_lowercase()).or_else(|cause| number().ok_or(cause))
}

/// The instant of a number such as 2024, 20240131 or 20240131120000.
pub(super) fn read_compact(number: f64) -> Option<f64> {
    let scales = [(1.0, 0), (1e2, 0), (1e4, 0), (1e6, 0), (1e8, 1), (1e10, 101)];
    let (scale, day) = scales.into_iter().find(|(scale, _)| (18e12..21e12).contains(&(number * scale)))?;
    let digits = (number.fract() == 0.0).then_some((number * scale) as i64)? + day * 1_000_000;
    let time = DateTime::strptime("%Y%m%d%H%M%S", digits.to_string()).ok()?;
    Some(time.duration_since(EPOCH.into()).as_secs() as f64)
}

/// Dates of mail, spreadsheets, web servers and `date`: the words before the time of day, and after it.
fn read_spelled(text: &str) -> Result<Reading, &'static str> {
    let hour_at = text.find(':').map(|colon| {
        let start = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
        if colon - start == 4 { colon + 1 } else { start }
    });
    let (date, rest) = text.split_at(hour_at.unwrap_or(text.len()));
    let (clock, rest) =
        rest.split_at(rest.find(|c| !matches!(c, '0'..=':' | '.' | ',')).unwrap_or(rest.len()));
    let after = rest.split([' ', '\u{a0}', '\u{202f}', '(', ')', '[', ']']);
    let mut after: Vec<_> = after.filter(|word| !word.is_empty()).collect();
    let has_digits = |word: &str, count| word.len() == count && word.bytes().all(|b| b.is_ascii_digit());
    let is_year = |word| has_digits(word, 4);
    let late_year = after.extract_if(.., |word| is_year(word)).next();
    let half = after.extract_if(.., |word| ["am", "a.m.", "pm", "p.m."].contains(word)).next();

    let date = date.strip_suffix('t').filter(|rest| !rest.ends_with(char::is_alphabetic)).unwrap_or(date);
    let is_filler = |word: &str| matches!(word, "" | "at") || WEEKDAYS.contains(&word.get(..3).unwrap_or(""));
    let words = date.split(|c| matches!(c, ' ' | '\u{a0}' | ','..='/' | ':' | '[' | '年' | '月' | '日'));
    let words: Vec<_> = words.chain(late_year).filter(|word| !is_filler(word)).collect();
    let is_month = |word: &str| word.starts_with(char::is_alphabetic);
    // Nobody writes the year first in 24.01.31.
    let is_dotted = date.contains('.');
    let dates = match words[..] {
        [] if hour_at.is_some() => [Some(EPOCH); 3],
        [all] if has_digits(all, 8) => [read_date(&all[..4], &all[4..6], &all[6..]); 3],
        [a, b] if read_date("2000", a, b).or(read_date("2000", b, a)).is_some() => return Err(NO_YEAR),
        [month, day, year] if is_month(month) => [read_date(year, month, day); 3],
        [year, month, day] if is_year(year) => [read_date(year, month, day); 3],
        [day, month, year] if is_month(month) => [read_date(year, month, day); 3],
        [a, b, c] => [read_date(c, b, a), read_date(c, a, b), read_date(a, b, c).filter(|_| !is_dotted)],
        _ => return Err(UNKNOWN),
    };
    let (time, days) = read_clock(clock, half).ok_or("there is no such time of day")?;
    let zone = read_zone(&after, rest.contains('(')).ok_or("write its zone as +01:00 or Europe/Paris")?;
    let seconds = |date: Date| Some(zone.to_timestamp(date.to_datetime(time)).ok()?.as_duration());
    match dates.map(|date| Some(seconds(date?)?.as_secs_f64() + days * DAY)) {
        [None, None, None] => Err(UNKNOWN),
        [Some(seconds), ..] if words.is_empty() => Ok(Reading::Clock(seconds)),
        readings => Ok(Reading::Date(readings)),
    }
}

fn read_date(year: &str, month: &str, day: &str) -> Option<Date> {
    let named = |name: &str| parse(if name.len() == 3 { "%b" } else { "%B" }, name).ok()?.month();
    let month = month.parse().ok().or_else(|| named(if month == "sept" { "sep" } else { month }));
    let day = day.parse().or_else(|_| day.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']).parse()).ok()?;
    let short = || (year.len() == 2 && month? <= 12).then(|| parse("%y", year).ok()?.year())?;
    Date::new(if year.len() == 4 { year.parse().ok() } else { short() }?, month?, day).ok()
}

/// The time of day, and the days to add: 24:00 is the next midnight.
fn read_clock(clock: &str, half: Option<&str>) -> Option<(Time, f64)> {
    // Eight decimals are more than are kept of any time.
    let clock = clock[..clock.len().min(17)].trim_end_matches(',').replace(',', ".");
    if ["", "24:00", "24:00:00"].contains(&clock.as_str()) {
        return Some((Time::midnight(), f64::from(!clock.is_empty())));
    }
    let time = Time::strptime(if clock.len() > 5 { "%H:%M:%S%.f" } else { "%H:%M" }, clock).ok()?;
    let Some(half) = half else { return Some((time, 0.0)) };
    let hour = (time.hour() <= 12).then(|| time.hour() % 12 + if half.starts_with('p') { 12 } else { 0 })?;
    Some((time.with().hour(hour).build().ok()?, 0.0))
}

/// The zone that the `words` after a time of day give. An offset beats a name.
fn read_zone(words: &[&str], has_comment: bool) -> Option<TimeZone> {
    let offset = |word: &&str| {
        let (sign, digits) = word.trim_start_matches("gmt").trim_start_matches("utc").split_at_checked(1)?;
        let hours = digits.find(':').unwrap_or(digits.len());
        let text = format!("{sign}{}{digits}", if hours == 1 { "0" } else { "" });
        parse(if hours > 2 { "%z" } else { "%:::z" }, text).ok()?.offset()
    };
    let named = |word: &&str| match ZONES.iter().find(|(name, _)| name == word) {
        Some(&(_, hours)) => Some(Offset::constant(hours).to_time_zone()),
        None => DATABASE.get(word.contains('/').then_some(word)?).ok(),
    };
    if let Some(offset) = words.iter().find_map(offset) {
        return Some(offset.to_time_zone());
    }
    let is_clear = has_comment || words.iter().skip(1).all(|word| named(word).is_some());
    words.first().map_or(Some(TimeZone::UTC), named).filter(|_| is_clear)
}
