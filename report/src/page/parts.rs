//! The figures and tables that a page is made of.

use maud::{Markup, html};
use mixtrace_common::wording::shortened;

use crate::figures::Drawing;
use mixtrace_common::finding::Status;

/// The folder of the figures' own files, beside the page.
pub(crate) const FIGURES: &str = "figures";

/// The figures of a page, each of which is also saved as a file.
pub(super) struct Figures {
    prefix: String,
    status: Status,
    pub(super) files: Vec<(String, String)>,
}

impl Figures {
    pub(super) fn new(status: Status) -> Self {
        Self { prefix: String::new(), status, files: Vec::new() }
    }

    /// The figures that follow are of this point of a sweep.
    pub(super) fn begin_point(&mut self, number: usize, status: Status) {
        (self.prefix, self.status) = (format!("point-{number}-"), status);
    }

    /// A figure under a heading, saved as `name`.svg.
    pub(super) fn add(&mut self, name: &str, title: &str, caption: &str, drawing: Drawing) -> Markup {
        let wide = drawing.is_wide();
        let svg = match self.status.stamp() {
            Some(stamp) => drawing.stamped(stamp).svg(title),
            None => drawing.svg(title),
        };
        let name: String =
            name.chars().take(80).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let mut file = format!("{FIGURES}/{}{name}.svg", self.prefix);
        if self.files.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&file)) {
            file = format!("{FIGURES}/{}{name}-{}.svg", self.prefix, self.files.len());
        }
        let figure = html! {
            h3 { (shortened(title, 200)) }
            figure {
                div.scroll.wide[wide] { (svg) }
                figcaption { (shortened(caption, 1000)) " " a href=(file) { "SVG" } }
            }
        };
        self.files.push((file, svg.into_string()));
        figure
    }
}

/// A table. A heading that starts with `#` is that of a column of numbers.
pub(super) fn table<H: AsRef<str>>(headings: &[H], rows: impl IntoIterator<Item = Vec<String>>) -> Markup {
    let headings: Vec<_> = headings.iter().map(AsRef::as_ref).collect();
    html! {
        div.scroll {
            table {
                thead { tr { @for heading in &headings {
                    th.number[heading.starts_with('#')] {
                        // A long dotted key may wrap at its dots.
                        @for part in shortened(heading.trim_start_matches('#'), 80).split_inclusive('.') { (part) wbr; }
                    }
                } } }
                tbody { @for row in rows { tr { @for (cell, heading) in row.iter().zip(&headings) {
                    td.number[heading.starts_with('#')] { (shortened(cell, 240)) }
                } } } }
            }
        }
    }
}

/// A user's name, short enough for a table.
pub(super) fn name(name: &str) -> String {
    shortened(name, 40)
}
