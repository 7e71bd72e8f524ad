//! The `[disclosure]` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::network::require;
use super::{Experiment, Ignored, Kind, Mix, Names, Network};
use crate::Result;

/// The long-term attacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Disclosure {
    /// The attacks to run side by side.
    pub attacks: Vec<Attack>,
    /// The mean squared error at which a profile counts as exposed, for the rounds needed.
    pub target_error: f64,
    /// Senders whose whole profiles are written even when `profiles.csv` is too large for all.
    pub targets: Vec<String>,
    /// Messages that senders add and the mix drops. They do not count toward its threshold.
    pub dummies: Dummies,
    /// The share of real messages that users address to themselves, as `em` is told it. By default the
    /// true one, or 0 if the links are not known.
    pub self_share: Option<f64>,
    /// In place of `self_share`: false for a share of 0, or true to leave it to `em`, which then takes
    /// quick replies for messages to oneself.
    pub self_addressed: Option<bool>,
    /// The number of evenly spaced moments at which the attacks run.
    pub checkpoints: u32,
    /// How synthetic senders choose receivers. By default `multinomial`.
    pub output_model: Option<OutputModel>,
    /// Another name for `traffic.skew`.
    pub skew: Option<f64>,
    /// How many times synthetic traffic is drawn. The curve is their mean. By default 1.
    pub repeats: Option<u32>,
    /// Through a network, the most packets to simulate. Longer traffic is thinned to them. By default
    /// all of up to 200 million, and else 20 million.
    pub simulated_packets: Option<u64>,
    /// The most receivers that one task of `sda` or `background` takes. `lsda` gets no more tasks.
    pub receivers_per_task: u32,
}

impl Default for Disclosure {
    fn default() -> Self {
        Self {
            attacks: Attack::ALL.to_vec(),
            target_error: 0.01,
            targets: Vec::new(),
            dummies: Dummies::default(),
            self_share: None,
            self_addressed: None,
            checkpoints: 10,
            output_model: None,
            skew: None,
            repeats: None,
            simulated_packets: None,
            receivers_per_task: 20_000,
        }
    }
}

/// A way to estimate senders' profiles from what entered and left each round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Attack {
    /// Least squares, with the minimum-norm solution where there are many.
    Lsda,
    /// Least squares with each profile a probability distribution.
    Constrained,
    /// Expectation maximisation, in which each round is explained by what the others taught.
    Em,
    /// The classic statistical disclosure attack, with a measured background.
    Sda,
    /// The guess that everyone writes to receivers at their overall frequencies.
    Background,
}

impl Attack {
    /// Every attack.
    pub const ALL: [Self; 5] = [Self::Lsda, Self::Constrained, Self::Em, Self::Sda, Self::Background];

    /// Its name in experiment files and tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lsda => "lsda",
            Self::Constrained => "constrained",
            Self::Em => "em",
            Self::Sda => "sda",
            Self::Background => "background",
        }
    }
}

/// How a sender spreads the messages of one round over her contacts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OutputModel {
    /// She draws a receiver for each message.
    Multinomial,
    /// She draws one receiver for all of them.
    MaxVariance,
}

/// Each sender's dummies in a round are a Poisson number, whose mean is the sum of two parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dummies {
    /// The same for every sender.
    pub per_round: f64,
    /// This many for each real message that she sends in an average round.
    pub per_message: f64,
}

impl Dummies {
    /// Whether any are sent.
    pub fn any(self) -> bool {
        self.per_round > 0.0 || self.per_message > 0.0
    }
}

impl Disclosure {
    /// Without what one draw's curves do not depend on, so that a run with more repeats reuses its tasks.
    pub(crate) fn of_one_draw(&self) -> Self {
        Self {
            targets: Vec::new(),
            target_error: Self::default().target_error,
            repeats: None,
            ..self.clone()
        }
    }

    /// The share of self-addressed messages that `em` is told, where `known` is the default.
    pub(crate) fn told_self_share(&self, known: f64) -> Option<f64> {
        match self.self_addressed {
            Some(true) => None,
            Some(false) => Some(0.0),
            None => self.self_share.or(Some(known)),
        }
    }

    fn validate(&self) -> Result<()> {
        let Self { attacks, dummies, .. } = self;
        let all_differ = attacks.iter().enumerate().all(|(index, attack)| !attacks[..index].contains(attack));
        let rules = [
            ("attacks", !attacks.is_empty() && all_differ, "list at least one attack, and each only once"),
            ("target_error", (1e-12..=2.0).contains(&self.target_error), "give an error from 1e-12 to 2"),
            ("targets", self.targets.len() <= 1000, "name at most 1000 senders"),
            ("dummies.per_round", (0.0..=1e3).contains(&dummies.per_round), "give from 0 to 1000"),
            ("dummies.per_message", (0.0..=1e3).contains(&dummies.per_message), "give from 0 to 1000"),
            (
                "self_share",
                self.self_share.is_none_or(|share| (0.0..=1.0).contains(&share)),
                "give from 0 to 1",
            ),
            (
                "self_share",
                self.self_share.zip(self.self_addressed).is_none(),
                "remove it, or self_addressed",
            ),
            ("checkpoints", (1..=1000).contains(&self.checkpoints), "give from 1 to 1000"),
            ("skew", self.skew.is_none_or(|skew| (0.0..=5.0).contains(&skew)), "give from 0 to 5"),
            ("repeats", self.repeats.is_none_or(|n| (1..=10_000).contains(&n)), "give from 1 to 10000"),
            ("simulated_packets", self.simulated_packets != Some(0), "give at least 1"),
            ("receivers_per_task", self.receivers_per_task >= 1, "give at least 1"),
        ];
        rules
            .into_iter()
            .try_for_each(|(key, holds, cure)| require(holds, &format!("disclosure.{key}"), cure))
    }
}

impl Experiment {
    /// Whether the network is one batch mix and nothing else, so that attacks can work on its rounds.
    pub(crate) fn has_rounds(&self) -> bool {
        let Self { network, traffic, .. } = self;
        let bare: Option<Network> = serde_json::from_value(serde_json::json!({ "mix": network.mix })).ok();
        matches!(network.mix, Mix::Threshold { .. } | Mix::Timed { .. } | Mix::Pool { .. })
            && network.mixes.as_ref().map_or(1, Names::count) == 1
            && bare == Some(Network { mixes: None, weights: Default::default(), ..network.clone() })
            && (self.routing.is_none() && traffic.trace.is_none())
            && (traffic.cover.is_none()
                && traffic.clients.is_none()
                && traffic.packets.is_none()
                && traffic.replies.is_none())
    }

    /// Refuses settings that a disclosure attack could not use, or would silently ignore.
    pub(super) fn validate_disclosure(&self) -> Result<()> {
        let Self { disclosure, traffic, .. } = self;
        disclosure.validate()?;
        match self.kind {
            Kind::Infer | Kind::Calibrate => return Ok(()),
            Kind::Disclose => {}
        }
        let is_real = traffic.messages.is_none() && traffic.duration.is_none();
        let has_rounds = self.has_rounds();
        let (has_no_links, unset) =
            (traffic.observed.is_some() || traffic.trace.is_some(), Disclosure::default());
        let lacks_em = !disclosure.attacks.contains(&Attack::Em);
        let no_truth = "without links there is no error to follow over time; remove this";
        let only_em = "only em reads this; remove it, or add em to disclosure.attacks";
        let all_of_it = "the attacks watch this traffic from its start to its end; remove this";
        let made_up = "only synthetic traffic has this setting; remove it";
        let misplaced = [
            (
                "traffic.top_senders",
                traffic.observed.is_some() && traffic.top_senders.is_some(),
                "without links, the other senders' messages cannot be taken out; remove this",
            ),
            (
                "disclosure.dummies",
                !has_rounds && disclosure.dummies.any(),
                "these are for one batch mix alone; give traffic.cover instead",
            ),
            (
                "disclosure.output_model",
                !has_rounds && disclosure.output_model.is_some(),
                "it needs the rounds of one batch mix; give traffic.packets instead",
            ),
            (
                "disclosure.receivers_per_task",
                !has_rounds && disclosure.receivers_per_task != unset.receivers_per_task,
                "tasks through a network are stretches of time; remove this",
            ),
            (
                "disclosure.simulated_packets",
                (has_rounds || has_no_links) && disclosure.simulated_packets.is_some(),
                "only traffic that is simulated through a network can be thinned; remove this",
            ),
            (
                "adversary.ignores",
                !self
                    .adversary
                    .ignores
                    .iter()
                    .all(|ignored| matches!(ignored, Ignored::Replies | Ignored::Packets)),
                "the attacks start with no knowledge of senders; remove this",
            ),
            ("traffic.running", (has_rounds || !has_no_links) && traffic.running.is_some(), all_of_it),
            ("traffic.window", (has_rounds || !has_no_links) && traffic.window.is_some(), all_of_it),
            ("disclosure.output_model", is_real && disclosure.output_model.is_some(), made_up),
            ("disclosure.skew", is_real && disclosure.skew.is_some(), made_up),
            (
                "disclosure.skew",
                disclosure.skew.and(traffic.skew).is_some(),
                "traffic.skew says the same; remove one",
            ),
            ("disclosure.repeats", is_real && disclosure.repeats.is_some(), made_up),
            (
                "disclosure.dummies",
                traffic.observed.is_some() && disclosure.dummies.any(),
                "observations already hold whatever dummies were sent; remove this",
            ),
            (
                "disclosure.target_error",
                has_no_links && disclosure.target_error != unset.target_error,
                no_truth,
            ),
            ("disclosure.checkpoints", has_no_links && disclosure.checkpoints != unset.checkpoints, no_truth),
            ("disclosure.self_share", lacks_em && disclosure.self_share.is_some(), only_em),
            ("disclosure.self_addressed", lacks_em && disclosure.self_addressed.is_some(), only_em),
        ];
        misplaced.into_iter().try_for_each(|(key, wrong, cure)| require(!wrong, key, cure))
    }
}
