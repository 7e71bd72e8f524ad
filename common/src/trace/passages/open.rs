//! The passages of an open trace, mix by mix.
//!
//! Without dummies, mixes are independent given the trace. With them, the two mixes at the ends of a link
//! both have a say in whether it is a dummy. Each mix is then solved once for users' packets and once for
//! the dummies that it passes on, and the four opinions on each link are exchanged until they settle.

use super::held::{self, Hazard};
use super::mix::{Detail, Matched, Matching};
use super::{Passages, SLIGHT_MEMORY, Turn, batches, pairs};
use crate::trace::weights::{Release, Weights};
use crate::trace::{LinkId, Node, Round, Trace};

/// With up to this many likely pairs in all, those of memoryless mixes are listed too, which is exact.
const FEW_PAIRS: f64 = 500_000.0;

/// The odds of a link's being a user's packet stay within this and its inverse, unless its ends settle it.
const SURE: f64 = 1e7;

/// Opinions are exchanged until no probability moves by this much.
const SETTLED: f64 = 1e-3;

/// The fewest and the most exchanges, and the links to be visited in between.
const EXCHANGES: (usize, usize) = (4, 40);
const WORK: usize = 2_000_000;

/// A probability below this is rounding, or stands for what cannot happen.
const NOTHING: f64 = 1e-11;

/// The two kinds of packet.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Users,
    Dummies,
}

/// The two ends of a link.
#[derive(Clone, Copy)]
enum End {
    Departure,
    Arrival,
}

struct Solver<'a> {
    trace: &'a Trace,
    weights: &'a Weights,
    /// By link, end and kind, that solution's odds that the link is a user's packet. Empty without dummies.
    opinions: Vec<[[f32; 2]; 2]>,
}

impl<'a> Solver<'a> {
    /// Whether a link is a user's packet, if its ends say so.
    fn known(&self, link: LinkId) -> Option<bool> {
        let ends = self.trace.links[link as usize];
        match (ends.from, ends.to) {
            (Node::Mix(from), Node::Mix(to)) if !self.opinions.is_empty() => {
                (self.weights.layer(to) < self.weights.layer(from)).then_some(false)
            }
            _ => Some(true),
        }
    }

    fn odds(&self, link: LinkId) -> f64 {
        self.opinions[link as usize].as_flattened().iter().map(|&odds| f64::from(odds)).product()
    }

    /// The probability that a link is a dummy.
    fn dummy(&self, link: LinkId) -> f64 {
        self.known(link).map_or_else(|| 1.0 / (1.0 + self.odds(link)), |known| f64::from(!known))
    }

    /// The weight that the three other opinions give to a link's not being of `kind`.
    fn outside(&self, link: LinkId, end: End, kind: Kind) -> f64 {
        if let Some(known) = self.known(link) {
            return if known == (kind == Kind::Users) { 0.0 } else { SURE * SURE };
        }
        let odds = self.odds(link) / f64::from(self.opinions[link as usize][end as usize][kind as usize]);
        if kind == Kind::Users { 1.0 / odds } else { odds }.clamp(1.0 / SURE, SURE)
    }

    /// The weights of an arrival of `kind` that is never held, and of one that is.
    fn entry(&self, mix: u32, link: LinkId, kind: Kind) -> (f64, f64) {
        let rates = &self.weights.mixes[mix as usize];
        let passes = if kind == Kind::Users { 1.0 } else { rates.passing / (rates.passing + rates.ending) };
        let held = passes * (1.0 - self.weights.lost(mix, self.trace.arrival(link)));
        (1.0 - held, held)
    }

    /// The weight of a departure of `kind` that continues nothing seen.
    fn birth(&self, mix: u32, link: LinkId, kind: Kind) -> f64 {
        let sent = self.trace.sent[link as usize];
        match kind {
            Kind::Users => self.weights.unseen(mix, sent),
            Kind::Dummies => self.weights.dummy(mix) + self.weights.unseen_dummy(mix, sent),
        }
    }

    fn solve(&self, round: &'a Round, kind: Kind, detail: Detail) -> Matched {
        let Self { trace, weights, .. } = *self;
        let skipped = |&link: &LinkId| {
            let (gone, held) = self.entry(round.mix, link, kind);
            (gone + self.outside(link, End::Arrival, kind)) / held
        };
        let fresh =
            |&link: &LinkId| self.birth(round.mix, link, kind) + self.outside(link, End::Departure, kind);
        let (skipped, fresh) = (round.arrivals.iter().map(skipped), round.departures.iter().map(fresh));
        let mut matching =
            Matching { trace, weights, round, skipped: skipped.collect(), fresh: fresh.collect() };
        if weights.mixes[round.mix as usize].corrupt {
            return matching.exposed();
        }
        match weights.release(round.mix) {
            Release::Threshold(threshold) => batches::threshold(&matching, *threshold),
            Release::Pool(threshold, leave) => batches::pool(&mut matching, *threshold, *leave, detail),
            Release::Timed(period) => batches::timed(&matching, *period),
            Release::Delay(delay)
                if delay.memory() > if weights.lists_pairs { 0.0 } else { SLIGHT_MEMORY } =>
            {
                pairs::solve(&matching, delay, detail)
            }
            Release::Delay(delay) => {
                let (rate, start) = (1.0 / delay.mean(), weights.mixes[round.mix as usize].begins);
                let hazard = Hazard {
                    by_arrival: |arrival| rate * (matching.arrived(arrival) - start),
                    by_departure: |departure| rate * (matching.sent(departure) - start),
                    by_end: rate * (weights.end - start),
                    leaving: rate,
                };
                let mut matched = held::solve(&matching, &hazard, detail);
                matched.worsen(|_| delay.memory());
                matched
            }
        }
    }

    /// Takes the opinions of one solution, and returns the most that a probability moved.
    fn consult(&mut self, round: &'a Round, kind: Kind) -> f64 {
        let matched = self.solve(round, kind, Detail::Unmatched);
        let arrivals =
            round.arrivals.iter().zip(matched.skipped).map(|(&link, skipped)| (link, End::Arrival, skipped));
        let departures =
            round.departures.iter().zip(matched.fresh).map(|(&link, fresh)| (link, End::Departure, fresh));
        let mut moved = 0.0f64;
        for (link, end, unmatched) in arrivals.chain(departures) {
            if self.known(link).is_some() {
                continue;
            }
            let own = match end {
                End::Arrival => self.entry(round.mix, link, kind).0,
                End::Departure => self.birth(round.mix, link, kind),
            };
            let other = unmatched / (own + self.outside(link, end, kind));
            let odds = ((1.0 - unmatched + other * own) / other).clamp(1.0 / (SURE * SURE), SURE * SURE);
            moved =
                moved.max(self.revise(link, end, kind, if kind == Kind::Users { odds } else { 1.0 / odds }));
        }
        moved
    }

    /// A packet that a corrupt mix shows to pass is of one kind on both links.
    fn relay(&mut self, mix: u32, arrival: LinkId, departure: LinkId) -> f64 {
        let rates = &self.weights.mixes[mix as usize];
        let passes = (rates.passing / (rates.passing + rates.ending).max(1e-300)).max(1.0 / SURE);
        let mut moved = 0.0f64;
        for (link, end, other, far) in [
            (arrival, End::Arrival, departure, End::Departure),
            (departure, End::Departure, arrival, End::Arrival),
        ] {
            self.opinions[link as usize][end as usize][Kind::Dummies as usize] = 1.0;
            let odds = 1.0 / (passes * self.outside(other, far, Kind::Users)).max(1.0 / (SURE * SURE));
            moved = moved.max(self.revise(link, end, Kind::Users, odds));
        }
        moved
    }

    fn revise(&mut self, link: LinkId, end: End, kind: Kind, odds: f64) -> f64 {
        let before = self.dummy(link);
        self.opinions[link as usize][end as usize][kind as usize] = odds as f32;
        (self.dummy(link) - before).abs()
    }

    /// Exchanges opinions down the layers and up again.
    fn settle(&mut self) {
        let Self { trace, weights, .. } = *self;
        let first = |link: &crate::trace::Link| {
            let rates = link.from.mix().map(|mix| weights.mixes[mix as usize]);
            let odds =
                rates.map_or([1.0; 2], |rates| [rates.users, 1.0 / (rates.made + rates.passing).max(1e-30)]);
            [odds.map(|odds| odds as f32), [1.0; 2]]
        };
        self.opinions = trace.links.iter().map(first).collect();
        let mut rounds: Vec<_> = trace.rounds.iter().collect();
        for _ in 0..(WORK / trace.links.len().max(1)).clamp(EXCHANGES.0, EXCHANGES.1) {
            let mut moved = 0.0f64;
            for &round in &rounds {
                let rates = weights.mixes[round.mix as usize];
                if let (true, &[arrival], &[departure]) =
                    (rates.corrupt, &round.arrivals[..], &round.departures[..])
                {
                    moved = moved.max(self.relay(round.mix, arrival, departure));
                    continue;
                }
                if rates.passing > 0.0 {
                    moved = moved.max(self.consult(round, Kind::Dummies));
                }
                moved = moved.max(self.consult(round, Kind::Users));
            }
            if moved < SETTLED {
                break;
            }
            rounds.reverse();
        }
    }

    /// About how many pairs it takes to list where every packet may go.
    fn pairs(&self) -> f64 {
        let span =
            self.trace.sent.last().zip(self.trace.sent.first()).map_or(0.0, |(last, first)| last - first);
        let of = |round: &Round| {
            let count = round.departures.len() as f64;
            let held = match self.weights.release(round.mix) {
                Release::Delay(delay) => count * delay.mean() / span,
                Release::Pool(threshold, leave) => f64::from(*threshold) / leave,
                Release::Threshold(_) | Release::Timed(_) => 0.0,
            };
            round.arrivals.len() as f64 * (16.0 * held + 4.0).min(count)
        };
        self.trace.rounds.iter().map(of).sum()
    }

    /// Adds one mix's solution to `passages`, given for each arrival that it is no dummy.
    fn record(&self, round: &Round, matched: &Matched, passages: &mut Passages) {
        let some = |chance: f64| if chance > NOTHING { chance } else { 0.0 };
        for (position, &link) in round.departures.iter().enumerate() {
            let leaves = matched.leaves.get(position).copied().unwrap_or(1.0);
            let next = round.departures.get(position + 1).copied().filter(|_| leaves < 1.0);
            passages.turns[link as usize] = Turn { leaves: some(leaves), next };
            let (own, other) =
                (self.birth(round.mix, link, Kind::Users), self.outside(link, End::Departure, Kind::Users));
            let share = if other > 0.0 { own / (own + other) } else { 1.0 };
            passages.unseen[link as usize] = some(matched.fresh[position] * share);
        }
        let mut joins = matched.joins.iter().peekable();
        for (position, &link) in round.arrivals.iter().enumerate() {
            let (own, other) =
                (self.entry(round.mix, link, Kind::Users).0, self.outside(link, End::Arrival, Kind::Users));
            let skipped = matched.skipped[position];
            let lost = skipped * if other > 0.0 { own / (own + other) } else { 1.0 };
            let real = (1.0 - skipped + lost).max(1e-300);
            let own = std::iter::from_fn(|| joins.next_if(|join| join.0 as usize == position));
            let own =
                own.map(|&(_, departure, chance)| (round.departures[departure as usize], chance / real));
            passages.join(link, own.filter(|join| join.1 > NOTHING && self.known(link) != Some(false)));
            passages.lost[link as usize] = some(lost / real);
            passages.errors[link as usize] = matched.errors.get(position).copied().unwrap_or(0.0);
        }
    }

    /// The error of treating opinions as independent. It is large only where a few doubtful links decide.
    fn doubt(&self, round: &Round, matched: &mut Matched) {
        let (mut waiting, mut usual) = (0.0, 0.0);
        let mut doubts = vec![0.0; round.departures.len()];
        for (position, &link) in round.departures.iter().enumerate().rev() {
            let leaves = matched.leaves.get(position).copied().unwrap_or(1.0);
            let dummy = self.dummy(link);
            let doubt = (dummy * (1.0 - dummy)).sqrt();
            usual += doubt / round.departures.len() as f64;
            waiting = leaves * doubt + (1.0 - leaves) * waiting;
            doubts[position] = waiting * leaves;
        }
        let mut errors = vec![0.0; round.arrivals.len()];
        for &(arrival, departure, chance) in &matched.joins {
            let weight = if matched.leaves.is_empty() { chance * chance } else { chance };
            // Even a departure that is surely no dummy is shared out by what the doubtful ones took.
            let shared = 0.5 * usual * chance * chance * (1.0 - chance).max(0.0);
            errors[arrival as usize] +=
                weight * doubts[departure as usize] + if matched.leaves.is_empty() { shared } else { 0.0 };
        }
        matched.worsen(|arrival| DOUBT_TO_ERROR * errors[arrival]);
    }
}

/// Set against exact sums over small traces.
const DOUBT_TO_ERROR: f64 = 1.0;

pub(super) fn passages(trace: &Trace, weights: &Weights) -> Passages {
    let mut solver = Solver { trace, weights, opinions: Vec::new() };
    let links = trace.links.len();
    let mut passages = Passages::new(links);
    (passages.lost, passages.unseen, passages.errors) =
        (vec![0.0; links], vec![0.0; links], vec![0.0; links]);
    if weights.until.is_some() {
        solver.settle();
        passages.dummy = (0..links as LinkId).map(|link| solver.dummy(link)).collect();
    }
    let detail = if solver.pairs() <= FEW_PAIRS { Detail::Pairs } else { Detail::Chain };
    for round in &trace.rounds {
        let mut matched = solver.solve(round, Kind::Users, detail);
        if weights.until.is_some() {
            solver.doubt(round, &mut matched);
        }
        solver.record(round, &matched, &mut passages);
    }
    passages.finish();
    passages
}
