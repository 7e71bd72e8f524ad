//! Rounding propagation's probabilities to one path for each packet, which gives the sampler a start.
//!
//! Each packet comes to favour the links that it already finds likely, more with every pass, while prices go on
//! asking that each link be used once. Packets near a link that is still left over then soften, and harden again.

use std::array::from_fn;
use std::collections::BTreeMap;

use multiversion::multiversion;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::corrections::Corrections;
use super::gates::{GateId, Role};
use super::lanes::{LANES, Lanes, Partial};
use super::passes::{self, Scratch};
use super::program::{Compiler, DROPPED, ENDED, Program};
use super::stretch::{Block, Packet, Stretch};
use super::tolls::Prices;
use super::tuning::{self, rounding::*};
use super::typical::Typical;
use crate::inference::problem::Problem;

/// A path for each input, in order. Paths may collide, and so leave departures over.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Guess {
    /// Positions among the departures.
    pub(crate) paths: Vec<Vec<GateId>>,
}

impl Guess {
    /// Those of so many `departures` that no path takes, ascending.
    pub(crate) fn left_over(&self, departures: usize) -> Vec<GateId> {
        let mut is_left = vec![true; departures];
        for &gate in self.paths.iter().flatten() {
            is_left.get_mut(gate as usize).into_iter().for_each(|own| *own = false);
        }
        (0..).zip(is_left).filter(|own| own.1).map(|own| own.0).collect()
    }
}

/// Improves `guess` at a hidden state of a closed trace, until `accept` takes it or about so many `steps` are done.
pub(crate) fn round<R: Rng>(
    problem: &Problem,
    guess: &mut Guess,
    steps: u64,
    rng: &mut R,
    mut accept: impl FnMut(&Guess, &mut R) -> bool,
) {
    let stretch = Stretch::whole(problem);
    let Some(mut rounding) = Rounding::new(&stretch) else { return };
    // Most traces are easy, so the first cycles are short.
    let mut passes = if guess.paths.is_empty() { PASSES[0] } else { PASSES[1] };
    let mut spent = 0;
    rounding.favour(guess);
    for _ in 0..CYCLES {
        let is_soft = soft(&stretch, guess, rng);
        for pass in 0..passes + passes / HOLD {
            let soft = FIRMNESS[0] + (FIRMNESS[1] - FIRMNESS[0]) * (pass as f32 / passes as f32).min(1.0);
            rounding.harden(&|input| if is_soft[input] { soft } else { FIRMNESS[1] }, rng);
            spent += rounding.steps + STEPS_PER_FAVOUR * std::mem::take(&mut rounding.favours);
        }
        *guess = rounding.guess();
        if accept(guess, rng) || spent >= steps {
            return;
        }
        passes = PASSES[1].min(2 * passes);
    }
}

/// By input, whether it is to soften: those that are under way near a departure that is left over.
fn soft(stretch: &Stretch, guess: &Guess, rng: &mut impl Rng) -> Vec<bool> {
    let left = guess.left_over(stretch.gates.len());
    // The cure may lie any distance away, so all reaches can be drawn.
    let reach = (1 << rng.next_u32().trailing_zeros().min(16)) / 2;
    let is_near = |(input, packet): (usize, &Packet)| {
        let last = guess.paths.get(input).and_then(|path| path.last());
        let is_output =
            |&&gate: &&GateId| stretch.gates.get(gate as usize).is_some_and(|own| !own.is_relay());
        let (start, end): (i64, i64) =
            (packet.gate.into(), last.filter(is_output).map_or(stretch.priced, |&end| end).into());
        let margin = (end - start).max(0) * reach / 2;
        let next = left.get(left.partition_point(|&gate| i64::from(gate) < start - margin));
        left.is_empty() || next.is_some_and(|&gate| i64::from(gate) <= end + margin)
    };
    stretch.packets.iter().flatten().enumerate().map(is_near).collect()
}

struct Rounding<'a> {
    /// Each with the factors by which its packets favour links.
    blocks: Vec<(Block<'a>, Program, Corrections)>,
    prices: Prices,
    scratch: Scratch,
    /// By gate, for [`Corrections::enter`].
    corrected: Vec<u32>,
    /// The steps of one pass, and the factors worked out since they were last counted.
    steps: u64,
    favours: u64,
}

impl<'a> Rounding<'a> {
    /// None if it would not fit in memory.
    fn new(stretch: &'a Stretch) -> Option<Self> {
        let (typical, gates) = (Typical::new(stretch), stretch.gates.len());
        let (mut compiler, mut steps) = (Compiler::new(stretch, &typical), 0);
        let compile = |block: Block<'a>| {
            let program = compiler.compile(block.packets, stretch.priced, TAIL);
            steps += program.steps.len() as u64;
            (steps as f64 <= tuning::MOST_STEPS).then(|| (block, program, Corrections::default()))
        };
        let blocks = stretch.blocks().map(compile).collect::<Option<_>>()?;
        let (prices, scratch) = (Prices::new(stretch, &typical, HIGHEST_PRICE), Scratch::new(gates));
        Some(Self { blocks, prices, scratch, corrected: vec![0; gates], steps, favours: 0 })
    }

    /// Has the packets favour the paths of an earlier `guess`.
    fn favour(&mut self, guess: &Guess) {
        for ((.., favours), paths) in self.blocks.iter_mut().zip(guess.paths.chunks(LANES)) {
            let mut factors = BTreeMap::new();
            for (lane, path) in paths.iter().enumerate() {
                for &gate in path {
                    let Some(toll) = self.prices.tolls.get(gate as usize) else { continue };
                    factors.entry(gate).or_insert(Lanes::ONE).0[lane] =
                        libm::expf(toll.kappa * favour(1.0, FIRMNESS[1]));
                }
            }
            factors.into_iter().for_each(|(gate, factors)| favours.push(gate, factors));
        }
    }

    /// Makes one pass, in which each input has its `firmness`.
    fn harden(&mut self, firmness: &dyn Fn(usize) -> f32, rng: &mut impl Rng) {
        let Self { blocks, prices, scratch, corrected, .. } = self;
        let (mut demand, mut likely) = (vec![Partial::default(); corrected.len()], Vec::new());
        for (Block { stretch, number, packets, .. }, program, favours) in blocks {
            favours.enter(corrected, true);
            backward(program, prices, (favours, corrected), scratch);
            // By mix, how often each packet enters it, where it may do so only once.
            let mut visits = vec![Lanes::ZERO; if stretch.free { stretch.mixes } else { 0 }];
            let entered = |gate: GateId| match stretch.gates[gate as usize].role {
                Role::Relay { to, .. } => to as usize,
                _ => usize::MAX,
            };
            likely.clear();
            passes::visit(program, scratch, &mut |gate, passed| {
                demand[gate as usize].add(*passed);
                visits.get_mut(entered(gate)).into_iter().for_each(|visits| *visits += *passed);
                likely.extend(passed.any_above(LIKELY).then_some((gate, *passed)));
            });
            let compliant =
                Lanes(from_fn(|l| if l < packets.len() { scratch.starts(program, l)[0] } else { 0.0 }));
            for (gate, own) in &mut likely {
                let (old, crowd) = (favours.at(corrected, *gate), prices.tolls[*gate as usize].kappa);
                let repeats =
                    (*visits.get(entered(*gate)).unwrap_or(&Lanes::ZERO) - 1.0).at_least(0.0) * compliant;
                for (lane, own) in own.0.iter_mut().enumerate() {
                    let chance = std::mem::replace(own, 1.0);
                    if chance > LIKELY {
                        let target = crowd * favour(chance, firmness(*number * LANES + lane))
                            - REPEAT * repeats.0[lane];
                        let noise = NOISE * (rng.random::<f32>() - 0.5);
                        *own = libm::expf((1.0 - STEP) * libm::logf(old.0[lane]) + STEP * target + noise);
                        self.favours += 1;
                    }
                }
            }
            favours.enter(corrected, false);
            favours.clear();
            likely.iter().for_each(|&(gate, factors)| favours.push(gate, factors));
        }
        prices.judge(&demand.iter().map(|own| own.sum().max(LEAST_DEMAND)).collect::<Vec<_>>(), &[]);
        prices.adjust(MOMENTUM);
    }

    /// Each packet takes the likelier way at every step.
    fn guess(&mut self) -> Guess {
        let Self { blocks, prices, scratch, corrected, .. } = self;
        let mut paths = Vec::new();
        for (block, program, favours) in blocks {
            favours.enter(corrected, true);
            backward(program, prices, (favours, corrected), scratch);
            favours.enter(corrected, false);
            for passing in &mut scratch.passing[..program.steps.len()] {
                *passing = passing.map(|chance| f32::from(chance > 0.5));
            }
            for lane in 0..block.packets.len() {
                let [compliant, other] = scratch.starts(program, lane);
                scratch.evidence[lane][usize::from(compliant > other)] = 0.0;
            }
            let first = paths.len();
            paths.resize(first + block.packets.len(), Vec::new());
            passes::visit(program, scratch, &mut |gate, passed| {
                paths[first..]
                    .iter_mut()
                    .zip(passed.0)
                    .filter(|own| own.1 > 0.5)
                    .for_each(|own| own.0.push(gate));
            });
        }
        Guess { paths }
    }
}

/// The logarithm of the factor that a packet gives a link which it takes with this `chance`: for its own bid, and
/// for its `firmness`.
fn favour(chance: f32, firmness: f32) -> f32 {
    firmness * libm::logf(chance / LIKELY) - OWN_BID * libm::logf((1.0 - chance).max(0.0) + LEAST_SHARE)
}

/// [`passes::backward`] in double precision, since the favours of a long path multiply beyond the range of `f32`.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn backward(
    program: &Program,
    prices: &Prices,
    (favours, corrected): (&Corrections, &[u32]),
    scratch: &mut Scratch,
) {
    let mut slots = vec![[0.0; LANES]; program.slots];
    (slots[usize::from(ENDED)], slots[usize::from(DROPPED)]) = ([1.0; LANES], [0.0; LANES]);
    scratch.passing.resize(scratch.passing.len().max(program.steps.len()), Lanes::ZERO);
    for (step, passing) in program.steps.iter().zip(&mut scratch.passing[..program.steps.len()]).rev() {
        let toll = &prices.tolls[step.gate as usize];
        let factor =
            program.factors[usize::from(step.factor)] * favours.at(corrected, step.gate) * toll.priced;
        let (onward, stays) = (slots[usize::from(step.goes)], slots[usize::from(step.stays)]);
        let (mut weights, mut chances) = ([0.0; LANES], Lanes::ZERO);
        for lane in 0..LANES {
            let goes = f64::from(factor.0[lane]) * onward[lane];
            let goes = if goes < 1e250 { goes } else { 1e250 };
            weights[lane] = goes + stays[lane] * f64::from(1.0 - toll.passes);
            chances.0[lane] = (goes / (weights[lane] + 1e-300)) as f32;
        }
        (slots[usize::from(step.slot)], *passing) = (weights, chances);
    }
    let evidence = |(lane, starts): (usize, &[(_, f32); 2])| {
        let weights = starts.map(|(slot, _): (u16, _)| slots[usize::from(slot)][lane]);
        weights.map(|weight| (weight / (weights[0] + weights[1] + 1e-300)) as f32)
    };
    scratch.evidence = program.starts.iter().enumerate().map(evidence).collect();
}
