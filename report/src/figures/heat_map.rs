//! Rows against columns, darker where the value is greater.

use mixtrace_common::wording::shortened;

use super::axis::{Axis, Ruler};
use super::drawing::{
    Anchor, Drawing, Entry, INK, LINE_HEIGHT, Path, Shape, label, turned_label, widest, wrapped,
};

/// The number of shades. Cells of one shade share a path, which keeps the file small.
const SHADES: usize = 48;

/// The most pixels along either side of the cells.
const SIDE: f64 = 400.0;

/// Values by row and column.
pub(crate) struct Grid {
    /// What the rows are, and the name of each.
    pub(crate) rows: (String, Vec<String>),
    /// The same for the columns.
    pub(crate) columns: (String, Vec<String>),
    /// What the values are, and how they are shaded.
    pub(crate) scale: Axis,
    /// The row, the column and the value of each cell that has one.
    pub(crate) cells: Vec<(usize, usize, f64)>,
}

/// From nearly white through blue to near black, so that lightness alone carries the value.
fn colour(shade: usize) -> String {
    let stops = [[240.0, 246.0, 251.0], [120.0, 180.0, 220.0], [0.0, 100.0, 170.0], [5.0, 25.0, 70.0]];
    let position = 3.0 * shade as f64 / SHADES as f64;
    let stop = (position as usize).min(2);
    let mix = |channel: usize| {
        let (from, to) = (stops[stop][channel], stops[stop + 1][channel]);
        (from + (to - from) * (position - stop as f64)) as u8
    };
    format!("#{:02x}{:02x}{:02x}", mix(0), mix(1), mix(2))
}

/// The size of a cell along a side with `names`, and as many of them as have room, with their middles.
fn side(names: &[String]) -> (f64, Vec<(f64, String)>) {
    let cell = (SIDE / names.len().max(1) as f64).min(40.0);
    let named = names.iter().enumerate().step_by((15.0 / cell).ceil() as usize);
    (cell, named.map(|(position, name)| (cell * (position as f64 + 0.5), shortened(name, 28))).collect())
}

impl Grid {
    pub(crate) fn draw(self) -> Drawing {
        let ((tall, rows), (wide, columns)) = (side(&self.rows.1), side(&self.columns.1));
        let (width, height) = (wide * self.columns.1.len() as f64, tall * self.rows.1.len() as f64);
        let row_label = wrapped(&self.rows.0, height.max(140.0));
        let left = LINE_HEIGHT * row_label.len() as f64 + 14.0 + widest(rows.iter().map(|row| &row.1));
        let longest = widest(columns.iter().map(|column| &column.1));
        let upright = longest + 4.0 <= wide;
        let under = height + if upright { 22.0 } else { 10.0 + longest };

        let scale = self.scale.fit(self.cells.iter().map(|cell| cell.2), 5.0);
        let mut shades: Vec<Path> = (0..=SHADES).map(|_| Path::default()).collect();
        for &(row, column, value) in &self.cells {
            let (x, y) = (wide * column as f64, tall * row as f64);
            shades[(scale.share(value) * SHADES as f64).round() as usize]
                .rectangle((x, y), (x + wide, y + tall));
        }
        let mut shapes: Vec<_> =
            shades.into_iter().enumerate().map(|(shade, cells)| cells.filled(colour(shade))).collect();
        let mut edges = Path::default();
        edges.rectangle((0.0, 0.0), (width, height));
        shapes.push(edges.stroked(INK, 1.0));
        shapes.extend(rows.iter().map(|(y, name)| label((-6.0, *y), Anchor::End, name)));
        shapes.extend(columns.iter().map(|(x, name)| match upright {
            true => label((*x, height + 12.0), Anchor::Middle, name),
            false => turned_label((*x, height + 6.0), 90.0, Anchor::End, name),
        }));
        for (line, words) in row_label.iter().enumerate() {
            let place = (10.0 - left + LINE_HEIGHT * line as f64, height.max(140.0) / 2.0);
            shapes.push(turned_label(place, 90.0, Anchor::Middle, words));
        }
        shapes.push(label((width / 2.0, under + 12.0), Anchor::Middle, &shortened(&self.columns.0, 60)));
        let length = height.clamp(160.0, 260.0);
        let (key, beside) = key(&scale, &self.scale.label, length);
        shapes.push(Shape::Moved((width + 22.0, 0.0), key));
        Drawing {
            width: left + width + 22.0 + beside,
            height: 12.0 + (under + 24.0).max(length + 12.0),
            shapes: vec![Shape::Moved((left, 12.0), shapes)],
            columns: &["row", "column", "value", "row_label", "column_label", "value_label"],
            rows: self.cells.iter().map(|cell| self.data(cell)).collect(),
        }
    }

    fn data(&self, &(row, column, value): &(usize, usize, f64)) -> Vec<Entry> {
        let words = |words: Option<&String>| Entry::Words(words.cloned().unwrap_or_default());
        let mut data =
            vec![words(self.rows.1.get(row)), words(self.columns.1.get(column)), Entry::Number(Some(value))];
        data.extend([&self.rows.0, &self.columns.0, &self.scale.label].map(Some).map(words));
        data
    }
}

/// The bar of shades with its scale, and its width.
fn key(scale: &Ruler, name: &str, length: f64) -> (Vec<Shape>, f64) {
    let step = length / (SHADES + 1) as f64;
    let band = |shade: usize| {
        let mut band = Path::default();
        // Each band lies over those before it, so that no seam shows.
        band.rectangle((0.0, 0.0), (14.0, length - step * shade as f64));
        band.filled(colour(shade))
    };
    let mut shapes: Vec<_> = (0..=SHADES).map(band).collect();
    let mut edges = Path::default();
    edges.rectangle((0.0, 0.0), (14.0, length));
    shapes.push(edges.stroked(INK, 1.0));
    let tick = |(value, words): &(f64, String)| {
        label((19.0, length * (1.0 - scale.share(*value))), Anchor::Start, words)
    };
    shapes.extend(scale.ticks.iter().map(tick));
    let mut x = 36.0 + widest(scale.ticks.iter().map(|tick| &tick.1));
    for words in wrapped(name, length) {
        shapes.push(turned_label((x, length / 2.0), 90.0, Anchor::Middle, &words));
        x += LINE_HEIGHT;
    }
    (shapes, x)
}
