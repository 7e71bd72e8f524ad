//! What the command line says of a file that it reads.

use crate::support::Sandbox;

#[test]
fn an_optional_time_is_not_overlooked() {
    let sandbox = Sandbox::new();
    let infer = |more: &[&str]| {
        sandbox.run(&[&["infer", "t.csv", "--mixes", "1", "--threshold", "1"], more].concat())
    };
    sandbox.write("t.csv", "Zeit;Von;Nach\n2;M0;bob\n1;ann;M0\n");
    infer(&[]).refuses(&["from = ?, to = ?, time = ?", "--columns"]);
    infer(&["--columns", "from=Von,to=Nach"]).refuses(&["Add time = 1"]);
    infer(&["--columns", "from=Von,to=Nach,time=1"]).exits(0);
    sandbox.write("t.csv", "from,to,seen\nann,M0,2024-01-31\nM0,bob,2024-02-01\n");
    infer(&["--out", "other"]).refuses(&["Add time = 3"]);
}

#[test]
fn the_read_line_accounts_for_rows_and_columns() {
    let sandbox = Sandbox::new();
    let rows = "a,b,c,1,3\nb,a,,2,1\na,NA,,3,1\nc,b,,4,1\n";
    sandbox.write("log.csv", format!("from,to,cc,time,count\n{rows}"));
    let disclose =
        |more: &[&str]| sandbox.run(&[&["disclose", "log.csv", "--threshold", "2"], more].concat());
    let said = disclose(&[]).exits(0).stdout;
    for part in ["Read 3 rows", "4 messages", "left out 1 of 4 rows", "line 4", "\"count\" is unused"] {
        assert!(said.contains(part), "no {part:?} in {said}");
    }
    disclose(&["--columns", "sender = ?, receiver = ?, time = 4", "--out", "b"]).refuses(&["no column"]);
}
