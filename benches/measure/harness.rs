//! Runs programs as children, and records what they cost.

use std::fmt::Write;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use tempfile::TempDir;
use wait4::{ResUse, Wait4};

const COST_FILE: &str = "MIXTRACE_BENCH_COST_FILE";

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A name such as `inference/memory`, and the function that adds its rows to the table.
pub(crate) type Case = (&'static str, fn(&mut Bench<'_>) -> Result);

/// What one process cost, with the children that it waited for.
pub(crate) struct Usage {
    /// Seconds from its start to its end.
    pub(crate) wall: f64,
    /// Seconds of user and system CPU time.
    pub(crate) cpu: f64,
    /// Peak resident memory in MB.
    pub(crate) megabytes: f64,
    /// 0, or 3 for a run that did not converge.
    pub(crate) status: i32,
    pub(crate) stdout: String,
}

/// One case's scratch folder, and the table.
pub(crate) struct Bench<'a> {
    quick: bool,
    folder: TempDir,
    table: &'a mut String,
}

impl<'a> Bench<'a> {
    pub(crate) fn new(quick: bool, table: &'a mut String) -> Result<Self> {
        Ok(Self { quick, folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, table })
    }

    /// `full`, or `quick` under `--quick`.
    pub(crate) fn size<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    /// A path in the scratch folder.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `mixtrace` with these arguments, to be run in the scratch folder.
    pub(crate) fn mixtrace(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mixtrace"));
        command.args(arguments).current_dir(self.folder.path());
        command
    }

    /// Runs the experiment `text` afresh, with further `arguments`. Its results are in `out`.
    pub(crate) fn experiment(&self, text: &str, arguments: &[&str]) -> Result<Usage> {
        std::fs::write(self.path("experiment.toml"), text)?;
        if self.path("out").exists() {
            std::fs::remove_dir_all(self.path("out"))?;
        }
        self.measure(self.mixtrace(&["run", "experiment.toml", "--out", "out"]).args(arguments))
    }

    /// Runs `command` to its end. Any exit status but 0 and 3 is an error.
    pub(crate) fn measure(&self, command: &mut Command) -> Result<Usage> {
        let [stdout, stderr, cost] = ["stdout", "stderr", "cost"].map(|name| self.path(name));
        let mut meter = Command::new(std::env::current_exe()?);
        meter.env(COST_FILE, &cost).arg(command.get_program()).args(command.get_args());
        meter.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        meter.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
        meter.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let status = meter.status()?;
        let Some(status @ (0 | 3)) = status.code() else {
            return Err(
                format!("{command:?} ended with {status}:\n{}", std::fs::read_to_string(stderr)?).into()
            );
        };
        let [wall, cpu, megabytes] = serde_json::from_slice(&std::fs::read(cost)?)?;
        Ok(Usage { wall, cpu, megabytes, status, stdout: std::fs::read_to_string(stdout)? })
    }

    /// Adds a row to the table. `met` is `None` where there is no target.
    pub(crate) fn row(&mut self, measure: &str, target: &str, result: &str, met: Option<bool>) {
        let verdict = if met == Some(false) && !self.quick { " (**missed**)" } else { "" };
        eprintln!("    {measure}: {result}{verdict}");
        let _ = writeln!(self.table, "| {measure} | {target} | {result}{verdict} |");
    }
}

/// Runs its arguments as a command and writes what that cost, if [`Bench::measure`] started this process.
///
/// On Linux a child's peak memory starts at its parent's, so each command gets a new and small parent.
pub(crate) fn meter_if_asked() -> Option<Result<ExitCode>> {
    let file = std::env::var_os(COST_FILE)?;
    let meter = || {
        let mut arguments = std::env::args_os().skip(1);
        let mut command = Command::new(arguments.next().ok_or("no command")?);
        let start = Instant::now();
        let ResUse { status, rusage } = command.args(arguments).env_remove(COST_FILE).spawn()?.wait4()?;
        let [wall, cpu] = [start.elapsed(), rusage.utime + rusage.stime].map(|time| time.as_secs_f64());
        std::fs::write(file, serde_json::to_vec(&[wall, cpu, rusage.maxrss as f64 / 1e6])?)?;
        Ok(ExitCode::from(status.code().ok_or(status.to_string())? as u8))
    };
    Some(meter())
}

/// The hardware, in a sentence.
pub(crate) fn machine() -> String {
    let about = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = about.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("Measured on {cores} cores of {}.", model.map_or(std::env::consts::ARCH, |(_, name)| name))
}
