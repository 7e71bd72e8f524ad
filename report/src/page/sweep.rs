//! The top of a sweep's page: its finding, its figures and its table.

use maud::{Markup, html};
use mixtrace_common::measure::Measure;
use mixtrace_common::wording::{grouped, harmless};

use super::parts::{Figures, table};
use super::sweep_figures::{Against, Plot};
use crate::summary::Summary;
use crate::text::{COSTS, Comparison, PEOPLE, Trend};

/// The most rows in the table.
const MOST_ROWS: usize = 400;

/// The most swept keys that the main measure is drawn against. Each such figure holds every point.
const MOST_KEYS: usize = 6;

/// A sweep with more rows than this has figures only of its leading measures.
const MOST_FOR_ALL_MEASURES: usize = 5000;

pub(super) fn overview(summary: &Summary, comparison: &Comparison<'_>, figures: &mut Figures) -> Markup {
    let mut grid = comparison.grid(&comparison.told(), MOST_ROWS).into_iter();
    let headings = grid.next().unwrap_or_default();
    let varying = comparison.varying();
    let strongest = |measure: Measure| {
        let reaches = varying.iter().map(|&factor| (Trend::of(comparison, factor, measure).reach(), factor));
        reaches.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, factor)| factor)
    };
    let headline = headline(comparison);
    let mut plots = Vec::new();
    for measures in &headline {
        let keys = varying.iter().take(MOST_KEYS).map(|&factor| (factor, Against::Key));
        let costs = COSTS.into_iter().filter(|cost| comparison.measures[1..].contains(cost));
        let costs = costs.filter_map(|cost| Some((strongest(cost)?, Against::Cost(cost))));
        plots.extend(keys.chain(costs).map(|(along, against)| Plot { comparison, measures, along, against }));
    }
    let others = comparison.measures.iter().filter(|measure| !headline.concat().contains(measure));
    let others = others.filter(|_| comparison.groups.len() <= MOST_FOR_ALL_MEASURES);
    let others: Vec<_> = others.filter_map(|measure| Some((measure, strongest(*measure)?))).collect();
    html! {
        div.finding { @for line in harmless(&summary.finding(comparison)).lines() { p { (line) } } }
        @for plot in &plots { (plot.add_to(figures)) }
        h3 { "The points side by side" }
        (table(&headings, grid))
        p.note {
            @if comparison.has_seeds() { "Each number is a mean over seeds. " }
            @if comparison.groups.len() > MOST_ROWS {
                "These are the first " (MOST_ROWS) " of " (grouped(comparison.groups.len() as u64)) " rows. "
            }
            "sweep.csv has every measure of every point."
        }
        @if !others.is_empty() { h2 { "The other measures" } }
        @for (measure, along) in others {
            @let plot = Plot { comparison, measures: std::slice::from_ref(measure), along, against: Against::Key };
            details { summary { (measure.noun()) } (plot.add_to(figures)) }
        }
    }
}

/// The measures of each leading figure. People share a figure with packets if no second key needs its lines.
fn headline(comparison: &Comparison<'_>) -> Vec<Vec<Measure>> {
    let Some((&main, others)) = comparison.measures.split_first() else { return Vec::new() };
    let mut people = PEOPLE.into_iter().filter(|measure| others.contains(measure));
    if main == Measure::EntropyMean && comparison.varying().len() == 1 {
        vec![[main].into_iter().chain(people).collect()]
    } else {
        [main].into_iter().chain(people.next()).map(|measure| vec![measure]).collect()
    }
}
