//! What the coordinator and the network cost.

use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use mixtrace_common::analysis::Analysis;
use mixtrace_common::kinds::{AnyAnalysis, Findings};
use mixtrace_common::table::Tables;
use mixtrace_common::task::{Echo, Task};
use mixtrace_coordinator::{Coordinator, CredentialFiles, Folder, Listen, Settings, Sweep};

use crate::harness::{Bench, Case, Result, Usage};

pub(crate) const CASES: &[Case] =
    &[("cluster/throughput", throughput), ("cluster/million", million), ("cluster/scaling", scaling)];

/// Makes this program a coordinator of so many trivial tasks, in a process that can be measured.
const ECHO_TASKS: &str = "MIXTRACE_BENCH_ECHO_TASKS";
const WORKERS: usize = 2;

fn throughput(bench: &mut Bench<'_>) -> Result {
    let tasks = bench.size(200_000, 2_000);
    let rate = tasks as f64 / echo(bench, tasks, WORKERS)?.stdout.trim().parse::<f64>()?;
    let measure = "Trivial tasks through TLS and the journal, two worker processes";
    bench.row(measure, "10,000 a second", &format!("{rate:.0} a second"), Some(rate >= 10_000.0));

    let tasks = bench.size(10_000, 100);
    let mut dask = Command::new("python3");
    dask.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/dask_tasks.py")).current_dir(bench.path(""));
    let seconds: f64 =
        bench.measure(dask.args([tasks.to_string(), WORKERS.to_string()]))?.stdout.trim().parse()?;
    let result = format!("{:.0} a second", tasks as f64 / seconds);
    bench.row("The same with Dask distributed, with no TLS or journal", "", &result, None);
    Ok(())
}

fn million(bench: &mut Bench<'_>) -> Result {
    let tasks = bench.size(1_000_000, 10_000);
    let first = echo(bench, tasks, WORKERS)?;
    let again = echo(bench, tasks, 0)?;
    let megabytes = first.megabytes.max(again.megabytes);
    let measure = format!("Coordinator's memory for {tasks} tasks");
    bench.row(&measure, "under 500 MB", &format!("{megabytes:.0} MB"), Some(megabytes < 500.0));
    let measure = format!("Resuming {tasks} tasks from the journal");
    bench.row(&measure, "a few seconds", &format!("{:.1} s", again.wall), Some(again.wall < 5.0));
    Ok(())
}

fn scaling(bench: &mut Bench<'_>) -> Result {
    let experiment = format!(
        "kind = 'calibrate'
        network = {{ mixes = 10, mix = {{ kind = 'threshold', threshold = 20 }} }}
        routing.length = {{ min = 1, max = 3 }}
        traffic.messages = 1000
        calibration.observations = {}",
        bench.size(400, 8)
    );
    std::fs::write(bench.path("experiment.toml"), experiment)?;
    let seconds = |workers: usize| -> Result<f64> {
        let out = format!("with-{workers}");
        let _workers = Workers::start(bench, &out, workers)?;
        let arguments =
            ["run", "experiment.toml", "--out", &out, "--workers", "0", "--listen", "127.0.0.1:0"];
        Ok(bench.measure(&mut bench.mixtrace(&arguments))?.wall)
    };
    let (one, two) = (seconds(1)?, seconds(2)?);
    let result = format!("{:.2} times ({one:.1} s and {two:.1} s)", one / two);
    bench.row(
        "Two worker processes against one, on a calibration",
        "1.8 times",
        &result,
        Some(one / two >= 1.8),
    );
    Ok(())
}

/// Runs or resumes trivial tasks. The output is the seconds from listening to the last answer.
fn echo(bench: &Bench<'_>, tasks: u64, workers: usize) -> Result<Usage> {
    let _workers = Workers::start(bench, "echo", workers)?;
    let mut coordinator = Command::new(std::env::current_exe()?);
    bench.measure(coordinator.env(ECHO_TASKS, tasks.to_string()).current_dir(bench.path("")))
}

/// Processes of one thread each.
struct Workers(Vec<Child>);

impl Workers {
    fn start(bench: &Bench<'_>, folder: &str, count: usize) -> Result<Self> {
        let mut workers = Self(Vec::new());
        for _ in 0..count {
            let mut worker = bench.mixtrace(&["worker", "--join", folder, "--threads", "1"]);
            workers.0.push(worker.stderr(Stdio::null()).spawn()?);
        }
        Ok(workers)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for worker in &mut self.0 {
            worker.kill().and_then(|()| worker.wait()).ok();
        }
    }
}

/// Does the work of the child process that `echo` starts, if this is it.
pub(crate) fn coordinate_if_asked() -> Option<Result> {
    let tasks = std::env::var(ECHO_TASKS).ok()?.parse().ok()?;
    Some(coordinate(tasks))
}

#[tokio::main]
async fn coordinate(tasks: u64) -> Result {
    let address = "127.0.0.1:0".parse()?;
    let listen = Listen { address, advertise: Vec::new(), credentials: CredentialFiles::default() };
    let settings = Settings { listen: Some(listen), ..Settings::default() };
    let folder = Folder::lock("echo".as_ref())?;
    let coordinator = Coordinator::start(&folder, Arc::new(Echoes { tasks }), &settings).await?;
    let started = Instant::now();
    coordinator.run().await?;
    println!("{}", started.elapsed().as_secs_f64());
    coordinator.close(None).await?;
    Ok(())
}

/// One wave of tasks that each answer with their own number.
#[derive(Clone)]
struct Echoes {
    tasks: u64,
}

impl Sweep for Echoes {
    fn points(&self) -> usize {
        1
    }

    fn plan(&self, _: usize) -> mixtrace_common::Result<Box<AnyAnalysis>> {
        Ok(Box::new(self.clone()))
    }

    fn record(&self, _: usize, _: Box<AnyAnalysis>) -> mixtrace_common::Result<()> {
        Ok(())
    }
}

impl Analysis for Echoes {
    type Findings = Findings;

    fn next_wave(&mut self) -> mixtrace_common::Result<Vec<Task>> {
        let numbers = 0..std::mem::take(&mut self.tasks);
        numbers.map(|number| Task::new(&Echo(number.to_le_bytes().to_vec()), Vec::new())).collect()
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> mixtrace_common::Result<()> {
        assert_eq!(answer, (index as u64).to_le_bytes());
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut dyn Tables) -> mixtrace_common::Result<Option<Findings>> {
        Ok(None)
    }
}
