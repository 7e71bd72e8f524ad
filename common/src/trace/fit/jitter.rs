//! Jitter on the links into threshold mixes, which moves packets from one flush to another.
//!
//! The counts still add up, and a mix that is slow to flush spreads the times from trigger to flush just as jitter
//! does. But only with jitter does that time depend on the trigger's neighbours: one sent just before it may
//! arrive later and hold the flush up, and one sent just after may overtake it.

use super::{Fit, sure_among};
use crate::trace::weights::Release;
use crate::trace::{Fault, Round};
use crate::wording::{percent, time};

/// Jitter matters if it puts this share of packets in another flush.
const MOVED: f64 = 0.01;

/// The ranges in which neighbours are sought, over the least jitter that would spread the flushes as they are.
const RANGES: [f64; 3] = [1.0, 3.0, 9.0];

/// The most flushes of a mix that are looked at, and the most neighbours on each side. More add only power.
const MOST_FLUSHES: usize = 5_000;
const NEIGHBOURS: usize = 256;

/// What the flushes of one layer show.
#[derive(Default)]
struct Signs {
    /// For each range, the sum of the products of a flush's lateness and its neighbours' lead, and of their squares.
    products: [[f64; 2]; RANGES.len()],
    /// The packets of the flushes, and how many the least jitter would have moved.
    packets: f64,
    moved: f64,
    jitter: f64,
}

impl Fit<'_> {
    /// Refuses a closed trace whose flushes surely show a jitter that matters.
    pub(super) fn check_jitter(&self) -> Result<(), Fault> {
        for (layer, release) in self.releases.iter().enumerate() {
            let Release::Threshold(size @ 2..) = *release else { continue };
            let mut signs = Signs::default();
            self.mixes_of(layer).iter().for_each(|whole| self.add_signs(whole, size as usize, &mut signs));
            let sure = sure_among(RANGES.len() * self.releases.len());
            if signs.moved > MOVED * signs.packets
                && signs.products.iter().any(|[sum, squares]| *sum > sure * squares.sqrt())
            {
                return Err(Fault::whole(format!(
                    "the flushes show that packets overtake each other on the way to the mixes, by a jitter of about {} \
                     or more. That puts about {} of them in another flush, and mixtrace cannot analyse jitter before \
                     threshold mixes. Add a column named arrival, or give network.latencies if links differ",
                    time(signs.jitter),
                    percent((signs.moved / signs.packets).min(1.0))
                )));
            }
        }
        Ok(())
    }

    fn add_signs(&self, whole: &Round, size: usize, signs: &mut Signs) {
        let trace = &self.trace;
        let flushes = (whole.departures.len().min(whole.arrivals.len()) / size).min(MOST_FLUSHES);
        let arrived = |at: usize| trace.arrival(whole.arrivals[at]);
        let trigger = |flush: usize| (flush + 1) * size - 1;
        let lag = |flush| trace.sent[whole.departures[flush * size] as usize] - arrived(trigger(flush));
        let lateness = centred((0..flushes).map(lag).collect());
        let jitter =
            (12.0 * lateness.iter().map(|late| late * late).sum::<f64>() / flushes.max(1) as f64).sqrt();
        signs.packets += (flushes * size) as f64;
        if jitter <= 2.0 * (self.parameters.timing.tick + trace.rounding()) {
            return;
        }
        signs.jitter = signs.jitter.max(jitter);
        // Each neighbour of a trigger, with a closeness that falls from 1 to 0 over `range`.
        let neighbours = |own: usize, range: f64| {
            let near = move |at: usize| {
                Some((at, 1.0 - (arrived(at) - arrived(own)).abs() / range)).filter(|near| near.1 > 0.0)
            };
            let before = (own.saturating_sub(NEIGHBOURS)..own).rev().map_while(near);
            before.chain((own + 1..whole.arrivals.len().min(own + 1 + NEIGHBOURS)).map_while(near))
        };
        for (range, [sum, squares]) in RANGES.iter().zip(&mut signs.products) {
            let lead = |own| {
                neighbours(own, range * jitter).map(|(at, close)| if at < own { close } else { -close }).sum()
            };
            for (lead, late) in centred((0..flushes).map(trigger).map(lead).collect()).iter().zip(&lateness) {
                *sum += lead * late;
                *squares += (lead * late).powi(2);
            }
        }
        // The packets of one flush of another mix are alike, so their order does not matter.
        let flusher = |at: usize| {
            let from = trace.links[whole.arrivals[at] as usize].from.mix();
            from.filter(|&mix| !matches!(self.releases[self.mixnet.layer_of(mix)], Release::Delay(_)))
        };
        for own in (0..flushes).map(trigger) {
            let others = neighbours(own, jitter)
                .filter(|near| flusher(own).is_none() || flusher(near.0) != flusher(own));
            signs.moved += others.map(|(_, close)| close * close / 2.0).sum::<f64>();
        }
    }
}

fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len().max(1) as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values
}
