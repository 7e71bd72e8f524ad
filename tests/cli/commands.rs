//! Each command does what its help says.

use crate::{sandbox, words};

#[test]
fn infer_builds_the_experiment_that_a_file_would_give() {
    let sandbox = sandbox();
    let ran = sandbox.run(&words("infer trace.csv --mixes 1 --threshold 2")).exits(0);
    assert!(ran.stdout.contains("1.00 bits") && ran.stdout.contains("runs/trace/report.html"), "{ran:?}");
    sandbox.run(&words("run trace.toml --out file")).exits(0);
    sandbox.assert_same_results("runs/trace", "file");
    sandbox.run(&words("run runs/trace/experiment.toml --out again")).exits(0);
    sandbox.assert_same_results("runs/trace", "again");
}

#[test]
fn infer_takes_every_topology_and_mix() {
    let sandbox = sandbox();
    let cases = [
        ("--mixes M0,spare --threshold 2 --length 1", "mixes = [\"M0\", \"spare\"]"),
        ("--layers 1 --period 3s", "period = 3.0"),
        ("--layers M0,spare --mean-delay 1500ms", "layers = [[\"M0\", \"spare\"]]"),
        ("--mixes 1 --threshold 2 --leave 0.5 --seed 4", "kind = \"pool\""),
    ];
    for (options, saved) in cases {
        sandbox.run(&words(&format!("infer trace.csv --out out --replace {options}"))).exits(0);
        assert!(sandbox.read("out/experiment.toml").contains(saved), "{options}");
        assert!(
            sandbox.table("out/anonymity.csv").iter().all(|row| row.number("entropy") == 1.0),
            "{options}"
        );
    }
    sandbox.run(&words("infer trace.csv --mixes 1")).refuses(&["--threshold"]);
    sandbox.run(&words("infer trace.csv --mixes 1 --period soon")).refuses(&["12h"]);
    sandbox.run(&words("infer absent.csv --mixes 1 --threshold 2")).refuses(&["absent.csv"]);
}

#[test]
fn disclose_says_which_option_a_log_needs() {
    let sandbox = sandbox();
    let rows = (0..400).map(|n| format!("s{},1,{n},r{}\n", n * n / 3 % 5, n * n / 3 % 5));
    sandbox.write("log.csv", rows.collect::<String>());
    let command = words("disclose log.csv --threshold 4 --attacks lsda --out out");
    sandbox.run(&command).refuses(&["--columns"]);
    for columns in ["sender=1,receiver=4,time=3", "columns = { sender = 1, receiver = 4, time = 3 }"] {
        sandbox.run(&[&command[..], &["--columns", columns]].concat()).exits(0);
        let profiles = sandbox.table("out/profiles.csv");
        let found: Vec<_> = profiles.iter().filter(|row| row.number("probability") > 0.99).collect();
        assert!(
            found.len() > 2 && found.iter().all(|row| row.text("sender")[1..] == row.text("receiver")[1..])
        );
    }
}

#[test]
fn common_slips_are_answered_with_the_cure() {
    let sandbox = sandbox();
    sandbox.run(&words("run trace.csv")).refuses(&["mixtrace infer"]);
    sandbox.run(&words("init")).refuses(&["calibrate"]);
    sandbox.run(&words("run synthetic.toml --set traffic.trace=trace.csv")).refuses(&["--set KEY= removes"]);
    sandbox
        .write("lab/x.toml", crate::ON_TRACE)
        .run(&words("run lab/x.toml"))
        .refuses(&["relative to the experiment"]);
}

#[test]
fn check_lists_points_and_writes_nothing() {
    let sandbox = sandbox();
    let ran = sandbox.run(&words("check trace.toml --set sweep.seed=[4,5]")).exits(0);
    assert!(ran.stdout.contains("2. seed = 5: ") && ran.stdout.contains("2 points"), "{ran:?}");
    assert!(!sandbox.path("runs").exists());
    let impossible = words("check trace.toml --set sweep.network.mix.threshold=[2,3]");
    sandbox.run(&impossible).refuses(&["trace.csv", "at network.mix.threshold = 3"]);
}

#[test]
fn simulate_writes_the_trace_that_run_analyses() {
    let sandbox = sandbox();
    sandbox.run(&words("simulate synthetic.toml --out sim --set seed=2")).exits(0);
    sandbox.run(&words("simulate synthetic.toml --out sim")).exits(0);
    assert_eq!(sandbox.table("sim/truth.csv").len(), 48);
    sandbox.run(&words("infer sim/trace.csv --mixes 1 --threshold 2 --out sim")).exits(0);
    sandbox.run(&words("run synthetic.toml")).exits(0);
    assert_eq!(sandbox.read("sim/links.csv"), sandbox.read("runs/synthetic/links.csv"));
    sandbox
        .run(&words("simulate synthetic.toml --out x --set sweep.seed=[1,2]"))
        .refuses(&["--set seed=VALUE"]);
}

#[test]
fn simulate_never_replaces_a_real_trace() {
    let sandbox = sandbox();
    sandbox.run(&words("simulate synthetic.toml --out .")).refuses(&["trace.csv", "would replace"]);
    assert_eq!(sandbox.read("trace.csv"), crate::TRACE);
}

#[test]
fn init_prints_valid_experiments() {
    let sandbox = sandbox();
    for kind in ["infer", "calibrate", "disclose"] {
        let text = sandbox.run(&["init", kind]).exits(0).stdout;
        assert!(text.contains(&format!("kind = \"{kind}\"")));
        sandbox.write("new.toml", text).run(&words("check new.toml")).exits(0);
    }
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox().run(&["completions", shell]).exits(0).stdout.contains("top-senders"), "{shell}");
    }
}

const POISSON: &str = "mix = { kind = 'poisson', mean_delay = 1 }";

#[test]
fn a_rewarded_set_needs_no_other_layers() {
    let sandbox = sandbox();
    let set = r#"{"entry_gateways": [1], "exit_gateways": [2], "layer1": [3], "layer2": [4], "layer3": [5]}"#;
    let network = format!("network = {{ rewarded_set = 'set.json', {POISSON} }}");
    sandbox.write("set.json", set);
    sandbox
        .write("set.toml", format!("kind = 'infer'\n{network}\ntraffic = {{ messages = 20, senders = 3 }}"));
    sandbox.run(&words("run set.toml --out out")).exits(0);
    assert_eq!(sandbox.findings("out")["traffic"]["links"], 120);
    sandbox.write("skips.csv", "time,from,to\n1,ann,1\n1,1,4\n2,4,5\n3,5,2\n3,2,bob\n");
    let skips = sandbox.run(&words("check set.toml --set traffic={trace='skips.csv'}"));
    skips.refuses(&["from the entry gateways to layer 2", "must be layer 1"]);
}

#[test]
fn packets_of_a_message_may_lie_on_either_side_of_a_tick() {
    let sandbox = sandbox();
    let traffic =
        "traffic = { messages = 300, senders = 5, rate = 2, packets = { count = 2, gap = 0.0002 } }";
    sandbox.write("made.toml", format!("kind = 'infer'\nnetwork = {{ layers = [1], {POISSON} }}\n{traffic}"));
    sandbox.run(&words("simulate made.toml --out made")).exits(0);
    let row = |row: &crate::support::Row| {
        format!("{:.2},{},{}\n", row.number("time"), row.text("from"), row.text("to"))
    };
    let rows: String = sandbox.table("made/trace.csv").iter().map(row).collect();
    sandbox.write("rounded.csv", format!("time,from,to\n{rows}"));
    sandbox
        .run(&words("check made.toml --set traffic={trace='rounded.csv',packets={count=2,gap=0.0002}}"))
        .exits(0);
}

#[test]
fn a_sweep_calls_receivers_certain_only_if_every_one_is() {
    let sandbox = sandbox();
    let rounds =
        |last: &str| "a,M0\nb,M0\nM0,x\nM0,x\n".repeat(500) + &format!("a,M0\nb,M0\nM0,x\nM0,{last}\n");
    for (last, is_certain) in [("x", true), ("y", false)] {
        sandbox.write("rounds.csv", format!("from,to\n{}", rounds(last)));
        let sweep =
            "infer rounds.csv --layers 1 --threshold 2 --set sweep.seed=[1,2] --set traffic.warm_up=0";
        let ran = sandbox.run(&words(&format!("{sweep} --out {last}"))).exits(0);
        assert_eq!(ran.stdout.contains("every receiver is certain"), is_certain, "{ran:?}");
    }
}

#[test]
fn a_start_that_fails_leaves_the_status_of_a_finished_run() {
    let sandbox = sandbox();
    sandbox.run(&words("run trace.toml --out out")).exits(0);
    sandbox
        .run(&words("run trace.toml --out out --listen 127.0.0.1:0 --token-file absent"))
        .refuses(&["absent"]);
    assert!(sandbox.run(&words("status out")).stdout.contains("Finished"));
}
