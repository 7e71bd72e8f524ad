//! The tasks of a disclosure experiment.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::network;
use super::on_rounds::{attack, malformed, predict};
use super::repeat::Repeat;
use super::results::Request;
use crate::Result;
use crate::disclosure::behaviour;
use crate::disclosure::rounds::Rounds;
use crate::disclosure::scoring::Estimate;
use crate::disclosure::truth::Truth;
use crate::disclosure::uncertainty::Reruns;
use crate::task::{self, Blob, decode, encode};

/// The first three have the rounds as their first input, and any truth as their second.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Answers with [`Estimates`].
    Attack(Request),
    /// The closed formulas at every checkpoint.
    Theory { threshold: Option<u32>, checkpoints: u32 },
    /// How senders use the rounds.
    Behaviour { threshold: Option<u32> },
    /// On the rounds and some estimated profiles.
    Reruns(Reruns),
    /// On a scenario.
    Repeat(Box<Repeat>),
    /// A task of an attack through a network.
    Network(network::Work),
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
            Self::Reruns(reruns) => {
                let [rounds, profiles] = inputs else { return Err(malformed()) };
                let rounds = open(std::slice::from_ref(rounds))?.0;
                let profiles = profiles.prepared(decode::<Vec<Vec<Estimate>>>)?;
                encode(&reruns.compute(&rounds, &profiles).ok_or_else(malformed)??)
            }
            Self::Repeat(repeat) => {
                encode(&repeat.compute(&*inputs.first().ok_or_else(malformed)?.prepared(decode)?)?)
            }
        }
    }
}
