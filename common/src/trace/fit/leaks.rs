//! Estimating the start, the loss, missing rows and dummies from the balances of the mixes.

use libm::pow;

use super::balance::Balance;
use super::{Fit, SURE, sure_among, surprise};
use crate::experiment::{MixDummies, Until};
use crate::statistics::chi_square_tail;
use crate::trace::parameters::{dummy_arrivals, is_merged, merged_loss};
use crate::trace::weights::Release;
use crate::trace::{Fault, Round};
use crate::wording::{number, percent};

/// A stated rate is contradicted only if it is off by this share.
const LEEWAY: f64 = 0.25;

/// A loss or a share of missing rows above this more likely means a wrong network, unless it is stated.
const MOST_LOSS: f64 = 0.3;
const MOST_MISSED: f64 = 0.15;

/// A trace with this many links may lose or gain a packet somewhere, though its balances do not show it.
const LONG: usize = 200;

/// The most mixes that get a loss of their own, and that the estimates name.
const MOST_ODD: usize = 64;
const NAMED: usize = 5;

impl Balance {
    /// The variance of the surplus. Each stray packet adds 1, and there are as many as the wander shows.
    fn variance(&self) -> f64 {
        let strays = (self.wander - self.calm) / self.exposure.max(1.0) * self.packets;
        self.noise + strays.max(self.surplus.abs()).max(self.appeared)
    }
}

/// An estimate and its standard error.
#[derive(Clone, Copy)]
struct Rate {
    value: f64,
    error: f64,
}

impl Rate {
    fn contradicts(self, stated: f64) -> bool {
        (self.value - stated).abs() > (SURE * self.error).max(LEEWAY * stated.max(self.value))
    }
}

impl Fit<'_> {
    pub(super) fn estimate_leaks(&mut self) -> Result<(), Fault> {
        let balances = |fit: &Self, running| {
            fit.wholes.iter().map(|whole| fit.balance(whole, running)).collect::<Vec<_>>()
        };
        // Until the start is known, the first stretch is left out.
        let mut found = balances(self, true);
        self.estimate_dummies(&found)?;
        self.estimate_start(&found)?;
        if !self.parameters.running {
            found = balances(self, false);
        }
        if self.mixnet.loss.is_none() && self.wholes.iter().any(|whole| self.counts_arrivals(whole)) {
            // What a mix counted depends a little on the loss that is assumed.
            let loss = self.loss(&found, |_| true).value.clamp(0.0, 0.5);
            self.parameters.loss.fill(loss);
            found = balances(self, self.parameters.running);
        }
        self.estimate_loss(&found)?;
        self.estimate_missed(&found)?;
        self.check_pools()?;
        self.check_rate()
    }

    fn counts_arrivals(&self, whole: &Round) -> bool {
        matches!(self.release(whole), Release::Threshold(_) | Release::Pool(..))
    }

    fn estimate_start(&mut self, balances: &[Balance]) -> Result<(), Fault> {
        let (mut evidence, mut unexplained, mut strays) = (0.0, 0.0, 0.0);
        for (whole, balance) in self.wholes.iter().zip(balances) {
            let (made, _) = self.dummy_flows(whole, self.parameters.dummies);
            // A short trace cannot show its own drift.
            let packets = balance.packets + balance.noise + 20.0;
            let wander = (balance.variance() - balance.noise + made * balance.time) / packets;
            let start = self.start(whole, made, (balance.surplus - made * balance.time) / packets, wander);
            evidence += start.evidence;
            if made == 0.0 && balance.surplus < SURE * balance.variance().sqrt() {
                unexplained += start.unexplained;
                strays += balance.appeared * (20.0 / packets).min(1.0);
            }
        }
        let is_forced = unexplained > 0.0 && surprise(unexplained, strays) > 3.0;
        let running = is_forced || evidence > 2.0;
        let is_sure =
            evidence.abs() > SURE * SURE || is_forced && (unexplained > 2.0 || self.trace.links.len() < LONG);
        match self.conditions.running {
            None => (self.parameters.running, self.trace.estimates.running) = (running, running),
            Some(stated) if stated != running && is_sure => {
                let found = if running { "already held packets" } else { "were empty" };
                return Err(Fault::whole(format!(
                    "the first departures show that the mixes {found} when the trace began, and traffic.running says \
                     {stated}. Give running = {running}, or remove the key"
                )));
            }
            Some(_) => {}
        }
        Ok(())
    }

    /// The dummies that a mix makes in a second, and those that end there.
    fn dummy_flows(&self, whole: &Round, dummies: Option<MixDummies>) -> (f64, f64) {
        let (Some(own), layer) = (dummies, self.layer(whole)) else { return (0.0, 0.0) };
        let made = if layer + 1 < self.releases.len() { own.rate } else { 0.0 };
        let ending = dummy_arrivals(self.mixnet, dummies, layer).1;
        let share = match own.until {
            Until::Loop => 1.0 / self.mixes_of(layer).len() as f64,
            Until::Next | Until::Last => {
                let arrivals: usize = self.mixes_of(layer).iter().map(|whole| whole.arrivals.len()).sum();
                whole.arrivals.len() as f64 / arrivals.max(1) as f64
            }
        };
        (made, share * ending)
    }

    /// The surplus that `dummies` give a mix, and the packets that it could have lost.
    fn explained(&self, whole: &Round, balance: &Balance, dummies: Option<MixDummies>) -> (f64, f64) {
        let (made, ending) = self.dummy_flows(whole, dummies);
        ((made - ending) * balance.time, (balance.packets - ending * balance.time).max(0.1 * balance.packets))
    }

    /// The loss of the mixes that are `wanted`.
    fn loss(&self, balances: &[Balance], wanted: impl Fn(usize) -> bool) -> Rate {
        let (mut lost, mut packets, mut variance) = (0.0, 1e-9, 0.0);
        for (whole, balance) in self.wholes.iter().zip(balances).filter(|mix| wanted(mix.0.mix as usize)) {
            let (surplus, own) = self.explained(whole, balance, self.parameters.dummies);
            let (made, ending) = self.dummy_flows(whole, self.parameters.dummies);
            let stated = self.parameters.loss[whole.mix as usize] * own + (made + ending) * balance.time;
            (lost, packets) = (lost + surplus - balance.surplus, packets + own);
            variance += balance.variance().max(balance.noise + stated);
        }
        Rate { value: lost / packets, error: variance.sqrt() / packets }
    }

    /// Dummies that are dropped make the first layer send more than it gets, and the last less.
    fn estimate_dummies(&mut self, balances: &[Balance]) -> Result<(), Fault> {
        let stated = self.mixnet.dummies.filter(|_| !is_merged(self.mixnet));
        if self.releases.len() < 2
            || self.parameters.dummies.is_some_and(|dummies| dummies.until == Until::Loop)
        {
            return Ok(());
        }
        let loss = self.mixnet.loss.unwrap_or_else(|| self.loss(balances, |_| true).value.max(0.0));
        let fit = |until: Until| {
            // A weighted regression of each layer's surplus on what one dummy a second gives it.
            let (mut product, mut square) = (0.0, 1e-300);
            for layer in 0..self.releases.len() {
                let (mut surplus, mut unit, mut variance) = (0.0, 0.0, 1e-9);
                for whole in self.mixes_of(layer) {
                    let balance = &balances[whole.mix as usize];
                    let (made, ending) = self.dummy_flows(whole, stated);
                    surplus += balance.surplus + loss * balance.packets;
                    unit += self.explained(whole, balance, Some(MixDummies { rate: 1.0, until })).0;
                    variance += balance
                        .variance()
                        .max(balance.noise + (made + ending) * balance.time + loss * balance.packets);
                }
                (product, square) = (product + surplus * unit / variance, square + unit * unit / variance);
            }
            (Rate { value: product / square, error: 1.0 / square.sqrt() }, until)
        };
        let [next, last] = [Until::Next, Until::Last].map(fit);
        let sureness = |rate: Rate| rate.value.max(0.0) / rate.error;
        let (rate, until) =
            if sureness(last.0).powi(2) > sureness(next.0).powi(2) + 4.0 { last } else { next };
        let first = &balances[..self.mixes_of(0).len()];
        let gains = first.iter().map(|mix| mix.surplus).sum::<f64>()
            > 3.0 * first.iter().map(Balance::variance).sum::<f64>().sqrt();
        if let Some(stated) = stated {
            let own = if stated.until == Until::Last { last.0 } else { next.0 };
            if own.contradicts(stated.rate) || sureness(rate).powi(2) > sureness(own).powi(2) + SURE * SURE {
                let until = if until == Until::Last { "last" } else { "next" };
                return Err(Fault::whole(format!(
                    "the counts of the layers do not fit network.dummies. They fit {{ rate = {}, until = \"{until}\" }}",
                    number(rate.value.max(0.0))
                )));
            }
        } else if gains && sureness(rate) > SURE {
            self.parameters.dummies = Some(MixDummies { rate: rate.value, until });
            self.trace.estimates.dummies = self.parameters.dummies;
        }
        Ok(())
    }

    fn estimate_loss(&mut self, balances: &[Balance]) -> Result<(), Fault> {
        let stated = self.mixnet.loss.map(|loss| merged_loss(self.mixnet, loss));
        let own: Vec<Rate> = (0..balances.len()).map(|mix| self.own_loss(mix, balances)).collect();
        let (mut odd, mut usual) = (Vec::new(), self.loss(balances, |_| true));
        while odd.len() < MOST_ODD.min(balances.len() - 1) {
            let off = |mix: &usize| {
                (own[*mix].value - usual.value).abs() / libm::hypot(own[*mix].error, usual.error)
            };
            let worst =
                (0..own.len()).filter(|mix| !odd.contains(mix)).max_by(|a, b| off(a).total_cmp(&off(b)));
            let differs =
                |mix: &usize| off(mix) > sure_among(own.len()) && own[*mix].contradicts(usual.value);
            let Some(worst) = worst.filter(differs) else { break };
            odd.push(worst);
            usual = self.loss(balances, |mix| !odd.contains(&mix));
        }
        for (mix, rate) in odd.iter().map(|&mix| (Some(mix), own[mix])).chain([(None, usual)]) {
            self.check_loss(mix, rate, stated)?;
        }
        if stated.is_none() {
            let packets: f64 = balances.iter().map(|balance| balance.packets).sum();
            let shown = balances.iter().map(|balance| balance.vanished - balance.appeared).sum::<f64>()
                / packets.max(1.0);
            let is_seen = usual.value > 3.0 * usual.error || shown > 0.0 && self.parameters.dummies.is_none();
            let loss = if usual.value > usual.error { usual.value } else { 0.0 };
            let loss = loss.max(if is_seen || self.is_long() { 1.0 / (packets + 2.0) } else { 0.0 });
            self.parameters.loss.fill(loss);
            odd.iter().for_each(|&mix| {
                self.parameters.loss[mix] = own[mix].value.clamp(1.0 / (packets + 2.0), 0.99)
            });
            self.trace.estimates.loss = is_seen.then(|| self.per_mix(loss));
            let named =
                odd.iter().take(NAMED).map(|&mix| (self.trace.mixes[mix].clone(), own[mix].value.max(0.0)));
            self.trace.estimates.odd_losses = named.collect();
        }
        Ok(())
    }

    fn own_loss(&self, mix: usize, balances: &[Balance]) -> Rate {
        let (whole, balance) = (&self.wholes[mix], &balances[mix]);
        let ((surplus, packets), (made, ending)) = (
            self.explained(whole, balance, self.parameters.dummies),
            self.dummy_flows(whole, self.parameters.dummies),
        );
        let variance = balance
            .variance()
            .max(balance.noise + (made + ending) * balance.time + self.parameters.loss[mix] * packets);
        Rate {
            value: (surplus - balance.surplus) / packets.max(1e-9),
            error: variance.max(1.0).sqrt() / packets.max(1e-9),
        }
    }

    /// Whether stray packets are allowed for where none has shown. Flushes show every one.
    fn is_long(&self) -> bool {
        let is_blind = |release: &Release| matches!(release, Release::Delay(_) | Release::Pool(..));
        self.trace.links.len() >= LONG && self.releases.iter().any(is_blind)
    }

    /// The loss in one real mix, from that in all that is taken as one.
    fn per_mix(&self, loss: f64) -> f64 {
        if is_merged(self.mixnet) {
            1.0 - pow(1.0 - loss, 1.0 / self.mixnet.groups.len() as f64)
        } else {
            loss
        }
    }

    fn check_loss(&self, mix: Option<usize>, rate: Rate, stated: Option<f64>) -> Result<(), Fault> {
        let who = mix.map_or("a mix", |mix| self.name(&self.wholes[mix]));
        let loss = self.per_mix(rate.value.clamp(0.0, 1.0));
        let problem = if rate.value < -(SURE * rate.error).max(0.01) {
            format!(
                "{who} sends {} more than it receives. Look for a sender or a mix that the capture does not cover. \
                 Dummies are analysed only where all mixes before the last layer make them at one rate",
                percent(-rate.value)
            )
        } else if stated.is_some_and(|stated| rate.contradicts(stated)) {
            format!(
                "{who} loses {} of its packets, and network.loss says {}. Give loss = {}, or remove the key to have \
                 it estimated",
                percent(loss),
                self.mixnet.loss.unwrap_or(0.0),
                number(loss)
            )
        } else if stated.is_none() && mix.is_none() && loss > MOST_LOSS && rate.value > rate.error {
            format!(
                "{} of what enters a mix never leaves it. Check network.mix and the unit of the times. If the loss is \
                 real, give network.loss = {}",
                percent(loss),
                number(loss)
            )
        } else {
            return Ok(());
        };
        Err(Fault::whole(problem))
    }

    /// A missing row is a packet lost at one end and one gained at the other.
    fn estimate_missed(&mut self, balances: &[Balance]) -> Result<(), Fault> {
        let (mut wander, mut explained, mut exposure, mut steps, mut forced, mut packets) =
            (0.0, 1e-9, 1e-9, 0.0, 0.0, 1.0);
        for (whole, balance) in self.wholes.iter().zip(balances) {
            let (made, ending) = self.dummy_flows(whole, self.parameters.dummies);
            let loss = self.parameters.loss[whole.mix as usize];
            let strays = loss + (made + ending) * balance.time / balance.packets.max(1.0);
            (wander, explained) =
                (wander + balance.wander, explained + balance.calm + strays * balance.exposure);
            (exposure, steps, packets) =
                (exposure + balance.exposure, steps + balance.steps, packets + whole.arrivals.len() as f64);
            let appeared = if made == 0.0 { balance.appeared } else { 0.0 };
            forced += appeared.max(if strays == 0.0 { balance.vanished } else { 0.0 });
        }
        // Dummies and lost packets come singly, so steps vary more than normal ones do.
        let wanders =
            wander > 1.5 * explained && chi_square_tail(steps / 2.0 * wander / explained, steps / 2.0) < 1e-5;
        let missed = if wanders { (wander - explained) / exposure / 2.0 } else { 0.0 }.max(forced / packets);
        if missed > MOST_MISSED {
            return Err(Fault::whole(format!(
                "the counts of the mixes add up only if {} of the rows are missing. Check network.mix, the names of \
                 the mixes and the unit of the times",
                percent(missed.min(1.0))
            )));
        }
        self.parameters.missed = missed.max(if self.is_long() { 0.5 / packets } else { 0.0 });
        self.trace.estimates.missed = (missed > 0.0).then_some(missed);
        Ok(())
    }

    fn check_rate(&self) -> Result<(), Fault> {
        let Some(stated) = self.conditions.rate.filter(|_| self.parameters.running) else { return Ok(()) };
        let (inputs, span) =
            (self.trace.inputs().count() as f64, self.parameters.window.end - self.parameters.window.start);
        if span.is_finite()
            && surprise(inputs, stated * span).abs() > SURE
            && (inputs / span / stated - 1.0).abs() > LEEWAY
        {
            return Err(Fault::whole(format!(
                "senders send {} packets a second, cover included, and traffic.rate makes that {}. Multiply it by {}, or \
                 remove the key",
                number(inputs / span),
                number(stated),
                number(inputs / span / stated)
            )));
        }
        Ok(())
    }
}
