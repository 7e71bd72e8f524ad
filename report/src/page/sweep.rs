//! The figures of a sweep: each measure against each swept key.

use std::collections::BTreeMap;

use maud::{Markup, html};
use mixtrace_common::experiment::Seconds;
use mixtrace_common::measure::Measure;
use mixtrace_common::wording::{grouped, harmless};
use serde_json::Value;

use super::parts::{Figures, table};
use crate::figures::{Axis, COLOURS, Chart, Datum, Marks, Series};
use crate::summary::Summary;
use crate::text::{Comparison, Group, LATENCY, plain};

/// The most rows in the table.
const MOST_ROWS: usize = 400;

/// The most markers on one line.
const MOST_MARKERS: usize = 60;

/// The most swept keys that get figures.
const MOST_KEYS: usize = 6;

pub(super) fn overview(summary: &Summary, figures: &mut Figures) -> Markup {
    let comparison = Comparison::of(summary);
    let mut grid = summary.grid(&comparison, &comparison.measures, MOST_ROWS).into_iter();
    let headings = grid.next().unwrap_or_default();
    let varies =
        |&key: &usize| comparison.groups.iter().any(|g| g.value(key) != comparison.groups[0].value(key));
    let keys: Vec<_> = comparison.keys.iter().copied().filter(varies).take(MOST_KEYS).collect();
    let mut against = |measure: Measure, cost: Option<Measure>| {
        html! { @for &key in &keys { (figure(summary, &comparison, measure, key, cost, figures)) } }
    };
    html! {
        p.finding { (harmless(&summary.range(&comparison))) }
        @if let Some((&main, others)) = comparison.measures.split_first() {
            (against(main, None))
            @if others.contains(&LATENCY) && keys.len() == 1 { (against(main, Some(LATENCY))) }
            h3 { "The points side by side" }
            (table(&headings, grid))
            p.note {
                @if comparison.has_seeds() { "Each number is a mean over seeds. " }
                @if comparison.groups.len() > MOST_ROWS {
                    "These are the first " (MOST_ROWS) " of " (grouped(comparison.groups.len() as u64)) " rows. "
                }
                "sweep.csv has every measure of every point."
            }
            @if !others.is_empty() && !keys.is_empty() {
                h2 { "The other measures" }
                @for &measure in others { details { summary { (measure.label()) } (against(measure, None)) } }
            }
        }
    }
}

/// The x axis for a swept key, the place of each value on it, and whether those have an order.
fn across(name: &str, values: &[&Value]) -> (Axis, Vec<f64>, bool) {
    let is_time =
        ["period", "mean_delay", "latency", "duration", "warm_up"].iter().any(|end| name.ends_with(end));
    let numeric = |value: &&Value| match value {
        Value::String(text) if is_time => text.parse().ok().map(|Seconds(seconds)| seconds),
        other => other.as_f64().filter(|_| name != "seed"),
    };
    if let Some(mut places) = values.iter().map(numeric).collect::<Option<Vec<f64>>>() {
        let in_hours = is_time && places.iter().any(|&seconds| seconds >= 7200.0);
        places.iter_mut().filter(|_| in_hours).for_each(|seconds| *seconds /= 3600.0);
        let unit = match name {
            _ if in_hours => " (hours)",
            _ if is_time => " (s)",
            "traffic.rate" => " (messages/s)",
            _ if name.ends_with("threshold") => " (messages)",
            _ if name.starts_with("traffic.cover.") => " (per real message)",
            "network.corrupt" => " (share of mixes)",
            _ => "",
        };
        return (Axis::suiting(&format!("{name}{unit}"), &places), places, true);
    }
    let (mut names, mut known) = (Vec::new(), BTreeMap::new());
    let place = |value: &&Value| {
        *known.entry(value.to_string()).or_insert_with(|| {
            names.push(plain(value));
            names.len() as f64 - 1.0
        })
    };
    let places = values.iter().map(place).collect();
    (Axis::named(name, &names), places, false)
}

/// `measure` against the swept `key`, or against the measure `cost` as that key changes.
fn figure(
    summary: &Summary,
    comparison: &Comparison<'_>,
    measure: Measure,
    key: usize,
    cost: Option<Measure>,
    figures: &mut Figures,
) -> Markup {
    let name = &summary.swept[key];
    let values: Vec<_> = comparison.groups.iter().map(|group| group.value(key)).collect();
    let (mut x, mut places, ordered) = across(name, &values);
    if let Some(cost) = cost {
        let costs =
            comparison.groups.iter().map(|group| group.spread(cost).map_or(f64::NAN, |cost| cost.mean));
        places = costs.collect();
        x = Axis::suiting(cost.label(), &places);
    }
    let others = |group: &Group<'_>| {
        summary.describe(group.points[0], |other| other != key && comparison.keys.contains(&other))
    };
    let mut lines: Vec<(String, Vec<Datum>)> = Vec::new();
    let mut left_out = false;
    for (group, x) in comparison.groups.iter().zip(places) {
        let Some(spread) = group.spread(measure) else { continue };
        let datum = Datum {
            x,
            y: spread.mean,
            range: (group.points.len() > 1).then_some((spread.least, spread.most)),
        };
        let label = others(group);
        match lines.iter().position(|(known, _)| *known == label) {
            Some(line) => lines[line].1.push(datum),
            None if lines.len() < COLOURS.len() => lines.push((label, vec![datum])),
            None => left_out = true,
        }
    }
    let heights: Vec<_> = lines.iter().flat_map(|(_, data)| data).map(|datum| datum.y).collect();
    let stride = lines.iter().map(|(_, data)| data.len().div_ceil(MOST_MARKERS)).max().unwrap_or(1);
    let count = lines.len() as f64;
    let series = lines.into_iter().enumerate().map(|(line, (label, mut data))| {
        data.sort_by(|a, b| a.x.total_cmp(&b.x));
        // Named values have no order to join, and their markers stand side by side.
        let beside = if ordered { 0.0 } else { 0.08 * (line as f64 - (count - 1.0) / 2.0) };
        let marks = if ordered { Marks::Joined(line) } else { Marks::Points(line) };
        let data = data.into_iter().step_by(stride).map(|datum| Datum { x: datum.x + beside, ..datum });
        Series::new(&label, COLOURS[line], marks, data)
    });
    let label = measure.label();
    let y = if label.ends_with("(bits)") { Axis::linear(label) } else { Axis::suiting(label, &heights) };
    let chart = Chart { x, y: y.covering(0.0), series: series.collect() };
    let mut caption = String::new();
    if comparison.has_seeds() {
        caption
            .push_str("Each marker is a mean over seeds, and its bar runs from the least to the greatest.");
    }
    if left_out {
        caption.push_str(" Only the first seven combinations of the other keys are drawn.");
    }
    if stride > 1 {
        caption.push_str(&format!(" One value in {stride} is drawn."));
    }
    let [label, name] = [label, cost.map_or(name.as_str(), |cost| cost.label())]
        .map(|label| label.split(" (").next().unwrap_or(label));
    let file = format!("{label}-by-{name}");
    figures.add(&file, &format!("The {label} against {name}"), &caption, chart.draw(280.0))
}
