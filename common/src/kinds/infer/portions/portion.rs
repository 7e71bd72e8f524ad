//! The tasks on a trace that workers hold.

use std::ops::Range;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::held::Held;
use crate::Result;
use crate::disclosure::learner::NameReceivers;
use crate::inference::request::{Request, candidates};
use crate::kinds::infer::figures::{HEAT_MAP, LISTED, Ranking};
use crate::kinds::infer::shelf::misfit;
use crate::kinds::infer::subject::Subject;
use crate::kinds::infer::totals::Totals;
use crate::kinds::infer::unlinkability::Rivalry;
use crate::kinds::infer::{Exposed, HeatMap, Unlinkability};
use crate::table::{Spelled, Tables};
use crate::task::{Blob, Work, decode};
use crate::trace::LinkId;

/// A task whose first input is a [parcel](crate::kinds::infer::parcel). Every answer is [`Spelled`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Portion {
    pub(super) job: Job,
    pub(super) wants_tables: bool,
}

/// Ranges are of positions among the targets.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Job {
    /// Answers with the outline, if there is one.
    Outline,
    /// Spells the entropies of these targets and of the outputs among them, and answers with a [`Report`].
    Entropies(Range<usize>),
    /// Spells unlinkability.csv, and answers with [`Rivals`].
    Rivals,
    /// Answers with the share of messages whose receiver the learner names.
    Learner,
    /// Spells links.csv.
    Links(Range<usize>),
    /// Spells one of so many `shares` of contacts.csv, and answers with the number of senders left out.
    Contacts { tabled: Range<usize>, share: usize, shares: usize },
    /// On the [`Ranking`] of all messages: answers with the [`Figures`].
    Figures { tabled: Range<usize> },
}

/// What some targets add to the findings.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub totals: Totals,
    pub ranking: Ranking,
    /// See [`Tabling`](crate::kinds::infer::tabling::Tabling).
    pub rows: Vec<u64>,
    /// If they are approximate, the sum of their bounds and the largest.
    pub bounds: Option<[f64; 2]>,
}

pub(super) type Rivals = (Rivalry, Option<Unlinkability>);
pub(super) type Figures = (Vec<Exposed>, HeatMap);

impl Work for Portion {
    const TAG: u8 = u8::MAX - 3;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let held = Held::of(inputs.first().ok_or_else(misfit)?)?;
        let mut tables = Spelled::new(if self.wants_tables { usize::MAX } else { 0 });
        match (self.job, Option::as_ref(&held)) {
            (Job::Outline, held) => tables.answer(&held.map(Held::outline)),
            (_, None) => Err(misfit()),
            (Job::Entropies(targets), Some(held)) => {
                let report = held.entropies(targets, &mut tables)?;
                tables.answer(&report)
            }
            (Job::Rivals, Some(held)) => {
                let rivals = held.rivals(&mut tables)?;
                tables.answer(&rivals)
            }
            (Job::Learner, Some(held)) => tables.answer(&held.learn()?),
            (Job::Links(targets), Some(held)) => {
                let selection = held.subject.selection.only(held.targets(targets)?);
                let request = held.rows(&selection, |_| false);
                held.analyse(&selection, request, |results| results.write_links(&mut tables))?;
                tables.answer(&())
            }
            (Job::Contacts { tabled, share, shares }, Some(held)) => {
                let left_out = held.contacts(held.targets(tabled)?, share, shares, &mut tables)?;
                tables.answer(&left_out)
            }
            (Job::Figures { tabled }, Some(held)) => {
                let ranking = decode(inputs.get(1).ok_or_else(misfit)?.bytes())?;
                tables.answer(&held.figures(held.targets(tabled)?, &ranking)?)
            }
        }
    }
}

impl Held {
    fn entropies(&self, positions: Range<usize>, tables: &mut dyn Tables) -> Result<Report> {
        let Subject { problem, selection, request, deliveries, purposes, .. } = &self.subject;
        let (all, targets) = (&selection.targets, self.targets(positions.clone())?);
        let link = |position: usize| all.get(position).copied().unwrap_or(problem.graph.inside());
        let own = if positions.start == 0 { 0 } else { link(positions.start) }..link(positions.end);
        let selection = selection.only(targets).owning(own.clone());
        let deliveries = deliveries.as_ref().map(|all| all.within(&own));
        let purposes = purposes.as_ref().map(|all| all.within(&own));
        let request = Request {
            most_rows: 0,
            origins: request.origins,
            probes: deliveries.as_ref().map(|own| own.probes(problem)).unwrap_or_default(),
            own: Some(own),
            ..self.rows(&selection, |_| false)
        };
        self.analyse(&selection, request, |results| {
            results.write_anonymity(tables)?;
            results.write_origins(tables)?;
            let mut totals = Totals::default();
            // Adding joins values that are nearly equal, which keeps the answer short.
            totals.add(results.totals(&results.sent, &[], deliveries.as_ref(), purposes.as_ref()));
            let bounds = targets.iter().map(|&input| f64::from(results.summary(input).bound));
            Ok(Report {
                totals,
                ranking: results.ranking(),
                rows: results.rows(candidates(all.len()), positions.start),
                bounds: (results.posterior.approximation)
                    .map(|_| [bounds.clone().sum(), bounds.fold(0.0, f64::max)]),
            })
        })
    }

    fn rivals(&self, tables: &mut dyn Tables) -> Result<Rivals> {
        let selection = self.subject.selection.only(&[]);
        let traced = self.subject.request.traced.clone();
        self.analyse(&selection, Request { traced, ..self.rows(&selection, |_| false) }, |results| {
            let named = selection.rivals.map(|rivals| results.write_unlinkability(rivals, tables));
            Ok((results.rivalry(), named.transpose()?))
        })
    }

    fn learn(&self) -> Result<Option<f64>> {
        let Subject { trace, learner, deliveries, .. } = &self.subject;
        let (Some(mut learner), Some(deliveries)) = (learner.clone(), deliveries) else { return Ok(None) };
        if let Some(task) = learner.task(trace)? {
            learner.absorb(trace, deliveries, &task.compute::<NameReceivers>()?)?;
        }
        Ok(learner.top_guess)
    }

    fn contacts(
        &self,
        tabled: &[LinkId],
        share: usize,
        shares: usize,
        tables: &mut dyn Tables,
    ) -> Result<usize> {
        let problem = &self.subject.problem;
        // The packets that the senders before each bring, and then all. The shares have about equally many.
        let mut before = vec![0; problem.senders() as usize + 1];
        tabled.iter().for_each(|&input| before[problem.user(input) as usize + 1] += 1);
        for sender in 0..problem.senders() {
            let (joint, at) = (usize::from(self.is_joint(sender)), sender as usize);
            before[at + 1] += before[at] + joint * problem.messages_of(sender).len();
        }
        let first = |share: usize| match share < shares {
            true => before.partition_point(|&own| {
                (own as u128) < before[before.len() - 1] as u128 * share as u128 / shares as u128
            }) as u32,
            false => problem.senders(),
        };
        let senders = first(share)..first(share.saturating_add(1));
        let theirs: Vec<_> =
            tabled.iter().copied().filter(|&input| senders.contains(&problem.user(input))).collect();
        let selection = self.subject.selection.only(&theirs);
        let request = self.rows(&selection, |sender| senders.contains(&sender));
        self.analyse(&selection, request, |results| results.write_contacts(senders.clone(), tables))
    }

    fn figures(&self, tabled: &[LinkId], ranking: &Ranking) -> Result<Figures> {
        let Subject { problem, selection, .. } = &self.subject;
        let mut ranked = ranking.inputs();
        ranked.retain(|input| selection.targets.binary_search(input).is_ok());
        let is_tabled = |input: &LinkId| tabled.binary_search(input).is_ok();
        let has_contacts = |&sender: &u32| match problem.needs_joint(sender) {
            true => self.is_joint(sender),
            false => problem.messages_of(sender).iter().all(is_tabled),
        };
        let mut seen = FxHashSet::default();
        let senders = ranked.iter().map(|&input| problem.user(input)).filter(|&sender| seen.insert(sender));
        let senders: Vec<_> = senders.filter(has_contacts).take(HEAT_MAP).collect();

        let exposed = &ranked[..LISTED.min(ranked.len())];
        let theirs = tabled.iter().filter(|&&input| senders.contains(&problem.user(input)));
        let mut targets: Vec<_> = theirs.chain(exposed).copied().collect();
        targets.sort_unstable();
        targets.dedup();
        let selection = selection.only(&targets);
        self.analyse(&selection, self.rows(&selection, |sender| senders.contains(&sender)), |results| {
            Ok((exposed.iter().map(|&input| results.exposed(input)).collect(), results.heat_map_of(senders)))
        })
    }
}
