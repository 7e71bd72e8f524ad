//! The task on part of an open trace, and its fast path in single precision.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::super::program::{FIRST_EXIT, LEG, Program, Step};
use super::super::push;
use super::record::{FIRST_NODE, PAUSE};
use crate::Result;
use crate::inference::engines::work::input;
use crate::inference::readout::wide::{WIDE, Wide, WideReadout};
use crate::inference::readout::{Questions, Readings};
use crate::task::Blob;

/// Less is dropped, before it can become a slow subnormal number.
const TINY: f32 = 1e-20;

/// A task on a [`Program`] and a cover.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reading {
    /// For each question, its place among the program's starts.
    pub(super) entries: Vec<u32>,
    pub(super) questions: Questions,
    /// Each packet is followed until this much of it is left in the mixes.
    pub(super) negligible: f64,
    /// Whether single precision will do, and there are no rows and no cover.
    pub(super) is_wide: bool,
}

impl Reading {
    pub(crate) fn compute(&self, inputs: &[Blob]) -> Result<Readings> {
        let Self { entries, questions, negligible, is_wide } = self;
        let program = input::<Program>(inputs, 0)?;
        Ok(if *is_wide {
            read(&program, entries, questions, *negligible as f32)
        } else {
            push::read(&program, &*input(inputs, 1)?, entries, questions, *negligible)
        })
    }
}

/// As [`push::read`], for four times as many packets at once. What is left of each is looked at only now and then.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn read(program: &Program, entries: &[u32], questions: &Questions, negligible: f32) -> Readings {
    let (count, start_of) = (program.slots as usize, |entry: u32| program.starts[entry as usize] as usize);
    let mut slots = Slots { held: vec![Wide::ZERO; count], is_live: vec![false; count] };
    let mut readout = WideReadout::new(questions);
    for (first, block) in (0..).step_by(WIDE).zip(entries.chunks(WIDE)) {
        readout.begin(first..first + block.len());
        // The last to start comes first.
        let mut waiting: Vec<_> = block.iter().copied().zip(0..WIDE).collect();
        waiting.sort_unstable_by(|a, b| b.cmp(a));
        while let Some(mut at) = waiting.last().map(|next| start_of(next.0)) {
            let mut looked = at;
            for leg in program.legs.partition_point(|&end| end as usize <= at)..program.legs.len() {
                let end = program.legs[leg] as usize;
                while let Some((entry, lane)) = waiting.pop_if(|next| start_of(next.0) < end) {
                    slots.run(&program.steps[std::mem::replace(&mut at, start_of(entry))..at]);
                    let slot = program.steps[at].from as usize;
                    if !std::mem::replace(&mut slots.is_live[slot], true) {
                        slots.held[slot] = Wide::ZERO;
                    }
                    slots.held[slot].0[lane] = program.enters[entry as usize] as f32;
                }
                slots.run(&program.steps[std::mem::replace(&mut at, end)..end]);
                for (slot, &exit) in (FIRST_EXIT as usize..).zip(program.exits[leg * LEG..].iter().take(LEG))
                {
                    if std::mem::take(&mut slots.is_live[slot]) {
                        readout.add(exit, &slots.held[slot]);
                    }
                }
                if at >= looked + PAUSE.max(4 * count) {
                    looked = at;
                    readout.settle();
                    if !slots.prune(negligible) {
                        break;
                    }
                }
            }
            slots.is_live.fill(false);
        }
        readout.end();
    }
    readout.finish()
}

struct Slots {
    held: Vec<Wide>,
    /// A slot that is not counts as 0, whatever it holds.
    is_live: Vec<bool>,
}

impl Slots {
    #[inline(always)]
    fn run(&mut self, steps: &[Step]) {
        for &Step { from, to, share, keeps } in steps {
            let (from, to, share, keeps) = (from as usize, to as usize, share as f32, keeps as f32);
            if !self.is_live[from] {
                continue;
            }
            let Ok([Wide(held), Wide(sums)]) = self.held.get_disjoint_mut([from, to]) else { continue };
            let before = if std::mem::replace(&mut self.is_live[to], true) { 1.0 } else { 0.0 };
            for l in 0..WIDE {
                (sums[l], held[l]) = (sums[l] * before + held[l] * share, held[l] * keeps);
            }
            self.is_live[from] = keeps != 0.0;
        }
    }

    /// Drops the packets of which a `negligible` part is left. False if that was all of them.
    #[inline(always)]
    fn prune(&mut self, negligible: f32) -> bool {
        let (held, is_live) =
            (&mut self.held[FIRST_NODE as usize..], &mut self.is_live[FIRST_NODE as usize..]);
        let mut left = [0.0; WIDE];
        for (Wide(held), _) in held.iter().zip(&*is_live).filter(|slot| *slot.1) {
            (0..WIDE).for_each(|l| left[l] += held[l]);
        }
        for (Wide(held), is_live) in held.iter_mut().zip(&mut *is_live).filter(|slot| *slot.1) {
            (0..WIDE).for_each(|l| {
                held[l] = if (left[l] >= negligible) & (held[l] > TINY) { held[l] } else { 0.0 }
            });
            *is_live = held.iter().fold(false, |any, &held| any | (held > 0.0));
        }
        is_live.contains(&true)
    }
}

#[cfg(test)]
mod tests {
    use super::super::chain::{Backward, Chain, Onward, Ways};
    use super::super::record::Recorder;
    use super::*;
    use crate::inference::posterior::NEGLIGIBLE;
    use crate::inference::problem::Problem;
    use crate::inference::readout::Direction;
    use crate::simulate::{Observation, observe};
    use crate::trace::Passages;

    /// The largest gaps between the two precisions: in bits, and in a probability.
    fn gaps<C: Chain>(problem: &Problem, chain: impl Fn() -> C, direction: Direction) -> [f64; 2] {
        let classes: Vec<u32> = (0..problem.outputs.len().min(problem.inputs.len())).step_by(3).collect();
        let questions = Questions::new(problem, direction, &classes);
        let [(whole, entries), (lean, _)] = [true, false].map(|conserves| {
            Recorder::new(chain(), problem.graph.inside() as usize, NEGLIGIBLE, conserves).record(&classes)
        });
        let double = push::read(&whole, &Default::default(), &entries, &questions, NEGLIGIBLE).summaries;
        let single = read(&lean, &entries, &questions, NEGLIGIBLE as f32).summaries;
        assert!(double.len() > 500 && double.len() == single.len());
        let mut gaps = [0.0_f64; 2];
        for (a, b) in double.iter().zip(single).map(|(a, b)| (a.1.anonymity, b.1.anonymity)) {
            gaps[1] = gaps[1].max((a.delivered - b.delivered).abs());
            for (own, other) in
                [(a.link, b.link), (a.user, b.user)].into_iter().filter(|_| a.delivered > 1e-4)
            {
                gaps[0] = gaps[0].max((own.bits - other.bits).abs());
                gaps[1] = gaps[1].max((own.probability - other.probability).abs());
            }
            // Rounding may break a tie either way.
            assert!(a.user.probability < 0.501 || a.delivered < 1e-4 || a.user.likeliest == b.user.likeliest);
        }
        gaps
    }

    #[test]
    fn single_precision_is_within_its_stated_error() {
        for (network, rate) in [("layers = [2, 2, 2], latency = 0.05", 600), ("mixes = 4", 5)] {
            let text = format!(
                "kind = 'infer'\nnetwork = {{ {network}, loss = 0.02, mix = {{ kind = 'poisson', mean_delay = 0.1 }} }}\n\
                 traffic = {{ rate = {rate}, duration = {}, senders = 30, running = true, warm_up = 0 }}",
                2400 / rate
            );
            let Observation { trace, model, .. } = observe(&toml::from_str(&text).unwrap()).unwrap();
            let (problem, passages) = (&Problem::new(&trace, &model, true), &Passages::of(&trace));
            let onward = Onward { problem, passages };
            let ways = &Ways::new(onward);
            for [bits, probability] in [
                gaps(problem, || onward, Direction::Onward),
                gaps(problem, || Backward { onward, ways }, Direction::Backward),
            ] {
                assert!(bits < 1e-4 && probability < 1e-5 && bits > 0.0, "{network}: {bits} {probability}");
            }
        }
    }
}
