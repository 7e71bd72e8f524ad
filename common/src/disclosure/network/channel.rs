//! A trace as a linear map from its inputs to its outputs.
//!
//! K is never written out. The map is a list of steps that move probability between a few slots, one for
//! each departure at which packets wait. Run forward it multiplies by Kᵀ, and backward by K, for 32
//! columns at once and at a cost that grows only with the links.

use std::ops::Range;

use multiversion::multiversion;

use super::cover::Pace;
use crate::disclosure::algebra::Lanes;
use crate::trace::{Node, Passages, Trace};

/// An input counts for some outputs if it has this chance of being one of them.
const RELEVANT: f64 = 1e-12;

#[derive(Clone, Copy)]
enum Place {
    /// An input or an output, by the end of the step that it is.
    Edge(u32),
    Slot(u32),
    Nowhere,
}

/// Adds `moves` times `from` to `to`, and leaves `stays` times it.
#[derive(Clone, Copy)]
struct Step {
    from: Place,
    to: Place,
    /// Whether `to` held nothing before.
    opens: bool,
    moves: f64,
    stays: f64,
}

/// An input or an output.
#[derive(Clone, Copy)]
pub(crate) struct End {
    pub(crate) user: u32,
    /// The chance that an input is real, over that of any packet of its sender.
    pub(crate) propensity: f32,
    /// Its first step.
    step: u32,
}

pub(crate) struct Channel {
    steps: Vec<Step>,
    slots: usize,
    pub(crate) inputs: Vec<End>,
    pub(crate) outputs: Vec<End>,
    pub(crate) senders: usize,
    pub(crate) receivers: usize,
    /// Whether K is only approximated, as where delays have a memory.
    pub(crate) is_approximate: bool,
}

/// The slot of each departure at which probability waits.
struct Slots {
    of: Vec<Option<u32>>,
    free: Vec<u32>,
    count: u32,
}

impl Slots {
    /// The slot of `departure`, and whether it is new.
    fn open(&mut self, departure: u32) -> (Place, bool) {
        let opens = self.of[departure as usize].is_none();
        let slot = self.of[departure as usize].get_or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.count += 1;
                self.count - 1
            })
        });
        (Place::Slot(*slot), opens)
    }
}

impl Channel {
    /// `senders` and `receivers` give a number to each of the trace's users, below the two `counts`.
    pub(crate) fn new(trace: &Trace, senders: &[u32], receivers: &[u32], counts: [usize; 2]) -> Self {
        let passages = Passages::of(trace);
        let mut slots = Slots { of: vec![None; trace.links.len()], free: Vec::new(), count: 0 };
        let (mut steps, mut inputs, mut outputs) =
            (Vec::with_capacity(trace.links.len()), Vec::new(), Vec::new());
        for (id, link) in (0..).zip(&trace.links) {
            let (first, turn, slot) = (steps.len(), passages.turns[id as usize], slots.of[id as usize]);
            if let Node::User(receiver) = link.to {
                outputs.push(End { user: receivers[receiver as usize], propensity: 1.0, step: first as u32 });
            }
            let (from, leaves) = match (link.from, slot) {
                (Node::User(sender), _) => {
                    inputs.push(End { user: senders[sender as usize], propensity: 1.0, step: first as u32 });
                    (Place::Edge(inputs.len() as u32 - 1), 1.0)
                }
                (_, Some(slot)) => (Place::Slot(slot), turn.leaves),
                (_, None) => continue,
            };
            let mut step = |(to, opens), moves| steps.push(Step { from, to, opens, moves, stays: 1.0 });
            if link.to.user().is_some() {
                step((Place::Edge(outputs.len() as u32 - 1), false), leaves);
            }
            passages
                .joins(id)
                .iter()
                .for_each(|&(departure, chance)| step(slots.open(departure), leaves * chance));
            let Some(slot) = slot else { continue };

            // What did not leave waits for the next departure, in the same slot if that has none yet.
            let next = turn.next.filter(|_| leaves < 1.0);
            let heir = next.filter(|&next| slots.of[next as usize].is_none());
            match (next, heir) {
                (_, Some(heir)) => slots.of[heir as usize] = Some(slot),
                (Some(next), None) => step(slots.open(next), 1.0 - leaves),
                (None, None) => {}
            }
            if steps.len() == first {
                steps.push(Step { from, to: Place::Nowhere, opens: false, moves: 0.0, stays: 1.0 });
            }
            steps.last_mut().into_iter().for_each(|last| last.stays = heir.map_or(0.0, |_| 1.0 - leaves));
            slots.free.extend(heir.is_none().then_some(slot));
        }
        Self {
            steps,
            slots: slots.count as usize,
            inputs,
            outputs,
            senders: counts[0],
            receivers: counts[1],
            is_approximate: passages.approximate,
        }
    }

    /// Gives each input of `trace` the propensity that its sender's slots give it.
    pub(crate) fn follow_slots(&mut self, trace: &Trace, pace: &Pace) {
        // By sender, the time of her last packet and its propensity.
        let mut latest = vec![(None, 1.0); self.senders];
        for (input, (link, _)) in self.inputs.iter_mut().zip(trace.inputs()) {
            let (now, (last, propensity)) = (trace.sent[link as usize], &mut latest[input.user as usize]);
            let gap = last.replace(now).map_or(1.0, |last| (now - last) * pace.rate);
            *propensity += pace.freshness[input.user as usize] * (gap - *propensity);
            input.propensity = *propensity as f32;
        }
    }

    fn first_step(&self, ends: &[End], index: usize) -> usize {
        ends.get(index).map_or(self.steps.len(), |end| end.step as usize)
    }

    /// The steps that bear on `outputs`.
    pub(super) fn steps_to(&self, outputs: &Range<usize>) -> Range<usize> {
        let (first, end) =
            (self.first_step(&self.outputs, outputs.start), self.first_step(&self.outputs, outputs.end));
        // The chance that what a slot holds is one of the outputs.
        let mut chances = vec![0.0; self.slots];
        for (at, step) in self.steps[..end].iter().enumerate().rev() {
            if at < first && at % self.slots.max(64) == 0 && chances.iter().all(|&chance| chance < RELEVANT) {
                return at..end;
            }
            let onward = match step.to {
                Place::Slot(to) if step.opens => std::mem::take(&mut chances[to as usize]),
                Place::Slot(to) => chances[to as usize],
                Place::Edge(_) => f64::from(u8::from(at >= first)),
                Place::Nowhere => 0.0,
            };
            if let Place::Slot(from) = step.from {
                chances[from as usize] = step.stays * chances[from as usize] + step.moves * onward;
            }
        }
        0..end
    }

    /// The steps from `inputs` on, until less than `rest` of them is still under way.
    pub(super) fn steps_from(&self, inputs: &Range<usize>, rest: f64) -> Range<usize> {
        let (start, last) =
            (self.first_step(&self.inputs, inputs.start), self.first_step(&self.inputs, inputs.end));
        let (mut held, mut total) = (vec![0.0; self.slots], 0.0);
        for (at, step) in (start..).zip(&self.steps[start..]) {
            if at >= last && total < rest {
                return start..at;
            }
            let before = match step.from {
                Place::Slot(from) => {
                    let before = held[from as usize];
                    held[from as usize] *= step.stays;
                    total -= before * (1.0 - step.stays);
                    before
                }
                Place::Edge(_) | Place::Nowhere => f64::from(u8::from(at < last)),
            };
            if let Place::Slot(to) = step.to {
                held[to as usize] += step.moves * before;
                total += step.moves * before;
            }
        }
        start..self.steps.len()
    }

    /// Runs `steps` from empty slots. `enter` adds so much of an input to some lanes, and `leave` takes an
    /// output's lanes. An output that nothing can reach is passed over.
    pub(super) fn forward(
        &self,
        steps: Range<usize>,
        enter: impl FnMut(usize, f64, &mut Lanes),
        leave: impl FnMut(usize, &Lanes),
    ) {
        forward(&self.steps[steps], self.slots, enter, leave);
    }

    /// The transpose: `value` gives an output's lanes, if it has any, and `enter` takes so much of the
    /// mean of those that an input may have.
    pub(super) fn backward<'a>(
        &self,
        steps: Range<usize>,
        value: impl Fn(usize) -> Option<&'a Lanes>,
        enter: impl FnMut(usize, f64, &Lanes),
    ) {
        backward(&self.steps[steps], self.slots, value, enter);
    }
}

#[inline(always)]
fn scaled(lanes: &Lanes, factor: f64) -> Lanes {
    let mut scaled = *lanes;
    scaled.scale(factor);
    scaled
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn forward<E: FnMut(usize, f64, &mut Lanes), L: FnMut(usize, &Lanes)>(
    steps: &[Step],
    slots: usize,
    mut enter: E,
    mut leave: L,
) {
    let mut slots = vec![Lanes::default(); slots];
    for step in steps {
        match (step.from, step.to) {
            (Place::Slot(from), to) => {
                let held = slots[from as usize];
                slots[from as usize] = scaled(&held, step.stays);
                match to {
                    Place::Slot(to) => slots[to as usize].add(step.moves, &held),
                    Place::Edge(output) => leave(output as usize, &scaled(&held, step.moves)),
                    Place::Nowhere => {}
                }
            }
            (Place::Edge(input), Place::Slot(to)) => {
                enter(input as usize, step.moves, &mut slots[to as usize])
            }
            _ => {}
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn backward<'a, V: Fn(usize) -> Option<&'a Lanes>, E: FnMut(usize, f64, &Lanes)>(
    steps: &[Step],
    slots: usize,
    value: V,
    mut enter: E,
) {
    let mut slots = vec![Lanes::default(); slots];
    for step in steps.iter().rev() {
        match (step.from, step.to) {
            (Place::Slot(from), to) => {
                let mut mean = scaled(&slots[from as usize], step.stays);
                match to {
                    Place::Slot(to) => mean.add(step.moves, &slots[to as usize]),
                    Place::Edge(output) => {
                        if let Some(lanes) = value(output as usize) {
                            mean.add(step.moves, lanes);
                        }
                    }
                    Place::Nowhere => {}
                }
                slots[from as usize] = mean;
            }
            (Place::Edge(input), Place::Slot(to)) => enter(input as usize, step.moves, &slots[to as usize]),
            _ => {}
        }
    }
}
