//! Finding the table in the first lines of a file: its separator, its columns and its first row.

use std::path::Path;

use super::columns::{Column, Columns, Content, Field, fold};
use super::dates::{Reading, read_number, read_time};

use super::records::SPACES;
use super::sample::{Line, Sample, is_value, shown};
use crate::{Error, Hint, Result};

const NO_TEXT: &str = "this is not delimited text. Save it as CSV, in UTF-8; it may be compressed with gzip";

/// The column of each field.
type Places = Vec<Option<usize>>;

/// How a table is written, and where the wanted fields are.
pub(super) struct Dialect {
    pub(super) separator: u8,
    /// The line after the header and the titles.
    pub(super) first_line: u64,
    pub(super) places: Places,
    /// The header's cells, if there is one.
    pub(super) header: Vec<String>,
    /// The most cells that a row may have, if anything says so.
    pub(super) width: Option<usize>,
    /// In words, the columns that may bear on the result but are not read.
    pub(super) unused: Vec<String>,
}

/// The search for fields in one sample.
struct Search<'a> {
    sample: Sample,
    fields: &'a [Field],
    /// The column that the user gave to each field, and whether she gave any.
    given: &'a [Option<Column>],
    named: bool,
    required: usize,
}

impl Dialect {
    /// Finds `fields` in `head`, the start of the text of `file`.
    pub(super) fn find(file: &Path, head: &[u8], fields: &[Field], columns: &Columns) -> Result<Self> {
        let (given, refuse) = (&columns.of(fields)?, |problem: &str| Error::file(file, None, problem));
        let (required, is_binary) = (fields.iter().filter(|it| it.required).count(), head.contains(&0));
        let (samples, named) = (Sample::all(head), given.iter().any(Option::is_some));
        let searches = samples.map(|sample| Search { sample, fields, given, named, required });
        let likeliest = searches.iter().rev().max_by_key(|Search { sample, .. }| {
            (sample.width >= required, 10 * sample.whole().count() >= 8 * sample.unmarked().count())
        });
        let likeliest = likeliest.filter(|search| search.sample.unmarked().count() > 0);
        let likeliest = likeliest.ok_or_else(|| refuse("the file has no rows"))?;
        let headed = searches.iter().filter_map(|search| Some((search, search.by_header()?)));
        let headed = headed.min_by_key(|(_, dialect)| dialect.first_line);
        let Some((search, dialect)) = headed.or_else(|| Some((likeliest, likeliest.by_position()?))) else {
            let advice = likeliest.sample.explain(likeliest.doubt().unwrap_or(""), fields, given);
            return Err(if is_binary { refuse(NO_TEXT) } else { refuse(&advice).with_hint(Hint::Columns) });
        };
        search.fault(&dialect).map_or(Ok(dialect), |problem| Err(refuse(&problem)))
    }
}

impl Search<'_> {
    fn index(&self, key: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.key == key)
    }

    /// The dialect that a row of known names gives. A header in a comment counts only if it has
    /// the table's width and no other header follows.
    fn by_header(&self) -> Option<Dialect> {
        let Sample { ref lines, width: usual, separator } = self.sample;
        lines.iter().enumerate().find_map(|(index, line)| {
            let header = Some(self.sample.as_header(line)).filter(|header| header.len() >= self.required)?;
            let places = self.places(header).filter(|places| !self.has_values(header, places))?;
            let is_below = |first: &Line| first.number > line.number && self.places(&first.cells).is_none();
            let is_wide = header.len() == usual || (header.len() > usual && separator != SPACES);
            let is_row = |row: &&Line| row.number < line.number && self.has_values(&row.cells, &places);
            let is_header = (usual > 1 || index + 1 == lines.len())
                && (!line.marked || (is_wide && self.sample.unmarked().next().is_some_and(is_below)))
                && self.sample.whole().filter(is_row).count() < 2;

            // Under named columns the last may hold anything, if its extra cells cannot be an earlier one's.
            let last = *places.iter().flatten().max()?;
            let is_aligned = usual > header.len() || (0..last).all(|at| places.contains(&Some(at)));
            let ends_in_time = self.index("time").is_some_and(|time| places[time] == Some(last));
            let is_open = self.named && last + 1 < header.len() && (is_aligned || ends_in_time);
            let (first_line, width) = (line.number + 1, (!is_open).then_some(header.len()));
            let unused = is_header.then(|| self.unused(header, &places))?;
            Some(Dialect { separator, first_line, places, header: header.into(), width, unused })
        })
    }

    /// The column of each field under `header`, if all that are needed are there and some by name.
    fn places(&self, header: &[String]) -> Option<Places> {
        let folded: Vec<String> = header.iter().map(|cell| fold(cell)).collect();
        let loose = |name| folded.iter().position(|cell| !cell.is_empty() && *cell == fold(name));
        let placed = self.given.iter().map(|column| match column {
            None => Some(None),
            &Some(Column::Number(n)) => (n as usize <= header.len()).then_some(Some(n as usize - 1)),
            Some(Column::Name(name)) => header.iter().position(|cell| cell == name).or(loose(name)).map(Some),
        });
        let mut places: Places = placed.collect::<Option<_>>()?;
        let mut by_name = self.given.iter().any(|column| matches!(column, Some(Column::Name(_))));
        for (index, field) in self.fields.iter().enumerate() {
            // Who names columns names these too. A time in UTC has no use for its writer's zone.
            let is_moot = (self.named && ["cc", "bcc", "zone"].contains(&field.key))
                || (field.key == "zone" && folded.iter().any(|cell| cell.ends_with("utc")));
            places[index] = places[index].or(field.among(&folded, &places).filter(|_| !is_moot));
            by_name |= places[index].is_some_and(|at| field.rank(&folded[at]).is_some());
        }
        self.complete(places).filter(|_| by_name)
    }

    /// Lets a lone date column serve as the time, and checks that nothing required is missing.
    fn complete(&self, mut places: Places) -> Option<Places> {
        if let Some(time) = self.index("time").filter(|&time| places[time].is_none()) {
            places.swap(time, self.index("date")?);
        }
        self.fields.iter().zip(&places).all(|(field, at)| at.is_some() || !field.required).then_some(places)
    }

    /// Whether `cells` have a value in a column of numbers or times, as no header has.
    fn has_values(&self, cells: &[String], places: &Places) -> bool {
        let valued = self.fields.iter().zip(places).filter(|(field, _)| field.content != Content::Name);
        valued.filter_map(|(_, &at)| cells.get(at?)).any(|cell| is_value(cell))
    }

    /// The dialect of a file with no known header: the columns that the user numbered, or else just
    /// the required ones in their order.
    fn by_position(&self) -> Option<Dialect> {
        let (&Sample { ref lines, width: usual, separator }, mut order) = (&self.sample, 0..);
        let places = self.fields.iter().zip(self.given).map(|(field, column)| match column {
            Some(Column::Name(_)) => None,
            &Some(Column::Number(n)) => (n as usize <= usual).then_some(Some(n as usize - 1)),
            None => Some((field.required && !self.named).then(|| order.next()).flatten()),
        });
        let places = self.complete(places.collect::<Option<_>>()?)?;
        let only_names = !self.has_values(&vec!["0".into(); usual], &places);
        let mut rows = self.sample.whole().filter(|row| only_names || self.has_values(&row.cells, &places));
        // Matrix Market gives the size of the matrix first.
        let row = rows.nth(lines[0].cells[0].starts_with("%%MatrixMarket").into())?;
        let above = self.sample.unmarked().take_while(|line| line.number < row.number).last();
        let words = above.filter(|line| line.cells.len() >= usual && !self.has_values(&line.cells, &places));
        // A first row with a damaged time is no header: its users come again.
        let recurs = |cell: &String| self.sample.rows().any(|row| row.cells.contains(cell));
        let header = words.map(|line| &line.cells).filter(|cells| !cells.iter().any(recurs));
        let (header, width) = (header.cloned().unwrap_or_default(), (!self.named).then_some(self.required));
        let first_line = above.map_or(1, |line| line.number + 1);
        let mut dialect = Dialect { separator, first_line, places, header, width, unused: Vec::new() };
        let is_whole = self.join_time(&mut dialect, &row.cells).is_some() || usual == self.required;
        dialect.unused = self.unused(&dialect.header, &dialect.places);
        (self.named || (is_whole && words.is_none() && self.doubt().is_none())).then_some(dialect)
    }

    /// Takes in the next cell of `row` if the time goes on in it, as a date does in its time of day.
    fn join_time(&self, Dialect { places, width, .. }: &mut Dialect, row: &[String]) -> Option<()> {
        let (time, date) = (self.index("time")?, self.index("date")?);
        let at = places[time]?;
        let next = row.get(at + 1).filter(|_| !places.contains(&Some(at + 1)))?;
        let is_clock = matches!(read_time(next, true), Ok(Reading::Clock(_)));
        let goes_on = is_clock || next.len() >= 5 || next.starts_with(char::is_alphabetic);
        read_time(&format!("{} {next}", row[at]), true).ok().filter(|_| goes_on)?;
        if self.sample.separator == SPACES && places.iter().all(|&place| place <= Some(at)) {
            *width = Some(at + 1);
            return Some(());
        }
        (is_clock && places[date].is_none())
            .then(|| (places[date], places[time], *width) = (Some(at), Some(at + 1), width.map(|n| n + 1)))
    }

    /// Why a log of three columns with no known header may not have them in their usual order.
    fn doubt(&self) -> Option<&'static str> {
        let is_guessed = !self.named && self.sample.width == self.required;
        let time = self.index("time").filter(|&time| is_guessed && self.fields[time].required)?;
        let (heading, last) = (self.sample.heading(), self.required - 1);
        let key = |at: usize| self.fields.iter().position(|field| field.among(&heading, &[]) == Some(at));
        let is_headed = (0..=last).any(|at| key(at).is_some()) || heading.contains(&"weight".into());
        match self.sample.time_column() {
            _ if key(0) > Some(0) => Some("the header has another order than the usual, so "),
            Some(found) if found.column != last => Some("the times do not seem to come last, so "),
            Some(found) if found.calendar || !is_headed || key(last) >= Some(time) => None,
            None if self.sample.evidence().is_empty() => None,
            _ => Some("the last column may hold weights or users in place of times, so "),
        }
    }

    /// The unused columns that are headed like a wanted one or like weights, or hold times of day.
    fn unused(&self, header: &[String], places: &Places) -> Vec<String> {
        let bears = |&(at, name): &(usize, &String)| {
            let name = fold(name.trim_end_matches(char::is_numeric));
            let mut cells = self.sample.rows().filter_map(|row| read_time(row.cells.get(at)?, true).ok());
            let is_weight = |cell| ["weight", "count"].contains(&&*name) && cell != Reading::Number(1.0);
            self.fields.iter().any(|field| field.rank(&name).is_some())
                || ["zone", "offset", "bcc", "ampm"].iter().any(|word| name.contains(word))
                || name.starts_with("cc")
                || cells.any(|cell| matches!(cell, Reading::Clock(_)) || is_weight(cell))
        };
        let unused = header.iter().enumerate().filter(|&(at, _)| !places.contains(&Some(at))).filter(bears);
        unused.map(|(_, name)| format!("column {} is unused", shown(name))).take(9).collect()
    }

    /// What is wrong with a `dialect` that was found.
    fn fault(&self, Dialect { places, header, first_line, .. }: &Dialect) -> Option<String> {
        for (index, at) in places.iter().enumerate().filter_map(|(index, at)| Some((index, (*at)?))) {
            let is_twice = |name: &&String| header.iter().filter(|cell| fold(cell) == fold(name)).count() > 1;
            if let Some(name) = header.get(at).filter(|_| self.given[index].is_none()).filter(is_twice) {
                return Some(format!("two columns are named {}. Rename the one not meant", shown(name)));
            } else if let Some(other) = places[..index].iter().position(|&other| other == Some(at)) {
                let [first, second] = [other, index].map(|field| self.fields[field].key);
                return Some(format!("column {} cannot be both {first} and {second}", at + 1));
            }
        }
        let Some(time) = places[self.index("time")?] else {
            let has_rounds = self.index("round").is_some_and(|round| places[round].is_some());
            let mut found = self.sample.evidence().into_iter().filter(|it| it.spelled || self.named);
            let number = found.find(|it| !has_rounds && !places.contains(&Some(it.column)))?.column + 1;
            return Some(format!(
                "column {number} looks like times, but is not named as such. Add time = {number} to \
                 traffic.columns, or remove that column if the order of the rows is the order in time"
            ));
        };
        let rows = self.sample.whole().filter(|line| line.number >= *first_line && header.is_empty());
        let mut times = rows.filter_map(|row| Some((row.number, read_number(row.cells.get(time)?, true)?)));
        let (line, _) = times.next().filter(|first| first.1 < 1e8 && self.sample.lines.len() > 3)?;
        let cure = "If it gives sizes or headers, start it with # and a space; if not, add a header";
        times.all(|(_, time)| time > 5e8).then(|| format!("only line {line} has no Unix time. {cure}"))
    }
}
