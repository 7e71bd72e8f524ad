//! The posterior by brute force: every matching, weighed path by path. It shares no code with the product.

use std::collections::BTreeMap;

use mixtrace_common::experiment::Per;
use mixtrace_common::network::{Lengths, Model, Topology};
use mixtrace_common::trace::{LinkId, Trace};

/// An exact posterior. Zeros are left out of every table.
#[derive(Debug, Default)]
pub(crate) struct Exact {
    /// By input and output, `None` being "still inside".
    pub links: BTreeMap<(LinkId, Option<LinkId>), f64>,
    /// By sender and receiver, the expected number of real messages.
    pub expected_messages: BTreeMap<(u32, u32), f64>,
    /// By sender and receiver, the probability of at least one real message.
    pub contacts: BTreeMap<(u32, u32), f64>,
    /// By input, the probability that its route is non-compliant.
    pub noncompliant: BTreeMap<LinkId, f64>,
    /// The number of matchings with a positive weight.
    pub states: u64,
}

impl Exact {
    /// The probability that `input` is `output`, or is still inside.
    pub(crate) fn link(&self, input: LinkId, output: Option<LinkId>) -> f64 {
        self.links.get(&(input, output)).copied().unwrap_or(0.0)
    }
}

/// The number of matchings that respect time, valid or not: the cost of [`enumerate`].
pub(crate) fn matchings(trace: &Trace) -> f64 {
    let choices = trace.rounds.iter().flat_map(|round| (0..).zip(&round.arrived));
    choices.map(|(left, &arrived)| f64::from(arrived - left)).product()
}

/// The posterior of `trace`, or `None` if no matching has any weight.
pub(crate) fn enumerate(trace: &Trace, model: &Model) -> Option<Exact> {
    let mut departures = Vec::new();
    for round in &trace.rounds {
        for (&departure, &arrived) in round.departures.iter().zip(&round.arrived) {
            departures.push((departure, &round.arrivals[..arrived as usize]));
        }
    }
    let mut search =
        Search { trace, model, next: vec![None; trace.links.len()], sums: Exact::default(), total: 0.0 };
    search.extend(&departures);
    let Search { mut sums, total, .. } = search;
    let tables = sums.expected_messages.values_mut().chain(sums.contacts.values_mut());
    tables.chain(sums.links.values_mut()).chain(sums.noncompliant.values_mut()).for_each(|sum| *sum /= total);
    (total > 0.0).then_some(sums)
}

struct Search<'a> {
    trace: &'a Trace,
    model: &'a Model,
    /// The departure that continues each arrival.
    next: Vec<Option<LinkId>>,
    sums: Exact,
    total: f64,
}

struct Path {
    input: LinkId,
    sender: u32,
    /// The output and its receiver.
    end: Option<(LinkId, u32)>,
    /// The probability that it is no cover, given its receiver.
    real: f64,
    /// The probability of its receiver.
    receiver: f64,
    /// The probability of its route, for a compliant sender and for a non-compliant one.
    weights: [f64; 2],
}

impl Search<'_> {
    fn extend(&mut self, departures: &[(LinkId, &[LinkId])]) {
        let Some((&(departure, arrivals), rest)) = departures.split_first() else { return self.count() };
        for &arrival in arrivals {
            if self.next[arrival as usize].is_none() {
                self.next[arrival as usize] = Some(departure);
                self.extend(rest);
                self.next[arrival as usize] = None;
            }
        }
    }

    fn path(&self, input: LinkId, sender: u32) -> Path {
        let (mut mixes, mut link) = (Vec::new(), input);
        loop {
            mixes.extend(self.trace.links[link as usize].to.mix());
            let Some(next) = self.next[link as usize] else { break };
            link = next;
        }
        let end = self.trace.links[link as usize].to.user().map(|receiver| (link, receiver));

        let position = self.trace.inputs().take_while(|other| other.0 < input).count();
        let choices = self.model.choices(position, sender);
        let (routes, profile) =
            (&self.model.routes[choices.routes as usize], &self.model.profiles[choices.profile as usize]);
        let entry =
            |table: &[(u32, f64)], key| table.iter().find(|entry| entry.0 == key).map_or(0.0, |e| e.1);
        let receiver = end.map_or(1.0, |(_, receiver)| profile.floor + entry(&profile.contacts, receiver));
        let length = |lengths: &Lengths| {
            let table = if end.is_some() { &lengths.exactly } else { &lengths.at_least };
            table.get(mixes.len()).copied().unwrap_or(0.0)
        };
        let with_replacement: f64 = mixes.iter().map(|&mix| entry(&routes.mixes, mix)).product();
        let draw = |(hop, mix): (usize, &u32)| {
            let unused = routes.mixes.iter().filter(|known| !mixes[..hop].contains(&known.0));
            let chance = if mixes[..hop].contains(mix) { 0.0 } else { entry(&routes.mixes, *mix) };
            if chance > 0.0 { chance / unused.map(|known| known.1).sum::<f64>() } else { 0.0 }
        };
        let without_replacement: f64 = mixes.iter().enumerate().map(draw).product();
        let weights = match self.model.topology {
            Topology::Memoryless => [with_replacement, 0.0],
            Topology::Free(_) => [
                length(&routes.lengths) * without_replacement,
                length(&routes.noncompliant_lengths) * with_replacement,
            ],
        };
        let real = match (&profile.real, end) {
            (Some(real), Some((_, user))) => (real.floor + entry(&real.contacts, user)) / receiver,
            _ => 1.0,
        };
        Path { input, sender, end, real, receiver, weights }
    }

    /// The probability of the receivers, once for each message. 0 if the packets of a message part, or a reply
    /// returns to another than the sender.
    fn ends(&self, paths: &[Path]) -> f64 {
        let relations = &self.trace.relations;
        let returns_home = |(reply, answered): (&LinkId, &LinkId)| {
            let end = paths.iter().find(|path| path.input == *reply).and_then(|path| path.end);
            let reached = relations.returns.iter().find(|own| end.is_some_and(|end| end.0 == own.0));
            let sender = paths.iter().find(|path| path.end.is_some_and(|end| end.0 == *answered));
            reached.map(|own| own.1) == sender.map(|path| path.sender)
        };
        let mut weight = f64::from(relations.replies.iter().zip(&relations.answered).all(returns_home));
        let mut receivers = BTreeMap::new();
        for (position, path) in paths.iter().enumerate() {
            let Some((_, receiver)) = path.end else { continue };
            match receivers.insert(relations.messages.get(position).unwrap_or(&path.input), receiver) {
                None => weight *= path.receiver,
                Some(earlier) => weight *= f64::from(earlier == receiver),
            }
        }
        weight
    }

    fn count(&mut self) {
        let paths: Vec<Path> = self.trace.inputs().map(|(input, sender)| self.path(input, sender)).collect();
        let (prior, per) = match self.model.topology {
            Topology::Free(Some(rule)) => (rule.probability, rule.per),
            _ => (0.0, Per::Message),
        };
        let label = |path: &Path| if per == Per::Sender { path.sender } else { path.input };
        let mut labels = BTreeMap::new();
        for path in &paths {
            let both = labels.entry(label(path)).or_insert([1.0 - prior, prior]);
            *both = [both[0] * path.weights[0], both[1] * path.weights[1]];
        }
        let weight = self.ends(&paths) * labels.values().map(|both| both[0] + both[1]).product::<f64>();
        if weight == 0.0 {
            return;
        }
        self.total += weight;
        self.sums.states += 1;
        let mut pairs = BTreeMap::new();
        for path in &paths {
            *self.sums.links.entry((path.input, path.end.map(|end| end.0))).or_default() += weight;
            if let Some((_, receiver)) = path.end.filter(|_| path.real > 0.0) {
                let (messages, none) = pairs.entry((path.sender, receiver)).or_insert((0.0, 1.0));
                (*messages, *none) = (*messages + path.real, *none * (1.0 - path.real));
            }
            let [compliant, noncompliant] = labels[&label(path)];
            if noncompliant > 0.0 {
                *self.sums.noncompliant.entry(path.input).or_default() +=
                    weight * noncompliant / (compliant + noncompliant);
            }
        }
        for (pair, (messages, none)) in pairs {
            *self.sums.expected_messages.entry(pair).or_default() += weight * messages;
            *self.sums.contacts.entry(pair).or_default() += weight * (1.0 - none);
        }
    }
}
