//! Testing a trace against its network, and estimating what was not stated.
//!
//! The simplest account that fits is taken. First the trace is tried as closed and as stated, then with its
//! ties in order, without doubled rows, and with the lags of its links estimated. If it is still not closed,
//! its start, loss, missing rows and dummies are estimated, and it gets weights. What was stated is never
//! replaced: where the trace contradicts it by enough to matter, the trace is refused.

mod balance;
mod cadence;
mod closed;
mod correlogram;
mod estimates;
mod jitter;
mod lags;
mod leaks;
mod offsets;
mod pools;
mod shape;

use libm::log;

pub use self::estimates::Estimates;
use self::offsets::Lags;
use super::parameters::{Parameters, is_merged};
use super::weights::Release;
use super::{Conditions, Fault, LinkId, Round, Trace};
use crate::experiment::{MixDummies, Until};
use crate::network::Mixnet;
use crate::wording::{number, time};

/// A difference counts from this many standard errors. Chance gives that once in 600,000 times, and a
/// trace takes some dozens of tests.
const SURE: f64 = 4.8;

/// A mean delay matters when it is off by this share, which is worth 0.1 bits.
const MATTERS: f64 = 0.07;

/// A trace with fewer links is too short to estimate anything from.
const FEW_LINKS: usize = 40;

/// A clock is too coarse if its step exceeds this share of the time that a mix holds a packet.
const COARSE: f64 = 0.2;

/// How many standard errors a Poisson count lies above its mean, by the root of the deviance.
fn surprise(count: f64, mean: f64) -> f64 {
    let deviance = if count > 0.0 { count * log(count / mean.max(1e-300)) } else { 0.0 } - count + mean;
    (2.0 * deviance.max(0.0)).sqrt().copysign(count - mean)
}

/// The same as [`SURE`] for the worst of so many tests.
fn sure_among(tests: usize) -> f64 {
    (SURE * SURE + 2.0 * log(tests.max(1) as f64)).sqrt()
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// A trace being fitted.
struct Fit<'a> {
    trace: &'a mut Trace,
    mixnet: &'a Mixnet,
    conditions: &'a Conditions,
    parameters: Parameters,
    /// All that passed each mix, and how the mixes of each layer let packets go.
    wholes: Vec<Round>,
    releases: Vec<Release>,
    lags: Lags,
}

impl Trace {
    /// Sorts a captured trace, tests it, estimates what is not stated, and finds its rounds and weights.
    /// Links may be dropped or moved, and keep their rows.
    pub(crate) fn fit(&mut self, mixnet: &Mixnet, conditions: &Conditions) -> Result<(), Fault> {
        self.sort();
        let mut parameters = Parameters::stated(self, mixnet, conditions);
        self.estimates.dummies = self.loops(mixnet, &parameters);
        parameters.dummies = parameters.dummies.or(self.estimates.dummies);
        parameters.unsupported(mixnet).map_or(Ok(()), |what| Err(Fault::unsupported(what)))?;
        let loops = mixnet.dummies.or(parameters.dummies).is_some_and(|dummies| dummies.until == Until::Loop);
        self.check_layers(mixnet, loops)?;
        self.narrow(mixnet);
        if self.links.is_empty() {
            return Err(Fault::whole("the trace has no link to or from a user".into()));
        }
        if !self.has_times && !parameters.is_closed(mixnet) {
            return Err(Fault::whole(
                "loss, dummies, a running start, the edges alone and delays that are not exponential are all \
                 analysed by times. Add a column named time"
                    .into(),
            ));
        } else if !self.has_times {
            return self.find_rounds(mixnet);
        }
        self.check_window(conditions)?;
        if parameters.is_closed(mixnet) && self.is_numbered() && self.find_rounds(mixnet).is_ok() {
            return Ok(());
        }
        parameters.timing.tick = self.tick();
        let (wholes, releases, lags) = (Vec::new(), Vec::new(), Lags::default());
        let mut fit = Fit { trace: self, mixnet, conditions, parameters, wholes, releases, lags };
        fit.refresh();
        fit.run()
    }

    /// Unstated dummies that loop, which show as links from the last layer to the first.
    fn loops(&self, mixnet: &Mixnet, parameters: &Parameters) -> Option<MixDummies> {
        let last = mixnet
            .groups
            .last()
            .filter(|last| last.start > 0 && mixnet.dummies.is_none() && self.has_times)?;
        let ends = self.links.iter().filter_map(|link| link.from.mix().zip(link.to.mix()));
        let back = ends.filter(|(from, to)| last.contains(from) && mixnet.groups[0].contains(to)).count();
        let span = parameters.window.end - parameters.window.start;
        let rate = back as f64 / (span * f64::from(last.start));
        (back >= 10 && span > 0.0 && !is_merged(mixnet)).then_some(MixDummies { rate, until: Until::Loop })
    }

    fn check_window(&self, conditions: &Conditions) -> Result<(), Fault> {
        let (Some(window), Some(&first), Some(&last)) =
            (&conditions.window, self.sent.first(), self.sent.last())
        else {
            return Ok(());
        };
        // The clocks of hosts may be a little off from that of the window.
        let margin = 0.01 * (last - first);
        if first >= window.start - margin && last <= window.end + margin {
            return Ok(());
        }
        let link = if first < window.start - margin { 0 } else { self.links.len() as LinkId - 1 };
        let problem = format!(
            "it was sent outside traffic.window. The rows run from {first} to {last}: give a window that holds \
             them, or remove the key"
        );
        Err(Fault { link, problem })
    }
}

impl Fit<'_> {
    fn run(&mut self) -> Result<(), Fault> {
        let (tick, may_be_closed) = (self.parameters.timing.tick, self.parameters.is_closed(self.mixnet));
        let is_short = self.trace.links.len() < FEW_LINKS;
        let counts = may_be_closed && self.trace.find_rounds(self.mixnet).is_ok();
        if !is_short && tick > COARSE * self.pace() {
            return if counts && self.is_in_order() { Ok(()) } else { Err(self.coarse_clock()) };
        }
        self.check_flushes(counts)?;
        self.align_streams();
        let counts = if self.lags.is_empty() {
            counts
        } else {
            may_be_closed && self.trace.find_rounds(self.mixnet).is_ok()
        };
        if counts && self.is_sound() {
            return self.accept_closed();
        }
        if !counts {
            let moved = self.trace.order_ties(self.mixnet, tick);
            self.trace.estimates.tick = (moved && tick > 0.0).then_some(tick);
            if self
                .releases
                .iter()
                .all(|release| matches!(release, Release::Delay(_) | Release::Threshold(1)))
                && !is_short
                && self.pace().is_finite()
            {
                self.trace.estimates.doubled += self.trace.drop_doubles(self.pace(), tick);
            }
            self.refresh();
            match may_be_closed.then(|| self.trace.find_rounds(self.mixnet)) {
                Some(Err(fault)) if is_short => return Err(fault),
                Some(Ok(())) if self.is_sound() => return self.accept_closed(),
                _ => {}
            }
        }
        let step = self.align();
        if may_be_closed && self.closes(step)? {
            return self.accept_closed();
        }
        self.open()
    }

    fn accept_closed(&mut self) -> Result<(), Fault> {
        self.check_jitter()?;
        self.explain_lags()
    }

    /// Estimates all that makes a trace open, and weighs it.
    fn open(&mut self) -> Result<(), Fault> {
        let correlograms = self.fit_shape()?;
        self.explain_lags()?;
        self.time_flushes()?;
        self.estimate_leaks()?;
        self.check_shape(&correlograms)?;
        self.parameters.unsupported(self.mixnet).map_or(Ok(()), |what| Err(Fault::unsupported(what)))?;
        self.wholes = Vec::new();
        self.trace.weigh(self.mixnet, &self.parameters)
    }

    /// Catches up with a change to the links or the parameters.
    fn refresh(&mut self) {
        self.wholes = Vec::new();
        self.wholes = self.trace.by_mix(is_merged(self.mixnet));
        self.releases = self.parameters.releases(self.mixnet);
        let seen = self.trace.sent[0]..self.trace.sent[self.trace.sent.len() - 1];
        let stated = self.conditions.window.clone().unwrap_or(seen.clone());
        self.parameters.window = stated.start.min(seen.start)..stated.end.max(seen.end);
    }

    fn layer(&self, whole: &Round) -> usize {
        self.mixnet.layer_of(whole.mix)
    }

    fn release(&self, whole: &Round) -> &Release {
        &self.releases[self.layer(whole)]
    }

    /// The time from the first link to the last.
    fn span(&self) -> f64 {
        self.trace.sent[self.trace.sent.len() - 1] - self.trace.sent[0]
    }

    fn name(&self, whole: &Round) -> &str {
        if is_merged(self.mixnet) { "the network" } else { self.trace.mix_name(whole.mix) }
    }

    /// The shortest time for which a mix usually holds a packet, or waits between flushes.
    fn pace(&self) -> f64 {
        let pace = |whole: &Round| match *self.release(whole) {
            Release::Delay(ref delay) => delay.mean(),
            Release::Timed(period) => period,
            Release::Threshold(1) => f64::INFINITY,
            Release::Threshold(size) | Release::Pool(size, _) => {
                self.span() * f64::from(size) / (whole.arrivals.len() as f64 + 1e-9)
            }
        };
        self.wholes.iter().map(pace).fold(f64::INFINITY, f64::min)
    }

    fn coarse_clock(&self) -> Fault {
        let (tick, pace) = (self.parameters.timing.tick, self.pace());
        Fault::whole(format!(
            "the clock of this trace is too coarse. Its step is {}, and a mix holds a packet for about {}, so \
             the times do not show what each mix held; and the order of the rows is not that of a complete \
             trace of this network. Export times with a step of {} s or less",
            time(tick),
            time(pace),
            number(COARSE * pace / 2.0)
        ))
    }
}
