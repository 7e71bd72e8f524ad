//! Which messages and senders an inference reports on.

use std::ops::Range;

use rand::seq::SliceRandom;
use rustc_hash::FxHashSet;

use crate::experiment::{Focus, Targets};
use crate::inference::posterior::Measured;
use crate::inference::problem::Problem;
use crate::inference::request::{Request, middle};
use crate::simulate::{Observation, Purpose, Truth};
use crate::trace::{LinkId, Trace};
use crate::{Error, Result, Seed};

/// The most rows of links.csv by default, and for targets that the user chose.
const ROWS: u64 = 5_000_000;
const CHOSEN_ROWS: u64 = 100_000_000;
/// The most sender-receiver pairs whose joint counts are kept, and the pairs allowed for one message.
const MAX_PAIRS: u64 = 1_000_000;
const PAIRS_PER_MESSAGE: u64 = 500;
/// The most pairs of a message and a receiver that are summed where no hidden states are drawn.
const MAX_TERMS: u64 = 20_000_000;
/// The most senders who are told apart if none are named, and the most probabilities kept for more than two.
const RIVALS: usize = 8;
const RIVAL_CELLS: usize = 1_000_000;

pub(super) struct Selection {
    /// The inputs to report on, ascending.
    pub(super) targets: Vec<LinkId>,
    /// For each of them, whether it counts in averages.
    pub(super) measured: Vec<bool>,
    /// Whether the user chose them.
    pub(super) chosen: bool,
    /// The links sent in the steady state.
    pub(super) steady: Range<LinkId>,
    /// The links to report on. A simulation's lead-in and lead-out are there for the sake of the rest.
    pub(super) reported: Range<LinkId>,
    /// See [`Observation::is_censored`]. Targets that the user chose are reported as they are.
    pub(super) is_censored: bool,
    /// If the trace is part of a longer one, its own links, and what to add to their rows.
    own: Option<Range<LinkId>>,
    pub(super) rows_before: u64,
    /// By output, whether it is a real message, if the truth is known.
    real_outputs: Option<Vec<bool>>,
    /// The most rows of links.csv.
    rows: u64,
    /// The two senders whom the user wants told apart.
    pub(super) rivals: Option<[u32; 2]>,
}

impl Selection {
    pub(super) fn new(focus: &Focus, observation: &Observation) -> Result<Self> {
        let Observation { trace, truth, measured, steady, summary, .. } = observation;
        let reported = if summary.lead.is_some() { steady.clone() } else { 0..trace.links.len() as LinkId };
        let mut inputs: Vec<(LinkId, bool)> =
            trace.inputs().map(|input| input.0).zip(measured.iter().copied()).collect();
        inputs.retain(|input| !trace.relations.is_reply(input.0));
        match &focus.targets {
            None => inputs.retain(|input| reported.contains(&input.0)),
            Some(Targets::Count(count)) => {
                if inputs.iter().filter(|input| input.1).count() >= *count as usize {
                    inputs.retain(|input| input.1);
                } else if let Some(truth) = truth {
                    // The ends of the trace make up the number, and cover does not.
                    let real = truth.messages.iter().filter(|sent| sent.purpose == Purpose::Real);
                    let real: FxHashSet<_> = real.map(|sent| sent.input).collect();
                    inputs.retain(|input| real.contains(&input.0));
                }
                inputs = inputs[middle(inputs.len(), *count as usize)].to_vec();
            }
            Some(Targets::Names(names)) => inputs = named(names, observation, &reported)?,
        }
        let rivals = focus.unlinkability.as_ref().map(|names| rivals(names, trace)).transpose()?;
        let (targets, measured) = inputs.into_iter().unzip();
        let chosen = focus.targets.is_some();
        let rows = most_rows(focus);
        let real_outputs = truth.as_ref().map(|truth| real_outputs(trace, truth));
        let (steady, is_censored) = (steady.clone(), observation.is_censored && !chosen);
        Ok(Self {
            targets,
            measured,
            chosen,
            steady,
            is_censored,
            own: None,
            rows_before: 0,
            reported,
            real_outputs,
            rows,
            rivals,
        })
    }

    /// For these `inputs` among the `own` links of a part of a longer trace. It keeps so many `rows` of links.
    pub(super) fn of_part(
        observation: &Observation,
        (own, rows_before): (Range<LinkId>, u64),
        inputs: Vec<(LinkId, bool)>,
        chosen: bool,
        rows: u64,
    ) -> Self {
        let Observation { trace, truth, steady, summary, .. } = observation;
        let (targets, measured) = inputs.into_iter().unzip();
        Self {
            targets,
            measured,
            chosen,
            steady: steady.clone(),
            reported: if summary.lead.is_some() { steady.clone() } else { own.clone() },
            is_censored: false,
            own: Some(own),
            rows_before,
            real_outputs: truth.as_ref().map(|truth| real_outputs(trace, truth)),
            rows,
            rivals: None,
        }
    }

    /// The same with only these of its `targets`, which ascend.
    pub(super) fn only(&self, targets: &[LinkId]) -> Self {
        let mut all = self.targets.iter().zip(&self.measured);
        let measured = targets.iter().map(|target| all.find(|own| own.0 == target).is_some_and(|own| *own.1));
        Self {
            targets: targets.to_vec(),
            measured: measured.collect(),
            steady: self.steady.clone(),
            reported: self.reported.clone(),
            own: None,
            real_outputs: self.real_outputs.clone(),
            ..*self
        }
    }

    /// The same for a part that reports only on its `own` links.
    pub(super) fn owning(self, own: Range<LinkId>) -> Self {
        let within =
            |all: Range<LinkId>| all.start.clamp(own.start, own.end)..all.end.clamp(own.start, own.end);
        Self { steady: within(self.steady), reported: within(self.reported), own: Some(own), ..self }
    }

    /// What to read off the posterior, with contacts `summed` for some senders and the outputs of others `traced`.
    pub(super) fn request(&self, summed: Vec<bool>, traced: Vec<u32>) -> Request {
        let (targets, most_rows, own) = (self.targets.clone(), self.rows, self.own.clone());
        Request {
            targets,
            most_rows,
            origins: !self.chosen,
            comparison: true,
            probes: Vec::new(),
            summed,
            drawn: Vec::new(),
            traced,
            own,
            is_dispensable: false,
        }
    }

    /// Limits what `problem` counts to what will be reported, and says what to read off its posterior.
    pub(super) fn narrow(&self, problem: &mut Problem, seed: Seed) -> Request {
        let traced = self.rivals.map_or_else(|| self.blind_rivals(problem, seed), Vec::from);
        if self.chosen {
            let theirs = traced.iter().flat_map(|&sender| problem.messages_of(sender));
            problem.scope.analysed =
                problem.classes_of(&theirs.chain(&self.targets).copied().collect::<Vec<_>>());
        }
        let is_target = |input| !self.chosen || self.targets.binary_search(input).is_ok();
        let mut senders: Vec<u32> = (0..problem.senders())
            .filter(|&sender| problem.needs_joint(sender) && problem.may_write(sender))
            .filter(|&sender| problem.messages_of(sender).iter().all(is_target))
            .collect();
        // If their pairs are too many, those who sent most are kept.
        senders.sort_by_key(|&sender| std::cmp::Reverse(problem.messages_of(sender).len()));
        let [mut joint, mut summed] = [(); 2].map(|()| vec![false; problem.senders() as usize]);
        let messages = senders.iter().map(|&sender| problem.messages_of(sender).len() as u64);
        let [drawn, sums] = contact_budget(messages, problem.received.len() as u64, self.rows);
        senders[..drawn].iter().for_each(|&sender| joint[sender as usize] = true);
        senders[..sums].iter().for_each(|&sender| summed[sender as usize] = true);
        problem.scope.joint = joint.clone();
        Request { drawn: joint, ..self.request(summed, traced) }
    }

    /// Senders of several packets, drawn at random. With targets, following all their packets is only cheap where
    /// all hidden states weigh the same.
    fn blind_rivals(&self, problem: &Problem, seed: Seed) -> Vec<u32> {
        let writes = |&sender: &u32| problem.messages_of(sender).len() > 1 && problem.may_write(sender);
        let mut senders: Vec<u32> = (0..problem.senders()).filter(writes).collect();
        if senders.len() < 2 || (self.chosen && !problem.weights.are_equal()) {
            return Vec::new();
        }
        senders.shuffle(&mut seed.child("rivals", 0).rng());
        senders.truncate(most_rivals(problem.outputs.len() as usize));
        senders
    }

    /// The inputs that count in averages.
    pub(super) fn measured_inputs(&self, problem: &Problem) -> Measured {
        let mut counts = vec![0; problem.inputs.len() as usize];
        for (&input, &measured) in self.targets.iter().zip(&self.measured) {
            counts[problem.inputs.of(input) as usize] += u32::from(measured);
        }
        Measured { counts, are_real: self.real_outputs.is_some() }
    }

    /// The outputs that count in averages: those of the steady state, or all if it has none.
    pub(super) fn measured_outputs(&self, problem: &Problem) -> Measured {
        let outputs = &problem.graph.outputs;
        let is_real = |position: usize| self.real_outputs.as_ref().is_none_or(|real| real[position]);
        let real = || outputs.iter().enumerate().filter(|output| is_real(output.0)).map(|output| *output.1);
        let has_steady = self.own.is_some() || real().any(|output| self.steady.contains(&output));
        let mut counts = vec![0; problem.outputs.len() as usize];
        for output in real().filter(|output| !has_steady || self.steady.contains(output)) {
            counts[problem.outputs.of(output) as usize] += 1;
        }
        Measured { counts, are_real: self.real_outputs.is_some() }
    }
}

pub(super) fn most_rows(focus: &Focus) -> u64 {
    focus.rows.unwrap_or(if focus.targets.is_some() { CHOSEN_ROWS } else { ROWS })
}

/// The senders to tell apart on so many `outputs`.
pub(super) fn most_rivals(outputs: usize) -> usize {
    (RIVAL_CELLS / outputs.max(1)).clamp(2, RIVALS)
}

/// Of senders with these numbers of `messages`, how many get contacts where hidden states are drawn, and how many
/// where probabilities are summed.
pub(super) fn contact_budget(messages: impl Iterator<Item = u64>, receivers: u64, rows: u64) -> [usize; 2] {
    let (mut pairs, mut terms, mut drawn, mut summed) = (0, 0, 0, 0);
    for messages in messages {
        if pairs >= MAX_PAIRS.min(rows) {
            break;
        }
        (drawn, summed) = (drawn + 1, summed + usize::from(terms < MAX_TERMS));
        pairs += (PAIRS_PER_MESSAGE * messages).min(receivers);
        terms += messages * PAIRS_PER_MESSAGE.min(receivers);
    }
    [drawn, summed]
}

/// The inputs with one of these `names` and those of senders with one, each with whether it counts in averages:
/// it does unless it is known to be no real message.
fn named(
    names: &[String],
    observation: &Observation,
    reported: &Range<LinkId>,
) -> Result<Vec<(LinkId, bool)>> {
    let Observation { trace, truth, .. } = observation;
    let wanted: FxHashSet<&str> = names.iter().map(String::as_str).collect();
    let (mut found, mut inputs) = (FxHashSet::default(), Vec::new());
    for (position, (input, _)) in trace.inputs().enumerate() {
        let [itself, sender] = [wanted.get(&*trace.link_name(input)), wanted.get(trace.ends(input).0)];
        found.extend(itself.into_iter().chain(sender).copied());
        if (itself.is_some() || sender.is_some()) && !trace.relations.is_reply(input) {
            let is_real =
                truth.as_ref().is_none_or(|truth| truth.messages[position].purpose == Purpose::Real);
            inputs.push((input, is_real && (itself.is_some() || reported.contains(&input))));
        }
    }
    match names.iter().find(|name| !found.contains(name.as_str())) {
        None => Ok(inputs),
        Some(name) => Err(Error::setting(
            "focus.targets",
            format!(
                "{name} is neither a sender nor a message from one. Give a sender's name, or the id or row of an input"
            ),
        )),
    }
}

fn rivals(names: &[String; 2], trace: &Trace) -> Result<[u32; 2]> {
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
    Ok([sender(&names[0])?, sender(&names[1])?])
}

/// By output, whether it is a real message whose input was seen.
fn real_outputs(trace: &Trace, truth: &Truth) -> Vec<bool> {
    let mut real = vec![false; trace.links.len()];
    let messages = truth.messages.iter().filter(|message| message.purpose == Purpose::Real);
    messages.filter_map(|message| message.output()).for_each(|output| real[output as usize] = true);
    trace.outputs().map(|output| real[output.0 as usize]).collect()
}
