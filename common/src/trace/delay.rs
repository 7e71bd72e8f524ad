//! The law of the time from the earliest that a packet can leave a mix until it does.

use libm::{exp, expm1};
use serde::{Deserialize, Serialize};

/// The cells of the table of a sum. Its error falls with the square of this.
const CELLS: usize = 2048;

/// An exponential wait is this many means long once in a million times.
const TAIL: f64 = 14.0;

/// One of the independent waits that make up a delay, by its mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Wait {
    Exponential(f64),
    /// From 0 to twice the mean.
    Uniform(f64),
}

impl Wait {
    pub(crate) fn mean(self) -> f64 {
        let (Self::Exponential(mean) | Self::Uniform(mean)) = self;
        mean
    }

    /// The same shape with another mean.
    pub(crate) fn scaled(self, factor: f64) -> Self {
        match self {
            Self::Exponential(mean) => Self::Exponential(factor * mean),
            Self::Uniform(mean) => Self::Uniform(factor * mean),
        }
    }

    /// The survival and the density at a time that is not negative.
    fn at(self, time: f64) -> (f64, f64) {
        match self {
            Self::Exponential(mean) => {
                let survival = exp(-time / mean);
                (survival, survival / mean)
            }
            Self::Uniform(mean) if time <= 2.0 * mean => (1.0 - time / (2.0 * mean), 0.5 / mean),
            Self::Uniform(_) => (0.0, 0.0),
        }
    }
}

/// A sum of waits: a mix's own, a link's jitter, or those of all layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delay {
    /// The longest first.
    waits: Vec<Wait>,
    /// The survival and the density at even steps up to `reach`. Empty for a single wait.
    table: Vec<(f64, f64)>,
    /// A delay is longer about once in a million times, or never.
    pub reach: f64,
}

impl Delay {
    /// The sum of `waits`, of which one must be positive.
    pub(crate) fn new(mut waits: Vec<Wait>) -> Self {
        waits.retain(|wait| wait.mean() > 0.0);
        waits.sort_by(|a, b| b.mean().total_cmp(&a.mean()));
        let mut delay = Self { waits, table: Vec::new(), reach: 0.0 };
        delay.reach = 2.0 * delay.mean() + TAIL * delay.slowest().unwrap_or(0.0);
        if let [first, rest @ ..] = &delay.waits[..]
            && !rest.is_empty()
        {
            let step = delay.reach / CELLS as f64;
            let start = (0..=CELLS).map(|cell| first.at(cell as f64 * step)).collect();
            delay.table = rest.iter().fold(start, |table: Vec<_>, wait| match *wait {
                Wait::Exponential(mean) => add_exponential(&table, step, mean),
                Wait::Uniform(mean) => add_uniform(&table, step, 2.0 * mean),
            });
        }
        delay
    }

    pub(crate) fn mean(&self) -> f64 {
        self.waits.iter().map(|wait| wait.mean()).sum()
    }

    /// The mean of the longest exponential wait, which rules the tail.
    fn slowest(&self) -> Option<f64> {
        self.waits.iter().find(|wait| matches!(wait, Wait::Exponential(_))).map(|wait| wait.mean())
    }

    /// The share of the mean that one exponential wait does not make up: 0 if the delay is memoryless.
    pub(crate) fn memory(&self) -> f64 {
        1.0 - self.slowest().unwrap_or(0.0) / self.mean()
    }

    /// The probability of a delay longer than `time`.
    pub(crate) fn survival(&self, time: f64) -> f64 {
        self.at(time).0
    }

    pub(crate) fn density(&self, time: f64) -> f64 {
        self.at(time).1
    }

    fn at(&self, time: f64) -> (f64, f64) {
        if time < 0.0 {
            return (1.0, 0.0);
        }
        let Some(last) = self.table.last() else { return self.waits[0].at(time) };
        // A sum has no density at 0, but a clock that rounds gives delays of 0.
        let place = (time / self.reach * CELLS as f64).max(1e-3);
        if place >= CELLS as f64 {
            let fall = self.slowest().map_or(0.0, |mean| exp((self.reach - time) / mean));
            return (last.0 * fall, last.1 * fall);
        }
        let (low, high, part) = (self.table[place as usize], self.table[place as usize + 1], place.fract());
        (low.0 + part * (high.0 - low.0), low.1 + part * (high.1 - low.1))
    }
}

/// Solves `mean · S' = S_old − S` exactly for an old survival that is straight within each cell.
fn add_exponential(old: &[(f64, f64)], step: f64, mean: f64) -> Vec<(f64, f64)> {
    let (fall, average) = (exp(-step / mean), -expm1(-step / mean) * mean / step);
    let mut survival = 1.0;
    let next = |cell: &[(f64, f64)]| {
        survival = survival * fall + cell[0].0 * (average - fall) + cell[1].0 * (1.0 - average);
        (survival, ((survival - cell[1].0) / mean).max(0.0))
    };
    std::iter::once((1.0, 0.0)).chain(old.windows(2).map(next)).collect()
}

/// Averages the old survival over `width`. It is integrated from the tail, to keep small values exact.
fn add_uniform(old: &[(f64, f64)], step: f64, width: f64) -> Vec<(f64, f64)> {
    let mut beyond = vec![0.0; old.len()];
    for cell in (0..CELLS).rev() {
        beyond[cell] = beyond[cell + 1] + (old[cell].0 + old[cell + 1].0) / 2.0;
    }
    let cells = (width / step).max(1e-6);
    let averaged = |cell: usize| {
        let place = cell as f64 - cells;
        let (survival, area) = if place < 0.0 {
            (1.0, beyond[0] - place)
        } else {
            let (low, high) = (old[place as usize].0, old[place as usize + 1].0);
            let survival = low + place.fract() * (high - low);
            (survival, beyond[place as usize + 1] + (1.0 - place.fract()) * (survival + high) / 2.0)
        };
        ((area - beyond[cell]) / cells, ((survival - old[cell].0) / (cells * step)).max(0.0))
    };
    (0..=CELLS).map(averaged).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_follow_their_closed_forms() {
        let erlang = Delay::new(vec![Wait::Exponential(2.0); 3]);
        let jittered = Delay::new(vec![Wait::Uniform(0.25), Wait::Exponential(1.0)]);
        let triangle = Delay::new(vec![Wait::Uniform(0.5); 2]);
        for x in [0.3, 0.8, 1.5, 4.0, 12.0] {
            let pairs = [
                (erlang.density(2.0 * x), x * x * exp(-x) / 4.0),
                (erlang.survival(2.0 * x), (1.0 + x + x * x / 2.0) * exp(-x)),
                (jittered.density(x), 2.0 * (exp(-(x - 0.5f64).max(0.0)) - exp(-x))),
                (triangle.density(x), (1.0 - (x - 1.0f64).abs()).max(0.0)),
            ];
            for (found, right) in pairs {
                assert!((found - right).abs() <= 1e-3 * right, "{found} for {right} at {x}");
            }
        }
    }
}
