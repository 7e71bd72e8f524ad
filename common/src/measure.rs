//! The numbers by which the points of a sweep or a search are compared.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wording::{number, percent, time, time_unit, with_error};

/// What a measure or a key is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bits.
    Bits,
    /// Seconds.
    Time,
    /// A share from 0 to 1.
    Share,
    /// A count or a ratio.
    Plain,
}

impl Unit {
    /// `value` with its unit, as in `267 ms`.
    pub fn spell(self, value: f64) -> String {
        match self {
            Self::Bits => format!("{value:.2} bits"),
            Self::Time => time(value),
            Self::Share => percent(value),
            Self::Plain => number(value),
        }
    }

    /// The same with an error, as in `267 ± 3 ms`.
    pub fn spell_with_error(self, value: f64, error: f64) -> String {
        let (size, unit) = self.suiting(value);
        let space = if matches!(self, Self::Bits | Self::Time) { " " } else { "" };
        format!("{}{space}{unit}", with_error(value / size, error / size))
    }

    /// The size and the symbol of the unit in which values near `value` are best shown.
    pub fn suiting(self, value: f64) -> (f64, &'static str) {
        match self {
            Self::Bits => (1.0, "bits"),
            Self::Time => time_unit(value),
            Self::Share => (0.01, "%"),
            Self::Plain => (1.0, ""),
        }
    }
}

/// Each line gives a measure's name, its unit, its label, and the phrase that holds a value of it.
macro_rules! measures {
    ($($variant:ident $name:literal $unit:ident $label:literal $phrase:literal,)*) => {
        /// A number that sums up one point. Those of messages are about real messages.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        pub enum Measure {
            $(#[doc = concat!("The ", $label, ".")] #[serde(rename = $name)] $variant,)*
        }

        impl Measure {
            /// Every measure.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in tables and experiment files.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// What it is counted in.
            pub fn unit(self) -> Unit {
                match self {
                    $(Self::$variant => Unit::$unit,)*
                }
            }

            /// What it is, in words and units.
            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)*
                }
            }

            /// A value that is already spelt, as part of a sentence: `a median latency of 267 ms`.
            pub fn phrase(self, value: &str) -> String {
                match self {
                    $(Self::$variant => format!($phrase, value),)*
                }
            }
        }
    };
}

measures! {
    EntropyMean "entropy_mean" Bits "mean entropy (bits)" "{} over outputs on average",
    EntropyP5 "entropy_p5" Bits "fifth percentile of entropy (bits)" "{} over outputs at the 5th percentile",
    ReceiverEntropyMean "receiver_entropy_mean" Bits "mean entropy over receivers (bits)"
        "{} over receivers on average",
    ReceiverEntropyP5 "receiver_entropy_p5" Bits "fifth percentile of entropy over receivers (bits)"
        "{} over receivers at the 5th percentile",
    SenderEntropyMean "sender_entropy_mean" Bits "mean entropy over senders (bits)" "{} over senders on average",
    SenderEntropyP5 "sender_entropy_p5" Bits "fifth percentile of entropy over senders (bits)"
        "{} over senders at the 5th percentile",
    LogScore "log_score" Bits "log score (bits)" "a log score of {}",
    TopGuess "top_guess" Share "share of receivers named by the best guess" "{} of receivers guessed",
    ActivityAuc "activity_auc" Share "share of real packets told from cover" "{} of real packets told from cover",
    Epsilon "epsilon" Plain "epsilon of two senders" "an epsilon of {}",
    Delta "delta" Plain "delta of two senders" "a delta of {}",
    LatencyP50 "latency_p50" Time "median latency (s)" "a median latency of {}",
    LatencyP99 "latency_p99" Time "99th percentile of latency (s)" "a latency of {} at the 99th percentile",
    Overhead "overhead" Plain "cover messages per real message" "{} cover messages per real message",
    Compromised "compromised" Share "share of paths wholly compromised" "{} of paths wholly compromised",
    CorruptMixes "corrupt_mixes" Plain "number of corrupt mixes" "{} of the mixes corrupt",
    GuessLogScore "guess_log_score" Bits "log score of a guess (bits)" "a log score of {} for a guess",
    PValue "p_value" Plain "p-value of the calibration" "a p-value of {}",
    Mse "mse" Plain "mean squared error of the strongest attack" "an error of {} for the strongest attack",
    TopFound "top_found" Share "share of top contacts found" "{} of top contacts found",
    TimeToExposure "time_to_exposure" Time "time to exposure (s)" "{} to exposure",
    LsdaMse "lsda_mse" Plain "mean squared error of lsda" "an error of {} for lsda",
    BackgroundMse "background_mse" Plain "mean squared error of the background guess"
        "an error of {} for the background guess",
    Rounds "rounds" Plain "number of rounds" "{} rounds",
}

impl Measure {
    /// What it is, in words alone.
    pub fn noun(self) -> &'static str {
        match self {
            // Beside the entropies over people, these must say what they are over.
            Self::EntropyMean => "mean entropy over outputs",
            Self::EntropyP5 => "fifth percentile of entropy over outputs",
            Self::Overhead => "cover per real message",
            _ => self.label().split(" (").next().unwrap_or_default(),
        }
    }
}
