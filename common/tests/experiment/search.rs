//! Searches: what their section means, and three problems whose answers are known.

use mixtrace_common::experiment::Experiment;
use mixtrace_common::kinds::{self, Findings, search};
use mixtrace_common::measure::Measure;
use mixtrace_common::table::MemoryTables;

use crate::study;

const THRESHOLD: &str = r#"kind = "infer"
network = { layers = [1], mix = { kind = "threshold" } }
traffic = { messages = 1500, rate = 100 }

[search]
minimise = "latency_p50"
require = { entropy_mean = { min = 5 } }

[search.vary]
"network.mix.threshold" = { min = 2, max = 400 }
"#;

fn experiment(text: &str, settings: &[&str]) -> Experiment {
    study(text, settings).unwrap().points.remove(0).experiment
}

fn run(experiment: &Experiment) -> Findings {
    let mut analysis = kinds::plan(experiment).unwrap();
    kinds::complete(&mut *analysis).unwrap();
    analysis.finish(&mut MemoryTables::default()).unwrap().unwrap()
}

fn search(settings: &[&str]) -> search::Findings {
    let Findings::Search(findings) = run(&experiment(THRESHOLD, settings)) else { panic!("not a search") };
    *findings
}

#[test]
fn n_bits_need_a_threshold_of_two_to_the_n() {
    let found = search(&[]);
    assert_eq!(found.winner().unwrap().values, [32]);
    assert!(found.runs <= 399 / 10, "{} runs", found.runs);
    assert!(
        found.to_string().starts_with("For the least median latency, use threshold 32, which gives 5 bits"),
        "{found}"
    );
}

#[test]
fn a_timed_mix_gets_the_longest_period_and_the_cover_that_fills_it() {
    let found = search(&[
        "network.mix={kind='timed'}",
        "traffic={messages=1000, rate=5}",
        "search.minimise=overhead",
        "search.require.latency_p99.max=990ms",
        "search.vary.network.mix.period={min='100ms', max='5s'}",
        "search.vary.traffic.cover.drop={min=0, max=20}",
    ]);
    // A message waits uniformly up to a period, so that is 1 s. It leaves with a Poisson number of others.
    let bits = |mean: f64| {
        let chance = |n: f64| libm::exp(n * libm::log(mean) - mean - libm::lgamma(n + 1.0));
        (0..400).map(f64::from).map(|others| chance(others) * libm::log2(1.0 + others)).sum::<f64>()
    };
    let least = (0..20_000)
        .map(|step| f64::from(step) / 1000.0)
        .find(|cover| bits(5.0 * (1.0 + cover)) >= 5.0)
        .unwrap();
    let [period, cover] = [0, 1].map(|key| found.winner().unwrap().values[key].as_f64().unwrap());
    assert!(period <= 1.0 && bits(5.0 * period * (1.0 + cover)) >= 5.0, "{found}");
    assert!(cover <= 1.05 * least, "{cover} against {least}");
    // A grid in steps of 5% has 81 periods and over 60 covers.
    assert!(found.runs <= 81 * 60 / 10, "{} runs", found.runs);
}

#[test]
fn the_best_topology_is_that_of_a_whole_grid() {
    let topologies = ["[1]", "[2, 2]", "[1, 1]", "[1, 2, 1]"];
    let corrupt = "network.corrupt=['M0']";
    let found = search(&[corrupt, &format!("search.vary.network.layers=[{}]", topologies.join(","))]);
    let measure = |layers: &str, threshold: u64, wanted: Measure| {
        let design = [
            corrupt,
            "search=",
            &format!("network.layers={layers}"),
            &format!("network.mix.threshold={threshold}"),
        ];
        run(&experiment(THRESHOLD, &design))
            .known_measures()
            .find(|known| known.0 == wanted)
            .map_or(0.0, |known| known.1)
    };
    // Entropy and latency both rise with the threshold, so halving finds the best of each topology's grid.
    let thresholds: Vec<u64> = (2..=200).collect();
    let cheapest = |layers: &&str| {
        let least = thresholds
            .partition_point(|&threshold| measure(layers, threshold, Measure::EntropyMean) < 5.0 - 1e-9);
        Some(measure(layers, *thresholds.get(least)?, Measure::LatencyP50))
    };
    let best = topologies.iter().filter_map(cheapest).fold(f64::INFINITY, f64::min);
    let values = &found.winner().unwrap().values;
    let cost = measure(&values[0].to_string(), values[1].as_u64().unwrap(), Measure::LatencyP50);
    assert!((0.95 * best..=1.05 * best).contains(&cost), "{cost} against {best}: {found}");
    assert!(found.runs <= 4 * 399 / 10, "{} runs", found.runs);
}

#[test]
fn if_nothing_meets_the_limits_the_nearest_design_is_given() {
    let found = search(&["search.vary.network.mix.threshold.max=20"]);
    assert!(found.winner().is_none() && found.designs.iter().all(|design| !design.feasible));
    let said = found.to_string();
    assert!(said.starts_with("No design") && said.contains("the nearest is threshold 20"), "{said}");
}

#[test]
fn a_search_is_saved_as_it_was_meant() {
    let bare = THRESHOLD.replace("\"network.mix.threshold\"", "network.mix.threshold");
    let saved = study(&bare, &[]).unwrap().to_toml(None).unwrap();
    assert_eq!(experiment(&saved, &[]), experiment(THRESHOLD, &[]));
    // A key that is set is no longer varied.
    let set = experiment(THRESHOLD, &["search.vary.traffic.rate=[1, 2]", "network.mix.threshold=3"]);
    assert_eq!(set.search.unwrap().vary.into_keys().collect::<Vec<_>>(), ["traffic.rate"]);
    let logs = study(THRESHOLD, &["traffic={}", "search.vary.traffic.log=['a.csv', 'b.csv']"]).unwrap();
    assert_eq!(logs.inputs().keys().collect::<Vec<_>>(), ["a.csv", "b.csv"]);
}

#[test]
fn a_wrong_search_is_refused_with_its_cure() {
    let cases = [
        ("search.maximise=overhead", "either minimise or maximise"),
        ("search.minimise=latency", "latency_p50"),
        ("search.require.entropy_mean.min='5s'", "without quotes"),
        ("search.require.compromised={max=5}", "a share from 0 to 1"),
        ("search.require.entropy_mean.max=4", "a min below the max"),
        ("search.vary.network.mix.threshold=[3, 0]", "0 cannot be used"),
        ("search.vary.network.mix.threshold={min=2}", "both min and max"),
        ("search.vary.network.mix.threshold=[3, 3]", "listed twice"),
        ("search.vary.traffic.rat=[1, 2]", "did you mean `rate`?"),
        ("search.vary.seed=[1, 2]", "no part of a design"),
        ("search.vary.disclosure.skew=[0, 1]", "infer does not read this key"),
        ("sweep.network.mix.threshold=[2, 3]", "also swept"),
        ("kind=calibrate", "only infer and disclose"),
    ];
    for (setting, cure) in cases {
        let said = study(THRESHOLD, &[setting]).expect_err(setting).to_string();
        assert!(said.contains(cure), "{setting}: {said}");
    }
    let mut analysis = kinds::plan(&experiment(THRESHOLD, &["search.minimise=mse"])).unwrap();
    let said = kinds::complete(&mut *analysis).unwrap_err().to_string();
    assert!(said.contains("no design has the measure mse"), "{said}");
}
