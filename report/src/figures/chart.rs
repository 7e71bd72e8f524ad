//! Series between two axes, in one frame or in several that share their scales.

use mixtrace_common::wording::shortened;

use super::axis::{Axis, Ruler};
use super::drawing::{
    Anchor, Drawing, Entry, FAINT, INK, LINE_HEIGHT, Path, Shape, label, text_width, turned_label, widest,
    wrapped,
};
use super::series::{Datum, Marks, Series};

/// The width of a figure with one frame or two. In a column of 8.5 cm, its text is then of 6.5 points.
const WIDTH: f64 = 520.0;

/// The least room left of the frames, so that charts above one another line up, and the room to their right.
const LEFT: f64 = 68.0;
const RIGHT: f64 = 22.0;

/// The room between two frames.
const GAP: f64 = 26.0;

/// The room between a frame and the ends of the scales, so that no mark sits on the frame.
const INSET: f64 = 9.0;

/// Series between two axes, under their legend.
pub(crate) struct Chart {
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) series: Vec<Series>,
}

impl Chart {
    /// Draws the chart with a frame that is `height` pixels high.
    pub(crate) fn draw(self, height: f64) -> Drawing {
        self.draw_in(WIDTH, height)
    }

    /// The same in a figure that is `width` pixels wide.
    pub(crate) fn draw_in(self, width: f64, height: f64) -> Drawing {
        Panels { x: self.x, y: self.y, panels: vec![(String::new(), self.series)] }.lay_out(1, width, height)
    }
}

/// Small multiples: titled frames with the same axes and one legend.
pub(crate) struct Panels {
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) panels: Vec<(String, Vec<Series>)>,
}

/// One frame and its scales, with the origin at its top left.
struct Frame {
    width: f64,
    height: f64,
    /// Where the lowest value is. Bars stand on the frame itself.
    floor: f64,
    across: Ruler,
    up: Ruler,
}

impl Panels {
    pub(crate) fn draw(self) -> Drawing {
        match self.panels.len() {
            0 | 1 => self.lay_out(1, WIDTH, 250.0),
            2 | 4 => self.lay_out(2, WIDTH, 190.0),
            _ => self.lay_out(3, 1.5 * WIDTH, 160.0),
        }
    }

    fn series(&self) -> impl Iterator<Item = &Series> {
        self.panels.iter().flat_map(|(_, series)| series)
    }

    fn lay_out(mut self, columns: usize, width: f64, height: f64) -> Drawing {
        let rows = self.data();
        for (_, series) in &mut self.panels {
            series.iter_mut().for_each(|s| s.data.retain(|d| self.x.can_show(d.x) && self.y.can_show(d.y)));
            series.retain(|series| !series.data.is_empty());
        }
        let tiers = self.panels.len().div_ceil(columns);
        let y_label = wrapped(&self.y.label, height * tiers as f64 + 16.0);
        let up = self.up(height);
        let left =
            LEFT.max(LINE_HEIGHT * y_label.len() as f64 + widest(up.ticks.iter().map(|t| &t.1)) + 18.0);
        let frame = self.frame((width - left - RIGHT + GAP) / columns as f64 - GAP, height, up);

        let (mut shapes, start) = self.legend(left.min(LEFT), width);
        let mut top = start;
        for tier in self.panels.chunks(columns) {
            let titles: Vec<_> =
                tier.iter().map(|(title, _)| wrapped(&shortened(title, 120), frame.width)).collect();
            let above = LINE_HEIGHT * titles.iter().map(Vec::len).max().unwrap_or(0) as f64;
            for (column, ((_, series), title)) in tier.iter().zip(&titles).enumerate() {
                let mut panel = frame.draw(series, column == 0);
                let place = |line: usize| (frame.width / 2.0, 6.0 - above + LINE_HEIGHT * line as f64);
                panel.extend(
                    title.iter().enumerate().map(|(line, words)| label(place(line), Anchor::Middle, words)),
                );
                shapes.push(Shape::Moved((left + (frame.width + GAP) * column as f64, top + above), panel));
            }
            top += above + height + frame.under() + 10.0;
        }
        let middle = (start + top - frame.under() - 10.0) / 2.0;
        for (line, words) in y_label.iter().enumerate() {
            shapes.push(turned_label(
                (10.0 + LINE_HEIGHT * line as f64, middle),
                90.0,
                Anchor::Middle,
                words,
            ));
        }
        for words in wrapped(&self.x.label, width - left + RIGHT - 4.0) {
            shapes.push(label(((left + width - RIGHT) / 2.0, top + 4.0), Anchor::Middle, &words));
            top += LINE_HEIGHT;
        }
        let columns = &["panel", "series", "x", "y", "low", "high", "x_label", "y_label", "point"];
        Drawing { width, height: top, shapes, columns, rows }
    }

    fn up(&self, height: f64) -> Ruler {
        let ys = self.series().flat_map(|series| &series.data).flat_map(|datum| {
            let (low, high) = datum.range.unwrap_or((datum.y, datum.y));
            [low, datum.y, high]
        });
        self.y.fit(ys, (height / 40.0).max(4.0))
    }

    fn frame(&self, width: f64, height: f64, up: Ruler) -> Frame {
        let xs = self.series().flat_map(|series| {
            let half = if let Marks::Bars(width) = series.marks { width / 2.0 } else { 0.0 };
            series.data.iter().flat_map(move |datum| [datum.x - half, datum.x + half])
        });
        let across = self.x.fit(xs, (width / 60.0).max(4.0));
        let has_bars = self.series().any(|series| matches!(series.marks, Marks::Bars(_)));
        Frame { width, height, floor: if has_bars { height } else { height - INSET }, across, up }
    }

    /// The legend in rows between `left` and `right`, and the height under it.
    fn legend(&self, left: f64, right: f64) -> (Vec<Shape>, f64) {
        let (mut x, mut y) = (left, 12.0);
        let (mut shapes, mut named) = (Vec::new(), Vec::new());
        for series in self.series().filter(|series| !series.name.is_empty()) {
            if named.contains(&&series.name) {
                continue;
            }
            named.push(&series.name);
            if x > left && x + 30.0 + text_width(&series.name) > right {
                (x, y) = (left, y + LINE_HEIGHT + 2.0);
            }
            shapes.extend(series.key((x + 12.0, y)));
            for (line, words) in wrapped(&series.name, right - left - 30.0).iter().enumerate() {
                y += if line == 0 { 0.0 } else { LINE_HEIGHT };
                shapes.push(label((x + 30.0, y), Anchor::Start, words));
            }
            x += 42.0 + text_width(&series.name);
        }
        (shapes, if named.is_empty() { 10.0 } else { y + 18.0 })
    }

    fn data(&self) -> Vec<Vec<Entry>> {
        let mut rows = Vec::new();
        for (title, all) in &self.panels {
            for series in all.iter().filter(|series| series.marks != Marks::Rule) {
                rows.extend(series.data.iter().enumerate().map(|(position, datum)| {
                    let name = series.names.get(position).cloned().unwrap_or_default();
                    let (low, high) = datum.range.unzip();
                    let mut row = vec![
                        Entry::Words(title.clone()),
                        Entry::Words(series.name.clone()),
                        self.x.entry(datum.x),
                    ];
                    row.extend([Some(datum.y), low, high].map(Entry::Number));
                    row.extend([&self.x.label, &self.y.label].map(|label| Entry::Words(label.clone())));
                    row.push(Entry::Words(name));
                    row
                }));
            }
        }
        rows
    }
}

impl Frame {
    fn x(&self, value: f64) -> f64 {
        INSET + self.across.share(value) * (self.width - 2.0 * INSET)
    }

    fn y(&self, value: f64) -> f64 {
        self.floor - self.up.share(value) * (self.floor - INSET)
    }

    /// The lines of each label under the frame, or `None` if they must be turned on end to fit.
    fn tick_lines(&self) -> Option<Vec<Vec<String>>> {
        let places: Vec<_> = self.across.ticks.iter().map(|tick| self.x(tick.0)).collect();
        let room = places.windows(2).map(|pair| pair[1] - pair[0]).fold(self.width, f64::min) - 4.0;
        let fits = |(_, words): &(f64, String)| words.split(' ').all(|word| text_width(word) <= room);
        let lines = |(_, words): &(f64, String)| {
            if words.contains(' ') { wrapped(words, room) } else { vec![words.clone()] }
        };
        self.across.ticks.iter().all(fits).then(|| self.across.ticks.iter().map(lines).collect())
    }

    /// The height of the labels under the frame.
    fn under(&self) -> f64 {
        8.0 + match self.tick_lines() {
            Some(lines) => LINE_HEIGHT * lines.iter().map(Vec::len).max().unwrap_or(0) as f64,
            None => widest(self.across.ticks.iter().map(|tick| &tick.1)),
        }
    }

    fn draw(&self, all: &[Series], is_first: bool) -> Vec<Shape> {
        let (mut grid, mut edges, mut labels) = (Path::default(), Path::default(), Vec::new());
        edges.line([(0.0, 0.0), (0.0, self.height), (self.width, self.height)]);
        for (value, words) in &self.up.ticks {
            let y = self.y(*value);
            grid.line([(0.0, y), (self.width, y)]);
            edges.line([(0.0, y), (-5.0, y)]);
            labels.extend(is_first.then(|| label((-8.0, y), Anchor::End, words)));
        }
        let lines = self.tick_lines();
        for (tick, (value, words)) in self.across.ticks.iter().enumerate() {
            let x = self.x(*value);
            edges.line([(x, self.height), (x, self.height + 5.0)]);
            let place = |line: usize| (x, self.height + 16.0 + LINE_HEIGHT * line as f64);
            match &lines {
                Some(lines) => labels.extend(
                    lines[tick].iter().enumerate().map(|(n, words)| label(place(n), Anchor::Middle, words)),
                ),
                None => labels.push(turned_label((x, self.height + 8.0), 90.0, Anchor::End, words)),
            }
        }
        let marks = all.iter().flat_map(|series| self.marks(series));
        [grid.stroked(FAINT, 1.0)]
            .into_iter()
            .chain(marks)
            .chain([edges.stroked(INK, 1.0)])
            .chain(labels)
            .collect()
    }

    fn marks(&self, series: &Series) -> [Shape; 3] {
        let placed = |datum: &Datum| Datum {
            x: self.x(datum.x),
            y: self.y(datum.y),
            range: datum.range.map(|(low, high)| (self.y(low), self.y(high))),
        };
        let (first, at) = (placed(&series.data[0]), series.data[0].x);
        let (points, bar) = match series.marks {
            Marks::Rule => (vec![(0.0, first.y).into(), (self.width, first.y).into()], 0.0),
            Marks::Bars(width) => (
                series.data.iter().map(placed).collect(),
                self.x(at + width / 2.0) - self.x(at - width / 2.0),
            ),
            _ => (series.data.iter().map(placed).collect(), 0.0),
        };
        series.draw(&points, (bar - 1.0).max(0.8 * bar), self.floor)
    }
}
