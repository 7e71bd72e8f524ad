//! The tasks of the forward computation.

use serde::{Deserialize, Serialize};

use super::draws::Shuffle;
use super::flow::Flow;
use super::open::Reading;
use super::push;
use crate::inference::engines::work::{self, input};
use crate::inference::posterior::Algorithm;
use crate::inference::readout::{Band, Direction, Questions, Readings};
use crate::task::{Blob, encode};
use crate::{Result, Seed};

/// The first two have a [`Flow`] as their first input.
#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    /// The readings of the messages with these first nodes.
    Read { entries: Vec<u32>, questions: Questions, negligible: f64 },
    /// On the first nodes of some packets of `sender`, each with a weight: her real messages at each of so many
    /// `classes` of outputs. If their receivers say how often they are real, they do so as for the class `like`.
    Trace { sender: u32, like: Option<u32>, classes: u32 },
    /// On a [`Shuffle`]: contacts in so many independent states.
    Draw { seed: Seed, samples: u64 },
    /// The readings of some packets of an open trace.
    Open(Reading),
}

impl work::Job for Job {
    const ALGORITHM: Algorithm = Algorithm::Forward;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let flow = || input::<Flow>(inputs, 0);
        match self {
            Self::Open(reading) => encode(&reading.compute(inputs)?),
            Self::Read { entries, questions, negligible } => {
                let flow = flow()?;
                encode(&push::read(flow.program(), &flow.cover, &entries, &questions, negligible))
            }
            Self::Trace { sender, like, classes } => {
                let flow = flow()?;
                let real = like.map(|class| flow.cover.of(class));
                let reached = flow.spread(&input::<Vec<(u32, f64)>>(inputs, 1)?, real, classes);
                let mut readings = Readings::new(Direction::Onward);
                readings.traced = vec![(sender, Band { first: 0, sums: reached })];
                encode(&readings)
            }
            Self::Draw { seed, samples } => {
                encode(&input::<Shuffle>(inputs, 0)?.draw(samples, &mut seed.rng()))
            }
        }
    }
}
