//! Whether delays follow the stated law, and which law they follow otherwise.
//!
//! Whatever the traffic, the histogram from arrivals to departures is on average that from arrivals to
//! arrivals, convolved with the delay. Each arrival leaves at most once, so the noise is at most Poisson's,
//! times how much the arrivals come in bursts.

use std::ops::Range;

use libm::exp;

use super::correlogram::{Histogram, bin_width, gathered, tapered};
use super::{Fit, MATTERS, SURE};
use crate::trace::delay::{Delay, Wait};
use crate::trace::parameters::dummy_arrivals;
use crate::trace::weights::Release;
use crate::trace::{Fault, Round};
use crate::wording::{number, time};

/// Bins in one mean delay.
const BINS: f64 = 16.0;

/// In mean delays, the lags of departures that are compared, and those of the arrivals that explain them.
const DEPARTURES: Range<f64> = -3.0..6.0;
const ARRIVALS: Range<f64> = -13.0..10.0;

/// The pairs of events to count in one layer, and the most arrivals to count them from. More add only power.
const WORK: f64 = 3e7;
const MOST_ORIGINS: f64 = 50_000.0;

/// A misfit matters if it puts this share of packets in the wrong range of delays.
const MISPLACED: f64 = 0.045;

/// The standard errors from which the worst of a thousand ranges counts.
const SURE_OF_RANGE: f64 = 5.5;

/// The histograms of one layer.
pub(super) struct Correlogram {
    layer: usize,
    /// The arrivals that lags are counted from.
    origins: f64,
    departures: Histogram,
    arrivals: Histogram,
    /// The variance of counts over Poisson's.
    pub burstiness: f64,
}

/// A delay that starts `shift` after the assumed arrival.
struct Law {
    delay: Delay,
    shift: f64,
}

impl Correlogram {
    /// The departures to expect if a share `gain` of arrivals leaves, or else the share that fits best.
    fn expected(&self, law: &Law, gain: Option<f64>) -> Vec<f64> {
        let (step, counts) = (self.departures.step, &self.departures.counts);
        // Arrival `source` lies `bin − source + offset` steps before departure `bin`.
        let (offset, sources) = (self.departures.first - self.arrivals.first, self.arrivals.counts.len());
        let survival = |steps: f64| law.delay.survival(steps * step - law.shift);
        let lags = (offset + 1 - sources as i64..offset + counts.len() as i64).map(|lag| lag as f64);
        let masses: Vec<f64> = lags.map(|lag| survival(lag - 0.5) - survival(lag + 0.5)).collect();
        let far = self.level();
        let convolved = |bin: usize| -> f64 {
            self.arrivals
                .counts
                .iter()
                .rev()
                .zip(&masses[bin..])
                .map(|(count, mass)| (count - far) * mass)
                .sum()
        };
        let above: Vec<f64> = (0..counts.len()).map(convolved).collect();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let (centre, level) = (mean(&above), mean(counts));
        let moment = |values: &[f64]| {
            above.iter().zip(values).map(|(above, value)| (above - centre) * value).sum::<f64>()
        };
        let gain = gain.unwrap_or_else(|| (moment(counts) / moment(&above).max(1e-300)).clamp(0.2, 1.0));
        above.iter().map(|above| (level + gain * (above - centre)).max(0.0)).collect()
    }

    /// The count of arrivals in a bin far from the origin.
    fn level(&self) -> f64 {
        let (counts, part) = (&self.arrivals.counts, self.arrivals.counts.len() / 6);
        counts[..part].iter().chain(&counts[counts.len() - part..]).sum::<f64>() / (2 * part) as f64
    }

    /// A count's distance from its mean in standard errors, by Anscombe's transform.
    fn distance(&self, count: f64, mean: f64) -> f64 {
        2.0 * ((count + 0.375).sqrt() - (mean + 0.375).sqrt()) / self.burstiness.sqrt()
    }

    fn chi_square(&self, law: &Law) -> f64 {
        let pairs = self.departures.counts.iter().zip(self.expected(law, None));
        pairs.map(|(&count, mean)| self.distance(count, mean).powi(2)).sum()
    }

    /// Whether no range of lags has surely too many or too few departures, by enough to matter.
    fn fits(&self, law: &Law, gain: f64) -> bool {
        let (counts, expected) = (&self.departures.counts, self.expected(law, Some(gain)));
        let fits = |(counts, means): (&[f64], &[f64])| {
            let (count, mean) = (counts.iter().sum::<f64>(), means.iter().sum::<f64>());
            let distance = self.distance(count, mean).abs();
            // What is left of the difference without two standard errors must still matter.
            distance < SURE_OF_RANGE
                || (count - mean).abs() * (1.0 - 2.0 / distance) < MISPLACED * self.origins
        };
        [1, 2, 4, 8, 16, 32]
            .into_iter()
            .all(|width| counts.windows(width).zip(expected.windows(width)).all(fits))
    }
}

/// The least of `cost` near `start`, by steps along the `free` coordinates that halve when none helps.
fn minimise(start: [f64; 3], free: [bool; 3], cost: impl Fn([f64; 3]) -> f64) -> (f64, [f64; 3]) {
    let (mut best, mut step) = ((cost(start), start), 0.5);
    for _ in 0..60 {
        let moves = (0..3).filter(|&axis| free[axis]).flat_map(|axis| [(axis, step), (axis, -step)]);
        let tries = moves.map(|(axis, step)| {
            let mut point = best.1;
            point[axis] += step;
            (cost(point), point)
        });
        match tries.filter(|tried| tried.0 < best.0).min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some(better) => best = better,
            None if step < 0.005 => break,
            None => step /= 2.0,
        }
    }
    best
}

impl Fit<'_> {
    pub(super) fn mixes_of(&self, layer: usize) -> &[Round] {
        let mixes = &self.mixnet.groups[layer];
        &self.wholes[mixes.start as usize..self.wholes.len().min(mixes.end as usize)]
    }

    /// The waits of a layer's mixes, without those of gateways that do not delay.
    fn own_waits(&self, layer: usize) -> Vec<Wait> {
        self.parameters.waits(self.mixnet, layer).into_iter().filter(|wait| wait.mean() > 0.0).collect()
    }

    /// The histograms of each layer that delays packets.
    pub(super) fn correlograms(&self) -> Vec<Correlogram> {
        let of = |(layer, release): (usize, &Release)| match release {
            Release::Delay(delay) if !self.own_waits(layer).is_empty() => {
                self.correlogram(self.mixes_of(layer), delay.mean())
            }
            _ => None,
        };
        self.releases.iter().enumerate().filter_map(of).collect()
    }

    fn correlogram(&self, wholes: &[Round], mean: f64) -> Option<Correlogram> {
        let (step, layer) = (bin_width(mean / BINS, self.parameters.timing.tick), self.layer(&wholes[0]));
        let histogram = |lags: Range<f64>| {
            Histogram::new(step, (lags.start * mean / step) as i64..(lags.end * mean / step) as i64)
        };
        let (mut departures, mut arrivals, mut total) = (histogram(DEPARTURES), histogram(ARRIVALS), 0.0);
        let mut ends = 0.0;
        for whole in wholes.iter().filter(|whole| !whole.arrivals.is_empty()) {
            let arrived = || whole.arrivals.iter().map(|&link| self.trace.arrival(link));
            // Packets from before the capture are gone by the first lag that is compared.
            let start = self.trace.arrival(whole.arrivals[0]) + (4.0 - DEPARTURES.start) * mean;
            let end = self.trace.sent[self.trace.sent.len() - 1] - DEPARTURES.end * mean;
            let pairs = 32.0 * (whole.arrivals.len() as f64 * mean / self.span()).min(2.0 * BINS);
            let most = (WORK / pairs).min(MOST_ORIGINS) as usize / wholes.len() + 1;
            let origins = tapered(gathered(arrived(), start..end, step, most));
            let Some((first, last)) = origins.first().zip(origins.last()) else { continue };
            let stretch = first.0 + (ARRIVALS.start - 1.0) * mean..last.0 + (ARRIVALS.end + 1.0) * mean;
            let sent = whole.departures.iter().map(|&link| self.trace.sent[link as usize]);
            departures.add(&origins, &gathered(sent, stretch.clone(), step, usize::MAX));
            arrivals.add(&origins, &gathered(arrived(), stretch, step, usize::MAX));
            let (count, length) =
                (origins.iter().map(|origin| origin.1).sum::<f64>(), ((last.0 - first.0) / mean).max(1.0));
            // What the taper leaves of the noise at the ends, over Poisson's.
            (total, ends) = (total + count, ends + count * 30.0 * count / length.powi(3));
        }
        if total < 10.0 || departures.counts.len() < 32 {
            return None;
        }
        // The variance of the difference between the arrivals in two adjacent spans, over Poisson's.
        let variance = |means: f64| {
            let (span, peak) = ((means * mean / step).ceil(), |place: f64| (1.0 - place.abs()).max(0.0));
            let weight = |bin: i64| peak(bin as f64 / span) - peak(bin.abs() as f64 / span - 1.0) / 2.0;
            (arrivals.first..).zip(&arrivals.counts).map(|(bin, count)| count * weight(bin)).sum::<f64>()
                / total
        };
        let burstiness = [0.25, 1.0, 2.0].map(variance).into_iter().fold(1.0, f64::max) + ends / total;
        Some(Correlogram { layer, origins: total, departures, arrivals, burstiness })
    }

    /// The law of a layer, with a further `jitter` and its mean delay times `stay`.
    fn law(&self, layer: usize, shift: f64, jitter: f64, stay: f64) -> Law {
        let mut waits: Vec<_> =
            self.parameters.waits(self.mixnet, layer).iter().map(|wait| wait.scaled(stay)).collect();
        waits.extend(vec![Wait::Uniform((self.parameters.jitter + jitter) / 2.0); waits.len()]);
        Law { delay: Delay::new(waits), shift }
    }

    /// Whether the delays of a closed trace follow the stated law.
    pub(super) fn has_shape(&self) -> bool {
        self.correlograms().iter().all(|layer| layer.fits(&self.law(layer.layer, 0.0, 0.0, 1.0), 1.0))
    }

    /// The same for one mix, with the mean times `stay`.
    pub(super) fn mix_has_shape(&self, whole: &Round, stay: f64) -> bool {
        let Release::Delay(delay) = self.release(whole) else { return true };
        let own = self.correlogram(std::slice::from_ref(whole), stay * delay.mean());
        own.is_none_or(|own| own.fits(&self.law(own.layer, 0.0, 0.0, stay), 1.0))
    }

    /// Takes on a common lag, a jitter or a slightly other mean, if the delays surely have one.
    pub(super) fn fit_shape(&mut self) -> Result<Vec<Correlogram>, Fault> {
        let correlograms = self.correlograms();
        let Some(first) = correlograms.first() else { return Ok(correlograms) };
        let (unit, hops) = (self.pace(), self.parameters.waits(self.mixnet, first.layer).len() as f64);
        // The coordinates are the shift of the middle of the jitter, the jitter, and the logarithm of the mean.
        let decode = |[middle, jitter, stay]: [f64; 3]| {
            let jitter = 2.0 * unit * jitter.abs();
            (unit * middle - jitter / 2.0, jitter / hops, exp(stay))
        };
        // No link takes less than no time.
        let earliest = -(self.lags.usual() + hops * self.mixnet.latency).max(0.0) - MATTERS * unit;
        let cost = |point: [f64; 3]| -> f64 {
            let (shift, jitter, stay) = decode(point);
            if shift < earliest {
                return f64::INFINITY;
            }
            correlograms
                .iter()
                .map(|layer| layer.chi_square(&self.law(layer.layer, shift, jitter, stay)))
                .sum()
        };
        let jitters = self.mixnet.jitter == 0.0 && correlograms.len() == self.releases.len();
        let accounts = [
            [false; 3],
            [true, false, false],
            [false, false, true],
            [true, jitters, false],
            [true, false, true],
        ];
        // A sum of delays has no sharp start, so its latency shows only faintly.
        let shift_price = if hops > 1.0 && !self.mixnet.latency_stated { 0.2 } else { 1.0 };
        let charged = |free: [bool; 3]| {
            let (cost, point) = minimise([0.0; 3], free, cost);
            // What was stated is given up last.
            let price = shift_price * f64::from(free[0]) + f64::from(free[1]) + 1.5 * f64::from(free[2]);
            (cost + SURE * SURE * price, point)
        };
        let best = accounts.map(charged).into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        let (least, point) = best.unwrap_or_default();
        let (shift, jitter, stay) = decode(point);
        let other: f64 = correlograms.iter().map(|layer| self.best_law(layer, true).0).sum();
        if (stay - 1.0).abs() > 1.5 * MATTERS || hops == 1.0 && other + 2.0 * SURE * SURE < least {
            return Err(self.misshapen(first));
        }
        if stay != 1.0 {
            self.parameters.scales.fill(stay);
            let stated = |mixes: &Range<u32>| self.mixnet.mix_of(mixes.start).mean_delay();
            self.trace.estimates.mean_delays =
                self.mixnet.groups.iter().filter_map(stated).map(|mean| mean * stay).collect();
            self.trace.estimates.mean_delays.dedup();
        }
        // A smaller jitter is within the error of the lags.
        if hops * jitter > 2.0 * MATTERS * unit {
            self.parameters.jitter += jitter;
            self.trace.estimates.jitter = Some(jitter);
        }
        self.releases = self.parameters.releases(self.mixnet);
        if shift == 0.0 {
            return Ok(correlograms);
        }
        self.shift(shift);
        Ok(self.correlograms())
    }

    /// Refuses delays that do not follow the law, now that the share of arrivals that leaves is known.
    pub(super) fn check_shape(&self, correlograms: &[Correlogram]) -> Result<(), Fault> {
        for correlogram in correlograms {
            let wholes = self.mixes_of(correlogram.layer);
            let arrivals: f64 = wholes.iter().map(|whole| whole.arrivals.len() as f64).sum();
            let loss = |whole: &Round| self.parameters.loss[whole.mix as usize] * whole.arrivals.len() as f64;
            let dropped = dummy_arrivals(self.mixnet, self.parameters.dummies, correlogram.layer).1
                * self.span()
                / arrivals;
            let kept = (1.0 - wholes.iter().map(loss).sum::<f64>() / arrivals)
                * (1.0 - 2.0 * self.parameters.missed);
            if !correlogram.fits(&self.law(correlogram.layer, 0.0, 0.0, 1.0), kept * (1.0 - dropped)) {
                return Err(self.misshapen(correlogram));
            }
        }
        Ok(())
    }

    /// The law that fits a layer best, with its chi-square and its kind. With `other`, it is of the kind that
    /// was not stated, and its mean alone is free.
    fn best_law(&self, correlogram: &Correlogram, other: bool) -> (f64, &'static str, Law) {
        let waits = self.own_waits(correlogram.layer);
        let (stated, hops) = (waits[0].mean(), waits.len());
        let fit = |kind: &'static str, wait: fn(f64) -> Wait| {
            let law = |[shift, _, stay]: [f64; 3]| Law {
                delay: Delay::new(vec![wait(stated * exp(stay.clamp(-8.0, 4.0))); hops]),
                shift: shift * stated * hops as f64 - self.lags.usual() * f64::from(other),
            };
            let starts =
                [[0.0; 3], [0.0, 0.0, -4.0], [-0.5, 0.0, 0.5]].into_iter().take(if other { 1 } else { 3 });
            let tries = starts.map(|start| {
                minimise(start, [!other, false, true], |point| correlogram.chi_square(&law(point)))
            });
            let (cost, point) = tries.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
            (cost, kind, law(point))
        };
        let (poisson, uniform) = (fit("poisson", Wait::Exponential), fit("uniform", Wait::Uniform));
        let is_poisson = if other { matches!(waits[0], Wait::Uniform(_)) } else { poisson.0 <= uniform.0 };
        if is_poisson { poisson } else { uniform }
    }

    /// Says which law the delays of a layer follow.
    fn misshapen(&self, correlogram: &Correlogram) -> Fault {
        let (layer, waits) = (correlogram.layer, self.own_waits(correlogram.layer));
        let (stated, hops, (_, kind, best)) =
            (waits[0].mean(), waits.len(), self.best_law(correlogram, false));
        let (mean, lag) = (best.delay.mean() / hops as f64, self.lags.usual() + best.shift);
        let cure = if mean < stated / BINS {
            format!(
                "Every packet leaves about {} after it arrives, and a fixed delay gives no anonymity",
                time((lag + mean).max(0.0))
            )
        } else if correlogram.fits(&best, 1.0) {
            format!("They fit {{ kind = \"{kind}\", mean_delay = {} }}", number(mean))
        } else {
            "They fit no Poisson or uniform mix near it. Check the kind of mix, and the unit of the times"
                .to_owned()
        };
        let place = if self.releases.len() > 1 {
            format!(" in {}", self.mixnet.layer_name(layer))
        } else {
            String::new()
        };
        Fault::whole(format!(
            "the times from arrivals to departures{place} do not fit network.mix, whose mean delay is {}. {cure}",
            time(stated)
        ))
    }
}
