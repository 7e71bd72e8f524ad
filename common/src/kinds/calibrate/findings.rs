//! What a calibration found, and its verdict.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::residuals::Residuals;
use super::scores::{Scores, Trend, bin_of};
use crate::finding::{Finding, Status};
use crate::measure::Measure;
use crate::statistics::beta_quantile;
use crate::wording::{counted, grouped};

/// The largest chance that right probabilities fail.
pub const FALSE_ALARM_RATE: f64 = 0.001;

/// With fewer observations, no residuals can be far enough from 0 to fail.
const FEWEST_OBSERVATIONS: u64 = 32;

/// If a larger share of the observations has no converged posterior, the verdict would be on the others alone.
const MOST_UNCONVERGED: f64 = 0.05;

/// Whether the inferred probabilities are those with which things really happen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// Whether `p_value` is above `false_alarm_rate`, in a calibration that is not inconclusive.
    pub passed: bool,
    /// At most the chance that right probabilities would fit the truth this badly, all checks together.
    pub p_value: f64,
    /// The largest chance that right probabilities fail.
    pub false_alarm_rate: f64,
    /// The check that fits worst.
    pub worst: Check,
    /// The observations analysed.
    pub observations: u64,
    /// The traces simulated to get that many that deliver a message.
    pub draws: u64,
    /// The observations on which the sampler did not converge. They are tested like the others.
    pub unconverged: u64,
    /// The further observations on which inference gave up. They are left out.
    #[serde(default)]
    pub abandoned: u64,
    /// The observations whose posterior is an approximation, which enough of them will show.
    #[serde(default)]
    pub approximate: u64,
    /// The messages in all observations.
    pub messages: u64,
    /// How well the posterior predicts each message's output.
    pub log_score: LogScore,
    /// The probabilities that an input and an output are one message.
    pub link: Reliability,
    /// The probabilities that a sender wrote to a receiver.
    pub contact: Reliability,
}

/// One comparison of predictions with the truth.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The events compared, in words.
    pub events: String,
    /// How many standard errors more often than predicted they happened.
    pub z: f64,
}

/// The mean of -log2 of the probability given to a message's true output, or to its being still
/// inside or lost. Lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogScore {
    /// That of the posterior, in bits.
    pub posterior: f64,
    /// That of a guess that ignores routes and senders' choices.
    pub guess: f64,
    /// The standard error of their difference, given two observations or more.
    pub error: Option<f64>,
}

/// Predicted against observed frequencies, for one kind of pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reliability {
    /// One random pair from each observation, with Beta intervals, as in the paper's Figure 6.
    pub one_pair: Vec<Bin>,
    /// Every pair, with intervals clustered by observation.
    pub all_pairs: Vec<Bin>,
}

/// The pairs whose probability is from `low` up to `high`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    /// The lower edge.
    pub low: f64,
    /// The upper edge.
    pub high: f64,
    /// The pairs.
    pub count: u64,
    /// Those that are really linked.
    pub hits: u64,
    /// Their mean inferred probability, unless there are none.
    pub sampled: Option<f64>,
    /// The lower end of a 95% interval of the real frequency.
    pub ci_low: f64,
    /// Its upper end.
    pub ci_high: f64,
}

impl Bin {
    fn new(
        index: usize,
        bins: usize,
        count: u64,
        hits: u64,
        expected: f64,
        [ci_low, ci_high]: [f64; 2],
    ) -> Self {
        let edge = |index: usize| index as f64 / bins as f64;
        let sampled = (count > 0).then(|| (expected / count as f64).clamp(0.0, 1.0));
        Self { low: edge(index), high: edge(index + 1), count, hits, sampled, ci_low, ci_high }
    }

    /// Whether the interval holds the mean probability, unless the bin is empty. A Beta interval
    /// never holds 0 or 1, so one reaches there if no pair of the bin contradicts it.
    pub fn agrees(&self) -> Option<bool> {
        let low = if self.hits == 0 { 0.0 } else { self.ci_low };
        let high = if self.hits == self.count { 1.0 } else { self.ci_high };
        self.sampled.map(|sampled| (low..=high).contains(&sampled))
    }
}

impl Scores {
    /// The verdict and the figures, unless there are no observations.
    pub fn findings(&self) -> Option<Findings> {
        let observations = self.pairs.iter().flatten().count() as u64;
        let (p_value, worst) = self.worst_check().filter(|_| !self.pairs.is_empty())?;
        let messages = self.messages.max(1) as f64;
        let [posterior, guess] = self.surprise.map(|bits| (bits / messages).max(0.0));
        let ([squares, products, sizes], gain) = (self.gain_moments, guess - posterior);
        let spread = (squares - 2.0 * gain * products + gain * gain * sizes).max(0.0);
        let error = (observations > 1)
            .then(|| (spread * observations as f64 / (observations - 1) as f64).sqrt() / messages);
        let findings = Findings {
            passed: p_value > FALSE_ALARM_RATE,
            p_value,
            false_alarm_rate: FALSE_ALARM_RATE,
            worst,
            observations,
            draws: self.draws,
            unconverged: self.unconverged,
            abandoned: self.pairs.len() as u64 - observations,
            approximate: self.approximate,
            messages: self.messages,
            log_score: LogScore { posterior, guess, error },
            link: self.reliability(0),
            contact: self.reliability(1),
        };
        Some(Findings { passed: findings.status() == Status::Done, ..findings })
    }

    /// Bonferroni's rule, with half of the false alarms allowed to the trends and half to the bins.
    fn worst_check(&self) -> Option<(f64, Check)> {
        let check = |residuals: &Residuals, family: usize, events: String| {
            (2.0 * family as f64 * residuals.p_value(), Check { events, z: residuals.z() })
        };
        let trends = Trend::ALL.iter().zip(&self.trends);
        let mut checks: Vec<_> = trends
            .map(|(trend, residuals)| check(residuals, Trend::ALL.len(), trend.events().to_owned()))
            .collect();
        for (target, bins) in ["links", "contacts"].into_iter().zip(&self.bins) {
            let edge = |index: usize| index as f64 / bins.len() as f64;
            for (index, bin) in bins.iter().enumerate() {
                let events = format!("{target} of probability {:.3} to {:.3}", edge(index), edge(index + 1));
                checks.push(check(&bin.residuals, 2 * bins.len(), events));
            }
        }
        let (p_value, worst) = checks.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((p_value.min(1.0), worst))
    }

    fn reliability(&self, target: usize) -> Reliability {
        let bins = self.bins[target].len();
        let mut sums = vec![(0, 0, 0.0); bins];
        for pair in self.pairs.iter().flatten().map(|pairs| pairs[target]) {
            let (count, hits, expected) = &mut sums[bin_of(pair.probability, bins)];
            *count += 1;
            *hits += u64::from(pair.linked);
            *expected += pair.probability;
        }
        let one_pair = sums.into_iter().enumerate().map(|(index, (count, hits, expected))| {
            let interval =
                [0.025, 0.975].map(|p| beta_quantile((hits + 1) as f64, (count - hits + 1) as f64, p));
            Bin::new(index, bins, count, hits, expected, interval)
        });
        let all_pairs = self.bins[target].iter().enumerate().map(|(index, bin)| {
            let end = |side: f64| (bin.hits as f64 + side * bin.residuals.margin()) / bin.count.max(1) as f64;
            Bin::new(
                index,
                bins,
                bin.count,
                bin.hits,
                bin.expected,
                [-1.0, 1.0].map(|side| end(side).clamp(0.0, 1.0)),
            )
        });
        Reliability { one_pair: one_pair.collect(), all_pairs: all_pairs.collect() }
    }
}

/// The bins that agree, and those that have any pairs.
fn agreement(bins: &[Bin]) -> String {
    let verdicts = || bins.iter().filter_map(Bin::agrees);
    format!("{} of {}", verdicts().filter(|&agrees| agrees).count(), verdicts().count())
}

impl Findings {
    /// Why there is no verdict, and the cure.
    fn doubt(&self) -> Option<String> {
        let (unsound, all) = (
            self.unconverged.saturating_add(self.abandoned),
            self.observations.saturating_add(self.abandoned),
        );
        if unsound as f64 > MOST_UNCONVERGED * all as f64 {
            Some(format!(
                "inference did not converge on {} of {}. Raise sampler.max_sweeps, ask for less precision, or \
                 calibrate on smaller traces.",
                grouped(unsound),
                counted(all, "observation")
            ))
        } else {
            let count = counted(self.observations, "observation");
            (self.observations < FEWEST_OBSERVATIONS)
                .then(|| format!("no fault can be found in {count}. Use some hundreds."))
        }
    }

    fn write_verdict(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { observations, worst, p_value, .. } = self;
        let misfit = format!(
            "{} happened {} often than their probabilities say, by {:.1} standard errors.",
            worst.events,
            if worst.z > 0.0 { "more" } else { "less" },
            worst.z.abs()
        );
        match (self.doubt(), *p_value > self.false_alarm_rate) {
            (Some(doubt), true) => return write!(f, "The calibration is INCONCLUSIVE: {doubt}"),
            (Some(doubt), false) => {
                return write!(f, "The calibration is INCONCLUSIVE: {doubt} As it is, {misfit}");
            }
            (None, true) => write!(
                f,
                "The calibration passed: in {observations} observations, links and contacts happened as often as \
                 their probabilities say (p = {p_value:.3})."
            )?,
            (None, false) => write!(f, "The calibration FAILED: in {observations} observations, {misfit}")?,
        }
        write!(f, " Right probabilities fail at most {}% of the time.", 100.0 * self.false_alarm_rate)?;
        if self.approximate > 0 {
            write!(f, " These are approximate in {}.", counted(self.approximate, "observation"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_verdict(f)?;
        if self.observations == 0 {
            return Ok(());
        }
        f.write_str("\n\n")?;
        let (link, contact) = (&self.link, &self.contact);
        write!(
            f,
            "Bins within their 95% intervals, with one pair from each observation: {} for links and {} for \
             contacts. With all pairs: {} and {}.",
            agreement(&link.one_pair),
            agreement(&contact.one_pair),
            agreement(&link.all_pairs),
            agreement(&contact.all_pairs),
        )?;
        let LogScore { posterior, guess, error } = self.log_score;
        write!(
            f,
            " The log score is {posterior:.3} bits a message, against {guess:.3} for a guess that ignores routes"
        )?;
        match error {
            Some(error) => write!(f, " (lower is better; standard error of the difference {error:.3}).")?,
            None => write!(f, " (lower is better).")?,
        }
        let traces = self.observations.saturating_add(self.abandoned);
        if self.draws > traces {
            write!(f, " It took {} draws to get {traces} traces that deliver anything.", self.draws)?;
        }
        if self.unconverged > 0 {
            write!(
                f,
                " Inference did not converge on {}, tested like the rest.",
                counted(self.unconverged, "observation")
            )?;
        }
        if self.abandoned > 0 {
            write!(f, " It gave up on {}, left out.", counted(self.abandoned, "observation"))?;
        }
        Ok(())
    }
}

impl Finding for Findings {
    fn status(&self) -> Status {
        match self.doubt() {
            Some(_) => Status::Inconclusive,
            None if self.passed => Status::Done,
            None => Status::CalibrationFailed,
        }
    }

    fn caveats(&self) -> Vec<String> {
        let counts = [
            (self.approximate, "approximate"),
            (self.unconverged, "not converged"),
            (self.abandoned, "left out"),
        ];
        let present = counts.into_iter().filter(|&(count, _)| count > 0);
        present.map(|(count, what)| format!("{} {what}", counted(count, "observation"))).collect()
    }

    fn measures(&self) -> Vec<(Measure, Option<f64>)> {
        vec![
            (Measure::LogScore, Some(self.log_score.posterior)),
            (Measure::GuessLogScore, Some(self.log_score.guess)),
            (Measure::PValue, Some(self.p_value)),
        ]
    }
}
