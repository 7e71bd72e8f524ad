//! Lines, points and bars between two axes.

use std::fmt::Write;

use maud::{Markup, html};
use mixtrace_common::wording::shortened;

use super::axis::{Axis, Ruler};
use super::{Drawing, FAINT, INK, label, px, text_width, turned_label, widest};

const WIDTH: f64 = 640.0;
const LEFT: f64 = 78.0;
const RIGHT: f64 = WIDTH - 26.0;

/// The room between the frame and the ends of the scales, so that no mark sits on the frame.
const INSET: f64 = 8.0;

/// Marker outlines about the origin. Series differ in shape too, for print in grey.
const MARKERS: [&str; 7] = [
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0z",
    "m-3.2-3.2h6.4v6.4h-6.4z",
    "m0-4.4l4 7h-8z",
    "m0-4.6l4.2 4.6-4.2 4.6-4.2-4.6z",
    "m0 4.4l4-7h-8z",
    "m-4.4 0l7-4v8z",
    "m4.4 0l-7-4v8z",
];
const CROSS: &str = "m-3.5-3.5l7 7m0-7l-7 7";

/// A point, with the ends of its error bar if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Datum {
    pub(crate) x: f64,
    pub(crate) y: f64,
    pub(crate) range: Option<(f64, f64)>,
}

impl From<(f64, f64)> for Datum {
    fn from((x, y): (f64, f64)) -> Self {
        Self { x, y, range: None }
    }
}

/// How a series is drawn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Marks {
    Line,
    /// A line with this pattern of dashes.
    Dashes(&'static str),
    /// Markers of the numbered shape, joined by a line.
    Joined(usize),
    /// The same markers alone.
    Points(usize),
    Crosses,
    /// Error bars alone.
    Ranges,
    /// Bars of this width, in the units of x.
    Bars(f64),
}

/// Data that are drawn alike. An empty name keeps them out of the legend.
pub(crate) struct Series {
    name: String,
    colour: &'static str,
    marks: Marks,
    data: Vec<Datum>,
}

impl Series {
    pub(crate) fn new<D: Into<Datum>>(
        name: &str,
        colour: &'static str,
        marks: Marks,
        data: impl IntoIterator<Item = D>,
    ) -> Self {
        Self { name: shortened(name, 72), colour, marks, data: data.into_iter().map(Into::into).collect() }
    }

    /// The marks for `points`, which are in pixels. Bars are `bar` wide and stand on `floor`.
    fn draw(&self, points: &[Datum], bar: f64, floor: f64) -> Markup {
        let (mut line, mut strokes, mut fills) = (String::new(), String::new(), String::new());
        for point in points {
            let (x, y) = (px(point.x), px(point.y));
            if let Some((low, high)) = point.range {
                let _ = write!(strokes, "M{} {}h6m-3 0V{}m-3 0h6", px(point.x - 3.0), px(low), px(high));
            }
            if matches!(self.marks, Marks::Line | Marks::Dashes(_) | Marks::Joined(_)) {
                let _ = write!(line, "{}{x} {y}", if line.is_empty() { 'M' } else { 'L' });
            }
            let _ = match self.marks {
                Marks::Joined(shape) | Marks::Points(shape) => {
                    write!(fills, "M{x} {y}{}", MARKERS[shape % MARKERS.len()])
                }
                Marks::Crosses => write!(strokes, "M{x} {y}{CROSS}"),
                Marks::Bars(_) => {
                    write!(fills, "M{} {}V{y}h{}V{1}z", px(point.x - bar / 2.0), px(floor), px(bar))
                }
                Marks::Line | Marks::Dashes(_) | Marks::Ranges => Ok(()),
            };
        }
        let dashes = if let Marks::Dashes(pattern) = self.marks { Some(pattern) } else { None };
        html! {
            @if !fills.is_empty() { path d=(fills) fill=(self.colour) {} }
            @if !line.is_empty() {
                path d=(line) fill="none" stroke=(self.colour) stroke-width="1.7" stroke-dasharray=[dashes]
                    stroke-linejoin="round" {}
            }
            @if !strokes.is_empty() { path d=(strokes) fill="none" stroke=(self.colour) stroke-width="1.4" {} }
        }
    }

    /// A sample of the marks, about the point `x`, `y`.
    fn key(&self, x: f64, y: f64) -> Markup {
        let line = [(x - 13.0, y).into(), (x + 13.0, y).into()];
        let with = |marks| Self { name: String::new(), colour: self.colour, marks, data: Vec::new() };
        match self.marks {
            Marks::Line | Marks::Dashes(_) => self.draw(&line, 0.0, 0.0),
            Marks::Joined(_) => html! {
                (with(Marks::Line).draw(&line, 0.0, 0.0)) (self.draw(&[(x, y).into()], 0.0, 0.0))
            },
            Marks::Ranges => self.draw(&[Datum { x, y, range: Some((y + 6.0, y - 6.0)) }], 0.0, 0.0),
            Marks::Bars(_) => self.draw(&[(x, y - 5.0).into()], 14.0, y + 5.0),
            Marks::Points(_) | Marks::Crosses => self.draw(&[(x, y).into()], 0.0, 0.0),
        }
    }
}

/// Series between two axes, under their legend.
pub(crate) struct Chart {
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) series: Vec<Series>,
}

impl Chart {
    /// Draws the chart with a frame that is `height` pixels high.
    pub(crate) fn draw(mut self, height: f64) -> Drawing {
        for series in &mut self.series {
            series.data.retain(|datum| self.x.can_show(datum.x) && self.y.can_show(datum.y));
        }
        self.series.retain(|series| !series.data.is_empty());
        let (across, up) = self.rulers(height);
        let (legend, top) = self.legend();
        let bottom = top + height;
        let has_bars = self.series.iter().any(|series| matches!(series.marks, Marks::Bars(_)));
        let floor = if has_bars { bottom } else { bottom - INSET };
        let x = |value| LEFT + INSET + across.share(value) * (RIGHT - LEFT - 2.0 * INSET);
        let y = |value| floor - up.share(value) * (floor - top - INSET);

        let tick_width = widest(across.ticks.iter().map(|(_, text)| text));
        let slanted = (tick_width + 8.0) * across.ticks.len() as f64 > RIGHT - LEFT;
        let under = bottom + if slanted { 22.0 + 0.72 * tick_width } else { 24.0 };
        let mut grid = String::new();
        let mut frame = format!("M{LEFT} {}V{}H{RIGHT}", px(top), px(bottom));
        for &(value, _) in &up.ticks {
            let _ = write!(grid, "M{LEFT} {}H{RIGHT}", px(y(value)));
            let _ = write!(frame, "M{LEFT} {}h-5", px(y(value)));
        }
        for &(value, _) in &across.ticks {
            let _ = write!(frame, "M{} {}v5", px(x(value)), px(bottom));
        }
        let marks = self.series.iter().map(|series| {
            let placed = |datum: &Datum| Datum {
                x: x(datum.x),
                y: y(datum.y),
                range: datum.range.map(|(low, high)| (y(low), y(high))),
            };
            let bar = match (series.marks, series.data[0].x) {
                (Marks::Bars(width), at) => x(at + width / 2.0) - x(at - width / 2.0),
                _ => 0.0,
            };
            series.draw(
                &series.data.iter().map(placed).collect::<Vec<_>>(),
                (bar - 1.0).max(0.8 * bar),
                floor,
            )
        });
        let shapes = html! {
            (legend)
            path d=(grid) stroke=(FAINT) {}
            @for marks in marks { (marks) }
            path d=(frame) fill="none" stroke=(INK) {}
            @for (value, text) in &up.ticks { (label(LEFT - 8.0, y(*value), "end", text)) }
            @for (value, text) in &across.ticks {
                @if slanted {
                    (turned_label(x(*value), bottom + 12.0, 45, "end", text))
                } @else {
                    (label(x(*value), bottom + 15.0, "middle", text))
                }
            }
            (label((LEFT + RIGHT) / 2.0, under + 12.0, "middle", &self.x.label))
            (turned_label(12.0, (top + bottom) / 2.0, 90, "middle", &self.y.label))
        };
        Drawing { width: WIDTH, height: under + if self.x.label.is_empty() { 2.0 } else { 26.0 }, shapes }
    }

    fn rulers(&self, height: f64) -> (Ruler, Ruler) {
        let xs = self.series.iter().flat_map(|series| {
            let half = if let Marks::Bars(width) = series.marks { width / 2.0 } else { 0.0 };
            series.data.iter().flat_map(move |datum| [datum.x - half, datum.x + half])
        });
        let ys = self.series.iter().flat_map(|series| &series.data).flat_map(|datum| {
            let (low, high) = datum.range.unwrap_or((datum.y, datum.y));
            [low, datum.y, high]
        });
        (self.x.fit(xs, 9.0), self.y.fit(ys, (height / 40.0).max(4.0)))
    }

    /// The legend in rows, and the height under it.
    fn legend(&self) -> (Markup, f64) {
        let (mut x, mut y) = (LEFT, 12.0);
        let mut entries = Vec::new();
        for series in self.series.iter().filter(|series| !series.name.is_empty()) {
            let width = 32.0 + text_width(&series.name);
            if x > LEFT && x + width > WIDTH {
                (x, y) = (LEFT, y + 19.0);
            }
            entries.push(html! { (series.key(x + 13.0, y)) (label(x + 32.0, y, "start", &series.name)) });
            x += width + 14.0;
        }
        (html! { @for entry in &entries { (entry) } }, if entries.is_empty() { 8.0 } else { y + 16.0 })
    }
}
