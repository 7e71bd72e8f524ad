//! Drawings in SVG, sized for a column of a paper.

mod axis;
mod chart;
mod heat_map;
mod network;

use maud::{Markup, html};
use mixtrace_common::wording::shortened;

pub(crate) use self::axis::Axis;
pub(crate) use self::chart::{Chart, Datum, Marks, Series};
pub(crate) use self::heat_map::heat_map;
pub(crate) use self::network::network;

const FONT_SIZE: f64 = 13.0;
const INK: &str = "#1a1a1a";
const FAINT: &str = "#e4e4e4";

/// Okabe and Ito's colours, which colour-blind readers can tell apart, less the yellow that prints badly.
pub(crate) const COLOURS: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];

/// The colour of a reference that is not a result.
pub(crate) const GREY: &str = "#707070";

/// Shapes in a box, with the origin at its top left.
pub(crate) struct Drawing {
    width: f64,
    height: f64,
    shapes: Markup,
}

impl Drawing {
    /// Whether its text would be too small if it were shrunk to the page.
    pub(crate) fn is_wide(&self) -> bool {
        self.width > 1100.0
    }

    /// This drawing with `other` under it.
    pub(crate) fn above(self, other: Self) -> Self {
        let shapes = html! {
            (self.shapes)
            g transform={ "translate(0 " (px(self.height)) ")" } { (other.shapes) }
        };
        Self { width: self.width.max(other.width), height: self.height + other.height, shapes }
    }

    /// This drawing under a warning, which goes wherever the figure is copied.
    pub(crate) fn stamped(self, warning: &str) -> Self {
        let shapes = html! {
            text x=(px(self.width / 2.0)) y="18" text-anchor="middle" font-weight="bold" fill="#b3001b" { (warning) }
        };
        Self { width: self.width, height: 26.0, shapes }.above(self)
    }

    /// An `svg` element, which is also a whole SVG file.
    pub(crate) fn svg(&self, title: &str) -> Markup {
        let (width, height) = (px(self.width), px(self.height));
        html! {
            svg xmlns="http://www.w3.org/2000/svg" role="img" width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } fill=(INK)
                font-family="Helvetica, Arial, sans-serif" font-size=(FONT_SIZE) {
                title { (shortened(title, 200)) }
                rect width="100%" height="100%" fill="#fff" {}
                (self.shapes)
            }
        }
    }
}

/// A coordinate, as precise as print needs.
fn px(position: f64) -> f32 {
    ((position * 10.0).round() / 10.0) as f32
}

/// About how wide `text` is set. The reader's font is not known, so it errs on the wide side.
fn text_width(text: &str) -> f64 {
    let ems = text.chars().map(|c| match c {
        'i' | 'j' | 'l' | 'f' | 't' | 'r' | '.' | ',' | ' ' | '(' | ')' | '-' => 0.33,
        'm' | 'w' | 'M' | 'W' | '@' | '%' | '…' | '\u{2e80}'.. => 1.0,
        'A'..='Z' => 0.72,
        _ => 0.58,
    });
    ems.sum::<f64>() * FONT_SIZE
}

fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts.into_iter().map(|text| text_width(text)).fold(0.0, f64::max)
}

/// `text` with its middle at height `y`, and its start, middle or end at `x`.
fn label(x: f64, y: f64, anchor: &str, text: &str) -> Markup {
    html! { text x=(px(x)) y=(px(y + 0.35 * FONT_SIZE)) text-anchor=(anchor) { (text) } }
}

/// The same, turned anticlockwise about that point.
fn turned_label(x: f64, y: f64, degrees: u32, anchor: &str, text: &str) -> Markup {
    html! { g transform={ "rotate(-" (degrees) " " (px(x)) " " (px(y)) ")" } { (label(x, y, anchor, text)) } }
}
