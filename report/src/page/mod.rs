//! `report.html`: the finding, the figures, the evidence, and how to repeat the run.
//!
//! The page has no script and needs nothing outside itself.

mod calibrate;
mod disclose;
mod infer;
mod parts;
mod search;
mod sweep;
mod sweep_figures;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use mixtrace_common::kinds::Findings;
use mixtrace_common::wording::{harmless, shortened};

pub(crate) use self::parts::FIGURES;
use self::parts::{Context, Figures};
use crate::summary::{Outcome, Summary};
use crate::text::{Comparison, Setting};

/// The most points of a sweep that are shown in full, and the bytes after which no more are.
pub(crate) const MOST_POINTS: usize = 30;
const MOST_BYTES: usize = 2_000_000;

/// The most bytes of the experiment, or of a finding's words, that are shown.
const MOST_TEXT: usize = 20_000;

/// A report.
pub(crate) struct Page {
    pub(crate) html: String,
    /// The name and the content of each figure's own files.
    pub(crate) files: Vec<(String, Vec<u8>)>,
}

pub(crate) fn page(summary: &Summary) -> Page {
    let setting = Setting::of(summary);
    let comparison = Comparison::of(summary);
    let mut figures = Figures::new(Context {
        status: summary.status,
        caveats: caveats(summary, &comparison),
        setting: setting.line(None),
    });
    let title = match summary.points.first().map(|point| &point.findings) {
        None => "No results yet",
        Some(Findings::Infer(_)) => "Who talks to whom",
        Some(Findings::Calibrate(_)) => "Are the probabilities right?",
        Some(Findings::Disclose(_)) => "What long-term attacks learn",
        Some(Findings::Search(_)) => "The best design",
    };
    let results = match &summary.points[..] {
        [] => html! {},
        [point] if summary.swept.is_empty() => point_in_full(point, &mut figures),
        _ => {
            html! { (sweep::overview(summary, &comparison, &mut figures)) (points(summary, &setting, &mut figures)) }
        }
    };
    let html = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) " · mixtrace" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                p.setting { (setting.line(None)) }
                @if let Some(warning) = summary.warning() { p.warning { (warning) } }
                (results)
                (repeating(summary))
            }
        }
    };
    Page { html: html.into_string(), files: figures.files }
}

/// What qualifies the figures of the whole run.
fn caveats(summary: &Summary, comparison: &Comparison<'_>) -> Vec<String> {
    match &summary.points[..] {
        [point] => point.findings.caveats(),
        _ => {
            let extent =
                |words: &str| if comparison.shared_caveats.contains(words) { "" } else { " at some points" };
            comparison.caveats().into_keys().map(|words| format!("{words}{}", extent(words))).collect()
        }
    }
}

fn point_in_full(point: &Outcome, figures: &mut Figures) -> Markup {
    let text = shortened(&point.findings.to_string(), MOST_TEXT);
    let (finding, rest) = text.split_once("\n\n").unwrap_or((&text, ""));
    let sections = match &point.findings {
        Findings::Infer(findings) => infer::sections(findings, figures),
        Findings::Calibrate(findings) => calibrate::sections(findings, figures),
        Findings::Disclose(findings) => disclose::sections(findings, figures),
        Findings::Search(findings) => search::sections(findings, figures),
    };
    let unsaid: Vec<_> =
        point.findings.caveats().into_iter().filter(|caveat| !finding.contains(caveat)).collect();
    html! {
        p.finding { (finding) }
        @if !unsaid.is_empty() { p.caveat { "Caveat: " (harmless(&unsaid.join("; "))) "." } }
        (sections)
        @if !rest.trim().is_empty() {
            h2 { "The run in brief" }
            pre.text { (rest.trim_end()) }
        }
    }
}

fn points(summary: &Summary, setting: &Setting<'_>, figures: &mut Figures) -> Markup {
    let mut shown = Vec::new();
    let mut bytes = 0;
    for (position, point) in summary.points.iter().enumerate().take(MOST_POINTS) {
        let (caveats, setting) = (point.findings.caveats(), setting.line(Some(point)));
        figures.begin_point(position + 1, Context { status: point.status, caveats, setting });
        let details = point_in_full(point, figures);
        bytes += details.0.len();
        shown.push(html! {
            details {
                summary { (position + 1) ". " (shortened(&summary.describe(point), 200)) }
                (details)
            }
        });
        if bytes > MOST_BYTES {
            break;
        }
    }
    html! {
        h2 { "Each point in full" }
        @for details in &shown { (details) }
        @if shown.len() < summary.points.len() {
            p.note {
                "These are the first " (shown.len()) " of " (summary.points.len()) " points. The tables "
                "hold them all. For the figures of another, run it alone with " code { "--set" } "."
            }
        }
    }
}

fn repeating(summary: &Summary) -> Markup {
    let cut = summary.experiment.floor_char_boundary(MOST_TEXT);
    html! {
        h2 { "Repeating this run" }
        p {
            "Made by mixtrace " (summary.version) " (numerics version " (summary.numerics) "). The experiment is "
            "saved in the run's folder, where " code { "mixtrace run experiment.toml --out again" } " repeats it."
        }
        pre {
            (harmless(&summary.experiment[..cut]))
            @if cut < summary.experiment.len() { "\n# … experiment.toml has the rest." }
        }
        @if !summary.inputs.is_empty() {
            p { "The inputs, with their BLAKE3 hashes:" }
            ul {
                @for (digest, name) in summary.inputs.iter().take(50) {
                    li { (harmless(name)) ": " code { (digest) } }
                }
            }
        }
        @if !summary.tables.is_empty() {
            p {
                "The tables: "
                @for name in &summary.tables { code { (name) } ", " }
                code { "summary.json" } "."
            }
        }
    }
}
