//! The five attacks through a network.

use nalgebra::DMatrix;

use super::em_packets::Fit;
use super::estimator::{Diagnostics, Estimator, guess};
use super::lsda::Solution;
use super::{constrained, em_sums};
use crate::Result;
use crate::disclosure::algebra::{PseudoInverse, product};
use crate::disclosure::network::{Candidates, Cover, Equations, Sums};
use crate::disclosure::sink::Sink;
use crate::experiment::Attack;

/// All that an attack through a network is given. It holds no links.
pub(crate) struct Evidence<'a> {
    sums: &'a Sums,
    pub(crate) cover: &'a Cover,
    equations: Equations,
    /// The candidates of all outputs, if they are few enough, and the number of outputs seen so far.
    packets: Option<(&'a Candidates, usize)>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn new(sums: &'a Sums, cover: &'a Cover, packets: Option<(&'a Candidates, usize)>) -> Self {
        Self { sums, cover, equations: Equations::plain(sums, cover), packets }
    }

    /// Whether `em` can fit packet by packet.
    pub(crate) fn has_packets(&self) -> bool {
        self.packets.is_some()
    }

    /// Runs `estimator` for all receivers.
    pub(crate) fn attack(&self, estimator: &Estimator, sink: &mut impl Sink) -> Result<Diagnostics> {
        let (equations, mut diagnostics) = (&self.equations, Diagnostics::default());
        match (estimator.attack, self.packets) {
            (Attack::Lsda, _) => {
                let (estimates, PseudoInverse { rank, identifiable, .. }) = solve(equations)?;
                put_all(&estimates, sink);
                diagnostics.solution = Some(Solution { rank, identifiable, predicted: Vec::new() });
            }
            (Attack::Constrained, _) => {
                let cross = |receiver: usize, sums: &mut [f64]| {
                    sums.copy_from_slice(equations.cross.column(receiver).as_slice());
                    equations.outputs[receiver] > 0.0
                };
                constrained::solve(equations.gram.clone(), equations.outputs.len(), cross, 1.0, sink);
            }
            (Attack::Em, Some((candidates, count))) => {
                Fit::new(candidates, count, self.cover, &equations.background(), estimator.self_addressed)
                    .report(sink);
            }
            (Attack::Em, None) => {
                let equations = Equations::smoothed(self.sums, self.cover);
                let (estimates, inverse) = solve(&equations)?;
                let leverage =
                    |(sender, &known): (usize, &bool)| known.then(|| inverse.matrix[(sender, sender)]);
                let leverages: Vec<_> = inverse.identifiable.iter().enumerate().map(leverage).collect();
                em_sums::run(&equations, estimates, &leverages, self.cover, estimator.self_addressed, sink);
            }
            (Attack::Sda, _) => put_all(&sda(equations), sink),
            (Attack::Background, _) => {
                guess(&equations.background(), equations.sent.len(), 0..equations.outputs.len(), sink)
            }
        }
        Ok(diagnostics)
    }

    /// The share of all real messages that `sda` takes for self-addressed, and its standard error over senders.
    pub(crate) fn apparent_self_share(&self) -> (f64, f64) {
        let (estimates, sent) = (sda(&self.equations), &self.equations.sent);
        let all: f64 = sent.iter().sum();
        let own = self
            .cover
            .namesakes
            .iter()
            .enumerate()
            .filter_map(|(receiver, &sender)| Some((sender? as usize, receiver)));
        let share: f64 = own.clone().map(|pair| sent[pair.0] / all * estimates[pair]).sum();
        let deviations = own.map(|pair| sent[pair.0] / all * (estimates[pair] - share));
        (share, deviations.map(|deviation| deviation * deviation).sum::<f64>().sqrt())
    }
}

fn solve(equations: &Equations) -> Result<(DMatrix<f64>, PseudoInverse)> {
    let outputs = equations.outputs.iter().sum::<f64>().round() as usize;
    let inverse = PseudoInverse::new(equations.gram.clone(), outputs)?;
    Ok((product(&inverse.matrix, &equations.cross.transpose()), inverse))
}

fn put_all(estimates: &DMatrix<f64>, sink: &mut impl Sink) {
    for (receiver, column) in estimates.as_slice().chunks(estimates.nrows()).enumerate() {
        sink.put(receiver, 0, column);
    }
}

/// Receipts weighted by a sender's Û, and all receipts, are two mixtures of her profile and the others'.
fn sda(equations: &Equations) -> DMatrix<f64> {
    let Equations { gram, cross, sent, received, .. } = equations;
    let (all, background) = (sent.iter().sum::<f64>(), equations.background());
    let weighted: Vec<f64> = gram.column_iter().map(|column| column.iter().sum()).collect();
    DMatrix::from_fn(sent.len(), received.len(), |sender, receiver| {
        let (own, others) = (gram[(sender, sender)], weighted[sender] - gram[(sender, sender)]);
        let determinant = own * (all - sent[sender]) - others * sent[sender];
        if determinant > 1e-9 * own * all {
            (cross[(sender, receiver)] * (all - sent[sender]) - others * received[receiver]) / determinant
        } else {
            background[receiver]
        }
    })
}
