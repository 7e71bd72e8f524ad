//! The tables of a disclosure experiment.

use super::findings::{Evaluation, Findings};
use super::results::{Checkpoint, Results};
use crate::Result;
use crate::disclosure::Behaviour;
use crate::table::Cell::{self, Count, Empty, Flag, Number, Text};
use crate::table::Tables;

fn number(value: Option<f64>) -> Cell<'static> {
    value.map_or(Empty, Number)
}

impl Results {
    /// Writes the tables and gives the findings, unless an attack lacks its final result.
    pub(super) fn finish(&self, tables: &mut dyn Tables) -> Result<Option<Findings>> {
        self.findings().map(|findings| self.write(&findings, tables).map(|()| findings)).transpose()
    }

    fn write(&self, findings: &Findings, tables: &mut dyn Tables) -> Result<()> {
        self.write_profiles(tables)?;
        if let Some(evaluation) = &findings.evaluation {
            self.write_errors(tables)?;
            self.write_exposure(tables)?;
            self.write_curve(evaluation, tables)?;
        }
        findings.behaviour.as_ref().map_or(Ok(()), |behaviour| write_behaviour(behaviour, tables))
    }

    fn write_profiles(&self, tables: &mut dyn Tables) -> Result<()> {
        tables.begin(
            "profiles.csv",
            &["attack", "sender", "receiver", "probability", "error", "identifiable"],
        )?;
        let rounds = self.census.rounds();
        let solution = self.solution(rounds);
        for &attack in &self.settings.attacks {
            let profiles =
                self.estimates(attack, rounds).into_iter().flat_map(|estimates| &estimates.profiles);
            for (sender, profile) in profiles.enumerate() {
                let identifiable = solution.map_or(Empty, |solution| Flag(solution.identifiable[sender]));
                for estimate in profile {
                    tables.row(&[
                        Text(attack.name()),
                        Text(&self.census.senders[sender]),
                        Text(&self.census.receivers[estimate.receiver as usize]),
                        Number(estimate.probability),
                        number(estimate.error),
                        identifiable,
                    ])?;
                }
            }
        }
        Ok(())
    }

    fn write_errors(&self, tables: &mut dyn Tables) -> Result<()> {
        tables.begin(
            "errors.csv",
            &[
                "attack",
                "rounds",
                "sender",
                "steady",
                "identifiable",
                "mse",
                "top_found",
                "given_multinomial",
                "given_max_variance",
                "time",
            ],
        )?;
        for &attack in &self.settings.attacks {
            for &Checkpoint { rounds, time, .. } in self.census.checkpoints.iter().rev() {
                let Some(estimates) = self.estimates(attack, rounds) else { continue };
                let solution = self.solution(rounds);
                for (sender, score) in estimates.scores.iter().enumerate() {
                    let predicted =
                        estimates.diagnostics.solution.as_ref().and_then(|own| own.predicted.get(sender));
                    tables.row(&[
                        Text(attack.name()),
                        Count(rounds as u64),
                        Text(&self.census.senders[sender]),
                        Flag(self.census.steady[sender]),
                        solution.map_or(Empty, |solution| Flag(solution.identifiable[sender])),
                        Number(score.mse()),
                        Flag(score.top_found),
                        number(predicted.map(|both| both[0])),
                        number(predicted.map(|both| both[1])),
                        number(time),
                    ])?;
                }
            }
        }
        Ok(())
    }

    fn write_exposure(&self, tables: &mut dyn Tables) -> Result<()> {
        tables.begin("exposure.csv", &["attack", "sender", "steady", "messages", "rounds", "time"])?;
        let census = &self.census;
        for &attack in &self.settings.attacks {
            for (sender, streak) in self.exposures(attack).into_iter().enumerate() {
                let since = streak.checked_sub(1).map(|first| census.checkpoints[first]);
                tables.row(&[
                    Text(attack.name()),
                    Text(&census.senders[sender]),
                    Flag(census.steady[sender]),
                    Count(census.messages[sender].round() as u64),
                    since.map_or(Empty, |at| Count(at.rounds as u64)),
                    number(since.and_then(|at| at.time)),
                ])?;
            }
        }
        Ok(())
    }

    fn write_curve(&self, evaluation: &Evaluation, tables: &mut dyn Tables) -> Result<()> {
        tables.begin(
            "curve.csv",
            &[
                "attack",
                "rounds",
                "mse",
                "multinomial",
                "max_variance",
                "old",
                "pool",
                "given_multinomial",
                "given_max_variance",
                "top_found",
                "error",
                "time",
                "exposed",
                "steady_exposed",
            ],
        )?;
        for &attack in &self.settings.attacks {
            let outcome = evaluation.attacks.iter().find(|outcome| outcome.attack == attack);
            for point in outcome.into_iter().flat_map(|outcome| &outcome.curve) {
                let predictions = evaluation
                    .predictions
                    .iter()
                    .find(|predictions| u64::from(predictions.rounds) == point.rounds);
                let predicted = predictions.copied().unwrap_or_default();
                tables.row(&[
                    Text(attack.name()),
                    Count(point.rounds),
                    Number(point.mse),
                    number(predicted.multinomial),
                    number(predicted.max_variance),
                    number(predicted.old),
                    number(predicted.pool),
                    number(predicted.given_multinomial),
                    number(predicted.given_max_variance),
                    Number(point.top_found),
                    number(point.error),
                    number(point.time),
                    number(point.exposed),
                    number(point.steady_exposed),
                ])?;
            }
        }
        Ok(())
    }
}

fn write_behaviour(behaviour: &Behaviour, tables: &mut dyn Tables) -> Result<()> {
    tables.begin("inputs.csv", &["messages", "observed", "model"])?;
    for bin in &behaviour.histogram {
        tables.row(&[Count(bin.messages.into()), Number(bin.observed), Number(bin.model)])?;
    }
    tables.begin("covariances.csv", &["covariance", "mean_absolute", "sampled"])?;
    for covariance in &behaviour.covariances {
        tables.row(&[Text(&covariance.name), number(covariance.value), Flag(covariance.sampled)])?;
    }
    if !behaviour.recipients.is_empty() {
        tables.begin("recipients.csv", &["messages", "cases", "observed", "multinomial"])?;
    }
    behaviour.recipients.iter().try_for_each(|row| {
        tables.row(&[
            Count(row.messages.into()),
            Count(row.cases),
            number(row.observed),
            number(row.multinomial),
        ])
    })
}
