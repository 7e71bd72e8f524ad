//! The plan of a disclosure experiment, and the answers so far.

use serde::{Deserialize, Serialize};

use super::attacks::{Strike, splits_by_receiver};
use super::evaluation::Curves;
use super::rounds::{POOL_TAIL, Rounds};
use super::scoring::{Detail, Verdict};
use super::theory::steady_senders;
use super::traffic::{Mixer, Synthetic, Traffic};
use super::work::{Job, Work};
use super::{Behaviour, Predictions};
use crate::analysis::Analysis;
use crate::experiment::{Attack, Disclosure, Experiment};
use crate::input::FileSummary;
use crate::table::Tables;
use crate::task::{Blob, Task, decode};
use crate::{Error, Hint, Result};

/// `lsda` and `constrained` hold a few matrices of senders × senders, of 800 MB each at this size.
const MOST_SENDERS_FOR_LEAST_SQUARES: usize = 10_000;
const MOST_SENDERS: usize = 100_000;
const MOST_PAIRS: usize = 10_000_000_000;
const MOST_POOL_ENTRIES: f64 = 1e8;

/// Each task of `lsda` inverts the same matrix, so more of them than this would waste the cluster.
const MOST_PARTS: usize = 64;

/// `profiles.csv` is whole up to this many pairs. Beyond, it lists a few receivers for each sender.
const MOST_PAIRS_LISTED: usize = 1_000_000;
const RECEIVERS_LISTED: usize = 20;

/// The settings that the attacks' results depend on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Method {
    pub(super) attacks: Vec<Attack>,
    self_addressed: Option<bool>,
    receivers_per_task: u32,
}

/// One attack after one number of rounds.
pub(super) struct Trial {
    pub(super) attack: Attack,
    pub(super) rounds: usize,
    senders: usize,
    parts_due: usize,
    verdict: Option<Verdict>,
}

impl Trial {
    /// The result, once all receivers are in it.
    pub(super) fn verdict(&self) -> Option<&Verdict> {
        self.verdict.as_ref().filter(|_| self.parts_due == 0)
    }
}

pub(super) struct Campaign {
    pub(super) settings: Disclosure,
    pub(super) senders: Vec<String>,
    pub(super) receivers: Vec<String>,
    pub(super) read: Option<FileSummary>,
    pub(super) has_truth: bool,
    /// The real messages of each sender.
    pub(super) messages: Vec<f64>,
    pub(super) dummies: u64,
    pub(super) steady: Vec<bool>,
    pub(super) all_steady: bool,
    /// The numbers of rounds that are attacked, the largest first.
    pub(super) checkpoints: Vec<usize>,
    pub(super) listed_receivers: Option<usize>,
    pub(super) trials: Vec<Trial>,
    pub(super) theory: Vec<Predictions>,
    pub(super) behaviour: Option<Behaviour>,
    pub(super) repeats: Vec<Curves>,
    jobs: Vec<Job>,
    /// The jobs' inputs, until the one wave has taken them.
    inputs: Option<Vec<Blob>>,
}

pub(crate) fn plan(experiment: &Experiment) -> Result<impl Analysis<Findings = super::Findings> + use<>> {
    let settings = &experiment.disclosure;
    let method = Method {
        attacks: settings.attacks.clone(),
        self_addressed: settings.self_addressed,
        receivers_per_task: settings.receivers_per_task,
    };
    let mixer = Mixer::of(experiment)?;
    let mut campaign = Campaign::new(Traffic::of(experiment, mixer)?, mixer, &method, Some(settings))?;
    for repeat in 1..settings.repeats.unwrap_or(1) {
        let (traffic, seed) = (Synthetic::of(experiment)?, Traffic::seed(experiment, repeat));
        campaign.jobs.push(Job::Repeat { traffic, mixer, method: method.clone(), seed });
    }
    Ok(campaign)
}

impl Campaign {
    /// Plans the attacks on `traffic`. Without `settings` it plans only what the curves need.
    pub(super) fn new(
        traffic: Traffic,
        mixer: Mixer,
        method: &Method,
        settings: Option<&Disclosure>,
    ) -> Result<Self> {
        check_size(&traffic, method)?;
        let Traffic { senders, receivers, rounds, truth, read } = traffic;
        let brief = Detail { receivers: Some(1), targets: Vec::new() };
        let full =
            settings.map_or(Ok(brief.clone()), |settings| detail(settings, &senders, receivers.len()))?;
        let messages = rounds.sent.column_sums(rounds.count());
        let entered: f64 = rounds.entered().row_sums().iter().sum();
        let steady = steady_senders(&rounds.sent);
        let mut inputs = vec![Blob::of(&rounds)?];
        inputs.extend(truth.as_ref().map(Blob::of).transpose()?);
        let mut campaign = Self {
            settings: settings.cloned().unwrap_or_default(),
            has_truth: truth.is_some(),
            dummies: (entered - messages.iter().sum::<f64>()) as u64,
            all_steady: steady.is_none(),
            steady: steady.unwrap_or_else(|| vec![true; senders.len()]),
            checkpoints: if truth.is_some() { rounds.checkpoints() } else { vec![rounds.count()] },
            listed_receivers: full.receivers,
            trials: Vec::new(),
            theory: Vec::new(),
            behaviour: None,
            repeats: Vec::new(),
            jobs: Vec::new(),
            inputs: Some(inputs),
            senders,
            receivers,
            read,
            messages,
        };

        // The final results come first, so that a run that stops early has them.
        method
            .attacks
            .iter()
            .for_each(|&attack| campaign.add_trial(&rounds, method, attack, rounds.count(), &full));
        let threshold = mixer.threshold();
        if campaign.has_truth {
            if !method.attacks.contains(&Attack::Background) {
                campaign.add_trial(&rounds, method, Attack::Background, rounds.count(), &brief);
            }
            campaign.jobs.push(Job::Theory { threshold });
        }
        campaign.jobs.extend(settings.map(|_| Job::Behaviour { threshold }));
        for count in campaign.checkpoints.clone().into_iter().skip(1) {
            method
                .attacks
                .iter()
                .for_each(|&attack| campaign.add_trial(&rounds, method, attack, count, &brief));
        }
        Ok(campaign)
    }

    fn add_trial(&mut self, rounds: &Rounds, method: &Method, attack: Attack, count: usize, detail: &Detail) {
        let receivers = self.receivers.len();
        let wanted = receivers.div_ceil(method.receivers_per_task.max(1) as usize).min(MOST_PARTS);
        let parts = if splits_by_receiver(attack) { wanted } else { 1 };
        let self_addressed = method.self_addressed.filter(|_| attack == Attack::Em);
        self.jobs.extend((0..parts).map(|part| {
            let receivers = receivers * part / parts..receivers * (part + 1) / parts;
            Job::Attack {
                strike: Strike { attack, receivers, self_addressed },
                rounds: count,
                detail: detail.clone(),
            }
        }));
        let senders = rounds.senders_seen(count);
        self.trials.push(Trial { attack, rounds: count, senders, parts_due: parts, verdict: None });
    }

    /// The result of `attack` after `rounds` rounds, if it is complete.
    pub(super) fn verdict(&self, attack: Attack, rounds: usize) -> Option<&Verdict> {
        self.trials.iter().find(|trial| (trial.attack, trial.rounds) == (attack, rounds))?.verdict()
    }
}

fn check_size(traffic: &Traffic, method: &Method) -> Result<()> {
    let (senders, receivers, rounds) = (traffic.senders.len(), traffic.receivers.len(), &traffic.rounds);
    let fewer = match traffic {
        Traffic { read: None, .. } => "give fewer traffic.senders",
        Traffic { truth: None, .. } => "cut the file to a shorter time",
        _ => "keep the most active with traffic.top_senders",
    };
    let is_least_squares = |attack: &Attack| matches!(attack, Attack::Lsda | Attack::Constrained);
    let rounds_held = 1.0 + libm::log(POOL_TAIL) / libm::log1p(-rounds.leave);
    let pool_entries =
        (rounds.entered().entries().len() as f64 * rounds_held).min((senders * rounds.count()) as f64);
    let problem = if senders > MOST_SENDERS || senders * receivers > MOST_PAIRS {
        format!(
            "{senders} senders and {receivers} receivers are over the limits of {MOST_SENDERS} senders and \
             {MOST_PAIRS} pairs; {fewer}"
        )
    } else if senders > MOST_SENDERS_FOR_LEAST_SQUARES && method.attacks.iter().any(is_least_squares) {
        format!(
            "lsda and constrained take at most {MOST_SENDERS_FOR_LEAST_SQUARES} senders, and there are {senders}; \
             {fewer}, or set disclosure.attacks = [\"em\", \"sda\", \"background\"]"
        )
    } else if rounds.leave < 1.0 && pool_entries > MOST_POOL_ENTRIES {
        format!(
            "this pool would hold {pool_entries:.0} pairs of a sender and a round, and the limit is \
             {MOST_POOL_ENTRIES}; {fewer}"
        )
    } else {
        return Ok(());
    };
    let is_log = traffic.read.is_some() && traffic.truth.is_some();
    Err(Error::setting("traffic", problem).with_hint(is_log.then_some(Hint::TopSenders)))
}

fn detail(settings: &Disclosure, senders: &[String], receivers: usize) -> Result<Detail> {
    let find = |name: &String| {
        senders.iter().position(|sender| sender == name).ok_or_else(|| {
            let problem =
                format!("{name:?} sends nothing in these rounds; the first sender is {:?}", senders[0]);
            Error::setting("disclosure.targets", problem)
        })
    };
    let mut targets = settings.targets.iter().map(find).collect::<Result<Vec<_>>>()?;
    targets.sort_unstable();
    if senders.len() * receivers <= MOST_PAIRS_LISTED || receivers <= RECEIVERS_LISTED {
        return Ok(Detail { receivers: None, targets: Vec::new() });
    }
    if targets.len() * receivers > 5 * MOST_PAIRS_LISTED {
        let most = 5 * MOST_PAIRS_LISTED / receivers;
        return Err(Error::setting(
            "disclosure.targets",
            format!("with {receivers} receivers, name at most {most}"),
        ));
    }
    Ok(Detail { receivers: Some(RECEIVERS_LISTED), targets })
}

impl Analysis for Campaign {
    type Findings = super::Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        let Some(inputs) = self.inputs.take() else { return Ok(Vec::new()) };
        let task = |job: &Job| {
            let inputs = if matches!(job, Job::Repeat { .. }) { Vec::new() } else { inputs.clone() };
            Task::new(&Work(job.clone()), inputs)
        };
        self.jobs.iter().map(task).collect()
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        let unfit = || Error::Malformed("an answer does not fit its disclosure task".into());
        match self.jobs.get(index).ok_or_else(unfit)? {
            Job::Attack { strike, rounds, detail } => {
                let is_asked = |trial: &&mut Trial| (trial.attack, trial.rounds) == (strike.attack, *rounds);
                let trial = self
                    .trials
                    .iter_mut()
                    .find(is_asked)
                    .filter(|trial| trial.parts_due > 0)
                    .ok_or_else(unfit)?;
                let part: Verdict = decode(answer)?;
                if !part.fits(trial.senders, self.receivers.len(), self.has_truth) {
                    return Err(unfit());
                }
                match &mut trial.verdict {
                    Some(verdict) => verdict.extend(part, detail),
                    None => trial.verdict = Some(part),
                }
                trial.parts_due -= 1;
            }
            Job::Theory { .. } => self.theory = decode(answer)?,
            Job::Behaviour { .. } => self.behaviour = Some(decode(answer)?),
            Job::Repeat { .. } => self.repeats.push(decode(answer)?),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Self::Findings>> {
        let Some(findings) = self.findings() else { return Ok(None) };
        self.write(&findings, tables)?;
        Ok(Some(findings))
    }
}
