//! The commands of a run with remote workers, as users give them.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::Value;

use crate::door::{is_serving, without_tls};
use crate::journal;
use crate::processes::*;
use crate::support::Sandbox;

fn join_file(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("run/join.json")).unwrap()
}

#[test]
fn worker_processes_give_the_same_bytes_ignore_proxies_and_log_no_token() {
    let sandbox = with_sweep();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let start = |arguments: &[&[&str]]| {
        let mut command = sandbox.command(&arguments.concat());
        for name in ["http_proxy", "https_proxy", "all_proxy", "grpc_proxy"] {
            command.env(name, &url).env(name.to_uppercase(), &url);
        }
        command.env_remove("no_proxy").env_remove("NO_PROXY").env("RUST_LOG", "trace");
        Process::spawn(&sandbox, command.arg("--verbose"))
    };
    let coordinator = start(&[&RUN, &REMOTE]);
    let workers = [start(&[&WORKER]), start(&[&WORKER])];
    let mut logs = coordinator.exits(0);
    logs.extend(workers.map(|worker| worker.exits(0)));
    assert_undisturbed(&sandbox);

    assert!(!logs.contains(join_file(&sandbox)["token"].as_str().unwrap()));
    assert!(logs.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{logs}");
    proxy.set_nonblocking(true).unwrap();
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn inference_and_attacks_with_answers_over_4_mib_give_the_same_bytes_on_workers() {
    let attack = "kind = 'disclose'
        network.mix = { kind = 'threshold', threshold = 100 }
        traffic = { messages = 100000, senders = 800, contacts = 5 }
        disclosure.attacks = ['lsda']";
    for (experiment, least_bytes) in [(include_str!("../../examples/infer.toml"), 0), (attack, 4 << 20)] {
        let sandbox = Sandbox::new();
        sandbox.write("experiment.toml", experiment);
        sandbox.run(&["run", "experiment.toml", "--out=local", "--workers=1"]).exits(0);
        let workers = [(); 2].map(|()| Process::start(&sandbox, &[&WORKER]));
        Process::start(&sandbox, &[&["run", "experiment.toml", "--out=run"], &REMOTE[..2]]).exits(0);
        drop(workers.map(|worker| worker.exits(0)));
        sandbox.assert_same_results("local", "run");
        assert!(journal::largest_record(&sandbox.path("run")) > least_bytes);
    }
}

#[test]
fn status_shows_the_workers_and_time_left_of_a_live_run() {
    let sandbox = with_sweep();
    sandbox.run(&["status", "run"]).refuses(&["no run is here"]);
    let coordinator = Process::start(
        &sandbox,
        &[&RUN, &REMOTE[..2], &["--set=calibration.observations=20000", "--set=network.mix.threshold=3"]],
    );
    coordinator.await_event("listening");
    assert!(sandbox.run(&["status", "run"]).exits(0).stdout.contains("Time left: unknown"));
    let _worker = Process::start(&sandbox, &[&WORKER, &["--name=ann"]]);
    await_that(|| status(&sandbox)["seconds_left"].as_f64() > Some(0.0));
    let status = status(&sandbox);
    assert_eq!((&status["state"], &status["workers"][0]["name"]), (&"running".into(), &"ann".into()));
    assert_eq!((&status["points"], &status["tasks_expected"]), (&2.into(), &(25 * UNDISTURBED.tasks).into()));
    let text = sandbox.run(&["status", "run"]).exits(0).stdout;
    assert!(text.contains("Time left: about") && text.contains("ann: threads 1"), "{text}");
}

#[tokio::test]
async fn credentials_may_come_from_files_and_health_needs_none() {
    let sandbox = with_sweep();
    let made = rcgen::generate_simple_self_signed(["any.name".to_owned()]).unwrap();
    let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    sandbox.write("tls.crt", &certificate).write("tls.key", &key).write("both.pem", certificate + &key);
    sandbox.write("token", "0123456789abcdef\r\n").write("short", "secret");
    let files = ["--tls-cert=tls.crt", "--token-file=token"];
    for (options, cause) in [
        (&["--token-file=short"][..], "16 to 1,024"),
        (&["--token-file=absent"], "absent"),
        (&["--tls-cert=tls.crt", "--tls-key=token"], "a certificate and its key"),
        (&["--tls-cert=both.pem", "--tls-key=both.pem"], "keep the private key in another"),
        (&["--advertise=a b"], "give HOST or HOST:PORT"),
    ] {
        sandbox.run(&[&RUN[..], &REMOTE, options].concat()).refuses(&[cause]);
    }

    let more = ["--tls-key=tls.key", "--health=127.0.0.1:0", "--advertise=localhost,[::1]:7", "--linger=1h"];
    let mut coordinator = Process::start(&sandbox, &[&RUN, &REMOTE, &files, &more]);
    let address = |words| coordinator.await_event(words)["address"].as_str().unwrap().to_owned();
    assert!(is_serving(without_tls(&address("health"))).await);
    let address = address("listening");
    assert_eq!(
        join_file(&sandbox)["addresses"],
        Value::from([&address.replace("127.0.0.1", "localhost"), "[::1]:7"])
    );
    for _ in ["in time", "late"] {
        Process::start(&sandbox, &[&["worker", "--connect", &address], &files]).exits(0);
    }
    coordinator.signal(libc::SIGTERM);
    coordinator.exits(0);
    assert_undisturbed(&sandbox);
}

#[test]
fn a_worker_with_no_coordinator_gives_up_and_says_why() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&["worker", "--join=nowhere", "--patience=0.2s"]).exits(1);
    assert!(
        ran.stderr.contains("gave up after 0.2 s without a coordinator: no join file at nowhere"),
        "{ran:?}"
    );
    sandbox.write("join.json", r#"{"format": "hidden-0123456789"}"#);
    assert!(!sandbox.run(&["worker", "--join=."]).refuses(&["not a join file"]).stderr.contains("hidden"));
}

#[test]
fn a_run_that_nobody_could_compute_is_refused() {
    with_sweep().run(&[&RUN[..], &["--workers=0"]].concat()).refuses(&["add --listen"]);
}

#[cfg(target_os = "linux")]
#[test]
fn threads_follow_the_cpus_that_the_process_may_use() {
    let sandbox = Sandbox::new();
    let allowed = std::fs::read_to_string("/proc/self/status").unwrap();
    let first = allowed.split_once("Cpus_allowed_list:\t").unwrap().1.split(['-', ',', '\n']).next().unwrap();
    let worker = Process::start_under(&sandbox, &["taskset", "-c", first], &[&WORKER[..2], &WORKER[3..]]);
    assert_eq!(worker.await_event("starting")["threads"], 1);
}

#[cfg(target_os = "linux")]
#[test]
fn no_port_opens_without_listen() {
    for (options, ports) in [(&[][..], 0), (&REMOTE[1..2], 1)] {
        let sandbox = with_sweep();
        let coordinator = Process::start(&sandbox, &[&RUN, &["--workers=1"], options]);
        await_progress(&sandbox);
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", coordinator.id())).unwrap().flatten();
        let open: Vec<_> = descriptors.filter_map(|entry| std::fs::read_link(entry.path()).ok()).collect();
        let tables = ["tcp", "tcp6"]
            .map(|name| std::fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default());
        let inodes =
            tables.iter().flat_map(|table| table.lines()).filter_map(|line| line.split_whitespace().nth(9));
        assert_eq!(inodes.filter(|inode| open.contains(&format!("socket:[{inode}]").into())).count(), ports);
        assert_eq!(sandbox.path("run/join.json").exists(), ports > 0);
    }
}
