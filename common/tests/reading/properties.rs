//! Any table reads back the same in any dialect, and no damage to it goes unreported.

use std::io::Write;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{read, triples};

type Row = (String, String, i64, String);

#[derive(Clone, Debug)]
struct Style {
    separator: u8,
    line_end: &'static str,
    title: &'static str,
    order: Vec<usize>,
    time_format: &'static str,
    quotes_all: bool,
    utf16: bool,
    gzip: bool,
}

fn rows(name: &'static str, note: &'static str) -> impl Strategy<Value = Vec<Row>> {
    prop::collection::vec((name, name, 1_000_000_000..1_800_000_000_i64, note), 4..12)
}

fn style() -> impl Strategy<Value = Style> {
    let formats =
        ["%s", "%s000", "%FT%TZ", "%F %T", "%Y%m%d%H%M%S", "%a, %d %b %Y %T %z", "%B %-d, %Y %-I:%M:%S %p"];
    let titles = ["", "\u{feff}", "Mail log\n\n", "# exported\n"];
    let order = Just(vec![0, 1, 2, 3]).prop_shuffle();
    (
        select(&b",;\t| "[..]),
        select(vec!["\n", "\r\n", "\r"]),
        select(titles.to_vec()),
        order,
        select(formats.to_vec()),
        any::<[bool; 3]>(),
    )
        .prop_map(|(separator, line_end, title, order, time_format, [quotes_all, utf16, gzip])| Style {
            separator,
            line_end,
            title,
            order,
            time_format,
            quotes_all,
            utf16,
            gzip,
        })
}

fn text(rows: &[Row], style: &Style) -> String {
    let line = |cells: [&str; 4]| {
        let quoting = if style.quotes_all || style.separator == b' ' {
            csv::QuoteStyle::Always
        } else {
            csv::QuoteStyle::Necessary
        };
        let mut writer =
            csv::WriterBuilder::new().delimiter(style.separator).quote_style(quoting).from_writer(Vec::new());
        writer.write_record(style.order.iter().map(|&at| cells[at])).unwrap();
        String::from_utf8(writer.into_inner().unwrap()).unwrap().trim_end_matches('\n').to_owned()
            + style.line_end
    };
    let rows = rows.iter().map(|(sender, receiver, time, note)| {
        let time = jiff::Timestamp::from_second(*time).unwrap().strftime(style.time_format).to_string();
        line([sender, receiver, &time, note])
    });
    style.title.to_owned() + &line(["From", "To", "Time", "Subject"]) + &rows.collect::<String>()
}

fn bytes(text: &str, style: &Style) -> Vec<u8> {
    let utf16 = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
    let bytes =
        if style.utf16 { utf16.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { Vec::from(text) };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&bytes).unwrap();
    if style.gzip { gzip.finish().unwrap() } else { bytes }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_table_reads_back_in_every_dialect(mut rows in rows("a[\",;| \t\n#é]{0,3}z", "(x[\",; \t\n#%]{0,5})?"), style in style()) {
        let text = text(&rows, &style);
        let log = read(bytes(&text, &style), "").unwrap_or_else(|error| panic!("{error} in {text:?}"));
        rows.sort_by_key(|row| row.2);
        let written: Vec<_> = rows.iter().map(|row| (&*row.0, &*row.1, row.2 as f64)).collect();
        prop_assert_eq!((triples(&log), &log.summary.notes[..]), (written, &[][..]), "{:?}", text);
    }

    #[test]
    fn damage_changes_no_count_of_rows_unreported(
        rows in rows("[a-c]{2}", "[xy]"),
        style in style(),
        edits in prop::collection::vec((any::<Index>(), 0..3_usize, select(vec!["", "\"", "\"", ",", ";", "\t", " ", "NA", "#", "\0", "é", "@", "1"])), 1..4),
    ) {
        let mut text: Vec<char> = text(&rows, &style).chars().collect();
        let body = text.len() - self::text(&rows, &style).chars().skip(self::text(&[], &style).chars().count()).count();
        for (at, length, new) in edits {
            let at = body + at.index(text.len() - body);
            let end = (at..text.len()).take(length).take_while(|&at| !"\r\n".contains(text[at])).count();
            text.splice(at..at + end, new.chars());
        }
        let lines = text[body..].split(|c| "\r\n".contains(*c)).filter(|line| line.iter().any(|c| c.is_alphanumeric())).count();
        let text = String::from_iter(text);
        match read(&text, "") {
            Ok(log) => prop_assert!(log.summary.rows == lines as u64 || !log.summary.notes.is_empty(), "{:?}", text),
            Err(error) => prop_assert!(error.is_bad_input()),
        }
    }
}

#[test]
fn decimal_seconds_are_never_taken_for_dates() {
    let mut times = vec![1.3878713603451336, 2079.031608213274, 200.3020400195865];
    times.extend((1..3000).map(|n| (20.0 + f64::from(n) / 3001.0) * [1.0, 10.0, 100.0, 1e3][n as usize % 4]));
    let rows: String = times.iter().map(|time| format!("a,b,{time}\n")).collect();
    let log = read(format!("from,to,time\n{rows}a,b,1.50000E+05\n"), "").unwrap();
    times.push(1.5e5);
    times.sort_by(f64::total_cmp);
    assert_eq!(log.messages.iter().map(|message| message.time).collect::<Vec<_>>(), times);
}
