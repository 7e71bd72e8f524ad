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
    /// How the attacks went through a network. None for the rounds of one batch mix.
    #[serde(default)]
    pub network: Option<Network>,
    /// The rounds observed. Through a network, each packet delivered is one.
    pub rounds: u64,
    /// The seconds from the first message to the end, if there is a clock.
    #[serde(default)]
    pub duration: Option<f64>,
    /// The median and the 99th percentile of a real message's latency, in seconds, if they are known.
    #[serde(default)]
    pub latency: Option<[f64; 2]>,
    /// The real messages that entered them.
    pub messages: u64,
    /// The dummies or the cover that entered them, in messages.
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
    /// Only in results of release 0.1: whether `em` guessed that receipts in users' own rounds are replies.
    pub replies: bool,
    /// The share of self-addressed messages that `em` was told, if it ran and was told one.
    #[serde(default)]
    pub self_share: Option<f64>,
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

/// What qualifies attacks through a network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// Whether the likely senders of each output are approximate, which biases `lsda` a little.
    pub approximate: bool,
    /// Whether `em` worked on sums, since the packets were too many to fit one by one.
    pub em_on_sums: bool,
    /// The share of all packets that was simulated. Below 1, the rest was worked out from them.
    pub simulated: f64,
    /// Whether routes are free, so that their rules would tell a real adversary more.
    pub ignores_routes: bool,
    /// Whether the traffic has replies, which were left out.
    pub ignores_replies: bool,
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
    /// LSDA's predicted error at each checkpoint.
    pub predictions: Vec<Predictions>,
    /// The error that counts as exposed.
    pub target_error: f64,
    /// The rounds that LSDA is predicted to need for it, where that can be told to within a third.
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
    pub reached_target: Option<u64>,
    /// Its error at each checkpoint (Figure 3).
    pub curve: Vec<Point>,
}

/// An attack's result after some rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// The rounds observed.
    pub rounds: u64,
    /// The seconds since the first message.
    #[serde(default)]
    pub time: Option<f64>,
    /// The mean squared error of a profile.
    pub mse: f64,
    /// The standard error of that mean over repeats, if there are several.
    pub error: Option<f64>,
    /// The share of senders whose top contact is found.
    pub top_found: f64,
    /// The share of all senders who are exposed: their top contact is found here and at every later point.
    #[serde(default)]
    pub exposed: Option<f64>,
    /// The same share of the steady senders.
    #[serde(default)]
    pub steady_exposed: Option<f64>,
}

/// The rounds that LSDA needs if traffic goes on as it was, under each output model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoundsNeeded {
    /// If senders draw a receiver for each message.
    pub multinomial: u64,
    /// If they draw one for each round.
    pub max_variance: u64,
    /// If they go on choosing as they did.
    #[serde(default)]
    pub expected: Option<u64>,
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
    /// The error of that share, if there is no truth: 2.1 of them either way make a 95% interval. None
    /// where the attack's bias is not known.
    pub error: Option<f64>,
    /// The true share.
    pub true_probability: Option<f64>,
    /// The squared error of her whole profile.
    pub mse: Option<f64>,
    /// That of the background guess.
    pub background_mse: Option<f64>,
}

impl Outcome {
    /// The first point of the curve at which half of the steady senders are exposed.
    pub fn half_exposed(&self) -> Option<&Point> {
        self.curve.iter().find(|point| point.steady_exposed.is_some_and(|share| share >= 0.5))
    }
}

impl Evaluation {
    /// The attack that exposes half of the steady senders first, or else the most of them.
    pub fn quickest(&self) -> Option<&Outcome> {
        let when = |outcome: &Outcome| outcome.half_exposed().map_or(u64::MAX, |point| point.rounds);
        self.attacks.iter().min_by(|a, b| when(a).cmp(&when(b)).then(b.top_found.total_cmp(&a.top_found)))
    }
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
            (Measure::TimeToExposure, evaluation.and_then(|all| all.quickest()?.half_exposed()?.time)),
            (Measure::Overhead, (self.messages > 0).then(|| self.dummies as f64 / self.messages as f64)),
            (Measure::LatencyP50, self.latency.map(|[median, _]| median)),
            (Measure::LatencyP99, self.latency.map(|[_, high]| high)),
            (Measure::LsdaMse, lsda.map(|lsda| lsda.mse)),
            (Measure::BackgroundMse, evaluation.map(|evaluation| evaluation.background_mse)),
            (Measure::Rounds, Some(self.rounds as f64)),
        ]
    }

    fn lower_bound(&self, measure: Measure) -> Option<f64> {
        let quickest =
            self.evaluation.as_ref()?.quickest().filter(|outcome| outcome.half_exposed().is_none())?;
        quickest.curve.last()?.time.filter(|_| measure == Measure::TimeToExposure)
    }

    fn caveats(&self) -> Vec<String> {
        let network = self.network.iter().flat_map(|network| {
            [
                (network.simulated < 1.0, "thinned"),
                (network.approximate, "approximate"),
                (network.em_on_sums, "em on sums"),
                (network.ignores_routes, "rules of routes unused"),
                (network.ignores_replies, "replies unused"),
            ]
        });
        let caveats = network.chain(self.caveats_of_scores().into_iter().flatten());
        caveats.filter(|(holds, _)| *holds).map(|(_, caveat)| caveat.to_owned()).collect()
    }
}

impl Findings {
    fn caveats_of_scores(&self) -> Option<[(bool, &'static str); 4]> {
        let evaluation = self.evaluation.as_ref()?;
        let ran = |attack| evaluation.attacks.iter().any(|outcome| outcome.attack == attack);
        // Results that were stored before exposure was followed have no shares.
        let quickest =
            evaluation.quickest().filter(|outcome| outcome.curve.iter().all(|point| point.exposed.is_some()));
        let half = quickest.and_then(Outcome::half_exposed);
        let is_at = |point: Option<&Point>| half.is_some() && half == point;
        let unidentified = self.rank.is_some_and(|rank| rank.unidentifiable > 0);
        Some([
            (!ran(Attack::Em), "em not run"),
            (unidentified && self.strongest == Attack::Lsda, "lsda undetermined"),
            (quickest.is_some() && half.is_none(), "not exposed by the end"),
            (is_at(quickest.and_then(|outcome| outcome.curve.first())), "exposed at the first checkpoint"),
        ])
    }
}
