//! Lengths of time.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

/// A length of time, finite and not negative: a number of seconds, or text such as `"12h"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Seconds(pub f64);

const FORMS: &str = "a number of seconds, or text such as \"50ms\", \"90s\", \"30min\", \"12h\" or \"7d\"";

/// The spellings of each unit, the longest unit first, and its length in microseconds.
const UNITS: [(&[&str], f64); 7] = [
    (&["w", "week", "weeks"], 604_800e6),
    (&["d", "day", "days"], 86_400e6),
    (&["h", "hr", "hrs", "hour", "hours"], 3600e6),
    (&["min", "m", "mins", "minute", "minutes"], 60e6),
    (&["s", "sec", "secs", "second", "seconds"], 1e6),
    (&["ms", "msec", "millisecond", "milliseconds"], 1e3),
    (&["us", "µs", "microsecond", "microseconds"], 1.0),
];

impl Seconds {
    fn checked(seconds: f64) -> Result<Self, String> {
        if seconds.is_finite() && seconds >= 0.0 {
            Ok(Self(seconds))
        } else {
            Err(format!("{seconds} is not a length of time: give {FORMS}"))
        }
    }
}

impl FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(seconds) = text.trim().parse() {
            return Self::checked(seconds);
        }
        let refusal = || format!("{text:?} is not a length of time: give {FORMS}");
        let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
        let mut rest = text.trim();
        let mut microseconds = 0.0;
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !is_numeral(c)).ok_or_else(refusal)?);
            let (unit, tail) = tail.split_at(tail.find(is_numeral).unwrap_or(tail.len()));
            // "1M" could be a minute or a month.
            if unit.trim() == "M" {
                return Err(refusal());
            }
            let unit = unit.trim().to_lowercase();
            let (_, length) = UNITS.iter().find(|(names, _)| names.contains(&&*unit)).ok_or_else(refusal)?;
            microseconds += number.parse::<f64>().map_err(|_| refusal())? * length;
            if tail.is_empty() {
                return Self::checked(microseconds / 1e6);
            }
            rest = tail;
        }
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = |length: f64| self.0 > 0.0 && (self.0 * 1e6) % length == 0.0;
        match UNITS[1..4].iter().find(|(_, length)| whole(*length)) {
            Some((names, length)) => write!(f, "{}{}", self.0 * 1e6 / length, names[0]),
            None => write!(f, "{}s", self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The compact encoding of tasks does not say what type comes next.
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(NumberOrText)
        } else {
            deserializer.deserialize_f64(NumberOrText)
        }
    }
}

struct NumberOrText;

impl de::Visitor<'_> for NumberOrText {
    type Value = Seconds;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(FORMS)
    }

    fn visit_f64<E: de::Error>(self, seconds: f64) -> Result<Seconds, E> {
        Seconds::checked(seconds).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, seconds: i64) -> Result<Seconds, E> {
        self.visit_f64(seconds as f64)
    }

    fn visit_u64<E: de::Error>(self, seconds: u64) -> Result<Seconds, E> {
        self.visit_f64(seconds as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Seconds, E> {
        text.parse().map_err(E::custom)
    }
}

impl JsonSchema for Seconds {
    fn schema_name() -> Cow<'static, str> {
        "Seconds".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "description": format!("A length of time: {FORMS}."), "type": ["number", "string"], "minimum": 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::{decode, encode};

    #[test]
    fn reads_times_as_people_write_them() {
        let cases = [
            ("12h", 43_200.0),
            ("12 Hours", 43_200.0),
            ("1h 30m", 5400.0),
            ("1.5d", 129_600.0),
            ("267ms", 0.267),
            ("0.1", 0.1),
            ("1e-3", 0.001),
            ("2w", 1_209_600.0),
        ];
        for (text, seconds) in cases {
            assert_eq!(text.parse(), Ok(Seconds(seconds)), "{text}");
            assert_eq!(Seconds(seconds).to_string().parse(), Ok(Seconds(seconds)), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_no_length_of_time() {
        for text in ["", "h", "-1", "-1h", "1M", "1 month", "1h30", "nan", "inf", "1..2s", "1,5s"] {
            assert!(text.parse::<Seconds>().is_err(), "{text}");
        }
    }

    #[test]
    fn travels_in_a_task() {
        assert_eq!(decode::<Seconds>(&encode(&Seconds(0.25)).unwrap()).unwrap(), Seconds(0.25));
    }
}
