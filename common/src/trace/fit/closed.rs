//! Whether a trace whose counts add up is really closed.
//!
//! The counts then say how many packets each mix held, and a mix that holds n lets them go at n times the
//! rate of one. So its departures must match its *exposure*, the time that it held packets over the mean
//! delay. One packet lost or gained changes that by too little to count, but shows in the likelihood.

use libm::{exp, expm1, log, log1p};

use super::{Fit, MATTERS, SURE, sure_among, surprise};
use crate::trace::weights::Release;
use crate::trace::{Fault, Round};
use crate::wording::{number, time};

/// A likelihood ratio above this opens the trace. By Ville's inequality a closed one gets there, at any
/// time, with at most the inverse as its probability.
const EVIDENCE: f64 = 1e4;

/// The share by which a mean delay may be off without passing for a packet lost or gained.
const LEEWAY: f64 = 0.02;

/// Where the parts of a mix's history end, as shares of it. A running start shows in the first.
const PARTS: [f64; 5] = [1.0 / 64.0, 1.0 / 16.0, 0.25, 0.5, 1.0];

/// The departures of one part of a history, and how many its exposure should have given.
#[derive(Clone, Copy, Default)]
struct Tally {
    left: f64,
    expected: f64,
}

impl Tally {
    fn sum<'a>(tallies: impl IntoIterator<Item = &'a Self>) -> Self {
        let add = |sum: Self, tally: &Self| Self {
            left: sum.left + tally.left,
            expected: sum.expected + tally.expected,
        };
        tallies.into_iter().fold(Self::default(), add)
    }

    /// How much longer than stated packets stayed, if that is beyond `sure` standard errors from `usual`.
    fn stay(self, usual: f64, sure: f64) -> f64 {
        let differs = surprise(self.left, self.expected / usual).abs() > sure;
        if differs { self.expected / self.left.max(0.5) } else { usual }
    }
}

impl Fit<'_> {
    /// Visits each arrival (true), each departure and the end (neither) with the packets held before it, and
    /// the hazard that each met since the last visit. `stay` stretches the stated delay.
    fn walk(&self, whole: &Round, stay: f64, mut visit: impl FnMut(Option<bool>, f64, f64)) {
        let (rate, size, per_flush) = match *self.release(whole) {
            Release::Delay(ref delay) => (1.0 / (delay.mean() * stay), usize::MAX, 0.0),
            Release::Pool(size, leave) => (0.0, size as usize, -log1p(-(leave / stay).min(1.0 - 1e-9))),
            Release::Threshold(_) | Release::Timed(_) => return,
        };
        let slack = if rate == 0.0 { self.cadence(whole, size as u32).latest() } else { 0.0 };
        let end = self.parameters.window.end;
        let (mut now, mut held, mut entered) = (self.parameters.window.start, 0.0, 0);
        // A flush acts on all that arrives until it happens.
        let (mut due, mut flush) = (0.0, f64::NEG_INFINITY);
        for left in 0..=whole.departures.len() {
            let arrived = whole.arrived.get(left).map_or(whole.arrivals.len(), |&arrived| arrived as usize);
            for &link in &whole.arrivals[entered..arrived] {
                let time = self.trace.arrival(link).min(end);
                let flushed = if time > flush { std::mem::take(&mut due) } else { 0.0 };
                visit(Some(true), held, flushed + rate * (time - now));
                (now, held, entered) = (time, held + 1.0, entered + 1);
                if entered % size == 0 {
                    (due, flush) = (due + per_flush, time + slack);
                }
            }
            let departure = whole.departures.get(left).map(|&link| self.trace.sent[link as usize]);
            let flushed = if departure.is_some() || end > flush { std::mem::take(&mut due) } else { 0.0 };
            let time = departure.unwrap_or(end);
            visit(departure.map(|_| false), held, flushed + rate * (time - now));
            (now, held) = (time, held - 1.0);
        }
    }

    fn tallies(&self, whole: &Round) -> [Tally; PARTS.len()] {
        let (mut tallies, mut part, mut seen) = ([Tally::default(); PARTS.len()], 0, 0.0);
        let events = (whole.arrivals.len() + whole.departures.len() + 1) as f64;
        let is_pool = matches!(self.release(whole), Release::Pool(..));
        self.walk(whole, 1.0, |arrives, held, hazard| {
            // A flush stays in one part.
            part += usize::from(seen > PARTS[part] * events && hazard > 0.0);
            seen += 1.0;
            tallies[part].expected += held * if is_pool && hazard > 0.0 { -expm1(-hazard) } else { hazard };
            tallies[part].left += f64::from(arrives == Some(false));
        });
        tallies
    }

    /// The highest likelihood ratio that a mix's history reaches for its having lost or gained one packet.
    fn evidence(&self, whole: &Round, stay: f64) -> f64 {
        let tick = self.parameters.timing.tick;
        let leeway =
            LEEWAY + if let Release::Delay(delay) = self.release(whole) { tick / delay.mean() } else { 0.0 };
        let prior = 1.0 / whole.arrivals.len().max(1) as f64;
        let (mut lost, mut gained, mut most) = (0.0f64, 1.0f64, 0.0f64);
        self.walk(whole, stay, |arrives, held, hazard| {
            let wear = exp(-hazard.min(200.0));
            // Bernoulli's inequality bounds the powers 1 ± leeway of the wear, to the safe side.
            lost = (lost / wear / (1.0 + leeway * hazard + (leeway * hazard).powi(2))).min(1e100);
            gained = (gained * wear / (1.0 + leeway * hazard)).min(1e100);
            match arrives {
                Some(true) => (lost, gained) = (lost + prior, gained + prior),
                Some(false) => (lost, gained) = (lost * (held - 1.0) / held, gained * (held + 1.0) / held),
                None => {}
            }
            most = most.max((lost + gained) / 3.0);
        });
        most
    }

    /// By mix, how much longer than stated it holds packets: 1 unless the trace is sure. `None` if no one
    /// number fits its whole history.
    fn stays(&self) -> Option<Vec<f64>> {
        let tallies: Vec<_> = self.wholes.iter().map(|whole| self.tallies(whole)).collect();
        let mut stays = Vec::with_capacity(tallies.len());
        for mixes in &self.mixnet.groups {
            let layer = &tallies[mixes.start as usize..mixes.end as usize];
            let usual = Tally::sum(layer.as_flattened()).stay(1.0, SURE);
            let own: Vec<f64> =
                layer.iter().map(|mix| Tally::sum(mix).stay(usual, sure_among(tallies.len()))).collect();
            for part in 0..PARTS.len() {
                let scaled = |(mix, stay): (&[Tally; 5], &f64)| Tally {
                    expected: mix[part].expected / stay,
                    ..mix[part]
                };
                let tally = Tally::sum(&layer.iter().zip(&own).map(scaled).collect::<Vec<_>>());
                if (tally.stay(1.0, SURE) - 1.0).abs() > 2.0 * MATTERS {
                    return None;
                }
            }
            stays.extend(own);
        }
        let evidence: f64 =
            self.wholes.iter().zip(&stays).map(|(whole, &stay)| self.evidence(whole, stay)).sum();
        (evidence < EVIDENCE * stays.len() as f64).then_some(stays)
    }

    /// Whether the trace is closed and as stated. Its counts must add up.
    pub(super) fn is_sound(&self) -> bool {
        let fits = |stays: Vec<f64>| stays.iter().all(|stay| (stay - 1.0).abs() <= MATTERS);
        self.flushes_on_time() && self.stays().is_some_and(fits) && self.has_shape()
    }

    /// Whether the counts add up, if need be with lags a few `step`s shorter than estimated: one that is a
    /// little too long lets a packet leave before it has come.
    fn add_up(&mut self, step: f64) -> bool {
        let (estimated, mut lowered, mut adds_up) = (self.lags.clone(), 0.0, true);
        while self.trace.find_rounds(self.mixnet).is_err() {
            if step == 0.0 || lowered > 6.0 * step {
                self.shift(lowered - step);
                adds_up = false;
                break;
            }
            self.shift(-lowered - step);
            lowered = 2.0 * lowered + step;
        }
        self.lags = estimated;
        adds_up
    }

    /// Whether the trace is closed now that its lags are estimated, to within `step`. It is refused if it is
    /// closed but for a mean delay.
    pub(super) fn closes(&mut self, step: f64) -> Result<bool, Fault> {
        if !self.add_up(step) {
            return Ok(false);
        } else if self.is_sound() {
            return Ok(true);
        }
        let Some(stays) = self.stays().filter(|_| self.flushes_on_time()) else { return Ok(false) };
        let off = |mix: &usize| (stays[*mix] - 1.0).abs();
        // Of mixes that share a stay, the busiest shows it best.
        let busier =
            |a: &usize, b: &usize| self.wholes[*a].arrivals.len().cmp(&self.wholes[*b].arrivals.len());
        let worst = (0..stays.len())
            .max_by(|a, b| off(a).total_cmp(&off(b)).then(busier(a, b)))
            .filter(|mix| off(mix) > MATTERS);
        let Some(worst) = worst else { return Ok(false) };
        // In full mixes, a latency shows only as a longer stay.
        if !self.mixnet.latency_stated && stays[worst] > 1.0 {
            let lag = |mix: usize| match self.release(&self.wholes[mix]) {
                Release::Delay(delay) => delay.mean() * (stays[mix] - 1.0),
                _ => 0.0,
            };
            let lags: Vec<f64> = (0..stays.len()).map(lag).collect();
            self.delay_into(&lags);
            if self.trace.find_rounds(self.mixnet).is_ok() && self.is_sound() {
                return Ok(true);
            }
            self.delay_into(&lags.iter().map(|lag| -lag).collect::<Vec<_>>());
        }
        let whole = &self.wholes[worst];
        // Jitter, or latencies that were not found, may explain a stay that is a little long.
        let may_be_lag = !self.mixnet.latency_stated
            && (1.0..1.5).contains(&stays[worst])
            && matches!(self.release(whole), Release::Delay(_));
        // So may a few lost packets in one mix, unless its delays themselves are surely not as stated.
        let is_alone =
            self.mixes_of(self.layer(whole)).iter().any(|other| stays[other.mix as usize] != stays[worst]);
        let may_be_loss = is_alone && stays[worst] > 1.0 && self.mix_has_shape(whole, 1.0);
        if !may_be_lag
            && !may_be_loss
            && !self.may_be_running(&stays)
            && self.mix_has_shape(whole, stays[worst])
        {
            Err(self.wrong_stay(whole, stays[worst]))
        } else {
            Ok(false)
        }
    }

    /// Whether packets that seem to leave too soon may as well have left mixes that held others all along.
    fn may_be_running(&self, stays: &[f64]) -> bool {
        // The log-likelihood of a mix's departures, and its exposure for each packet held.
        let weigh = |whole: &Round, stay: f64, more: f64| {
            let leaving = match *self.release(whole) {
                Release::Pool(_, leave) => 1.0 / (stay / leave - 1.0).max(1e-9),
                _ => 1.0 / stay,
            };
            let (mut sum, mut exposure) = (0.0, 0.0);
            self.walk(whole, stay, |arrives, held, hazard| {
                sum += if arrives == Some(false) { log(leaving * (held + more)) } else { 0.0 }
                    - hazard * (held + more);
                exposure +=
                    if matches!(self.release(whole), Release::Pool(..)) { -expm1(-hazard) } else { hazard };
            });
            (sum, exposure)
        };
        let against = |(whole, &stay): (&Round, &f64)| {
            let tally = Tally::sum(&self.tallies(whole));
            let more = ((tally.left - tally.expected) / weigh(whole, 1.0, 0.0).1.max(1e-9)).max(0.0);
            weigh(whole, stay, 0.0).0 - weigh(whole, 1.0, more).0
        };
        let may_be = self.conditions.running.is_none() && stays.iter().all(|&stay| stay <= 1.0);
        may_be && self.wholes.iter().zip(stays).map(against).sum::<f64>() < log(EVIDENCE)
    }

    pub(super) fn wrong_stay(&self, whole: &Round, stay: f64) -> Fault {
        let name = self.name(whole);
        Fault::whole(match *self.release(whole) {
            Release::Pool(_, leave) => format!(
                "the sizes of the flushes of {name} do not fit network.mix.leave = {leave}. They fit {}",
                number((leave / stay).min(1.0))
            ),
            _ => {
                let stated = self.mixnet.mix_of(whole.mix).mean_delay().unwrap_or(0.0);
                format!(
                    "{name} holds a packet for {} on average, and network.mix.mean_delay says {}. Give mean_delay = \
                     {}, or check network.latency and the unit of the times",
                    time(stated * stay),
                    time(stated),
                    number(stated * stay)
                )
            }
        })
    }

    /// Whether the order of the rows alone fits: an arrival finds as many held as there are on average.
    pub(super) fn is_in_order(&self) -> bool {
        let (mut found, mut expected, mut variance, mut arrivals) = (0.0, 0.0, 0.0, 0.0);
        for whole in &self.wholes {
            let count = whole.arrivals.len() as f64;
            match self.release(whole) {
                Release::Delay(delay) => {
                    let usual = count * delay.mean() / self.span();
                    self.walk(whole, 1.0, |arrives, held, _| {
                        found += if arrives == Some(true) { held } else { 0.0 }
                    });
                    (expected, arrivals) = (expected + count * usual, arrivals + count);
                    variance += 3.0 * count * usual * (usual + 1.0);
                }
                Release::Pool(..) => {
                    let stay = Tally::sum(&self.tallies(whole)).stay(1.0, sure_among(self.wholes.len()));
                    if (stay - 1.0).abs() > MATTERS {
                        return false;
                    }
                }
                Release::Threshold(_) | Release::Timed(_) => {}
            }
        }
        found - expected <= MATTERS * (expected + arrivals / 2.0) + SURE * variance.sqrt()
    }
}
