//! Lines of text, split into cells.
//!
//! The `csv` crate cannot split at runs of spaces, read a quote after a space, count lines that end
//! in a bare carriage return or bound a quote that is never closed. Users' files have all four.

use std::io::{self, BufRead};
use std::ops::Range;

use memchr::memchr2;

/// The longest row, in bytes.
const LONGEST_ROW: usize = 1 << 20;

/// What to say of a quote that is plain text, and would swallow the rows up to the next quote.
pub(super) const STRAY_QUOTE: &str = "a quote opens in this row and is never closed where a cell ends. \
                                      Remove it, or put the cell in quotes and double the quotes inside";

/// Stands for any run of spaces and tabs.
pub(super) const SPACES: u8 = b' ';

/// The rows of a text, one at a time.
pub(super) struct Records<R> {
    source: R,
    separator: u8,
    pub(super) lines_read: u64,
    after_carriage_return: bool,
    /// The current row, less its quotes.
    pub(super) bytes: Vec<u8>,
    /// Its cells, up to the last that holds anything.
    pub(super) cells: Vec<Range<usize>>,
    /// The line on which the row starts, from 1.
    pub(super) line: u64,
    /// Whether the row starts with an unquoted `#` or `%`, as comments and some names do.
    pub(super) marked: bool,
}

impl<R: BufRead> Records<R> {
    pub(super) fn new(source: R, separator: u8) -> Self {
        let (bytes, cells, line, marked) = Default::default();
        Self { source, separator, lines_read: 0, after_carriage_return: false, bytes, cells, line, marked }
    }

    /// Where a cell lies, without the spaces around it. Empty beyond the row's end.
    pub(super) fn span(&self, index: usize) -> Range<usize> {
        self.cells.get(index).cloned().unwrap_or_default()
    }

    pub(super) fn cell(&self, index: usize) -> &[u8] {
        &self.bytes[self.span(index)]
    }

    /// Moves to the next row that holds anything. False at the end of the text.
    pub(super) fn advance(&mut self) -> io::Result<bool> {
        loop {
            self.bytes.clear();
            self.cells.clear();
            self.line = self.lines_read + 1;
            if !self.append_line()? {
                return Ok(false);
            }
            self.marked = matches!(self.bytes.trim_ascii_start().first(), Some(b'#' | b'%'));
            self.split()?;
            while self.cells.pop_if(|cell| cell.start == cell.end).is_some() {}
            if !self.cells.is_empty() {
                return Ok(true);
            }
        }
    }

    fn append_line(&mut self) -> io::Result<bool> {
        let start = self.bytes.len();
        loop {
            let buffer = self.source.fill_buf()?;
            let Some(&first) = buffer.first() else {
                self.lines_read += 1;
                return Ok(self.bytes.len() > start);
            };
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                self.source.consume(1);
                continue;
            }
            let end = memchr2(b'\n', b'\r', buffer);
            let taken = end.unwrap_or(buffer.len());
            self.bytes.extend_from_slice(&buffer[..taken]);
            self.after_carriage_return = buffer.get(taken) == Some(&b'\r');
            self.source.consume(taken + usize::from(end.is_some()));
            if self.bytes.len() > LONGEST_ROW {
                return Err(io::Error::other("this row is over 1 MB. Is a quote left open?"));
            }
            if end.is_some() {
                self.lines_read += 1;
                return Ok(true);
            }
        }
    }

    fn split(&mut self) -> io::Result<()> {
        let (sign, other) = (self.separator, if self.separator == SPACES { b'\t' } else { self.separator });
        let is_padding = |byte: u8| byte == b' ' || (byte == b'\t' && sign != b'\t');
        let mut at = 0;
        while at <= self.bytes.len() {
            at += self.bytes[at..].iter().take_while(|&&byte| is_padding(byte)).count();
            let (start, lines_before) = (at, self.lines_read);
            let unquoted = (self.bytes.get(at) == Some(&b'"')).then(|| self.unquote(&mut at)).transpose()?;
            let (closed, rest) = (at, &self.bytes[at..]);
            let scan = || rest.iter().position(|&byte| byte == sign || byte == other);
            at += if rest.len() < 32 { scan() } else { memchr2(sign, other, rest) }.unwrap_or(rest.len());
            let mut end = at;
            if let Some(written) = unquoted {
                if self.lines_read > lines_before && !self.bytes[closed..at].trim_ascii().is_empty() {
                    return Err(io::Error::other(STRAY_QUOTE));
                }
                self.bytes.copy_within(closed..at, written);
                end = written + at - closed;
                self.bytes[end..at].fill(b' ');
            }
            let cell = self.bytes[start..end].trim_ascii_end();
            self.cells.push(start + cell.len() - cell.trim_ascii_start().len()..start + cell.len());
            at += 1;
        }
        Ok(())
    }

    /// Removes the quoting of the cell that opens at `at`, in place. Returns where its text now
    /// ends, and leaves `at` after the closing quote.
    fn unquote(&mut self, at: &mut usize) -> io::Result<usize> {
        let mut written = *at;
        *at += 1;
        loop {
            if *at == self.bytes.len() {
                // A quote in a comment opens nothing.
                if self.marked {
                    return Ok(written);
                }
                self.bytes.push(b'\n');
                if !self.append_line()? {
                    return Err(io::Error::other(STRAY_QUOTE));
                }
            }
            let byte = self.bytes[*at];
            *at += 1;
            if byte == b'"' {
                if self.bytes.get(*at) != Some(&b'"') {
                    return Ok(written);
                }
                *at += 1;
            }
            self.bytes[written] = byte;
            written += 1;
        }
    }
}
