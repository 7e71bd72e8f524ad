//! The figures and the table of a search.

use maud::{Markup, html};
use mixtrace_common::experiment::Label;
use mixtrace_common::kinds::search::{Estimate, Findings, Limit, Tried};
use mixtrace_common::measure::Measure;
use mixtrace_common::wording::optional;

use super::parts::{Figures, quantity, table};
use crate::figures::{Axis, COLOURS, Chart, Datum, Drawing, GREY, Marks, Series};

/// The most designs in the table.
const MOST_ROWS: usize = 15;

pub(super) fn sections(findings: &Findings, figures: &mut Figures) -> Markup {
    let measures = findings.goal.measures();
    let objective = findings.goal.objective.noun();
    html! {
        @if findings.best.is_some() {
            p.note { "The design is saved beside this page, as an experiment for " code { "mixtrace run" } "." }
        }
        @for (position, &measure) in measures[1..].iter().enumerate() {
            (figures.add(
                &if position == 0 { "front".to_owned() } else { format!("front-{}", measure.name()) },
                &format!("The {} against the {objective}", measure.noun()),
                "A marker for each design tried. The front is the convex outline of the best in both measures, of \
                 the designs that keep the other limits. The search spends its runs near the best design, so the \
                 front is closest to the true one there.",
                front(findings, measure),
            ))
        }
        @if measures.len() == 1 {
            @for key in 0..findings.keys.len() {
                (figures.add(
                    &if key == 0 { "front".to_owned() } else { format!("front-{}", findings.keys[key]) },
                    &format!("The {objective} against the {}", Label::of(&findings.keys[key]).name),
                    "A marker for each design tried.",
                    along_key(findings, key),
                ))
            }
        }
        (designs(findings))
    }
}

fn value(design: &Tried, measure: Measure) -> Option<f64> {
    Some(design.measures.get(&measure)?.value)
}

/// Whether `design` keeps those of `limits` that are wanted, taking its numbers as they are.
fn keeps<'a>(design: &Tried, mut limits: impl Iterator<Item = &'a Limit>) -> bool {
    limits.all(|limit| value(design, limit.measure).is_some_and(|value| limit.shortfall(value, 0.0) == 0.0))
}

/// The objective, with the sign that makes less better.
fn cost(findings: &Findings, design: &Tried) -> f64 {
    let sign = if findings.goal.maximise { -1.0 } else { 1.0 };
    value(design, findings.goal.objective).map_or(f64::INFINITY, |value| sign * value)
}

/// The axis of `measure` over all designs and its limits, and the size of its unit.
fn axis(findings: &Findings, measure: Measure) -> (Axis, f64) {
    let values = findings.designs.iter().filter_map(|design| value(design, measure));
    let limits =
        findings.goal.limits.iter().filter(|limit| limit.measure == measure).map(|limit| limit.value);
    quantity(measure.noun(), measure.unit(), &values.chain(limits).collect::<Vec<_>>())
}

/// The markers of all designs, where `place` puts them.
fn markers(findings: &Findings, place: impl Fn(&Tried) -> Option<Datum>) -> Vec<Series> {
    let series = |name: &str, colour, marks, designs: Vec<&Tried>| {
        let placed = designs.into_iter().filter_map(|design| Some((place(design)?, design)));
        let (data, names): (Vec<_>, _) = placed.map(|(at, design)| (at, findings.describe(design))).unzip();
        Series::new(name, colour, marks, data).naming(names)
    };
    let (feasible, others) = findings.designs.iter().partition(|design| design.feasible);
    let leader = if findings.best.is_some() { "best" } else { "nearest" };
    vec![
        series("not clear of the limits", GREY, Marks::Crosses, others),
        series("feasible", COLOURS[0], Marks::Points(0), feasible),
        series(leader, COLOURS[1], Marks::Rings, findings.leader().into_iter().collect()),
    ]
}

/// `measure` against the objective.
fn front(findings: &Findings, measure: Measure) -> Drawing {
    let goal = &findings.goal;
    let ((x, across), (y, up)) = (axis(findings, goal.objective), axis(findings, measure));
    let place = |design: &Tried| {
        Some(Datum::from((value(design, goal.objective)? / across, value(design, measure)? / up)))
    };
    let own: Vec<_> = goal.limits.iter().filter(|limit| limit.measure == measure).collect();

    let others = || goal.limits.iter().filter(|limit| limit.measure != measure);
    let mut kept: Vec<_> = findings.designs.iter().filter(|design| keeps(design, others())).collect();
    let gain = |design: &Tried| {
        value(design, measure).map_or(f64::NEG_INFINITY, |v| if own[0].is_min { v } else { -v })
    };
    kept.sort_by(|a, b| cost(findings, a).total_cmp(&cost(findings, b)).then(gain(b).total_cmp(&gain(a))));
    let mut most = f64::NEG_INFINITY;
    kept.retain(|design| {
        let is_better = gain(design) > most;
        most = most.max(gain(design));
        is_better
    });

    // Designs tried far from the front are often beaten by no single other, and would put dents in it.
    let mut outline: Vec<&Tried> = Vec::new();
    for design in kept {
        let slope =
            |from: &Tried, to: &Tried| (gain(to) - gain(from)) / (cost(findings, to) - cost(findings, from));
        while let [.., before, last] = outline[..]
            && slope(before, last) < slope(before, design)
        {
            outline.pop();
        }
        outline.push(design);
    }

    let mut series =
        vec![Series::new("front", COLOURS[2], Marks::Line, outline.into_iter().filter_map(place))];
    if let Some(any) = findings.designs.iter().filter_map(place).max_by(|a, b| a.x.total_cmp(&b.x)) {
        let rule = |limit: &&Limit| {
            Series::new(&limit.bound(), COLOURS[6], Marks::Rule, [(any.x, limit.value / up)])
        };
        series.extend(own.iter().map(rule));
    }
    series.extend(markers(findings, place));
    Chart { x, y, series }.draw(260.0)
}

/// The objective against one varied key, for a search with nothing to trade it against.
fn along_key(findings: &Findings, key: usize) -> Drawing {
    let (label, objective) = (Label::of(&findings.keys[key]), findings.goal.objective);
    let (y, up) = axis(findings, objective);
    let number = |design: &Tried| label.number(design.values.get(key)?);
    let name = |design: &Tried| design.values.get(key).map(|value| label.value(value));
    let mut names: Vec<_> = findings.designs.iter().filter_map(name).collect();
    names.sort();
    names.dedup();
    let (x, size) = match findings.designs.iter().map(number).collect::<Option<Vec<_>>>() {
        Some(sizes) => {
            let (axis, size) = quantity(&label.name, label.unit, &sizes);
            (axis, Some(size))
        }
        None => (Axis::named(&label.name, &names), None),
    };
    let place = |design: &Tried| {
        let x = match size {
            Some(size) => number(design)? / size,
            None => names.binary_search(&name(design)?).ok()? as f64,
        };
        Some((x, value(design, objective)? / up).into())
    };
    Chart { x, y, series: markers(findings, place) }.draw(260.0)
}

fn designs(findings: &Findings) -> Markup {
    let measures = findings.goal.measures();
    let labels: Vec<_> = findings.keys.iter().map(|key| Label::of(key)).collect();
    let mut headings: Vec<_> = labels.iter().map(|label| label.name.clone()).collect();
    headings.extend(measures.iter().map(|measure| format!("#{}", measure.noun())));
    headings.extend(["#seeds", "verdict"].map(str::to_owned));

    let leader = findings.best.or(findings.nearest);
    let mut designs: Vec<_> = findings.designs.iter().enumerate().collect();
    designs.sort_by(|a, b| cost(findings, a.1).total_cmp(&cost(findings, b.1)));
    designs.sort_by_key(|&(position, design)| {
        (Some(position) != leader, design.seeds.len() == 1, !design.feasible)
    });
    let row = |&(position, design): &(usize, &Tried)| {
        let mut row: Vec<_> =
            labels.iter().zip(&design.values).map(|(label, value)| label.value(value)).collect();
        row.extend(measures.iter().map(|measure| match design.measures.get(measure) {
            Some(&Estimate { value, error: Some(error) }) => measure.unit().spell_with_error(value, error),
            Some(estimate) => measure.unit().spell(estimate.value),
            None => optional(None),
        }));
        let verdict = match &design.fault {
            Some(fault) => fault,
            None if findings.best == Some(position) => "best",
            None if design.feasible => "feasible",
            None if keeps(design, findings.goal.limits.iter()) => "too near a limit to tell",
            None => "misses a limit",
        };
        let remarks: Vec<_> =
            [verdict].into_iter().chain(design.caveats.iter().map(String::as_str)).collect();
        row.extend([design.seeds.len().to_string(), remarks.join("; ")]);
        row
    };
    html! {
        h3 { "The leading designs" }
        (table(&headings, designs.iter().take(MOST_ROWS).map(row)))
        p.note { "Those that were confirmed on fresh seeds come first. designs.csv has every design and every measure." }
    }
}
