//! Traces from links in memory.

use rustc_hash::FxHashMap;

use super::{Conditions, Link, LinkId, NO_LINK, Node, Trace};
use crate::experiment::{Network, Sees};
use crate::network::Mixnet;
use crate::{Error, Result};

/// Makes a [`Trace`] from links in memory. It is checked, tested and estimated from as a file's would be.
///
/// ```
/// use mixtrace_common::experiment::Network;
/// use mixtrace_common::trace::{Builder, Passages};
///
/// let network: Network = toml::from_str("mixes = 1\nmix = { kind = 'threshold', threshold = 2 }")?;
/// let mut builder = Builder::new(&network)?;
/// builder.link(1.0, "ann", "M0").link(2.0, "bob", "M0");
/// builder.link(2.0, "M0", "cy").link(2.0, "M0", "dee");
/// let trace = builder.build()?;
/// assert_eq!(trace.senders, ["ann", "bob"]);
///
/// // Ann's packet waits for the flush, and is its first departure half of the time.
/// let passages = Passages::of(&trace);
/// let (departure, _) = passages.joins(0)[0];
/// assert_eq!(passages.turns[departure as usize].leaves, 0.5);
///
/// // Bad arguments give errors.
/// let mut builder = Builder::new(&network)?;
/// builder.link(1.0, "ann", "bob");
/// assert!(builder.build().is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Builder {
    mixnet: Mixnet,
    conditions: Conditions,
    trace: Trace,
    mixes: FxHashMap<String, u32>,
    /// The numbers of the senders, and of the receivers.
    users: [FxHashMap<String, u32>; 2],
    previous: Vec<LinkId>,
    /// The first thing that was wrong.
    problem: Option<String>,
}

impl Builder {
    /// An empty trace of `network`, which is checked here.
    pub fn new(network: &Network) -> Result<Self> {
        let mixnet = Mixnet::of(network)?;
        Ok(Self {
            trace: Trace { mixes: mixnet.names.clone(), has_times: true, ..Trace::default() },
            mixes: mixnet.names.iter().cloned().zip(0..).collect(),
            mixnet,
            conditions: Conditions::default(),
            users: Default::default(),
            previous: Vec::new(),
            problem: None,
        })
    }

    /// States how the capture was made. What is left out is estimated.
    pub fn conditions(&mut self, conditions: Conditions) -> &mut Self {
        self.conditions = conditions;
        self
    }

    /// States which links the adversary watches. By default all.
    pub fn sees(&mut self, sees: Sees) -> &mut Self {
        self.mixnet.edges = sees == Sees::Edges;
        self
    }

    /// Says that the times only give an order, so that nothing is tested or estimated from them.
    pub fn without_times(&mut self) -> &mut Self {
        self.trace.has_times = false;
        self
    }

    /// Adds a link that was sent at `time`, in seconds. A name is a mix if the network lists it, and
    /// otherwise a user. Links may come in any order. Their rows count them from 1.
    pub fn link(&mut self, time: f64, from: &str, to: &str) -> &mut Self {
        let link =
            Link { from: self.node(from, 0), to: self.node(to, 1), row: self.trace.links.len() as u32 + 1 };
        self.trace.links.push(link);
        self.trace.sent.push(time);
        self.trace.arrived.push(time + self.mixnet.latency_of(link.from.mix(), link.to.mix()));
        self.previous.push(NO_LINK);
        self.require(time.is_finite(), "its time is not a finite number");
        self.require(
            link.from.mix().or(link.to.mix()).is_some(),
            "neither of its ends is a mix of the network",
        )
    }

    /// Says when the last link arrived. By default it takes the network's latency.
    pub fn arriving(&mut self, time: f64) -> &mut Self {
        let is_later = self.trace.sent.last().is_some_and(|&sent| time.is_finite() && time >= sent);
        self.trace.arrived.last_mut().into_iter().for_each(|arrived| *arrived = time);
        self.mixnet.latency_stated = true;
        self.require(is_later, "it must be sent before it arrives")
    }

    /// Says which row the last link continues. That is needed, and kept, only if it left a corrupt mix.
    pub fn continuing(&mut self, row: u32) -> &mut Self {
        self.previous.last_mut().into_iter().for_each(|previous| *previous = row.wrapping_sub(1));
        self.require(row > 0 && !self.previous.is_empty(), "it must continue a row, and those count from 1")
    }

    /// The trace, or why it cannot have happened in this network.
    pub fn build(mut self) -> Result<Trace> {
        let links = self.previous.len();
        let stray = self.previous.iter().position(|&link| link != NO_LINK && link as usize >= links);
        let stray = stray.map(|link| format!("row {}: it continues a row that there is not", link + 1));
        let empty = (links == 0).then(|| "it has no links".to_owned());
        if let Some(problem) = self.problem.or(stray).or(empty) {
            return Err(Error::Impossible(problem));
        }
        self.conditions.validate()?;
        if self.trace.arrived == self.trace.sent {
            self.trace.arrived = Vec::new();
        }
        self.trace.reveal(&self.previous, &self.mixnet.corrupt);
        match self.trace.fit(&self.mixnet, &self.conditions) {
            Ok(()) => Ok(self.trace),
            Err(fault) if fault.link == NO_LINK => Err(Error::setting("network", fault.problem)),
            Err(fault) => {
                Err(Error::Impossible(format!("{}: {}", self.trace.describe_link(fault.link), fault.problem)))
            }
        }
    }

    fn node(&mut self, name: &str, side: usize) -> Node {
        if let Some(&mix) = self.mixes.get(name) {
            return Node::Mix(mix);
        }
        let names = if side == 0 { &mut self.trace.senders } else { &mut self.trace.receivers };
        Node::User(*self.users[side].entry(name.to_owned()).or_insert_with(|| {
            names.push(name.to_owned());
            names.len() as u32 - 1
        }))
    }

    fn require(&mut self, holds: bool, problem: &str) -> &mut Self {
        if !holds && self.problem.is_none() {
            self.problem = Some(format!("row {}: {problem}", self.trace.links.len()));
        }
        self
    }
}
