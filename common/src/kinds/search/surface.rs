//! What the designs tried so far say of those near them: a plane through each measure, fitted by
//! weighted least squares, which also averages the noise of single runs.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::goal::Rank;
use super::space::{Design, Space};
use super::trial::{Sample, Trial};
use crate::Seed;
use crate::measure::{Measure, Unit};

/// Keeps a slope at zero along an axis on which no two designs differ.
const RIDGE: f64 = 1e-12;

/// What rounding leaves of an entropy of zero.
const NO_BITS: f64 = 1e-9;

/// The distance, in radii, at which a design has half the weight of one at the centre.
const HALF_WEIGHT: f64 = 1.5;

/// The best place on the planes is found by drawing this many places in each of this many boxes, each
/// about the best so far and smaller by this factor. They affect only how closely it is found.
const DRAWS: usize = 60;
const BOXES: usize = 20;
const SHRINK: f64 = 0.7;

/// A box in the cube of one branch.
#[derive(Clone)]
pub(super) struct Window {
    pub(super) centre: Design,
    /// Its half-width along each axis.
    pub(super) radii: Vec<f64>,
}

impl Window {
    /// Where `design` lies from the centre, in radii.
    pub(super) fn offsets<'a>(&'a self, design: &'a Design) -> impl Iterator<Item = f64> + 'a {
        let axes = design.place.iter().zip(&self.centre.place).zip(&self.radii);
        axes.map(|((place, centre), radius)| (place - centre) / radius)
    }

    /// The design with the best `rank` within `reach` radii of the centre.
    pub(super) fn best(&self, space: &Space, reach: f64, rank: impl Fn(&Design) -> Rank) -> (Design, Rank) {
        let mut best = (self.centre.clone(), rank(&self.centre));
        let mut rng = Seed::new(0).child("search", 0).rng();
        let mut width = 2.0 * reach;
        for _ in 0..if space.axes.is_empty() { 0 } else { BOXES } {
            for _ in 0..DRAWS * space.axes.len() {
                let axes = best.0.place.iter().zip(&self.centre.place).zip(&self.radii);
                let place = axes.map(|((best, centre), radius)| {
                    let drawn = best + width * radius * rng.random_range(-1.0..1.0);
                    drawn.clamp(centre - reach * radius, centre + reach * radius)
                });
                let design = space.nearest(self.centre.branch, place);
                let ranked = rank(&design);
                if ranked.compare(best.1).is_lt() {
                    best = (design, ranked);
                }
            }
            width *= SHRINK;
        }
        best
    }
}

/// One measure near the centre of a window.
pub(super) struct Plane {
    /// Times, ratios and errors go by powers of the keys, so their logarithms are fitted, after this
    /// is added. Bits are logarithms already.
    shift: Option<f64>,
    /// The height at the centre, then the rise over one radius of each axis.
    terms: DVector<f64>,
}

impl Plane {
    /// `None` if none of `trials` has the measure.
    pub(super) fn fit(measure: Measure, trials: &[&Trial], window: &Window) -> Option<Self> {
        let mut known: Vec<_> =
            trials.iter().filter_map(|trial| Some((trial, trial.first(measure)?))).collect();
        // No design has less than no bits, so zeros flatten the slope. They count only until enough others do.
        let above_zero = known.iter().filter(|known| known.1 > NO_BITS).count();
        known.retain(|known| {
            measure.unit() != Unit::Bits || above_zero <= 2 * window.radii.len() || known.1 > NO_BITS
        });
        let least = known.iter().map(|known| known.1).reduce(f64::min)?;
        let most = known.iter().map(|known| known.1).fold(least, f64::max);
        let shift = (measure.unit() != Unit::Bits && least >= 0.0 && most > 0.0).then_some(if least > 0.0 {
            0.0
        } else {
            most / 32.0
        });
        let size = 1 + window.radii.len();
        let mut plane = Self { shift, terms: DVector::zeros(size) };
        // Heights count from one of them, so that a measure that never changes has no slope at all.
        let base = plane.height(least);
        let (mut gram, mut moments) = (DMatrix::zeros(size, size), DVector::zeros(size));
        for (trial, value) in known {
            let row: Vec<f64> = [1.0].into_iter().chain(window.offsets(&trial.design)).collect();
            let distance = row[1..].iter().map(|x| x * x).sum::<f64>() / (HALF_WEIGHT * HALF_WEIGHT);
            let weight = 1.0 / (1.0 + distance * distance);
            for (i, x) in row.iter().enumerate() {
                moments[i] += weight * x * (plane.height(value) - base);
                row.iter().enumerate().for_each(|(j, y)| gram[(i, j)] += weight * x * y);
            }
        }
        (1..size).for_each(|i| gram[(i, i)] *= 1.0 + RIDGE);
        (1..size).for_each(|i| gram[(i, i)] += RIDGE * gram[(0, 0)]);
        plane.terms = gram.cholesky()?.solve(&moments);
        plane.terms[0] += base;
        Some(plane)
    }

    fn height(&self, value: f64) -> f64 {
        self.shift.map_or(value, |shift| libm::log((value + shift).max(f64::MIN_POSITIVE)))
    }

    fn height_at(&self, window: &Window, design: &Design) -> f64 {
        let rises = window.offsets(design).zip(self.terms.iter().skip(1)).map(|(x, slope)| x * slope);
        self.terms[0] + rises.sum::<f64>()
    }

    /// The measure that `design` is expected to have.
    pub(super) fn at(&self, window: &Window, design: &Design) -> f64 {
        let height = self.height_at(window, design);
        self.shift.map_or(height, |shift| libm::exp(height) - shift)
    }

    /// Raises the plane so that it passes through the mean of what some designs measured.
    pub(super) fn pin<'a>(&mut self, window: &Window, known: impl Iterator<Item = (&'a Design, Sample)>) {
        let (sum, count) = known.fold((0.0, 0), |(sum, count), (design, sample)| {
            let gap = self.height(sample.mean) - self.height_at(window, design);
            (sum + gap * sample.count as f64, count + sample.count)
        });
        self.terms[0] += sum / count.max(1) as f64;
    }
}
