//! Real coordinators and workers in the background, and the undisturbed run to compare them with.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::journal;
use crate::scripted::DEADLINE;
use crate::support::Sandbox;

/// Runs the sweep into the folder `run`.
pub(crate) const RUN: [&str; 5] =
    ["run", "sweep.toml", "--out=run", "--log-format=json", "--set=sampler.iterations=40"];
/// Leaves it to workers on loopback.
pub(crate) const REMOTE: [&str; 3] = ["--workers=0", "--listen=127.0.0.1:0", "--lease=2s"];
pub(crate) const WORKER: [&str; 4] = ["worker", "--join=run", "--threads=1", "--log-format=json"];

/// What one thread makes of the sweep.
pub(crate) struct Undisturbed {
    results: BTreeMap<String, String>,
    pub(crate) tasks: u64,
    pub(crate) journal_bytes: u64,
}

pub(crate) static UNDISTURBED: LazyLock<Undisturbed> = LazyLock::new(|| {
    let sandbox = with_sweep();
    sandbox.run(&[&RUN[..], &["--workers=1"]].concat()).exits(0);
    let tasks = status(&sandbox)["tasks"].as_u64().unwrap();
    Undisturbed { results: sandbox.results("run"), tasks, journal_bytes: journal_bytes(&sandbox) }
});

pub(crate) fn with_sweep() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("sweep.toml", include_str!("../deploy/sweep.toml"));
    sandbox
}

#[track_caller]
pub(crate) fn assert_undisturbed(sandbox: &Sandbox) {
    assert!(
        sandbox.results("run") == UNDISTURBED.results,
        "the results differ from those of an undisturbed run"
    );
}

#[track_caller]
pub(crate) fn status(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.run(&["status", "run", "--json"]).exits(0).stdout).unwrap()
}

pub(crate) fn journal_bytes(sandbox: &Sandbox) -> u64 {
    journal::files(&sandbox.path("run")).iter().map(|file| file.metadata().unwrap().len()).sum()
}

/// Waits until the journal has grown by a twentieth of the whole run.
#[track_caller]
pub(crate) fn await_progress(sandbox: &Sandbox) {
    let goal = journal_bytes(sandbox) + UNDISTURBED.journal_bytes / 20;
    await_that(|| journal_bytes(sandbox) >= goal);
}

#[track_caller]
pub(crate) fn await_that(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < DEADLINE, "timed out");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// A process that is killed when this is dropped.
pub(crate) struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub(crate) fn start(sandbox: &Sandbox, arguments: &[&[&str]]) -> Self {
        Self::spawn(sandbox, &mut sandbox.command(&arguments.concat()))
    }

    /// Starts `mixtrace` through a program such as `taskset`, which ends by running its arguments.
    pub(crate) fn start_under(sandbox: &Sandbox, wrapper: &[&str], arguments: &[&[&str]]) -> Self {
        let mut command = Command::new(wrapper[0]);
        command.args(&wrapper[1..]).arg(env!("CARGO_BIN_EXE_mixtrace")).args(arguments.concat());
        Self::spawn(sandbox, command.current_dir(sandbox.path("")))
    }

    pub(crate) fn spawn(sandbox: &Sandbox, command: &mut Command) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        // Computing the reference later would give this process a long head start.
        LazyLock::force(&UNDISTURBED);
        let log = sandbox.path(&format!("{}.log", STARTED.fetch_add(1, Ordering::Relaxed)));
        Self {
            child: command.stdout(Stdio::null()).stderr(File::create(&log).unwrap()).spawn().unwrap(),
            log,
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub(crate) fn signal(&mut self, signal: libc::c_int) {
        assert_eq!(self.child.try_wait().unwrap(), None, "it ended too soon:\n{}", self.log());
        // The id is still our child's, as it has not been reaped.
        let kill = format!("kill -{signal} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Ends it with SIGKILL, which it must still be there to get.
    #[track_caller]
    pub(crate) fn kill(mut self) {
        self.signal(libc::SIGKILL);
    }

    pub(crate) fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// The first line of its JSON log whose message contains `words`, once there is one.
    #[track_caller]
    pub(crate) fn await_event(&self, words: &str) -> Value {
        let find = || {
            let log = self.log();
            let mut events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            events.find(|event| event["message"].as_str().unwrap().contains(words))
        };
        await_that(|| find().is_some());
        find().unwrap()
    }

    /// Waits for its end, asserts the exit status and gives the log.
    #[track_caller]
    pub(crate) fn exits(mut self, code: i32) -> String {
        await_that(|| self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.log());
        self.log()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
        if std::thread::panicking() {
            eprintln!("process {} logged:\n{}", self.id(), self.log());
        }
    }
}

/// Whether this machine lets the test run `command`. It says so if not.
pub(crate) fn is_permitted(command: &[&str]) -> bool {
    let works =
        Command::new(command[0]).args(&command[1..]).output().is_ok_and(|output| output.status.success());
    if !works {
        use std::io::Write;
        // Unlike `eprintln!`, this is shown even though the test passes.
        writeln!(std::io::stderr(), "SKIPPED: this machine cannot run `{}`", command.join(" ")).ok();
    }
    works
}
