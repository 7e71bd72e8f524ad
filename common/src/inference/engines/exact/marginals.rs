//! Reading the posterior off a lattice.

use serde::{Deserialize, Serialize};

use super::lattice::{Lattice, Layer, Token};
use super::packets::{Fate, Packets};
use super::timeline::Step;
use crate::Seed;
use crate::inference::posterior::estimate::GROUPS;
use crate::inference::posterior::tally::Counts;
use crate::inference::posterior::{ExactRow, NEGLIGIBLE, Row};

/// For each class of inputs, its links and its probability of non-compliance.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Marginals {
    pub(super) rows: Vec<Option<Row>>,
    pub(super) noncompliance: Vec<f64>,
    /// For each group, the contacts in independent states. Empty if no sender needs them.
    pub(super) contacts: Vec<Counts>,
}

/// For each token that one input may be, the probability of that and of each holding.
#[derive(Default)]
struct Whereabouts {
    tokens: Vec<Token>,
    holdings: usize,
    chances: Vec<f64>,
}

impl Whereabouts {
    fn of(&mut self, token: Token) -> &mut [f64] {
        let place = self.tokens.iter().position(|&other| other == token).unwrap_or_else(|| {
            self.tokens.push(token);
            self.chances.resize(self.tokens.len() * self.holdings, 0.0);
            self.tokens.len() - 1
        });
        &mut self.chances[place * self.holdings..][..self.holdings]
    }

    fn reset(&mut self, holdings: usize) {
        self.tokens.clear();
        self.chances.clear();
        self.holdings = holdings;
    }
}

/// Where the path of one input has ended so far.
#[derive(Default)]
struct Ends {
    /// At the current step.
    delivered: f64,
    lost: f64,
    all: f64,
    noncompliance: f64,
}

impl Lattice<'_> {
    /// The posterior of every class of inputs in scope. None if the work runs out, or a weight leaves
    /// the range of floating point.
    pub(super) fn marginals(mut self, samples: u64, seed: Seed) -> Option<Marginals> {
        self.condition()?;
        let (problem, mut marginals) = (self.packets.timeline.problem, Marginals::default());
        let mut scratch = Default::default();
        for class in 0..problem.inputs.len() {
            let is_wanted = problem.scope.analysed[class as usize];
            let (row, noncompliance) =
                if is_wanted { Some(self.track(class, &mut scratch)?) } else { None }.unzip();
            marginals.rows.push(row);
            marginals.noncompliance.push(noncompliance.unwrap_or(0.0));
        }
        if problem.scope.joint.contains(&true) {
            let mut rng = seed.rng();
            marginals.contacts = (0..GROUPS).map(|_| self.draw(samples, &mut rng)).collect();
        }
        Some(marginals)
    }

    /// Turns weights into probabilities, by a backward and a forward pass. Edges that lead nowhere are dropped.
    fn condition(&mut self) -> Option<()> {
        let mut future = vec![1.0];
        for Layer { edges, starts, .. } in self.layers.iter_mut().rev() {
            let (mut totals, mut kept) = (Vec::with_capacity(starts.len()), 0);
            for holding in 0..starts.len() - 1 {
                let own = std::mem::replace(&mut starts[holding], kept as u32) as usize
                    ..starts[holding + 1] as usize;
                let total: f64 =
                    edges[own.clone()].iter().map(|edge| edge.chance * future[edge.to as usize]).sum();
                for at in own {
                    edges[kept] = edges[at];
                    edges[kept].chance *= future[edges[at].to as usize] / total;
                    kept += usize::from(edges[kept].chance > 0.0);
                }
                totals.push(total);
            }
            *starts.last_mut()? = kept as u32;
            let largest =
                Some(totals.iter().copied().fold(0.0, f64::max)).filter(|largest| largest.is_normal())?;
            // So small a number could not be divided by.
            future = totals
                .iter()
                .map(|total| Some(total / largest).filter(|&share| share > 1e-200).unwrap_or(0.0))
                .collect();
        }
        let mut chances = vec![1.0];
        for layer in &mut self.layers {
            layer.chances = std::mem::replace(&mut chances, vec![0.0; layer.reached]);
            for (holding, chance) in layer.chances.iter().enumerate() {
                layer
                    .edges_from(holding)
                    .iter()
                    .for_each(|edge| chances[edge.to as usize] += chance * edge.chance);
            }
        }
        Some(())
    }

    /// Follows one input of `class` through the lattice, and gives its row and its probability of non-compliance.
    fn track(&mut self, class: u32, [now, next]: &mut [Whereabouts; 2]) -> Option<(Row, f64)> {
        let problem = self.packets.timeline.problem;
        let input = problem.inputs.members(class)[0];
        let token = Token { awaits: self.packets.timeline.entry(input), packet: self.packets.enter(input) };
        let (steps, mut cells, mut ends) = (&self.packets.timeline.steps, ExactRow::new(), Ends::default());
        let first = steps.partition_point(|step| step.link < token.awaits);
        let Some(layer) = self.layers.get(first) else {
            return Some((Row { cells, lost: 0.0 }, self.packets.noncompliance(token.packet, Fate::Stays)));
        };
        now.reset(layer.chances.len());
        now.of(token).copy_from_slice(&layer.chances);
        for (layer, &step) in self.layers[first..].iter().zip(&steps[first..]) {
            next.reset(layer.reached);
            for (&token, chances) in now.tokens.iter().zip(now.chances.chunks(now.holdings)) {
                if token.awaits == step.link {
                    part(&self.packets, layer, step, token, chances, next, &mut ends);
                } else {
                    let later = next.of(token);
                    for (holding, chance) in chances.iter().enumerate().filter(|held| *held.1 > 0.0) {
                        layer
                            .edges_from(holding)
                            .iter()
                            .for_each(|edge| later[edge.to as usize] += chance * edge.chance);
                    }
                }
            }
            self.work = self.work.checked_sub(next.chances.len() as u64 / 2)?;
            if ends.delivered > 0.0 {
                cells.push((problem.outputs.of(step.link), std::mem::take(&mut ends.delivered)));
            }
            if ends.all > 1.0 - NEGLIGIBLE {
                break;
            }
            std::mem::swap(now, next);
        }
        cells.sort_by_key(|&(class, _)| class);
        cells.dedup_by_key(|&mut (class, _)| class);
        Some((Row { cells, lost: ends.lost }, ends.noncompliance))
    }
}

/// Parts the `chances` of a `token` that awaits `step` into those of its leaving and of its staying.
fn part(
    packets: &Packets<'_>,
    layer: &Layer,
    step: Step,
    token: Token,
    chances: &[f64],
    next: &mut Whereabouts,
    ends: &mut Ends,
) {
    let timeline = &packets.timeline;
    for (holding, chance) in chances.iter().enumerate().filter(|held| *held.1 > 0.0) {
        for edge in layer.edges_from(holding) {
            let mut go = |chance: f64, fate, token: Token| {
                if fate == Fate::Waits {
                    next.of(token)[edge.to as usize] += chance;
                    return;
                }
                ends.all += chance;
                ends.noncompliance += chance * packets.noncompliance(token.packet, fate);
                ends.delivered += if fate == Fate::Delivered { chance } else { 0.0 };
                ends.lost += if fate == Fate::Lost { chance } else { 0.0 };
            };
            let share = if edge.packet == token.packet && edge.copies > 0 {
                1.0 / f64::from(edge.copies)
            } else {
                0.0
            };
            if share > 0.0 {
                go(
                    chance * edge.chance * share,
                    edge.fate,
                    Token { awaits: timeline.joins(step.link), packet: edge.onward },
                );
            }
            if share < 1.0 {
                let fate = if step.next == timeline.never() { Fate::Stays } else { Fate::Waits };
                go(chance * edge.chance * (1.0 - share), fate, Token { awaits: step.next, ..token });
            }
        }
    }
}
