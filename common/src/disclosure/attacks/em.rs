//! Expectation maximisation on the multinomial likelihood, with each round held out of its own fit.
//!
//! The receipts of j in round r are shared among its senders in proportion to
//! `weight_ri · (credit_ij − share_rij + prior · background_j)`, where a pair's credit is the sum of
//! its shares. Subtracting the round's own share stops a chance meeting from confirming itself.
//! The weights are scaled until each sender's shares add up to what she sent. A profile is a
//! sender's credits over their sum.

use std::ops::Range;

use super::Sink;
use crate::disclosure::algebra::{Entry, Sparse};
use crate::disclosure::rounds::View;

const ITERATIONS: usize = 30;

/// The iteration after which replies are looked for.
const FIRST_LOOK: usize = 8;

/// The least weight of the background in a profile, in messages.
const LEAST_PRIOR: f64 = 10.0;

/// The most shares that are stored. Beyond it, the least promising pairs get only the background's.
const MOST_SHARES: usize = 40_000_000;

/// One sender in one round.
#[derive(Clone, Copy)]
struct Sending {
    sender: u32,
    weight: f32,
    /// The shares that it has had in this iteration.
    explained: f32,
}

/// What one sending explains of one receiver's receipts in its round.
#[derive(Clone, Copy)]
struct Share {
    sending: u32,
    amount: f32,
}

struct Fit<'a> {
    view: &'a View,
    /// Y by receiver. Each entry is a receipt.
    receipts: Sparse,
    background: Vec<f64>,
    sent: Vec<f64>,
    prior: f64,
    sendings: Vec<Sending>,
    /// The shares of each receipt in turn, and where each receipt's begin.
    shares: Vec<Share>,
    starts: Vec<u32>,
    /// For each receipt, what the background alone gives a sending of weight 1.
    base_shares: Vec<f32>,
    /// Each sender's largest credit, and whether it is to her own name.
    favourites: Vec<(f64, bool)>,
}

/// Returns whether it found that receipts in a user's own rounds are replies.
pub(super) fn run(view: &View, self_addressed: Option<bool>, sink: &mut impl Sink) -> bool {
    run_within(view, self_addressed, MOST_SHARES, sink)
}

fn run_within(view: &View, self_addressed: Option<bool>, most_shares: usize, sink: &mut impl Sink) -> bool {
    let mut fit = Fit::new(view, most_shares);
    let mut replies = false;
    for iteration in 1..=ITERATIONS {
        let by_background = fit.share_receipts(self_addressed.unwrap_or(!replies));
        if iteration == FIRST_LOOK && self_addressed.is_none() {
            replies = fit.most_write_to_themselves();
        }
        if iteration < ITERATIONS {
            fit.rescale();
        }
        // Until pairs have credit, the background explains everything.
        if (FIRST_LOOK..ITERATIONS).contains(&iteration) {
            fit.adapt_prior(by_background);
        }
    }
    fit.report(sink);
    replies
}

impl<'a> Fit<'a> {
    fn new(view: &'a View, most_shares: usize) -> Self {
        let sending = |entry: &Entry| Sending {
            sender: entry.column() as u32,
            weight: entry.value() as f32,
            explained: 0.0,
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
            prior: LEAST_PRIOR,
            sendings: view.expected.entries().iter().map(sending).collect(),
            shares,
            starts,
            favourites: Vec::new(),
        }
    }

    fn shares_of(&self, receipts: Range<usize>) -> Range<usize> {
        self.starts[receipts.start] as usize..self.starts[receipts.end] as usize
    }

    /// The E-step. Returns the number of messages that only the background explains.
    fn share_receipts(&mut self, self_addressed: bool) -> f64 {
        let expected = &self.view.expected;
        let total_weight =
            |round| self.sendings[expected.span(round)].iter().map(|s| f64::from(s.weight)).sum();
        let round_weights: Vec<f64> = (0..expected.rows()).map(total_weight).collect();
        let mut round_bases = vec![0.0; expected.rows()];
        let mut credits = vec![0.0; self.sent.len()];
        let mut credited = Vec::new();
        let mut claims = Vec::new();
        self.sendings.iter_mut().for_each(|sending| sending.explained = 0.0);
        self.favourites = vec![(0.0, false); self.sent.len()];

        for receiver in 0..self.receipts.rows() {
            for share in &self.shares[self.shares_of(self.receipts.span(receiver))] {
                let sender = self.sendings[share.sending as usize].sender as usize;
                if credits[sender] == 0.0 {
                    credited.push(sender);
                }
                credits[sender] += f64::from(share.amount);
            }
            let namesake = self.view.namesakes[receiver].map(|sender| sender as usize);
            for &sender in &credited {
                if credits[sender] > self.favourites[sender].0 {
                    self.favourites[sender] = (credits[sender], Some(sender) == namesake);
                }
            }
            if let Some(own) = namesake.filter(|_| !self_addressed).and_then(|sender| credits.get_mut(sender))
            {
                *own = 0.0;
            }

            let base = self.prior * self.background[receiver];
            for (index, receipt) in self.receipts.span(receiver).zip(self.receipts.row(receiver)) {
                let span = self.shares_of(index..index + 1);
                let shares = &mut self.shares[span];
                claims.clear();
                claims.extend(shares.iter().map(|share| {
                    let sending = self.sendings[share.sending as usize];
                    let from_other_rounds = credits[sending.sender as usize] - f64::from(share.amount);
                    f64::from(sending.weight) * from_other_rounds.max(0.0)
                }));
                let claimed = claims.iter().sum::<f64>() + base * round_weights[receipt.column()];
                let scale = if claimed > 0.0 { receipt.value() / claimed } else { 0.0 };
                for (share, claim) in shares.iter_mut().zip(&claims) {
                    let sending = &mut self.sendings[share.sending as usize];
                    share.amount = (scale * (claim + base * f64::from(sending.weight))) as f32;
                    sending.explained += (scale * claim) as f32;
                }
                self.base_shares[index] = (scale * base) as f32;
                round_bases[receipt.column()] += scale * base;
            }
            credited.drain(..).for_each(|sender| credits[sender] = 0.0);
        }

        for (round, base) in round_bases.iter().enumerate() {
            for sending in &mut self.sendings[expected.span(round)] {
                sending.explained += (base * f64::from(sending.weight)) as f32;
            }
        }
        round_bases.iter().zip(round_weights).map(|(base, weight)| base * weight).sum()
    }

    fn explained_by_sender(&self) -> Vec<f64> {
        let mut explained = vec![0.0; self.sent.len()];
        self.sendings
            .iter()
            .for_each(|sending| explained[sending.sender as usize] += f64::from(sending.explained));
        explained
    }

    /// Scales the weights so that a sender explains what she sent: in each round if just that left
    /// it, and else over all rounds.
    fn rescale(&mut self) {
        let explained = self.explained_by_sender();
        let all_explained = explained.iter().sum::<f64>() / self.sent.iter().sum::<f64>();
        for (sending, entry) in self.sendings.iter_mut().zip(self.view.expected.entries()) {
            let (sent, explained) = if self.view.is_exact {
                (entry.value(), f64::from(sending.explained))
            } else {
                (all_explained * self.sent[entry.column()], explained[entry.column()])
            };
            if explained > 0.0 {
                sending.weight = (f64::from(sending.weight) * sent / explained).clamp(1e-20, 1e20) as f32;
            }
        }
    }

    /// Moves the prior toward the weight at which the background explains as many of the held-out
    /// messages as it is expected to.
    fn adapt_prior(&mut self, by_background: f64) {
        let expected = self.view.expected.entries().iter().map(|entry| {
            let in_other_rounds = (self.sent[entry.column()] - entry.value()).max(0.0);
            entry.value() * self.prior / (in_other_rounds + self.prior)
        });
        let ratio = by_background / expected.sum::<f64>();
        self.prior = (self.prior * ratio).clamp(LEAST_PRIOR, 1e12);
    }

    /// Whether most messages come from senders whose top contact seems to be themselves.
    fn most_write_to_themselves(&self) -> bool {
        let own = self.favourites.iter().zip(&self.sent).filter(|((_, is_own), _)| *is_own);
        2.0 * own.map(|(_, sent)| sent).sum::<f64>() > self.sent.iter().sum::<f64>()
    }

    fn report(&self, sink: &mut impl Sink) {
        let explained = self.explained_by_sender();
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
            for (credit, &total) in credits.iter_mut().zip(&explained) {
                *credit = if total > 0.0 { *credit / total } else { self.background[receiver] };
            }
            sink.put(receiver, 0, &credits);
        }
    }
}

/// The shares worth storing, by receipt, and where each receipt's begin. A pair that meets in one
/// round only has no credit from others. If the rest are too many, those that meet most beyond
/// chance are kept.
fn choose_shares(view: &View, receipts: &Sparse, background: &[f64], most: usize) -> (Vec<Share>, Vec<u32>) {
    let expected = &view.expected;
    let sizes = view.received.row_sums();
    let (mut exposure, mut spread) = (vec![0.0; view.senders()], vec![0.0; view.senders()]);
    for (round, sender, count) in expected.cells() {
        exposure[sender] += count * sizes[round];
        spread[sender] += count * count * sizes[round];
    }
    let meetings: usize = receipts.entries().iter().map(|receipt| expected.row(receipt.column()).len()).sum();
    let per_receipt =
        if meetings <= most { view.senders() } else { (most / receipts.entries().len()).max(2) };

    let mut shares = Vec::new();
    let mut starts = vec![0];
    let mut met = vec![(0_usize, 0.0); view.senders()];
    let mut is_kept = vec![false; view.senders()];
    let mut candidates = Vec::new();
    for (row, background) in receipts.iter().zip(background) {
        met.fill((0, 0.0));
        for receipt in row {
            for entry in expected.row(receipt.column()) {
                let (rounds, overlap) = &mut met[entry.column()];
                *rounds += 1;
                *overlap += entry.value() * receipt.value();
            }
        }
        candidates.clear();
        candidates.extend((0..met.len()).filter(|&sender| met[sender].0 > 1).map(|sender| {
            let excess = met[sender].1 - background * exposure[sender];
            (excess / (background * spread[sender] + spread[sender] / exposure[sender]).sqrt(), sender)
        }));
        if meetings > most {
            candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        }
        let mut room = per_receipt * row.len();
        for &(_, sender) in &candidates {
            is_kept[sender] = met[sender].0 <= room;
            room = room.saturating_sub(met[sender].0);
        }
        for receipt in row {
            let kept = expected.span(receipt.column()).filter(|&at| is_kept[expected.entries()[at].column()]);
            shares.extend(kept.map(|sending| Share { sending: sending as u32, amount: 0.0 }));
            starts.push(shares.len() as u32);
        }
        candidates.iter().for_each(|&(_, sender)| is_kept[sender] = false);
    }
    (shares, starts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disclosure::listing::Listing;
    use crate::disclosure::traffic::example;

    #[test]
    fn keeping_a_fifth_of_the_shares_costs_little() {
        let traffic = example();
        let (rounds, count) = (&traffic.rounds, traffic.rounds.count());
        let (view, truth) = (rounds.view(count), traffic.truth.unwrap().after(rounds, count));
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
        let all = Fit::new(&view, usize::MAX).shares.len();
        assert!(Fit::new(&view, all / 5).shares.len() <= all / 5);
        let (whole, fifth, too_few) = (error(usize::MAX), error(all / 5), error(0));
        assert!(fifth < 1.2 * whole && too_few > 1.2 * whole, "{whole} {fifth} {too_few}");
    }
}
