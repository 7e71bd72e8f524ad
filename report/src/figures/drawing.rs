//! Shapes in a box, in pixels from its top left, and the data that they show.

use std::borrow::Cow;

use mixtrace_common::table::Cell;

use mixtrace_common::table::Speller;

pub(super) const FONT_SIZE: f64 = 14.0;
pub(super) const LINE_HEIGHT: f64 = 17.0;
const NOTE_SIZE: f64 = 11.0;

pub(super) const INK: &str = "#1a1a1a";
pub(super) const FAINT: &str = "#e4e4e4";
const RED: &str = "#b3001b";

/// Okabe and Ito's colours, which colour-blind readers can tell apart, less the yellow that prints badly.
pub(crate) const COLOURS: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];

/// The colour of a reference that is not a result.
pub(crate) const GREY: &str = "#707070";

pub(super) type Point = (f64, f64);

#[derive(Clone, Copy)]
pub(super) enum Step {
    Move(Point),
    Line(Point),
    /// A cubic Bézier curve: its two controls, and its end.
    Curve([Point; 3]),
    Close,
}

/// Any number of outlines.
#[derive(Default)]
pub(super) struct Path(pub(super) Vec<Step>);

impl Path {
    pub(super) fn line(&mut self, points: impl IntoIterator<Item = Point>) {
        let steps = points.into_iter().enumerate();
        self.0.extend(steps.map(|(n, point)| if n == 0 { Step::Move(point) } else { Step::Line(point) }));
    }

    pub(super) fn polygon(&mut self, corners: impl IntoIterator<Item = Point>) {
        self.line(corners);
        self.0.push(Step::Close);
    }

    pub(super) fn rectangle(&mut self, (left, top): Point, (right, bottom): Point) {
        self.polygon([(left, top), (right, top), (right, bottom), (left, bottom)]);
    }

    /// A box with round ends, whose centres are at `left` and `right`. If these are one, it is a circle.
    pub(super) fn capsule(&mut self, left: f64, right: f64, y: f64, radius: f64) {
        // Controls at this distance make a cubic curve a quarter of a circle.
        let control = 0.5523 * radius;
        self.0.push(Step::Move((left, y - radius)));
        for (x, side) in [(right, 1.0), (left, -1.0)] {
            let at = |dx: f64, dy: f64| (x + side * dx, y + side * dy);
            self.0.extend((left != right).then_some(Step::Line(at(0.0, -radius))));
            self.0.push(Step::Curve([at(control, -radius), at(radius, -control), at(radius, 0.0)]));
            self.0.push(Step::Curve([at(radius, control), at(control, radius), at(0.0, radius)]));
        }
        self.0.push(Step::Close);
    }

    pub(super) fn filled(self, colour: impl Into<Cow<'static, str>>) -> Shape {
        Shape::Fill { path: self, colour: colour.into() }
    }

    pub(super) fn stroked(self, colour: &'static str, width: f64) -> Shape {
        self.dashed(colour, width, "")
    }

    /// `dashes` are the lengths of strokes and gaps in turn, as in `4 3`.
    pub(super) fn dashed(self, colour: &'static str, width: f64, dashes: &'static str) -> Shape {
        Shape::Stroke { path: self, colour, width, dashes }
    }
}

/// Which part of a text is at its place.
#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

/// One line of text, with the middle of its height at its place.
pub(super) struct Text {
    pub(super) words: String,
    pub(super) place: Point,
    pub(super) anchor: Anchor,
    /// Anticlockwise, about its place.
    pub(super) degrees: f64,
    pub(super) size: f64,
    pub(super) colour: &'static str,
}

impl Text {
    /// How far under its place its baseline is.
    pub(super) fn drop(&self) -> f64 {
        0.35 * self.size
    }
}

pub(super) enum Shape {
    Fill {
        path: Path,
        colour: Cow<'static, str>,
    },
    Stroke {
        path: Path,
        colour: &'static str,
        width: f64,
        dashes: &'static str,
    },
    Text(Text),
    /// Shapes with their origin at this point.
    Moved(Point, Vec<Shape>),
}

pub(super) fn label(place: Point, anchor: Anchor, words: &str) -> Shape {
    turned_label(place, 0.0, anchor, words)
}

pub(super) fn turned_label(place: Point, degrees: f64, anchor: Anchor, words: &str) -> Shape {
    Shape::Text(Text {
        words: words.replace('\n', " "),
        place,
        anchor,
        degrees,
        size: FONT_SIZE,
        colour: INK,
    })
}

/// One value of a figure's data.
#[derive(Clone)]
pub(super) enum Entry {
    Words(String),
    Number(Option<f64>),
}

/// A figure.
pub(crate) struct Drawing {
    pub(super) width: f64,
    pub(super) height: f64,
    pub(super) shapes: Vec<Shape>,
    pub(super) columns: &'static [&'static str],
    pub(super) rows: Vec<Vec<Entry>>,
}

impl Drawing {
    /// Whether its text would be too small if it were shrunk to the page.
    pub(crate) fn is_wide(&self) -> bool {
        self.width > 1100.0
    }

    /// This drawing with `other`, which is of the same sort, under it.
    pub(crate) fn above(self, other: Self) -> Self {
        let origin = (0.0, self.height);
        self.joined(other, origin)
    }

    /// The same with `other` on its right.
    pub(crate) fn beside(self, other: Self) -> Self {
        let origin = (self.width, 0.0);
        self.joined(other, origin)
    }

    fn joined(mut self, other: Self, origin: Point) -> Self {
        self.width = self.width.max(origin.0 + other.width);
        self.height = self.height.max(origin.1 + other.height);
        self.shapes.push(Shape::Moved(origin, other.shapes));
        self.rows.extend(other.rows);
        self
    }

    /// This drawing under a warning, which goes wherever the figure is copied.
    pub(crate) fn stamped(mut self, warning: &str) -> Self {
        self.width = self.width.max(320.0);
        let lines = wrapped(warning, self.width - 16.0);
        let room = 8.0 + LINE_HEIGHT * lines.len() as f64;
        let line = |(row, words): (usize, String)| {
            let place = (self.width / 2.0, 12.0 + LINE_HEIGHT * row as f64);
            Shape::Text(Text {
                words,
                place,
                anchor: Anchor::Middle,
                degrees: 0.0,
                size: FONT_SIZE,
                colour: RED,
            })
        };
        let mut shapes: Vec<_> = lines.into_iter().enumerate().map(line).collect();
        shapes.push(Shape::Moved((0.0, room), self.shapes));
        Self { height: self.height + room, shapes, ..self }
    }

    /// This drawing over a note in small type.
    pub(crate) fn noted(mut self, note: &str) -> Self {
        self.width = self.width.max(320.0);
        for words in wrapped(note, (self.width - 8.0) * FONT_SIZE / NOTE_SIZE) {
            let place = (4.0, self.height + 9.0);
            let text =
                Text { words, place, anchor: Anchor::Start, degrees: 0.0, size: NOTE_SIZE, colour: GREY };
            self.shapes.push(Shape::Text(text));
            self.height += NOTE_SIZE + 3.0;
        }
        Self { height: self.height + 4.0, ..self }
    }

    /// Its data. With a `status`, each row has that too.
    pub(crate) fn csv(&self, status: Option<&str>) -> Vec<u8> {
        let header: Vec<_> = self.columns.iter().map(|&name| Entry::Words(name.to_owned())).collect();
        let (mut speller, mut text) = (Speller::new(), Vec::new());
        for (position, row) in [&header].into_iter().chain(&self.rows).enumerate() {
            let cells = row.iter().map(|entry| match entry {
                Entry::Words(words) => Cell::Text(words),
                Entry::Number(number) => number.map_or(Cell::Empty, Cell::Number),
            });
            let mark = status.map(|status| Cell::Text(if position == 0 { "status" } else { status }));
            speller.push_cells(&mut text, &cells.chain(mark).collect::<Vec<_>>());
            text.push(b'\n');
        }
        text
    }
}

/// A coordinate, as precise as print needs.
pub(super) fn px(position: f64) -> f32 {
    ((position * 10.0).round() / 10.0) as f32
}

/// About how wide `text` is set. The font of a page's reader is not known, so it errs on the wide side.
pub(super) fn text_width(text: &str) -> f64 {
    let ems = text.chars().map(|c| match c {
        'i' | 'j' | 'l' | 'f' | 't' | 'r' | '.' | ',' | ' ' | '(' | ')' | '-' => 0.33,
        'm' | 'w' | 'M' | 'W' | '@' | '%' | '…' | '\u{2e80}'.. => 1.0,
        'A'..='Z' => 0.72,
        _ => 0.58,
    });
    ems.sum::<f64>() * FONT_SIZE
}

pub(super) fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts.into_iter().map(|text| text_width(text)).fold(0.0, f64::max)
}

/// `text` in lines of at most `width`, broken between words, and within one that is too long.
pub(super) fn wrapped(text: &str, width: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| text_width(line) + text_width(" ") + text_width(word) <= width) {
            Some(line) => line.extend([" ", word]),
            None => {
                let mut line = String::new();
                for letter in word.chars() {
                    if text_width(&line) + text_width(letter.encode_utf8(&mut [0; 4])) > width + 1e-6
                        && !line.is_empty()
                    {
                        lines.push(std::mem::take(&mut line));
                    }
                    line.push(letter);
                }
                lines.push(line);
            }
        }
    }
    lines
}
