//! A coordinator and a worker on two hosts, made of network namespaces, whose link fails.

use std::process::Command;

use crate::processes::*;

/// Two namespaces joined by a cable, with no route to anywhere else.
struct Hosts([String; 2]);

fn ip(arguments: &str) {
    assert!(Command::new("ip").args(arguments.split(' ')).status().unwrap().success(), "ip {arguments}");
}

impl Hosts {
    fn new() -> Self {
        let hosts = Self(["a", "b"].map(|side| format!("mixtrace-test-{}-{side}", std::process::id())));
        let [first, second] = &hosts.0;
        hosts.0.iter().for_each(|host| ip(&format!("netns add {host}")));
        ip(&format!("link add cable netns {first} type veth peer name cable netns {second}"));
        for (number, host) in (1..).zip(&hosts.0) {
            ip(&format!("-n {host} address add 192.0.2.{number}/24 dev cable"));
            ip(&format!("-n {host} link set cable up"));
            ip(&format!("-n {host} link set lo up"));
        }
        hosts
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        for host in &self.0 {
            Command::new("ip").args(["netns", "delete", host]).status().ok();
        }
    }
}

#[test]
fn a_partition_and_a_new_address_change_nothing() {
    if !is_permitted(&["unshare", "--net", "--mount", "ip", "link", "add", "type", "veth"]) {
        return;
    }
    let (sandbox, hosts) = (with_sweep(), Hosts::new());
    let [here, there] = &hosts.0;
    let on = |host: &str, arguments: &[&[&str]]| {
        Process::start_under(&sandbox, &["ip", "netns", "exec", host], arguments)
    };
    let start_coordinator = || on(here, &[&RUN, &["--workers=0", "--listen=0.0.0.0:0", "--lease=2s"]]);
    let (coordinator, worker) = (start_coordinator(), on(there, &[&WORKER]));
    await_progress(&sandbox);

    ip(&format!("-n {here} link set cable down"));
    coordinator.await_event("silent for a whole lease");
    worker.await_event("looking for the coordinator");
    ip(&format!("-n {here} link set cable up"));
    await_progress(&sandbox);

    ip(&format!("-n {here} address flush dev cable"));
    coordinator.kill();
    ip(&format!("-n {here} address add 192.0.2.3/24 dev cable"));
    let coordinator = start_coordinator();
    assert!(coordinator.await_event("a worker joined")["holding"].as_u64() > Some(0));
    coordinator.exits(0);
    worker.exits(0);
    assert_undisturbed(&sandbox);
}
