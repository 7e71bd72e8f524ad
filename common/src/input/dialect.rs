//! Finding the table in the first lines of a file: its separator, its columns and its first row.

use std::collections::BTreeMap;
use std::path::Path;

use super::advice::{explain, shown};
use super::columns::{Column, Columns, Content, Field, fold};
use super::dates::{Reading, read_time};
use super::records::{Records, SPACES};
use crate::{Error, Hint, Result};

/// In order of preference: a comma may be a decimal sign, and a space part of a name or a date.
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', SPACES];

/// The rows among which the header and the first data row are sought.
const SAMPLED_ROWS: usize = 1000;

/// Where the wanted fields are.
pub(super) struct Dialect {
    pub(super) separator: u8,
    /// The line after the header, titles and comments.
    pub(super) first_line: u64,
    /// The column of each field.
    pub(super) places: Vec<Option<usize>>,
    /// The header's cells, if there is one.
    pub(super) header: Vec<String>,
    /// The most cells that a row may have, if anything says so.
    pub(super) width: Option<usize>,
}

struct Line {
    number: u64,
    marked: bool,
    cells: Vec<String>,
}

/// The first rows, as one separator splits them.
struct Sample<'a> {
    separator: u8,
    lines: Vec<Line>,
    fields: &'a [Field],
    columns: &'a Columns,
}

impl Dialect {
    /// Finds `fields` in `head`, the start of the text of `file`.
    pub(super) fn find(file: &Path, head: &[u8], fields: &[Field], columns: &Columns) -> Result<Self> {
        check_keys(fields, columns)?;
        let samples = SEPARATORS.map(|separator| Sample::new(head, separator, fields, columns));
        let headed = samples.iter().filter_map(Sample::by_header).min_by_key(|dialect| dialect.first_line);
        let fewest = fields.iter().filter(|field| field.required).count();
        let likeliest = samples.iter().rev().max_by_key(|sample| {
            let (width, rows) = sample.usual_width();
            (width >= fewest, 10 * rows >= 8 * sample.unmarked().count())
        });
        let Some(sample) = likeliest.filter(|sample| sample.unmarked().count() > 0) else {
            return Err(Error::file(file, None, "the file has no rows"));
        };
        let dialect = headed
            .or_else(|| sample.by_position())
            .ok_or_else(|| Error::file(file, None, sample.advise(head)).with_hint(Hint::Columns))?;
        dialect.check_places(file, fields, columns)?;
        let mut used = samples.iter().filter(|sample| sample.separator == dialect.separator);
        if let Some(number) = used.find_map(|sample| sample.overlooked_time(&dialect)) {
            let problem = format!(
                "column {number} looks like times, but is not named as such. Add time = {number} to \
                 traffic.columns, or remove that column if the order of the rows is the order in time"
            );
            return Err(Error::file(file, None, problem));
        }
        Ok(dialect)
    }

    /// Takes in the next cell of `row` if the time goes on in it, as a date does in its time of day.
    fn join_time(&mut self, fields: &[Field], row: &[String]) -> bool {
        let time = fields.iter().position(|field| field.content == Content::Time);
        let Some((time, at)) = time.and_then(|time| Some((time, self.places[time]?))) else { return false };
        let Some(next) = row.get(at + 1).filter(|_| !self.places.contains(&Some(at + 1))) else {
            return false;
        };
        let is_clock = matches!(read_time(next, true), Some(Reading::Clock(_)));
        let is_ending = next.len() >= 5 || next.starts_with(char::is_alphabetic);
        if !(is_clock || is_ending) || read_time(&format!("{} {next}", row[at]), true).is_none() {
            return false;
        }
        let date = fields.len() - 1;
        if self.separator == SPACES && self.places.iter().all(|&place| place <= Some(at)) {
            self.width = Some(at + 1);
        } else if is_clock && self.places[date].is_none() {
            (self.places[date], self.places[time]) = (Some(at), Some(at + 1));
            self.width = self.width.map(|width| width + 1);
        } else {
            return false;
        }
        true
    }

    fn check_places(&self, file: &Path, fields: &[Field], columns: &Columns) -> Result<()> {
        for (index, (field, &place)) in fields.iter().zip(&self.places).enumerate() {
            let Some(place) = place else { continue };
            if let Some(name) = self.header.get(place).filter(|_| columns.get(field.key).is_none())
                && self.header.iter().filter(|other| fold(other) == fold(name)).count() > 1
            {
                let problem =
                    format!("two columns are named {}. Rename the one that is not meant", shown(name));
                return Err(Error::file(file, Some(self.first_line - 1), problem));
            }
            if let Some(other) = self.places[..index].iter().position(|&other| other == Some(place)) {
                let problem =
                    format!("column {} cannot be both {} and {}", place + 1, fields[other].key, field.key);
                return Err(Error::file(file, None, problem));
            }
        }
        Ok(())
    }
}

fn check_keys(fields: &[Field], columns: &Columns) -> Result<()> {
    for (key, column) in columns.placed() {
        let problem = if fields.iter().all(|field| field.key != key) {
            let keys: Vec<_> = fields.iter().map(|field| field.key).collect();
            format!("this kind of file has no such column; it has {}", keys.join(", "))
        } else if *column == Column::Number(0) {
            "columns are numbered from 1".to_owned()
        } else {
            continue;
        };
        return Err(Error::setting(format!("traffic.columns.{key}"), problem));
    }
    Ok(())
}

/// Whether a row that starts with `#` or `%` is a comment, and not a row whose first name does.
pub(super) fn is_comment(first_cell: &[u8], fits_the_table: impl FnOnce() -> bool) -> bool {
    matches!(first_cell.get(1), None | Some(b' ' | b'\t')) || !fits_the_table()
}

/// Whether `text` could be a value of `field`.
pub(super) fn fits(field: &Field, text: &str) -> bool {
    match field.content {
        Content::Name => !text.is_empty(),
        Content::Number | Content::Time => read_time(text, true).is_some(),
    }
}

impl<'a> Sample<'a> {
    fn new(head: &[u8], separator: u8, fields: &'a [Field], columns: &'a Columns) -> Self {
        let mut records = Records::new(head, separator);
        let mut lines = Vec::new();
        while lines.len() < SAMPLED_ROWS && matches!(records.advance(), Ok(true)) {
            let cells = (0..records.width()).map(|i| String::from_utf8_lossy(records.cell(i)).into_owned());
            lines.push(Line { number: records.line(), marked: records.is_marked(), cells: cells.collect() });
        }
        Self { separator, lines, fields, columns }
    }

    fn unmarked(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| !line.marked)
    }

    /// The number of an unused column that may be the optional time: one of dates or, in a file
    /// whose headers are not the usual ones, of numbers.
    fn overlooked_time(&self, dialect: &Dialect) -> Option<usize> {
        let place = |key| Some(dialect.places[self.fields.iter().position(|field| field.key == key)?]);
        if place("time")?.or(place("round").flatten()).is_some() {
            return None;
        }
        let rows = || self.unmarked().filter(|line| line.number >= dialect.first_line).take(20);
        let is_time = |cell: &String| match read_time(cell, true) {
            Some(Reading::Number(_)) => self.columns.placed().count() > 0,
            reading => reading.is_some(),
        };
        let mut unused = (0..rows().next()?.cells.len()).filter(|&at| !dialect.places.contains(&Some(at)));
        unused.find(|&at| rows().all(|line| line.cells.get(at).is_some_and(is_time))).map(|at| at + 1)
    }

    /// Says that the columns were not found, and how to name them.
    fn advise(&self, head: &[u8]) -> String {
        if head.contains(&0) {
            return "this is not delimited text. Save it as CSV, in UTF-8; it may be compressed with gzip"
                .into();
        }
        let (usual, _) = self.usual_width();
        let rows = self.unmarked().map(|line| &line.cells[..]).filter(|cells| cells.len() >= usual);
        explain(&rows.take(3).collect::<Vec<_>>(), self.fields, self.columns)
    }

    /// The commonest number of cells, and the rows that have at least as many.
    fn usual_width(&self) -> (usize, usize) {
        let mut rows = BTreeMap::new();
        self.unmarked().for_each(|line| *rows.entry(line.cells.len()).or_insert(0) += 1);
        let width = rows.iter().max_by_key(|&(_, &count)| count).map_or(0, |(&width, _)| width);
        (width, rows.range(width..).map(|(_, count)| count).sum())
    }

    /// The dialect that a row of known names gives. A header in a comment counts only if it has
    /// the table's width and no other header follows.
    fn by_header(&self) -> Option<Dialect> {
        let fewest = self.fields.iter().filter(|field| field.required).count();
        self.lines.iter().enumerate().filter(|(_, line)| line.cells.len() >= fewest).find_map(
            |(index, line)| {
                let mut header = line.cells.clone();
                let next = self.lines.get(index + 1);
                if line.marked && self.separator == SPACES {
                    let label = header.iter().take_while(|cell| fold(cell).is_empty() || cell.ends_with(':'));
                    header.drain(..label.count());
                }
                let places = self.places(&header)?;
                let dialect = Dialect {
                    separator: self.separator,
                    first_line: line.number + 1,
                    width: Some(header.len()),
                    places,
                    header,
                };
                let is_last = || {
                    self.unmarked().next().is_some_and(|first| {
                        first.number > line.number && self.places(&first.cells).is_none()
                    })
                };
                let has_width = next.is_none_or(|next| next.marked || next.cells.len() > 1);
                let matches_rows = dialect.header.len() == self.usual_width().0;
                let rows_above =
                    self.lines[..index].iter().filter(|above| self.is_row(above, &dialect.places));
                let is_header = has_width
                    && (!line.marked || (matches_rows && is_last()))
                    && !self.has_values(line, &dialect.places)
                    && rows_above.filter(|above| self.has_values(above, &dialect.places)).count() < 2;
                is_header.then_some(dialect)
            },
        )
    }

    /// The column of each field under `header`, if all that are needed are there and some by name.
    fn places(&self, header: &[String]) -> Option<Vec<Option<usize>>> {
        let folded: Vec<String> = header.iter().map(|cell| fold(cell)).collect();
        let mut places = Vec::new();
        let mut named = false;
        for field in self.fields {
            let place = match self.columns.get(field.key) {
                Some(&Column::Number(number)) => Some(number as usize - 1).filter(|&at| at < header.len()),
                Some(Column::Name(name)) => {
                    let exact = header.iter().position(|cell| cell == name);
                    let loose = || folded.iter().position(|cell| !cell.is_empty() && *cell == fold(name));
                    named = true;
                    Some(exact.or_else(loose)?)
                }
                None => {
                    let is_free =
                        |at: &usize| !self.is_taken(*at, &folded[*at]) && !places.contains(&Some(*at));
                    let free = || (0..folded.len()).filter(is_free);
                    field.names.iter().find_map(|&name| {
                        let exact = free().find(|&at| folded[at] == name);
                        exact.or_else(|| free().find(|&at| field.is_headed(&folded[at], name)))
                    })
                }
            };
            named |= place.is_some_and(|at| field.names.contains(&folded[at].as_str()))
                || (place.is_some() && self.columns.get(field.key).is_none());
            places.push(place);
        }
        self.complete(places).filter(|_| named)
    }

    /// Whether the user has given the column at `index` to some field.
    fn is_taken(&self, index: usize, folded: &str) -> bool {
        self.columns.placed().any(|(_, column)| match column {
            &Column::Number(number) => number as usize == index + 1,
            Column::Name(name) => fold(name) == folded,
        })
    }

    /// Lets a lone date column serve as the time, and checks that nothing required is missing.
    fn complete(&self, mut places: Vec<Option<usize>>) -> Option<Vec<Option<usize>>> {
        let index = |key| self.fields.iter().position(|field| field.key == key);
        if let (Some(time), Some(date)) = (index("time"), index("date"))
            && places[time].is_none()
        {
            places.swap(time, date);
        }
        let is_needed =
            |field: &Field| field.required || (field.key != "date" && self.columns.get(field.key).is_some());
        self.fields
            .iter()
            .zip(&places)
            .all(|(field, place)| place.is_some() || !is_needed(field))
            .then_some(places)
    }

    /// Whether `line` has a fitting value in every wanted column.
    fn is_row(&self, line: &Line, places: &[Option<usize>]) -> bool {
        let all_fit = || {
            let mut placed = self.fields.iter().zip(places).filter_map(|(field, &at)| Some((field, at?)));
            placed.all(|(field, at)| line.cells.get(at).is_some_and(|cell| fits(field, cell)))
        };
        if line.marked { !is_comment(line.cells[0].as_bytes(), all_fit) } else { all_fit() }
    }

    /// Whether `line` has a digit first in a column of numbers or times, as no header has.
    fn has_values(&self, line: &Line, places: &[Option<usize>]) -> bool {
        let cells = self.fields.iter().zip(places).filter(|(field, _)| field.content != Content::Name);
        cells
            .filter_map(|(_, &at)| line.cells.get(at?))
            .any(|cell| cell.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// The dialect of a file with no known header: the columns that the user numbered, or else just
    /// the required ones in their order.
    fn by_position(&self) -> Option<Dialect> {
        let (usual, _) = self.usual_width();
        let numbered = self.columns.placed().count() > 0;
        let mut required = 0;
        let mut places = Vec::new();
        for field in self.fields {
            places.push(match self.columns.get(field.key) {
                Some(&Column::Number(number)) if number as usize <= usual => Some(number as usize - 1),
                Some(_) => return None,
                None if numbered || !field.required => None,
                None => Some(required),
            });
            required += usize::from(field.required);
        }
        let places = self.complete(places)?;
        let first = self.lines.iter().position(|line| {
            let is_damaged = !line.marked && line.cells.len() == usual && self.has_values(line, &places);
            is_damaged || self.is_row(line, &places)
        })?;
        let row = &self.lines[first];
        let above = self.lines[..first].last().filter(|line| line.number + 1 == row.number);
        let has_unknown_header = above.is_some_and(|line| !line.marked && line.cells.len() == usual);
        let mut dialect = Dialect {
            separator: self.separator,
            first_line: row.number,
            places,
            header: Vec::new(),
            width: (!numbered).then_some(required),
        };
        let is_whole = dialect.join_time(self.fields, &row.cells) || usual == required;
        (numbered || (is_whole && !has_unknown_header)).then_some(dialect)
    }
}
