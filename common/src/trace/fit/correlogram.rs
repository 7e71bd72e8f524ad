//! Histograms of the time from arrivals to other events at the same mix.
//!
//! Each arrival adds the density of the delay to the rate of departures, above a level that all other
//! packets make. So the histogram shows the delay and the lag of a link, though no packet is followed.

use std::ops::Range;

/// Bins of equal width, centred on multiples of it.
#[derive(Clone)]
pub(super) struct Histogram {
    pub step: f64,
    /// The multiple at which the first bin lies.
    pub first: i64,
    pub counts: Vec<f64>,
}

/// A time, and the number of events near it or the weight of one.
pub(super) type Weighted = (f64, f64);

impl Histogram {
    pub(super) fn new(step: f64, bins: Range<i64>) -> Self {
        Self { step, first: bins.start, counts: vec![0.0; (bins.end - bins.start) as usize] }
    }

    /// Counts the time from each of `origins` to each of `events`. Both ascend.
    pub(super) fn add(&mut self, origins: &[Weighted], events: &[Weighted]) {
        let (lead, scale) = ((self.first as f64 - 0.5) * self.step, 1.0 / self.step);
        let mut start =
            origins.first().map_or(0, |origin| events.partition_point(|event| event.0 < origin.0 + lead));
        for &(origin, weight) in origins {
            let edge = origin + lead;
            start += events[start..].iter().take_while(|event| event.0 < edge).count();
            for &(time, count) in &events[start..] {
                let Some(bin) = self.counts.get_mut(((time - edge) * scale) as usize) else { break };
                *bin += weight * count;
            }
        }
    }
}

/// A width of about `wanted`. With a clock that rounds, each bin must hold as many of its steps.
pub(super) fn bin_width(wanted: f64, tick: f64) -> f64 {
    if tick == 0.0 { wanted } else { tick * (2.0 * (wanted / tick / 2.0).floor() + 1.0) }
}

/// The `times` within `stretch`, with those closer than half a bin taken together, in at most `most` groups.
pub(super) fn gathered(
    times: impl Iterator<Item = f64>,
    stretch: Range<f64>,
    step: f64,
    most: usize,
) -> Vec<Weighted> {
    let (mut events, mut opened) = (Vec::<Weighted>::new(), f64::NEG_INFINITY);
    for time in times.skip_while(|time| *time < stretch.start).take_while(|time| *time < stretch.end) {
        let is_full = events.len() >= most;
        match events.last_mut().filter(|_| time - opened < 0.45 * step) {
            Some((mean, count)) => {
                *count += 1.0;
                *mean += (time - *mean) / *count;
            }
            None if is_full => break,
            None => {
                opened = time;
                events.push((time, 1.0));
            }
        }
    }
    events
}

/// Lets the weights of `origins` fade in and out, or the chance number of events at the two ends would drown
/// the delay in a full mix.
pub(super) fn tapered(mut origins: Vec<Weighted>) -> Vec<Weighted> {
    let count = origins.len() as f64;
    for (place, origin) in origins.iter_mut().enumerate() {
        let place = (place as f64 + 0.5) / count;
        origin.1 *= (5.0 * place.min(1.0 - place)).min(1.0);
    }
    origins
}
