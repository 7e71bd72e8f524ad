//! The tasks of a disclosure experiment.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::network;
use super::results::{Request, Results};
use super::traffic::{BatchMix, check_size, synthetic};
use crate::disclosure::attacks::Noise;
use crate::disclosure::rounds::Rounds;
use crate::disclosure::scoring::Estimates;
use crate::disclosure::truth::Truth;
use crate::disclosure::{Predictions, behaviour, theory, uncertainty};
use crate::experiment::{Attack, Disclosure};
use crate::task::{self, Blob, decode, encode};
use crate::{Error, Result, Seed};

/// The first three have the rounds as their first input, and any truth as their second.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Answers with [`Estimates`].
    Attack(Request),
    /// The closed formulas at every checkpoint.
    Theory { threshold: Option<u32>, checkpoints: u32 },
    /// How senders use the rounds.
    Behaviour { threshold: Option<u32> },
    /// The whole experiment on another draw of the scenario that is its input. Answers with its curves.
    Repeat { mix: BatchMix, settings: Box<Disclosure>, seed: Seed },
    /// A task of an attack through a network.
    Network(network::Work),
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

fn attack(request: &Request, rounds: &Rounds, truth: Option<&Truth>) -> Result<Estimates> {
    let Request { estimator, rounds: count, detail } = request;
    if !(1..=rounds.count()).contains(count) || estimator.receivers.end > rounds.received.columns() {
        return Err(malformed());
    }
    let Some(truth) = truth else { return uncertainty::estimate(estimator, rounds, detail) };
    let (view, profiles) = (rounds.view(*count), truth.after(rounds, *count));
    let predicts = estimator.attack == Attack::Lsda;
    let noise = predicts.then(|| Noise::new(rounds, &view, &profiles.uniformities()));
    Estimates::scored(estimator, detail, &profiles, |sink| estimator.run(&view, noise.as_ref(), sink))
}

fn predict(rounds: &Rounds, truth: &Truth, threshold: Option<u32>, checkpoints: u32) -> Vec<Predictions> {
    let steady = theory::steady_senders(&rounds.sent).unwrap_or_else(|| vec![true; rounds.sent.columns()]);
    let predict = |count| theory::predict(rounds, truth, &steady, threshold, count);
    rounds.checkpoints(checkpoints.min(1000) as usize).into_iter().map(predict).collect()
}

impl task::Work for Work {
    const TAG: u8 = 3;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        match self {
            Self::Network(work) => work.compute(inputs),
            Self::Attack(request) => {
                let (rounds, truth) = open(inputs)?;
                encode(&attack(&request, &rounds, truth.as_deref())?)
            }
            Self::Theory { threshold, checkpoints } => {
                let (rounds, truth) = open(inputs)?;
                encode(&predict(&rounds, truth.as_deref().ok_or_else(malformed)?, threshold, checkpoints))
            }
            Self::Behaviour { threshold } => {
                let (rounds, truth) = open(inputs)?;
                encode(&behaviour::describe(&rounds, truth.as_deref(), threshold))
            }
            Self::Repeat { mix, settings, seed } => {
                let scenario = inputs.first().ok_or_else(malformed)?.prepared(decode)?;
                let traffic = synthetic::draw(&scenario, settings.output_model, mix, seed)?;
                check_size(&traffic, &settings.attacks)?;
                let (rounds, truth) = (&traffic.rounds, traffic.truth.as_ref().ok_or_else(malformed)?);
                let (mut results, requests) = Results::ask(&settings, traffic.census(), false)?;
                for request in &requests {
                    results.add(request, attack(request, rounds, Some(truth))?)?;
                }
                results.theory = predict(rounds, truth, mix.threshold(), settings.checkpoints);
                encode(&results.curves())
            }
        }
    }
}
