//! Puts results in a run's folder, and decides what becomes of those that were there.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use mixtrace_common::Result;
use mixtrace_common::draft::Sealed;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use super::folder::{EXPERIMENT, REPORT, RunFolder, SUMMARY};
use super::record::{self, Change, Record, draft, is_inside, write_json};
use crate::page::{Page, page};
use crate::summary::{Outcome, Summary};

/// Where partial results go if those in the folder hold more.
const PARTIAL: &str = "partial/";

/// Results that are on disk.
pub struct Published {
    /// What they say.
    pub summary: Summary,
    /// The folder that holds them.
    pub folder: PathBuf,
    /// The folder to which the files of an earlier release were moved, if any were.
    pub earlier: Option<PathBuf>,
}

/// The part of a summary that names its files.
#[derive(Deserialize)]
struct Listing {
    numerics: u32,
    tables: Vec<String>,
    figures: Vec<String>,
    #[serde(default)]
    designs: Vec<String>,
}

impl Summary {
    /// Whether these partial results hold all that `stored` does.
    fn covers(&self, stored: &Self) -> bool {
        // A point is known by its values of the keys that were swept then, and by what it found.
        let known_by = |summary: &Self, point: &Outcome| {
            let values =
                summary.swept.iter().zip(&point.values).filter(|(key, _)| stored.swept.contains(key));
            let measures = point.findings.known_measures().map(|(measure, value)| (measure, value.to_bits()));
            (
                BTreeSet::from_iter(values.map(|(key, value)| format!("{key}={value}"))),
                Vec::from_iter(measures),
            )
        };
        let ours: BTreeSet<_> = self.points.iter().map(|point| known_by(self, point)).collect();
        // The last points of partial results may since have changed, with more answers.
        let has_grown = stored.partial && self.points.len() >= stored.points.len();
        self.numerics == stored.numerics
            && (has_grown || stored.points.iter().all(|point| ours.contains(&known_by(stored, point))))
    }
}

impl RunFolder {
    /// Draws the report and the figures of `summary`, the folder's own, again.
    pub fn redraw(&self, summary: Summary) -> Result<Published> {
        let _lock = record::lock(self.path());
        self.redraw_locked(summary)
    }

    /// Publishes `summary` with its `tables` and its report. No file among `inputs` is touched.
    pub(super) fn publish(
        &self,
        mut summary: Summary,
        mut new: Vec<(String, Sealed)>,
        inputs: &[PathBuf],
    ) -> Result<Published> {
        let _lock = record::lock(self.path());
        let stored = summary.partial.then(|| self.summary().ok()).flatten();
        let place = match stored.filter(|stored| !summary.covers(stored)) {
            Some(stored) if summary.points.is_empty() => return self.redraw_locked(stored),
            Some(_) => PARTIAL,
            None => "",
        };
        new.extend(self.draft_report(&mut summary)?);
        new.push(draft(self.path(), SUMMARY, |file| write_json(file, &summary))?);
        new.iter_mut().for_each(|(name, _)| name.insert_str(0, place));

        let mut record = self.record()?;
        let inputs: Vec<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
        let is_input =
            |name: &str| self.path().join(name).canonicalize().is_ok_and(|path| inputs.contains(&path));
        record.files.retain(|name, _| !is_input(name));
        let is_result = |name: &&String| name.starts_with(place) && *name != EXPERIMENT;
        let obsolete: Vec<_> = record.files.keys().filter(is_result).cloned().collect();
        let mut earlier =
            if place == PARTIAL { Vec::new() } else { self.to_keep(&record, &obsolete, summary.numerics) };
        earlier.retain(|name| !is_input(name));
        let earlier = record.apply(Change { new, obsolete, earlier })?;
        Ok(Published { summary, folder: self.path().join(place).components().collect(), earlier })
    }

    /// The stored results that those of `numerics` must not destroy: all if they are of other numerics,
    /// which this release cannot compute again, and else those whose hash was never recorded.
    fn to_keep(&self, record: &Record, recorded: &[String], numerics: u32) -> Vec<String> {
        let Some(stored) = self.listing() else { return Vec::new() };
        let is_reproducible = stored.numerics == numerics;
        let listed = stored
            .tables
            .into_iter()
            .chain(stored.designs)
            .chain(in_every_form(&stored.figures))
            .chain([REPORT.to_owned()]);
        let names: BTreeSet<_> =
            listed.chain(recorded.iter().filter(|name| *name != SUMMARY).cloned()).collect();
        // The summary goes last, as it alone names the others.
        let names = names.into_iter().chain([SUMMARY.to_owned()]);
        names
            .filter(|name| record.exists(name) && !(is_reproducible && record.files.contains_key(name)))
            .collect()
    }

    fn redraw_locked(&self, mut summary: Summary) -> Result<Published> {
        let mut record = self.record()?;
        let figures = std::mem::take(&mut summary.figures);
        let mut new = self.draft_report(&mut summary)?;
        if !record.files.contains_key(SUMMARY) {
            record.adopt(SUMMARY);
        }
        if summary.figures != figures && record.owns(SUMMARY) {
            new.push(self.draft_with_figures(&summary.figures)?);
        }
        let is_drawn = |name: &&String| Path::new(name).starts_with(crate::page::FIGURES);
        let obsolete = record.files.keys().filter(is_drawn).cloned().collect();
        let drawn = in_every_form(&figures).chain([REPORT.to_owned()]);
        let earlier = drawn.filter(|name| record.exists(name) && !record.files.contains_key(name)).collect();
        let earlier = record.apply(Change { new, obsolete, earlier })?;
        Ok(Published { summary, folder: self.path().to_owned(), earlier })
    }

    /// Drafts the report and its figures, and lists those in `summary`.
    fn draft_report(&self, summary: &mut Summary) -> Result<Vec<(String, Sealed)>> {
        let Page { html, files } = page(summary);
        let names = files.iter().map(|(name, _)| name.clone());
        summary.figures = names.filter(|name| name.ends_with(".svg")).collect();
        let files = files.iter().map(|(name, content)| (name.as_str(), &content[..]));
        let files = files.chain([(REPORT, html.as_bytes())]);
        files.map(|(name, content)| draft(self.path(), name, |file| file.write_all(content))).collect()
    }

    /// The stored summary with another list of figures. Its results stay as their release wrote them.
    fn draft_with_figures(&self, figures: &[String]) -> Result<(String, Sealed)> {
        draft(self.path(), SUMMARY, |file| {
            let stored = std::fs::read(self.path().join(SUMMARY))?;
            let figures = to_raw_value(figures)?;
            let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(&stored)?;
            fields.insert("figures".to_owned(), &figures);
            write_json(file, &fields)
        })
    }

    fn listing(&self) -> Option<Listing> {
        let file = std::fs::File::open(self.path().join(SUMMARY)).ok()?;
        let mut listing: Listing = serde_json::from_reader(std::io::BufReader::new(file)).ok()?;
        // The folder may have come from someone else.
        listing.tables.retain(|name| is_inside(name) && name.ends_with(".csv"));
        listing.designs.retain(|name| is_inside(name) && name.ends_with(".toml"));
        Some(listing)
    }
}

/// The files of the figures that a summary lists.
fn in_every_form(figures: &[String]) -> impl Iterator<Item = String> {
    let stems = figures.iter().filter(|name| is_inside(name)).filter_map(|name| name.strip_suffix(".svg"));
    stems.flat_map(|stem| ["svg", "pdf", "csv"].map(|form| format!("{stem}.{form}")))
}
