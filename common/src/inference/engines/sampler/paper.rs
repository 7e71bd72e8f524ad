//! The sampler of Troncoso and Danezis (2009), on the corrected path weights.
//!
//! One chain swaps two connections of a random round at each step, and is looked at rarely. It never
//! leaves the valid states, and so cannot reach them all.

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::counter::Counter;
use super::dispatch::{WithWeigher, with_weigher};
use super::errors::Errors;
use super::halves::Halves;
use super::monitor::{Draw, Series};
use super::start;
use super::state::State;
use super::waves::evidence;
use super::weigher::Weigher;
use crate::experiment::{Flips, Sampler};
use crate::inference::Convergence;
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::tally::{Counts, Tally};
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::inference::problem::graph::{NONE, Span, below};
use crate::inference::problem::weights::Label;
use crate::trace::LinkId;
use crate::{Error, Result, Seed};

/// Out of 65,536, the chances of Q_none and Q_det, which the paper leaves open.
const Q_NONE: u32 = 655;
const Q_DET: u32 = 3_277;

/// A whole run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Run {
    seed: Seed,
    iterations: u64,
    burn_in: u64,
    samples: u32,
    p_flip: Flips,
}

/// What a run found. Consecutive batches of samples stand in for independent groups.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    batches: Vec<Counts>,
    draws: Vec<Draw>,
}

impl Run {
    /// The settings of `sampler`, with the paper's Table 1 for the rest.
    pub(crate) fn new(problem: &Problem, sampler: &Sampler, seed: Seed) -> Self {
        Self {
            seed,
            iterations: sampler.iterations.unwrap_or(if problem.graph.inputs.len() < 100 {
                6_011
            } else {
                7_011
            }),
            burn_in: sampler.burn_in.unwrap_or(8_011),
            samples: sampler.samples.unwrap_or(500),
            p_flip: sampler.p_flip.unwrap_or_default(),
        }
    }

    pub(crate) fn run(self, problem: &Problem) -> Result<Report, Failure> {
        with_weigher(problem, Job { run: self, problem })
    }

    fn stride(self) -> u32 {
        self.samples.div_ceil(512)
    }

    /// Adds `report` to `tally`. One chain can only be compared with itself, quarter by quarter.
    pub(crate) fn absorb(self, problem: &Problem, tally: &mut Tally, report: Report) -> Result<Convergence> {
        if report.batches.len() != GROUPS || report.draws.len() < 16 {
            return Err(Error::Malformed("the paper's sampler reports too few samples".into()));
        }
        for (group, counts) in report.batches.iter().enumerate() {
            tally.add(problem, group, counts)?;
        }
        let chains = report.draws.chunks_exact(report.draws.len() / 2).map(<[_]>::to_vec).collect();
        let series = Series { chains, stride: self.stride().into() };
        let rhat = series.rhat();
        Ok(Convergence {
            converged: rhat.is_none_or(|rhat| rhat <= 1.1),
            samples: self.samples.into(),
            ..evidence(&series, rhat, Errors::of(problem, tally, 1.0))
        })
    }
}

struct Job<'a> {
    run: Run,
    problem: &'a Problem,
}

impl WithWeigher for Job<'_> {
    type Output = Result<Report, Failure>;

    fn run(self, weigher: impl Weigher) -> Self::Output {
        let Self { run, problem } = self;
        let mut rng = run.seed.rng();
        let Halves { weigher, state, .. } = start::find(problem, weigher, &mut rng)?;
        let graph = &problem.graph;
        let mut chain = Chain::new(problem, weigher, state, run.p_flip);
        chain.advance(run.burn_in, &mut rng);
        let mut report = Report { batches: Vec::new(), draws: Vec::new() };
        let mut inputs = vec![NONE; graph.inside() as usize + 1];
        let mut labels = vec![0.0; problem.weights.noncompliance.map_or(0, |_| inputs.len())];
        let bounds = |group: u32| run.samples * group / GROUPS as u32;
        for group in 0..GROUPS as u32 {
            let mut counter = Counter::new(problem);
            for sample in bounds(group)..bounds(group + 1) {
                chain.advance(run.iterations, &mut rng);
                for &input in &graph.inputs {
                    inputs[chain.state.end(graph, input) as usize] = input;
                    let noncompliant = chain.state.labels[input as usize] == Label::Noncompliant;
                    if let Some(label) = labels.get_mut(input as usize) {
                        *label = f64::from(u8::from(noncompliant));
                    }
                }
                let input_of = |output| inputs[output as usize];
                counter.add(input_of, &labels)?;
                if sample % run.stride() == 0 {
                    report.draws.push(Draw::new(problem, &chain.state, input_of, &labels));
                }
            }
            report.batches.push(counter.finish());
        }
        Ok(report)
    }
}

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

struct Chain<'a, W: Weigher> {
    problem: &'a Problem,
    weigher: W,
    state: State,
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
    fn new(problem: &'a Problem, weigher: W, state: State, p_flip: Flips) -> Self {
        let (graph, weights) = (&problem.graph, &problem.weights);
        let fixed = |&input: &LinkId| {
            let links = std::iter::successors(Some(input), |&link| Some(state.after[link as usize]));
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
            let mut path = chain.whole(input, chain.state.labels[input as usize]);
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
        self.state.labels[input as usize] = path.label;
    }

    /// The present path of `input` under `label`.
    fn whole(&mut self, input: LinkId, label: Label) -> Labelled {
        let head = self.weigher.enter(input, label);
        let tail = self.weigher.tail_at(&self.state, self.state.after[input as usize]);
        let prior = if self.p_flip.is_some() { self.problem.weights.prior(label) } else { 1.0 };
        let weight = prior * self.weigher.weigh(&self.state, head, tail);
        let compliant = self.weigher.relabel(head, Label::Compliant);
        Labelled { label, weight, keeps_rules: self.weigher.weigh(&self.state, compliant, tail) > 0.0 }
    }

    /// Takes `steps` steps. Their choices are drawn ahead, so that no step waits for its own.
    fn advance(&mut self, mut steps: u64, rng: &mut impl Rng) {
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
        let tail = self.weigher.tail_at(&self.state, self.state.after[other as usize]);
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
        let old = self.state.labels[input as usize];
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
