//! The figures and tables that a page is made of.

use maud::{Markup, html};
use mixtrace_common::measure::Unit;
use mixtrace_common::wording::shortened;

use crate::figures::{Axis, Drawing};
use mixtrace_common::finding::Status;

/// The folder of the figures' own files, beside the page.
pub(crate) const FIGURES: &str = "figures";

/// The most bytes of figures in the page itself, so that it opens at once.
const MOST_SVG: usize = 4_000_000;

/// A cell of no more letters than this, such as `368 ms`, is kept on one line.
const SHORT_CELL: usize = 14;

/// The figures of a page, each of which is also saved as SVG, as PDF and as its data.
pub(super) struct Figures {
    prefix: String,
    context: Context,
    /// The bytes of SVG that the page still has room for.
    room: usize,
    pub(super) files: Vec<(String, Vec<u8>)>,
}

/// What a figure says of its run, so that it is still true wherever it is copied.
pub(super) struct Context {
    pub(super) status: Status,
    pub(super) caveats: Vec<String>,
    /// The network, the traffic and the adversary.
    pub(super) setting: String,
}

impl Figures {
    pub(super) fn new(context: Context) -> Self {
        Self { prefix: String::new(), context, room: MOST_SVG, files: Vec::new() }
    }

    /// The figures that follow are of this point of a sweep.
    pub(super) fn begin_point(&mut self, number: usize, context: Context) {
        (self.prefix, self.context) = (format!("point-{number}-"), context);
    }

    /// A figure under a heading, saved under `name`.
    pub(super) fn add(&mut self, name: &str, title: &str, caption: &str, drawing: Drawing) -> Markup {
        let Context { status, caveats, setting } = &self.context;
        let mut drawing = drawing.noted(setting);
        let caveats = (!caveats.is_empty()).then(|| format!("Caveat: {}", caveats.join("; ")));
        for warning in caveats.as_deref().into_iter().chain(status.stamp()) {
            drawing = drawing.stamped(&shortened(warning, 240));
        }
        let name: String =
            name.chars().take(80).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let mut stem = format!("{FIGURES}/{}{name}", self.prefix);
        if self.files.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&format!("{stem}.svg"))) {
            stem = format!("{stem}-{}", self.files.len());
        }
        let svg = drawing.svg(title);
        let left = self.room.checked_sub(svg.0.len());
        self.room = left.unwrap_or(self.room);
        let figure = html! {
            h3 { (shortened(title, 200)) }
            figure {
                @match left {
                    Some(_) => div.scroll.wide[drawing.is_wide()] { (svg) },
                    None => p.note { "This figure is too large for the page, but its files are below." },
                }
                figcaption {
                    (shortened(caption, 1000))
                    @for form in ["svg", "pdf", "csv"] { " " a href={ (stem) "." (form) } { (form.to_uppercase()) } }
                }
            }
        };
        let data = drawing.csv(status.stamp().map(|_| status.code()));
        let forms = [("svg", svg.into_string().into_bytes()), ("pdf", drawing.pdf()), ("csv", data)];
        self.files.extend(forms.map(|(form, bytes)| (format!("{stem}.{form}"), bytes)));
        figure
    }
}

/// The axis for `values` of what is called `name`, and the size of the unit that it counts in.
pub(super) fn quantity(name: &str, unit: Unit, values: &[f64]) -> (Axis, f64) {
    let (size, symbol) = unit.suiting(values.iter().copied().fold(0.0, f64::max));
    let label = if symbol.is_empty() { name.to_owned() } else { format!("{name} ({symbol})") };
    let scaled: Vec<f64> = values.iter().map(|value| value / size).collect();
    (
        if matches!(unit, Unit::Bits | Unit::Share) {
            Axis::linear(&label)
        } else {
            Axis::suiting(&label, &scaled)
        },
        size,
    )
}

/// A table. A heading that starts with `#` is that of a column of numbers.
pub(super) fn table<H: AsRef<str>>(headings: &[H], rows: impl IntoIterator<Item = Vec<String>>) -> Markup {
    let headings: Vec<_> = headings.iter().map(AsRef::as_ref).collect();
    html! {
        div.scroll {
            table {
                thead { tr { @for heading in &headings {
                    th.number[heading.starts_with('#')] { (shortened(heading.trim_start_matches('#'), 80)) }
                } } }
                tbody { @for row in rows { tr { @for (cell, heading) in row.iter().zip(&headings) {
                    td.number[heading.starts_with('#')].short[cell.len() <= SHORT_CELL] { (shortened(cell, 240)) }
                } } } }
            }
        }
    }
}

/// A user's name, short enough for a table.
pub(super) fn name(name: &str) -> String {
    shortened(name, 40)
}
