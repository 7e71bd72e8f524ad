//! Numbers and names as people read them.

/// `count` with commas between the thousands.
pub(crate) fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// About three significant digits, without trailing zeros.
pub(crate) fn number(value: f64) -> String {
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
pub(crate) fn optional(value: Option<f64>) -> String {
    value.map_or_else(|| "–".to_owned(), number)
}

/// A share as a percentage. Only 0 and 1 themselves show as 0% and 100%.
pub(crate) fn percent(share: f64) -> String {
    match share {
        0.9995..0.999_999_999 => ">99.9%".to_owned(),
        1e-300..0.0005 => "<0.1%".to_owned(),
        _ => format!("{}%", format!("{:.1}", 100.0 * share).trim_end_matches(".0")),
    }
}

/// `text` with what XML forbids, and what would turn the text around it backwards, replaced.
pub(crate) fn harmless(text: &str) -> String {
    let is_harmful = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{fffe}' | '\u{ffff}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace('\t', " ").replace(is_harmful, "\u{fffd}")
}

/// `text` made harmless, and cut in the middle to `most` characters. Names often differ at their ends.
pub(crate) fn shortened(text: &str, most: usize) -> String {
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
    fn near_certainty_is_not_shown_as_certainty() {
        assert_eq!([0.0, 0.0001, 0.25, 0.9999, 1.0].map(percent), ["0%", "<0.1%", "25%", ">99.9%", "100%"]);
    }

    #[test]
    fn long_names_keep_both_ends() {
        assert_eq!(shortened("abcdefghijklmnop", 9), "abcde…nop");
        assert_eq!(shortened("a\u{0}\u{202e}é", 9), "a\u{fffd}\u{fffd}é");
    }
}
