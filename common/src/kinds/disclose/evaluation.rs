//! From the answers to the findings.

use super::findings::{Evaluation, Exposed, Findings, Outcome, Point, Rank, RoundsNeeded};
use super::results::{Checkpoint, Curves, Results};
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

    pub(super) fn curves(&self) -> Curves {
        let point = |attack, rounds| {
            let scores = &self.estimates(attack, rounds)?.scores;
            let found = scores.iter().map(|score| f64::from(u8::from(score.top_found)));
            Some([
                steady_mean(&self.census.steady, scores.iter().map(|score| score.mse()))?,
                steady_mean(&self.census.steady, found)?,
            ])
        };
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
        Curves {
            attacks: Attack::ALL
                .map(|attack| self.census.checkpoints.iter().map(|at| point(attack, at.rounds)).collect()),
            predictions: predictions.collect(),
        }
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
        Some(Findings {
            read: self.census.read.clone(),
            rounds: rounds as u32,
            messages: self.census.messages.iter().sum::<f64>() as u64,
            dummies: self.census.dummies,
            senders: self.census.senders.len() as u32,
            receivers: self.census.receivers.len() as u32,
            steady: self.census.steady.iter().filter(|&&steady| steady).count() as u32,
            all_steady: self.census.all_steady,
            rank,
            replies: self
                .estimates(Attack::Em, rounds)
                .is_some_and(|estimates| estimates.diagnostics.replies),
            evaluation,
            strongest,
            exposed: self.exposed(self.estimates(strongest, rounds)?),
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
        Some(Evaluation {
            attacks,
            background_mse: background.mse,
            background_top_found: background.top_found,
            target_error: self.settings.target_error,
            rounds_needed: predictions.last().and_then(|last| self.rounds_needed(last)),
            predictions,
            repeats: draws.len() as u32,
        })
    }

    fn outcome(&self, attack: Attack, draws: &[&Curves]) -> Option<Outcome> {
        let slot = Attack::ALL.iter().position(|&known| known == attack)?;
        let point = |(index, &Checkpoint { rounds, .. }): (usize, &Checkpoint)| {
            let points = || draws.iter().filter_map(|draw| *draw.attacks[slot].get(index)?);
            let (mse, error) = mean_and_error(points().map(|[mse, _]| mse))?;
            let (top_found, _) = mean_and_error(points().map(|[_, found]| found))?;
            Some(Point { rounds: rounds as u32, mse, error, top_found })
        };
        let mut curve: Vec<Point> = self.census.checkpoints.iter().enumerate().map_while(point).collect();
        let &Point { mse, top_found, .. } = curve.first()?;
        let within = curve.iter().take_while(|point| point.mse <= self.settings.target_error);
        let reached_target = within.last().map(|point| point.rounds);
        curve.reverse();
        Some(Outcome { attack, mse, top_found, reached_target, curve })
    }

    /// The error falls as 1/rounds. The prediction given the inputs is the better start, but it
    /// leaves out the bias of a sender who is not identifiable.
    fn rounds_needed(&self, last: &Predictions) -> Option<RoundsNeeded> {
        let is_unbiased = self.solution(self.census.rounds()).is_some_and(|solution| {
            solution.identifiable.iter().zip(&self.census.steady).all(|(&known, &steady)| known || !steady)
        });
        let (multinomial, max_variance) = if is_unbiased {
            (last.given_multinomial?, last.given_max_variance?)
        } else {
            (last.multinomial?, last.max_variance?)
        };
        // With fewer rounds than senders, no noise is small enough.
        let needed = |mse: f64| {
            ((f64::from(last.rounds) * mse / self.settings.target_error).ceil() as u64)
                .max(self.census.senders.len() as u64)
        };
        Some(RoundsNeeded { multinomial: needed(multinomial), max_variance: needed(max_variance) })
    }

    /// The senders of whom `estimates` learns most beyond the background guess or, with no truth,
    /// whose top contacts stand clearest of their standard errors.
    fn exposed(&self, estimates: &Estimates) -> Vec<Exposed> {
        let background = self.estimates(Attack::Background, self.census.rounds());
        let exposed = estimates.profiles.iter().enumerate().filter_map(|(sender, profile)| {
            let (top, score) = (profile.first()?, estimates.scores.get(sender));
            self.census.steady[sender].then(|| Exposed {
                sender: self.census.senders[sender].clone(),
                messages: self.census.messages[sender] as u64,
                contact: self.census.receivers[top.receiver as usize].clone(),
                probability: top.probability,
                error: top.error,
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
            None => exposed.probability - 3.0 * exposed.error.unwrap_or_default(),
        };
        exposed.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
        exposed.truncate(MOST_EXPOSED);
        exposed
    }
}
