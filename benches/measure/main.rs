//! Measures the release binary, and prints one Markdown table of measures, targets and results.
//!
//! `cargo bench -- [--quick] [FILTER]...` runs the cases whose names contain any filter.

mod captures;
mod cluster;
mod disclosure;
mod harness;
mod inference;
mod library;
mod shares;

use std::process::ExitCode;

use clap::Parser;

use crate::harness::{Bench, Case};

/// The cases of each area.
const AREAS: &[&[Case]] =
    &[inference::CASES, library::CASES, captures::CASES, disclosure::CASES, cluster::CASES, shares::CASES];

/// Measures the speed and memory of mixtrace.
#[derive(Parser)]
struct Options {
    /// Runs only the cases whose names contain one of these
    filters: Vec<String>,
    /// Uses small sizes, which show that the cases work but are no measure of the targets
    #[arg(long)]
    quick: bool,
    /// Lists the cases
    #[arg(long)]
    list: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let coordinate = || Some(cluster::coordinate_if_asked()?.map(|()| ExitCode::SUCCESS));
    if let Some(outcome) = harness::meter_if_asked().or_else(coordinate) {
        return outcome.inspect_err(|error| eprintln!("{error}")).unwrap_or(ExitCode::FAILURE);
    }
    let Options { filters, quick, list, .. } = Options::parse();
    let wanted = |(name, _): &&Case| filters.is_empty() || filters.iter().any(|part| name.contains(part));
    let cases: Vec<_> = AREAS.iter().copied().flatten().filter(wanted).collect();
    if cases.is_empty() {
        eprintln!("No case has such a name. --list shows them.");
        return ExitCode::FAILURE;
    }
    if list {
        cases.iter().for_each(|(name, _)| println!("{name}"));
        return ExitCode::SUCCESS;
    }
    let mut table = String::from("| measure | target | result |\n| --- | --- | --- |\n");
    let mut status = ExitCode::SUCCESS;
    for (name, case) in cases {
        eprintln!("{name}");
        if let Err(error) = Bench::new(quick, &mut table).and_then(|mut bench| case(&mut bench)) {
            eprintln!("{name} failed: {error}");
            table.push_str(&format!("| {name} | | **failed to run** |\n"));
            status = ExitCode::FAILURE;
        }
    }
    println!("\n{table}\n{}", harness::machine());
    if quick {
        println!("These are the quick sizes, so no result was held against its target.");
    }
    status
}
