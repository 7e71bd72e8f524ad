//! A network with its names resolved, and the routes that a sender can build in it.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::files::read_latencies;
use super::gateways::{INSTANT, as_layers};
use super::{Lengths, Noncompliance, Routes};
use crate::experiment::{Corrupt, Experiment, Mix, MixDummies, Names, Network, Routing, Sees};
use crate::input::Files;
use crate::wording::{counted, number};
use crate::{Error, Result, Seed};

/// The mixes and the rules of routing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mixnet {
    pub names: Vec<String>,
    /// The mixes of each layer. A free-route network has one such group.
    pub groups: Vec<Range<u32>>,
    pub layered: bool,
    /// Whether the first and the last layer are gateways, of which each user keeps one.
    pub gateways: [bool; 2],
    /// What the mixes of each group do.
    kinds: Vec<GroupMix>,
    pub weights: Vec<f64>,
    pub corrupt: Vec<bool>,
    /// The number of mixes that a corrupt fraction is of, if it had to be rounded.
    pub corrupt_rounded_of: Option<u64>,
    /// The time on a link that `latencies` does not list: 0 unless it is stated.
    pub latency: f64,
    pub latency_stated: bool,
    /// The times on single links between mixes.
    pub latencies: BTreeMap<(u32, u32), f64>,
    /// Each link takes a further time, uniform from 0 to this, which no trace shows.
    pub jitter: f64,
    /// The chance that a mix drops a packet on arrival, if it is stated.
    pub loss: Option<f64>,
    pub dummies: Option<MixDummies>,
    /// Whether the adversary sees only the links to and from users.
    pub edges: bool,
    pub noncompliance: Option<Noncompliance>,
    lengths: Vec<f64>,
    noncompliant_lengths: Lengths,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct GroupMix(#[serde(with = "Compact")] Mix);

/// [`Mix`] in a form that needs no self-describing format.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Mix")]
pub(crate) enum Compact {
    Threshold {
        threshold: u32,
    },
    Timed {
        #[serde(with = "Bare")]
        period: crate::experiment::Seconds,
    },
    Poisson {
        #[serde(with = "Bare")]
        mean_delay: crate::experiment::Seconds,
    },
    Uniform {
        #[serde(with = "Bare")]
        mean_delay: crate::experiment::Seconds,
    },
    Pool {
        threshold: u32,
        leave: f64,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "crate::experiment::Seconds")]
struct Bare(f64);

impl Mixnet {
    pub(crate) fn new(experiment: &Experiment, files: &Files) -> Result<Self> {
        let routing = experiment.routing.clone().unwrap_or_default();
        let mixnet = Self::build(files, &experiment.network, routing, Seed::new(experiment.seed))?;
        Ok(Self { edges: experiment.adversary.sees == Sees::Edges, ..mixnet })
    }

    /// The mixes of `network`, which is checked here, with default routing and the first seed.
    pub(crate) fn of(network: &Network) -> Result<Self> {
        Self::with_routing(network, None)
    }

    pub(super) fn with_routing(network: &Network, routing: Option<&Routing>) -> Result<Self> {
        network.validate()?;
        if network.groups().is_empty() && network.rewarded_set.is_none() {
            return Err(Error::setting("network", "give mixes, or layers"));
        }
        routing.map(|routing| routing.validate(network)).transpose()?;
        Self::build(&Files::OnDisk, network, routing.cloned().unwrap_or_default(), Seed::new(1))
    }

    fn build(files: &Files, network: &Network, routing: Routing, seed: Seed) -> Result<Self> {
        let (mut network, gateways) = as_layers(files, network)?;
        if network.groups().is_empty() {
            network.layers = Some(vec![Names::Count(1)]);
        }
        let kinds = network.mix_by_group();
        let names = network.names();
        let mut end = 0;
        let sizes = network.groups().iter().map(|group| group.count() as u32);
        let groups: Vec<_> = sizes
            .map(|size| {
                end += size;
                end - size..end
            })
            .collect();
        let mut corrupt_rounded_of = None;
        let corrupt = match &network.corrupt {
            Corrupt::List(list) => {
                let listed: std::collections::BTreeSet<_> = list.iter().collect();
                names.iter().map(|name| listed.contains(name)).collect()
            }
            Corrupt::Fraction(share) => {
                // A gateway that does not delay has nothing to give away.
                let hides = |layer: usize| {
                    kinds[layer] != INSTANT || mixing_layers(groups.len(), gateways).contains(&layer)
                };
                let hiding: Vec<_> = (0..groups.len())
                    .filter(|&layer| hides(layer))
                    .map(|layer| groups[layer].clone())
                    .collect();
                let all: usize = hiding.iter().map(Range::len).sum();
                let exact = share * all as f64;
                corrupt_rounded_of = ((exact - exact.round()).abs() > 1e-6).then_some(all as u64);
                draw_corrupt(&hiding, names.len(), *share, seed)?
            }
        };
        let noncompliant = routing.noncompliant.filter(|clients| clients.probability > 0.0);
        let noncompliant_lengths = match &noncompliant {
            Some(clients) => Lengths::new(&clients.length.table("routing.noncompliant.length")?),
            None => None,
        };
        let mixnet = Self {
            weights: names.iter().map(|name| network.weights.get(name).copied().unwrap_or(1.0)).collect(),
            latencies: network
                .latencies
                .as_ref()
                .map(|file| read_latencies(files, file, &names))
                .transpose()?
                .unwrap_or_default(),
            names,
            groups,
            layered: network.layers.is_some(),
            gateways,
            kinds: kinds.into_iter().map(GroupMix).collect(),
            corrupt,
            corrupt_rounded_of,
            latency: network.latency.map_or(0.0, |time| time.0),
            latency_stated: network.latency.is_some(),
            jitter: network.jitter.map_or(0.0, |time| time.0),
            loss: network.loss,
            dummies: network.dummies,
            edges: false,
            noncompliance: noncompliant
                .map(|clients| Noncompliance { probability: clients.probability, per: clients.per }),
            lengths: routing.length.table("routing.length")?,
            noncompliant_lengths: noncompliant_lengths.unwrap_or_default(),
        };
        mixnet.common_routes()?;
        Ok(mixnet)
    }

    /// The layer of a mix, from 0.
    pub(crate) fn layer_of(&self, mix: u32) -> usize {
        self.groups.partition_point(|layer| layer.end <= mix)
    }

    /// The layers that are not gateways.
    pub(crate) fn mixing_layers(&self) -> Range<usize> {
        mixing_layers(self.groups.len(), self.gateways)
    }

    /// How messages name a `layer`, as the experiment counts them.
    pub(crate) fn layer_name(&self, layer: usize) -> String {
        match self.mixing_layers() {
            mixing if layer < mixing.start => "the entry gateways".to_owned(),
            mixing if layer >= mixing.end => "the exit gateways".to_owned(),
            mixing => format!("layer {}", layer - mixing.start + 1),
        }
    }

    /// Whether `mix` forwards each packet at once, and so hides nothing.
    pub(crate) fn is_instant(&self, mix: u32) -> bool {
        self.mix_of(mix) == INSTANT
    }

    /// The same mixes twice over and in no layers, for packets of two sizes that never mix.
    pub(crate) fn doubled(&self) -> Self {
        let count = self.names.len() as u32;
        let copies = self.groups.iter().map(|group| group.start + count..group.end + count);
        Self {
            names: [&self.names[..]; 2].concat(),
            groups: self.groups.iter().cloned().chain(copies).collect(),
            layered: false,
            kinds: self.kinds.repeat(2),
            weights: self.weights.repeat(2),
            corrupt: self.corrupt.repeat(2),
            ..self.clone()
        }
    }

    /// What `mix` does.
    pub(crate) fn mix_of(&self, mix: u32) -> Mix {
        self.kinds[self.layer_of(mix)].0
    }

    /// The fixed part of the time on a link. `None` stands for a user.
    pub(crate) fn latency_of(&self, from: Option<u32>, to: Option<u32>) -> f64 {
        from.zip(to).and_then(|link| self.latencies.get(&link)).copied().unwrap_or(self.latency)
    }

    /// The mean number of mixes on a route.
    pub(crate) fn mean_length(&self) -> f64 {
        if self.layered {
            return self.groups.len() as f64;
        }
        let mean = |weights: &[f64]| {
            let hops: f64 = weights.iter().enumerate().map(|(length, weight)| length as f64 * weight).sum();
            hops / weights.iter().sum::<f64>()
        };
        let compliant = mean(&self.lengths).min(self.names.len() as f64);
        self.noncompliance.map_or(compliant, |rule| {
            compliant + rule.probability * (mean(&self.noncompliant_lengths.exactly) - compliant)
        })
    }

    /// The routes of a sender who knows the whole network.
    pub(crate) fn common_routes(&self) -> Result<Routes> {
        self.routes((0..).zip(self.weights.iter().copied()).collect())
            .map_err(|problem| Error::setting("network.weights", format!("with these, a sender {problem}")))
    }

    /// The routes of a sender who knows `mixes`, which ascend. If she can build none, the error
    /// says why, as the rest of a sentence about her.
    pub(crate) fn routes(&self, mut mixes: Vec<(u32, f64)>) -> Result<Routes, String> {
        // A user's gateway is no choice, and weighs the same in every hidden state.
        let chosen = self.mixing_layers();
        let chosen = self.groups[chosen.start].start..self.groups[chosen.end - 1].end;
        mixes.retain(|&(mix, weight)| weight > 0.0 && chosen.contains(&mix));
        mixes.splice(..0, (0..chosen.start).map(|gateway| (gateway, 1.0)));
        mixes.extend((chosen.end..self.names.len() as u32).map(|gateway| (gateway, 1.0)));
        for (index, group) in self.groups.iter().enumerate() {
            let known = within(&mixes, group);
            if known.is_empty() {
                let place = if self.layered {
                    format!(" in layer {}", index + 1 - self.mixing_layers().start)
                } else {
                    String::new()
                };
                return Err(format!("has no mix to use{place}; give one a positive weight"));
            }
            let total: f64 = mixes[known.clone()].iter().map(|mix| mix.1).sum();
            mixes[known].iter_mut().for_each(|mix| mix.1 /= total);
        }
        if self.layered {
            return Ok(Routes {
                mixes,
                lengths: Lengths::default(),
                noncompliant_lengths: Lengths::default(),
            });
        }
        let lengths =
            Lengths::new(&self.lengths[..self.lengths.len().min(mixes.len() + 1)]).ok_or_else(|| {
                format!(
                    "can use {} of the mixes, too few for the shortest route of routing.length",
                    mixes.len()
                )
            })?;
        Ok(Routes { mixes, lengths, noncompliant_lengths: self.noncompliant_lengths.clone() })
    }
}

/// The part of `mixes`, which ascend, that lies in `group`.
pub(crate) fn within(mixes: &[(u32, f64)], group: &Range<u32>) -> Range<usize> {
    mixes.partition_point(|mix| mix.0 < group.start)..mixes.partition_point(|mix| mix.0 < group.end)
}

fn mixing_layers(layers: usize, [entry, exit]: [bool; 2]) -> Range<usize> {
    usize::from(entry)..layers - usize::from(exit)
}

/// Takes the first mixes of one order, so a larger share corrupts the same mixes and more.
fn draw_corrupt(groups: &[Range<u32>], mixes: usize, share: f64, seed: Seed) -> Result<Vec<bool>> {
    let mut rng = seed.child("corrupt mixes", 0).rng();
    let mut order = Vec::new();
    for group in groups {
        let mut mixes: Vec<u32> = group.clone().collect();
        mixes.shuffle(&mut rng);
        order.extend((0..).zip(mixes).map(|(rank, mix)| ((f64::from(rank) + 0.5) / group.len() as f64, mix)));
    }
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = (share * order.len() as f64).round() as usize;
    if count == 0 && share > 0.0 {
        let (all, one) = (counted(order.len() as u64, "mix"), number(1.0 / order.len() as f64));
        let problem = format!("{share} of {all} rounds to none. One mix is {one}: give that or more, or 0");
        return Err(Error::setting("network.corrupt", problem));
    }
    let mut corrupt = vec![false; mixes];
    order[..count].iter().for_each(|&(_, mix)| corrupt[mix as usize] = true);
    Ok(corrupt)
}
