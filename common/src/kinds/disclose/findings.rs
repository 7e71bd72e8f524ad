//! What a disclosure experiment found.

use serde::{Deserialize, Serialize};

use crate::disclosure::{Behaviour, Predictions};
use crate::experiment::Attack;
use crate::finding::{Finding, Status};
use crate::input::FileSummary;
use crate::measure::Measure;

/// What long-term attacks learned of senders' profiles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// What was read from the file. None for synthetic traffic.
    pub read: Option<FileSummary>,
    /// The rounds observed.
    pub rounds: u32,
    /// The real messages that entered them.
    pub messages: u64,
    /// The dummies that entered them.
    pub dummies: u64,
    /// The senders in them.
    pub senders: u32,
    /// The receivers.
    pub receivers: u32,
    /// The senders that means are taken over: active, long-lived and early.
    pub steady: u32,
    /// True if no sender is all three, so that every sender counts as steady.
    pub all_steady: bool,
    /// How far the rounds determine least-squares profiles. None if `lsda` did not run.
    pub rank: Option<Rank>,
    /// Whether `em` took users' receipts in their own rounds for replies, and not for messages to
    /// themselves.
    pub replies: bool,
    /// The errors against the true profiles. None if only sends and receipts were observed.
    pub evaluation: Option<Evaluation>,
    /// The attack that `exposed` comes from: the one with the least error, or with no truth the one
    /// that is usually best.
    pub strongest: Attack,
    /// The senders whom it exposes most, at most 20.
    pub exposed: Vec<Exposed>,
    /// How senders use the rounds. None in a run that stopped early.
    pub behaviour: Option<Behaviour>,
    /// If `profiles.csv` is cut short: the receivers that it lists for a sender who is no target.
    pub listed_receivers: Option<u32>,
}

/// The rank of the matrix of messages sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rank {
    /// The rank.
    pub rank: u32,
    /// The senders whose least-squares profiles the rounds do not determine.
    pub unidentifiable: u32,
}

/// The attacks against the truth. Errors are means over the steady senders seen so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// The attacks asked for, the strongest first.
    pub attacks: Vec<Outcome>,
    /// The final error of guessing the overall receiver frequencies.
    pub background_mse: f64,
    /// The share of steady senders whose top contact that guess finds.
    pub background_top_found: f64,
    /// LSDA's predicted error at each tenth of the rounds.
    pub predictions: Vec<Predictions>,
    /// The error that counts as exposed.
    pub target_error: f64,
    /// The rounds that LSDA is predicted to need for it.
    pub rounds_needed: Option<RoundsNeeded>,
    /// The draws of synthetic traffic that errors are averaged over; 1 for a log.
    pub repeats: u32,
}

/// How well one attack did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The attack.
    pub attack: Attack,
    /// Its error after all rounds.
    pub mse: f64,
    /// The share of steady senders whose top contact it finds after all rounds.
    pub top_found: f64,
    /// The first point of the curve from which its error stays within the target.
    pub reached_target: Option<u32>,
    /// Its error at each tenth of the rounds (Figure 3).
    pub curve: Vec<Point>,
}

/// An attack's result after some rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// The rounds observed.
    pub rounds: u32,
    /// The mean squared error of a profile.
    pub mse: f64,
    /// The standard error of that mean over repeats, if there are several.
    pub error: Option<f64>,
    /// The share of senders whose top contact is found.
    pub top_found: f64,
}

/// The rounds that LSDA needs if traffic goes on as it was, under each output model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoundsNeeded {
    /// If senders draw a receiver for each message.
    pub multinomial: u64,
    /// If they draw one for each round.
    pub max_variance: u64,
}

/// One sender, and what the strongest attack says of her.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exposed {
    /// Her name.
    pub sender: String,
    /// Her messages.
    pub messages: u64,
    /// Her top contact, by the attack.
    pub contact: String,
    /// The share of her messages that the attack gives that contact.
    pub probability: f64,
    /// The standard error of that share, if there is no truth.
    pub error: Option<f64>,
    /// The true share.
    pub true_probability: Option<f64>,
    /// The squared error of her whole profile.
    pub mse: Option<f64>,
    /// That of the background guess.
    pub background_mse: Option<f64>,
}

impl Finding for Findings {
    fn status(&self) -> Status {
        Status::Done
    }

    fn measures(&self) -> Vec<(Measure, Option<f64>)> {
        let evaluation = self.evaluation.as_ref();
        let attacks = evaluation.map_or(&[][..], |evaluation| &evaluation.attacks);
        let lsda = attacks.iter().find(|outcome| outcome.attack == Attack::Lsda);
        vec![
            (Measure::Mse, attacks.first().map(|strongest| strongest.mse)),
            (Measure::TopFound, attacks.first().map(|strongest| strongest.top_found)),
            (Measure::LsdaMse, lsda.map(|lsda| lsda.mse)),
            (Measure::BackgroundMse, evaluation.map(|evaluation| evaluation.background_mse)),
            (Measure::Rounds, Some(self.rounds.into())),
        ]
    }
}
