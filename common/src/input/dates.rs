//! One cell of a time column, in any usual spelling.

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The zones of mail dates, in hours east. Other abbreviations mean different things in different places.
const ZONES: [(&str, i32); 12] = [
    ("z", 0),
    ("ut", 0),
    ("utc", 0),
    ("gmt", 0),
    ("est", -5),
    ("edt", -4),
    ("cst", -6),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
];

pub(super) const DAY: f64 = 86_400.0;

/// What one cell says by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reading {
    /// A number, in a unit that the whole column decides.
    Number(f64),
    /// Seconds since 1970.
    Instant(f64),
    /// Seconds since 1970 if the day is first, and if the month is. At least one is a date.
    Either([Option<f64>; 2]),
    /// Seconds since midnight, on no particular day.
    Clock(f64),
}

/// A finite number. With `decimal_commas`, `1,5` is one too.
pub(super) fn read_number(text: &str, decimal_commas: bool) -> Option<f64> {
    let with_comma =
        || (decimal_commas && text.contains(',')).then(|| text.replacen(',', ".", 1).parse().ok())?;
    text.parse().ok().or_else(with_comma).filter(|number: &f64| number.is_finite())
}

/// What `text` says, if it is a time at all. No offset means UTC.
pub(super) fn read_time(text: &str, decimal_commas: bool) -> Option<Reading> {
    if text.as_bytes().get(4) != Some(&b'-')
        && let Some(number) = read_number(text, decimal_commas)
    {
        return Some(Reading::Number(number));
    }
    if let Ok(pieces) = Pieces::parse(text) {
        let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
        let clock = pieces.time().map_or(0.0, seconds_of) - f64::from(offset);
        return Some(Reading::Instant(midnight(pieces.date()) + clock));
    }
    read_spelled(&text.to_ascii_lowercase())
        .or_else(|| read_number(text, decimal_commas).map(Reading::Number))
}

/// The instant of a number such as 20240131, 202401311200 or 20240131120000.
pub(super) fn read_compact(number: f64) -> Option<f64> {
    let scale = [1e6, 1e2, 1.0].into_iter().find(|scale| (19e12..21e12).contains(&(number * scale)))?;
    let digits = (number.fract() == 0.0).then_some((number * scale) as i64)?;
    let pair = |place: u32| (digits / 100_i64.pow(place) % 100) as i8;
    let date = Date::new((digits / 100_i64.pow(5)) as i16, pair(4), pair(3)).ok()?;
    Some(midnight(date) + seconds_of(Time::new(pair(2), pair(1), pair(0), 0).ok()?))
}

fn midnight(date: Date) -> f64 {
    date.duration_since(Date::constant(1970, 1, 1)).as_secs() as f64
}

fn seconds_of(time: Time) -> f64 {
    time.duration_since(Time::midnight()).as_secs_f64()
}

/// Dates of mail, spreadsheets and `date`: the words before the time of day, and a year after it.
fn read_spelled(text: &str) -> Option<Reading> {
    let text = text.split('(').next()?;
    let clock_at =
        text.find(':').map(|colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (date, clock) = text.split_at(clock_at.unwrap_or(text.len()));
    let (clock, late_year) = if clock.is_empty() { (0.0, None) } else { read_clock(clock)? };
    let date = date.strip_suffix('t').filter(|rest| !rest.ends_with(char::is_alphabetic)).unwrap_or(date);
    let words = date.split([' ', ',', '/', '.', '-']).chain(late_year);
    let words: Vec<&str> = words
        .filter(|word| !word.is_empty() && *word != "at" && position(&WEEKDAYS, word).is_none())
        .collect();

    let instant = |year: &str, month: &str, day: &str| {
        let year = match (year.len(), year.parse::<i16>().ok()?) {
            (2, short) => short + if short < 69 { 2000 } else { 1900 },
            (4, year) => year,
            _ => return None,
        };
        let month =
            position(&MONTHS, month).map_or_else(|| month.parse().ok(), |index| Some(index as i8 + 1))?;
        let day = ["st", "nd", "rd", "th"].iter().find_map(|end| day.strip_suffix(end)).unwrap_or(day);
        Some(midnight(Date::new(year, month, day.parse().ok()?).ok()?) + clock)
    };
    let is_month = |word| position(&MONTHS, word).is_some();
    match words[..] {
        [] => clock_at.map(|_| Reading::Clock(clock)),
        [month, day, year] if is_month(month) => instant(year, month, day).map(Reading::Instant),
        [year, month, day] if year.len() == 4 => instant(year, month, day).map(Reading::Instant),
        [day, month, year] if is_month(month) => instant(year, month, day).map(Reading::Instant),
        // 24-01-31 is as likely to start with the year as to end with it.
        [_, _, year] if year.len() == 2 && date.contains('-') => None,
        [first, second, year] => {
            let both = [instant(year, second, first), instant(year, first, second)];
            both.iter().any(Option::is_some).then_some(Reading::Either(both))
        }
        _ => None,
    }
}

/// Which of `names` the `word` is, in full or shortened to at least three letters.
fn position(names: &[&str], word: &str) -> Option<usize> {
    names.iter().position(|name| word.len() >= 3 && name.starts_with(word))
}

/// Seconds since midnight UTC, and the year if one follows.
fn read_clock(text: &str) -> Option<(f64, Option<&str>)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len());
    let mut parts = text[..end].splitn(3, ':');
    let mut hour: i32 = parts.next()?.parse().ok().filter(|hour| *hour <= 24)?;
    let minute: i32 = parts.next()?.parse().ok().filter(|minute| *minute < 60)?;
    let second = parts.next().map_or(Some(0.0), |second| read_number(second, true)).filter(|s| *s < 61.0)?;
    let (mut offset, mut year) = (0, None);
    for word in text[end..].split_whitespace() {
        match word {
            "am" | "a.m." if hour <= 12 => hour %= 12,
            "pm" | "p.m." if hour <= 12 => hour = hour % 12 + 12,
            _ if word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_digit()) => year = Some(word),
            _ => offset = read_zone(word)?,
        }
    }
    Some((f64::from(hour * 3600 + minute * 60 - offset) + second, year))
}

/// Seconds east of UTC.
fn read_zone(word: &str) -> Option<i32> {
    if let Some((_, hours)) = ZONES.iter().find(|(name, _)| *name == word) {
        return Some(hours * 3600);
    }
    let (sign, digits) = word.trim_start_matches("gmt").trim_start_matches("utc").split_at_checked(1)?;
    let digits = digits.replace(':', "");
    let value = i32::from(digits.parse::<u16>().ok()?);
    let (hours, minutes) = if digits.len() <= 2 { (value, 0) } else { (value / 100, value % 100) };
    let sign = ["-", "", "+"].iter().position(|known| *known == sign)? as i32 - 1;
    (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
}
