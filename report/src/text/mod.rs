//! A summary in plain words, for the terminal and the top of the report.

mod comparison;

use std::fmt;

use mixtrace_common::kinds::Findings;
use mixtrace_common::measure::Measure;
use mixtrace_common::wording::{grouped, number, optional, shortened};

pub(crate) use self::comparison::{Comparison, Group, LATENCY, Spread, plain};
use crate::summary::{Outcome, Summary};
use mixtrace_common::finding::Status;

/// The most rows of a sweep that the terminal shows.
const MOST_ROWS: usize = 40;

impl Summary {
    /// What a reader must know before trusting any number.
    pub(crate) fn warning(&self) -> Option<String> {
        let stamp = self.status.stamp()?;
        let unsound = self.points.iter().filter(|point| point.status != Status::Done).count();
        let (have, planned) = (self.points.len(), self.planned);
        let reason = match self.status {
            Status::Partial if planned > 1 => format!(
                "the run has not finished. {have} of its {planned} points have results so far. \
                 The command that began it resumes it."
            ),
            Status::Partial => "the run has not finished. The command that began it resumes it.".to_owned(),
            _ if planned > 1 => format!("{unsound} of the {planned} points cannot be trusted."),
            Status::NotConverged => "the chains had not agreed when their budget ran out.".to_owned(),
            _ => "the probabilities do not match what happened.".to_owned(),
        };
        Some(format!("{stamp}: {reason}"))
    }

    /// The values at `point` of the swept keys whose positions are `wanted`.
    pub(crate) fn describe(&self, point: &Outcome, wanted: impl Fn(usize) -> bool) -> String {
        let pairs =
            self.swept.iter().zip(&point.values).enumerate().filter(|(position, _)| wanted(*position));
        let pairs = pairs.map(|(_, (key, value))| format!("{key} = {}", shortened(&plain(value), 60)));
        pairs.collect::<Vec<_>>().join(", ")
    }

    /// How far the main measure ranges over a sweep.
    pub(crate) fn range(&self, comparison: &Comparison<'_>) -> String {
        let count = grouped(self.points.len() as u64);
        let main = comparison.measures.first().copied();
        let measure = main.map_or("", Measure::label);
        let means = comparison.groups.iter().filter_map(|group| Some((group.spread(main?)?.mean, group)));
        let mut means: Vec<_> = means.collect();
        means.sort_by(|a, b| a.0.total_cmp(&b.0));
        let at = |&(mean, group): &(f64, &Group<'_>)| {
            format!(
                "{} at {}",
                number(mean),
                self.describe(group.points[0], |key| comparison.keys.contains(&key))
            )
        };
        let calibrates = self.points.iter().all(|point| matches!(point.findings, Findings::Calibrate(_)));
        let verdict = if calibrates && self.status == Status::Done { "No calibration failed. " } else { "" };
        match &means[..] {
            [] => "No point of the sweep has a result to compare.".to_owned(),
            [only] => format!("{verdict}The {measure} is {}.", at(only)),
            [least, .., most] => {
                format!(
                    "{verdict}Over the {count} points, the {measure} ranges from {}, to {}.",
                    at(least),
                    at(most)
                )
            }
        }
    }

    /// The headings and the rows of a table of `measures`. Headings of numbers start with `#`.
    pub(crate) fn grid(
        &self,
        comparison: &Comparison<'_>,
        measures: &[Measure],
        most: usize,
    ) -> Vec<Vec<String>> {
        let mut headings: Vec<_> = comparison.keys.iter().map(|&key| self.swept[key].clone()).collect();
        headings.extend(measures.iter().map(|measure| format!("#{}", measure.label())));
        let has_range = comparison.has_seeds() && !measures.is_empty();
        if has_range {
            headings.insert(comparison.keys.len() + 1, "#range over seeds".to_owned());
        }
        headings.extend((self.status != Status::Done).then(|| "status".to_owned()));
        let row = |group: &Group<'_>| {
            let mut row: Vec<_> =
                comparison.keys.iter().map(|&key| shortened(&plain(group.value(key)), 60)).collect();
            row.extend(
                measures.iter().map(|&measure| optional(group.spread(measure).map(|spread| spread.mean))),
            );
            if has_range {
                let range = |Spread { least, most, .. }| format!("{} to {}", number(least), number(most));
                row.insert(
                    comparison.keys.len() + 1,
                    group.spread(measures[0]).map(range).unwrap_or_default(),
                );
            }
            row.extend(
                (self.status != Status::Done).then(|| group.status().stamp().unwrap_or("done").to_owned()),
            );
            row
        };
        [headings].into_iter().chain(comparison.groups.iter().take(most).map(row)).collect()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The words of a single unsound result carry their own warning.
        if let Some(warning) = self.warning().filter(|_| self.partial || !self.swept.is_empty()) {
            writeln!(f, "{warning}\n")?;
        }
        if self.swept.is_empty() || self.points.is_empty() {
            return self
                .points
                .iter()
                .try_for_each(|point| writeln!(f, "{}", point.findings.to_string().trim_end()));
        }
        let comparison = Comparison::of(self);
        writeln!(f, "{}\n", self.range(&comparison))?;
        let brief = |(rank, name): &(usize, Measure)| *rank == 0 || *name == LATENCY;
        let measures: Vec<_> =
            comparison.measures.iter().copied().enumerate().filter(brief).map(|m| m.1).collect();
        let mut grid = self.grid(&comparison, &measures, MOST_ROWS);
        grid[0].iter_mut().for_each(|heading| *heading = heading.trim_start_matches('#').to_owned());
        let width = |column: usize| grid.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for row in &grid {
            let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}  ", width(column)));
            writeln!(f, "{}", cells.collect::<String>().trim_end())?;
        }
        if comparison.groups.len() > MOST_ROWS {
            writeln!(f, "... sweep.csv has the other {} rows.", comparison.groups.len() - MOST_ROWS)?;
        }
        Ok(())
    }
}
