//! The anonymity of every message, from the sending and from the receiving side.

use super::dirichlet::Dirichlet;
use super::entropy::{Anonymity, Entropy, EntropySums};
use crate::inference::{Algorithm, Estimate, Posterior};

/// The anonymity of each class of inputs, or of outputs.
#[derive(Default)]
pub(crate) struct Side {
    pub(crate) classes: Vec<Anonymity>,
    /// The standard errors of the mean entropies over links and over users.
    pub(crate) errors: [f64; 2],
}

impl Side {
    /// Where inputs go. `measured` is the number of each class that count in means.
    pub(crate) fn sent(posterior: &Posterior, measured: &[u32]) -> Self {
        let problem = &posterior.problem;
        let bound = (posterior.algorithm == Algorithm::Paper).then(|| {
            let samples = posterior.tally.samples.iter().sum();
            (Dirichlet::new(problem.graph.outputs.len(), samples), samples as f64)
        });
        Self::gather(
            measured,
            (0..problem.inputs.len()).map(|class| {
                let row = posterior.row(class);
                let (mut anonymity, mut estimates) = posterior.anonymity_of(&row);
                if let Some((dirichlet, samples)) = &bound {
                    let counts: Vec<_> =
                        row.iter().map(|cell| (cell.1.value * samples).round() as usize).collect();
                    let (bits, margin) = dirichlet.entropy(&counts);
                    anonymity.link = Entropy { bits, margin: margin as f32, ..anonymity.link };
                    estimates[0] = estimates[0].at(bits);
                }
                (anonymity, estimates)
            }),
        )
    }

    /// Where outputs come from. Every input must have been analysed.
    pub(crate) fn received(posterior: &Posterior, measured: &[u32]) -> Self {
        let problem = &posterior.problem;
        let mut links = vec![EntropySums::default(); problem.outputs.len() as usize];
        for class in 0..problem.inputs.len() {
            for (output, p) in posterior.row(class) {
                links[output as usize].add(class, p, problem.inputs.size(class));
            }
        }
        let mut users = Vec::new();
        if problem.senders_repeat {
            users = vec![EntropySums::default(); links.len()];
            for sender in 0..problem.senders() {
                posterior
                    .sent_by(sender)
                    .into_iter()
                    .for_each(|(output, p)| users[output as usize].add(sender, p, 1.0));
            }
        }
        let sender_of = |class| problem.user(problem.inputs.members(class)[0]);
        Self::gather(
            measured,
            links
                .iter()
                .enumerate()
                .map(|(class, links)| combine(links, users.get(class), posterior.unseen(), sender_of)),
        )
    }

    fn gather(measured: &[u32], classes: impl Iterator<Item = (Anonymity, [Estimate; 2])>) -> Self {
        let (mut sums, mut total) = ([Estimate::default(); 2], 0.0);
        let classes = classes.zip(measured).map(|((anonymity, estimates), &measured)| {
            let weight = f64::from(measured) * anonymity.delivered;
            sums.iter_mut().zip(estimates).for_each(|(sum, estimate)| *sum += estimate * weight);
            total += weight;
            anonymity
        });
        Self {
            classes: classes.collect(),
            errors: sums.map(|sum| if total > 0.0 { sum.error() / total } else { 0.0 }),
        }
    }
}

impl Posterior {
    /// The anonymity of an input of `class`. The likeliest link is a class of outputs.
    pub fn anonymity(&self, class: u32) -> Anonymity {
        self.anonymity_of(&self.row(class)).0
    }

    /// The entropy of the likeliest outcome that all samples could have missed, by the rule of three.
    fn unseen(&self) -> f64 {
        self.convergence.as_ref().map_or(0.0, |convergence| {
            let rare = 3.0 / convergence.samples.max(6) as f64;
            rare * libm::log2(std::f64::consts::E / rare)
        })
    }

    fn anonymity_of(&self, row: &[(u32, Estimate)]) -> (Anonymity, [Estimate; 2]) {
        let problem = &self.problem;
        let mut links = EntropySums::default();
        row.iter().for_each(|&(class, p)| links.add(class, p, problem.outputs.size(class)));
        let users = problem.receivers_repeat.then(|| {
            let mut users = EntropySums::default();
            problem.by_receiver(row).into_iter().for_each(|(receiver, p)| users.add(receiver, p, 1.0));
            users
        });
        combine(&links, users.as_ref(), self.unseen(), |class| {
            problem.user(problem.outputs.members(class)[0])
        })
    }
}

/// Without `users`, every link has its own user, the first of a class being `user_of` it.
fn combine(
    links: &EntropySums,
    users: Option<&EntropySums>,
    unseen: f64,
    user_of: impl Fn(u32) -> u32,
) -> (Anonymity, [Estimate; 2]) {
    if links.total() == 0.0 {
        return Default::default();
    }
    let link = links.finish(unseen);
    let user = users.map_or_else(
        || (Entropy { likeliest: user_of(link.0.likeliest), ..link.0 }, link.1),
        |users| users.finish(unseen),
    );
    (
        Anonymity { delivered: links.total(), reach: links.outcomes(), link: link.0, user: user.0 },
        [link.1, user.1],
    )
}
