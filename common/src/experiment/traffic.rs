//! The `[traffic]` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::network::require;
use super::{Experiment, Kind, Mix, Names, Seconds, Sees};
use crate::input::Columns;
use crate::{Hint, Result};

/// The most messages in one simulated observation, cover included.
pub const MAX_MESSAGES: u64 = 50_000_000;

/// Where the messages come from: one of `trace`, `log`, `messages`, `duration` and `observed`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Traffic {
    /// A file of links seen on the wire.
    pub trace: Option<PathBuf>,
    /// A file of who wrote to whom and when, to be sent through the network.
    pub log: Option<PathBuf>,
    /// For `disclose`: a file of sends and receipts with no links between them.
    pub observed: Option<PathBuf>,
    /// Which column of the file is which, and how its times are written.
    pub columns: Option<Columns>,
    /// Keep only this many of the log's most active senders.
    pub top_senders: Option<u32>,
    /// The number of synthetic messages, cover aside. The observation lasts until nothing more moves.
    pub messages: Option<u64>,
    /// The number of synthetic senders. By default those named in the experiment, or else a new one
    /// for each message.
    pub senders: Option<u32>,
    /// The number of receivers, seen or not. By default synthetic senders write to each other.
    pub receivers: Option<u32>,
    /// The number of receivers that each synthetic sender writes to.
    pub contacts: Option<u32>,
    /// Synthetic messages a second, from all senders together and cover aside. By default 1. With a
    /// running trace, its steady rate.
    pub rate: Option<f64>,
    /// How long synthetic traffic is observed, in place of `messages`.
    pub duration: Option<Seconds>,
    /// The number of mixes that each simulated sender knows, in each layer if there are layers.
    pub known_mixes: Option<u32>,
    /// Messages that clients send only to hide their real ones.
    pub cover: Option<Cover>,
    /// The time at each end of the observation that averages leave out. By default four times the
    /// mean time that a message spends in the network.
    pub warm_up: Option<Seconds>,
    /// Whether the mixes held messages when the trace began. By default no; in a trace, what it shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<bool>,
    /// When the capture ran. By default from its first row to its last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// The share of its rows that a simulated capture misses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missed: Option<f64>,
    /// The share of its rows that a simulated capture holds twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubled: Option<f64>,
    /// In a simulated capture, the clock of each mix is off by a time drawn from minus this to plus this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_offset: Option<Seconds>,
}

/// A stretch of time, on the clock of the trace.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// When it begins.
    pub start: Seconds,
    /// When it ends.
    pub end: Seconds,
}

/// Cover traffic, in messages for each real message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cover {
    /// Messages that return to their sender.
    #[serde(rename = "loop")]
    pub loops: f64,
    /// Messages to a random receiver, who discards them.
    #[serde(rename = "drop")]
    pub drops: f64,
}

impl Traffic {
    fn validate(&self, kind: Kind) -> Result<()> {
        let synthetic = self.messages.is_some() || self.duration.is_some();
        let sources = [
            ("trace", self.trace.is_some()),
            ("log", self.log.is_some()),
            ("observed", self.observed.is_some()),
            ("messages", self.messages.is_some()),
            ("duration", self.duration.is_some()),
        ];
        let given: Vec<_> = sources.iter().filter(|source| source.1).map(|source| source.0).collect();
        require(!given.is_empty(), "traffic", "give one of trace, log, messages and duration")?;
        require(given.len() == 1, "traffic", format!("give only one of {}", given.join(" and ")))
            .map_err(|error| error.with_hint(Hint::RemoveKey))?;

        let (trace, disclose) = (self.trace.is_some(), kind == Kind::Disclose);
        let made_up = "only synthetic traffic has this setting; remove it";
        let not_disclose = "only infer and calibrate have this setting; remove it";
        let misplaced = [
            ("trace", trace && kind == Kind::Calibrate, "a calibration simulates its traces; give messages"),
            ("trace", trace && disclose, "disclose reads a log, not a trace; give log or observed"),
            ("observed", self.observed.is_some() && !disclose, "only disclose reads this; give trace or log"),
            ("columns", self.columns.is_some() && synthetic, "there is no file to have columns; remove it"),
            (
                "top_senders",
                self.top_senders.is_some() && (synthetic || trace),
                "only a log has this setting",
            ),
            ("senders", self.senders.is_some() && !synthetic, made_up),
            ("receivers", self.receivers.is_some() && !synthetic && !trace, made_up),
            ("contacts", self.contacts.is_some() && !synthetic, made_up),
            ("rate", self.rate.is_some() && !synthetic && !trace, made_up),
            ("duration", self.duration.is_some() && self.rate.is_none(), "give a rate as well"),
            ("known_mixes", self.known_mixes.is_some() && trace, "list the mixes under [senders] instead"),
            ("known_mixes", self.known_mixes.is_some() && disclose, not_disclose),
            ("cover", self.cover.is_some() && disclose, not_disclose),
            ("warm_up", self.warm_up.is_some() && disclose, not_disclose),
        ];
        for (key, wrong, cure) in misplaced {
            require(!wrong, &format!("traffic.{key}"), cure)?;
        }

        let counts = [
            ("top_senders", self.top_senders),
            ("senders", self.senders),
            ("receivers", self.receivers),
            ("contacts", self.contacts),
            ("known_mixes", self.known_mixes),
        ];
        for (key, count) in counts {
            let cure = format!("give from 1 to {MAX_MESSAGES}");
            require(
                count.is_none_or(|n| (1..=MAX_MESSAGES).contains(&n.into())),
                &format!("traffic.{key}"),
                cure,
            )?;
        }
        let ordered = self.window.is_none_or(|window| window.start.0 < window.end.0);
        require(ordered, "traffic.window", "give a start that is before the end")?;
        require(self.messages != Some(0), "traffic.messages", "give at least 1")?;
        let within = |value: Option<f64>, least: f64, most: f64, key| {
            require(
                value.is_none_or(|x| (least..=most).contains(&x)),
                key,
                format!("give from {least} to {most:e}"),
            )
        };
        within(self.missed, 0.0, 0.5, "traffic.missed")?;
        within(self.doubled, 0.0, 0.5, "traffic.doubled")?;
        within(self.clock_offset.map(|time| time.0), 0.0, 1e6, "traffic.clock_offset")?;
        within(self.rate, 1e-9, 1e9, "traffic.rate")?;
        within(self.duration.map(|time| time.0), 1e-9, 1e12, "traffic.duration")?;
        within(self.warm_up.map(|time| time.0), 0.0, 1e12, "traffic.warm_up")?;
        within(self.cover.map(|cover| cover.loops), 0.0, 1e4, "traffic.cover.loop")?;
        within(self.cover.map(|cover| cover.drops), 0.0, 1e4, "traffic.cover.drop")
    }
}

impl Experiment {
    /// Refuses what no analysis takes into account.
    fn refuse_unsupported(&self) -> Result<()> {
        let Self { network, traffic, adversary, .. } = self;
        let uniform = network.mix_by_group().iter().any(|mix| matches!(mix, Mix::Uniform { .. }));
        let unsupported = [
            ("network.mix", uniform),
            ("network.layer_mix", !network.layer_mix.is_empty()),
            ("network.latencies", network.latencies.is_some()),
            ("network.jitter", network.jitter.is_some()),
            ("network.loss", network.loss.is_some()),
            ("network.dummies", network.dummies.is_some()),
            ("adversary.sees", adversary.sees == Sees::Edges),
            ("traffic.running", traffic.running.is_some()),
            ("traffic.window", traffic.window.is_some()),
            ("traffic.missed", traffic.missed.is_some()),
            ("traffic.doubled", traffic.doubled.is_some()),
            ("traffic.clock_offset", traffic.clock_offset.is_some()),
        ];
        unsupported.into_iter().try_for_each(|(key, given)| require(!given, key, "this cannot be analysed"))
    }

    /// Refuses a network, routing, senders, traffic or calibration that no run could use. It opens no file.
    pub(super) fn validate_scenario(&self) -> Result<()> {
        let Self { network, knowledge, traffic, .. } = self;
        network.validate()?;
        traffic.validate(self.kind)?;
        self.calibration.validate()?;
        self.refuse_unsupported()?;
        if self.kind == Kind::Disclose {
            return Ok(());
        }
        require(!network.groups().is_empty(), "network", "give mixes, or layers")?;
        if let Some(routing) = &self.routing {
            require(
                network.layers.is_none(),
                "routing",
                "a route takes one mix from each layer; remove [routing]",
            )?;
            routing.validate(network.mixes.as_ref().map_or(0, Names::count))?;
        }
        self.senders.iter().try_for_each(|(name, sender)| sender.validate(name))?;
        require(
            !knowledge.profiles_from_log || traffic.log.is_some(),
            "knowledge.profiles_from_log",
            "there is no traffic.log; remove it",
        )
    }
}
