//! Whatever befalls the processes or the disk, the results are those of an undisturbed run.

use mixtrace_common::Seed;
use mixtrace_coordinator::Journal;
use rand::RngExt;

use crate::journal;
use crate::processes::*;
use crate::support::Sandbox;

/// Finishes the run, which must compute exactly what the journal lacks.
#[track_caller]
fn resume(sandbox: &Sandbox) {
    let journalled = Journal::open(&sandbox.path("run")).unwrap().answers() as u64;
    assert!(0 < journalled && journalled < UNDISTURBED.tasks, "the run was not part-way");
    sandbox.run(&[&RUN[..], &["--workers=3"]].concat()).exits(0);
    let status = status(sandbox);
    assert_eq!(status["state"], "finished");
    assert_eq!(status["tasks_reused"], journalled);
    assert_eq!(status["tasks_computed"], UNDISTURBED.tasks - journalled);
    assert_undisturbed(sandbox);
}

#[test]
fn a_coordinator_killed_again_and_again_with_its_journal_cut_and_zeroed() {
    let sandbox = with_sweep();
    let mut rng = Seed::new(1).rng();
    for round in 0..8 {
        let coordinator = Process::start(&sandbox, &[&RUN, &["--workers=1"]]);
        await_progress(&sandbox);
        coordinator.kill();
        assert_eq!(status(&sandbox)["state"], "stopped");
        assert!(!sandbox.path("run/summary.json").exists() && !sandbox.path("run/bins.csv").exists());

        let files = journal::files(&sandbox.path("run"));
        let file = &files[rng.random_range(0..files.len())];
        let mut bytes = std::fs::read(file).unwrap();
        let start = rng.random_range(0..=bytes.len());
        match round % 2 {
            0 => bytes.truncate(start),
            _ => bytes.iter_mut().skip(start).take(4096).for_each(|byte| *byte = 0),
        }
        std::fs::write(file, bytes).unwrap();
    }
    resume(&sandbox);
}

#[test]
fn workers_killed_and_frozen_while_the_coordinator_moves() {
    let sandbox = with_sweep();
    let start_worker = || Process::start(&sandbox, &[&WORKER]);
    let mut survivor = start_worker();
    survivor.await_event("waiting for the coordinator");
    let mut coordinator = Process::start(&sandbox, &[&RUN, &REMOTE]);
    for _ in 0..3 {
        await_progress(&sandbox);
        coordinator.kill();
        coordinator = Process::start(&sandbox, &[&RUN, &REMOTE]);
        assert!(coordinator.await_event("a worker joined")["holding"].as_u64() > Some(0));
    }
    survivor.signal(libc::SIGSTOP);
    coordinator.await_event("silent for a whole lease");
    for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGKILL] {
        let mut victim = start_worker();
        await_progress(&sandbox);
        victim.signal(signal);
        if signal == libc::SIGTERM {
            victim.exits(75);
            coordinator.await_event("a worker left");
        }
    }
    coordinator.await_event("lost a worker");
    survivor.signal(libc::SIGCONT);
    coordinator.exits(0);
    survivor.exits(0);
    assert_undisturbed(&sandbox);
}

#[test]
fn second_copies_finish_a_run_long_before_a_frozen_workers_lease_ends() {
    let sandbox = with_sweep();
    let coordinator = Process::start(&sandbox, &[&RUN, &REMOTE[..2], &["--lease=1h"]]);
    let mut frozen = Process::start(&sandbox, &[&WORKER]);
    await_progress(&sandbox);
    frozen.signal(libc::SIGSTOP);
    let helper = Process::start(&sandbox, &[&WORKER]);
    coordinator.exits(0);
    helper.exits(0);
    frozen.signal(libc::SIGCONT);
    frozen.exits(0);
    assert_undisturbed(&sandbox);
}

#[test]
fn each_signal_stops_the_run_with_75_and_its_report_is_partial() {
    let sandbox = with_sweep();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2] {
        let mut coordinator = Process::start(&sandbox, &[&RUN, &["--workers=1"]]);
        await_progress(&sandbox);
        coordinator.signal(signal);
        assert!(coordinator.exits(75).contains("the same command resumes"));
        assert!(sandbox.run(&["status", "run"]).exits(0).stdout.starts_with("Stopped"));
    }
    let before = journal_bytes(&sandbox);
    sandbox.run(&["report", "run"]).exits(0);
    assert_eq!(sandbox.summary("run")["partial"], true);
    assert_eq!(journal_bytes(&sandbox), before);
    resume(&sandbox);
    std::fs::remove_file(sandbox.path("run/summary.json")).unwrap();
    sandbox.run(&["report", "run"]).exits(0);
    assert_undisturbed(&sandbox);
}

#[cfg(target_os = "linux")]
#[test]
fn a_hang_up_stops_the_run_with_75_unless_it_is_under_nohup() {
    let sandbox = with_sweep();
    for wrapper in [&["env", "--default-signal=HUP"][..], &["nohup"]] {
        let mut coordinator = Process::start_under(&sandbox, wrapper, &[&RUN, &REMOTE]);
        coordinator.await_event("listening");
        coordinator.signal(libc::SIGHUP);
        if wrapper == ["nohup"] {
            let _worker = Process::start(&sandbox, &[&WORKER]);
            await_progress(&sandbox);
            coordinator.signal(libc::SIGTERM);
        }
        coordinator.exits(75);
    }
}

#[test]
fn a_signal_while_the_experiment_loads_gives_75() {
    let sandbox = Sandbox::new();
    let pipe = sandbox.path("sweep.toml");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut coordinator = Process::start(&sandbox, &[&RUN]);
    // This returns once the run has begun to read, which then never ends.
    let _writer = std::fs::File::create(pipe).unwrap();
    coordinator.signal(libc::SIGTERM);
    assert!(coordinator.exits(75).contains("the same command resumes"));
}

#[test]
fn a_full_disk_gives_a_clear_error_and_the_run_resumes() {
    let sandbox = with_sweep();
    std::fs::create_dir(sandbox.path("run")).unwrap();
    if !is_permitted(&["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "/tmp"]) {
        return;
    }
    let size = UNDISTURBED.journal_bytes / 2 + 32_768;
    let script =
        format!("mount -t tmpfs -o size={size} none run; \"$@\"; status=$?; cp -a run kept; exit $status");
    let wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", &script, "sh"];
    let log = Process::start_under(&sandbox, &wrapper, &[&RUN]).exits(1);
    assert!(
        log.contains("No space left on device") && log.contains("the same command then resumes"),
        "{log}"
    );
    std::fs::rename(sandbox.path("kept"), sandbox.path("run")).unwrap();
    resume(&sandbox);
}

#[test]
fn a_limit_on_the_size_of_files_is_like_a_full_disk() {
    let sandbox = with_sweep();
    let script = format!("ulimit -f {}; exec \"$@\"", UNDISTURBED.journal_bytes / 2048);
    let log = Process::start_under(&sandbox, &["bash", "-c", &script, "bash"], &[&RUN]).exits(1);
    assert!(log.contains("File too large") && log.contains("the same command then resumes"), "{log}");
    resume(&sandbox);
}

#[test]
fn a_second_coordinator_is_refused_and_cannot_replace_a_live_run() {
    let sandbox = with_sweep();
    let first = Process::start(&sandbox, &[&RUN, &REMOTE]);
    first.await_event("listening");
    let record = sandbox.read("run/run.json");
    let rivals = [&[][..], &["--replace", "--set=traffic.messages=20"]]
        .map(|more| Process::start(&sandbox, &[&RUN, more]));
    for rival in rivals {
        assert!(rival.exits(1).contains("in use by another run"));
    }
    assert_eq!(sandbox.read("run/run.json"), record);
    assert_eq!(status(&sandbox)["pid"], first.id());
}

#[test]
fn a_grown_experiment_computes_only_what_is_new() {
    let sandbox = with_sweep();
    let smaller = ["--set=calibration.observations=200", "--set=sweep.seed=[2]"];
    sandbox.run(&[&RUN[..], &smaller].concat()).exits(0);
    resume(&sandbox);
}
