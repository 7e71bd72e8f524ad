//! The waves of a trace that workers hold, and the sum of their answers.

use std::ops::Range;
use std::sync::Arc;

use super::held::{Outline, may_suit};
use super::portion::{Contacts, Figures, Job, Portion, Report, Rivals};
use crate::Result;
use crate::analysis::Analysis;
use crate::experiment::{Experiment, Method};
use crate::inference::{Accuracy, Approximation};
use crate::kinds::infer::figures::{HeatRows, Ranking};
use crate::kinds::infer::parcel::{file_bytes, pack};
use crate::kinds::infer::plan::{Infer, plan};
use crate::kinds::infer::selection::most_rows;
use crate::kinds::infer::shelf::{Rows, Shelf, misfit};
use crate::kinds::infer::summing_up::notes;
use crate::kinds::infer::tables::{begin_contacts, begin_links};
use crate::kinds::infer::tabling::Tabling;
use crate::kinds::infer::totals::Totals;
use crate::kinds::infer::{Findings, Planned, Unlinkability};
use crate::simulate::Scenario;
use crate::table::{Spelled, Tables};
use crate::task::{Archive, Blob, Digest, Task};

/// The coordinator reads files of fewer bytes itself, to see whether they make a large trace.
const LEAST_BYTES: u64 = 12 << 20;
const MOST_BYTES: u64 = 2_000_000_000;
/// A task takes about a second, or for a huge trace this for each link, since every task passes over them all.
const SECONDS: [f64; 2] = [1.0, 5.0];
const SECONDS_PER_LINK: f64 = 3e-7;
const MOST_TASKS: f64 = 1e5;
/// The workers that make the trace at once, unless other points keep them busy.
const MAKERS: u8 = 16;

/// Plans `experiment`, in portions if it is large and may suit them.
pub(crate) fn plan_portions(experiment: &Experiment, wants_tables: bool, is_alone: bool) -> Result<Planned> {
    let read = (file_bytes(experiment) < LEAST_BYTES).then(|| Scenario::load(experiment)).transpose()?;
    let is_tried =
        read.as_ref().map_or(experiment.sampler.method == Method::Auto, |read| may_suit(experiment, read));
    let Some(parcel) = is_tried.then(|| pack(experiment, MOST_BYTES)).flatten() else {
        return Ok(Box::new(Infer::new(experiment, read.map_or_else(|| Scenario::load(experiment), Ok)?)?));
    };
    read.map(|read| read.check_size()).transpose()?;
    Ok(Box::new(Portions {
        experiment: experiment.clone(),
        parcel: Blob::new(parcel),
        wants_tables,
        makers: if is_alone { MAKERS } else { 1 },
        waves: 0,
        jobs: Vec::new(),
        awaited: 0,
        declined: None,
        outline: None,
        sums: Sums::default(),
        tabling: Tabling::new(),
        shelf: Shelf::default(),
    }))
}

struct Portions {
    experiment: Experiment,
    parcel: Blob,
    wants_tables: bool,
    makers: u8,
    /// Those begun, the jobs of the current one, and how many of them have no answer yet.
    waves: usize,
    jobs: Vec<(Job, Digest)>,
    awaited: usize,
    /// What takes over if there is no outline.
    declined: Option<Infer>,
    outline: Option<Outline>,
    sums: Sums,
    tabling: Tabling,
    shelf: Shelf,
}

#[derive(Default)]
struct Sums {
    totals: Totals,
    ranking: Ranking,
    bounds: Option<[f64; 2]>,
    unlinkability: Option<Unlinkability>,
    learned: Option<f64>,
    tabled: usize,
    left_out: u64,
    heat_rows: HeatRows,
    figures: Figures,
}

/// `range` in so many nearly equal `parts`.
fn split(range: Range<usize>, parts: usize) -> impl Iterator<Item = Range<usize>> {
    let bound = move |part: usize| range.start + range.len() * part / parts;
    (0..parts).map(move |part| bound(part)..bound(part + 1))
}

impl Outline {
    fn tasks(&self, seconds: f64) -> usize {
        let each = (SECONDS_PER_LINK * self.traffic.links as f64).clamp(SECONDS[0], SECONDS[1]);
        (seconds / each).ceil().clamp(1.0, MOST_TASKS) as usize
    }
}

impl Portions {
    fn next_jobs(&mut self) -> Vec<Job> {
        self.waves += 1;
        match (self.waves, &self.outline) {
            (1, _) => (0..self.makers).map(|copy| Job::Outline { copy }).collect(),
            (2, Some(outline)) => {
                let parts = outline.tasks(outline.seconds[0]).clamp(1, outline.targets.max(1));
                let entropies = split(0..outline.targets, parts).map(Job::Entropies);
                let others =
                    [outline.has_learner.then_some(Job::Learner), outline.has_rivals.then_some(Job::Rivals)];
                others.into_iter().flatten().chain(entropies).collect()
            }
            (3, Some(outline)) => {
                let (tabled, parts) = self.tabling.choose(outline.targets, most_rows(&self.experiment.focus));
                self.sums.tabled = tabled.len();
                let shares = parts.max(outline.tasks(outline.seconds[1]));
                let contacts =
                    (0..shares).map(|share| Job::Contacts { tabled: tabled.clone(), share, shares });
                let links = split(tabled.clone(), parts).map(Job::Links);
                if self.wants_tables { contacts.chain(links).collect() } else { self.next_jobs() }
            }
            (4, Some(_)) => vec![Job::Figures],
            _ => Vec::new(),
        }
    }

    /// Gives the tables that the answer has.
    fn add(&mut self, job: &Job, answer: &[u8]) -> Result<Option<Rows>> {
        let sums = &mut self.sums;
        match job {
            Job::Outline { copy: 1.. } => {}
            Job::Outline { .. } => {
                self.outline = Spelled::value(answer)?;
                if self.outline.as_ref().is_some_and(|own| u32::try_from(own.targets).is_err()) {
                    return Err(misfit());
                }
                if self.outline.is_none() {
                    self.parcel = Blob::new(Vec::new());
                    self.declined = Some(plan(&self.experiment)?);
                }
            }
            Job::Entropies(_) => {
                let Report { totals, ranking, rows, bounds } = Spelled::value(answer)?;
                sums.totals.add(Some(totals).filter(Totals::are_sound).ok_or_else(misfit)?);
                sums.ranking.add(ranking);
                self.tabling.add(rows);
                let [sum, worst] = sums.bounds.unwrap_or_default();
                sums.bounds = bounds.map(|own| [sum + own[0], worst.max(own[1])]);
                return Ok(Some(Rows::Entropies));
            }
            Job::Rivals => {
                (sums.totals.rivalry, sums.unlinkability) = Spelled::value::<Rivals>(answer)?;
                return Ok(Some(Rows::Unlinkability));
            }
            Job::Learner => sums.learned = Spelled::value(answer)?,
            Job::Links(_) => return Spelled::value(answer).map(|()| Some(Rows::Links)),
            Job::Contacts { .. } => {
                let (left_out, rows): Contacts = Spelled::value(answer)?;
                sums.left_out = sums.left_out.saturating_add(left_out);
                sums.heat_rows.extend(rows);
                return Ok(Some(Rows::Contacts));
            }
            Job::Figures => sums.figures = Spelled::value(answer)?,
        }
        Ok(None)
    }
}

impl Analysis for Portions {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        if let Some(analysis) = &mut self.declined {
            return analysis.next_wave();
        }
        let (jobs, mut wave) = (self.next_jobs(), Vec::new());
        let shared = [self.parcel.clone(), Blob::of(&self.sums.ranking)?, Blob::of(&self.sums.heat_rows)?];
        for job in &jobs {
            let inputs = match job {
                Job::Figures => shared.to_vec(),
                Job::Contacts { .. } => shared[..2].to_vec(),
                _ => shared[..1].to_vec(),
            };
            wave.push(Task::new(&Portion { job: job.clone(), wants_tables: self.wants_tables }, inputs)?);
        }
        (self.jobs, self.awaited) = (jobs.into_iter().zip(wave.iter().map(Task::key)).collect(), wave.len());
        Ok(wave)
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        if let Some(analysis) = self.declined.as_mut().filter(|_| self.awaited == 0) {
            return analysis.absorb(index, answer);
        }
        let (job, key) = self.jobs.get(index).cloned().ok_or_else(misfit)?;
        self.awaited = self.awaited.saturating_sub(1);
        if let Some(rows) = self.add(&job, answer)?.filter(|_| self.wants_tables) {
            self.shelf.keep(rows, key, answer);
        }
        Ok(())
    }

    fn use_archive(&mut self, archive: Arc<dyn Archive>) {
        self.shelf.archive = Some(archive);
    }

    fn finish(self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        let Self { experiment, waves, awaited, declined, outline, sums, shelf, .. } = *self;
        if let Some(analysis) = declined {
            return Box::new(analysis).finish(tables);
        }
        let Some(outline) = outline.filter(|_| waves >= 4 && awaited == 0) else { return Ok(None) };
        begin_links(tables)?;
        begin_contacts(tables)?;
        for rows in [Rows::Links, Rows::Contacts, Rows::Entropies, Rows::Unlinkability] {
            shelf.copy(rows, tables)?;
        }
        let mean = |sum: f64| sum / outline.targets.max(1) as f64;
        let approximation =
            sums.bounds.map(|[sum, worst]| Approximation::new(mean(sum), worst, &experiment.sampler));
        let mut findings = Findings {
            accuracy: Some(approximation.map_or(Accuracy::Exact, |_| Accuracy::Approximate)),
            approximation,
            converged: approximation.is_none_or(|own| own.is_sound()),
            messages: outline.inputs,
            delivered: outline.outputs,
            exposed: sums.figures.0,
            heat_map: sums.figures.1,
            unlinkability: sums.unlinkability,
            notes: notes(sums.tabled, outline.targets, sums.left_out),
            ..sums.totals.findings(outline.traffic)
        };
        findings.score.iter_mut().for_each(|score| score.learned_top_guess = sums.learned);
        Ok(Some(findings))
    }
}
