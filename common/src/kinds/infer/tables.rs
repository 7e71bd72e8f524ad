//! The tables of an inference. `links.csv` is about packets, and the others are about real messages.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::figures::{LISTED, Named};
use super::results::Results;
use crate::Result;
use crate::inference::{Accuracy, Anonymity, Classes, Contact, Estimate};
use crate::table::Cell::{self, Count, Empty, Flag, Number, Text};
use crate::table::Tables;
use crate::trace::LinkId;

/// The bounds of a sender's packets are shared by all her receivers. One of them gets this many mean bounds for
/// each message that she expects, or below one message for its square root.
const CONTACT_DOUBT: f64 = 3.0;

/// Where an input may have ended.
struct Ends {
    /// Ascending, each with its probability and error.
    outputs: Vec<(LinkId, f64, f64)>,
    inside: Estimate,
    lost: Estimate,
}

impl Results<'_> {
    /// How far an approximation may be off in a probability of `input`, or in a sum of them.
    fn bound(&self, input: LinkId) -> f64 {
        self.summary(input).bound.into()
    }

    fn ends(&self, input: LinkId) -> Ends {
        let (posterior, class, bound) =
            (&self.posterior, self.posterior.inputs().of(input), self.bound(input));
        let (mut outputs, mut later, mut latest) = (Vec::new(), Vec::new(), (f64::NAN, 0.0));
        let delivered = posterior.visit_row(class, |class, p, error| {
            latest = if latest.0 == error { latest } else { (error, shortened(error + bound)) };
            let mut ends =
                posterior.outputs().members(class).iter().map(|&output| (output, p.min(1.0), latest.1));
            outputs.extend(ends.next());
            later.extend(ends);
        });
        // The first members of classes are in order already.
        outputs.append(&mut later);
        outputs.sort_by_key(|end| end.0);
        let lost = posterior.lost(class);
        let inside = [delivered, lost].into_iter().sum::<Estimate>().complement();
        Ends { outputs, inside: inside.doubted(bound), lost: lost.doubted(bound) }
    }

    /// Visits each tabled input with its ends. These are worked out once for a class, and kept until its last
    /// member has passed.
    fn visit_tabled(&self, mut each: impl FnMut(LinkId, &Ends) -> Result<()>) -> Result<()> {
        let (classes, mut kept) = (self.posterior.inputs(), FxHashMap::default());
        for &input in self.tabled {
            let class = classes.of(input);
            each(input, kept.entry(class).or_insert_with(|| self.ends(input)))?;
            if classes.members(class).last() == Some(&input) {
                kept.remove(&class);
            }
        }
        Ok(())
    }

    pub(super) fn write_links(&self, tables: &mut dyn Tables) -> Result<()> {
        begin_links(tables)?;
        let accuracy = self.accuracy();
        self.visit_tabled(|input, ends| {
            let input = self.link(input);
            for &(output, p, error) in &ends.outputs {
                tables.row(&[input, self.link(output), Number(p), Number(error), accuracy])?;
            }
            for (name, p) in
                [("inside", ends.inside), ("lost", ends.lost)].into_iter().filter(|end| end.1.value > 0.0)
            {
                tables.row(&[input, Text(name), Number(p.value.min(1.0)), error(p), accuracy])?;
            }
            Ok(())
        })
    }

    /// Gives the number of the `senders` who are left out.
    pub(super) fn write_contacts(&self, senders: Range<u32>, tables: &mut dyn Tables) -> Result<usize> {
        begin_contacts(tables)?;
        let problem = &self.posterior.problem;
        let is_reported = |&sender: &u32| {
            problem.messages_of(sender).iter().any(|input| self.selection.reported.contains(input))
        };
        let reported = || senders.clone().filter(|&sender| problem.may_write(sender)).filter(is_reported);
        let written: Vec<_> = reported().filter(|&sender| self.has_contacts(sender)).collect();
        if problem.senders_repeat || problem.receivers_repeat {
            written.iter().try_for_each(|&sender| self.write_contacts_of(sender, tables))?;
        } else {
            self.write_links_as_contacts(tables)?;
        }
        Ok(reported().count() - written.len())
    }

    fn write_contacts_of(&self, sender: u32, tables: &mut dyn Tables) -> Result<()> {
        let (name, posterior) = (&self.trace.senders[sender as usize], &self.posterior);
        let accuracy = posterior.contact_accuracy(sender);
        let messages = posterior.problem.messages_of(sender);
        let bounds: f64 = messages.iter().map(|&input| self.bound(input)).sum();
        posterior.contacts(sender).into_iter().try_for_each(|contact| {
            let expected = contact.expected;
            let share = CONTACT_DOUBT * expected.value.max(expected.value.sqrt()) / messages.len() as f64;
            let bound = if messages.len() == 1 { bounds } else { bounds * share.min(1.0) };
            write_contact(
                [name, &self.trace.receivers[contact.receiver as usize]],
                &contact,
                bound,
                accuracy,
                tables,
            )
        })
    }

    /// Where every user has one packet, a contact is a link.
    fn write_links_as_contacts(&self, tables: &mut dyn Tables) -> Result<()> {
        let (problem, accuracy) = (&self.posterior.problem, self.accuracy());
        self.visit_tabled(|input, ends| {
            let (sender, share) = (Text(self.sender(input)), problem.cover.of(problem.inputs.of(input)));
            for &(output, p, error) in &ends.outputs {
                let real = share.to(problem.user(output));
                let (p, error) = (Number(p * real), Number(error * real));
                if real > 0.0 {
                    tables.row(&[sender, Text(self.receiver(output)), p, p, error, error, accuracy])?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn write_anonymity(&self, tables: &mut dyn Tables) -> Result<()> {
        #[rustfmt::skip]
        tables.begin("anonymity.csv", &[
            "input", "sender", "delivered", "entropy", "low", "high", "min_entropy", "likeliest_output",
            "receiver_entropy", "receiver_low", "receiver_high", "receiver_min_entropy", "likeliest_receiver",
            "forward_rule_entropy", "noncompliant", "noncompliant_error", "measured", "real", "accuracy",
        ])?;
        let (posterior, mut cells) = (&self.posterior, Vec::new());
        for (&input, &measured) in self.selection.targets.iter().zip(&self.selection.measured) {
            let own = self.summary(input);
            cells.clear();
            cells.extend([self.link(input), Text(self.sender(input))]);
            cells.push(if own.real > 0.0 { Number(own.anonymity.delivered) } else { Empty });
            self.push_entropies(&mut cells, &own.anonymity, posterior.outputs(), &self.trace.receivers);
            let claim = posterior.forward_rule.get(posterior.inputs().of(input));
            cells.push(
                claim
                    .filter(|_| own.anonymity.delivered > 0.0)
                    .map_or(Empty, |claim| Number(claim.anonymity.link.bits)),
            );
            cells.extend(self.noncompliance(input).map_or([Empty; 2], |p| [Number(p.value), error(p)]));
            cells.extend([Flag(measured), Number(own.real), self.accuracy()]);
            tables.row(&cells)?;
        }
        Ok(())
    }

    pub(super) fn write_origins(&self, tables: &mut dyn Tables) -> Result<()> {
        let Some((received, _)) = &self.received else { return Ok(()) };
        #[rustfmt::skip]
        tables.begin("origins.csv", &[
            "output", "receiver", "entropy", "low", "high", "min_entropy", "likeliest_input",
            "sender_entropy", "sender_low", "sender_high", "sender_min_entropy", "likeliest_sender",
            "seen", "real", "accuracy",
        ])?;
        let (posterior, mut cells) = (&self.posterior, Vec::new());
        let is_reported = |output: &&LinkId| {
            self.selection.reported.contains(output) && !self.trace.relations.is_return(**output)
        };
        for &output in posterior.problem.graph.outputs.iter().filter(is_reported) {
            let own = received.classes.of(posterior.outputs().of(output));
            cells.clear();
            cells.extend([self.link(output), Text(self.receiver(output))]);
            self.push_entropies(&mut cells, &own.anonymity, posterior.inputs(), &self.trace.senders);
            cells.push(if own.real > 0.0 { Number(own.anonymity.delivered) } else { Empty });
            cells.extend([Number(own.real), self.accuracy()]);
            tables.row(&cells)?;
        }
        Ok(())
    }

    fn push_entropies<'a>(
        &'a self,
        cells: &mut Vec<Cell<'a>>,
        own: &Anonymity,
        ends: &Classes,
        users: &'a [String],
    ) {
        if own.delivered == 0.0 {
            return cells.extend([Empty; 10]);
        }
        let likeliest =
            [self.link(ends.members(own.link.likeliest)[0]), Text(&users[own.user.likeliest as usize])];
        for (entropy, likeliest) in [own.link, own.user].into_iter().zip(likeliest) {
            let [low, high] = entropy.interval();
            cells.extend([entropy.bits, low, high, entropy.min_entropy()].map(Number));
            cells.push(likeliest);
        }
    }

    fn noncompliance(&self, input: LinkId) -> Option<Estimate> {
        Some(self.posterior.noncompliance(input)?.doubted(self.bound(input)))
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
            let is_analysed = |&input: &LinkId| problem.scope.analysed[problem.inputs.of(input) as usize];
            if !messages.is_empty() && messages.iter().all(is_analysed) {
                let sum: Estimate = messages.iter().filter_map(|&input| self.noncompliance(input)).sum();
                let p = sum * (1.0 / messages.len() as f64);
                tables.row(&[
                    Text(name),
                    Count(messages.len() as u64),
                    Number(p.value),
                    error(p),
                    self.accuracy(),
                ])?;
                all.push(Named::new(name, p));
            }
        }
        all.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        all.truncate(LISTED);
        Ok(all)
    }
}

pub(super) fn begin_links(tables: &mut dyn Tables) -> Result<()> {
    tables.begin("links.csv", &["input", "output", "probability", "error", "accuracy"])
}

pub(super) fn begin_contacts(tables: &mut dyn Tables) -> Result<()> {
    let columns =
        ["sender", "receiver", "expected_messages", "probability", "expected_error", "error", "accuracy"];
    tables.begin("contacts.csv", &columns)
}

/// An approximation may be off by `bound` besides the contact's own errors.
pub(super) fn write_contact(
    [sender, receiver]: [&str; 2],
    Contact { expected, probability, .. }: &Contact,
    bound: f64,
    accuracy: Accuracy,
    tables: &mut dyn Tables,
) -> Result<()> {
    let errors = [expected.error() + bound, (probability.error() + bound).min(1.0)];
    let [first, second] = errors.map(|error| Number(shortened(error)));
    let (expected, probability) = (Number(expected.value), Number(probability.value));
    tables.row(&[Text(sender), Text(receiver), expected, probability, first, second, Text(accuracy.code())])
}

fn error(estimate: Estimate) -> Cell<'static> {
    Number(shortened(estimate.error()))
}

/// Three digits of an error, which is itself known to one. Rounding noise becomes 0.
fn shortened(error: f64) -> f64 {
    if error < 1e-12 {
        return 0.0;
    }
    let scales = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    scales
        .into_iter()
        .find(|scale| error * scale >= 100.0)
        .map_or(0.0, |scale| (error * scale).round() / scale)
}
