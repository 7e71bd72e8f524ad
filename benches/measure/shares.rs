//! How much of each kind of run only the coordinator can do, and the speed-up that this leaves.

use std::process::Stdio;
use std::time::{Duration, Instant};

use mixtrace_common::analysis::drive;
use mixtrace_common::experiment::Study;
use mixtrace_common::kinds;
use mixtrace_coordinator::{Step, rehearse};
use mixtrace_report::{Results, RunFolder};
use wait4::Wait4;

use crate::captures;
use crate::harness::{Bench, Case, Result};

pub(crate) const CASES: &[Case] = &[
    ("shares/sweep", sweep),
    ("shares/inference", inference),
    ("shares/portions", portions),
    ("shares/calibration", calibration),
    ("shares/disclosure", disclosure),
    ("cluster/points", points),
];

const LAYERED: &str = "kind = 'infer'
    network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }
    focus.rows = 10000";

fn numbers(count: usize) -> String {
    format!("{:?}", Vec::from_iter(1..=count))
}

fn sweep(bench: &mut Bench<'_>) -> Result {
    let seeds = bench.size(60, 1);
    let text = format!(
        "{LAYERED}
        traffic = {{ rate = 100, duration = 60 }}
        sweep = {{ 'network.mix.mean_delay' = [0.01, 0.03, 0.1, 0.267, 1], seed = {} }}",
        numbers(seeds)
    );
    share(bench, &format!("a design sweep of {} points", 5 * seeds), &text)?;
    let text = format!(
        "{LAYERED}
        traffic = {{ senders = 100, rate = 100, duration = {}, cover.loop = 1 }}
        sweep = {{ 'traffic.cover.loop' = [0.5, 1, 2, 3], seed = {} }}",
        bench.size(30, 2),
        numbers(seeds.div_ceil(12))
    );
    share(bench, &format!("one of {} points with loops", 4 * seeds.div_ceil(12)), &text)
}

fn inference(bench: &mut Bench<'_>) -> Result {
    let messages = bench.size(1_000_000, 5_000);
    let text = format!("{LAYERED}\ntraffic = {{ rate = 1000, messages = {messages} }}");
    share(bench, &format!("an inference on {messages} messages"), &text)?;
    let text = format!(
        "kind = 'infer'
        network = {{ layers = [20, 20, 20], mix = {{ kind = 'poisson', mean_delay = 0.015 }} }}
        traffic = {{ rate = 55000, messages = {} }}
        focus.rows = 10000",
        messages / 2
    );
    share(bench, &format!("one on {} at the rate of 1,000 Nym clients", messages / 2), &text)
}

fn portions(bench: &mut Bench<'_>) -> Result {
    let messages = bench.size(1_000_000, 5_000);
    let text = format!(
        "kind = 'infer'
        network = {{ layers = [3, 3, 3], mix = {{ kind = 'threshold', threshold = 100 }} }}
        traffic = {{ messages = {messages}, senders = 1000 }}"
    );
    share(bench, &format!("an inference on {messages} messages through threshold mixes"), &text)?;
    let text = format!("{}\ntraffic.trace = '{}'", captures::NETWORK, captures::simulate(bench)?);
    share(bench, "one on a capture with loss", &text)
}

fn calibration(bench: &mut Bench<'_>) -> Result {
    let observations = bench.size(2_000, 20);
    let text = format!(
        "kind = 'calibrate'
        network = {{ mixes = 3, mix = {{ kind = 'threshold', threshold = 3 }} }}
        traffic.messages = 50
        calibration.observations = {observations}"
    );
    share(bench, &format!("a calibration of {observations} observations"), &text)?;
    let text = text.replace("messages = 50", "messages = 500");
    share(bench, "one whose observations are ten times as long", &text)
}

fn disclosure(bench: &mut Bench<'_>) -> Result {
    let (messages, senders) = bench.size((500_000, 300), (5_000, 20));
    let text = format!(
        "kind = 'disclose'
        network.mix = {{ kind = 'threshold', threshold = 100 }}
        traffic = {{ messages = {messages}, senders = {senders}, contacts = 10 }}"
    );
    share(bench, &format!("a disclosure on {messages} messages"), &text)
}

fn points(bench: &mut Bench<'_>) -> Result {
    let points = bench.size(100_000, 100);
    let text = format!(
        "kind = 'infer'
        network = {{ mixes = 1, mix = {{ kind = 'threshold', threshold = 2 }} }}
        traffic.messages = 2
        sweep.seed = {}",
        numbers(points)
    );
    let usage = bench.experiment(&text, &[])?;
    let summary = bench.path("out/summary.json").metadata()?.len() as f64 / 1e6;
    let result =
        format!("{summary:.0} MB of summary, {:.0} MB of memory, {:.0} s of CPU", usage.megabytes, usage.cpu);
    bench.row(&format!("A sweep of {points} trivial points"), "", &result, None);
    Ok(())
}

fn share(bench: &mut Bench<'_>, name: &str, experiment: &str) -> Result {
    std::fs::write(bench.path("experiment.toml"), experiment)?;
    std::fs::remove_dir_all(bench.path("out")).ok();
    let (coordinator, worker) = cpu_times(bench)?;
    let mut points = steps(bench)?;
    // The steps say when the coordinator works, and the real run how long, with its network and journal.
    let serial = points.iter().flatten().map(|step| step.serial).sum::<Duration>().as_secs_f64();
    let tasks = || points.iter().flatten().flat_map(|step| step.tasks.iter().copied());
    let (parallel, longest) = (tasks().sum::<Duration>().as_secs_f64(), tasks().max().unwrap_or_default());
    for step in points.iter_mut().flatten() {
        step.serial = step.serial.mul_f64(coordinator / serial);
        step.tasks.iter_mut().for_each(|task| *task = task.mul_f64(worker / parallel));
    }
    let (total, longest) = (coordinator + worker, longest.as_secs_f64() * worker / parallel);
    let share = coordinator / total;
    let [allowed, simulated] = [
        [100.0, 1000.0].map(|workers| 1.0 / (share + (1.0 - share) / workers)),
        [100, 1000].map(|workers| total / rehearse(&points, workers).as_secs_f64()),
    ]
    .map(|[hundred, thousand]| format!("{hundred:.1} and {thousand:.1}"));
    let result = format!(
        "{:.1}% of {total:.1} s. Speed-up with 100 and 1,000 workers: {allowed} by Amdahl's law, {simulated} on the \
         scheduler's simulated clock. Longest task {longest:.2} s",
        100.0 * share
    );
    bench.row(&format!("The coordinator's share of {name}"), "under 5%", &result, Some(share < 0.05));
    Ok(())
}

/// The CPU time of a coordinator that computes nothing, and of its one worker.
fn cpu_times(bench: &Bench<'_>) -> Result<(f64, f64)> {
    let mut worker = bench.mixtrace(&["worker", "--join", "out", "--threads", "1"]);
    let mut worker = worker.stderr(Stdio::null()).spawn()?;
    let arguments = ["run", "experiment.toml", "--out", "out", "--workers", "0", "--listen", "127.0.0.1:0"];
    let coordinator = bench.measure(&mut bench.mixtrace(&arguments)).inspect_err(|_| drop(worker.kill()));
    let usage = worker.wait4()?.rusage;
    Ok((coordinator?.cpu, (usage.utime + usage.stime).as_secs_f64()))
}

/// Runs the experiment on this thread, and times each step of each point.
fn steps(bench: &Bench<'_>) -> Result<Vec<Vec<Step>>> {
    let study = Study::load(&bench.path("experiment.toml"), &[])?;
    let mut results = Results::create(&RunFolder::at(&bench.path("out")), &study)?;
    let mut points = Vec::new();
    for point in 0..study.points.len() {
        let (mut steps, mut since) = (Vec::new(), Instant::now());
        let mut analysis = kinds::plan_point(&study, point)?;
        drive(analysis.as_mut(), |wave, analysis| {
            let mut step = Step { serial: since.elapsed(), tasks: Vec::new() };
            let mut answers = Vec::new();
            for task in &wave {
                let start = Instant::now();
                answers.push(kinds::compute(task)?);
                step.tasks.push(start.elapsed());
            }
            steps.push(step);
            since = Instant::now();
            answers.iter().enumerate().try_for_each(|(index, answer)| analysis.absorb(index, answer))
        })?;
        results.add(point, analysis)?;
        steps.push(Step { serial: since.elapsed(), tasks: Vec::new() });
        points.push(steps);
    }
    Ok(points)
}
