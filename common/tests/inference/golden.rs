//! The answers of tasks are the same bytes on every machine, and change only with `NUMERICS`.

use mixtrace_common::NUMERICS;
use mixtrace_common::kinds::plan;

use crate::support::{experiment, random_experiment};

/// Loops that are sharp enough to be regrown.
const LOOPS: &str = "kind = 'infer'
    network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 2 } }
    traffic = { messages = 30, senders = 40, cover.loop = 3 }
    sampler = { method = 'sampler', precision = 0.02 }";

/// The hash of all answers to the tasks of `experiments`.
fn hash_of_answers(experiments: impl IntoIterator<Item = String>) -> String {
    let mut hasher = blake3::Hasher::new();
    for text in experiments {
        let mut analysis = plan(&experiment(&text)).unwrap();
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
    assert_eq!((NUMERICS, &*hash_of_answers(random.chain([LOOPS.to_owned()]))), (2, "730bb3cb048b048b"));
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
    assert_eq!((NUMERICS, &*hash_of_answers(experiments)), (2, "abd903f90e3a6bda"));
}

#[test]
fn answers_of_disclosure_are_pinned() {
    let mixes = [
        "network.mix = { kind = 'threshold', threshold = 10 }",
        "network.mix = { kind = 'timed', period = 8 }\ndisclosure = { repeats = 2, skew = 1 }",
        "network.mix = { kind = 'pool', threshold = 10, leave = 0.6 }\ndisclosure.dummies.per_round = 0.3",
    ];
    let traffic = "traffic = { messages = 3000, senders = 20, contacts = 4 }";
    let experiments = mixes.map(|mix| format!("kind = 'disclose'\n{traffic}\n{mix}"));
    assert_eq!((NUMERICS, &*hash_of_answers(experiments)), (2, "0e639ed29d314033"));
}
