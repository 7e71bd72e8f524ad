//! The answers of tasks are the same bytes on every machine, and change only with `NUMERICS`.

use mixtrace_common::NUMERICS;
use mixtrace_common::analysis::plan;

use crate::support::{experiment, random_experiment};

#[test]
fn answers_are_those_of_this_version_of_the_numerics() {
    let mut hasher = blake3::Hasher::new();
    for seed in 0..60 {
        let method = ["'auto'", "'sampler', precision = 0.05", "'paper', iterations = 20"][seed as usize % 3];
        let text = format!("sampler = {{ method = {method} }}\n{}", random_experiment(seed));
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
    assert_eq!((NUMERICS, &hasher.finalize().to_hex()[..16]), (1, "13af03b03b312fad"));
}
