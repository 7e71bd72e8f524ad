//! The sums over outputs that least squares needs. They do not grow with time, and those of two stretches add.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::channel::{Channel, End};
use super::cover::Cover;
use crate::disclosure::algebra::{LANES, Lanes, Sparse};
use crate::experiment::Idle;

/// The outputs whose lanes are held at once, which take 32 MB.
const CHUNK: usize = 1 << 17;

/// Loops count as at most this share. More would smooth over a time that is long beside a chunk.
const MOST_LOOPS: f64 = 0.99;

/// Sums weighted by W, whose columns are the senders and then one of ones. Each matrix is stored by column,
/// and has a row for each column of W.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Products {
    /// WᵀÛ, in which each input counts as its propensity.
    pub(super) inputs: Vec<f64>,
    /// The same with each counting as 1. Empty if that makes no difference.
    packets: Vec<f64>,
    /// WᵀY.
    pub(super) receipts: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sums {
    /// With W = Û.
    pub(super) plain: Products,
    /// With weights under which loops cancel.
    pub(super) smoothed: Option<Products>,
}

/// What senders truly do: their cover, and their profiles in proportion.
type Sending<'a> = (&'a Cover, &'a Sparse);

impl Products {
    pub(super) fn packets(&self) -> &[f64] {
        if self.packets.is_empty() { &self.inputs } else { &self.packets }
    }

    /// Adds the `weights` of some `outputs` for the columns of W from `first` on.
    fn count(
        &mut self,
        channel: &Channel,
        steps: Range<usize>,
        outputs: &Range<usize>,
        first: usize,
        weights: &[Lanes],
    ) {
        let height = channel.senders + 1;
        let mut inputs = vec![Lanes::default(); channel.senders];
        let mut packets = vec![Lanes::default(); self.packets.len() / height];
        channel.backward(
            steps,
            |output| weights.get(output.wrapping_sub(outputs.start)),
            #[inline(always)]
            |input, chance, mean| {
                let End { user, propensity, .. } = channel.inputs[input];
                inputs[user as usize].add(chance * f64::from(propensity), mean);
                if let Some(sums) = packets.get_mut(user as usize) {
                    sums.add(chance, mean);
                }
            },
        );
        let add = |sums: &mut [f64], column: usize, lanes: &Lanes| {
            sums[column * height..][first..height]
                .iter_mut()
                .zip(&lanes.0)
                .for_each(|(sum, lane)| *sum += lane);
        };
        for (output, lanes) in channel.outputs[outputs.clone()].iter().zip(weights) {
            add(&mut self.receipts, output.user as usize, lanes);
        }
        inputs.iter().enumerate().for_each(|(sender, lanes)| add(&mut self.inputs, sender, lanes));
        packets.iter().enumerate().for_each(|(sender, lanes)| add(&mut self.packets, sender, lanes));
    }

    /// Adds to `receipts` `factor` times what `cover` gives on average, and with `profiles` all packets.
    pub(super) fn add_expected(
        &self,
        receipts: &mut [f64],
        factor: f64,
        cover: &Cover,
        profiles: Option<&Sparse>,
    ) {
        let height = cover.shares.len() + 1;
        let add = |sums: &mut [f64], matrix: &[f64], sender: usize, share: f64| {
            sums.iter_mut()
                .zip(&matrix[sender * height..])
                .for_each(|(sum, value)| *sum += factor * share * value);
        };
        // Cover that fills slots is as if it filled them all, less the real packets that displace it.
        let add_cover = |sums: &mut [f64], sender: usize, share: f64, kind: Idle, part: f64| {
            let displaced = if cover.idle == Some(kind) { cover.shares[sender].real } else { 0.0 };
            add(sums, self.packets(), sender, part * (share + displaced));
            add(sums, &self.inputs, sender, -part * displaced);
        };
        let (mut drops, each) = (vec![0.0; height], 1.0 / cover.namesakes.len() as f64);
        (0..)
            .zip(&cover.shares)
            .for_each(|(sender, shares)| add_cover(&mut drops, sender, shares.drops, Idle::Drop, each));
        for (sums, namesake) in receipts.chunks_mut(height).zip(&cover.namesakes) {
            sums.iter_mut().zip(&drops).for_each(|(sum, drops)| *sum += drops);
            if let Some(sender) = namesake.map(|sender| sender as usize) {
                add_cover(sums, sender, cover.shares[sender].loops, Idle::Loop, 1.0);
            }
        }
        let totals = profiles.map(Sparse::row_sums).unwrap_or_default();
        for (sender, receiver, weight) in profiles.iter().flat_map(|profiles| profiles.cells()) {
            let share = cover.shares[sender].real * weight / totals[sender];
            add(&mut receipts[receiver * height..][..height], &self.inputs, sender, share);
        }
    }
}

impl Sums {
    /// Empty sums. They are `paced` if senders have slots, and `smoothed` if most packets are loops.
    pub(crate) fn new([senders, receivers]: [usize; 2], paced: bool, smoothed: bool) -> Self {
        let matrix = |columns: usize| vec![0.0; (senders + 1) * columns];
        let products = || Products {
            inputs: matrix(senders),
            packets: matrix(if paced { senders } else { 0 }),
            receipts: matrix(receivers),
        };
        Self { plain: products(), smoothed: smoothed.then(products) }
    }

    /// Adds `outputs`. If the sums are smoothed, it is for a share `loops` of all packets.
    pub(crate) fn count(&mut self, channel: &Channel, outputs: Range<usize>, loops: f64) {
        let chunks = outputs.len().div_ceil(CHUNK);
        let mut weights = Vec::new();
        for chunk in 0..chunks {
            let border = |chunk: usize| outputs.start + outputs.len() * chunk / chunks;
            let outputs = border(chunk)..border(chunk + 1);
            let steps = channel.steps_to(&outputs);
            let spread = self.smoothed.as_ref().map(|_| spread(channel, steps.clone(), &outputs));
            for first in (0..=channel.senders).step_by(LANES) {
                weigh(channel, steps.clone(), &outputs, first, &mut weights);
                self.plain.count(channel, steps.clone(), &outputs, first, &weights);
                if let Some((smoothed, spread)) = self.smoothed.as_mut().zip(spread) {
                    smooth(&mut weights, spread, loops.min(MOST_LOOPS));
                    smoothed.count(channel, steps.clone(), &outputs, first, &weights);
                }
            }
        }
    }

    fn matrices(&self) -> impl Iterator<Item = &Vec<f64>> {
        std::iter::once(&self.plain)
            .chain(&self.smoothed)
            .flat_map(|all| [&all.inputs, &all.packets, &all.receipts])
    }

    fn combine(&mut self, other: &Self, combine: impl Fn(f64, f64) -> f64) {
        let ours = std::iter::once(&mut self.plain).chain(&mut self.smoothed);
        for (ours, theirs) in
            ours.flat_map(|all| [&mut all.inputs, &mut all.packets, &mut all.receipts]).zip(other.matrices())
        {
            ours.iter_mut().zip(theirs).for_each(|(sum, &value)| *sum = combine(*sum, value));
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.combine(other, |sum, value| sum + value);
    }

    /// Takes out a `part` of what was counted. What rounding leaves of a sum that was all in it becomes 0.
    pub(crate) fn remove(&mut self, part: &Self) {
        self.combine(part, |sum, value| if sum - value > 1e-6 * sum { sum - value } else { 0.0 });
    }

    /// Turns the sums of a `sample` into those of a `whole` that is `times` as long: their mean grows by
    /// that factor, and their noise by its root. This is simulation, and no part of an attack.
    pub(crate) fn lengthen(&mut self, times: f64, sample: Sending<'_>, whole: Sending<'_>) {
        for products in std::iter::once(&mut self.plain).chain(&mut self.smoothed) {
            let mut receipts: Vec<f64> = products.receipts.iter().map(|sum| sum * times.sqrt()).collect();
            products.add_expected(&mut receipts, -times.sqrt(), sample.0, Some(sample.1));
            products.add_expected(&mut receipts, times, whole.0, Some(whole.1));
            products.receipts = receipts;
            products.inputs.iter_mut().chain(&mut products.packets).for_each(|sum| *sum *= times);
        }
    }

    /// Whether sums that came as bytes have the shape of `other`, and are numbers.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.matrices().map(Vec::len).eq(other.matrices().map(Vec::len))
            && self.matrices().flatten().all(|sum| sum.is_finite())
    }
}

/// Makes `weights` the columns of W = (Û, 1) from `first` on.
fn weigh(
    channel: &Channel,
    steps: Range<usize>,
    outputs: &Range<usize>,
    first: usize,
    weights: &mut Vec<Lanes>,
) {
    weights.clear();
    weights.resize(outputs.len(), Lanes::default());
    channel.forward(
        steps,
        #[inline(always)]
        |input, chance, lanes| {
            let End { user, propensity, .. } = channel.inputs[input];
            if let Some(lane) = lanes.0.get_mut((user as usize).wrapping_sub(first)) {
                *lane += chance * f64::from(propensity);
            }
        },
        #[inline(always)]
        |output, lanes| {
            if let Some(weights) = weights.get_mut(output.wrapping_sub(outputs.start)) {
                *weights = *lanes;
            }
        },
    );
    if channel.senders - first < LANES {
        weights.iter_mut().for_each(|lanes| lanes.0[channel.senders - first] = 1.0);
    }
}

/// The standard deviation of the position of an output's input, in a typical one of `outputs`.
fn spread(channel: &Channel, steps: Range<usize>, outputs: &Range<usize>) -> f64 {
    let enter = |input: usize, chance: f64, Lanes(moments): &mut Lanes| {
        let position = input as f64;
        moments
            .iter_mut()
            .zip([1.0, position, position * position])
            .for_each(|(sum, power)| *sum += chance * power);
    };
    let mut variance = 0.0;
    channel.forward(steps, enter, |output, Lanes([mass, sum, squares, ..])| {
        if outputs.contains(&output) && *mass > 0.0 {
            variance += squares - sum * sum / mass;
        }
    });
    (variance.max(0.0) / outputs.len() as f64).sqrt()
}

/// Turns Û into the weights of generalised least squares.
///
/// A loop surely comes back, so loops blur when a user receives, but not how much she receives over a longer
/// time. Their noise at frequency ω is about 1 − loops + (spread·ω)². The inverse of that is Û plus a large
/// multiple of its moving average.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn smooth(weights: &mut [Lanes], spread: f64, loops: f64) {
    let fresh = 1.0 / (1.0 + spread / (1.0 - loops).sqrt());
    let follow = |mean: &mut Lanes, lanes: &Lanes| {
        mean.scale(1.0 - fresh);
        mean.add(fresh, lanes);
    };
    // One pass each way makes the average symmetric, and so WᵀÛ too.
    let (mut mean, mut means) = (Lanes::default(), Vec::with_capacity(weights.len()));
    for lanes in weights.iter() {
        follow(&mut mean, lanes);
        means.push(mean);
    }
    mean = Lanes::default();
    for (lanes, earlier) in weights.iter_mut().zip(&means).rev() {
        follow(&mut mean, earlier);
        lanes.add(loops / (1.0 - loops), &mean);
    }
}
