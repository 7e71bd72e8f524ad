//! The usual forms of a log, and the usual damage.

use std::io::Write;

use mixtrace_common::input::{Columns, Log};

use crate::{THEN, read, triples};

#[test]
fn every_layout_gives_the_same_messages() {
    let clean = "sender,receiver,time\nann,#bob,1\n#cy,ann,2.5\nann,d#e,3\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&utf16(u16::to_le_bytes)).unwrap();
    let texts = [
        (clean, ""),
        ("\u{feff}From,To,Timestamp\r\nann,#bob,1\r\n#cy,ann,2.5\r\nann,d#e,3", ""),
        ("sender,receiver,time\rann,d#e,3\r#cy,ann,2.5\rann,#bob,1\r", ""),
        ("ann,#bob,1\n#cy,ann,2.5\nann,d#e,3\n", ""),
        ("#cy,ann,2.5\nann,#bob,1\nann,d#e,3\n", ""),
        (
            "Mail, exported;;\n;;\nTime (s);Recipient;Sender ID\n1;#bob;ann\n;;\n2,5;ann;#cy\n3;d#e;ann\n;;\n",
            "",
        ),
        ("sep=;\nann;#bob;1\n#cy;ann;2,5\nann;d#e;3\n", ""),
        ("% sym \"weighted\n% 3 2 3\n ann  #bob\t1\n#cy ann 2.5\n# ann ann 7\nann d#e 3 \n", ""),
        ("# Nodes: 4\n# Columns: time to from\n# ---\n1 #bob ann\n2.5 ann #cy\n3 d#e ann\n", ""),
        ("#to\tfrom\ttime_ms\n#bob\tann\t1000\nann\t#cy\t2500\nd#e\tann\t3000\n", ""),
        (
            "\"from\", \"to\", \"note\", \"time\",\nann, \"#bob\", \"a, \"\"b\"\"\nc\", 1,\n\"#cy\", ann, , 25e-1,\nann , d#e, x, 3,\n",
            "",
        ),
        ("1\tann\t9\t#bob\n2.5\t#cy\t9\tann\n3\tann\t9\td#e\n", "'sender': 2, 'receiver': 4, 'time': 1"),
        ("wer,wem,wann\nann,#bob,1\n#cy,ann,2.5\nann,d#e,3\n", "'sender': 1, 'receiver': 2, 'time': 3"),
        ("Wer,to,Wem,time\nann,x,#bob,1\n#cy,x,ann,2.5\nann,x,d#e,3\n", "'sender': 'wer', 'receiver': 'WEM'"),
    ];
    let texts = texts.map(|(text, columns)| (text.as_bytes().to_vec(), columns));
    for (bytes, columns) in
        texts.into_iter().chain([(utf16(u16::to_be_bytes), ""), (gzip.finish().unwrap(), "")])
    {
        let text = String::from_utf8_lossy(&bytes);
        let log = read(&bytes, columns).unwrap_or_else(|error| panic!("{error} in {text:?}"));
        assert_eq!(
            triples(&log),
            [("ann", "#bob", 1.0), ("#cy", "ann", 2.5), ("ann", "d#e", 3.0)],
            "{text:?}"
        );
    }
}

#[test]
fn one_user_is_not_taken_for_two() {
    let mail = "from,to,time\nAnn <Ann@X.org>,Bo@y,1\nann@x.org,\"Bo@y; A <ANN@x.org>\",2\n";
    let merged = [("ann@x.org", "Bo@y", 1.0), ("ann@x.org", "Bo@y", 2.0), ("ann@x.org", "ann@x.org", 2.0)];
    let log = read(mail, "").unwrap();
    assert_eq!((triples(&log), log.summary.senders, log.summary.receivers), (merged.to_vec(), 1, 2));
    assert_eq!(read(mail, "'names': 'exact'").unwrap().senders, ["Ann <Ann@X.org>", "ann@x.org"]);

    let names = "from,to,time\nÉva,Bo,1\ncy,éVA,2\n";
    let error = read(names, "").unwrap_err().to_string();
    assert!(error.contains(":3: \"éVA\" differs only in letter case from \"Éva\" on line 2"), "{error}");
    let [one, two] = ["'names': 'any_case'", "'names': 'exact'"].map(|columns| read(names, columns).unwrap());
    assert_eq!(triples(&one), [("éva", "Bo", 1.0), ("cy", "éva", 2.0)]);
    assert_eq!(triples(&two), [("Éva", "Bo", 1.0), ("cy", "éVA", 2.0)]);
}

#[test]
fn every_spelling_gives_the_same_time() {
    let spellings = [
        "1706711400",
        "1706711400000",
        "1.7067114e15",
        "1706711400000000000",
        "20240131143000",
        "2024-01-31T14:30:00Z",
        "2024-01-31 14:30",
        "2024-01-31T16:00:00.000+01:30",
        "2024-01-31 09:30:00 -0500",
        "2024-01-31 14:30:00 UTC",
        "2024/1/31 14:30",
        "31/01/2024 14:30:00",
        "1/31/24 2:30 PM",
        "31.01.2024, 14:30",
        "31-Jan-24 14:30",
        "January 31st, 2024 at 2:30pm",
        "Wed, 31 Jan 2024 06:30:00 -0800 (PST)",
        "31 Jan 2024 09:30 EST",
        "Wed Jan 31 14:30:00 2024",
    ];
    for time in spellings {
        let log = read(format!("from;to;date\na;b;{time}\n"), "").unwrap_or_else(|error| panic!("{error}"));
        assert_eq!((log.messages[0].time, &*log.summary.first), (THEN, "2024-01-31T14:30:00Z"), "{time}");
    }
    for (text, columns) in [
        ("Date,Time,From,To\n31/1/2024,14:30,a,b\n", ""),
        ("date,time,from,to\n2024-01-31 00:00:00,2:30:00 PM,a,b\n", ""),
        ("date,time,from,to\n20240131,14:30,a,b\n", ""),
        ("date,time,from,to\nWednesday,1706711400,a,b\n", ""),
        ("a b 2024-01-31 14:30:00\n", ""),
        ("from to time\na b Wed, 31 Jan 2024 15:30:00 +0100\n", ""),
        ("2024-01-31 14:30 a b\n", "'date': 1, 'time': 2, 'sender': 3, 'receiver': 4"),
        ("a b 1 2024-01-31 14:30\n", "'sender': 1, 'receiver': 2, 'time': 4"),
        ("2024-01-31,14:30,a,b\n", "'time': 1, 'sender': 3, 'receiver': 4"),
        ("a b 1/31/24 2:30 PM\n", "'sender': 1, 'receiver': 2, 'date': 3, 'time': 4"),
        ("a,b,45322.6041666667\n", "'time_format': 'spreadsheet_days'"),
    ] {
        let log = read(text, columns).unwrap_or_else(|error| panic!("{error} in {text:?}"));
        assert_eq!(triples(&log), [("a", "b", THEN)], "{text:?}");
    }
}

#[test]
fn one_date_decides_the_order_of_day_and_month_for_all() {
    let first = |text: &str, columns| read(text, columns).unwrap().summary.first;
    assert_eq!(first("a,b,02/03/2024\na,b,13/12/2024\n", ""), "2024-03-02T00:00:00Z");
    assert_eq!(first("a,b,02/03/2024\na,b,12/13/2024\n", ""), "2024-02-03T00:00:00Z");
    assert_eq!(first("a,b,02/03/2024\n", "'time_format': 'month_first'"), "2024-02-03T00:00:00Z");
    assert_eq!(first("a,b,03/03/2024\n", ""), "2024-03-03T00:00:00Z");
}

#[test]
fn names_are_kept_apart_or_together_as_their_owners_would() {
    let log = read("from;to;time\nZoe\u{308};\"Doe, J <j@x>, k@y\";1\nZoë\u{a0};Doe, J;1\n", "").unwrap();
    assert_eq!(triples(&log), [("Zoë", "j@x", 1.0), ("Zoë", "k@y", 1.0), ("Zoë", "Doe, J", 1.0)]);
    assert_eq!((log.summary.rows, log.summary.senders), (2, 1));
}

#[test]
fn top_senders_breaks_ties_by_who_sent_first() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "late,x,5\nearly,y,1\nbusy,z,7\nbusy,y,7\n").unwrap();
    let log = Log::read(file.path(), &Columns::default(), Some(2)).unwrap();
    assert_eq!(triples(&log), [("early", "y", 1.0), ("busy", "z", 7.0), ("busy", "y", 7.0)]);
    assert_eq!((log.receivers.len(), log.summary.receivers), (2, 3));
}

#[test]
fn doubt_and_damage_are_refused_with_the_line_and_the_cure() {
    let cases: [(&[u8], &str, &str); 20] = [
        (b"time,from,to\n1,a,b\n#N/A,a,b\n", ":3:", "is not a time"),
        (b"a,b,01/01/2024\na,b,02/03/2024\n", ":2:", "time_format = \"day_first\""),
        (b"a,b,13/01/2024\na,b,01/13/2024\n", ":2:", "on line 1 has the day first"),
        (b"a,b,45322.6\n", ":1:", "spreadsheet_days"),
        (b"a,b,1706711400\na,b,1706711400000\n", ":1:", "unit is unclear"),
        (b"a,b,2024-01-31\r\r\ra,b,17\r", ":4:", "Write all times in one way"),
        (b"a,b,2024-02-30\na,b,2024-02-28\n", ":1:", "is not a time"),
        (b"a,b,n/a\na,b,5\na,b,6\n", "", "[3] \"n/a\""),
        (b"from,to,time\na,b,31 Jan 2024 14:30 CET\n", ":2:", "is not a time"),
        (b"from,to,time\na,b,NaN\n", ":2:", "is not a time"),
        (b"a,b,23:50\na,b,00:10\n", ":1:", "midnight"),
        (b"date,time,from,to\n2024-01-31,1430,a,b\n", ":2:", "no time of day"),
        (b"from,to,time\n\"a\nb\",c,1\na,,2\n", ":4:", "no \"receiver\""),
        (b"from,to,time\na,b,1,5\n", ":2:", "4 cells"),
        (b"from,to,time\na,b,1\na,\"b,2\na,b,3\n", ":3:", "never closed"),
        (b"from,to,time\nZo\xeb,b,1\n", ":2:", "UTF-8"),
        (b"1 2 1 1262454010\n1 3 1 1262454011\n", "", "columns = { sender = ?, receiver = ?, time = 4 }"),
        (b"from,to,to,time\na,b,c,1\n", "", "two columns"),
        (b"from,to,time\n", "", "no messages"),
        (b"PK\x03\x04\x00\x00", "", "Save it as CSV"),
    ];
    for (bytes, line, cure) in cases {
        let text = String::from_utf8_lossy(bytes);
        let error = read(bytes, "").expect_err(&text).to_string();
        assert!(error.contains(line) && error.contains(cure), "{text:?}: {error}");
    }
}
