//! The scale and ticks of one side of a chart.

use mixtrace_common::wording::{grouped, number, shortened};

use super::drawing::Entry;

/// What one side of a chart shows.
pub(crate) struct Axis {
    pub(super) label: String,
    scale: Scale,
    /// Values that it covers even where there are no data.
    covers: Vec<f64>,
    tight: bool,
}

enum Scale {
    Linear {
        whole: bool,
    },
    Log,
    /// Positions 0, 1 and so on, each with a name.
    Named(Vec<String>),
}

/// An axis fitted to its data.
pub(super) struct Ruler {
    log: bool,
    low: f64,
    high: f64,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Axis {
    fn new(label: &str, scale: Scale) -> Self {
        Self { label: shortened(label, 80), scale, covers: Vec::new(), tight: false }
    }

    pub(crate) fn linear(label: &str) -> Self {
        Self::new(label, Scale::Linear { whole: false })
    }

    /// A linear axis with ticks at whole numbers only.
    pub(crate) fn whole(label: &str) -> Self {
        Self::new(label, Scale::Linear { whole: true })
    }

    /// It leaves out values that are not positive.
    pub(crate) fn log(label: &str) -> Self {
        Self::new(label, Scale::Log)
    }

    pub(crate) fn named(label: &str, names: &[String]) -> Self {
        Self::new(label, Scale::Named(names.to_vec()))
    }

    /// Logarithmic if `values` are positive and far apart in size, else linear.
    pub(crate) fn suiting(label: &str, values: &[f64]) -> Self {
        let (low, high) = extent(values.iter().copied()).unwrap_or_default();
        if low > 0.0 && high >= 30.0 * low {
            Self::log(label)
        } else {
            Self::new(label, Scale::Linear { whole: values.iter().all(|value| value.fract() == 0.0) })
        }
    }

    pub(crate) fn covering(mut self, value: f64) -> Self {
        self.covers.push(value);
        self
    }

    /// Ends with the data, and not at the ticks beyond them.
    pub(crate) fn tight(self) -> Self {
        Self { tight: true, ..self }
    }

    /// `value` as it goes into a figure's data.
    pub(super) fn entry(&self, value: f64) -> Entry {
        match &self.scale {
            Scale::Named(names) => {
                Entry::Words(names.get(value.round() as usize).cloned().unwrap_or_default())
            }
            Scale::Linear { .. } | Scale::Log => Entry::Number(Some(value)),
        }
    }

    pub(super) fn can_show(&self, value: f64) -> bool {
        value.abs() < 1e100 && (value > 1e-100 || !matches!(self.scale, Scale::Log))
    }

    /// Fits the axis to `values`, with about `ticks` ticks.
    pub(super) fn fit(&self, values: impl Iterator<Item = f64>, ticks: f64) -> Ruler {
        let values = values.chain(self.covers.iter().copied()).filter(|&value| self.can_show(value));
        let (low, high) = extent(values).unwrap_or((1.0, 1.0));
        let mut ruler = match &self.scale {
            Scale::Linear { whole } => linear(low, high, ticks, *whole),
            Scale::Log => logarithmic(low, high, ticks),
            Scale::Named(names) => Ruler {
                log: false,
                low: -0.5,
                high: names.len() as f64 - 0.5,
                ticks: (0..)
                    .map(f64::from)
                    .zip(names.iter().map(|name| shortened(name, 48)))
                    .step_by(names.len() / (3 * ticks as usize) + 1)
                    .collect(),
            },
        };
        if self.tight && low < high {
            ruler.ticks.retain(|(value, _)| (low..=high).contains(value));
            [ruler.low, ruler.high] = [low, high].map(|end| if ruler.log { libm::log10(end) } else { end });
        }
        ruler
    }
}

fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

fn linear(mut low: f64, mut high: f64, ticks: f64, whole: bool) -> Ruler {
    if high - low <= 1e-9 * high.abs().max(1e-30) {
        let margin = if high == 0.0 { 1.0 } else { 0.1 * high.abs() };
        (low, high) = (if low == 0.0 { 0.0 } else { low - margin }, high + margin);
    }
    let least = ((high - low) / ticks).max(if whole { 1.0 } else { 0.0 });
    let power = libm::exp10(libm::log10(least).floor());
    let step = [1.0, 2.0, 5.0].into_iter().map(|m| m * power).find(|&s| s >= least).unwrap_or(10.0 * power);
    let first = (low / step + 1e-9).floor() as i64;
    let last = ((high / step - 1e-9).ceil() as i64).max(first + 1);
    let decimals = (-(libm::log10(step) + 1e-9).floor()).max(0.0) as usize;
    let text = |value: f64| match decimals {
        0 if (0.0..1e9).contains(&value) => grouped(value.round() as u64),
        1..=5 => format!("{value:.decimals$}"),
        _ => number(value),
    };
    let ticks = (first..=last).map(|index| index as f64 * step).map(|value| (value, text(value)));
    Ruler { log: false, low: first as f64 * step, high: last as f64 * step, ticks: ticks.collect() }
}

fn logarithmic(low: f64, high: f64, ticks: f64) -> Ruler {
    let (low, high) = (libm::log10(low), libm::log10(high));
    let multiples: &[f64] = if 3.0 * (high - low) <= ticks { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let stride = ((high - low) / ticks).ceil().max(1.0) as i32;
    let decades = (low.floor() as i32 - stride..=high.ceil() as i32 + stride).filter(|d| d % stride == 0);
    let values: Vec<f64> =
        decades.flat_map(|d| multiples.iter().map(move |m| m * libm::exp10(d.into()))).collect();
    let first = values.partition_point(|&value| libm::log10(value) <= low + 1e-9).saturating_sub(1);
    let last = values.partition_point(|&value| libm::log10(value) < high - 1e-9).max(first + 1);
    let values = &values[first..=last];
    Ruler {
        log: true,
        low: libm::log10(values[0]),
        high: libm::log10(values[values.len() - 1]),
        ticks: values.iter().map(|&value| (value, number(value))).collect(),
    }
}

impl Ruler {
    /// Where `value` lies, from 0 at the low end to 1 at the high end.
    pub(super) fn share(&self, value: f64) -> f64 {
        let value = if self.log { libm::log10(value.max(f64::MIN_POSITIVE)) } else { value };
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(axis: Axis, values: &[f64]) -> Vec<String> {
        axis.fit(values.iter().copied(), 6.0).ticks.into_iter().map(|(_, text)| text).collect()
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(ticks(Axis::linear(""), &[0.0, 1.0]), ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]);
        assert_eq!(ticks(Axis::whole(""), &[1.0, 3.0]), ["1", "2", "3"]);
        assert_eq!(ticks(Axis::log(""), &[0.0, 0.03, 0.2]), ["0.02", "0.05", "0.1", "0.2"]);
        assert_eq!(ticks(Axis::log(""), &[1.0, 900.0]), ["1", "10", "100", "1,000"]);
    }

    #[test]
    fn any_data_lie_on_an_axis_with_few_ticks() {
        let sizes = [0.0, 1e-90, 1e-12, 0.3, 1.0, 1.0 + 1e-8, 7.0, 1e6, 1e90, -1.0, -1e-5];
        for (a, b) in sizes.iter().flat_map(|&a| sizes.map(|b| (a, b))) {
            for axis in [Axis::linear(""), Axis::whole(""), Axis::log("")] {
                let ruler = axis.fit([a, b].into_iter(), 6.0);
                assert!((2..=12).contains(&ruler.ticks.len()), "{a} to {b}: {:?}", ruler.ticks);
                assert!(ruler.share(a).is_finite() && ruler.share(b).is_finite(), "{a} to {b}");
            }
        }
    }
}
