//! The plan of an attack through a network: a few draws of the traffic at a time.

use super::findings::{Findings, Network};
use super::network::{self, Draw, Source};
use super::results::{Results, unfit};
use super::traffic;
use super::work::Work;
use crate::analysis::Analysis;
use crate::experiment::{Disclosure, Experiment};
use crate::table::Tables;
use crate::task::Task;
use crate::{Result, Seed};

/// The draws that are under way at once. Each holds its sums.
const DRAWS_AT_ONCE: usize = 8;

pub(super) struct NetworkPlan {
    source: Source,
    settings: Disclosure,
    network: Network,
    /// The seeds of the draws that have not begun, the last first.
    seeds: Vec<Seed>,
    draws: Vec<Draw>,
    /// The draw, the checkpoint and the work of each task of the wave.
    wave: Vec<(usize, usize, network::Work)>,
    /// Those of the first draw, with the curves of the later ones.
    results: Option<Results>,
}

impl NetworkPlan {
    pub(super) fn new(experiment: &Experiment) -> Result<Self> {
        let (source, settings) = (network::load(experiment)?, experiment.disclosure.clone());
        let seeds = (0..settings.repeats.unwrap_or(1))
            .rev()
            .map(|repeat| traffic::seed(experiment, repeat))
            .collect();
        let is_layered = experiment.network.layers.is_some() || experiment.network.rewarded_set.is_some();
        let network = Network {
            approximate: false,
            em_on_sums: false,
            simulated: 1.0,
            ignores_routes: !is_layered && experiment.network.names().len() > 1,
            ignores_replies: experiment.traffic.replies.is_some(),
        };
        let mut plan =
            Self { source, settings, network, seeds, draws: Vec::new(), wave: Vec::new(), results: None };
        plan.begin_draws()?;
        Ok(plan)
    }

    fn begin_draws(&mut self) -> Result<()> {
        while let Some(seed) = self.seeds.pop_if(|_| self.draws.len() < DRAWS_AT_ONCE) {
            let is_first = self.results.is_none() && self.draws.is_empty();
            let mut source = self.source.clone();
            source.seed = seed;
            self.draws.push(Draw::new(source, &self.settings, is_first)?);
        }
        Ok(())
    }

    /// Takes the results of the draws under way, as far as they are complete.
    fn end_draws(&mut self) -> Result<()> {
        for draw in std::mem::take(&mut self.draws) {
            draw.qualify(&mut self.network);
            let Some(results) = draw.results(self.results.is_none())? else { break };
            match &mut self.results {
                Some(first) => first.repeats.push(results.curves()),
                None => self.results = Some(results),
            }
        }
        Ok(())
    }
}

impl Analysis for NetworkPlan {
    type Findings = Findings;

    fn next_wave(&mut self) -> Result<Vec<Task>> {
        self.wave.clear();
        let mut tasks = Vec::new();
        while tasks.is_empty() && !self.draws.is_empty() {
            for (index, draw) in self.draws.iter_mut().enumerate() {
                for (checkpoint, work, inputs) in draw.next_wave()? {
                    tasks.push(Task::new(&Work::Network(work.clone()), inputs)?);
                    self.wave.push((index, checkpoint, work));
                }
            }
            if tasks.is_empty() {
                self.end_draws()?;
                self.begin_draws()?;
            }
        }
        Ok(tasks)
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> Result<()> {
        let (draw, checkpoint, work) = self.wave.get(index).ok_or_else(unfit)?;
        self.draws[*draw].absorb(*checkpoint, work, answer)
    }

    fn finish(mut self: Box<Self>, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        self.end_draws()?;
        let network = Some(self.network);
        let findings = self.results.as_ref().map(|results| results.finish(tables)).transpose()?;
        Ok(findings.flatten().map(|findings| Findings { network, ..findings }))
    }
}
