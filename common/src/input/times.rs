//! A column of times, whose format is decided once from all of its cells.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dates::{DAY, Reading, read_compact, read_time};
use super::{Row, shown};

use crate::{Error, Hint, Result};

/// The spreadsheet's number of 1 January 1970.
const SPREADSHEET_1970: f64 = 25_569.0;

/// How a column of times is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeFormat {
    /// Seconds, from 1970 or from any other start.
    Seconds,
    /// Thousandths of a second.
    Milliseconds,
    /// Millionths of a second.
    Microseconds,
    /// Billionths of a second.
    Nanoseconds,
    /// A spreadsheet's days since 1900.
    SpreadsheetDays,
    /// Dates that can be read in one way only, as in ISO 8601 and mail.
    Dates,
    /// Dates such as 31/01/2024.
    DayFirst,
    /// Dates such as 01/31/2024.
    MonthFirst,
}

impl TimeFormat {
    /// The format in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Seconds => "seconds",
            Self::Milliseconds => "milliseconds",
            Self::Microseconds => "microseconds",
            Self::Nanoseconds => "nanoseconds",
            Self::SpreadsheetDays => "spreadsheet days",
            Self::Dates => "dates",
            Self::DayFirst => "day-first dates",
            Self::MonthFirst => "month-first dates",
        }
    }

    pub(super) fn is_calendar(self) -> bool {
        matches!(self, Self::SpreadsheetDays | Self::Dates | Self::DayFirst | Self::MonthFirst)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Numbers,
    Dates,
    Clocks,
}

/// A cell kept for a message: its line and its text.
type Witness = (u64, String);

/// Collects the cells of a time column, and then turns them all into seconds.
pub struct Times {
    file: PathBuf,
    field: usize,
    given: Option<TimeFormat>,
    unit: Option<TimeFormat>,
    first: Option<(Family, Witness)>,
    /// Numbers as written, and dates as if the day were first.
    values: Vec<f64>,
    /// The rows that differ if the month is first, and how.
    month_first: Vec<(usize, f64)>,
    ambiguous: Option<Witness>,
    /// A cell that rules out the day coming first, and one that rules out the month.
    against: [Option<Witness>; 2],
}

impl Times {
    pub(super) fn new(
        file: &Path,
        field: usize,
        given: Option<TimeFormat>,
        unit: Option<TimeFormat>,
    ) -> Self {
        Self {
            file: file.to_owned(),
            field,
            given,
            unit,
            first: None,
            values: Vec::new(),
            month_first: Vec::new(),
            ambiguous: None,
            against: [None, None],
        }
    }

    /// Adds the time of `row`.
    pub fn push(&mut self, row: &Row<'_>) -> Result<()> {
        let mut text = row.text(self.field)?;
        let mut reading = read_time(text, row.has_decimal_commas());
        let joined;
        match (row.date(), reading) {
            (Some(date), Some(Reading::Clock(_))) => {
                // Spreadsheets and data frames write a date as its midnight.
                let date =
                    [" 00:00:00", "T00:00:00", " 0:00"].iter().fold(date, |d, end| d.trim_end_matches(end));
                joined = format!("{date} {text}");
                text = &joined;
                reading = read_time(text, false).filter(|reading| !matches!(reading, Reading::Clock(_)));
            }
            (Some(date), Some(Reading::Number(number)))
                if number < 1e6
                    && self.given.is_none()
                    && !matches!(read_time(date, true), None | Some(Reading::Number(_))) =>
            {
                return Err(row.error(format!(
                    "the time {} beside a date is no time of day. Write it as in 14:30:00, or add \
                     time_format = \"seconds\" to traffic.columns to leave the dates unused",
                    shown(text)
                )));
            }
            _ => {}
        }
        let reading = reading.ok_or_else(|| {
            row.error(format!(
                "{} is not a time. Write a number of seconds, or a date as in 2024-01-31 14:30:00+01:00",
                shown(text)
            ))
        })?;
        self.record(reading, row, text)
    }

    fn record(&mut self, reading: Reading, row: &Row<'_>, text: &str) -> Result<()> {
        let witness = || (row.line(), shown(text));
        let (family, value) = match reading {
            Reading::Number(number) => (Family::Numbers, number),
            Reading::Instant(seconds) => (Family::Dates, seconds),
            Reading::Clock(seconds) => (Family::Clocks, seconds),
            Reading::Either(both @ [day_first, month_first]) => {
                for (against, _) in self.against.iter_mut().zip(both).filter(|(_, time)| time.is_none()) {
                    against.get_or_insert_with(witness);
                }
                if let Some(other) = month_first.filter(|&other| Some(other) != day_first) {
                    self.month_first.push((self.values.len(), other));
                    self.ambiguous.get_or_insert_with(witness);
                }
                (Family::Dates, day_first.unwrap_or_default())
            }
        };
        let (first_family, (line, first)) = self.first.get_or_insert_with(|| (family, witness()));
        if family != *first_family {
            let problem = format!("the time {} is not written like {first} on line {line}", shown(text));
            return Err(row.error(problem + ". Write all times in one way"));
        }
        self.values.push(value);
        Ok(())
    }

    /// The seconds of every row added, and how they were written. Dates count from 1970, UTC.
    pub fn finish(mut self) -> Result<(Vec<f64>, TimeFormat)> {
        let format = match self.first.take() {
            None => TimeFormat::Seconds,
            Some((Family::Numbers, first)) => self.convert_numbers(first)?,
            Some((Family::Dates, first)) => self.convert_dates(first)?,
            Some((Family::Clocks, (line, text))) => {
                let (low, high) = self.range();
                if high - low > DAY / 2.0 && !self.values.is_sorted() {
                    return Err(self.error(line, format!(
                        "times such as {text} have no date, and may run past midnight. Add the dates, or name \
                         their column with date = N in traffic.columns"
                    )));
                }
                TimeFormat::Seconds
            }
        };
        Ok((self.values, format))
    }

    fn range(&self) -> (f64, f64) {
        self.values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
    }

    fn convert_numbers(&mut self, (line, text): Witness) -> Result<TimeFormat> {
        let format = match self.given.or(self.unit) {
            Some(format) => format,
            None if self.values.iter().all(|&value| read_compact(value).is_some()) => TimeFormat::Dates,
            None => self.guess_unit(line, &text)?,
        };
        for value in &mut self.values {
            *value = match format {
                TimeFormat::Seconds => *value,
                TimeFormat::Milliseconds => *value / 1e3,
                TimeFormat::Microseconds => *value / 1e6,
                TimeFormat::Nanoseconds => *value / 1e9,
                // Spreadsheets keep times to the millisecond; the rest is rounding.
                TimeFormat::SpreadsheetDays => ((*value - SPREADSHEET_1970) * DAY * 1e3).round() / 1e3,
                _ => read_compact(*value).unwrap_or(f64::NAN),
            };
        }
        if self.values.iter().all(|value| value.abs() < 1e15) {
            return Ok(format);
        }
        let problem = format!("times such as {text} cannot all be {}", format.describe());
        Err(self.error(line, problem + ". Mend them, or set time_format in traffic.columns"))
    }

    /// The unit that puts the times between 1973 and 5138, or else seconds.
    fn guess_unit(&self, line: u64, text: &str) -> Result<TimeFormat> {
        let unit = |value: f64| match value {
            1e17.. => TimeFormat::Nanoseconds,
            1e14.. => TimeFormat::Microseconds,
            1e11.. => TimeFormat::Milliseconds,
            _ => TimeFormat::Seconds,
        };
        let (low, high) = self.range();
        let doubt = if unit(low) != unit(high) {
            format!(
                "the times run from {low} to {high}, so their unit is unclear. Write them all in one unit, and \
                     if this remains add time_format = \"{}\" or another unit",
                unit(high).describe()
            )
        } else if low >= SPREADSHEET_1970 && high < 2.0 * SPREADSHEET_1970 {
            format!(
                "times such as {text} may be seconds or a spreadsheet's dates. Add time_format = \"seconds\" or \
                     \"spreadsheet_days\""
            )
        } else {
            return Ok(unit(high));
        };
        Err(self.error(line, doubt + " to traffic.columns").with_hint(Hint::TimeFormat))
    }

    fn convert_dates(&mut self, (line, text): Witness) -> Result<TimeFormat> {
        use TimeFormat::{Dates, DayFirst, MonthFirst};
        let format = match (self.given, &self.against, &self.ambiguous) {
            (Some(given), ..) if !matches!(given, Dates | DayFirst | MonthFirst) => {
                let problem = format!("{text} is a date, not {}. Remove time_format", given.describe());
                return Err(self.error(line, problem));
            }
            (_, [Some((line, text)), Some((other_line, other))], _) => {
                return Err(self.error(*line, format!(
                    "{text} has the month first, but {other} on line {other_line} has the day first. Write all \
                     dates in one way"
                )));
            }
            (Some(given @ DayFirst), [Some((line, text)), _], _)
            | (Some(given @ MonthFirst), [_, Some((line, text))], _) => {
                let problem = format!("{text} is not one of the {} that time_format gives", given.describe());
                return Err(self.error(*line, problem));
            }
            (Some(given @ (DayFirst | MonthFirst)), ..) => given,
            (_, [Some(_), None], _) => MonthFirst,
            (_, [None, Some(_)], _) => DayFirst,
            (_, _, None) => Dates,
            (_, _, Some((line, text))) => {
                return Err(self
                    .error(
                        *line,
                        format!(
                            "{text} may have the day or the month first, and no other date settles it. Add \
                     time_format = \"day_first\" or \"month_first\" to traffic.columns"
                        ),
                    )
                    .with_hint(Hint::TimeFormat));
            }
        };
        if format == MonthFirst {
            self.month_first.iter().for_each(|&(row, seconds)| self.values[row] = seconds);
        }
        Ok(format)
    }

    fn error(&self, line: u64, problem: String) -> Error {
        Error::file(&self.file, Some(line), problem)
    }
}
