//! Expectation maximisation on the multinomial likelihood, with each round held out of its own fit.
//!
//! The receipts of j in round r are shared among its senders in proportion to
//! `weight_ri · (credit_ij − share_rij + prior · background_j)`, where a pair's credit is the sum of
//! its shares. Subtracting the round's own share stops a chance meeting from confirming itself.
//! The weights are scaled until each sender's shares add up to what she sent. A profile is a
//! sender's credits over their sum.
//!
//! Whoever is answered within the round receives whenever she sends, just as if she wrote to herself.
//! No count tells the two apart, so the credits of such pairs are scaled to the share that is known.

use std::ops::Range;

use super::own::OwnPairs;
use super::shares::{Share, choose_shares};
use crate::disclosure::algebra::{Entry, Sparse};
use crate::disclosure::rounds::View;
use crate::disclosure::sink::Sink;

/// The weight of the background in a profile, in messages. Behind a pool or dummies a message
/// says less, so the background must too.
const PRIOR: f64 = 10.0;
const BLURRED_PRIOR: f64 = 2.0;

/// The share of a credit's last growth that is expected again, in the end.
const MOMENTUM: f64 = 0.95;

/// The credit at which a pair has half the momentum. Below it, a trend is mostly noise.
const HALF_MOMENTUM: f64 = 3.0;

/// The room for shares: so many for each receipt, within these bounds. Beyond it, the least
/// promising pairs get only the background's.
const SHARES_FOR_A_RECEIPT: usize = 24;
const LEAST_ROOM: usize = 4_000_000;
const MOST_ROOM: usize = 40_000_000;

/// One sender in one round.
#[derive(Clone, Copy)]
struct Sending {
    sender: u32,
    count: f32,
    weight: f32,
    /// The shares that it has had in this iteration.
    explained: f32,
}

/// One sender's standing with the receiver at hand.
#[derive(Clone, Copy, Default)]
struct Standing {
    credit: f64,
    /// What her credit is multiplied by. Zero until she is met.
    factor: f64,
}

struct Fit<'a> {
    view: &'a View,
    /// Y by receiver. Each entry is a receipt.
    receipts: Sparse,
    background: Vec<f64>,
    sent: Vec<f64>,
    received: f64,
    sendings: Vec<Sending>,
    /// The shares of each receipt in turn, and where each receipt's begin.
    shares: Vec<Share>,
    starts: Vec<u32>,
    /// For each receipt, what the background alone gives a sending of weight 1.
    base_shares: Vec<f32>,
    /// Each pair's credit in the last iteration, in the order in which pairs are met.
    last_credits: Vec<f32>,
    own: OwnPairs,
}

pub(super) fn run(view: &View, self_addressed: Option<f64>, sink: &mut impl Sink) {
    let room = (SHARES_FOR_A_RECEIPT * view.received.entries().len()).clamp(LEAST_ROOM, MOST_ROOM);
    run_within(view, self_addressed, room, sink);
}

fn run_within(view: &View, self_addressed: Option<f64>, most_shares: usize, sink: &mut impl Sink) {
    let mut fit = Fit::new(view, self_addressed, most_shares);
    // Plain EM needs about as many iterations as a round has messages, and momentum their root.
    let round_size = fit.sent.iter().sum::<f64>() / view.expected.rows() as f64;
    let iterations = ((4.0 * round_size.sqrt()) as usize).clamp(30, 300);
    for iteration in 1..=iterations {
        if iteration > 1 {
            fit.rescale();
        }
        let momentum = MOMENTUM * iteration.saturating_sub(3) as f64 / iteration as f64;
        fit.share_receipts(momentum);
    }
    fit.report(sink);
}

impl<'a> Fit<'a> {
    fn new(view: &'a View, self_addressed: Option<f64>, most_shares: usize) -> Self {
        let sending = |entry: &Entry| {
            let count = entry.value() as f32;
            Sending { sender: entry.column() as u32, count, weight: count, explained: count }
        };
        let receipts = view.received.transposed();
        let background = view.background();
        let (shares, starts) = choose_shares(view, &receipts, &background, most_shares);
        Self {
            view,
            base_shares: vec![0.0; receipts.entries().len()],
            receipts,
            background,
            sent: view.expected.column_sums(view.expected.rows()),
            received: view.received.row_sums().iter().sum(),
            sendings: view.expected.entries().iter().map(sending).collect(),
            shares,
            starts,
            last_credits: Vec::new(),
            own: OwnPairs::new(self_addressed),
        }
    }

    fn shares_of(&self, receipts: Range<usize>) -> Range<usize> {
        self.starts[receipts.start] as usize..self.starts[receipts.end] as usize
    }

    /// What turns each sender's credits into probabilities.
    fn normalisers(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.sent.len()];
        self.sendings
            .iter()
            .for_each(|sending| totals[sending.sender as usize] += f64::from(sending.explained));
        totals.iter().map(|&total| if total > 0.0 { 1.0 / total } else { 0.0 }).collect()
    }

    /// One iteration, a receiver at a time.
    fn share_receipts(&mut self, momentum: f64) {
        let expected = &self.view.expected;
        let total_weight =
            |round| self.sendings[expected.span(round)].iter().map(|s| f64::from(s.weight)).sum();
        let round_weights: Vec<f64> = (0..expected.rows()).map(total_weight).collect();
        let normalisers = self.normalisers();
        let prior = if self.view.is_exact { PRIOR } else { BLURRED_PRIOR };
        self.sendings.iter_mut().for_each(|sending| sending.explained = 0.0);
        self.own.adjust(self.own_share());

        let mut round_bases = vec![0.0; expected.rows()];
        let mut standings = vec![Standing::default(); self.sent.len()];
        let (mut met, mut claims) = (Vec::new(), Vec::new());
        let mut pairs = 0;
        for receiver in 0..self.receipts.rows() {
            self.add_up_credits(receiver, &mut standings, &mut met);
            self.last_credits.resize(self.last_credits.len().max(pairs + met.len()), 0.0);
            for (&sender, last) in met.iter().zip(&mut self.last_credits[pairs..]) {
                let scale = self.sent[sender] * normalisers[sender];
                let credit = standings[sender].credit * scale;
                let growth =
                    if *last > 0.0 { (credit / f64::from(*last)).clamp(0.5, 2.0) - 1.0 } else { 0.0 };
                *last = credit as f32;
                let is_own = self.view.namesakes[receiver] == Some(sender as u32);
                let boost = 1.0 + momentum * growth * credit / (credit + HALF_MOMENTUM);
                standings[sender].factor = if is_own { scale * self.own.factor() } else { scale * boost };
            }
            pairs += met.len();

            let base = prior * self.background[receiver];
            for index in self.receipts.span(receiver) {
                let round = self.receipts.entries()[index].column();
                let base_share =
                    self.share_receipt(index, &standings, base, round_weights[round], &mut claims);
                self.base_shares[index] = base_share as f32;
                round_bases[round] += base_share;
            }
            met.drain(..).for_each(|sender| standings[sender] = Standing::default());
        }

        for (round, base) in round_bases.iter().enumerate() {
            for sending in &mut self.sendings[expected.span(round)] {
                sending.explained += (base * f64::from(sending.weight)) as f32;
            }
        }
    }

    fn add_up_credits(&self, receiver: usize, standings: &mut [Standing], met: &mut Vec<usize>) {
        for share in &self.shares[self.shares_of(self.receipts.span(receiver))] {
            let sender = self.sendings[share.sending as usize].sender as usize;
            if std::mem::replace(&mut standings[sender].factor, 1.0) == 0.0 {
                met.push(sender);
            }
            standings[sender].credit += f64::from(share.amount);
        }
    }

    /// Shares out the receipt at `index`. Returns what the background gives a sending of weight 1.
    #[inline]
    fn share_receipt(
        &mut self,
        index: usize,
        standings: &[Standing],
        base: f64,
        round_weight: f64,
        claims: &mut Vec<f64>,
    ) -> f64 {
        let received = self.receipts.entries()[index].value();
        let span = self.shares_of(index..index + 1);
        let shares = &mut self.shares[span];
        claims.clear();
        claims.extend(shares.iter().map(|share| {
            let sending = self.sendings[share.sending as usize];
            let (Standing { credit, factor }, amount) =
                (standings[sending.sender as usize], f64::from(share.amount));
            // Scaling to both sides' counts alone spreads a matching too evenly, which no number of
            // rounds mends. The Bethe approximation of the permanent turns probabilities into odds.
            let pairings = received * f64::from(sending.count);
            let unlinked =
                if self.view.is_exact { (pairings - amount).max(0.1 * pairings) } else { pairings };
            f64::from(sending.weight) * (credit - amount).max(0.0) * factor * pairings / unlinked
        }));
        let claimed = claims.iter().sum::<f64>() + base * round_weight;
        let scale = if claimed > 0.0 { received / claimed } else { 0.0 };
        for (share, claim) in shares.iter_mut().zip(claims.iter()) {
            let sending = &mut self.sendings[share.sending as usize];
            share.amount = (scale * (claim + base * f64::from(sending.weight))) as f32;
            sending.explained += (scale * claim) as f32;
        }
        scale * base
    }

    /// Scales the weights so that a sender explains what she sent: in each round if just that left
    /// it, and else over all rounds.
    fn rescale(&mut self) {
        let normalisers = self.normalisers();
        let explained: f64 = self.sendings.iter().map(|sending| f64::from(sending.explained)).sum();
        let received_of_sent = explained / self.sent.iter().sum::<f64>();
        for sending in self.sendings.iter_mut().filter(|sending| sending.explained > 0.0) {
            let factor = if self.view.is_exact {
                f64::from(sending.count) / f64::from(sending.explained)
            } else {
                received_of_sent * self.sent[sending.sender as usize] * normalisers[sending.sender as usize]
            };
            sending.weight = (f64::from(sending.weight) * factor).clamp(1e-20, 1e20) as f32;
        }
    }

    /// The share of all receipts that senders of the receiver's own name explain.
    fn own_share(&self) -> f64 {
        let namesakes = self.view.namesakes.iter().enumerate();
        let own = namesakes.filter_map(|(receiver, &namesake)| {
            let (namesake, shares) = (namesake?, &self.shares[self.shares_of(self.receipts.span(receiver))]);
            let own = shares.iter().filter(|share| self.sendings[share.sending as usize].sender == namesake);
            Some(own.map(|share| f64::from(share.amount)).sum::<f64>())
        });
        own.sum::<f64>() / self.received
    }

    fn report(&self, sink: &mut impl Sink) {
        let normalisers = self.normalisers();
        let mut credits = vec![0.0; self.sent.len()];
        for receiver in (0..self.receipts.rows()).filter(|&receiver| self.background[receiver] > 0.0) {
            credits.fill(0.0);
            for (index, receipt) in self.receipts.span(receiver).zip(self.receipts.row(receiver)) {
                let base = f64::from(self.base_shares[index]);
                for sending in &self.sendings[self.view.expected.span(receipt.column())] {
                    credits[sending.sender as usize] += base * f64::from(sending.weight);
                }
            }
            // A stored share has the background's part in it already.
            let shares = &self.shares[self.shares_of(self.receipts.span(receiver))];
            let sender = |share: &Share| self.sendings[share.sending as usize].sender as usize;
            shares.iter().for_each(|share| credits[sender(share)] = 0.0);
            shares.iter().for_each(|share| credits[sender(share)] += f64::from(share.amount));
            for (credit, &normaliser) in credits.iter_mut().zip(&normalisers) {
                *credit = if normaliser > 0.0 { *credit * normaliser } else { self.background[receiver] };
            }
            sink.put(receiver, 0, &credits);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disclosure::sink::Listing;
    use crate::disclosure::truth::example;

    #[test]
    fn fewer_shares_cost_accuracy_gradually() {
        let (rounds, truth) = example();
        let count = rounds.count();
        let (view, truth) = (rounds.view(count), truth.after(&rounds, count));
        let error = |most_shares| {
            let mut listing = Listing::new(vec![usize::MAX; view.senders()], vec![0.0; view.senders()]);
            run_within(&view, None, most_shares, &mut listing);
            let error = |(sender, listed): (usize, Vec<(u32, f64)>)| {
                let mut gaps = vec![0.0; view.receivers()];
                listed.iter().for_each(|&(receiver, p)| gaps[receiver as usize] = p);
                truth.of(sender).for_each(|(receiver, p)| gaps[receiver] -= p);
                gaps.iter().map(|gap| gap * gap).sum::<f64>()
            };
            listing.finish().into_iter().enumerate().map(error).sum::<f64>()
        };
        let all = Fit::new(&view, None, usize::MAX).shares.len();
        assert!(Fit::new(&view, None, all / 5).shares.len() <= all / 5);
        let errors @ [whole, half, fifth, least] = [usize::MAX, all / 2, all / 5, 0].map(error);
        assert!(half < 1.2 * whole && fifth < 2.0 * whole && least > 2.0 * whole, "{errors:?}");
    }
}
