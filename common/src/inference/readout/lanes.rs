//! Sixteen numbers at a time.

use std::array::from_fn;

pub(crate) const LANES: usize = 16;
pub(crate) type Lanes = [f64; LANES];
pub(crate) const ZERO: Lanes = [0.0; LANES];

/// `value` in one lane, and 0 in the others.
#[inline(always)]
pub(crate) fn only(lane: usize, value: f64) -> Lanes {
    from_fn(|l| if l == lane { value } else { 0.0 })
}

/// Lanes for the few positions, out of very many, that have some probability now.
pub(crate) struct Sparse {
    /// One more than the index into `lanes`, so that untouched pages of memory mean none.
    places: Vec<u32>,
    lanes: Vec<Lanes>,
    spare: Vec<u32>,
}

impl Sparse {
    pub(crate) fn new(positions: usize) -> Self {
        Self { places: vec![0; positions], lanes: Vec::new(), spare: Vec::new() }
    }

    /// Adds to `position`, and tells whether it had nothing.
    #[inline(always)]
    pub(crate) fn add(&mut self, position: usize, more: &Lanes) -> bool {
        let place = &mut self.places[position];
        if *place != 0 {
            let lanes = &mut self.lanes[*place as usize - 1];
            *lanes = from_fn(|l| lanes[l] + more[l]);
            return false;
        }
        *place = self.spare.pop().unwrap_or_else(|| {
            self.lanes.push(ZERO);
            self.lanes.len() as u32
        });
        self.lanes[*place as usize - 1] = *more;
        true
    }

    #[inline(always)]
    pub(crate) fn get(&self, position: usize) -> Option<&Lanes> {
        self.lanes.get(self.places.get(position)?.checked_sub(1)? as usize)
    }

    /// Empties `position`, which must have something.
    #[inline(always)]
    pub(crate) fn take(&mut self, position: usize) -> Lanes {
        let place = std::mem::take(&mut self.places[position]);
        self.spare.push(place);
        self.lanes[place as usize - 1]
    }
}

/// The binary logarithm of a positive normal number, to 1e-14, in operations that vectorise and that
/// round alike on every CPU.
#[inline(always)]
pub(crate) fn log2(x: f64) -> f64 {
    // The terms are paired, so that few of them wait for each other.
    log2_by_series(x, |z| {
        let pair = |n: f64| 1.0 / n + z * (1.0 / (n + 2.0));
        let (z2, z4) = (z * z, z * z * (z * z));
        (pair(1.0) + z2 * pair(5.0)) + z4 * ((pair(9.0) + z2 * pair(13.0)) + z4 * (1.0 / 17.0))
    })
}

/// The same to 2e-6.
#[inline(always)]
pub(crate) fn rough_log2(x: f64) -> f64 {
    log2_by_series(x, |z| 1.0 + z * (1.0 / 3.0 + z * 0.2))
}

/// `series` is that of `atanh(s) / s`, in the square of s.
#[inline(always)]
fn log2_by_series(x: f64, series: impl Fn(f64) -> f64) -> f64 {
    const MAGIC: f64 = 4_503_599_627_370_496.0;
    // Splits x into a power of two and a factor between the square roots of 1/2 and 2.
    let shifted = x.to_bits() + (1.0_f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from_bits(MAGIC.to_bits() | shifted >> 52) - (MAGIC + 1023.0);
    let factor = f64::from_bits((shifted & ((1 << 52) - 1)) + std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let s = (factor - 1.0) / (factor + 1.0);
    exponent + s * (2.0 * std::f64::consts::LOG2_E) * series(s * s)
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
            assert!((super::rough_log2(x) - libm::log2(x)).abs() < 2e-6, "{x}");
        }
        assert_eq!([1.0, 0.125].map(super::log2), [0.0, -3.0]);
    }
}
