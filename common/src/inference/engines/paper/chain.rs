//! The transitions of the paper's chain: Q_none, Q_swap and Q_det.

use rand::{Rng, RngExt};

use crate::experiment::Flips;
use crate::inference::engines::sampler::state::{State, Weigher};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::{NONE, Span, below};
use crate::inference::problem::weights::Label;
use crate::trace::LinkId;

/// Out of 65,536, the chances of Q_none and Q_det, which the paper leaves open.
const Q_NONE: u32 = 655;
const Q_DET: u32 = 3_277;

/// A path's label, its weight with that label's prior, and whether it keeps the compliant rules.
#[derive(Clone, Copy)]
struct Labelled {
    label: Label,
    weight: f64,
    keeps_rules: bool,
}

/// The steps whose choices are drawn at a time.
const AHEAD: usize = 128;

/// A transition. A swap has its two arrivals, and the random bits that accept or refuse it.
#[derive(Clone, Copy)]
enum Choice {
    None,
    Swap(LinkId, LinkId, u32),
    Relabel,
}

/// A new path, and each state's weight times the chance of proposing the other's label from it.
struct Proposal {
    input: LinkId,
    path: Labelled,
    forth: f64,
    back: f64,
}

pub(super) struct Chain<'a, W: Weigher> {
    problem: &'a Problem,
    weigher: W,
    pub(super) state: State,
    /// If a swap may flip its paths' labels, the chances by label and by whether the new path keeps the rules.
    p_flip: Option<[[f64; 2]; 2]>,
    /// By input.
    paths: Vec<Labelled>,
    /// The rounds in which a swap can change something.
    rounds: Vec<Span>,
    /// The inputs whose labels only Q_det changes.
    deterministic: Vec<LinkId>,
}

impl<'a, W: Weigher> Chain<'a, W> {
    pub(super) fn new(problem: &'a Problem, weigher: W, state: State, p_flip: Flips) -> Self {
        let (graph, weights) = (&problem.graph, &problem.weights);
        let fixed = |&input: &LinkId| {
            let links = std::iter::successors(Some(input), |&link| Some(state.after[link]));
            let mut arrivals = links.take_while(|&link| graph.mix[link as usize] != NONE);
            weights.noncompliance.is_some()
                && (weights.per_sender()
                    || arrivals.all(|link| {
                        graph.rounds[graph.round_of(link) as usize].reach == 0
                            || graph.joins[link as usize] == graph.inside()
                    }))
        };
        let deterministic = graph.inputs.iter().copied().filter(fixed).collect();
        let blank = Labelled { label: Label::Either, weight: 0.0, keeps_rules: true };
        let mut chain = Self {
            problem,
            weigher,
            state,
            p_flip: weights.noncompliance.filter(|_| !weights.per_sender()).map(|_| {
                [
                    [p_flip.compliant_noncompliant, p_flip.compliant_compliant],
                    [p_flip.noncompliant_noncompliant, p_flip.noncompliant_compliant],
                ]
            }),
            paths: vec![blank; graph.inside() as usize],
            rounds: graph.rounds.iter().copied().filter(|round| round.reach > 0).collect(),
            deterministic,
        };
        for &input in &graph.inputs {
            let mut path = chain.whole(input, chain.state.labels[input]);
            if chain.p_flip.is_some() {
                path = chain.whole(input, Label::Compliant);
                path = if path.weight > 0.0 { path } else { chain.whole(input, Label::Noncompliant) };
            }
            chain.set(input, path);
        }
        chain
    }

    #[inline(always)]
    fn set(&mut self, input: LinkId, path: Labelled) {
        self.paths[input as usize] = path;
        self.state.labels[input] = path.label;
    }

    /// The present path of `input` under `label`.
    fn whole(&mut self, input: LinkId, label: Label) -> Labelled {
        let head = self.weigher.enter(input, label);
        let tail = self.weigher.tail_at(&self.state, self.state.after[input]);
        let prior = if self.p_flip.is_some() { self.problem.weights.prior(label) } else { 1.0 };
        let weight = prior * self.weigher.weigh(&self.state, head, tail);
        let compliant = self.weigher.relabel(head, Label::Compliant);
        Labelled { label, weight, keeps_rules: self.weigher.weigh(&self.state, compliant, tail) > 0.0 }
    }

    /// Takes `steps` steps. Their choices are drawn ahead, so that no step waits for its own.
    pub(super) fn advance(&mut self, mut steps: u64, rng: &mut impl Rng) {
        let (mut random, mut choices) = ([0_u32; 3 * AHEAD], [Choice::None; AHEAD]);
        while steps > 0 {
            let count = steps.min(AHEAD as u64) as usize;
            steps -= count as u64;
            rng.fill(&mut random[..3 * count]);
            for (choice, bits) in choices.iter_mut().zip(random[..3 * count].as_chunks().0) {
                *choice = self.choose(*bits);
            }
            for &choice in &choices[..count] {
                match choice {
                    Choice::Swap(a, b, uniform) if self.state.can_swap(&self.problem.graph, a, b) => {
                        self.swap(a, b, (f64::from(uniform) + 0.5) / 4_294_967_296.0, rng);
                    }
                    Choice::Relabel => self.relabel(rng),
                    Choice::Swap(..) | Choice::None => {}
                }
            }
        }
    }

    #[inline(always)]
    fn choose(&self, [first, second, uniform]: [u32; 3]) -> Choice {
        // The high half of each product is a choice, and the low half is still uniform.
        let round = u64::from(first) * self.rounds.len().max(1) as u64;
        match (round as u32 >> 16, self.rounds.get((round >> 32) as usize)) {
            (..Q_NONE, _) => Choice::None,
            (kind, _) if kind < Q_NONE + Q_DET && !self.deterministic.is_empty() => Choice::Relabel,
            (_, None) => Choice::None,
            (_, Some(round)) => {
                let product = u64::from(second) * u64::from(round.len);
                let (i, j) = ((product >> 32) as u32, below(round.len - 1, product as u32));
                let arrivals = &self.problem.graph.arrivals[round.start as usize..];
                Choice::Swap(arrivals[i as usize], arrivals[(j + u32::from(j >= i)) as usize], uniform)
            }
        }
    }

    /// Q_swap.
    #[inline(always)]
    fn swap(&mut self, a: LinkId, b: LinkId, uniform: f64, rng: &mut impl Rng) {
        let (first, second) = (self.propose(a, b, rng), self.propose(b, a, rng));
        if uniform * first.forth * second.forth < first.back * second.back {
            self.state.swap(a, b);
            self.set(first.input, first.path);
            self.set(second.input, second.path);
        }
    }

    /// The path that leads up to `own` and goes on as `other` does now, perhaps with its label flipped.
    #[inline(always)]
    fn propose(&mut self, own: LinkId, other: LinkId, rng: &mut impl Rng) -> Proposal {
        let head = self.weigher.head_at(&self.state, own);
        let tail = self.weigher.tail_at(&self.state, self.state.after[other]);
        let input = W::input(head);
        let old = self.paths[input as usize];
        let Some(p_flip) = &self.p_flip else {
            let weight = self.weigher.weigh(&self.state, head, tail);
            return Proposal { input, path: Labelled { weight, ..old }, forth: old.weight, back: weight };
        };
        let keeps_rules =
            self.weigher.weigh(&self.state, self.weigher.relabel(head, Label::Compliant), tail) > 0.0;
        let forth = p_flip[old.label as usize][usize::from(keeps_rules)];
        let flips = f64::from(rng.next_u32()) < forth * 4_294_967_296.0;
        let label = if flips { old.label.flipped() } else { old.label };
        let back = p_flip[label as usize][usize::from(old.keeps_rules)];
        let (forth, back) = if flips { (forth, back) } else { (1.0 - forth, 1.0 - back) };
        let weight = self.weigher.weigh(&self.state, self.weigher.relabel(head, label), tail)
            * self.problem.weights.prior(label);
        Proposal {
            input,
            path: Labelled { label, weight, keeps_rules },
            forth: old.weight * forth,
            back: weight * back,
        }
    }

    /// Q_det. A label that covers all of a sender's messages changes only here.
    fn relabel(&mut self, rng: &mut impl Rng) {
        let (problem, weights) = (self.problem, &self.problem.weights);
        let input = self.deterministic[below(self.deterministic.len() as u32, rng.next_u32()) as usize];
        let old = self.state.labels[input];
        let own = [input];
        let (inputs, mut ratio) = match weights.per_sender() {
            true => {
                (problem.messages_of(problem.user(input)), weights.prior(old.flipped()) / weights.prior(old))
            }
            false => (&own[..], 1.0),
        };
        for &input in inputs {
            ratio *= self.whole(input, old.flipped()).weight / self.paths[input as usize].weight;
        }
        if rng.random::<f64>() < ratio {
            for &input in inputs {
                let path = self.whole(input, old.flipped());
                self.set(input, path);
            }
        }
    }
}
