//! The anonymity of every real message, from the sending and from the receiving side.

use super::accuracy::Algorithm;
use super::dirichlet::Dirichlet;
use super::entropy::{Anonymity, Entropy, EntropySums};
use super::estimate::{Estimate, Z_975};
use super::kept::{Summaries, Summary, bits_of_model};
use super::links::Posterior;

/// The share of an approximate entropy's margin that may be a bias common to all messages. It comes
/// near that among many loops, where the few real messages are as good as alone in their mixes.
const SHARED: f64 = 0.6;

/// The summary of each class of inputs, or of outputs.
#[derive(Default)]
pub(crate) struct Side {
    pub(crate) classes: Summaries,
    /// The standard errors of the mean entropies over links and over users.
    pub(crate) errors: [f64; 2],
}

/// The inputs, or the outputs, that count in means.
pub(crate) struct Measured {
    /// How many of each class.
    pub(crate) counts: Vec<u32>,
    /// Whether they are known to be real. Otherwise each counts by its probability of that.
    pub(crate) are_real: bool,
}

impl Measured {
    /// The expected number of real messages with another end among those of `class`.
    pub(crate) fn weight(&self, class: usize, summary: &Summary) -> f64 {
        let real = if self.are_real { 1.0 } else { summary.real };
        f64::from(self.counts[class]) * real * summary.anonymity.delivered
    }
}

impl Side {
    /// Where inputs go. Summaries that the posterior kept are moved here, since they may be millions.
    pub(crate) fn sent(posterior: &mut Posterior, measured: &Measured) -> Self {
        if posterior.algorithm == Algorithm::Forward || !posterior.kept.sent.is_empty() {
            return Self::computed(std::mem::take(&mut posterior.kept.sent), measured);
        }
        let problem = &posterior.problem;
        let bound = (posterior.algorithm == Algorithm::Paper).then(|| {
            let samples = posterior.tally.samples.iter().sum();
            (Dirichlet::new(problem.graph.outputs.len(), samples), samples as f64)
        });
        let classes = (0..problem.inputs.len()).map(|class| {
            let (mut summary, mut estimates) = posterior.summarise(class);
            if let Some((dirichlet, samples)) = &bound {
                let row = posterior.real_row(class);
                let counts: Vec<_> =
                    row.iter().map(|cell| (cell.1.value * samples).round() as usize).collect();
                let (bits, margin) = dirichlet.entropy(&counts);
                summary.anonymity.link = Entropy { bits, margin: margin as f32, ..summary.anonymity.link };
                estimates[0] = estimates[0].at(bits);
            }
            (summary, estimates)
        });
        Self::gather(measured, classes)
    }

    /// Where outputs come from. Every input must have been analysed.
    pub(crate) fn received(posterior: &mut Posterior, measured: &Measured) -> Self {
        if posterior.algorithm == Algorithm::Forward || !posterior.kept.received.is_empty() {
            return Self::computed(std::mem::take(&mut posterior.kept.received), measured);
        }
        let problem = &posterior.problem;
        let mut links = vec![EntropySums::default(); problem.outputs.len() as usize];
        let mut seen = vec![0.0; links.len()];
        for class in 0..problem.inputs.len() {
            let mut row = posterior.row(class);
            row.iter().for_each(|&(output, p)| seen[output as usize] += p.value * problem.inputs.size(class));
            posterior.keep_real(class, &mut row);
            for (output, p) in row {
                links[output as usize].add(class, p, problem.inputs.size(class));
            }
        }
        let mut users = Vec::new();
        if problem.senders_repeat {
            users = vec![EntropySums::default(); links.len()];
            for sender in 0..problem.senders() {
                for (output, p) in posterior.sent_by(sender) {
                    users[output as usize].add(sender, p, 1.0);
                }
            }
        }
        let (unseen, share) = (posterior.unseen(), problem.cover.mean());
        let classes = links.iter().enumerate().map(|(class, links)| {
            let (entropies, estimates) =
                finish(links, users.get(class), unseen, |class| posterior.sender_of(class));
            let any = if problem.open { seen[class].min(1.0) } else { 1.0 };
            let real = if share < 1.0 { links.total() } else { any };
            doubted(
                Summary::new([any, real], share, links.outcomes(), entropies),
                estimates,
                problem.row_error(),
            )
        });
        Self::gather(measured, classes)
    }

    /// The errors of approximate entropies partly cancel in a mean, and partly are a bias that does not.
    fn computed(classes: Summaries, measured: &Measured) -> Self {
        let errors = [0, 1].map(|view| {
            let (mut total, mut margins, mut squares) = (0.0, 0.0, 0.0);
            for (class, summary) in classes.iter() {
                let (weight, own) = (measured.weight(class, summary), summary.anonymity);
                let margin = weight * f64::from([own.link, own.user][view].margin);
                (total, margins, squares) = (total + weight, margins + margin, squares + margin * margin);
            }
            if margins > 0.0 {
                libm::hypot(SHARED * margins, squares.sqrt()).min(margins) / total / Z_975
            } else {
                0.0
            }
        });
        Self { classes, errors }
    }

    fn gather(measured: &Measured, classes: impl Iterator<Item = (Summary, [Estimate; 2])>) -> Self {
        let (mut sums, mut total) = ([Estimate::default(); 2], 0.0);
        let classes = classes.enumerate().map(|(class, (summary, estimates))| {
            let weight = measured.weight(class, &summary);
            sums.iter_mut().zip(estimates).for_each(|(sum, estimate)| *sum += estimate * weight);
            total += weight;
            summary
        });
        Self {
            classes: classes.collect(),
            errors: sums.map(|sum| if total > 0.0 { sum.error() / total } else { 0.0 }),
        }
    }
}

impl Posterior {
    /// The anonymity of an input of `class`, given that it is real. The likeliest link is a class of outputs.
    pub fn anonymity(&self, class: u32) -> Anonymity {
        self.summary(class).anonymity
    }

    /// The probability that an input of `class` is a real message, and not cover.
    pub fn real(&self, class: u32) -> f64 {
        self.summary(class).real
    }

    fn summary(&self, class: u32) -> Summary {
        self.kept.sent.get(class).copied().unwrap_or_else(|| self.summarise(class).0)
    }

    /// The entropy of the likeliest outcome that all samples could have missed, by the rule of three.
    fn unseen(&self) -> f64 {
        self.convergence.as_ref().map_or(0.0, |convergence| {
            let rare = 3.0 / convergence.samples.max(6) as f64;
            rare * libm::log2(std::f64::consts::E / rare)
        })
    }

    /// The summary of an input of `class`, from its row.
    fn summarise(&self, class: u32) -> (Summary, [Estimate; 2]) {
        if !self.has_row(class) {
            return Default::default();
        }
        let (problem, mut row) = (&self.problem, self.row(class));
        let any = problem.delivered(&row).value;
        let reach = row.iter().map(|cell| problem.outputs.size(cell.0)).sum::<f64>() as u32;
        self.keep_real(class, &mut row);
        let mut links = EntropySums::default();
        row.iter().for_each(|&(class, p)| links.add(class, p, problem.outputs.size(class)));
        let users = problem.receivers_repeat.then(|| {
            let mut users = EntropySums::default();
            problem.by_receiver(&row).into_iter().for_each(|(receiver, p)| users.add(receiver, p, 1.0));
            users
        });
        let receiver_of = |class| problem.user(problem.outputs.members(class)[0]);
        let (entropies, estimates) = finish(&links, users.as_ref(), self.unseen(), receiver_of);
        let ends = [any, problem.delivered(&row).value];
        let summary = Summary::new(ends, problem.cover.of(class).undelivered, reach, entropies);
        doubted(summary, estimates, problem.row_error())
    }
}

/// With a further `error` in the row.
fn doubted(summary: Summary, estimates: [Estimate; 2], error: f64) -> (Summary, [Estimate; 2]) {
    let bias = SHARED * bits_of_model(error) / Z_975;
    (summary.doubted(error), estimates.map(|estimate| estimate.doubted(bias)))
}

/// Without `users`, every link has its own user, the first of a class being `user_of` it.
fn finish(
    links: &EntropySums,
    users: Option<&EntropySums>,
    unseen: f64,
    user_of: impl Fn(u32) -> u32,
) -> ([Entropy; 2], [Estimate; 2]) {
    if links.total() == 0.0 {
        return Default::default();
    }
    let link = links.finish(unseen);
    let user = users.map_or_else(
        || (Entropy { likeliest: user_of(link.0.likeliest), ..link.0 }, link.1),
        |users| users.finish(unseen),
    );
    ([link.0, user.0], [link.1, user.1])
}
