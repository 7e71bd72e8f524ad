//! A wrong experiment is refused with the file, the line and the cure.

use crate::{BASIC, study, swept};

#[track_caller]
fn refused(text: &str, settings: &[&str], parts: &[&str]) {
    let error = study(text, settings).expect_err("it should be refused");
    assert!(error.is_bad_input());
    for part in parts {
        assert!(error.to_string().contains(part), "no {part:?} in: {error}");
    }
}

#[test]
fn an_unknown_key_has_its_line_and_the_nearest_known_one() {
    refused(&BASIC.replace("mixes", "mixs"), &[], &["lab/x.toml:4: network.mixs", "did you mean `mixes`?"]);
    refused(&BASIC.replace("threshold =", "treshold ="), &[], &["x.toml:5:", "did you mean `threshold`?"]);
    refused(&BASIC.replace("[traffic]", "[Traffic]"), &[], &["x.toml:7:", "did you mean `traffic`?"]);
    refused(&format!("{BASIC}[sweeps]"), &[], &["x.toml:9:", "did you mean `sweep`?"]);
    refused(&format!("{BASIC}[senders.ann]\nprofil = {{}}"), &[], &["x.toml:10:", "did you mean `profile`?"]);
    refused(&swept("seed = [1]\n\"network.mix.treshold\" = [1]"), &[], &["x.toml:12:", "`threshold`?"]);
}

#[test]
fn a_key_in_the_wrong_section_is_sent_to_its_own() {
    refused(&format!("{BASIC}precision = 0.1"), &[], &["x.toml:9:", "did you mean `sampler.precision`?"]);
    refused(&format!("{BASIC}seed = 2"), &[], &["x.toml:9:", "above the first section"]);
}

#[test]
fn a_wrong_value_has_its_line() {
    refused(&BASIC.replace("\"infer\"", "\"Infer\""), &[], &["x.toml:1:", "did you mean \"infer\"?"]);
    refused(&BASIC.replace("= 2", "= \"two\""), &[], &["x.toml:5: network.mix", "a whole number"]);
    refused(&BASIC.replace("= 3", "= -3"), &[], &["x.toml:4: network.mixes", "a number of mixes"]);
    refused(&format!("{BASIC}[sampler]\n\nprecision = 7"), &[], &["x.toml:11: sampler.precision", "0.5"]);
    refused(&BASIC.replace("threshold = 2", "period = 2"), &[], &["x.toml:5:", "`period` does not go with"]);
    refused(&BASIC.replace("\"in/trace.csv\"", "trace.csv"), &[], &["x.toml:8:", "not valid TOML"]);
    refused(&BASIC.replace("\"infer\"", "“infer”"), &[], &["x.toml:1:", "curly quotes"]);
}

#[test]
fn a_missing_key_is_named() {
    refused("", &[], &["lab/x.toml: add the key `kind`", "\"disclose\": What"]);
    refused(&BASIC.replace(", threshold = 2", ""), &[], &["x.toml:5:", "add the key `threshold`"]);
}

#[test]
fn a_fault_in_a_sweep_names_the_point() {
    let text = swept("seed = [1, 2]\n\"sampler.precision\" = [0.1, 9]");
    refused(&text, &[], &["x.toml:12: sampler.precision", "at seed = 1, sampler.precision = 9"]);
    refused(&swept("seed = 3"), &[], &["x.toml:11: sweep.seed", "a list"]);
    refused(&swept("seed = []"), &[], &["x.toml:11: sweep.seed", "one or more"]);
    refused(&swept("seed = [1, 2, 1]"), &[], &["1 is listed twice"]);
}

#[test]
fn a_fault_in_a_setting_names_the_setting() {
    refused(BASIC, &["seed"], &["--set seed", "KEY=VALUE"]);
    refused(BASIC, &["sed=2"], &["--set sed", "did you mean `seed`?"]);
    refused(BASIC, &["network.mix.threshold=many"], &["--set network.mix", "a whole number"]);
    refused(BASIC, &["network.mixes.count=2"], &["--set network.mixes.count", "not a table"]);
    refused(BASIC, &["sead="], &["--set sead", "no such key"]);
    refused(
        &swept("traffic = [{ messages = 5 }]"),
        &["traffic.rate=2"],
        &["the sweep replaces all of traffic"],
    );
}

#[test]
fn sizes_past_the_limits_are_refused_at_once() {
    let values = format!("{:?}", (1..=400).collect::<Vec<_>>());
    refused(&swept(&format!("seed = {values}\nnetwork.mixes = {values}")), &[], &["more than 100000"]);
    let senders: String = (0..26_000).map(|n| format!("[senders.s{n}]\nprofile.a = 1\n")).collect();
    refused(&(swept(&format!("seed = {values}")) + &senders), &[], &["values in all", "[knowledge]"]);
    refused(BASIC, &[&format!("{}=1", ["a"; 100_000].join("."))], &["nested"]);
    refused(&format!("a = {}", "[".repeat(100_000)), &[], &["not valid TOML"]);
}

#[test]
fn settings_are_read_as_people_type_them() {
    let same = |typed: &[&str], clean: &[&str]| {
        let [typed, clean] = [typed, clean].map(|settings| study(BASIC, settings).unwrap());
        assert_eq!(typed.to_toml(None).unwrap(), clean.to_toml(None).unwrap());
    };
    same(&["network.mix.threshold=4.0", "seed=1e3"], &["network.mix.threshold=4", "seed=1000"]);
    same(&["network.mixes=", "network.layers=[2.0,1e1]"], &["network.mixes=", "network.layers=[2,10]"]);
    same(&["sweep.network.mixes=[1e1, 4.0]"], &["sweep.network.mixes=[10, 4]"]);
    same(&["network.mixes=[a, b-1,'c']"], &["network.mixes=['a','b-1','c']"]);
    same(&["network.mix={kind=timed,period=12h}"], &["network.mix={ kind = 'timed', period = 43200 }"]);
    assert_eq!(study(BASIC, &["seed=9223372036854775807"]).unwrap().points[0].experiment.seed, u64::MAX >> 1);

    refused(BASIC, &["network.mix.threshold=4.5"], &["4.5", "a whole number"]);
    for seed in ["seed=18446744073709551615", "seed=1e19"] {
        refused(BASIC, &[seed], &["--set seed", "up to 9223372036854775807"]);
    }
    refused(
        &format!("seed = 9223372036854775808\n{BASIC}"),
        &[],
        &["x.toml:1:", "up to 9223372036854775807"],
    );
    refused(&swept("seed = [1, 1.0]"), &[], &["1.0 is listed twice"]);
    refused(&swept("network.mix.period = ['1h', 3600]"), &[], &["3600 is listed twice"]);
}
