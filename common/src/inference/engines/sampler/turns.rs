//! Which messages are regrown, how often and with whom. Nothing here depends on the hidden state.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::errors::Errors;
use super::loose::{Loose, Strand};
use super::reach::Reach;
use crate::inference::problem::Problem;
use crate::trace::LinkId;

/// The most departures that regrowth visits for each one of a sweep.
const BUDGET: f64 = 400.0;
/// What a group costs on average, in messages regrown alone.
const GROUP_COST: f64 = 5.0;

/// The inputs that have more than one turn, and how many.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Efforts(BTreeMap<LinkId, u16>);

impl Efforts {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives more turns to the inputs whose `errors` are among the largest, and over twice what as many
    /// independent `samples` could leave.
    pub(crate) fn raise(&mut self, problem: &Problem, errors: &Errors, samples: u64) {
        let fair = (1.0 / (samples as f64).sqrt()).max(errors.largest / 2.5);
        for &(class, error) in errors.missed.iter().filter(|missed| missed.1 > fair) {
            let factor = ((error / fair) * (error / fair)).min(8.0);
            for &input in problem.inputs.members(class) {
                let turns = self.0.entry(input).or_insert(1);
                *turns = (f64::from(*turns) * factor).round().min(1000.0) as u16;
            }
        }
        self.0.retain(|_, turns| *turns > 1);
    }
}

/// A message that has turns. In its first it is regrown alone, and in the others with some rivals.
struct Site<'a> {
    input: LinkId,
    /// None if it can reach no sharp contact, and has turns only for its rivals to be regrown.
    strand: Option<Strand<'a>>,
    turns: Range<u64>,
    /// The sites that are under way at about the same time, and those of them that have its sender.
    near: Range<u32>,
    twins: Vec<u32>,
}

pub(crate) struct Turns<'a> {
    sites: Vec<Site<'a>>,
    /// The turns of all sites, and how many of them are taken in a sweep.
    all: u64,
    rate: u64,
    /// About how many departures those visit.
    pub(crate) cost: u64,
}

impl<'a> Turns<'a> {
    /// Gives a turn to each message that can reach a sharp contact. None if there is no such message.
    pub(crate) fn new(problem: &'a Problem, loose: &Loose<'_>, efforts: &Efforts) -> Option<Self> {
        let (graph, reach) = (&problem.graph, Reach::new(problem, loose));
        let link = |at: u32| graph.departures.get(at as usize).map_or(graph.inside(), |to| to.link);
        let (mut sites, mut times, mut all, mut cost) = (Vec::new(), Vec::new(), 0, 0.0);
        for &input in &graph.inputs {
            let entry = loose.entry(input);
            let (usual, strand) = (reach.usual(entry), reach.strand(input, entry));
            let turns = efforts.0.get(&input).copied().unwrap_or(0).max(strand.is_some().into());
            if turns > 0 {
                let last = strand.map_or(usual, |strand| strand.horizon);
                times.push(input.saturating_sub(link(usual) - input)..link(last));
                cost += f64::from(last - entry + 1) * (1.0 + GROUP_COST * f64::from(turns - 1));
                let turns = all..all + u64::from(turns);
                all = turns.end;
                sites.push(Site { input, strand, turns, near: 0..0, twins: Vec::new() });
            }
        }
        sites.iter().find_map(|site| site.strand)?;
        for (index, time) in times.into_iter().enumerate() {
            let first = |link: LinkId| sites.partition_point(|site| site.input < link) as u32;
            let sender = |site: usize| problem.user(sites[site].input);
            let is_twin = |&other: &u32| other as usize != index && sender(other as usize) == sender(index);
            let near = first(time.start)..first(time.end);
            if efforts.0.contains_key(&sites[index].input) {
                sites[index].twins = near.clone().filter(is_twin).collect();
            }
            sites[index].near = near;
        }
        let share = (BUDGET * graph.departures.len() as f64 / cost).min(1.0);
        Some(Self { sites, all, rate: (share * all as f64).ceil() as u64, cost: (share * cost) as u64 })
    }

    /// The turns of a sweep, evenly spaced.
    pub(crate) fn draw<R: Rng>(&self, rng: &mut R) -> impl Iterator<Item = u64> + use<R> {
        let (all, rate, first) = (self.all, self.rate, rng.random_range(0..self.all));
        (0..rate).map(move |taken| (first + (taken as f64 * all as f64 / rate as f64) as u64) % all)
    }

    fn site_of(&self, turn: u64) -> &Site<'a> {
        &self.sites[self.sites.partition_point(|site| site.turns.end <= turn)]
    }

    /// Draws the `group` of a `turn`, in an order that is as likely as its reverse.
    pub(crate) fn gather(&self, turn: u64, group: &mut Vec<Strand<'a>>, rng: &mut impl Rng) {
        let site = self.site_of(turn);
        group.clear();
        group.extend(site.strand);
        if turn == site.turns.start && site.strand.is_some() {
            return;
        }
        let near = &self.sites[site.near.start as usize..site.near.end as usize];
        // Groups twice as large are half as common, since nothing says which size a hard place needs.
        let fewest = 1 << rng.next_u32().trailing_zeros().min(3);
        for count in 0..rng.random_range(fewest..2 * fewest) {
            let rival = match site.twins.choose(rng) {
                // Two messages of one sender often want the same output.
                Some(&twin) if count == 0 && rng.random_ratio(3, 4) => &self.sites[twin as usize],
                _ if rng.random_ratio(3, 5) => &near[rng.random_range(0..near.len())],
                // Neighbours with many turns are often in each other's way.
                _ => self.site_of(rng.random_range(near[0].turns.start..near[near.len() - 1].turns.end)),
            };
            if group.iter().all(|member| member.input != rival.input) {
                group.extend(rival.strand);
            }
        }
        group.shuffle(rng);
    }
}
