//! Clients that connect to the coordinator's ports and never show a token.

use std::io::Read;
use std::net::TcpStream;

use mixtrace_proto::Join;

use crate::door::{is_serving, with_tls, without_tls};
use crate::processes::*;
use crate::scripted::DEADLINE;
use crate::support::Sandbox;

/// A coordinator with few descriptors, and the addresses of its two ports.
fn start(sandbox: &Sandbox) -> (Process, [String; 2]) {
    let wrapper = ["bash", "-c", "ulimit -n 96; exec \"$@\"", "bash"];
    let coordinator =
        Process::start_under(sandbox, &wrapper, &[&RUN, &REMOTE[..2], &["--health=127.0.0.1:0"]]);
    let address = |words| coordinator.await_event(words)["address"].as_str().unwrap().to_owned();
    let addresses = ["listening", "health"].map(address);
    (coordinator, addresses)
}

#[tokio::test]
async fn a_crowd_of_them_keeps_out_neither_workers_nor_probes() {
    let sandbox = with_sweep();
    let (coordinator, addresses) = start(&sandbox);
    let join: Join = serde_json::from_str(&sandbox.read("run/join.json")).unwrap();
    let mut crowd = Vec::new();
    for _ in 0..100 {
        let (secure, plain) = (with_tls(&join), without_tls(&addresses[1]));
        let serves = async { is_serving(secure.clone()).await && is_serving(plain.clone()).await };
        assert!(tokio::time::timeout(DEADLINE, serves).await.unwrap());
        crowd.push((secure, plain, addresses.each_ref().map(|address| TcpStream::connect(address).unwrap())));
    }
    Process::start(&sandbox, &[&WORKER]).exits(0);
    coordinator.exits(0);
    assert_undisturbed(&sandbox);
}

#[test]
fn each_is_sent_away_in_time_and_a_worker_is_not() {
    let sandbox = with_sweep();
    let (coordinator, addresses) = start(&sandbox);
    let mut worker = Process::start(&sandbox, &[&WORKER]);
    coordinator.await_event("a worker joined");
    worker.signal(libc::SIGSTOP);
    for mut idler in addresses.map(|address| TcpStream::connect(address).unwrap()) {
        idler.set_read_timeout(Some(DEADLINE)).unwrap();
        idler.read_to_end(&mut Vec::new()).unwrap();
    }
    assert!(!coordinator.log().contains("lost a worker"));
}
