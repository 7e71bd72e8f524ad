//! Splitting the forward computation into tasks.

use crate::Result;
use crate::inference::engines::forward::Flow;
use crate::inference::engines::work::Job;
use crate::task::{Blob, Task};

/// A flow ready to be sent, and the first node of each class of messages that enters it.
#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) flow: Blob,
    pub(crate) entries: Vec<u32>,
}

impl Sources {
    pub(crate) fn new((flow, entries): (Flow, Vec<u32>)) -> Result<Self> {
        Ok(Self { flow: Blob::of(&flow)?, entries })
    }

    /// Tasks that do `job` for the `wanted` classes, `size` at a time, and the classes of each.
    pub(crate) fn tasks(
        &self,
        wanted: &[bool],
        size: usize,
        job: fn(Vec<u32>) -> Job,
    ) -> Result<(Vec<Vec<u32>>, Vec<Task>)> {
        let classes: Vec<u32> =
            (0..).zip(wanted).filter(|(_, wanted)| **wanted).map(|(class, _)| class).collect();
        let tasks = classes.chunks(size).map(|classes| {
            job(classes.iter().map(|&class| self.entries[class as usize]).collect())
                .task(vec![self.flow.clone()])
        });
        Ok((classes.chunks(size).map(<[_]>::to_vec).collect(), tasks.collect::<Result<_>>()?))
    }
}
