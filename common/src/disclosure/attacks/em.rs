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

use multiversion::multiversion;

use super::own::OwnPairs;
use super::shares::{RUN, Shares};
use crate::disclosure::algebra::{Entry, Sparse};
use crate::disclosure::rounds::View;
use crate::disclosure::sink::Sink;
use crate::statistics::{larger, smaller};

/// The weight of the background in a profile, in messages. Behind a pool or dummies a message
/// says less, so the background must too.
const PRIOR: f64 = 10.0;
const BLURRED_PRIOR: f64 = 2.0;

/// The share of a credit's last growth that is expected again, in the end.
const MOMENTUM: f64 = 0.95;

/// The credit at which a pair has half the momentum. Below it, a trend is mostly noise.
const HALF_MOMENTUM: f64 = 3.0;

/// With more shares than this, a pair is given up once its credit grows by less than this factor, and is below both so
/// many messages and so many times its receiver's share of all receipts. That moves the error by about 1%.
const MANY_SHARES: usize = 8_000_000;
const RISING: f64 = 1.01;
const FAINT: [f64; 2] = [0.5, 300.0];

/// The room for shares: so many for each receipt, within these bounds. Beyond it, the least
/// promising pairs get only the background's.
const SHARES_FOR_A_RECEIPT: usize = 24;
const LEAST_ROOM: usize = 4_000_000;
const MOST_ROOM: usize = 40_000_000;

/// The largest weight or factor, and the largest claim, with which sums fit single precision.
const LARGEST: f32 = 1e20;
const LARGEST_CLAIM: f32 = 1e30;

/// One sender in one round.
#[derive(Clone, Copy)]
struct Sending {
    count: f32,
    weight: f32,
    /// The shares that it has had in this iteration.
    explained: f32,
}

/// One sender's standing with one receiver.
#[derive(Clone, Copy, Default)]
struct Pair {
    credit: f32,
    /// What her credit is multiplied by.
    factor: f32,
    /// The shares that it has had in this iteration.
    earned: f64,
}

struct Fit<'a> {
    view: &'a View,
    /// Y by receiver.
    receipts: Sparse,
    background: Vec<f64>,
    sent: Vec<f64>,
    received: f64,
    sendings: Vec<Sending>,
    shares: Shares,
    /// What each share explains.
    amounts: Vec<f32>,
    pairs: Vec<Pair>,
    /// Each pair's scaled credit in the last iteration.
    last_credits: Vec<f32>,
    /// The pairs whose sender and receiver are one user, and what is made of them.
    own_pairs: Vec<usize>,
    own: OwnPairs,
    /// By round, the weight of its sendings, and what the background alone gives one of weight 1.
    rounds: Vec<(f32, f64)>,
    /// The latter for each receipt, once the last iteration has run.
    base_shares: Vec<f32>,
    /// What turns each sender's credits into probabilities.
    normalisers: Vec<f64>,
}

pub(super) fn run(view: &View, self_addressed: Option<f64>, sink: &mut impl Sink) {
    let room = (SHARES_FOR_A_RECEIPT * view.received.entries().len()).clamp(LEAST_ROOM, MOST_ROOM);
    run_within(view, self_addressed, [room, MANY_SHARES], sink);
}

fn run_within(
    view: &View,
    self_addressed: Option<f64>,
    [most_shares, many]: [usize; 2],
    sink: &mut impl Sink,
) {
    let mut fit = Fit::new(view, self_addressed, most_shares);
    // Plain EM needs about as many iterations as a round has messages, and momentum their root.
    let round_size = fit.sent.iter().sum::<f64>() / view.expected.rows() as f64;
    let iterations = ((4.0 * round_size.sqrt()) as usize).clamp(30, 300);
    let prunes = fit.amounts.len() > many;
    for iteration in 1..=iterations {
        fit.boost(MOMENTUM * iteration.saturating_sub(3) as f64 / iteration as f64);
        share_receipts(&mut fit, iteration == iterations);
        fit.rescale(iteration == iterations);
        if prunes && iteration >= iterations / 4 && iteration % 3 == 0 && iteration < iterations {
            fit.prune();
        }
    }
    fit.report(sink);
}

fn inverse(total: &f64) -> f64 {
    if *total > 0.0 { 1.0 / total } else { 0.0 }
}

impl<'a> Fit<'a> {
    fn new(view: &'a View, self_addressed: Option<f64>, most_shares: usize) -> Self {
        let sending = |entry: &Entry| Sending {
            count: entry.value() as f32,
            weight: entry.value() as f32,
            explained: 0.0,
        };
        let (receipts, background) = (view.received.transposed(), view.background());
        let shares = Shares::choose(view, &receipts, &background, most_shares);
        let own_pairs = view.namesakes.iter().enumerate().filter_map(|(receiver, &namesake)| {
            shares.pairs_of(receiver).find(|&pair| Some(shares.senders[pair]) == namesake)
        });
        let sent = view.expected.column_sums(view.expected.rows());
        Self {
            view,
            receipts,
            background,
            normalisers: sent.iter().map(inverse).collect(),
            sent,
            received: view.received.row_sums().iter().sum(),
            sendings: view.expected.entries().iter().map(sending).collect(),
            pairs: vec![Pair::default(); shares.senders.len()],
            last_credits: vec![0.0; shares.senders.len()],
            own_pairs: own_pairs.collect(),
            amounts: vec![0.0; shares.shares.len()],
            shares,
            own: OwnPairs::new(self_addressed),
            rounds: view.expected.row_sums().into_iter().map(|size| (size as f32, 0.0)).collect(),
            base_shares: Vec::new(),
        }
    }

    /// Makes what each pair has earned its credit, and expects part of its growth again.
    fn boost(&mut self, momentum: f64) {
        self.own
            .adjust(self.own_pairs.iter().map(|&pair| self.pairs[pair].earned).sum::<f64>() / self.received);
        let scale = |(sent, normaliser): (&f64, &f64)| ((sent * normaliser) as f32).min(LARGEST);
        let scales: Vec<f32> = self.sent.iter().zip(&self.normalisers).map(scale).collect();
        for ((pair, last), &sender) in
            self.pairs.iter_mut().zip(&mut self.last_credits).zip(&self.shares.senders)
        {
            let (earned, scale) = (pair.earned as f32, scales[sender as usize]);
            let credit = earned * scale;
            let growth = if *last > 0.0 { (credit / *last).clamp(0.5, 2.0) - 1.0 } else { 0.0 };
            let boost = 1.0 + momentum as f32 * growth * credit / (credit + HALF_MOMENTUM as f32);
            (*pair, *last) = (Pair { credit: earned, factor: scale * boost, earned: 0.0 }, credit);
        }
        for &pair in &self.own_pairs {
            self.pairs[pair].factor = scales[self.shares.senders[pair] as usize] * self.own.factor() as f32;
        }
    }

    /// Adds the background's shares. Then it scales the weights so that a sender explains what she sent: in each
    /// round if just that left it, and else over all rounds.
    fn rescale(&mut self, is_last: bool) {
        let (expected, mut totals) = (&self.view.expected, vec![0.0; self.sent.len()]);
        let scale = |weight: f32, factor: f32| (weight * factor).clamp(1.0 / LARGEST, LARGEST);
        for (round, (weight, base)) in self.rounds.iter_mut().enumerate() {
            let (base, mut sum) = (std::mem::take(base) as f32, 0.0);
            for (sending, entry) in self.sendings[expected.span(round)].iter_mut().zip(expected.row(round)) {
                let explained = std::mem::take(&mut sending.explained) + base * sending.weight;
                totals[entry.column()] += f64::from(explained);
                if self.view.is_exact && !is_last && explained > 0.0 {
                    sending.weight = scale(sending.weight, sending.count / explained);
                } else if !self.view.is_exact {
                    sending.explained = explained;
                }
                sum += sending.weight;
            }
            *weight = sum;
        }
        self.normalisers = totals.iter().map(inverse).collect();
        if self.view.is_exact || is_last {
            return;
        }
        let received_of_sent = totals.iter().sum::<f64>() / self.sent.iter().sum::<f64>();
        let factor = |(sent, normaliser): (&f64, &f64)| (received_of_sent * sent * normaliser) as f32;
        let factors: Vec<f32> = self.sent.iter().zip(&self.normalisers).map(factor).collect();
        for (round, (weight, _)) in self.rounds.iter_mut().enumerate() {
            *weight = 0.0;
            for (sending, entry) in self.sendings[expected.span(round)].iter_mut().zip(expected.row(round)) {
                if std::mem::take(&mut sending.explained) > 0.0 {
                    sending.weight = scale(sending.weight, factors[entry.column()]);
                }
                *weight += sending.weight;
            }
        }
    }

    /// Gives up the pairs that have fallen to little more than the background gives, and are not rising.
    fn prune(&mut self) {
        let mut is_kept = vec![true; self.pairs.len()];
        for (receiver, background) in self.background.iter().enumerate() {
            for at in self.shares.pairs_of(receiver) {
                let pair = &mut self.pairs[at];
                if pair.earned < FAINT[0].min(FAINT[1] * background).min(RISING * f64::from(pair.credit)) {
                    (is_kept[at], pair.earned) = (false, 0.0);
                }
            }
        }
        self.shares.retain(&is_kept, &mut self.amounts);
    }

    fn report(self, sink: &mut impl Sink) {
        let Self { view, shares, normalisers, background, receipts, .. } = self;
        let weights = view.expected.clone().with_values(self.sendings.iter().map(|sending| sending.weight));
        let bases = receipts.with_values(shares.places.iter().map(|&at| self.base_shares[at as usize]));
        let mut credits = vec![0.0; self.sent.len()];
        for receiver in (0..bases.rows()).filter(|&receiver| background[receiver] > 0.0) {
            credits.fill(0.0);
            weights.add_rows(bases.row(receiver), &mut credits);
            // A stored share has the background's part in it already.
            shares
                .pairs_of(receiver)
                .filter(|&pair| self.pairs[pair].earned > 0.0)
                .for_each(|pair| credits[shares.senders[pair] as usize] = self.pairs[pair].earned);
            for (credit, &normaliser) in credits.iter_mut().zip(&normalisers) {
                *credit = if normaliser > 0.0 { *credit * normaliser } else { background[receiver] };
            }
            sink.put(receiver, 0, &credits);
        }
    }
}

/// Shares out every receipt. Each loop covers a whole run, since a receipt has too few shares to predict, and does
/// one thing: then the cache misses of the first overlap, and the second takes vectors.
#[multiversion(targets("x86_64+avx2"))]
fn share_receipts(fit: &mut Fit<'_>, is_last: bool) {
    let prior = if fit.view.is_exact { PRIOR } else { BLURRED_PRIOR } as f32;
    let (sendings, bethe) = (&mut fit.sendings[..], f32::from(u8::from(fit.view.is_exact)));
    // By receipt: its count, its shares' claims in four sums that need not wait for each other, and what a claim
    // and a weight of 1 then get.
    let (mut counts, mut claimed, mut gets) = ([0.0; RUN], [[0.0; 4]; RUN], [[0.0; 2]; RUN]);
    // By share.
    let longest = fit.shares.runs.iter().map(|run| run.shares.len()).max().unwrap_or(0);
    let [mut credits, mut factors, mut pairings, mut claims] = [(); 4].map(|()| vec![0.0; longest]);
    for run in &fit.shares.runs {
        let (places, amounts) =
            (&fit.shares.shares[run.shares.clone()], &mut fit.amounts[run.shares.clone()]);
        let (receipts, pairs) =
            (&fit.shares.receipts[run.receipts.clone()], &mut fit.pairs[run.first_pair..]);
        counts.iter_mut().zip(receipts).for_each(|(count, receipt)| *count = receipt.count);
        let size = places.len();
        let (credits, factors, pairings) =
            (&mut credits[..size], &mut factors[..size], &mut pairings[..size]);
        let (claims, amounts) = (&mut claims[..size], &mut amounts[..size]);
        for (at, share) in places.iter().enumerate() {
            let (sending, pair) = (&sendings[share.sending as usize], &pairs[share.pair()]);
            (credits[at], factors[at]) = (pair.credit, smaller(pair.factor * sending.weight, f32::MAX));
            pairings[at] = sending.count * counts[share.receipt()];
        }
        for at in 0..size {
            let (pairings, amount) = (pairings[at], amounts[at]);
            // Scaling to both sides' counts alone spreads a matching too evenly, which no number of
            // rounds mends. The Bethe approximation of the permanent turns probabilities into odds.
            let unlinked = larger(pairings - bethe * amount, 0.1 * pairings);
            let own = larger(credits[at] - amount, 0.0) * factors[at] * (pairings / unlinked);
            claims[at] = smaller(own, LARGEST_CLAIM);
        }
        for (at, (share, claim)) in places.iter().zip(&*claims).enumerate() {
            claimed[share.receipt()][at % 4] += claim;
        }
        for ((receipt, claimed), gets) in receipts.iter().zip(&mut claimed).zip(&mut gets) {
            let (base, (weight, bases)) =
                (prior * receipt.background, &mut fit.rounds[receipt.round as usize]);
            let [a, b, c, d] = std::mem::take(claimed);
            let all = (a + b) + (c + d) + base * *weight;
            let scale = if all > 0.0 { receipt.count / all } else { 0.0 };
            *gets = [scale, scale * base];
            *bases += f64::from(scale * base);
        }
        for ((share, claim), amount) in places.iter().zip(&*claims).zip(amounts) {
            let (sending, [scale, base]) = (&mut sendings[share.sending as usize], gets[share.receipt()]);
            let own = scale * claim + base * sending.weight;
            sending.explained += scale * claim;
            pairs[share.pair()].earned += f64::from(own);
            *amount = own;
        }
        if is_last {
            fit.base_shares.extend(gets[..receipts.len()].iter().map(|gets| gets[1]));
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
        let error = |limits| {
            let mut listing = Listing::new(vec![usize::MAX; view.senders()], vec![0.0; view.senders()]);
            run_within(&view, None, limits, &mut listing);
            let error = |(sender, listed): (usize, Vec<(u32, f64)>)| {
                let mut gaps = vec![0.0; view.receivers()];
                listed.iter().for_each(|&(receiver, p)| gaps[receiver as usize] = p);
                truth.of(sender).for_each(|(receiver, p)| gaps[receiver] -= p);
                gaps.iter().map(|gap| gap * gap).sum::<f64>()
            };
            listing.finish().into_iter().enumerate().map(error).sum::<f64>()
        };
        let all = Fit::new(&view, None, usize::MAX).shares.shares.len();
        assert!(Fit::new(&view, None, all / 5).shares.shares.len() <= all / 5);
        let errors @ [whole, half, fifth, least] =
            [usize::MAX, all / 2, all / 5, 0].map(|most| error([most, usize::MAX]));
        let pruned = error([usize::MAX, 0]);
        assert!(pruned != whole && pruned < 1.03 * whole, "{pruned} {whole}");
        assert!(half < 1.2 * whole && fifth < 2.0 * whole && least > 2.0 * whole, "{errors:?}");
    }
}
