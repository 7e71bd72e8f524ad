//! The tasks of an inference.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

use crate::inference::engines::exact::Lattice;
use crate::inference::engines::forward::{Flow, Origins, lanes};
use crate::inference::engines::sampler::{Stretch, paper};
use crate::inference::problem::Problem;
use crate::task::{self, Blob, Task, decode, encode};
use crate::{Error, Result, Seed};

/// The most tokens that the lattice may hold at one time. A trace that is too wide shows it early.
const LATTICE_WIDTH: usize = 20_000;

/// Part of an inference.
#[derive(Serialize, Deserialize)]
pub(crate) struct Work(Job);

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    /// On a [`Flow`]: the anonymity of the messages with these first nodes.
    Anonymity(Vec<u32>),
    /// On a [`Flow`]: their link probabilities.
    Rows(Vec<u32>),
    /// On a [`Flow`] and [`Origins`]: contacts in so many independent states.
    Contacts(Seed, u64),
    /// On a [`Problem`]: the exact posterior, if so much work is enough, and each group's samples of contacts.
    Lattice { work: u64, samples: u64, seed: Seed },
    /// On a [`Problem`], a position unless it starts afresh, and then any efforts.
    Chain(Stretch),
    /// On a [`Problem`].
    Paper(paper::Run),
}

impl Job {
    pub(crate) fn task(self, inputs: Vec<Blob>) -> Result<Task> {
        Task::new(&Work(self), inputs)
    }
}

impl task::Work for Work {
    const TAG: u8 = 1;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        match self.0 {
            Job::Anonymity(entries) => encode(&lanes::anonymity(&*input::<Flow>(inputs, 0)?, &entries)),
            Job::Rows(entries) => encode(&lanes::rows(&*input::<Flow>(inputs, 0)?, &entries)),
            Job::Contacts(seed, samples) => {
                let origins = input::<Origins>(inputs, 1)?;
                encode(&input::<Flow>(inputs, 0)?.draw(&origins, samples, &mut seed.rng()))
            }
            Job::Lattice { work, samples, seed } => {
                let problem = input::<Problem>(inputs, 0)?;
                encode(
                    &Lattice::build(&problem, work, LATTICE_WIDTH)
                        .map(|lattice| lattice?.marginals(samples, seed)),
                )
            }
            Job::Chain(stretch) => {
                let position = inputs.get(1).map(|blob| decode(blob.bytes())).transpose()?;
                let efforts = inputs.get(2).map(|blob| decode(blob.bytes())).transpose()?.unwrap_or_default();
                encode(&stretch.run(&*input::<Problem>(inputs, 0)?, position, &efforts)?)
            }
            Job::Paper(run) => encode(&run.run(&*input::<Problem>(inputs, 0)?)),
        }
    }
}

fn input<T: DeserializeOwned + Send + Sync + 'static>(inputs: &[Blob], index: usize) -> Result<Arc<T>> {
    inputs.get(index).ok_or_else(|| Error::Malformed("a task lacks an input".into()))?.prepared(decode)
}
