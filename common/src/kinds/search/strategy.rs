//! Which runs come next: first each branch is explored on one seed, then the best design is confirmed
//! on fresh seeds and moved until it clears each limit by its error, and by little more.
//!
//! Every choice is a function of the earlier runs alone, so a search that is resumed retraces its steps.

use super::goal::{Goal, Rank};
use super::region::{Forecast, REACH, Region};
use super::space::{Design, Space};
use super::trial::{Trial, half_width};
use crate::measure::Measure;

/// The most designs that are confirmed. Each is a chance for a design that misses a limit to pass by luck.
const MAX_CONFIRMATIONS: usize = 5;

/// A gain in cost that is not worth another confirmation, or more seeds for one.
const SLIGHT: f64 = 0.015;

/// How far a plane may be off, as a share of the change that it predicts from a confirmed design.
const SLOPE_ERROR: f64 = 0.1;

pub(super) struct Strategy {
    pub(super) space: Space,
    pub(super) goal: Goal,
    pub(super) trials: Vec<Trial>,
    regions: Vec<Region>,
    /// The trials that were confirmed, in order.
    confirmed: Vec<usize>,
    /// The fresh seeds of the first confirmation.
    seeds: usize,
}

/// Some runs to make: of which trial, and whether on a fresh seed.
pub(super) struct Request {
    pub(super) trial: usize,
    pub(super) is_fresh: bool,
}

impl Strategy {
    pub(super) fn new(space: Space, goal: Goal, seeds: u32) -> Self {
        let regions = (0..space.branches).map(|branch| Region::new(&space, branch)).collect();
        Self { space, goal, trials: Vec::new(), regions, confirmed: Vec::new(), seeds: seeds as usize }
    }

    /// The next runs, once all earlier ones are among the trials. None means that the search is over.
    pub(super) fn next(&mut self) -> Vec<Request> {
        while self.regions.iter().any(|region| !region.settled) {
            let designs = self.explore();
            let requests: Vec<_> = designs.into_iter().filter_map(|design| self.first_run(design)).collect();
            if !requests.is_empty() {
                return requests;
            }
        }
        let Some((design, seeds)) = self.candidate() else { return Vec::new() };
        let first = self.first_run(design.clone());
        let trial = self.position(&design).unwrap_or_default();
        self.confirmed.push(trial);
        first.into_iter().chain((0..seeds).map(|_| Request { trial, is_fresh: true })).collect()
    }

    /// The best of the confirmed trials. It is the winner if it is feasible, and else the nearest.
    pub(super) fn leader(&self) -> Option<usize> {
        self.best_of(self.confirmed.iter().copied().filter(|&trial| self.trials[trial].is_confirmed()))
    }

    /// The standard deviation of `measure` between seeds, as the last confirmation found it.
    pub(super) fn noise(&self, measure: Measure) -> f64 {
        let sample = self.confirmed.iter().rev().find_map(|&trial| self.trials[trial].sample(measure));
        sample.map_or(0.0, |sample| sample.deviation)
    }

    fn best_of(&self, trials: impl Iterator<Item = usize>) -> Option<usize> {
        let ranked = trials.map(|trial| (trial, self.trials[trial].rank(&self.goal)));
        ranked
            .filter(|(_, rank)| *rank != Rank::WORST)
            .min_by(|a, b| a.1.compare(b.1))
            .map(|(trial, _)| trial)
    }

    fn position(&self, design: &Design) -> Option<usize> {
        self.trials.iter().position(|trial| trial.design == *design)
    }

    /// The first run of `design`, unless it is a trial already.
    fn first_run(&mut self, design: Design) -> Option<Request> {
        self.position(&design).is_none().then(|| {
            self.trials.push(Trial { design, runs: Vec::new() });
            Request { trial: self.trials.len() - 1, is_fresh: false }
        })
    }

    /// Moves each region that is still in question, and gives up those that another is sure to beat.
    fn explore(&mut self) -> Vec<Design> {
        let mut designs = Vec::new();
        for (branch, region) in self.regions.iter_mut().enumerate().filter(|(_, region)| !region.settled) {
            designs.extend(match &of_branch(&self.trials, branch)[..] {
                [] => region.probes(&self.space, &[]),
                trials => region.advance(&self.space, &self.goal, trials),
            });
        }
        let feasible = self.regions.iter().filter(|region| region.outlook.is_feasible());
        let assured = feasible.map(|region| region.outlook.cost + region.doubt).fold(f64::INFINITY, f64::min);
        for (branch, region) in self.regions.iter_mut().enumerate() {
            if region.outlook.is_feasible() && region.outlook.cost - region.doubt > assured {
                region.settled = true;
                designs.retain(|design| design.branch != branch);
            }
        }
        designs
    }

    /// The design to confirm next, and on how many seeds.
    fn candidate(&self) -> Option<(Design, usize)> {
        if self.confirmed.len() == MAX_CONFIRMATIONS {
            return None;
        }
        let Some(leader) = self.leader().map(|leader| &self.trials[leader]) else {
            let best =
                self.best_of((0..self.trials.len()).filter(|&trial| !self.trials[trial].is_confirmed()))?;
            return Some((self.trials[best].design.clone(), self.seeds));
        };
        let held = leader.rank(&self.goal);
        let most = 4 * self.seeds;
        let (surest, expected) = self.proposal(most, 1.0)?;
        if !expected.is_feasible() {
            // A design that may just meet the limits gets its chance, unless another already does.
            let (design, expected) = self.proposal(most, 0.0)?;
            let was_tried = self.position(&design).is_some_and(|trial| self.trials[trial].runs.len() > most);
            return (!held.is_feasible() && expected.is_feasible() && !was_tried).then_some((design, most));
        }
        // The next whole number is worth a look however little it gains.
        let slight = if self.space.axes.iter().any(|axis| axis.is_continuous()) { SLIGHT } else { 0.0 };
        if held.is_feasible()
            && (surest == leader.design || expected.cost >= held.cost - slight * held.cost.abs())
        {
            return None;
        }
        let suffices = |seeds| {
            let (design, rank) = self.proposal(seeds, 1.0)?;
            let is_as_good = rank.is_feasible() && rank.cost <= expected.cost + slight * expected.cost.abs();
            (is_as_good && design != leader.design).then_some((design, seeds))
        };
        suffices(self.seeds).or_else(|| suffices(2 * self.seeds)).or(Some((surest, most)))
    }

    /// The best design that is expected to pass a confirmation on `seeds` seeds. `caution` is the number
    /// of standard errors by which it is to pass, and grows with each design that fails.
    fn proposal(&self, seeds: usize, caution: f64) -> Option<(Design, Rank)> {
        let failures =
            self.confirmed.iter().skip(1).filter(|&&t| !self.trials[t].rank(&self.goal).is_feasible());
        let caution = caution * (1.0 + 0.5 * failures.count() as f64);
        let proposals = self.regions.iter().map(|region| self.proposal_in(region, seeds, caution));
        proposals.min_by(|a, b| a.1.compare(b.1))
    }

    fn proposal_in(&self, region: &Region, seeds: usize, caution: f64) -> (Design, Rank) {
        let (mut window, branch) = (region.window.clone(), region.window.centre.branch);
        let trials = of_branch(&self.trials, branch);
        let confirmed = self.confirmed.iter().rev().map(|&trial| &self.trials[trial]);
        let mut confirmed = confirmed.filter(|trial| trial.design.branch == branch);
        let anchor = confirmed.find(|trial| trial.rank(&self.goal) != Rank::WORST);
        window.centre = anchor.map_or(window.centre, |anchor| anchor.design.clone());
        let mut forecast = Forecast::fit(&self.goal, &trials, &window);
        // The planes rest on one seed. They keep their slopes, and take their heights from fresh seeds.
        let known = |measure| anchor?.sample(measure);
        for (&measure, plane) in &mut forecast.planes {
            known(measure).into_iter().for_each(|sample| plane.pin(&window, &window.centre, sample.mean));
        }
        let behind = anchor.map_or(trials.len(), |anchor| anchor.judged().len());
        let spread = half_width(seeds) + caution * (1.0 / behind as f64 + 1.0 / seeds as f64).sqrt();
        let facts: Vec<_> = self.goal.measures().into_iter().map(|m| (m, self.noise(m), known(m))).collect();
        window.best(&self.space, REACH, |design| {
            let tried = trials.iter().find(|trial| trial.design == *design);
            self.goal.rank(|measure| {
                let &(_, noise, known) = facts.iter().find(|fact| fact.0 == measure)?;
                match tried.filter(|trial| trial.is_confirmed() || noise == 0.0) {
                    Some(trial) => Some((trial.sample(measure)?.mean, noise * spread)),
                    None => {
                        let value = forecast.at(design, measure)?;
                        let change = known.map_or(0.0, |known| (value - known.mean).abs());
                        Some((value, noise * spread + caution * SLOPE_ERROR * change))
                    }
                }
            })
        })
    }
}

fn of_branch(trials: &[Trial], branch: usize) -> Vec<&Trial> {
    trials.iter().filter(|trial| trial.design.branch == branch).collect()
}
