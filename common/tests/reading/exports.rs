//! What real programs export: it is read rightly, or refused with the cause.

use std::io::Write;
use std::path::Path;

use crate::{THEN, read, refused, triples};

fn case(name: &str, clean: bool) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reading/cases").join(name);
    let mut files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    std::fs::read(files.find(|file| file.ends_with("clean.csv") == clean).unwrap()).unwrap()
}

#[track_caller]
fn reads_as_clean(name: &str, columns: &str, notes: &[&str]) {
    let log = read(case(name, false), columns).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_eq!(triples(&log), triples(&read(case(name, true), "").unwrap()), "{name}");
    let said = &log.summary.notes;
    assert_eq!((log.summary.rows, said.len()), (24, notes.len()), "{name}: {said:?}");
    assert!(said.iter().zip(notes).all(|(said, part)| said.contains(part)), "{name}: {said:?}");
}

#[test]
fn reported_shapes_give_the_messages_of_their_clean_forms() {
    for name in ["address-comment", "date-go", "repeated-header"] {
        reads_as_clean(name, "", &[]);
    }
    for name in ["cc-ignored", "list-name-and-address", "list-python", "list-spaces", "zeek-fields-header"] {
        reads_as_clean(name, "", &["32 messages"]);
    }
    reads_as_clean("zeek-fields-header", "'sender': 'mailfrom', 'receiver': 4, 'time': 1", &["32 messages"]);
    reads_as_clean("matrix-market-size-line", "", &["line 2"]);
    reads_as_clean("one-empty-receiver", "", &["left out 1 of 25"]);
    reads_as_clean("placeholder-undisclosed", "", &["left out 1 of 25"]);
    reads_as_clean("placeholder-receivers", "", &["left out 5 of 29"]);
}

#[test]
fn doubtful_shapes_are_refused_and_read_once_the_doubt_is_settled() {
    let time_first = "'sender': 2, 'receiver': 3, 'time': 1";
    for (name, cause, columns) in [
        ("time-first-epoch", "{ sender = 2, receiver = 3, time = 1 }", time_first),
        ("time-first-comment-named", "{ sender = ?, receiver = ?, time = 1 }", time_first),
        ("hint-t-i-j", "{ sender = ?, receiver = ?, time = 1 }", time_first),
        ("hint-message-trace", "{ sender = 3, receiver = 4, time = 2 }", "'time': 2"),
        ("jodie-extra-cells", "{ sender = 1, receiver = ?, time = 3 }", "'receiver': 'item_id'"),
        ("bare-years", "\"seconds\" or \"dates\"", "'time_format': 'dates'"),
        ("year-first-two-digits", "\"year_first\"", "'time_format': 'year_first'"),
    ] {
        refused(case(name, false), "", cause);
        reads_as_clean(name, columns, &[]);
    }
    refused(case("weights-as-time", false), "", "weights");
    refused(case("stray-quote-drops-rows", false), "", ":7: ");
    refused(case("date-no-year", false), "", "the year is missing");
}

#[test]
fn a_guess_at_the_columns_is_checked_against_their_content() {
    let table = |row: &dyn Fn(u64, u64, u64) -> String| -> String {
        (0..40).map(|n| row(n, n * 7 % 6, (n * 5 + n / 6) % 6) + "\n").collect()
    };
    for right in [
        table(&|n, a, b| format!("{a} {b} {}", 20 * n)),
        table(&|n, a, b| format!("{a},{b},{}", n * 37 % 41)),
    ] {
        assert_eq!(read(right, "").unwrap().summary.rows, 40);
    }
    refused(table(&|n, a, b| format!("{} {a} {b}", 20 * (n / 3))), "", "do not seem to come last");
    refused(
        table(&|n, a, b| format!("{a} {} {b}", 1_700_000_000 + n)),
        "",
        "sender = 1, receiver = 3, time = 2",
    );
    refused(table(&|n, a, b| format!("2024-01-31T14:{n:02},{a},{b}")), "", "do not seem to come last");
    refused(table(&|_, a, b| format!("u{a} u{b} 1")), "", "weights");
    refused(table(&|n, a, b| format!("u{a} u{b} {}", ["1", "-1"][n as usize % 2])), "", "weights");
    refused(table(&|n, a, _| format!("u{a} v{n} 0.{}", n * 37 % 41)), "", "weights");
    refused("# src dst weight\na b 1\nb a 2\n", "", "time = ?");
    refused("# to b time\na b 1\nb a 2\n", "", "sender = ?, receiver = 1");
    let unix = table(&|n, a, b| format!("{a},{b},{}", 1_700_000_000 + n));
    refused(format!("0,1,2\n{unix}"), "", "line 1");
    refused(format!("6,6,40\n{unix}"), "'sender': 1, 'receiver': 2, 'time': 3", "line 1");
    refused("An;Von;Zeit\na;b;2024-01-31\n", "", "sender = ?, receiver = ?, time = 3");
    refused("a,b,2024-01-31,x,2024-02-01\n", "", "time = ?");
}

#[test]
fn a_cell_gives_each_of_its_receivers() {
    let both = "jo@x.org bo@x.org";
    for (cell, receivers) in [
        ("jo@x.org;", "jo@x.org"),
        ("\"Jo @ home, Doe\" <jo@x.org>", "jo@x.org"),
        ("Jo Doe [mailto:jo@x.org]", "jo@x.org"),
        ("'jo@x.org'", "jo@x.org"),
        ("Jo Doe jo@x.org", "jo@x.org"),
        ("undisclosed-recipients:;, jo@x.org", "jo@x.org"),
        ("Team: jo@x.org, bo@x.org;", both),
        ("Doe, Jo <jo@x.org>; Roe, Bo <bo@x.org>", both),
        ("jo@x.org (Doe, Jo),\n\tbo@x.org", both),
        ("=?utf-8?Q?J=C3=B6?= <jo@x.org>, <bo@x.org>", both),
        ("[\"jo@x.org\",\"bo@x.org\"]", both),
        ("['Doe, Jo <jo@x.org>', 'bo@x.org']", both),
        ("['jo@x.org' 'bo@x.org']", both),
        ("frozenset({'jo@x.org', 'bo@x.org'})", both),
        ("c(\"jo@x.org\", \"bo@x.org\")", both),
        ("{jo@x.org,bo@x.org}", both),
        ("jo@x.org|bo@x.org", both),
        ("jo@x.org\nbo@x.org", both),
        ("jo@x.org; Roe, Bo", "jo@x.org Roe, Bo"),
        ("[7, 8]", "7 8"),
        ("['jo']", "jo"),
        ("ann; Bo Roe", "ann Bo Roe"),
        ("ann,cy", "ann cy"),
        ("12.0", "12"),
        ("o'neil@x.org", "o'neil@x.org"),
        ("Doe, Jo", "Doe, Jo"),
        ("Cafe @ Home; Bar", "Cafe @ Home; Bar"),
        ("@jo:matrix.org", "@jo:matrix.org"),
        ("sip:jo@10.0.0.1:5060", "sip:jo@10.0.0.1:5060"),
        ("[bot]", "[bot]"),
    ] {
        let text = format!("from,to,time\nann,\"{}\",1\ncy,ann,2\n", cell.replace('"', "\"\""));
        let log = read(text, "").unwrap_or_else(|error| panic!("{error}"));
        let first: Vec<_> = triples(&log).into_iter().filter(|m| m.2 == 1.0).map(|m| m.1).collect();
        assert_eq!(first.join(" "), receivers, "{cell}");
    }
    for cell in ["<jo@x.org> <bo@x.org>", "jo@x.org (Jo, bo@x.org", "jo@x.org on behalf of bo@x.org"] {
        refused(format!("from\tto\ttime\nann\t{cell}\t1\n"), "", "is unreadable");
    }
    refused("from;to;time\njo@x.org, bo@x.org;ann;1\n", "", "several senders");
}

#[test]
fn dates_in_parts_and_zones_give_the_same_time() {
    for (header, cells) in [
        ("date;time", "20240131;143000"),
        ("date;time", "2024-01-31;1899-12-30 14:30:00"),
        ("date", "2024-01-31 22:30:00 +0800 CST"),
        ("date", "2024-01-31T09:30:00[America/New_York]"),
        ("date", "2024-01-31T15:30:00+01:00[Europe/Paris]"),
        ("date", "2024-01-31 15:30 Europe/Paris"),
        ("date", "Wed, 31 Jan 2024 06:30:00 (PST) -0800"),
        ("date", "Wed, 31 Jan 2024 06:30:00 (PST)"),
        ("date", "Wed Jan 31 2024 15:30:00 GMT+0100 (Central European Standard Time)"),
        ("date", "Wed Jan 31 09:30:00 EST 2024"),
        ("date", "[31/Jan/2024:20:00:00 +0530]"),
        ("date", "2024/01/31 14:30:00,000"),
        ("date", "1/31/2024 2:30:00\u{202f}PM"),
        ("date", "2024年1月31日 23:30 UTC+9"),
        ("date", "20240131143000000"),
        ("date", "20240131143000,000"),
        ("date;timezone", "2024-01-31 09:30;America/New_York"),
        ("date;time;utc_offset", "31.01.24;15:30;+01:00"),
        ("date;tz", "2024-01-31T14:30:00Z;Asia/Tokyo"),
        ("time_utc;tz", "2024-01-31 14:30;Asia/Tokyo"),
    ] {
        let log =
            read(format!("from;to;{header}\na;b;{cells}\n"), "").unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(log.messages[0].time, THEN, "{cells}");
    }
    let time = |text: &str, columns| read(text, columns).unwrap().messages[0].time;
    assert_eq!(time("a,b,20240131143000125\n", ""), THEN + 0.125);
    assert_eq!(time("a,b,13/01/24\na,b,19/01/24\n", ""), THEN - 18.0 * 86_400.0 - 52_200.0);
    let spreadsheet = "from,to,date,time\na,b,45322,0.75\n";
    assert_eq!(time(spreadsheet, "'time_format': 'spreadsheet_days'"), THEN + 12_600.0);
    refused(spreadsheet, "", "spreadsheet_days");
    refused("from,to,date,time,tz\na,b,45322,0.75,+09:00\n", "'time_format': 'spreadsheet_days'", "zone");
    refused("from,to,date,time\na,b,20240131,93000\n", "", "no time of day");
    refused("from,to,time\na,b,2024-01-31 24:49:00\n", "", "no such");
    refused("from,to,time,tz\na,b,2024-01-31 14:30,-300\n", "", "zone");
    refused("from,to,time\na,b,1.70671E+09\n", "", "rounded");
    refused("a,b,13/01/24\na,b,32/01/24\n", "", "year_first");
}

#[test]
fn no_row_or_column_is_lost_in_silence() {
    let notes = |text: &str, columns| read(text, columns).unwrap().summary.notes.join("; ");
    let mail = "From,To,Cc,Date,Time zone\na,b,c,2024-01-31 14:30,+01:00\n";
    assert_eq!(
        notes(mail, "'receiver': 2, 'time': 4"),
        "column \"Cc\" is unused; column \"Time zone\" is unused"
    );
    assert!(notes("from,to,to 2,time\na,b,c,1\n", "").contains("\"to 2\" is unused"));
    assert!(notes("from,to,date,hora\na,b,2024-01-31,14:30\n", "").contains("\"hora\" is unused"));
    assert!(notes("a,b,\nb,a,2\na,b,3\n", "").contains("passed over 1 line"));
    assert!(notes("a,b,NA\nb,a,2\n", "'sender': 1, 'receiver': 2, 'time': 3").contains("passed over 1 line"));
    assert!(notes("from,to,time\n# 1 fan,b,1\nb,a,2\n", "").contains("line 2"));
    assert_eq!(notes("Col 1,Col 2,Col 3\na,b,1\n", "'sender': 1, 'receiver': 2, 'time': 3"), "");
    assert_eq!(read("from,to,time\nnan,b,1\n", "'names': 'exact'").unwrap().senders, ["nan"]);
    refused("from,to,time\na,b,1\na,NA,2\n-,b,3\na,b,4\n", "", ":3: 2 of 4 rows");
    refused("from,to,time,note\na,b,1,\"big\na,b,2,5\"\n", "", ":2: a quote opens");
    refused("a,b,1,\"big\na,b,2,x\n", "'sender': 1, 'receiver': 2, 'time': 3", ":1: ");
    refused(
        "time,note,from,to,size\n1,x,a,b,5\n2,x,y,a,b,5\n3,x,a,b,5\n",
        "'time': 1",
        ":3: this row has 6 cells",
    );
}

#[test]
fn lists_that_expand_past_the_limit_are_refused_at_the_row_that_passes_it() {
    let mut file = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let list = "a@b,".repeat(100_000);
    write!(file, "from;to;time\n{}", format!("a;{list};1\n").repeat(510)).unwrap();
    refused(file.finish().unwrap(), "", ":502: the log has over 50 million messages");
}
