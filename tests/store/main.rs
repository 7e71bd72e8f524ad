//! Whatever happens in a run's folder, no file of the user's and no finished result is lost.

#[cfg(target_os = "linux")]
mod disks;
mod files;
mod paths;
mod released;
mod results;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use support::{Ran, Sandbox};

/// A sandbox with two small experiments, `trace.toml` on `trace.csv` and `synthetic.toml`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let head = "kind = 'infer'\nnetwork = { mixes = 1, mix = { kind = 'threshold', threshold = 2 } }\n";
    sandbox.write("trace.csv", "time,from,to\n1,ann,M0\n2,bob,M0\n3,M0,x\n3,M0,y\n");
    sandbox.write("trace.toml", format!("{head}traffic.trace = 'trace.csv'\n"));
    sandbox.write("synthetic.toml", format!("{head}traffic.messages = 8\n"));
    sandbox
}

/// Runs a command line in which no argument has a space.
fn run(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.run(&line.split_whitespace().collect::<Vec<_>>())
}

/// The command of a run that waits for workers.
fn waiting(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.command(&line.split_whitespace().collect::<Vec<_>>());
    command.args(["--workers=0", "--listen=127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Starts `command`, and returns once its run in `folder` listens.
fn start(sandbox: &Sandbox, command: &mut Command, folder: &str) -> Child {
    let join = sandbox.path(folder).join("join.json");
    std::fs::remove_file(&join).ok();
    let mut child = command.spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    while !join.exists() && child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    child
}

/// Begins a run in `folder`, and kills it before anything is computed.
#[track_caller]
fn interrupt(sandbox: &Sandbox, line: &str, folder: &str) {
    let mut child = start(sandbox, &mut waiting(sandbox, &format!("{line} --out {folder}")), folder);
    child.kill().unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!(ran.status, None, "{ran:?}");
}

/// Every file that a user would share, by its path in `folder`.
fn shared(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in sandbox.path(folder).read_dir().unwrap().map(Result::unwrap) {
        match entry.file_name().into_string().unwrap() {
            name if ["coordinator", "journal", "join.json"].contains(&name.as_str()) => {}
            name if entry.path().is_dir() => {
                let inner = shared(sandbox, &format!("{folder}/{name}"));
                files.extend(inner.into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
            }
            name => drop(files.insert(name, std::fs::read(entry.path()).unwrap())),
        }
    }
    files
}
