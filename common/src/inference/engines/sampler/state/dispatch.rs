//! Choosing a weigher once for a whole task, so that no step pays for the choice.

use super::masks::Masks;
use super::walker::Walker;
use super::weigher::Weigher;
use crate::inference::problem::Problem;

/// Code that works with any [`Weigher`].
pub(crate) trait WithWeigher {
    type Output;

    fn run(self, weigher: impl Weigher) -> Self::Output;
}

/// Runs `code` with the fastest weigher that suits `problem`.
pub(crate) fn with_weigher<C: WithWeigher>(problem: &Problem, code: C) -> C::Output {
    match Masks::new(problem) {
        Some(masks) if masks.is_plain() => code.run(masks.into_plain()),
        Some(masks) => code.run(masks),
        None => code.run(Walker::new(problem)),
    }
}

/// The [cost](Weigher::cost) of that weigher.
pub(crate) fn cost(problem: &Problem) -> u64 {
    Masks::new(problem).map_or_else(|| Walker::cost(problem), |_| 1)
}

#[cfg(test)]
mod tests {
    use super::super::{Paths, State};
    use super::*;
    use crate::Seed;
    use crate::inference::problem::weights::Label;
    use crate::simulate::observe;

    /// Networks that masks suit, with every factor of a path's weight among them.
    fn problem(seed: u64, noncompliant: f64) -> Problem {
        let network = ["'threshold', threshold = 3", "'poisson', mean_delay = 3"][seed as usize % 2];
        let length =
            ["min = 1, max = 3", "min = 3, max = 3", "weights = { 1 = 1, 3 = 4 }"][seed as usize % 3];
        let senders =
            ["", "contacts = 2", "known_mixes = 3", "known_mixes = 4, cover.loop = 1", "contacts = 3"];
        let text = format!(
            "kind = 'infer'\nseed = {seed}\nnetwork = {{ mixes = 5, mix = {{ kind = {network} }} }}\n\
             routing.length = {{ {length} }}\n\
             routing.noncompliant = {{ probability = {noncompliant}, length = {{ min = 1, max = 5 }} }}\n\
             [traffic]\nmessages = 30\nsenders = 6\n{}",
            senders[seed as usize % 5].replace(", ", "\n")
        );
        let observation = observe(&toml::from_str(&text).unwrap()).unwrap();
        Problem::new(&observation.trace, &observation.model, false)
    }

    /// The weight of every path of some random matchings, under each label and cut at each hop.
    struct Weights<'a>(&'a Problem);

    impl WithWeigher for Weights<'_> {
        type Output = Vec<f64>;

        fn run(self, mut weigher: impl Weigher) -> Vec<f64> {
            let (graph, rng, mut weights) = (&self.0.graph, &mut Seed::new(1).rng(), Vec::new());
            for label in [Label::Compliant, Label::Noncompliant, Label::Either].repeat(4) {
                let mut paths = Paths::whole(self.0, weigher, State::random(graph, label, rng));
                for &arrival in &graph.arrivals {
                    let kept = paths.through(arrival);
                    let Paths { weigher, state, .. } = &mut paths;
                    let (head, tail) =
                        (weigher.head_at(state, arrival), weigher.tail_at(state, state.after[arrival]));
                    let valid = f64::from(u8::from(kept.faults == 0));
                    weights.extend([weigher.weigh(state, head, tail), kept.strict(), valid]);
                    weights.extend([kept.input, kept.hops].map(f64::from));
                }
                weigher = paths.weigher;
            }
            weights
        }
    }

    fn agree(masked: &Problem, walked: &Problem) -> bool {
        assert!(Masks::new(masked).is_some());
        let (masked, walked) =
            (with_weigher(masked, Weights(masked)), Weights(walked).run(Walker::new(walked)));
        masked.iter().zip(&walked).all(|(a, b)| (a - b).abs() <= 1e-12 * a.max(*b))
    }

    #[test]
    fn masks_and_walking_give_every_path_one_weight_and_not_under_another_prior() {
        for seed in 0..30 {
            assert!(agree(&problem(seed, 0.0), &problem(seed, 0.0)), "seed {seed}");
            let (labelled, mut wrong) = (problem(seed, 0.2), problem(seed, 0.2));
            assert!(agree(&labelled, &labelled), "seed {seed}");
            wrong.weights.noncompliance.as_mut().unwrap().probability = 0.21;
            assert!(!agree(&labelled, &wrong), "seed {seed}");
        }
    }
}
