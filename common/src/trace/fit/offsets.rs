//! Applying lags to a trace, and telling them apart as latencies and offsets of clocks.
//!
//! Only the lag of each link matters to the posterior. A host's clock is set back just as far as it takes
//! for no packet to arrive before it is sent.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Fit, MATTERS, median};
use crate::trace::parameters::is_merged;
use crate::trace::{Fault, Link, LinkId};
use crate::wording::{number, time};

/// The most clocks that the estimates name.
const NAMED: usize = 5;

/// All links from one host to one mix. Senders count as one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Stream {
    pub to: u32,
    pub from: Option<u32>,
}

/// How much later than stated each stream has been found to arrive, on the clocks of the capture.
#[derive(Clone, Default)]
pub(super) struct Lags {
    by_stream: BTreeMap<Stream, f64>,
    /// Their precision.
    pub step: f64,
}

impl Lags {
    pub(super) fn is_empty(&self) -> bool {
        self.by_stream.is_empty()
    }

    /// Whether some streams have another lag than others.
    pub(super) fn differ(&self) -> bool {
        let first = self.by_stream.values().next();
        self.by_stream.values().any(|lag| Some(lag) != first)
    }

    pub(super) fn usual(&self) -> f64 {
        median(self.by_stream.values().copied().collect()).unwrap_or(0.0)
    }

    /// By mix, the offset of its clock that best explains the lags above `base`. Senders have none.
    fn offsets(&self, mixes: usize, base: impl Fn(&Stream) -> f64) -> Vec<f64> {
        let mut offsets = vec![0.0; mixes];
        for _ in 0..200 {
            let mut pulls = vec![(0.0, 0.0); mixes];
            for (stream, lag) in &self.by_stream {
                let rest = lag - base(stream) - stream.skew(&offsets);
                for (mix, sign) in [(Some(stream.to), 1.0), (stream.from, -1.0)] {
                    mix.into_iter().for_each(|mix| {
                        pulls[mix as usize] =
                            (pulls[mix as usize].0 + sign * rest, pulls[mix as usize].1 + 1.0)
                    });
                }
            }
            offsets
                .iter_mut()
                .zip(pulls)
                .for_each(|(offset, (pull, count))| *offset += 0.9 * pull / f64::max(count, 1.0));
        }
        offsets
    }
}

impl Stream {
    fn of(link: &Link, merged: bool) -> Option<Self> {
        link.to.mix().map(|to| Self { to: if merged { 0 } else { to }, from: link.from.mix() })
    }

    /// What the `offsets` of clocks add to its lag.
    fn skew(&self, offsets: &[f64]) -> f64 {
        offsets[self.to as usize] - self.from.map_or(0.0, |from| offsets[from as usize])
    }
}

impl Fit<'_> {
    pub(super) fn stream_of(&self, link: LinkId) -> Option<Stream> {
        Stream::of(&self.trace.links[link as usize], is_merged(self.mixnet))
    }

    /// The least time that a link of each stream takes now.
    fn latencies(&self) -> BTreeMap<Stream, f64> {
        let mut latencies = FxHashMap::default();
        for (link, sent) in (0..).zip(&self.trace.sent) {
            if let Some(stream) = self.stream_of(link) {
                let least = latencies.entry(stream).or_insert(f64::INFINITY);
                *least = (self.trace.arrival(link) - sent).min(*least);
            }
        }
        latencies.into_iter().collect()
    }

    /// The streams that have links, by the mix that they enter.
    pub(super) fn streams(&self) -> Vec<Stream> {
        self.latencies().into_keys().collect()
    }

    /// Lets every link arrive later by the same time.
    pub(super) fn shift(&mut self, by: f64) {
        if by != 0.0 {
            self.delay(self.streams().into_iter().map(|stream| (stream, by)).collect());
        }
    }

    /// Lets the links into each mix arrive later by its own time.
    pub(super) fn delay_into(&mut self, lags: &[f64]) {
        if lags.iter().any(|&lag| lag != 0.0) {
            let streams = self.streams().into_iter().map(|stream| (stream, lags[stream.to as usize]));
            self.delay(streams.filter(|stream| stream.1 != 0.0).collect());
        }
    }

    /// Lets streams arrive later, or earlier.
    pub(super) fn delay(&mut self, lags: FxHashMap<Stream, f64>) {
        let lag = |stream: &Stream| lags.get(stream).copied().unwrap_or(0.0);
        let (latencies, merged) = (self.latencies(), is_merged(self.mixnet));
        let mut offsets = vec![0.0; self.wholes.len()];
        for _ in 0..self.wholes.len().min(64) {
            for (stream, latency) in &latencies {
                offsets[stream.to as usize] += (latency + lag(stream) - stream.skew(&offsets)).min(0.0);
            }
        }
        lags.iter().for_each(|(stream, lag)| *self.lags.by_stream.entry(*stream).or_default() += lag);
        self.trace.postpone(|_| 0.0);
        let offset = |mix: Option<u32>| mix.map_or(0.0, |mix| offsets[if merged { 0 } else { mix as usize }]);
        let times = self.trace.sent.iter_mut().zip(&mut self.trace.arrived);
        for (link, (sent, arrived)) in self.trace.links.iter().zip(times) {
            *sent -= offset(link.from.mix());
            let later = Stream::of(link, merged)
                .map_or(-offset(link.from.mix()), |stream| lag(&stream) - offset(link.to.mix()));
            *arrived = (*arrived + later).max(*sent);
        }
        self.trace.sort();
        self.refresh();
    }

    /// Reports the lags as latencies and offsets, and refuses those that contradict a stated latency.
    pub(super) fn explain_lags(&mut self) -> Result<(), Fault> {
        let (lags, mixnet) = (&self.lags.by_stream, self.mixnet);
        let slight = (3.0 * self.lags.step).max(2.0 * self.parameters.timing.tick).max(1e-3 * self.pace());
        if lags.values().all(|lag| lag.abs() <= slight) {
            return Ok(());
        }
        let is_stated = mixnet.latency_stated || !mixnet.latencies.is_empty();
        // A clock that is ahead in a whole layer looks like latency, and is taken as that.
        let into =
            |layer| lags.iter().filter(move |lag| mixnet.layer_of(lag.0.to) == layer).map(|lag| *lag.1);
        let usual =
            |layer| if is_stated { 0.0 } else { median(into(layer).collect()).unwrap_or(0.0).max(0.0) };
        let usual: Vec<f64> = (0..self.releases.len()).map(usual).collect();
        let base = |stream: &Stream| usual[mixnet.layer_of(stream.to)];
        let mut offsets = self.lags.offsets(self.wholes.len(), base);
        let spread = |offsets: &[f64]| -> f64 {
            lags.iter().map(|(stream, lag)| (lag - base(stream) - stream.skew(offsets)).powi(2)).sum()
        };
        let none = vec![0.0; offsets.len()];
        if spread(&offsets) > 0.2 * spread(&none) && lags.values().all(|&lag| lag > -slight) {
            offsets = none;
        }
        let rest = lags.iter().map(|(stream, lag)| (*stream, lag - stream.skew(&offsets)));
        let (least, most) =
            rest.clone().fold((f64::MAX, f64::MIN), |(least, most), lag| (least.min(lag.1), most.max(lag.1)));
        if is_stated {
            self.check_latency(rest.collect(), slight.max(1.5 * MATTERS * self.pace()))?;
        } else if most > slight {
            let hops = if is_merged(mixnet) { mixnet.groups.len() as f64 } else { 1.0 };
            let (least, most) = if most - least > 2.0 * slight {
                (if least > slight { least } else { 0.0 }, most)
            } else {
                ((least + most) / 2.0, (least + most) / 2.0)
            };
            self.trace.estimates.latency = Some((least / hops, most / hops));
            // Outputs have no mix to show their latency, and take the usual one.
            let usual = self.lags.usual().max(0.0) / hops;
            self.trace.postpone(|link| if link.to.user().is_some() { usual } else { 0.0 });
        }
        let named = self.wholes.iter().zip(offsets).filter(|clock| clock.1.abs() > slight);
        let mut named: Vec<_> = named.map(|(whole, offset)| (self.name(whole).to_owned(), offset)).collect();
        named.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        named.truncate(NAMED);
        self.trace.estimates.offsets = named;
        Ok(())
    }

    /// `rest` has the part of each lag that no clock explains.
    fn check_latency(&self, rest: Vec<(Stream, f64)>, most: f64) -> Result<(), Fault> {
        let (lags, hops) =
            (&self.lags.by_stream, if is_merged(self.mixnet) { self.mixnet.groups.len() } else { 1 });
        let (usual, stated) = (self.lags.usual(), self.mixnet.latency);
        if lags.values().all(|lag| lag * usual.signum() > most) {
            let found = (stated + usual / hops as f64).max(0.0);
            return Err(Fault::whole(format!(
                "the links take {}, and network.latency says {}. Give latency = {}, or remove the key to have it \
                 estimated",
                time(found),
                time(stated),
                number(found)
            )));
        }
        let worst =
            rest.into_iter().filter(|lag| lag.1.abs() > most).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let Some((Stream { from, to }, lag)) = worst else { return Ok(()) };
        let stated = self.mixnet.latency_of(from, Some(to));
        Err(Fault::whole(format!(
            "the links from {} to {} take {}, and their latency is stated as {}. Give network.latencies, or remove \
             the latency to have each one estimated",
            from.map_or("senders", |from| self.trace.mix_name(from)),
            self.trace.mix_name(to),
            time((stated + lag).max(0.0)),
            time(stated)
        )))
    }
}
