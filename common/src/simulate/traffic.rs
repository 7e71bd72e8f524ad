//! Who sends when, to whom and by which mixes.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::Purpose;
use super::habits::Behaviour;
use super::population::Population;
use crate::experiment::Per;
use crate::network::{Mixnet, Routes, within};

/// One message as its sender hands it in.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Send {
    pub time: f64,
    pub sender: u32,
    /// A position in the population.
    pub receiver: u32,
    /// `None` until this and the receiver have been drawn.
    pub purpose: Option<Purpose>,
}

/// All messages of an observation in order of time, with their routes.
pub(super) struct Itinerary {
    pub sends: Vec<Send>,
    pub noncompliant: Vec<bool>,
    /// The mixes of all routes, end to end.
    pub hops: Vec<u32>,
    starts: Vec<u32>,
}

/// An exponential variate of mean 1.
pub(super) fn exponential(rng: &mut ChaCha8Rng) -> f64 {
    -libm::log(1.0 - rng.random::<f64>())
}

/// Up to `count` messages before `end`, from clients that send at equal Poisson rates, `rate` in all.
pub(super) fn poisson(
    population: &Population,
    rate: f64,
    count: u64,
    end: f64,
    rng: &mut ChaCha8Rng,
) -> Vec<Send> {
    let mut time = 0.0;
    let send = |message| {
        time += exponential(rng) / rate;
        let sender = population.senders.as_ref().map_or(message as u32, |all| rng.random_range(0..all.len()));
        (time <= end).then_some(Send { time, sender, receiver: 0, purpose: None })
    };
    (0..count).map_while(send).collect()
}

/// The messages of `log`, among cover that all its senders send at one rate for as long as it lasts.
pub(super) fn replay(population: &Population, log: &[Send], rng: &mut ChaCha8Rng) -> Vec<Send> {
    let mut sends = log.to_vec();
    let (Some(senders), Some(receivers), Some(last)) =
        (&population.senders, &population.receivers, log.last())
    else {
        return sends;
    };
    for _ in 0..(population.overhead() * log.len() as f64).round() as u64 {
        let (time, sender) = (rng.random::<f64>() * last.time, rng.random_range(0..senders.len()));
        let (receiver, purpose) = if rng.random_bool(population.loop_share()) {
            (sender, Purpose::Loop)
        } else {
            (rng.random_range(0..receivers.len()), Purpose::Drop)
        };
        sends.push(Send { time, sender, receiver, purpose: Some(purpose) });
    }
    sends.sort_by(|a, b| a.time.total_cmp(&b.time));
    sends
}

/// Running sums of weights, for drawing a position in proportion to its weight.
struct Urn(Vec<f64>);

impl Urn {
    fn new(weights: impl Iterator<Item = f64>) -> Self {
        let mut sum = 0.0;
        let sums = weights.map(|weight| {
            sum += weight;
            sum
        });
        Self(sums.collect())
    }

    fn of(items: &[(u32, f64)]) -> Self {
        Self::new(items.iter().map(|item| item.1))
    }

    fn draw(&self, rng: &mut ChaCha8Rng) -> usize {
        let point = rng.random::<f64>() * self.0[self.0.len() - 1];
        self.0.partition_point(|&sum| sum <= point).min(self.0.len() - 1)
    }
}

/// One way of choosing routes, ready to draw from.
struct Router<'a> {
    /// The known mixes of each layer, or of the whole network.
    groups: Vec<(&'a [(u32, f64)], Urn)>,
    /// The compliant and the non-compliant lengths.
    lengths: [Urn; 2],
}

impl<'a> Router<'a> {
    fn new(mixnet: &Mixnet, routes: &'a Routes) -> Self {
        let groups = mixnet.groups.iter().map(|group| &routes.mixes[within(&routes.mixes, group)]);
        let lengths = [&routes.lengths, &routes.noncompliant_lengths];
        Self {
            groups: groups.map(|mixes| (mixes, Urn::of(mixes))).collect(),
            lengths: lengths.map(|lengths| Urn::new(lengths.exactly.iter().copied())),
        }
    }

    fn draw_layered(&self, hops: &mut Vec<u32>, rng: &mut ChaCha8Rng) {
        hops.extend(self.groups.iter().map(|(mixes, urn)| mixes[urn.draw(rng)].0));
    }

    fn draw_free(&self, noncompliant: bool, hops: &mut Vec<u32>, rng: &mut ChaCha8Rng) {
        let (mixes, urn) = &self.groups[0];
        let start = hops.len();
        for _ in 0..self.lengths[usize::from(noncompliant)].draw(rng) {
            let mut mix = mixes[urn.draw(rng)].0;
            if !noncompliant && hops[start..].contains(&mix) {
                // Drawing from the rest at once is exact, and quick even if one mix has nearly all weight.
                let rest: Vec<_> =
                    mixes.iter().filter(|mix| !hops[start..].contains(&mix.0)).copied().collect();
                mix = rest[Urn::of(&rest).draw(rng)].0;
            }
            hops.push(mix);
        }
    }
}

/// Gives each message that has no purpose yet a purpose and a receiver.
pub(super) fn address(
    sends: &mut [Send],
    population: &Population,
    behaviour: &Behaviour,
    rng: &mut ChaCha8Rng,
) {
    let urns: Vec<_> = behaviour.profiles.iter().map(|profile| Urn::of(profile)).collect();
    for (message, send) in (0..).zip(sends).filter(|(_, send)| send.purpose.is_none()) {
        let member = behaviour.members[send.sender as usize];
        let profile = behaviour.habits[send.sender as usize].profile as usize;
        let [_, loops, drops] = population.shares(member);
        let purpose = match rng.random::<f64>() {
            point if point < loops => Purpose::Loop,
            point if point < loops + drops => Purpose::Drop,
            _ => Purpose::Real,
        };
        send.purpose = Some(purpose);
        send.receiver = match (purpose, &population.receivers) {
            (Purpose::Loop, _) => member,
            (Purpose::Real, _) if !behaviour.profiles[profile].is_empty() => {
                behaviour.profiles[profile][urns[profile].draw(rng)].0
            }
            (_, Some(all)) => rng.random_range(0..all.len()),
            (_, None) => message,
        };
    }
}

impl Itinerary {
    /// Draws a route for each of `sends`, whose senders are those of `behaviour`.
    pub(super) fn draw(
        sends: Vec<Send>,
        mixnet: &Mixnet,
        behaviour: &Behaviour,
        rng: &mut ChaCha8Rng,
    ) -> Self {
        let routers: Vec<_> = behaviour.routes.iter().map(|routes| Router::new(mixnet, routes)).collect();
        let mut labels = |count, chance| (0..count).map(|_| rng.random_bool(chance)).collect::<Vec<_>>();
        let noncompliant = match mixnet.noncompliance {
            None => vec![false; sends.len()],
            Some(rule) if rule.per == Per::Message => labels(sends.len(), rule.probability),
            Some(rule) => {
                let senders = labels(behaviour.members.len(), rule.probability);
                sends.iter().map(|send| senders[send.sender as usize]).collect()
            }
        };
        let (mut hops, mut starts) = (Vec::new(), vec![0]);
        for (send, &noncompliant) in sends.iter().zip(&noncompliant) {
            let router = &routers[behaviour.habits[send.sender as usize].routes as usize];
            if mixnet.layered {
                router.draw_layered(&mut hops, rng);
            } else {
                router.draw_free(noncompliant, &mut hops, rng);
            }
            starts.push(hops.len() as u32);
        }
        Self { sends, noncompliant, hops, starts }
    }

    pub(super) fn route(&self, message: u32) -> &[u32] {
        &self.hops[self.starts[message as usize] as usize..self.starts[message as usize + 1] as usize]
    }
}
