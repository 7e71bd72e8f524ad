//! Which runs come next: first each branch is explored on one seed, then the best design is confirmed
//! on fresh seeds and moved until it clears each limit by its error, and by little more.
//!
//! Every choice is a function of the earlier runs alone, so a search that is resumed retraces its steps.

use super::front;
use super::goal::{Goal, Rank};
use super::region::{Forecast, REACH, Region};
use super::space::{Design, Space};
use super::trial::{Trial, half_width};
use crate::measure::Measure;

/// The most times that the gap under the best design is halved.
const MAX_NARROWINGS: usize = 4;

/// The most confirmations. Each is a chance for a design that misses a limit to pass by luck.
const MAX_CONFIRMATIONS: usize = 6;

/// The most seeds that a design is planned for, as a multiple of the first confirmation's. One that
/// then misses narrowly may get twice as many.
const MOST_SEEDS: usize = 4;

/// The standard errors by which a design is planned to pass: few while a miss can be mended, and
/// many when the confirmations run out.
const CAUTION: f64 = 0.5;
const LAST_CAUTION: f64 = 2.5;

/// A gain in cost that is not worth another confirmation, or more seeds for one.
const SLIGHT: f64 = 0.015;

/// How far a plane may be off, as a share of the change that it predicts from a confirmed design.
const SLOPE_ERROR: f64 = 0.1;

pub(super) struct Strategy {
    pub(super) space: Space,
    pub(super) goal: Goal,
    pub(super) trials: Vec<Trial>,
    regions: Vec<Region>,
    narrowings: usize,
    /// The trials that were confirmed, in order.
    confirmed: Vec<usize>,
    confirmations: usize,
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
        Self {
            space,
            goal,
            trials: Vec::new(),
            regions,
            narrowings: 0,
            confirmed: Vec::new(),
            confirmations: 0,
            seeds: seeds as usize,
        }
    }

    /// The next runs, once all earlier ones are among the trials. None means that the search is over.
    pub(super) fn next(&mut self) -> Vec<Request> {
        while self.narrowings <= MAX_NARROWINGS {
            let is_exploring = self.regions.iter().any(|region| !region.settled);
            let designs = if is_exploring { self.explore() } else { self.narrow() };
            let requests: Vec<_> = designs.into_iter().filter_map(|design| self.first_run(design)).collect();
            if !requests.is_empty() {
                return requests;
            }
        }
        let Some((design, seeds)) = self.candidate() else { return Vec::new() };
        let first = self.first_run(design.clone());
        let trial = self.position(&design).unwrap_or_default();
        self.confirmed.retain(|&earlier| earlier != trial);
        self.confirmed.push(trial);
        self.confirmations += 1;
        first.into_iter().chain((0..seeds).map(|_| Request { trial, is_fresh: true })).collect()
    }

    /// The best of the confirmed trials. It is the winner if it is feasible, and else the nearest.
    pub(super) fn leader(&self) -> Option<usize> {
        self.best_of(self.confirmed.iter().copied().filter(|&trial| self.trials[trial].is_confirmed()))
    }

    /// The standard deviation of `measure` between seeds, as the confirmations found it.
    pub(super) fn noise(&self, measure: Measure) -> f64 {
        let samples = self.confirmed.iter().filter_map(|&trial| self.trials[trial].sample(measure));
        let (squares, freedom) = samples.fold((0.0, 0.0), |(squares, freedom), sample| {
            let own = sample.count as f64 - 1.0;
            (squares + own * sample.deviation * sample.deviation, freedom + own)
        });
        (squares / f64::max(freedom, 1.0)).sqrt()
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

    /// Halves the gap under the best design so far, and the last time traces the front through it.
    fn narrow(&mut self) -> Vec<Design> {
        self.narrowings += 1;
        let Some(best) = self.best_of(0..self.trials.len()).map(|best| &self.trials[best]) else {
            return Vec::new();
        };
        let trials = of_branch(&self.trials, best.design.branch);
        if self.narrowings <= MAX_NARROWINGS {
            front::halfway(&self.space, &self.goal, &trials, best).into_iter().collect()
        } else {
            front::alternatives(&self.space, &self.goal, &trials, best)
        }
    }

    /// The design to confirm next, and on how many more seeds.
    fn candidate(&self) -> Option<(Design, usize)> {
        if self.confirmations == MAX_CONFIRMATIONS {
            return None;
        }
        let Some(leader) = self.leader().map(|leader| &self.trials[leader]) else {
            let unconfirmed = (0..self.trials.len()).filter(|&trial| !self.trials[trial].is_confirmed());
            return Some((self.trials[self.best_of(unconfirmed)?].design.clone(), self.seeds));
        };
        let held = leader.rank(&self.goal);
        // The next whole number is worth a look however little it gains.
        let slight = if self.space.axes.iter().any(|axis| axis.is_continuous()) { SLIGHT } else { 0.0 };
        let is_gain = |cost: f64| !held.is_feasible() || cost < held.cost - slight * held.cost.abs();
        let is_new =
            |design: &Design| self.position(design).is_none_or(|trial| !self.trials[trial].is_confirmed());
        let most = MOST_SEEDS * self.seeds;
        // The last chance must not be lost for a slight gain.
        let is_last = self.confirmations + 2 >= MAX_CONFIRMATIONS && !held.is_feasible();
        let caution = if is_last { LAST_CAUTION } else { CAUTION };
        let (surest, expected) = self.proposal(most, caution)?;
        let is_as_good =
            |cost: f64| !expected.is_feasible() || cost <= expected.cost + slight * expected.cost.abs();
        if let Some((trial, seeds)) =
            self.top_up(|cost| is_gain(cost) && is_as_good(cost)).filter(|_| !is_last)
        {
            return Some((trial.design.clone(), seeds));
        }
        if !expected.is_feasible() {
            // A design that may just meet the limits gets its chance, unless another already does.
            let (design, expected) = self.proposal(most, 0.0)?;
            return (!held.is_feasible() && expected.is_feasible() && is_new(&design))
                .then_some((design, most));
        }
        if !is_gain(expected.cost) || !is_new(&surest) {
            return None;
        }
        let suffices = |seeds| {
            let (design, rank) = self.proposal(seeds, caution)?;
            (rank.is_feasible() && is_as_good(rank.cost) && is_gain(rank.cost) && is_new(&design))
                .then_some((design, seeds))
        };
        self.seed_counts().take_while(|&seeds| seeds < most).find_map(suffices).or(Some((surest, most)))
    }

    fn seed_counts(&self) -> impl Iterator<Item = usize> + use<> {
        std::iter::successors(Some(self.seeds), |seeds| Some(2 * seeds))
    }

    /// A confirmed trial whose cost is wanted and that misses only by the width of its intervals, with
    /// the further seeds that would narrow them enough.
    fn top_up(&self, is_wanted: impl Fn(f64) -> bool) -> Option<(&Trial, usize)> {
        let trials = self.confirmed.iter().map(|&trial| &self.trials[trial]);
        let mut missed = trials.filter(|trial| {
            let rank = trial.rank(&self.goal);
            !rank.is_feasible() && is_wanted(rank.cost)
        });
        missed.find_map(|trial| {
            let would_pass = |&seeds: &usize| {
                let width = half_width(seeds);
                let narrowed =
                    |measure| trial.sample(measure).map(|sample| (sample.mean, sample.deviation * width));
                self.goal.rank(narrowed).is_feasible()
            };
            let seeds = self
                .seed_counts()
                .take_while(|&seeds| seeds <= 2 * MOST_SEEDS * self.seeds)
                .find(would_pass)?;
            Some((trial, seeds.checked_sub(trial.judged().len()).filter(|&more| more > 0)?))
        })
    }

    /// The best design that is expected to pass a confirmation on `seeds` seeds, by `caution` standard errors.
    fn proposal(&self, seeds: usize, caution: f64) -> Option<(Design, Rank)> {
        let proposals = self.regions.iter().map(|region| self.proposal_in(region, seeds, caution));
        proposals.min_by(|a, b| a.1.compare(b.1))
    }

    fn proposal_in(&self, region: &Region, seeds: usize, caution: f64) -> (Design, Rank) {
        let (mut window, branch) = (region.window.clone(), region.window.centre.branch);
        let trials = of_branch(&self.trials, branch);
        let mut anchors: Vec<_> = self.confirmed.iter().rev().map(|&trial| &self.trials[trial]).collect();
        anchors.retain(|trial| trial.design.branch == branch && trial.rank(&self.goal) != Rank::WORST);
        window.centre = anchors.first().map_or(window.centre, |latest| latest.design.clone());
        anchors.retain(|trial| window.offsets(&trial.design).all(|offset| offset.abs() <= 1.0));
        let mut forecast = Forecast::fit(&self.goal, &trials, &window);
        // The planes rest on one seed. They keep their slopes, and take their heights from fresh seeds.
        for (&measure, plane) in &mut forecast.planes {
            let used = if self.noise(measure) == 0.0 { &anchors[..anchors.len().min(1)] } else { &anchors };
            plane.pin(&window, used.iter().filter_map(|trial| Some((&trial.design, trial.sample(measure)?))));
        }
        let behind = anchors.iter().map(|trial| trial.judged().len()).sum::<usize>().max(1);
        let spread = half_width(seeds) + caution * (1.0 / behind as f64 + 1.0 / seeds as f64).sqrt();
        let fact = |measure| {
            (measure, self.noise(measure), anchors.first().and(forecast.at(&window.centre, measure)))
        };
        let facts: Vec<_> = self.goal.measures().into_iter().map(fact).collect();
        window.best(&self.space, REACH, |design| {
            let tried = trials.iter().find(|trial| trial.design == *design);
            if let Some(trial) = tried.filter(|trial| trial.is_confirmed()) {
                return trial.rank(&self.goal);
            }
            self.goal.rank(|measure| {
                let &(_, noise, known) = facts.iter().find(|fact| fact.0 == measure)?;
                if let Some(trial) = tried.filter(|_| noise == 0.0) {
                    return Some((trial.first(measure)?, 0.0));
                }
                let value = forecast.at(design, measure)?;
                let change = known.map_or(0.0, |known| (value - known).abs());
                Some((value, noise * spread + caution * SLOPE_ERROR * change))
            })
        })
    }
}

fn of_branch(trials: &[Trial], branch: usize) -> Vec<&Trial> {
    trials.iter().filter(|trial| trial.design.branch == branch).collect()
}
