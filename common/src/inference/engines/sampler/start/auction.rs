//! Finding a valid state when each message has only a few valid paths.
//!
//! Sparse profiles, bridging and fixed lengths leave so few valid states that swaps wander for ever. What is
//! sought is a valid path for each message such that every link is used once. So messages bid for the path
//! that is cheapest, while the price of a link rises as long as several bid for it, and falls as long as none does.

use rand::Rng;

use super::trellis::Trellis;
use crate::inference::engines::propagation::Guess;
use crate::inference::engines::sampler::tuning::start::{NOISE, PRICE_STEP, TRELLIS_NODES};
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::trace::LinkId;

pub(super) struct Auction<'a> {
    problem: &'a Problem,
    /// By position among the inputs, its ways and the departures that it bids for.
    trellises: Vec<Trellis>,
    bids: Vec<Vec<LinkId>>,
    /// By link, the messages that bid for it.
    bidders: Vec<u32>,
    /// By link. Each other bidder costs 1 more.
    prices: Vec<f32>,
}

impl<'a> Auction<'a> {
    /// None if the messages have too many ways.
    pub(super) fn new(problem: &'a Problem) -> Option<Self> {
        let (graph, mut budget) = (&problem.graph, TRELLIS_NODES);
        let (positions, links) = (graph.positions(NONE), graph.inside() as usize);
        let trellises =
            graph.inputs.iter().map(|&input| Trellis::new(problem, &positions, input, &mut budget));
        let (trellises, bids) = (trellises.collect::<Option<_>>()?, vec![Vec::new(); graph.inputs.len()]);
        Some(Self { problem, trellises, bids, bidders: vec![0; links], prices: vec![0.0; links] })
    }

    /// Lets messages bid, ever more calmly, until each link has one bidder or so much `work` is done.
    pub(super) fn run(&mut self, work: u64, rng: &mut impl Rng) {
        let Self { problem, trellises, bids, bidders, prices } = self;
        let departures = || problem.graph.departures.iter().map(|departure| departure.link as usize);
        let (mut appeal, mut ways, mut done) = (vec![0.0; prices.len()], Vec::new(), 0);
        let appeal_of = |price: f32, bidders: u32| 0.5 - price - bidders as f32;
        let mut passes = 0.0_f32;
        while done < work && departures().any(|link| bidders[link] != 1) {
            let late = done as f32 / work as f32;
            let noise = NOISE[0] + late * (NOISE[1] - NOISE[0]);
            passes += 1.0;
            let step = (PRICE_STEP[0] / passes.sqrt()).max(PRICE_STEP[1]);
            for link in departures() {
                prices[link] += step * (bidders[link].min(3) as f32 - 1.0);
                appeal[link] = appeal_of(prices[link], bidders[link]);
            }
            for (trellis, bid) in trellises.iter().zip(&mut *bids) {
                // What is settled stays so, or a long trace would never be settled everywhere at once.
                if trellis.links().all(|link| bidders[link as usize] == 1) {
                    done += 1 + trellis.len() / 8;
                    continue;
                }
                for link in bid.iter().map(|&link| link as usize) {
                    bidders[link] -= 1;
                    appeal[link] = appeal_of(prices[link], bidders[link]);
                }
                trellis.best(&appeal, noise, bid, &mut ways, rng);
                for link in bid.iter().map(|&link| link as usize) {
                    bidders[link] += 1;
                    appeal[link] = appeal_of(prices[link], bidders[link]);
                }
                done += trellis.len();
            }
        }
    }

    /// The latest bids.
    pub(super) fn guess(self) -> Guess {
        let positions = self.problem.graph.positions(NONE);
        let path = |bid: Vec<LinkId>| bid.into_iter().map(|link| positions[link as usize]).collect();
        Guess { paths: self.bids.into_iter().map(path).collect() }
    }
}
