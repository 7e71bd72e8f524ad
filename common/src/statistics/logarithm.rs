//! Logarithms without branches, in operations that vectorise and that round alike on every CPU.

/// The binary logarithm of a positive normal number, to 1e-14.
#[inline(always)]
pub(crate) fn log2(x: f64) -> f64 {
    const MAGIC: f64 = 4_503_599_627_370_496.0;
    // Splits x into a power of two and a factor between the square roots of 1/2 and 2.
    let shifted = x.to_bits() + (1.0_f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from_bits(MAGIC.to_bits() | shifted >> 52) - (MAGIC + 1023.0);
    let factor = f64::from_bits((shifted & ((1 << 52) - 1)) + std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let s = (factor - 1.0) / (factor + 1.0);
    // The series of atanh(s) / s. Its terms are paired, so that few of them wait for each other.
    let z = s * s;
    let pair = |n: f64| 1.0 / n + z * (1.0 / (n + 2.0));
    let (z2, z4) = (z * z, z * z * (z * z));
    let series = (pair(1.0) + z2 * pair(5.0)) + z4 * ((pair(9.0) + z2 * pair(13.0)) + z4 * (1.0 / 17.0));
    exponent + s * (2.0 * std::f64::consts::LOG2_E) * series
}

/// The same in single precision, to 4e-6. It is finite at 0.
#[inline(always)]
pub(crate) fn single_log2(x: f32) -> f32 {
    const ROOT: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    const SCALE: f32 = 2.0 * std::f32::consts::LOG2_E;
    let shifted = x.to_bits().wrapping_sub(ROOT) as i32;
    let factor = f32::from_bits((shifted as u32 & ((1 << 23) - 1)) + ROOT);
    let s = (factor - 1.0) / (factor + 1.0);
    (shifted >> 23) as f32 + s * (SCALE + s * s * (SCALE / 3.0 + s * s * (SCALE / 5.0)))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    #[test]
    fn the_logarithm_agrees_with_libm() {
        let mut rng = crate::Seed::new(1).rng();
        for _ in 0..10_000 {
            let x = libm::exp2(rng.random_range(-60.0..4.0));
            assert!((super::log2(x) - libm::log2(x)).abs() < 2e-14, "{x}");
            assert!((f64::from(super::single_log2(x as f32)) - libm::log2(x)).abs() < 4e-6, "{x}");
        }
        assert_eq!([1.0, 0.125].map(super::log2), [0.0, -3.0]);
    }
}
