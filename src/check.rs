//! `check`: everything that can be known of an experiment short of running it.

use mixtrace_common::experiment::Study;
use mixtrace_common::kinds;
use mixtrace_common::wording::counted;

use crate::failure::Failure;
use crate::outcome::say;

/// The most points that are listed. All are checked.
const MOST_LISTED: usize = 100;

pub(crate) fn check(study: &Study) -> Result<(), Failure> {
    study.digests()?;
    let mut lines = String::new();
    for (index, point) in study.points.iter().enumerate() {
        let outline = kinds::check(&point.experiment).map_err(|error| study.explain(index, error))?;
        if study.keys.is_empty() {
            lines = format!("To run: {outline}.\n");
        } else if index < MOST_LISTED {
            lines.push_str(&format!("{:4}. {}: {outline}\n", index + 1, study.describe(index)));
        }
    }
    if study.points.len() > MOST_LISTED {
        lines.push_str(&format!("      and {} more\n", study.points.len() - MOST_LISTED));
    }
    let points = counted(study.points.len() as u64, "point");
    say(format_args!("{lines}{} is valid. It has {points}.", study.file().display()));
    Ok(())
}
