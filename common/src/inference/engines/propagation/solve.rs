//! Finding the prices and corrections of one stretch, in as many tasks as that takes.

use serde::{Deserialize, Serialize};

use super::corrections::Corrections;
use super::lanes::{Lanes, Partial};
use super::passes::{self, Bids, Scratch};
use super::program::{Compiler, Program};
use super::siblings::Siblings;
use super::stretch::{Block, Stretch};
use super::tolls::{Prices, Rivalry, Toll};
use super::tuning::{
    self, CALM, Effort, HIGHEST_PRICE, LOW_MOMENTUM, MOMENTUM, MOST_PASSES, SETTLED, SWING, UNSETTLED,
};
use super::typical::Typical;

/// Corrections are damped, so they need this many passes before the misfits show whether they have settled.
const WARM_UP: usize = 4;

#[derive(Serialize, Deserialize)]
pub(super) struct Solution {
    pub prices: Prices,
    /// By block.
    pub corrections: Vec<Corrections>,
    pub siblings: Siblings,
    /// None until corrections begin.
    pub uncorrected: Option<Uncorrected>,
    pub effort: Effort,
    /// The passes made, since corrections began if they have.
    passes: usize,
    /// The least misfit of those, once they had warmed up.
    least_misfit: f32,
    pub is_settled: bool,
    /// What one pass costs, in steps.
    pub steps: u64,
}

/// What was found before any correction. How far rows have moved since gives their error.
#[derive(Serialize, Deserialize)]
pub(super) struct Uncorrected {
    pub tolls: Vec<Toll>,
    pub siblings: Siblings,
}

pub(super) struct Solver<'a> {
    blocks: Vec<Compiled<'a>>,
    pub solution: Solution,
    scratch: Scratch,
    bids: Bids,
}

struct Compiled<'a> {
    block: Block<'a>,
    counts: Lanes,
    program: Program,
}

impl<'a> Solver<'a> {
    /// Goes on from an `earlier` solution, or begins one. Programs that were `kept` are not laid out again.
    pub(super) fn new(
        stretch: &'a Stretch,
        typical: &Typical,
        earlier: Option<Solution>,
        kept: Vec<Program>,
    ) -> Self {
        let (mut compiler, mut kept) = (Compiler::new(stretch, typical), kept.into_iter());
        let tail = tuning::tail(stretch.span, stretch.has_rules());
        let compile = |block: Block<'a>| Compiled {
            block,
            counts: block.counts(),
            program: kept.next().unwrap_or_else(|| compiler.compile(block.packets, stretch.priced, tail)),
        };
        let blocks: Vec<_> = stretch.blocks().map(compile).collect();
        let solution = earlier.unwrap_or_else(|| {
            let steps: u64 = blocks.iter().map(|own| own.program.steps.len() as u64).sum();
            // Free routes keep so many slots that they miss the cache.
            let cost = if stretch.free { steps * 3 / 2 } else { steps };
            // The packets of a message take many times as long to confer as all else does.
            let siblings = Siblings::new(stretch);
            let cost = if siblings.messages.is_some() { 8 * cost } else { cost };
            let packets: f32 = blocks.iter().map(|own| own.counts.sum()).sum();
            Solution {
                prices: Prices::new(stretch, typical, HIGHEST_PRICE),
                corrections: blocks.iter().map(|_| Corrections::default()).collect(),
                siblings,
                uncorrected: None,
                effort: Effort::for_cost(steps as f32 / packets.max(1.0), stretch.real_share),
                passes: 0,
                least_misfit: f32::MAX,
                is_settled: false,
                steps: cost,
            }
        });
        Self { blocks, solution, scratch: Scratch::new(stretch.gates.len()), bids: Bids::default() }
    }

    pub(super) fn finish(self) -> (Solution, Vec<Program>) {
        (self.solution, self.blocks.into_iter().map(|own| own.program).collect())
    }

    /// Makes one pass, and moves the prices.
    pub(super) fn advance(&mut self) {
        let Solution { effort, uncorrected, siblings, .. } = &self.solution;
        let least_surprise = uncorrected.as_ref().map(|_| effort.least_surprise);
        let planned = if uncorrected.is_some() { effort.corrected } else { effort.uncorrected };
        let fewest = siblings.messages.as_ref().map_or(0, |messages| messages.passes());
        let momentum = match uncorrected {
            // Siblings move prices' misfits too, and they would swing.
            _ if fewest > 0 => 0.0,
            // Momentum only pays over many passes.
            None if planned > 2 * WARM_UP => MOMENTUM,
            _ => LOW_MOMENTUM,
        };
        let misfit = self.pass(least_surprise);
        let Solution { prices, siblings, uncorrected, passes, least_misfit, is_settled, .. } =
            &mut self.solution;
        prices.adjust(momentum);
        *passes += 1;
        // Where packets are nearly sure, corrections can begin to chase each other, and then only get worse.
        let swings = uncorrected.is_some() && *passes > 2 * WARM_UP && {
            *least_misfit = least_misfit.min(misfit);
            misfit > (SWING * *least_misfit).max(CALM)
        };
        let is_spent = (*passes >= planned || swings) && (misfit < UNSETTLED || *passes >= MOST_PASSES);
        if *passes < fewest || !(is_spent || (*passes >= WARM_UP && misfit < SETTLED)) {
            return;
        }
        *is_settled = uncorrected.is_some();
        if !*is_settled {
            *uncorrected = Some(Uncorrected { tolls: prices.tolls.clone(), siblings: siblings.clone() });
            siblings.messages.iter_mut().for_each(|messages| messages.trust_fully());
            siblings.loops.iter_mut().for_each(|loops| loops.is_heard = true);
            *passes = 0;
        }
    }

    /// Has every block bid, with corrections if there is a `least_surprise`, and gives the misfit.
    fn pass(&mut self, least_surprise: Option<f32>) -> f32 {
        let Self { blocks, solution: Solution { prices, corrections, siblings, .. }, scratch, bids } = self;
        let gates = prices.priced();
        bids.demand.clear();
        bids.demand.resize(gates, Partial::default());
        bids.rivalries.clear();
        bids.rivalries.resize(least_surprise.map_or(0, |_| gates), Rivalry::default());
        for (Compiled { block, counts, program }, corrections) in blocks.iter_mut().zip(corrections) {
            siblings.tell(*block, program);
            passes::backward(program, &prices.tolls, corrections, scratch);
            siblings.hear(*block, program, scratch);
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
        siblings.loops.iter_mut().for_each(|loops| loops.settle(&demand));
        prices.judge(&demand, &bids.rivalries)
    }
}
