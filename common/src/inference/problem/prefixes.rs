//! Beginnings of paths, numbered so that those with the same future share a number.

use rustc_hash::FxHashMap;

use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::inference::problem::weights::{Label, is_uniform};
use crate::network::Choices;
use crate::trace::LinkId;

struct Prefix {
    choices: Choices,
    mixes: Vec<u32>,
    /// The weight of its route if it ends here: still inside, or delivered.
    weights: [f64; 2],
    /// The probability of non-compliance in each of those cases.
    noncompliance: [f64; 2],
}

pub(crate) struct Prefixes<'a> {
    problem: &'a Problem,
    list: Vec<Prefix>,
    numbers: FxHashMap<(Choices, Vec<u32>), u32>,
    extensions: FxHashMap<(u32, u32), u32>,
}

impl<'a> Prefixes<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        Self { problem, list: Vec::new(), numbers: FxHashMap::default(), extensions: FxHashMap::default() }
    }

    /// The prefix of a message that has just entered as `input`.
    pub(crate) fn enter(&mut self, input: LinkId) -> u32 {
        self.begin(self.problem.choices(input), self.problem.graph.mix[input as usize])
    }

    /// The prefix of a message that was chosen so, and is first seen in `mix`.
    pub(crate) fn begin(&mut self, choices: Choices, mix: u32) -> u32 {
        self.number(choices, vec![mix])
    }

    pub(crate) fn extend(&mut self, prefix: u32, mix: u32) -> u32 {
        if let Some(&longer) = self.extensions.get(&(prefix, mix)) {
            return longer;
        }
        let Prefix { choices, mixes, .. } = &self.list[prefix as usize];
        let longer = self.number(*choices, mixes.iter().copied().chain([mix]).collect());
        self.extensions.insert((prefix, mix), longer);
        longer
    }

    /// The weight of a path that ends after `prefix` at `receiver`, who is `NONE` for still inside.
    pub(crate) fn weight(&self, prefix: u32, receiver: u32) -> f64 {
        let prefix = &self.list[prefix as usize];
        prefix.weights[usize::from(receiver != NONE)]
            * self.problem.weights.receiver(prefix.choices.profile, receiver).strict()
    }

    /// The probability that a path that ends after `prefix` is non-compliant.
    pub(crate) fn noncompliance(&self, prefix: u32, delivered: bool) -> f64 {
        self.list[prefix as usize].noncompliance[usize::from(delivered)]
    }

    fn number(&mut self, choices: Choices, mut mixes: Vec<u32>) -> u32 {
        let model = &self.problem.weights;
        let weigh =
            |mixes: &[u32], label, delivered| model.route(choices.routes, label, mixes, delivered).strict();
        match model.routes.get(choices.routes as usize) {
            None => mixes.clear(),
            Some(_) if !model.free => mixes.sort_unstable(),
            Some(routes) if is_uniform(routes) => {
                mixes.sort_unstable();
                // Of a path that can only be non-compliant, nothing matters but its length.
                if weigh(&mixes, Label::Compliant, false) == 0.0 && weigh(&mixes, Label::Either, false) > 0.0
                {
                    mixes.fill(routes.mixes[0].0);
                }
            }
            Some(_) => {}
        }
        *self.numbers.entry((choices, mixes)).or_insert_with_key(|(_, mixes)| {
            let weights = [false, true].map(|delivered| weigh(mixes, Label::Either, delivered));
            let noncompliance = [false, true].map(|delivered| {
                let other = model.prior(Label::Noncompliant) * weigh(mixes, Label::Noncompliant, delivered);
                if other > 0.0 { other / weights[usize::from(delivered)] } else { 0.0 }
            });
            self.list.push(Prefix { choices, mixes: mixes.clone(), weights, noncompliance });
            self.list.len() as u32 - 1
        })
    }
}
