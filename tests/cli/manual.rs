//! The manual and the examples describe today's product.

use std::path::{Path, PathBuf};
use std::process::Command;

use mixtrace_common::experiment::{Kind, Study, schema};
use mixtrace_common::measure::Measure;
use serde_json::Value;

use crate::support::{Ran, Sandbox, repository};

/// The files below `folder` whose names end in `.extension`.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut found: Vec<_> =
        paths.flat_map(|p| if p.is_dir() { files(&p, extension) } else { vec![p] }).collect();
    found.retain(|path| path.extension().is_some_and(|end| end == extension));
    found.sort();
    found
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

/// Settings that make `study` quick, and leave what it is about.
fn reduced(study: &Study, sandbox: &Sandbox) -> Vec<String> {
    let mut settings = Vec::new();
    for (position, key) in study.keys.iter().enumerate() {
        let ends =
            [&study.points[0], &study.points[study.points.len() - 1]].map(|point| &point.values[position]);
        let values = if ends[0] == ends[1] || key == "seed" { &ends[..1] } else { &ends[..] };
        settings
            .push(format!("sweep.{key}={}", toml::Value::Array(values.iter().copied().cloned().collect())));
    }
    let experiment = &study.points[study.points.len() - 1].experiment;
    let most = if experiment.kind == Kind::Disclose { 10_000 } else { 1000 };
    if experiment.traffic.messages.is_some_and(|messages| messages > most) {
        settings.push(format!("traffic.messages={most}"));
    }
    if let (Some(duration), Some(rate)) = (experiment.traffic.duration, experiment.traffic.rate) {
        settings.push(format!("traffic.duration={}", duration.0.min(most as f64 / rate)));
    }
    // A tenth of the clients, each as busy as before.
    if let (Some(_), Some(senders), Some(rate)) =
        (experiment.traffic.clients, experiment.traffic.senders, experiment.traffic.rate)
    {
        settings
            .extend([format!("traffic.senders={}", senders / 10), format!("traffic.rate={}", rate / 10.0)]);
    }
    if experiment.kind == Kind::Calibrate {
        // Enough to fail, at a precision that is quick.
        settings.extend(["calibration.observations=48", "sampler.precision=0.05"].map(str::to_owned));
    }
    if experiment.search.is_some() {
        settings.extend(["search.seeds=3", "traffic.rate=2"].map(str::to_owned));
    }
    if experiment.disclosure.repeats.is_some() {
        settings.push("disclosure.repeats=2".to_owned());
    }
    // The public logs are not part of the project, so a made-up one stands in.
    if experiment.traffic.log.as_ref().is_some_and(|log| !log.exists()) {
        let rows =
            (0..3000).map(|n| format!("s{},r{},{}\n", n * n / 7 % 23, n % 11, 1_700_000_000 + 900 * n));
        sandbox.write("log.csv", rows.collect::<String>());
        settings.push(format!("traffic.log={}", sandbox.path("log.csv").display()));
        settings.push("traffic.columns={}".to_owned());
    }
    settings.into_iter().flat_map(|setting| ["--set".to_owned(), setting]).collect()
}

#[test]
fn every_example_runs() {
    let examples = files(&repository("examples"), "toml");
    assert!(examples.len() >= 3);
    for example in examples {
        let sandbox = Sandbox::new();
        let settings = reduced(&Study::load(&example, &[]).unwrap(), &sandbox);
        let ran = Ran::from(
            sandbox.command(&["run", "--out", "out"]).arg(&example).args(settings).output().unwrap(),
        );
        assert_eq!(ran.status, Some(0), "{}: {ran:?}", example.display());
        assert!(sandbox.read("out/report.html").contains("<svg"), "{}", example.display());
    }
}

/// Runs the `sh` blocks of `page` in order, in a folder that holds a copy of the examples.
fn follow(page: &str) {
    // Cargo itself runs the tests and the benchmarks, and tests/packaging.sh the install.
    let run_elsewhere = ["cargo test --workspace", "cargo bench", "cargo install --locked --path ."];
    let sandbox = Sandbox::new();
    for example in ["toml", "csv"].into_iter().flat_map(|extension| files(&repository("examples"), extension))
    {
        let name = example.strip_prefix(repository("")).unwrap().to_str().unwrap();
        sandbox.write(name, std::fs::read(&example).unwrap());
    }
    let binaries = Path::new(env!("CARGO_BIN_EXE_mixtrace")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let text = read(page).replace("\\\n", "");
    let blocks = text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let commands = blocks.flat_map(str::lines).map(|line| line.split(" #").next().unwrap().trim());
    let commands: Vec<_> = commands.filter(|command| !run_elsewhere.contains(command)).collect();
    assert!(commands.len() >= 3, "{page}");
    for command in commands {
        let mut command = command.replace("cargo run --release --", "mixtrace");
        if let Some(example) = command.strip_prefix("mixtrace run examples/") {
            let study = Study::load(&repository("examples").join(example), &[]).unwrap();
            command.extend(reduced(&study, &sandbox).iter().map(|word| format!(" '{word}'")));
        }
        assert!(!command.contains("cargo"), "no check runs {command}");
        let mut shell = Command::new("sh");
        let ran = Ran::from(
            shell.args(["-c", &command]).env("PATH", &path).current_dir(sandbox.path("")).output().unwrap(),
        );
        assert_eq!(ran.status, Some(0), "{command}: {ran:?}");
    }
}

#[test]
fn the_commands_of_the_readme_work() {
    follow("README.md");
}

#[test]
fn the_commands_for_analysing_a_trace_work() {
    follow("docs/analyse-a-trace.md");
}

#[test]
fn the_schema_in_the_manual_is_current() {
    let printed = Sandbox::new().run(&["schema"]).exits(0).stdout;
    assert!(
        printed == read("docs/experiment.schema.json"),
        "run: cargo run -- schema > docs/experiment.schema.json"
    );
}

#[test]
fn the_reference_has_every_key() {
    fn keys(node: &Value) -> Vec<&String> {
        let here = node["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
        let below: Vec<_> = match node {
            Value::Object(members) => members.values().flat_map(keys).collect(),
            Value::Array(items) => items.iter().flat_map(keys).collect(),
            _ => Vec::new(),
        };
        here.chain(below).collect()
    }
    let reference = read("docs/experiment.md") + &read("docs/search.md");
    let code = reference.split('`').skip(1).step_by(2);
    let words: Vec<_> =
        code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    let schema = schema();
    let is_measure = |key: &str| Measure::ALL.iter().any(|measure| measure.name() == key);
    let missing: Vec<_> =
        keys(&schema).into_iter().filter(|key| !words.contains(&key.as_str()) && !is_measure(key)).collect();
    assert!(missing.is_empty(), "docs/experiment.md lacks {missing:?}");
}

#[test]
fn links_in_the_manual_lead_somewhere() {
    let mut broken = Vec::new();
    let top = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(repository);
    for page in files(&repository("docs"), "md").into_iter().chain(top) {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_heading = |line: &str| {
                let heading = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                line.starts_with('#')
                    && heading.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "") == anchor
            };
            let has_anchor = || std::fs::read_to_string(&target).unwrap().lines().any(is_heading);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
