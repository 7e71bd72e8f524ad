//! The posterior of an open trace by brute force, from the process that made it. It reads no weight of the
//! product's, and leaves out no constant factor.

use std::collections::BTreeMap;

use libm::{exp, pow};
use mixtrace_common::network::{Choices, Model, Topology};
use mixtrace_common::simulate::Fate;
use mixtrace_common::trace::{LinkId, Trace};

/// A network of equally popular mixes, watched from time 0.
#[derive(Clone, Debug)]
pub(crate) struct Process {
    /// The mixes of each layer, or of the one group of a free-route network.
    pub layers: Vec<u32>,
    pub mean_delay: f64,
    /// Whether delays are uniform, and not exponential.
    pub uniform: bool,
    pub loss: f64,
    /// Each mix's rate of dummies, and `next`, `last` or `loop`.
    pub dummies: Option<(f64, &'static str)>,
    /// The rate at which users sent before time 0.
    pub earlier_rate: f64,
    pub end: f64,
    pub edges: bool,
}

/// By input, the probability of each fate. Zeros are left out.
pub(crate) type Fates = BTreeMap<(LinkId, Option<LinkId>, bool), f64>;

/// The key of [`Fates`].
pub(crate) fn fate_key(input: LinkId, fate: Fate) -> (LinkId, Option<LinkId>, bool) {
    match fate {
        Fate::Delivered(output) => (input, Some(output), false),
        Fate::Inside | Fate::Lost => (input, None, fate == Fate::Lost),
    }
}

impl Process {
    fn layer(&self, mix: u32) -> usize {
        (1..=self.layers.len()).take_while(|&count| self.layers[..count].iter().sum::<u32>() <= mix).count()
    }

    /// The mixes that one wait spans.
    fn stages(&self) -> i32 {
        if self.edges { self.layers.len() as i32 } else { 1 }
    }

    fn kept(&self) -> f64 {
        pow(1.0 - self.loss, self.stages().into())
    }

    /// The density of a wait, and the probability of a longer one. A sum of exponential waits is Erlang's.
    fn wait(&self, time: f64) -> (f64, f64) {
        let (x, time) = (time.max(0.0) / self.mean_delay, time.max(0.0));
        if self.uniform {
            return (
                if time < 2.0 * self.mean_delay { 0.5 / self.mean_delay } else { 0.0 },
                (1.0 - x / 2.0).max(0.0),
            );
        }
        let poisson = |count: i32| exp(-x) * (1..=count).map(|k| x / f64::from(k)).product::<f64>();
        (poisson(self.stages() - 1) / self.mean_delay, (0..self.stages()).map(poisson).sum())
    }

    /// The layers that a dummy of `maker` visits, the last of which drops it.
    fn dummy_route(&self, maker: u32) -> Vec<usize> {
        let (first, count) = (self.layer(maker) + 1, self.layers.len());
        match self.dummies {
            _ if first >= count => Vec::new(),
            None => Vec::new(),
            Some((_, "next")) => vec![first],
            Some((_, "last")) => (first..count).collect(),
            Some(_) => (first..first + count).map(|layer| layer % count).collect(),
        }
    }
}

/// For each departure, the arrivals that it may continue, and whether it may continue none.
fn choices(trace: &Trace, process: &Process) -> Vec<(LinkId, Vec<Option<LinkId>>)> {
    let links = || (0..).zip(&trace.links);
    let departures = links().filter(|(_, link)| link.from.mix().is_some()).map(|(id, link)| {
        let is_held = |&(other, earlier): &(LinkId, &mixtrace_common::trace::Link)| {
            let is_here = if process.edges { earlier.to.mix().is_some() } else { earlier.to == link.from };
            is_here && other < id && trace.arrival(other) <= trace.sent[id as usize]
        };
        let any = links().filter(is_held).map(|(other, _)| Some(other)).chain([None]);
        (id, trace.continues(id).map_or_else(|| any.collect(), |shown| vec![Some(shown)]))
    });
    departures.collect()
}

/// At least the number of matchings: the cost of [`enumerate_open`].
pub(crate) fn open_matchings(trace: &Trace, process: &Process) -> f64 {
    choices(trace, process).iter().map(|(_, arrivals)| arrivals.len() as f64).product()
}

/// The fates of the inputs of `trace`. There are none if it cannot have happened.
pub(crate) fn enumerate_open(trace: &Trace, model: &Model, process: &Process) -> Fates {
    let next = vec![None; trace.links.len()];
    let mut search = Search { trace, model, process, next, sums: Fates::new(), total: 0.0 };
    search.extend(&choices(trace, process));
    search.sums.into_iter().filter(|sum| sum.1 > 0.0).map(|(fate, sum)| (fate, sum / search.total)).collect()
}

struct Search<'a> {
    trace: &'a Trace,
    model: &'a Model,
    process: &'a Process,
    /// The departure that continues each arrival.
    next: Vec<Option<LinkId>>,
    sums: Fates,
    total: f64,
}

impl Search<'_> {
    fn extend(&mut self, departures: &[(LinkId, Vec<Option<LinkId>>)]) {
        let Some(((departure, arrivals), rest)) = departures.split_first() else { return self.count() };
        for &arrival in arrivals {
            match arrival.map(|arrival| arrival as usize) {
                None => self.extend(rest),
                Some(arrival) if self.next[arrival].is_none() => {
                    self.next[arrival] = Some(*departure);
                    self.extend(rest);
                    self.next[arrival] = None;
                }
                Some(_) => {}
            }
        }
    }

    fn count(&mut self) {
        let (mut weight, mut fates) = (1.0, Vec::new());
        for first in (0..self.next.len() as LinkId).filter(|&link| !self.next.contains(&Some(link))) {
            let path: Vec<_> = std::iter::successors(Some(first), |&link| self.next[link as usize]).collect();
            let last = path[path.len() - 1];
            let (lost, inside) = self.ends(last);
            weight *= self.waits(&path);
            let Some(sender) = self.trace.links[first as usize].from.user() else {
                weight *= self.unseen_user(&path) * (lost + inside) + self.dummy(&path, lost + inside);
                continue;
            };
            let position = self.trace.inputs().take_while(|input| input.0 < first).count();
            weight *= self.user(self.model.choices(position, sender), &path, 0) * (lost + inside);
            let end =
                self.trace.links[last as usize].to.user().map_or(Fate::Inside, |_| Fate::Delivered(last));
            fates.extend(
                [(Fate::Lost, lost), (end, inside)]
                    .map(|(fate, part)| (fate_key(first, fate), part / (lost + inside))),
            );
        }
        if weight > 0.0 {
            self.total += weight;
            fates.into_iter().for_each(|(fate, share)| *self.sums.entry(fate).or_default() += weight * share);
        }
    }

    fn waits(&self, path: &[LinkId]) -> f64 {
        let wait = |hop: &[LinkId]| {
            self.process.wait(self.trace.sent[hop[1] as usize] - self.trace.arrival(hop[0])).0
        };
        path.windows(2).map(|hop| self.process.kept() * wait(hop)).product()
    }

    /// The probabilities that nothing more is seen of a packet after `last`: by loss, and otherwise.
    fn ends(&self, last: LinkId) -> (f64, f64) {
        let left = self.process.end - self.trace.arrival(last);
        if self.trace.links[last as usize].to.user().is_some() || left < 0.0 {
            return (0.0, 1.0);
        }
        (1.0 - self.process.kept(), self.process.kept() * self.process.wait(left).1)
    }

    /// The probability that a user's packet, after so many `earlier` mixes that were not seen, takes `path`.
    fn user(&self, choices: Choices, path: &[LinkId], earlier: usize) -> f64 {
        let links = || path.iter().map(|&link| self.trace.links[link as usize]);
        let mut mixes: Vec<u32> =
            links().flat_map(|link| [link.from.mix(), link.to.mix()]).flatten().collect();
        // A relay names a mix that the next link names again.
        mixes.dedup();
        let routes = &self.model.routes[choices.routes as usize];
        let chance =
            |mix: &u32| routes.mixes.iter().find(|known| known.0 == *mix).map_or(0.0, |known| known.1);
        let receiver = links().next_back().unwrap().to.user();
        let route: f64 = match self.model.topology {
            Topology::Memoryless => f64::from(mixes.is_sorted()) * mixes.iter().map(chance).product::<f64>(),
            Topology::Free(_) => {
                let lengths =
                    if receiver.is_some() { &routes.lengths.exactly } else { &routes.lengths.at_least };
                let draw = |(hop, mix)| match mixes[..hop].contains(mix) {
                    true => 0.0,
                    false => chance(mix) / (1.0 - mixes[..hop].iter().map(chance).sum::<f64>()),
                };
                lengths.get(earlier + mixes.len()).unwrap_or(&0.0)
                    * mixes.iter().enumerate().map(draw).product::<f64>()
            }
        };
        route
            * receiver.map_or(1.0, |receiver| self.model.profiles[choices.profile as usize].weight(receiver))
    }

    /// Of the arrivals at the mix that `path` leaves, the rate of those from before time 0 that leave as it does.
    fn held_over(&self, path: &[LinkId]) -> f64 {
        let is_running = f64::from(self.process.earlier_rate > 0.0);
        is_running * self.process.kept() * self.process.wait(self.trace.sent[path[0] as usize]).1
    }

    fn unseen_user(&self, path: &[LinkId]) -> f64 {
        let (process, mix) = (self.process, self.trace.links[path[0] as usize].from.mix().unwrap());
        let earlier = match self.model.topology {
            Topology::Free(_) => 0..8,
            Topology::Memoryless if process.edges => 0..1,
            Topology::Memoryless => process.layer(mix)..process.layer(mix) + 1,
        };
        let route =
            |hops| pow(process.kept(), hops as f64) * self.user(self.model.unseen.unwrap(), path, hops);
        process.earlier_rate * self.held_over(path) * earlier.map(route).sum::<f64>()
    }

    /// The rate of dummies that take `path`. One that is not dropped at its end is seen no more with the chance `vanishes`.
    fn dummy(&self, path: &[LinkId], vanishes: f64) -> f64 {
        let process = self.process;
        let from = self.trace.links[path[0] as usize].from.mix().unwrap();
        let mixes = path.iter().map(|&link| self.trace.links[link as usize].to.mix());
        let (Some((rate, until)), Some(mixes)) = (process.dummies, mixes.collect::<Option<Vec<_>>>()) else {
            return 0.0;
        };
        let onward = |maker: u32, route: &[usize]| {
            let hop = |(hop, &mix): (usize, &u32)| match route.get(hop) {
                Some(_) if until == "loop" && hop + 1 == route.len() => f64::from(mix == maker),
                Some(&layer) if layer == process.layer(mix) => 1.0 / f64::from(process.layers[layer]),
                _ => 0.0,
            };
            mixes.iter().enumerate().map(hop).product::<f64>()
                * if mixes.len() == route.len() { 1.0 } else { vanishes }
        };
        let passing = (0..process.layers.iter().sum()).filter_map(|maker| {
            let route = process.dummy_route(maker);
            let passed = route.iter().position(|&layer| layer == process.layer(from))?;
            let arrives = pow(process.kept(), passed as f64) / f64::from(process.layers[route[passed]]);
            Some(arrives * self.held_over(path) * onward(maker, &route[passed + 1..]))
        });
        rate * (onward(from, &process.dummy_route(from)) + passing.sum::<f64>())
    }
}
