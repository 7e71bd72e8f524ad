//! The figures and the evidence of an inference.

use maud::{Markup, html};
use mixtrace_common::inference::{Accuracy, Convergence};
use mixtrace_common::kinds::infer::{Distribution, Exposed, Findings, HeatMap, Histogram, Unlinkability};
use mixtrace_common::statistics::normal_quantile;
use mixtrace_common::wording::{grouped, number, optional, percent, with_error};

use super::parts::{Figures, name, table};
use crate::figures::{Axis, COLOURS, Chart, Drawing, Grid, Marks, Series, network};

/// The most messages in the table of the most exposed.
const MOST_EXPOSED: usize = 10;

pub(super) fn sections(findings: &Findings, figures: &mut Figures) -> Markup {
    html! {
        @if let Some(anonymity) = &findings.anonymity {
            (figures.add(
                "anonymity",
                "The distribution of anonymity",
                "The share of delivered messages that have at most so many bits. At 0 bits the adversary knows; \
                 each further bit doubles the candidates.",
                distributions(anonymity, findings.receiver_anonymity.as_ref()),
            ))
            (views(findings))
        }
        @if !findings.exposed.is_empty() { (exposed(&findings.exposed)) }
        @if !findings.heat_map.senders.is_empty() && !findings.heat_map.receivers.is_empty() {
            (figures.add(
                "contacts",
                "Senders and receivers",
                &heat_map_caption(findings),
                heat_map(&findings.heat_map),
            ))
        }
        @if let Some(rounds) = &findings.network {
            (figures.add(
                "rounds",
                "The network of rounds",
                "What the adversary saw, from left to right: senders in blue, the rounds of each mix, and \
                 receivers in orange. Thicker lines carry more messages; a dashed line runs from right to left.",
                network(rounds),
            ))
        }
        @if !findings.noncompliant.is_empty() {
            h3 { "The senders most likely to break the routing rules" }
            (table(
                &["sender", "#probability", "#standard error"],
                findings.noncompliant.iter().map(|s| vec![name(&s.name), percent(s.probability), percent(s.error)]),
            ))
        }
        @if let Some(pair) = findings.unlinkability.as_ref().filter(|pair| pair.mean_absolute.is_some()) {
            (unlinkability(pair, figures))
        }
        h2 { "How sure are these numbers?" }
        p { "They come from " (findings.method) "." }
        @match findings.accuracy() {
            Accuracy::Exact => p { "They are exact for this trace and this model." },
            Accuracy::MonteCarlo => p { "They are sampled, and each ± is a 95% interval." },
            Accuracy::Approximate => p {
                "They are approximate."
                @if let Some(approximation) = &findings.approximation { " " (approximation) }
            },
        }
        @if let Some(score) = &findings.score { p { (score) } }
        @if let Some(evidence) = &findings.convergence { (convergence(evidence, figures)) }
    }
}

fn heat_map_caption(findings: &Findings) -> String {
    let some = |shown: &[String], all: u64, users: &str| match shown.len() as u64 {
        shown if shown < all => format!("the {shown} most exposed of the {} {users}", grouped(all)),
        _ => format!("the {users}"),
    };
    format!(
        "The messages that the adversary expects from {} to {}. contacts.csv has the numbers.",
        some(&findings.heat_map.senders, findings.traffic.senders, "senders"),
        some(&findings.heat_map.receivers, findings.traffic.receivers, "receivers"),
    )
}

fn bars(histogram: &Histogram) -> Series {
    let Histogram { start, width, shares } = histogram;
    let bins =
        shares.iter().zip(0..).map(|(share, bin)| (start + (f64::from(bin) + 0.5) * width, 100.0 * share));
    Series::new("", COLOURS[0], Marks::Bars(*width), bins)
}

fn heat_map(map: &HeatMap) -> Drawing {
    let rows = map.expected.iter().enumerate();
    let cells =
        rows.flat_map(|(row, all)| all.iter().enumerate().map(move |(column, &value)| (row, column, value)));
    let grid = Grid {
        rows: ("sender".to_owned(), map.senders.clone()),
        columns: ("receiver".to_owned(), map.receivers.clone()),
        scale: Axis::linear("expected messages").covering(0.0),
        cells: cells.collect(),
    };
    grid.draw()
}

/// Bits over outputs and over receivers, each on an axis that fits it.
fn distributions(outputs: &Distribution, receivers: Option<&Distribution>) -> Drawing {
    let chart = |over: &str, bits: &Distribution| {
        let mark = |name: &str, at: f64, colour, dashes| {
            Series::new(&format!("{name} {at:.2}"), colour, Marks::Dashes(dashes), [(at, 0.0), (at, 100.0)])
        };
        let series = vec![
            Series::new("", COLOURS[0], Marks::Line, cumulative(bits)),
            mark("5%:", bits.p5, COLOURS[1], "2 3"),
            mark("mean:", bits.mean, COLOURS[6], "7 4"),
        ];
        // Differences in the last digits are not to fill the axis.
        let x = Axis::linear(&format!("entropy over {over} (bits)")).covering((bits.mean - 0.1).max(0.0));
        Chart { x: x.covering(bits.mean + 0.1), y: Axis::linear("share of messages (%)"), series }
    };
    match receivers {
        Some(receivers) => {
            let [left, right] =
                [chart("outputs", outputs), chart("receivers", receivers)].map(|c| c.draw_in(330.0, 190.0));
            left.beside(right)
        }
        None => chart("outputs", outputs).draw(220.0),
    }
}

/// The percentage of messages at or below each number of bits.
fn cumulative(bits: &Distribution) -> Vec<(f64, f64)> {
    if let [_, rest @ ..] = &bits.quantiles[..] {
        let step = 100.0 / rest.len().max(1) as f64;
        return bits.quantiles.iter().zip(0..).map(|(&bits, n)| (bits, step * f64::from(n))).collect();
    }
    // The first release kept only a histogram.
    let Histogram { start, width, shares } = &bits.histogram;
    let mut below = 0.0;
    let edges = shares.iter().zip(1..).map(|(share, bin)| {
        below += 100.0 * share;
        ((start + f64::from(bin) * width).clamp(bits.min, bits.max), below.min(100.0))
    });
    let edges = edges.skip_while(|edge| edge.1 == 0.0);
    [(bits.min, 0.0)].into_iter().chain(edges).collect()
}

fn views(findings: &Findings) -> Markup {
    let views = [
        ("Which output is this input?", &findings.anonymity),
        ("Who received this input?", &findings.receiver_anonymity),
        ("Which input is this output?", &findings.origin_anonymity),
        ("Who sent this output?", &findings.sender_anonymity),
    ];
    let rows = views.into_iter().filter_map(|(question, view)| {
        let view = view.as_ref()?;
        let mean = match normal_quantile(0.975) * view.error {
            ..1e-9 => format!("{:.2}", view.mean),
            margin => with_error(view.mean, margin.max(0.001)),
        };
        let bits =
            [view.min, view.p5, view.median, view.max, view.mean_min_entropy].map(|b| format!("{b:.2}"));
        Some([question.to_owned(), mean].into_iter().chain(bits).collect())
    });
    html! {
        (table(&["entropy (bits) of", "#mean", "#least", "#5%", "#median", "#most", "#min-entropy"], rows))
        @if let Some(bits) = findings.forward_rule_entropy {
            p.note {
                "The forward rule of other simulators, which ignores what is known of routes and contacts, "
                "would claim " (format!("{bits:.2}")) " bits for the first mean."
            }
        }
    }
}

fn exposed(messages: &[Exposed]) -> Markup {
    let row = |message: &Exposed| {
        let receivers =
            message.receivers.iter().map(|to| format!("{} ({})", name(&to.name), percent(to.probability)));
        vec![
            name(&message.input),
            name(&message.sender),
            percent(message.delivered),
            format!("{:.2}", message.entropy),
            receivers.collect::<Vec<_>>().join(", "),
        ]
    };
    html! {
        h3 { "The most exposed messages" }
        (table(
            &["message", "sender", "#delivered", "#bits over outputs", "likeliest receivers"],
            messages.iter().take(MOST_EXPOSED).map(row),
        ))
        p.note { "Of the messages that count in the averages above. anonymity.csv has them all." }
    }
}

fn unlinkability(pair: &Unlinkability, figures: &mut Figures) -> Markup {
    let [first, second] = pair.senders.each_ref().map(|sender| name(sender));
    let caption = format!(
        "For outputs that came from either sender. At 0 the two cannot be told apart; to the right {first} is \
         likelier. Left out: the {} for which one of them is ruled out.",
        percent(pair.certain)
    );
    let chart = Chart {
        x: Axis::linear("log likelihood ratio (nats)").covering(0.0),
        y: Axis::linear("share of outputs (%)").covering(0.0),
        series: vec![bars(&pair.histogram)],
    };
    figures.add("unlinkability", &format!("Telling {first} from {second}"), &caption, chart.draw(200.0))
}

fn convergence(evidence: &Convergence, figures: &mut Figures) -> Markup {
    let at_most =
        |factor: f64| evidence.precision.map_or(String::new(), |p| format!("at most {}", number(factor * p)));
    let rows = [
        ("independent chains", grouped(evidence.chains.into()), String::new()),
        ("hidden states counted", grouped(evidence.samples), String::new()),
        ("largest standard error of a link's probability", number(evidence.largest_error), at_most(1.0)),
        ("mean total-variation error of a message", number(evidence.total_variation), at_most(5.0)),
        (
            "worst rank-normalised split R-hat",
            evidence.rhat.map_or(optional(None), |rhat| format!("{rhat:.3}")),
            "near 1".to_owned(),
        ),
        ("least effective sample size, of the draws kept", optional(evidence.ess), String::new()),
        (
            "samples between independent ones, by the 2009 paper's test",
            evidence.independent_after.map_or(optional(None), grouped),
            String::new(),
        ),
    ];
    let series = evidence.traces.iter().zip(COLOURS).enumerate().map(|(chain, (draws, colour))| {
        let points = (1..).map(f64::from).zip(draws.iter().copied());
        Series::new(&format!("chain {}", chain + 1), colour, Marks::Line, points)
    });
    let chart =
        Chart { x: Axis::whole("draw"), y: Axis::linear("monitored statistic"), series: series.collect() };
    html! {
        (table(
            &["evidence", "#value", "wanted"],
            rows.map(|(evidence, value, wanted)| vec![evidence.to_owned(), value, wanted]),
        ))
        @if evidence.traces.iter().any(|draws| draws.len() > 1) {
            (figures.add(
                "chains",
                "The course of the chains",
                "Each chain has its own start. Chains that agree overlap, and show no trend.",
                chart.draw(160.0),
            ))
        }
    }
}
