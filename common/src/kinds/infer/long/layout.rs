//! Cutting a long trace into tasks. Nothing here changes a probability.

use std::ops::Range;

use crate::simulate::{Census, Timeline, Window};

/// A stretch has at least so many packets, and so many times those of its lead and trail, unless it would take long.
const PACKETS: f64 = 30_000.0;
const MARGINS: u64 = 3;
/// The most targets of a task, times the packets under way. That takes about two seconds.
const WORK: f64 = 5e7;
/// The most packets of a lead and a trail, which with their stretch take about 2 GB.
const MOST_MARGIN: f64 = 1_500_000.0;

/// The blocks of a trace, with as much of their census as is known.
pub(super) struct Layout {
    pub timeline: Timeline,
    /// What the blocks before each have sent, and then all.
    before: Vec<Sums>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    messages: u64,
    packets: u64,
    eligible: usize,
}

/// One task's blocks, and which eligible packets those have, by their positions in the whole trace.
pub(super) struct Stretch {
    pub window: Window,
    pub eligible: Range<usize>,
}

impl Stretch {
    /// Those of the `positions` that it has, counted from its first.
    pub(super) fn own(&self, positions: &Range<usize>) -> Range<usize> {
        let Range { start, end } = self.eligible;
        positions.start.clamp(start, end) - start..positions.end.clamp(start, end) - start
    }
}

impl Layout {
    /// None if stretches would gain nothing over the whole trace.
    pub(super) fn new(timeline: Timeline) -> Option<Self> {
        let margins = timeline.lead.saturating_add(timeline.trail);
        let gains = timeline.blocks / 2 >= margins && margins as f64 * timeline.packets <= MOST_MARGIN;
        gains.then(|| Self { timeline, before: vec![Sums::default()] })
    }

    fn counted(&self) -> u64 {
        self.before.len() as u64 - 1
    }

    /// The blocks that lack a census, task by task.
    pub(super) fn uncounted(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let (size, end) = (self.most_blocks().max(128), self.timeline.blocks);
        (self.counted()..end).step_by(size as usize).map(move |start| start..end.min(start + size))
    }

    pub(super) fn count(&mut self, census: &[Census]) {
        for block in census {
            let Sums { messages, packets, eligible } = self.before[self.before.len() - 1];
            self.before.push(Sums {
                messages: messages + u64::from(block.messages),
                packets: packets + u64::from(block.packets),
                eligible: eligible + block.eligible as usize,
            });
        }
    }

    /// Forgets the census from this `block` on.
    pub(super) fn recount_from(&mut self, block: u64) {
        self.before.truncate(block as usize + 1);
    }

    /// The block in which so many `messages` are complete, and how many of them it has. None if none is counted.
    pub(super) fn find_message(&self, messages: u64) -> Option<(u64, u64)> {
        let block = self.before.iter().position(|sums| sums.messages >= messages)?.saturating_sub(1);
        Some((block as u64, messages - self.before[block].messages))
    }

    pub(super) fn eligible(&self) -> usize {
        self.before[self.before.len() - 1].eligible
    }

    fn most_blocks(&self) -> u64 {
        let Timeline { packets, lead, trail, .. } = self.timeline;
        let margins = (MARGINS * (lead + trail)).min((MOST_MARGIN / 3.0 / packets) as u64);
        margins.max((PACKETS / packets).ceil() as u64)
    }

    fn stretch(&self, own: Range<u64>) -> Stretch {
        let before = |block: u64| self.before[block as usize];
        let simulated = own.start.saturating_sub(self.timeline.lead)..own.end + self.timeline.trail;
        let eligible = before(own.start).eligible..before(own.end).eligible;
        Stretch {
            window: Window { packets_before: before(simulated.start).packets, own, simulated },
            eligible,
        }
    }

    /// Stretches that cover `blocks`, none with more than `most` of the `targets` unless it is one block.
    fn cover(&self, blocks: Range<u64>, targets: &Range<usize>, most: usize) -> Vec<Stretch> {
        let (mut stretches, mut start) = (Vec::new(), blocks.start);
        while start < blocks.end {
            let ends = start + 2..=blocks.end.min(start + self.most_blocks());
            let end = ends.take_while(|&end| self.stretch(start..end).own(targets).len() <= most).last();
            stretches.push(self.stretch(start..end.unwrap_or(start + 1)));
            start = end.unwrap_or(start + 1);
        }
        stretches
    }

    fn most_targets(&self) -> usize {
        (WORK / self.timeline.in_flight.max(1.0)) as usize
    }

    /// All of the trace, for an analysis of these `targets`.
    pub(super) fn stretches(&self, targets: &Range<usize>) -> Vec<Stretch> {
        self.cover(0..self.counted(), targets, self.most_targets())
    }

    /// Each `size` of the `targets`, with the blocks that have them.
    pub(super) fn batches(&self, targets: Range<usize>, size: usize) -> Vec<(Stretch, Range<usize>)> {
        let block =
            |position: usize| self.before.partition_point(|sums| sums.eligible <= position) as u64 - 1;
        let size = size.clamp(1, self.most_targets().max(1));
        let batches = targets.clone().step_by(size).map(|start| start..targets.end.min(start + size));
        let stretches = batches.flat_map(|batch| {
            let stretches = self.cover(block(batch.start)..block(batch.end - 1) + 1, &batch, usize::MAX);
            stretches.into_iter().map(move |stretch| (stretch.own(&batch), stretch))
        });
        stretches.filter(|batch| !batch.0.is_empty()).map(|(own, stretch)| (stretch, own)).collect()
    }
}
