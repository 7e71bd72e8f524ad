//! Finding the prices and corrections of one stretch.

use std::array::from_fn;

use super::factors::Typical;
use super::lanes::{Lanes, Partial};
use super::passes::{self, Bids, Corrections, Scratch};
use super::program::{Compiler, Program};
use super::siblings::Siblings;
use super::stretch::{Packet, Stretch};
use super::tolls::{Prices, Rivalry, Toll};
use super::tuning::{self, CORRECTED_MOMENTUM, Effort, MOMENTUM, MOST_PASSES, SETTLED, UNSETTLED};

/// Corrections are damped, so they need this many passes before the misfits show whether they have settled.
const WARM_UP: usize = 4;

pub(super) struct Solution<'a> {
    pub prices: Prices,
    /// By block.
    pub corrections: Vec<Corrections>,
    pub siblings: Siblings<'a>,
    pub uncorrected: Uncorrected<'a>,
    pub effort: Effort,
}

/// What was found before any correction. How far rows have moved since gives their error.
pub(super) struct Uncorrected<'a> {
    pub tolls: Vec<Toll>,
    pub siblings: Siblings<'a>,
}

struct Block<'a> {
    packets: &'a [Packet],
    counts: Lanes,
    program: Program,
    corrections: Corrections,
}

struct Solver<'a> {
    blocks: Vec<Block<'a>>,
    prices: Prices,
    siblings: Siblings<'a>,
    scratch: Scratch,
    bids: Bids,
}

pub(super) fn solve<'a>(stretch: &'a Stretch, typical: &Typical) -> Solution<'a> {
    let mut compiler = Compiler::new(stretch, typical);
    let tail = tuning::tail(stretch.span, stretch.has_rules());
    let blocks = stretch.blocks().map(|(_, packets)| Block {
        packets,
        counts: counts(packets),
        program: compiler.compile(packets, stretch.priced, tail),
        corrections: Corrections::default(),
    });
    let (prices, siblings, scratch) =
        (Prices::new(stretch), Siblings::new(stretch), Scratch::new(stretch.gates.len()));
    let mut solver = Solver { blocks: blocks.collect(), prices, siblings, scratch, bids: Bids::default() };
    let steps: usize = solver.blocks.iter().map(|block| block.program.steps.len()).sum();
    let packets: f32 = solver.blocks.iter().map(|block| block.counts.sum()).sum();
    let effort = Effort::for_cost(steps as f32 / packets.max(1.0));

    solver.settle(effort.uncorrected, None);
    let uncorrected = Uncorrected { tolls: solver.prices.tolls.clone(), siblings: solver.siblings.clone() };
    solver.siblings.messages.iter_mut().for_each(|messages| messages.trust_fully());
    solver.settle(effort.corrected, Some(effort.least_surprise));
    let Solver { blocks, prices, siblings, .. } = solver;
    Solution {
        prices,
        corrections: blocks.into_iter().map(|block| block.corrections).collect(),
        siblings,
        uncorrected,
        effort,
    }
}

/// How many packets each lane stands for.
pub(super) fn counts(packets: &[Packet]) -> Lanes {
    Lanes(from_fn(|lane| packets.get(lane).map_or(0.0, |packet| packet.count)))
}

impl Solver<'_> {
    /// Makes about so many `passes`, with corrections if there is a `least_surprise`.
    fn settle(&mut self, passes: usize, least_surprise: Option<f32>) {
        // Momentum only pays over many passes.
        let momentum =
            if least_surprise.is_none() && passes > 2 * WARM_UP { MOMENTUM } else { CORRECTED_MOMENTUM };
        let fewest = self.siblings.messages.as_ref().map_or(0, |messages| messages.passes());
        // Siblings move prices' misfits too, and they would swing.
        let momentum = if fewest > 0 { 0.0 } else { momentum };
        for pass in 1.. {
            let misfit = self.pass(least_surprise);
            self.prices.adjust(momentum);
            let is_spent = pass >= passes && (misfit < UNSETTLED || pass >= MOST_PASSES);
            if pass >= fewest && (is_spent || (pass >= WARM_UP && misfit < SETTLED)) {
                return;
            }
        }
    }

    /// Has every block bid, and gives the misfit.
    fn pass(&mut self, least_surprise: Option<f32>) -> f32 {
        let Self { blocks, prices, siblings, scratch, bids } = self;
        let gates = prices.priced();
        bids.demand.clear();
        bids.demand.resize(gates, Partial::default());
        bids.rivalries.clear();
        bids.rivalries.resize(least_surprise.map_or(0, |_| gates), Rivalry::default());
        for (block, Block { packets, counts, program, corrections }) in blocks.iter_mut().enumerate() {
            siblings.tell(block, packets, program);
            passes::backward(program, &prices.tolls, corrections, scratch);
            siblings.hear(block, packets, program, scratch);
            match least_surprise {
                None => passes::bid(program, counts, scratch, &mut bids.demand),
                Some(least) => passes::bid_and_correct(
                    (program, counts),
                    &prices.tolls,
                    least,
                    scratch,
                    bids,
                    corrections,
                ),
            }
        }
        let demand: Vec<f32> = bids.demand.iter().map(Partial::sum).collect();
        if least_surprise.is_some() {
            prices.weigh_rivals(&demand, &bids.rivalries);
        }
        prices.judge(&demand)
    }
}
