//! The findings in plain words.

use std::fmt::{self, Display, Formatter};

use super::findings::{Evaluation, Findings};
use crate::disclosure::Predictions;
use crate::experiment::{Attack, OutputModel};

/// A number to three significant digits.
struct Short(f64);

impl Display for Short {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.abs() {
            ..1e-12 => f.write_str("0"),
            size @ 1e-5..1e6 => {
                write!(f, "{:.*}", (2.0 - libm::log10(size).floor()).max(0.0) as usize, self.0)
            }
            _ => write!(f, "{:.2e}", self.0),
        }
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.evaluation {
            Some(evaluation) => {
                self.lead(evaluation, f)?;
                compare(evaluation, f)?;
                self.predict(evaluation, f)?;
            }
            None => self.lead_without_truth(f)?,
        }
        self.describe_traffic(f)
    }
}

impl Findings {
    fn lead(&self, evaluation: &Evaluation, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(best) = evaluation.attacks.first() else { return Ok(()) };
        let (name, background) = (best.attack.name(), evaluation.background_mse);
        write!(f, "After {} rounds ", self.rounds)?;
        if best.mse < background && best.attack != Attack::Background {
            write!(
                f,
                "the strongest attack, {name}, has an error of {} against {} for the background guess of overall \
                 receiver frequencies: {:.0}% less.",
                Short(best.mse),
                Short(background),
                (100.0 * (1.0 - best.mse / background)).min(if best.mse > 1e-12 { 99.0 } else { 100.0 })
            )?;
        } else {
            let guess = "the background guess of overall receiver frequencies";
            write!(f, "no attack that was run beats {guess}, whose error is {}.", Short(background))?;
            if best.attack != Attack::Background {
                write!(f, " The best, {name}, has {}.", Short(best.mse))?;
            }
        }
        write!(f, " It finds the top contact of {:.0}% of ", 100.0 * best.top_found)?;
        write!(f, "the {} {}senders", self.steady, if self.all_steady { "" } else { "steady " })?;
        if best.attack != Attack::Background {
            write!(f, "; the guess finds {:.0}%", 100.0 * evaluation.background_top_found)?;
        }
        f.write_str(".")?;
        if evaluation.attacks.iter().all(|outcome| outcome.attack != Attack::Em) {
            f.write_str(" The attack em, which is usually the strongest, was not run.")?;
        }
        Ok(())
    }

    fn lead_without_truth(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "From {} rounds of sends and receipts, {} estimated the profiles of {} senders. The file has no links, \
             so there is no error against a truth; each probability has a standard error instead.\n\n\
             The clearest contacts:",
            self.rounds,
            self.strongest.name(),
            self.senders
        )?;
        self.exposed.iter().take(5).try_for_each(|exposed| {
            let (sender, contact) = (exposed.sender.escape_debug(), exposed.contact.escape_debug());
            write!(f, "\n  {sender} → {contact}: {:.3}", exposed.probability)?;
            exposed.error.map_or(Ok(()), |error| write!(f, " ± {error:.3}"))
        })
    }

    fn predict(&self, evaluation: &Evaluation, f: &mut Formatter<'_>) -> fmt::Result {
        let Predictions { multinomial, max_variance, pool, given_multinomial, given_max_variance, .. } =
            evaluation.predictions.last().copied().unwrap_or_default();
        let range =
            |low: Option<f64>, high, source| Some(format!("{} to {} {source}", Short(low?), Short(high?)));
        let predictions = [
            range(multinomial, max_variance, "by equations 15 and 17"),
            pool.map(|pool| format!("{} by the pool formula", Short(pool))),
            range(given_multinomial, given_max_variance, "given the observed inputs"),
        ];
        let predictions: Vec<String> = predictions.into_iter().flatten().collect();
        if !predictions.is_empty() {
            write!(f, "\n\nLSDA's predicted error is {}.", predictions.join(", and "))?;
        }
        if let Some(needed) = evaluation.rounds_needed {
            let (target, low, high) = (evaluation.target_error, needed.multinomial, needed.max_variance);
            write!(f, " At that rate it needs {low} to {high} rounds for an error of {target}")?;
            let is_beaten = ![Attack::Lsda, Attack::Background].contains(&self.strongest);
            f.write_str(if is_beaten { ", and a stronger attack fewer." } else { "." })?;
            let lsda = evaluation.attacks.iter().find(|outcome| outcome.attack == Attack::Lsda);
            let highest = [max_variance, given_max_variance].into_iter().flatten().fold(0.0, f64::max);
            if lsda.is_some_and(|lsda| lsda.mse > 1.25 * highest) {
                f.write_str(
                    " But its measured error is higher, as when profiles drift, so do not rely on that.",
                )?;
            }
        }
        let Some((spread, model)) = self.behaviour.as_ref().and_then(|b| b.spread.zip(b.output_model)) else {
            return Ok(());
        };
        let (habit, name) = match model {
            OutputModel::Multinomial => ("spread a round's messages over their contacts", "multinomial"),
            OutputModel::MaxVariance => ("keep to one receiver in a round", "maximum-variance"),
        };
        write!(
            f,
            "{}Senders tend to {habit}, so the {name} model fits better (spread {spread:.2}, where multinomial \
             is 1 and maximum variance 0).",
            if predictions.is_empty() { "\n\n" } else { " " }
        )
    }

    fn describe_traffic(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("\n\n")?;
        if let Some(facts) = &self.read {
            write!(f, "Read {facts}. ")?;
        }
        let Self { messages, senders, receivers, .. } = self;
        write!(f, "The rounds hold {messages} messages from {senders} senders to {receivers} receivers")?;
        if self.dummies > 0 {
            write!(f, ", and {} dummies", self.dummies)?;
        }
        f.write_str(".")?;
        if let Some(rank) = self.rank.filter(|rank| rank.unidentifiable > 0) {
            write!(
                f,
                " They leave the least-squares profiles of {} senders undetermined (rank {}), so lsda gives the \
                 minimum-norm solution and the tables mark those senders.",
                rank.unidentifiable, rank.rank
            )?;
        }
        if self.replies {
            f.write_str(
                " Most senders receive in the very rounds in which they send; em took that for replies. If they do \
                 write to themselves, set disclosure.self_addressed = true.",
            )?;
        }
        self.listed_receivers.map_or(Ok(()), |listed| {
            write!(
                f,
                " profiles.csv has only each sender's {listed} likeliest receivers; name senders in \
                 disclosure.targets for their whole profiles."
            )
        })
    }
}

fn compare(evaluation: &Evaluation, f: &mut Formatter<'_>) -> fmt::Result {
    write!(f, "\n\n  attack       error      top contact  error within {}", evaluation.target_error)?;
    for outcome in &evaluation.attacks {
        let found = format!("{:.0}%", 100.0 * outcome.top_found);
        let reached =
            outcome.reached_target.map_or("not reached".into(), |rounds| format!("by round {rounds}"));
        let mse = Short(outcome.mse).to_string();
        write!(f, "\n  {:<12} {mse:<10} {found:<12} {reached}", outcome.attack.name())?;
    }
    if evaluation.repeats > 1 {
        write!(f, "\n\nThese are means over {} draws of the traffic.", evaluation.repeats)?;
    }
    Ok(())
}
