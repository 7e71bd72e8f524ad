//! The command line, the run folder, the reports and the manual.

mod browser;
mod chromium;
mod commands;
mod design;
mod folder;
mod inference;
mod manual;
mod report;
#[path = "../support/mod.rs"]
mod support;

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use support::Sandbox;

/// Two rounds of one mix, so that each message has exactly one bit of anonymity.
const TRACE: &str = "time,from,to
1,ann,M0
2,bob,M0
3,M0,x
3,M0,y
4,ann,M0
5,cy,M0
6,M0,x
6,M0,z
";

const ON_TRACE: &str = r#"kind = "infer"
network = { mixes = 1, mix = { kind = "threshold", threshold = 2 } }
traffic = { trace = "trace.csv" }
"#;

/// One threshold mix, whose messages have exactly log2(threshold) bits.
const SYNTHETIC: &str = r#"kind = "infer"
network = { mixes = 1, mix = { kind = "threshold", threshold = 2 } }
traffic = { messages = 48 }
"#;

/// The paper's sampler with too few steps to get anywhere.
const STUCK: &str = r#"kind = "infer"
network = { mixes = 5, mix = { kind = "threshold", threshold = 8 } }
traffic = { messages = 200 }
sampler = { method = "paper", iterations = 1, burn_in = 0, samples = 40 }
"#;

/// A sandbox with the files above.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("trace.csv", TRACE).write("trace.toml", ON_TRACE);
    sandbox.write("synthetic.toml", SYNTHETIC).write("stuck.toml", STUCK);
    sandbox
}

/// The words of a command line in which no argument has a space.
fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// Starts `command`, whose folder is `out`, and returns once it is waiting for workers.
fn start_without_workers(sandbox: &Sandbox, command: &str) -> Child {
    let mut command = sandbox.command(&words(&format!("{command} --workers 0 --listen 127.0.0.1:0")));
    let run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    while !sandbox.path("out/join.json").exists() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    run
}

/// Names that a page, a figure or a spreadsheet might take for more than text.
const AWKWARD: [&str; 6] = [
    "<script>console.error(1)</script>",
    "\"><img src=x>",
    "=HYPERLINK(\"x\";1)",
    "</text></svg>&amp;]]>",
    "@bell\u{7}\u{1b}[2J",
    "名前 with a very long tail that goes on and on and on and on and on and on and on and on",
];

/// Writes `awkward-trace.csv` and `awkward-log.csv`, in which those are the users.
fn write_awkward(sandbox: &Sandbox) {
    let table = |header: [&str; 3], rows: Vec<[String; 3]>| {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(header).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        writer.into_inner().unwrap()
    };
    let links = AWKWARD.chunks(2).flat_map(|pair| {
        let (a, b) = (pair[0], pair[1]);
        [(a, "M0"), (b, "M0"), ("M0", b), ("M0", a)]
    });
    let links = links.zip(1..).map(|((from, to), time): (_, u32)| [time.to_string(), from.into(), to.into()]);
    sandbox.write("awkward-trace.csv", table(["time", "from", "to"], links.collect()));
    let message = |n: usize| {
        let sender = (n * n / 7 + n / 5) % 6;
        [AWKWARD[sender].into(), AWKWARD[(sender + 1 + n % 2) % 6].into(), n.to_string()]
    };
    sandbox.write("awkward-log.csv", table(["sender", "receiver", "time"], (0..600).map(message).collect()));
}
