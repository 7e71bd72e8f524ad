//! The tasks of a long trace.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::scope::Scope;
use crate::experiment::Sampler;
use crate::inference::engines::{Inference, input};
use crate::inference::posterior::Marginal;
use crate::inference::problem::Problem;
use crate::inference::problem::graph::NONE;
use crate::kinds::infer::activity::Purposes;
use crate::kinds::infer::results::Results;
use crate::kinds::infer::scoring::Deliveries;
use crate::kinds::infer::selection::Selection;
use crate::kinds::infer::totals::Totals;
use crate::network::Participants;
use crate::simulate::{Eligible, Observation, Scenario, TrafficTotals, View, Window};
use crate::table::Spelled;
use crate::task::{Blob, Work, encode};
use crate::{Error, Result, Seed};

/// The one input of every task.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Setup {
    pub scenario: Scenario,
    pub scope: Scope,
    /// That of the observation.
    pub seed: Seed,
}

/// Targets are given by their positions among the eligible packets of a window.
#[derive(Serialize, Deserialize)]
pub(crate) enum Part {
    /// Answers with the census of these blocks, whose queues settle in so many before them.
    Census { blocks: Range<u64>, queueing: u64 },
    /// Spells the tables of entropies, and answers with a [`Report`].
    Entropies { window: Window, targets: Range<usize>, candidates: Vec<Range<usize>> },
    /// Spells links.csv and, where each sender has one packet, contacts.csv. It answers with their heat map.
    Links { window: Window, targets: Range<usize> },
}

/// What one stretch adds to the findings.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub traffic: TrafficTotals,
    pub totals: Totals,
    /// For each of the candidates, the rows that it would have in links.csv.
    pub rows: Vec<u64>,
    /// By sender and receiver of the population.
    pub contacts: Vec<((u32, u32), Marginal)>,
}

impl Work for Part {
    const TAG: u8 = u8::MAX - 2;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let setup = input::<Setup>(inputs, 0)?;
        let Setup { scenario, scope, seed } = &*setup;
        let mut tables = Spelled::new(if scope.wants_tables { usize::MAX } else { 0 });
        match self {
            Self::Census { blocks, queueing } => {
                encode(&scenario.census(*seed, blocks, queueing, &scope.eligible)?)
            }
            Self::Entropies { mut window, targets, candidates } => {
                // Origins are wanted even of the last outputs, which follow all targets.
                let is_analysed = !targets.is_empty() || scope.eligible == Eligible::All;
                if !is_analysed {
                    window.simulated.end = window.own.end;
                }
                let mixed = window.mix(scenario, *seed)?;
                let mut report = Report { traffic: mixed.traffic(), ..Report::default() };
                if is_analysed {
                    setup.analyse(
                        mixed.view(&report.traffic, &scope.eligible)?,
                        targets.clone(),
                        false,
                        |results, known| {
                            results.write_anonymity(&mut tables)?;
                            results.write_origins(&mut tables)?;
                            report.add(results, known, &candidates, targets.start);
                            Ok(())
                        },
                    )?;
                }
                tables.answer(&report)
            }
            Self::Links { window, targets } => {
                let mixed = window.mix(scenario, *seed)?;
                let traffic = mixed.traffic();
                let view = mixed.view(&traffic, &scope.eligible)?;
                let heat_map = setup.analyse(view, targets, true, |results, _| {
                    results.write_links(&mut tables)?;
                    if scenario.population().senders.is_some() {
                        return Ok(None);
                    }
                    results.write_contacts(0..results.posterior.problem.senders(), &mut tables)?;
                    Ok(Some(results.heat_map(&results.ranking().inputs())))
                })?;
                tables.answer(&heat_map)
            }
        }
    }
}

/// What only the simulation knows of a stretch.
struct Known {
    deliveries: Option<Deliveries>,
    purposes: Option<Purposes>,
    participants: Participants,
}

impl Setup {
    /// Infers on `targets`, for their `links` or else their entropies, and hands the results to `read`.
    fn analyse<T>(
        &self,
        View { observation, participants, own, eligible, rows_before }: View,
        targets: Range<usize>,
        links: bool,
        read: impl FnOnce(&Results<'_>, &Known) -> Result<T>,
    ) -> Result<T> {
        let (scope, place) = (&self.scope, (own, rows_before));
        let inputs = eligible.into_iter().take(targets.end).skip(targets.start).collect();
        let (chosen, rows) = if links { (true, u64::MAX) } else { (scope.eligible != Eligible::All, 0) };
        let selection = Selection::of_part(&observation, place, inputs, chosen, rows);
        // The truth goes no further than these two.
        let deliveries =
            observation.truth.as_ref().filter(|_| !links).map(|truth| Deliveries::new(truth, &selection));
        let mut purposes = Purposes::new(&observation, &selection);
        purposes
            .iter_mut()
            .for_each(|all| all.renumber(|own| participants.senders[own as usize].unwrap_or(own)));
        let Observation { trace, model, summary, .. } = { observation };

        let mut problem = Problem::new(&trace, &model, true);
        problem.scope.joint.fill(false);
        let is_summed =
            |sender: &Option<u32>| sender.is_some_and(|own| scope.summed.binary_search(&own).is_ok());
        let in_trace = |&rival: &u32| participants.senders.iter().position(|&own| own == Some(rival));
        let traced =
            scope.rivals.iter().filter(|_| !links).map(|rival| in_trace(rival).map_or(NONE, |at| at as u32));
        let mut request =
            selection.request(participants.senders.iter().map(is_summed).collect(), traced.collect());
        request.probes =
            deliveries.as_ref().map(|deliveries| deliveries.probes(&problem)).unwrap_or_default();
        let found =
            Inference::new(problem.into(), request, &Sampler::default(), self.seed).complete(&trace)?;
        let (posterior, request) = found.ok_or_else(|| Error::GaveUp("a stretch has no posterior".into()))?;
        read(
            &Results::new(&trace, summary, posterior, &selection, &request),
            &Known { deliveries, purposes, participants },
        )
    }
}

impl Report {
    /// Fills in all but the traffic. The `first` target has this position, as the `candidates` count.
    fn add(&mut self, results: &Results<'_>, known: &Known, candidates: &[Range<usize>], first: usize) {
        let totals = results.totals(
            &results.sent,
            &results.ranking().inputs(),
            known.deliveries.as_ref(),
            known.purposes.as_ref(),
        );
        // Adding joins values that are nearly equal, which keeps the answer short.
        self.totals.add(totals);
        self.rows = results.rows(candidates.iter().cloned(), first);
        let Participants { senders, receivers, .. } = &known.participants;
        let contacts = results.posterior.kept.contacts.iter().filter_map(|(&(sender, receiver), &sums)| {
            Some(((senders[sender as usize]?, receivers[receiver as usize]?), sums))
        });
        self.contacts = contacts.collect();
    }
}
