//! A [`Readout`](super::Readout) in single precision, of 64 packets at a time. It keeps no rows and knows no cover.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::questions::{Probe, Questions};
use super::readings::Readings;
use super::rows::{End, within};
use super::sums::entropy;
use crate::inference::posterior::{Entropy, Marginal, Summary};
use crate::statistics::single_log2;

pub(crate) const WIDE: usize = 64;

/// A probability for each packet, aligned so that no load straddles two cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Wide(pub(crate) [f32; WIDE]);

impl Wide {
    pub(crate) const ZERO: Self = Self([0.0; WIDE]);
}

/// So many terms are added in single precision before their sum joins one in double.
const TERMS: usize = 64;

/// [`begin`](Self::begin) for each block, [`add`](Self::add) for each far end, now and then
/// [`settle`](Self::settle), and [`end`](Self::end). Outputs must come in the order of their classes.
pub(crate) struct WideReadout<'a> {
    questions: &'a Questions,
    block: Range<usize>,
    links: Sums,
    /// By user, one more than her position in `reached`, or 0.
    places: Vec<u32>,
    reached: Vec<(u32, Wide)>,
    /// Those not yet passed, descending by class of outputs.
    probes: Vec<Probe>,
    /// By sender and receiver, a position in `readings.contacts`.
    contacts: FxHashMap<u32, FxHashMap<u32, u32>>,
    /// The far ends added in this block.
    ends: Vec<End>,
    readings: Readings,
}

impl<'a> WideReadout<'a> {
    pub(crate) fn new(questions: &'a Questions) -> Self {
        let (reached, probes, contacts, ends) = Default::default();
        let (places, readings) = (vec![0; questions.users as usize], Readings::new(questions.direction));
        Self { questions, block: 0..0, links: Sums::NONE, places, reached, probes, contacts, ends, readings }
    }

    /// Gives a lane to each of the questions at these positions.
    pub(crate) fn begin(&mut self, block: Range<usize>) {
        self.probes = within(&self.questions.probes, &block, |probe| probe.position).to_vec();
        self.probes.sort_by_key(|probe| std::cmp::Reverse(probe.outputs));
        (self.block, self.links) = (block, Sums::NONE);
        self.ends.clear();
    }

    /// Notes the probability that each lane's packet is this one link.
    #[inline(always)]
    pub(crate) fn add(&mut self, end: End, p: &Wide) {
        self.links.add(p, self.ends.len() as u32);
        self.ends.push(end);
        match self.places.get_mut(end.user as usize) {
            Some(place @ 0) => {
                self.reached.push((end.user, *p));
                *place = self.reached.len() as u32;
            }
            Some(place) => {
                let Wide(sums) = &mut self.reached[*place as usize - 1].1;
                (0..WIDE).for_each(|l| sums[l] += p.0[l]);
            }
            None => {}
        }
        while let Some(probe) = self.probes.pop_if(|probe| probe.outputs <= end.class) {
            let found = p.0[probe.position as usize - self.block.start];
            self.readings.probes.extend((probe.outputs == end.class).then_some((probe.index, found.into())));
        }
    }

    /// Keeps small terms from being lost beside large sums.
    #[inline(always)]
    pub(crate) fn settle(&mut self) {
        self.links.settle();
    }

    /// Sums up the block.
    #[inline(always)]
    pub(crate) fn end(&mut self) {
        let (questions, mut by_user) = (self.questions, Sums::NONE);
        self.links.settle();
        for users in self.reached.chunks(TERMS) {
            for (user, p) in users {
                by_user.add(p, *user);
                self.places[*user as usize] = 0;
            }
            by_user.settle();
        }
        self.add_contacts();
        self.reached.clear();
        for (l, &(class, _)) in questions.classes[self.block.clone()].iter().enumerate() {
            let likeliest = self.ends.get(self.links.likeliest[l] as usize).copied();
            let End { class: link, user } = likeliest.unwrap_or(End { class: 0, user: 0 });
            let user = if questions.users > 0 {
                by_user.entropy(l, by_user.likeliest[l])
            } else {
                self.links.entropy(l, user)
            };
            let (total, reach) = (self.links.totals[l], self.links.reach[l]);
            let summary = Summary::new([total; 2], 1.0, reach, [self.links.entropy(l, link), user]);
            self.readings.summaries.push((class, summary));
        }
    }

    fn add_contacts(&mut self) {
        let all = &mut self.readings.contacts;
        for &(position, sender) in within(&self.questions.contacts, &self.block, |member| member.0) {
            let (own, lane) =
                (self.contacts.entry(sender).or_default(), position as usize - self.block.start);
            for (user, Wide(p)) in self.reached.iter().filter(|reached| reached.1.0[lane] > 0.0) {
                let at = *own.entry(*user).or_insert_with(|| {
                    all.push(((sender, *user), Marginal::default()));
                    all.len() as u32 - 1
                });
                all[at as usize].1 += Marginal::of(p[lane].into());
            }
        }
    }

    pub(crate) fn finish(mut self) -> Readings {
        self.readings.contacts.sort_unstable_by_key(|contact| contact.0);
        self.readings
    }
}

/// The sums behind an entropy, and the likeliest outcome so far.
struct Sums {
    totals: [f64; WIDE],
    weighted_logs: [f64; WIDE],
    /// What has come to those two since they were settled.
    recent: [Wide; 2],
    largest: Wide,
    likeliest: [u32; WIDE],
    reach: [u32; WIDE],
}

impl Sums {
    const NONE: Self = Self {
        totals: [0.0; WIDE],
        weighted_logs: [0.0; WIDE],
        recent: [Wide::ZERO; 2],
        largest: Wide::ZERO,
        likeliest: [0; WIDE],
        reach: [0; WIDE],
    };

    #[inline(always)]
    fn add(&mut self, Wide(p): &Wide, outcome: u32) {
        let mut leads = false;
        for (l, &p) in p.iter().enumerate() {
            self.recent[0].0[l] += p;
            self.recent[1].0[l] += p * single_log2(p);
            self.reach[l] += u32::from(p > 0.0);
            leads |= p > self.largest.0[l];
        }
        if leads {
            for (l, &p) in p.iter().enumerate() {
                let best = p > self.largest.0[l];
                self.largest.0[l] = if best { p } else { self.largest.0[l] };
                self.likeliest[l] = if best { outcome } else { self.likeliest[l] };
            }
        }
    }

    #[inline(always)]
    fn settle(&mut self) {
        for l in 0..WIDE {
            self.totals[l] += f64::from(self.recent[0].0[l]);
            self.weighted_logs[l] += f64::from(self.recent[1].0[l]);
        }
        self.recent = [Wide::ZERO; 2];
    }

    fn entropy(&self, l: usize, likeliest: u32) -> Entropy {
        entropy(
            self.totals[l],
            self.weighted_logs[l],
            f64::from(self.largest.0[l]).min(self.totals[l]),
            likeliest,
        )
    }
}
