//! Splitting each mix's links into rounds, and refusing counts and times that no such mix gives.

use rustc_hash::FxHashMap;

use super::{Fault, LinkId, NO_LINK, Node, Round, Trace};
use crate::experiment::Mix;
use crate::network::Mixnet;

impl Trace {
    /// Fills in the trace's rounds, or finds a fault.
    pub(crate) fn find_rounds(&mut self, mixnet: &Mixnet) -> Result<(), Fault> {
        let mixes = self.by_mix(false);
        // A mix that sends more than it ever receives explains best whatever else is wrong.
        let overdrawn = mixes.iter().filter_map(|whole| {
            Some((whole.departures.len() <= whole.arrivals.len(), self.check_counts(whole).err()?))
        });
        if let Some((_, fault)) = overdrawn.min_by_key(|(balanced, fault)| (*balanced, fault.link)) {
            return Err(fault);
        }
        let mut rounds = Vec::new();
        let mut faults = Vec::new();
        let last_input = self.links.iter().rposition(|link| link.from.user().is_some());
        let last_input = last_input.map_or(f64::NEG_INFINITY, |link| self.sent[link]);
        for whole in mixes {
            let corrupt = mixnet.corrupt[whole.mix as usize];
            let split = match mixnet.mix_of(whole.mix) {
                Mix::Threshold { threshold } => self.threshold_rounds(&whole, threshold as usize, last_input),
                Mix::Timed { period } => self.timed_rounds(&whole, period.0),
                Mix::Poisson { .. } | Mix::Uniform { .. } => Ok(stretches(whole)),
                Mix::Pool { threshold, .. } => {
                    self.check_first_flush(&whole, threshold).map(|()| stretches(whole))
                }
            };
            match split.and_then(|split| if corrupt { self.expose(&split, false) } else { Ok(split) }) {
                Ok(split) => rounds.extend(split),
                Err(fault) => faults.push(fault),
            }
        }
        self.rounds = rounds;
        faults.into_iter().min_by_key(|fault| fault.link).map_or(Ok(()), Err)
    }

    /// Refuses a link that skips a layer, goes back, or enters or leaves in the middle. With `loops`, one may go
    /// from the last layer to the first.
    pub(super) fn check_layers(&self, mixnet: &Mixnet, loops: bool) -> Result<(), Fault> {
        let layers = mixnet.groups.len();
        for (link, ends) in (0..).zip(&self.links).filter(|_| mixnet.layered) {
            // Senders are at depth 0 and receivers one past the last layer.
            let depth = |node: Node, user| node.mix().map_or(user, |mix| mixnet.layer_of(mix) + 1);
            let (from, to) = (depth(ends.from, 0), depth(ends.to, layers + 1));
            if to != from + 1 && !(loops && (from, to) == (layers, 1)) {
                let place = |depth| match depth {
                    0 => "a sender".to_owned(),
                    _ if depth > layers => "a receiver".to_owned(),
                    _ => mixnet.layer_name(depth - 1),
                };
                let problem = format!(
                    "it goes from {} to {}, but the next stop must be {}. Check network.layers",
                    place(from),
                    place(to),
                    place(from + 1)
                );
                return Err(Fault { link, problem });
            }
        }
        Ok(())
    }

    /// All that passed each mix, as if it were one round. With `merged`, all mixes are mix 0.
    pub(super) fn by_mix(&self, merged: bool) -> Vec<Round> {
        let mut sizes = vec![(0, 0); if merged { 1 } else { self.mixes.len() }];
        let mix = |node: Node| node.mix().map(|mix| if merged { 0 } else { mix as usize }).into_iter();
        for link in &self.links {
            mix(link.to).for_each(|mix| sizes[mix].0 += 1);
            mix(link.from).for_each(|mix| sizes[mix].1 += 1);
        }
        let empty = |(mix, (arrivals, departures))| Round {
            mix,
            arrivals: Vec::with_capacity(arrivals),
            departures: Vec::with_capacity(departures),
            arrived: Vec::with_capacity(departures),
        };
        let mut mixes: Vec<Round> = (0..).zip(sizes).map(empty).collect();
        for (id, link) in (0..).zip(&self.links) {
            mix(link.to).for_each(|mix| mixes[mix].arrivals.push(id));
            mix(link.from).for_each(|mix| mixes[mix].departures.push(id));
        }
        for Round { arrivals, departures, arrived, .. } in &mut mixes {
            if !self.arrived.is_empty() {
                arrivals.sort_by(|&a, &b| self.arrival(a).total_cmp(&self.arrival(b)));
            }
            let mut count = 0;
            for &departure in departures.iter() {
                while arrivals.get(count).is_some_and(|&arrival| self.precedes(arrival, departure)) {
                    count += 1;
                }
                arrived.push(count as u32);
            }
        }
        mixes
    }

    fn check_counts(&self, whole: &Round) -> Result<(), Fault> {
        let Some(early) = (0..).zip(&whole.arrived).position(|(left, &arrived)| arrived <= left) else {
            return Ok(());
        };
        let mix = self.mix_name(whole.mix);
        let link = whole.departures[early];
        let on_its_way = whole.arrivals[early..].iter().any(|&arrival| arrival < link);
        let cause = if on_its_way {
            "A message to it was still on its way: check the arrival times, or network.latency"
        } else {
            "If the mix held messages when the trace began, give traffic.running = true; if it makes dummies, \
             give network.dummies. Both need a column named time. Otherwise rows are missing or out of order"
        };
        let problem = format!(
            "more leaves {mix} than entered it. This is its departure {} after {early} had arrived (in all it \
             sends {} and receives {}). {cause}",
            early + 1,
            whole.departures.len(),
            whole.arrivals.len(),
        );
        Err(Fault { link, problem })
    }

    fn below_threshold(&self, mix: u32, link: LinkId, held: usize, threshold: usize) -> Fault {
        let problem = format!(
            "{} flushes while it holds {held}, below the threshold of {threshold}. Check network.mix.threshold. \
             If the mix held messages when the trace began, give traffic.running = true",
            self.mix_name(mix)
        );
        Fault { link, problem }
    }

    fn check_first_flush(&self, whole: &Round, threshold: u32) -> Result<(), Fault> {
        match whole.arrived.first() {
            Some(&held) if held < threshold => {
                Err(self.below_threshold(whole.mix, whole.departures[0], held as usize, threshold as usize))
            }
            _ => Ok(()),
        }
    }

    fn threshold_rounds(
        &self,
        whole: &Round,
        threshold: usize,
        last_input: f64,
    ) -> Result<Vec<Round>, Fault> {
        let mix = self.mix_name(whole.mix);
        let mut rounds = Vec::new();
        // The longest that this mix took to flush. A trace may end within that time of its filling.
        let mut slowest = 0.0f64;
        for start in (0..whole.arrivals.len()).step_by(threshold) {
            let round = batch(whole, start, threshold);
            let filled = round.arrivals[round.arrivals.len() - 1];
            if let Some(&link) = round.departures.last() {
                let held = whole.arrived[start] as usize - start;
                if held < threshold {
                    return Err(self.below_threshold(whole.mix, round.departures[0], held, threshold));
                }
                if round.departures.len() < threshold {
                    let problem = format!(
                        "the last flush of {mix} sends {}, below the threshold of {threshold}. Check network.mix \
                         and look for missing rows. If the capture stopped during a flush, end the trace before it",
                        round.departures.len()
                    );
                    return Err(Fault { link, problem });
                }
                slowest = slowest.max(self.sent[link as usize] - self.arrival(filled));
            } else if round.arrivals.len() == threshold && last_input > self.arrival(filled) + slowest {
                let problem = format!(
                    "{mix} reaches its threshold of {threshold} here and never flushes, though the trace goes on. \
                     Check network.mix.threshold and look for missing rows"
                );
                return Err(Fault { link: filled, problem });
            }
            rounds.push(round);
        }
        Ok(rounds)
    }

    /// A flush takes all that the mix holds, except what arrived just as its timer ran out.
    fn timed_rounds(&self, whole: &Round, period: f64) -> Result<Vec<Round>, Fault> {
        let sent = |link: LinkId| self.sent[link as usize];
        let mut rounds = Vec::new();
        let mut start = 0;
        while let Some(&first) = whole.departures.get(start) {
            let held = whole.arrived[start] as usize - start;
            let together =
                whole.departures[start..].partition_point(|&link| sent(link) - sent(first) < period / 2.0);
            let just_missed = |arrival| sent(first) - self.arrival(arrival) < period / 100.0;
            let partial = self.has_times && together < held && just_missed(whole.arrivals[start + together]);
            let round = batch(whole, start, if partial { together } else { held });

            let (size, count) = (round.arrivals.len(), round.departures.len());
            let last = round.departures[count - 1];
            let newcomers = &whole.arrivals[start + held..whole.arrived[start + count - 1] as usize];
            let interrupted = self.has_times
                && together < size
                && newcomers.iter().any(|&link| self.links[link as usize].from.mix() != Some(whole.mix));
            if count < size || interrupted {
                let problem = format!(
                    "{} holds {size} at this flush and sends {}, but a timed mix sends all that it holds. Check \
                     network.mix and network.latency, and look for missing rows",
                    self.mix_name(whole.mix),
                    if interrupted { together } else { count },
                );
                return Err(Fault { link: if interrupted { first } else { last }, problem });
            }
            start += size;
            rounds.push(round);
        }
        if start < whole.arrivals.len() {
            rounds.push(batch(whole, start, whole.arrivals.len() - start));
        }
        Ok(rounds)
    }

    /// The rounds of a corrupt mix: one for each message. In an `open` trace, a departure may continue nothing.
    pub(super) fn expose(&self, rounds: &[Round], open: bool) -> Result<Vec<Round>, Fault> {
        let mut exposed = Vec::new();
        let shows_some = !self.exposed.is_empty();
        for round in rounds {
            let mix = self.mix_name(round.mix);
            let first = exposed.len();
            let alone =
                |&link| Round { mix: round.mix, arrivals: vec![link], departures: vec![], arrived: vec![] };
            exposed.extend(round.arrivals.iter().map(alone));
            let places: FxHashMap<LinkId, u32> = round.arrivals.iter().copied().zip(0..).collect();
            for (&link, &arrived) in round.departures.iter().zip(&round.arrived) {
                let fault = |problem| Err(Fault { link, problem });
                let previous = self.exposed.get(link as usize).copied().unwrap_or(NO_LINK);
                if previous == NO_LINK && open && shows_some {
                    exposed.push(Round {
                        mix: round.mix,
                        arrivals: vec![],
                        departures: vec![link],
                        arrived: vec![0],
                    });
                    continue;
                } else if previous == NO_LINK {
                    return fault(format!(
                        "{mix} is corrupt, so a column named previous must give the id or row of the message that \
                         this one continues. Add it, or take {mix} out of network.corrupt"
                    ));
                }
                let named = || self.describe_link(previous);
                let Some(&place) = places.get(&previous).filter(|&&place| place < arrived) else {
                    return fault(format!(
                        "it continues {}, which {mix} could not send at this time",
                        named()
                    ));
                };
                let single = &mut exposed[first + place as usize];
                if let Some(&other) = single.departures.first() {
                    return fault(format!("it continues {}, as {} does", named(), self.describe_link(other)));
                }
                (single.departures, single.arrived) = (vec![link], vec![1]);
            }
        }
        Ok(exposed)
    }
}

/// The round of up to `size` arrivals from `start` on, any of which could be any of its departures.
fn batch(whole: &Round, start: usize, size: usize) -> Round {
    let part = |links: &[LinkId]| links[start.min(links.len())..links.len().min(start + size)].to_vec();
    let departures = part(&whole.departures);
    Round {
        mix: whole.mix,
        arrivals: part(&whole.arrivals),
        arrived: vec![size as u32; departures.len()],
        departures,
    }
}

/// Splits a pool's history wherever it was empty.
fn stretches(mut whole: Round) -> Vec<Round> {
    let mut rounds = Vec::new();
    let mut start = 0;
    for end in 1..=whole.departures.len() {
        if whole.arrived[end - 1] as usize == end {
            rounds.push(Round {
                mix: whole.mix,
                arrivals: whole.arrivals[start..end].to_vec(),
                departures: whole.departures[start..end].to_vec(),
                arrived: whole.arrived[start..end].iter().map(|count| count - start as u32).collect(),
            });
            start = end;
        }
    }
    if start < whole.arrivals.len() {
        whole.arrivals = whole.arrivals.split_off(start);
        whole.departures = whole.departures.split_off(start);
        whole.arrived = whole.arrived[start..].iter().map(|count| count - start as u32).collect();
        rounds.push(whole);
    }
    rounds
}
