//! Runs programs as children, and records what they cost.

use std::fmt::Write;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use tempfile::TempDir;

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A name such as `inference/memory`, and the function that adds its rows to the table.
pub(crate) type Case = (&'static str, fn(&mut Bench<'_>) -> Result);

/// What one process cost, with the children that it waited for.
pub(crate) struct Usage {
    /// Seconds from its start to its end.
    pub(crate) wall: f64,
    /// Seconds of user and system CPU time.
    pub(crate) cpu: f64,
    /// Peak resident memory in MB. It is never below what this benchmark holds at the start.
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
        let (stdout, stderr) = (self.path("stdout"), self.path("stderr"));
        command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        // On Linux a child's peak memory starts at its parent's, so that is made small first.
        #[cfg(target_env = "gnu")]
        // SAFETY: it only gives free memory back to the system.
        unsafe {
            libc::malloc_trim(0);
        }
        let _ = std::fs::write("/proc/self/clear_refs", "5");
        let start = Instant::now();
        let (status, usage) = wait(command.spawn()?)?;
        let wall = start.elapsed().as_secs_f64();
        let Some(status @ (0 | 3)) = status.code() else {
            return Err(
                format!("{command:?} ended with {status}:\n{}", std::fs::read_to_string(stderr)?).into()
            );
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
        Ok(Usage {
            wall,
            cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            megabytes: usage.ru_maxrss as f64 * unit / 1e6,
            status,
            stdout: std::fs::read_to_string(stdout)?,
        })
    }

    /// Adds a row to the table. `met` is `None` where there is no target.
    pub(crate) fn row(&mut self, measure: &str, target: &str, result: &str, met: Option<bool>) {
        let verdict = if met == Some(false) && !self.quick { " (**missed**)" } else { "" };
        eprintln!("    {measure}: {result}{verdict}");
        let _ = writeln!(self.table, "| {measure} | {target} | {result}{verdict} |");
    }
}

fn wait(child: Child) -> Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, for which zero is a value.
    let mut usage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    if unsafe { libc::wait4(child.id().try_into()?, &mut status, 0, &mut usage) } < 0 {
        return Err(std::io::Error::last_os_error().into());
    }
    Ok((ExitStatus::from_raw(status), usage))
}

/// The hardware, in a sentence.
pub(crate) fn machine() -> String {
    let about = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = about.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("Measured on {cores} cores of {}.", model.map_or(std::env::consts::ARCH, |(_, name)| name))
}
