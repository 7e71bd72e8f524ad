//! Findings in plain words.

use std::fmt;

use super::distribution::Distribution;
use super::findings::Findings;
use crate::inference::Accuracy;
use crate::inference::posterior::estimate::Z_975;
use crate::wording::{counted, grouped, percent};

/// Less than this many bits is shown as 0.00.
const NO_BITS: f64 = 0.005;

impl Findings {
    /// A mean entropy, with its 95% interval if that shows.
    fn mean(bits: &Distribution) -> String {
        match Z_975 * bits.error {
            ..NO_BITS => format!("{:.2} bits", bits.mean),
            margin => format!("{:.2} ± {margin:.2} bits", bits.mean),
        }
    }

    /// The first paragraph: anonymity over packets and over people, and all that qualifies it.
    fn headline(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        sentences.extend((!self.converged).then(|| "NOT CONVERGED: do not use these numbers.".to_owned()));
        let (Some(outputs), Some(receivers)) = (&self.anonymity, &self.receiver_anonymity) else {
            sentences.push(
                "No message that is measured was delivered, so there is no anonymity to report.".into(),
            );
            return sentences;
        };
        sentences.push(format!(
            "A delivered message has {} of anonymity on average, like one of {:.1} equally likely outputs.",
            Self::mean(outputs),
            libm::exp2(outputs.mean)
        ));
        sentences.push(if receivers.max < NO_BITS {
            "Over people it has 0.00 bits: every receiver is certain.".into()
        } else {
            format!(
                "Over people it has {}, like one of {:.1} receivers.",
                Self::mean(receivers),
                libm::exp2(receivers.mean)
            )
        });
        sentences.push(format!(
            "The least protected 5% have {:.2} bits or less over outputs, and {:.2} over receivers.",
            outputs.p5, receivers.p5
        ));
        if self.accuracy() == Accuracy::Approximate {
            sentences.push("These numbers are approximate.".into());
        }
        if let Some(score) = self.score.filter(|score| score.contradicts_entropy()) {
            let sure = if score.excess > 0.0 { "surer" } else { "less sure" };
            sentences.push(format!(
                "But the log score is {:.2} bits, so this adversary is {sure} than the truth bears out.",
                score.log_score
            ));
        }
        sentences.extend(self.score.and_then(|score| score.learned_top_guess).map(|share| {
            format!(
                "That takes messages as independent; an adversary who learns the profiles from this trace names the \
                 receiver of {} of them.",
                percent(share)
            )
        }));
        sentences.extend(self.traffic.warning());
        sentences
    }

    fn details(&self) -> Vec<String> {
        let mut entered =
            format!("{} entered and {} left.", counted(self.messages, "packet"), grouped(self.delivered));
        if self.analysed < self.messages {
            entered += &format!(" {} of them were analysed.", grouped(self.analysed));
        }
        let origins =
            self.origin_anonymity.as_ref().zip(self.sender_anonymity.as_ref()).map(|(inputs, senders)| {
                format!(
                    "Looking back, a message has {} over inputs and {} over senders.",
                    Self::mean(inputs),
                    Self::mean(senders)
                )
            });
        let lines = [
            Some(entered),
            Some(format!("Method: {} ({}).", self.method, self.accuracy().code())),
            self.approximation.map(|approximation| approximation.to_string()),
            self.convergence.as_ref().map(ToString::to_string),
            (self.forward_rule_entropy).map(|bits| {
                format!("The forward rule, which ignores routes and contacts, would claim {bits:.2} bits.")
            }),
            origins,
            self.score.map(|score| score.to_string()),
            self.activity.map(|activity| activity.to_string()),
            self.leakage.map(|leakage| leakage.to_string()),
            self.unlinkability.as_ref().map(ToString::to_string),
            Some(self.traffic.to_string()),
        ];
        lines.into_iter().flatten().chain(self.notes.iter().cloned()).collect()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\n{}", self.headline().join(" "), self.details().join("\n"))
    }
}
