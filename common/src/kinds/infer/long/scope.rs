//! What is asked of a long trace. The coordinator has no trace, so users are those of the population.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::Seed;
use crate::experiment::{Focus, Targets};
use crate::kinds::infer::selection::{contact_budget, most_rivals, most_rows};
use crate::simulate::{Eligible, Scenario};

/// Of more packets than this, so many real messages are analysed unless the user says otherwise.
pub(super) const MOST_BY_DEFAULT: u64 = 10_000_000;
const DEFAULT_TARGETS: usize = 10_000;
/// Up to this size a trace is analysed whole, if that gives the contacts of more senders.
const WHOLE_BYTES: u64 = 2_000_000_000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scope {
    pub eligible: Eligible,
    /// How many of those are targets, from the middle.
    pub targets: usize,
    pub most_rows: u64,
    /// The senders to tell apart, and ascending those whose contacts are summed.
    pub rivals: Vec<u32>,
    pub summed: Vec<u32>,
    pub wants_tables: bool,
}

impl Scope {
    /// None if only the whole trace will do.
    pub(super) fn new(scenario: &Scenario, focus: &Focus, wants_tables: bool, seed: Seed) -> Option<Self> {
        let (population, size) = (scenario.population(), scenario.size());
        let senders = 0..population.senders.as_ref().map_or(0, |all| all.len());
        let (eligible, targets, mut writers) = match &focus.targets {
            _ if focus.unlinkability.is_some() => return None,
            None if size.messages > MOST_BY_DEFAULT => (Eligible::Measured, DEFAULT_TARGETS, Vec::new()),
            None => (Eligible::All, usize::MAX, senders.clone().collect()),
            Some(Targets::Count(count)) => (Eligible::Measured, *count as usize, Vec::new()),
            Some(Targets::Names(names)) => {
                let all = population.senders.as_ref()?;
                let mut named = names.iter().map(|name| all.position(name)).collect::<Option<Vec<_>>>()?;
                named.sort_unstable();
                named.dedup();
                (Eligible::From(named.clone()), usize::MAX, named)
            }
        };

        let total: f64 = senders.clone().map(|sender| population.rates.total(sender)).sum();
        let packets =
            |&sender: &u32| (size.messages as f64 * population.rates.total(sender) / total).ceil() as u64;
        writers.sort_by_key(|sender| std::cmp::Reverse(packets(sender)));
        let (receivers, most_rows) =
            (population.receivers.as_ref().map_or(0, |all| all.len()), most_rows(focus));
        let [drawn, summed] = contact_budget(writers.iter().map(packets), receivers.into(), most_rows);
        if wants_tables && summed < drawn && size.bytes <= WHOLE_BYTES {
            return None;
        }
        writers.truncate(if wants_tables { summed } else { 0 });
        writers.sort_unstable();

        let mut rivals: Vec<u32> = senders.filter(|sender| packets(sender) > 1).collect();
        rivals.shuffle(&mut seed.child("rivals", 0).rng());
        rivals.truncate(if rivals.len() > 1 { most_rivals(size.messages as usize) } else { 0 });
        Some(Self { eligible, targets, most_rows, rivals, summed: writers, wants_tables })
    }
}
