//! `check`: everything that can be known of an experiment short of running it.

use mixtrace_common::experiment::Study;
use mixtrace_common::kinds;

use crate::failure::Failure;
use crate::outcome::say;

/// The most points that are listed. All are checked.
const MOST_LISTED: usize = 100;

/// Reads and checks every input, and gives the number of tasks that each point begins with.
fn first_waves(study: &Study) -> Result<Vec<usize>, Failure> {
    study.digests()?;
    let tasks = study.points.iter().enumerate().map(|(index, point)| {
        let wave = kinds::plan(&point.experiment).and_then(|mut analysis| analysis.next_wave());
        Ok(wave.map_err(|error| study.explain(index, error))?.len())
    });
    tasks.collect()
}

pub(crate) fn check(study: &Study) -> Result<(), Failure> {
    let tasks = first_waves(study)?;
    let mut lines = String::new();
    for (index, &count) in tasks.iter().enumerate().take(if study.keys.is_empty() { 0 } else { MOST_LISTED })
    {
        lines.push_str(&format!("{:4}. {}: {}\n", index + 1, study.describe(index), counted(count, "task")));
    }
    if study.points.len() > MOST_LISTED {
        lines.push_str(&format!("      and {} more\n", study.points.len() - MOST_LISTED));
    }
    say(format_args!(
        "{lines}{} is valid. It has {}, and begins with {}; their answers decide whether more follow.",
        study.file().display(),
        counted(study.points.len(), "point"),
        counted(tasks.iter().sum(), "task"),
    ));
    Ok(())
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
