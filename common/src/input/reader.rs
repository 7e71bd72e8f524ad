//! The wanted cells of each row of a file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use unicode_normalization::UnicodeNormalization;

use super::columns::{Content, unit_in};
use super::dates::read_number;
use super::dialect::{Dialect, fits, is_comment};
use super::records::{Records, SPACES};
use super::{Columns, Field, TimeFormat, Times, shown};
use crate::{Error, Result};

/// The bytes of text in which the table must start.
const HEAD: u64 = 1 << 18;

/// The most lines of a file.
const MOST_LINES: u64 = 200_000_000;

/// A table in a text file, which may be compressed, in UTF-16, and under titles or comments.
pub struct Reader {
    file: PathBuf,
    fields: Vec<Field>,
    dialect: Dialect,
    time_format: Option<TimeFormat>,
    records: Records<BufReader<Box<dyn Read>>>,
    /// The field that is a time in the last column, where the spaces inside it separate nothing.
    takes_the_rest: Option<usize>,
    /// The current row, or at least its wanted cells.
    text: String,
    cells: Vec<Range<usize>>,
}

/// One data row. Its cells are asked for by their field's position in the list given to
/// [`Reader::open`].
pub struct Row<'a>(&'a Reader);

fn open_text(file: &Path) -> io::Result<Box<dyn Read>> {
    let mut raw = BufReader::with_capacity(1 << 16, File::open(file)?);
    let is_gzip = raw.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & (1..128).contains(&byte))
}

impl Reader {
    /// Opens `file` and finds `fields` in it: where `columns` puts them, or else by their usual
    /// names. A file with no header must have just the required fields, in their order.
    pub fn open(file: &Path, fields: &[Field], columns: &Columns) -> Result<Self> {
        let unreadable = |error| Error::file(file, None, format!("cannot read the file: {error}"));
        let mut source = open_text(file).map_err(unreadable)?;
        let mut head = Vec::new();
        source.by_ref().take(HEAD).read_to_end(&mut head).map_err(unreadable)?;

        let mut fields = fields.to_vec();
        if fields.iter().any(|field| field.content == Content::Time) {
            fields.push(Field::DATE);
        }
        let dialect = Dialect::find(file, &head, &fields, columns)?;
        let source: Box<dyn Read> = Box::new(Cursor::new(head).chain(source));
        let takes_the_rest = fields.iter().zip(&dialect.places).position(|(field, place)| {
            dialect.separator == SPACES
                && field.content == Content::Time
                && place.is_some_and(|at| Some(at + 1) == dialect.width)
        });
        Ok(Self {
            file: file.to_owned(),
            takes_the_rest,
            records: Records::new(BufReader::with_capacity(1 << 16, source), dialect.separator),
            time_format: columns.time_format,
            text: String::new(),
            cells: vec![0..0; fields.len()],
            fields,
            dialect,
        })
    }

    /// Whether the file has the optional `field`.
    pub fn has(&self, field: usize) -> bool {
        self.dialect.places[field].is_some()
    }

    /// The cells of the header. There are none if the file has no header.
    pub fn header(&self) -> &[String] {
        &self.dialect.header
    }

    /// A collector for the times in `field`.
    pub fn times(&self, field: usize) -> Times {
        let header = self.dialect.places[field].and_then(|at| self.dialect.header.get(at));
        let unit = header.and_then(|header| unit_in(header));
        Times::new(&self.file, field, self.time_format, unit)
    }

    /// The next data row, or `None` at the end of the file.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        loop {
            let more = self.records.advance();
            if !more.map_err(|error| self.error(format!("cannot read on: {error}")))? {
                return Ok(None);
            }
            if self.records.line() > MOST_LINES {
                return Err(self.error("the file has over 200 million lines. Cut it to a shorter time"));
            }
            if self.records.line() >= self.dialect.first_line && !self.is_comment() {
                self.copy_cells()?;
                return Ok(Some(Row(self)));
            }
        }
    }

    fn is_comment(&self) -> bool {
        let all_fit = || {
            self.fields.iter().enumerate().filter(|&(index, _)| self.has(index)).all(|(index, field)| {
                let cell = String::from_utf8_lossy(self.raw(index));
                fits(field, &cell) || (cell.is_empty() && !field.required)
            })
        };
        // A row with all its cells, such as one that starts with a spreadsheet's #N/A, is damaged data.
        let has_all_cells = || {
            self.dialect.separator != SPACES
                && self.dialect.places.iter().all(|&place| place < Some(self.records.width()))
        };
        self.records.is_marked() && is_comment(self.records.cell(0), || has_all_cells() || all_fit())
    }

    #[inline]
    fn span(&self, field: usize) -> Range<usize> {
        match self.dialect.places[field] {
            Some(at) if self.takes_the_rest == Some(field) => self.records.span_from(at),
            Some(at) => self.records.span(at),
            None => 0..0,
        }
    }

    fn raw(&self, field: usize) -> &[u8] {
        &self.records.bytes()[self.span(field)]
    }

    fn copy_cells(&mut self) -> Result<()> {
        if let Some(width) = self.dialect.width.filter(|&width| self.records.width() > width)
            && self.takes_the_rest.is_none()
        {
            return Err(self.error(format!(
                "this row has {} cells, but the table has {width} columns. Put quotes around a cell that holds \
                 the separator",
                self.records.width()
            )));
        }
        let mut text = std::mem::take(&mut self.text);
        text.clear();
        // Most rows have nothing to normalise, and are taken whole.
        if let Some(row) = str::from_utf8(self.records.bytes()).ok().filter(|row| is_plain(row)) {
            text.push_str(row);
            (0..self.fields.len()).for_each(|field| self.cells[field] = self.span(field));
        } else {
            for field in 0..self.fields.len() {
                let start = text.len();
                let cell = str::from_utf8(self.raw(field))
                    .map_err(|_| self.error("this row is not UTF-8. Save the file as \"CSV UTF-8\""))?;
                if is_plain(cell) {
                    text.push_str(cell);
                } else {
                    let is_padding = |c: char| c.is_whitespace() || "\0\u{feff}".contains(c);
                    text.extend(cell.trim_matches(is_padding).nfc());
                }
                self.cells[field] = start..text.len();
            }
        }
        self.text = text;
        Ok(())
    }

    fn error(&self, problem: impl Into<String>) -> Error {
        Error::file(&self.file, Some(self.records.line()), problem)
    }
}

impl<'a> Row<'a> {
    /// The line on which the row starts, from 1.
    pub fn line(&self) -> u64 {
        self.0.records.line()
    }

    /// The text of `field`, unless its cell is empty or the file lacks it.
    #[inline]
    pub fn get(&self, field: usize) -> Option<&'a str> {
        Some(&self.0.text[self.0.cells[field].clone()]).filter(|text| !text.is_empty())
    }

    /// The text of `field`, which must not be empty.
    #[inline]
    pub fn text(&self, field: usize) -> Result<&'a str> {
        self.get(field).ok_or_else(|| {
            self.error(format!(
                "this row has no \"{}\". Fill it in or remove the row",
                self.0.fields[field].key
            ))
        })
    }

    /// The finite number in `field`.
    pub fn number(&self, field: usize) -> Result<f64> {
        let text = self.text(field)?;
        read_number(text, self.has_decimal_commas()).ok_or_else(|| {
            let key = self.0.fields[field].key;
            self.error(format!("the {key} {} is not a number. Write it as in 1234.5", shown(text)))
        })
    }

    /// A fault in this row.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        self.0.error(problem)
    }

    /// The cell of the date column, in a file that has one beside its time column.
    pub(super) fn date(&self) -> Option<&'a str> {
        self.get(self.0.fields.len() - 1)
    }

    pub(super) fn has_decimal_commas(&self) -> bool {
        self.0.dialect.separator != b','
    }
}
