//! `status`: how far a run has come.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use indicatif::HumanCount;
use mixtrace_coordinator::{Error, State, Status};

use super::progress::{counts, time_left};
use crate::failure::Failure;
use crate::outcome::say;

const WORKERS_LISTED: usize = 20;

#[derive(Args)]
pub(crate) struct StatusArgs {
    /// The folder of the run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Prints one JSON object, with every worker
    #[arg(long)]
    json: bool,
}

pub(crate) fn status(args: &StatusArgs) -> Result<ExitCode, Failure> {
    let status = Status::read(&args.folder).map_err(|error| match error {
        Error::Storage { source, .. }
            if matches!(source.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
        {
            Failure::bad_input(format!(
                "{}: no run is here: name the folder that a run wrote to",
                args.folder.display()
            ))
        }
        error => error.into(),
    })?;
    say(if args.json {
        serde_json::to_string_pretty(&status).map_err(Failure::other)?
    } else {
        describe(&status)
    });
    Ok(ExitCode::SUCCESS)
}

fn describe(status: &Status) -> String {
    let mut lines = vec![
        match status.state {
            State::Running => format!("Running on {} as process {}.", status.host, status.pid),
            State::Stopped => "Stopped. The command that started the run resumes it.".to_owned(),
            State::Failed => format!("Failed: {}", status.error.as_deref().unwrap_or_default()),
            State::Finished => "Finished.".to_owned(),
        },
        format!("Done: {} ({} from earlier runs).", counts(status), HumanCount(status.tasks_reused)),
    ];
    match (status.state, time_left(status)) {
        (State::Running, Some(left)) => lines.push(format!("Time left: about {left}.")),
        (State::Running, None) => lines.push("Time left: unknown.".to_owned()),
        (State::Stopped, Some(left)) => lines.push(format!("Time left: about {left}, at its last pace.")),
        _ => {}
    }
    if status.state == State::Running {
        let threads: usize = status.workers.iter().map(|worker| worker.threads).sum();
        lines.push(format!("Workers: {}. Threads: {threads}.", status.workers.len()));
        lines.extend(status.workers.iter().take(WORKERS_LISTED).map(|worker| {
            let (name, done) = (&worker.name, HumanCount(worker.tasks_done));
            format!("  {name}: threads {}, tasks held {}, done {done}", worker.threads, worker.tasks_held)
        }));
        if status.workers.len() > WORKERS_LISTED {
            lines.push("  (--json lists them all)".to_owned());
        }
    }
    lines.join("\n")
}
