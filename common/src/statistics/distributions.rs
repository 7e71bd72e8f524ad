//! Tails and quantiles. Statistics crates compute these with the platform's `exp` and `ln`, whose
//! last bits differ between CPUs.

use std::f64::consts::{SQRT_2, TAU};

use libm::{erfc, exp, lgamma, log, log1p};

/// More terms than any series or fraction here needs with arguments up to 1e9.
const MOST_TERMS: u32 = 1_000_000;

/// The probability that a standard normal variate exceeds `z`.
pub fn normal_tail(z: f64) -> f64 {
    0.5 * erfc(z / SQRT_2)
}

/// The value below which a standard normal variate falls with probability `p`, for 0 < p < 1.
pub fn normal_quantile(p: f64) -> f64 {
    let tail = p.min(1.0 - p);
    // Abramowitz and Stegun 26.2.22 is within 0.003, and each Halley step cubes the error.
    let t = (-2.0 * log(tail)).sqrt();
    let mut z = t - (2.30753 + 0.27061 * t) / (1.0 + t * (0.99229 + 0.04481 * t));
    for _ in 0..2 {
        let step = (normal_tail(z) - tail) * TAU.sqrt() * exp(z * z / 2.0);
        z += step / (1.0 - z * step / 2.0);
    }
    if p < 0.5 { -z } else { z }
}

/// The probability that a chi-square variate with `freedom` degrees exceeds `statistic`.
pub fn chi_square_tail(statistic: f64, freedom: f64) -> f64 {
    if statistic <= 0.0 || freedom <= 0.0 {
        return 1.0;
    }
    if statistic.is_infinite() {
        return 0.0;
    }
    let (a, x) = (freedom / 2.0, statistic / 2.0);
    let scale = exp(a * log(x) - x - lgamma(a));
    if x >= a + 1.0 {
        return scale / continued_fraction(x + 1.0 - a, |n| (n * (a - n), x + 2.0 * n + 1.0 - a));
    }
    let (mut term, mut sum) = (1.0 / a, 1.0 / a);
    for n in 1..MOST_TERMS {
        term *= x / (a + f64::from(n));
        sum += term;
        if term < sum * f64::EPSILON {
            break;
        }
    }
    (1.0 - scale * sum).max(0.0)
}

/// The value below which a Beta(`a`, `b`) variate falls with probability `p`.
pub fn beta_quantile(a: f64, b: f64, p: f64) -> f64 {
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..64 {
        let middle = (low + high) / 2.0;
        *(if beta_cdf(a, b, middle) < p { &mut low } else { &mut high }) = middle;
    }
    high
}

fn beta_cdf(a: f64, b: f64, x: f64) -> f64 {
    let lower = |a: f64, b: f64, x: f64| {
        let scale = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x));
        let fraction = continued_fraction(1.0, |n| {
            let m = (n / 2.0).floor();
            let numerator = if n > 2.0 * m { -(a + m) * (a + b + m) } else { m * (b - m) };
            (numerator * x / ((a + n - 1.0) * (a + n)), 1.0)
        });
        scale / (a * fraction)
    };
    // The fraction converges quickly only below the mean.
    if x <= (a + 1.0) / (a + b + 2.0) { lower(a, b, x) } else { 1.0 - lower(b, a, 1.0 - x) }
}

/// `first + a1 / (b1 + a2 / (b2 + ...))` by Lentz's method, where `terms(n)` is `(an, bn)`.
fn continued_fraction(first: f64, terms: impl Fn(f64) -> (f64, f64)) -> f64 {
    let nonzero = |value: f64| if value == 0.0 { 1e-300 } else { value };
    let (mut value, mut c, mut d) = (first, first, 0.0);
    for n in 1..MOST_TERMS {
        let (a, b) = terms(n.into());
        (c, d) = (nonzero(b + a / c), 1.0 / nonzero(b + a * d));
        value *= c * d;
        if (c * d - 1.0).abs() < 1e-15 {
            break;
        }
    }
    value
}
