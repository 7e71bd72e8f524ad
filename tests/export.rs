//! The manual's way from an export of tshark to a result, on a made-up testnet.

mod support;

use support::{Sandbox, repository, rows};

/// The testnet of the manual, caught mid-run, with a loss and a latency that its experiment does not state.
const TESTNET: &str = r#"kind = "infer"
[network]
layers = [["10.0.1.1", "10.0.1.2"], ["10.0.2.1", "10.0.2.2"], ["10.0.3.1", "10.0.3.2"]]
mix = { kind = "poisson", mean_delay = "50ms" }
loss = 0.02
latency = "20ms"
[traffic]
duration = 40
rate = 30
running = true
warm_up = 0
"#;

#[test]
fn an_export_of_tshark_gives_the_result_of_the_network_that_made_it() {
    let page = std::fs::read_to_string(repository("docs/analyse-a-trace.md")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("truth.toml", TESTNET).run(&["simulate", "truth.toml", "--out", "simulated"]).exits(0);

    // What the manual's tshark command writes: its fields as the header, and nine decimals.
    let command = page.split("```console\n").nth(1).unwrap().split("```").next().unwrap();
    let fields: Vec<_> = command.split("-e ").skip(1).map(|field| field.split(' ').next().unwrap()).collect();
    let mut export = fields.join(",") + "\n";
    for row in rows(&sandbox.read("simulated/trace.csv")) {
        let host = |end: &str| match row.text(end) {
            mix if mix.starts_with("10.") => mix.to_owned(),
            user => user[1..].parse().map(|user: u32| format!("10.9.{}.{}", user / 256, user % 256)).unwrap(),
        };
        export += &format!("{:.9},{},{}\n", 1_790_000_000.0 + row.number("time"), host("from"), host("to"));
    }
    let experiment = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    sandbox.write("testnet.csv", export).write("testnet.toml", experiment);
    let finding = sandbox.run(&["run", "testnet.toml", "--out", "estimated"]).exits(0).stdout;
    let finding = finding.split_whitespace().collect::<Vec<_>>().join(" ");
    for estimate in ["held packets when it began", "a mix loses", "links take"] {
        assert!(finding.contains(estimate), "{finding}");
    }

    sandbox.run(&["run", "truth.toml", "--out", "stated"]).exits(0);
    let entropy = |folder: &str| {
        let table = sandbox.table(&format!("{folder}/anonymity.csv"));
        table[..1000].iter().filter_map(|row| row.text("entropy").parse::<f64>().ok()).sum::<f64>() / 1000.0
    };
    let (estimated, stated) = (entropy("estimated"), entropy("stated"));
    assert!(stated > 2.0 && (estimated - stated).abs() < 0.05, "{estimated} and {stated}");
}
