//! The strategy on made-up measures, whose best design is known and whose noise is chosen.

use rand::RngExt;
use serde_json::Value;

use super::goal::{Goal, Limit};
use super::space::Space;
use super::strategy::Strategy;
use super::trial::Run;
use crate::Seed;
use crate::experiment::Domain;
use crate::measure::Measure::{self, EntropyMean, LatencyP50, Overhead};
use crate::statistics::normal_quantile;

/// The true entropy, latency and overhead of a design, or `None` if it cannot be run.
type Truth = fn(&[f64]) -> Option<[f64; 3]>;

struct Problem {
    domains: Vec<Domain>,
    objective: Measure,
    /// The least entropy and the most latency.
    limits: [f64; 2],
    truth: Truth,
}

struct Outcome {
    /// The true measures of the winner.
    winner: Option<[f64; 3]>,
    designs: usize,
    runs: usize,
}

impl Problem {
    /// One search, in which entropy has a noise of `noise` bits and latency of half that share.
    fn search(&self, noise: f64, seed: u64) -> Outcome {
        let limit = |measure, value, is_min| Limit { measure, value, is_min };
        let limits = vec![limit(EntropyMean, self.limits[0], true), limit(LatencyP50, self.limits[1], false)];
        let space = Space::new(&vec![String::new(); self.domains.len()], self.domains.clone()).unwrap();
        let mut strategy =
            Strategy::new(space, Goal { objective: self.objective, maximise: false, limits }, 8);
        let mut rng = Seed::new(seed).rng();
        let mut chance = || noise * normal_quantile(rng.random_range(1e-9..1.0));
        let truth = |strategy: &Strategy, trial: usize| {
            let values = strategy.space.values(&strategy.trials[trial].design);
            (self.truth)(&values.iter().filter_map(Value::as_f64).collect::<Vec<_>>())
        };
        // Half of the noise on the shared seed is the same for every design.
        let bias = [chance(), chance()];
        let mut runs = 0;
        while let requests @ [_, ..] = &strategy.next()[..] {
            for request in requests {
                let [first, second] =
                    bias.map(|bias| if request.is_fresh { chance() } else { (bias + chance()) / 1.414 });
                let run = match truth(&strategy, request.trial) {
                    Some([bits, latency, cover]) => {
                        let bits = if bits > 0.0 { bits + first } else { 0.0 };
                        let measures = [
                            (EntropyMean, bits),
                            (LatencyP50, latency * (1.0 + second / 2.0)),
                            (Overhead, cover),
                        ];
                        Run { measures: measures.into(), ..Run::default() }
                    }
                    None => Run { fault: Some(String::new()), ..Run::default() },
                };
                strategy.trials[request.trial].runs.push(run);
                runs += 1;
            }
        }
        let winner =
            strategy.leader().filter(|&leader| strategy.trials[leader].rank(&strategy.goal).is_feasible());
        Outcome {
            winner: winner.and_then(|winner| truth(&strategy, winner)),
            designs: strategy.trials.len(),
            runs,
        }
    }

    fn cost(&self, measures: [f64; 3]) -> f64 {
        measures[if self.objective == Overhead { 2 } else { 1 }]
    }

    /// Asserts that a search without noise comes within 3% of `best`.
    #[track_caller]
    fn finds(&self, best: f64, most_designs: usize) {
        let Outcome { winner, designs, .. } = self.search(0.0, 0);
        let cost = self.cost(winner.expect("some design is feasible"));
        assert!((best - 1e-6..=1.03 * best).contains(&cost), "{cost} against {best}");
        assert!(designs <= most_designs, "{designs} designs");
    }
}

fn range(min: f64, max: f64) -> Domain {
    Domain::Range { min, max, whole: false }
}

/// Delay and cover. At a delay of 0.37 s, 9 bits need a cover of 512/111 − 1.
fn delay_and_cover(truth: Truth) -> Problem {
    Problem {
        domains: vec![range(0.01, 2.0), range(0.0, 20.0)],
        objective: Overhead,
        limits: [9.0, 1.0],
        truth,
    }
}

const LEAST_COVER: f64 = 512.0 * 2.7 / 300.0 - 1.0;

fn loopix(keys: &[f64]) -> Option<[f64; 3]> {
    Some([libm::log2(300.0 * keys[0] * (1.0 + keys[1])).max(0.0), 2.7 * keys[0], keys[1]])
}

#[test]
fn the_exact_whole_number_is_found() {
    for bits in 1..=9 {
        let domains = vec![Domain::Range { min: 2.0, max: 1000.0, whole: true }];
        let truth: Truth = |keys| Some([libm::log2(keys[0]), keys[0], 0.0]);
        let problem = Problem { domains, objective: LatencyP50, limits: [bits.into(), 1e9], truth };
        assert_eq!(problem.search(0.0, 0).winner.unwrap()[1], f64::from(1 << bits));
    }
}

#[test]
fn the_best_design_is_found_at_a_corner_of_the_limits_or_along_one() {
    delay_and_cover(loopix).finds(LEAST_COVER, 30);
    // The least of x + 4y with xy = 4 is 8.
    let truth: Truth = |keys| Some([libm::log2(keys[0] * keys[1]), keys[0] + 4.0 * keys[1], 0.0]);
    let domains = vec![range(0.01, 10.0), range(0.1, 1000.0)];
    Problem { domains, objective: LatencyP50, limits: [2.0, 1e9], truth }.finds(8.0, 50);
}

#[test]
fn neither_a_cliff_nor_designs_that_fail_hide_it() {
    let cliff = |keys: &[f64]| loopix(keys).map(|[bits, a, b]| [if bits < 8.9 { 0.0 } else { bits }, a, b]);
    let Outcome { winner, .. } = delay_and_cover(cliff).search(0.0, 0);
    assert!(winner.is_some_and(|[.., cover]| cover < 1.05 * LEAST_COVER), "{winner:?}");
    delay_and_cover(|keys| loopix(keys).filter(|_| keys[0] > 0.1 && keys[1] < 6.0)).finds(LEAST_COVER, 40);
}

#[test]
fn the_best_of_several_branches_is_found() {
    let truth: Truth = |keys| {
        Some([libm::log2(keys[1] * [1.0, 2.4, 3.3][keys[0] as usize]), keys[1] * (keys[0] + 1.0), 0.0])
    };
    let domains = vec![Domain::List([0, 1, 2].map(Value::from).into()), range(1.0, 1000.0)];
    Problem { domains, objective: LatencyP50, limits: [6.0, 1e9], truth }.finds(64.0 / 1.2, 30);
}

#[test]
fn limits_that_nothing_meets_have_no_winner() {
    let problem = Problem { limits: [12.0, 1.0], ..delay_and_cover(loopix) };
    assert!((0..10).all(|seed| problem.search(0.05, seed).winner.is_none()));
}

#[test]
fn under_noise_the_winner_truly_meets_the_limits_and_costs_little_more() {
    let problem = delay_and_cover(loopix);
    let searches = 40;
    let outcomes: Vec<_> = (0..searches).map(|seed| problem.search(0.03, seed)).collect();
    let winners: Vec<_> =
        outcomes.iter().map(|outcome| outcome.winner.expect("some design is feasible")).collect();
    // The true optimum is on both limits, so a search that took single runs at their word would miss
    // one in most searches. At a rate of 5%, more than 6 misses in 40 have a chance of 0.3%.
    let misses = winners.iter().filter(|[bits, latency, _]| *bits < 9.0 || *latency > 1.0).count();
    assert!(misses <= 6, "{misses} winners miss a limit");
    let cover = winners.iter().map(|winner| winner[2]).sum::<f64>() / searches as f64;
    assert!(cover < 1.05 * LEAST_COVER, "{cover}");
    assert!(outcomes.iter().all(|outcome| outcome.designs <= 40 && outcome.runs <= 250));
}
