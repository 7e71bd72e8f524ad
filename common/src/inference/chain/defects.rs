//! Moves among states whose paths may break the rules, keeping track of those that do.

use super::state::{Path, State};
use crate::inference::layout::{NONE, below};
use crate::inference::problem::Problem;
use crate::inference::weights::Verdict;
use crate::trace::LinkId;

/// What is known of one path.
#[derive(Clone, Copy, Default)]
pub(crate) struct Condition {
    pub(crate) input: LinkId,
    pub(crate) faults: u32,
    /// Its number of arrivals.
    pub(crate) hops: u32,
}

/// What a swap would do to its two paths.
pub(crate) struct Swap {
    pub(crate) old: [Condition; 2],
    pub(crate) new: [Condition; 2],
    /// The new weight over the old, faults aside.
    pub(crate) ratio: f64,
}

/// The paths of a state that break a rule.
pub(crate) struct Defects<'a> {
    problem: &'a Problem,
    /// Links from here on count as not yet sent.
    pub(crate) horizon: LinkId,
    pub(crate) list: Vec<Condition>,
    /// By input, its position in `list`.
    places: Vec<u32>,
    /// The total over all paths.
    pub(crate) faults: u32,
    paths: [Path; 3],
}

impl<'a> Defects<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        let horizon = problem.layout.inside();
        let places = vec![NONE; horizon as usize];
        Self { problem, horizon, list: Vec::new(), places, faults: 0, paths: Default::default() }
    }

    /// Weighs the path through `arrival`.
    pub(crate) fn examine(&mut self, state: &State, arrival: LinkId) -> (Condition, Verdict) {
        self.paths[0].read(&self.problem.layout, state, arrival, self.horizon);
        judge(self.problem, state, &self.paths[0])
    }

    /// Weighs the swap of two arrivals' departures, without making it.
    pub(crate) fn weigh_swap(&mut self, state: &State, a: LinkId, b: LinkId) -> Swap {
        let [path_a, path_b, spliced] = &mut self.paths;
        path_a.read(&self.problem.layout, state, a, self.horizon);
        path_b.read(&self.problem.layout, state, b, self.horizon);
        let old = [&*path_a, &*path_b].map(|path| judge(self.problem, state, path));
        let new = [(&*path_a, &*path_b), (&*path_b, &*path_a)].map(|(head, tail)| {
            spliced.splice(head, tail);
            judge(self.problem, state, spliced)
        });
        let ratio = new[0].1.weight / old[0].1.weight * (new[1].1.weight / old[1].1.weight);
        Swap { old: old.map(|path| path.0), new: new.map(|path| path.0), ratio }
    }

    /// Notes the new condition of a path.
    pub(crate) fn record(&mut self, path: Condition) {
        let place = std::mem::replace(&mut self.places[path.input as usize], NONE);
        if place != NONE {
            self.faults -= self.list.swap_remove(place as usize).faults;
            if let Some(moved) = self.list.get(place as usize) {
                self.places[moved.input as usize] = place;
            }
        }
        if path.faults > 0 {
            self.places[path.input as usize] = self.list.len() as u32;
            self.faults += path.faults;
            self.list.push(path);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.list.drain(..).for_each(|path| self.places[path.input as usize] = NONE);
        self.faults = 0;
    }

    /// One of the defective paths, of which there must be some.
    pub(crate) fn pick(&self, random: u32) -> Condition {
        self.list[below(self.list.len() as u32, random) as usize]
    }

    /// The inputs that share their label with `input`, itself included.
    pub(crate) fn labelled_with(&self, input: LinkId) -> &'a [LinkId] {
        let messages = self.problem.messages_of(self.problem.user(input));
        let own = messages.partition_point(|&other| other < input);
        if self.problem.weights.per_sender() { messages } else { &messages[own..=own] }
    }

    /// Flips the label of `input`, and gives the log of the new weight over the old, faults aside.
    pub(crate) fn flip(&mut self, state: &mut State, input: LinkId) -> f64 {
        let (weights, old) = (&self.problem.weights, state.labels[input as usize]);
        let mut change = libm::log(weights.prior(old.flipped()) / weights.prior(old));
        for &input in self.labelled_with(input) {
            let (_, before) = self.examine(state, input);
            state.labels[input as usize] = old.flipped();
            if input < self.horizon {
                let (path, after) = judge(self.problem, state, &self.paths[0]);
                change += libm::log(after.weight / before.weight);
                self.record(path);
            }
        }
        change
    }
}

fn judge(problem: &Problem, state: &State, path: &Path) -> (Condition, Verdict) {
    let verdict = path.verdict(problem, state.labels[path.input as usize]);
    (Condition { input: path.input, faults: verdict.faults, hops: path.mixes.len() as u32 }, verdict)
}

impl Swap {
    /// The rise in the number of faults.
    pub(crate) fn damage(&self) -> i32 {
        (self.new[0].faults + self.new[1].faults) as i32 - (self.old[0].faults + self.old[1].faults) as i32
    }
}
