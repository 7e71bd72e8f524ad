//! The tasks of a disclosure experiment.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::attacks::{Noise, Strike};
use super::campaign::{Campaign, Method};
use super::rounds::Rounds;
use super::scoring::{Detail, Verdict};
use super::traffic::{Mixer, Synthetic};
use super::truth::Truth;
use super::{behaviour, theory};
use crate::experiment::Attack;
use crate::task::{self, Blob, decode, encode};
use crate::{Error, Result, Seed, analysis};

/// One task of a disclosure experiment.
#[derive(Serialize, Deserialize)]
pub(crate) struct Work(pub(super) Job);

/// All but `Repeat` have the rounds as their first input, and any truth as their second.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Job {
    /// An attack on the first `rounds` rounds. Answers with a [`Verdict`].
    Attack { strike: Strike, rounds: usize, detail: Detail },
    /// The closed formulas at every checkpoint.
    Theory { threshold: Option<u32> },
    /// How senders use the rounds.
    Behaviour { threshold: Option<u32> },
    /// The whole experiment on another draw of synthetic traffic. Answers with its curves.
    Repeat { traffic: Synthetic, mixer: Mixer, method: Method, seed: Seed },
}

fn malformed() -> Error {
    Error::Malformed("the inputs do not fit this disclosure task".into())
}

fn open(inputs: &[Blob]) -> Result<(Arc<Rounds>, Option<Arc<Truth>>)> {
    let rounds = inputs.first().ok_or_else(malformed)?.prepared(|bytes| {
        Some(decode::<Rounds>(bytes)?).filter(Rounds::is_well_formed).ok_or_else(malformed)
    })?;
    let prepare = |bytes: &[u8]| {
        Some(decode::<Truth>(bytes)?).filter(|truth| truth.fits(&rounds)).ok_or_else(malformed)
    };
    let truth = inputs.get(1).map(|blob| blob.prepared(prepare)).transpose()?;
    Ok((rounds, truth))
}

impl task::Work for Work {
    const TAG: u8 = 3;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        match self.0 {
            Job::Attack { strike, rounds: count, detail } => {
                let (rounds, truth) = open(inputs)?;
                if !(1..=rounds.count()).contains(&count) || strike.receivers.end > rounds.received.columns()
                {
                    return Err(malformed());
                }
                let view = rounds.view(count);
                let Some(truth) = truth else {
                    return encode(&Verdict::jackknifed(&strike, &view, &detail)?);
                };
                let profiles = truth.after(&rounds, count);
                let predicts = strike.attack == Attack::Lsda && strike.receivers.start == 0;
                let noise = predicts.then(|| Noise::new(&rounds, &view, &profiles.uniformities()));
                encode(&Verdict::scored(&strike, &view, &detail, &profiles, noise.as_ref())?)
            }
            Job::Theory { threshold } => {
                let (rounds, truth) = open(inputs)?;
                let truth = truth.ok_or_else(malformed)?;
                let steady =
                    theory::steady_senders(&rounds.sent).unwrap_or_else(|| vec![true; rounds.sent.columns()]);
                let predict = |count| theory::predict(&rounds, &truth, &steady, threshold, count);
                encode(&rounds.checkpoints().into_iter().map(predict).collect::<Vec<_>>())
            }
            Job::Behaviour { threshold } => {
                let (rounds, truth) = open(inputs)?;
                encode(&behaviour::describe(&rounds, truth.as_deref(), threshold))
            }
            Job::Repeat { traffic, mixer, method, seed } => {
                let mut campaign = Campaign::new(traffic.draw(mixer, seed)?, mixer, &method, None)?;
                analysis::complete(&mut campaign, task::Task::compute::<Self>)?;
                encode(&campaign.curves())
            }
        }
    }
}
