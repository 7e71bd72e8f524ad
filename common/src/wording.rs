//! Numbers and names as people read them, spelt the same in every finding, message and figure.

/// `count` with commas between the thousands.
pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// `count` and its noun, as in `1 round` and `1,200 rounds`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('x') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(count))
}

/// About three significant digits, without trailing zeros.
pub fn number(value: f64) -> String {
    let trimmed = |text: &str| text.trim_end_matches('0').trim_end_matches('.').to_owned();
    match value.abs() {
        0.0 => "0".to_owned(),
        size @ 99.95..1e7 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, grouped(size.round() as u64))
        }
        size @ 0.99e-4..99.95 => trimmed(&format!("{value:.*}", (2.0 - libm::log10(size).floor()) as usize)),
        _ => match format!("{value:.2e}").split_once('e') {
            Some((digits, power)) => format!("{}e{power}", trimmed(digits)),
            None => value.to_string(),
        },
    }
}

/// The same, or a dash for no value.
pub fn optional(value: Option<f64>) -> String {
    value.map_or_else(|| "–".to_owned(), number)
}

/// A share as a percentage. Only 0 and 1 themselves show as 0% and 100%.
pub fn percent(share: f64) -> String {
    match share {
        0.9995..0.999_999_999 => ">99.9%".to_owned(),
        1e-300..0.0005 => "<0.1%".to_owned(),
        _ => format!("{}%", format!("{:.1}", 100.0 * share).trim_end_matches(".0")),
    }
}

/// A length of time in the unit that suits it, as in `267 ms` and `90 days`.
pub fn time(seconds: f64) -> String {
    let (size, unit) = time_unit(seconds);
    format!("{} {unit}", number(seconds / size))
}

/// The unit that suits a length of time: its seconds and its name.
pub fn time_unit(seconds: f64) -> (f64, &'static str) {
    match seconds.abs() {
        172_800.0.. => (86_400.0, "days"),
        7200.0.. => (3600.0, "h"),
        120.0.. => (60.0, "min"),
        0.0 | 0.9995.. => (1.0, "s"),
        _ => (0.001, "ms"),
    }
}

/// A value and its error, to the digits that the error leaves, as in `9.04 ± 0.03`.
pub fn with_error(value: f64, error: f64) -> String {
    if error <= 1e-9 * value.abs() {
        return number(value);
    }
    match libm::log10(error / 2.0).floor() {
        place @ -6.0..0.0 => {
            let scale = libm::exp10(-place);
            format!("{value:.0$} ± {1:.0$}", -place as usize, (error * scale - 1e-6).ceil() / scale)
        }
        0.0.. if (0.0..1e12).contains(&value) => {
            format!("{} ± {}", grouped(value.round() as u64), grouped(error.ceil() as u64))
        }
        _ => format!("{} ± {}", number(value), number(error)),
    }
}

/// `items` in a sentence, as in `a, b and c`.
pub fn listed<T: AsRef<str>>(items: &[T]) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// `text` with what XML forbids, and what would turn the text around it backwards, replaced.
pub fn harmless(text: &str) -> String {
    let is_harmful = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{fffe}' | '\u{ffff}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace('\t', " ").replace(is_harmful, "\u{fffd}")
}

/// `text` made harmless, and cut in the middle to `most` characters. Names often differ at their ends.
pub fn shortened(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return harmless(text);
    }
    let tail = most / 3;
    let kept = text.chars().take(most - tail - 1).chain(['…']).chain(text.chars().skip(length - tail));
    harmless(&kept.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short() {
        let numbers = [0.0, 0.012_345, 7.0, 10.0, 99.99, 1234.6, -0.5, 1e-5, 2.5e7, 0.0001].map(number);
        assert_eq!(numbers, ["0", "0.0123", "7", "10", "100", "1,235", "-0.5", "1e-5", "2.5e7", "0.0001"]);
    }

    #[test]
    fn times_have_the_unit_that_suits_them() {
        let times = [0.0, 0.267, 0.9999, 80.24, 1800.0, 43_200.0, 7_776_000.0].map(time);
        assert_eq!(times, ["0 s", "267 ms", "1 s", "80.2 s", "30 min", "12 h", "90 days"]);
    }

    #[test]
    fn an_error_is_never_rounded_down() {
        assert_eq!(with_error(9.0412, 0.031), "9.04 ± 0.04");
        assert_eq!(with_error(8.4667, 0.012), "8.467 ± 0.012");
        assert_eq!(with_error(468.2, 4.35), "468 ± 5");
        assert_eq!(with_error(5.0, 0.0), "5");
    }

    #[test]
    fn near_certainty_is_not_shown_as_certainty() {
        assert_eq!([0.0, 0.0001, 0.25, 0.9999, 1.0].map(percent), ["0%", "<0.1%", "25%", ">99.9%", "100%"]);
    }

    #[test]
    fn long_names_keep_both_ends() {
        assert_eq!(shortened("abcdefghijklmnop", 9), "abcde…nop");
        assert_eq!(shortened("a\u{0}\u{202e}é", 9), "a\u{fffd}\u{fffd}é");
    }
}
