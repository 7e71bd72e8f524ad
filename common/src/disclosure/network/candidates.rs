//! The entries of K that matter, written out: the inputs that each output may be.

use std::ops::Range;

use super::channel::{Channel, End};
use crate::disclosure::algebra::{LANES, Lanes};

/// An input is followed until this much of it is left. It keeps the outputs that are at least this share
/// as likely as its likeliest.
const REST: f64 = 1e-3;
const FAINT: f64 = 0.01;

/// The most that `em` follows, which take it about 5 s and 300 MB.
const MOST: usize = 20_000_000;

/// One block of inputs in so many is tried, to tell whether all will fit.
const SAMPLE: usize = 61;

#[derive(Clone, Copy, Default)]
pub(crate) struct Candidate {
    pub(crate) input: u32,
    pub(crate) chance: f32,
}

/// Outputs are sorted by receiver, and then by time.
pub(crate) struct Candidates {
    pub(crate) inputs: Vec<End>,
    all: Vec<Candidate>,
    /// For each receiver, her outputs with the places of their candidates.
    outputs: Vec<Vec<(u32, Range<u32>)>>,
}

/// Gives `keep` each output of the block of inputs from `first` on, with a candidate.
fn follow(
    channel: &Channel,
    first: usize,
    rows: &mut Vec<(usize, Lanes)>,
    mut keep: impl FnMut(usize, Candidate),
) {
    let inputs = first..channel.inputs.len().min(first + LANES);
    let mut likeliest = [0.0; LANES];
    rows.clear();
    channel.forward(
        channel.steps_from(&inputs, REST),
        |input, chance, lanes| lanes.0.get_mut(input - first).into_iter().for_each(|lane| *lane += chance),
        |output, lanes| {
            likeliest.iter_mut().zip(lanes.0).for_each(|(most, chance)| *most = chance.max(*most));
            rows.push((output, *lanes));
        },
    );
    for (output, Lanes(chances)) in rows {
        for (lane, &chance) in
            chances.iter().enumerate().filter(|&(lane, &chance)| chance > FAINT * likeliest[lane].max(1e-9))
        {
            keep(*output, Candidate { input: (first + lane) as u32, chance: chance as f32 });
        }
    }
}

impl Candidates {
    /// Those of `channel`, unless they are too many.
    pub(crate) fn if_few(channel: &Channel) -> Option<Self> {
        let blocks = channel.inputs.len().div_ceil(LANES);
        let stride = SAMPLE.min(blocks / 16).max(1);
        let (mut count, mut rows) = (0, Vec::new());
        let are_few = (0..blocks).step_by(stride).all(|block| {
            follow(channel, block * LANES, &mut rows, |_, _| count += stride);
            count <= MOST
        });
        are_few.then(|| Self::of(channel))
    }

    /// The candidates of each of a receiver's outputs among the first `count` of all.
    pub(crate) fn of_receiver(
        &self,
        receiver: usize,
        count: usize,
    ) -> impl Iterator<Item = &[Candidate]> + Clone {
        let seen = self.outputs[receiver].iter().take_while(move |(output, _)| (*output as usize) < count);
        seen.map(|(_, places)| &self.all[places.start as usize..places.end as usize])
    }

    fn of(channel: &Channel) -> Self {
        let (mut pairs, mut rows) = (Vec::new(), Vec::new());
        let mut places = vec![0_u32; channel.outputs.len()];
        for first in (0..channel.inputs.len()).step_by(LANES) {
            follow(channel, first, &mut rows, |output, candidate| {
                places[output] += 1;
                pairs.push((output as u32, candidate));
            });
        }
        let mut outputs = vec![Vec::new(); channel.receivers];
        (0..).zip(&channel.outputs).for_each(|(output, end)| outputs[end.user as usize].push((output, 0..0)));
        let mut start = 0;
        for (output, span) in outputs.iter_mut().flatten() {
            *span = start..start + std::mem::replace(&mut places[*output as usize], start);
            start = span.end;
        }
        let mut all = vec![Candidate::default(); pairs.len()];
        for (output, candidate) in pairs {
            all[places[output as usize] as usize] = candidate;
            places[output as usize] += 1;
        }
        Self { inputs: channel.inputs.clone(), all, outputs }
    }
}
