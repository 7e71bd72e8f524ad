//! The answers of tasks are the same bytes on every machine, and change only with `NUMERICS`.

use mixtrace_common::NUMERICS;
use mixtrace_common::analysis::plan;

use crate::support::{experiment, random_experiment};

/// Loops that are sharp enough to be regrown.
const LOOPS: &str = "kind = 'infer'
    network = { layers = [2, 2], mix = { kind = 'poisson', mean_delay = 2 } }
    traffic = { messages = 30, senders = 40, cover.loop = 3 }
    sampler = { method = 'sampler', precision = 0.02 }";

#[test]
fn answers_are_those_of_this_version_of_the_numerics() {
    let mut hasher = blake3::Hasher::new();
    let random = (0..60).map(|seed| {
        let method = ["'auto'", "'sampler', precision = 0.05", "'paper', iterations = 20"][seed as usize % 3];
        format!("sampler = {{ method = {method} }}\n{}", random_experiment(seed))
    });
    for text in random.chain([LOOPS.to_owned()]) {
        let mut analysis = plan(&experiment(&text)).unwrap();
        while let Some(wave) = Some(analysis.next_wave().unwrap()).filter(|wave| !wave.is_empty()) {
            for (index, task) in wave.iter().enumerate() {
                let answer = task.compute().unwrap();
                hasher.update(&answer);
                analysis.absorb(index, &answer).unwrap();
            }
        }
    }
    // If a change to the product moves this hash, raise NUMERICS with it.
    assert_eq!((NUMERICS, &hasher.finalize().to_hex()[..16]), (1, "730bb3cb048b048b"));
}
