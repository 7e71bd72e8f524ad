//! `simulate`: a trace and its truth as files, for other tools or for a later inference.

use std::path::Path;

use mixtrace_common::experiment::{Kind, Study};
use mixtrace_common::simulate;
use mixtrace_report::Export;

use crate::failure::Failure;
use crate::outcome::say;

pub(crate) fn simulate(study: &Study, folder: &Path) -> Result<(), Failure> {
    let [point] = &study.points[..] else {
        return Err(Failure::bad_input(format_args!(
            "a trace is of one experiment, and this sweep has {}: choose one with --set {}=VALUE",
            study.points.len(),
            study.keys.join("=VALUE --set ")
        )));
    };
    if point.experiment.kind == Kind::Disclose {
        return Err(Failure::bad_input("a disclose experiment has no trace: give one of kind \"infer\""));
    }
    let mut export = Export::new(folder);
    let summary = simulate::write(&point.experiment, &mut export).map_err(|error| study.explain(0, error))?;
    let names = export.commit()?.join(", ");
    say(format_args!(
        "{} packets entered and {} were delivered.\n{summary}",
        summary.messages, summary.delivered
    ));
    say(format_args!("\nThe files are in {}: {names}", folder.display()));
    Ok(())
}
