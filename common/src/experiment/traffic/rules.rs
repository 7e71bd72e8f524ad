//! Which keys of the traffic go together, and with which networks.

use super::{MAX_MESSAGES, Traffic};
use crate::experiment::network::require;
use crate::experiment::{Experiment, Ignored, Kind, Mix, Sees};
use crate::{Hint, Result};

const SYNTHETIC_ONLY: &str = "only synthetic traffic has this setting; remove it";
const SIMULATED_ONLY: &str = "this spoils a simulated capture, and a file's flaws are estimated; remove it";

/// Refuses the first key of `traffic` whose condition holds.
fn refuse(rules: &[(&str, bool, &str)]) -> Result<()> {
    rules.iter().try_for_each(|&(key, wrong, cure)| require(!wrong, &format!("traffic.{key}"), cure))
}

impl Traffic {
    fn validate_source(&self, kind: Kind) -> Result<()> {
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
        let (trace, observed) = (self.trace.is_some(), self.observed.is_some());
        let no_observations = ("observed", observed, "only disclose reads this; give trace or log");
        match kind {
            Kind::Infer => refuse(&[no_observations]),
            Kind::Calibrate => refuse(&[
                no_observations,
                ("trace", trace, "a calibration simulates its traces; give messages"),
            ]),
            Kind::Disclose => {
                let whole = "the attacks watch all of the traffic; remove it";
                refuse(&[
                    ("missed", self.missed.is_some(), whole),
                    ("doubled", self.doubled.is_some(), whole),
                    ("clock_offset", self.clock_offset.is_some(), whole),
                ])
            }
        }
    }

    /// Refuses the keys that the source does not read.
    fn validate_keys(&self) -> Result<()> {
        let synthetic = self.messages.is_some() || self.duration.is_some();
        let (trace, observed) = (self.trace.is_some(), self.observed.is_some());
        let simulated = !trace && !observed;
        refuse(&[
            ("columns", self.columns.is_some() && synthetic, "there is no file to have columns; remove it"),
            (
                "top_senders",
                self.top_senders.is_some() && (synthetic || trace),
                "only a log has this setting",
            ),
            ("senders", self.senders.is_some() && !synthetic, SYNTHETIC_ONLY),
            ("receivers", self.receivers.is_some() && !synthetic && !trace, SYNTHETIC_ONLY),
            ("contacts", self.contacts.is_some() && !synthetic, SYNTHETIC_ONLY),
            ("contact_skew", self.contact_skew.is_some() && !synthetic, SYNTHETIC_ONLY),
            ("skew", self.skew.is_some() && !synthetic, SYNTHETIC_ONLY),
            (
                "rate",
                self.rate.is_some() && !(synthetic || trace || observed && self.clients.is_some()),
                SYNTHETIC_ONLY,
            ),
            (
                "rate",
                self.rate.is_some() && trace && self.running == Some(false) && self.clients.is_none(),
                "a trace that starts empty needs no steady rate; remove it",
            ),
            ("duration", self.duration.is_some() && self.rate.is_none(), "give a rate as well"),
            ("known_mixes", self.known_mixes.is_some() && trace, "list the mixes under [senders] instead"),
            ("clients", self.clients.is_some() && self.cover.is_some(), "give either cover or clients"),
            (
                "clients",
                self.clients.is_some() && !simulated && self.rate.is_none(),
                "a trace does not show how many packets are real; give rate as well",
            ),
            (
                "clients.idle",
                self.clients.is_some_and(|clients| clients.idle.is_some() && clients.slots.is_none()),
                "there are no slots to be idle; give slots, or remove it",
            ),
            (
                "replies",
                self.replies.is_some() && !simulated,
                "a file does not say which rows are replies; remove it",
            ),
            ("missed", self.missed.is_some() && !simulated, SIMULATED_ONLY),
            ("doubled", self.doubled.is_some() && !simulated, SIMULATED_ONLY),
            ("clock_offset", self.clock_offset.is_some() && !simulated, SIMULATED_ONLY),
        ])?;
        let late = self.window.is_some_and(|window| window.start.0 > 0.0);
        let outlasts = self.window.zip(self.duration).is_some_and(|(window, time)| window.end.0 > time.0);
        refuse(&[
            (
                "window",
                self.window.is_some_and(|window| window.start.0 >= window.end.0),
                "give a start before the end",
            ),
            ("window", outlasts, "the traffic runs from 0 to traffic.duration; give a window within that"),
            (
                "running",
                simulated && late && self.running == Some(false),
                "the window opens after the traffic began; remove it",
            ),
            (
                "running",
                self.log.is_some() && !late && self.running == Some(true),
                "a log starts with empty mixes; give a window that opens later, in seconds after its first message",
            ),
        ])
    }

    pub(crate) fn validate_values(&self) -> Result<()> {
        let counts = [
            ("top_senders", self.top_senders),
            ("senders", self.senders),
            ("receivers", self.receivers),
            ("contacts", self.contacts),
            ("known_mixes", self.known_mixes),
            ("packets.count", self.packets.map(|packets| packets.count)),
        ];
        for (key, count) in counts {
            let valid = count.is_none_or(|n| (1..=MAX_MESSAGES).contains(&n.into()));
            require(valid, &format!("traffic.{key}"), format!("give from 1 to {MAX_MESSAGES}"))?;
        }
        require(self.messages != Some(0), "traffic.messages", "give at least 1")?;
        let ranges = [
            ("rate", self.rate, 1e-9, 1e9),
            ("duration", self.duration.map(|time| time.0), 1e-9, 1e12),
            ("warm_up", self.warm_up.map(|time| time.0), 0.0, 1e12),
            ("skew", self.skew, 0.0, 5.0),
            ("contact_skew", self.contact_skew, 0.0, 5.0),
            ("cover.loop", self.cover.map(|cover| cover.loops), 0.0, 1e4),
            ("cover.drop", self.cover.map(|cover| cover.drops), 0.0, 1e4),
            ("clients.slots", self.clients.and_then(|clients| clients.slots), 1e-9, 1e9),
            ("clients.loop", self.clients.map(|clients| clients.loops), 0.0, 1e9),
            ("clients.drop", self.clients.map(|clients| clients.drops), 0.0, 1e9),
            ("packets.gap", self.packets.map(|packets| packets.gap.0), 0.0, 1e9),
            ("missed", self.missed, 0.0, 0.5),
            ("doubled", self.doubled, 0.0, 0.5),
            ("clock_offset", self.clock_offset.map(|time| time.0), 0.0, 1e6),
        ];
        ranges.into_iter().try_for_each(|(key, value, least, most): (_, _, f64, f64)| {
            let valid = value.is_none_or(|value| (least..=most).contains(&value));
            require(valid, &format!("traffic.{key}"), format!("give from {least} to {most}"))
        })
    }
}

impl Experiment {
    /// Refuses a network, routing, senders, traffic or calibration that no run could use. It opens no file.
    pub(in crate::experiment) fn validate_scenario(&self) -> Result<()> {
        let Self { network, knowledge, traffic, .. } = self;
        network.validate()?;
        traffic.validate_source(self.kind)?;
        traffic.validate_keys()?;
        traffic.validate_values()?;
        self.calibration.validate()?;
        self.validate_combinations()?;
        let has_mixes = !network.groups().is_empty() || network.rewarded_set.is_some();
        require(has_mixes || self.kind.has_default_network(), "network", "give mixes, or layers")?;
        self.routing.iter().try_for_each(|routing| routing.validate(network))?;
        self.senders.iter().try_for_each(|(name, sender)| sender.validate(name))?;
        if let Some((name, _)) = self.senders.iter().find(|(_, sender)| sender.activity.is_some()) {
            require(
                traffic.log.is_none(),
                &format!("senders.{name}.activity"),
                "the log gives it; remove it",
            )?;
        }
        require(
            !knowledge.profiles_from_log || traffic.log.is_some(),
            "knowledge.profiles_from_log",
            "there is no traffic.log; remove it",
        )
    }

    /// The first key that keeps the adversary from seeing every packet from end to end.
    fn gap_in_the_trace(&self) -> Option<&'static str> {
        let Self { network, traffic, adversary, .. } = self;
        let gaps = [
            ("network.loss", network.loss.is_some_and(|loss| loss > 0.0)),
            ("network.dummies", network.dummies.is_some()),
            ("adversary.sees", adversary.sees == Sees::Edges),
            ("traffic.running", traffic.running == Some(true)),
            ("traffic.window", traffic.window.is_some()),
            ("traffic.missed", traffic.missed.is_some_and(|share| share > 0.0)),
            ("traffic.doubled", traffic.doubled.is_some_and(|share| share > 0.0)),
            ("traffic.clock_offset", traffic.clock_offset.is_some_and(|time| time.0 > 0.0)),
        ];
        gaps.into_iter().find(|gap| gap.1).map(|gap| gap.0)
    }

    /// Refuses features that the adversary's model cannot hold together.
    fn validate_combinations(&self) -> Result<()> {
        let Self { network, traffic, adversary, .. } = self;
        let apart = |key: &str, other: Option<&str>| {
            other.map_or(Ok(()), |other| {
                require(
                    false,
                    key,
                    format!("this cannot be analysed together with {other}; remove one of the two"),
                )
            })
        };
        if network.has_gateways() {
            apart("network.gateways", self.gap_in_the_trace())?;
        }
        if traffic.replies.is_some() {
            apart("traffic.replies", self.gap_in_the_trace())?;
            apart("traffic.replies", network.jitter.map(|_| "network.jitter"))?;
            let gateways = network.gateways.as_ref().and_then(|gateways| gateways.mix);
            let mut mixes = network.layer_mix.values().chain([&network.mix]).chain(&gateways);
            let memoryless = mixes.all(|mix| matches!(mix, Mix::Poisson { .. }));
            require(memoryless, "traffic.replies", "replies are modelled in poisson mixes only")?;
            let layered = network.layers.is_some() || network.rewarded_set.is_some();
            require(layered, "traffic.replies", "replies are modelled in layers only; give network.layers")?;
        }
        let infers = match self.kind {
            Kind::Infer | Kind::Calibrate => true,
            Kind::Disclose => false,
        };
        if infers && traffic.packets_per_message() > 1 && !adversary.ignores.contains(&Ignored::Packets) {
            let hidden = traffic.clients.map(|_| "traffic.clients").or(self.gap_in_the_trace());
            let cure =
                "Remove one of the two, or add \"packets\" to adversary.ignores, which overstates anonymity";
            let problem =
                |other| format!("with {other}, the trace does not show where a message begins. {cure}");
            require(hidden.is_none(), "traffic.packets", hidden.map(problem).unwrap_or_default())?;
        }
        Ok(())
    }
}
