//! What one task is to read off the probabilities that it computes.

use serde::{Deserialize, Serialize};

use crate::inference::problem::Problem;
use crate::inference::request::Request;
use crate::trace::LinkId;

/// Which end of a packet is known, and which is asked for.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Direction {
    /// Where inputs go.
    Onward,
    /// Where outputs come from.
    Backward,
}

/// Classes of links to sum up, one for each lane. The other lists name them by position, ascending.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Questions {
    pub(super) direction: Direction,
    /// Each class, and the user of its first member.
    pub(super) classes: Vec<(u32, u32)>,
    /// The number of users at the other end, or 0 if none of them has two links.
    pub(super) users: u32,
    /// Whether logarithms in single precision will do.
    pub(super) is_rough: bool,
    /// Those whose rows are kept.
    pub(super) rows: Vec<u32>,
    pub(super) probes: Vec<Probe>,
    /// The sender of each member that counts toward contacts.
    pub(super) contacts: Vec<(u32, u32)>,
    /// The sender of each member whose sender is traced.
    pub(super) traced: Vec<(u32, u32)>,
}

/// One of [`Request::probes`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Probe {
    pub(super) position: u32,
    pub(super) outputs: u32,
    pub(super) index: u32,
}

impl Questions {
    /// Asks for the summaries of these classes of inputs or outputs, and nothing else.
    pub(crate) fn new(problem: &Problem, direction: Direction, classes: &[u32]) -> Self {
        let (own, repeat, users) = match direction {
            Direction::Onward => (&problem.inputs, problem.receivers_repeat, problem.received.len() as u32),
            Direction::Backward => (&problem.outputs, problem.senders_repeat, problem.senders()),
        };
        Self {
            direction,
            classes: classes.iter().map(|&class| (class, problem.user(own.members(class)[0]))).collect(),
            users: if repeat { users } else { 0 },
            is_rough: false,
            rows: Vec::new(),
            probes: Vec::new(),
            contacts: Vec::new(),
            traced: Vec::new(),
        }
    }

    /// Lets entropies be off by 4e-6 bits.
    pub(crate) fn roughly(self) -> Self {
        Self { is_rough: true, ..self }
    }

    /// Asks only for what a comparison shows: about the entropy over links.
    pub(crate) fn for_comparison(self) -> Self {
        Self { users: 0, ..self.roughly() }
    }

    /// Also asks for the rows of those classes of inputs that are `tabled`.
    pub(crate) fn with_rows(mut self, tabled: &[bool]) -> Self {
        self.rows = self.positions().filter(|&(_, class)| tabled[class as usize]).map(|at| at.0).collect();
        self
    }

    /// Also asks for the probes of these classes of inputs.
    pub(crate) fn with_probes(mut self, request: &Request) -> Self {
        let probes = self.positions().flat_map(|(position, class)| {
            let first = request.probes.partition_point(|probe| probe.0 < class);
            let own = request.probes[first..].iter().take_while(move |probe| probe.0 == class);
            (first as u32..).zip(own).map(move |(index, probe)| Probe { position, outputs: probe.1, index })
        });
        self.probes = probes.collect();
        self
    }

    /// Also asks for the contacts that are to be summed. Each class of their senders' inputs must be asked this
    /// in exactly one task.
    pub(crate) fn with_contacts(mut self, problem: &Problem, request: &Request) -> Self {
        self.contacts =
            self.members(problem, |input, sender| request.summed[sender as usize] && request.owns(input));
        self
    }

    /// The same, and the outputs of the senders who are traced.
    pub(crate) fn with_senders(mut self, problem: &Problem, request: &Request) -> Self {
        self.traced = self.members(problem, |_, sender| request.traced.contains(&sender));
        self.with_contacts(problem, request)
    }

    /// The position and the sender of each member of these classes of inputs that is `wanted`.
    fn members(&self, problem: &Problem, wanted: impl Fn(LinkId, u32) -> bool) -> Vec<(u32, u32)> {
        let members = self.positions().flat_map(|(position, class)| {
            problem.inputs.members(class).iter().map(move |&input| (position, input, problem.user(input)))
        });
        members
            .filter(|&(_, input, sender)| wanted(input, sender))
            .map(|member| (member.0, member.2))
            .collect()
    }

    fn positions(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..).zip(&self.classes).map(|(position, &(class, _))| (position, class))
    }
}
