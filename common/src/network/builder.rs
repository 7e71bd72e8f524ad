//! Stating a model in memory.

use std::collections::BTreeMap;

use super::{Descriptions, Mixnet, Model, Participants, Population};
use crate::experiment::{Cover, Knowledge, Network, Routing, Sender, Traffic};
use crate::input::Files;
use crate::{Error, Result};

/// States a [`Model`] by name, as `[routing]` and `[senders]` do, and checks it in the same way.
///
/// ```
/// use mixtrace_common::experiment::{Mix, Network};
/// use mixtrace_common::network::ModelBuilder;
///
/// let network = Network::layered(&[2, 2], Mix::Threshold { threshold: 2 });
/// // With a trace at hand, these are `trace.senders` and `trace.receivers`.
/// let (senders, receivers) = (["ann", "bob"].map(String::from), ["x", "y"].map(String::from));
///
/// let stated = ModelBuilder::new(&network).profile("ann", [("x", 3.0), ("y", 1.0)]);
/// let model = stated.build(&senders, &receivers)?;
/// assert_eq!(model.profiles[model.senders[0].profile as usize].weight(0), 0.75);
///
/// let error = stated.mixes("bob", [("M0", 1.0)]).build(&senders, &receivers).unwrap_err();
/// assert!(error.to_string().contains("has no mix to use in layer 2"));
/// # Ok::<(), mixtrace_common::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ModelBuilder {
    network: Network,
    routing: Option<Routing>,
    senders: BTreeMap<String, Sender>,
    traffic: Traffic,
    open: bool,
}

fn by_name<'a>(weights: impl IntoIterator<Item = (&'a str, f64)>) -> BTreeMap<String, f64> {
    let mut table = BTreeMap::new();
    weights.into_iter().for_each(|(name, weight)| *table.entry(name.to_owned()).or_default() += weight);
    table
}

impl ModelBuilder {
    /// Senders who know all mixes of `network`, and write to all receivers equally.
    pub fn new(network: &Network) -> Self {
        Self {
            network: network.clone(),
            routing: None,
            senders: BTreeMap::new(),
            traffic: Traffic::default(),
            open: false,
        }
    }

    /// How free routes are chosen.
    #[must_use]
    pub fn routing(self, routing: Routing) -> Self {
        Self { routing: Some(routing), ..self }
    }

    /// The only mixes that `sender` knows, and how much she prefers each.
    #[must_use]
    pub fn mixes<'a>(mut self, sender: &str, weights: impl IntoIterator<Item = (&'a str, f64)>) -> Self {
        self.senders.entry(sender.to_owned()).or_default().mixes = Some(by_name(weights));
        self
    }

    /// The only receivers that `sender` writes to, and how often in proportion.
    #[must_use]
    pub fn profile<'a>(mut self, sender: &str, weights: impl IntoIterator<Item = (&'a str, f64)>) -> Self {
        self.senders.entry(sender.to_owned()).or_default().profile = Some(by_name(weights));
        self
    }

    /// The cover that each sender adds to her real messages.
    #[must_use]
    pub fn cover(mut self, cover: Cover) -> Self {
        self.traffic.cover = Some(cover);
        self
    }

    /// The number of receivers, seen or not. By default those in the trace and in the profiles.
    #[must_use]
    pub fn receivers(mut self, count: u32) -> Self {
        self.traffic.receivers = Some(count);
        self
    }

    /// Whether the trace may have packets whose inputs it lacks, which is so if it has
    /// [`weights`](crate::trace::Trace::weights).
    #[must_use]
    pub fn open(self, open: bool) -> Self {
        Self { open, ..self }
    }

    /// The model of a trace with these `senders` and `receivers`. An error names the key of an
    /// experiment file that would hold the fault. A described sender who is not among them is one.
    pub fn build(&self, senders: &[String], receivers: &[String]) -> Result<Model> {
        self.traffic.validate_values()?;
        self.senders.iter().try_for_each(|(name, sender)| sender.validate(name))?;
        let mixnet = Mixnet::with_routing(&self.network, self.routing.as_ref())?;
        let known = Descriptions::read(&self.senders, &Knowledge::default(), &Files::OnDisk, &mixnet)?;
        let (population, positions) = Population::recorded(&self.traffic, senders, receivers, known)?;
        if let Some(name) = population.absent.senders.first() {
            return Err(Error::setting(format!("senders.{name}"), "the trace has no sender of this name"));
        }
        population.check_names(&mixnet.names)?;
        Model::of_recorded(
            &mixnet,
            &population,
            &Participants::recorded(senders.len(), &positions, self.open),
            &[],
        )
    }
}
