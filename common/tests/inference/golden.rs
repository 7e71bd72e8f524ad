//! The answers of tasks are the same bytes on every machine, and change only with `NUMERICS`.

use mixtrace_common::NUMERICS;
use mixtrace_common::kinds::{AnyAnalysis, plan, plan_point};

use crate::support::{experiment, random_experiment};

/// Loops that are sharp enough to be regrown.
const LOOPS: &str = "kind = 'infer'
    network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 2 } }
    traffic = { messages = 30, senders = 40, cover.loop = 3 }
    sampler = { method = 'sampler', precision = 0.02 }";

/// The hash of all answers to the tasks of `experiments`.
fn hash_of_answers(experiments: impl IntoIterator<Item = String>) -> String {
    hash_of(experiments.into_iter().map(|text| plan(&experiment(&text)).unwrap()))
}

fn hash_of(analyses: impl IntoIterator<Item = Box<AnyAnalysis>>) -> String {
    let mut hasher = blake3::Hasher::new();
    for mut analysis in analyses {
        while let Some(wave) = Some(analysis.next_wave().unwrap()).filter(|wave| !wave.is_empty()) {
            for (index, task) in wave.iter().enumerate() {
                let answer = mixtrace_common::kinds::compute(task).unwrap();
                hasher.update(&answer);
                analysis.absorb(index, &answer).unwrap();
            }
        }
    }
    hasher.finalize().to_hex()[..16].to_owned()
}

// If a change to the product moves one of these hashes, raise NUMERICS with it.

#[test]
fn answers_of_inference_are_pinned() {
    let random = (0..60).map(|seed| {
        let method = ["'auto'", "'sampler', precision = 0.05", "'paper', iterations = 20"][seed as usize % 3];
        format!("sampler = {{ method = {method} }}\n{}", random_experiment(seed))
    });
    assert_eq!((NUMERICS, &*hash_of_answers(random.chain([LOOPS.to_owned()]))), (5, "0d8a5472cc18b1c3"));
}

#[test]
fn answers_of_propagation_are_pinned() {
    let layers = "network = { layers = [3, 3, 3], mix = { kind = 'poisson', mean_delay = 0.1 } }";
    let cases = [
        format!("{layers}\ntraffic = {{ messages = 200, senders = 40, rate = 40, cover.loop = 2 }}"),
        format!("{layers}\ntraffic = {{ messages = 100, senders = 20, rate = 40, replies.size = 'same' }}"),
        format!(
            "{layers}\ntraffic = {{ messages = 30, senders = 20, rate = 5, packets = {{ count = 4, gap = 0.05 }} }}"
        ),
        "network = { layers = [2, 2], mix = { kind = 'uniform', mean_delay = 0.1 }, loss = 0.05 }
         traffic = { duration = 5, senders = 20, contacts = 4, rate = 40, running = true }"
            .to_owned(),
        "network = { mixes = 6, mix = { kind = 'threshold', threshold = 8 } }
         routing.noncompliant = { length.max = 5, per = 'sender' }
         traffic = { messages = 300, senders = 30 }"
            .to_owned(),
    ];
    let experiments = cases.map(|rest| format!("kind = 'infer'\nsampler.method = 'propagation'\n{rest}"));
    assert_eq!((NUMERICS, &*hash_of_answers(experiments)), (5, "0ddcd62f5a47e4bd"));
}

#[test]
fn answers_with_spelled_rows_are_pinned() {
    let network = "network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 0.1 } }";
    let studies = [
        "traffic = { messages = 140000, rate = 50 }\nfocus.targets = 50",
        "traffic.messages = 50\nsweep.seed = [1, 2]",
    ];
    let analyses =
        studies.map(|rest| plan_point(&crate::parts::study(&format!("{network}\n{rest}")), 0).unwrap());
    assert_eq!((NUMERICS, &*hash_of(analyses)), (5, "005374cf5ef851ee"));
}

#[test]
fn answers_of_calibration_are_pinned() {
    let networks = [
        "network = { mixes = 3, mix = { kind = 'threshold', threshold = 3 } }
         traffic = { messages = 12 }",
        "network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 1 } }
         traffic = { messages = 8, senders = 4, contacts = 2, cover = { loop = 1, drop = 1 } }",
        "network = { mixes = 3, mix = { kind = 'pool', threshold = 3, leave = 0.7 } }
         traffic = { messages = 12, senders = 5 }
         sampler = { method = 'sampler', precision = 0.1 }",
    ];
    let experiments =
        networks.map(|rest| format!("kind = 'calibrate'\ncalibration.observations = 10\n{rest}"));
    assert_eq!((NUMERICS, &*hash_of_answers(experiments)), (5, "3be9ea5f4f8f26fc"));
}

#[test]
fn answers_of_disclosure_are_pinned() {
    let mixes = [
        "network.mix = { kind = 'threshold', threshold = 10 }",
        "network.mix = { kind = 'timed', period = 8 }\ndisclosure = { repeats = 2, skew = 1 }",
        "network.mix = { kind = 'pool', threshold = 10, leave = 0.6 }\ndisclosure.dummies.per_round = 0.3",
    ];
    let traffic = "traffic = { messages = 3000, senders = 20, contacts = 4 }";
    let network = "network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 2 } }\ndisclosure.checkpoints = 2";
    let experiments =
        mixes.into_iter().chain([network]).map(|mix| format!("kind = 'disclose'\n{traffic}\n{mix}"));
    assert_eq!((NUMERICS, &*hash_of_answers(experiments)), (5, "4af86d25529596c5"));
}
