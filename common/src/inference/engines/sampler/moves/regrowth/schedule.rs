//! Which messages are regrown, how often and with whom. Nothing here depends on the hidden state.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::background::{Background, Message};
use super::reach::Reach;
use crate::inference::engines::sampler::tuning::regrowth as tuning;
use crate::inference::problem::Problem;
use crate::trace::LinkId;

/// The inputs that have more than one visit, and how many.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Visits(BTreeMap<LinkId, u16>);

impl Visits {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives more visits to the classes of inputs that `missed` the precision by nearly the `largest` error,
    /// and by over twice what as many independent `samples` could leave.
    pub(crate) fn raise(
        &mut self,
        problem: &Problem,
        missed: &BTreeMap<u32, f64>,
        largest: f64,
        samples: u64,
    ) {
        let fair = (1.0 / (samples as f64).sqrt()).max(largest / tuning::NEAR_LARGEST);
        for (&class, &error) in missed.iter().filter(|&(_, &error)| error > fair) {
            let factor = ((error / fair) * (error / fair)).min(tuning::MOST_RAISE);
            for &input in problem.inputs.members(class) {
                let visits = self.0.entry(input).or_insert(1);
                *visits = (f64::from(*visits) * factor).round().min(tuning::MOST_VISITS) as u16;
            }
        }
        self.0.retain(|_, visits| *visits > 1);
    }
}

/// A message that has visits. In its first it is regrown alone, and in the others with some rivals.
struct Site<'a> {
    input: LinkId,
    /// None if it can reach no sharp contact, and has visits only for its rivals to be regrown.
    message: Option<Message<'a>>,
    visits: Range<u64>,
    /// The sites that are under way at about the same time, and those of them that have its sender.
    near: Range<u32>,
    siblings: Vec<u32>,
}

pub(crate) struct Schedule<'a> {
    sites: Vec<Site<'a>>,
    /// The visits of all sites, and how many of them are taken in a sweep.
    all: u64,
    rate: u64,
    /// About how many departures those visit.
    pub(crate) cost: u64,
}

impl<'a> Schedule<'a> {
    /// Gives a visit to each message that can reach a sharp contact. None if there is no such message.
    pub(crate) fn new(problem: &'a Problem, background: &Background<'_>, extra: &Visits) -> Option<Self> {
        let (graph, reach) = (&problem.graph, Reach::new(problem, background));
        let link = |at: u32| graph.departures.get(at as usize).map_or(graph.inside(), |to| to.link);
        let (mut sites, mut times, mut all, mut cost) = (Vec::new(), Vec::new(), 0, 0.0);
        for &input in &graph.inputs {
            let entry = background.entry(input);
            let (usual, message) = (reach.usual(entry), reach.message(input, entry));
            let visits = extra.0.get(&input).copied().unwrap_or(0).max(message.is_some().into());
            if visits > 0 {
                let last = message.map_or(usual, |message| message.horizon);
                times.push(input.saturating_sub(link(usual) - input)..link(last));
                cost += f64::from(last - entry + 1) * (1.0 + tuning::GROUP_COST * f64::from(visits - 1));
                let visits = all..all + u64::from(visits);
                all = visits.end;
                sites.push(Site { input, message, visits, near: 0..0, siblings: Vec::new() });
            }
        }
        sites.iter().find_map(|site| site.message)?;
        for (index, time) in times.into_iter().enumerate() {
            let first = |link: LinkId| sites.partition_point(|site| site.input < link) as u32;
            let sender = |site: usize| problem.user(sites[site].input);
            let is_sibling =
                |&other: &u32| other as usize != index && sender(other as usize) == sender(index);
            let near = first(time.start)..first(time.end);
            if extra.0.contains_key(&sites[index].input) {
                sites[index].siblings = near.clone().filter(is_sibling).collect();
            }
            sites[index].near = near;
        }
        let share = (tuning::BUDGET * graph.departures.len() as f64 / cost).min(1.0);
        Some(Self { sites, all, rate: (share * all as f64).ceil() as u64, cost: (share * cost) as u64 })
    }

    /// The visits of a sweep, evenly spaced.
    pub(crate) fn draw<R: Rng>(&self, rng: &mut R) -> impl Iterator<Item = u64> + use<R> {
        let (all, rate, first) = (self.all, self.rate, rng.random_range(0..self.all));
        (0..rate).map(move |taken| (first + (taken as f64 * all as f64 / rate as f64) as u64) % all)
    }

    fn site_of(&self, visit: u64) -> &Site<'a> {
        &self.sites[self.sites.partition_point(|site| site.visits.end <= visit)]
    }

    /// Draws the `group` of a `visit`, in an order that is as likely as its reverse.
    pub(crate) fn gather(&self, visit: u64, group: &mut Vec<Message<'a>>, rng: &mut impl Rng) {
        let site = self.site_of(visit);
        group.clear();
        group.extend(site.message);
        if visit == site.visits.start && site.message.is_some() {
            return;
        }
        let near = &self.sites[site.near.start as usize..site.near.end as usize];
        let fewest = 1 << rng.next_u32().trailing_zeros().min(tuning::GROUP_DOUBLINGS);
        for count in 0..rng.random_range(fewest..2 * fewest) {
            let rival = match site.siblings.choose(rng) {
                Some(&sibling)
                    if count == 0 && rng.random_ratio(tuning::SAME_SENDER.0, tuning::SAME_SENDER.1) =>
                {
                    &self.sites[sibling as usize]
                }
                _ if rng.random_ratio(tuning::ANY_NEIGHBOUR.0, tuning::ANY_NEIGHBOUR.1) => {
                    &near[rng.random_range(0..near.len())]
                }
                _ => self.site_of(rng.random_range(near[0].visits.start..near[near.len() - 1].visits.end)),
            };
            if group.iter().all(|member| member.input != rival.input) {
                group.extend(rival.message);
            }
        }
        group.shuffle(rng);
    }
}
