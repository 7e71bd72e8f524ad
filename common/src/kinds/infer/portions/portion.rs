//! The tasks on a trace that workers hold.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::held::Held;
use crate::Result;
use crate::disclosure::learner::NameReceivers;
use crate::inference::engines::input;
use crate::inference::request::{Request, candidates};
use crate::kinds::infer::figures::{HeatRows, LISTED, Ranking, most_exposed};
use crate::kinds::infer::shelf::misfit;
use crate::kinds::infer::subject::Subject;
use crate::kinds::infer::totals::Totals;
use crate::kinds::infer::unlinkability::Rivalry;
use crate::kinds::infer::{Exposed, HeatMap, Unlinkability};
use crate::table::{Spelled, Tables};
use crate::task::{Blob, Work, fair_part};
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
    /// Answers with the outline, if there is one. Only the first `copy` is read: the others have more workers make the
    /// trace meanwhile.
    Outline { copy: u8 },
    /// Spells the entropies of these targets and of the outputs among them, and answers with a [`Report`].
    Entropies(Range<usize>),
    /// Spells unlinkability.csv, and answers with [`Rivals`].
    Rivals,
    /// Answers with the share of messages whose receiver the learner names.
    Learner,
    /// Spells links.csv.
    Links(Range<usize>),
    /// On the [`Ranking`] of all messages: spells one of so many `shares` of contacts.csv, and answers with [`Contacts`].
    Contacts { tabled: Range<usize>, share: usize, shares: usize },
    /// On that ranking and all [`HeatRows`]: answers with the [`Figures`].
    Figures,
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
/// The number of senders left out, and rows of the heat map.
pub(super) type Contacts = (u64, HeatRows);
pub(super) type Figures = (Vec<Exposed>, HeatMap);

impl Work for Portion {
    const TAG: u8 = u8::MAX - 3;

    fn compute(self, inputs: &[Blob]) -> Result<Vec<u8>> {
        let held = Held::of(inputs.first().ok_or_else(misfit)?)?;
        let mut tables = Spelled::new(if self.wants_tables { usize::MAX } else { 0 });
        match (self.job, Option::as_ref(&held)) {
            (Job::Outline { .. }, held) => tables.answer(&held.map(Held::outline)),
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
                let (tabled, ranked) = (held.targets(tabled)?, held.ranked(&*input(inputs, 1)?));
                let contacts =
                    held.contacts(tabled, held.share(tabled, share, shares), &ranked, &mut tables)?;
                tables.answer(&contacts)
            }
            (Job::Figures, Some(held)) => {
                tables.answer(&held.figures(&held.ranked(&*input(inputs, 1)?), &*input(inputs, 2)?)?)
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

    /// The senders of one of so many `shares` of contacts, which have about equally many packets to follow.
    fn share(&self, tabled: &[LinkId], share: usize, shares: usize) -> Range<u32> {
        let problem = &self.subject.problem;
        let followed =
            |sender| if self.is_joint(sender) { problem.messages_of(sender).len() as f64 } else { 0.0 };
        let mut packets: Vec<f64> = (0..problem.senders()).map(followed).collect();
        tabled.iter().for_each(|&input| packets[problem.user(input) as usize] += 1.0);
        let Range { start, end } = fair_part(&packets, share, shares);
        start as u32..end as u32
    }

    fn contacts(
        &self,
        tabled: &[LinkId],
        senders: Range<u32>,
        ranked: &[LinkId],
        tables: &mut dyn Tables,
    ) -> Result<Contacts> {
        let problem = &self.subject.problem;
        let is_known = |sender| match problem.needs_joint(sender) {
            true => self.is_joint(sender),
            false => problem.messages_of(sender).iter().all(|input| tabled.binary_search(input).is_ok()),
        };
        let mut exposed = most_exposed(problem, ranked, is_known);
        exposed.retain(|sender| senders.contains(sender));
        let theirs = tabled.iter().copied().filter(|&input| senders.contains(&problem.user(input)));
        let selection = self.subject.selection.only(&theirs.collect::<Vec<_>>());
        self.analyse(&selection, self.rows(&selection, |sender| senders.contains(&sender)), |results| {
            Ok((results.write_contacts(senders.clone(), tables)? as u64, results.heat_rows(exposed)))
        })
    }

    /// The targets in a `ranking` that came from a peer.
    fn ranked(&self, ranking: &Ranking) -> Vec<LinkId> {
        let targets = &self.subject.selection.targets;
        ranking.inputs().into_iter().filter(|input| targets.binary_search(input).is_ok()).collect()
    }

    fn figures(&self, ranked: &[LinkId], rows: &HeatRows) -> Result<Figures> {
        let Subject { trace, problem, selection, .. } = &self.subject;
        let is_known = |(&sender, row): (&u32, &BTreeMap<u32, f64>)| {
            sender < problem.senders() && row.keys().all(|&own| (own as usize) < problem.received.len())
        };
        if !rows.iter().all(is_known) {
            return Err(misfit());
        }
        let exposed = &ranked[..LISTED.min(ranked.len())];
        let selection = selection.only(&Vec::from_iter(BTreeSet::from_iter(exposed.iter().copied())));
        self.analyse(&selection, self.rows(&selection, |_| false), |results| {
            let exposed = exposed.iter().map(|&input| results.exposed(input));
            Ok((exposed.collect(), HeatMap::of(trace, problem, rows.clone())))
        })
    }
}
