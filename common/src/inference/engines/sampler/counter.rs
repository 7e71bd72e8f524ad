//! Counting the links of sampled states.

use crate::inference::posterior::tally::{Counts, MAX_CELLS};
use crate::inference::posterior::written::ContactCounter;
use crate::inference::problem::Problem;
use crate::inference::problem::feasibility::Failure;
use crate::trace::LinkId;

pub(crate) struct Counter<'a> {
    problem: &'a Problem,
    /// By class of inputs, the hits on each class of outputs from the earliest possible.
    bands: Vec<Vec<u32>>,
    cells: usize,
    contacts: Option<ContactCounter>,
    noncompliance: Vec<f64>,
    samples: u64,
}

impl<'a> Counter<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        let classes = problem.inputs.len() as usize;
        Self {
            problem,
            bands: vec![Vec::new(); classes],
            cells: 0,
            contacts: problem.scope.joint.contains(&true).then(ContactCounter::default),
            noncompliance: vec![0.0; problem.weights.noncompliance.map_or(0, |_| classes)],
            samples: 0,
        }
    }

    /// Counts a state in which each output continues the input `input_of` it, and each input has a
    /// probability of `noncompliance`.
    pub(crate) fn add(
        &mut self,
        input_of: impl Fn(LinkId) -> LinkId,
        noncompliance: &[f64],
    ) -> Result<(), Failure> {
        let problem = self.problem;
        for &output in &problem.graph.outputs {
            let class = problem.inputs.of(input_of(output)) as usize;
            let offset = (problem.outputs.of(output) - problem.earliest[class]) as usize;
            let band = &mut self.bands[class];
            match band.get_mut(offset) {
                Some(hits) => *hits += 1,
                None if problem.scope.analysed[class] => {
                    self.cells += offset + 1 - band.len();
                    if self.cells > 8 * MAX_CELLS {
                        return Err(Failure::TooLarge);
                    }
                    band.resize(offset, 0);
                    band.push(1);
                }
                None => {}
            }
        }
        if let Some(contacts) = &mut self.contacts {
            for &output in &problem.graph.outputs {
                let (input, receiver) = (input_of(output), problem.user(output));
                let sender = problem.user(input);
                if problem.scope.joint[sender as usize] {
                    contacts.add_packet(sender, receiver, problem.real_share(input, receiver), self.samples);
                }
            }
        }
        for &input in problem.graph.inputs.iter().take(noncompliance.len()) {
            self.noncompliance[problem.inputs.of(input) as usize] += noncompliance[input as usize];
        }
        self.samples += 1;
        Ok(())
    }

    pub(crate) fn finish(self) -> Counts {
        let mut counts = Counts {
            samples: self.samples,
            noncompliance: self.noncompliance,
            contacts: self.contacts.map(ContactCounter::finish).unwrap_or_default(),
            ..Counts::default()
        };
        for band in self.bands {
            let before = counts.cells.len();
            counts.cells.extend((0..).zip(band).filter(|cell| cell.1 > 0));
            counts.lengths.push((counts.cells.len() - before) as u32);
        }
        counts
    }
}
