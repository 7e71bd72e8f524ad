//! Which messages and senders an inference reports on.

use rustc_hash::FxHashSet;

use crate::experiment::{Focus, Targets};
use crate::inference::posterior::Measured;
use crate::inference::problem::Problem;
use crate::inference::request::{Request, middle};
use crate::trace::{LinkId, Trace};
use crate::{Error, Result};

/// The most rows of links.csv by default, and for targets that the user chose.
const ROWS: u64 = 5_000_000;
const CHOSEN_ROWS: u64 = 100_000_000;
/// The most sender-receiver pairs whose joint counts are kept, and the pairs allowed for one message.
const MAX_PAIRS: u64 = 1_000_000;
const PAIRS_PER_MESSAGE: u64 = 500;

pub(crate) struct Selection {
    /// The inputs to report on, ascending.
    pub(crate) targets: Vec<LinkId>,
    /// For each of them, whether it counts in averages.
    pub(crate) measured: Vec<bool>,
    /// Whether the user chose them.
    pub(crate) chosen: bool,
    /// The most rows of links.csv.
    rows: u64,
    /// The link at which the warm-up ends.
    pub(crate) steady_from: LinkId,
    /// The two senders to tell apart.
    pub(crate) rivals: Option<[u32; 2]>,
}

impl Selection {
    /// Resolves `focus`. `measured` tells, for each input, whether it is real and outside the warm-up.
    pub(crate) fn new(focus: &Focus, trace: &Trace, measured: &[bool]) -> Result<Self> {
        let mut inputs: Vec<(LinkId, bool)> =
            trace.inputs().map(|input| input.0).zip(measured.iter().copied()).collect();
        let steady_from = inputs.iter().find(|input| input.1).map_or(0, |input| input.0);
        match &focus.targets {
            None => {}
            Some(Targets::Count(count)) => {
                if inputs.iter().filter(|input| input.1).count() >= *count as usize {
                    inputs.retain(|input| input.1);
                }
                inputs = middle(&inputs, *count as usize).to_vec();
            }
            Some(Targets::Names(names)) => {
                let wanted: FxHashSet<&str> = names.iter().map(String::as_str).collect();
                let mut found = FxHashSet::default();
                inputs.retain(|&(input, _)| {
                    let own = [wanted.get(&*trace.link_name(input)), wanted.get(trace.ends(input).0)];
                    found.extend(own.into_iter().flatten().copied());
                    own.iter().any(Option::is_some)
                });
                if let Some(name) = names.iter().find(|name| !found.contains(name.as_str())) {
                    let problem = format!(
                        "{name} is neither a sender nor a message from one. Give a sender's name, or the id or row of an input"
                    );
                    return Err(Error::setting("focus.targets", problem));
                }
                inputs.iter_mut().for_each(|input| input.1 = true);
            }
        }
        let sender = |name: &String| {
            let sender =
                trace.inputs().map(|input| input.1).find(|&sender| trace.senders[sender as usize] == *name);
            let example = trace.senders.first().map_or("", String::as_str);
            sender.ok_or_else(|| {
                Error::setting(
                    "focus.unlinkability",
                    format!("{name} sent nothing. Give two senders, such as {example}"),
                )
            })
        };
        let rivals = match &focus.unlinkability {
            Some([first, second]) => Some([sender(first)?, sender(second)?]),
            None => None,
        };
        let (targets, measured) = inputs.into_iter().unzip();
        let chosen = focus.targets.is_some();
        let rows = focus.rows.unwrap_or(if chosen { CHOSEN_ROWS } else { ROWS });
        Ok(Self { targets, measured, chosen, rows, steady_from, rivals })
    }

    /// Limits what `problem` counts to what will be reported.
    pub(crate) fn narrow(&self, problem: &mut Problem) {
        let mut analysed = problem.classes_of(&self.targets);
        let mut senders: Vec<u32> =
            (0..problem.senders()).filter(|&sender| problem.scope.joint[sender as usize]).collect();
        senders.retain(|&sender| {
            problem.messages_of(sender).iter().all(|input| self.targets.binary_search(input).is_ok())
        });
        // If their pairs are too many, those who sent most are kept.
        senders.sort_by_key(|&sender| std::cmp::Reverse(problem.messages_of(sender).len()));
        let mut joint = vec![false; problem.senders() as usize];
        let mut pairs = 0;
        for sender in senders {
            joint[sender as usize] = pairs < MAX_PAIRS.min(self.rows);
            pairs += (PAIRS_PER_MESSAGE * problem.messages_of(sender).len() as u64)
                .min(problem.received.len() as u64);
        }
        for &input in self.rivals.iter().flatten().flat_map(|&sender| problem.messages_of(sender)) {
            analysed[problem.inputs.of(input) as usize] = true;
        }
        (problem.scope.analysed, problem.scope.joint) = (analysed, joint);
    }

    /// What the engines are to read off the posterior.
    pub(crate) fn request(&self) -> Request {
        Request {
            targets: self.targets.clone(),
            most_rows: self.rows,
            origins: !self.chosen,
            comparison: true,
            probes: Vec::new(),
            traced: self.rivals.into_iter().flatten().collect(),
        }
    }

    /// For each class of inputs, how many count in averages.
    pub(crate) fn measured_inputs(&self, problem: &Problem) -> Measured {
        let mut counts = vec![0; problem.inputs.len() as usize];
        for (&input, &measured) in self.targets.iter().zip(&self.measured) {
            counts[problem.inputs.of(input) as usize] += u32::from(measured);
        }
        Measured { counts, are_real: true }
    }

    /// For each class of outputs, how many count in averages: those after the warm-up.
    pub(crate) fn measured_outputs(&self, problem: &Problem) -> Measured {
        let steady = |class| {
            problem.outputs.members(class).iter().filter(|&&output| output >= self.steady_from).count()
        };
        Measured {
            counts: (0..problem.outputs.len()).map(|class| steady(class) as u32).collect(),
            are_real: true,
        }
    }
}
