//! Data that are drawn alike, and their marks.

use std::collections::BTreeSet;

use mixtrace_common::wording::shortened;

use super::drawing::{Path, Point, Shape};

/// The outlines of the markers after the first, which is a dot. Series differ in shape for print in grey.
const MARKERS: [&[Point]; 6] = [
    &[(-3.2, -3.2), (3.2, -3.2), (3.2, 3.2), (-3.2, 3.2)],
    &[(0.0, -4.4), (4.0, 2.6), (-4.0, 2.6)],
    &[(0.0, -4.6), (4.2, 0.0), (0.0, 4.6), (-4.2, 0.0)],
    &[(0.0, 4.4), (-4.0, -2.6), (4.0, -2.6)],
    &[(-4.4, 0.0), (2.6, -4.0), (2.6, 4.0)],
    &[(4.4, 0.0), (-2.6, 4.0), (-2.6, -4.0)],
];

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
    /// Circles about the markers of other series.
    Rings,
    /// Error bars alone.
    Ranges,
    /// Bars of this width, in the units of x.
    Bars(f64),
    /// A dashed line across the chart, at the datum's height.
    Rule,
}

/// Data that are drawn alike. An empty name keeps them out of the legend.
pub(crate) struct Series {
    pub(super) name: String,
    colour: &'static str,
    pub(super) marks: Marks,
    pub(super) data: Vec<Datum>,
    /// What each datum is of, for the file of data, where its place does not say.
    pub(super) names: Vec<String>,
}

impl Series {
    pub(crate) fn new<D: Into<Datum>>(
        name: &str,
        colour: &'static str,
        marks: Marks,
        data: impl IntoIterator<Item = D>,
    ) -> Self {
        let data = data.into_iter().map(Into::into).collect();
        Self { name: shortened(name, 120), colour, marks, data, names: Vec::new() }
    }

    pub(crate) fn naming(self, names: Vec<String>) -> Self {
        Self { names, ..self }
    }

    /// The marks for `points`, which are in pixels. Bars are `bar` wide and stand on `floor`.
    pub(super) fn draw(&self, points: &[Datum], bar: f64, floor: f64) -> [Shape; 3] {
        let [mut line, mut strokes, mut fills] = std::array::from_fn(|_| Path::default());
        // A mark that another would hide is left out, which bounds the size of a figure of any data.
        let mut covered = BTreeSet::new();
        let pixel = |at: f64| at.round() as i64;
        let spot = |point: &Datum| [point.x, point.y, point.range.map_or(0.0, |range| range.0)].map(pixel);
        for &Datum { x, y, range } in points.iter().filter(|point| covered.insert(spot(point))) {
            if let Some((low, high)) = range {
                strokes.line([(x, low), (x, high)]);
                [low, high].into_iter().for_each(|end| strokes.line([(x - 3.0, end), (x + 3.0, end)]));
            }
            match self.marks {
                Marks::Joined(shape) | Marks::Points(shape) => {
                    match (shape % (MARKERS.len() + 1)).checked_sub(1) {
                        None => fills.capsule(x, x, y, 3.5),
                        Some(shape) => fills.polygon(MARKERS[shape].iter().map(|(dx, dy)| (x + dx, y + dy))),
                    }
                }
                Marks::Crosses => [3.5, -3.5]
                    .into_iter()
                    .for_each(|dy| strokes.line([(x - 3.5, y - dy), (x + 3.5, y + dy)])),
                Marks::Rings => strokes.capsule(x, x, y, 7.0),
                Marks::Bars(_) => fills.rectangle((x - bar / 2.0, y), (x + bar / 2.0, floor)),
                Marks::Line | Marks::Dashes(_) | Marks::Ranges | Marks::Rule => {}
            }
        }
        let dashes = match self.marks {
            Marks::Line | Marks::Joined(_) => Some(""),
            Marks::Dashes(pattern) => Some(pattern),
            Marks::Rule => Some("5 4"),
            Marks::Points(_) | Marks::Crosses | Marks::Rings | Marks::Ranges | Marks::Bars(_) => None,
        };
        line.line(points.iter().filter(|_| dashes.is_some()).map(|point| (point.x, point.y)));
        let line = line.dashed(self.colour, 1.7, dashes.unwrap_or_default());
        [fills.filled(self.colour), line, strokes.stroked(self.colour, 1.4)]
    }

    /// A sample of the marks, about the point `x`, `y`.
    pub(super) fn key(&self, (x, y): Point) -> Vec<Shape> {
        let (line, dot) = ([(x - 12.0, y).into(), (x + 12.0, y).into()], [(x, y).into()]);
        match self.marks {
            Marks::Line | Marks::Dashes(_) | Marks::Rule => self.draw(&line, 0.0, 0.0).into(),
            Marks::Joined(_) => {
                let [_, line, _] = self.draw(&line, 0.0, 0.0);
                [line].into_iter().chain(self.draw(&dot, 0.0, 0.0)).collect()
            }
            Marks::Ranges => self.draw(&[Datum { x, y, range: Some((y + 6.0, y - 6.0)) }], 0.0, 0.0).into(),
            Marks::Bars(_) => self.draw(&[(x, y - 5.0).into()], 14.0, y + 5.0).into(),
            Marks::Points(_) | Marks::Crosses | Marks::Rings => self.draw(&dot, 0.0, 0.0).into(),
        }
    }
}
