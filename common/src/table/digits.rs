//! The digits of numbers. A large table has millions, so they are put together eight at a time, and appended by a copy
//! of fixed size that needs no call.

/// Eight times the digit 0.
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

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

/// At most sixteen bytes, as in `-1.23456789e-300`, and room to write past them.
#[derive(Clone, Copy, Default)]
pub(super) struct Spelling {
    bytes: [u8; 24],
    length: usize,
}

impl Spelling {
    /// Becomes nine significant digits of `number`, less any trailing zeros.
    #[inline]
    pub(super) fn set(&mut self, number: f64) {
        let size = number.abs();
        if !(1e-13..1e9).contains(&size) {
            return self.set_unusual(number);
        }
        // The exponent in base two times log10(2) is that in base ten, or one less.
        let exponent = (((size.to_bits() >> 52) as i32 - 1023) * 78_913) >> 18;
        let mut places = (8 - exponent) as usize;
        places -= usize::from(size * POWERS[places] >= 1e9);
        let whole = (size * POWERS[places] + 0.5) as i64 as u32;
        // Rounding may add a digit. `before` of them stand before the point.
        let (whole, before) =
            if whole < 1_000_000_000 { (whole, 9 - places as i32) } else { (whole / 10, 10 - places as i32) };
        let (first, rest) = (b'0' + (whole / 100_000_000) as u8, eight_digits(whole % 100_000_000));
        let (count, rest) = (9 - rest.leading_zeros() as usize / 8, rest | ZEROS);
        let (start, zeros) = (usize::from(number < 0.0), before.unsigned_abs() as usize);
        self.bytes[0] = b'-';
        self.length = match before {
            2.. => {
                self.bytes[start] = first;
                self.put(start + 1, rest);
                self.put(start + 9, ZEROS);
                let after = count.saturating_sub(zeros);
                if after > 0 {
                    self.put(start + zeros, rest >> (8 * (zeros - 2)) & !0xff | u64::from(b'.'));
                }
                start + zeros + after + usize::from(after > 0)
            }
            -4..=0 => {
                self.put(start, u64::from_le_bytes(*b"0.000000"));
                self.bytes[start + 2 + zeros] = first;
                self.put(start + 3 + zeros, rest);
                start + 2 + zeros + count
            }
            _ => {
                self.bytes[start..start + 2].copy_from_slice(&[first, b'.']);
                self.put(start + 2, rest);
                let (end, power) = (start + count + usize::from(count > 1), zeros as u8 + 1);
                let digits = if power < 10 { [b'0' + power, 0] } else { [b'1', b'0' + power - 10] };
                self.bytes[end..end + 4].copy_from_slice(&[b'e', b'-', digits[0], digits[1]]);
                if before == 1 { end } else { end + 3 + usize::from(power >= 10) }
            }
        };
    }

    #[cold]
    fn set_unusual(&mut self, number: f64) {
        let text = match number {
            0.0 => "0".to_owned(),
            _ if number.is_nan() => String::new(),
            _ => format!("{:e}", format!("{number:.8e}").parse().unwrap_or(number)),
        };
        self.length = text.len().min(16);
        self.bytes[..self.length].copy_from_slice(&text.as_bytes()[..self.length]);
    }

    #[inline]
    fn put(&mut self, at: usize, bytes: u64) {
        self.bytes[at..at + 8].copy_from_slice(&bytes.to_le_bytes());
    }

    #[inline]
    pub(super) fn push_to(&self, out: &mut Vec<u8>) {
        push_first(out, &self.bytes[..16], self.length);
    }
}

#[inline(always)]
fn push_first(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

#[inline]
pub(super) fn push_count(out: &mut Vec<u8>, count: u64) {
    if count >= 100_000_000 {
        return out.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
    }
    let digits = eight_digits(count as u32);
    let leading = (digits.trailing_zeros() / 8).min(7);
    push_first(out, &((digits | ZEROS) >> (8 * leading)).to_le_bytes(), 8 - leading as usize);
}

/// The digits of a number below 100 million, one in each byte, from the lowest byte on. Each step divides all
/// groups of digits at once, by a multiplication.
#[inline]
fn eight_digits(number: u32) -> u64 {
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0xf_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}
