//! The first rows of a file, and what their content says of its columns, to us and to the user.

use std::collections::{BTreeMap, BTreeSet};

use super::columns::{Column, Field, fold};
use super::dates::{NO_YEAR, Reading, read_compact, read_time};
use super::records::{Records, SPACES};

/// The rows among which the header and the first data row are sought.
const SAMPLED_ROWS: usize = 1000;

/// Fewer rows show no pattern that would tell times from weights.
const FEW: usize = 8;

pub(super) struct Line {
    pub(super) number: u64,
    pub(super) marked: bool,
    pub(super) cells: Vec<String>,
}

/// The first rows, as one separator splits them.
pub(super) struct Sample {
    pub(super) separator: u8,
    pub(super) lines: Vec<Line>,
    /// The commonest number of cells.
    pub(super) width: usize,
}

/// What speaks for a column of numbers or dates being the time.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    pub(super) column: usize,
    /// Whether it holds dates or times of day, which nothing else looks like.
    pub(super) spelled: bool,
    /// Whether it holds those, or numbers of the size of Unix times.
    pub(super) calendar: bool,
    score: u8,
    may_be_weights: bool,
}

/// Whether `cell` is a number or a time, even a faulty one, as no header is.
pub(super) fn is_value(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_ascii_digit()) || matches!(read_time(cell, true), Ok(_) | Err(NO_YEAR))
}

impl Sample {
    /// One for each separator, the preferred first: a comma may be a decimal sign, and a space part of a name.
    pub(super) fn all(head: &[u8]) -> [Self; 5] {
        [b'\t', b';', b',', b'|', SPACES].map(|separator| Self::new(head, separator))
    }

    fn new(head: &[u8], separator: u8) -> Self {
        let mut records = Records::new(head, separator);
        let (mut lines, mut widths) = (Vec::new(), BTreeMap::new());
        while lines.len() < SAMPLED_ROWS {
            match records.advance() {
                Ok(true) => *widths.entry(records.cells.len()).or_insert(0) += usize::from(!records.marked),
                // A stray quote is the reader's to report, once the table is found.
                Err(_) if lines.len() < 2 && head.contains(&b'"') => {
                    return Self::new(String::from_utf8_lossy(head).replace('"', "").as_bytes(), separator);
                }
                _ => break,
            }
            let cells = (0..records.cells.len()).map(|at| String::from_utf8_lossy(records.cell(at)).into());
            lines.push(Line { number: records.line, marked: records.marked, cells: cells.collect() });
        }
        let width = widths.into_iter().max_by_key(|&(_, rows)| rows).map_or(0, |(width, _)| width);
        Self { separator, lines, width }
    }

    pub(super) fn unmarked(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| !line.marked)
    }

    /// The lines that have the table's columns.
    pub(super) fn whole(&self) -> impl Iterator<Item = &Line> {
        self.unmarked().filter(|line| line.cells.len() >= self.width)
    }

    /// Those that hold a number or a time, and so are data.
    pub(super) fn rows(&self) -> impl Iterator<Item = &Line> {
        self.whole().filter(|line| line.cells.iter().any(|cell| is_value(cell)))
    }

    /// The cells of `line` as a header: without the label of a comment, as in `# Columns:` or `#fields`.
    pub(super) fn as_header<'a>(&self, line: &'a Line) -> &'a [String] {
        let is_sign = |cell: &str| self.separator == SPACES && fold(cell).is_empty();
        let is_label = |cell: &&String| is_sign(cell) || cell.ends_with(':') || fold(cell) == "fields";
        &line.cells[line.cells.iter().take_while(is_label).filter(|_| line.marked).count()..]
    }

    /// The last line of words above the data that has the table's columns, folded. It may be a comment.
    pub(super) fn heading(&self) -> Vec<String> {
        let first = self.rows().next().map_or(0, |row| row.number);
        let above = self.lines.iter().filter(|line| line.number < first).map(|line| self.as_header(line));
        let mut words = above.filter(|cells| !cells.iter().any(|cell| is_value(cell)));
        let fits = |n: usize| n == self.width || (n >= self.width.min(3) && self.separator != SPACES);
        words.rfind(|cells| fits(cells.len())).into_iter().flatten().map(|cell| fold(cell)).collect()
    }

    /// The evidence for each column that could be the time, the strongest first.
    pub(super) fn evidence(&self) -> Vec<Evidence> {
        // Features by the thousand would take long, and come after the columns that matter.
        let rows: Vec<_> = self.rows().map(|line| &line.cells[..self.width.min(64)]).collect();
        let mut found: Vec<_> = (0..self.width.min(64)).filter_map(|column| weigh(&rows, column)).collect();
        found.sort_by_key(|evidence| std::cmp::Reverse(evidence.score));
        found
    }

    /// The column of times, if its content fits better than any other's, and better than weights do.
    pub(super) fn time_column(&self) -> Option<Evidence> {
        let found = self.evidence();
        let is_best = |best: &Evidence| found.get(1).is_none_or(|next| next.score < best.score);
        found.first().copied().filter(|best| is_best(best) && !best.may_be_weights)
    }

    /// Shows the first rows, and the setting that would place `fields`.
    pub(super) fn explain(&self, doubt: &str, fields: &[Field], given: &[Option<Column>]) -> String {
        let keys: Vec<&str> = fields.iter().filter(|field| field.required).map(|field| field.key).collect();
        let all = keys.join(", ");
        let mut text = format!("{doubt}cannot tell which columns are {all}. The first rows are:\n");
        for row in self.whole().take(3) {
            text.extend((1..=12).zip(&row.cells).map(|(at, cell)| format!("  [{at}] {}", shown(cell))));
            text.push('\n');
        }
        let is_cell = |name| self.lines.iter().flat_map(|line| &line.cells).any(|cell| fold(cell) == name);
        let missing = fields.iter().zip(given).find_map(|(field, column)| match column.as_ref()? {
            &Column::Number(number) => {
                (number as usize > self.width).then(|| (field.key, number.to_string()))
            }
            Column::Name(name) => (name == "?" || !is_cell(fold(name))).then(|| (field.key, shown(name))),
        });
        text + &if let Some((key, column)) = missing {
            format!("There is no column {column}, which columns.{key} asks for")
        } else if self.width < keys.len() || fields.iter().all(|field| field.key != "time") {
            format!("The file needs a header and a column for each of: {all}")
        } else {
            let line = self.suggest(fields, self.width > keys.len());
            format!("Add this under [traffic], with numbers for any blanks: columns = {{ {line} }}")
        }
    }

    /// The columns that the header or the content leaves in no doubt, and blanks for the rest.
    fn suggest(&self, fields: &[Field], has_spare: bool) -> String {
        let (heading, mut keys, mut places) = (self.heading(), Vec::new(), Vec::new());
        let is_alone = self.evidence().iter().filter(|other| other.calendar).count() == 1;
        let is_sure = |time: &Evidence| (time.calendar && is_alone) || (heading.is_empty() && !has_spare);
        let time = self.time_column().filter(is_sure).map(|time| time.column);
        for field in fields {
            let place = field.among(&heading, &places).or(time.filter(|_| field.key == "time"));
            if field.required || place.is_some() || (field.key == "time" && has_spare) {
                keys.push(field.key);
                places.push(place);
            }
        }
        // With no header to say otherwise, just enough columns beside the time are in their usual order.
        let is_bare = heading.is_empty() && time.is_some() && self.width == keys.len();
        let mut rest = (0..self.width).filter(|&at| is_bare && Some(at) != time);
        let number = |at: Option<_>| at.or_else(|| rest.next()).map_or("?".into(), |n| (n + 1).to_string());
        let pairs = keys.iter().zip(places.into_iter().map(number)).map(|(key, at)| format!("{key} = {at}"));
        pairs.collect::<Vec<_>>().join(", ")
    }
}

/// A cell as a message quotes it: short, and with no control characters.
pub(crate) fn shown(cell: &str) -> String {
    let short: String = cell.chars().take(40).collect();
    format!("{short:?}{}", if short.len() < cell.len() { "…" } else { "" })
}

fn weigh(rows: &[&[String]], column: usize) -> Option<Evidence> {
    let most = |count: usize| 4 * count > 3 * rows.len();
    let readings: Vec<_> = rows.iter().filter_map(|row| read_time(&row[column], true).ok()).collect();
    let number = |reading: &Reading| if let Reading::Number(number) = reading { Some(*number) } else { None };
    let numbers: Vec<_> = readings.iter().filter_map(number).collect();
    let spelled = most(readings.len() - numbers.len());
    // Unix times from 1973 to 2100, in any unit.
    let is_unix = |n: f64| [1.0, 1e3, 1e6, 1e9].iter().any(|unit| (1e8..41e8).contains(&(n / unit)));
    let dated = numbers.iter().filter(|&&n| is_unix(n) || (n > 1e7 && read_compact(n).is_some()));
    let calendar = spelled || most(dated.count());

    let own: BTreeSet<_> = rows.iter().map(|row| &row[column]).collect();
    let others: BTreeSet<_> = rows.iter().map(|row| [&row[..column], &row[column + 1..]]).collect();
    let shared = own.intersection(&others.iter().flatten().copied().flatten().collect()).count();
    // Times rise and seldom recur. Users recur, and in two columns. A pair with a weight is listed once.
    let falls = numbers.windows(2).filter(|two| two[0] > two[1]).count();
    let signs = u8::from(own.len() > 1 && 10 * falls < rows.len()) + u8::from(2 * own.len() > rows.len());
    let score = if spelled { 9 } else { 2 * u8::from(calendar) + signs + u8::from(2 * shared < own.len()) };
    let may_be_weights = !calendar && rows.len() >= FEW && signs + u8::from(others.len() < rows.len()) < 2;
    most(readings.len()).then_some(Evidence { column, spelled, calendar, score, may_be_weights })
}
