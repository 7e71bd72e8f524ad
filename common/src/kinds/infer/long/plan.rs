//! The waves of a long trace, and the sum of their answers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::layout::Layout;
use super::part::{Part, Report, Setup};
use super::scope::{MOST_BY_DEFAULT, Scope};
use crate::analysis::Analysis;
use crate::experiment::{Experiment, Kind, Method};
use crate::inference::Accuracy;
use crate::inference::posterior::Marginal;
use crate::inference::request::{candidates, middle};
use crate::kinds::infer::shelf::{Rows, Shelf, misfit};
use crate::kinds::infer::summing_up::notes;
use crate::kinds::infer::tables::{begin_contacts, begin_links, write_contact};
use crate::kinds::infer::tabling::Tabling;
use crate::kinds::infer::totals::Totals;
use crate::kinds::infer::{Findings, HeatMap, Planned};
use crate::simulate::{Census, Eligible, Scenario, TrafficTotals};
use crate::table::{Spelled, Tables};
use crate::task::{Archive, Blob, Digest, Task, decode};
use crate::wording::grouped;
use crate::{Error, Result};

/// Two days of 1,000 Nym clients. Their census takes about 400 MB.
const MOST_PACKETS: u64 = 10_000_000_000;

struct Long {
    setup: Setup,
    layout: Layout,
    stage: Stage,
    /// The tasks of the current wave, and how many of them have no answer yet.
    keys: Vec<Digest>,
    awaited: usize,
    /// Whether the targets are some of the messages only because all would be too many.
    is_sampled: bool,
    traffic: TrafficTotals,
    totals: Totals,
    tabling: Tabling,
    /// The targets that links.csv has.
    tabled: usize,
    contacts: BTreeMap<(u32, u32), Marginal>,
    heat_map: Option<HeatMap>,
    shelf: Shelf,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Census,
    Entropies,
    Links,
}

/// The analysis of `experiment` in stretches, if it is a long simulation on which the forward rule is exact.
pub(crate) fn plan_long(experiment: &Experiment, wants_tables: bool) -> Result<Option<Planned>> {
    let Experiment { traffic, focus, .. } = experiment;
    let is_synthetic = traffic.log.is_none() && traffic.trace.is_none();
    let is_auto = experiment.kind == Kind::Infer && experiment.sampler.method == Method::Auto;
    if !is_synthetic || !is_auto || experiment.search.is_some() {
        return Ok(None);
    }
    let (scenario, seed) = (Scenario::load(experiment)?, Scenario::seed_of(experiment));
    if scenario.messages() > MOST_PACKETS {
        let (packets, most) = (grouped(scenario.messages()), grouped(MOST_PACKETS));
        let problem = format!("these are {packets} packets, and at most {most} can be simulated. Send fewer");
        return Err(Error::setting("traffic", problem));
    }
    let plan = |scenario: Scenario| {
        scenario.timeline(&[]).filter(|_| !scenario.knowledge_matters())?;
        let scope = Scope::new(&scenario, focus, wants_tables, seed)?;
        Some(Long {
            layout: Layout::new(scenario.timeline(&scope.rivals)?)?,
            stage: Stage::Census,
            keys: Vec::new(),
            awaited: 0,
            is_sampled: focus.targets.is_none() && scope.eligible == Eligible::Measured,
            setup: Setup { scenario, scope, seed },
            traffic: TrafficTotals::default(),
            totals: Totals::default(),
            tabling: Tabling::new(),
            tabled: 0,
            contacts: BTreeMap::new(),
            heat_map: None,
            shelf: Shelf::default(),
        })
    };
    Ok(plan(scenario).map(|long| Box::new(long) as Planned))
}

impl Long {
    /// The targets, among all eligible packets.
    fn targets(&self) -> Range<usize> {
        middle(self.layout.eligible(), self.setup.scope.targets)
    }

    /// Those that links.csv may have.
    fn candidates(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let targets = self.targets();
        candidates(targets.len()).map(move |own| targets.start + own.start..targets.start + own.end)
    }

    /// The census that is missing. With a fixed number of messages, a first one finds where they end.
    fn census(&mut self) -> Result<Vec<Part>> {
        let Setup { scenario, seed, .. } = &mut self.setup;
        if let Some(messages) = scenario.uncounted().filter(|_| !self.keys.is_empty()) {
            let (block, rest) = self.layout.find_message(messages).ok_or_else(misfit)?;
            self.layout.recount_from(scenario.end_after(*seed, block, rest)?);
            self.layout.timeline.blocks = block + 1;
        }
        let queueing = self.layout.timeline.queueing;
        Ok(self.layout.uncounted().map(|blocks| Part::Census { blocks, queueing }).collect())
    }

    fn entropies(&self) -> Vec<Part> {
        let targets = self.targets();
        let parts = self.layout.stretches(&targets).into_iter().map(|stretch| Part::Entropies {
            targets: stretch.own(&targets),
            candidates: self.candidates().map(|candidate| stretch.own(&candidate)).collect(),
            window: stretch.window,
        });
        parts.collect()
    }

    fn links(&mut self) -> Vec<Part> {
        let scope = &self.setup.scope;
        let (first, (tabled, tasks)) =
            (self.targets().start, self.tabling.choose(self.targets().len(), scope.most_rows));
        self.tabled = tabled.len();
        let (size, tabled) = (tabled.len().div_ceil(tasks), first + tabled.start..first + tabled.end);
        let batches = self.layout.batches(if scope.wants_tables { tabled } else { 0..0 }, size);
        batches
            .into_iter()
            .map(|(stretch, targets)| Part::Links { window: stretch.window, targets })
            .collect()
    }

    fn add(&mut self, report: Report) -> Result<()> {
        let (scope, receivers) = (&self.setup.scope, &self.setup.scenario.population().receivers);
        let is_known = |&((sender, receiver), sums): &((u32, u32), Marginal)| {
            let has_receiver = receivers.as_ref().is_some_and(|all| receiver < all.len());
            scope.summed.binary_search(&sender).is_ok() && has_receiver && sums.is_finite()
        };
        if !report.totals.are_sound() || !report.contacts.iter().all(is_known) {
            return Err(misfit());
        }
        self.traffic.add(report.traffic);
        self.totals.add(report.totals);
        self.tabling.add(report.rows);
        report.contacts.into_iter().for_each(|(pair, own)| *self.contacts.entry(pair).or_default() += own);
        Ok(())
    }

    /// Writes the contacts that were summed, and gives their heat map.
    fn write_contacts(&self, tables: &mut dyn Tables) -> Result<HeatMap> {
        let population = self.setup.scenario.population();
        let (Some(senders), Some(receivers)) = (&population.senders, &population.receivers) else {
            return Ok(HeatMap::default());
        };
        begin_contacts(tables)?;
        for (&(sender, receiver), sums) in &self.contacts {
            // By the forward rule packets only compete for outputs, so taking them as independent errs on the low side.
            let contact = Marginal { largest: 1.0 - sums.none, ..*sums }.as_if_independent(receiver);
            let names = [senders.name(sender), receivers.name(receiver)];
            write_contact([&names[0], &names[1]], &contact, 0.0, Accuracy::Approximate, tables)?;
        }
        let is_exposed =
            |&sender: &u32| self.totals.exposed.iter().any(|own| own.sender == senders.name(sender));
        let exposed = || self.setup.scope.summed.iter().copied().filter(is_exposed);
        let row = |sender| {
            let own = self.contacts.range((sender, 0)..=(sender, u32::MAX));
            own.map(|(pair, sums)| (pair.1, sums.expected)).collect()
        };
        let received = &self.traffic.received;
        let outputs: f64 = received.iter().map(|&packets| packets as f64).sum();
        Ok(HeatMap::new(
            exposed().map(|sender| senders.name(sender)).collect(),
            &exposed().map(row).collect::<Vec<_>>(),
            |receiver| received.get(receiver as usize).map_or(0.0, |&packets| packets as f64 / outputs),
            |receiver| receivers.name(receiver),
        ))
    }
}

impl Analysis for Long {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        let mut parts = if self.stage == Stage::Census { self.census()? } else { Vec::new() };
        if parts.is_empty() {
            (parts, self.stage) = match self.stage {
                Stage::Census => (self.entropies(), Stage::Entropies),
                Stage::Entropies => (self.links(), Stage::Links),
                Stage::Links => (parts, Stage::Links),
            };
        }
        let setup = Blob::of(&self.setup)?;
        let wave =
            parts.iter().map(|part| Task::new(part, vec![setup.clone()])).collect::<Result<Vec<_>>>()?;
        (self.keys, self.awaited) = (wave.iter().map(Task::key).collect(), wave.len());
        Ok(wave)
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        let key = *self.keys.get(index).ok_or_else(misfit)?;
        self.awaited = self.awaited.saturating_sub(1);
        match self.stage {
            Stage::Census => {
                let census: Vec<Census> = decode(answer)?;
                self.layout
                    .uncounted()
                    .next()
                    .filter(|blocks| blocks.clone().count() == census.len())
                    .ok_or_else(misfit)?;
                self.layout.count(&census);
                return Ok(());
            }
            Stage::Entropies => self.add(Spelled::value(answer)?)?,
            Stage::Links => self.heat_map = self.heat_map.take().or(Spelled::value(answer)?),
        }
        if self.setup.scope.wants_tables {
            self.shelf.keep(
                if self.stage == Stage::Links { Rows::Links } else { Rows::Entropies },
                key,
                answer,
            );
        }
        Ok(())
    }

    fn use_archive(&mut self, archive: Arc<dyn Archive>) {
        self.shelf.archive = Some(archive);
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        if self.stage != Stage::Links || self.awaited > 0 {
            return Ok(None);
        }
        begin_links(tables)?;
        begin_contacts(tables)?;
        self.shelf.copy(Rows::Links, tables)?;
        let heat_map = self.write_contacts(tables)?;
        self.shelf.copy(Rows::Entropies, tables)?;

        let Setup { scenario, scope, .. } = &self.setup;
        let traffic = self.traffic.summary(scenario);
        let written = if scenario.population().senders.is_some() { scope.summed.len() } else { self.tabled };
        let mut notes =
            notes(self.tabled, self.targets().len(), traffic.senders.saturating_sub(written as u64));
        notes.extend(self.is_sampled.then(|| {
            let most = grouped(MOST_BY_DEFAULT);
            format!("Of more than {most} packets, only messages from the middle are analysed. focus.targets sets how many.")
        }));
        Ok(Some(Findings {
            heat_map: self.heat_map.unwrap_or(heat_map),
            notes,
            ..self.totals.findings(traffic)
        }))
    }
}
