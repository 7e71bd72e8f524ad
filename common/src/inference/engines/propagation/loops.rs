//! What one user's loops leave to others.
//!
//! If as many packets came back to her as she sent, then for one to be a real message another must have reached her.
//! That is as unlikely as both together, but prices only ask for it on average, and make it as likely as either. The
//! correction for a packet's own bid mends this for one loop, and not for several that could be each other.
//!
//! So her outputs are taken as a ladder of resistors in order of time. Packets that could be either of two join them,
//! and the chance of a stranger's packet, or of her own going astray, joins them to the ground. The higher an output's
//! resistance to the ground is beyond what its own packets show, the more it is kept for her.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::gates::{GateId, Role};
use super::lanes::{LANES, Lanes};
use super::passes::{self, Scratch};
use super::program::Program;
use super::stretch::{Block, Stretch};
use super::tuning::loops::{KEEPING, LEAST_GROUND, LEAST_HOME, STEP};

const NO_RUNG: u32 = u32::MAX;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Loops {
    /// By gate, its place among the rungs.
    places: Vec<u32>,
    /// The outputs to users who send loops, by user and then by time.
    rungs: Vec<Rung>,
    /// Not before corrections begin.
    pub is_heard: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Rung {
    gate: GateId,
    /// The factor by which it is kept for its receiver's own packets.
    kept: f32,
    /// The first rung of its class, whose factor it takes, since they share their probabilities.
    first: u32,
    #[serde(skip)]
    sums: Sums,
}

/// What her own packets add up to at one output, in one pass.
#[derive(Clone, Copy, Default)]
struct Sums {
    demand: f32,
    /// Conductances: to the ground, to her other outputs, and to the next rung.
    astray: f32,
    others: f32,
    onward: f32,
}

impl Loops {
    /// None if nobody sends loops.
    pub(super) fn new(stretch: &Stretch) -> Option<Self> {
        let mut is_home = vec![false; stretch.receivers];
        let homes = stretch.packets.iter().flatten().filter_map(|packet| stretch.home(packet));
        homes.for_each(|home| is_home[home as usize] = true);
        let output = |gate: GateId| match stretch.gates[gate as usize].role {
            Role::Output { receiver, class, .. } if is_home[receiver as usize] => {
                Some((receiver, gate, class))
            }
            _ => None,
        };
        let mut outputs: Vec<_> = (0..stretch.priced).filter_map(output).collect();
        outputs.sort_unstable();
        let mut places = vec![NO_RUNG; stretch.gates.len()];
        (0..).zip(&outputs).for_each(|(place, output)| places[output.1 as usize] = place);
        let mut firsts = FxHashMap::default();
        let rung = |&(_, gate, class): &(u32, GateId, u32)| {
            let first = *firsts.entry(class).or_insert(places[gate as usize]);
            Rung { gate, kept: 1.0, first, sums: Sums::default() }
        };
        let rungs = outputs.iter().map(rung).collect();
        (!outputs.is_empty()).then_some(Self { places, rungs, is_heard: false })
    }

    pub(super) fn tell(&self, program: &mut Program) {
        for output in &program.homes {
            let rung = self.rungs.get(self.places[output.gate as usize] as usize);
            let kept = rung.map_or(1.0, |own| self.rungs[own.first as usize].kept);
            let (plain, lanes) = (program.factors[usize::from(output.plain)], output.lanes);
            program.factors[usize::from(output.factor)] =
                plain * Lanes(std::array::from_fn(|lane| if lanes & 1 << lane != 0 { kept } else { 1.0 }));
        }
    }

    /// Adds up the packets of `block`, after their backward pass.
    pub(super) fn hear(&mut self, block: Block<'_>, program: &Program, scratch: &mut Scratch) {
        if !self.is_heard || program.homes.is_empty() {
            return;
        }
        let (mut rows, mut homes) =
            ([(); LANES].map(|()| Vec::with_capacity(32)), program.homes.iter().peekable());
        passes::visit(program, scratch, &mut |gate, passed: &Lanes| {
            let mut lanes = 0;
            while let Some(home) = homes.next_if(|home| home.gate <= gate) {
                lanes |= home.lanes;
            }
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                rows[lane].push((self.places[gate as usize] as usize, passed.0[lane]));
                lanes &= lanes - 1;
            }
        });
        block.packets.iter().zip(&rows).for_each(|(packet, row)| self.add(packet.count, row));
    }

    /// Adds so many packets with this `row` of probabilities by rung.
    fn add(&mut self, count: f32, row: &[(usize, f32)]) {
        let Some(&(first, _)) = row.first() else { return };
        let moment = |&(place, p): &(usize, f32)| p * (place - first) as f32;
        let (all, moments) =
            (row.iter().map(|cell| cell.1).sum::<f32>(), row.iter().map(moment).sum::<f32>());
        let astray = (1.0 - all).max(0.0) / all.max(LEAST_HOME);
        let (mut before, mut moments_before) = (0.0, 0.0);
        for (at, cell @ &(place, p)) in row.iter().enumerate() {
            let sums = &mut self.rungs[place].sums;
            sums.demand += count * p;
            sums.astray += count * p * astray;
            sums.others += count * p * (all - p);
            (before, moments_before) = (before + p, moments_before + moment(cell));
            // Two outputs that it could be are joined at each rung between them, the more firmly the more those are.
            let across = before * (moments - moments_before) - (all - before) * moments_before;
            let end = row.get(at + 1).map_or(place, |next| next.0);
            self.rungs[place..end].iter_mut().for_each(|rung| rung.sums.onward += count * across.max(0.0));
        }
    }

    /// Ends a pass that had this `demand` for each gate.
    pub(super) fn settle(&mut self, demand: &[f32]) {
        if !self.is_heard {
            return;
        }
        let ground = |rung: &Rung| {
            LEAST_GROUND + (demand[rung.gate as usize] - rung.sums.demand).max(0.0) + rung.sums.astray
        };
        let in_series = |one: f32, other: f32| one * other / (one + other);
        // By rung, the conductance to the ground through those before it.
        let (mut earlier, mut carried) = (Vec::with_capacity(self.rungs.len()), 0.0);
        for rung in &self.rungs {
            earlier.push(carried);
            carried = in_series(rung.sums.onward, ground(rung) + carried);
        }
        let mut from_next = 1.0;
        for (rung, earlier) in self.rungs.iter_mut().zip(earlier).rev() {
            let (own, later) = (ground(rung), in_series(rung.sums.onward, from_next));
            let excess = (own + std::mem::take(&mut rung.sums).others) / (earlier + own + later) - 1.0;
            rung.kept *= libm::powf((1.0 + KEEPING * excess.max(0.0)) / rung.kept, STEP);
            from_next = own + later;
        }
    }
}
