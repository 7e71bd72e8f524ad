//! The weight of one path: the probability that its sender would make the choices seen.

use serde::{Deserialize, Serialize};

use crate::experiment::Per;
use crate::inference::problem::graph::{Graph, NONE};
use crate::network::{Choices, Lengths, Model, Noncompliance, Profile, Routes, Topology};
use crate::trace::{LinkId, Trace};

/// Which rules a path is weighed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Label {
    Compliant,
    Noncompliant,
    /// The two above, summed by their prior probabilities.
    Either,
}

impl Label {
    pub(crate) fn flipped(self) -> Self {
        if self == Self::Compliant { Self::Noncompliant } else { Self::Compliant }
    }
}

/// A path's weight, with a typical factor standing in for each rule that it breaks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PathWeight {
    pub(crate) weight: f64,
    /// The rules broken. A wrong length counts once for each mix too many or too few.
    pub(crate) faults: u32,
}

impl PathWeight {
    const VALID: Self = Self { weight: 1.0, faults: 0 };

    /// The weight in the posterior.
    pub(crate) fn strict(self) -> f64 {
        if self.faults == 0 { self.weight } else { 0.0 }
    }

    fn and(self, other: Self) -> Self {
        Self { weight: self.weight * other.weight, faults: self.faults + other.faults }
    }
}

/// A [`Model`], less the factors that are the same in every hidden state of one trace.
#[derive(Serialize, Deserialize)]
pub(crate) struct Weights {
    /// Empty if routes cannot tell hidden states apart.
    pub(crate) routes: Vec<Routes>,
    /// Empty if receivers cannot.
    pub(crate) profiles: Vec<Profile>,
    /// By sender. An input may have a profile of its own, so weigh by [`choices`](Self::choices).
    pub(crate) senders: Vec<Choices>,
    /// The choices behind a packet whose input was not seen, in an open trace.
    pub(crate) unseen: Option<Choices>,
    /// By link, the profile of an input. Empty if each has its sender's.
    input_profiles: Vec<u32>,
    /// Whether routes have lengths, and compliant ones no repeats.
    pub(crate) free: bool,
    pub(crate) noncompliance: Option<Noncompliance>,
    /// What stands in for the probability of a receiver whom a profile lacks.
    pub(crate) typical_receiver: f64,
    /// A factor for every hop that keeps long paths from underflowing. All states have as many hops.
    scale: f64,
}

impl Weights {
    pub(crate) fn new(trace: &Trace, model: &Model, graph: &Graph, repeats: bool) -> Self {
        let known: usize = model.routes.iter().map(|routes| routes.mixes.len()).sum();
        let contacts: usize = model.profiles.iter().map(|profile| profile.contacts.len()).sum();
        let mut weights = Self {
            routes: model.routes.clone(),
            profiles: model.profiles.clone(),
            senders: model.senders.clone(),
            unseen: model.unseen,
            input_profiles: Vec::new(),
            free: matches!(model.topology, Topology::Free(_)),
            noncompliance: match model.topology {
                Topology::Free(noncompliance) => noncompliance.filter(|n| n.probability > 0.0),
                Topology::Memoryless => None,
            },
            typical_receiver: model.profiles.len().max(1) as f64
                / contacts.max(model.profiles.len()).max(1) as f64,
            scale: 1.0,
        };
        if weights.free {
            weights.scale = (known as f64 / model.routes.len().max(1) as f64).max(1.0);
        }
        if let Some(noncompliance) = weights.noncompliance.as_mut().filter(|_| !repeats) {
            noncompliance.per = Per::Message;
        }
        let Some(&first) = model.senders.first() else { return weights };
        if weights.routes_are_alike(trace, graph) {
            weights.routes = Vec::new();
            weights.senders.iter_mut().chain(&mut weights.unseen).for_each(|choices| choices.routes = 0);
        }
        // A profile that all share still counts once for each message, and not for each packet.
        if trace.relations.messages.is_empty()
            && model.profiles.windows(2).all(|pair| pair[0].weighs_like(&pair[1]))
            && graph
                .outputs
                .iter()
                .all(|&o| weights.receiver(first.profile, graph.user[o as usize]).faults == 0)
        {
            weights.profiles = Vec::new();
            weights.senders.iter_mut().chain(&mut weights.unseen).for_each(|choices| choices.profile = 0);
        } else if !model.input_profiles.is_empty() {
            weights.input_profiles = vec![NONE; graph.inside() as usize];
            for (&input, &profile) in graph.inputs.iter().zip(&model.input_profiles) {
                weights.input_profiles[input as usize] = profile;
            }
        }
        weights
    }

    /// How the route and the receiver of `input`, which is from `sender`, were chosen.
    pub(crate) fn choices(&self, input: LinkId, sender: u32) -> Choices {
        let choices = self.senders[sender as usize];
        Choices {
            profile: self.input_profiles.get(input as usize).copied().unwrap_or(choices.profile),
            ..choices
        }
    }

    /// Whether every matching that respects time weighs the same.
    pub(crate) fn are_equal(&self) -> bool {
        self.routes.is_empty() && self.profiles.is_empty()
    }

    /// Whether one label covers several messages, so that it cannot be summed out of a path.
    pub(crate) fn per_sender(&self) -> bool {
        self.noncompliance.is_some_and(|noncompliance| noncompliance.per == Per::Sender)
    }

    /// The prior probability of `label`.
    pub(crate) fn prior(&self, label: Label) -> f64 {
        let noncompliant = self.noncompliance.map_or(0.0, |noncompliance| noncompliance.probability);
        match label {
            Label::Compliant => 1.0 - noncompliant,
            Label::Noncompliant => noncompliant,
            Label::Either => 1.0,
        }
    }

    /// Weighs a path that was chosen so, through `mixes` to `receiver`, who is `NONE` if it is still inside.
    pub(crate) fn path(&self, choices: Choices, label: Label, mixes: &[u32], receiver: u32) -> PathWeight {
        self.route(choices.routes, label, mixes, receiver != NONE)
            .and(self.receiver(choices.profile, receiver))
    }

    /// The factors of the length and the mixes.
    pub(crate) fn route(&self, routes: u32, label: Label, mixes: &[u32], delivered: bool) -> PathWeight {
        let Some(known) = self.routes.get(routes as usize) else { return PathWeight::VALID };
        if !self.free {
            return self.draws(known, mixes, false);
        }
        let compliant = || self.draws(known, mixes, true).and(length(&known.lengths, mixes.len(), delivered));
        let other = || {
            self.draws(known, mixes, false).and(length(&known.noncompliant_lengths, mixes.len(), delivered))
        };
        match (label, self.noncompliance) {
            (Label::Compliant, _) | (Label::Either, None) => compliant(),
            (Label::Noncompliant, _) => other(),
            (Label::Either, Some(Noncompliance { probability, .. })) => {
                let terms = [(1.0 - probability, compliant()), (probability, other())];
                let possible = || terms.iter().filter(|term| term.0 > 0.0);
                let faults = possible().map(|term| term.1.faults).min().unwrap_or(0);
                let best = possible().filter(|term| term.1.faults == faults);
                PathWeight { weight: best.map(|(prior, verdict)| prior * verdict.weight).sum(), faults }
            }
        }
    }

    fn draws(&self, known: &Routes, mixes: &[u32], distinct: bool) -> PathWeight {
        let (mut drawn, mut faults, mut left, mut divisor) = (1.0, 0, 1.0_f64, 1.0);
        for (hop, &mix) in mixes.iter().enumerate() {
            let chance = match known.mixes.get(mix as usize) {
                Some(&(at, chance)) if at == mix => chance,
                _ => lookup(&known.mixes, mix),
            };
            if chance == 0.0 {
                faults += 1;
                drawn *= self.scale / known.mixes.len().max(1) as f64;
                continue;
            }
            drawn *= self.scale * chance;
            if distinct && mixes[..hop].contains(&mix) {
                faults += 1;
            } else if distinct {
                divisor *= left.max(chance);
                left -= chance;
            }
        }
        PathWeight { weight: drawn / divisor, faults }
    }

    /// The factor of the receiver.
    pub(crate) fn receiver(&self, profile: u32, receiver: u32) -> PathWeight {
        match self.profiles.get(profile as usize) {
            Some(profile) if receiver != NONE => match profile.floor + lookup(&profile.contacts, receiver) {
                0.0 => PathWeight { weight: self.typical_receiver, faults: 1 },
                weight => PathWeight { weight, faults: 0 },
            },
            _ => PathWeight::VALID,
        }
    }
}

/// Whether a sender with these routes likes all her mixes equally, so that their order is immaterial.
pub(crate) fn is_uniform(routes: &Routes) -> bool {
    routes.mixes.windows(2).all(|pair| pair[0].1 == pair[1].1)
}

pub(super) fn lookup(table: &[(u32, f64)], key: u32) -> f64 {
    table.binary_search_by_key(&key, |entry| entry.0).map_or(0.0, |at| table[at].1)
}

fn length(lengths: &Lengths, mixes: usize, delivered: bool) -> PathWeight {
    let table = if delivered { &lengths.exactly } else { &lengths.at_least };
    if let Some(&weight) = table.get(mixes).filter(|&&weight| weight > 0.0) {
        return PathWeight { weight, faults: 0 };
    }
    let possible = table.iter().enumerate().skip(1).filter(|(_, weight)| **weight > 0.0);
    let nearest = possible.map(|(n, &weight)| PathWeight { weight, faults: n.abs_diff(mixes) as u32 });
    nearest.min_by_key(|verdict| verdict.faults).unwrap_or(PathWeight { weight: 1.0, faults: 1 })
}
