//! A column of times, whose format is decided once from all of its cells.

use std::mem::discriminant;
use std::ops::Range;
use std::path::PathBuf;

use super::columns::{TimeFormat, TimeFormat::*, UNITS};
use super::dates::{DAY, Reading, read_compact, read_number, read_time};
use super::sample::shown;

use super::reader::{Reader, Row};
use crate::{Error, Hint, Result};

/// A spreadsheet's numbers for the days from 1970 to 2039.
const SPREADSHEET: Range<f64> = 25_569.0..51_138.0;

pub(super) const FRACTIONS: [TimeFormat; 4] = [Seconds, Milliseconds, Microseconds, Nanoseconds];
const ORDERS: [TimeFormat; 3] = [DayFirst, MonthFirst, YearFirst];

const NO_CLOCK: &str = "beside a date is no time of day. Write it as in 14:30:00, or add time_format = \
                        \"seconds\" to traffic.columns to leave the dates unused";
const NO_DATE: &str = "has no date, and the times may run past midnight. Add the dates, or name their \
                       column with date = N in traffic.columns";

/// A cell kept for a message: its line and its text.
type Witness = (u64, String);

/// Collects the cells of a time column, and then turns them all into seconds.
#[derive(Default)]
pub struct Times {
    file: PathBuf,
    field: usize,
    given: Option<TimeFormat>,
    /// The unit that the header gives.
    unit: Option<TimeFormat>,
    first: Option<(Reading, Witness)>,
    /// Numbers as written, or dates in each of the [`ORDERS`]. The later two lag while all agree.
    values: [Vec<f64>; 3],
    /// A cell that is another date in another order.
    ambiguous: Option<Witness>,
    /// For each order, a cell that rules it out.
    against: [Option<Witness>; 3],
}

impl Reader {
    /// A collector for the times in `field`.
    pub fn times(&self, field: usize) -> Times {
        let header = self.dialect.places[field].and_then(|at| self.header().get(at)).map_or("", |name| name);
        // As in `time_ms`, `Time (ms)` and `timeMs`.
        let parts = header.trim_end_matches([')', ']']).rsplit_once(|c: char| !c.is_alphanumeric());
        let (_, last) = parts.or(header.rfind(char::is_uppercase).map(|at| header.split_at(at))).unzip();
        let unit = UNITS.iter().position(|names| names.contains(&&*last.unwrap_or("").to_lowercase()));
        let (file, given) = (self.file.clone(), self.columns.time_format);
        Times { file, field, given, unit: unit.map(|at| FRACTIONS[at]), ..Times::default() }
    }
}

/// The least and the greatest of `values`.
fn range(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
}

impl Times {
    /// Adds the time of `row`.
    pub fn push(&mut self, row: &Row<'_>) -> Result<()> {
        let (text, fields) = (row.text(self.field)?, row.0.fields.len());
        let (date, zone) = (row.get(fields - 2), row.get(fields - 1));
        let joined = date.map(|date| self.join(date, text, row)).transpose()?.flatten();
        let text = joined.as_deref().unwrap_or(text);
        let zoned = zone.filter(|_| text.contains(':')).map(|zone| format!("{text} {zone}"));
        let text = zoned.as_deref().unwrap_or(text);
        let refuse = |cause| row.error(format!("{} is not a time: {cause}", shown(text)));
        let reading = read_time(text, row.0.dialect.separator != b',').map_err(refuse)?;
        if zone.is_some() && zoned.is_none() && self.given == Some(TimeFormat::SpreadsheetDays) {
            return Err(refuse(
                "a zone needs a date. Have the spreadsheet write dates, or remove the column of zones",
            ));
        }
        if text.get(7..9) == Some("E+") && matches!(reading, Reading::Number(1e8..)) {
            return Err(refuse("a spreadsheet has rounded it. Save the column with all its digits"));
        }
        let witness = || (row.line(), shown(text));
        let (like, (line, first)) = self.first.get_or_insert_with(|| (reading, witness()));
        if discriminant(like) != discriminant(&reading) {
            let problem = format!("the time {} is not written like {first} on line {line}", shown(text));
            return Err(row.error(problem + ". Write all times in one way"));
        }
        match reading {
            Reading::Number(value) | Reading::Clock(value) => self.values[0].push(value),
            Reading::Date([a @ Some(value), b, c]) if a == b && a == c => self.values[0].push(value),
            Reading::Date(dates) => {
                self.catch_up();
                for (order, date) in dates.into_iter().enumerate() {
                    self.values[order].push(date.unwrap_or_default());
                    if date.is_none() {
                        self.against[order].get_or_insert_with(witness);
                    } else if dates.iter().flatten().any(|&other| Some(other) != date) {
                        self.ambiguous.get_or_insert_with(witness);
                    }
                }
            }
        }
        Ok(())
    }

    fn catch_up(&mut self) {
        let [first, others @ ..] = &mut self.values;
        others.iter_mut().for_each(|values| values.extend_from_slice(&first[values.len()..]));
    }

    /// The `date` and the `time` of two columns as one text, unless the time is whole by itself.
    fn join(&self, date: &str, time: &str, row: &Row<'_>) -> Result<Option<String>> {
        // Spreadsheets and data frames write a date at its midnight, and a time on their first day.
        let date = [" 00:00:00", "T00:00:00", " 0:00"].iter().fold(date, |it, end| it.trim_end_matches(end));
        let is_padded = ["1899-12-3", "1900-01-01", "1970-01-01"].iter().any(|day| time.starts_with(day));
        let time = time.get(11..).filter(|_| is_padded).unwrap_or(time);
        let days = read_number(date, true).filter(|days| SPREADSHEET.contains(days));
        let has_unit = self.given.is_some_and(|given| FRACTIONS.contains(&given));
        Ok(Some(match (days, read_time(time, true)) {
            (Some(days), Ok(Reading::Number(part @ 0.0..1.0))) => (days + part).to_string(),
            (Some(days), Ok(Reading::Clock(clock))) => (days + clock / DAY).to_string(),
            (_, Ok(Reading::Clock(_))) => format!("{date} {time}"),
            (_, Ok(Reading::Number(..1e8))) if !has_unit && read_time(date, true).is_ok() => {
                let is_clock = time.len() == 6 && time.parse::<u32>().is_ok();
                is_clock.then_some(()).ok_or_else(|| row.error(format!("{} {NO_CLOCK}", shown(time))))?;
                format!("{date} {}:{}:{}", &time[..2], &time[2..4], &time[4..])
            }
            _ => return Ok(None),
        }))
    }

    /// The seconds of every row added, and how they were written. Dates count from 1970, UTC.
    pub fn finish(mut self) -> Result<(Vec<f64>, TimeFormat)> {
        let (low, high) = range(&self.values[0]);
        let format = match self.first.take() {
            Some((Reading::Number(_), first)) => self.convert_numbers(&first, [low, high])?,
            Some((Reading::Date(_), first)) => self.convert_dates(&first)?,
            Some((Reading::Clock(_), first)) if high - low > DAY / 2.0 && !self.values[0].is_sorted() => {
                return Err(self.error(&first, NO_DATE));
            }
            _ => Seconds,
        };
        Ok((std::mem::take(&mut self.values[0]), format))
    }

    fn convert_numbers(&mut self, first: &Witness, range: [f64; 2]) -> Result<TimeFormat> {
        let format = self.given.or(self.unit).map_or_else(|| self.guess_unit(first, range), Ok)?;
        for value in &mut self.values[0] {
            *value = match format {
                Seconds => *value,
                Milliseconds => *value / 1e3,
                Microseconds => *value / 1e6,
                Nanoseconds => *value / 1e9,
                // Spreadsheets keep times to the millisecond; the rest is rounding.
                SpreadsheetDays => ((*value - SPREADSHEET.start) * DAY * 1e3).round() / 1e3,
                Dates | DayFirst | MonthFirst | YearFirst => read_compact(*value).unwrap_or(f64::NAN),
            };
        }
        let is_sound = self.values[0].iter().all(|value| value.abs() < 1e15);
        if is_sound { Ok(format) } else { Err(self.error(first, "or a later one has another format")) }
    }

    /// The unit that puts the times between 1973 and 5138, or else seconds.
    fn guess_unit(&self, first: &Witness, [low, high]: [f64; 2]) -> Result<TimeFormat> {
        let unit = |value: f64| FRACTIONS[[1e11, 1e14, 1e17].iter().filter(|&&least| value >= least).count()];

        let some = self.values[0].iter().step_by(self.values[0].len() / 100 + 1).map(|&n| read_compact(n));
        let are_dates = 4 * some.clone().flatten().count() > 3 * some.count();
        // 2024 and 202401 may be seconds too, and 2024013114 is a Unix time in 2034.
        let (doubt, formats) = if are_dates && ((1e7..1e8).contains(&low) || low >= 1e11) {
            return Ok(Dates);
        } else if are_dates {
            ("may be a number of seconds, or a year or a date in digits".into(), [Seconds, Dates])
        } else if unit(low) != unit(high) {
            (format!("is among times from {low} to {high}, whose unit is unclear"), [unit(low), unit(high)])
        } else if SPREADSHEET.contains(&low) && SPREADSHEET.contains(&high) {
            ("may be a number of seconds, or a spreadsheet's date".into(), [Seconds, SpreadsheetDays])
        } else {
            return Ok(unit(high));
        };
        Err(self.ask(first, &doubt, formats))
    }

    fn convert_dates(&mut self, first: &Witness) -> Result<TimeFormat> {
        if self.given.is_some_and(|given| given != Dates && !ORDERS.contains(&given)) {
            return Err(self.error(first, "is a date, not a number. Remove time_format"));
        } else if self.values[1].is_empty() {
            return Ok(Dates);
        }
        self.catch_up();
        let given = ORDERS.iter().position(|&order| Some(order) == self.given);
        let mut open: Vec<_> = (0..3).filter(|&order| self.against[order].is_none()).collect();
        // 13/01/24 to 19/01/24 are a week, and not the 24th of January in seven years.
        let spans = self.values.each_ref().map(|values| range(values)).map(|(low, high)| high - low);
        let (other, sorted) = (*open.first().unwrap_or(&2), self.values.each_ref().map(|v| v.is_sorted()));
        open.retain(|&order| order < 2 || spans[2] <= 2.0 * spans[other] || (sorted[2] && !sorted[other]));
        if let Some(cell) = given.and_then(|order| self.against[order].as_ref()) {
            return Err(self.error(cell, "is no date in the order that time_format gives"));
        } else if let [Some(cell), Some((line, other)), Some(_)] = &self.against {
            let problem = format!("has the month first, but {other} on line {line} has the day first");
            return Err(self.error(cell, &(problem + ". Write all dates in one way")));
        }
        let is_clear = open[0] < 2 && open.iter().all(|&order| self.values[order] == self.values[open[0]]);
        let Some(order) = given.or(is_clear.then_some(open[0])) else {
            let (cell, open) = (self.ambiguous.as_ref().unwrap_or(first), open.iter().map(|&at| ORDERS[at]));
            return Err(self.ask(cell, "leaves the order of day, month and year in doubt", open));
        };
        self.values.swap(0, order);
        Ok(ORDERS[order])
    }

    fn ask(&self, cell: &Witness, doubt: &str, formats: impl IntoIterator<Item = TimeFormat>) -> Error {
        let names: Vec<_> = formats.into_iter().map(|format| serde_json::json!(format).to_string()).collect();
        let problem = format!("{doubt}. Add time_format = {} to traffic.columns", names.join(" or "));
        self.error(cell, &problem).with_hint(Hint::TimeFormat)
    }

    fn error(&self, (line, text): &Witness, problem: &str) -> Error {
        Error::file(&self.file, Some(*line), format!("the time {text} {problem}"))
    }
}
