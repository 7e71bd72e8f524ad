//! From the answers to the findings.

use super::findings::{Evaluation, Exposed, Findings, Outcome, Point, Rank};
use super::results::{Checkpoint, Curves, Means, Results};
use crate::disclosure::attacks::Solution;
use crate::disclosure::scoring::Estimates;
use crate::disclosure::theory::{Predictions, steady_mean};
use crate::experiment::Attack;

const MOST_EXPOSED: usize = 20;

/// The attacks from the usually strongest down, for when no truth can rank them.
const USUAL_ORDER: [Attack; 5] =
    [Attack::Em, Attack::Constrained, Attack::Lsda, Attack::Sda, Attack::Background];

/// The mean of `values`, and its standard error if there are several.
fn mean_and_error(values: impl Iterator<Item = f64>) -> Option<(f64, Option<f64>)> {
    let values: Vec<f64> = values.collect();
    let count = values.len() as f64;
    let mean = (count > 0.0).then(|| values.iter().sum::<f64>() / count)?;
    let squares: f64 = values.iter().map(|value| (value - mean) * (value - mean)).sum();
    Some((mean, (count > 1.0).then(|| (squares / (count - 1.0) / count).sqrt())))
}

impl Results {
    pub(super) fn solution(&self, rounds: usize) -> Option<&Solution> {
        self.estimates(Attack::Lsda, rounds)?.diagnostics.solution.as_ref()
    }

    /// For each sender, the number of checkpoints from the last back at which `attack` has her top contact.
    pub(super) fn exposures(&self, attack: Attack) -> Vec<usize> {
        let all: Vec<_> =
            self.census.checkpoints.iter().map_while(|at| self.estimates(attack, at.rounds)).collect();
        let is_found =
            |estimates: &Estimates, sender: usize| estimates.scores.get(sender).is_some_and(|s| s.top_found);
        let streak = |sender| all.iter().take_while(|estimates| is_found(estimates, sender)).count();
        (0..self.census.senders.len()).map(streak).collect()
    }

    fn means(&self, attack: Attack) -> Vec<Option<Means>> {
        let (steady, exposures) = (&self.census.steady, self.exposures(attack));
        let means = |(index, at): (usize, &Checkpoint)| {
            let scores = &self.estimates(attack, at.rounds)?.scores;
            let exposed = exposures.iter().map(|&streak| f64::from(u8::from(streak > index)));
            Some(Means {
                mse: steady_mean(steady, scores.iter().map(|score| score.mse()))?,
                top_found: steady_mean(
                    steady,
                    scores.iter().map(|score| f64::from(u8::from(score.top_found))),
                )?,
                exposed: exposed.clone().sum::<f64>() / exposures.len() as f64,
                steady_exposed: steady_mean(steady, exposed)?,
            })
        };
        self.census.checkpoints.iter().enumerate().map(means).collect()
    }

    pub(super) fn curves(&self) -> Curves {
        let predictions =
            self.theory.iter().zip(&self.census.checkpoints).map(|(&closed, &Checkpoint { rounds, .. })| {
                let given = |model: usize| {
                    steady_mean(
                        &self.census.steady,
                        self.solution(rounds)?.predicted.iter().map(|both| both[model]),
                    )
                };
                Predictions { given_multinomial: given(0), given_max_variance: given(1), ..closed }
            });
        Curves { attacks: Attack::ALL.map(|attack| self.means(attack)), predictions: predictions.collect() }
    }

    /// None until every attack has its final result.
    pub(super) fn findings(&self) -> Option<Findings> {
        let rounds = self.census.rounds();
        let attacks = &self.settings.attacks;
        attacks.iter().try_for_each(|&attack| self.estimates(attack, rounds).map(drop))?;
        let evaluation = if self.census.has_truth { Some(self.evaluate()?) } else { None };
        let strongest = match &evaluation {
            Some(evaluation) => evaluation.attacks.first()?.attack,
            None => USUAL_ORDER.into_iter().find(|attack| attacks.contains(attack))?,
        };
        let rank = self.solution(rounds).map(|solution| Rank {
            rank: solution.rank as u32,
            unidentifiable: solution.identifiable.iter().filter(|&&known| !known).count() as u32,
        });
        let last = self.census.checkpoints[0];
        let self_share =
            self.settings.told_self_share(last.self_share).filter(|_| attacks.contains(&Attack::Em));
        Some(Findings {
            read: self.census.read.clone(),
            network: None,
            rounds: rounds as u64,
            duration: last.time,
            latency: self.census.latency,
            messages: self.census.messages.iter().sum::<f64>().round() as u64,
            dummies: self.census.dummies,
            senders: self.census.senders.len() as u32,
            receivers: self.census.all_receivers as u32,
            steady: self.census.steady.iter().filter(|&&steady| steady).count() as u32,
            all_steady: self.census.all_steady,
            rank,
            replies: false,
            self_share,
            evaluation,
            strongest,
            exposed: self.exposed(strongest, self.estimates(strongest, rounds)?),
            behaviour: self.behaviour.clone(),
            listed_receivers: self.listed_receivers.map(|listed| listed as u32),
        })
    }

    fn evaluate(&self) -> Option<Evaluation> {
        let first = self.curves();
        let draws: Vec<&Curves> = std::iter::once(&first).chain(&self.repeats).collect();
        let outcomes = self.settings.attacks.iter().map(|&attack| self.outcome(attack, &draws));
        let mut attacks = outcomes.collect::<Option<Vec<_>>>()?;
        attacks.sort_by(|a, b| a.mse.total_cmp(&b.mse));
        let background = self.outcome(Attack::Background, &draws)?;

        let averaged = |(index, own): (usize, &Predictions)| {
            let mean = |formula: fn(&Predictions) -> Option<f64>| {
                mean_and_error(draws.iter().filter_map(|draw| formula(draw.predictions.get(index)?)))
                    .map(|(mean, _)| mean)
            };
            Predictions {
                rounds: own.rounds,
                multinomial: mean(|p| p.multinomial),
                max_variance: mean(|p| p.max_variance),
                old: mean(|p| p.old),
                pool: mean(|p| p.pool),
                given_multinomial: mean(|p| p.given_multinomial),
                given_max_variance: mean(|p| p.given_max_variance),
            }
        };
        let predictions: Vec<Predictions> =
            first.predictions.iter().enumerate().rev().map(averaged).collect();
        let lsda = attacks.iter().find(|outcome| outcome.attack == Attack::Lsda);
        let rounds_needed = predictions.last().and_then(|last| self.rounds_needed(last, lsda));
        Some(Evaluation {
            attacks,
            background_mse: background.mse,
            background_top_found: background.top_found,
            target_error: self.settings.target_error,
            rounds_needed,
            predictions,
            repeats: draws.len() as u32,
        })
    }

    fn outcome(&self, attack: Attack, draws: &[&Curves]) -> Option<Outcome> {
        let slot = Attack::ALL.iter().position(|&known| known == attack)?;
        let point = |(index, &Checkpoint { rounds, time, .. }): (usize, &Checkpoint)| {
            let points = || draws.iter().filter_map(|draw| *draw.attacks[slot].get(index)?);
            let (mse, error) = mean_and_error(points().map(|means| means.mse))?;
            let mean = |share: fn(Means) -> f64| mean_and_error(points().map(share)).map(|(mean, _)| mean);
            let (exposed, steady_exposed) = (mean(|means| means.exposed), mean(|means| means.steady_exposed));
            let top_found = mean(|means| means.top_found)?;
            Some(Point { rounds: rounds as u64, time, mse, error, top_found, exposed, steady_exposed })
        };
        let mut curve: Vec<Point> = self.census.checkpoints.iter().enumerate().map_while(point).collect();
        let &Point { mse, top_found, .. } = curve.first()?;
        let within = curve.iter().take_while(|point| point.mse <= self.settings.target_error);
        let reached_target = within.last().map(|point| point.rounds);
        curve.reverse();
        Some(Outcome { attack, mse, top_found, reached_target, curve })
    }

    /// The senders of whom `estimates` learns most beyond the background guess or, with no truth,
    /// whose top contacts stand clearest of their standard errors.
    fn exposed(&self, attack: Attack, estimates: &Estimates) -> Vec<Exposed> {
        let background = self.estimates(Attack::Background, self.census.rounds());
        let is_covered = |sender: usize| match attack {
            Attack::Em | Attack::Constrained => true,
            Attack::Lsda => {
                estimates.diagnostics.solution.as_ref().is_some_and(|own| own.identifiable[sender])
            }
            Attack::Sda | Attack::Background => false,
        };
        let exposed = estimates.profiles.iter().enumerate().filter_map(|(sender, profile)| {
            let (top, score) = (profile.first()?, estimates.scores.get(sender));
            self.census.steady[sender].then(|| Exposed {
                sender: self.census.senders[sender].clone(),
                messages: self.census.messages[sender].round() as u64,
                contact: self.census.receivers[top.receiver as usize].clone(),
                probability: top.probability,
                error: top.error.filter(|_| is_covered(sender)),
                true_probability: score.map(|score| score.true_probability),
                mse: score.map(|score| score.mse()),
                background_mse: background
                    .and_then(|guess| guess.scores.get(sender))
                    .map(|score| score.mse()),
            })
        });
        let mut exposed: Vec<Exposed> = exposed.collect();
        let gain = |exposed: &Exposed| match exposed.mse.zip(exposed.background_mse) {
            Some((mse, background)) => background - mse,
            None if attack == Attack::Lsda && exposed.error.is_none() => f64::MIN,
            None => exposed.probability - 3.0 * exposed.error.unwrap_or_default(),
        };
        exposed.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
        exposed.truncate(MOST_EXPOSED);
        exposed
    }
}
