//! `em` through a network, packet by packet.
//!
//! An output is shared among its candidates in proportion to `K · weight · (real · profile + cover)`, and
//! the weights are scaled until each input is used once. A profile counts the real parts of those shares.
//! As with rounds, what is being fitted is held out: the input's shares, and the output's.

use rustc_hash::FxHashMap;

use super::own::OwnPairs;
use crate::disclosure::network::{Candidates, Cover, End};
use crate::disclosure::sink::Sink;

/// The weight of the background in a profile, in messages.
const PRIOR: f64 = 5.0;

/// People answer each other, so a message from someone counts as so many to her. Smaller credits than the
/// second are not passed on.
const ANSWERS: f64 = 0.3;
const LEAST_ANSWERED: f64 = 0.3;
/// That is only a prior. If it grew with the messages, no observation would ever outweigh it.
const MOST_ANSWERS: f64 = 1.0;

/// No receiver is taken to be less popular than this share of the mean. Under cover her count is noisy.
const LEAST_POPULARITY: f64 = 0.1;

/// There is no momentum, since the weights lag behind it and under loops the two then swing.
const ITERATIONS: std::ops::RangeInclusive<usize> = 20..=60;

/// For speed, from this iteration on a candidate is dropped once its share is this small a part of its chance.
const FIRST_PRUNING: usize = 4;
const HOPELESS: f32 = 0.03;

#[derive(Clone, Copy, Default)]
struct Input {
    sender: u32,
    weight: f32,
    /// The odds that it is real, over those of any packet of its sender.
    odds: f32,
    /// The probability that it is among the outputs, and the shares that it has had in this iteration.
    due: f32,
    explained: f32,
    /// Its real shares of the receiver at hand.
    credit: f32,
}

/// An input that an output may be.
#[derive(Clone, Copy)]
struct Share {
    input: u32,
    /// The entry of K.
    chance: f32,
    /// The probability that it is this input and a real message, and that it is this input at all.
    real: f32,
    any: f32,
}

/// The outputs of one receiver: for each, the number of its shares and the sum of their chances.
struct Receipts {
    outputs: Vec<(u32, f32)>,
    shares: Vec<Share>,
}

/// One sender's standing with the receiver at hand.
#[derive(Clone, Copy, Default)]
struct Standing {
    is_met: bool,
    credit: f32,
    /// Her real shares of the output at hand.
    held_out: f32,
    /// A packet of hers goes there as a real one with the chance `slope · credit + base`, and else `cover`.
    slope: f32,
    base: f32,
    cover: f32,
}

pub(crate) struct Fit<'a> {
    cover: &'a Cover,
    background: &'a [f64],
    inputs: Vec<Input>,
    receipts: Vec<Receipts>,
    /// By sender, the real messages expected to have left, and the sum of her credits.
    sent: Vec<f64>,
    credits: Vec<f64>,
    own: OwnPairs,
    own_credit: f64,
    /// For two senders, the answers expected of the first to the second, and by sender their sum.
    answers: FxHashMap<(u32, u32), f64>,
    all_answers: Vec<f64>,
}

impl<'a> Fit<'a> {
    /// Fits the first `count` outputs.
    pub(crate) fn new(
        candidates: &Candidates,
        count: usize,
        cover: &'a Cover,
        background: &'a [f64],
        self_share: Option<f64>,
    ) -> Self {
        let input = |end: &End| {
            let (usual, propensity) = (cover.shares[end.user as usize].real as f32, end.propensity);
            let odds = propensity * (1.0 - usual).max(0.05) / (1.0 - usual * propensity).max(0.05);
            Input { sender: end.user, weight: 1.0, odds, ..Input::default() }
        };
        let mut inputs: Vec<Input> = candidates.inputs.iter().map(input).collect();
        let receipts = |receiver| {
            let outputs = candidates.of_receiver(receiver, count);
            let shares = outputs.clone().flatten().map(|c| Share {
                input: c.input,
                chance: c.chance,
                real: 0.0,
                any: 0.0,
            });
            let outputs =
                outputs.map(|all| (all.len() as u32, all.iter().map(|candidate| candidate.chance).sum()));
            Receipts { outputs: outputs.collect(), shares: shares.collect() }
        };
        let receipts: Vec<Receipts> = (0..background.len()).map(receipts).collect();
        let (mut sent, mut sharpness) = (vec![0.0; cover.shares.len()], 0.0);
        for share in receipts.iter().flat_map(|receipts| &receipts.shares) {
            inputs[share.input as usize].due += share.chance;
            sharpness += f64::from(share.chance * share.chance);
        }
        for input in &inputs {
            sent[input.sender as usize] += f64::from(input.due) * cover.shares[input.sender as usize].real;
        }
        let (credits, own) = (vec![0.0; sent.len()], OwnPairs::new(self_share));
        let (answers, all_answers) = (FxHashMap::default(), credits.clone());
        let mut fit = Self {
            cover,
            background,
            inputs,
            receipts,
            sent,
            credits,
            own,
            own_credit: 0.0,
            answers,
            all_answers,
        };
        // An output is as well hidden as in a round of this size.
        let round_size = count as f64 / sharpness;
        for iteration in 0..((4.0 * round_size.sqrt()) as usize).clamp(*ITERATIONS.start(), *ITERATIONS.end())
        {
            fit.iterate(if iteration >= FIRST_PRUNING { HOPELESS } else { 0.0 });
        }
        fit
    }

    fn iterate(&mut self, hopeless: f32) {
        let scale = |(sent, &credit): (&f64, &f64)| if credit > 0.0 { sent / credit } else { 0.0 };
        let scales: Vec<f64> = self.sent.iter().zip(&self.credits).map(scale).collect();
        self.own.adjust(std::mem::take(&mut self.own_credit) / self.credits.iter().sum::<f64>());
        self.credits.fill(0.0);
        let answers = std::mem::take(&mut self.answers);
        let all_answers = std::mem::replace(&mut self.all_answers, self.credits.clone());
        let (mut standings, mut met) = (vec![Standing::default(); self.sent.len()], Vec::new());
        for (receiver, receipts) in self.receipts.iter_mut().enumerate() {
            for share in &receipts.shares {
                let input = &mut self.inputs[share.input as usize];
                let standing = &mut standings[input.sender as usize];
                if !std::mem::replace(&mut standing.is_met, true) {
                    met.push(input.sender as usize);
                }
                input.credit += share.real;
                standing.credit += share.real;
            }
            let background = self.background[receiver].max(LEAST_POPULARITY / self.background.len() as f64);
            let namesake = self.cover.namesakes[receiver];
            for &sender in &met {
                let own = if self.cover.is_own(sender, receiver) { self.own.factor() } else { 1.0 };
                let real =
                    own * self.cover.shares[sender].real / (self.sent[sender] + PRIOR + all_answers[sender]);
                let answers = namesake.and_then(|other| answers.get(&(sender as u32, other))).unwrap_or(&0.0);
                let standing = &mut standings[sender];
                standing.slope = (real * scales[sender]) as f32;
                standing.base = (real * (PRIOR * background + answers)) as f32;
                standing.cover = self.cover.to(sender, receiver) as f32;
            }
            receipts.share_out(&mut self.inputs, &mut standings, hopeless);
            for sender in met.drain(..) {
                let credit = f64::from(std::mem::take(&mut standings[sender]).credit);
                self.credits[sender] += credit;
                match namesake {
                    Some(own) if own == sender as u32 => self.own_credit += credit,
                    Some(other) if credit > LEAST_ANSWERED => {
                        let answers = (ANSWERS * credit).min(MOST_ANSWERS);
                        self.answers.insert((other, sender as u32), answers);
                        self.all_answers[other as usize] += answers;
                    }
                    _ => {}
                }
            }
        }
        for input in self.inputs.iter_mut().filter(|input| input.explained > 0.0) {
            input.weight = (input.weight * input.due / std::mem::take(&mut input.explained)).clamp(1e-9, 1e9);
        }
    }

    pub(super) fn report(&self, sink: &mut impl Sink) {
        let mut credits = vec![0.0; self.sent.len()];
        for (receiver, (receipts, &background)) in self.receipts.iter().zip(self.background).enumerate() {
            credits.fill(0.0);
            for share in &receipts.shares {
                credits[self.inputs[share.input as usize].sender as usize] += f64::from(share.real);
            }
            for (credit, &total) in credits.iter_mut().zip(&self.credits) {
                *credit = if total > 0.0 { *credit / total } else { background };
            }
            sink.put(receiver, 0, &credits);
        }
    }

    /// For each input, its likeliest receiver if it is real, unless it can have reached none.
    pub(crate) fn best_guesses(&self) -> Vec<Option<u32>> {
        let (mut credits, mut best) = (vec![0.0; self.inputs.len()], vec![(0.0, None); self.inputs.len()]);
        for (receiver, Receipts { shares, .. }) in (0..).zip(&self.receipts) {
            shares.iter().for_each(|share| credits[share.input as usize] += share.real);
            for input in shares.iter().map(|share| share.input as usize) {
                let credit = std::mem::take(&mut credits[input]);
                best[input] = if credit > best[input].0 { (credit, Some(receiver)) } else { best[input] };
            }
        }
        best.into_iter().map(|(_, receiver)| receiver).collect()
    }
}

impl Receipts {
    /// Shares out each output in turn, keeping the credits up to date, and then clears those of the inputs.
    fn share_out(&mut self, inputs: &mut [Input], standings: &mut [Standing], hopeless: f32) {
        let (mut claims, mut dropped) = (Vec::new(), Vec::new());
        let (mut start, mut kept) = (0, 0);
        for (count, due) in &mut self.outputs {
            let places = start..start + *count as usize;
            for share in &self.shares[places.clone()] {
                standings[inputs[share.input as usize].sender as usize].held_out += share.real;
            }
            claims.clear();
            claims.extend(self.shares[places.clone()].iter().map(|share| {
                let input = &inputs[share.input as usize];
                let standing = &standings[input.sender as usize];
                let others = (standing.credit - standing.held_out - input.credit + share.real).max(0.0);
                // The Bethe correction, which leaves K itself as it is.
                let weight =
                    share.chance * input.weight * (1.0 - share.chance).max(0.1) / (1.0 - share.any).max(0.1);
                let real = weight * input.odds * (standing.slope * others + standing.base);
                [real, real + weight * standing.cover]
            }));
            let claimed: f32 = claims.iter().map(|[_, claim]| claim).sum();
            let scale = if claimed > 1e-30 { *due / claimed } else { 0.0 };
            start = places.end;
            for (place, [real, claim]) in places.zip(&claims) {
                let share = self.shares[place];
                let input = &mut inputs[share.input as usize];
                let standing = &mut standings[input.sender as usize];
                let is_kept = scale * claim >= hopeless * share.chance;
                let real = if is_kept { scale * real } else { 0.0 };
                input.explained += scale * claim;
                input.credit += real - share.real;
                standing.credit += real - share.real;
                standing.held_out = 0.0;
                self.shares[kept] = Share { real, any: scale * claim, ..share };
                kept += usize::from(is_kept);
                *count -= u32::from(!is_kept);
                dropped.extend((!is_kept).then_some(share.input));
            }
        }
        self.shares.truncate(kept);
        let all = self.shares.iter().map(|share| share.input).chain(dropped);
        all.for_each(|input| inputs[input as usize].credit = 0.0);
    }
}
