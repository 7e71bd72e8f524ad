//! The tables of an inference.

use rustc_hash::FxHashMap;

use super::Named;
use super::results::{LISTED, Results, named};
use crate::Result;
use crate::inference::{Classes, Entropy, Estimate};
use crate::table::Cell::{self, Count, Empty, Flag, Number, Text};
use crate::table::Tables;
use crate::trace::LinkId;

/// The outputs that an input may be, ascending, each with its probability and error.
type Ends = Vec<(LinkId, f64, f64)>;

impl Results<'_> {
    pub(super) fn link(&self, link: LinkId) -> Cell<'_> {
        self.trace
            .ids
            .get(link as usize)
            .map_or_else(|| Count(self.trace.links[link as usize].row.into()), |id| Text(id))
    }

    /// The last cell of every row.
    pub(super) fn accuracy(&self) -> Cell<'static> {
        Text(self.posterior.accuracy.code())
    }

    /// How far an approximation may be off in a probability of `input`, or in a sum of them.
    fn bound(&self, input: LinkId) -> f64 {
        self.sent.classes[self.posterior.inputs().of(input) as usize].bound.into()
    }

    pub(super) fn sender(&self, input: LinkId) -> &str {
        &self.trace.senders[self.posterior.problem.user(input) as usize]
    }

    pub(super) fn receiver(&self, output: LinkId) -> &str {
        &self.trace.receivers[self.posterior.problem.user(output) as usize]
    }

    /// Visits each of `inputs` with its ends, and its probability of being inside. These are worked out
    /// once for a class, and kept until its last member has passed.
    fn visit(
        &self,
        inputs: impl Iterator<Item = LinkId>,
        mut each: impl FnMut(LinkId, &Ends, Estimate) -> Result<()>,
    ) -> Result<()> {
        let posterior = &self.posterior;
        let mut kept: FxHashMap<u32, (Ends, Estimate)> = FxHashMap::default();
        for input in inputs {
            let class = posterior.inputs().of(input);
            let (ends, inside) = kept.entry(class).or_insert_with(|| {
                let row = posterior.row(class);
                let mut ends = Ends::new();
                for (outputs, p) in &row {
                    let error = shortened(p.error() + self.bound(input));
                    ends.extend(
                        posterior
                            .outputs()
                            .members(*outputs)
                            .iter()
                            .map(|&output| (output, p.value.min(1.0), error)),
                    );
                }
                ends.sort_by_key(|end| end.0);
                (ends, posterior.inside(class))
            });
            each(input, ends, *inside)?;
            if posterior.inputs().members(class).last() == Some(&input) {
                kept.remove(&class);
            }
        }
        Ok(())
    }

    pub(super) fn write_links(&self, tables: &mut dyn Tables) -> Result<()> {
        tables.begin("links.csv", &["input", "output", "probability", "error", "accuracy"])?;
        self.visit(self.tabled.iter().copied(), |input, ends, inside| {
            let (bound, input) = (self.bound(input), self.link(input));
            for &(output, p, error) in ends {
                tables.row(&[input, self.link(output), Number(p), Number(error), self.accuracy()])?;
            }
            if inside.value > 0.0 {
                tables.row(&[
                    input,
                    Text("inside"),
                    Number(inside.value),
                    error(inside, bound),
                    self.accuracy(),
                ])?;
            }
            Ok(())
        })
    }

    /// Whether all that `sender` sent is known well enough, and is few enough rows, to be written.
    pub(super) fn has_contacts(&self, sender: u32) -> bool {
        let problem = &self.posterior.problem;
        let tabled = |input| self.tabled.binary_search(input).is_ok();
        problem.scope.joint[sender as usize]
            || (!problem.needs_joint(sender) && problem.messages_of(sender).iter().all(tabled))
    }

    /// Gives the number of senders left out.
    pub(super) fn write_contacts(&self, tables: &mut dyn Tables) -> Result<usize> {
        let columns =
            ["sender", "receiver", "expected_messages", "probability", "expected_error", "error", "accuracy"];
        tables.begin("contacts.csv", &columns)?;
        let problem = &self.posterior.problem;
        let senders: Vec<_> = (0..problem.senders()).filter(|&sender| self.has_contacts(sender)).collect();
        if !problem.senders_repeat && !problem.receivers_repeat {
            self.visit(self.tabled.iter().copied(), |input, ends, _| {
                let sender = Text(self.sender(input));
                ends.iter().try_for_each(|&(output, p, error)| {
                    tables.row(&[
                        sender,
                        Text(self.receiver(output)),
                        Number(p),
                        Number(p),
                        Number(error),
                        Number(error),
                        self.accuracy(),
                    ])
                })
            })?;
        } else {
            for &sender in &senders {
                let accuracy = Text(self.posterior.contact_accuracy(sender).code());
                let bound = problem.messages_of(sender).iter().map(|&input| self.bound(input)).sum();
                for contact in self.posterior.contacts(sender) {
                    tables.row(&[
                        Text(&self.trace.senders[sender as usize]),
                        Text(&self.trace.receivers[contact.receiver as usize]),
                        Number(contact.expected.value),
                        Number(contact.probability.value),
                        error(contact.expected, bound),
                        error(contact.probability, bound),
                        accuracy,
                    ])?;
                }
            }
        }
        Ok(problem.senders() as usize - senders.len())
    }

    pub(super) fn write_anonymity(&self, tables: &mut dyn Tables) -> Result<()> {
        #[rustfmt::skip]
        tables.begin("anonymity.csv", &[
            "input", "sender", "delivered", "entropy", "low", "high", "min_entropy", "likeliest_output",
            "receiver_entropy", "receiver_low", "receiver_high", "receiver_min_entropy", "likeliest_receiver",
            "forward_rule_entropy", "noncompliant", "noncompliant_error", "measured", "accuracy",
        ])?;
        let mut cells = Vec::new();
        for (&input, &measured) in self.selection.targets.iter().zip(&self.selection.measured) {
            let class = self.posterior.inputs().of(input) as usize;
            let own = self.sent.classes[class].anonymity;
            cells.clear();
            cells.extend([self.link(input), Text(self.sender(input)), Number(own.delivered)]);
            if own.delivered > 0.0 {
                self.push_entropies(
                    &mut cells,
                    own.link,
                    own.user,
                    self.posterior.outputs(),
                    &self.trace.receivers,
                );
                cells.push(
                    self.posterior
                        .forward_rule
                        .get(class)
                        .map_or(Empty, |own| Number(own.anonymity.link.bits)),
                );
            } else {
                cells.extend([Empty; 11]);
            }
            cells.extend(
                self.posterior
                    .noncompliance(input)
                    .map_or([Empty; 2], |p| [Number(p.value), error(p, self.bound(input))]),
            );
            cells.extend([Flag(measured), self.accuracy()]);
            tables.row(&cells)?;
        }
        Ok(())
    }

    pub(super) fn write_origins(&self, tables: &mut dyn Tables) -> Result<()> {
        let Some(received) = &self.received else { return Ok(()) };
        #[rustfmt::skip]
        tables.begin("origins.csv", &[
            "output", "receiver", "entropy", "low", "high", "min_entropy", "likeliest_input",
            "sender_entropy", "sender_low", "sender_high", "sender_min_entropy", "likeliest_sender", "accuracy",
        ])?;
        let mut cells = Vec::new();
        for &output in &self.posterior.problem.graph.outputs {
            let own = received.classes[self.posterior.outputs().of(output) as usize].anonymity;
            cells.clear();
            cells.extend([self.link(output), Text(self.receiver(output))]);
            self.push_entropies(&mut cells, own.link, own.user, self.posterior.inputs(), &self.trace.senders);
            cells.push(self.accuracy());
            tables.row(&cells)?;
        }
        Ok(())
    }

    fn push_entropies<'a>(
        &'a self,
        cells: &mut Vec<Cell<'a>>,
        link: Entropy,
        user: Entropy,
        ends: &Classes,
        users: &'a [String],
    ) {
        let likeliest = [self.link(ends.members(link.likeliest)[0]), Text(&users[user.likeliest as usize])];
        for (entropy, likeliest) in [link, user].into_iter().zip(likeliest) {
            let [low, high] = entropy.interval();
            cells.extend([entropy.bits, low, high, entropy.min_entropy()].map(Number));
            cells.push(likeliest);
        }
    }

    /// Gives the senders most likely to be non-compliant.
    pub(super) fn write_senders(&self, tables: &mut dyn Tables) -> Result<Vec<Named>> {
        let problem = &self.posterior.problem;
        if problem.weights.noncompliance.is_none() {
            return Ok(Vec::new());
        }
        tables.begin("senders.csv", &["sender", "messages", "noncompliant", "error", "accuracy"])?;
        let mut all = Vec::new();
        for (sender, name) in (0..).zip(&self.trace.senders) {
            let messages = problem.messages_of(sender);
            if !messages.is_empty()
                && messages.iter().all(|&input| self.posterior.has_row(problem.inputs.of(input)))
            {
                let sum: Estimate =
                    messages.iter().filter_map(|&input| self.posterior.noncompliance(input)).sum();
                let p = sum * (1.0 / messages.len() as f64);
                tables.row(&[
                    Text(name),
                    Count(messages.len() as u64),
                    Number(p.value),
                    error(p, 0.0),
                    self.accuracy(),
                ])?;
                all.push(named(name, p));
            }
        }
        all.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        all.truncate(LISTED);
        Ok(all)
    }
}

/// The standard error of what was sampled, or the `bound` of an approximation.
fn error(estimate: Estimate, bound: f64) -> Cell<'static> {
    Number(shortened(estimate.error() + bound))
}

/// Three digits of an error, which is itself known to one. Rounding noise becomes 0.
fn shortened(error: f64) -> f64 {
    let scales = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    scales
        .into_iter()
        .find(|scale| error * scale >= 100.0)
        .map_or(0.0, |scale| (error * scale).round() / scale)
}
