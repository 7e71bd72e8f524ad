//! The wanted cells of each row of a file.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::iter::zip;
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use unicode_normalization::UnicodeNormalization;

use super::columns::{Columns, Content, Field, Spelling};
use super::dates::{read_number, read_time};
use super::dialect::Dialect;
use super::files::Files;
use super::sample::shown;

use super::records::{Records, SPACES, STRAY_QUOTE};
use crate::wording::counted;
use crate::{Error, Result};

/// The bytes of text in which the table must start.
const HEAD: u64 = 1 << 18;

/// The most rows of a file, and messages of a log. Reading that many takes up to 2 GB.
pub(super) const MOST_ROWS: usize = 50_000_000;

/// The most memory for the names in a file.
const MOST_NAME_BYTES: usize = 1 << 30;

/// A table in a text file, which may be compressed, in UTF-16, and under titles or comments.
pub struct Reader {
    pub(super) file: PathBuf,
    pub(super) columns: Columns,
    pub(super) dialect: Dialect,
    pub(super) fields: Vec<Field>,
    records: Records<BufReader<Box<dyn Read>>>,
    /// The current row, or at least its wanted cells.
    text: String,
    cells: Vec<Range<usize>>,
    /// The data rows so far.
    pub(super) rows: usize,
    name_bytes: Cell<usize>,
    /// How many titles and comments have the cells of a row, and the line of the first.
    passed_over: Option<(u64, u64)>,
}

/// One data row. Its cells go by their field's position in the list given to [`Reader::open`].
pub struct Row<'a>(pub(super) &'a Reader);

fn open_text(files: &Files, file: &Path) -> io::Result<Box<dyn Read>> {
    let mut raw = BufReader::with_capacity(1 << 16, files.open(file)?);
    let is_gzip = raw.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// Whether `cell` is how a program writes that it has no value, or a mail that it names no receiver.
#[rustfmt::skip]
fn is_placeholder(cell: &[u8]) -> bool {
    let is_empty_group = cell.ends_with(b":;") || cell.get(1..11) == Some(b"ndisclosed");
    (is_empty_group && !cell.contains(&b'@')) || matches!(cell, b"-" | b"?" | b"NA" | b"N/A" | b"n/a"
        | b"#N/A" | b"<NA>" | b"NaN" | b"nan" | b"NaT" | b"NULL" | b"null" | b"(null)" | b"None" | b"none"
        | b"\\N" | b"<>" | b"[]" | b"{}" | b"(empty)" | b"undefined" | b"unknown" | b"Unknown" | b"[deleted]")
}

impl Reader {
    /// Opens `file` and finds `fields` in it: where `columns` puts them, or else by their usual
    /// names. A file with no header must have just the required fields, in their order.
    pub fn open(file: &Path, fields: &[Field], columns: &Columns) -> Result<Self> {
        Self::open_in(&Files::OnDisk, file, fields, columns)
    }

    pub(crate) fn open_in(files: &Files, file: &Path, fields: &[Field], columns: &Columns) -> Result<Self> {
        let unreadable = |error| Error::file(file, None, format!("cannot read the file: {error}"));
        let (mut source, mut head) = (open_text(files, file).map_err(unreadable)?, Vec::new());
        source.by_ref().take(HEAD).read_to_end(&mut head).map_err(unreadable)?;

        let has_time = fields.iter().any(|field| field.content == Content::Time);
        let fields = [fields, if has_time { &Field::DATE_AND_ZONE } else { &[] }].concat();
        let dialect = Dialect::find(file, &head, &fields, columns)?;
        let source: Box<dyn Read> = Box::new(Cursor::new(head).chain(source));
        Ok(Self {
            file: file.to_owned(),
            columns: columns.clone(),
            records: Records::new(BufReader::with_capacity(1 << 16, source), dialect.separator),
            text: String::new(),
            cells: vec![0..0; fields.len()],
            rows: 0,
            name_bytes: Cell::new(0),
            passed_over: None,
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

    /// What was left unread so far although it may matter, for [`FileSummary`](super::FileSummary).
    pub fn notes(&self) -> Vec<String> {
        let note = |(n, first)| format!("passed over {} as no rows, from line {first}", counted(n, "line"));
        self.dialect.unused.iter().cloned().chain(self.passed_over.map(note)).collect()
    }

    /// The next data row, or `None` at the end of the file.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        while self.records.advance().map_err(|error| self.error(format!("cannot read on: {error}")))? {
            let Records { line, lines_read, marked, .. } = self.records;
            if lines_read > line && self.swallows_rows() {
                return Err(self.error(STRAY_QUOTE));
            } else if self.is_header() || line < self.dialect.first_line || (marked && self.is_comment()) {
                self.pass_over();
                continue;
            }
            self.rows += 1;
            if self.rows > MOST_ROWS || self.name_bytes.get() > MOST_NAME_BYTES {
                let limit = if self.rows > MOST_ROWS { "50 million rows" } else { "1 GB of names" };
                return Err(self.error(format!("the file has over {limit}. Cut it to a shorter time")));
            }
            return self.copy_cells().map(|()| Some(Row(self)));
        }
        Ok(None)
    }

    /// Whether each field finds a fitting value in the `cell` of its column.
    fn fits<'a>(&self, cell: impl Fn(usize) -> &'a [u8]) -> bool {
        let fits = |field: &Field, cell: &[u8]| match &*String::from_utf8_lossy(cell.trim_ascii()) {
            "" => !field.required,
            cell => field.content == Content::Name || read_time(cell, true).is_ok(),
        };
        zip(&self.fields, &self.dialect.places).all(|(field, at)| at.is_none_or(|at| fits(field, cell(at))))
    }

    /// Whether several lines of the current row would be rows of their own, but for the quotes.
    fn swallows_rows(&self) -> bool {
        let sign = self.dialect.separator;
        let is_row = |line: &&[u8]| {
            let cells = line.split(|&byte| byte == sign).filter(|cell| sign != SPACES || !cell.is_empty());
            self.fits(|at| cells.clone().nth(at).unwrap_or_default())
        };
        self.records.bytes.split(|&byte| byte == b'\n').filter(is_row).count() > 1
    }

    /// Whether a row that starts with `#` or `%` is a comment, and not a row whose first name does.
    fn is_comment(&self) -> bool {
        let (Dialect { separator, places, width, .. }, cells) = (&self.dialect, self.records.cells.len());
        // A row with all its cells, such as one that starts with a spreadsheet's #N/A, is damaged data.
        let is_whole = places.iter().all(|&at| at < Some(cells)) && *separator != SPACES && self.rows > 0;
        let is_damaged = is_whole && cells <= width.unwrap_or(self.header().len());
        matches!(self.records.cell(0).get(1), None | Some(b' ' | b'\t'))
            || !(is_damaged || self.fits(|at| self.records.cell(at)))
    }

    /// Whether the row is the header, which comes again where files were joined.
    fn is_header(&self) -> bool {
        let bare = |at| self.records.cell(at).strip_prefix(b"\xef\xbb\xbf").unwrap_or(self.records.cell(at));
        let is_name = |&at: &usize| self.header().get(at).is_some_and(|name| bare(at) == name.as_bytes());
        self.dialect.places.iter().flatten().all(is_name)
    }

    /// Counts a skipped line if it may have been meant as a row.
    fn pass_over(&mut self) {
        let (cells, marked) = (self.records.cells.len(), self.records.marked);
        let is_titled = !marked && self.header().is_empty() && cells > 1;
        let is_inside = self.rows > 0 && cells > 2 && self.dialect.width.is_none_or(|most| cells <= most);
        let fits = !(marked && self.dialect.separator == SPACES) && self.fits(|at| self.records.cell(at));
        if !self.is_header() && (is_titled || is_inside || fits) {
            self.passed_over.get_or_insert((0, self.records.line)).0 += 1;
        }
    }

    /// Takes the extra cells into a time that ends the row, where the spaces inside it separate nothing.
    fn join_time(&mut self) -> bool {
        let (Dialect { separator, places, width, .. }, cells) = (&self.dialect, &mut self.records.cells);
        let time = zip(&self.fields, places).find_map(|(field, &at)| at.filter(|_| field.key == "time"));
        let time = time.filter(|at| *separator == SPACES && Some(at + 1) == *width && *at < cells.len());
        time.map(|at| cells[at].end = cells[cells.len() - 1].end).is_some()
    }

    fn copy_cells(&mut self) -> Result<()> {
        let (cells, width) = (self.records.cells.len(), self.dialect.width.unwrap_or(usize::MAX));
        if cells > width && !self.join_time() {
            let cure = "Put quotes around a cell that holds the separator. If it is unused, name the columns";
            return Err(self.error(format!("this row has {cells} cells, but the table has {width}. {cure}")));
        }
        // Most rows have nothing to normalise, and are taken whole.
        let is_plain = self.records.bytes.is_ascii() && memchr::memchr(0, &self.records.bytes).is_none();
        let whole = str::from_utf8(&self.records.bytes).ok().filter(|_| is_plain);
        whole.unwrap_or_default().clone_into(&mut self.text);
        let is_exact = self.columns.names == Some(Spelling::Exact);
        for (index, (field, &at)) in self.fields.iter().zip(&self.dialect.places).enumerate() {
            let Some(mut span) = at.map(|at| self.records.span(at)) else { continue };
            if whole.is_none() {
                let cell = str::from_utf8(&self.records.bytes[span])
                    .map_err(|_| self.error("this row is not UTF-8. Save the file as \"CSV UTF-8\""))?;
                let cell = cell.trim_matches(|c: char| c.is_whitespace() || "\0\u{feff}\u{200b}".contains(c));
                let start = self.text.len();
                self.text += &if cell.is_ascii() { Cow::from(cell) } else { cell.nfc().collect() };
                span = start..self.text.len();
            }
            let may_lack = if field.content == Content::Name { !is_exact } else { !field.required };
            let cell = &self.text.as_bytes()[span.clone()];
            let lacks = may_lack && !cell.last().is_some_and(u8::is_ascii_digit) && is_placeholder(cell);
            self.cells[index] = if lacks { 0..0 } else { span };
        }
        Ok(())
    }

    fn error(&self, problem: impl Into<String>) -> Error {
        Error::file(&self.file, Some(self.records.line), problem)
    }
}

impl<'a> Row<'a> {
    /// The line on which the row starts, from 1.
    pub fn line(&self) -> u64 {
        self.0.records.line
    }

    /// The text of `field`, unless the file lacks it, or its cell is empty or a placeholder such as `NA`.
    #[inline]
    pub fn get(&self, field: usize) -> Option<&'a str> {
        Some(&self.0.text[self.0.cells[field].clone()]).filter(|text| !text.is_empty())
    }

    /// The text of `field`, which must be there.
    #[inline]
    pub fn text(&self, field: usize) -> Result<&'a str> {
        let problem = |key| format!("this row has no {key:?}, or only NA or the like. Fill it in");
        self.get(field).ok_or_else(|| self.error(problem(self.0.fields[field].key)))
    }

    /// The finite number in `field`.
    pub fn number(&self, field: usize) -> Result<f64> {
        let text = self.text(field)?;
        let problem = |key| format!("the {key} {} is not a number. Write it as in 1234.5", shown(text));
        let number = read_number(text, self.0.dialect.separator != b',');
        number.ok_or_else(|| self.error(problem(self.0.fields[field].key)))
    }

    /// A fault in this row.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        self.0.error(problem)
    }

    /// Counts `name`, which the caller keeps, towards the limit on memory: three copies, and its places in tables.
    pub fn keep(&self, name: &str) {
        self.0.name_bytes.update(|bytes| bytes + 3 * name.len() + 128);
    }
}
