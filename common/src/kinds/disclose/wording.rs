//! The findings in plain words.

use std::fmt::{self, Display, Formatter};

use super::findings::{Evaluation, Findings, Network, Point};
use crate::disclosure::{ERRORS_IN_AN_INTERVAL, Predictions};
use crate::experiment::{Attack, OutputModel};
use crate::wording::{counted, grouped, listed, number, percent, shortened, time, with_error};

impl Display for Findings {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.evaluation {
            Some(evaluation) => {
                self.lead(evaluation, f)?;
                self.tell_exposure(evaluation, f)?;
                self.compare(evaluation, f)?;
                self.predict(evaluation, f)?;
            }
            None => self.lead_without_truth(f)?,
        }
        self.describe_traffic(f)
    }
}

impl Findings {
    /// A length of observation, as in `120 rounds (60 days)`, or through a network `60 days`.
    pub fn span(&self, rounds: u64, seconds: Option<f64>) -> String {
        match (self.network, seconds.map(time)) {
            (None, None) => counted(rounds, "round"),
            (None, Some(time)) => format!("{} ({time})", counted(rounds, "round")),
            (Some(_), None) => counted(rounds, "packet"),
            (Some(_), Some(time)) => time,
        }
    }

    fn until(&self, point: &Point) -> String {
        self.span(point.rounds, point.time)
    }

    fn tell_exposure(&self, evaluation: &Evaluation, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(outcome) = evaluation.quickest() else { return Ok(()) };
        let Some((last, all)) = outcome.curve.last().and_then(|last| Some((last, last.exposed?))) else {
            return Ok(());
        };
        let (name, steady) = (outcome.attack.name(), if self.all_steady { "" } else { "steady " });
        f.write_str(" A sender is exposed once her top contact is found for good: ")?;
        match outcome.half_exposed() {
            Some(half) => {
                write!(f, "{name} exposes half of the {steady}senders within {}", self.until(half))?
            }
            None => write!(
                f,
                "no attack exposes half of the {steady}senders in that time, and {name} comes nearest"
            )?,
        }
        let earlier = [10, 2]
            .map(|part| outcome.curve.iter().rfind(|point| point.rounds <= last.rounds.div_ceil(part)));
        let share = |point: &Point| {
            Some(format!(
                "{} after {}",
                percent(point.exposed?),
                point.time.map_or_else(|| self.until(point), time)
            ))
        };
        let mut shares: Vec<String> = earlier.into_iter().flatten().filter_map(share).collect();
        shares.dedup();
        shares.push(format!("{} at the end", percent(all)));
        write!(f, ". Of all {} it has exposed {}.", counted(self.senders.into(), "sender"), listed(&shares))
    }

    fn compare(&self, evaluation: &Evaluation, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\n\n  attack       error      top contact  error within {}", evaluation.target_error)?;
        for outcome in &evaluation.attacks {
            let found = format!("{:.0}%", 100.0 * outcome.top_found);
            let reached = outcome.curve.iter().find(|point| Some(point.rounds) == outcome.reached_target);
            let reached =
                reached.map_or("not reached".into(), |point| format!("after {}", self.until(point)));
            write!(f, "\n  {:<12} {:<10} {found:<12} {reached}", outcome.attack.name(), number(outcome.mse))?;
        }
        if evaluation.repeats > 1 {
            write!(f, "\n\nThese are means over {} draws of the traffic.", evaluation.repeats)?;
        }
        Ok(())
    }

    fn lead(&self, evaluation: &Evaluation, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(best) = evaluation.attacks.first() else { return Ok(()) };
        let (name, background) = (best.attack.name(), evaluation.background_mse);
        write!(f, "After {} ", self.span(self.rounds, self.duration))?;
        if best.mse < background && best.attack != Attack::Background {
            write!(
                f,
                "the strongest attack, {name}, has an error of {} against {} for the background guess of overall \
                 receiver frequencies: {:.0}% less.",
                number(best.mse),
                number(background),
                (100.0 * (1.0 - best.mse / background)).min(if best.mse > 1e-12 { 99.0 } else { 100.0 })
            )?;
        } else {
            let guess = "the background guess of overall receiver frequencies";
            write!(f, "no attack that was run beats {guess}, whose error is {}.", number(background))?;
            if best.attack != Attack::Background {
                write!(f, " The best, {name}, has {}.", number(best.mse))?;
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
            "From {} of sends and receipts, {} estimated the profiles of {} senders. The file has no links, \
             so there is no error against a truth.\n\nThe clearest contacts{}:",
            self.span(self.rounds, self.duration),
            self.strongest.name(),
            self.senders,
            if self.exposed.iter().any(|exposed| exposed.error.is_some()) {
                ", with 95% intervals"
            } else {
                ""
            }
        )?;
        self.exposed.iter().take(5).try_for_each(|exposed| {
            let [sender, contact] =
                [&exposed.sender, &exposed.contact].map(|name| shortened(name, 80).replace('\n', " "));
            let interval = |error| with_error(exposed.probability, ERRORS_IN_AN_INTERVAL * error);
            write!(
                f,
                "\n  {sender} → {contact}: {}",
                exposed.error.map_or(number(exposed.probability), interval)
            )
        })
    }

    fn predict(&self, evaluation: &Evaluation, f: &mut Formatter<'_>) -> fmt::Result {
        let Predictions { multinomial, max_variance, pool, given_multinomial, given_max_variance, .. } =
            evaluation.predictions.last().copied().unwrap_or_default();
        let range =
            |low: Option<f64>, high, source| Some(format!("{} to {} {source}", number(low?), number(high?)));
        let predictions = [
            range(multinomial, max_variance, "by equations 15 and 17"),
            pool.map(|pool| format!("{} by the pool formula", number(pool))),
            range(given_multinomial, given_max_variance, "given the observed inputs"),
        ];
        let predictions: Vec<String> = predictions.into_iter().flatten().collect();
        if !predictions.is_empty() {
            write!(f, "\n\nLSDA's predicted error is {}.", predictions.join(", and "))?;
        }
        if let Some(needed) = evaluation.rounds_needed {
            let seconds = |rounds| self.duration.map(|all| all * rounds as f64 / self.rounds as f64);
            let range =
                || format!("{} to {} rounds", grouped(needed.multinomial), grouped(needed.max_variance));
            let needed = needed.expected.map_or_else(range, |rounds| self.span(rounds, seconds(rounds)));
            write!(
                f,
                " If traffic goes on as it was, it needs {needed} for an error of {}",
                evaluation.target_error
            )?;
            let is_beaten = ![Attack::Lsda, Attack::Background].contains(&self.strongest);
            f.write_str(if is_beaten { ", and a stronger attack fewer." } else { "." })?;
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
        let holder = if self.network.is_some() { "The traffic holds" } else { "The rounds hold" };
        write!(f, "{holder} {messages} messages from {senders} senders to {receivers} receivers")?;
        if self.dummies > 0 {
            write!(
                f,
                ", and {} {}",
                self.dummies,
                if self.network.is_some() { "of cover" } else { "dummies" }
            )?;
        }
        f.write_str(".")?;
        if let Some(rank) = self.rank.filter(|rank| rank.unidentifiable > 0) {
            write!(
                f,
                " That leaves the least-squares profiles of {} senders undetermined (rank {}), so lsda gives the \
                 minimum-norm solution and the tables mark those senders.",
                rank.unidentifiable, rank.rank
            )?;
        }
        self.network.map_or(Ok(()), |network| qualify(network, f))?;
        if let Some(share) = self.self_share.filter(|&share| share > 0.0) {
            write!(f, " em was told that {} of all messages go to their own senders.", percent(share))?;
        }
        if self.replies {
            f.write_str(" em took receipts in a user's own rounds for replies.")?;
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

fn qualify(network: Network, f: &mut Formatter<'_>) -> fmt::Result {
    if network.simulated < 1.0 {
        let share = if network.simulated < 0.01 {
            format!("1 in {}", number(1.0 / network.simulated))
        } else {
            percent(network.simulated)
        };
        write!(
            f,
            " The run is thinned: {share} of its packets were simulated, and their sums scaled to the whole time, \
             which is an approximation (disclosure.simulated_packets)."
        )?;
    }
    let notes = [
        (
            network.approximate,
            " The likely senders of each output are approximate, so estimates may be a little biased.",
        ),
        (
            network.em_on_sums,
            " The packets are too many for em to fit one by one, so it worked on their sums, which is weaker.",
        ),
        (
            network.ignores_routes,
            " The attacks do not use the rules of free routes, so a real adversary may learn more.",
        ),
        (network.ignores_replies, " Replies were left out, and an adversary who uses them may learn more."),
    ];
    notes.into_iter().filter(|(holds, _)| *holds).try_for_each(|(_, note)| f.write_str(note))
}
