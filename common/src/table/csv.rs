//! Values as they are spelled in a CSV file.

use super::Cell;
use super::digits::{Spelling, push_count};

/// Spells rows. It remembers recent numbers, because exchangeable messages repeat them row after row.
pub struct Speller {
    /// The bits of a number and its spelling, placed by a hash of the bits.
    recent: Vec<(u64, Spelling)>,
}

impl Default for Speller {
    fn default() -> Self {
        Self { recent: vec![(f64::NAN.to_bits(), Spelling::default()); 256] }
    }
}

impl Speller {
    /// One that remembers nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends `cells` with commas between them.
    pub fn push_cells(&mut self, out: &mut Vec<u8>, cells: &[Cell<'_>]) {
        for (position, cell) in cells.iter().enumerate() {
            if position > 0 {
                out.push(b',');
            }
            match *cell {
                Cell::Text(text) => push_text(out, text),
                Cell::Count(count) => push_count(out, count),
                Cell::Number(number) => self.push_number(out, number),
                Cell::Flag(true) => out.extend_from_slice(b"true"),
                Cell::Flag(false) => out.extend_from_slice(b"false"),
                Cell::Empty => {}
            }
        }
    }

    #[inline]
    fn push_number(&mut self, out: &mut Vec<u8>, number: f64) {
        let place = number.to_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
        let recent = &mut self.recent[place as usize];
        if recent.0 != number.to_bits() {
            recent.0 = number.to_bits();
            recent.1.set(number);
        }
        recent.1.push_to(out);
    }
}

/// The rows of spelled `csv`, without their line breaks.
pub fn records(csv: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut start, mut is_quoted) = (0, false);
    memchr::memchr2_iter(b'\n', b'"', csv).filter_map(move |at| {
        is_quoted ^= csv[at] == b'"';
        (csv[at] == b'\n' && !is_quoted).then(|| &csv[std::mem::replace(&mut start, at + 1)..at])
    })
}

/// The number of [`records`].
pub fn count_records(csv: &[u8]) -> usize {
    if memchr::memchr(b'"', csv).is_some() {
        records(csv).count()
    } else {
        memchr::memchr_iter(b'\n', csv).count()
    }
}

/// Appends `text` as a cell that stays text in a spreadsheet.
#[inline]
pub fn push_text(out: &mut Vec<u8>, text: &str) {
    // Most names need no guard, and are so short that a test without branches is the cheapest.
    let begins_plainly = text.as_bytes().first().is_some_and(u8::is_ascii_alphanumeric);
    if text.bytes().fold(begins_plainly, |is_plain, byte| is_plain & (byte > b',') & (byte != b';')) {
        out.extend_from_slice(text.as_bytes());
    } else {
        push_guarded(out, text);
    }
}

fn push_guarded(out: &mut Vec<u8>, text: &str) {
    let quoted = text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t'));
    if quoted {
        out.push(b'"');
    }
    if is_formula(text) {
        out.push(b'\'');
    }
    if quoted {
        out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
        out.push(b'"');
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

/// Whether a spreadsheet would compute `text`. A negative whole number it only reads.
fn is_formula(text: &str) -> bool {
    match text.trim_start().as_bytes() {
        [b'-', rest @ ..] => rest.is_empty() || !rest.iter().all(u8::is_ascii_digit),
        // Spreadsheets in East Asia take the full-width signs for the plain ones.
        _ => text.trim_start().starts_with(['=', '+', '@', '＝', '＋', '－', '＠']),
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    fn written(cell: Cell<'_>) -> String {
        let mut out = Vec::new();
        let mut speller = Speller::new();
        speller.push_cells(&mut out, &[cell]);
        let mut remembered = Vec::new();
        speller.push_cells(&mut remembered, &[cell]);
        assert_eq!(remembered, out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_line_break_in_quotes_ends_no_record() {
        let found: Vec<_> = records(b"a,1\n\"b\n\"\"c\"\"\",2\n\n").collect();
        assert_eq!(found, [&b"a,1"[..], b"\"b\n\"\"c\"\"\",2", b""]);
    }

    #[test]
    fn numbers_have_nine_digits() {
        let cases = [
            (1.0 / 3.0, "0.333333333"),
            (0.1 + 0.2, "0.3"),
            (1.0 - 1e-12, "1"),
            (-0.0, "0"),
            (-2.5, "-2.5"),
            (2e-7 / 3.0, "6.66666667e-8"),
            (2e-200 / 3.0, "6.66666667e-201"),
            (123_456_789_012.0, "1.23456789e11"),
            (999_999_999.9, "1000000000"),
            (1200.0, "1200"),
            (1e-5, "0.00001"),
            (1e-6, "1e-6"),
            (-1.234_567_891e-300, "-1.23456789e-300"),
            (-1.234_567_891e-5, "-0.0000123456789"),
            (f64::NAN, ""),
        ];
        for (number, text) in cases {
            assert_eq!(written(Cell::Number(number)), text);
        }
    }

    #[test]
    fn numbers_of_every_size_read_back_closely() {
        let mut number = 1e-40;
        while number < 1e40 {
            let read: f64 = written(Cell::Number(number)).parse().unwrap();
            assert!((read / number - 1.0).abs() < 5.1e-9, "{number} became {read}");
            number *= 1.0137;
        }
    }

    #[test]
    fn counts_and_digits_are_those_of_the_standard_library() {
        let mut rng = crate::Seed::new(1).rng();
        for _ in 0..20_000 {
            let count = rng.random::<u64>() >> rng.random_range(20..64);
            assert_eq!(written(Cell::Count(count)), count.to_string());
            let digits = rng.random_range(1..1_000_000_000) / 10_i64.pow(rng.random_range(0..9));
            let number: f64 = format!("-{digits}e{}", rng.random_range(-24..4)).parse().unwrap();
            assert_eq!(written(Cell::Number(number)).parse(), Ok(number));
        }
    }

    #[test]
    fn names_stay_text_in_a_spreadsheet() {
        let cases = [
            ("ann@example.org", "ann@example.org"),
            ("=1+1", "'=1+1"),
            ("\t@SUM(A1)", "\"'\t@SUM(A1)\""),
            ("+4412", "'+4412"),
            ("-2+3", "'-2+3"),
            ("-7", "-7"),
            ("＝1+1", "'＝1+1"),
            ("＠SUM(A1)", "'＠SUM(A1)"),
            ("say \"hi\", bob", "\"say \"\"hi\"\", bob\""),
        ];
        for (name, text) in cases {
            assert_eq!(written(Cell::Text(name)), text);
        }
    }
}
