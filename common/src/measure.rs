//! The numbers by which the points of a sweep or a search are compared.

macro_rules! measures {
    ($($variant:ident $name:literal $label:literal,)*) => {
        /// A number that sums up one point. Those of messages are about real messages.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Measure {
            $(#[doc = concat!("The ", $label, ".")] $variant,)*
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

            /// What it is, in words and units.
            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$variant => $label,)*
                }
            }
        }
    };
}

measures! {
    EntropyMean "entropy_mean" "mean entropy (bits)",
    EntropyP5 "entropy_p5" "fifth percentile of entropy (bits)",
    ReceiverEntropyMean "receiver_entropy_mean" "mean entropy over receivers (bits)",
    ReceiverEntropyP5 "receiver_entropy_p5" "fifth percentile of entropy over receivers (bits)",
    SenderEntropyMean "sender_entropy_mean" "mean entropy over senders (bits)",
    SenderEntropyP5 "sender_entropy_p5" "fifth percentile of entropy over senders (bits)",
    LogScore "log_score" "log score (bits)",
    TopGuess "top_guess" "share of receivers named by the best guess",
    Epsilon "epsilon" "epsilon of two senders",
    Delta "delta" "delta of two senders",
    LatencyP50 "latency_p50" "median latency (s)",
    LatencyP99 "latency_p99" "99th percentile of latency (s)",
    Overhead "overhead" "cover messages per real message",
    Compromised "compromised" "share of paths wholly compromised",
    GuessLogScore "guess_log_score" "log score of a guess (bits)",
    PValue "p_value" "p-value of the calibration",
    Mse "mse" "mean squared error of the strongest attack",
    TopFound "top_found" "share of top contacts found",
    TimeToExposure "time_to_exposure" "time to exposure (s)",
    LsdaMse "lsda_mse" "mean squared error of lsda",
    BackgroundMse "background_mse" "mean squared error of the background guess",
    Rounds "rounds" "number of rounds",
}
