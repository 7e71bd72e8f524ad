//! The digits of numbers. A large table has millions, so they are put together in a register, and appended by a copy
//! of fixed size that needs no call.

/// Sixteen times the digit 0.
const ZEROS: u128 = u128::from_le_bytes([b'0'; 16]);

/// The powers of ten that a float holds exactly.
const POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

/// At most sixteen bytes, as in `-1.23456789e-300`. The first is the lowest.
#[derive(Clone, Copy, Default)]
pub(super) struct Spelling {
    bytes: u128,
    length: u32,
}

impl Spelling {
    /// Nine significant digits of `number`, less any trailing zeros.
    pub(super) fn of(number: f64) -> Self {
        let size = number.abs();
        if !(1e-13..1e9).contains(&size) {
            return match size {
                0.0 => Self::text("0"),
                _ if size.is_nan() => Self::default(),
                _ => Self::text(&format!("{:e}", format!("{number:.8e}").parse().unwrap_or(number))),
            };
        }
        // The exponent in base two times log10(2) is that in base ten, or one less.
        let exponent = (((size.to_bits() >> 52) as i32 - 1023) * 78_913) >> 18;
        let mut places = (8 - exponent) as usize;
        places -= usize::from(size * POWERS[places] >= 1e9);
        let whole = (size * POWERS[places] + 0.5) as u32;
        // Rounding may add a digit. `before` of them stand before the point.
        let (whole, before) =
            if whole < 1_000_000_000 { (whole, 9 - places as i32) } else { (whole / 10, 10 - places as i32) };
        let rest = eight_digits(whole % 100_000_000);
        let (digits, count) =
            (u128::from(whole / 100_000_000) | u128::from(rest) << 8 | ZEROS, 9 - rest.leading_zeros() / 8);
        let with_point = |before: u32| match count.checked_sub(before) {
            None | Some(0) => Self::first(digits, before),
            Some(after) => Self::first(digits, before)
                .and(Self::text("."))
                .and(Self::first(digits >> (8 * before), after)),
        };
        let sign = Self::first(b'-'.into(), u32::from(number < 0.0));
        sign.and(match before {
            1.. => with_point(before as u32),
            -4..=0 => Self::text("0.")
                .and(Self::first(ZEROS, before.unsigned_abs()))
                .and(Self::first(digits, count)),
            _ => with_point(1).and(Self::text("e-")).and(Self::count(before.unsigned_abs() + 1)),
        })
    }

    /// Of a number below 100 million.
    fn count(count: u32) -> Self {
        let digits = eight_digits(count);
        let leading = (digits.trailing_zeros() / 8).min(7);
        Self::first(u128::from(digits >> (8 * leading)) | ZEROS, 8 - leading)
    }

    #[inline]
    fn text(text: &str) -> Self {
        let bytes = text.bytes().take(16).rfold(0, |bytes, byte| bytes << 8 | u128::from(byte));
        Self { bytes, length: text.len().min(16) as u32 }
    }

    /// The first few of `bytes`.
    fn first(bytes: u128, length: u32) -> Self {
        Self { bytes: bytes & ((1 << (8 * length)) - 1), length }
    }

    fn and(self, next: Self) -> Self {
        Self { bytes: self.bytes | next.bytes << (8 * self.length), length: self.length + next.length }
    }

    #[inline]
    pub(super) fn push_to(self, out: &mut Vec<u8>) {
        let end = out.len() + self.length as usize;
        out.extend_from_slice(&self.bytes.to_le_bytes());
        out.truncate(end);
    }
}

pub(super) fn push_count(out: &mut Vec<u8>, count: u64) {
    match count {
        ..100_000_000 => Spelling::count(count as u32).push_to(out),
        _ => out.extend_from_slice(itoa::Buffer::new().format(count).as_bytes()),
    }
}

/// The digits of a number below 100 million, one in each byte, from the lowest byte on. Each step divides all
/// groups of digits at once, by a multiplication.
fn eight_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0xf_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}
