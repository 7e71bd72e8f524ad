//! Disclosure attacks from a file to the curve, beside numpy and scipy.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;

use mixtrace_common::Seed;
use rand::RngExt;

use crate::harness::{Bench, Case, Result, Usage};

pub(crate) const CASES: &[Case] = &[
    ("disclosure/numpy", beside_numpy),
    ("disclosure/paper", paper),
    ("disclosure/large", large),
    ("disclosure/network", network),
    ("disclosure/receivers", receivers),
];

const THRESHOLD: &str = "100";

/// The size of a log. `contacts` is the most that one sender has.
#[derive(Clone, Copy)]
struct Shape {
    messages: usize,
    senders: usize,
    receivers: usize,
    contacts: usize,
}

const EMAIL: Shape = Shape { messages: 220_000, senders: 294, receivers: 17_017, contacts: 400 };
const LOCATION: Shape = Shape { messages: 406_000, senders: 500, receivers: 559, contacts: 16 };
const LARGE: Shape = Shape { messages: 10_000_000, senders: 5000, receivers: 50_000, contacts: 125 };
const SMALL: Shape = Shape { messages: 20_000, senders: 30, receivers: 200, contacts: 16 };

impl Shape {
    /// Writes `log.csv`, with unequal senders and contacts, and describes it.
    fn write(self, bench: &Bench<'_>) -> Result<String> {
        let Self { messages, senders, receivers, contacts } = bench.size(self, SMALL);
        let mut rng = Seed::new(1).rng();
        let books: Vec<usize> = (0..senders * contacts).map(|_| rng.random_range(0..receivers)).collect();
        let mut skewed = |count: usize, power| (count as f64 * rng.random::<f64>().powi(power)) as usize;
        let mut file = BufWriter::new(File::create(bench.path("log.csv"))?);
        writeln!(file, "sender,receiver,time")?;
        for message in 0..messages {
            let sender = skewed(senders, 2);
            // The first messages make sure that every receiver has one.
            let receiver =
                if message < receivers { message } else { books[sender * contacts + skewed(contacts, 3)] };
            writeln!(file, "s{sender},r{receiver},{}", 1_000_000_000 + skewed(1_000_000_000, 1))?;
        }
        file.flush()?;
        Ok(format!("{messages} messages, {senders} senders, {receivers} receivers"))
    }
}

fn attack(bench: &Bench<'_>, settings: &str, threads: &str) -> Result<Usage> {
    let experiment = format!(
        "kind = 'disclose'\nnetwork.mix = {{ kind = 'threshold', threshold = {THRESHOLD} }}\n\
         traffic.log = 'log.csv'\n{settings}"
    );
    bench.experiment(&experiment, &["--workers", threads])
}

fn beside_numpy(bench: &mut Bench<'_>) -> Result {
    for shape in [EMAIL, LOCATION] {
        let shape = shape.write(bench)?;
        let (mut ours, mut theirs) = (f64::MAX, f64::MAX);
        for _ in 0..bench.size(5, 1) {
            ours = ours.min(attack(bench, "disclosure.attacks = ['lsda']", "2")?.wall);
            theirs = theirs.min(numpy(bench, "2")?);
        }
        let measure = format!("LSDA from file to curve beside numpy and scipy, two threads each: {shape}");
        let result = format!("{ours:.2} s against {theirs:.2} s: {:.1} times as fast", theirs / ours);
        bench.row(&measure, "4 times as fast", &result, Some(theirs >= 4.0 * ours));
    }
    Ok(())
}

/// The baseline's seconds, without starting Python or importing. Its curve must be ours.
fn numpy(bench: &Bench<'_>, threads: &str) -> Result<f64> {
    let mut python = Command::new("python3");
    python
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/lsda.py"))
        .arg(bench.path("log.csv"))
        .arg(THRESHOLD);
    let answer: serde_json::Value =
        serde_json::from_str(&bench.measure(python.env("OPENBLAS_NUM_THREADS", threads))?.stdout)?;
    for (tenth, row) in csv::Reader::from_path(bench.path("out/curve.csv"))?.records().enumerate() {
        let (ours, theirs): (f64, _) = (row?[2].parse()?, answer["curve"][tenth].as_f64());
        if !theirs.is_some_and(|theirs| (ours / theirs - 1.0).abs() < 1e-5) {
            return Err(format!("the curves differ: {ours} against {theirs:?}").into());
        }
    }
    Ok(answer["seconds"].as_f64().ok_or("the baseline gave no time")?)
}

fn paper(bench: &mut Bench<'_>) -> Result {
    let measure = format!("All five attacks on two threads: {}", EMAIL.write(bench)?);
    let seconds = attack(bench, "", "2")?.wall;
    bench.row(&measure, "seconds", &format!("{seconds:.1} s"), Some(seconds < 30.0));
    Ok(())
}

fn large(bench: &mut Bench<'_>) -> Result {
    let measure = format!("All five attacks on two threads: {}", LARGE.write(bench)?);
    let Usage { megabytes, cpu, .. } = attack(bench, "", "2")?;
    bench.row(
        &measure,
        "4 GB, 350 s",
        &format!("{:.2} GB, in {cpu:.0} s of CPU", megabytes / 1e3),
        Some(megabytes < 4e3 && cpu < 350.0),
    );
    Ok(())
}

fn network(bench: &mut Bench<'_>) -> Result {
    let packets = bench.size(100_000_000, 200_000);
    let attack = |packets: u64| {
        let experiment = format!(
            "kind = 'disclose'\nnetwork = {{ layers = [3, 3, 3], mix = {{ kind = 'poisson', mean_delay = 1 }} }}\n\
             traffic = {{ senders = 100, rate = 2, duration = {}, clients.slots = 1 }}",
            packets / 100
        );
        bench.experiment(&experiment, &["--workers", "2"])
    };
    let (tenth, Usage { wall, cpu, megabytes, .. }) = (attack(packets / 10)?, attack(packets)?);
    let measure =
        format!("All five attacks through 3 × 3 mixes on two threads: {packets} packets from 100 clients");
    let result = format!(
        "{wall:.0} s and {megabytes:.0} MB, with {:.1} times the CPU time of a tenth",
        cpu / tenth.cpu
    );
    bench.row(&measure, "10 min and 2 GB", &result, Some(wall < 600.0 && megabytes < 2e3));
    Ok(())
}

fn receivers(bench: &mut Bench<'_>) -> Result {
    let experiment = "kind = 'disclose'\nnetwork.mix = { kind = 'threshold', threshold = 10 }\n\
                      traffic = { messages = 1000, receivers = 5000000 }";
    let seconds = bench.experiment(experiment, &["--workers", "2"])?.cpu;
    let measure = "All five attacks on 1,000 messages among 5 million receivers";
    bench.row(measure, "under 1 s of CPU", &format!("{seconds:.2} s"), Some(seconds < 1.0));
    Ok(())
}
