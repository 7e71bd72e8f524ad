//! The designs that a search may choose from.
//!
//! Keys whose values have an order are the axes of a unit cube, on which neighbours behave alike. Each
//! combination of the other keys' values is a branch, with a cube of its own.

use serde_json::Value;

use crate::experiment::{Domain, Label, number};
use crate::{Error, Result};

/// The most branches. Each is tried, since one says nothing of another.
const MAX_BRANCHES: usize = 1000;

/// A shorter list of numbers is as cheap to try whole as to search.
const SHORTEST_AXIS: usize = 4;

/// One value for each varied key.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Design {
    pub(super) branch: usize,
    /// Its place on each axis, from 0 to 1.
    pub(super) place: Vec<f64>,
}

impl Design {
    pub(super) fn squared_distance(&self, other: &Self) -> f64 {
        self.place.iter().zip(&other.place).map(|(a, b)| (a - b) * (a - b)).sum()
    }
}

/// A key whose values have an order. Its scale is logarithmic, on which delays, rates and thresholds
/// give bits in a nearly straight line.
pub(super) struct Axis {
    min: f64,
    max: f64,
    /// Added before the logarithm, so that a range may start at 0.
    offset: f64,
    values: Values,
}

enum Values {
    Any,
    Whole,
    /// In ascending order, each as it was written.
    Listed(Vec<(f64, Value)>),
}

impl Axis {
    fn new(min: f64, max: f64, values: Values) -> Self {
        Self { min, max, offset: if min > 0.0 { 0.0 } else { max / 32.0 }, values }
    }

    /// The natural logarithm of the ratio of its ends.
    pub(super) fn span(&self) -> f64 {
        libm::log((self.max + self.offset) / (self.min + self.offset))
    }

    fn place_of(&self, size: f64) -> f64 {
        (libm::log((size + self.offset) / (self.min + self.offset)) / self.span()).clamp(0.0, 1.0)
    }

    /// The value nearest to `place` that the key may take.
    fn size_at(&self, place: f64) -> f64 {
        let size = match place {
            ..=0.0 => return self.min,
            1.0.. => return self.max,
            _ => (self.min + self.offset) * libm::exp(place * self.span()) - self.offset,
        };
        let nearest = match &self.values {
            Values::Whole => size.round(),
            // Three digits, or more in a narrow range, so that the design that is printed is the one that ran.
            Values::Any => {
                let decimals = 2.0 - libm::log10((size + self.offset).min(self.max - self.min)).floor();
                let scale = libm::exp10(decimals.abs()).round();
                if decimals < 0.0 { (size / scale).round() * scale } else { (size * scale).round() / scale }
            }
            Values::Listed(list) => {
                let above = list.partition_point(|value| value.0 < size).clamp(1, list.len() - 1);
                let (low, high) = (list[above - 1].0, list[above].0);
                if size - low < high - size { low } else { high }
            }
        };
        nearest.clamp(self.min, self.max)
    }

    /// The place of the value nearest to `place`.
    pub(super) fn snap(&self, place: f64) -> f64 {
        self.place_of(self.size_at(place))
    }

    /// How far from `place` the next values lie, on the side where that is farther.
    pub(super) fn grain(&self, place: f64) -> f64 {
        let size = self.size_at(place);
        let neighbours = match &self.values {
            Values::Any => return 0.0,
            Values::Whole => [(size - 1.0).max(self.min), size + 1.0],
            Values::Listed(list) => {
                let at = list.partition_point(|value| value.0 < size);
                [list[at.saturating_sub(1)].0, list[(at + 1).min(list.len() - 1)].0]
            }
        };
        neighbours
            .map(|other| (self.place_of(other) - self.place_of(size)).abs())
            .into_iter()
            .fold(0.0, f64::max)
    }

    pub(super) fn is_continuous(&self) -> bool {
        matches!(self.values, Values::Any)
    }

    fn value_at(&self, place: f64) -> Value {
        let size = self.size_at(place);
        match &self.values {
            Values::Listed(list) => list[list.partition_point(|value| value.0 < size)].1.clone(),
            Values::Any | Values::Whole => number(size),
        }
    }
}

/// All designs.
pub(super) struct Space {
    pub(super) axes: Vec<Axis>,
    /// For each varied key its values, or `None` if it is the next axis.
    lists: Vec<Option<Vec<Value>>>,
    pub(super) branches: usize,
}

impl Space {
    pub(super) fn new(keys: &[String], domains: Vec<Domain>) -> Result<Self> {
        let mut space = Self { axes: Vec::new(), lists: Vec::new(), branches: 1 };
        for (key, domain) in keys.iter().zip(domains) {
            let axis = match &domain {
                &Domain::Range { min, max, whole } => {
                    Some(Axis::new(min, max, if whole { Values::Whole } else { Values::Any }))
                }
                Domain::List(values) => ordered(key, values),
            };
            space.lists.push(match (axis, domain) {
                (None, Domain::List(values)) => Some(values),
                (axis, _) => {
                    space.axes.extend(axis);
                    None
                }
            });
        }
        space.branches = space.lists.iter().flatten().fold(1, |count, list| list.len().saturating_mul(count));
        if space.branches > MAX_BRANCHES {
            let cure =
                format!("its lists have over {MAX_BRANCHES} combinations: shorten them, or give ranges");
            return Err(Error::setting("search.vary", cure));
        }
        Ok(space)
    }

    /// The design of `branch` that is nearest to `place`.
    pub(super) fn nearest(&self, branch: usize, place: impl IntoIterator<Item = f64>) -> Design {
        Design { branch, place: self.axes.iter().zip(place).map(|(axis, at)| axis.snap(at)).collect() }
    }

    /// The value of each varied key.
    pub(super) fn values(&self, design: &Design) -> Vec<Value> {
        let mut placed = self.axes.iter().zip(&design.place).map(|(axis, &place)| axis.value_at(place));
        let mut branch = design.branch;
        let value = |list: &Option<Vec<Value>>| match list {
            None => placed.next(),
            Some(list) => {
                let value = list[branch % list.len()].clone();
                branch /= list.len();
                Some(value)
            }
        };
        self.lists.iter().filter_map(value).collect()
    }

    /// The varied keys, by position, that `design` has at an end of their axis other than zero.
    pub(super) fn at_ends(&self, design: &Design) -> Vec<usize> {
        let keys = (0..self.lists.len()).filter(|&key| self.lists[key].is_none());
        let is_end = |axis: &Axis, place: f64| place == 1.0 || (place == 0.0 && axis.min > 0.0);
        let placed = keys.zip(self.axes.iter().zip(&design.place));
        placed.filter(|&(_, (axis, &place))| is_end(axis, place)).map(|(key, _)| key).collect()
    }
}

/// The axis of a long list of numbers.
fn ordered(key: &str, values: &[Value]) -> Option<Axis> {
    let label = Label::of(key);
    let sized = |value: &Value| Some((label.number(value).filter(|&size| size >= 0.0)?, value.clone()));
    let mut list: Vec<_> = values.iter().map(sized).collect::<Option<_>>()?;
    list.sort_by(|a, b| a.0.total_cmp(&b.0));
    list.dedup_by_key(|value| value.0);
    (list.len() >= SHORTEST_AXIS).then(|| Axis::new(list[0].0, list[list.len() - 1].0, Values::Listed(list)))
}
