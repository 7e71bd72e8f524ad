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
    let facts = simulate::write(&point.experiment, &mut export).map_err(|error| study.explain(0, error))?;
    let names = export.commit()?.join(", ");
    say(format_args!("{} messages entered and {} were delivered.\n{facts}", facts.messages, facts.delivered));
    say(format_args!("\nThe files are in {}: {names}", folder.display()));
    Ok(())
}
