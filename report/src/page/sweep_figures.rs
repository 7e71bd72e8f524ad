//! One figure of a sweep. It holds every point, in the clearest form that has room for them all: lines,
//! small multiples, a heat map or a cloud.

use std::collections::BTreeMap;

use maud::Markup;
use mixtrace_common::measure::Measure;

use super::parts::{Figures, quantity};
use crate::figures::{Axis, COLOURS, Datum, Drawing, GREY, Grid, Marks, Panels, Series};
use crate::text::{Comparison, Factor, Group};

/// The most markers on one line. A longer one is drawn without.
const MOST_MARKERS: usize = 60;

/// The most small multiples.
const MOST_PANELS: usize = 24;

/// What lies along the x axis.
#[derive(Clone, Copy)]
pub(super) enum Against {
    Key,
    /// This measure, as the key changes.
    Cost(Measure),
}

/// Some measures of one unit, as one swept key changes.
pub(super) struct Plot<'a> {
    pub(super) comparison: &'a Comparison<'a>,
    pub(super) measures: &'a [Measure],
    /// The factor that changes along each line.
    pub(super) along: usize,
    pub(super) against: Against,
}

/// The groups on one line, each with its place on the x axis.
type Line<'a> = Vec<(&'a Group<'a>, f64)>;

/// How the other swept keys are shown.
enum Form {
    /// These factors tell the lines apart, and those the panels.
    Lines {
        lines: Vec<usize>,
        panels: Vec<usize>,
    },
    /// This factor gives the rows.
    HeatMap(usize),
    Cloud,
}

impl Plot<'_> {
    fn factor(&self) -> &Factor<'_> {
        &self.comparison.factors[self.along]
    }

    fn others(&self) -> Vec<usize> {
        self.comparison.varying().into_iter().filter(|&factor| factor != self.along).collect()
    }

    fn form(&self) -> Form {
        let levels = |factor: &usize| self.comparison.factors[*factor].levels.len();
        let combinations = |factors: &[usize]| factors.iter().map(levels).fold(1, usize::saturating_mul);
        let others = self.others();
        let lines =
            others.iter().copied().filter(|factor| levels(factor) <= COLOURS.len()).max_by_key(levels);
        let panels: Vec<_> = others.iter().copied().filter(|&factor| Some(factor) != lines).collect();
        match (&others[..], lines, self.against) {
            (&[rows], None, Against::Key) => Form::HeatMap(rows),
            _ if combinations(&panels) <= MOST_PANELS => {
                Form::Lines { lines: lines.into_iter().collect(), panels }
            }
            _ => Form::Cloud,
        }
    }

    /// What the y axis shows.
    fn subject(&self) -> &'static str {
        if self.measures.len() > 1 { "mean entropy" } else { self.measures[0].noun() }
    }

    pub(super) fn add_to(&self, figures: &mut Figures) -> Markup {
        let form = self.form();
        let mut caption = Vec::new();
        if matches!(form, Form::Cloud) {
            caption.push("There is a marker for each combination of the swept keys.".to_owned());
        } else if let Against::Cost(_) = self.against {
            caption.push(format!("The {} changes from marker to marker.", self.factor().label.name));
        }
        if self.comparison.has_seeds() {
            caption.push(
                match form {
                    Form::Lines { .. } => {
                        "Each marker is a mean over seeds, and its bar runs from the least to the greatest."
                    }
                    Form::HeatMap(_) | Form::Cloud => "Each value is a mean over seeds.",
                }
                .to_owned(),
            );
        }
        let bare = |measure: Measure| measure.label().split(" (").next().unwrap_or_default();
        let (file, name) = match self.against {
            Against::Key => (self.factor().key, &*self.factor().label.name),
            Against::Cost(cost) => (bare(cost), cost.noun()),
        };
        let drawing = match form {
            Form::Lines { lines, panels } => self.chart(Some((&lines, &panels))),
            Form::HeatMap(rows) => self.heat_map(rows),
            Form::Cloud => self.chart(None),
        };
        let title = format!("The {} against the {name}", self.subject());
        figures.add(&format!("{}-by-{file}", bare(self.measures[0])), &title, &caption.join(" "), drawing)
    }

    /// The y axis, and the size of its unit.
    fn up(&self) -> (Axis, f64) {
        let means = |group: &Group<'_>| {
            self.measures.iter().filter_map(|&measure| group.mean(measure)).collect::<Vec<_>>()
        };
        let values: Vec<_> = self.comparison.groups.iter().flat_map(means).collect();
        quantity(self.subject(), self.measures[0].unit(), &values)
    }

    /// The x axis, and the place of each group on it.
    fn across(&self) -> (Axis, Vec<Option<f64>>) {
        let (factor, groups) = (self.factor(), self.comparison.groups.iter());
        let (name, unit, places): (&str, _, Vec<_>) = match (self.against, &factor.sizes) {
            (Against::Cost(cost), _) => {
                (cost.noun(), cost.unit(), groups.map(|group| group.mean(cost)).collect())
            }
            (Against::Key, Some(sizes)) => (
                &factor.label.name,
                factor.label.unit,
                groups.map(|group| Some(sizes[group.levels[self.along]])).collect(),
            ),
            (Against::Key, None) => {
                let places = groups.map(|group| Some(group.levels[self.along] as f64));
                return (Axis::named(&factor.label.name, &level_names(factor)), places.collect());
            }
        };
        let (axis, size) = quantity(name, unit, &places.iter().flatten().copied().collect::<Vec<_>>());
        // A cost that differs only by chance is not to fill the axis.
        let axis = if matches!(self.against, Against::Cost(_)) { axis.covering(0.0) } else { axis };
        (axis, places.into_iter().map(|place| Some(place? / size)).collect())
    }

    /// With `layout`, which has the factors of lines and of panels, those; without, a cloud.
    fn chart(&self, layout: Option<(&[usize], &[usize])>) -> Drawing {
        let ((x, places), (y, size)) = (self.across(), self.up());
        let (lines, panels) = layout.unwrap_or_default();
        let mut sorted: BTreeMap<Vec<usize>, BTreeMap<usize, Line<'_>>> = BTreeMap::new();
        for (group, x) in self.comparison.groups.iter().zip(places).filter_map(|(group, x)| Some((group, x?)))
        {
            let panel =
                sorted.entry(panels.iter().map(|&factor| group.levels[factor]).collect()).or_default();
            panel
                .entry(lines.first().map_or(0, |&factor| group.levels[factor]))
                .or_default()
                .push((group, x));
        }
        let mut drawn = Vec::new();
        for panel in sorted.into_values() {
            let (mut title, mut series, mut doubtful) = (String::new(), Vec::new(), Vec::new());
            let count = panel.len() * self.measures.len();
            for (line, mut groups) in panel {
                groups.sort_by_key(|(group, _)| group.levels[self.along]);
                title = self.comparison.describe(groups[0].0, panels);
                for (rank, &measure) in self.measures.iter().enumerate() {
                    let style = Style { number: line + rank, of: count, is_cloud: layout.is_none() };
                    let name = match measure.noun().strip_prefix("mean entropy ") {
                        Some(over) if self.measures.len() > 1 => over.to_owned(),
                        _ => self.comparison.describe(groups[0].0, lines),
                    };
                    let data: Vec<_> = groups
                        .iter()
                        .filter_map(|&(group, x)| Some((group, self.datum(group, x, measure, size, style)?)))
                        .collect();
                    doubtful.extend(
                        data.iter().filter(|(group, _)| self.is_doubtful(group)).map(|(_, d)| (d.x, d.y)),
                    );
                    series.push(self.series(&name, style, data));
                }
            }
            series.push(Series::new("has a caveat", GREY, Marks::Rings, doubtful));
            drawn.push((title, series));
        }
        Panels { x, y: y.covering(0.0), panels: drawn }.draw()
    }

    /// Whether `group` has a caveat that another has not. One that all have is on the figure itself.
    fn is_doubtful(&self, group: &Group<'_>) -> bool {
        group.caveats.iter().any(|caveat| !self.comparison.shared_caveats.contains(caveat))
    }

    fn datum(&self, group: &Group<'_>, x: f64, measure: Measure, size: f64, style: Style) -> Option<Datum> {
        let spread = group.spread(measure)?;
        let is_named = self.factor().sizes.is_none() && matches!(self.against, Against::Key);
        // Named values have no order to join, and their markers stand side by side.
        let beside =
            if is_named { 0.08 * (style.number as f64 - (style.of as f64 - 1.0) / 2.0) } else { 0.0 };
        let range =
            (spread.count > 1 && !style.is_cloud).then_some((spread.least / size, spread.most / size));
        Some(Datum { x: x + beside, y: spread.mean / size, range })
    }

    fn series(&self, name: &str, style: Style, data: Vec<(&Group<'_>, Datum)>) -> Series {
        let marks = match data.len() {
            _ if style.is_cloud || self.factor().sizes.is_none() => Marks::Points(style.number),
            ..=MOST_MARKERS => Marks::Joined(style.number),
            _ => Marks::Line,
        };
        let series = Series::new(name, COLOURS[style.number], marks, data.iter().map(|(_, datum)| *datum));
        let varying = self.comparison.varying();
        let names = data.iter().map(|(group, _)| self.comparison.describe(group, &varying)).collect();
        series.naming(names)
    }

    fn heat_map(&self, rows: usize) -> Drawing {
        let ((scale, size), factor) = (self.up(), &self.comparison.factors[rows]);
        // Greater values of the key are higher up, as in a chart.
        let row = |group: &Group<'_>| factor.levels.len() - 1 - group.levels[rows];
        let cell = |group: &Group<'_>| {
            Some((row(group), group.levels[self.along], group.mean(self.measures[0])? / size))
        };
        let grid = Grid {
            rows: (factor.label.name.clone(), level_names(factor).into_iter().rev().collect()),
            columns: (self.factor().label.name.clone(), level_names(self.factor())),
            scale,
            cells: self.comparison.groups.iter().filter_map(cell).collect(),
        };
        grid.draw()
    }
}

/// Which of a panel's series this is.
#[derive(Clone, Copy)]
struct Style {
    number: usize,
    of: usize,
    is_cloud: bool,
}

fn level_names(factor: &Factor<'_>) -> Vec<String> {
    (0..factor.levels.len()).map(|level| factor.value(level)).collect()
}
