//! One receiver for all packets of a message: each weighs receivers by what the others say of them.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::gates::Role;
use super::lanes::{LANES, Lanes};
use super::passes::{self, Scratch};
use super::program::Program;
use super::stretch::{Block, Stretch};

/// A receiver whom one packet cannot reach is taken to be this much less likely for it. A dropped path must not
/// rule her out.
const UNREACHED: f32 = 1e-4;
/// The most that one packet says, as the logarithm of a likelihood ratio.
const STRONGEST: f32 = 14.0;
/// The least that siblings leave of a receiver's weight, so that a packet can still speak for her.
const LEAST_RATIO: f32 = 1e-5;
/// The packets whose word counts while prices are found without corrections. Where the word of all of them
/// changes the answer, it is in doubt.
const FIRST_HEARD: f32 = 16.0;
/// Two long messages can share two receivers on average in a way that no hidden state allows, which blurs them.
/// So the word of packets beyond this many counts half as much again, with which entropy meets the log score.
const PLAINLY_HEARD: f32 = 8.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Messages {
    /// The most packets of one message.
    count: f32,
    /// How much their word counts.
    trust: f32,
    /// By block and receiver, what each packet says for her.
    said: Vec<FxHashMap<u32, Lanes>>,
    /// By message and receiver, the sum of that.
    sums: FxHashMap<u32, FxHashMap<u32, f32>>,
    /// By receiver, what the latest block was told: her probability over that in the sender's profile.
    #[serde(skip)]
    ratios: FxHashMap<u32, Lanes>,
}

impl Messages {
    /// None if every packet is a message of its own.
    pub(super) fn new(stretch: &Stretch) -> Option<Self> {
        let mut sizes = FxHashMap::<u32, u32>::default();
        let messages = stretch.packets.iter().flatten().filter_map(|packet| packet.sender?.message);
        messages.for_each(|message| *sizes.entry(message).or_default() += 1);
        let count = *sizes.values().max()? as f32;
        let (said, sums, ratios) = (
            vec![FxHashMap::default(); stretch.blocks().count()],
            FxHashMap::default(),
            FxHashMap::default(),
        );
        Some(Self { count, trust: (FIRST_HEARD / count).min(0.5), said, sums, ratios })
    }

    /// The share of a change that is taken in at once. A price moves what all packets of a message say, so more
    /// would swing.
    fn step(&self) -> f32 {
        (1.0 / self.count).min(0.5)
    }

    /// The passes in which nearly all of a change is taken in.
    pub(super) fn passes(&self) -> usize {
        (2.5 / self.step()) as usize
    }

    pub(super) fn trust_fully(&mut self) {
        self.trust = 1.0 + 0.5 * (1.0 - PLAINLY_HEARD / self.count).max(0.0);
    }

    /// Gives each packet of `block` the profile that its siblings leave.
    pub(super) fn tell(
        &mut self,
        Block { stretch, number: block, packets, .. }: Block<'_>,
        program: &mut Program,
    ) {
        let mut others = Lanes::ONE;
        self.ratios.clear();
        let mut told = Vec::new();
        for (lane, sender) in
            packets.iter().enumerate().filter_map(|(lane, packet)| Some((lane, packet.sender?)))
        {
            let Some(sums) = sender.message.and_then(|message| self.sums.get(&message)) else { continue };
            let own = |receiver| self.said[block].get(receiver).map_or(0.0, |said| said.0[lane]);
            let profile = &stretch.profiles[sender.choices.profile as usize];
            let first = told.len();
            told.extend(
                sums.iter().map(|(receiver, sum)| (lane, *receiver, self.trust * (sum - own(receiver)))),
            );
            told[first..].sort_unstable_by_key(|own| own.1);
            let highest = told[first..].iter().map(|own| own.2).fold(0.0, f32::max);
            told[first..].iter_mut().for_each(|own| own.2 = libm::expf(own.2 - highest));
            let unnamed = libm::expf(-highest);
            let total = unnamed
                + told[first..]
                    .iter()
                    .map(|own| profile.weight(own.1) as f32 * (own.2 - unnamed))
                    .sum::<f32>();
            told[first..].iter_mut().for_each(|own| own.2 /= total);
            others.0[lane] = unnamed / total;
        }
        self.ratios.extend(program.outputs.iter().map(|output| (output.receiver, others)));
        for (lane, receiver, ratio) in told {
            self.ratios.get_mut(&receiver).into_iter().for_each(|ratios| ratios.0[lane] = ratio);
        }
        self.ratios.values_mut().for_each(|ratios| *ratios = ratios.at_least(LEAST_RATIO));
        for output in &program.outputs {
            program.factors[usize::from(output.factor)] = output.plain * self.ratios[&output.receiver];
        }
    }

    /// Takes in how likely the packets that were last told find each receiver, after their backward pass.
    pub(super) fn hear(
        &mut self,
        Block { stretch, number: block, packets, .. }: Block<'_>,
        program: &Program,
        scratch: &mut Scratch,
    ) {
        let (mut reached, mut delivered) = (FxHashMap::<u32, Lanes>::default(), Lanes::ZERO);
        passes::visit(program, scratch, &mut |gate, passed| {
            if let Role::Output { receiver, .. } = stretch.gates[gate as usize].role {
                *reached.entry(receiver).or_insert(Lanes::ZERO) += *passed;
                delivered += *passed;
            }
        });
        let (undelivered, step) = ((Lanes::ONE - delivered).at_least(0.0) + UNREACHED, self.step());
        for (receiver, mass) in reached {
            let Some(&ratios) = self.ratios.get(&receiver) else { continue };
            let (odds, said) =
                (mass / ratios / undelivered, self.said[block].entry(receiver).or_insert(Lanes::ZERO));
            for lane in (0..packets.len().min(LANES)).filter(|&lane| mass.0[lane] > 0.0) {
                let Some((sender, message)) = packets[lane].sender.and_then(|own| Some((own, own.message?)))
                else {
                    continue;
                };
                let prior = stretch.profiles[sender.choices.profile as usize].weight(receiver) as f32;
                let change = step * (libm::log1pf(odds.0[lane] / prior).min(STRONGEST) - said.0[lane]);
                said.0[lane] += change;
                *self.sums.entry(message).or_default().entry(receiver).or_default() += change;
            }
        }
    }
}
