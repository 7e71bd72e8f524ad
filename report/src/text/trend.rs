//! What rises with what in a sweep.

use std::collections::BTreeMap;

use mixtrace_common::kinds::Findings;
use mixtrace_common::measure::{Measure, Unit};
use mixtrace_common::wording::{grouped, listed};

use super::comparison::{Comparison, Group, PEOPLE};

/// A change that is not worth a word: this many bits, this share of the value, or this many standard errors.
const SLIGHT_BITS: f64 = 0.05;
const SLIGHT_SHARE: f64 = 0.05;
const SLIGHT_ERRORS: f64 = 3.0;

/// With one seed there is no standard error, and chance alone moves a median latency by this share.
const UNSEEDED_SHARE: f64 = 0.15;

/// Fewer bits than this leave the adversary in no doubt.
const CERTAIN: f64 = 0.005;

/// The most swept keys that get a sentence each, and the most caveats.
const MOST_TOLD: usize = 4;

/// One measure along one swept key.
pub(crate) struct Trend {
    /// Each level at which it is known, with its mean over the other keys and the seeds.
    means: Vec<(usize, f64)>,
    /// The greatest difference that means nothing.
    slight: f64,
    /// Whether it rises from end to end at some values of the other keys, and falls at others.
    is_mixed: bool,
}

impl Trend {
    pub(crate) fn of(comparison: &Comparison<'_>, factor: usize, measure: Measure) -> Self {
        let mut lines: BTreeMap<Vec<usize>, BTreeMap<usize, f64>> = BTreeMap::new();
        let (mut squares, mut freedom, mut count) = (0.0, 0, 0);
        for (group, spread) in
            comparison.groups.iter().filter_map(|group| Some((group, group.spread(measure)?)))
        {
            let mut others = group.levels.clone();
            let level = others.remove(factor);
            lines.entry(others).or_default().insert(level, spread.mean);
            (squares, freedom, count) = (squares + spread.squares, freedom + spread.count - 1, count + 1);
        }
        // A line with gaps would put the effect of the other keys into the means.
        let longest = lines.values().max_by_key(|line| line.len()).cloned().unwrap_or_default();
        lines.retain(|_, line| line.keys().eq(longest.keys()));
        let mean = |level: &usize| lines.values().map(|line| line[level]).sum::<f64>() / lines.len() as f64;
        let means: Vec<_> = longest.keys().map(|level| (*level, mean(level))).collect();

        let seeds = (freedom + count) as f64 / count.max(1) as f64;
        let error = if freedom == 0 { 0.0 } else { (2.0 * squares / freedom as f64 / seeds).sqrt() };
        let slight = |size: f64, lines: usize| {
            let share = if freedom == 0 { UNSEEDED_SHARE } else { SLIGHT_SHARE };
            let floor = if measure.unit() == Unit::Bits { SLIGHT_BITS } else { share * size };
            floor.max(SLIGHT_ERRORS * error / (lines as f64).sqrt())
        };
        let goes = |sign: f64| {
            let ends = lines.values().filter_map(|line| line.values().next().zip(line.values().next_back()));
            ends.into_iter().any(|(first, last)| sign * (last - first) > 2.0 * slight(first.max(*last), 1))
        };
        let size = means.iter().map(|mean| mean.1.abs()).fold(0.0, f64::max);
        Self { slight: slight(size, lines.len()), is_mixed: goes(1.0) && goes(-1.0), means }
    }

    fn extremes(&self) -> Option<[(usize, f64); 2]> {
        let by_mean = |a: &&(usize, f64), b: &&(usize, f64)| a.1.total_cmp(&b.1);
        Some([*self.means.iter().min_by(by_mean)?, *self.means.iter().max_by(by_mean)?])
    }

    /// How far the measure ranges along the key.
    pub(crate) fn reach(&self) -> f64 {
        self.extremes().map_or(0.0, |[least, most]| most.1 - least.1)
    }

    fn is_flat(&self) -> bool {
        !self.is_mixed && self.reach() <= self.slight
    }

    /// What the measure does, as in `rises from 1.50 bits to 9.31 bits`.
    fn words(&self, comparison: &Comparison<'_>, factor: usize, unit: Unit) -> Option<String> {
        let factor = &comparison.factors[factor];
        let [least, most] = self.extremes()?;
        let (low, high) = (unit.spell(least.1), unit.spell(most.1));
        let (first, last) = (self.means[0], self.means[self.means.len() - 1]);
        let keeps = |sign: f64| {
            let mut peak = f64::NEG_INFINITY;
            sign * (last.1 - first.1) > self.slight
                && self.means.iter().all(|mean| {
                    peak = peak.max(sign * mean.1);
                    peak - sign * mean.1 <= self.slight
                })
        };
        let end = |(level, mean): (usize, f64), expected: usize| match level == expected {
            true => unit.spell(mean),
            false => format!("{} (at {})", unit.spell(mean), factor.value(level)),
        };
        let course = format!("from {}", span(&end(first, 0), &end(last, factor.levels.len() - 1)));
        Some(match factor.sizes {
            _ if self.means.len() == 1 => format!("is known only at {}", factor.value(first.0)),
            _ if self.is_flat() && low == high => format!("stays at {low}"),
            _ if self.is_flat() => format!("stays at {}", span(&low, &high)),
            Some(_) if self.is_mixed => {
                "rises at some values of the other keys and falls at others".to_owned()
            }
            Some(_) if keeps(1.0) => format!("rises {course}"),
            Some(_) if keeps(-1.0) => format!("falls {course}"),
            _ => {
                format!(
                    "ranges from {low} (at {}) to {high} (at {})",
                    factor.value(least.0),
                    factor.value(most.0)
                )
            }
        })
    }
}

/// Two values with their units, as in `1.50 to 9.31 bits`.
pub(super) fn span(from: &str, to: &str) -> String {
    match (from.split_once(' '), to.split_once(' ')) {
        (Some((number, unit)), Some((_, same))) if unit == same => format!("{number} to {to}"),
        _ => format!("{from} to {to}"),
    }
}

impl Comparison<'_> {
    /// What the sweep found, a line for each thing.
    pub(crate) fn finding(&self) -> String {
        let Some(&main) = self.measures.first() else {
            return ["No point of the sweep has a result to compare.".to_owned()]
                .into_iter()
                .chain(self.warnings())
                .collect::<Vec<_>>()
                .join("\n");
        };
        let varying = self.varying();
        let mut sentences: Vec<_> =
            varying.iter().take(MOST_TOLD).map(|&factor| self.along(factor)).collect();
        if varying.len() > 1 {
            sentences.push("Each of these is a mean over the other keys.".to_owned());
        }
        if varying.len() != 1 {
            sentences.extend(self.range(main));
        }
        for (side, who) in ["receiver", "sender"].into_iter().enumerate() {
            let is_certain = |findings: &Findings| {
                let Findings::Infer(found) = findings else { return false };
                [&found.receiver_anonymity, &found.sender_anonymity][side]
                    .as_ref()
                    .is_some_and(|bits| bits.max < CERTAIN)
            };
            if self.groups.iter().flat_map(|group| &group.points).all(|point| is_certain(&point.findings)) {
                sentences.push(format!("At every point, every {who} is certain."));
            }
        }
        sentences.extend(self.warnings());
        sentences.join("\n")
    }

    fn along(&self, position: usize) -> String {
        let factor = &self.factors[position];
        let told = self.told();
        let mut clauses: Vec<String> = Vec::new();
        for (rank, &measure) in told.iter().enumerate() {
            let trend = Trend::of(self, position, measure);
            let is_the_key = measure == Measure::Overhead && factor.key.starts_with("traffic.cover");
            let is_told = rank == 0 || PEOPLE.contains(&measure) || !(trend.is_flat() || is_the_key);
            let Some(words) = trend.words(self, position, measure.unit()).filter(|_| is_told) else {
                continue;
            };
            let follows_entropy = clauses.first().is_some_and(|first| first.starts_with("the mean entropy"));
            clauses.push(match measure.noun().strip_prefix("mean entropy ").filter(|_| follows_entropy) {
                Some(over) => format!("that {over} {words}"),
                None => format!("the {} {words}", measure.noun()),
            });
        }
        let (name, last) = (&factor.label.name, factor.levels.len() - 1);
        let opening = match factor.sizes {
            Some(_) => format!("With the {name} going from {}", span(&factor.value(0), &factor.value(last))),
            None => format!("Over {} choices of {name}", grouped(last as u64 + 1)),
        };
        format!("{opening}, {}.", listed(&clauses))
    }

    /// Where `main` is least and greatest, with the anonymity of people there.
    fn range(&self, main: Measure) -> Option<String> {
        let means = || self.groups.iter().filter_map(|group| Some((group.mean(main)?, group)));
        let every: Vec<_> = (0..self.factors.len()).collect();
        let at = |(mean, group): (f64, &Group<'_>)| {
            let people = PEOPLE.iter().filter(|&&measure| measure != main).filter_map(|&measure| {
                Some(format!(
                    "{} {}",
                    measure.unit().spell(group.mean(measure)?),
                    measure.noun().strip_prefix("mean entropy ")?
                ))
            });
            let people = Some(listed(&people.collect::<Vec<_>>())).filter(|words| !words.is_empty());
            let beside = people.map(|words| format!(" ({words})")).unwrap_or_default();
            format!("{}{beside} at {}", main.unit().spell(mean), self.describe(group, &every))
        };
        let least = means().min_by(|a, b| a.0.total_cmp(&b.0))?;
        let most = means().max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(match means().count() {
            1 => format!("The {} is {}.", main.noun(), at(least)),
            _ => format!("In all, the {} ranges from {}, to {}.", main.noun(), at(least), at(most)),
        })
    }

    /// A sentence for each caveat, which says where it holds.
    fn warnings(&self) -> Vec<String> {
        let (caveats, varying) = (self.caveats(), self.varying());
        let warning = |(caveat, groups): (&&str, &Vec<&Group<'_>>)| {
            let place = match groups.len() {
                all if all == self.groups.len() => "every point".to_owned(),
                1 | 2 => groups
                    .iter()
                    .map(|group| self.describe(group, &varying))
                    .collect::<Vec<_>>()
                    .join(", and at "),
                some => format!("{} of the {} rows", grouped(some as u64), grouped(self.groups.len() as u64)),
            };
            format!("Caveat at {place}: {caveat}.")
        };
        let more = (caveats.len() > MOST_TOLD).then(|| "The table has more caveats.".to_owned());
        caveats.iter().take(MOST_TOLD).map(warning).chain(more).collect()
    }
}
