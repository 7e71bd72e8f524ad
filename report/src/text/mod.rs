//! A summary in plain words, for the terminal and the top of the report.

mod comparison;
mod setting;
mod trend;

use std::fmt;

use mixtrace_common::experiment::Label;
use mixtrace_common::finding::Status;
use mixtrace_common::kinds::Findings;
use mixtrace_common::measure::Measure;
use mixtrace_common::wording::{listed, optional, shortened};

pub(crate) use self::comparison::{COSTS, Comparison, Factor, Group, PEOPLE};
pub(crate) use self::setting::Setting;
pub(crate) use self::trend::Trend;
use crate::summary::{Outcome, Summary};

/// The most rows of a sweep that the terminal shows.
const MOST_ROWS: usize = 40;

/// The letters after which a heading in the terminal goes on in another line.
const HEADING_WIDTH: usize = 14;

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
            Status::NotConverged => "the computation had not settled when its budget ran out.".to_owned(),
            Status::CalibrationFailed => "the probabilities do not match what happened.".to_owned(),
            Status::Inconclusive | Status::Done => "this run does not settle the question.".to_owned(),
        };
        Some(format!("{stamp}: {reason}"))
    }

    /// The swept values at `point`, in words.
    pub(crate) fn describe(&self, point: &Outcome) -> String {
        let phrases = self.swept.iter().zip(&point.values).map(|(key, value)| Label::of(key).phrase(value));
        listed(&phrases.map(|phrase| shortened(&phrase, 80)).collect::<Vec<_>>())
    }

    /// What a sweep found, a line for each thing.
    pub(crate) fn finding(&self, comparison: &Comparison<'_>) -> String {
        let calibrates = self.points.iter().all(|point| matches!(point.findings, Findings::Calibrate(_)));
        let verdict = if calibrates && self.status == Status::Done { "No calibration failed.\n" } else { "" };
        format!("{verdict}{}", comparison.finding())
    }
}

impl Comparison<'_> {
    /// The headings and the rows of a table of `measures`. Headings of numbers start with `#`.
    pub(crate) fn grid(&self, measures: &[Measure], most: usize) -> Vec<Vec<String>> {
        type Column<'a> = (String, Box<dyn Fn(&Group<'_>) -> String + 'a>);
        let mut columns: Vec<Column<'_>> = Vec::new();
        for (position, factor) in self.factors.iter().enumerate() {
            columns.push((
                factor.label.name.clone(),
                Box::new(move |group| factor.value(group.levels[position])),
            ));
        }
        if self.groups.iter().any(|group| group.winner().is_some()) {
            columns.push(("best design".to_owned(), Box::new(|group| group.winner().unwrap_or_default())));
        }
        for (rank, &measure) in measures.iter().enumerate() {
            let spell = move |value| measure.unit().spell(value);
            let mean = move |group: &Group<'_>| match (group.mean(measure), group.lower_bound(measure)) {
                (Some(mean), _) => spell(mean),
                (None, bound) => bound.map_or(optional(None), |bound| format!("over {}", spell(bound))),
            };
            columns.push((format!("#{}", measure.noun()), Box::new(mean)));
            if rank == 0 && self.has_seeds() {
                let range = move |group: &Group<'_>| {
                    let ends = group.spread(measure).map(|spread| [spread.least, spread.most].map(spell));
                    ends.map(|[least, most]| trend::span(&least, &most)).unwrap_or_default()
                };
                columns.push(("#range over seeds".to_owned(), Box::new(range)));
            }
        }
        if self.groups.iter().any(|group| !group.caveats.is_empty()) {
            let caveats = |group: &Group<'_>| group.caveats.iter().cloned().collect::<Vec<_>>().join("; ");
            columns.push(("caveats".to_owned(), Box::new(caveats)));
        }
        let rows =
            self.groups.iter().take(most).map(|group| columns.iter().map(|column| column.1(group)).collect());
        [columns.iter().map(|column| column.0.clone()).collect()].into_iter().chain(rows).collect()
    }
}

/// `grid` in columns, with its headings over several lines.
fn write_grid(f: &mut fmt::Formatter<'_>, grid: &[Vec<String>]) -> fmt::Result {
    let broken = |heading: &String| {
        let mut lines: Vec<String> = Vec::new();
        for word in heading.trim_start_matches('#').split(' ') {
            match lines.last_mut().filter(|line| line.len() + word.len() < HEADING_WIDTH) {
                Some(line) => line.extend([" ", word]),
                None => lines.push(word.to_owned()),
            }
        }
        lines
    };
    let headings: Vec<_> = grid[0].iter().map(broken).collect();
    let depth = headings.iter().map(Vec::len).max().unwrap_or(0);
    let part = |lines: &Vec<String>, row: usize| {
        (row + lines.len()).checked_sub(depth).map(|line| lines[line].clone())
    };
    let top =
        (0..depth).map(|row| headings.iter().map(|lines| part(lines, row).unwrap_or_default()).collect());
    let rows: Vec<Vec<String>> = top.chain(grid[1..].iter().cloned()).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        let cells = row.iter().enumerate().map(|(column, cell)| match grid[0][column].starts_with('#') {
            true => format!("{cell:>0$}  ", width(column)),
            false => format!("{cell:0$}  ", width(column)),
        });
        writeln!(f, "{}", cells.collect::<String>().trim_end())?;
    }
    Ok(())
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
        writeln!(f, "{}\n", self.finding(&comparison))?;
        write_grid(f, &comparison.grid(&comparison.told(), MOST_ROWS))?;
        if comparison.groups.len() > MOST_ROWS {
            writeln!(f, "... sweep.csv has the other {} rows.", comparison.groups.len() - MOST_ROWS)?;
        }
        Ok(())
    }
}
